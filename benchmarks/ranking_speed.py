"""Implicit ALS against irspack and implicit, a top-10 against faiss and implicit, and how training scales."""

import time
import tracemalloc
from collections.abc import Callable, Sequence
from functools import partial
from itertools import product
from pathlib import Path

import faiss
import numpy as np
from implicit.cpu.als import AlternatingLeastSquares
from irspack import IALSRecommender
from scipy.sparse import csr_matrix
from threadpoolctl import threadpool_limits

from benchmarks.accuracy import mean_ndcg
from benchmarks.datasets import Dataset, generate, load
from benchmarks.report import Row, main
from foldin_core.arrays import Floats, Rows
from foldin_core.data.interactions import Interactions
from foldin_core.data.sparse_rows import SparseRows
from foldin_core.data.threads import available_cores, thread_pool
from foldin_core.kernels.implicit import solve_row
from foldin_core.model import Model
from foldin_core.signals.factors import FACTORS, fit_factors, ridge_for
from foldin_core.training import train
from foldin_core.training.metrics import relevant_pairs

Scorer = Callable[[Rows], Floats]
"""Scores every item for some users."""
Trainer = Callable[..., Scorer]
"""Fits data with two settings for a number of sweeps; a peer also takes its conjugate-gradient steps."""

_SWEEPS = (1, 2, 3, 4, 5, 6, 8, 12)
_GRID_SWEEPS = 8
_SCORED_USERS = 2000
_QUERIES = 60


def _matrix(data: Interactions) -> csr_matrix:
    return csr_matrix((np.ones(len(data), np.float32), data.items, data.offsets), (data.n_users, data.n_items))


def _fit_foldin(data: Interactions, settings: tuple[float, float], sweeps: int) -> Scorer:
    by_user = SparseRows(data.offsets, data.items, np.ones(len(data), np.float32))
    with thread_pool() as pool:
        factors = fit_factors(by_user, by_user.transposed(data.n_items), 0, pool, lambda _: None, *settings, sweeps)

    def fold_in(user: int) -> Floats:
        items = data.history(user).items
        ones, ridge = np.ones(len(items), np.float32), ridge_for(factors.user_ridge, len(items))
        return solve_row(factors.vectors, items, ones, factors.item_gram, ridge, ones)

    return lambda users: np.array([fold_in(user) for user in users]) @ factors.vectors.T


def _fit_irspack(data: Interactions, settings: tuple[float, float], sweeps: int, steps: int = 3) -> Scorer:
    unobserved, ridge = settings
    model = IALSRecommender(_matrix(data), FACTORS, unobserved, ridge, max_cg_steps=steps, n_threads=available_cores())
    model.start_learning()
    for _ in range(sweeps):
        model.run_epoch()
    return model.get_score


def _fit_implicit(data: Interactions, settings: tuple[float, float], sweeps: int, steps: int = 3) -> Scorer:
    confidence, ridge = settings
    with threadpool_limits(1, "blas"):
        model = AlternatingLeastSquares(FACTORS, ridge, confidence, iterations=sweeps, random_state=0)
        model.cg_steps = steps
        model.fit(_matrix(data), show_progress=False)
    return lambda users: model.user_factors[users] @ model.item_factors.T


_TRAINERS: dict[str, tuple[Trainer, list[tuple[float, float]]]] = {
    "foldin": (_fit_foldin, list(product((0.3, 1.0), (0.35, 0.5, 0.7, 1.1)))),
    "irspack": (_fit_irspack, list(product((0.3, 1.0), (0.001, 0.003, 0.006, 0.015)))),
    "implicit": (_fit_implicit, list(product((2.0, 5.0), (10.0, 25.0, 50.0, 100.0)))),
}


def _seconds(job: Callable[[], object], repeats: int) -> float:
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        job()
        times.append(time.perf_counter() - start)
    return min(times)


