"""Boosts, limits and pins, against the same rules applied to the whole plain list."""

import json
from collections import Counter

import pytest

from tests.support.range_shop import shop_items

METADATA = {item["item_id"]: item["metadata"] for item in shop_items()}
BOOSTS = [{"filter": "price = 7", "factor": 300}, {"filter": "stock < 2", "factor": 0.1}]


def listed(shop, **options):
    items = shop.post("/v1/recommendations", {"user_id": "u1", "at": 2e9, **options})["items"]
    assert [item["score"] for item in items] == sorted((item["score"] for item in items), reverse=True)
    return items


def ids(items):
    return [item["item_id"] for item in items]


def boosted(item):
    own = METADATA[item["item_id"]]
    factor = (300 if own["price"] == 7 else 1) * (0.1 if own["stock"] < 2 else 1)
    return item["score"] * factor if item["score"] > 0 else item["score"] / factor


def limited(item_ids, most):
    counts = Counter()
    return [each for each in item_ids if counts.update([brand := METADATA[each]["brand"]]) or counts[brand] <= most]


@pytest.mark.parametrize("strategy", ["best", "popular", "trending"])
@pytest.mark.parametrize("n", [10, 150])
def test_a_boost_multiplies_scores_however_far_down_its_items_were(shop, strategy, n):
    everything = {item["item_id"]: boosted(item) for item in listed(shop, strategy=strategy, n=1000)}
    found = listed(shop, strategy=strategy, n=n, boost=BOOSTS)
    assert [item["score"] for item in found] == pytest.approx(sorted(everything.values(), reverse=True)[:n], rel=1e-4)
    assert [item["score"] for item in found] == pytest.approx([everything[each] for each in ids(found)], rel=1e-4)


@pytest.mark.parametrize("boost", [[], BOOSTS])
def test_a_limit_keeps_the_best_of_each_value_and_pages_fit_together(shop, boost):
    expected = limited(ids(listed(shop, n=1000, boost=boost)), 2)
    pages = [listed(shop, n=15, offset=offset, limit_per={"brand": 2}, boost=boost) for offset in (0, 15, 30)]
    assert [each for page in pages for each in ids(page)] == expected
    assert len(shop.top("u1", limit_per='{"category": 3, "brand": 1}', diversity=0.5)) == 6


def test_pins_take_their_places_unless_the_list_may_not_show_them(shop):
    plain, seen = ids(listed(shop)), shop.get("/v1/users/u1/events")["items"][0]["item_id"]
    wishes = {plain[0]: 4, "399": 1, "398": 4, "unknown": 2, seen: 3, "397": 2, "396": 50}
    options = {"pin": [{"item_id": item, "position": place} for item, place in wishes.items()], "exclude": ["397"]}
    found = listed(shop, n=6, **options)
    assert ids(found) == ["399", plain[1], plain[2], plain[0], "398", plain[3]]
    assert [item["source"] == "pinned" for item in found] == [True, False, False, True, True, False]
    assert listed(shop, n=3, offset=3, **options) == found[3:]
    assert ids(listed(shop, filter="item_id IN [396, 398]", **options)) == ["398", "396"]
    assert limited(together := ids(listed(shop, limit_per={"brand": 2}, **options)), 2) == together


def test_rules_reach_items_far_down_a_large_catalogue(sqlite_site):
    server = sqlite_site.serve()
    records = [{"item_id": f"{n:04}", "metadata": {"brand": f"b{max(n - 4990, 0)}", "n": n}} for n in range(5000)]
    server.post("/v1/items", records)
    assert server.top("me", n=2, boost='[{"filter": "n < 60", "factor": 0.1}]') == ["0060", "0061"]  # all score 0
    assert server.http.post("/v1/recommendations", json={"boost": [{"filter": " ", "factor": 2}]}).status_code == 422
    server.post("/v1/events", [{"user_id": "u", "item_id": each["item_id"], "type": "view"} for each in records])
    options = {"strategy": "popular", "n": 3}
    assert server.top("me", limit_per='{"brand": 1}', **options) == ["0000", "4991", "4992"]
    boosts = [
        {"filter": "n = 4000", "factor": 2},
        {"filter": "n = 3000", "factor": 3},
        {"filter": "n < 2000", "factor": 0.5},
    ]
    assert server.top("me", boost=json.dumps(boosts), **options) == ["3000", "4000", "2000"]


def test_similar_items_take_the_rules_and_leave_out_what_a_user_has_seen(shop):
    def similar(**options):
        return ids(shop.get(f"/v1/items/{own[0]}/similar", **options)["items"])

    own = [event["item_id"] for event in shop.get("/v1/users/u1/events")["items"] if int(event["item_id"]) > 9]
    everything = similar(n=1000)
    assert set(everything[:10]) & set(own)
    assert not set(shop.as_user("u1").get(f"/v1/items/{own[0]}/similar", user_id="u1")["items"][0].values()) & set(own)
    assert similar(user_id="u1", n=5) == [each for each in everything if each not in own][:5]
    assert similar(limit_per='{"brand": 1}', n=5) == limited(everything, 1)[:5]
    assert similar(pin='[{"item_id": "399", "position": 2}]', n=3) == [everything[0], "399", everything[1]]


def test_an_export_takes_the_rules(shop_site, shop):
    rules = {"boost": BOOSTS, "pin": [{"item_id": "398", "position": 2}], "limit_per": {"brand": 1}}
    options = [part for name, rule in rules.items() for part in (f"--{name.replace('_', '-')}", json.dumps(rule))]
    options += ["--users", shop_site.write("users.txt", "u1"), "--at", 2e9, "--filter", "price > 1", "--q", "ndle"]
    shop_site.json("export", "recommendations", "lists.jsonl", *options)
    rows = map(json.loads, (shop_site.folder / "lists.jsonl").read_text().splitlines())
    assert ids(rows) == ids(listed(shop, filter="price > 1", q="ndle", **rules))


def test_a_row_to_buy_again_holds_only_what_was_bought(shop):
    bought = Counter(event["item_id"] for event in shop.get("/v1/users/u3/events")["items"])
    again = shop.top("u3", include_seen="purchase", only_seen=True, n=100)
    assert (sorted(again), bought[again[0]] > 1) == (sorted(bought), True)
