"""The types of events, and their weights."""

from collections.abc import Iterable, Iterator

import numpy as np

from foldin.errors import FoldinError
from foldin.rules import DISMISS, IMPRESSION, MAX_EVENT_TYPES, PURCHASE, REFUND
from foldin.store import configuration
from foldin.store.connection import Transaction


class EventTypes:
    def __init__(self, tx: Transaction) -> None:
        self.stored = configuration.event_types(tx)
        self.accepted = {name: kind for name, kind in self.stored.items() if kind.accepted}
        self.weights = np.zeros(MAX_EVENT_TYPES)
        """By key."""
        self.in_memory = [kind for kind in self.stored.values() if kind.name != REFUND]
        for kind in self.in_memory:
            self.weights[kind.key] = kind.weight
        self.names = {kind.key: name for name, kind in self.stored.items()}
        self.purchase = self.stored[PURCHASE].key

    def key(self, name: str, field: str, *, stored: bool = False) -> int:
        """With ``stored``, a type that is no longer accepted will do."""
        if kind := (self.stored if stored else self.accepted).get(name.lower()):
            return kind.key
        remedy = f"Use one of {', '.join(self.accepted)}, or add it to FOLDIN_EVENT_WEIGHTS."
        raise FoldinError("invalid_request", f"{field}: {name!r} is not an event type. {remedy}")

    def included(self, kinds: Iterable[str]) -> int:
        """A bit for each type that ``include_seen`` names. ``all`` does not bring back what was dismissed."""
        names = {kind.lower() for kind in kinds}
        keys = {self.key(name, "include_seen", stored=True) for name in names - {"rating", "all", IMPRESSION, REFUND}}
        if "all" in names:
            keys |= {kind.key for kind in self.in_memory if kind.name != DISMISS}
        return sum(1 << key for key in keys)

    def lighter(self, types: int) -> Iterator[tuple[int, int]]:
        """For each of these types its bit, and the bits of the types that weigh less, except ``dismiss``."""
        others = [kind for kind in self.in_memory if kind.name != DISMISS]
        for kind in others:
            if types >> kind.key & 1:
                yield 1 << kind.key, sum(1 << other.key for other in others if other.weight < kind.weight)
