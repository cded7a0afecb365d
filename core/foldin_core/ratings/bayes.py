"""Variational Bayesian matrix factorisation, which learns its own regularisation.

Every user and item has a Gaussian posterior with a diagonal covariance, around a `ChoicePrior`. Each epoch also learns
each user's and item's noise and, for each side and column, how far rows stray from their prior means and how much
their choices say about them. A factor that the data does not support shrinks away.
"""

import numpy as np

from foldin_core.arrays import Doubles, Floats
from foldin_core.ratings.choice_prior import ChoicePrior
from foldin_core.ratings.model import FIRST_FACTOR, NOISE_BELIEF
from foldin_core.ratings.sides import Side
from foldin_core.ratings.trainer import Trainer

_FIRST_SCATTER = 0.25
_FIRST_NOISE_PRECISION = 1.5
# A belief is how many rows' worth of evidence a starting value counts as.
_FIRST_PRECISION, _PRECISION_BELIEF = 10.0, 3.0
_ITEM_NOISE_BELIEF = 40.0
_FIRST_PENALTY, _PENALTY_BELIEF = 1.5, 10.0
# The effects take several epochs to answer a new penalty, so a penalty that moved freely would swing ever wider.
_LARGEST_PENALTY_CHANGE = 1.2
_LEAST_PENALTY = 0.3
_RARITY = 0.2
# Judged any sooner, a factor that has not yet found its pattern would be shrunk away, and the items that
# it explains would be taken for noisy.
_EPOCHS_BEFORE_JUDGING = 7
_ROTATION_EPOCHS = (2, 4, 8, 16)
# The priors' columns step as if independent. Where one pattern explains nearly everything they overshoot together, and
# swing ever wider. An epoch whose squared error grows by this much shows it, and halves the steps from then on.
_SWING = 1.25


class Bayes(Trainer):
    """A rating's precision is its user's weight times its item's. The items' weights average 1."""

    doubt = 1.0

    def __init__(self, users: Side, items: Side, rng: np.random.Generator) -> None:
        super().__init__(users, items)
        users.precision[:] = items.precision[:] = _FIRST_PRECISION
        users.start(rng, 0)
        items.start(rng, _FIRST_SCATTER)
        users.weights[:] = self._noise_precision = _FIRST_NOISE_PRECISION
        self._user_prior, self._item_prior = _LearnedPrior(users, items), _LearnedPrior(items, users)
        self.user_choices = self._user_prior.choices
        self._pace, self._last_error = 1.0, np.inf

    def epoch(self, number: int) -> float:
        users, items = self.users, self.items
        judging = number > _EPOCHS_BEFORE_JUDGING
        errors, spreads = users.solve(items, steps=1, doubt=self.doubt)
        error = float(errors.sum(dtype=np.float64))
        if error > _SWING * self._last_error:
            self._pace /= 2
        self._last_error = error
        self._learn_noise(errors + spreads)
        self._user_prior.learn(self._pace, judge_factors=judging)
        item_errors = items.solve(users, steps=1, doubt=self.doubt).sum(axis=0)
        if judging:
            items.weights[:] = (_ITEM_NOISE_BELIEF + items.counts) / (_ITEM_NOISE_BELIEF + item_errors)
            items.weights /= np.average(items.weights, weights=items.counts)
        self._item_prior.learn(self._pace, judge_factors=judging)
        if number in _ROTATION_EPOCHS:
            self._rotate()
        return error

    def finish(self) -> float:
        return self._noise_precision

    def _learn_noise(self, expected_errors: Floats) -> None:
        relative = (NOISE_BELIEF + self.users.counts) / (NOISE_BELIEF + self._noise_precision * expected_errors)
        error = float((relative * expected_errors).sum(dtype=np.float64))
        self._noise_precision = (self.users.n_ratings + 1) / (error + 1)
        self.users.weights[:] = relative * self._noise_precision

    def _rotate(self) -> None:
        """Turn the factors to their principal axes, which changes no prediction.

        A pattern starts out smeared over every factor, where a precision for each cannot tell it from noise.
        """
        factors = slice(FIRST_FACTOR, self.users.columns)
        scatters = [side.scatter()[factors, factors] for side in (self.users, self.items)]
        rotation = np.eye(len(self.users.free), dtype=np.float32)
        axes = np.linalg.eigh(sum(scatter / (np.trace(scatter) + 1e-30) for scatter in scatters)).eigenvectors
        rotation[factors, factors] = axes[:, ::-1]
        self._user_prior.rotate(rotation)
        self._item_prior.rotate(rotation)


class _LearnedPrior:
    """One side's prior. The penalty is the precision of the choices' effects over the precision of the rows."""

    def __init__(self, side: Side, other: Side) -> None:
        self._side = side
        self._penalty = np.full_like(side.free, _FIRST_PENALTY)
        self.choices = ChoicePrior(side, other, side.ratings, other.ratings, _RARITY)

    def learn(self, pace: float, *, judge_factors: bool) -> None:
        """Improve the means, and then raise the evidence for the penalty (MacKay's rule) and the precision (EM)."""
        precision, penalty = self._side.precision, self._penalty
        effect_squares, effects_determined, row_squares, rows_determined = self.choices.step(penalty * precision, pace)
        effects = (effects_determined + _PENALTY_BELIEF) / (effect_squares * precision * penalty + _PENALTY_BELIEF)
        rows = (rows_determined + _PENALTY_BELIEF) / (row_squares * precision + _PENALTY_BELIEF)
        penalty *= (effects / rows).clip(1 / _LARGEST_PENALTY_CHANGE, _LARGEST_PENALTY_CHANGE)
        np.maximum(penalty, _LEAST_PENALTY, out=penalty)

        determined = rows_determined + effects_determined
        undetermined = np.maximum(self._side.n_rated - determined, 0)
        squares: Doubles = row_squares + penalty * effect_squares + undetermined / precision
        learned = (determined + undetermined + _PRECISION_BELIEF) / (squares + _PRECISION_BELIEF / _FIRST_PRECISION)
        columns = slice(None) if judge_factors else slice(FIRST_FACTOR)
        precision[columns] = learned[columns]

    def rotate(self, rotation: Floats) -> None:
        """Variances keep only their diagonal."""
        side, shares = self._side, rotation**2
        side.transform(rotation, side.vectors, side.means)
        side.transform(shares, side.variances)
        self.choices.rotate(rotation)
        side.centre[:] = side.centre @ rotation
        effect_variances = 1 / (self._penalty * side.precision) @ shares
        side.precision[:] = 1 / (1 / side.precision @ shares)
        self._penalty[:] = 1 / (effect_variances * side.precision)
