import json
import operator

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tests.support.range_shop import shop_items
from tests.support.site import Site

SIGNS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
IDS = [f"i{number}" for number in range(12)]
numbers = st.sampled_from([-1, 0, 2, 4.5, 10])
words = st.sampled_from(["Oak", "oak", "it's", "a b", "007", "AND", "陶器"])
values = numbers | numbers.map(str) | words | st.booleans()
held = values | st.lists(values, max_size=2)
records = st.fixed_dictionaries(
    {"item_id": st.sampled_from(IDS)},
    optional={
        "categories": st.lists(words, max_size=2),
        "hidden": st.booleans(),
        "metadata": st.dictionaries(st.sampled_from(["a", "b c"]), st.none() | held)
        | st.fixed_dictionaries({"size": st.fixed_dictionaries({"w": held})}),
    },
)
fields = st.sampled_from(["a", "b c", "size.w"])
conditions = st.one_of(
    st.tuples(st.sampled_from(list(SIGNS)), fields, numbers),
    st.tuples(st.just("TO"), fields, numbers, numbers),
    st.tuples(st.sampled_from(["=", "!="]), fields, values),
    st.tuples(st.sampled_from(["IN", "NOT IN"]), fields, st.lists(values, max_size=3)),
    st.tuples(st.sampled_from(["EXISTS", "NOT EXISTS"]), fields | st.just("category")),
    st.tuples(st.sampled_from(["=", "!="]), st.just("category"), words),
    st.tuples(st.just("IN"), st.just("item_id"), st.lists(st.sampled_from([*IDS, "I1"]), max_size=3)),
)
expressions = st.recursive(
    conditions,
    lambda parts: st.tuples(st.just("NOT"), parts) | st.tuples(st.sampled_from(["AND", "OR"]), parts, parts),
    max_leaves=5,
)


def written(expression, within="OR"):
    """With only the brackets that precedence needs."""
    kind, first, *rest = expression
    if kind == "NOT":
        return f"NOT {written(first, kind)}"
    if kind in ("AND", "OR"):
        text = f"{written(first, kind)} {kind} {written(rest[0], kind)}"
        return f"({text})" if within not in (kind, "OR") else text
    name, given = f"'{first}'" if " " in first else first, [json.dumps(each, ensure_ascii=False) for each in rest]
    return f"{name} {given[0]} TO {given[1]}" if kind == "TO" else " ".join([name, kind, *given])


def plain(value):
    text = str(value).lower()
    return float(text) if text in ("-1", "0", "2", "4.5", "10") else text


def passes(expression, item):
    kind, first, *rest = expression
    if kind in ("AND", "OR"):
        return (all if kind == "AND" else any)(passes(part, item) for part in (first, *rest))
    if kind == "NOT":
        return not passes(first, item)
    if kind in ("!=", "NOT IN", "NOT EXISTS"):
        return not passes((kind.removeprefix("NOT ").removeprefix("!"), first, *rest), item)
    if first == "item_id":
        return item["item_id"] in rest[0]
    found = item["metadata"].get("size", {}).get("w") if first == "size.w" else item["metadata"].get(first)
    found = item["categories"] or None if first == "category" else found
    own = [plain(each) for each in (found if isinstance(found, list) else [found] * (found is not None))]
    if kind == "EXISTS":
        return found is not None
    if kind in ("=", "IN"):
        return any(plain(each) in own for each in (rest if kind == "=" else rest[0]))
    own = [each for each in own if isinstance(each, float)]
    return any(rest[0] <= each <= rest[1] if kind == "TO" else SIGNS[kind](each, rest[0]) for each in own)


@pytest.fixture(scope="module")
def edited(tmp_path_factory):
    with Site(tmp_path_factory.mktemp("edited")) as site:
        server, mixed = site.serve(), [2, "text"]
        # So that every field is known, and takes any value.
        server.post("/v1/items", {"item_id": "all", "metadata": {"a": mixed, "b c": mixed, "size": {"w": mixed}}})
        rows = [{"user_id": f"u{n % 3}", "item_id": item, "type": "view"} for n, item in enumerate(IDS[:8])]
        server.post("/v1/events", rows)
        server.retrain()
        yield server


@settings(derandomize=True, deadline=None, max_examples=150, database=None, suppress_health_check=list(HealthCheck))
@given(expressions, st.lists(st.lists(records, min_size=1, max_size=6), min_size=2, max_size=3))
def test_a_filter_gives_what_plain_python_does_also_after_edits(edited, expression, edits):
    for batch in edits:
        edited.post("/v1/items", batch)
        matching = [item for item in edited.get("/v1/items", n=100)["items"] if passes(expression, item)]
        assert edited.get("/v1/items", n=100, filter=written(expression))["items"] == matching
        listed = edited.top("nobody", n=100, filter=written(expression))
        assert sorted(listed) == sorted(item["item_id"] for item in matching if not item["hidden"])


@pytest.mark.parametrize("strategy", ["best", "popular", "trending", "together"])
def test_every_strategy_shows_exactly_the_eligible_items(shop, strategy):
    wanted = [item["item_id"] for item in shop_items()[8::10] if item["metadata"]["price"] == 3]
    options = {"strategy": strategy, "items": "51", "include_seen": "all", "category": "LINEN", "q": "apron"}
    assert sorted(shop.top("u1", filter="price 2.5 TO 3", **options)) == sorted(wanted)


