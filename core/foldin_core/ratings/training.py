"""From interactions to a `RatingModel`."""

from concurrent.futures import Executor

import numpy as np

from foldin_core.arrays import Floats
from foldin_core.data.blocks import Histories, shards
from foldin_core.data.interactions import Interactions
from foldin_core.data.sparse_rows import SparseRows
from foldin_core.errors import TrainingError
from foldin_core.progress import Progress
from foldin_core.ratings.bayes import Bayes
from foldin_core.ratings.least_squares import Als, Loss, Sgd, SvdPlusPlus
from foldin_core.ratings.model import ITEM_BIAS, USER_BIAS, RatingModel
from foldin_core.ratings.sides import Side
from foldin_core.ratings.trainer import Trainer
from foldin_core.settings import TrainingSettings

# In deviations of the ratings. Predicting the mean scores 1.
_DIVERGED_RMSE = 3.0


def train_rating_model(
    interactions: Histories, settings: TrainingSettings, pool: Executor, progress: Progress
) -> tuple[RatingModel, list[float]]:
    """The model and its loss curve, which is the RMSE on the training ratings in each epoch."""
    settings = settings.resolved()
    assert settings.factors and settings.epochs
    low, high, mean, deviation = _scale(interactions)
    offset = mean if settings.biases else 0.0

    def standardised(data: Interactions) -> SparseRows:
        rated = SparseRows.of_ratings(data)
        return rated._replace(values=(rated.values - np.float32(offset)) / np.float32(deviation))

    by_user = interactions.matrix(standardised)
    users = Side(by_user, settings.factors, USER_BIAS, pool)
    items = Side(by_user.transposed(interactions.n_items), settings.factors, ITEM_BIAS, pool)
    trainer = _trainer(users, items, interactions, settings, mean / deviation, pool)

    curve: list[float] = []
    for epoch in range(1, settings.epochs + 1):
        with np.errstate(all="ignore"):
            rmse = float(np.sqrt(trainer.epoch(epoch) / users.n_ratings))
        if not (rmse < _DIVERGED_RMSE and np.abs(items.vectors.sum()) < np.inf):
            remedy = f"; lower learning_rate from {settings.learning_rate:g}" if settings.learning_rate else ""
            raise TrainingError(f"Training diverged in epoch {epoch}: the error grew instead of falling{remedy}.")
        curve.append(rmse * deviation)
        progress(epoch / settings.epochs)
    noise_precision = trainer.finish()
    _widen_item_prior(items)

    def unpadded(table: Floats) -> Floats:
        return np.ascontiguousarray(table[:, : users.columns])

    choices = trainer.user_choices
    model = RatingModel(
        low=low,
        high=high,
        mean=mean,
        deviation=deviation,
        offset=offset,
        noise_precision=noise_precision,
        doubt=trainer.doubt,
        events_are_choices=isinstance(trainer, SvdPlusPlus),
        item_vectors=unpadded(items.vectors),
        item_variances=unpadded(items.variances),
        item_counts=items.counts,
        item_weights=items.weights,
        choice_effects=unpadded(choices.effects if choices else items.vectors[:0].copy()),
        choice_saliences=choices.saliences if choices else np.empty(0, np.float32),
        user_prior=unpadded(users.prior),
        item_prior=unpadded(items.prior),
    )
    return model, curve


def _scale(data: Histories) -> tuple[float, float, float, float]:
    """The lowest, highest and mean rating, and their deviation, which is 1 if they are all equal."""
    ratings = (shard.ratings[~np.isnan(shard.ratings)] for shard in shards(data))
    summaries = [
        (len(each), each.min(), each.max(), each.mean(dtype=np.float64), each.var(dtype=np.float64))
        for each in ratings
        if len(each)
    ]
    if not summaries:
        raise TrainingError("There are no ratings to train a rating model on.")
    counts, lows, highs, means, variances = np.array(summaries, np.float64).T
    low, high, mean = float(lows.min()), float(highs.max()), float(np.average(means, weights=counts))
    variance = np.average(variances + (means - mean) ** 2, weights=counts)
    return low, high, mean, float(np.sqrt(variance)) if low < high else 1.0


def _trainer(
    users: Side, items: Side, interactions: Histories, settings: TrainingSettings, level: float, pool: Executor
) -> Trainer:
    rng = np.random.default_rng(settings.seed)
    if settings.algorithm == "bayes":
        return Bayes(users, items, rng)
    assert settings.regularization is not None
    loss = Loss(settings.regularization, None if settings.biases else level)
    if settings.algorithm == "als":
        return Als(users, items, rng, loss)
    assert settings.learning_rate
    if settings.algorithm == "sgd":
        return Sgd(users, items, rng, loss, settings.learning_rate, pool)
    touched = interactions.matrix(lambda data: SparseRows(data.offsets, data.items, data.ratings))
    return SvdPlusPlus(users, items, rng, loss, settings.learning_rate, pool, touched)


def _widen_item_prior(items: Side) -> None:
    """A new item's prior cannot use who chose it, so it takes in the spread of the trained items' prior means."""
    shifts = items.means - items.centre
    spread = np.einsum("ij,ij->j", shifts, shifts) / items.n_rated
    items.precision[:] = 1 / (1 / items.precision + spread)
    items.variances[items.counts == 0] = items.free / items.precision
    items.weights[items.counts == 0] = 1
