import pytest

STRATEGIES = ["best", "rating", "popular", "trending", "user_cf", "item_cf"]
ALL_ITEMS = {f"{group}{number}" for group in "ab" for number in range(20)}


def similar(server, item_id, **options):
    return [found["item_id"] for found in server.get(f"/v1/items/{item_id}/similar", **options)["items"]]


@pytest.mark.parametrize("strategy", ["best", "rating", "user_cf", "item_cf"])
@pytest.mark.parametrize("group", "ab")
def test_each_taste_group_gets_its_own_items(server, group, strategy):
    assert {item[0] for item in server.top(f"fan-{group}3", n=5, strategy=strategy)} == {group}


@pytest.mark.parametrize("strategy", STRATEGIES)
@pytest.mark.parametrize("who", ["fan-a1", "nobody"])
def test_a_long_list_is_exactly_the_eligible_items_in_order_of_score(server, strategy, who):
    items = server.recommendations(who, n=1000, strategy=strategy)
    assert sorted(item["item_id"] for item in items) == sorted(ALL_ITEMS - set(server.ratings(who)))
    scores = [item["score"] for item in items]
    assert scores == sorted(scores, reverse=True)


@pytest.mark.parametrize("strategy", STRATEGIES)
@pytest.mark.parametrize("diversity", [0, 0.7])
def test_pages_fit_together(server, strategy, diversity):
    options = {"strategy": strategy, "diversity": diversity}
    pages = [server.top("fan-a1", n=7, offset=offset, **options) for offset in range(0, 35, 7)]
    assert [item for page in pages for item in page] == server.top("fan-a1", n=100, **options)


@pytest.mark.parametrize("strategy", [*STRATEGIES, "similar"])
def test_filters_keep_the_order_and_miss_nothing(server, strategy):
    def top(**options):
        return (
            similar(server, "a0", n=100, **options)
            if strategy == "similar"
            else server.top("fan-a1", n=100, strategy=strategy, **options)
        )

    def only(keep):
        return [item for item in everything if keep(item[0], int(item[1:]))]

    everything = top()
    assert top(category="rare") == only(lambda _, number: number == 7)
    assert top(category=["group-b", "even"]) == only(lambda group, number: group == "b" or number % 2 == 0)
    assert top(category=["group-b", "even"], category_match="all") == only(lambda g, n: g == "b" and n % 2 == 0)
    assert top(exclude_category=["odd", "group-a"]) == only(lambda group, number: group == "b" and number % 2 == 0)
    assert top(exclude=[*everything[:2], "nothing"]) == everything[2:]
    assert top(category="no such category") == []


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_candidates_are_ranked_as_in_the_whole_list(server, strategy):
    everything = server.top("fan-a1", n=100, strategy=strategy)
    body = {"user_id": "fan-a1", "strategy": strategy, "candidates": [*everything[::-5], everything[-1], "nothing"]}
    assert [item["item_id"] for item in server.post("/v1/recommendations", body)["items"]] == everything[::-5][::-1]


def test_include_seen_names_the_kinds_that_may_return(server, user):
    server.rate(user, {"a1": 5, "a2": 5})
    kinds = [("a2", "view"), ("a3", "view"), ("a4", "purchase"), ("a5", "dismiss")]
    server.post("/v1/events", [{"user_id": user, "item_id": item, "type": kind} for item, kind in kinds])

    def missing(*include):
        return ALL_ITEMS - set(server.top(user, n=100, include_seen=list(include)))

    assert missing() == {"a1", "a2", "a3", "a4", "a5"}
    assert missing("rating") == {"a2", "a3", "a4", "a5"}
    assert missing("View") == {"a1", "a2", "a4", "a5"}
    assert missing("view", "rating") == {"a4", "a5"}
    assert missing("all") == {"a5"}
    assert server.http.get(f"/v1/users/{user}/recommendations?include_seen=veiw").status_code == 422


def test_an_included_event_covers_lighter_ones_on_its_item_but_no_dismissal(server, user):
    kinds = {"a1": "view cart purchase click", "a2": "view cart", "a3": "purchase dismiss", "a4": "view click"}
    events = [{"user_id": user, "item_id": item, "type": kind} for item in kinds for kind in kinds[item].split()]
    server.post("/v1/events", events)

    def back(*include):
        return set(server.top(user, include_seen=list(include), only_seen=True))

    assert back("purchase") == {"a1"}
    assert back("cart") == {"a2"}
    assert back("view") == set()
    assert back("purchase", "view", "click") == {"a1", "a4"}
    assert back("all") == {"a1", "a2", "a4"}


