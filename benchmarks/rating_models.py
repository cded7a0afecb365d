"""The rating models and both CF strategies beside Surprise, cmfrec, LIBMF and myFM: accuracy, and time to reach it.

LIBMF's package is built without AVX. To time a build with it, compile the package's sources with ``-mavx -DUSEAVX``
and name the result in the environment variable ``LIBMF_OBJ``.
"""

import os
from collections.abc import Callable, Iterator
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks import datasets, report
from benchmarks.datasets import Dataset
from benchmarks.rating_peers import Fit, fit_cmfrec, fit_libmf, fit_myfm, fit_surprise, timed
from benchmarks.report import Row
from foldin_core.data.threads import available_cores, thread_pool
from foldin_core.ratings.cf import NeighbourSettings, RatingMatrix
from foldin_core.ratings.model import RatingModel
from foldin_core.ratings.training import train_rating_model
from foldin_core.settings import TrainingSettings
from foldin_core.training.evaluation import neighbour_predictor, predict_held_out, rating_predictor
from foldin_core.training.metrics import rmse

THREADS = available_cores()
EPOCHS = (1, 2, 3, 4, 6, 8, 10, 12, 15, 20, 25, 30, 40)
LIBMF = "LIBMF, " + ("build in LIBMF_OBJ" if "LIBMF_OBJ" in os.environ else "packaged build without AVX")
# A peer counts as having reached its best RMSE within this share of it.
CLOSE = 1.001


class Ours:
    """foldin on one random split. A time is the best of three, which leaves out compiling."""

    def __init__(self, dataset: Dataset) -> None:
        self.name = dataset.name
        self.split = dataset.split("random")
        self.training, self.held = (part.interactions() for part in self.split)
        self._fits: dict[TrainingSettings, Fit] = {}

    def train(self, settings: TrainingSettings) -> RatingModel:
        with thread_pool(THREADS) as pool:
            return train_rating_model(self.training, settings, pool, lambda _: None)[0]

    def fit(self, **options: Any) -> Fit:
        settings = TrainingSettings(**options)
        if settings not in self._fits:
            with thread_pool(THREADS) as pool:
                (model, _), seconds = _fastest(
                    lambda: train_rating_model(self.training, settings, pool, lambda _: None)
                )
            predicted = predict_held_out(rating_predictor(model), self.training, self.held)
            self._fits[settings] = Fit(rmse(predicted, self.held.ratings), seconds)
        return self._fits[settings]

    def seconds_to(self, target: float) -> float:
        """With ``bayes`` and 14 factors or, if those fall short, the default number."""
        fits = (self.fit(factors=factors, epochs=epochs) for factors in (14, None) for epochs in EPOCHS)
        return next((fit.seconds for fit in fits if fit.rmse <= target), np.inf)

    def coverage(self) -> float:
        model = self.train(TrainingSettings())

        def bound(name: str) -> Any:
            return predict_held_out(
                lambda _, history, items: getattr(model.predict(model.fold_in(history), items), name),
                self.training,
                self.held,
            )

        return float(np.mean((bound("low") <= self.held.ratings) & (self.held.ratings <= bound("high"))))

    def neighbours(self, settings: NeighbourSettings) -> Fit:
        def work() -> Any:
            predictor = neighbour_predictor(RatingMatrix.build(self.training), settings)
            return predict_held_out(predictor, self.training, self.held)

        predicted, seconds = _fastest(work)
        return Fit(rmse(predicted, self.held.ratings), seconds)


def _fastest(work: Callable[[], Any]) -> tuple[Any, float]:
    return min((timed(work) for _ in range(3)), key=lambda run: run[1])


def _accuracy(job: str, against: str, ours: Fit, theirs: Fit) -> Row:
    return Row(job, against, ours.rmse, theirs.rmse, "RMSE", theirs.rmse / ours.rmse, 1)


def _speed(job: str, against: str, ours: float, theirs: float, target: float | None) -> Row:
    return Row(job, against, ours, theirs, "s", theirs / ours, target)


