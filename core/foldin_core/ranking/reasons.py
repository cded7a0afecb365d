"""Picking the items of a history that explain a recommendation best."""

import numpy as np

from foldin_core.arrays import Floats, Mask, Rows


def strongest_reasons(
    rows: Rows, items: Rows, weights: Floats, allowed: Mask | None, count: int
) -> list[tuple[Rows, Floats]]:
    """For each row, the allowed other ``items`` with the highest positive weights; ``weights`` is rows by items."""
    usable = items != rows[:, None] if allowed is None else (items != rows[:, None]) & allowed[items]
    weights = np.where(usable, weights, np.float32(0))
    best = np.lexsort((np.broadcast_to(items, weights.shape), -weights))[:, :count]
    top = np.take_along_axis(weights, best, axis=1)
    return [(items[positions[values > 0]], values[values > 0]) for positions, values in zip(best, top, strict=True)]
