import os
from dataclasses import astuple, replace
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from benchmarks import datasets
from foldin_core import Recommender
from foldin_core.data.threads import thread_pool
from foldin_core.errors import TrainingError
from foldin_core.ratings.training import train_rating_model
from foldin_core.settings import TrainingSettings
from tests.core.rating_data import (
    NAN,
    TINY,
    VARIANTS,
    fit,
    from_dense,
    held_out_rmse,
    history_of,
    planted,
    planted_matrix,
    rows,
    split,
    variant_name,
)
from tests.support.tastes import planted_ratings

every_variant = pytest.mark.parametrize("settings", VARIANTS, ids=variant_name)


@every_variant
def test_planted_tastes_are_learned_nearly_down_to_the_noise(settings):
    assert held_out_rmse(*planted(settings)) < 0.48


@every_variant
def test_the_loss_curve_falls_and_is_in_rating_units(settings):
    _, curve = fit(planted(settings)[1], settings)
    assert len(curve) == settings.resolved().epochs
    assert 0.25 < curve[-1] < min(curve[0], 0.5)


@every_variant
@pytest.mark.parametrize(("low", "high"), [(-1, 1), (-10, 10), (0, 100), (1000, 1005), (-5, -1)])
def test_every_scale_is_as_accurate(settings, low, high):
    stretch = (high - low) / 4
    training, held = split(from_dense(low + (planted_matrix() - 1) * stretch))
    error = held_out_rmse(fit(training, settings)[0], training, held) / stretch
    # Without biases, where zero lies changes what the factors can express.
    assert error == pytest.approx(held_out_rmse(*planted(settings)), rel=0.002 if settings.biases else 0.15)


@every_variant
@pytest.mark.parametrize(
    "matrix",
    [[[4]], [[1, 5, 3]], [[1], [5], [3]], [[3, 3], [3, NAN]], [[0, 0]], [[NAN, NAN], [NAN, 2], [NAN, 5]], [[-1, 1]]],
    ids=["one-rating", "one-user", "one-item", "all-equal", "all-zero", "empty-rows", "zero-mean"],
)
def test_degenerate_data_gives_finite_answers(settings, matrix):
    model, curve = fit(from_dense(matrix), settings)
    assert np.isfinite(curve).all()
    assert all(np.isfinite(part).all() for part in astuple(model))
    for history in ({}, {0: 5}, {0: NAN}):
        rating, low, high, _ = model.predict(model.fold_in(history_of(history)), rows(0, -1))
        assert (np.diff([[model.low] * 2, low, rating, high, [model.high] * 2], axis=0) >= 0).all()


@every_variant
def test_the_tiny_matrix_trains_with_two_factors(settings):
    data = from_dense(TINY)
    model, _ = fit(data, replace(settings, factors=2))
    ratings = model.predict(model.fold_in(data.history(0)), rows(0, 2, 3)).rating
    assert ratings[0] > ratings[2] < ratings[1]
    assert len(model.item_embedding(0)[0]) == 2


@pytest.fixture(scope="module")
def enough_for_several_blocks():
    return from_dense(planted_matrix(1500, 600, density=0.5))


@pytest.mark.parametrize("algorithm", ["bayes", "sgd", "als", "svdpp"])
def test_the_seed_decides_the_model_and_the_threads_do_not(algorithm, enough_for_several_blocks):
    one, three, reseeded = (
        fit(enough_for_several_blocks, TrainingSettings(algorithm, epochs=3, seed=seed), threads)[0].item_vectors
        for seed, threads in [(0, 1), (0, 3), (1, 1)]
    )
    assert_array_equal(one, three)
    assert (one != reseeded).any()


@pytest.mark.parametrize("algorithm", ["sgd", "svdpp"])
@pytest.mark.parametrize("rate", [1.0, 1e6])
def test_a_diverging_learning_rate_fails_and_says_why(algorithm, rate):
    with pytest.raises(TrainingError, match=r"diverged.*learning_rate"):
        fit(from_dense(planted_matrix()), TrainingSettings(algorithm, learning_rate=rate))


@every_variant
def test_far_outliers_do_not_make_the_defaults_diverge(settings):
    matrix = planted_matrix()
    matrix[:2, :2] = [[900, -700], [-800, 1000]]
    model, curve = fit(from_dense(matrix), settings)
    assert curve[-1] < 1.05 * model.deviation


