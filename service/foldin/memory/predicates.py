"""A filter whose fields and values have been looked up. Equal ones select the same items."""

from dataclasses import dataclass
from functools import reduce
from typing import Protocol

import numpy as np

from foldin.memory.catalogue import EVERYTHING, Catalogue
from foldin.memory.columns import Column, Some
from foldin.memory.values import Value
from foldin.store.ids import Keys
from foldin_core.arrays import Mask


class Predicate(Protocol):
    def mask(self, catalogue: Catalogue, keys: Some) -> Mask:
        """Whether each of the keys passes. A slice runs from 0 to a stated end."""


@dataclass(frozen=True)
class Exists:
    column: Column

    def mask(self, catalogue: Catalogue, keys: Some) -> Mask:
        return self.column.exists(keys)


@dataclass(frozen=True)
class Among:
    column: Column
    values: frozenset[Value]

    def mask(self, catalogue: Catalogue, keys: Some) -> Mask:
        return self.column.among(self.values, keys)


@dataclass(frozen=True)
class Between:
    column: Column
    low: float
    high: float

    def mask(self, catalogue: Catalogue, keys: Some) -> Mask:
        return self.column.between(self.low, self.high, keys)


@dataclass(frozen=True)
class HasId:
    ids: frozenset[str]

    def mask(self, catalogue: Catalogue, keys: Some) -> Mask:
        return np.isin(_numbered(keys), catalogue.item_keys(self.ids, EVERYTHING))


@dataclass(frozen=True)
class HasWords:
    text: str

    def mask(self, catalogue: Catalogue, keys: Some) -> Mask:
        if isinstance(keys, slice):
            return np.isin(_numbered(keys), catalogue.search.find(self.text)[0])
        return catalogue.search.holds(self.text, keys)


@dataclass(frozen=True)
class Not:
    part: Predicate

    def mask(self, catalogue: Catalogue, keys: Some) -> Mask:
        return ~self.part.mask(catalogue, keys)


@dataclass(frozen=True)
class AllOf:
    parts: tuple[Predicate, ...] = ()

    def mask(self, catalogue: Catalogue, keys: Some) -> Mask:
        everything = np.ones(keys.stop if isinstance(keys, slice) else len(keys), np.bool_)
        return reduce(np.logical_and, (part.mask(catalogue, keys) for part in self.parts), everything)


def any_of(parts: tuple[Predicate, ...]) -> Predicate:
    return Not(AllOf(tuple(map(Not, parts))))


def _numbered(keys: Some) -> Keys:
    return np.arange(keys.stop, dtype=np.int32) if isinstance(keys, slice) else keys


ANYTHING = AllOf()
