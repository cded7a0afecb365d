"""What a model makes of timestamps, real and not."""

import numpy as np
import pytest

from benchmarks.accuracy import score_lists
from foldin_core.signals.trend import Clock
from foldin_core.training import train
from tests.core.ranking_data import (
    DAY,
    START,
    from_histories,
    history,
    listed,
    planted,
    planted_model,
    shop_model,
    with_times,
)


def lists(data):
    model = train(data, tune=False, threads=1)
    return [listed(model, data.history(user), strategy=kind) for user in range(30) for kind in ("best", "trending")]


def old_hit_and_new_hit(*others):
    """Item 0 had 300 users long ago, item 1 has 40 now, and item 2 has had a few all along."""
    old = [history([0], times=START + day * DAY) for day in range(300)]
    steady = [history([2], times=START + day * DAY) for day in range(0, 400, 10)]
    new = [history([1], times=START + 400 * DAY + hour * 3600) for hour in range(40)]
    return from_histories([*old, *steady, *new, *others], n_items=4)


def test_trending_follows_recent_users_and_popular_all_of_them():
    model = train(old_hit_and_new_hit())
    assert listed(model, history([]), 1, strategy="popular") == [0]
    assert listed(model, history([]), 1, strategy="trending") == listed(model, history([]), 1) == [1]


@pytest.mark.parametrize("stray", [1, START + 9000 * DAY])
def test_one_stray_or_fresh_timestamp_does_not_flatten_the_rest(stray):
    plain, strayed = (train(old_hit_and_new_hit(*others)) for others in ([], [history([3], times=stray)]))
    assert strayed.trained.recent[:3] == pytest.approx(plain.trained.recent[:3], rel=0.1, abs=0.01)


def test_thousands_of_events_from_one_visitor_do_not_trend():
    model = train(old_hit_and_new_hit(history([3], strengths=5000, times=START + 402 * DAY)))
    assert listed(model, history([]), 1, strategy="trending") == [1]
    assert model.trained.recent[3] <= 1


@pytest.mark.parametrize("arrival", ["at random", "user by user", "item by item", "a few fresh rows"])
def test_times_that_only_record_a_bulk_load_change_nothing(arrival):
    data = planted(rated=False)
    draws = np.random.default_rng(0).random(len(data))
    times = {
        "at random": START + 5 * draws,
        "user by user": START + np.linspace(0, 1800, len(data)),
        "item by item": START + 10 * data.items,
        "a few fresh rows": np.where(draws < 0.01, START + draws * 900 * DAY, 0),
    }[arrival]
    assert lists(with_times(data, times)) == lists(with_times(data, 0))


def test_a_bulk_load_is_equally_old_once_real_traffic_has_followed():
    bulk, traffic = START + np.arange(900), START + DAY * np.arange(1, 101)
    times = np.concatenate(([0], bulk, traffic)).astype(np.uint32)
    weights = Clock.of(from_histories([history(range(len(times)), times=times)], len(times))).decay(0.1)(times)
    assert weights[:901] == pytest.approx(0.5, abs=0.02)
    assert weights[-1] == 1


def test_items_that_only_vary_by_chance_get_no_trend():
    steady, lively = (planted_model(False, trending).trained for trending in (False, True))
    assert steady.trend.rise(steady.counts, steady.recent).std() < 0.1
    assert lively.trend.rise(lively.counts, lively.recent).std() > 0.5


def test_real_times_make_tomorrows_lists_better():
    data = planted(rated=False, trending=True)
    later = data.times > np.quantile(data.times, 0.9)
    past, future = data.select(~later), data.select(later)
    timed, untimed = (train(each, tune=False, threads=1) for each in (past, with_times(past, 0)))
    assert score_lists(timed, past, future) > 1.3 * score_lists(untimed, past, future)
    assert score_lists(timed, past, future) > score_lists(timed, past, future, "trending")


def advanced(model, users, items, rating=np.nan):
    users, items = (np.array(each, np.int32) for each in np.broadcast_arrays(users, items))
    return model.advanced(users, history(items, rating, times=model.trained.trend.until + 3600))


def test_fresh_users_raise_an_item_without_a_retrain():
    model = shop_model()
    moved = advanced(model, range(150), 333)
    assert listed(moved, history([]), 1, strategy="trending") == [333]
    assert 333 in listed(moved, history([]), 4) and 333 not in listed(model, history([]))
    np.testing.assert_equal(moved.similar_items(333, 5), model.similar_items(333, 5))


def test_where_trends_matter_the_scorer_follows_fresh_ones():
    data = planted(rated=False, trending=True)
    model = train(data, threads=1)
    item = int(model.trained.recent.argmin())
    before, after = (
        sum(item in listed(each, data.history(user)) for user in range(200))
        for each in (model, advanced(model, range(30), item))
    )
    assert model.scorer and after > before + 10


def test_fresh_dislikes_make_no_trend():
    model = shop_model(rated=True)
    assert advanced(model, range(50), 333, rating=1) is model is not advanced(model, range(50), 333, rating=5)


def test_one_visitor_moves_no_trend_and_a_few_who_touch_everything_count_for_little():
    model = shop_model()
    assert advanced(model, 7, range(400)) is model
    crawled = advanced(model, np.arange(5)[:, None].repeat(400, 1).ravel(), np.tile(range(400), 5))
    assert (crawled.trained.recent - model.trained.recent).max() < 1
