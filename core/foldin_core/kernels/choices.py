"""The passes of one step of `foldin_core.ratings.choice_prior`. Each gives its block's totals, by column.

Those that read pairs get one block's rows and return the sums. The others get whole tables, a range and ``sums``.

A mean's stiffness is how hard its row resists it being moved: nothing for a row without ratings.
"""

import numpy as np

from foldin_core.arrays import Floats, Offsets, Rows
from foldin_core.kernels import kernel
from foldin_core.kernels.simd import Width, load, prefetch, store, zero
from foldin_core.kernels.sparse import column_ahead

# With none of the effects' uncertainty, long runs overfit. All of it, treated as independent between rows, underfits.
_INHERITED_SHARE = 0.25

SideState = tuple[Floats, Floats, Floats, Floats, Floats, Floats]
"""Vectors, their variances and prior means; the prior precision's constant and its amount for each rating; counts."""


@kernel
def measure_pulls(
    start: int,
    stop: int,
    width: Width,
    sums: Floats,
    side: SideState,
    scales: Floats,
    pulls: Floats,
) -> None:
    """Set ``pulls`` to how hard each row pulls on its mean, scaled. Sums: the pull, and the mean's stiffness."""
    vectors, variances, means, constant, per_rating, counts = side
    pull_sum = stiffness_sum = zero(width)
    for row in range(start, stop):
        precision = load(constant, 0, width) + load(per_rating, 0, width) * counts[row]
        pull = precision * (load(vectors, row, width) - load(means, row, width))
        store(pulls, row, scales[row] * pull)
        pull_sum += pull
        stiffness_sum += precision * (1 - precision * load(variances, row, width))
    store(sums, 0, pull_sum)
    store(sums, 1, stiffness_sum)


@kernel
def find_directions(
    width: Width,
    choosers: tuple[Offsets, Rows, Floats],
    pulls: Floats,
    effects: Floats,
    saliences: Floats,
    exposures: Floats,
    ridge: Floats,
    stiffness: Floats,
    directions: Floats,
) -> Floats:
    """Set ``directions`` to the gradient of each effect, times its salience.

    Sums: the squared gradient, the squared effects, and how many effects the data determine.
    """
    offsets, columns, _ = choosers
    gradient_sum = effect_sum = determined = zero(width)
    for row in range(len(effects)):
        pull = zero(width)
        for n in range(np.uint64(offsets[row]), np.uint64(offsets[row + 1])):
            prefetch(pulls, column_ahead(columns, n), width)
            pull += load(pulls, columns[n], width)
        effect = load(effects, row, width)
        gradient = saliences[row] * pull - load(ridge, 0, width) * effect
        store(directions, row, saliences[row] * gradient)
        evidence = exposures[row] * load(stiffness, 0, width)
        gradient_sum += gradient * gradient
        effect_sum += effect * effect
        determined += evidence / (evidence + load(ridge, 0, width))
    sums = np.empty((3, len(ridge)), np.float32)
    store(sums, 0, gradient_sum)
    store(sums, 1, effect_sum)
    store(sums, 2, determined)
    return sums


@kernel
def project_directions(
    width: Width,
    choices: tuple[Offsets, Rows, Floats],
    variances: Floats,
    constant: Floats,
    per_rating: Floats,
    counts: Floats,
    scales: Floats,
    directions: Floats,
    shifts: Floats,
) -> Floats:
    """Set ``shifts`` to how far a unit step moves each row's mean. Sums: stiffness times that, and times its square."""
    offsets, columns, _ = choices
    linear = quadratic = zero(width)
    for row in range(len(shifts)):
        shift = zero(width)
        for n in range(np.uint64(offsets[row]), np.uint64(offsets[row + 1])):
            prefetch(directions, column_ahead(columns, n), width)
            shift += load(directions, columns[n], width)
        shift *= scales[row]
        store(shifts, row, shift)
        precision = load(constant, 0, width) + load(per_rating, 0, width) * counts[row]
        force = precision * (1 - precision * load(variances, row, width)) * shift
        linear += force
        quadratic += force * shift
    sums = np.empty((2, len(constant)), np.float32)
    store(sums, 0, linear)
    store(sums, 1, quadratic)
    return sums


@kernel
def move_means(
    start: int,
    stop: int,
    width: Width,
    sums: Floats,
    side: SideState,
    shifts: Floats,
    moves: Floats,
) -> None:
    """Move each mean by ``drift + length · shift``, and each row as far as its own ratings let it follow.

    ``moves`` is the length, the drift, and the variance of a mean over that of a row around it, some of which the row
    inherits. Sums: the squared distance of the rows from their means.
    """
    vectors, variances, means, constant, per_rating, counts = side
    length, drift, unsure = load(moves, 0, width), load(moves, 1, width), load(moves, 2, width)
    distance = zero(width)
    for row in range(start, stop):
        move = drift + length * load(shifts, row, width)
        precision = load(constant, 0, width) + load(per_rating, 0, width) * counts[row]
        variance = load(variances, row, width)
        follows = precision * variance
        x = load(vectors, row, width) + follows * move
        inherited = unsure / (1 + (1 - follows) * unsure)
        store(variances, row, variance + _INHERITED_SHARE * follows * inherited * variance)
        m = load(means, row, width) + move
        store(vectors, row, x)
        store(means, row, m)
        distance += (x - m) * (x - m)
    store(sums, 0, distance)


@kernel
def move_effects(
    start: int, stop: int, width: Width, effects: Floats, saliences: Floats, directions: Floats, moves: Floats
) -> None:
    for row in range(start, stop):
        step = load(moves, 0, width) * load(directions, row, width) / saliences[row]
        store(effects, row, load(effects, row, width) + step)
