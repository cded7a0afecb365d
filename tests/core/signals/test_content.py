"""The content kernels and the baskets, against plain NumPy."""

import numpy as np
import pytest
from scipy.optimize import nnls

from foldin_core.data.terms import Record, item_terms
from foldin_core.data.threads import thread_pool
from foldin_core.signals.baskets import Baskets, Orders
from foldin_core.signals.content import ContentIndex, content_vectors
from foldin_core.signals.trend import Clock
from tests.core.ranking_data import dense

RANDOM = np.random.default_rng(0)
VECTORS = content_vectors(item_terms(Record(" ".join(f"w{n}" for n in RANDOM.zipf(1.3, 6) % 90)) for _ in range(180)))
PLAIN = dense(VECTORS, VECTORS.columns.max() + 1)
USERS = (np.arange(180) % 3).astype(np.float32)


def test_the_nearest_items_are_those_of_the_full_product():
    items, weights, allowed = np.array([4, 9], np.int32), np.array([1, 0.5], np.float32), np.arange(180) % 2 == 0
    rows, scores = ContentIndex(VECTORS, USERS).nearest(items, weights, allowed)
    expected = PLAIN @ (weights @ PLAIN[items]) * allowed * (np.arange(180) != 4)
    assert scores == pytest.approx(expected[rows], abs=1e-5)
    assert scores == pytest.approx(np.sort(expected[expected > 0.001])[::-1], abs=1e-5)


def test_shares_are_a_non_negative_ridge_regression_on_items_that_have_users():
    for item, (lenders, shares) in enumerate(
        zip(*ContentIndex(VECTORS, USERS).lenders(np.arange(20, dtype=np.int32)), strict=True)
    ):
        lenders, shares = lenders[lenders > 0], shares[lenders > 0]
        assert USERS[lenders].all()
        assert item not in lenders
        system = np.vstack(
            (PLAIN[lenders].T, np.diag(np.sqrt(2 - (PLAIN[lenders] ** 2).sum(axis=1))))
        )  # with their lone terms
        assert shares == pytest.approx(nnls(system, np.append(PLAIN[item], 0 * shares))[0], abs=0.01)


def test_baskets_follow_their_formula():
    held = RANDOM.random((300, 30)) < 0.1
    orders, items = np.nonzero(held)
    lines = Orders(orders, items.astype(np.int32), np.zeros(len(items), np.uint32))
    with thread_pool() as pool:
        links = Baskets.fit(lines, 30, Clock(0, np.zeros(2), 0), None, pool).links
    weighted, counts = held / np.sqrt(held.sum(axis=1, keepdims=True).clip(1)), held.sum(axis=0)
    together = held.T @ weighted * ~np.eye(30, dtype=bool)
    lately = weighted.sum(axis=0) * counts.sum() / weighted.sum()
    expected = together * np.sqrt((lately + 0.5) / (counts + 2)) + 0.7 * lately / lately.max() * (together > 0)
    assert dense(links, 30) == pytest.approx(expected / (weighted.sum(axis=0)[:, None] + 1), abs=1e-5)
