"""The visit: what the user is doing now, and how long ago they last did anything."""

from bisect import bisect
from math import log

import numpy as np

from foldin_core.arrays import Floats
from foldin_core.signals.signal import Candidates, Context

VISIT_SECONDS = 1800
"""The latest visit is the feedback of this long up to the latest. It is over when as long has passed since."""
DAY = 86_400
LONG_PAUSE = 60 * DAY
"""To the scorer, longer ones are no different."""
_PAUSES = (0, 300, VISIT_SECONDS, 3 * 3600, *(days * DAY for days in (1, 4, 14, 30, 60, 120, 240, 480, 960)))


def pause_between(latest: int, at: int) -> int:
    """In few steps, so that a list stands still between them. Feedback later than ``at`` has only just come."""
    return _PAUSES[bisect(_PAUSES, max(at - latest, 0)) - 1] if latest > 0 else _PAUSES[-1]


class Visit:
    """These features are equal for all candidates. They tell the scorer which of the others to trust."""

    def features(self, views: tuple[str, ...]) -> list[str]:
        return ["history size", *["pause", "visiting", "visit size"] * (len(views) > 1)]

    def offer(self, context: Context, candidates: Candidates) -> None:
        """The base score favours a visit that is going on."""

    def describe(self, context: Context, candidates: Candidates, out: Floats) -> None:
        size, pause = np.count_nonzero(context.views[0]), min(context.pause, LONG_PAUSE)
        out.T[:] = (log(size), _PAUSES.index(pause), pause < VISIT_SECONDS, log(context.visit_size))[: len(out)]
