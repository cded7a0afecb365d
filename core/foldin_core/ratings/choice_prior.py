"""What a user chose to rate says something about them, and who chose an item says something about it.

A row's prior mean is ``centre + Σ_j s_j·effect_j / √(Σ_j s_j²)`` over its choices ``j``, whose salience ``s`` is their
popularity to the power ``-rarity``. The effects are a ridge regression of the rows on their choices.
"""

from typing import Any, NamedTuple

import numpy as np

from foldin_core.arrays import Doubles, Floats
from foldin_core.data.blocks import Matrix, Own
from foldin_core.data.sparse_rows import SparseRows
from foldin_core.kernels import choices as kernels
from foldin_core.kernels.simd import Width, new_table
from foldin_core.ratings.sides import Side, total_of

# Columns step as if independent, which overshoots when few rows span the other side. In deviations of the prior.
_LONGEST_DRIFT = 0.25


class Evidence(NamedTuple):
    """By column, for the effects and for the rows around their means: their squares, and how many the data settle."""

    effect_squares: Doubles
    effects_determined: Doubles
    row_squares: Doubles
    rows_determined: Doubles


class ChoicePrior:
    """Learns the prior means of ``side``. ``choices`` has a row for each of its rows; ``choosers`` is the transpose."""

    def __init__(self, side: Side, other: Side, choices: Matrix, choosers: Matrix, rarity: float) -> None:
        self._side, self._other = side, other
        self._choices, self._choosers = choices, choosers
        self.saliences: Floats = np.maximum(choosers.counts(), 1) ** np.float32(-rarity)
        self.saliences /= np.average(self.saliences, weights=choosers.counts())
        self._scales = np.maximum(choices.sums_of(self.saliences**2), 1e-12) ** np.float32(-0.5)
        self._exposures = self.saliences**2 * choosers.sums_of(self._scales**2)
        self.effects, self._directions = (new_table(len(other), side.width) for _ in range(2))
        self._scratch = new_table(len(side), side.width)
        self._explained: Doubles = np.zeros(len(side.free))

    def step(self, ridge: Floats, pace: float = 1.0, *, move_centre: bool = True) -> Evidence:
        """That share of an exact line search along the gradient of the effects, and of the centre, for each column.

        The step allows for each row following its mean as far as its own ratings let it. Holding the rows still
        instead would take many times the epochs, because a row with few ratings barely pulls on its mean.
        """
        side, other = self._side, self._other
        state = (side.vectors, side.variances, side.means, side.precision, side.precision_per_rating, side.counts)
        pull, stiffness = side.add_up(kernels.measure_pulls, 2, state, self._scales, self._scratch)
        stiffness = np.maximum(stiffness, 0)
        # What the effects already explain of a row is no evidence for any one of them.
        unexplained = stiffness * (1 - self._explained)
        sums = other.map(
            self._choosers,
            _find_directions,
            *(self._scratch, Own(self.effects), Own(self.saliences), Own(self._exposures)),
            *(ridge, (unexplained / side.n_rated).astype(np.float32), Own(self._directions, written=True)),
        )
        slope, effect_squares, determined = total_of(sums)
        sums = side.map(
            self._choices,
            _project_directions,
            *(Own(side.variances), side.precision, side.precision_per_rating, Own(side.counts)),
            *(Own(self._scales), self._directions, Own(self._scratch, written=True)),
        )
        cross, bend = total_of(sums)
        give = side.free * move_centre / (stiffness + side.precision)
        length = side.free * (slope - cross * pull * give) / (bend + ridge * slope - cross**2 * give + 1e-30)
        limit = _LONGEST_DRIFT / np.sqrt(side.precision)
        drift = ((pull - cross * length) * give).clip(-limit, limit)
        length = side.free * (slope - cross * drift) / (bend + ridge * slope + 1e-30)
        length, drift = pace * length, pace * drift
        unsure = determined / (unexplained / side.precision + 1e-9)
        moves = np.array([length, drift, unsure], np.float32)
        (row_squares,) = side.add_up(kernels.move_means, 1, state, self._scratch, moves)
        other.run(kernels.move_effects, self.effects, self.saliences, self._directions, moves)
        side.centre += drift
        self._explained = unsure / (1 + unsure)
        return Evidence(effect_squares, determined, row_squares, stiffness / side.precision * (1 - self._explained))

    def rotate(self, rotation: Floats) -> None:
        self._other.transform(rotation, self.effects)
        self._explained = self._explained @ rotation**2


# A kernel that was itself sent to a worker would be compiled there anew; these plain functions travel by name.
def _find_directions(choosers: SparseRows, width: Width, *tables: Any) -> Floats:
    return kernels.find_directions(width, choosers[:], *tables)


def _project_directions(choices: SparseRows, width: Width, *tables: Any) -> Floats:
    return kernels.project_directions(width, choices[:], *tables)
