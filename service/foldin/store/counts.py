"""What is counted of lists: how many were served and shown, who got each variant, and who was shown which item."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from sqlalchemy import Table

from foldin import clock
from foldin.rules import IMPRESSION_DAYS, RESULTS_DAYS
from foldin.store import tables
from foldin.store.connection import Transaction
from foldin.store.connection.transaction import STEP_ROWS

MEASURES = "lists", "impressions", "visitor_clicks"

_ADD_COUNTS = "ON CONFLICT (comparison, variant, day) DO UPDATE SET " + ", ".join(
    f"{name} = list_counts.{name} + excluded.{name}" for name in MEASURES
)
_ADD_IMPRESSIONS = """
    ON CONFLICT (user_hash, item_key) DO UPDATE SET shown = impressions.shown + excluded.shown,
    at = CASE WHEN excluded.at > impressions.at THEN excluded.at ELSE impressions.at END,
    written_at = excluded.written_at
"""
_IN_ANY_COMPARISON = "comparison IN (SELECT id FROM comparisons) AND user_hash = ? AND at <= ?"


class Impression(NamedTuple):
    """All of one item to one user."""

    user_hash: int
    item_key: int
    shown: int
    at: int


def add_counts(tx: Transaction, counts: Mapping[tuple[int, int, int], Sequence[int]]) -> None:
    """By comparison, variant and day, a number for each of `MEASURES`."""
    _insert(tx, tables.list_counts, [(*key, *each) for key, each in counts.items()], _ADD_COUNTS)


def add_participants(tx: Transaction, rows: Iterable[tuple[int, int, int, int]]) -> None:
    """The comparison, the user's hash, the variant and the time."""
    _insert(tx, tables.participants, sorted(rows), "ON CONFLICT DO NOTHING")


def add_impressions(tx: Transaction, rows: Iterable[Impression]) -> None:
    if ordered := sorted(rows):
        ((latest,),) = tx.rows("SELECT coalesce(max(written_at), 0) FROM impressions")
        _insert(tx, tables.impressions, ordered, _ADD_IMPRESSIONS, written_at=max(tx.shared_time(), latest + 1))


def _insert(tx: Transaction, table: Table, rows: Sequence[Sequence[int]], on_conflict: str, **same: int) -> None:
    if rows:
        tx.insert(table, dict(zip(table.columns.keys(), zip(*rows, strict=True), strict=False)), on_conflict, **same)


def impressions_after(tx: Transaction, written_at: int, most: int) -> tuple[list[Impression], int]:
    """The latest that were written since then, oldest first, and the time to ask from next."""
    sql = f"SELECT {', '.join(Impression._fields)}, written_at FROM impressions WHERE written_at > ?"
    rows = tx.rows(f"{sql} ORDER BY written_at DESC LIMIT ?", written_at, most)
    return [Impression._make(row[:-1]) for row in reversed(rows)], rows[0][-1] if rows else written_at


def remove_user(tx: Transaction, user_hash: int, account_hash: int | None, until: int) -> None:
    """Delete what was counted of a user up to that time, or give it to an account. It is safe to do again."""
    theirs = "FROM impressions WHERE user_hash = ? AND at <= ?"
    if account_hash is not None:
        tx.run(
            f"INSERT INTO participants SELECT comparison, ?, variant, at FROM participants WHERE {_IN_ANY_COMPARISON} "
            "ON CONFLICT DO NOTHING",
            *(account_hash, user_hash, until),
        )
        moved = tx.rows(f"SELECT item_key, shown, at {theirs}", user_hash, until)
        add_impressions(tx, (Impression(account_hash, *row) for row in moved))
    tx.run(f"DELETE FROM participants WHERE {_IN_ANY_COMPARISON}", user_hash, until)
    tx.run(f"DELETE {theirs}", user_hash, until)


def counts_since(tx: Transaction, day: int) -> list[Any]:
    """The comparison, the variant, the day and the `MEASURES`."""
    return tx.rows(f"SELECT comparison, variant, day, {', '.join(MEASURES)} FROM list_counts WHERE day >= ?", day)


def participants_of(tx: Transaction, comparison: int) -> set[tuple[int, int]]:
    """Each one's hash and variant."""
    batches = tx.batches("SELECT user_hash, variant FROM participants WHERE comparison = ?", comparison)
    return {row for batch in batches for row in batch}


def prune(tx: Transaction) -> bool:
    """Delete some of what is past its time or has lost its placement. Return whether more may be left."""
    now, known = clock.now(), {number for (number,) in tx.rows("SELECT id FROM comparisons")}
    tx.run("DELETE FROM list_counts WHERE day < ?", now // clock.DAY - RESULTS_DAYS)
    deleted = tx.run(
        "DELETE FROM impressions WHERE (user_hash, item_key) IN "
        f"(SELECT user_hash, item_key FROM impressions WHERE written_at < ? LIMIT {STEP_ROWS})",
        now - IMPRESSION_DAYS * clock.DAY,
    )
    number = 0
    while number := tx.rows("SELECT min(comparison) FROM participants WHERE comparison > ?", number)[0][0]:
        oldest = now - RESULTS_DAYS * clock.DAY if number in known else now
        if number < oldest and deleted < STEP_ROWS:
            deleted += tx.delete_some(tables.participants, "comparison = ? AND at < ?", number, oldest)
    return deleted >= STEP_ROWS
