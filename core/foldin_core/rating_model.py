"""The trained rating model, ``mean + user bias + item bias + p·q``, and the fold-in that serves every trainer.

A user is ``x = [bias, 1, p]`` and an item is ``z = [1, bias, q]``, so that a rating is ``offset + deviation · x·z``.
The model holds the items. A user is the exact minimum of

    w Σ_items w_item ((y - x·z)² + doubt · x²·variance(z)) + precision·(x - prior mean)²

over their standardised ratings ``y``, where ``w·w_item`` is one over the noise of that user on that item.
"""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from foldin_core.arrays import Floats, Rows
from foldin_core.interactions import History
from foldin_core.kernels.rating_serving import gather_history, predict_rows, solve_posterior

BASES = ("personal", "item_average", "user_average", "global_average")
USER_BIAS, ITEM_BIAS, FIRST_FACTOR = 0, 1, 2
NOISE_BELIEF = 10.0
"""How many of a user's own ratings count as much as the population in estimating their noise."""

_NOISE_ROUNDS = 3
_DEVIATIONS_FOR_90_PERCENT = 1.645


class Predictions(NamedTuple):
    """Ratings and their 90% intervals, clipped to the range seen in training. ``basis`` indexes `BASES`."""

    rating: Floats
    low: Floats
    high: Floats
    basis: NDArray[np.uint8]


@dataclass(frozen=True, slots=True, eq=False)
class RatingProfile:
    """One user's posterior."""

    vector: Floats
    """Its dot product with an item's vector is the unclipped rating."""
    mean: Floats
    """The standardised ``x``."""
    lower: Floats
    """The Cholesky factor of the posterior precision."""
    weight: float
    """The weight ``w`` of each rating."""
    noise: float
    """The standardised variance of this user's ratings around their true taste."""
    count: int
    """How many ratings were folded in."""

    @property
    def factors(self) -> Floats:
        """Standardised; `RatingModel.user_embedding` gives rating units."""
        return self.mean[FIRST_FACTOR:]

    @property
    def bias(self) -> float:
        return float(self.mean[USER_BIAS])

    @property
    def nbytes(self) -> int:
        return self.vector.nbytes + self.mean.nbytes + self.lower.nbytes


class NewRatingItem(NamedTuple):
    """The posterior of an item that is newer than the model."""

    vector: Floats
    variances: Floats
    rated: int


class NewRatingItems(NamedTuple):
    """New items, as the rows that follow the trained ones."""

    item_vectors: Floats
    item_variances: Floats
    item_counts: Floats
    item_weights: Floats

    @classmethod
    def stack(cls, model: "RatingModel", items: Sequence[NewRatingItem]) -> "NewRatingItems":
        shape = (len(items), model.item_vectors.shape[1])
        return cls(
            np.array([item.vector for item in items], np.float32).reshape(shape),
            np.array([item.variances for item in items], np.float32).reshape(shape),
            np.array([item.rated for item in items], np.float32),
            np.ones(len(items), np.float32),
        )


