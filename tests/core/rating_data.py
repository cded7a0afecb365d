"""Small generated rating data, and shortcuts for the tests of the rating models."""

from functools import cache

import numpy as np

from foldin_core.data.interactions import History, Interactions
from foldin_core.data.threads import thread_pool
from foldin_core.ratings.training import train_rating_model
from foldin_core.settings import TrainingSettings
from foldin_core.training.evaluation import predict_held_out, rating_predictor
from foldin_core.training.metrics import rmse

NAN = np.nan
TINY = [[5, 3, NAN, 1], [4, NAN, NAN, 2], [1, 1, 5, NAN]]
VARIANTS = [TrainingSettings("bayes")] + [
    TrainingSettings(algorithm, biases=biases) for algorithm in ("sgd", "als", "svdpp") for biases in (True, False)
]


def variant_name(settings):
    return settings.algorithm + ("" if settings.biases else "-without-biases")


def rows(*items):
    return np.array(items, np.int32)


def history_of(ratings):
    """From ``{item: rating}``. A rating of NaN is an event."""
    values = np.array(list(ratings.values()), np.float32)
    return History.once(rows(*ratings), values, np.isnan(values).astype(np.float32), np.zeros(len(values), np.uint32))


def from_dense(matrix):
    """NaN is no rating."""
    matrix = np.array(matrix, np.float32)
    users, items = (index.astype(np.int32) for index in np.nonzero(~np.isnan(matrix)))
    nothing = np.zeros(len(users), np.float32)
    return Interactions.from_rows(
        users, History.once(items, matrix[users, items], nothing, nothing.astype(np.uint32)), matrix.shape
    )


def planted_matrix(users=300, items=120, density=0.3, seed=0):
    """Ratings from 1 to 5. Even users like even items and odd users like odd ones, on top of biases and noise."""
    rng = np.random.default_rng(seed)
    taste = np.outer((-1) ** np.arange(users), (-1) ** np.arange(items))
    biases = rng.normal(0, 0.3, (users, 1)) + rng.normal(0, 0.3, items)
    ratings = (3.2 + 0.7 * taste + biases + rng.normal(0, 0.4, taste.shape)).clip(1, 5)
    return np.where(rng.random(taste.shape) < density, ratings, NAN)


def split(data):
    held_out = np.random.default_rng(0).random(len(data), np.float32) < 0.2
    return data.select(~held_out), data.select(held_out)


def fit(data, settings, threads=1):
    """The model and its loss curve."""
    with thread_pool(threads) as pool:
        return train_rating_model(data, settings, pool, lambda _: None)


@cache
def planted(settings):
    """A model of `planted_matrix`, with its training and held-out ratings."""
    training, held = split(from_dense(planted_matrix()))
    return fit(training, settings)[0], training, held


def held_out_rmse(model, training, held):
    return rmse(predict_held_out(rating_predictor(model), training, held), held.ratings)
