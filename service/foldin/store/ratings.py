"""Ratings: one for each user and item."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from numpy.typing import NDArray

from foldin.store import tables
from foldin.store.connection import Columns, Step, Transaction
from foldin.store.ids import ensure_keys, find_key

# The latest time wins, then the later write. A tombstone's NULL makes the second test fail, so it wins a tie.
REPLACE_OLDER = """
    ON CONFLICT (user_key, item_key) DO UPDATE
    SET rating = excluded.rating, at = excluded.at, seq = excluded.seq, bulk = excluded.bulk,
    list_id = coalesce(ratings.list_id, excluded.list_id)
    WHERE excluded.at > ratings.at OR (excluded.at = ratings.at AND excluded.rating <> ratings.rating)
"""
# A request is deliberate, so it also undoes a delete: a client with a slow clock must not lose its rating.
_REPLACE_OLDER_OR_DELETED = REPLACE_OLDER + " OR ratings.rating IS NULL"


class Rating(NamedTuple):
    user_id: str
    item_id: str
    rating: float
    at: int | None
    list_id: str | None = None


def latest_ratings(rows: Sequence[Rating], arrivals: Sequence[int]) -> dict[tuple[str, str], tuple[float, int]]:
    """Each pair's winning rating and its time. A missing or future time counts as the time of arrival."""
    latest: dict[tuple[str, str], tuple[float, int]] = {}
    for (user_id, item_id, rating, given, _), arrival in zip(rows, arrivals, strict=True):
        at = arrival if given is None else min(given, arrival)
        earlier = latest.get((user_id, item_id))
        if earlier is None or at >= earlier[1]:
            latest[user_id, item_id] = rating, at
    return latest


def post_ratings(tx: Transaction, rows: Sequence[Rating]) -> None:
    latest = latest_ratings(rows, tx.arrival_times(len(rows)))
    users = ensure_keys(tx, "users", (user_id for user_id, _ in latest))
    items = ensure_keys(tx, "items", (item_id for _, item_id in latest))
    columns: Columns = {
        "user_key": [users[user_id] for user_id, _ in latest],
        "item_key": [items[item_id] for _, item_id in latest],
        "rating": [rating for rating, _ in latest.values()],
        "at": [at for _, at in latest.values()],
    }
    if lists := {row[:2]: row.list_id for row in rows if row.list_id}:
        columns = {**columns, "list_id": list(map(lists.get, latest))}
    if changed := tx.insert(tables.ratings, columns, _REPLACE_OLDER_OR_DELETED, seq=tx.seq, bulk=False):
        tx.announce("ratings", changed)


def import_ratings(tx: Transaction, columns: Mapping[str, NDArray[Any]]) -> tuple[int, int]:
    """Store distinct pairs. Return how many were new or changed, and how many a later delete held back."""
    changed = tx.insert(tables.ratings, columns, REPLACE_OLDER, seq=tx.seq, bulk=True)
    if changed == len(columns["at"]):
        return changed, 0
    users, items = columns["user_key"].tolist(), columns["item_key"].tolist()
    sql = f"SELECT user_key, item_key FROM ratings WHERE user_key {tx.IN_LIST} AND rating IS NULL"
    deleted = set(tx.rows(sql, tx.as_list(sorted(set(users)))))
    return changed, len(deleted.intersection(zip(users, items, strict=True))) if deleted else 0


def delete_rating(tx: Transaction, user_id: str, item_id: str) -> Step:
    table = tables.ratings
    deleted = tx.execute(
        table.update()
        .where(table.c.user_key == find_key(tx, "users", user_id), table.c.item_key == find_key(tx, "items", item_id))
        .where(table.c.rating.is_not(None))
        .values(rating=None, list_id=None, at=tx.arrival_times(1)[0], seq=tx.seq, bulk=False)
    ).rowcount
    if deleted:
        tx.announce("ratings", deleted)
    return Step(deleted)


def any_ratings(tx: Transaction) -> bool:
    return bool(tx.rows("SELECT 1 FROM ratings JOIN items ON key = item_key WHERE rating IS NOT NULL LIMIT 1"))
