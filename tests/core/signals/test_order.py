"""The signals that learn from the order of feedback."""

import numpy as np
import pytest

from foldin_core.data.sequences import Sequences
from foldin_core.data.threads import thread_pool
from foldin_core.kernels.sequences import decayed_means, decayed_means_gradient
from foldin_core.training.fitting import fit_signals
from tests.core.ranking_data import DAY, START, dense, from_histories, history, shop_model


def test_transitions_are_the_decayed_counts_of_the_next_eight_steps():
    rng, counts, users = np.random.default_rng(0), np.zeros((30, 30)), np.zeros(30)
    orders = [rng.permutation(30)[: rng.integers(1, 15)] for _ in range(50)]
    for order in orders:
        users[order] += 1
        for step in range(1, 9):
            counts[order[:-step], order[step:]] += 0.7 ** (step - 1)
    data = from_histories([history(order, times=START + DAY * np.arange(len(order))) for order in orders], 30)
    with thread_pool(1) as pool:
        transitions = fit_signals(data, None, True, 0, pool, lambda _: None)["transitions"]
    expected = counts / np.sqrt(np.outer(users + 5, users + 5))
    assert dense(transitions.forwards, 30) == pytest.approx(expected, abs=1e-5)
    assert dense(transitions.backwards, 30) == pytest.approx(expected.T, abs=1e-5)


def test_the_items_of_one_moment_are_shuffled_and_those_without_a_time_left_out():
    data = from_histories([history([0, 1, 2, 3], times=[START, START, START + 1, 0])] * 200, 4)
    orders = Sequences.of(data, seed=0).items.reshape(200, 3)
    assert orders[:, 0].mean() == pytest.approx(0.5, abs=0.1)
    assert (orders[:, 2] == 2).all()


def test_large_data_is_cut_to_its_latest_pairs(monkeypatch):
    monkeypatch.setattr("foldin_core.data.sequences._MOST_PAIRS", 300)
    data = from_histories([history(range(10), times=START + np.arange(10))] * 100, 10)
    assert {7, 8, 9} <= set(Sequences.of(data, seed=0).items.tolist()) <= {6, 7, 8, 9}


def test_the_gradient_of_decayed_means_is_their_transpose():
    rng, keeps = np.random.default_rng(0), np.array([0.25, 0.9], np.float32)
    vectors, gradients = rng.standard_normal((40, 4), np.float32), rng.standard_normal((40, 2, 4), np.float32)
    starts = np.append(True, rng.random(39) < 0.2)
    means, totals = decayed_means(vectors, starts, keeps)
    assert (decayed_means_gradient(gradients, totals, starts, keeps) * vectors).sum() == pytest.approx(
        (gradients * means).sum(), rel=1e-4
    )


def test_the_successor_model_alone_names_the_next_item():
    successor = shop_model().signals["successor"]
    logits = np.tile(successor.inputs, 3) @ successor.mix @ successor.outputs.T + successor.biases
    items = np.arange(103, 400, 10)
    logits[items, items] = logits[:, :3] = -np.inf
    assert np.mean(logits[items].argmax(axis=1) == items + 1) > 0.6
