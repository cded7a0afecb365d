"""Erasing and merging users and deleting items. Each leaves a tombstone, so that nothing comes back by itself."""

from collections.abc import Callable
from typing import NamedTuple

import sqlalchemy as sa

from foldin import clock
from foldin.store import counts, tables
from foldin.store.connection import Columns, Database, let_others_write
from foldin.store.connection.transaction import STEP_ROWS, Step, Transaction, first_rows
from foldin.store.events import SKIP_REPEATS, withdraw_deleted
from foldin.store.ids import ITEM_EXISTS, Subject, digest, ensure_keys, erase_user_id, find_key, id_hash
from foldin.store.ratings import REPLACE_OLDER

_FEEDBACK = (tables.ratings, tables.events, tables.event_deletions)
_ABANDONED_AFTER = 3 * clock.SECOND


class Tombstone(NamedTuple):
    seq: int
    kind: Subject
    digest: bytes
    key: int
    at: int
    account_hash: int | None


def tombstones_after(tx: Transaction, seq: int) -> list[Tombstone]:
    if tx.state.tombstones_seq <= seq:
        return []
    sql = f"SELECT {', '.join(Tombstone._fields)} FROM tombstones WHERE seq > ? ORDER BY seq, at"
    return [Tombstone._make(row) for row in tx.rows(sql, seq)]


def erase_user(tx: Transaction, user_id: str) -> Step:
    """It accepts 1 if the user was known. An unknown one gets a tombstone too, to end tokens and hold off files."""
    key = find_key(tx, "users", user_id)
    tx.announce("erasure")
    return _remove_user(tx, user_id, key, None)._replace(accepted=int(key != 0))


def was_erased(tx: Transaction, user_id: str, after: int, later_than: int) -> bool:
    sql = "SELECT 1 FROM tombstones WHERE seq > ? AND kind = 'users' AND digest = ? AND at > ?"
    return tx.state.tombstones_seq > after and bool(tx.rows(sql, after, digest(user_id), later_than))


def merge_users(tx: Transaction, user_id: str, from_user_id: str) -> Step:
    """Erase a guest and move their history to an account. It accepts the rows that the account gains."""
    guest = find_key(tx, "users", from_user_id)
    if not guest:  # perhaps this is a second try, or they have only been shown lists
        tx.hold_off_counting()
        counts.remove_user(tx, id_hash(from_user_id), id_hash(user_id), clock.now())
        return after_merges(tx, user_id, lambda _: Step(0))
    return _remove_user(tx, from_user_id, guest, user_id)


def after_merges(tx: Transaction, user_id: str, action: Callable[[Transaction], Step]) -> Step:
    """An action that needs the user's whole history, once no more of it is on its way from a guest."""
    account = find_key(tx, "users", user_id)
    for (guest,) in tx.rows("SELECT user_key FROM removals WHERE account_key = ? AND account_key > 0 LIMIT 1", account):
        _continue_removal(tx, guest)
        return Step(0, lambda tx: after_merges(tx, user_id, action))
    return action(tx)


def _remove_user(tx: Transaction, user_id: str, key: int, account_id: str | None) -> Step:
    """The user is gone for every reader at once. A long history takes further steps to move or to delete."""
    account = ensure_keys(tx, "users", [account_id])[account_id] if account_id else 0
    account_hash = id_hash(account_id) if account_id else None
    tx.hold_off_counting()
    counts.remove_user(tx, id_hash(user_id), account_hash, _bury(tx, "users", user_id, key, 0, account_hash))
    if key:
        erase_user_id(tx, key, user_id)
        tx.run("UPDATE removals SET account_key = ? WHERE account_key = ?", account, key)  # what is on its way to them
        tx.run("INSERT INTO removals (user_key, account_key, at) VALUES (?, ?, 0)", key, account)
    return _continue_removal(tx, key)


def _continue_removal(tx: Transaction, key: int) -> Step:
    found = tx.rows("SELECT account_key FROM removals WHERE user_key = ?", key)
    if not found:
        return Step(0)
    gained = _copy_some(tx, key, account) if (account := found[0][0]) else 0
    deleted = [tx.delete_some(table, "user_key = ?", key) for table in _FEEDBACK]
    tx.announce("tombstones", sum(deleted))
    if STEP_ROWS in deleted:
        tx.run("UPDATE removals SET at = ? WHERE user_key = ?", tx.shared_time(), key)
        return Step(gained, lambda tx: _continue_removal(tx, key))
    tx.run("DELETE FROM removals WHERE user_key = ?", key)
    return Step(gained)


def any_open_removals(tx: Transaction) -> bool:
    return bool(tx.rows("SELECT 1 FROM removals LIMIT 1"))


def finish_abandoned_removals(database: Database, wanted: Callable[[], bool] = lambda: True) -> None:
    """Go on with those whose request has stopped, as in a crash."""
    with database.read() as tx:
        abandoned = tx.rows("SELECT user_key FROM removals WHERE at < ?", tx.shared_time() - _ABANDONED_AFTER)
    while abandoned and wanted():
        with database.write() as tx:
            if not _continue_removal(tx, abandoned[-1][0]).rest:
                abandoned.pop()
        let_others_write()


def _copy_some(tx: Transaction, guest: int, account: int) -> int:
    """The rows that `Transaction.delete_some` takes next."""

    def first(table: sa.Table) -> str:
        return f"(SELECT * {first_rows(table, 'user_key = ?')}) AS guest"

    ratings = tx.run(
        "INSERT INTO ratings (user_key, item_key, rating, at, list_id, seq, bulk) "
        "SELECT ?, item_key, rating, at, list_id, ?, false "
        f"FROM {first(tables.ratings)} WHERE rating IS NOT NULL AND {ITEM_EXISTS} {REPLACE_OLDER}",
        *(account, tx.seq, guest),
    )
    events = tx.run(
        "INSERT INTO events (user_key, item_key, type_key, given_at, value, order_id, revenue, list_id, at, seq, bulk) "
        "SELECT ?, item_key, type_key, given_at, value, order_id, revenue, list_id, at, ?, false "
        f"FROM {first(tables.events)} WHERE {ITEM_EXISTS} {SKIP_REPEATS}",
        *(account, tx.seq, guest),
    )
    events -= withdraw_deleted(tx, bulk=False, user_key=account)
    tx.announce("ratings", ratings)
    tx.announce("events", events)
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


def _bury(tx: Transaction, kind: Subject, identifier: str, key: int, rows: int, account_hash: int | None = None) -> int:
    """Return the time of it."""
    at = tx.arrival_times(1)
    columns: Columns = {"kind": [kind], "digest": [digest(identifier)], "key": [key], "at": at}
    tx.insert(tables.tombstones, columns, SKIP_REPEATS, seq=tx.seq, purged=kind == "users", account_hash=account_hash)
    tx.announce("tombstones", rows)
    return at[0]