def _als_rows(dataset: Dataset) -> list[Row]:
    """Each gets its best settings of a grid, and the fewest sweeps that come within 1% of the weaker one's best."""
    data, held = (part.interactions() for part in dataset.split("random"))
    relevant, users = relevant_pairs(data, held)
    users = users[:: -(-len(users) // _SCORED_USERS)]
    seen = _matrix(data)[users].nonzero()

    def quality(scorer: Scorer) -> float:
        scores = scorer(users)
        scores[seen] = -np.inf
        top = np.argpartition(-scores, range(10), axis=1)[:, :10]
        return mean_ndcg(top, users, relevant)

    best = {
        name: max((quality(fit(data, settings, _GRID_SWEEPS)), settings) for settings in grid)
        for name, (fit, grid) in _TRAINERS.items()
    }

    def time_to(name: str, goal: float, **steps: int) -> float:
        fit = partial(_TRAINERS[name][0], data, best[name][1], **steps)
        enough = next((sweeps for sweeps in _SWEEPS if quality(fit(sweeps)) >= goal), None)
        return _seconds(partial(fit, enough), 2) if enough else np.inf

    rows = []
    for peer in ("irspack", "implicit"):
        goal = 0.99 * min(best["foldin"][0], best[peer][0])
        ours, theirs = time_to("foldin", goal), min(time_to(peer, goal, steps=steps) for steps in (1, 2, 3))
        rows.append(
            Row(f"Implicit ALS to NDCG@10 {goal:.3f}, {dataset.name}", peer, ours, theirs, "s", theirs / ours, 3)
        )
    return rows


def _top_ten_rows(model: Model, data: Interactions) -> list[Row]:
    """foldin makes its whole default list. The peers rank the same factors alone, and faiss leaves no seen item out."""
    users = np.flatnonzero(np.diff(data.offsets))[:_QUERIES].tolist()
    histories = [data.history(user) for user in users]
    profiles = [model.fold_in(history) for history in histories]
    vectors, seen = model.reach.factors.vectors, _matrix(data)[users]
    index = faiss.IndexFlatIP(vectors.shape[1])
    index.add(vectors)
    with threadpool_limits(1, "blas"):
        peer = AlternatingLeastSquares(vectors.shape[1])
    peer.item_factors, peer.user_factors = vectors, np.array([profile.reach.factors for profile in profiles])
    seen_by: Sequence[csr_matrix] = list(seen)

    def milliseconds(ask: Callable[[int], object]) -> float:
        """On one thread or on all, whichever is faster."""
        times = []
        for threads in (1, available_cores()):
            with threadpool_limits(threads):
                times.append(_seconds(lambda: [ask(user) for user in range(len(users))], 2))
        return 1000 * min(times) / len(users)

    ours = milliseconds(lambda user: model.rank(profiles[user], 10, exclude=histories[user].items))
    peers = {
        "faiss flat": milliseconds(lambda user: index.search(peer.user_factors[user : user + 1], 10)),
        "implicit": milliseconds(lambda user: peer.recommend(user, seen_by[user], 10)),
    }
    job = f"One top-10 of {data.n_items:,} items (generated)"
    return [Row(job, name, ours, theirs, "ms", theirs / ours, 5) for name, theirs in peers.items()]


def _cost(data: Interactions) -> tuple[float, float, Model]:
    """The seconds and the peak megabytes of a retrain, in separate runs, because tracing takes time."""
    seconds = _seconds(partial(train, data, tune=False), 1)
    tracemalloc.start()
    model = train(data, tune=False)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return seconds, peak / 1e6, model


def run(data: Path, quick: bool) -> list[Row]:
    rows = _als_rows(load(data, "goodbooks"))
    if not quick:
        rows += _als_rows(generate(1_000_000, 6000, 4000))
    size = 100_000 if quick else 1_000_000
    small, large = (generate(count, count // 50, count // 100).interactions() for count in (size, 10 * size))
    train(generate(20_000, 500, 300).interactions())
    *small_costs, _ = _cost(small)
    *large_costs, model = _cost(large)
    for ours, tenth, unit in zip(large_costs, small_costs, ("s", "MB"), strict=True):
        job = f"A retrain on {len(large):,} rows (generated)"
        rows.append(Row(job, "12 times a retrain on a tenth", ours, 12 * tenth, unit, 12 * tenth / ours, 1))
    rows += _top_ten_rows(model, large)
    if not quick:
        huge = generate(20_000_000, 400_000, 1_000_000, rated=False).interactions()
        rows += _top_ten_rows(train(huge, tune=False), huge)
    return rows


if __name__ == "__main__":
    main(run, __doc__)
