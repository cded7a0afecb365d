import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from foldin_core.data.sparse_rows import SparseRows
from foldin_core.kernels.algebra import cholesky, cholesky_solve, dot, upper_gram
from foldin_core.kernels.simd import new_table, width_for
from tests.core.rating_data import from_dense, planted_matrix, rows


def padded(matrix):
    table = new_table(len(matrix), width_for(matrix.shape[1]))
    table[:, : matrix.shape[1]] = matrix
    return table


@pytest.mark.parametrize("size", [0, 1, 7, 32, 129])
def test_dot_matches_numpy(size):
    a, b = np.random.default_rng(size).normal(size=(2, size)).astype(np.float32)
    assert dot(a, b) == pytest.approx(a @ b, abs=1e-4)


@pytest.mark.parametrize("size", [1, 5, 16, 33])
def test_the_gram_matrix_its_cholesky_factor_and_its_solve_match_numpy(size):
    rng = np.random.default_rng(size)
    root, vector = rng.normal(size=(size + 3, size)), rng.normal(size=size)
    matrix = root.T @ root + np.eye(size)
    upper, solution = upper_gram(padded(np.vstack([root, np.eye(size)])))[:size], vector.astype(np.float32)
    assert_allclose(np.triu(upper[:, :size]), np.triu(matrix), atol=1e-4)
    cholesky(upper)
    cholesky_solve(upper, solution)
    assert_allclose(np.triu(upper[:, :size]), np.linalg.cholesky(matrix).T, atol=1e-4)
    assert_allclose(solution, np.linalg.solve(matrix, vector), atol=1e-4)


def test_a_singular_matrix_gives_a_finite_solution():
    matrix, vector = padded(np.ones((4, 4))), np.ones(4, np.float32)
    cholesky(matrix)
    cholesky_solve(matrix, vector)
    assert vector.sum() == pytest.approx(1, abs=1e-3)


@pytest.mark.parametrize(("columns", "width"), [(1, 16), (16, 16), (17, 32)])
def test_tables_are_padded_and_aligned(columns, width):
    table = new_table(5, width_for(columns))
    assert table.shape == (5, width)
    assert table.ctypes.data % 64 == 0


def test_sparse_rows_match_the_dense_matrix():
    dense = planted_matrix(30, 20, density=0.08).astype(np.float32)
    by_user = SparseRows.of_ratings(from_dense(dense))
    amounts = np.arange(20, dtype=np.float32)
    assert_allclose(by_user.totals(), np.nansum(dense, axis=1), rtol=1e-6)
    assert_array_equal(by_user.sums_of(amounts), ~np.isnan(dense) @ amounts)
    for ours, expected in [(by_user.transposed(20), dense.T), (by_user.take(rows(7, 2, 9)), dense[[7, 2, 9]])]:
        for part, expected_part in zip(ours, SparseRows.of_ratings(from_dense(expected)), strict=True):
            assert_array_equal(part, expected_part)
