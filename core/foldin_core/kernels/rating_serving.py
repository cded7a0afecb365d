"""Fold-in and prediction for the rating model."""

import numpy as np
from numpy.typing import NDArray

from foldin_core.arrays import Floats, Offsets, Rows, Seconds
from foldin_core.kernels import kernel
from foldin_core.kernels.algebra import cholesky, cholesky_solve, dot, upper_gram
from foldin_core.kernels.prefetch import prefetch
from foldin_core.kernels.recent import age_keys, latest_places
from foldin_core.kernels.simd import STRIP

ItemTables = tuple[Floats, Floats, Floats, Floats]
_AHEAD = 6


@kernel
def prior_mean(
    rows: Rows, ratings: Floats, effects: Floats, saliences: Floats, events_are_choices: bool, centre: Floats
) -> tuple[Floats, Floats]:
    """The mean of `foldin_core.ratings.choice_prior` for a history, and the share that each item's effect has in it."""
    mean, shares, squares = centre.copy(), np.zeros(len(rows), np.float32), np.float32(0)
    for n in range(len(rows) if len(effects) else 0):
        if events_are_choices or ratings[n] == ratings[n]:
            shares[n] = saliences[np.uint32(rows[n])]
            squares += shares[n] * shares[n]
    for n in range(len(rows) if squares else 0):
        prefetch(effects, rows[min(n + _AHEAD, len(rows) - 1)], 2)
        row, share = np.uint32(rows[n]), shares[n] / np.sqrt(squares)
        shares[n] = share
        for f in range(len(mean)):
            mean[f] += share * effects[row, f]
    return mean, shares


