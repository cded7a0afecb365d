"""Running kernels on several cores with results that do not depend on how many there are."""

import os
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import contextmanager
from itertools import pairwise
from typing import TypeVar

import numpy as np
from threadpoolctl import threadpool_limits

from foldin_core.arrays import Offsets

_Result = TypeVar("_Result")


def available_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@contextmanager
def thread_pool(threads: int | None = None) -> Iterator[Executor]:
    """A pool for kernels. BLAS is held to one thread meanwhile, so that its sums keep one order."""
    with threadpool_limits(1), ThreadPoolExecutor(threads or available_cores()) as pool:
        yield pool


def row_blocks(offsets: Offsets, count: int = 32) -> list[tuple[int, int]]:
    """Cut rows into at most ``count`` ranges of about equal work. The cuts depend on the data alone."""
    work = offsets + 8 * np.arange(len(offsets))
    cuts = np.unique(np.searchsorted(work, np.linspace(0, work[-1], count + 1)))
    return list(pairwise(cuts.tolist()))


def for_row_blocks(pool: Executor, offsets: Offsets, task: Callable[[int, int], _Result]) -> list[_Result]:
    """Run ``task(first, last)`` on ranges that cover the rows, and give the results in order.

    Small data gets fewer ranges, because handing one to a thread costs as much as a few hundred pairs do.
    """
    blocks = row_blocks(offsets, min(32, 1 + int(offsets[-1]) // 20_000))
    return list(pool.map(lambda block: task(*block), blocks))
