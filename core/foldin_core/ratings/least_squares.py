"""The trainers that minimise ``Σ (y - x·z)² + Σ_rows (constant + regularization · count) ‖row - mean‖²``.

The constant keeps short histories from overfitting, and is a bias's only penalty. The mean is 0, except that SVD++ adds
a user's choices to it, and that without biases the first factor is centred where the products give the mean rating.
"""

from concurrent.futures import Executor
from typing import NamedTuple

import numpy as np

from foldin_core.arrays import Rows
from foldin_core.data.blocks import Matrix
from foldin_core.data.sparse_rows import SparseRows
from foldin_core.data.threads import row_blocks, run_tasks
from foldin_core.errors import TrainingError
from foldin_core.kernels.rating_steps import descend_cell
from foldin_core.ratings.choice_prior import ChoicePrior
from foldin_core.ratings.model import FIRST_FACTOR
from foldin_core.ratings.sides import Side
from foldin_core.ratings.trainer import Trainer

_BIAS_CONSTANT = 3.0
_FACTOR_CONSTANT = 6.0
_EFFECT_RIDGE = 100.0
_FIRST_SCATTER = 0.1
_ALS_STEPS = 3
_RATE_DECAY = 0.03
_RATINGS_PER_CELL = 20_000
_LARGEST_GRID = 16


class Loss(NamedTuple):
    regularization: float
    level: float | None
    """The standardised mean rating if the factors must supply it, or ``None`` in a model with biases."""


class LeastSquares(Trainer):
    def __init__(self, users: Side, items: Side, rng: np.random.Generator, loss: Loss) -> None:
        super().__init__(users, items)
        self._gain = np.ones_like(users.free)
        for side in (users, items):
            side.precision[:] = _FACTOR_CONSTANT
            side.precision[side.bias] = _BIAS_CONSTANT
            side.precision_per_rating[FIRST_FACTOR:] = loss.regularization
        if loss.level is not None:
            # Around this centre the first factor acts as a bias that is multiplied by the other side's centre.
            users.centre[FIRST_FACTOR] = abs(loss.level) ** 0.5
            items.centre[FIRST_FACTOR] = np.copysign(abs(loss.level) ** 0.5, loss.level)
            self._gain[FIRST_FACTOR] = max(abs(loss.level), 1)
            for side in (users, items):
                side.free[side.bias] = 0
                side.precision[FIRST_FACTOR] = _BIAS_CONSTANT * self._gain[FIRST_FACTOR]
        users.start(rng, 0)
        items.start(rng, _FIRST_SCATTER / np.sqrt(self._gain))

    def finish(self) -> float:
        """Read the loss as a posterior's. The noise is the training error, raised by the share that was fitted."""
        self.items.solve(self.users, steps=0)
        error, fitted = self.users.solve(self.items, steps=0).sum(axis=1, dtype=np.float64)
        count = self.users.n_ratings
        noise = float((error + 1) / (count + 1) * (1 + min(fitted / count, 1)))
        self.items.variances *= noise
        for side in (self.users, self.items):
            side.precision /= noise
            side.precision_per_rating /= noise
        return 1 / noise


class Als(LeastSquares):
    """Solves for the users and the items in turn, each from where it was, by conjugate gradients."""

    def epoch(self, number: int) -> float:
        self.users.solve(self.items, steps=_ALS_STEPS)
        return float(self.items.solve(self.users, steps=_ALS_STEPS)[0].sum(dtype=np.float64))


class Sgd(LeastSquares):
    """Stochastic gradient descent on a grid of users by items.

    The cells of one diagonal share no row, so they run at once, and the result does not depend on the threads.
    """

    def __init__(
        self, users: Side, items: Side, rng: np.random.Generator, loss: Loss, rate: float, pool: Executor
    ) -> None:
        super().__init__(users, items, rng, loss)
        if not isinstance(users.ratings, SparseRows):
            raise TrainingError("Stochastic gradient descent needs all the ratings in memory.")
        self._ratings, self._rng, self._rate, self._pool = users.ratings[:], rng, rate, pool
        self._item_shares = np.reciprocal(np.maximum(items.counts, 1))
        pairs_of_blocks = int((users.n_ratings / _RATINGS_PER_CELL) ** 0.5 / 2)
        size = min(max(2 * pairs_of_blocks, 1), _LARGEST_GRID)
        self._user_blocks = np.array_split(rng.permutation(np.flatnonzero(users.counts).astype(np.int32)), size)
        self._item_blocks = row_blocks(items.ratings.offsets, size)
        self._item_blocks += [(0, 0)] * (size - len(self._item_blocks))

    def epoch(self, number: int) -> float:
        users, items = self.users, self.items
        rate = np.float32(self._rate / (1 + _RATE_DECAY * (number - 1))) / self._gain
        user_side = users.vectors, users.means, users.precision, users.precision_per_rating, rate * users.free
        item_side = items.vectors, items.centre, items.precision, items.precision_per_rating, rate * items.free

        def descend(cell: tuple[Rows, tuple[int, int]]) -> float:
            return descend_cell(cell[0], *cell[1], users.width, self._ratings, user_side, item_side, self._item_shares)

        for block in self._user_blocks:
            self._rng.shuffle(block)
        error = 0.0
        for shift in self._rng.permutation(len(self._item_blocks)):
            cells = zip(self._user_blocks, self._item_blocks[shift:] + self._item_blocks[:shift], strict=True)
            error += sum(run_tasks(self._pool, descend, list(cells)))
        return error


class SvdPlusPlus(Sgd):
    """SGD on ``p + Σ y / √count`` as one vector, and after each epoch one step on all the ``y`` together."""

    def __init__(
        self,
        users: Side,
        items: Side,
        rng: np.random.Generator,
        loss: Loss,
        rate: float,
        pool: Executor,
        touched: Matrix,
    ) -> None:
        super().__init__(users, items, rng, loss, rate, pool)
        self.user_choices: ChoicePrior = ChoicePrior(users, items, touched, touched.transposed(len(items)), rarity=0)

    def epoch(self, number: int) -> float:
        error = super().epoch(number)
        # The step needs the users' variances.
        self.users.solve(self.items, steps=0)
        self.user_choices.step(_EFFECT_RIDGE * self._gain, move_centre=False)
        return error
