import json

import pytest

DAY = 86_400


def bought(server, user, item):
    """Whether a purchase keeps the item out of their lists."""
    return not server.post("/v1/recommendations", {"user_id": user, "candidates": [item]})["items"]


def line(kind, day, value=None, order_id=None):
    return {"type": kind, "timestamp": 1e9 + day * DAY, "value": value, "order_id": order_id}


@pytest.mark.parametrize(
    ("lines", "left"),
    [
        ([line("purchase", 1), line("refund", 2)], 0),
        ([line("refund", 1), line("purchase", 2)], 1),
        ([line("purchase", 1, 12), line("refund", 2, 2)], 1),
        ([line("purchase", 1, 12), line("refund", 2, 2), line("refund", 3, 10)], 0),
        ([line("purchase", 1, 2), line("purchase", 2, 2), line("refund", 3)], 1),
        ([line("purchase", 1, 2), line("purchase", 2, 2), line("refund", 3, 4, "credit note")], 0),
        ([line("purchase", 1, 1, "A"), line("purchase", 1, 1, "B")], 2),
        ([line("purchase", 1, 1, "A"), line("purchase", 2, 1, "B"), *(line("refund", d, 1, "A") for d in (3, 4))], 1),
        ([line("purchase", 1, 1, "A"), line("refund", 2, None, "unknown")], 1),
    ],
)
def test_a_refund_takes_a_purchase_back_in_whatever_order_they_arrive(server, item, user, lines, left):
    server.post("/v1/items", {"item_id": item})
    for who, arrivals in ((user, lines), (f"{user}-late", lines[::-1])):
        before = server.stats()["events"]
        for each in arrivals:
            server.post("/v1/events", each | {"user_id": who, "item_id": item})
        assert (server.stats()["events"] - before, bought(server, who, item)) == (left, left > 0)
    inline = {"events": [each | {"item_id": item} for each in lines], "candidates": [item]}
    assert len(server.post("/v1/recommendations", inline)["items"]) == (left == 0)


def test_a_refund_counts_on_a_pair_with_very_many_events(server, item, user):
    def post(*lines):
        server.post("/v1/events", [each | {"user_id": user, "item_id": item} for each in lines])
        return server.stats()["events"] - before

    before = server.stats()["events"]
    assert post(*(line("purchase", day) for day in range(600))) == 600
    assert [post(line(kind, day)) for day, kind in enumerate(["refund", "purchase", "refund"], 600)] == [599, 600, 599]


def test_orders_and_revenue_are_kept_and_only_a_server_sends_revenue(server, item, user):
    event = {"user_id": user, "item_id": item, "type": "purchase", "timestamp": 1e9, "order_id": 1001}
    server.post("/v1/items", {"item_id": item})
    assert server.as_user(user).http.post("/v1/events", json=event | {"revenue": 9}).status_code == 403
    assert server.as_user(user).http.post("/v1/events", json=event | {"type": "refund"}).status_code == 403
    server.as_user(user).post("/v1/events", event)
    server.post("/v1/events", [event, *(event | {"revenue": price} for price in (4, 5.5, 4))])
    server.post("/v1/events", event | {"revenue": 9.5, "timestamp": None})  # a webhook's second try
    server.post(f"/v1/users/{user}-account/merge", {"from_user_id": user})
    (stored,) = server.get(f"/v1/users/{user}-account/events")["items"]
    assert (stored["order_id"], stored["revenue"]) == ("1001", 9.5)


INVOICES = """InvoiceNo,StockCode,Quantity,InvoiceDate,UnitPrice,CustomerID,Total
536365,mug,6,2010-12-01 08:26:00,2.55,17850.0,99
536365,pot,1,2010-12-01 08:26:00,free,17850.0,99
536366,mug,6,2010-12-01 08:26:00,2.55,17850.0,99
536366,mug,6,2010-12-01 08:26:00,1.00,17850.0,99
,jug,2,2010-12-02 09:00:00,1.10,17850.0,99
C536379,jug,-2,2010-12-03 09:41:00,1.10,17850.0,99
"""


def test_an_invoice_file_gives_orders_revenue_and_refunds_and_survives_an_export(site):
    def exported():
        return server.http.get("/v1/admin/exports/events").content

    server = site.serve()
    server.upload("events", INVOICES, type="purchase", columns="order_id=,unit_price=,revenue=")
    report = server.upload("events", INVOICES, type="purchase")
    assert (report["accepted"], "refunds" in str(report["notes"])) == (5, True)
    rows = [json.loads(row) for row in exported().splitlines()]
    assert sorted((row["item_id"], row["type"], row["order_id"] or "", row["revenue"]) for row in rows) == [
        ("jug", "purchase", "", 2.2),
        ("jug", "refund", "C536379", 2.2),
        ("mug", "purchase", "536365", 15.3),
        ("mug", "purchase", "536366", 21.3),
        ("pot", "purchase", "536365", None),
    ]
    assert server.stats()["events"] == 3
    for file_format in ("jsonl", "csv", "parquet"):
        content = server.http.get("/v1/admin/exports/events", params={"format": file_format}).content
        assert [server.upload("events", content)[name] for name in ("accepted", "changed")] == [5, 0]


def test_together_tells_what_shares_an_order_from_what_the_same_people_buy(site):
    def together(*items, **options):
        found = server.post("/v1/recommendations", {"strategy": "together", "items": items, **options})["items"]
        return [item["item_id"] for item in found if item["source"] == "together"], found

    rows = []
    for user in range(30):
        orders = [("torch", "battery"), ("tent", "peg", "mallet")[: 2 + user % 2], ("torch", "returned")]
        for day, items in enumerate(orders):
            # Half of the customers' orders have no ids, and the others' all have one time.
            own = line("purchase", 0, 1, f"{user}-{day}") if user % 4 < 2 else line("purchase", day)
            rows += [own | {"user_id": user, "item_id": item} for item in items]
        rows += [line(kind, 9) | {"user_id": user, "item_id": "returned"} for kind in ("refund", "view")]
    server = site.serve()
    server.post("/v1/events", rows)
    assert together("torch")[0] == []
    server.retrain()
    assert together("torch")[0] == ["battery"]
    assert len(together("torch")[1]) == 5
    assert together("tent")[0] == ["peg", "mallet"]
    assert together("tent", exclude=["peg"])[0] == ["mallet"]
    names, found = together("tent", "battery", "unknown", explain=True)
    reasons = {item["item_id"]: [reason["item_id"] for reason in item["because"]] for item in found[: len(names)]}
    assert reasons == {"peg": ["tent"], "mallet": ["tent"], "torch": ["battery"]}
    assert server.http.post("/v1/recommendations", json={"strategy": "together"}).status_code == 422
