"""Checking a library caller's arrays, and turning them into one aggregate for each user and item."""

from datetime import datetime
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from foldin_core.arrays import Doubles, Rows
from foldin_core.data.events import event_strength
from foldin_core.data.interactions import History, Interactions

Ids = NDArray[Any]
_LATEST_TIME = np.iinfo(np.uint32).max
_LARGEST_NUMBER = 1e15


class Columns(NamedTuple):
    """What each row says, besides who and what it is about."""

    ratings: Doubles
    weights: Doubles
    times: Doubles

    @classmethod
    def checked(
        cls, rows: int, ratings: ArrayLike | None, weights: ArrayLike | None, times: ArrayLike | None
    ) -> "Columns":
        columns = cls(
            _numbers("ratings", ratings, rows, np.nan),
            _numbers("weights", weights, rows, 1),
            _seconds("times", times, rows),
        )
        _refuse(
            "ratings",
            columns.ratings,
            np.abs(columns.ratings) > _LARGEST_NUMBER,
            "finite and under 1e15, or NaN for an event",
        )
        positive = (columns.weights >= 1 / _LARGEST_NUMBER) & (columns.weights < _LARGEST_NUMBER)
        _refuse("weights", columns.weights, np.isnan(columns.ratings) & ~positive, "positive and finite")
        return columns


def checked_ids(name: str, ids: ArrayLike) -> Ids:
    """An array of integers or of strings."""
    array = np.asarray(ids)
    if array.ndim != 1:
        raise ValueError(f"{name} must be one-dimensional, but has shape {array.shape}.")
    # NumPy would turn a NaN among strings into the id "nan".
    if array.dtype.kind in "OT" or (array.dtype.kind == "U" and not isinstance(ids, np.ndarray)):
        values = np.asarray(ids, object)
        foreign = np.array([not isinstance(value, str | int | np.integer) for value in values], np.bool_)
        _refuse(name, values, foreign, "integers or strings")
        array = np.array(values.tolist())
    if len(array) and array.dtype.kind not in "iuU":
        raise ValueError(f"{name} must be integers or strings, not {array.dtype}.")
    return array


def checked_moment(at: Any) -> int:
    """Unix seconds, from those or from a datetime."""
    return int(_seconds("at", [at.timestamp() if isinstance(at, datetime) else at], 1)[0])


def aggregate(users: Rows, items: Rows, columns: Columns, shape: tuple[int, int]) -> Interactions:
    """A pair's rating is its latest, and of equal times the last. Its events add up as `event_strength` says."""
    pairs, pair_of_row = np.unique(users.astype(np.int64) * shape[1] + items, return_inverse=True)
    times = np.zeros(len(pairs))
    np.maximum.at(times, pair_of_row, columns.times)
    first_times = times.copy()
    np.minimum.at(first_times, pair_of_row, columns.times)

    rated = np.flatnonzero(~np.isnan(columns.ratings))
    latest_first = rated[np.argsort(columns.times[rated], kind="stable")[::-1]]
    rated_pairs, first = np.unique(pair_of_row[latest_first], return_index=True)
    ratings = np.full(len(pairs), np.nan, np.float32)
    ratings[rated_pairs] = columns.ratings[latest_first[first]]

    events = np.isnan(columns.ratings)
    weights, weight_of_event = np.unique(columns.weights[events], return_inverse=True)
    groups, counts = np.unique(pair_of_row[events] * len(weights) + weight_of_event, return_counts=True)
    pair_of_group, weight_of_group = np.divmod(groups, max(len(weights), 1))
    strengths = np.bincount(pair_of_group, event_strength(weights[weight_of_group], counts, counts), len(pairs))

    offsets = pairs.searchsorted(np.arange(shape[0] + 1) * shape[1])
    rows = (pairs % shape[1]).astype(np.int32)
    whole = (each.astype(np.uint32) for each in (times, first_times, np.bincount(pair_of_group, counts, len(pairs))))
    return Interactions(offsets, *History(rows, ratings, strengths.astype(np.float32), *whole), shape[1])


def _seconds(name: str, times: ArrayLike | None, rows: int) -> Doubles:
    """0 where the time is unknown."""
    if times is not None and np.asarray(times).dtype.kind == "M":
        times = (np.asarray(times) - np.datetime64(0, "s")) / np.timedelta64(1, "s")
    seconds = _numbers(name, times, rows, np.nan)
    rule = "datetimes or Unix seconds, not milliseconds, from 1970 on"
    _refuse(name, seconds, (seconds < 0) | (seconds > _LATEST_TIME), rule)
    return np.nan_to_num(seconds)


def _numbers(name: str, values: ArrayLike | None, rows: int, default: float) -> Doubles:
    if values is None:
        return np.full(rows, default, np.float64)
    try:
        numbers = np.asarray(values, np.float64)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must be numbers: {error}") from error
    if numbers.shape != (rows,):
        raise ValueError(f"{name} must have one value for each of the {rows} rows, but has shape {numbers.shape}.")
    return numbers


def _refuse(name: str, values: NDArray[Any], bad: NDArray[np.bool_], rule: str) -> None:
    if bad.any():
        raise ValueError(f"{name} must be {rule}, but {name}[{bad.argmax()}] is {values[bad.argmax()]}.")
