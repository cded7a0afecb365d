"""The best few rows by score, with ties going to the lower row.

A heap is a pair of arrays with its worst entry first. It starts out full of ``(-inf, -1)``, which any entry beats.
"""

import numpy as np

from foldin_core.arrays import Floats, Rows
from foldin_core.kernels import kernel


@kernel
def _beats(score: np.float32, row: np.int32, other_score: np.float32, other_row: np.int32) -> bool:
    return bool((score > other_score) | ((score == other_score) & (row < other_row)))


@kernel
def _replace_worst(scores: Floats, rows: Rows, size: int, score: np.float32, row: np.int32) -> None:
    # Unsigned places spare the check for negative indices, and arithmetic spares a branch that cannot be predicted.
    one, end = np.uint64(1), np.uint64(size)
    place, child = np.uint64(0), one
    while child < end:
        other = min(child + one, end - one)
        child += np.uint64(_beats(scores[child], rows[child], scores[other], rows[other]))
        if not _beats(score, row, scores[child], rows[child]):
            break
        scores[place], rows[place] = scores[child], rows[child]
        place, child = child, child + child + one
    scores[place], rows[place] = score, row


@kernel
def offer(scores: Floats, rows: Rows, score: np.float32, row: np.int32) -> None:
    """Keep the entry if it beats the worst one. The heap must have room for at least one."""
    if _beats(score, row, scores[0], rows[0]):
        _replace_worst(scores, rows, len(rows), score, row)


@kernel
def sort_best_first(scores: Floats, rows: Rows) -> int:
    """Turn a heap into a list, and return how many real entries it has."""
    count = 0
    for last in range(len(rows) - 1, -1, -1):
        score, row = scores[0], rows[0]
        _replace_worst(scores, rows, last, scores[last], rows[last])
        scores[last], rows[last] = score, row
        count += row >= 0
    return count
