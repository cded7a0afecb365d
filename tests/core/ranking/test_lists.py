"""Lists, similar items and explanations from a trained model."""

from concurrent.futures import ThreadPoolExecutor
from functools import cache

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from foldin_core.arrays import NO_ROWS
from foldin_core.ranking.top_n import Bounds, Index, Query, Vectors, best_rows
from foldin_core.training import train
from tests.core.ranking_data import (
    TASTES,
    from_histories,
    history,
    listed,
    plain_scores,
    planted,
    planted_model,
    shop_model,
    with_copies,
)
from tests.core.rating_data import TINY, from_dense, planted_matrix, rows
from tests.support.shop import END

STRATEGIES = ("best", "rating", "trending", "popular")
ONES = np.ones(2, np.float32)
seeded = settings(derandomize=True, deadline=None, max_examples=150, database=None)


@cache
def model_with_new_items(rated):
    return with_copies(planted_model(rated, True), planted(rated, True), range(0, 240, 20))


def assert_best(found, scores, plain, eligible, n):
    tolerance = 1e-5 * max(float(np.abs(plain).max()), 1e-3)
    assert len(set(found.tolist())) == len(found)
    assert eligible[found].all()
    assert scores == pytest.approx(np.sort(plain[eligible])[::-1][:n], abs=tolerance)
    assert scores == pytest.approx(plain[found], abs=tolerance)
    assert np.lexsort((found, -scores)).tolist() == list(range(len(found)))


@seeded
@given(st.integers(0, 10**6), st.booleans(), st.sampled_from(STRATEGIES), st.sampled_from((0, 1, 3, 10, 40, 300)))
def test_a_list_is_the_top_of_a_plain_full_scoring(seed, rated, strategy, n):
    rng, model = np.random.default_rng(seed), model_with_new_items(rated or strategy == "rating")
    items = rng.permutation(model.n_rows)[: rng.choice((0, 1, 2, 10, 150))]
    ratings = rng.choice(rng.choice((1, 2, 3, 5, np.nan), 2), len(items))
    profile = model.fold_in(history(items, ratings, times=rng.integers(0, 5, len(items))))
    allowed = rng.random(model.n_rows) < rng.choice((0.02, 0.5, 1))
    exclude = np.append(items, rng.integers(-1, model.n_rows, 5)).astype(np.int32)
    ranked = model.recommend(profile, n, strategy=strategy, allowed=allowed, exclude=exclude)
    eligible = allowed & ~np.isin(np.arange(model.n_rows), exclude)
    assert_best(ranked.rows, ranked.scores, plain_scores(model, profile, strategy), eligible, n)


@pytest.mark.parametrize("share", [0.001, 1])
@pytest.mark.parametrize("spread", [1, 1e-3])
def test_a_large_index_is_exact_under_any_filter_even_where_codes_cannot_tell_items_apart(share, spread):
    rng = np.random.default_rng(0)
    exact = rng.standard_normal(16, np.float32) + np.float32(spread) * rng.standard_normal((30_000, 16), np.float32)
    vectors, ones, query = Vectors.coded(exact), np.ones(len(exact), np.float32), exact[0]
    index = Index(0, Bounds.scaled(vectors, ones, 0 * ones), vectors, exact)
    allowed = rng.random(len(exact)) < share
    found, scores = best_rows([index], planted_model().reach.links, Query(query), 10, allowed, NO_ROWS)
    assert_best(found, scores, exact.astype(np.float64) @ query, allowed, 10)


@pytest.mark.parametrize("diversity", [0, 0.5, 1])
@pytest.mark.parametrize("strategy", STRATEGIES)
def test_a_longer_list_extends_a_shorter_one(strategy, diversity):
    model, own = model_with_new_items(True), planted(True, True).history(3)
    lists = [listed(model, own, n, strategy=strategy, diversity=diversity) for n in (1, 10, 101, 1000)]
    assert all(lists[-1][: len(shorter)] == shorter for shorter in lists)
    assert sorted(lists[-1] + own.items.tolist()) == list(range(model.n_rows))


@pytest.mark.parametrize("rated", [True, False])
@pytest.mark.parametrize("taste", range(TASTES))
def test_each_planted_taste_gets_its_own_items(taste, rated):
    own = history(taste + TASTES * np.array([1, 3, 5, 8]), 5 if rated else np.nan)
    assert sum(item % TASTES == taste for item in listed(planted_model(rated), own)) >= 7


def test_someone_who_only_dislikes_a_taste_is_offered_none_of_it():
    assert not any(item % TASTES == 0 for item in listed(planted_model(), history([6, 12], 1)))


