"""The placements, with their options ready for use."""

from bisect import bisect
from hashlib import blake2b
from itertools import accumulate
from random import random
from typing import NamedTuple

from foldin.errors import FoldinError
from foldin.memory.changes import Changes
from foldin.schemas.placements import PlacementOptions
from foldin.store.placements import PlacementRow


class Variant(NamedTuple):
    """A placement without variants has one with no name."""

    placement: str
    comparison: int
    number: int
    name: str | None
    options: PlacementOptions


def variants_of(row: PlacementRow) -> list[Variant]:
    shared, variants = row.definition["options"], row.definition["variants"] or [{"name": None, "options": {}}]
    return [
        Variant(row.name, row.comparison, number, each["name"], PlacementOptions(**shared | each["options"]))
        for number, each in enumerate(variants)
    ]


class Placements:
    def __init__(self) -> None:
        self._by_name: dict[str, tuple[list[Variant], list[float]]] = {}
        self._by_number: dict[tuple[int, int], Variant] = {}
        self.model_versions: set[int] = set()

    def apply(self, changes: Changes) -> None:
        if changes.placements is not None:
            self._by_name = {
                row.name: (
                    variants_of(row),
                    [*accumulate(each["weight"] for each in row.definition["variants"])] or [1],
                )
                for row in changes.placements
            }
            self._by_number = {each[1:3]: each for variants, _ in self._by_name.values() for each in variants}
            self.model_versions = set().union(*(row.model_versions for row in changes.placements))

    def variants(self, name: str | None) -> list[Variant]:
        if name and name not in self._by_name:
            raise FoldinError("not_found", f"placement: there is none called {name!r}.")
        return self._by_name[name][0] if name else []

    def variant_for(self, name: str, user_hash: int | None) -> Variant:
        """The same for a user for as long as the comparison lasts. A visitor with no id gets any."""
        variants, bounds = self.variants(name), self._by_name[name][1]
        if user_hash is None:
            share = random()
        else:
            mixed = blake2b(b"%d %d" % (variants[0].comparison, user_hash), digest_size=6).digest()
            share = int.from_bytes(mixed) / 2**48
        return variants[bisect(bounds, share * bounds[-1], hi=len(bounds) - 1)]

    def labels(self, comparison: int, number: int) -> tuple[str, str]:
        """The names of a variant's placement and of itself; empty unless its comparison is going on."""
        variant = self._by_number.get((comparison, number))
        return (variant.placement, variant.name or "") if variant else ("", "")
