"""Users and items that a model was not trained on."""

import numpy as np
import pytest

from foldin_core.data.events import event_strength
from foldin_core.data.recent import HISTORY_LIMIT, oldest_first, recent_part
from foldin_core.training import train
from tests.core.ranking_data import TASTES, from_histories, history, listed, planted, planted_model, with_copies
from tests.core.rating_data import rows


def answers(model, own):
    ranked = model.recommend(model.fold_in(own), 20)
    return [np.asarray(part).tolist() for part in ranked]


def test_one_rating_makes_the_next_list_personal_and_leaves_the_items_alone():
    model = planted_model()
    before = model.reach.factors.vectors.copy()
    cold, warm = (model.recommend(model.fold_in(own), 10) for own in (history([]), history([30], 5)))
    assert warm.personal.any() and not cold.personal.any()
    assert (warm.rows % TASTES == 0).sum() > (cold.rows % TASTES == 0).sum()
    assert np.array_equal(model.reach.factors.vectors, before)


@pytest.mark.parametrize("timed", [True, False])
def test_the_order_of_a_history_changes_nothing(timed):
    rng = np.random.default_rng(0)
    own = history(np.arange(80), rng.integers(1, 6, 80), rng.integers(0, 3, 80), rng.integers(1, 9, 80) * timed)
    assert answers(planted_model(), own.take(rng.permutation(80))) == answers(planted_model(), own)


def test_unknown_items_and_pairs_without_feedback_are_ignored():
    model = planted_model()
    padded = history([3, -1, 9, 240, -1, 5], [5, 1, 2, 4, 3, np.nan], strengths=0)
    assert answers(model, padded) == answers(model, history([3, 9], [5, 2]))
    assert not model.fold_in(history([-1, 999], 5)).personal


def test_a_long_history_is_cut_to_its_latest_items_and_its_latest_ratings():
    count = HISTORY_LIMIT + 200
    model = train(from_histories([history(np.arange(count), 1 + np.arange(count) % 5)] * 2, count))
    ratings = np.where(np.arange(count) < 50, 5, np.nan)
    profile = model.fold_in(history(np.arange(count), ratings, times=1 + np.arange(count)))
    assert profile.reach.items.tolist() == list(range(200, count))
    assert profile.rating.rated == 50
    untimed = history(np.arange(count), 4)
    assert answers(model, untimed.take(np.arange(count)[::-1])) == answers(model, untimed)


@pytest.mark.parametrize("rated_share", [0.05, 0.5, 1])
@pytest.mark.parametrize("count", [0, 40, 4000])
def test_the_recent_part_is_the_latest_items_and_ratings_that_can_be_used(count, rated_share):
    rng = np.random.default_rng(count)
    ratings = np.where(rng.random(count) < rated_share, 4, np.nan)
    own = history(rng.permutation(count) - 1, ratings, rng.integers(0, 2, count), rng.integers(0, 50, count))
    n_items, ordered = count - 5, own.take(oldest_first(own))
    assert (np.diff(ordered.times.astype(int)) >= 0).all()
    known, rated = (ordered.items >= 0) & (ordered.items < n_items), ~np.isnan(ordered.ratings)
    latest = [np.flatnonzero(known & kind)[-HISTORY_LIMIT:] for kind in (rated, rated | (ordered.strengths > 0))]
    np.testing.assert_equal(recent_part(own, n_items), ordered.take(np.union1d(*latest)))


def test_recent_items_count_for_more():
    items = [6, 12, 18, 24, 30, 36, 7, 13, 19, 25, 31, 37]
    forwards, backwards = (
        sum(item % TASTES == 1 for item in listed(planted_model(False), history(items, times=times)))
        for times in (np.arange(1, 13), np.arange(13, 1, -1))
    )
    assert forwards > backwards


def test_events_count_beside_ratings():
    mixed = history([6, 12, 7, 13, 19], [5, 5, np.nan, np.nan, np.nan])
    assert {item % TASTES for item in listed(planted_model(), mixed)} >= {0, 1}
    assert 1 not in {item % TASTES for item in listed(planted_model(), history([6, 12], 5), n=5)}


