"""Predicted ratings."""

import asyncio
from collections import defaultdict
from collections.abc import Sequence
from typing import Literal, cast

import numpy as np

from foldin.errors import FoldinError
from foldin.memory.active_model import Served
from foldin.memory.catalogue import View
from foldin.memory.memory import Live
from foldin.memory.pairs import EVENTS, RATING_SUM, RATINGS, Pairs, to_history
from foldin.schemas.answers import Prediction
from foldin.schemas.list_options import CF_STRATEGIES, StrategyOptions
from foldin_core.arrays import Rows
from foldin_core.serving import BASES, Basis, NeighbourSettings, Predictions, RatingProfile

_USERS_BETWEEN_PAUSES = 16


def has_ratings(live: Live) -> bool:
    return live.feedback.totals[RATINGS] > 0 or bool(live.served and live.served.model.rating)


def require_ratings(live: Live, what: str) -> None:
    """An empty service may yet get ratings, and answers with a fallback. One that has only events says so."""
    if not has_ratings(live) and live.feedback.totals[EVENTS] > 0:
        detail = f"{what} needs ratings, and this service has only events. Use the default recommendations instead."
        raise FoldinError("no_ratings", detail)


def neighbour_settings(options: StrategyOptions) -> NeighbourSettings:
    method = cast(Literal["user_cf", "item_cf"], options.strategy)
    return NeighbourSettings(method, options.similarity, options.neighbors, options.plain)


def predict_items(live: Live, served: Served | None, pairs: Pairs, keys: Rows) -> Predictions:
    """For the user who has these pairs."""
    return _by_model(served, served.rater(pairs) if served else None, keys) or _averages(live, pairs, keys)


def _by_model(served: Served | None, rater: RatingProfile | None, keys: Rows) -> Predictions | None:
    if served and served.model.rating and rater:
        return served.model.rating.predict(rater, served.rows(keys), served.model.new_ratings)
    return None


def _averages(live: Live, pairs: Pairs, keys: Rows) -> Predictions:
    """What can be said before there is a rating model."""
    scale, totals, tallies = live.state.scale, live.feedback.totals, live.feedback.tallies[keys]
    own = pairs["rating"][~np.isnan(pairs["rating"])]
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


async def _predict_by_neighbours(live: Live, user: int, keys: Rows, options: StrategyOptions) -> Predictions:
    unknown = np.full(len(keys), np.nan, np.float32)
    if not live.feedback.totals[RATINGS]:
        return _averages(live, live.feedback.pairs(user), keys)._replace(low=unknown, high=unknown)
    matrix = (await live.crowd.view(live.feedback, live.state)).ratings
    history, items = to_history(live.feedback.pairs(user)), np.where(keys > 0, keys, np.int32(-1))
    ratings, basis = await asyncio.to_thread(matrix.predict, history, items, neighbour_settings(options), user=user)
    return Predictions(ratings.clip(matrix.low, matrix.high), unknown, unknown, basis)


async def predict(
    live: Live, pairs: Sequence[tuple[str, str]], options: StrategyOptions, view: View
) -> list[Prediction]:
    """A prediction for each (user id, item id), in order."""
    require_ratings(live, "A prediction")
    places: defaultdict[str, list[int]] = defaultdict(list)
    for place, (user_id, _) in enumerate(pairs):
        places[user_id].append(place)
    answers: dict[int, Prediction] = {}
    for count, (user_id, own) in enumerate(places.items(), 1):
        user, keys = live.feedback.user_key(user_id), live.item_keys([pairs[place][1] for place in own], view)
        if options.strategy in CF_STRATEGIES:
            predicted = await _predict_by_neighbours(live, user, keys, options)
        else:
            predicted = _by_model(live.served, live.rater(user), keys) or _averages(
                live, live.feedback.pairs(user), keys
            )
        for place, rating, low, high, basis in zip(own, *predicted[:3], predicted.basis.tolist(), strict=True):
            item_id = pairs[place][1]
            answers[place] = {
                "user_id": user_id,
                "item_id": item_id,
                "rating": rating,
                "low": low,
                "high": high,
                "basis": BASES[basis],
            }
        if count % _USERS_BETWEEN_PAUSES == 0:
            await asyncio.sleep(0)
    return [answers[place] for place in range(len(pairs))]
