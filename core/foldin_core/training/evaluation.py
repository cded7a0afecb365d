"""Every algorithm and strategy, scored on one holdout of the caller's own data beside the baselines."""

import time
from collections.abc import Callable, Iterator
from typing import Any, Literal, NamedTuple, get_args

import numpy as np

from foldin_core.arrays import Floats, Rows
from foldin_core.data.interactions import History, Interactions
from foldin_core.data.sparse_rows import SparseRows
from foldin_core.data.threads import thread_pool
from foldin_core.errors import TrainingError
from foldin_core.model import Model, Strategy
from foldin_core.progress import Progress, part_of, unwatched
from foldin_core.ratings.cf import NEIGHBOURHOOD_RATINGS, NeighbourSettings, RatingMatrix
from foldin_core.ratings.model import RatingModel
from foldin_core.ratings.training import train_rating_model
from foldin_core.settings import Algorithm, TrainingSettings
from foldin_core.signals.trend import Clock
from foldin_core.training import metrics
from foldin_core.training.holdout import Split, split_at_random, split_by_time
from foldin_core.training.judging import Lister, ask, lister, unseen
from foldin_core.training.replay import Question
from foldin_core.training.training import train

Predictor = Callable[[int, History, Rows], Floats]
"""From a user, their training history and some items to clipped ratings."""

_MOST_PAIRS = 5_000_000
_FEWEST_USERS = 10
_USERS_FOR_LISTS, _NEXT_QUESTIONS = 1_000, 3_000
_USERS_FOR_RATINGS = 10_000
# Past the size where CF has to pick a neighbourhood for each request, each user costs far more.
_USERS_ON_LARGE_DATA = 500
_TRAINING_SHARE = 0.6
_FIGURES = ("rmse", "mae", "ndcg", "recall", "coverage", "next_ndcg", "next_coverage")
_STRATEGIES: tuple[Strategy, ...] = ("popular", "trending", "best")


class _Method(NamedTuple):
    name: str
    predictor: Predictor | None
    lister: Lister | None
    seconds: float | None


def evaluate(
    interactions: Interactions,
    *,
    terms: SparseRows | None = None,
    split: Literal["random", "time"] = "random",
    seed: int = 0,
    threads: int | None = None,
    progress: Progress = unwatched,
) -> list[dict[str, Any]]:
    """A row for each method: name, rmse, mae, ndcg, recall, coverage, next_ndcg, next_coverage and seconds.

    ``random`` holds out a fifth of the pairs and trains without times; ``time`` holds out the latest tenth. Lists have
    10 items. Coverage is the share of the training items that are in some list, and seconds is the training time. A
    figure that does not apply is ``None``, and data without ratings has no rows for the methods that need them. Large
    data is sampled by user, and every method is scored on the same users.

    The figures for the next item come from a replay of the latest tenth, whatever the split, and only the strategies
    popular, trending and best have them.
    """
    rng = np.random.default_rng(seed)
    chosen, by_time = _splits(_sample(interactions, rng), split, seed)
    training, large = chosen.training, len(chosen.training) > NEIGHBOURHOOD_RATINGS
    held = chosen.held.select(~np.isnan(chosen.held.ratings))
    raters = rng.permutation(np.flatnonzero(np.diff(held.offsets)))
    held = held.select(np.isin(held.users(), raters[: _USERS_ON_LARGE_DATA if large else _USERS_FOR_RATINGS]))

    def fit(data: Interactions, start: float, end: float) -> Model:
        share = part_of(progress, start, end)
        return train(data, TrainingSettings(seed=seed), terms=terms, threads=threads, progress=share)

    start = time.perf_counter()
    model = fit(training, 0, 0.2)
    methods = list(_methods(model, time.perf_counter() - start, training, threads, part_of(progress, 0.2, 0.3)))
    next_figures = {}
    if by_time and (questions := unseen(by_time.next)):
        next_model = model if by_time is chosen else fit(by_time.training, 0.3, _TRAINING_SHARE)
        for strategy in _STRATEGIES:
            ndcg, _, coverage = _list_figures(lister(next_model, strategy), questions, next_model)
            next_figures[str(strategy)] = {"next_ndcg": ndcg, "next_coverage": coverage}

    table = []
    for done, (name, predictor, list_for, seconds) in enumerate(methods, 1):
        row: dict[str, Any] = {"name": name} | dict.fromkeys(_FIGURES) | next_figures.get(name, {})
        if predictor and len(held):
            predicted = predict_held_out(predictor, training, held)
            row["rmse"] = metrics.rmse(predicted, held.ratings)
            row["mae"] = float(np.abs(predicted - held.ratings).mean(dtype=np.float64))
        if list_for:
            asked = chosen.later[: _USERS_ON_LARGE_DATA if large else _USERS_FOR_LISTS]
            row["ndcg"], row["recall"], row["coverage"] = _list_figures(list_for, asked, model)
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


