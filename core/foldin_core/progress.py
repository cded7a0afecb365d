"""How far long work has got."""

from collections.abc import Callable

Progress = Callable[[float], None]
"""Called now and then with the finished share of the work, from 0 to 1. Raising from it cancels the work."""


def unwatched(share: float) -> None:
    """Progress that nobody is waiting to see."""


def part_of(progress: Progress, start: float, end: float) -> Progress:
    """Progress for a step that covers this part of the whole."""
    return lambda share: progress(start + (end - start) * min(share, 1.0))