def test_a_filter_may_name_a_field_of_the_context_item(shop):
    similar = shop.get("/v1/items/51/similar", n=100, filter="brand = $item.brand AND price > $item.price")["items"]
    assert {int(item["item_id"]) for item in similar} == {item for item in range(40, 60) if item % 7 > 51 % 7}
    assert {int(item) % 10 for item in shop.top("nobody", items="58", filter="category = $item.category")} == {8, 9}
    assert shop.top("nobody", items="unknown", filter="price < $item.price") == []


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("stock > 0 AND prise < 5", "field 'prise'; did you mean 'price' at character 15 (stock > 0 AND <here>prise"),
        ("price < cheap", "price holds numbers, which cannot be compared with 'cheap' at character 9"),
        ("price IN [1, one]", "at character 14"),
        ("price > 2026-05-01", "price holds numbers"),
        ("brand > 5", "brand holds text, and only numbers and dates have an order"),
        ("price < 5 AND", "expected a field at character 14"),
        ("price << 5", "expected a value at character 8"),
        ("price < 5 stock > 0", "AND or OR at character 11"),
        ("brand = 'Oak", "a quote is not closed at character 9"),
        ("brand = $item.brand", "there are none"),
        ("NOT " * 40 + "price < 5", "nests at most 32"),
        (" OR ".join(["price < 5"] * 101), "at most 100 conditions"),
        ("(" * 5000, "at most 4096 characters"),
        ("(" * 4000, "expected a field"),
    ],
    ids=lambda value: value[:20],
)
def test_a_mistake_is_refused_with_its_place(shop, text, cause):
    for body, option in (
        ({"filter": text}, "filter: "),
        ({"boost": [{"filter": text, "factor": 2}]}, "boost[0].filter: "),
    ):
        response = shop.http.post("/v1/recommendations", json=body)
        assert response.status_code == 422
        assert response.json()["detail"].startswith(option)
        assert cause in response.json()["detail"]


def test_to_a_browser_a_private_field_is_one_that_does_not_exist(shop):
    def refusals(name):
        bodies = [
            {"filter": f"{name} > 1"},
            {"filter": f"{name} = text"},
            {"filter": f"price > $item.{name}", "items": ["51"]},
            {"boost": [{"filter": f"{name} EXISTS", "factor": 2}]},
            {"limit_per": {name: 1}},
        ]
        answers = [browser.http.post("/v1/recommendations", json=body) for body in bodies]
        answers.append(browser.http.get("/v1/items", params={"filter": f"{name} > 1"}))
        assert {answer.status_code for answer in answers} == {422}
        return [answer.json()["detail"].replace(name, "") for answer in answers]

    browser = shop.using(shop.new_key("public")["key"])
    assert refusals("cost") == refusals("cosx")
    assert browser.post("/v1/recommendations", {"filter": "price < 2"})["items"]
    assert browser.http.get("/v1/items/51/similar?user_id=u1").status_code == 403


def test_a_private_key_with_a_dot_is_not_taken_for_part_of_a_public_one(server, item):
    server.post("/v1/items", {"item_id": item, "metadata": {"price.net": 3, "brand": {"name": "Oak"}}})
    browser = server.as_user("someone")
    assert browser.http.get("/v1/items", params={"filter": "price.net = 3"}).status_code == 422
    assert browser.get("/v1/items", filter="brand.name = oak")["total"] == 1
    assert server.get("/v1/items", filter="price.net = 3")["total"] == 1


def test_dates_have_an_order(server, item):
    server.post("/v1/items", {"item_id": item, "metadata": {"added": "2024-05-01T12:00:00+02:00"}})
    filters = ["added <= 2024-05-01", "added < '2024-05-01T10:00:00Z'", "added 2024-01-01 TO 2024-05-01"]
    assert [server.get("/v1/items", filter=text)["total"] for text in filters] == [1, 0, 1]


def test_a_stock_change_shows_in_the_very_next_list_of_another_server(postgres_site):
    first, second = postgres_site.serve(), postgres_site.serve()
    first.post("/v1/items", [{"item_id": f"i{number}", "metadata": {"stock": 0}} for number in range(6000)])
    for stock in (1, 0, 2):
        seq = first.post("/v1/items", {"item_id": "i77", "metadata": {"stock": stock}})["seq"]
        assert second.top("me", filter="stock > 0", after=seq) == ["i77"] * bool(stock)
    seq = first.post("/v1/items", [{"item_id": f"i{number}", "metadata": {"stock": 9}} for number in range(6000)])[
        "seq"
    ]
    assert second.get("/v1/items", filter="stock > 0", after=seq)["total"] == 6000


def test_categories_and_fields_are_listed_with_their_counts(sqlite_site):
    server = sqlite_site.serve()
    rows = [("Mugs", 4.5, False), ("mugs", "3", False), ("Mugs", "ask", False), ("Bags", 1, False), ("Hats", 2, True)]
    records = [
        {"item_id": number, "categories": [name], "hidden": hidden, "metadata": {"price": price, "box": {"big": True}}}
        for number, (name, price, hidden) in enumerate(rows)
    ]
    server.post("/v1/items", records)
    assert server.get("/v1/categories")["items"] == [{"name": "Mugs", "count": 3}, {"name": "Bags", "count": 1}]
    assert server.get("/v1/admin/fields")["items"] == [
        {"name": "box.big", "type": "boolean", "types": {"boolean": 5}, "count": 5, "public": False},
        {"name": "price", "type": "number", "types": {"number": 4, "text": 1}, "count": 5, "public": True},
    ]
    assert [server.get("/v1/items", hidden=flag)["total"] for flag in (True, False)] == [1, 4]
    assert server.as_user("someone").get("/v1/items", hidden=True)["total"] == 0
