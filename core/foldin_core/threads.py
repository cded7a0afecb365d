"""Running kernels on several cores with results that do not depend on how many there are."""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import contextmanager
from itertools import pairwise
from typing import TypeVar

import numpy as np
from threadpoolctl import threadpool_limits

from foldin_core.arrays import Offsets

_Task = TypeVar("_Task")
_Result = TypeVar("_Result")

Block = tuple[int, int]
"""The first row of a range, and the row after its last."""


def available_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@contextmanager
def thread_pool(threads: int | None = None) -> Iterator[Executor]:
    """A pool for kernels. BLAS is held to one thread meanwhile, so that its sums keep one order."""
    with threadpool_limits(1), ThreadPoolExecutor(threads or available_cores()) as pool:
        yield pool


def row_blocks(offsets: Offsets, count: int) -> list[Block]:
    """Cut rows into at most ``count`` ranges of about equal work. The cuts depend on the data alone."""
    work = offsets + 8 * np.arange(len(offsets))
    cuts = np.unique(np.searchsorted(work, np.linspace(0, work[-1], count + 1)))
    return list(pairwise(cuts.tolist()))


def ranking_blocks(offsets: Offsets) -> list[Block]:
    """Small data gets fewer ranges, because handing one to a thread costs as much as a few hundred pairs do."""
    return row_blocks(offsets, min(32, 1 + int(offsets[-1]) // 20_000))


def run_tasks(pool: Executor, work: Callable[[_Task], _Result], tasks: Sequence[_Task]) -> list[_Result]:
    """The results in order. A lone task is not worth a thread."""
    return list(pool.map(work, tasks)) if len(tasks) > 1 else [work(task) for task in tasks]


def for_row_blocks(pool: Executor, offsets: Offsets, task: Callable[[int, int], object]) -> None:
    """Run ``task(first, last)`` on ranges that cover the rows."""
    run_tasks(pool, lambda block: task(*block), ranking_blocks(offsets))
