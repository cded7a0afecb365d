import time
from datetime import datetime

from tests.support.tastes import planted_ratings


def events(server, user, **query):
    return server.get(f"/v1/users/{user}/events", **query)


def test_an_event_sent_again_adds_nothing(server, user):
    event = {"user_id": user, "item_id": "a1", "type": "purchase", "value": 2.5, "timestamp": "2021-01-01T00:00:00Z"}
    server.post("/v1/events", [event, event])
    server.post("/v1/events", event | {"type": "PURCHASE"})
    assert events(server, user) == {"items": [event], "total": 1}
    server.post("/v1/events", [event | {"value": None}, event | {"timestamp": None}, event | {"timestamp": None}])
    assert events(server, user)["total"] == 4


def test_events_from_a_fast_clock_are_neither_merged_nor_doubled(server, user):
    times = [int(time.time()) + 3600 + 60 * number for number in range(5)]
    for _ in range(2):
        server.post(
            "/v1/events", [{"user_id": user, "item_id": "a1", "type": "cart", "timestamp": at} for at in times[:3]]
        )
    assert events(server, user)["total"] == 3
    server.upload("events", "user,item,type,time\n" + "".join(f"{user},a1,cart,{at}\n" for at in times))
    found = [datetime.fromisoformat(event["timestamp"]).timestamp() for event in events(server, user)["items"]]
    assert (len(found), max(found) <= time.time()) == (5, True)


def test_a_pair_with_very_many_events_adds_up_like_any_other(server, user):
    def rows(kind, times):
        return [{"item_id": "a1", "type": kind, "value": 2, "timestamp": at} for at in times]

    sent = [{"item_id": "b1", "type": "view", "timestamp": 1}]
    server.post("/v1/events", sent[0] | {"user_id": user})
    for batch in (
        rows("view", range(1, 900)),
        rows("view", range(800, 3000)),
        rows("cart", [5]) + rows("view", [3001]),
    ):
        server.post("/v1/events", [event | {"user_id": user} for event in batch])
        sent += batch
        assert server.recommendations(user) == server.post("/v1/recommendations", {"events": sent})["items"]
    server.delete(f"/v1/users/{user}/events/a1")
    server.post("/v1/events", sent[-1] | {"user_id": user})
    assert server.recommendations(user) == server.post("/v1/recommendations", {"events": [sent[0], sent[-1]]})["items"]


def test_a_bad_event_is_refused_with_its_remedy(server, user):
    good = {"user_id": user, "item_id": "a1", "type": "view"}
    detail = server.http.post("/v1/events", json=[good, good | {"type": "rent"}]).json()["detail"]
    assert detail.startswith("body[1].type")
    assert "FOLDIN_EVENT_WEIGHTS" in detail
    assert server.http.post("/v1/events", json=good | {"value": 0}).status_code == 422
    assert events(server, user)["total"] == 0


def test_events_fold_in_and_deleting_them_undoes_it(server, user):
    server.rate(user, {"a1": 5})
    before, count = server.recommendations(user), server.stats()["events"]
    best_of_b = server.recommendations(user, category="group-b")[0]["score"]
    server.post(
        "/v1/events",
        [{"user_id": user, "item_id": item, "type": "purchase"} for item in ("b1", "b2", "b3", "b3", "a1")],
    )
    assert server.recommendations(user, category="group-b")[0]["score"] > best_of_b
    assert [server.delete(f"/v1/users/{user}/events/{item}")["accepted"] for item in ("b1", "b2", "b3", "a1")] == [
        1,
        1,
        2,
        1,
    ]
    assert (server.recommendations(user), server.stats()["events"]) == (before, count)


def test_dismissing_only_removes_the_item(server, user):
    server.rate(user, {"a1": 5})
    before = server.recommendations(user, n=11)
    server.post("/v1/events", {"user_id": user, "item_id": before[0]["item_id"], "type": "dismiss"})
    assert server.recommendations(user) == before[1:]


