import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from foldin_core.ratings import cf as collaborative
from foldin_core.ratings.cf import NeighbourSettings, RatingMatrix
from foldin_core.ratings.model import BASES
from foldin_core.training.evaluation import neighbour_predictor, predict_held_out
from foldin_core.training.metrics import rmse
from tests.core.rating_data import NAN, TINY, from_dense, history_of, planted_matrix, rows, split

every_method = pytest.mark.parametrize("method", ["user_cf", "item_cf"])
every_similarity = pytest.mark.parametrize("similarity", ["cosine", "pearson", "euclidean"])
both_forms = pytest.mark.parametrize("plain", [False, True], ids=["default", "plain"])


def matrix_of(dense):
    return RatingMatrix.build(from_dense(dense))


def dense_similarity(a, b, measure, deviation):
    """With a ``deviation``, the default form."""
    shared = ~np.isnan(a + b)
    a, b, count = a[shared], b[shared], shared.sum()
    if count < (2 if measure == "pearson" else 1):
        return 0
    if measure == "euclidean":
        similarity = 1 / (1 + np.linalg.norm(a - b) / (deviation * count**0.5 if deviation else 1))
    else:
        similarity = np.corrcoef(a, b)[0, 1] if measure == "pearson" else a @ b / np.sqrt((a @ a) * (b @ b))
    return similarity * count / (count + 100) if deviation else similarity


def dense_prediction(dense, matrix, user, item, settings):
    baselines = np.zeros_like(dense)
    if not settings.plain:
        baselines = matrix.user_biases[:, None] + matrix.item_baselines.astype(float)
        own = dense[user] - matrix.item_baselines
        baselines[user] = matrix.item_baselines + np.nansum(own) / (np.isfinite(own).sum() + 3)
    residuals, subject, column = dense - baselines, user, item
    if settings.method == "item_cf":
        residuals, subject, column = residuals.T, item, user
    deviation = None if settings.plain else matrix.deviation
    votes = [
        (dense_similarity(residuals[subject], other, settings.similarity, deviation), other[column])
        for other in residuals
        if not np.isnan(other[column])
    ]
    weights, values = np.array(sorted(vote for vote in votes if vote[0] > 0)[-settings.neighbors :]).T
    return baselines[user, item] + weights @ values / (weights.sum() + (0 if settings.plain else 0.25))


@every_method
@every_similarity
@both_forms
def test_predictions_match_the_formula_on_a_dense_matrix(method, similarity, plain):
    dense = planted_matrix(50, 40, density=0.6)
    matrix, settings = matrix_of(dense), NeighbourSettings(method, similarity, 4, plain)
    unseen = np.flatnonzero(np.isnan(dense[7])).astype(np.int32)
    ratings, basis = matrix.predict(from_dense(dense).history(7), unseen, settings, user=7)
    assert_allclose(ratings, [dense_prediction(dense, matrix, 7, item, settings) for item in unseen], atol=1e-4)
    assert {BASES[each] for each in basis} == {"personal"}


@every_method
@both_forms
def test_a_list_and_a_prediction_agree_in_any_order_of_the_history(method, plain):
    matrix, settings = matrix_of(planted_matrix(60, 50, density=0.1)), NeighbourSettings(method, plain=plain)
    order_by, listed = matrix.score_all(history_of({1: 5, 2: 1, 30: 4}), settings)
    shuffled = history_of({30: 4, 77: 2, 2: 1, -1: 3, 5: NAN, 1: 5})
    ratings, basis = matrix.predict(shuffled, np.arange(50, dtype=np.int32), settings)
    spoken = basis == BASES.index("personal")
    assert 0 < spoken.sum() < 50
    assert_array_equal(listed, np.where(spoken, ratings, NAN))
    assert_array_equal(np.isnan(order_by), ~spoken)


@every_similarity
def test_fifty_agreeing_items_outweigh_one(similarity):
    tastes = [5, 1] * 25
    dense = [[*tastes, 5, NAN], [5, *[NAN] * 50, 5], [*tastes[::-1], NAN, NAN]]
    history = history_of(dict(enumerate(tastes)))
    order_by, _ = matrix_of(dense).score_all(history, NeighbourSettings("user_cf", similarity))
    assert order_by[50] > np.nan_to_num(order_by[51])


@every_method
@every_similarity
@both_forms
@pytest.mark.parametrize("dense", [[[3, 3, 3], [3, 3, 3]], [[0, 0, 0], [1, 4, 2]], [[NAN] * 3], [[4, NAN, NAN]]])
def test_constant_raters_and_empty_data_give_finite_answers(method, similarity, plain, dense):
    matrix, settings = matrix_of(dense), NeighbourSettings(method, similarity, plain=plain)
    for history in (history_of({0: 3, 1: 3}), history_of({})):
        assert np.isfinite(matrix.predict(history, rows(2, -1, 9), settings)[0]).all()
        assert np.isfinite(matrix.explain(history, rows(2, -1, 9), settings)).all()
        assert not np.isinf(matrix.score_all(history, settings)).any()


