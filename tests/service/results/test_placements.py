import time
from collections import Counter

import pytest

from tests.support.site import eventually
from tests.support.tastes import plant

AB = [{"name": "a", "weight": 3}, {"name": "b", "weight": 1, "options": {"n": 2}}]


def ids(answer):
    return [item["item_id"] for item in answer["items"]]


def test_a_request_adds_to_a_placements_filters_and_cannot_loosen_them(server, placement):
    name = placement(options={"filter": "part < 10", "category": "even", "exclude": ["a0"], "n": 50})
    browser, allowed = (
        server.as_user("nobody"),
        {f"{group}{part}" for group in "ab" for part in range(0, 10, 2)} - {"a0"},
    )
    loosening = {"filter": "item_id EXISTS OR category = odd", "category": ["odd", "even"], "exclude": "b0"}
    assert set(browser.top("nobody", placement=name)) == allowed  # although `part` is private
    assert set(
        browser.top("nobody", placement=name, pin='[{"item_id": "a11", "position": 1}]', **loosening)
    ) == allowed - {"b0"}
    assert set(browser.top("nobody", placement=name, filter="", q="", n=100)) == allowed
    assert len(browser.top("nobody", placement=name, n=3)) == 3
    assert set(ids(browser.get("/v1/items/a2/similar", placement=name))) == allowed - {"a2"}
    assert browser.http.post("/v1/recommendations", json={"placement": name, "filter": "part < 3"}).status_code == 422
    assert browser.http.post("/v1/recommendations", json={"placement": "unknown"}).status_code == 404


def test_a_placement_keeps_answering_when_what_it_names_has_gone(server, placement, item):
    server.post("/v1/items", {"item_id": item, "metadata": {"sale": 1}})
    rules = {"filter": "NOT sale > 5", "boost": [{"filter": "sale = 1", "factor": 2}], "limit_per": {"sale": 1}}
    name = placement(options=rules | {"pin": [{"item_id": item, "position": 1}]})
    assert server.top("fan-a0", placement=name)[0] == item
    server.post("/v1/items", {"item_id": item, "metadata": {"sale": "soon"}})
    assert server.top("fan-a0", placement=name)[0] == item
    server.delete(f"/v1/items/{item}")
    assert server.top("fan-a0", placement=name) == server.top("fan-a0")


@pytest.mark.parametrize(
    ("definition", "cause"),
    [
        ({"options": {"filter": "prat < 3"}}, "did you mean 'part'"),
        ({"variants": [{"name": "b", "options": {"include_seen": "rent"}}]}, "In the variant b, include_seen"),
        ({"variants": [{"name": "b", "options": {"model_version": 99}}]}, "version 99"),
        ({"variants": [{"name": "b"}, {"name": "b"}]}, "a name of its own"),
        ({"options": {"placement": "other"}}, "unknown field"),
        (
            {
                "options": {"strategy": "user_cf", "plain": True},
                "variants": [{"name": "b", "options": {"strategy": "best"}}],
            },
            "need",
        ),
    ],
)
def test_a_wrong_placement_is_refused_by_cause(server, user, definition, cause):
    response = server.http.put(f"/v1/admin/placements/{user}", json=definition)
    assert (response.status_code, cause in response.json()["detail"]) == (422, True), response.text
    assert server.http.get(f"/v1/admin/placements/{user}").status_code == 404


