"""Erasing and merging users and deleting items. Each leaves a tombstone, so that nothing comes back by itself."""

from typing import NamedTuple

import sqlalchemy as sa

from foldin.store import tables
from foldin.store.events import SKIP_REPEATS, withdraw_deleted
from foldin.store.ids import ITEM_EXISTS, Subject, digest, ensure_keys, find_key
from foldin.store.ratings import REPLACE_OLDER
from foldin.store.transaction import Transaction

_FEEDBACK = (tables.ratings, tables.events, tables.event_deletions)


class Tombstone(NamedTuple):
    seq: int
    kind: Subject
    digest: bytes
    key: int
    at: int


def tombstones_after(tx: Transaction, seq: int) -> list[Tombstone]:
    if tx.state.tombstones_seq <= seq:
        return []
    sql = f"SELECT {', '.join(Tombstone._fields)} FROM tombstones WHERE seq > ? ORDER BY seq, at"
    return [Tombstone._make(row) for row in tx.rows(sql, seq)]


def erase_user(tx: Transaction, user_id: str) -> int:
    """Return 1 if the user was known. An unknown one gets a tombstone too: it ends tokens, and holds off old files."""
    known = _remove_user(tx, user_id)
    tx.announce("erasure")
    return int(known)


def was_erased(tx: Transaction, user_id: str, after: int) -> bool:
    sql = "SELECT 1 FROM tombstones WHERE seq > ? AND kind = 'users' AND digest = ?"
    return tx.state.tombstones_seq > after and bool(tx.rows(sql, after, digest(user_id)))


def _remove_user(tx: Transaction, user_id: str) -> bool:
    key = find_key(tx, "users", user_id)
    rows = sum(tx.execute(table.delete().where(table.c.user_key == key)).rowcount for table in _FEEDBACK)
    tx.execute(tables.users.delete().where(tables.users.c.key == key))
    _bury(tx, "users", user_id, key, rows)
    return key != 0


def merge_users(tx: Transaction, user_id: str, from_user_id: str) -> int:
    """Move a guest's history to an account, erase the guest, and return the number of rows that the account gained."""
    guest = find_key(tx, "users", from_user_id)
    if not guest:
        return 0
    account = ensure_keys(tx, "users", [user_id])[user_id]
    ratings = tx.run(
        "INSERT INTO ratings (user_key, item_key, rating, at, seq, bulk) SELECT ?, item_key, rating, at, ?, false "
        f"FROM ratings AS guest WHERE user_key = ? AND rating IS NOT NULL AND {ITEM_EXISTS} {REPLACE_OLDER}",
        *(account, tx.seq, guest),
    )
    events = tx.run(
        "INSERT INTO events (user_key, item_key, type_key, given_at, value, at, seq, bulk) "
        "SELECT ?, item_key, type_key, given_at, value, at, ?, false "
        f"FROM events WHERE user_key = ? AND {ITEM_EXISTS} {SKIP_REPEATS}",
        *(account, tx.seq, guest),
    )
    events -= withdraw_deleted(tx, bulk=False, user_key=account)
    tx.announce("ratings", ratings)
    tx.announce("events", events)
    _remove_user(tx, from_user_id)
    return ratings + events


def delete_item(tx: Transaction, item_id: str, *, feedback_rows: int) -> int:
    """Remove the item, which hides its feedback from every reader at once. `purge_items` removes those rows."""
    key = find_key(tx, "items", item_id)
    if key:
        tx.execute(tables.items.delete().where(tables.items.c.key == key))
        _bury(tx, "items", item_id, key, feedback_rows)
        tx.announce("erasure")
    return int(key != 0)


def unpurged_items(tx: Transaction) -> list[int]:
    table = tables.tombstones
    return list(tx.execute(sa.select(table.c.key).where(~table.c.purged)).scalars())


def purge_items(tx: Transaction, keys: list[int], users: range) -> None:
    """Remove some users' feedback on deleted items. An index by item would slow every write for this rare job."""
    for table in _FEEDBACK:
        tx.run(
            f"DELETE FROM {table.name} WHERE user_key >= ? AND user_key < ? AND item_key + 0 {tx.IN_LIST}",
            *(users.start, users.stop, tx.as_list(keys)),
        )
    if users.stop > tx.state.last_user_key:
        tx.run(f"UPDATE tombstones SET purged = true WHERE kind = 'items' AND key {tx.IN_LIST}", tx.as_list(keys))


def _bury(tx: Transaction, kind: Subject, identifier: str, key: int, rows: int) -> None:
    columns = {"kind": [kind], "digest": [digest(identifier)], "key": [key], "at": list(tx.arrival_times(1))}
    tx.insert(tables.tombstones, columns, SKIP_REPEATS, seq=tx.seq, purged=kind == "users")  # type: ignore[arg-type]
    tx.announce("tombstones", rows)
