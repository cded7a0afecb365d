import numpy as np
import pytest

from tests.support.site import eventually
from tests.support.tastes import plant

HISTORY = [("a1", 5, 1000), ("a2", 4, 2000), ("b3", 1, 3000), ("a4", 5, 4000)]


def rows(user, history=HISTORY):
    return [{"user_id": user, "item_id": i, "rating": r, "timestamp": t} for i, r, t in history]


def trained_only(items):
    return [item for item in items if item["item_id"][0] in "ab"]


def test_one_rating_makes_the_next_answers_personal_and_leaves_q_alone(server, user):
    q = server.get("/v1/items/a1/vector")
    assert {item["source"] for item in server.recommendations(user)} == {"popular"}
    assert server.prediction(user, "a2")["basis"] == "item_average"
    server.rate(user, {"a1": 5})
    items = server.recommendations(user, n=5)
    assert [(item["item_id"][0], item["source"]) for item in items] == [("a", "personal")] * 5
    assert server.prediction(user, "a2")["basis"] == "personal"
    assert server.get("/v1/items/a1/vector") == q


def test_the_way_that_ratings_arrive_does_not_matter(server, user):
    server.post("/v1/ratings", rows(f"{user}-batch"))
    server.post("/v1/ratings", rows(f"{user}-reordered")[::-1])
    for row in rows(f"{user}-twice") * 2:
        server.post("/v1/ratings", row)
    lists = [server.recommendations(f"{user}-{way}", n=15) for way in ("batch", "reordered", "twice")]
    assert lists[0] == lists[1] == lists[2]


def test_lone_writes_and_deletes_give_the_list_of_a_batch_of_what_is_left(server, user):
    event = {"item_id": "a2", "type": "cart", "timestamp": 5000}
    for row in rows(user):
        server.post("/v1/ratings", row)
    steps = [
        (lambda: server.post("/v1/events", event | {"user_id": user}), HISTORY),
        (lambda: server.delete(f"/v1/users/{user}/ratings/a1"), HISTORY[1:]),
        (lambda: server.delete(f"/v1/users/{user}/ratings/a2"), HISTORY[2:]),
    ]
    for number, (step, left) in enumerate(steps):
        server.post("/v1/events", event | {"user_id": f"{user}-{number}"})
        server.post("/v1/ratings", rows(f"{user}-{number}", left))
        step()
        assert server.recommendations(user, n=15) == server.recommendations(f"{user}-{number}", n=15)


@pytest.mark.parametrize("strategy", ["best", "rating"])
def test_an_inline_history_gives_the_stored_ones_list_and_stores_nothing(server, user, strategy):
    ratings = [{"item_id": i, "rating": r, "timestamp": t} for i, r, t in HISTORY]
    events = [
        {"item_id": i, "type": kind, "value": value, "timestamp": t}
        for i, kind, value, t in [
            ("a5", "view", None, 10),
            ("a5", "view", 3, 20),
            ("a1", "cart", 1, 30),
            ("a6", "dismiss", None, 40),
        ]
    ]

    def listed(**body):
        return server.post("/v1/recommendations", body | {"strategy": strategy, "explain": True})["items"]

    def is_as_inline(**body):
        """Other tests' feedback may move the trends between two requests."""
        return eventually(lambda: listed(**body) == listed(ratings=ratings, events=events), timeout=10)

    before = server.stats()["seq"]
    assert listed(ratings=ratings, events=events)
    assert server.stats()["seq"] == before
    server.post("/v1/ratings", rows(user, HISTORY[:2]))
    assert is_as_inline(user_id=user, ratings=ratings[2:], events=events)
    server.post("/v1/ratings", rows(user))
    server.post("/v1/events", [event | {"user_id": user} for event in events])
    assert is_as_inline(user_id=user)


def test_a_low_rating_lowers_the_predictions_for_similar_items(server, user):
    server.rate(f"{user}-likes", {"a1": 5})
    server.rate(f"{user}-dislikes", {"a1": 1})
    assert server.prediction(f"{user}-dislikes", "a2")["rating"] < server.prediction(f"{user}-likes", "a2")["rating"]


