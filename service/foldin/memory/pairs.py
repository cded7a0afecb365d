"""What memory keeps of one user's feedback on one item, and every rule about it."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from foldin import clock
from foldin.store.ids import Keys
from foldin_core.arrays import Doubles, Offsets, Rows, Seconds
from foldin_core.data import History, event_strength

Pairs = NDArray[Any]
"""An array of `PAIR`."""

# The columns of an item's tally.
USERS, RATINGS, RATING_SUM, EVENTS = range(4)


class Pair(NamedTuple):
    """The fields are numbers or, from `of`, columns of many pairs. The rules hold for both."""

    item: Any
    """The item's key."""
    rating: Any = float("nan")
    rated_at: Any = 0
    """Unix seconds, as are the other times; 0 if unknown."""
    strength: Any = 0.0
    """Of all the events together."""
    touched_at: Any = 0
    first_touched_at: Any = 0
    events: Any = 0
    types: Any = 0
    """A bit for the key of each event type."""

    @classmethod
    def of(cls, pairs: Pairs) -> "Pair":
        return cls._make(map(pairs.__getitem__, cls._fields))

    @property
    def is_rated(self) -> Any:
        return self.rating == self.rating

    @property
    def is_present(self) -> Any:
        return self.is_rated | (self.events > 0)

    @property
    def is_evidence(self) -> Any:
        """False for a pair that was only dismissed."""
        return self.is_rated | (self.strength > 0)

    @property
    def latest_time(self) -> Any:
        return np.maximum(self.rated_at, self.touched_at)

    @property
    def first_time(self) -> Any:
        """Of its events, if it has any: a later rating is no repeat."""
        return np.where(self.strength, self.first_touched_at, self.rated_at)

    @property
    def tally(self) -> tuple[Any, ...]:
        """What it adds to each column of its item's tally."""
        rated = self.is_rated
        rating = (self.rating if rated else 0.0) if type(rated) is bool else np.where(rated, self.rating, 0)
        return self.is_evidence, rated, rating, self.events


PAIR = np.dtype(list(zip(Pair._fields, ["i4", "f4", "u4", "f4", "u4", "u4", "u4", "u4"], strict=True)))
_NEVER = np.uint32(2**32 - 1)
NO_PAIRS = np.empty(0, PAIR)
_RATING_FIELDS = "rating", "rated_at"
_EVENT_FIELDS = "strength", "touched_at", "first_touched_at", "events", "types"


class Update(NamedTuple):
    """Distinct pairs, some of whose fields replace the stored ones."""

    users: Keys
    pairs: Pairs
    fields: Sequence[str] = Pair._fields


def blank_pairs(items: Keys) -> Pairs:
    pairs = np.zeros(len(items), PAIR)
    pairs["item"], pairs["rating"] = items, np.nan
    return pairs


def pair_codes(users: Keys, items: Keys) -> Offsets:
    """Numbers that sort like (user, item)."""
    return users.astype(np.int64) << 32 | items


def updates_from(ratings: NDArray[Any], event_groups: NDArray[Any], weights: Doubles) -> list[Update]:
    """For rows of `changes.RATING_ROW`, and of `changes.EVENT_GROUP` in which the groups of a pair stand together."""
    updates = [_from_ratings(ratings)] if len(ratings) else []
    return [*updates, _from_events(event_groups, weights)] if len(event_groups) else updates


def _seconds(times: Offsets) -> Seconds:
    return np.maximum(times // clock.SECOND, 0).astype(np.uint32)  # stored times are never in the future


def _from_ratings(rows: NDArray[Any]) -> Update:
    pairs = blank_pairs(rows["item"])
    pairs["rating"], pairs["rated_at"] = rows["rating"], _seconds(rows["at"]) * ~np.isnan(rows["rating"])
    return Update(rows["user"], pairs, _RATING_FIELDS)


def _from_events(groups: NDArray[Any], weights: Doubles) -> Update:
    first = np.flatnonzero(np.diff(pair_codes(groups["user"], groups["item"]), prepend=-1))
    exists = groups["events"] > 0
    strengths = event_strength(weights[groups["type"]], groups["events"], groups["total"]) * exists
    pairs = blank_pairs(groups["item"][first])
    pairs["strength"] = np.add.reduceat(strengths, first)
    pairs["touched_at"] = np.maximum.reduceat(_seconds(groups["at"]) * (strengths > 0), first)
    earliest = np.minimum.reduceat(np.where(strengths > 0, _seconds(groups["first_at"]), _NEVER), first)
    pairs["first_touched_at"] = np.minimum(earliest, pairs["touched_at"])
    pairs["events"] = np.add.reduceat(groups["events"], first)
    pairs["types"] = np.bitwise_or.reduceat(exists.astype(np.uint32) << groups["type"].astype(np.uint32), first)
    return Update(groups["user"][first], pairs, _EVENT_FIELDS)


def added_up(histories: Iterable[Pairs]) -> Pairs:
    """Several histories as one: the latest rating of an item wins, and its events add up."""
    parts = [part for part in histories if len(part)]
    if len(parts) < 2:
        return np.concatenate([NO_PAIRS, *parts])
    pairs = blank_pairs(np.unique(np.concatenate([part["item"] for part in parts])))
    whole = Pair.of(pairs)
    for part in map(Pair.of, parts):
        places = np.searchsorted(whole.item, part.item)
        wins = part.is_rated & (part.rated_at >= whole.rated_at[places])
        whole.rating[places[wins]], whole.rated_at[places[wins]] = part.rating[wins], part.rated_at[wins]
        earliest = whole.first_touched_at[places]
        wins = (part.strength > 0) & ((whole.strength[places] == 0) | (part.first_touched_at < earliest))
        whole.first_touched_at[places[wins]] = part.first_touched_at[wins]
        whole.strength[places] += part.strength
        whole.events[places] += part.events
        whole.types[places] |= part.types
        whole.touched_at[places] = np.maximum(whole.touched_at[places], part.touched_at)
    return pairs


def to_history(pairs: Pairs, row_of_key: Rows | None = None) -> History:
    """The evidence among ``pairs``, with item keys as they are or turned into a model's rows."""
    columns = Pair.of(pairs)
    if np.count_nonzero(columns.types):
        columns = Pair.of(pairs.compress(columns.is_evidence))
    items = columns.item.copy() if row_of_key is None else row_of_key.take(columns.item, mode="clip")
    times = columns.latest_time, columns.first_time
    return History(items, columns.rating.copy(), columns.strength.copy(), *times, columns.events.copy())


def tallies(pairs: Pairs, size: int) -> Doubles:
    """A row for each item key below ``size``."""
    items = pairs["item"].astype(np.intp)
    return np.stack([np.bincount(items, column, size) for column in Pair.of(pairs).tally], axis=1).astype(np.float64)