def test_a_huge_play_count_does_not_swamp_a_history(server, user):
    plays = [{"user_id": user, "item_id": f"a{number}", "type": "play", "value": 3} for number in range(6)]
    server.post("/v1/events", [*plays, {"user_id": user, "item_id": "b1", "type": "play", "value": 300_000}])
    assert [item[0] for item in server.top(user, n=5)].count("a") >= 4


def test_a_shop_without_ratings_gets_lists_and_one_visitor_makes_no_trend(sqlite_site):
    server = sqlite_site.serve(event_weights="Rent=4")
    liked = [(user, item) for user, item, rating in planted_ratings() if rating > 3]
    server.post(
        "/v1/events",
        [
            {"user_id": user, "item_id": item, "type": "rent", "timestamp": 1e9 + 86_400 * (n % 97)}
            for n, (user, item) in enumerate(liked)
        ],
    )
    server.post(
        "/v1/events",
        [
            {"user_id": "robot", "item_id": "spam", "type": "view", "timestamp": 1e9 + 86_400 * 96 + n}
            for n in range(3000)
        ],
    )
    server.retrain()
    server.post("/v1/events", {"user_id": "new", "item_id": "b1", "type": "view"})
    items = server.recommendations("new", n=5)
    assert [(item["item_id"][0], item["source"], item["predicted_rating"]) for item in items] == [
        ("b", "personal", None)
    ] * 5
    assert "spam" not in server.top("nobody", strategy="trending", n=20) + server.top(
        "nobody", strategy="popular", n=20
    )
    for path in ("/v1/users/new/predictions/b2", "/v1/users/new/recommendations?strategy=rating"):
        response = server.http.get(path)
        assert (response.status_code, response.json()["code"]) == (409, "no_ratings")

    server.stop()
    server = sqlite_site.serve()
    assert server.stats()["event_weights"]["rent"] == 4  # an unset variable keeps what the database has
    server.stop()
    server = sqlite_site.serve(event_weights="{}")  # the type is no longer accepted, but what is stored still counts
    assert server.http.post("/v1/events", json={"user_id": "u", "item_id": "b1", "type": "rent"}).status_code == 422
    assert server.recommendations("new", n=5) == items
    assert server.top("fan-a0", n=1)[0].startswith("a")


def test_a_server_can_remove_some_events_of_a_pair_and_an_items_feedback_follows(server, user, item):
    line = {"user_id": user, "item_id": item, "type": "purchase", "timestamp": 1e9, "order_id": "o1"}
    server.post("/v1/events", [line | {"value": 1}, line | {"value": 2}, line | {"type": "view", "timestamp": 1e9 + 1}])
    server.rate("fan-a0", {item: 4.5}, timestamp=1e9 + 2)
    route = f"/v1/users/{user}/events/{item}"
    assert server.as_user(user).http.delete(f"{route}?type=view").status_code == 403
    at = "timestamp=2001-09-09T01:46:41Z"
    choices = ["timestamp=null", "order_id=o2", "type=purchase&value=2", at, f"{at}&order_id=o1"]
    assert [server.delete(f"{route}?{choice}")["accepted"] for choice in choices] == [0, 0, 1, 0, 1]
    server.post("/v1/events", line | {"user_id": f"{user}-guest", "timestamp": 1e9 - 9})
    server.post(f"/v1/users/{user}/merge", {"from_user_id": f"{user}-guest"})
    assert server.get(f"/v1/items/{item}/feedback") == {
        "items": [
            {"user_id": "fan-a0", "rating": 4.5, "types": [], "timestamp": "2001-09-09T01:46:42Z"},
            {"user_id": user, "rating": None, "types": ["purchase"], "timestamp": "2001-09-09T01:46:40Z"},
        ],
        "total": 2,
        "events": 2,
    }
    server.delete(f"/v1/users/{user}")
    assert server.get(f"/v1/items/{item}/feedback")["total"] == 1
