"""The trained rating model, ``mean + user bias + item bias + p·q``, and the fold-in that serves every trainer.

A user is ``x = [bias, 1, p]`` and an item is ``z = [1, bias, q]``, so that a rating is ``offset + deviation · x·z``.
The model holds the items. A user is the exact minimum of

    w Σ_items w_item ((y - x·z)² + doubt · x²·variance(z)) + precision·(x - prior mean)²

over their standardised ratings ``y``, where ``w·w_item`` is one over the noise of that user on that item.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple, get_args

import numpy as np
from numpy.typing import NDArray

from foldin_core.arrays import Floats, Offsets, Rows
from foldin_core.data.interactions import History
from foldin_core.data.recent import HISTORY_LIMIT, recent_part
from foldin_core.kernels.rating_serving import ItemTables, predict_rows, predict_users, prior_mean, solve_posterior

Basis = Literal["personal", "item_average", "user_average", "global_average"]
BASES: tuple[Basis, ...] = get_args(Basis)
USER_BIAS, ITEM_BIAS, FIRST_FACTOR = 0, 1, 2
NOISE_BELIEF = 10.0
"""How many of a user's own ratings count as much as the population in estimating their noise."""

_NOISE_ROUNDS = 3
_FREEDOM, _ROBUST_ROUNDS = 4, 2
_MOST_TRUST = 1.5
"""Of one rater of a new item, in typical raters. Anyone can seem free of noise, by rating everything alike."""
_DEVIATIONS_FOR_90_PERCENT = 1.645


class Predictions(NamedTuple):
    """Ratings and their 90% intervals, clipped to the range seen in training. ``basis`` indexes `BASES`."""

    rating: Floats
    low: Floats
    high: Floats
    basis: NDArray[np.uint8]