@pytest.mark.parametrize("strategy", ["best", "rating", "user_cf", "item_cf"])
def test_reasons_come_from_the_history(server, strategy):
    liked = {item for item, rating in server.ratings("fan-a1").items() if rating > 3}
    for item in server.recommendations("fan-a1", n=3, strategy=strategy, explain=True, details=True):
        weights = [reason["weight"] for reason in item["because"]]
        assert weights == sorted(weights, reverse=True)
        assert weights[-1] > 0
        assert {reason["item_id"] for reason in item["because"]} <= set(server.ratings("fan-a1"))
        assert strategy != "best" or item["because"][0]["item_id"] in liked
        assert item["title"] == f"Étoile part {item['metadata']['part']}"
        assert "group-a" in item["categories"]


@pytest.mark.parametrize("strategy", ["best", "rating", "item_cf"])
def test_a_disliked_item_is_no_reason(server, strategy):
    ratings = [{"item_id": item, "rating": rating} for item, rating in {"a1": 5, "a2": 5, "a3": 5, "b1": 1}.items()]
    items = server.post("/v1/recommendations", {"ratings": ratings, "strategy": strategy, "explain": True, "n": 40})
    reasons = {reason["item_id"] for item in items["items"] for reason in item["because"]}
    assert reasons and "b1" not in reasons


def test_diversity_brings_in_the_other_group(server):
    def others(diversity):
        return sum(item[0] == "b" for item in similar(server, "a0", diversity=diversity))

    assert others(0) == 0 < others(1)


def test_popular_counts_users_and_breaks_ties_by_id(server):
    items = server.recommendations("nobody", strategy="popular", n=40)
    assert items == sorted(items, key=lambda item: (-item["score"], item["item_id"]))


def test_similar_items_are_of_the_same_group_and_never_the_item_itself(server):
    found = server.get("/v1/items/b0/similar", n=100)["items"]
    assert {item["item_id"] for item in found[:10]} < {f"b{number}" for number in range(1, 20)}
    assert {item["item_id"] for item in found} == ALL_ITEMS - {"b0"}
    assert all(-1 <= item["score"] <= 1 for item in found)
    assert {item["source"] for item in server.get("/v1/items/nothing/similar")["items"]} == {"popular"}


def test_similar_users_share_the_taste(server):
    found = server.get("/v1/users/fan-b0/similar", n=15)["users"]
    assert sum(one["user_id"].startswith("fan-b") for one in found) >= 10
    assert not any(one["user_id"] == "fan-b0" or one["user_id"].startswith("fan-a") for one in found)
    assert all(-1 <= one["score"] <= 1 for one in found)
    assert server.get("/v1/users/nobody/similar")["users"] == []


def test_neighbour_options_need_a_neighbour_strategy(server):
    response = server.http.get("/v1/users/fan-a1/recommendations?similarity=cosine")
    assert (response.status_code, "user_cf" in response.json()["detail"]) == (422, True)


def test_plain_user_cf_is_the_textbook_formula_on_the_live_history(sqlite_site):
    server = sqlite_site.serve()
    server.rate("U1", {"I1": 5, "I2": 3, "I4": 1})
    server.rate("U2", {"I1": 4, "I4": 2})
    server.rate("U3", {"I1": 1, "I2": 1, "I3": 5})
    plain = {"strategy": "user_cf", "similarity": "euclidean", "plain": True}
    assert server.prediction("U1", "I3", **plain)["rating"] == 5
    assert 1 < server.prediction("U2", "I2", **plain)["rating"] < 3
    assert server.prediction("U2", "I2", neighbors=1, **plain)["rating"] == 3
    server.rate("U2", {"I1": 1, "I4": 5})
    assert server.prediction("U2", "I2", neighbors=1, **plain)["rating"] == 1
    server.retrain(factors=2)
    assert [server.top("U1", strategy=strategy) for strategy in STRATEGIES] == [["I3"]] * len(STRATEGIES)
