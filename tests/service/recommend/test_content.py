import numpy as np
import pytest

from tests.support.range_shop import range_name, stock
from tests.support.site import Site, eventually


def similar(server, item_id, n=3):
    items = server.get(f"/v1/items/{item_id}/similar", n=n)["items"]
    return [item["item_id"] for item in items if item["source"] == "similar"]


@pytest.fixture(scope="module")
def first_day(tmp_path_factory):
    """A catalogue, and no feedback."""
    with Site(tmp_path_factory.mktemp("first-day")) as site:
        yield site.serve()


@pytest.mark.parametrize(
    ("field", "texts"),
    [
        ("title", ["Blue Regency teapots", "RÉGENCY TEAPOT", "Blue garden hose", "Garden spade"]),
        ("title", ["景德镇青花瓷茶壶", "手绘青花瓷茶杯", "男士跑步鞋", "女士跑步短裤"]),
        ("title", ["กาน้ำชาเซรามิก", "ถ้วยน้ำชาเซรามิก", "รองเท้าวิ่งผู้ชาย", "รองเท้าวิ่งผู้หญิง"]),
        ("title", ["हरी चाय पत्ती", "काली चाय पत्ती", "सूती कुर्ता", "रेशमी कुर्ता"]),
        ("description", ["<p>Sleeps two campers</p>", "A tent for campers", "<p>Grinds coffee</p>", "Brews coffee"]),
        ("categories", [["Jazz", "Vinyl"], ["jazz", "vinyl"], ["Vinyl", "Punk"], ["Punk"]]),
        ("metadata", [{"by": "Le Guin", "n": 1}, {"by": "Le Guin", "n": 2}, {"by": "Lem", "n": 1}, {"by": "Lem"}]),
    ],
    ids=["latin", "chinese", "thai", "hindi", "description", "categories", "metadata"],
)
def test_items_are_similar_by_their_records_alone(first_day, user, field, texts):
    ids = [f"{user}-{number}" for number in range(4)]
    first_day.post("/v1/items", [{"item_id": each, field: text} for each, text in zip(ids, texts, strict=True)])
    eventually(lambda: similar(first_day, ids[3]))
    assert [similar(first_day, each)[0] for each in (ids[0], ids[3])] == [ids[1], ids[2]]
    assert (
        first_day.top(user, items=ids[0], n=1)
        == first_day.top(user, items=ids[0], strategy="together", n=1)
        == [ids[1]]
    )


def test_items_are_similar_by_their_embeddings(first_day):
    random = np.random.default_rng(0)
    vectors = np.repeat(random.normal(size=(10, 64)), 4, axis=0) + 0.6 * random.normal(size=(40, 64)) + 0.5
    first_day.post("/v1/items", [{"item_id": f"v{n}", "embedding": each} for n, each in enumerate(vectors.tolist())])
    eventually(lambda: similar(first_day, "v39"))
    assert all(int(other[1:]) // 4 == n // 4 for n in range(40) for other in similar(first_day, f"v{n}"))
    assert first_day.get("/v1/items/v0")["embedding"] == pytest.approx(vectors[0], rel=1e-6)
    assert "embedding" not in first_day.as_user("someone").get("/v1/items/v0")


def test_a_new_item_reaches_the_right_lists_and_its_own_feedback_takes_over(sqlite_site):
    def place(item):
        viewed = [{"item_id": each, "type": "view", "timestamp": 1e9} for each in (item, item + 1, item + 2)]
        items = server.post("/v1/recommendations", {"events": viewed, "n": 500})["items"]
        return [each["item_id"] for each in items].index("new")

    server = stock(sqlite_site.serve())
    server.post("/v1/items", {"item_id": "new", "title": f"{range_name(120)} cake stand", "categories": ["China"]})
    eventually(lambda: place(120) < 15)
    assert place(250) > 30
    assert {int(each) // 10 for each in similar(server, "new", 5)} == {12}
    assert "new" in similar(server, "123", 12)

    after_it = server.post("/v1/recommendations", {"items": ["new"], "n": 5, "explain": True})["items"]
    assert {int(each["item_id"]) // 10 for each in after_it} == {12}
    assert {reason["item_id"] for each in after_it for reason in each["because"]} == {"new"}

    before = place(120), similar(server, "new", 10)
    server.kill()
    server = sqlite_site.serve()
    assert (place(120), similar(server, "new", 10)) == before

    server.post("/v1/events", {"user_id": "first", "item_id": "new", "type": "view"})
    server.retrain()
    assert place(120) < 30
    assert sum(int(each) // 10 == 12 for each in server.top("nobody", items="new", n=5)) > 2
    rows = [(f"fan{fan}", item) for fan in range(40) for item in ("newer", 250 + fan % 10, 250 + (fan + 3) % 10)]
    server.post("/v1/items", {"item_id": "newer", "title": f"{range_name(120)} egg cup"})
    eventually(lambda: similar(server, "newer"))
    server.post("/v1/events", [{"user_id": fan, "item_id": item, "type": "purchase"} for fan, item in rows])
    eventually(lambda: similar(server, "newer")[0].startswith("25"))