def test_diversity_brings_in_other_tastes_and_keeps_the_best_item_first():
    own = history([6, 12, 18, 24], 5)
    plain, varied = (listed(planted_model(), own, diversity=diversity) for diversity in (0, 0.9))
    assert varied[0] == plain[0]
    assert len({item % TASTES for item in varied}) > len({item % TASTES for item in plain}) + 1


@pytest.mark.parametrize("strategy", STRATEGIES)
@pytest.mark.parametrize("size", [1, 30])
def test_a_little_diversity_changes_little_and_a_lot_changes_much(strategy, size):
    model, own = shop_model(rated=True), history(range(255, 255 + size), 5, times=END)
    plain = listed(model, own, 100, strategy=strategy, at=END)
    little, lot = (
        [plain.index(item) for item in listed(model, own, strategy=strategy, at=END, diversity=diversity)]
        for diversity in (0.05, 0.95)
    )
    assert max(little) < 15 and max(lot) > 30


def test_a_pair_gets_one_predicted_rating_singly_in_a_batch_and_in_a_list():
    model = model_with_new_items(True)
    profile = model.fold_in(planted(True, True).history(5))
    for strategy in STRATEGIES:
        ranked = model.recommend(profile, 1000, strategy=strategy)
        assert ranked.ratings.tolist() == model.predict(profile, ranked.rows).rating.tolist()
    assert ranked.ratings[0] == model.predict(profile, ranked.rows[:1]).rating[0]


def test_predictions_above_the_scale_are_ordered_by_their_unclipped_values():
    model = planted_model()
    ranked = model.recommend(model.fold_in(history(np.arange(100), 9)), 20, strategy="rating")
    assert (ranked.ratings == model.rating.high).all()
    assert (np.diff(ranked.scores) < 0).all()


def test_the_tiny_matrix_offers_its_first_user_exactly_the_third_item():
    data = from_dense(TINY)
    assert listed(train(data), data.history(0)) == [2]


def test_a_model_without_ratings_lists_but_refuses_to_predict():
    model = planted_model(rated=False)
    profile = model.fold_in(history([1]))
    assert np.isnan(model.recommend(profile, 10).ratings).tolist() == [True] * 10
    with pytest.raises(ValueError, match="without ratings"):
        model.predict(profile, rows(0))


def test_a_mask_of_the_wrong_length_is_refused():
    with pytest.raises(ValueError, match="allowed has 3 entries"):
        listed(planted_model(), history([1]), allowed=np.ones(3, np.bool_))


def test_threads_get_the_same_lists_as_one_caller():
    model, histories = planted_model(), [planted().history(user) for user in range(200)]
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(lambda own: listed(model, own), histories)) == [listed(model, own) for own in histories]


@pytest.mark.parametrize("item", [0, 7, 50, 241])
def test_similar_items_share_a_taste_and_the_top_is_exact(item):
    model = model_with_new_items(False)
    found, scores = model.similar_items(item, 1000)
    assert sorted(found.tolist()) == [row for row in range(model.n_rows) if row != item]
    assert model.similar_items(item, 5)[0].tolist() == found[:5].tolist()
    assert np.abs(scores).max() <= 1
    tastes = np.append(np.arange(240), np.arange(0, 240, 20)) % TASTES
    assert (tastes[found[:5]] == tastes[item]).all()


def test_where_everyone_samples_everything_the_ratings_decide_lists_and_similar_items():
    model = train(from_dense(planted_matrix(density=0.5)))
    for item in range(4):
        assert (model.similar_items(item, 10)[0] % 2 == item % 2).all()
        assert all(row % 2 == item % 2 for row in listed(model, history([item, item + 2, item + 5], [5, 5, 1])))


def test_tied_items_are_similar_within_bounds_and_an_untouched_item_has_none():
    model = train(from_histories([history([0, 1, 2])] * 500, n_items=4))
    found, scores = model.similar_items(1, 10, exclude=rows(3))
    assert sorted(found.tolist()) == [0, 2]
    assert ((scores > 0.5) & (scores <= 1)).all()
    assert len(model.similar_items(3, 10)[0]) == len(model.similar_items(-1, 10)[0]) == 0


def test_an_explanation_names_history_items_of_the_same_taste_and_none_that_is_hidden():
    model = planted_model()
    profile = model.fold_in(history([6, 12, 7, 13, -1], 5))
    (first, weights), (second, _) = model.explain(profile, rows(18, 19), ONES, count=2)
    assert (sorted(first.tolist()), sorted(second.tolist())) == ([6, 12], [7, 13])
    assert weights[0] >= weights[1] > 0
    for strategy in STRATEGIES:
        reasons = model.explain(profile, rows(18, 12), ONES, strategy=strategy, allowed=np.arange(240) != 6)
        assert 6 not in reasons[0][0] and not {6, 12} & set(reasons[1][0].tolist())
        assert (len(reasons[0][0]) > 0) == (strategy in ("best", "rating"))