def test_deleting_a_rating_undoes_it(server, user):
    server.post("/v1/ratings", rows(user) + rows(f"{user}-twin"))
    server.rate(user, {"b1": 5})
    assert server.top(user) != server.top(f"{user}-twin")
    server.delete(f"/v1/users/{user}/ratings/b1")
    eventually(lambda: server.recommendations(user) == server.recommendations(f"{user}-twin"), timeout=10)


@pytest.mark.parametrize("strategy", ["best", "rating", "popular", "trending", "user_cf", "item_cf"])
def test_a_pair_has_one_predicted_rating_singly_in_a_batch_and_in_a_list(server, strategy):
    items = trained_only(server.recommendations("fan-a0", strategy=strategy, n=30))
    options = {"strategy": strategy} if strategy.endswith("cf") else {}
    pairs = [{"user_id": "fan-a0", "item_id": item["item_id"]} for item in items]
    batch = server.post("/v1/predictions", {"pairs": pairs, **options})["predictions"]
    assert batch == [server.prediction("fan-a0", item["item_id"], **options) for item in items]
    assert [found["rating"] for found in batch] == [item["predicted_rating"] for item in items]
    assert all(found["low"] is None if options else found["low"] <= found["rating"] <= found["high"] for found in batch)


def test_unknown_users_and_items_get_labelled_averages(server):
    pairs = [("fan-a0", "a1"), ("nobody", "a1"), ("fan-a0", "nothing"), ("nobody", "nothing")]
    found = server.post("/v1/predictions", {"pairs": [{"user_id": u, "item_id": i} for u, i in pairs]})["predictions"]
    assert [(one["user_id"], one["item_id"]) for one in found] == pairs
    assert [one["basis"] for one in found] == ["personal", "item_average", "user_average", "global_average"]


def test_the_vectors_are_enough_to_redo_a_prediction(server):
    p, q = (server.get(path)["rating"] for path in ("/v1/users/fan-a0/vector", "/v1/items/b5/vector"))
    by_hand = p["global_mean"] + p["bias"] + q["bias"] + np.dot(p["factors"], q["factors"])
    assert server.prediction("fan-a0", "b5")["rating"] == pytest.approx(np.clip(by_hand, 1, 5), abs=1e-4)
    assert server.http.get("/v1/users/nobody/vector").status_code == 404


def test_a_new_item_becomes_predictable_and_recommendable_without_moving_anyone(server, item):
    p, q = server.get("/v1/users/fan-a50/vector"), server.get("/v1/items/a1/vector")
    ratings = {f"fan-a{n}": 5 for n in range(25, 55)} | {f"fan-b{n}": 1 for n in range(25, 30)}
    server.post("/v1/ratings", [{"user_id": fan, "item_id": item, "rating": rating} for fan, rating in ratings.items()])
    eventually(lambda: server.prediction("fan-a0", item)["basis"] == "personal")
    assert server.prediction("fan-a0", item)["rating"] > server.prediction("fan-b0", item)["rating"] + 1
    assert item in server.top("fan-a0", n=11)
    assert item not in server.top("fan-b0", n=8)
    assert server.get(f"/v1/items/{item}/similar")["items"][0]["item_id"].startswith("a")
    assert (server.get("/v1/users/fan-a50/vector"), server.get("/v1/items/a1/vector")) == (p, q)


def test_a_new_item_gets_its_vectors_however_many_came_before_it(sqlite_site):
    server = plant(sqlite_site.serve())
    views = [{"user_id": f"fan-a{n % 60}", "item_id": f"new{n}", "type": "view"} for n in range(10_002)]
    server.post("/v1/events", views[:10_000])
    server.post("/v1/events", views[10_000:])
    for item in ("new10001", "new0"):
        eventually(lambda item=item: server.http.get(f"/v1/items/{item}/vector").is_success, timeout=60)


def test_predictions_for_many_users_at_once_are_those_for_each_alone(server, user):
    server.post("/v1/events", {"user_id": user, "item_id": "a1", "type": "dismiss"})
    server.rate(user, {"b1": 5})
    users = [user, "nobody", *(f"fan-{group}{number}" for group in "ab" for number in range(9))]
    pairs = [{"user_id": each, "item_id": item} for item in ("a3", "nothing", "b4") for each in users]
    together = server.post("/v1/predictions", {"pairs": pairs})["predictions"]
    assert together == [pytest.approx(server.prediction(**pair), abs=1e-5) for pair in pairs]
