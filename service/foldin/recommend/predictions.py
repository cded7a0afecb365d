"""Predicted ratings."""

import asyncio
from collections import defaultdict
from collections.abc import Sequence
from itertools import chain, pairwise
from typing import Literal, cast

import numpy as np

from foldin.errors import FoldinError
from foldin.memory.active_model import ActiveModel
from foldin.memory.catalogue import View
from foldin.memory.memory import Memory
from foldin.memory.pairs import EVENTS, PAIR, RATING_SUM, RATINGS, Pair, Pairs, to_history
from foldin.schemas.answers import Prediction
from foldin.schemas.list_options import CF_STRATEGIES, StrategyOptions
from foldin.store.ids import Keys
from foldin_core.arrays import Offsets
from foldin_core.serving import BASES, Basis, NeighbourSettings, Predictions, RatingProfile

_FEW_USERS = 16
"""So many fold-ins may hold the event loop."""


def has_ratings(memory: Memory) -> bool:
    return memory.feedback.totals[RATINGS] > 0 or bool(memory.active_model and memory.active_model.model.rating)


def require_ratings(memory: Memory, what: str) -> None:
    """An empty service may yet get ratings, and answers with a fallback. One that has only events says so."""
    if not has_ratings(memory) and memory.feedback.totals[EVENTS] > 0:
        detail = f"{what} needs ratings, and this service has only events. Use the default recommendations instead."
        raise FoldinError("no_ratings", detail)


def neighbour_settings(options: StrategyOptions) -> NeighbourSettings:
    method = cast(Literal["user_cf", "item_cf"], options.strategy)
    return NeighbourSettings(method, options.similarity, options.neighbors, options.plain)


def predict_items(memory: Memory, active: ActiveModel | None, user: RatingProfile | Pairs, keys: Keys) -> Predictions:
    """From the user's rating profile or, where there is no rating model to make one, from their pairs."""
    if not isinstance(user, RatingProfile):
        return _averages(memory, user, keys)
    assert active and active.model.rating
    return active.model.rating.predict(user, active.rows(keys), active.model.new_ratings)


def _averages(memory: Memory, pairs: Pairs, keys: Keys) -> Predictions:
    """What can be said before there is a rating model."""
    scale, totals, tallies = memory.state.scale, memory.feedback.totals, memory.feedback.tallies[keys]
    own = pairs["rating"][Pair.of(pairs).is_rated]
    basis: Basis
    if len(own):
        fallback, basis = float(own.mean(dtype=np.float64)), "user_average"
    else:
        fallback, basis = totals[RATING_SUM] / totals[RATINGS] if totals[RATINGS] else sum(scale) / 2, "global_average"
    rated = tallies[:, RATINGS] > 0
    ratings = np.where(rated, tallies[:, RATING_SUM] / np.maximum(tallies[:, RATINGS], 1), fallback)
    low, high = (np.full(len(keys), end, np.float32) for end in scale)
    bases = np.where(rated, BASES.index("item_average"), BASES.index(basis)).astype(np.uint8)
    return Predictions(ratings.astype(np.float32), low, high, bases)


async def _predict_by_neighbours(memory: Memory, user: int, keys: Keys, options: StrategyOptions) -> Predictions:
    unknown = np.full(len(keys), np.nan, np.float32)
    if not memory.feedback.totals[RATINGS]:
        return _averages(memory, memory.feedback.pairs(user), keys)._replace(low=unknown, high=unknown)
    matrix = (await memory.cf_index()).ratings
    history, items = to_history(memory.feedback.pairs(user)), np.where(keys > 0, keys, np.int32(-1))
    ratings, basis = await asyncio.to_thread(matrix.predict, history, items, neighbour_settings(options), user=user)
    return Predictions(ratings.clip(matrix.low, matrix.high), unknown, unknown, basis)


def _predict_many(memory: Memory, active: ActiveModel, users: list[int], starts: Offsets, keys: Keys) -> Predictions:
    assert active.model.rating
    histories = list(map(memory.feedback.pairs, users))
    pairs = np.frombuffer(b"".join([each.view(np.uint8).data for each in histories]), PAIR)
    offsets = np.cumsum([0, *map(len, histories)])
    offsets -= np.flatnonzero(~Pair.of(pairs).is_evidence).searchsorted(offsets)
    history, new = to_history(pairs, active.row_of_key), active.model.new_ratings
    return active.model.rating.predict_many(offsets, history, starts, active.rows(keys), new)


async def _predict_each(
    memory: Memory, users: list[int], starts: Offsets, keys: Keys, options: StrategyOptions
) -> Predictions:
    parts = []
    for count, (user, own) in enumerate(zip(users, pairwise(starts.tolist()), strict=True), 1):
        if options.strategy in CF_STRATEGIES:
            parts.append(await _predict_by_neighbours(memory, user, keys[slice(*own)], options))
        else:
            known = memory.rating_profile(user) or memory.feedback.pairs(user)
            parts.append(predict_items(memory, memory.active_model, known, keys[slice(*own)]))
        if count % _FEW_USERS == 0:
            await asyncio.sleep(0)
    return parts[0] if len(parts) == 1 else Predictions._make(map(np.concatenate, zip(*parts, strict=True)))


async def predict(
    memory: Memory, pairs: Sequence[tuple[str, str]], options: StrategyOptions, view: View
) -> list[Prediction]:
    """A prediction for each (user id, item id), in order."""
    require_ratings(memory, "A prediction")
    if not pairs:
        return []
    places: defaultdict[str, list[int]] = defaultdict(list)
    for place, (user_id, _) in enumerate(pairs):
        places[user_id].append(place)
    order, active = list(chain.from_iterable(places.values())), memory.active_model
    users, starts = list(map(memory.feedback.user_key, places)), np.cumsum([0, *map(len, places.values())])
    keys = memory.catalogue.item_keys([pairs[place][1] for place in order], view)
    if len(users) > _FEW_USERS and active and active.model.rating and options.strategy not in CF_STRATEGIES:
        found = await asyncio.to_thread(_predict_many, memory, active, users, starts, keys)
    else:
        found = await _predict_each(memory, users, starts, keys, options)
    as_asked = np.argsort(order)
    ratings, lows, highs, bases = (column[as_asked] for column in found)
    return [
        {"user_id": user_id, "item_id": item_id, "rating": rating, "low": low, "high": high, "basis": BASES[basis]}
        for (user_id, item_id), rating, low, high, basis in zip(
            pairs, ratings, lows, highs, bases.tolist(), strict=True
        )
    ]
