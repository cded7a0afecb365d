"""Sorts feedback and drops its duplicates in flat memory, one range of users at a time.

DuckDB can do this too, but takes four times the time and three times the memory.
"""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from foldin_core.progress import Progress

ROW = np.dtype([("user", "i4"), ("item", "i4"), ("type", "i4"), ("value", "f8"), ("time", "i8")], align=True)
ORDER_LINE = np.dtype(
    [*((name, ROW[name]) for name in ROW.names or ()), ("order", "i4"), ("list", "i4"), ("revenue", "f8")], align=True
)
"""For a file with orders, prices or list ids."""
BUCKET_ROWS = 500_000


class FeedbackBatch(NamedTuple):
    """Ratings or events as parallel arrays. Users, items and types are positions in the file's lists of them."""

    users: NDArray[np.int32]
    items: NDArray[np.int32]
    values: NDArray[np.float64]
    """The rating, or the event's value or ``NO_VALUE``."""
    times: NDArray[np.int64]
    """Unix microseconds or ``NO_TIME``."""
    types: NDArray[np.int32] | None
    orders: NDArray[np.int32] | None = None
    revenues: NDArray[np.float64] | None = None
    """NaN for none."""
    lists: NDArray[np.int32] | None = None


class Buckets:
    """Files of rows, each for a range of users that has about ``BUCKET_ROWS`` of them."""

    def __init__(self, folder: Path, rows_per_user: NDArray[np.int64], row: np.dtype[np.void]) -> None:
        self._row = row
        rows_before = np.cumsum(rows_per_user) - rows_per_user
        ranges, bucket_of_user = np.unique(rows_before // BUCKET_ROWS, return_inverse=True)
        self._bucket_of_user = bucket_of_user.astype(np.uint16)  # numpy sorts 16-bit keys by radix
        self._paths = [folder / f"bucket-{number}" for number in range(len(ranges))]
        for path in self._paths:
            path.touch()

    def add(self, rows: NDArray[np.void]) -> None:
        """Take the next rows, in the file's order."""
        buckets = self._bucket_of_user[rows["user"]]
        parts = np.split(rows.take(np.argsort(buckets, kind="stable")), np.cumsum(np.bincount(buckets)))
        for path, part in zip(self._paths, parts, strict=False):
            with path.open("ab") as file:
                part.tofile(file)

    def sort(self, progress: Progress, *, are_events: bool) -> int:
        """Leave each bucket sorted and without duplicates, and count what is left."""
        total = 0
        for done, path in enumerate(self._paths, 1):
            rows = _distinct(np.fromfile(path, self._row), are_events=are_events)
            rows.tofile(path)
            total += len(rows)
            progress(done / len(self._paths))
        return total

    def read(self, size: int) -> Iterator[NDArray[np.void]]:
        for path in self._paths:
            with path.open("rb") as file:
                while len(rows := np.fromfile(file, self._row, min(size, path.stat().st_size))):
                    yield rows


def _distinct(rows: NDArray[np.void], *, are_events: bool) -> NDArray[np.void]:
    pairs = rows["user"].astype(np.int64) << 32 | rows["item"]
    order = np.argsort(pairs)
    pairs = pairs[order]
    same_as_next = np.append(pairs[1:] == pairs[:-1], False)[: len(rows)]
    # Only the rows of repeated pairs need the slow sort on several keys.
    repeated = np.flatnonzero(same_as_next | np.roll(same_as_next, 1))
    lines = order[repeated]
    fields: tuple[str, ...] = ("value", "type", "time") if are_events else ("time",)
    fields += ("order",) * (rows.dtype == ORDER_LINE)
    order[repeated] = lines[np.lexsort((lines, *(rows[field][lines] for field in fields), pairs[repeated]))]
    if are_events:
        for field in fields:
            column = rows[field][order]
            same_as_next[:-1] &= column[1:] == column[:-1]
    distinct = rows.take(order[~same_as_next])
    if rows.dtype == ORDER_LINE and same_as_next.any():  # lines at different prices, as of two sizes, add up
        events = np.cumsum(np.append(False, ~same_as_next[:-1]))
        is_repeat = (same_as_next | np.roll(same_as_next, 1)) & ~np.isnan(revenues := rows["revenue"][order])
        owners, prices = np.unique((events[is_repeat], revenues[is_repeat]), axis=1)
        owners = owners.astype(np.intp)
        distinct["revenue"][owners] = np.bincount(owners, prices)[owners]
    return np.asarray(distinct)
