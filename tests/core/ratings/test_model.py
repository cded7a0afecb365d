"""One suite for the models of all four trainers."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from foldin_core.data.recent import recent_part
from foldin_core.kernels.algebra import dot
from foldin_core.ratings.model import BASES, NOISE_BELIEF, NewRatingItems
from foldin_core.settings import TrainingSettings
from tests.core.rating_data import (
    NAN,
    VARIANTS,
    fit,
    from_dense,
    history_of,
    planted,
    planted_matrix,
    rows,
    variant_name,
)

EVERY_ITEM = np.arange(120, dtype=np.int32)


@pytest.fixture(params=VARIANTS, ids=variant_name)
def trained(request):
    return planted(request.param)


@pytest.fixture
def model(trained):
    return trained[0]


def ratings_for(model, ratings, items=EVERY_ITEM):
    return model.predict(model.fold_in(history_of(ratings)), items).rating


def plain_posterior(model, history):
    """The mean, the covariance and the noise."""
    centre, constant, per_rating, free = model.user_prior.astype(float)
    free, items = free > 0, history.items
    z, w = model.item_vectors[items].astype(float), model.item_weights[items]
    y, blur = (history.ratings - model.offset) / model.deviation, w @ model.item_variances[items]
    m = centre
    if len(model.choice_effects):
        m = m + model.choice_saliences[items] @ model.choice_effects[items] / np.linalg.norm(
            model.choice_saliences[items]
        )
    curvature, weight = z.T * w @ z + model.doubt * np.diag(blur), model.noise_precision
    for _ in range(3 if model.doubt else 1):
        matrix = weight * curvature + np.diag(constant + per_rating * len(items))
        covariance = np.zeros_like(matrix)
        covariance[np.ix_(free, free)] = np.linalg.inv(matrix[np.ix_(free, free)])
        x = m + weight * covariance @ (z.T @ (w * (y - z @ m)) - model.doubt * blur * m)
        error = w @ (y - z @ x) ** 2 + blur @ x**2 + free @ (np.diag(curvature) / np.diag(matrix))
        weight = (NOISE_BELIEF + len(items)) / (NOISE_BELIEF / model.noise_precision + error)
    return x, covariance, 1 / weight


def test_fold_in_and_intervals_match_the_plain_posterior(trained):
    model, training, _ = trained
    x, covariance, noise = plain_posterior(model, training.history(0))
    z = model.item_vectors
    rating = (model.offset + model.deviation * z @ x).clip(model.low, model.high)
    variance = noise / model.item_weights + np.einsum("if,fg,ig->i", z, covariance, z) + model.item_variances @ x**2
    margin = 1.645 * model.deviation * np.sqrt(variance)
    predictions = model.predict(model.fold_in(training.history(0)), EVERY_ITEM)
    expected = np.clip([rating, rating - margin, rating + margin], model.low, model.high)
    assert_allclose(predictions[:3], expected, atol=2e-4)


def test_intervals_cover_about_nine_ratings_in_ten(trained):
    model, training, held = trained
    covered = []
    for user in range(held.n_users):
        actual = held.history(user)
        predictions = model.predict(model.fold_in(training.history(user)), actual.items)
        covered += list((predictions.low <= actual.ratings) & (actual.ratings <= predictions.high))
    assert 0.86 < np.mean(covered) < 0.95


def test_one_rating_is_personal_and_leaves_the_items_unchanged(model):
    before = model.item_vectors.copy()
    predictions = model.predict(model.fold_in(history_of({0: 5})), EVERY_ITEM)
    assert {BASES[basis] for basis in predictions.basis} == {"personal"}
    gain = predictions.rating - ratings_for(model, {})
    assert gain[::2].mean() > gain[1::2].mean() + 0.1
    assert_array_equal(model.item_vectors, before)


def test_a_low_rating_lowers_similar_items_against_a_high_one(model):
    assert (ratings_for(model, {0: 1})[::2] < ratings_for(model, {0: 5})[::2]).all()


def test_the_order_of_a_history_and_unknown_items_change_nothing(model):
    expected = ratings_for(model, {3: 5, 8: 1, 40: 2.5, 41: 4})
    assert_array_equal(ratings_for(model, {41: 4, 120: 1, 8: 1, -1: 5, 3: 5, 40: 2.5}), expected)


def test_a_pair_has_one_rating_singly_in_a_batch_and_by_dot(model):
    profile = model.fold_in(history_of({3: 5, 8: 1}))
    batch = model.predict(profile, EVERY_ITEM).rating
    assert_array_equal([model.predict(profile, rows(item)).rating[0] for item in EVERY_ITEM], batch)
    by_dot = np.array([dot(vector, profile.vector) for vector in model.item_vectors], np.float32)
    assert_array_equal(by_dot.clip(model.low, model.high), batch)


def test_unknown_users_and_items_get_labelled_fallbacks(model):
    stranger = model.predict(model.fold_in(history_of({})), rows(0, -1))
    critic = model.predict(model.fold_in(history_of(dict.fromkeys(range(20), 1))), rows(-1))
    assert [BASES[basis] for basis in (*stranger.basis, *critic.basis)] == [
        "item_average",
        "global_average",
        "user_average",
    ]
    assert stranger.rating[1] == pytest.approx(model.mean)
    assert critic.rating[0] < model.mean - 1


def test_embeddings_redo_the_prediction(model):
    profile = model.fold_in(history_of({3: 4, 8: 2}))
    (p, user_bias), (q, item_bias) = model.user_embedding(profile), model.item_embedding(7)
    assert len(p) == len(q) == 30
    expected = model.predict(profile, rows(7)).rating[0]
    assert model.offset + user_bias + item_bias + p @ q == pytest.approx(expected, abs=1e-4)


def test_a_model_without_biases_is_a_plain_product():
    model = planted(TrainingSettings("sgd", biases=False))[0]
    profile = model.fold_in(history_of({3: 4}))
    assert (model.offset, model.user_embedding(profile)[1], model.item_embedding(7)[1]) == (0, 0, 0)


def test_contributions_add_up_to_the_distance_from_a_stranger(model):
    history = recent_part(history_of({9: 1, 0: 5, 500: 3, 2: 5, 30: NAN}), model.n_items)
    profile, targets = model.fold_in(history), rows(4, 5, 6)
    contributions = model.contributions(history, profile, targets)
    distance = model.item_vectors[targets] @ (profile.vector - model.fold_in(history_of({})).vector)
    assert_allclose(contributions.sum(axis=1), distance, atol=1e-4)
    assert (contributions[0, history.ratings == 5] > 0).all()


def test_only_svdpp_reads_events(trained):
    model = trained[0]
    moved = (ratings_for(model, {0: 4, 1: NAN}) != ratings_for(model, {0: 4})).any()
    assert moved == (len(model.choice_effects) > 0 and not model.doubt)


def test_a_new_item_is_predicted_from_its_raters(trained):
    model, training, _ = trained
    profiles = [model.fold_in(training.history(user)) for user in range(42)]
    liked_by_even = np.array([4.5, 2] * 19 + [NAN, NAN], np.float32)
    nobody = model.fold_in_item([], liked_by_even[:0])
    new = NewRatingItems.stack(model, [nobody, model.fold_in_item(profiles[:40], liked_by_even)])
    even, odd = (model.predict(profile, rows(121, 120, -1), new) for profile in profiles[40:])
    assert even.rating[0] - even.rating[2] > 0.5 > -0.5 > odd.rating[0] - odd.rating[2]
    assert even.rating[1] == even.rating[2]
    assert [BASES[basis] for basis in even.basis] == ["personal", "user_average", "user_average"]


def test_an_item_with_only_events_is_predicted_like_an_unknown_one():
    data = from_dense(planted_matrix(60, 30))
    data = replace(data, ratings=np.where(data.items == 4, NAN, data.ratings), strengths=np.ones(len(data), np.float32))
    model, _ = fit(data, TrainingSettings())
    for part in model.predict(model.fold_in(data.history(0)), rows(4, -1)):
        assert part[0] == pytest.approx(part[1], abs=1e-4)
