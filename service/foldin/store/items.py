"""Item records."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import orjson

from foldin.store import tables
from foldin.store.ids import take_keys
from foldin.store.transaction import Transaction


class ItemRow(NamedTuple):
    key: int
    id: str
    title: str | None
    categories: str | None
    """JSON, as is ``metadata``."""
    metadata: str | None
    hidden: bool | None
    """None for an item that has no record."""


SELECT_ITEMS = f"SELECT {', '.join(ItemRow._fields)} FROM items"
_REPLACE = "ON CONFLICT (key) DO UPDATE SET " + ", ".join(
    f"{name} = excluded.{name}" for name in (*ItemRow._fields[2:], "seq")
)


def put_items(tx: Transaction, records: Sequence[Mapping[str, Any]]) -> int:
    """Create or update items, keeping the fields that a record omits. Return how many changed."""
    item_ids = list(dict.fromkeys(record["item_id"] for record in records))
    found = tx.rows(f"{SELECT_ITEMS} WHERE id {tx.IN_LIST}", tx.as_list(item_ids))
    stored = {row.id: row for row in map(ItemRow._make, found)}
    new = take_keys(tx, "items", [item_id for item_id in item_ids if item_id not in stored])
    wanted = stored | {item_id: ItemRow(key, item_id, None, None, None, None) for item_id, key in new.items()}
    for record in records:
        key, item_id, title, categories, metadata, hidden = wanted[record["item_id"]]
        if "categories" in record:
            categories = _json(list(dict.fromkeys(record["categories"] or ())))
        if "metadata" in record:
            metadata = _json(record["metadata"])
        title, hidden = record.get("title", title), bool(record.get("hidden", hidden))
        wanted[item_id] = ItemRow(key, item_id, title, categories, metadata, hidden)
    changed = [row for row in wanted.values() if row != stored.get(row.id)]
    if changed:
        tx.insert(
            tables.items, dict(zip(ItemRow._fields, zip(*changed, strict=True), strict=True)), _REPLACE, seq=tx.seq
        )
        tx.announce("items")
    return len(changed)


def _json(value: object) -> str | None:
    return orjson.dumps(value).decode() if value else None
