"""Training a whole model: the search, the holdout, the gate, and data at the edges."""

import json
import os
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import pytest

from benchmarks import accuracy
from benchmarks.datasets import generate, load
from foldin_core.data.threads import thread_pool
from foldin_core.errors import TrainingError
from foldin_core.settings import TrainingSettings
from foldin_core.training import train
from foldin_core.training.holdout import Trial, hold_out
from foldin_core.training.metrics import ndcg, recall, relevant_pairs
from foldin_core.tuning import Tuning
from tests.core.ranking_data import from_histories, history, listed, planted, planted_model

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


@cache
def searched():
    return train(planted(rated=False), threads=1)


@pytest.mark.parametrize("case", DEGENERATE)
def test_degenerate_data_gives_finite_full_lists(case):
    model = train(from_histories(DEGENERATE[case], n_items=5))
    json.dumps(model.report, allow_nan=False)
    assert model.report["rejection"] is None
    for own in (history([]), history([4], 2), *DEGENERATE[case][:2]):
        profile = model.fold_in(own)
        ranked = model.recommend(profile.query, 10, diversity=0.5)
        assert sorted(ranked.rows.tolist()) == list(range(5))
        assert np.isfinite(ranked.scores).all()
        assert all(np.isfinite(weights).all() for _, weights in model.explain(profile, ranked.rows))


@pytest.mark.parametrize("own", [history([]), history([0], strengths=0), history([0], np.inf)])
def test_data_without_usable_feedback_is_refused(own):
    with pytest.raises(TrainingError):
        train(from_histories([own], n_items=2))


def test_any_thread_count_gives_the_same_model():
    data = generate(50_000, 1500, 400, trending=True).interactions()
    one, three = (train(data, TrainingSettings(epochs=3), tune=False, threads=threads) for threads in (1, 3))
    assert one.report == three.report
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


def test_a_search_beats_the_fixed_settings_on_rows_that_it_never_saw():
    past, future = (part.interactions() for part in generate(30_000, 2500, 600, rated=False).split("random"))
    fixed, tuned = (accuracy.score_lists(train(past, tune=tune), past, future) for tune in (False, True))
    assert tuned > 1.03 * fixed


def test_a_retrain_reuses_the_tuning_until_the_data_has_grown_by_a_quarter():
    data, first = planted(rated=False), searched()
    tuning = Tuning.from_json(json.loads(json.dumps(first.report["tuning"])))
    again = train(data, tuning=tuning)
    assert (first.report["tuned"], again.report["tuned"]) == (True, False)
    assert again.report["holdout"] == first.report["holdout"]
    assert listed(again, data.history(0)) == listed(first, data.history(0))
    outgrown = replace(tuning, pairs=int(len(data) / 1.3))
    assert train(data, tuning=outgrown).report["tuning"] == first.report["tuning"]
    assert train(data, tuning=outgrown, tune=False).tuning == outgrown


def test_data_too_small_to_tell_is_neither_searched_nor_rejected():
    report = train(
        generate(900, 80, 60, rated=False, tastes=3).interactions(), tuning=Tuning(newcomer_prior=-5.0), tune=True
    ).report
    assert (report["tuned"], report["rejection"]) == (False, None)
    assert report["holdout"]["ndcg"] < report["holdout"]["popular_ndcg"]


def test_a_good_model_passes_the_gate_with_figures_that_beat_the_baselines():
    report = planted_model(trending=True).report
    holdout = report["holdout"]
    assert (report["rejection"], holdout["split"]) == (None, "time")
    assert holdout["ndcg"] > holdout["popular_ndcg"] and holdout["rmse"] < holdout["mean_rmse"]


def test_the_gate_refuses_lists_worse_than_popularity():
    upside_down = Tuning(prior=-5.0, newcomer_prior=-5.0)
    assert "NDCG@10" in train(planted(), tuning=upside_down, tune=False).report["rejection"]


def test_the_gate_refuses_predictions_worse_than_the_mean():
    with thread_pool(1) as pool:
        trial = Trial(hold_out(planted(), seed=0), TrainingSettings(), pool, lambda _: None)
        model = trial.fitter.model(Tuning(), lambda _: None)
    upside_down = replace(model, rating=replace(model.rating, item_vectors=-model.rating.item_vectors))
    assert trial.judge(model)[1] is None
    assert "RMSE" in trial.judge(upside_down)[1]


def test_data_with_no_tastes_passes_the_gate():
    assert train(generate(15_000, 1000, 300, rated=False, tastes=1).interactions()).report["rejection"] is None


def test_the_trial_of_large_data_takes_whole_users_and_only_their_items():
    data = generate(600_000, 30_000, 200_000, rated=False).interactions()
    split = hold_out(data, seed=0)
    assert len(split.training) + len(split.held) == pytest.approx(300_000, rel=0.05)
    assert split.training.n_users == pytest.approx(15_000, rel=0.05)
    assert len(np.union1d(split.training.items, split.held.items)) == split.training.n_items < data.n_items


def test_ndcg_and_recall_count_only_liked_or_touched_items():
    training = from_histories([history([0, 1], [1, 5]), history([0], 3), history([])], n_items=6)
    held = from_histories([history([2, 3, 4], [4, 2, np.nan]), history([2], 1), history([2], 5)], n_items=6)
    relevant, users = relevant_pairs(training, held)
    lists = np.array([[3, 2, -1]], np.int32)
    assert users.tolist() == [0]
    assert ndcg(lists, users, relevant) == pytest.approx([(1 / np.log2(3)) / (1 + 1 / np.log2(3))])
    assert recall(lists, users, relevant).tolist() == [0.5]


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
