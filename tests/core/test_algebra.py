import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from foldin_core.kernels.algebra import cholesky, cholesky_solve, dot
from foldin_core.kernels.lanes import new_table, width_for
from foldin_core.sparse_rows import SparseRows
from tests.core.rating_data import from_dense, planted_matrix, rows


@pytest.mark.parametrize("size", [0, 1, 7, 32, 129])
def test_dot_matches_numpy(size):
    a, b = np.random.default_rng(size).normal(size=(2, size)).astype(np.float32)
    assert dot(a, b) == pytest.approx(a @ b, abs=1e-4)


@pytest.mark.parametrize("size", [1, 5, 33])
def test_cholesky_and_its_solve_match_numpy(size):
    rng = np.random.default_rng(size)
    root = rng.normal(size=(size, size))
    matrix, vector = root @ root.T + np.eye(size), rng.normal(size=size)
    lower, solution = np.tril(matrix).astype(np.float32), vector.astype(np.float32)
    cholesky(lower)
    cholesky_solve(lower, solution)
    assert_allclose(lower, np.linalg.cholesky(matrix), atol=1e-4)
    assert_allclose(solution, np.linalg.solve(matrix, vector), atol=1e-4)


def test_a_singular_matrix_gives_a_finite_solution():
    matrix, vector = np.ones((4, 4), np.float32), np.ones(4, np.float32)
    cholesky(matrix)
    cholesky_solve(matrix, vector)
    assert vector.sum() == pytest.approx(1, abs=1e-3)


@pytest.mark.parametrize(("columns", "padded"), [(1, 16), (16, 16), (17, 32)])
def test_tables_are_padded_and_aligned(columns, padded):
    table = new_table(5, width_for(columns))
    assert table.shape == (5, padded)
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
