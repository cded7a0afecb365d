"""The integer keys of users and items."""

import hashlib
from collections.abc import Iterable, Iterator, Sequence
from typing import Literal

from foldin.store import tables
from foldin.store.transaction import Transaction

Subject = Literal["users", "items"]

ITEM_EXISTS = "EXISTS (SELECT 1 FROM items WHERE key = item_key)"
"""False for the feedback that a deleted item leaves until it is purged."""


def digest(identifier: str) -> bytes:
    """Stands for an id where the id itself must not be kept."""
    return hashlib.blake2b(identifier.encode(), digest_size=16).digest()


def find_keys(tx: Transaction, subject: Subject, ids: Sequence[str]) -> dict[str, int]:
    return dict(tx.rows(f"SELECT id, key FROM {subject} WHERE id {tx.IN_LIST}", tx.as_list(ids)))


def find_key(tx: Transaction, subject: Subject, identifier: str) -> int:
    """0 for an unknown id."""
    return find_keys(tx, subject, [identifier]).get(identifier, 0)


def find_user_ids(tx: Transaction, keys: Sequence[int]) -> dict[int, str]:
    return dict(tx.rows(f"SELECT key, id FROM users WHERE key {tx.IN_LIST}", tx.as_list(keys)))


def ensure_keys(tx: Transaction, subject: Subject, ids: Iterable[str]) -> dict[str, int]:
    """The keys of ``ids``, giving the next free ones to those that are new."""
    distinct = list(dict.fromkeys(ids))
    keys = find_keys(tx, subject, distinct)
    if len(keys) == len(distinct):
        return keys
    new = [identifier for identifier in distinct if identifier not in keys]
    last = tx.state.last_user_key if subject == "users" else tx.state.last_item_key
    new_keys = range(last + 1, last + 1 + len(new))
    if subject == "users":
        tx.insert(tables.users, {"key": new_keys, "id": new})
        tx.update_state(last_user_key=new_keys[-1])
    else:
        tx.insert(tables.items, {"key": new_keys, "id": new}, seq=tx.seq)
        tx.update_state(last_item_key=new_keys[-1])
        tx.announce("items")
    return keys | dict(zip(new, new_keys, strict=True))


def users_after(tx: Transaction, key: int) -> Iterator[tuple[int, str]]:
    for batch in tx.batches("SELECT key, id FROM users WHERE key > ? ORDER BY key", key):
        yield from batch
