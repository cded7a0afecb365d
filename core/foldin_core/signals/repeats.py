"""Repeats: the user's own history with an item, for lists that may show what they have had."""

import numpy as np

from foldin_core.arrays import NO_ROWS, Floats, Rows
from foldin_core.signals.signal import Candidates, Context
from foldin_core.signals.visit import DAY, LONG_PAUSE, VISIT_SECONDS

_OFFERED = 200
_FEATURES = ["had", "events", "weight", "days since", "days known", "visits since", "share of visits"]
FEATURES = [*(f"own {name}" for name in _FEATURES), "own repeats", "own visits"]


class Repeats:
    """Every feature is 0 for an item that the user has not had."""

    def features(self, views: tuple[str, ...]) -> list[str]:
        return FEATURES

    def offer(self, context: Context, candidates: Candidates) -> None:
        history = context.history
        if candidates.places.take(history.items).max() == 0:
            liked = np.flatnonzero(context.views[0] * (history.items == context.items))
            merits = history.events[liked] + liked / len(history.items)
            candidates.add_best(history.items[liked], merits.astype(np.float32), _OFFERED)

    def describe(self, context: Context, candidates: Candidates, out: Floats) -> None:
        out.fill(0)
        history = context.history
        places = candidates.places.take(history.items) - 1
        if places.max() < 0:
            return
        own, now = history.take(had := places >= 0), float(context.latest + min(context.pause, LONG_PAUSE))
        visits = np.unique(np.append(history.times, history.first_times) // (2 * VISIT_SECONDS))
        since, known = (len(visits) - visits.searchsorted(each // (2 * VISIT_SECONDS)) for each in own[3:5])
        features = (
            *(1, np.log1p(own.events), np.log(context.views[0, had] * np.sqrt(len(had)) + 0.1)),
            *(np.log1p((now - own.times) / DAY), np.log1p((now - own.first_times) / DAY)),
            *(np.log(since), own.events / (known + 1), np.log1p(history.events.mean()), np.log(len(visits))),
        )
        for row, values in zip(out, features, strict=True):
            row[places[had]] = values


def revisited(context: Context, candidates: Candidates) -> Rows:
    """The places among the candidates of the items that the user had before, and has come back to in this visit."""
    if context.pause >= VISIT_SECONDS:
        return NO_ROWS
    history, start = context.history, context.latest - VISIT_SECONDS
    places = candidates.places.take(history.items[(history.times >= start) & (history.first_times < start)])
    return places[places > 0] - 1