def _tuned(fit: Callable[..., Fit], grid: dict[str, tuple[Any, ...]], epochs: str, most: int) -> tuple[Fit, float]:
    """A peer's best fit on the held-out rows, and the least time in which those settings come close to it."""
    choices = [dict(zip(grid, values, strict=True)) for values in product(*grid.values())]
    fits = [(fit(**options, **{epochs: most}), options) for options in choices]
    best = min(fit for fit, _ in fits)
    times = [best.seconds]
    for options in (options for full, options in fits if full.rmse <= best.rmse * CLOSE):
        shorter = (fit(**options, **{epochs: count}) for count in EPOCHS if count <= most)
        times.append(next((run.seconds for run in shorter if run.rmse <= best.rmse * CLOSE), np.inf))
    return best, min(times)


def _against_fast_peers(ours: Ours) -> Iterator[Row]:
    deviation = float(ours.split[0].ratings.std())
    cmfrec = _tuned(
        lambda **options: fit_cmfrec(*ours.split, THREADS, **options),
        {"k": (40,), "penalty": (12 * deviation, 18 * deviation), "add_implicit_features": (False, True)},
        "niter",
        10,
    )
    libmf = _tuned(
        lambda **options: fit_libmf(*ours.split, THREADS, **options),
        {"factors": (8, 32), "penalty": (0.05, 0.1, 0.15, 0.25)},
        "epochs",
        40,
    )
    for peer, (best, seconds) in (("cmfrec", cmfrec), (LIBMF, libmf)):
        yield _accuracy(f"bayes, {ours.name}", f"{peer}, tuned", ours.fit(), best)
        yield _speed(f"Time to the peer's best RMSE, {ours.name}", peer, ours.seconds_to(best.rmse), seconds, 2)


def _against_myfm(ours: Ours) -> Iterator[Row]:
    theirs = fit_myfm(*ours.split)
    yield _accuracy(f"bayes, {ours.name}", "myFM", ours.fit(), theirs)
    yield _speed(f"bayes with defaults, {ours.name}", "myFM", ours.fit().seconds, theirs.seconds, None)
    job = f"Time to within 0.5% of the peer's RMSE, {ours.name}"
    yield _speed(job, "myFM", ours.seconds_to(theirs.rmse * 1.005), theirs.seconds, 50)
    covered = ours.coverage()
    # The target band, 87% to 94%, is the same as being within 3.5 points of its middle.
    closeness = 0.035 / max(abs(covered - 0.905), 0.001)
    yield Row(f"90% intervals, {ours.name}", "87% to 94%", 100 * covered, 90, "% covered", closeness, 1)


def _against_surprise(ours: Ours) -> Iterator[Row]:
    svd = fit_surprise(*ours.split, "SVD", random_state=0)
    for algorithm in ("sgd", "als", "svdpp"):
        yield _accuracy(f"{algorithm}, {ours.name}", "Surprise SVD", ours.fit(algorithm=algorithm), svd)
    for algorithm in ("sgd", "als"):
        yield _speed(f"{algorithm}, {ours.name}", "Surprise SVD", ours.fit(algorithm=algorithm).seconds, svd.seconds, 5)
    svdpp = ours.fit(algorithm="svdpp")
    yield _accuracy(f"svdpp, {ours.name}", "foldin sgd", svdpp, ours.fit(algorithm="sgd"))
    slow = fit_surprise(*ours.split, "SVDpp", n_epochs=2, cache_ratings=True)
    yield _speed(
        f"svdpp, {ours.name}", "Surprise SVD++, ten times 2 of its 20 epochs", svdpp.seconds, 10 * slow.seconds, 5
    )
    for settings in (NeighbourSettings("user_cf"), NeighbourSettings("item_cf")):
        options = {"user_based": settings.method == "user_cf"}
        theirs = fit_surprise(*ours.split, "KNNBaseline", sim_options=options, verbose=False)
        fit, job = ours.neighbours(settings), f"{settings.method}, {ours.name}"
        yield _accuracy(job, "Surprise KNNBaseline", fit, theirs)
        yield _speed(f"{job}, fit and predict", "Surprise KNNBaseline", fit.seconds, theirs.seconds, 5)


def run(data: Path, quick: bool) -> list[Row]:
    rows: list[Row] = []
    with threadpool_limits(1, "blas"):
        for name in datasets.RATING_SETS[: 1 if quick else None]:
            ours = Ours(datasets.load(data, name))
            rows += [*_against_myfm(ours), *_against_fast_peers(ours), *_against_surprise(ours)]
        if not quick:
            rows += _against_fast_peers(Ours(datasets.load(data, "goodbooks-first-release")))
    return rows


if __name__ == "__main__":
    report.main(run, __doc__)
