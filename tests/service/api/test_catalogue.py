import pytest

from tests.support.site import eventually
from tests.support.tastes import plant

STRATEGIES = ["best", "rating", "popular", "trending", "user_cf", "item_cf"]


def test_an_update_keeps_omitted_fields_and_null_clears_one(server, item, user):
    record = {"item_id": item, "title": "<b>Ünï</b>", "categories": ["x", "y"], "metadata": {"a": [1, {"b": None}]}}
    server.post("/v1/items", record)
    server.post("/v1/items", [{"item_id": item, "hidden": True}, {"item_id": item, "categories": ["z"]}])
    server.rate(user, {item: 4})
    server.rate(f"{user}-2", {item: 1})
    expected = record | {"categories": ["z"], "hidden": True, "rating_count": 2, "rating_mean": 2.5}
    assert server.get(f"/v1/items/{item}") == expected
    server.post("/v1/items", {"item_id": item, "title": None, "metadata": None})
    assert server.get(f"/v1/items/{item}") == expected | {"title": None, "metadata": {}}


def test_metadata_merges_by_key_and_null_removes_a_key(server, item):
    def metadata():
        return server.get(f"/v1/items/{item}")["metadata"]

    server.post("/v1/items", {"item_id": item, "metadata": {"price": 5, "brand": "Oak", "stock": 3}})
    server.post("/v1/items", [{"item_id": item, "metadata": update} for update in ({"stock": 0}, {"brand": None}, {})])
    assert metadata() == {"price": 5, "stock": 0}
    server.upload("items", f"sku,stock,note\n{item},7,{'x' * 9000}\n")
    assert metadata() == {"price": 5, "stock": 7, "note": "x" * 9000}

    rows = [{"item_id": f"{item}-2"}, {"item_id": item, "metadata": {"more": "y" * 9000}}]
    refused = server.http.post("/v1/items", json=rows)
    assert (refused.status_code, "16,384" in refused.json()["detail"]) == (422, True)
    assert server.http.get(f"/v1/items/{item}-2").status_code == 404
    report = server.upload("items", f"sku,more\n{item},{'y' * 9000}\n")
    assert (report["accepted"], report["skipped_by_cause"][0]["example"], "more" in metadata()) == (0, item, False)


def test_a_description_names_an_item_but_never_replaces_its_title(server, item):
    def after_importing(description, **options):
        server.upload("items", f"sku,description\n{item},{description}\n", **options)
        found = server.get(f"/v1/items/{item}")
        return found["title"], found["description"]

    assert after_importing("RED MUG") == ("RED MUG", "RED MUG")
    assert after_importing("Holds a pint") == ("RED MUG", "Holds a pint")
    assert after_importing("x" * 3000) == ("RED MUG", "x" * 3000)
    assert after_importing("Red mug", columns="title=description")[0] == "Red mug"


def test_an_edit_shows_in_the_next_list(server, item):
    assert server.top("fan-a0", category=item) == []
    server.post("/v1/items", {"item_id": item, "categories": [item]})
    assert server.top("fan-a0", category=item) == [item]  # although nobody has touched it yet
    server.post("/v1/items", {"item_id": item, "categories": []})
    assert server.top("fan-a0", category=item) == []


def test_search_ignores_case_and_accents_and_treats_wildcards_as_text(server):
    found = server.get("/v1/items", q="etoile PART 1", n=100)
    assert {item["item_id"] for item in found["items"]} == {"a1", *(f"a1{digit}" for digit in range(10))}
    assert found["total"] == 11
    assert [item["item_id"] for item in server.get("/v1/items", q="prairie", category="rare")["items"]] == ["b7"]
    assert [server.get("/v1/items", q=text)["total"] for text in ("%", "_", ".*")] == [0, 0, 0]


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ('"metadata": {"a": "' + "x" * 17_000 + '"}', "16384 bytes"),
        ('"metadata": ' + '{"a":' * 20 + "1" + "}" * 20, "16 levels"),
        ('"metadata": {"a": [NaN]}', "finite"),
        ('"metadata": {"a": 1' + "0" * 30 + "}", "64 bits"),
        ('"title": "a\\u0000"', "NUL"),
        ('"hidden": 1', "boolean"),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_record_is_refused_by_cause(server, item, fields, cause):
    response = server.http.post("/v1/items", content=f'{{"item_id": "{item}", {fields}}}')
    assert (response.status_code, cause in response.json()["detail"]) == (422, True)
    assert server.http.get(f"/v1/items/{item}").status_code == 404


def test_hidden_and_deleted_items_are_gone_everywhere_for_good(postgres_site):
    def shown():
        lists = [
            server.recommendations(who, n=100, strategy=strategy, explain=True, include_seen="all")
            for strategy in STRATEGIES
            for who in ("me", "nobody")
        ]
        items = [item for found in lists for item in found] + server.get("/v1/items/a3/similar", n=100)["items"]
        return {found["item_id"] for item in items for found in (item, *item.get("because", ()))}

    server = plant(postgres_site.serve())
    server.rate("me", {"a1": 5, "a2": 5})
    assert {"a1", "a2"} < shown()
    total, count = server.stats()["ratings"], server.get("/v1/items/a2")["rating_count"]
    server.post("/v1/items", {"item_id": "a1", "hidden": True})
    server.delete("/v1/items/a2")
    rest = shown()
    assert len(rest) == 38
    assert not {"a1", "a2"} & rest
    assert server.ratings("me") == {"a1": 5}
    assert server.recommendations("me")[0]["source"] == "personal"  # the hidden item still counts as history
    assert (server.stats()["ratings"], server.http.get("/v1/items/a2").status_code) == (total - count, 404)
    eventually(lambda: postgres_site.sql("SELECT count(*) FROM ratings") == [(total - count,)])

    server.retrain()
    assert shown() == rest
    server.post("/v1/admin/models/1/activate")
    assert shown() == rest
    server.kill()
    server = postgres_site.serve()
    assert shown() == rest
    server.post("/v1/items", {"item_id": "a1", "hidden": False})
    assert shown() == rest | {"a1"}
