"""Every algorithm and strategy, scored on one holdout of the caller's own data beside the baselines."""

import time
from collections.abc import Callable, Iterator
from typing import Any, Literal, NamedTuple, get_args

import numpy as np

from foldin_core.arrays import Floats, Rows
from foldin_core.data.interactions import History, Interactions
from foldin_core.data.threads import thread_pool
from foldin_core.errors import TrainingError
from foldin_core.model import Model, Strategy
from foldin_core.progress import Progress, part_of, unwatched
from foldin_core.ratings.cf import NEIGHBOURHOOD_RATINGS, NeighbourSettings, RatingMatrix
from foldin_core.ratings.model import RatingModel
from foldin_core.ratings.training import train_rating_model
from foldin_core.settings import Algorithm, TrainingSettings
from foldin_core.training import metrics
from foldin_core.training.training import train

Predictor = Callable[[int, History, Rows], Floats]
"""From a user, their training history and some items to clipped ratings."""
_Lister = Callable[[int, History], Rows]

_LIST_LENGTH = 10
_MOST_PAIRS = 5_000_000
_FEWEST_USERS = 10
_USERS_FOR_LISTS = 1_000
_USERS_FOR_RATINGS = 10_000
# Past the size where CF has to pick a neighbourhood for each request, each user costs far more.
_USERS_ON_LARGE_DATA = 500
_TRAINING_SHARE = 0.3


class _Method(NamedTuple):
    name: str
    predictor: Predictor | None
    lister: _Lister | None
    seconds: float | None


def evaluate(
    interactions: Interactions,
    *,
    split: Literal["random", "time"] = "random",
    seed: int = 0,
    threads: int | None = None,
    progress: Progress = unwatched,
) -> list[dict[str, Any]]:
    """One row for each method, with the keys name, rmse, mae, ndcg, recall, coverage and seconds.

    ``random`` holds out a fifth of the pairs and trains without times; ``time`` holds out the latest tenth. Lists have
    10 items. Coverage is the share of the training items that are in some list, and seconds is the training time. A
    figure that does not apply is ``None``, and data without ratings has no rows for the methods that need them. Large
    data is sampled by user, and every method is scored on the same users.
    """
    rng = np.random.default_rng(seed)
    training, held = _split(_sample(interactions, rng), split, seed)
    relevant, listed = metrics.relevant_pairs(training, held)
    if len(listed) < _FEWEST_USERS:
        raise TrainingError(
            f"There is too little data to evaluate: the {split} split leaves {len(listed)} users with both a history "
            f"and a held-out item that they liked, and at least {_FEWEST_USERS} are needed."
        )
    large = len(training) > NEIGHBOURHOOD_RATINGS
    listed = rng.permutation(listed)[: _USERS_ON_LARGE_DATA if large else _USERS_FOR_LISTS]
    held = held.select(~np.isnan(held.ratings))
    raters = rng.permutation(np.flatnonzero(np.diff(held.offsets)))
    held = held.select(np.isin(held.users(), raters[: _USERS_ON_LARGE_DATA if large else _USERS_FOR_RATINGS]))
    n_items = len(np.unique(training.items))

    methods = list(_methods(training, seed, threads, part_of(progress, 0, _TRAINING_SHARE)))
    table = []
    for done, (name, predictor, lister, seconds) in enumerate(methods, 1):
        row: dict[str, Any] = {"name": name} | dict.fromkeys(("rmse", "mae", "ndcg", "recall", "coverage"))
        if predictor and len(held):
            predicted = predict_held_out(predictor, training, held)
            row["rmse"] = metrics.rmse(predicted, held.ratings)
            row["mae"] = float(np.abs(predicted - held.ratings).mean(dtype=np.float64))
        if lister:
            lists = np.full((len(listed), _LIST_LENGTH), -1, np.int32)
            for line, user in zip(lists, listed.tolist(), strict=True):
                rows = lister(user, training.history(user))
                line[: len(rows)] = rows
            row["ndcg"] = float(metrics.ndcg(lists, listed, relevant).mean())
            row["recall"] = float(metrics.recall(lists, listed, relevant).mean())
            row["coverage"] = len(np.unique(lists[lists >= 0])) / n_items
        table.append(row | {"seconds": seconds})
        part_of(progress, _TRAINING_SHARE, 1)(done / len(methods))
    return table


