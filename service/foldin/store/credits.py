"""Reading the feedback that lists may be credited with."""

from collections.abc import Iterator
from itertools import groupby
from typing import NamedTuple

from foldin.rules import REFUND_KEY
from foldin.store.connection import Transaction
from foldin.store.purchases import PURCHASE_KEY, Line

RATING_KEY = -2
"""Stands for the type of a rating."""


class Trail(NamedTuple):
    """One pair's purchases and refunds, and its other feedback that names a list."""

    user_hash: int
    user_id: str
    item_id: str
    lines: list[Line]


def trails(tx: Transaction, list_ids: tuple[str, str], since: int) -> Iterator[Trail]:
    """Of the pairs whose feedback, from that time on, names a list whose id lies in that range."""
    named = "list_id IS NOT NULL AND list_id >= ? AND list_id <= ? AND at >= ?"
    sql = f"""
        WITH pairs AS (
            SELECT user_key, item_key FROM events WHERE {named}
            UNION SELECT user_key, item_key FROM ratings WHERE {named}
        ), lines AS (
            SELECT pairs.*, type_key, value, at, order_id, revenue, list_id FROM pairs CROSS JOIN events
            WHERE events.user_key = pairs.user_key AND events.item_key = pairs.item_key
            AND (list_id IS NOT NULL OR type_key + 0 IN ({REFUND_KEY}, {PURCHASE_KEY}))
            UNION ALL SELECT pairs.*, {RATING_KEY}, 0, at, '', NULL, list_id FROM pairs CROSS JOIN ratings
            WHERE ratings.user_key = pairs.user_key AND ratings.item_key = pairs.item_key
            AND list_id IS NOT NULL AND rating IS NOT NULL
        )
        SELECT id_hash, users.id, items.id, lines.* FROM lines CROSS JOIN users CROSS JOIN items
        WHERE users.key = user_key AND items.key = item_key AND NOT erased ORDER BY user_key, item_key
    """
    rows = (row for batch in tx.batches(sql, *list_ids, since, *list_ids, since) for row in batch)
    for (user_hash, user_id, item_id), own in groupby(rows, lambda row: row[:3]):
        yield Trail(user_hash, user_id, item_id, [Line._make(row[3:]) for row in own])
