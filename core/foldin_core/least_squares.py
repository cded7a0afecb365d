"""The trainers that minimise ``Σ (y - x·z)² + Σ_rows (constant + regularization · count) ‖row - mean‖²``.

The constant keeps short histories from overfitting. The mean is 0, except that SVD++ adds a user's choices to it, and
that a model without biases centres its first factor where its products give the mean rating.
"""

from concurrent.futures import Executor

import numpy as np

from foldin_core.choice_prior import ChoicePrior
from foldin_core.kernels.rating_steps import descend_cell
from foldin_core.rating_model import FIRST_FACTOR
from foldin_core.rating_sides import Side, run_tasks
from foldin_core.rating_trainer import Trainer
from foldin_core.sparse_rows import SparseRows
from foldin_core.threads import row_blocks

_BIAS_CONSTANT = 3.0
_FACTOR_CONSTANT = 6.0
_EFFECT_RIDGE = 30.0
_INIT = 0.1
_DECAY = 0.03
_RATINGS_PER_CELL = 20_000
_LARGEST_GRID = 16


class LeastSquares(Trainer):
    """``level`` is the standardised mean rating that the factors must supply, or ``None`` if biases do."""

    def __init__(
        self, users: Side, items: Side, rng: np.random.Generator, regularization: float, level: float | None
    ) -> None:
        super().__init__(users, items)
        self._gain = np.ones_like(users.free)
        for side in (users, items):
            side.precision[:] = _FACTOR_CONSTANT
            side.precision_per_rating[FIRST_FACTOR:] = regularization
            side.precision[side.bias] = _BIAS_CONSTANT
        if level is not None:
            # Around this centre the first factor acts as a bias that is multiplied by the other side's centre.
            users.centre[FIRST_FACTOR] = abs(level) ** 0.5
            items.centre[FIRST_FACTOR] = np.copysign(abs(level) ** 0.5, level)
            self._gain[FIRST_FACTOR] = max(abs(level), 1)
            for side in (users, items):
                side.free[side.bias] = 0
                side.precision[FIRST_FACTOR] = _BIAS_CONSTANT * self._gain[FIRST_FACTOR]
        users.start(rng, 0)
        items.start(rng, _INIT / np.sqrt(self._gain))

    def finish(self) -> float:
        """Read the loss as a posterior's. The noise is the training error, raised by the share that was fitted."""
        self.items.solve(self.users, steps=0)
        error, fitted = self.users.solve(self.items, steps=0).sum(axis=1, dtype=np.float64)
        count = len(self.users.ratings.values)
        noise = float((error + 1) / (count + 1) * (1 + min(fitted / count, 1)))
        self.items.variances *= noise
        for side in (self.users, self.items):
            side.precision /= noise
            side.precision_per_rating /= noise
        return 1 / noise


class Als(LeastSquares):
    """Solves for the users and the items in turn, each from where it was, by conjugate gradients."""

    def epoch(self) -> float:
        self.users.solve(self.items, steps=3)
        return float(self.items.solve(self.users, steps=3)[0].sum(dtype=np.float64))


class Sgd(LeastSquares):
    """Stochastic gradient descent on a grid of users by items.

    The cells of one diagonal share no row, so they run at once, and the result does not depend on the threads.
    """

    def __init__(
        self,
        users: Side,
        items: Side,
        rng: np.random.Generator,
        regularization: float,
        level: float | None,
        learning_rate: float,
        pool: Executor,
    ) -> None:
        super().__init__(users, items, rng, regularization, level)
        self._rng, self._pool, self._learning_rate = rng, pool, learning_rate
        self._epochs = 0
        self._item_shares = np.reciprocal(np.maximum(items.counts, 1))
        pairs_of_blocks = int((len(users.ratings.values) / _RATINGS_PER_CELL) ** 0.5 / 2)
        size = min(max(2 * pairs_of_blocks, 1), _LARGEST_GRID)
        self._user_blocks = np.array_split(np.flatnonzero(users.counts).astype(np.int32), size)
        self._item_blocks = row_blocks(items.ratings.offsets, size)
        self._item_blocks += [(0, 0)] * (size - len(self._item_blocks))

    def epoch(self) -> float:
        users, items = self.users, self.items
        rate = np.float32(self._learning_rate / (1 + _DECAY * self._epochs)) / self._gain
        self._epochs += 1
        sides = (
            (users.vectors, users.means, users.precision, users.precision_per_rating, rate * users.free),
            (
                items.vectors,
                items.centre,
                items.precision,
                items.precision_per_rating,
                rate * items.free,
                self._item_shares,
            ),
        )
        for block in self._user_blocks:
            self._rng.shuffle(block)
        error = 0.0
        for shift in self._rng.permutation(len(self._item_blocks)):
            cells = list(zip(self._user_blocks, self._item_blocks[shift:] + self._item_blocks[:shift], strict=True))
            errors = run_tasks(
                self._pool,
                lambda cell: descend_cell(cell[0], *cell[1], users.width, users.ratings[:], *sides),
                cells,
            )
            error += sum(errors)
        return error


class SvdPlusPlus(Sgd):
    """SGD on ``p + Σ y / √count`` as one vector, and one step on all the ``y`` after each epoch."""

    def learn_from(self, touched: SparseRows, choosers: SparseRows) -> "SvdPlusPlus":
        self.user_choices: ChoicePrior = ChoicePrior(self.users, self.items, touched, choosers, rarity=0)
        return self

    def epoch(self) -> float:
        error = super().epoch()
        self.users.solve(self.items, steps=0)
        self.user_choices.step(_EFFECT_RIDGE * self._gain, point=True)
        return error