def test_bayes_finds_many_weak_factors_that_choices_say_nothing_about():
    training, held = split(datasets.generate(150_000, 1500, 1000).interactions())
    bayes, als = (held_out_rmse(fit(training, TrainingSettings(name))[0], training, held) for name in ("bayes", "als"))
    assert bayes < 0.99 * als


@pytest.mark.parametrize("algorithm", ["bayes", "svdpp"])
def test_what_a_user_chose_to_rate_predicts_their_ratings(algorithm):
    matrix = planted_matrix(600, 120, density=0.2)
    odd_pairs = np.add.outer(np.arange(600), np.arange(120)) % 2 == 1
    matrix[odd_pairs & (np.random.default_rng(0).random(matrix.shape) < 0.7)] = NAN
    model, _ = fit(from_dense(matrix), TrainingSettings(algorithm))
    profile = model.fold_in(history_of({0: 3.5, 2: 3.5}))
    by_choice = model.item_vectors @ model.choice_effects[[0, 2]].sum(axis=0)
    ratings = model.predict(profile, np.arange(120, dtype=np.int32)).rating
    assert by_choice[::2].mean() > by_choice[1::2].mean() + 0.2
    assert ratings[::2].mean() > ratings[1::2].mean()


def test_progress_comes_every_epoch_and_can_cancel():
    shares = []

    def progress(share):
        shares.append(share)
        if share >= 0.5:
            raise InterruptedError

    with thread_pool(1) as pool, pytest.raises(InterruptedError):
        train_rating_model(from_dense(TINY), TrainingSettings(epochs=4), pool, progress)
    assert shares == [0.25, 0.5]


def test_no_ratings_is_a_clear_error():
    with pytest.raises(TrainingError, match="no ratings"):
        fit(from_dense([[NAN]]), TrainingSettings())


@pytest.mark.parametrize(
    ("field", "options"),
    [
        ("algorithm", {"algorithm": "nmf"}),
        ("factors", {"factors": 0}),
        ("factors", {"factors": 2.5}),
        ("epochs", {"epochs": True}),
        ("seed", {"seed": -1}),
        ("biases", {"biases": False}),
        ("regularization", {"regularization": 0.1}),
        ("regularization", {"algorithm": "als", "regularization": NAN}),
        ("learning_rate", {"algorithm": "als", "learning_rate": 0.1}),
        ("learning_rate", {"algorithm": "sgd", "learning_rate": 0}),
    ],
)
def test_a_bad_setting_is_refused_by_name(field, options):
    with pytest.raises(ValueError, match=f"^{field} "):
        TrainingSettings(**options)


def test_defaults_fill_only_what_was_left_out():
    settings = TrainingSettings("als", factors=4, regularization=0).resolved()
    assert (settings.factors, settings.epochs, settings.regularization, settings.learning_rate) == (4, 10, 0, None)


@pytest.mark.skipif("FOLDIN_TEST_DATA" not in os.environ, reason="FOLDIN_TEST_DATA names no folder of public data")
@pytest.mark.parametrize(
    ("name", "myfm", "surprise_svd"),
    [("ml-latest-small", 0.8277, 0.8871), ("movietweetings", 1.5366, 1.5893), ("goodbooks", 0.8185, 0.8694)],
)
def test_defaults_beat_the_peers_on_public_data(name, myfm, surprise_svd):
    parts = datasets.load(Path(os.environ["FOLDIN_TEST_DATA"]), name).split("random")
    training, held = (part.interactions() for part in parts)
    bayes, sgd, als, svdpp = (
        held_out_rmse(fit(training, TrainingSettings(algorithm))[0], training, held)
        for algorithm in ("bayes", "sgd", "als", "svdpp")
    )
    assert bayes <= myfm
    assert svdpp <= sgd
    assert max(sgd, als) < 0.98 * surprise_svd


def test_bayes_stays_stable_where_one_pattern_explains_nearly_everything():
    data = Recommender.fit(*zip(*planted_ratings(), strict=True), tune=False).feedback
    with thread_pool(1) as pool:
        for seed in range(20, 32):
            most = data.select(np.random.default_rng(seed).random(len(data)) > 0.12)
            assert train_rating_model(most, TrainingSettings(seed=seed), pool, lambda _: None)[1][-1] < 0.5
