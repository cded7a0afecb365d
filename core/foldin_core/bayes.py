"""Variational Bayesian matrix factorisation, which learns its own regularisation.

Every user and item has a Gaussian posterior with a diagonal covariance, around a `ChoicePrior`. Each epoch also learns
each user's noise and, for each side and column, how far rows stray from their prior means and how much their choices
say about them.
"""

import numpy as np

from foldin_core.arrays import Floats
from foldin_core.choice_prior import ChoicePrior, Evidence
from foldin_core.rating_model import NOISE_BELIEF
from foldin_core.rating_sides import Side
from foldin_core.rating_trainer import Trainer

_FIRST_PRECISION = 10.0
_PRECISION_BELIEF = 3.0
_FIRST_NOISE_PRECISION = 1.5
_FIRST_PENALTY = 3.0
_PENALTY_BELIEF = 10.0
# The effects take several epochs to answer a new penalty, so a penalty that moved freely would swing ever wider.
_LARGEST_PENALTY_CHANGE = 1.2
_RARITY = 0.2
_STEPS = 1
_INIT = 0.1


class Bayes(Trainer):
    """The users' weights hold the precision of the noise, so the items' weights stay at 1."""

    doubt = 1.0

    def __init__(self, users: Side, items: Side, rng: np.random.Generator) -> None:
        super().__init__(users, items)
        users.start(rng, 0)
        items.start(rng, _INIT)
        users.precision[:] = items.precision[:] = _FIRST_PRECISION
        users.weights[:] = self._noise_precision = _FIRST_NOISE_PRECISION
        self.user_choices: ChoicePrior = ChoicePrior(users, items, users.ratings, items.ratings, _RARITY)
        self._item_choices = ChoicePrior(items, users, items.ratings, users.ratings, _RARITY)
        self._user_penalty, self._item_penalty = np.full((2, len(users.free)), _FIRST_PENALTY, np.float32)

    def epoch(self) -> float:
        users, items = self.users, self.items
        errors, spreads = users.solve(items, steps=_STEPS, doubt=self.doubt)
        self._learn_noise(errors + spreads)
        _learn_prior(users, self._user_penalty, self.user_choices.step(self._user_penalty * users.precision))
        items.solve(users, steps=_STEPS, doubt=self.doubt)
        _learn_prior(items, self._item_penalty, self._item_choices.step(self._item_penalty * items.precision))
        return float(errors.sum(dtype=np.float64))

    def finish(self) -> float:
        return self._noise_precision

    def _learn_noise(self, expected_errors: Floats) -> None:
        counts = self.users.counts
        relative = (NOISE_BELIEF + counts) / (NOISE_BELIEF + self._noise_precision * expected_errors)
        error = float((relative * expected_errors).sum(dtype=np.float64))
        self._noise_precision = (len(self.users.ratings.values) + 1) / (error + 1)
        self.users.weights[:] = relative * self._noise_precision


def _learn_prior(side: Side, penalty: Floats, evidence: Evidence) -> None:
    """Raise the evidence for the side's precision, and for the ``penalty``: the effects' precision over the rows'."""
    effect_squares, effects_determined, row_squares, rows_determined = evidence
    effects = (effects_determined + _PENALTY_BELIEF) / (effect_squares * side.precision * penalty + _PENALTY_BELIEF)
    rows = (rows_determined + _PENALTY_BELIEF) / (row_squares * side.precision + _PENALTY_BELIEF)
    penalty *= (effects / rows).clip(1 / _LARGEST_PENALTY_CHANGE, _LARGEST_PENALTY_CHANGE) ** side.free

    determined = rows_determined + effects_determined
    undetermined = np.maximum(np.count_nonzero(side.counts) - determined, 0)
    squares = row_squares + penalty * effect_squares + undetermined / side.precision
    learned = (determined + undetermined + _PRECISION_BELIEF) / (squares + _PRECISION_BELIEF / _FIRST_PRECISION)
    np.copyto(side.precision, learned, where=side.free > 0)