class RatingProfile(NamedTuple):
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
    rated: int
    """How many ratings were folded in."""

    @property
    def factors(self) -> Floats:
        """Standardised; `RatingModel.user_embedding` gives rating units."""
        return self.mean[FIRST_FACTOR:]

    @property
    def bias(self) -> float:
        return float(self.mean[USER_BIAS])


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
        return self.solve_user(recent_part(history, self.n_items))

    def solve_user(self, recent: History) -> RatingProfile:
        """`fold_in` for a history's `recent_part`."""
        items = self.item_vectors, self.item_variances, self.item_weights
        x, lower, weight, next_weight, rated = solve_posterior(
            recent.items, recent.ratings, items, self._prior_mean(recent)[0], self.user_prior, self._rule, self._rounds
        )
        vector = x * self.deviation
        vector[USER_BIAS] += self.offset
        return RatingProfile(vector, x, lower, weight, 1 / next_weight, rated)

    def fold_in_item(self, raters: Sequence[RatingProfile], ratings: Floats) -> NewRatingItem:
        """The mirror of `fold_in`: an item's posterior from its raters, held fixed. A NaN rating is skipped.

        Training would learn that a rater is erratic from this very rating. Here the errors are taken as Student's t
        instead, so that a rating counts for less the further it lies from what the prior and the others say.
        """
        shape, prior = (len(raters), self.item_vectors.shape[1]), self.item_prior
        means = np.array([rater.mean for rater in raters], np.float32).reshape(shape)
        variances = np.array([_variances(rater.lower, self.user_prior) for rater in raters], np.float32).reshape(shape)
        trust = np.minimum([rater.weight / self.noise_precision for rater in raters], _MOST_TRUST)
        rows, z = np.arange(len(raters), dtype=np.int32), prior[0]
        for _ in range(_ROBUST_ROUNDS):
            surprise = ((ratings - self.offset) / self.deviation - means @ z) ** 2 * self.noise_precision
            users = means, variances, (trust * (_FREEDOM + 1) / (_FREEDOM + surprise)).astype(np.float32)
            z, lower, _, _, rated = solve_posterior(rows, ratings, users, prior[0], prior, self._rule, 1)
        return NewRatingItem(z, _variances(lower, prior), rated)

    def predict(self, profile: RatingProfile, rows: Rows, new: NewRatingItems | None = None) -> Predictions:
        """Row -1 is an unknown item, which gets the prior of items; for an unknown user too, that is the mean."""
        out, basis = np.empty((3, len(rows)), np.float32), np.empty(len(rows), np.uint8)
        user = profile.vector, profile.mean, profile.lower, profile.noise, profile.rated
        predict_rows(rows, *self._items(new), user, self.user_prior[3], self._scale, out, basis)
        return Predictions(out[0], out[1], out[2], basis)

    def predict_many(
        self, offsets: Offsets, pairs: History, starts: Offsets, rows: Rows, new: NewRatingItems | None = None
    ) -> Predictions:
        """`fold_in` and `predict` in one pass. ``offsets`` and ``starts`` give each user's first pair and row."""
        out, basis = np.empty((3, len(rows)), np.float32), np.empty(len(rows), np.uint8)
        users = (offsets, *pairs[:4]), (starts, rows), HISTORY_LIMIT
        solving = self._choices, self.user_prior, self._rule, self._rounds
        predict_users(*(*users, *solving, *self._items(new), self._scale, out, basis))
        return Predictions(out[0], out[1], out[2], basis)

    def contributions(
        self, recent: History, profile: RatingProfile, rows: Rows, new: NewRatingItems | None = None
    ) -> Floats:
        """What each item of a `recent_part` adds to the unclipped rating of each row, by the fold-in's linear system.

        A row's contributions sum to its distance from the prediction for an unknown user.
        """
        targets = np.array([self._item_vector(row, new) for row in rows], np.float32).reshape(-1, len(profile.mean))
        lower = profile.lower.astype(np.float64)
        responses = np.linalg.solve(lower @ lower.T, (targets * self.user_prior[3]).T).T
        (mean, shares), items = self._prior_mean(recent), recent.items
        vectors = self.item_vectors[items]
        errors = (recent.ratings - self.offset) / self.deviation - vectors @ mean
        pulls = np.nan_to_num(vectors * errors[:, None] - self.doubt * self.item_variances[items] * mean)
        result = profile.weight * self.item_weights[items] * (responses @ pulls.T)
        if len(self.choice_effects):
            result += targets @ self.choice_effects[items].T * shares
        return np.asarray(result * self.deviation, np.float32)

    def item_embedding(self, row: int, new: NewRatingItems | None = None) -> tuple[Floats, float]:
        """Factors and bias in rating units: ``offset + user bias + item bias + p·q`` is the unclipped rating."""
        return self._embedding(self._item_vector(row, new), ITEM_BIAS)

    def user_embedding(self, profile: RatingProfile) -> tuple[Floats, float]:
        return self._embedding(profile.mean, USER_BIAS)

    @cached_property
    def unrated_item(self) -> NewRatingItem:
        """What is believed of an item before its first rating."""
        mean, constant, _, free = self.item_prior
        return NewRatingItem(mean, free / constant, 0)

    @cached_property
    def _rule(self) -> tuple[float, float, float, float, float]:
        return self.offset, self.deviation, self.doubt, self.noise_precision, NOISE_BELIEF

    @cached_property
    def _rounds(self) -> int:
        return _NOISE_ROUNDS if self.doubt else 1

    @cached_property
    def _choices(self) -> tuple[Floats, Floats, bool]:
        return self.choice_effects, self.choice_saliences, self.events_are_choices

    @cached_property
    def _scale(self) -> tuple[float, float, float, float]:
        return self.low, self.high, self.mean, _DEVIATIONS_FOR_90_PERCENT * self.deviation

    def _items(self, new: NewRatingItems | None) -> tuple[ItemTables, ItemTables, tuple[Floats, Floats]]:
        """The trained ones, the new ones and an unknown one."""
        trained = self.item_vectors, self.item_variances, self.item_counts, self.item_weights
        return trained, (new or self._no_new_items)[:], self.unrated_item[:2]

    @cached_property
    def _no_new_items(self) -> NewRatingItems:
        return NewRatingItems.stack(self, [])

    def _item_vector(self, row: int, new: NewRatingItems | None) -> Floats:
        if row < 0:
            return self.unrated_item.vector
        vectors = self.item_vectors if row < self.n_items else (new or self._no_new_items).item_vectors
        return np.asarray(vectors[row if row < self.n_items else row - self.n_items])

    def _embedding(self, vector: Floats, bias: int) -> tuple[Floats, float]:
        return vector[FIRST_FACTOR:] * np.float32(self.deviation**0.5), float(vector[bias]) * self.deviation

    def _prior_mean(self, recent: History) -> tuple[Floats, Floats]:
        return prior_mean(recent.items, recent.ratings, *self._choices, self.user_prior[0])


def _variances(lower: Floats, prior: Floats) -> Floats:
    """One over the diagonal of the precision, as in training, and 0 for the columns that are fixed."""
    return np.asarray(prior[3] / np.einsum("ij,ij->i", lower, lower))
