"""The integer keys of users and items."""

import hashlib
from collections.abc import Iterable, Iterator, Sequence
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from foldin.store import tables
from foldin.store.connection import Columns, Transaction

Subject = Literal["users", "items"]
Keys = NDArray[np.int32]
"""Of users or items in the database. They are not `Rows` of a model: `ActiveModel` turns one into the other."""

ITEM_EXISTS = "EXISTS (SELECT 1 FROM items WHERE key = item_key)"
"""False for the feedback that a deleted item leaves until it is purged."""


def digest(identifier: str) -> bytes:
    """Stands for an id where the id itself must not be kept."""
    return hashlib.blake2b(identifier.encode(), digest_size=16).digest()


def id_hash(user_id: str) -> int:
    return hash_of(digest(user_id))


def hash_of(id_digest: bytes) -> int:
    return int.from_bytes(id_digest[:8], signed=True)


def find_keys(tx: Transaction, subject: Subject, ids: Sequence[str]) -> dict[str, int]:
    column, values = ("id_hash", [*map(id_hash, ids)]) if subject == "users" else ("id", ids)
    found = dict(tx.rows(f"SELECT id, key FROM {subject} WHERE {column} {tx.IN_LIST}", tx.as_list(values)))
    return {identifier: found[identifier] for identifier in ids if identifier in found}


def find_key(tx: Transaction, subject: Subject, identifier: str) -> int:
    """0 for an unknown id."""
    return find_keys(tx, subject, [identifier]).get(identifier, 0)


def find_user_ids(tx: Transaction, keys: Sequence[int]) -> dict[int, str]:
    return dict(tx.rows(f"SELECT key, id FROM users WHERE key {tx.IN_LIST} AND NOT erased", tx.as_list(keys)))


def ensure_keys(tx: Transaction, subject: Subject, ids: Iterable[str]) -> dict[str, int]:
    """The keys of ``ids``, giving the next free ones to those that are new."""
    distinct = list(dict.fromkeys(ids))
    keys = find_keys(tx, subject, distinct)
    if len(keys) == len(distinct):
        return keys
    new = take_keys(tx, subject, [identifier for identifier in distinct if identifier not in keys])
    columns: Columns = {"key": list(new.values()), "id": list(new)}
    if subject == "users":
        tx.insert(tables.users, {**columns, "id_hash": [*map(id_hash, new)]}, erased=False)
    else:
        tx.insert(tables.items, columns, seq=tx.seq)
        tx.announce("items")
    return keys | new


def take_keys(tx: Transaction, subject: Subject, new_ids: Sequence[str]) -> dict[str, int]:
    """The next free keys, for rows that the caller then inserts."""
    counter = "last_user_key" if subject == "users" else "last_item_key"
    last = getattr(tx.state, counter)
    tx.update_state(**{counter: last + len(new_ids)})
    return {identifier: key for key, identifier in enumerate(new_ids, last + 1)}


def erase_user_id(tx: Transaction, key: int, user_id: str) -> None:
    """Overwrite it with as many bytes of a character that no id may hold."""
    tx.run("UPDATE users SET id = ?, erased = true WHERE key = ?", "\x01" * len(user_id.encode()), key)


def users_after(tx: Transaction, key: int) -> Iterator[tuple[int, str]]:
    for batch in tx.batches("SELECT key, id FROM users WHERE key > ? AND NOT erased ORDER BY key", key):
        yield from batch


def item_keys_by_id(tx: Transaction) -> Keys:
    """All of them, in the order of their ids' code points, whatever the database's collation."""
    return np.array([key for _, key in sorted(tx.rows("SELECT id, key FROM items"))], np.int32)
