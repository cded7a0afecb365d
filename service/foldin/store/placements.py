"""Placements, and the comparisons that they have had."""

from typing import Any, NamedTuple

import orjson

from foldin.errors import FoldinError
from foldin.rules import MAX_PLACEMENTS
from foldin.store import tables
from foldin.store.connection import Transaction


class PlacementRow(NamedTuple):
    name: str
    definition: dict[str, Any]
    comparison: int
    updated_at: int

    @property
    def model_versions(self) -> set[int]:
        parts = self.definition, *self.definition["variants"]
        return {part["options"]["model_version"] for part in parts if part["options"].get("model_version")}


class Comparison(NamedTuple):
    id: int
    placement: str
    goal: Any
    variants: list[dict[str, Any]]


def list_placements(tx: Transaction) -> list[PlacementRow]:
    rows = tx.rows(f"SELECT {', '.join(PlacementRow._fields)} FROM placements")
    return sorted(PlacementRow(name, orjson.loads(definition), *rest) for name, definition, *rest in rows)


def get_placement(tx: Transaction, name: str) -> PlacementRow:
    for row in list_placements(tx):
        if row.name == name:
            return row
    raise FoldinError("not_found", f"There is no placement {name!r}.")


def list_comparisons(tx: Transaction) -> list[Comparison]:
    """Oldest first."""
    rows = tx.rows("SELECT id, placement, goal, variants FROM comparisons ORDER BY id")
    return [Comparison._make((*first, orjson.loads(variants))) for *first, variants in rows]


def put_placement(tx: Transaction, name: str, definition: dict[str, Any], *, since: int | None = None) -> PlacementRow:
    """Other variants than before begin a new comparison, by default now."""
    stored = {row.name: row for row in list_placements(tx)}
    if name not in stored and len(stored) >= MAX_PLACEMENTS:
        raise FoldinError("invalid_request", f"There are {MAX_PLACEMENTS} placements already. Delete one first.")
    kept = {version for (version,) in tx.rows("SELECT version FROM models")}
    if missing := PlacementRow(name, definition, 0, 0).model_versions - kept:
        raise FoldinError("invalid_request", f"model_version: version {min(missing)} is not among those that are kept.")
    (now,), variants = tx.arrival_times(1), definition["variants"]
    goes_on = name in stored and stored[name].definition["variants"] == variants
    row = PlacementRow(name, definition, stored[name].comparison if goes_on else since or now, now)
    tx.run("DELETE FROM comparisons WHERE id = ?", row.comparison)
    comparison = {"id": row.comparison, "placement": name, "goal": definition["goal"], "variants": _json(variants)}
    tx.execute(tables.comparisons.insert().values(comparison))
    tx.run("DELETE FROM placements WHERE name = ?", name)
    tx.execute(tables.placements.insert().values(row._asdict() | {"definition": _json(definition)}))
    tx.announce("placements")
    return row


def delete_placement(tx: Transaction, name: str) -> None:
    """What was counted of it is pruned later."""
    get_placement(tx, name)
    tx.run("DELETE FROM placements WHERE name = ?", name)
    tx.run("DELETE FROM comparisons WHERE placement = ?", name)
    tx.announce("placements")


def _json(value: object) -> str:
    return orjson.dumps(value).decode()
