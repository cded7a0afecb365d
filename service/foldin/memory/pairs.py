"""What memory keeps of one user's feedback on one item."""

from collections.abc import Mapping
from ctypes import c_float
from typing import Any

import numpy as np
from numpy.typing import NDArray

from foldin import clock
from foldin.rules import MAX_EVENT_TYPES
from foldin.store.configuration import EventType
from foldin_core.arrays import Doubles, Mask, Offsets, Rows, Seconds
from foldin_core.data import History, event_strength

PAIR = np.dtype(
    [
        ("item", "i4"),  # the item's key
        ("rating", "f4"),  # NaN without one
        ("rated_at", "u4"),  # Unix seconds, 0 if unknown
        ("strength", "f4"),  # of all the events together
        ("touched_at", "u4"),
        ("events", "u4"),
        ("types", "u4"),  # a bit for the key of each event type
    ]
)
Pairs = NDArray[Any]

RATING_FIELDS, EVENT_FIELDS = ["rating", "rated_at"], ["strength", "touched_at", "events", "types"]
BLANK = (0, float("nan"), 0, 0.0, 0, 0, 0)
NO_PAIRS = np.empty(0, PAIR)

# The columns of an item's tally.
USERS, RATINGS, RATING_SUM, EVENTS = range(4)


def weights_by_key(types: Mapping[str, EventType]) -> Doubles:
    weights = np.zeros(MAX_EVENT_TYPES)
    for kind in types.values():
        weights[kind.key] = kind.weight
    return weights


def pair_codes(users: Rows, items: Rows) -> Offsets:
    """Numbers that sort like (user, item)."""
    return users.astype(np.int64) << 32 | items


def _seconds(times: Offsets) -> Seconds:
    return np.maximum(times // clock.SECOND, 0).astype(np.uint32)  # stored times are never in the future


def from_ratings(rows: NDArray[Any]) -> tuple[Rows, Pairs]:
    """The users and the pairs for rows of `changes.RATING_ROW`."""
    pairs = np.zeros(len(rows), PAIR)
    pairs["item"], pairs["rating"] = rows["item"], rows["rating"]
    pairs["rated_at"] = _seconds(rows["at"]) * ~np.isnan(rows["rating"])
    return rows["user"], pairs


def from_rating(item: int, rating: float | None, at: int) -> tuple[Any, ...]:
    """The fields of one pair of `from_ratings`. For the few rows of a request, arrays cost more than they save."""
    if rating is None:
        return item, *BLANK[1:]
    return item, c_float(rating).value, max(at // clock.SECOND, 0), *BLANK[3:]


def from_events(groups: NDArray[Any], weights: Doubles) -> tuple[Rows, Pairs]:
    """The users and the pairs for rows of `changes.EVENT_GROUP`, in which the groups of a pair stand together."""
    if not len(groups):
        return groups["user"], NO_PAIRS
    first = np.flatnonzero(np.diff(pair_codes(groups["user"], groups["item"]), prepend=-1))
    exists = groups["count"] > 0
    strengths = event_strength(weights[groups["type"]], groups["count"], groups["total"]) * exists
    pairs = np.zeros(len(first), PAIR)
    pairs["item"], pairs["rating"] = groups["item"][first], np.nan
    pairs["strength"] = np.add.reduceat(strengths, first)
    pairs["touched_at"] = np.maximum.reduceat(_seconds(groups["at"]) * (strengths > 0), first)
    pairs["events"] = np.add.reduceat(groups["count"], first)
    pairs["types"] = np.bitwise_or.reduceat(exists.astype(np.uint32) << groups["type"].astype(np.uint32), first)
    return groups["user"][first], pairs


def is_present(pairs: Pairs) -> Mask:
    present: Mask = ~np.isnan(pairs["rating"]) | (pairs["events"] > 0)
    return present


def is_evidence(pairs: Pairs) -> Mask:
    """False for a pair that was only dismissed."""
    evidence: Mask = ~np.isnan(pairs["rating"]) | (pairs["strength"] > 0)
    return evidence


def latest_times(pairs: Pairs) -> Seconds:
    times: Seconds = np.maximum(pairs["rated_at"], pairs["touched_at"])
    return times


def to_history(pairs: Pairs, row_of_key: Rows | None = None) -> History:
    """The evidence among ``pairs``, with item keys as they are or turned into a model's rows."""
    if np.count_nonzero(pairs["types"]):
        pairs = pairs.compress(is_evidence(pairs))
    items = pairs["item"].copy() if row_of_key is None else row_of_key.take(pairs["item"], mode="clip")
    return History(items, pairs["rating"].copy(), pairs["strength"].copy(), latest_times(pairs))


def tally(pairs: Pairs, size: int) -> Doubles:
    """A row for each item key below ``size``: its users, ratings, sum of ratings and events."""
    items, ratings = pairs["item"].astype(np.intp), pairs["rating"]
    columns = (is_evidence(pairs), ~np.isnan(ratings), np.nan_to_num(ratings), pairs["events"])
    return np.stack([np.bincount(items, column, size) for column in columns], axis=1).astype(np.float64)
