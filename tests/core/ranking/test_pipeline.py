"""Lists from a model with a learned scorer."""

from dataclasses import replace

import numpy as np
import pytest

from foldin_core.data.sparse_rows import SparseRows
from foldin_core.kernels.features import HIDDEN
from foldin_core.ranking.rules import after_dislikes
from foldin_core.signals.signal import Candidates
from foldin_core.training import train
from tests.core.ranking_data import dense, history, listed, planted, planted_model, shop, shop_model, with_copies
from tests.core.rating_data import rows
from tests.support.shop import DAY, END, ITEMS

NOW = END + 30 * DAY


def customer(*today):
    """Someone who bought from range 7 long ago, and these items a minute apart until now."""
    times = [*range(END - 300, END, 60), *range(NOW - 60 * (len(today) - 1), NOW + 1, 60)]
    return history([70, 71, 72, 73, 74, *today], times=times)


def ranked(model, own, n=10, at=NOW, **options):
    return model.recommend(model.fold_in(own), n, at=at, **{"exclude": own.items} | options)


def test_the_scorer_finds_the_next_item_far_better_than_the_base_score():
    model = shop_model()
    firsts = [
        np.mean([listed(each, customer(item, item + 1), 1, at=NOW) == [item + 2] for item in range(103, 400, 10)])
        for each in (model, model.with_scorer(None))
    ]
    assert firsts[0] > 0.8 > firsts[1] + 0.2


def test_the_order_of_a_visit_matters():
    model = shop_model()
    assert listed(model, customer(121, 255), 1, at=NOW) == [256]
    assert listed(model, customer(255, 121), 1, at=NOW) == [122]


def test_the_next_step_of_a_visit_leads_only_while_the_visit_lasts():
    during, after = (ranked(shop_model(), customer(255), ITEMS, at) for at in (NOW + 60, NOW + 20 * DAY))
    assert during.rows[:2].tolist() == [256, 257]
    assert during.scores[0] > 5 * after.scores[after.rows == 256]


def test_a_list_stands_still_within_a_pause_and_feedback_after_the_moment_has_only_just_come():
    lists = [ranked(shop_model(), customer(255), at=at) for at in (NOW, NOW + 299, NOW - 100 * DAY, -1)]
    np.testing.assert_equal(lists[1:], lists[:1] * 3)


@pytest.mark.parametrize("learned", [True, False])
def test_context_items_count_as_the_latest_feedback(learned):
    model, own = shop_model() if learned else shop_model().with_scorer(None), customer()
    profile = model.fold_in(own, rows(255, 255, -1), NOW)
    as_feedback = own.joined([own, history([255], strengths=model.reach.typical_strength, times=NOW)])
    np.testing.assert_equal(*(model.recommend(each, 10, at=NOW) for each in (profile, model.fold_in(as_feedback))))
    again = model.fold_in(own, rows(70), NOW)
    assert again.history.items[-1] == 70 and own.times[0] < END


def test_context_items_change_no_prediction():
    model, own = shop_model(rated=True), history([70, 71], [5, 1], times=END)
    plain, in_context = (model.fold_in(own, items, NOW) for items in (rows(), rows(255, 71)))
    np.testing.assert_equal(model.predict(plain, rows(3, 72)), model.predict(in_context, rows(3, 72)))
    assert in_context.history.ratings[in_context.history.items == 71] == 1


@pytest.mark.parametrize("rated", [True, False])
@pytest.mark.parametrize("share", [0.02, 0.3, 1])
def test_any_filter_fills_its_list_and_a_longer_list_extends_a_shorter_one(rated, share):
    model = with_copies(shop_model(rated), shop(rated), range(5, 400, 40))
    for user in range(20):
        own, allowed = shop(rated).history(user), np.random.default_rng(user).random(model.n_rows) < share
        *shorter, whole = (ranked(model, own, n, allowed=allowed) for n in (1, 10, 200, 1000))
        assert sorted(whole.rows) == np.setdiff1d(np.flatnonzero(allowed), own.items).tolist()
        assert (np.diff(whole.scores) <= 0).all()
        for each in shorter:
            np.testing.assert_equal(each[:2], [column[: len(each.rows)] for column in whole[:2]])


