"""Item records."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import orjson

from foldin.store import tables
from foldin.store.ids import ensure_keys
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
    keys = ensure_keys(tx, "items", (record["item_id"] for record in records))
    found = tx.rows(f"{SELECT_ITEMS} WHERE key {tx.IN_LIST}", tx.as_list(list(keys.values())))
    stored = {row.id: row for row in map(ItemRow._make, found)}
    wanted = dict(stored)
    for record in records:
        row = wanted[record["item_id"]]
        wanted[row.id] = row._replace(
            title=record.get("title", row.title),
            categories=_json(list(dict.fromkeys(record["categories"] or ())))
            if "categories" in record
            else row.categories,
            metadata=_json(record["metadata"]) if "metadata" in record else row.metadata,
            hidden=bool(record.get("hidden", row.hidden)),
        )
    changed = [row for row in wanted.values() if row != stored[row.id]]
    if changed:
        tx.insert(
            tables.items, dict(zip(ItemRow._fields, zip(*changed, strict=True), strict=True)), _REPLACE, seq=tx.seq
        )
        tx.announce("items")
    return len(changed)


def _json(value: object) -> str | None:
    return orjson.dumps(value).decode() if value else None
