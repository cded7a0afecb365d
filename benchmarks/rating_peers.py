"""Other libraries' rating models, fitted to one split and scored on its held-out rows.

Only the library's own call is timed; putting the rows into its input form is not.
"""

import contextlib
import io
import time
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse

from benchmarks.datasets import Dataset
from foldin_core.training.metrics import rmse


class Fit(NamedTuple):
    rmse: float
    seconds: float


def timed(work: Callable[[], Any]) -> tuple[Any, float]:
    start = time.perf_counter()
    return work(), time.perf_counter() - start


def _scored(predicted: Any, seconds: float, training: Dataset, held: Dataset) -> Fit:
    return Fit(rmse(np.clip(predicted, training.ratings.min(), training.ratings.max()), held.ratings), seconds)


def fit_surprise(training: Dataset, held: Dataset, algorithm: str, **options: Any) -> Fit:
    """A KNN model does most of its work when it predicts, so for those that is timed too."""
    import pandas
    import surprise

    frame = pandas.DataFrame({"user": training.users, "item": training.items, "rating": training.ratings})
    reader = surprise.Reader(rating_scale=(float(training.ratings.min()), float(training.ratings.max())))
    trainset = surprise.Dataset.load_from_df(frame, reader).build_full_trainset()
    model = getattr(surprise, algorithm)(**options)
    _, fitting = timed(lambda: model.fit(trainset))
    pairs = list(zip(held.users.tolist(), held.items.tolist(), strict=True))
    predicted, predicting = timed(lambda: [model.predict(*pair).est for pair in pairs])
    return _scored(predicted, fitting + predicting * algorithm.startswith("KNN"), training, held)


def fit_cmfrec(training: Dataset, held: Dataset, threads: int, *, penalty: float, **options: Any) -> Fit:
    import cmfrec

    shape = len(training.user_ids), len(training.item_ids)
    matrix = scipy.sparse.coo_matrix((training.ratings, (training.users, training.items)), shape)
    # The two biases want a lighter penalty than the four kinds of factor.
    penalties = np.array([3.0] * 2 + [penalty] * 4)
    model = cmfrec.CMF(
        lambda_=penalties, nthreads=threads, finalize_chol=False, precompute_for_predictions=False, **options
    )
    _, seconds = timed(lambda: model.fit(matrix))
    # Rows without ratings keep their random start.
    for factors, biases, axis in ((model.A_, model.user_bias_, 1), (model.B_, model.item_bias_, 0)):
        factors[matrix.getnnz(axis) == 0] = biases[matrix.getnnz(axis) == 0] = 0
    return _scored(model.predict(held.users, held.items), seconds, training, held)


def fit_libmf(training: Dataset, held: Dataset, threads: int, *, factors: int, penalty: float, epochs: int) -> Fit:
    with contextlib.redirect_stdout(io.StringIO()):
        from libmf import mf

    penalties = {"lambda_p1": 0.0, "lambda_q1": 0.0, "lambda_p2": penalty, "lambda_q2": penalty}
    model = mf.MF(
        k=factors, nr_threads=threads, nr_bins=max(20, 2 * threads + 1), nr_iters=epochs, quiet=True, **penalties
    )
    rows = np.column_stack((training.users, training.items, training.ratings)).astype(np.float32)
    _, seconds = timed(lambda: model.fit(rows))
    # The wrapper's own predict() scrambles the pairs. LIBMF marks a row that it never saw with NaN.
    users, items = model.p_factors(), model.q_factors()
    predicted = np.einsum("ij,ij->i", users.take(held.users, 0, mode="clip"), items.take(held.items, 0, mode="clip"))
    known = ~np.isnan(predicted) & (held.users < len(users)) & (held.items < len(items))
    return _scored(np.where(known, predicted, training.ratings.mean()), seconds, training, held)


def fit_myfm(training: Dataset, held: Dataset) -> Fit:
    """Gibbs-sampled SVD++ on both sides: 16 factors and 150 samples."""
    import myfm

    shape = len(training.user_ids), len(training.item_ids)
    chosen = scipy.sparse.csr_matrix((np.ones(len(training)), (training.users, training.items)), shape)
    features = []
    for choices in (chosen, chosen.T.tocsr()):
        scale = scipy.sparse.diags(np.maximum(choices.getnnz(axis=1), 1) ** -0.5)
        features.append(scipy.sparse.hstack((scipy.sparse.identity(choices.shape[0]), scale @ choices), "csr"))

    def blocks(rows: Dataset) -> list[Any]:
        return [myfm.RelationBlock(*side) for side in zip((rows.users, rows.items), features, strict=True)]

    model, given = myfm.MyFMRegressor(rank=16), blocks(training)
    options = {"n_iter": 150, "n_kept_samples": 145, "group_shapes": [*shape, *shape[::-1]]}
    with contextlib.redirect_stderr(io.StringIO()):
        _, seconds = timed(lambda: model.fit(None, training.ratings.astype(np.float64), given, **options))
    return _scored(model.predict(None, blocks(held)), seconds, training, held)
