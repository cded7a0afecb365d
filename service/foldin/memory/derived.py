"""Caches that nobody has to clear."""

from collections.abc import Callable
from itertools import count
from typing import Generic, TypeVar

T = TypeVar("T")

new_revision = count(1).__next__
"""A part of memory takes a new revision when it changes. No two are equal, even of different parts."""


class Derived(Generic[T]):
    """A value that is made anew whenever what it depends on is not what it was."""

    def __init__(self, make: Callable[[], T]) -> None:
        self._make, self._value = make, make()
        self._inputs: tuple[object, ...] = ()

    def given(self, *inputs: object) -> T:
        if inputs != self._inputs:
            self._inputs, self._value = inputs, self._make()
        return self._value
