"""The share of a job that is done, from 0 to 1."""

from collections.abc import Callable

Progress = Callable[[float], None]


def unwatched(share: float) -> None:
    """Progress that nobody is waiting to see."""


def stage(progress: Progress, start: float, end: float) -> Progress:
    """Report one stage's progress as a part of the whole."""
    return lambda done: progress(start + (end - start) * min(done, 1.0))
