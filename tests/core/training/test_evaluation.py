import json

import numpy as np
import pytest

from benchmarks.datasets import generate
from foldin_core.errors import TrainingError
from foldin_core.training import evaluation
from foldin_core.training.evaluation import evaluate
from tests.core.ranking_data import shop
from tests.core.rating_data import NAN, TINY, from_dense, planted_matrix

ALGORITHMS = ["rating (bayes)", "rating (sgd)", "rating (als)", "rating (svdpp)"]


def by_name(table):
    return {row["name"]: row for row in table}


@pytest.fixture(scope="module")
def events():
    return generate(4000, 150, 200, rated=False, tastes=8).interactions()


def test_every_method_is_scored_beside_the_baselines():
    shares = []
    table = by_name(evaluate(from_dense(planted_matrix(120, 60, density=0.5)), progress=shares.append))
    assert list(table) == ["mean", "popular", "trending", "best", *ALGORITHMS, "user_cf", "item_cf"]
    for name in [*ALGORITHMS, "user_cf", "item_cf"]:
        row = table[name]
        assert row["mae"] < row["rmse"] < 0.7 * table["mean"]["rmse"]
        assert row["ndcg"] > 1.3 * table["popular"]["ndcg"]
        assert 1 >= row["recall"] > table["popular"]["recall"]
        assert 1 >= row["coverage"] > 0.5
        assert row["seconds"] > 0
    assert table["best"]["rmse"] == table["rating (bayes)"]["rmse"]
    assert table["mean"]["ndcg"] is table["popular"]["rmse"] is None
    assert shares == sorted(shares)
    assert shares[-1] == 1
    assert json.loads(json.dumps(table, allow_nan=False)) == table


@pytest.mark.parametrize("split", ["random", "time"])
def test_events_alone_give_the_list_strategies(events, split):
    table = by_name(evaluate(events, split=split))
    assert list(table) == ["popular", "trending", "best"]
    assert table["best"]["ndcg"] > table["popular"]["ndcg"]
    assert table["best"]["rmse"] is None


def test_large_data_is_sampled_by_user(events, monkeypatch):
    trained_on, train = [], evaluation.train
    monkeypatch.setattr(evaluation, "_MOST_PAIRS", len(events) // 2)
    monkeypatch.setattr(
        evaluation, "train", lambda data, *rest, **more: trained_on.append(data) or train(data, *rest, **more)
    )
    evaluate(events)
    assert 0.35 < np.mean(np.diff(trained_on[0].offsets) > 0) < 0.65


def test_the_next_item_is_scored_whatever_the_split_if_there_are_times():
    random, by_time = ({row["name"]: row for row in evaluate(shop(), split=kind)} for kind in ("random", "time"))
    assert random["best"]["next_ndcg"] == by_time["best"]["next_ndcg"] > 5 * random["popular"]["next_ndcg"]
    assert random["best"]["next_coverage"] > 0.5 > random["popular"]["next_coverage"]
    assert {row["next_ndcg"] for row in evaluate(shop().untimed())} == {None}


def test_a_time_split_without_times_says_so(events):
    with pytest.raises(TrainingError, match="needs timestamps"):
        evaluate(events.untimed(), split="time")


@pytest.mark.parametrize(("dense", "cause"), [(TINY, "too little data"), ([[NAN]], "no ratings or events")])
def test_too_little_data_says_so(dense, cause):
    with pytest.raises(TrainingError, match=cause):
        evaluate(from_dense(dense))