def test_a_candidate_keeps_its_score_whatever_the_others_are():
    model = shop_model()
    whole = ranked(model, customer(255))
    few = ranked(model, customer(255), allowed=np.isin(np.arange(ITEMS), whole.rows[[2, 7]]))
    assert few.scores == pytest.approx(whole.scores[[2, 7]], rel=1e-5)


def test_a_new_item_reaches_its_audience_among_the_learned_scores():
    model = with_copies(shop_model(), shop(), [256])
    assert ITEMS in listed(model, history([254, 255], times=NOW), at=NOW)
    assert ITEMS not in listed(model, history([121, 122], times=NOW), at=NOW)


def test_the_scorer_and_the_features_match_plain_numpy():
    model, own = shop_model(), shop().history(3)
    pipeline, scorer = model.pipeline, model.scorer
    context, query = pipeline.read(model.fold_in(own), NOW)
    with Candidates(ITEMS, None, own.items) as candidates:
        pipeline.retrieve(context, query, candidates, None, own.items)
        features, chosen = pipeline.describe(context, candidates), candidates.rows
    named, items = dict(zip(pipeline.features, features, strict=True)), context.history.items
    transitions, successor = model.signals["transitions"], model.signals["successor"]
    for name, table, view in (("links all", model.reach.links, 0), ("backwards long", transitions.backwards, 3)):
        assert named[name] ** 2 == pytest.approx(context.views[view] @ dense(table, ITEMS)[items][:, chosen], abs=1e-3)
    wanted = (context.views[1:4] @ successor.inputs[items]).ravel() @ successor.mix
    assert named["successor"] == pytest.approx((successor.outputs @ wanted + successor.biases)[chosen], abs=0.05)
    inputs = features.T.clip(*scorer.limits).astype(np.float64)
    hidden = np.maximum(inputs @ scorer.first_layer[:-1] + scorer.first_layer[-1], 0)
    logits = hidden @ scorer.last_layer[:HIDDEN] + inputs @ scorer.last_layer[HIDDEN:-1] + scorer.last_layer[-1]
    assert scorer.score(features) == pytest.approx(np.exp(logits), rel=1e-3)


def test_a_scorer_of_other_features_is_left_out():
    model = shop_model()
    assert model.with_scorer(replace(model.scorer, features=model.scorer.features[::-1])).scorer is None


@pytest.mark.parametrize("model", [shop_model, planted_model], ids=["learned", "base"])
@pytest.mark.parametrize("liked_neighbours", [False, True])
def test_a_dislike_does_not_raise_its_nearest_items(model, liked_neighbours):
    model, rng, raised = model(True), np.random.default_rng(0), []
    for hated in rng.permutation(np.arange(10, 200))[:60].tolist():
        nearest = model.similar_items(hated, 5)[0].tolist()
        liked = nearest[3:] if liked_neighbours else rng.permutation(np.arange(200, 240))[:2].tolist()
        before = ranked(model, history(liked, 5, times=NOW), 400, exclude=rows(*liked, hated))
        after = ranked(model, history([*liked, hated], [5] * len(liked) + [1], times=NOW), 400)
        for item in set(nearest[:3]) - set(liked):
            was, now = (each.rows.tolist().index(item) for each in (before, after))
            # Where a whole range sinks, its items may change places among themselves.
            raised.append(after.scores[now] > before.scores[was] if liked_neighbours else now < was)
    assert np.mean(raised) < 0.03


def test_a_dislike_spares_a_linked_item_that_those_who_share_the_dislike_like():
    model = planted_model()
    reach = model.fold_in(history([6], 1)).reach
    ratings = np.array(
        [model.predict(model.fold_in(history([6], r)), np.arange(240, dtype=np.int32))[0] for r in (1, 5)]
    )
    opposed, alike = (ratings[1] - ratings[0]).argsort()[[0, -2]].tolist()
    links = SparseRows(np.where(np.arange(241) > 6, 2, 0), rows(opposed, alike), np.full(2, 0.05, np.float32))
    with Candidates(model.n_rows, None, rows()) as candidates:
        candidates.add_first(rows(opposed, alike), 2)
        left = after_dislikes(reach, links, model.trained, candidates)
    assert left[0] > 3 * left[1] and left[1] < 0.01