def predict_held_out(predictor: Predictor, training: Interactions, held: Interactions) -> Floats:
    """A prediction for each pair of ``held``, in its order."""
    users = np.flatnonzero(np.diff(held.offsets))
    spans = zip(users.tolist(), held.offsets[users].tolist(), held.offsets[users + 1].tolist(), strict=True)
    return np.concatenate([predictor(user, training.history(user), held.items[a:b]) for user, a, b in spans])


def rating_predictor(model: RatingModel) -> Predictor:
    return lambda _, history, items: model.predict(model.fold_in(history), items).rating


def neighbour_predictor(matrix: RatingMatrix, settings: NeighbourSettings) -> Predictor:
    def predictor(user: int, history: History, items: Rows) -> Floats:
        ratings, _ = matrix.predict(history, items, settings, user=user)
        return np.minimum(np.maximum(ratings, matrix.low), matrix.high)

    return predictor


def _sample(data: Interactions, rng: np.random.Generator) -> Interactions:
    if len(data) <= _MOST_PAIRS:
        return data
    return data.select(np.repeat(rng.random(data.n_users) < _MOST_PAIRS / len(data), np.diff(data.offsets)))


def _split(data: Interactions, kind: str, seed: int) -> tuple[Interactions, Interactions]:
    if kind not in ("random", "time"):
        raise ValueError(f"split must be random or time, not {kind!r}")
    data = data.usable()
    if not len(data):
        raise TrainingError("There are no ratings or events to evaluate on.")
    if kind == "random":
        data = data.untimed()
        held_out = metrics.random_split(data, seed=seed)
    elif not (held_out := metrics.time_split(data)).any():
        raise TrainingError(
            "A time split needs timestamps, but the feedback has none, or a tenth or more of it shares the latest one. "
            "Use the random split."
        )
    return data.select(~held_out), data.select(held_out)


def _methods(training: Interactions, seed: int, threads: int | None, progress: Progress) -> Iterator[_Method]:
    start = time.perf_counter()
    model = train(training, TrainingSettings(seed=seed), threads=threads, progress=part_of(progress, 0, 0.7))
    seconds = time.perf_counter() - start
    if model.rating:
        mean = model.rating.mean
        yield _Method("mean", lambda _, __, items: np.full(len(items), mean, np.float32), None, None)
    yield _Method("popular", None, _strategy_lister(model, "popular"), None)
    yield _Method("trending", None, _strategy_lister(model, "trending"), None)
    predictor = rating_predictor(model.rating) if model.rating else None
    yield _Method("best", predictor, _strategy_lister(model, "best"), seconds)
    if not model.rating:
        return

    algorithms = get_args(Algorithm)
    for done, algorithm in enumerate(algorithms):
        share = part_of(part_of(progress, 0.7, 1), done / len(algorithms), (done + 1) / len(algorithms))
        start = time.perf_counter()
        with thread_pool(threads) as pool:
            rating, _ = train_rating_model(training, TrainingSettings(algorithm, seed=seed), pool, share)
        seconds = time.perf_counter() - start
        yield _Method(f"rating ({algorithm})", rating_predictor(rating), _rating_lister(rating), seconds)

    start = time.perf_counter()
    matrix = RatingMatrix.build(training)
    seconds = time.perf_counter() - start
    for settings in (NeighbourSettings("user_cf"), NeighbourSettings("item_cf")):
        yield _Method(
            settings.method, neighbour_predictor(matrix, settings), _neighbour_lister(matrix, settings), seconds
        )


def _strategy_lister(model: Model, strategy: Strategy) -> _Lister:
    def lister(_: int, history: History) -> Rows:
        query = model.fold_in(history).query
        return model.recommend(query, _LIST_LENGTH, strategy=strategy, exclude=history.items).rows

    return lister


def _rating_lister(model: RatingModel) -> _Lister:
    def lister(_: int, history: History) -> Rows:
        scores = model.item_vectors @ model.fold_in(history).vector
        scores[model.item_counts == 0] = np.nan
        return _best_unseen(scores, history)

    return lister


def _neighbour_lister(matrix: RatingMatrix, settings: NeighbourSettings) -> _Lister:
    return lambda user, history: _best_unseen(matrix.score_all(history, settings, user=user)[0], history)


def _best_unseen(scores: Floats, history: History) -> Rows:
    """Items whose score is NaN are left out."""
    scores[history.items] = np.nan
    best = np.argpartition(-scores, min(_LIST_LENGTH, len(scores)) - 1)[:_LIST_LENGTH]
    best = best[np.lexsort((best, -scores[best]))]
    return best[~np.isnan(scores[best])].astype(np.int32)
