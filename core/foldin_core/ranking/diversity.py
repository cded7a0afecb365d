"""Trading rank for variety, by maximal marginal relevance."""

import numpy as np
from numpy.typing import NDArray

from foldin_core.arrays import Floats
from foldin_core.ranking.item_set import SHORTEST_VECTOR
from foldin_core.ranking.top_n import row_norms

_WINDOW = 100


def pool_size(n: int) -> int:
    """How many of the best items `diversify` needs for a list of ``n``."""
    return -(-n // _WINDOW) * _WINDOW


def diversify(vectors: Floats, n: int, diversity: float) -> NDArray[np.intp]:
    """Positions of ``n`` items, given best first, reordered within each hundred so that lists extend each other.

    Each pick has the highest ``(1 - diversity)·merit - diversity·cosine with the nearest earlier pick``. Merit falls
    evenly from 1 to 0 over the hundred, so the best item stays first. Scores would not do: their spread differs from
    list to list, and beside one that stands out, all the others look equal.
    """
    picks: list[int] = []
    for start in range(0, min(n, len(vectors)), _WINDOW):
        window = vectors[start : start + _WINDOW]
        directions = window / np.maximum(row_norms(window), SHORTEST_VECTOR)[:, None]
        merit, nearest = np.linspace(1 - diversity, 0, len(window)), np.zeros(len(window))
        for _ in range(min(len(window), n - start)):
            pick = int((merit - diversity * nearest).argmax())
            picks.append(start + pick)
            merit[pick] = -np.inf
            np.maximum(nearest, directions @ directions[pick], out=nearest)
    return np.array(picks, np.intp)