@kernel
def solve_posterior(
    rows: Rows,
    ratings: Floats,
    others: tuple[Floats, Floats, Floats],
    mean: Floats,
    prior: Floats,
    rule: tuple[float, float, float, float, float],
    rounds: int,
) -> tuple[Floats, Floats, float, float, int]:
    """The exact minimum ``x`` of the loss of `solve_rows`, for ratings of these ``rows`` of the other side.

    ``others`` is that side's vectors, variances and weights, and ``prior`` is laid out like a model's. ``rule`` is the
    offset and the deviation that standardise a rating, the doubt, the first weight ``w``, and how many ratings that
    belief is worth; each round estimates the weight anew from the expected squared error.

    Returns ``x``, the lower Cholesky factor of the loss's matrix, the weight that the last solve used, the estimate
    that follows from it, and the number of ratings. NaN is no rating.
    """
    vectors, variances, weights = others
    offset, deviation, doubt, first_weight, belief = rule
    size, free, count, misfit_at_mean = len(mean), prior[3], 0, 0.0
    scaled = np.zeros((len(rows), -(-size // STRIP) * STRIP), np.float32)
    slope, blur = np.zeros(size, np.float32), np.zeros(size, np.float32)
    for n in range(len(rows)):
        upcoming = rows[min(n + _AHEAD, len(rows) - 1)]
        prefetch(vectors, upcoming, 2)
        prefetch(variances, upcoming, 2)
        prefetch(weights, upcoming, 1)
        if ratings[n] != ratings[n]:
            continue
        row, error = np.uint32(rows[n]), np.float32((ratings[n] - offset) / deviation)
        weight, root = weights[row], np.sqrt(weights[row])
        for f in range(size):
            error -= mean[f] * vectors[row, f]
        for f in range(size):
            scaled[count, f] = free[f] * root * vectors[row, f]
        for f in range(size):
            slope[f] += weight * error * vectors[row, f]
        for f in range(size):
            blur[f] += weight * variances[row, f]
        misfit_at_mean += weight * error * error
        count += 1
    gram = upper_gram(scaled[:count])

    x, upper = np.empty(size, np.float32), np.zeros((size, len(gram)), np.float32)
    used = estimate = first_weight
    for _ in range(rounds):
        used, spread = estimate, 0.0
        for f in range(size):
            for g in range(len(gram)):
                upper[f, g] = np.float32(used) * gram[f, g]
            upper[f, f] += used * doubt * blur[f] + prior[1, f] + prior[2, f] * count
            x[f] = free[f] * used * (slope[f] - doubt * blur[f] * mean[f])
            spread += free[f] * (gram[f, f] + doubt * blur[f]) / upper[f, f]
        cholesky(upper)
        cholesky_solve(upper, x)
        misfit = misfit_at_mean
        for f in range(size):
            bend = gram[f, f] * x[f] / np.float32(2)
            for g in range(np.uint64(f + 1), np.uint64(size)):
                bend += gram[f, g] * x[g]
            misfit += 2 * x[f] * (bend - slope[f])
            spread += blur[f] * (mean[f] + x[f]) * (mean[f] + x[f])
        estimate = (belief + count) / (belief / first_weight + spread + max(misfit, 0.0))
    lower = np.zeros((size, size), np.float32)
    for f in range(size):
        x[f] += mean[f]
        for g in range(f + 1):
            lower[f, g] = upper[g, f]
    return x, lower, used, estimate, count


@kernel
def predict_rows(
    rows: Rows,
    trained: ItemTables,
    new: ItemTables,
    unknown: tuple[Floats, Floats],
    user: tuple[Floats, Floats, Floats, float, int],
    free: Floats,
    scale: tuple[float, float, float, float],
    out: Floats,
    basis: NDArray[np.uint8],
) -> None:
    """Fill the three rows of ``out`` with each rating and the ends of its interval, and ``basis`` with its label.

    ``trained`` and ``new`` are item vectors, variances, counts and weights; a row in neither is ``unknown``. ``user``
    is a profile's vector, mean, Cholesky factor, noise and count. ``scale`` is the lowest, the highest and the mean
    rating, and the interval's margin for a standardised variance of 1.
    """
    vector, x, lower, noise, user_count = user
    low, high, mean, unit_margin = scale
    solved = np.empty(len(x), np.float32)
    for n in range(len(rows)):
        row = np.int64(rows[n])
        vectors, variances, counts, weights = trained
        if row >= len(counts):
            row -= len(counts)
            vectors, variances, counts, weights = new
        known = 0 <= row < len(counts)
        z, variance = (vectors[row], variances[row]) if known else unknown
        spread = noise / weights[row] if known else noise
        for f in range(len(x)):
            solved[f] = free[f] * (z[f] - dot(lower[f, :f], solved)) / lower[f, f]
            spread += solved[f] * solved[f] + x[f] * x[f] * variance[f]
        rating = min(max(float(dot(z, vector)), low), high) if known or user_count else mean
        margin = unit_margin * np.sqrt(spread)
        out[0, n], out[1, n], out[2, n] = rating, max(rating - margin, low), min(rating + margin, high)
        basis[n] = (user_count == 0) + 2 * (not known or counts[row] == 0)


@kernel
def predict_users(
    histories: tuple[Offsets, Rows, Floats, Floats, Seconds],
    asked: tuple[Offsets, Rows],
    most: int,
    choices: tuple[Floats, Floats, bool],
    prior: Floats,
    rule: tuple[float, float, float, float, float],
    rounds: int,
    trained: ItemTables,
    new: ItemTables,
    unknown: tuple[Floats, Floats],
    scale: tuple[float, float, float, float],
    out: Floats,
    basis: NDArray[np.uint8],
) -> None:
    """`prior_mean`, `solve_posterior` and `predict_rows` for each user, from the ``most`` latest of their history."""
    (offsets, items, ratings, strengths, times), (starts, rows) = histories, asked
    for user in range(len(starts) - 1):
        own, wanted = slice(offsets[user], offsets[user + 1]), slice(starts[user], starts[user + 1])
        order = np.argsort(age_keys(items[own], times[own]))
        order = latest_places(order, items[own], ratings[own], strengths[own], len(trained[2]), most)
        recent = items[own][order], ratings[own][order]
        mean, _ = prior_mean(recent[0], recent[1], *choices, prior[0])
        x, lower, _, weight, rated = solve_posterior(
            *recent, (trained[0], trained[1], trained[3]), mean, prior, rule, rounds
        )
        vector = x * np.float32(rule[1])
        vector[0] += np.float32(rule[0])
        profile = vector, x, lower, 1 / weight, rated
        predict_rows(rows[wanted], trained, new, unknown, profile, prior[3], scale, out[:, wanted], basis[wanted])