def _splits(data: Interactions, kind: str, seed: int) -> tuple[Split, Split | None]:
    """The split of that kind, and the one by time if there can be one."""
    if kind not in ("random", "time"):
        raise ValueError(f"split must be random or time, not {kind!r}")
    data = data.usable()
    if not len(data):
        raise TrainingError("There are no ratings or events to evaluate on.")
    by_time = split_by_time(data, seed, _NEXT_QUESTIONS) if kind == "time" or Clock.of(data).runs else None
    chosen = by_time if kind == "time" else split_at_random(data, 0.2, seed, _USERS_FOR_LISTS)
    if chosen is None:
        raise TrainingError(
            "A time split needs timestamps, but the feedback has none, or over a third of it shares the latest one. "
            "Use the random split."
        )
    if len(chosen.later) < _FEWEST_USERS:
        raise TrainingError(
            f"There is too little data to evaluate: the {kind} split leaves {len(chosen.later)} users with both a "
            f"history and a held-out item that they liked, and at least {_FEWEST_USERS} are needed."
        )
    return chosen, by_time


def _list_figures(list_for: Lister, questions: list[Question], model: Model) -> tuple[float, float, float]:
    ndcg, recall, items = ask(list_for, questions)
    return float(ndcg.mean()), float(recall.mean()), items / model.report["sizes"]["items"]


def _methods(
    model: Model, seconds: float, training: Interactions, threads: int | None, progress: Progress
) -> Iterator[_Method]:
    if model.rating:
        mean = model.rating.mean
        yield _Method("mean", lambda _, __, items: np.full(len(items), mean, np.float32), None, None)
    yield _Method("popular", None, lister(model, "popular"), None)
    yield _Method("trending", None, lister(model, "trending"), None)
    yield _Method("best", rating_predictor(model.rating) if model.rating else None, lister(model), seconds)
    if not model.rating:
        return

    algorithms, seed = get_args(Algorithm), model.report["settings"]["seed"]
    for done, algorithm in enumerate(algorithms):
        share = part_of(progress, done / len(algorithms), (done + 1) / len(algorithms))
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


def _rating_lister(model: RatingModel) -> Lister:
    def list_for(question: Question) -> Rows:
        scores = model.item_vectors @ model.fold_in(question.history).vector
        scores[model.item_counts == 0] = np.nan
        return _best_unseen(scores, question.history)

    return list_for


def _neighbour_lister(matrix: RatingMatrix, settings: NeighbourSettings) -> Lister:
    return lambda asked: _best_unseen(matrix.score_all(asked.history, settings, user=asked.user)[0], asked.history)


def _best_unseen(scores: Floats, history: History) -> Rows:
    """Items whose score is NaN are left out."""
    scores[history.items] = np.nan
    best = np.argpartition(-scores, min(metrics.LIST_LENGTH, len(scores)) - 1)[: metrics.LIST_LENGTH]
    best = best[np.lexsort((best, -scores[best]))]
    return best[~np.isnan(scores[best])].astype(np.int32)
