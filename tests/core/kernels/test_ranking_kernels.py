"""Each ranking kernel against a plain NumPy version."""

import numpy as np
import pytest
from scipy.optimize import nnls
from scipy.sparse import csr_array

from foldin_core.data.sparse_rows import SparseRows
from foldin_core.data.threads import thread_pool
from foldin_core.kernels import kernel
from foldin_core.kernels.codes import CODE_WIDTH, coded_dot
from foldin_core.kernels.features import LINKS_PER_ITEM
from foldin_core.kernels.heap import offer, sort_best_first
from foldin_core.kernels.implicit import improve_rows, solve_row
from foldin_core.kernels.preferences import fade, grade, pair_weights, weigh_views
from foldin_core.signals.factors import fit_factors, ridge_for
from foldin_core.signals.links import count_overlaps, learn_links
from tests.core.ranking_data import dense


def floats(*values):
    return np.array(values, np.float32)


def random_pairs(users, items, density, seed=0):
    """A matrix of weights, by user and by item."""
    rng = np.random.default_rng(seed)
    matrix = np.where(rng.random((users, items)) < density, rng.uniform(0.5, 2, (users, items)), 0).astype(np.float32)
    sparse = csr_array(matrix)
    by_user = SparseRows(sparse.indptr.astype(np.int64), sparse.indices.astype(np.int32), sparse.data)
    return matrix.astype(np.float64), by_user, by_user.transposed(items)


def weighted_gram(matrix):
    activity = np.count_nonzero(matrix, axis=1)
    weights = (activity + 5) ** -0.5
    return matrix.T @ (matrix * (weights * activity.sum() / (weights @ activity))[:, None])


@pytest.mark.parametrize("room", [1, 2, 7, 60])
def test_a_heap_keeps_the_best_with_ties_by_row(room):
    rng = np.random.default_rng(room)
    values = rng.integers(-4, 5, 50).astype(np.float32)
    scores, rows = np.full(room, -np.inf, np.float32), np.full(room, -1, np.int32)
    for row in rng.permutation(50).astype(np.int32):
        offer(scores, rows, values[row], row)
    count = sort_best_first(scores, rows)
    assert rows[:count].tolist() == np.argsort(-values, kind="stable")[:room].tolist()


def test_the_coded_dot_product_is_exact_at_the_extremes():
    codes = np.random.default_rng(0).integers(-127, 128, (3, CODE_WIDTH)).astype(np.int8)
    codes[2] = -127
    query = np.full(CODE_WIDTH, 32_000, np.int16)
    query[:9] = -5
    product = kernel(lambda query, codes, row: coded_dot(query, codes, row))
    assert [product(query, codes, row) for row in range(3)] == (codes.astype(np.int64) @ query).tolist()


@pytest.mark.parametrize("count", [0, 1, 4, 7, 90])
def test_a_fold_in_solves_its_linear_system(count):
    rng = np.random.default_rng(count)
    vectors = rng.standard_normal((100, 32), np.float32)
    rows = rng.permutation(100)[:count].astype(np.int32)
    (weights, signals), gram = rng.random((2, count), np.float32), rng.random(32, np.float32)
    own = vectors[rows].astype(np.float64)
    expected = np.linalg.solve(np.diag(gram + 2) + own.T * weights @ own, signals @ own)
    assert solve_row(vectors, rows, weights, gram, 2.0, signals) == pytest.approx(expected, abs=1e-4)


def test_a_training_step_is_an_exact_line_search_along_the_preconditioned_residual():
    matrix, by_user, _ = random_pairs(20, 30, 0.3)
    rng = np.random.default_rng(1)
    vectors, start = rng.standard_normal((30, 16), np.float32), rng.standard_normal((20, 16), np.float32)
    gram, ridges, moved = rng.random(16, np.float32), 1 + rng.random(20, np.float32), start.copy()
    improve_rows(*by_user, vectors, gram, ridges, moved)
    for weights, ridge, x, result in zip(matrix, ridges, start, moved, strict=True):
        system = np.diag(gram + ridge) + vectors.T * weights @ vectors
        residual = weights @ vectors - system @ x
        direction = residual / (gram + ridge)
        assert result == pytest.approx(
            x + direction * (residual @ direction) / (direction @ system @ direction), abs=1e-4
        )