def test_users_keep_their_variants_and_named_models_are_kept_on_every_server(postgres_site):
    def variants(server):
        return [server.get(f"/v1/users/u{user}/recommendations", placement="home")["variant"] for user in range(120)]

    def served(server):
        answer = server.get(f"/v1/users/u{before.index('b')}/recommendations", placement="home", after=seq)
        return len(answer["items"]), answer["model_version"]

    first, second = plant(postgres_site.serve(keep_models=2)), postgres_site.serve()
    old_model = [AB[0], AB[1] | {"options": {"n": 2, "model_version": 1}}]
    second.stats(after=first.put("/v1/admin/placements/home", {"variants": old_model})["seq"])
    before = variants(first)
    assert 15 < Counter(before)["b"] < 48
    assert variants(second) == before
    second.kill()
    for _ in range(3):
        first.retrain()
    seq = first.put("/v1/admin/placements/home", {"options": {"n": 5}, "variants": old_model})["seq"]
    second = postgres_site.serve()
    assert (variants(second), served(first), served(second)) == (before, (2, 1), (2, 1))
    assert second.get("/v1/admin/placements/home/results")["comparison"] == 1

    first.put("/v1/admin/placements/home", {"variants": AB})
    results = first.get("/v1/admin/placements/home/results")
    assert (results["comparison"], [each["users"] for each in results["variants"]]) == (2, [0, 0])
    assert (
        sum(each["users"] for each in first.get("/v1/admin/placements/home/results", comparison=1)["variants"]) == 120
    )
    first.retrain()
    assert [model["version"] for model in first.get("/v1/admin/models")["items"]] == [5, 4]


def test_a_page_has_no_item_twice(server, placement):
    name = placement(options={"n": 8, "pin": [{"item_id": server.top("fan-a0")[0], "position": 1}]})
    rows = [{"n": 8}, {"placement": name}, {"strategy": "popular", "n": 100}]
    page = server.post("/v1/pages", {"user_id": "fan-a0", "rows": rows})["rows"]
    assert ids(page[0]) == server.top("fan-a0", n=8)
    assert sorted(item for row in page for item in ids(row)) == sorted(server.top("fan-a0", n=1000))
    assert server.as_user("other").http.post("/v1/pages", json={"user_id": "fan-a0", "rows": rows}).status_code == 403


@pytest.mark.parametrize("path", ["/v1/users/{}/recommendations", "/v1/items/a1/similar"])
def test_a_cursor_pages_with_no_repeat_whatever_feedback_comes_between(server, user, path):
    options = {"n": 7, "pin": '[{"item_id": "b7", "position": 9}]'} | ({} if "{" in path else {"user_id": user})
    shown, answer = [], server.get(path.format(user), **options)
    while answer["next"]:
        shown += ids(answer)
        server.rate(user, {shown[-1]: 5})
        answer = server.get(path.format(user), cursor=answer["next"], **options)
    server.delete(f"/v1/users/{user}")
    assert sorted(shown + ids(answer)) == sorted(ids(server.get(path.format(user), n=1000)))
    assert shown[8] == "b7" or "b7" in shown[:8]
    assert server.http.get(path.format(user), params={"cursor": "bm9uc2Vuc2U"}).status_code == 422


def test_rotation_sinks_what_was_shown_on_every_server_and_impressions_are_no_feedback(site):
    def top(server, **options):
        return server.top("fan-a0", n=4, **options)

    first, second = plant(site.serve()), site.serve()
    plain, stats = top(first), first.stats()
    first.post("/v1/events", [{"user_id": "fan-a0", "item_id": item, "type": "impression"} for item in plain])
    assert not set(top(first, rotation=1)) & set(plain)
    eventually(lambda: top(second, rotation=1) == top(first, rotation=1))
    assert top(first) == top(first, rotation=0.001) == top(first, rotation=1, at=time.time() + 8 * 86_400) == plain
    assert [first.stats()[name] for name in ("events", "seq")] == [0, stats["seq"]]
    assert first.get("/v1/users/fan-a0/events")["total"] == 0
    assert first.http.get("/v1/admin/exports/impressions").text.count("fan-a0") == 4

    first.post("/v1/users/account/merge", {"from_user_id": "fan-a0"})
    eventually(lambda: not set(second.top("account", n=4, rotation=1, after=first.stats()["seq"])) & set(plain))
    site.sql("UPDATE impressions SET written_at = 0")
    site.serve()
    eventually(lambda: site.sql("SELECT count(*) FROM impressions") == [(0,)])
