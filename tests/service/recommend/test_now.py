"""Lists that follow what the visitor, and everyone else, is doing now."""

import csv
import time

import pytest

from tests.support.shop import DAY, shop_csv
from tests.support.site import Site, eventually


@pytest.fixture(scope="module")
def shop_site(tmp_path_factory):
    with Site(tmp_path_factory.mktemp("shop")) as site:
        yield site


@pytest.fixture(scope="module")
def shop(shop_site):
    server = shop_site.serve()
    server.upload("events", shop_csv())
    server.retrain()
    return server


def events(users, *items, kind="view", **fields):
    return [{"user_id": user, "item_id": item, "type": kind, **fields} for user in users for item in items]


def ids(answer):
    return [item["item_id"] for item in answer["items"]]


def test_a_cart_leads_the_next_list_until_the_visit_is_over(shop):
    before = shop.top("u10", n=3)
    shop.post("/v1/events", events(["u10"], "255", kind="cart"))
    (first, *_), later = (
        shop.recommendations("u10", explain=True),
        shop.recommendations("u10", at=time.time() + 20 * DAY),
    )
    assert (first["item_id"], first["source"], first["because"][0]["item_id"]) == ("256", "personal", "255")
    assert first["because"][0]["weight"] > first["score"] / 2
    assert "256" not in before and later[0]["score"] < first["score"] / 3


def test_items_are_the_latest_feedback_are_left_out_and_are_not_stored(shop):
    plain = shop.top("u11")
    assert ids(shop.post("/v1/recommendations", {"items": [255]}))[0] == "256"
    assert shop.top("u11", items="255")[0] in {"256", "257"} - {plain[0]}
    for strategy in ("best", "trending", "popular"):
        listed = shop.top("u11", items=["0", "255", "unknown"], n=1000, include_seen="all", strategy=strategy)
        assert len(listed) == shop.stats()["items"] - 2 and not {"0", "255"} & set(listed)
    assert shop.top("u11", items="unknown") == shop.top("u11") == plain


def test_to_a_browser_a_hidden_context_item_is_an_unknown_one(shop):
    browser = shop.using(shop.new_key("public")["key"])
    shop.post("/v1/items", {"item_id": "145", "hidden": True})
    try:
        assert ids(shop.post("/v1/recommendations", {"items": ["145"]}))[0] == "146"
        assert ids(browser.post("/v1/recommendations", {"items": ["145"]})) == ids(shop.post("/v1/recommendations"))
    finally:
        shop.post("/v1/items", {"item_id": "145", "hidden": False})


def test_a_moment_is_any_timestamp_and_a_wrong_one_is_named(shop):
    assert shop.top("u12", at="2031-01-01T00:00:00Z") == shop.top("u12", at=1_924_992_000) == shop.top("u12")
    for at in ("0001-01-02", "1960-01-01", "9999-01-01"):
        assert len(shop.top("u12", at=at, items="255")) == 10
    answer = shop.http.get("/v1/users/u12/recommendations?at=tomorrow")
    assert answer.status_code == 422 and "at" in answer.json()["detail"].split(":")[0]


def test_an_export_takes_a_moment_and_items(shop, shop_site, tmp_path):
    (tmp_path / "users.txt").write_text("u13\n")
    options = "--users", tmp_path / "users.txt", "--items", "255", "--at", "2031-01-01", "-n", "3"
    shop_site.json("export", "recommendations", tmp_path / "lists.csv", *options)
    with (tmp_path / "lists.csv").open(encoding="utf-8-sig") as file:
        assert [row["item_id"] for row in csv.DictReader(file)] == shop.top("u13", items="255", at="2031-01-01", n=3)


def test_an_item_bought_weekly_is_first_when_purchases_may_be_shown(shop):
    weeks = (time.time() - 7 * DAY * week for week in range(1, 13))
    shop.post("/v1/events", [events(["u14"], "333", kind="purchase", timestamp=week)[0] for week in weeks])
    assert shop.top("u14", include_seen="purchase")[0] == "333"
    assert "333" not in shop.top("u14", n=1000)


def test_the_report_has_the_next_item_with_its_coverage(shop):
    (model,) = shop.get("/v1/admin/models")["items"]
    holdout = model["holdout"]
    assert model["tuning"]["scorer"] == "learned"
    assert holdout["next_ndcg"] > 5 * holdout["next_popular_ndcg"] and holdout["next_coverage"] > 0.5


def test_many_users_move_a_trend_within_seconds_and_one_visitor_does_not(sqlite_site):
    server = sqlite_site.serve()
    server.upload("events", shop_csv())
    server.retrain(tune=False)

    def trending(server):
        return server.top("nobody", strategy="trending", n=1000)

    before = trending(server)
    server.post("/v1/events", [events(["fan"], before[-1], value=count)[0] for count in range(1, 2001)])
    server.post("/v1/events", events([f"guest-{number}" for number in range(150)], before[-2]))
    eventually(lambda: trending(server)[0] == before[-2], timeout=20)
    assert trending(server) == [before[-2], *before[:-2], before[-1]]
    assert before[-2] in server.top("nobody", n=4)
    restarted = sqlite_site.serve()
    assert restarted.recommendations("u1") == server.recommendations("u1")
    assert trending(restarted) == trending(server)
    server.delete(f"/v1/items/{before[-2]}")
    eventually(lambda: server.top("nobody", strategy="trending") == before[:10], timeout=20)


def test_a_site_that_grows_from_empty_has_sensible_lists_at_every_size(sqlite_site):
    server, (header, *lines) = sqlite_site.serve(), shop_csv().splitlines(keepends=True)
    lines.sort(key=lambda line: int(line.rsplit(",", 1)[1]))
    kinds = []
    for size in (8, 1500, len(lines)):
        server.upload("events", header + "".join(lines[:size]))
        server.retrain()
        kinds.append(server.get("/v1/admin/models")["items"][0]["tuning"]["scorer"])
        item = int(lines[2].split(",")[1])
        assert item // 10 in [
            int(each) // 10 for each in ids(server.post("/v1/recommendations", {"items": [item]}))[:3]
        ]
    assert kinds[0] == "base" and kinds[-1] == "learned"
