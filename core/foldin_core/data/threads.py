"""Running kernels on several cores with results that do not depend on how many there are."""

import math
import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from itertools import pairwise
from pathlib import Path
from typing import TypeVar

import numpy as np
from threadpoolctl import threadpool_limits

from foldin_core.arrays import Offsets

_Task = TypeVar("_Task")
_Result = TypeVar("_Result")
_MEMBERSHIP, _CONTROL_GROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")

Block = tuple[int, int]
"""The first row of a range, and the row after its last."""


def available_cores() -> int:
    """The cores that this process may run on, or its CPU quota if that is less."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min([cores, *_quotas()])


def _quotas() -> Iterator[int]:
    """In cores: those of this process's control group and the groups above it, in both of Linux's layouts."""
    for line in _MEMBERSHIP.read_text().splitlines() if _MEMBERSHIP.exists() else ():
        _, controllers, path = line.split(":", 2)
        names = ["cpu.cfs_quota_us", "cpu.cfs_period_us"] if controllers else ["cpu.max"]
        for group in (own := Path(path.lstrip("/")), *own.parents):
            with suppress(OSError, ValueError):  # "max" is no limit, as is -1
                text = " ".join((_CONTROL_GROUPS / controllers / group / name).read_text() for name in names)
                quota, period = map(int, text.split())
                if quota > 0:
                    yield math.ceil(quota / period)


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