@every_method
@both_forms
def test_likes_and_dislikes_as_one_and_minus_one(method, plain):
    matrix = matrix_of(np.sign(planted_matrix(80, 20, density=0.7) - 3.2))
    history = history_of({0: 1, 1: -1, 2: 1, 3: -1})
    order_by, ratings = matrix.score_all(history, NeighbourSettings(method, plain=plain))
    assert ratings[4::2].mean() > 0.2 > -0.2 > ratings[5::2].mean()
    assert order_by[4::2].min() > order_by[5::2].max()


def test_the_tiny_matrix_by_hand():
    settings = NeighbourSettings("user_cf", "cosine", plain=True)
    ratings, _ = matrix_of(TINY).predict(history_of({0: 4, 3: 2}), rows(1), settings, user=1)
    first, third = 22 / np.sqrt(20 * 26), 1
    assert ratings[0] == pytest.approx((first * 3 + third * 1) / (first + third))


def test_fallbacks_are_labelled():
    matrix, settings = matrix_of(TINY), NeighbourSettings("item_cf")
    stranger, basis = matrix.predict(history_of({}), rows(2, -1), settings)
    assert [BASES[each] for each in basis] == ["item_average", "global_average"]
    assert stranger[0] > stranger[1] == pytest.approx(np.nanmean(TINY))
    assert BASES[matrix.predict(history_of({0: 5}), rows(4), settings)[1][0]] == "user_average"


def test_the_askers_stale_row_is_not_a_neighbour():
    matrix, settings = matrix_of([[5, 1, 5], [5, 1, 2]]), NeighbourSettings("user_cf", plain=True)
    assert matrix.predict(history_of({0: 5, 1: 1}), rows(2), settings, user=0)[0][0] == 2


@every_method
def test_plain_explanations_add_up_to_the_prediction(method):
    matrix, settings = matrix_of(planted_matrix(60, 50)), NeighbourSettings(method, plain=True)
    history, targets = history_of({30: 4, 77: 2, 2: 1, 1: 5}), rows(4, 5)
    weights = matrix.explain(history, targets, settings)
    assert_allclose(weights.sum(axis=1), matrix.predict(history, targets, settings)[0], rtol=1e-5)
    assert not weights[:, 1].any()


@every_method
def test_explanations_name_the_items_behind_a_vote(method):
    dense = [[5, NAN, 5], [4, NAN, 5], [1, NAN, 1], [NAN, 5, NAN], [NAN, 1, NAN]]
    weights = matrix_of(dense).explain(history_of({1: 5, 0: 5}), rows(2), NeighbourSettings(method))
    assert weights[0, 1] > weights[0, 0] == 0


@every_method
def test_a_neighbourhood_of_a_large_matrix_is_nearly_as_accurate(method, monkeypatch):
    training, held = split(from_dense(planted_matrix()))
    matrix = RatingMatrix.build(training)
    predictor = neighbour_predictor(matrix, NeighbourSettings(method))
    whole = rmse(predict_held_out(predictor, training, held), held.ratings)
    monkeypatch.setattr(collaborative, "NEIGHBOURHOOD_RATINGS", len(training) // 2)
    assert len(matrix.neighbourhood(training.history(0).items, 0)[0].values) < 0.51 * len(training)
    assert whole < 0.55
    assert rmse(predict_held_out(predictor, training, held), held.ratings) < 1.1 * whole
    assert BASES[matrix.predict(history_of({}), rows(0), NeighbourSettings(method))[1][0]] == "item_average"


def test_a_long_history_is_cut_to_its_latest_ratings(monkeypatch):
    monkeypatch.setattr(collaborative, "HISTORY_RATINGS", 2)
    matrix, settings = matrix_of(planted_matrix(60, 50)), NeighbourSettings("item_cf")
    history = history_of({9: 5, 1: 5, 2: 1, 3: NAN})._replace(times=np.array([30, 10, 20, 40], np.uint32))
    assert_array_equal(matrix.score_all(history, settings), matrix.score_all(history_of({9: 5, 2: 1}), settings))


@pytest.mark.parametrize(("field", "value"), [("method", "knn"), ("similarity", "jaccard"), ("neighbors", 0)])
def test_a_bad_setting_is_refused_by_name(field, value):
    with pytest.raises(ValueError, match=f"^{field} "):
        NeighbourSettings(**{"method": "user_cf", field: value})
