"""Events: any number for each user and item."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from foldin.rules import NO_TIME, REFUND_KEY
from foldin.store import tables
from foldin.store.connection.transaction import STEP_ROWS, Columns, Step, Transaction
from foldin.store.ids import ensure_keys, find_key, find_keys

SKIP_REPEATS = "ON CONFLICT DO NOTHING"
_EVENT = "user_key, item_key, type_key, given_at, value"
_FILL_GAPS = f"""
    ON CONFLICT ({_EVENT}, order_id) DO UPDATE
    SET revenue = coalesce(events.revenue, excluded.revenue), list_id = coalesce(events.list_id, excluded.list_id)
    WHERE (events.revenue IS NULL AND excluded.revenue IS NOT NULL)
    OR (events.list_id IS NULL AND excluded.list_id IS NOT NULL)
"""


class Event(NamedTuple):
    user_id: str
    item_id: str
    type_key: int
    value: float
    at: int | None
    order_id: str = ""
    revenue: float | None = None
    list_id: str | None = None


def distinct_events(rows: Sequence[Event], arrivals: Sequence[int]) -> dict[Event, int]:
    """Each event once, with the time that it counts at. A missing or future time counts as the time of arrival."""
    distinct: dict[tuple[object, ...], tuple[Event, int]] = {}
    prices: dict[tuple[object, ...], set[float | None]] = {}
    for row, arrival in zip(rows, arrivals, strict=True):
        given_at = arrival if row.at is None else row.at
        same = *row[:4], given_at, row.order_id
        if same in distinct:
            first = distinct[same][0]
            # Lines at different prices, as of two sizes, add up.
            prices[same] = prices.get(same, {first.revenue}) | {row.revenue}
            given = [each for each in prices[same] if each is not None]
            row = row._replace(revenue=math.fsum(given) if given else None, list_id=first.list_id or row.list_id)
        distinct[same] = row._replace(at=given_at), min(given_at, arrival)
    return dict(distinct.values())


def _with_stored_times(tx: Transaction, rows: Sequence[Event]) -> Sequence[Event]:
    """A line of an order that comes again with no time, as from a webhook's second try, is the one that is stored."""
    untimed = {row for row in rows if row.order_id and row.at is None and row.type_key != REFUND_KEY}
    if not untimed or not (users := find_keys(tx, "users", [*{row.user_id for row in untimed}])):
        return rows
    found = tx.rows(
        "SELECT user_key, (SELECT id FROM items WHERE key = item_key), type_key, value, order_id, given_at "
        f"FROM events WHERE user_key {tx.IN_LIST} AND order_id || '' {tx.IN_LIST}",
        *(tx.as_list([*users.values()]), tx.as_list([*{row.order_id for row in untimed}])),
    )
    stored = {row[:-1]: row[-1] for row in found}
    times = {row: stored.get((users.get(row.user_id), *row[1:4], row.order_id)) for row in untimed}
    return [row._replace(at=times[row]) if row in times else row for row in rows]


def post_events(tx: Transaction, rows: Sequence[Event]) -> None:
    times = distinct_events(_with_stored_times(tx, rows), tx.arrival_times(len(rows)))
    user_ids, item_ids, types, values, given_times, orders, revenues, lists = zip(*times, strict=True)
    users, items = ensure_keys(tx, "users", user_ids), ensure_keys(tx, "items", item_ids)
    columns: Columns = {
        "user_key": [users[user_id] for user_id in user_ids],
        "item_key": [items[item_id] for item_id in item_ids],
        "type_key": types,
        "value": values,
        "given_at": given_times,
        "at": list(times.values()),
        "order_id": orders,
        "revenue": revenues,
        "list_id": lists,
    }
    if added := tx.insert(tables.events, columns, _FILL_GAPS, seq=tx.seq, bulk=False):
        tx.announce("events", added)


def import_events(tx: Transaction, columns: Columns) -> tuple[int, int]:
    """Store events. Return how many were new, and how many a later delete held back."""
    on_conflict = _FILL_GAPS if columns.keys() & {"revenue", "list_id"} else SKIP_REPEATS
    added = tx.insert(tables.events, columns, on_conflict, seq=tx.seq, bulk=True)
    if "order_id" in columns:  # the same events may have been stored without their orders
        just_added = "FROM events WHERE bulk = true AND seq = ? AND order_id <> ''"
        twins = f"({_EVENT}, order_id) IN (SELECT {_EVENT}, '' {just_added})"
        for *event, revenue, list_id in tx.rows(
            f"DELETE FROM events WHERE {twins} RETURNING {_EVENT}, revenue, list_id", tx.seq
        ):
            if revenue is not None or list_id:
                fill = "revenue = coalesce(revenue, ?), list_id = coalesce(list_id, ?)"
                tx.run(f"UPDATE events SET {fill} WHERE ({_EVENT}) = (?, ?, ?, ?, ?)", revenue, list_id, *event)
    held_back = withdraw_deleted(tx, bulk=True)
    return added - held_back, held_back


def withdraw_deleted(tx: Transaction, *, bulk: bool, user_key: int | None = None) -> int:
    """Take back the events, just copied in, that are older than a delete of their pair."""
    if not tx.rows("SELECT 1 FROM event_deletions LIMIT 1"):
        return 0
    events, deletions = tables.events.c, tables.event_deletions.c
    deleted = tables.event_deletions.select().where(
        deletions.user_key == events.user_key, deletions.item_key == events.item_key, deletions.at >= events.at
    )
    statement = tables.events.delete().where(events.bulk == bulk, events.seq == tx.seq, deleted.exists())
    return tx.execute(statement if user_key is None else statement.where(events.user_key == user_key)).rowcount


def delete_events(tx: Transaction, user_id: str, item_id: str, only: Mapping[str, object]) -> Step:
    """``only`` has values for further columns, which an event must match."""
    user_key, item_key = find_key(tx, "users", user_id), find_key(tx, "items", item_id)
    wanted = {"user_key": user_key, "item_key": item_key, **only}
    deleted = tx.delete_some(tables.events, " AND ".join(f"{name} = ?" for name in wanted), *wanted.values())
    if deleted:
        # The row tells memory to read the pair again. Only a delete of all its events holds back older ones.
        times, kept = ([NO_TIME - 1], "event_deletions") if only else (tx.arrival_times(1), "excluded")
        tx.insert(
            tables.event_deletions,
            {"user_key": [user_key], "item_key": [item_key], "at": times},
            f"ON CONFLICT (user_key, item_key) DO UPDATE SET at = {kept}.at, seq = excluded.seq",
            seq=tx.seq,
        )
        tx.announce("events", deleted)
    return Step(deleted, (lambda tx: delete_events(tx, user_id, item_id, only)) if deleted == STEP_ROWS else None)