@dataclass(frozen=True, eq=False)
class RatingModel:
    """The item side of a rating model, with the priors that fold-in needs."""

    low: float
    high: float
    mean: float
    deviation: float
    """Of the training ratings; 1 if they were all equal."""
    offset: float
    """The constant in every prediction: the mean, or 0 for a model without biases."""
    noise_precision: float
    doubt: float
    """How far the items' variances enter a fold-in. 0 is plain ridge regression, with one noise level for all."""
    events_are_choices: bool
    """Whether an item that was touched but not rated moves the prior mean."""
    item_vectors: Floats
    item_variances: Floats
    item_counts: Floats
    item_weights: Floats
    choice_effects: Floats
    """What choosing each item adds to a user's prior mean, before scaling; no rows if the trainer learns none."""
    choice_saliences: Floats
    user_prior: Floats
    """Four rows: the mean, the precision's constant, its amount for each rating, and 1 for each column that is free."""
    item_prior: Floats

    @property
    def n_items(self) -> int:
        return len(self.item_vectors)

    def fold_in(self, history: History) -> RatingProfile:
        """The user's posterior, with the items held fixed. Rows that the model was not trained on are ignored."""
        mean, vectors, variances, ratings, weights = self._gather(history)
        rounds = _NOISE_ROUNDS if self.doubt else 1
        x, lower, weight, next_weight = self._solve(self.user_prior, mean, vectors, variances, ratings, weights, rounds)
        vector = x * np.float32(self.deviation)
        vector[USER_BIAS] += self.offset
        return RatingProfile(vector, x, lower, weight, 1 / next_weight, len(ratings))

    def fold_in_item(self, profiles: Sequence[RatingProfile], ratings: Floats) -> NewRatingItem:
        """The mirror of `fold_in`: an item's posterior from its raters, held fixed. A NaN rating is skipped."""
        rated = np.flatnonzero(~np.isnan(ratings))
        raters = [profiles[n] for n in rated.tolist()]
        shape = (len(raters), self.item_vectors.shape[1])
        z, lower, _, _ = self._solve(
            self.item_prior,
            self.item_prior[0],
            np.array([rater.mean for rater in raters], np.float32).reshape(shape).T.copy(),
            np.array([_variances(rater.lower, self.user_prior) for rater in raters], np.float32).reshape(shape),
            ratings[rated],
            np.array([rater.weight / self.noise_precision for rater in raters], np.float32),
            rounds=1,
        )
        return NewRatingItem(z, _variances(lower, self.item_prior), len(raters))

    def predict(self, profile: RatingProfile, rows: Rows, new: NewRatingItems | None = None) -> Predictions:
        """Row -1 is an unknown item, which gets the prior of items; for an unknown user too, that is the mean."""
        out, basis = np.empty((3, len(rows)), np.float32), np.empty(len(rows), np.uint8)
        predict_rows(
            rows,
            (self.item_vectors, self.item_variances, self.item_counts, self.item_weights),
            (new or self._no_new_items)[:],
            self._unknown_item,
            (profile.vector, profile.mean, profile.lower, profile.noise, profile.count),
            self.user_prior[3],
            (self.low, self.high, self.mean, _DEVIATIONS_FOR_90_PERCENT * self.deviation),
            out,
            basis,
        )
        return Predictions(out[0], out[1], out[2], basis)

    def contributions(
        self, history: History, profile: RatingProfile, rows: Rows, new: NewRatingItems | None = None
    ) -> Floats:
        """What each history item adds to the unclipped rating of each row, from the fold-in's own linear system.

        A row's contributions sum to its distance from the prediction for an unknown user.
        """
        rated, chosen = self._usable(history)
        targets = np.array([self._item_vector(row, new) for row in rows], np.float32).reshape(-1, len(profile.mean))
        free = self.user_prior[3]
        lower = profile.lower.astype(np.float64)
        responses = np.linalg.solve(lower @ lower.T, (targets * free).T).T
        mean = self._gather(history)[0]
        vectors = self.item_vectors[history.items[rated]]
        errors = (history.ratings[rated] - self.offset) / self.deviation - vectors @ mean
        pulls = vectors * errors[:, None] - self.doubt * self.item_variances[history.items[rated]] * mean
        result = np.zeros((len(rows), len(history.items)), np.float32)
        result[:, rated] = profile.weight * self.item_weights[history.items[rated]] * (responses @ pulls.T)
        if len(chosen):
            result[:, chosen] += targets @ self._effects(history.items[chosen]).T
        return result * np.float32(self.deviation)

    def item_embedding(self, row: int, new: NewRatingItems | None = None) -> tuple[Floats, float]:
        """Factors and bias in rating units: ``offset + user bias + item bias + p·q`` is the unclipped rating."""
        return self._embedding(self._item_vector(row, new), ITEM_BIAS)

    def user_embedding(self, profile: RatingProfile) -> tuple[Floats, float]:
        return self._embedding(profile.mean, USER_BIAS)

    def to_arrays(self) -> tuple[dict[str, NDArray[Any]], dict[str, Any]]:
        """The arrays, and the rest as JSON values."""
        parts = {field.name: getattr(self, field.name) for field in fields(self)}
        arrays = {name: part for name, part in parts.items() if isinstance(part, np.ndarray)}
        return arrays, {name: part for name, part in parts.items() if name not in arrays}

    @classmethod
    def from_arrays(cls, arrays: dict[str, NDArray[Any]], scalars: dict[str, Any]) -> "RatingModel":
        parts: dict[str, Any] = arrays | scalars
        return cls(**parts)

    @cached_property
    def _no_new_items(self) -> NewRatingItems:
        return NewRatingItems.stack(self, [])

    @cached_property
    def _unknown_item(self) -> tuple[Floats, Floats]:
        mean, constant, _, free = self.item_prior
        return mean, free / constant

    def _item_vector(self, row: int, new: NewRatingItems | None) -> Floats:
        if row < 0:
            return self._unknown_item[0]
        vectors = self.item_vectors if row < self.n_items else (new or self._no_new_items).item_vectors
        return np.asarray(vectors[row if row < self.n_items else row - self.n_items])

    def _embedding(self, vector: Floats, bias: int) -> tuple[Floats, float]:
        return vector[FIRST_FACTOR:] * np.float32(self.deviation**0.5), float(vector[bias]) * self.deviation

    def _usable(self, history: History) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
        """Where the history has ratings and choices of trained items, in item order so that sums have one order."""
        order = history.items.argsort()
        first, last = history.items[order].searchsorted((0, self.n_items))
        known = order[first:last]
        rated = known[~np.isnan(history.ratings[known])]
        if not len(self.choice_effects):
            return rated, rated[:0]
        return rated, known if self.events_are_choices else rated

    def _effects(self, chosen: Rows) -> Floats:
        saliences = self.choice_saliences.take(chosen)
        return np.asarray(
            self.choice_effects.take(chosen, axis=0) * (saliences / np.sqrt(saliences @ saliences))[:, None]
        )

    def _gather(self, history: History) -> tuple[Floats, Floats, Floats, Floats, Floats]:
        return gather_history(
            history.items.argsort(),  # so that sums have one order
            history.items,
            history.ratings,
            (self.item_vectors, self.item_variances, self.item_weights),
            (self.choice_effects, self.choice_saliences),
            self.events_are_choices,
            self.user_prior[0],
        )

    def _solve(
        self,
        prior: Floats,
        mean: Floats,
        vectors: Floats,
        variances: Floats,
        ratings: Floats,
        weights: Floats,
        rounds: int,
    ) -> tuple[Floats, Floats, float, float]:
        size = len(mean)
        x, lower = np.empty(size, np.float32), np.zeros((size, size), np.float32)
        weight, next_weight = solve_posterior(
            vectors,
            variances,
            (ratings - np.float32(self.offset)) / np.float32(self.deviation),
            weights,
            mean,
            prior[1] + prior[2] * len(ratings),
            prior[3],
            self.doubt,
            (self.noise_precision, NOISE_BELIEF),
            rounds,
            x,
            lower,
        )
        return x, lower, weight, next_weight


def _variances(lower: Floats, prior: Floats) -> Floats:
    """One over the diagonal of the precision, as in training, and 0 for the columns that are fixed."""
    return np.asarray(prior[3] / np.einsum("ij,ij->i", lower, lower))