@pytest.mark.parametrize("learned", [True, False])
def test_an_item_bought_every_week_comes_first_when_it_may_be_shown(learned):
    model, own = shop_model() if learned else shop_model().with_scorer(None), customer()
    weekly = history([333], strengths=3.5, times=NOW - 7 * DAY)
    weekly = weekly._replace(first_times=weekly.times - 77 * DAY, events=12 * weekly.events)
    own = own.joined([own, weekly])
    assert model.recommend(model.fold_in(own), 10, at=NOW).rows[0] == 333
    assert 333 not in listed(model, own, ITEMS, at=NOW)


def test_a_click_on_a_staple_keeps_it_near_the_top():
    model, places = shop_model(), []
    for own in map(shop().history, range(50)):
        at, had = int(own.times.max()) + 10 * DAY, np.isin(np.arange(ITEMS), own.items)
        staple = ranked(model, own, 1, at, allowed=had, exclude=rows()).rows[0]
        is_staple = own.items == staple
        clicked = own._replace(times=np.where(is_staple, at, own.times), events=own.events + is_staple)
        after = ranked(model, clicked, ITEMS, at, allowed=had, exclude=rows()).rows.tolist()
        places.append(after.index(staple) / len(after))
    assert np.mean(places) < 0.3


@pytest.mark.parametrize(("days_between", "days_since"), [(7, 35), (30, 150)])
def test_a_habit_that_was_given_up_does_not_lead(days_between, days_since):
    model, old = shop_model().with_scorer(None), history([333], times=END)
    old = old._replace(first_times=old.times - 7 * days_between * DAY, events=8 * old.events)
    profile = model.fold_in(old.joined([old, customer()]))
    firsts = [model.recommend(profile, 1, at=END + days * DAY).rows[0] for days in (days_between, days_since)]
    assert firsts[0] == 333 != firsts[1]


@pytest.mark.parametrize("liked", [[], [254, 256]])
def test_a_disliked_item_comes_last_even_when_it_may_be_shown(liked):
    own = history([*liked, 255], [5] * len(liked) + [1], times=NOW)
    found = ranked(shop_model(rated=True), own, ITEMS, exclude=rows())
    assert found.rows[-1] == 255 and (np.diff(found.scores) <= 0).all()


def test_a_newcomer_with_dislikes_gets_every_new_item_once_on_a_site_without_a_scorer():
    data = planted().part(0, 12)
    model = with_copies(train(data), data, np.unique(data.items)[:30].tolist())
    for item in range(40):
        own = history([item, item + 40, item + 80], [5, 1, 1], times=NOW)
        allowed = np.random.default_rng(item).random(model.n_rows) < 0.2
        assert (
            sorted(ranked(model, own, 1000, allowed=allowed).rows)
            == np.setdiff1d(allowed.nonzero(), own.items).tolist()
        )


def test_only_items_tied_to_the_history_are_called_personal_and_have_a_reason():
    model, own = shop_model(), history([255], times=NOW)
    found = ranked(model, own, 30)
    reasons = model.explain(model.fold_in(own), found.rows, found.scores, at=NOW)
    assert found.rows[:2].tolist() == [256, 257] and found.personal[:2].all()
    assert not ranked(model, own, allowed=np.arange(ITEMS) < 3).personal.all()
    for personal, score, (items, weights) in zip(found.personal, found.scores, reasons, strict=True):
        assert items.tolist() == [255] * int(personal)
        assert ((weights >= 0.1 * score) & (weights <= score)).all()


def test_a_reason_is_a_liked_item_with_a_real_share():
    model, given = shop_model(rated=True), 0
    for user in range(100):
        own = shop(rated=True).history(user)
        found = ranked(model, own)
        reasons = model.explain(model.fold_in(own), found.rows, found.scores, at=NOW)
        for score, (items, weights) in zip(found.scores, reasons, strict=True):
            assert np.isin(items, own.items[own.ratings >= 4]).all()
            assert (weights >= 0.099 * score).all() and weights.sum() <= 1.001 * score
            given += len(items) > 0
    assert given > 500
