"""Questions from held-out feedback."""

import numpy as np

from foldin_core.training.holdout import split_by_time
from foldin_core.training.replay import replay, rewound
from tests.core.ranking_data import DAY, START, from_histories, history, shop


def test_nothing_from_the_held_out_time_reaches_training_and_no_question_sees_its_future():
    split = split_by_time(shop(), seed=0, questions=10_000)
    since = split.held.first_times.min()
    assert 0.08 < len(split.held) / len(shop()) < 0.12
    assert split.training.times.max() < since
    assert any(np.isin(asked.answers, asked.history.items).any() for asked in split.next)
    for asked in split.next:
        assert asked.history.times.max() <= asked.at >= since - 600
        assert np.isin(asked.answers, shop().history(asked.user).items).all()


def test_half_the_questions_of_an_order_see_part_of_it_and_half_none():
    data = from_histories([history(range(9), times=[START] + [START + DAY] * 8)] * 200, 9)
    questions = replay(data, data, START + DAY, 10_000, seed=0)
    carts = [asked for asked in questions if len(asked.history.items) > 1]
    assert sum(asked.weight for asked in questions) == 1600
    assert 700 < len(carts) < 900
    assert all(sorted([*asked.history.items, *asked.answers]) == list(range(9)) for asked in questions)
    assert np.bincount(np.concatenate([asked.answers for asked in carts]))[1:].std() < 30


def test_only_liked_items_are_asked_for():
    data = from_histories([history([0, 1, 2], [3, 1, 5], times=START + DAY * np.arange(3))], 3)
    (asked,) = replay(data, data, START + DAY, 10, seed=0)
    assert (asked.history.items.tolist(), asked.answers.tolist(), asked.at) == ([0, 1], [2], START + 2 * DAY)


def test_a_repeated_item_is_rewound_to_its_earlier_events():
    weekly = history([0], strengths=3, times=START + 70 * DAY)
    weekly = weekly._replace(first_times=weekly.times - 70 * DAY, events=11 * weekly.events)
    earlier = rewound(from_histories([weekly], 1), START + 30 * DAY)
    assert (earlier.events.tolist(), earlier.times.tolist()) == ([5], [START + 28 * DAY])
    assert 1 < earlier.strengths[0] < 3


def test_a_rating_that_came_after_an_items_events_is_not_known_before_its_time():
    own = history([0, 1, 2], [1, np.nan, np.nan], strengths=1, times=START + DAY * np.array([9, 1, 10]))
    data = from_histories([own._replace(first_times=(START + DAY * np.array([0, 1, 10])).astype(np.uint32))], 3)
    assert np.isnan(rewound(data, START + 5 * DAY).ratings).all()
    ratings = {asked.at: asked.history.ratings[0] for asked in replay(data, data, START + DAY, 10, seed=0)}
    assert np.isnan(ratings[START + DAY]) and ratings[START + 10 * DAY] == 1


def test_a_huge_history_sets_few_questions_and_each_holds_only_its_latest_part():
    data = from_histories([history(range(30_000), times=START + 600 * np.arange(30_000))], 30_000)
    questions = replay(data, data, START + 600 * 27_000, 20_000, seed=0)
    assert len(questions) == 20 and {len(asked.history.items) for asked in questions} == {1000}