def test_event_strength_follows_the_weight_and_grows_slowly():
    one, heavy, repeated, valued = event_strength([1, 5, 1, 1], [1, 1, 300_000, 1], [1, 1, 300_000, 300_000])
    assert (one, heavy) == (1, 5)
    assert 1 < valued < repeated < 15


def test_a_play_count_of_300_000_does_not_swamp_a_history():
    plays = np.array([300_000, 2, 3, 1, 2, 3, 2])
    own = history([6, 7, 13, 19, 25, 31, 37], strengths=event_strength(1, plays, plays))
    assert sum(item % TASTES == 1 for item in listed(planted_model(rated=False), own)) >= 5


@pytest.mark.parametrize("rated", [True, False])
def test_a_new_item_goes_to_its_audience_and_changes_no_profile(rated):
    model = planted_model(rated)
    view = with_copies(model, planted(rated), [30])
    fan, stranger = (history(taste + TASTES * np.array([0, 2, 3, 4]), 5 if rated else np.nan) for taste in (0, 1))
    assert (view.n_items, view.n_rows, model.n_rows) == (240, 241, 240)
    assert 240 in listed(view, fan) and 240 not in listed(view, stranger)
    assert (view.similar_items(240, 10)[0] % TASTES == 30 % TASTES).all()
    with_new = history([*fan.items, 240], fan.ratings[0])
    assert np.array_equal(view.fold_in(with_new).reach.factors, model.fold_in(fan).reach.factors)
    assert view.with_new_items([]).n_rows == 240


def test_a_new_item_is_predicted_as_its_raters_rated_it():
    model = planted_model()
    profiles = [model.fold_in(planted().history(user)) for user in range(30)]
    columns = (history(np.arange(30), rating) for rating in (5, 1))
    view = model.with_new_items([model.fold_in_item(profiles, each, users=30) for each in columns])
    loved, hated = view.predict(model.fold_in(history([])), rows(240, 241)).rating
    assert loved > 4.3 and hated < 2


def test_one_rater_who_hates_everything_else_cannot_put_a_new_item_first():
    model = planted_model()
    attacker = model.fold_in(history(np.arange(100), 1))
    view = model.with_new_items([model.fold_in_item([attacker], history([0], 5), users=1)])
    queries = [model.fold_in(planted().history(user)) for user in range(100)]
    assert sum(240 in view.recommend(query, 3, strategy="rating").rows for query in queries) <= 5


def test_strong_events_put_a_new_item_no_further_than_a_retrain_does():
    def lists_with_it(model):
        queries = (model.fold_in(own) for own in users)
        return sum(
            240 in model.recommend(query, 10, exclude=own.items).rows for query, own in zip(queries, users, strict=True)
        )

    model, data = planted_model(False, trending=True), planted(False, trending=True)
    users = [data.history(user) for user in range(len(data.offsets) - 1)]
    strength, best_sellers = event_strength(5, 1, 1e15), np.sort(np.argsort(-model.trained.counts)[:10])
    guest = history([*best_sellers, 240], strengths=[*[1] * 10, strength], times=data.times.max())
    feedback = history([0] * 20, strengths=strength, times=data.times.max())
    view = model.with_new_items([model.fold_in_item([model.fold_in(guest)] * 20, feedback, users=20)])
    retrained = train(from_histories(users + [guest] * 20, 241), tune=False, threads=1)
    assert lists_with_it(view) <= lists_with_it(retrained)


def test_embeddings_redo_a_prediction_by_hand():
    model = with_copies(planted_model(), planted(), [6])
    profile = model.fold_in(history([1, 2, 3], [3, 4, 2]))
    user = model.user_embedding(profile)["rating"]
    for row in (9, 240):
        item = model.item_embedding(row)["rating"]
        by_hand = user["global_mean"] + user["bias"] + item["bias"] + np.dot(user["factors"], item["factors"])
        assert model.predict(profile, rows(row)).rating[0] == pytest.approx(by_hand, abs=1e-4)
