"""Training a whole model: the scorer, the holdout, the gate, and data at the edges."""

import json
import os
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from benchmarks import accuracy
from benchmarks.datasets import generate, load
from foldin_core.errors import TrainingError
from foldin_core.settings import TrainingSettings
from foldin_core.training import train
from foldin_core.training.holdout import hold_out
from foldin_core.training.judging import judge
from foldin_core.training.metrics import mark, relevant_pairs
from tests.core.ranking_data import from_histories, history, listed, planted, planted_model, shop, shop_model
from tests.core.rating_data import rows

DATA = os.environ.get("FOLDIN_TEST_DATA")
needs_public_data = pytest.mark.skipif(not DATA, reason="FOLDIN_TEST_DATA is not set")

DEGENERATE = {
    "one rating": [history([1], 4)],
    "one event": [history([1])],
    "one user": [history([0, 1, 2], [1, 3, 5], times=[5, 9_000_000, 0])],
    "one item": [history([2], rating) for rating in (1, 2, 5)],
    "all ratings equal": [history([user % 3, 3], 3) for user in range(400)],
    "users without pairs": [history([]), history([0, 1], [0, 1]), history([])],
    "extreme strengths": [history([0, 1], strengths=[1e-30, 1e30])] * 3,
}


@pytest.mark.parametrize("case", DEGENERATE)
def test_degenerate_data_gives_finite_full_lists(case):
    model = train(from_histories(DEGENERATE[case], n_items=5))
    json.dumps(model.report, allow_nan=False)
    assert model.report["rejection"] is None
    for own in (history([]), history([4], 2), *DEGENERATE[case][:2]):
        profile = model.fold_in(own)
        ranked = model.recommend(profile, 10, diversity=0.5)
        assert sorted(ranked.rows.tolist()) == list(range(5))
        assert np.isfinite(ranked.scores).all()
        assert all(np.isfinite(weights).all() for _, weights in model.explain(profile, *ranked[:2]))


@pytest.mark.parametrize("own", [history([]), history([0], strengths=0), history([0], np.inf)])
def test_data_without_usable_feedback_is_refused(own):
    with pytest.raises(TrainingError):
        train(from_histories([own], n_items=2))


def test_any_thread_count_gives_the_same_model():
    data = generate(50_000, 1500, 400, trending=True).interactions()
    one, three = (train(data, TrainingSettings(epochs=3), threads=threads) for threads in (1, 3))
    assert one.report == three.report
    assert np.array_equal(one.scorer.first_layer, three.scorer.first_layer)
    assert np.array_equal(one.signals["successor"].inputs, three.signals["successor"].inputs)
    assert np.array_equal(one.reach.factors.vectors, three.reach.factors.vectors)
    assert all(map(np.array_equal, one.reach.links, three.reach.links))


@pytest.mark.parametrize(("low", "high"), [(-1, 1), (0, 100)])
def test_the_rating_scale_does_not_change_the_lists(low, high):
    data = replace(planted(), ratings=low + (planted().ratings - 1) * np.float32((high - low) / 4))
    rescaled = train(data, tune=False, threads=1)
    assert rescaled.report["holdout"]["ndcg"] == pytest.approx(planted_model().report["holdout"]["ndcg"], rel=0.01)


def test_only_the_ratios_of_event_weights_matter():
    data = planted(rated=False)
    strengths = np.random.default_rng(0).choice((1, 5), len(data)).astype(np.float32)
    small, large = (train(replace(data, strengths=strengths * scale), tune=False) for scale in (1, 1024))
    assert small.reach.links.values == pytest.approx(large.reach.links.values, abs=1e-5)


def test_progress_only_rises_to_one_and_raising_from_it_cancels():
    shares = []
    train(generate(4000, 300, 100).interactions(), progress=shares.append)
    assert (np.diff(shares) > -1e-9).all()
    assert shares[0] > 0 and shares[-1] == pytest.approx(1)

    def cancel(_):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        train(planted(), progress=cancel)


def test_without_times_the_scorer_beats_the_base_score_on_rows_that_it_never_saw():
    past, future = (part.interactions() for part in generate(30_000, 2500, 600, rated=False).split("random"))
    fixed, tuned = (accuracy.score_lists(train(past, tune=tune), past, future) for tune in (False, True))
    assert tuned > 1.03 * fixed