def test_implicit_als_reaches_a_fixed_point_of_plain_als():
    matrix, by_user, by_item = random_pairs(60, 40, 0.2)
    with thread_pool(1) as pool:
        factors = fit_factors(by_user, by_item, 0, pool, lambda _: None, 0.3, 0.5, sweeps=60)

    def solve(matrix, others, unit):
        shared, eye = 0.3 * others.T @ others, np.eye(others.shape[1])
        systems = (shared + others.T * row @ others + ridge_for(unit, np.count_nonzero(row)) * eye for row in matrix)
        return np.array([np.linalg.solve(system, row @ others) for system, row in zip(systems, matrix, strict=True)])

    items = factors.vectors.astype(np.float64)
    users = solve(matrix, items, factors.user_ridge)
    assert np.abs(items).max() > 0.1
    assert solve(matrix.T, users, factors.item_ridge) == pytest.approx(items, abs=0.005)
    assert 0.3 * items.T @ items == pytest.approx(np.diag(factors.item_gram), abs=1e-4)
    assert 0.3 * users.T @ users == pytest.approx(factors.user_gram, abs=0.02)


@pytest.mark.parametrize(("items", "density"), [(150, 0.2), (3000, 0.012)])
def test_each_item_lists_its_most_similar_items_and_their_overlaps(items, density):
    matrix, by_user, by_item = random_pairs(200, items, density)
    with thread_pool(1) as pool:
        (places, rows, shared), roots, _ = count_overlaps(by_user, by_item, pool)
    gram = weighted_gram(matrix)
    assert roots**2 == pytest.approx(gram.diagonal(), rel=1e-4)
    for item in range(100):
        similarity = gram[item] / (roots[item] * roots + 5)
        similarity[item] = 0
        span = np.arange(places[item], places[item + 1])
        found = span[rows[span] >= 0]
        expected = np.sort(similarity[similarity > 0])[::-1][: len(span)]
        assert similarity[rows[found]] == pytest.approx(expected, rel=1e-4)
        assert shared[found] == pytest.approx(gram[item, rows[found]], rel=1e-4)


def test_the_overlaps_of_a_very_popular_item_are_estimated_from_a_sample():
    matrix, by_user, by_item = random_pairs(9000, 6, 0.6)
    with thread_pool(1) as pool:
        (_, rows, shared), _, _ = count_overlaps(by_user, by_item, pool)
    assert shared[:5] == pytest.approx(weighted_gram(matrix)[0, rows[:5]], rel=0.06)


def test_links_are_a_non_negative_ridge_regression():
    items = LINKS_PER_ITEM // 2
    matrix, by_user, by_item = random_pairs(150, items, 0.15)
    with thread_pool(1) as pool:
        links = dense(learn_links(count_overlaps(by_user, by_item, pool), pool), items)
    gram = weighted_gram(matrix)
    for item in range(items):
        others = np.arange(items) != item
        lower = np.linalg.cholesky((gram + np.diag(10 + 0.2 * gram.diagonal()))[others][:, others])
        expected, _ = nnls(lower.T, np.linalg.solve(lower, gram[others, item]))
        assert links[others, item] == pytest.approx(expected, abs=0.003)
    assert not links.diagonal().any()


def test_pair_weights_grow_slowly_and_stay_within_bounds():
    weights = pair_weights(floats(4, np.nan, 4, np.nan, np.nan), floats(0, 8, 2, 1e9, 1e-9), 2.0, 0.5)
    assert weights == pytest.approx([1, 2, 2**0.5, 4, 0.2])


def test_fading_halves_with_each_half_life_and_equal_times_share():
    signals = np.ones(5, np.float32)
    fade(np.array([1, 2, 3, 3, 9], np.uint32), 0.6, 2.0, signals)
    fading = 0.5 ** (np.arange(5)[::-1] / 2)
    fading[2:4] = fading[2:4].mean()
    assert signals == pytest.approx(0.4 + 0.6 * fading / fading.mean())


def test_a_rating_grades_its_weight_and_a_dislike_has_none():
    likes = np.ones(5, np.float32)
    grade(floats(1, 3, np.nan, 4, 9), 3.0, 1.0, 2.0, likes)
    assert likes == pytest.approx((0, 1, 1, 1.3, 1.6))


def test_views_decay_by_liked_items_share_equal_times_and_raise_a_visit():
    times, likes = np.array([1, 2, 50, 60, 60, 70], np.uint32), floats(1, 1, 0, 1, 1, 0)
    views, preferences, size = weigh_views(times, likes, likes - 0.5, floats(1), 40, True)
    gain = 2**0.5
    assert size == 2
    assert views[0] == pytest.approx(floats(1, 1, 0, gain, gain, 0) / 2)
    assert views[1] == pytest.approx(floats(1, 2, 0, 6, 6, 0) / 15, abs=1e-5)
    assert views[2] == pytest.approx((0, 0, 0, 0.5, 0.5, 0), abs=1e-5)
    assert preferences == pytest.approx(floats(1, 1, -1, gain, gain, -1) / 2)
