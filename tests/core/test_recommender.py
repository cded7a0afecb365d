"""The library's front door, and its page in the docs."""

import doctest
import subprocess
import sys
from datetime import UTC, datetime

import numpy as np
import pytest

from foldin_core import ModelFormatError, Recommender
from tests.support.shop import DAY, END, shop_rows

USERS, ITEMS, RATINGS = ["a", "a", "b", "b", "c"], [10, 20, 10, 30, 20], [5, 3, 4, 1, 2]


def test_the_examples_in_the_docs_give_what_they_show(request, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    page = (request.config.rootpath / "docs" / "library.md").read_text().replace("```", "")
    result = doctest.DocTestRunner().run(doctest.DocTestParser().get_doctest(page, {}, "library.md", None, 0))
    assert result.attempted and not result.failed


def test_the_light_modules_do_not_import_numba():
    code = "import sys, foldin_core.settings, foldin_core.data.events; assert 'numba' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_a_known_user_and_their_folded_in_history_get_the_same_answers():
    recommender = Recommender.fit(USERS, ITEMS, RATINGS)
    visitor = recommender.fold_in(["20", 999, 10], [3, 1, 5])
    assert recommender.recommend(visitor) == recommender.recommend("a")
    assert [item for item, _ in recommender.recommend("a")] == [30]
    assert recommender.predict(visitor, "30") == recommender.predict("a", 30)
    with pytest.raises(ValueError, match="another recommender"):
        Recommender.fit(USERS, ITEMS).recommend(visitor)


def test_unknown_ids_get_labelled_fallbacks():
    recommender = Recommender.fit(USERS, ITEMS, RATINGS)
    bases = [recommender.predict(user, item).basis for user in ("a", "z") for item in (10, 99)]
    assert bases == ["personal", "user_average", "item_average", "global_average"]
    assert sorted(item for item, _ in recommender.recommend("z", exclude=[20, 99])) == [10, 30]
    assert recommender.similar_items(99) == []


def test_the_latest_rating_of_a_pair_wins_and_its_events_add_up():
    times = np.array(["2024-03-01", "2024-03-01", "2024-01-01", "NaT", "2024-02-01", "2024-02-01"], "datetime64[ns]")
    ratings, weights = [1, 2, 3, np.nan, np.nan, np.nan], [1, 1, 1, 1, 1, 5]
    feedback = Recommender.fit(np.array(["u"] * 6, object), [7] * 6, ratings, weights=weights, times=times).feedback
    assert feedback.ratings.tolist() == [2]
    assert feedback.strengths == pytest.approx([1 + np.log(2) + 5])
    assert feedback.times.tolist() == [1_709_251_200]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"users": USERS[:4]}, "equally long"),
        ({"users": [], "items": [], "ratings": []}, "not empty"),
        ({"users": [USERS]}, "users must be one-dimensional"),
        ({"users": ["a", "a", np.nan, "b", "c"]}, r"users\[2\] is nan"),
        ({"users": ["a", None, "a", "b", "c"]}, r"users\[1\] is None"),
        ({"items": np.array(ITEMS, float)}, "items must be integers or strings"),
        ({"ratings": [1, 2]}, "ratings must have one value for each of the 5 rows"),
        ({"ratings": [1, 2, np.inf, 4, 5]}, r"ratings\[2\] is inf"),
        ({"ratings": list("abcde")}, "ratings must be numbers"),
        ({"ratings": None, "weights": [1, 1, 1, 0, 1]}, r"weights\[3\] is 0"),
        ({"times": [1_700_000_000_000] * 5}, "not milliseconds"),
        ({"algorithm": "magic"}, "algorithm must be one of"),
    ],
)
def test_bad_input_is_refused_by_name(change, message):
    with pytest.raises(ValueError, match=message):
        Recommender.fit(**{"users": USERS, "items": ITEMS, "ratings": RATINGS} | change)


@pytest.mark.parametrize("option", [{"n": -1}, {"diversity": 2}, {"strategy": "similar"}, {"exclude": "ab"}])
def test_bad_list_options_are_refused_by_name(option):
    with pytest.raises(ValueError, match=f"{next(iter(option))} must be"):
        Recommender.fit(USERS, ITEMS).recommend("a", **option)


def test_a_saved_recommender_loads_unless_its_feedback_is_damaged(tmp_path):
    recommender = Recommender.fit(USERS, ITEMS, RATINGS)
    recommender.save(tmp_path)
    assert Recommender.load(tmp_path).recommend("c") == recommender.recommend("c")
    (tmp_path / "feedback.npz").write_bytes(b"PK\x03\x04")
    with pytest.raises(ModelFormatError, match="feedback"):
        Recommender.load(tmp_path)


def test_a_list_takes_a_moment_context_items_and_repeats(tmp_path):
    users, items, times = zip(*shop_rows(), strict=True)
    Recommender.fit(users, items, times=times).save(tmp_path)
    shop = Recommender.load(tmp_path)
    assert shop.recommend(1, items=[255, "unknown"])[0].item == shop.recommend("stranger", items=[255])[0].item == 256
    visitor = shop.fold_in([70, 71, 255], times=[END - DAY, END - DAY + 60, END])
    moments = END, np.datetime64(END, "s"), datetime.fromtimestamp(END, UTC)
    assert all(shop.recommend(visitor, at=at) == shop.recommend(visitor, at=END + 60) for at in moments)
    assert shop.recommend(visitor, at=END) != shop.recommend(visitor)
    staple = items[0]
    assert shop.recommend(0, include_seen=True)[0].item == staple not in dict(shop.recommend(0, 400))
    with pytest.raises(ValueError, match="at must be"):
        shop.recommend(1, at=1000 * END)
