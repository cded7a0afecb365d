"""Each training kernel against a plain NumPy version."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from foldin_core.data.sparse_rows import SparseRows
from foldin_core.data.threads import thread_pool
from foldin_core.kernels.rating_steps import descend_cell
from foldin_core.kernels.simd import new_table, width_for
from foldin_core.ratings.choice_prior import ChoicePrior
from foldin_core.ratings.model import ITEM_BIAS, USER_BIAS
from foldin_core.ratings.sides import Side
from tests.core.rating_data import from_dense, planted_matrix, rows

MATRIX = planted_matrix(40, 25, density=0.25) - 3
MATRIX[3] = np.nan
SEEN = ~np.isnan(MATRIX)


@pytest.fixture(params=[5, 30], ids="{}-factors".format)
def sides(request):
    rng = np.random.default_rng(0)
    by_user = SparseRows.of_ratings(from_dense(MATRIX))
    with thread_pool(1) as pool:
        users = Side(by_user, request.param, USER_BIAS, pool)
        items = Side(by_user.transposed(25), request.param, ITEM_BIAS, pool)
        for side in (users, items):
            side.start(rng, 0.3)
            side.weights[:] = rng.uniform(0.5, 2, len(side))
            side.precision[:] = rng.uniform(2, 5, len(side.free))
            side.precision_per_rating[:] = 0.1
            side.variances[:] = rng.uniform(0, 0.1, side.variances.shape) * side.free
        yield users, items


def precisions(side):
    return side.precision + np.outer(side.counts, side.precision_per_rating)


@pytest.mark.parametrize("doubt", [0, 1])
def test_enough_solver_steps_reach_the_exact_posterior(sides, doubt):
    users, items = sides
    users.means += users.free * np.random.default_rng(1).normal(0, 0.1, users.means.shape)
    misfit = users.solve(items, steps=25, doubt=doubt)
    free = users.free > 0
    for user, precision in enumerate(precisions(users)):
        seen = SEEN[user]
        z, y, w = items.vectors[seen].astype(float), MATRIX[user, seen], items.weights[seen]
        blur, squares, m = w @ items.variances[seen], w @ z**2, users.means[user].astype(float)
        matrix = users.weights[user] * (z.T * w @ z + doubt * np.diag(blur)) + np.diag(precision)
        x = m.copy()
        pull = users.weights[user] * (z.T @ (w * (y - z @ m)) - doubt * blur * m)
        x[free] += np.linalg.solve(matrix[np.ix_(free, free)], pull[free])
        variances = free / np.diag(matrix)
        assert_allclose(users.vectors[user], x, atol=1e-4)
        assert_allclose(users.variances[user], variances, rtol=1e-4)
        expected = w @ (y - z @ x) ** 2, blur @ x**2 + (squares + doubt * blur) @ variances
        assert_allclose(misfit[:, user], expected, rtol=1e-3, atol=1e-4)


def test_one_sgd_step_matches_the_worked_example():
    width = width_for(2)
    p, q, zeros, regularization, rate = (new_table(1, width) for _ in range(5))
    p[0, :2], q[0, :2], regularization[:], rate[:] = (0.1, 0.2), (0.7, 0.8), 0.1, 0.01
    common = zeros[0], regularization[0], rate[0]
    ratings = SparseRows.of_ratings(from_dense([[5]]))[:]
    error = descend_cell(rows(0), 0, 1, width, ratings, (p, zeros, *common), (q, zeros[0], *common), np.ones(1, "f4"))
    assert error == pytest.approx(4.77**2)
    assert_allclose(p[0, :2], [0.13329, 0.23796], atol=1e-6)
    assert_allclose(q[0, :2], [0.70407, 0.80874], atol=1e-6)


def test_an_sgd_cell_steps_through_its_own_ratings_only(sides):
    users, items = sides
    p, q = users.vectors.astype(float), items.vectors.astype(float)
    order = rows(9, 2, 30, 4)
    for user in order:
        for item in np.flatnonzero(SEEN[user, 5:20]) + 5:
            e = MATRIX[user, item] - p[user] @ q[item]
            p_step = e * q[item] - precisions(users)[user] / users.counts[user] * (p[user] - users.means[user])
            q_step = e * p[user] - precisions(items)[item] / items.counts[item] * (q[item] - items.centre)
            p[user] += 0.05 * users.free * p_step
            q[item] += 0.05 * items.free * q_step
    user_side = users.vectors, users.means, users.precision, users.precision_per_rating, 0.05 * users.free
    item_side = items.vectors, items.centre, items.precision, items.precision_per_rating, 0.05 * items.free
    descend_cell(order, 5, 20, users.width, users.ratings[:], user_side, item_side, 1 / items.counts)
    assert_allclose(users.vectors, p, atol=1e-5)
    assert_allclose(items.vectors, q, atol=1e-5)


def test_choice_steps_reach_the_weighted_ridge_regression(sides):
    users, items = sides
    users.solve(items, steps=25)
    precision, variances, centre = precisions(users), users.variances.copy(), users.centre.copy()
    stiffness = precision * (1 - precision * variances)
    pulls = precision * (users.vectors - users.means)
    prior = ChoicePrior(users, items, users.ratings, items.ratings, rarity=0.3)
    for _ in range(60):
        evidence = prior.step(np.full_like(centre, 4), move_centre=False)
        users.variances[:] = variances

    features = SEEN * SEEN.sum(axis=0) ** -0.3
    features /= np.linalg.norm(features, axis=1, keepdims=True).clip(1e-9)
    for column in np.flatnonzero(users.free):
        matrix = features.T * stiffness[:, column] @ features + 4 * np.eye(25)
        effects = np.linalg.solve(matrix, features.T @ pulls[:, column])
        assert_allclose(prior.effects[:, column], effects, atol=1e-4)
        assert_allclose(users.means[:, column], centre[column] + features @ effects, atol=1e-4)
    assert_allclose(evidence.effect_squares, (prior.effects**2).sum(axis=0), atol=1e-4)
    assert_allclose(evidence.row_squares, ((users.vectors - users.means) ** 2).sum(axis=0), atol=1e-4)
