"""Item records."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import orjson
from numpy.typing import NDArray

from foldin.errors import FoldinError
from foldin.rules import MAX_METADATA_BYTES
from foldin.store import tables
from foldin.store.connection import Transaction
from foldin.store.ids import take_keys

EMBEDDING = np.dtype("<f4")


class ItemRow(NamedTuple):
    key: int
    id: str
    title: str | None
    categories: str | None
    """JSON, as is ``metadata``."""
    metadata: str | None
    hidden: bool | None
    """None for an item that has no record."""
    description: str | None = None
    embedding: bytes | None = None
    gone: bool | None = None
    """True while it is hidden because a feed lacked it."""

    @property
    def embedding_array(self) -> NDArray[np.float32] | None:
        return np.frombuffer(self.embedding, EMBEDDING) if self.embedding else None


SELECT_ITEMS = f"SELECT {', '.join(ItemRow._fields)} FROM items"
_REPLACE = "ON CONFLICT (key) DO UPDATE SET " + ", ".join(
    f"{name} = excluded.{name}" for name in (*ItemRow._fields[2:], "seq")
)


def _refuse(item_id: str) -> None:
    detail = (
        f"metadata: with the keys that item {item_id!r} has already, it passes {MAX_METADATA_BYTES:,} bytes as JSON."
    )
    raise FoldinError("invalid_request", f"{detail} Set some of them to null.")


def put_items(
    tx: Transaction, records: Sequence[Mapping[str, Any]], on_too_large: Callable[[str], None] = _refuse
) -> int:
    """Create or update items, keeping the fields and metadata keys that a record omits. Return how many changed.

    A record is left out if the item's metadata would pass its limit. By default that refuses them all.
    ``in_feed`` hides or shows an item as a sync does: it leaves alone one that was hidden on purpose.
    """
    item_ids = list(dict.fromkeys(record["item_id"] for record in records))
    found = tx.rows(f"{SELECT_ITEMS} WHERE id {tx.IN_LIST}", tx.as_list(item_ids))
    stored = {row.id: row for row in map(ItemRow._make, found)}
    wanted = dict(stored)
    for record in records:
        row = _updated(wanted.get(record["item_id"]) or ItemRow(0, record["item_id"], None, None, None, None), record)
        if row.metadata and len(row.metadata.encode()) > MAX_METADATA_BYTES:
            on_too_large(row.id)
        else:
            wanted[row.id] = row
    new = take_keys(tx, "items", [item_id for item_id in wanted if item_id not in stored])
    changed = [ItemRow(row.key or new[row.id], *row[1:]) for row in wanted.values() if row != stored.get(row.id)]
    if changed:
        tx.insert(
            tables.items, dict(zip(ItemRow._fields, zip(*changed, strict=True), strict=True)), _REPLACE, seq=tx.seq
        )
        tx.announce("items")
    return len(changed)


def _updated(row: ItemRow, record: Mapping[str, Any]) -> ItemRow:
    key, item_id, title, categories, metadata, hidden, description, embedding, gone = row
    if "categories" in record:
        categories = _json(list(dict.fromkeys(record["categories"] or ())))
    if given := record.get("metadata"):
        merged = orjson.loads(metadata) | given if metadata else given
        metadata = _json({name: value for name, value in merged.items() if value is not None or name not in given})
    elif given is None and "metadata" in record:
        metadata = None
    title = record.get("title", title or record.get("stand_in_title", title))
    if "embedding" in record:
        embedding = np.array(record["embedding"], EMBEDDING).tobytes() if record["embedding"] else None
    if "hidden" in record:
        hidden, gone = record["hidden"], None
    elif "in_feed" in record and (gone or not hidden):
        hidden, gone = not record["in_feed"], None if record["in_feed"] else True
    description = record.get("description", description)
    return ItemRow(key, item_id, title, categories, metadata, bool(hidden), description, embedding, gone)


def find_rows(tx: Transaction, keys: Sequence[int]) -> list[ItemRow | None]:
    found = {row[0]: ItemRow._make(row) for row in tx.rows(f"{SELECT_ITEMS} WHERE key {tx.IN_LIST}", tx.as_list(keys))}
    return list(map(found.get, keys))


def shown_ids(tx: Transaction) -> list[str]:
    return [item_id for batch in tx.batches("SELECT id FROM items WHERE hidden IS NOT true") for (item_id,) in batch]


def _json(value: object) -> str | None:
    return orjson.dumps(value).decode() if value else None