def test_a_retrain_keeps_the_scorer_until_the_data_has_grown_by_a_quarter_or_changed_in_kind():
    data, first = shop(), shop_model()
    again = train(data, previous=first)
    assert (first.report["tuned"], again.report["tuned"]) == (True, False)
    assert again.report["tuning"] == first.report["tuning"] == {"scorer": "learned", "pairs": len(data)}
    assert listed(again, data.history(0)) == listed(first, data.history(0))
    outgrown = replace(first, report={"tuning": {"pairs": int(len(data) / 1.3)}})
    assert train(data, previous=outgrown).report == first.report
    assert train(data, previous=outgrown, tune=False).scorer is first.scorer
    untimed = train(data.untimed(), previous=first)
    assert untimed.report["tuned"] and list(untimed.signals) == ["demand"]
    kept = train(data.untimed(), previous=first, tune=False)
    assert len(listed(kept, data.history(0))) == 10


@pytest.mark.parametrize("rated", [True, False])
@pytest.mark.parametrize("timed", [True, False])
def test_a_site_with_fifty_users_gets_the_base_score_and_sensible_lists(rated, timed):
    data = planted(rated).part(0, 50)
    model = train(data if timed else data.untimed(), tune=True)
    assert (model.report["tuning"]["scorer"], model.report["tuned"], model.report["rejection"]) == ("base", False, None)
    tastes = [
        np.array(listed(model, history([t, t + 6, t + 12], 5 if rated else np.nan), 5)) % 6 == t for t in range(6)
    ]
    assert np.mean(tastes) > 0.7


def test_a_scorer_that_the_base_score_beats_is_not_used(monkeypatch):
    good = shop_model().scorer
    upside_down = replace(good, last_layer=-good.last_layer)
    monkeypatch.setattr("foldin_core.training.training.learn_scorer", lambda *_: upside_down)
    model = train(shop())
    assert (model.scorer, model.signals, model.report["rejection"]) == (None, {}, None)


def test_a_good_model_passes_the_gate_with_figures_that_beat_the_baselines():
    report = planted_model(trending=True).report
    holdout = report["holdout"]
    assert (report["rejection"], holdout["split"]) == (None, "time")
    assert holdout["ndcg"] > holdout["popular_ndcg"] and holdout["rmse"] < holdout["mean_rmse"]
    assert holdout["next_ndcg"] > holdout["next_popular_ndcg"] and 0 < holdout["next_coverage"] <= 1


def test_the_gate_refuses_lists_worse_than_popularity():
    good = shop_model()
    upside_down = replace(good, scorer=replace(good.scorer, last_layer=-good.scorer.last_layer))
    assert "NDCG@10" in train(shop(), previous=upside_down).report["rejection"]


def test_the_gate_refuses_predictions_worse_than_the_mean():
    split = hold_out(planted(), 0, 1000, to_learn=False)
    model = train(split.training, tune=False)
    upside_down = replace(model, rating=replace(model.rating, item_vectors=-model.rating.item_vectors))
    assert judge(model, split)[1] is None
    assert "RMSE" in judge(upside_down, split)[1]


def test_data_with_no_tastes_passes_the_gate():
    assert train(generate(15_000, 1000, 300, rated=False, tastes=1).interactions()).report["rejection"] is None


def test_the_trial_of_large_data_takes_whole_users_and_only_their_items():
    data = generate(600_000, 30_000, 200_000, rated=False).interactions()
    split = hold_out(data, 0, 1000, to_learn=False)
    assert len(split.training) + len(split.held) == pytest.approx(300_000, rel=0.05)
    assert split.training.n_users == pytest.approx(15_000, rel=0.05)
    assert len(np.union1d(split.training.items, split.held.items)) == split.training.n_items < data.n_items


def test_ndcg_and_recall_count_only_liked_or_touched_items():
    training = from_histories([history([0, 1], [1, 5]), history([0], 3), history([])], n_items=6)
    held = from_histories([history([2, 3, 4], [4, 2, np.nan]), history([2], 1), history([2], 5)], n_items=6)
    relevant, users = relevant_pairs(training, held)
    ndcg, recall, items = mark([rows(3, 2)], [relevant.history(0).items])
    assert users.tolist() == [0]
    assert ndcg == pytest.approx([(1 / np.log2(3)) / (1 + 1 / np.log2(3))])
    assert (recall.tolist(), items) == ([0.5], 2)


@needs_public_data
@pytest.mark.parametrize(
    ("name", "rated", "sequel"),
    [
        ("ml-latest-small", ["260", "1196"], "1210"),
        ("movietweetings", ["0120737", "0167261"], "0167260"),
        ("goodbooks", ["1", "17"], "20"),
    ],
)
def test_loving_two_of_a_series_brings_the_third_and_hating_them_does_not(name, rated, sequel):
    dataset = load(Path(DATA), name)
    model, items = train(dataset.interactions()), dataset.item_ids.searchsorted(rated)
    loved, hated = (dataset.item_ids[listed(model, history(items, rating))] for rating in (model.rating.high, 1))
    assert sequel in loved and sequel not in hated
