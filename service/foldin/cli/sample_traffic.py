"""The demo's placements, with two weeks of generated lists, clicks and purchases."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

from foldin import clock
from foldin.results.list_ids import Origin, new_list_id
from foldin.rules import CLICK, NO_VALUE, PURCHASE
from foldin.schemas.placements import PlacementRequest
from foldin.store import configuration, counts, events, placements
from foldin.store.connection import Transaction
from foldin.store.ids import id_hash

_DAYS, _LISTS, _LIST_LENGTH, _PRICE = 14, 3, 6, 3.99
_NOTE = "Part of the demo. Its traffic is generated."
_VARIANTS = [{"name": "plain"}, {"name": "varied", "options": {"diversity": 0.4}}]
_PLACEMENTS: dict[str, tuple[dict[str, Any], list[float]]] = {
    "home": ({"options": {"n": _LIST_LENGTH, "rotation": 0.3}, "variants": _VARIANTS}, [0.2, 0.26]),
    "trending": ({"options": {"n": _LIST_LENGTH, "strategy": "trending", "limit_per": {"category": 2}}}, [0.08]),
}
"""Each one's definition, and for each variant the chance that a list gets a click."""


def add_traffic(tx: Transaction, ratings: Sequence[dict[str, Any]]) -> None:
    """Viewers go for films that they rated highly, so that the traffic changes nobody's taste."""
    random, types, liked = np.random.default_rng(0), configuration.event_types(tx), defaultdict(list)
    for row in ratings:
        if row["rating"] >= 4:
            liked[row["user_id"]].append(row["item_id"])
    start, rows = clock.now() - _DAYS * clock.DAY, []
    served: defaultdict[tuple[int, int, int], list[int]] = defaultdict(lambda: [0, 0, 0])
    for place, (name, (definition, chances)) in enumerate(_PLACEMENTS.items()):
        request, participants = PlacementRequest(**definition, description=_NOTE), []
        comparison = placements.put_placement(tx, name, request.definition(), since=start + place).comparison
        for viewer, films in liked.items():
            variant = int(random.integers(len(chances)))
            participants.append((comparison, id_hash(viewer), variant, start))
            for at in random.integers(start, clock.now() - 60 * clock.SECOND, _LISTS).tolist():
                own = served[comparison, variant, at // clock.DAY]
                own[:2] = own[0] + 1, own[1] + _LIST_LENGTH
                if random.random() < chances[variant]:
                    list_id = new_list_id(tx.state.secret, Origin(comparison, variant, 0, at, True), viewer)
                    click = events.Event(
                        viewer, films[random.integers(len(films))], types[CLICK].key, NO_VALUE, at, list_id=list_id
                    )
                    bought = click._replace(type_key=types[PURCHASE].key, revenue=_PRICE, list_id=None)
                    rows += [click, bought] if random.random() < 0.3 else [click]
        counts.add_participants(tx, participants)
    counts.add_counts(tx, served)
    events.post_events(tx, rows)
