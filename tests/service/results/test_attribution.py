import json
import random
import time
from collections import Counter

import pytest

from tests.support.site import eventually
from tests.support.tastes import plant

DAY = 86_400
FIGURES = "users", "lists", "impressions", "clicks", "purchases", "revenue"


def figures(server, name):
    variants = server.get(f"/v1/admin/placements/{name}/results")["variants"]
    return {each["variant"]: Counter({name: each[name] for name in FIGURES}) for each in variants}


def list_id(server, user, name):
    return server.post("/v1/recommendations", {"user_id": user, "placement": name})["list_id"]


def event(kind, day, listed=False, **fields):
    return {"type": kind, "day": day, "listed": listed, **fields}


CLICK = event("click", 0, True)


@pytest.mark.parametrize(
    ("events", "expected"),
    [
        ([CLICK, event("purchase", 6, revenue=10)], (1, 1, 10)),
        ([event("purchase", 6, revenue=10), CLICK], (1, 1, 10)),
        ([CLICK, event("purchase", 8, revenue=10), event("purchase", -1, revenue=10)], (1, 0, 0)),
        ([event("purchase", 1, True, revenue=10)], (0, 1, 10)),
        ([event("click", 0), event("purchase", 1, revenue=10)], (0, 0, 0)),
        (
            [
                CLICK,
                event("purchase", 1, value=1, revenue=10, order_id="A"),
                *(event("refund", day, value=1, revenue=day, order_id="A") for day in (2, 8)),
            ],
            (1, 0, 0),
        ),
        ([CLICK, CLICK, event("view", 1, True), event("dismiss", 2, True)], (1, 0, 0)),
        ([event("view", 0, True), event("cart", 1, True), event("purchase", 2)], (1, 1, 0)),
        ([CLICK, event("purchase", 1, revenue=10), event("refund", 9)], (1, 0, 0)),
        ([CLICK, event("purchase", 1, value=4, revenue=10), event("refund", 2, value=1)], (1, 1, 7.5)),
        (
            [CLICK, event("purchase", 1, revenue=10, order_id="A"), event("refund", 2, revenue=3, order_id="A")],
            (1, 1, 7),
        ),
        (
            [
                event("purchase", -1, revenue=4, order_id="A"),
                CLICK,
                event("purchase", 1, revenue=10),
                event("refund", 2, order_id="A"),
            ],
            (1, 1, 10),
        ),
    ],
)
def test_what_a_list_is_credited_with(server, placement, user, item, events, expected):
    name, start = placement(), time.time() - 10 * DAY
    own = list_id(server, user, name)
    for each in map(dict, events):
        each |= {"timestamp": start + each.pop("day") * DAY, "list_id": own if each.pop("listed") else None}
        server.post("/v1/events", each | {"user_id": user, "item_id": item})
    found = figures(server, name)[None]
    assert (found["clicks"], found["purchases"], found["revenue"]) == expected


def test_the_latest_click_takes_a_purchase_also_from_a_file(server, placement, user, item):
    name, now = placement(), time.time()
    for age, own in ((30, list_id(server, user, name)), (10, list_id(server, user, None))):
        server.post(
            "/v1/events", {"user_id": user, "item_id": item, "type": "click", "list_id": own, "timestamp": now - age}
        )
    lines = [f"{user},{item},{now - age:.0f},{price}," for age, price in ((20, 1), (5, 20))]
    lines.append(f"{user},{item},{now - 2:.0f},300,{list_id(server, user, name)}")
    server.upload("events", "\n".join(["user_id,item_id,timestamp,price,list_id", *lines]), type="purchase")
    assert figures(server, name)[None]["revenue"] == 301
    credits = map(json.loads, server.http.get("/v1/admin/exports/credits").text.splitlines())
    earned = {row["revenue"]: row["placement"] for row in credits if row["user_id"] == user and row["revenue"]}
    assert earned == {1: name, 20: None, 300: name}


def test_a_changed_rating_keeps_its_credit_and_so_does_a_purchase_with_only_a_date(server, placement, user, item):
    name = placement()
    server.rate(user, {item: 4}, list_id=list_id(server, user, name))
    server.upload(
        "events", f"user,item,date,revenue\n{user},{item},{time.strftime('%F', time.gmtime())},5", type="purchase"
    )
    server.rate(user, {item: 5}, list_id=list_id(server, user, None))
    assert +figures(server, name)[None] == {"users": 1, "lists": 1, "clicks": 1, "purchases": 1, "revenue": 5}


def test_a_wrong_list_id_credits_nothing_and_costs_no_feedback(server, placement, user, item):
    name = placement(variants=[{"name": "a"}, {"name": "b"}])
    own = list_id(server, user, name)
    comparison, variant, rest = own.split(".", 2)
    wrong = [
        list_id(server, f"{user}-other", name),
        f"{comparison}.{1 - int(variant)}.{rest}",
        "é",
        "",
        "x" * 9000,
        7,
        {},
    ]
    server.post("/v1/events", [{"user_id": user, "item_id": item, "type": "click", "list_id": each} for each in wrong])
    server.rate(user, {item: 5}, list_id=wrong[0])
    assert (server.get(f"/v1/users/{user}/events")["total"], server.ratings(user)) == (len(wrong), {item: 5})
    assert sum(figures(server, name).values(), Counter())["clicks"] == 0
    server.rate(user, {item: 4}, list_id=own)
    assert sum(figures(server, name).values(), Counter())["clicks"] == 1


def test_visitors_with_no_id_are_counted_but_not_compared(server, placement, user):
    name, browser = placement(variants=[{"name": "a"}, {"name": "b"}]), server.using(server.new_key("public")["key"])
    rows = [{"type": kind, "list_id": list_id(browser, None, name)} for kind in ["click", "impression"] * 20]
    browser.post("/v1/visitor-events", [*rows, {"type": "click", "list_id": list_id(server, user, name)}])
    assert sum(figures(server, name).values(), Counter()) == {"users": 1, "lists": 41, "impressions": 20, "clicks": 20}
    assert [each["lift"] for each in server.get(f"/v1/admin/placements/{name}/results")["variants"]] == [None, None]


def test_merging_moves_what_a_guest_did_and_erasure_removes_it(shared_site, server, placement, user, item):
    name, row = placement(), {"item_id": item, "type": "click"}
    server.post("/v1/events", row | {"user_id": "guest", "list_id": list_id(server, "guest", name)})
    list_id(server, "onlooker", name)
    for guest in ("guest", "onlooker"):
        server.post(f"/v1/users/{user}/merge", {"from_user_id": guest})
    server.post("/v1/events", row | {"user_id": user, "type": "purchase", "revenue": 5})
    assert +figures(server, name)[None] == {"users": 1, "lists": 2, "clicks": 1, "purchases": 1, "revenue": 5}
    server.post("/v1/events", row | {"user_id": user, "type": "impression", "list_id": list_id(server, user, name)})
    server.delete(f"/v1/users/{user}")
    assert +figures(server, name)[None] == {"lists": 3, "impressions": 1}
    assert shared_site.sql("SELECT count(*) FROM impressions") == [(0,)]


def test_counts_over_two_workers_equal_a_tally_also_after_a_restart_and_a_kill(site):
    def traffic(server, users):
        for user in users:
            client = server.using(server.http.headers["authorization"].split()[1])  # another connection, to any worker
            answer = client.get(f"/v1/users/u{user}/recommendations", placement="home", n=3, after=seq)
            own, chosen = tally[answer["variant"]], answer["items"][0]["item_id"]
            row = {"user_id": f"u{user}", "item_id": chosen, "list_id": answer["list_id"]}
            rows = [row | {"type": "impression"}]
            if generator.random() < (0.9 if answer["variant"] == "b" else 0.1):
                rows += [row | {"type": "click"}, row | {"type": "purchase", "revenue": 2.5, "list_id": None}]
            client.post("/v1/events", rows)
            client.http.close()
            own.update(
                users=1,
                lists=1,
                impressions=1,
                clicks=len(rows) // 2,
                purchases=len(rows) // 2,
                revenue=len(rows) // 2 * 2.5,
            )

    server, generator, tally = plant(site.serve("--workers", 2)), random.Random(0), {"a": Counter(), "b": Counter()}
    seq = server.put("/v1/admin/placements/home", {"variants": [{"name": "a"}, {"name": "b"}]})["seq"]
    traffic(server, range(150))
    eventually(lambda: figures(server, "home") == tally)
    assert 'foldin_list_activity_total{placement="home",type="purchase"' not in (
        metrics := server.http.get("/metrics").text
    )
    assert f'type="click",variant="b"}} {tally["b"]["clicks"]}.0' in metrics
    traffic(server, range(150, 250))
    server.stop()
    server = site.serve()
    results = server.get("/v1/admin/placements/home/results")
    assert (figures(server, "home"), results["winner"], results["split_as_weighted"]) == (tally, "b", True)
    assert sum(day["revenue"] for day in results["days"]) == server.get("/v1/admin/results")["revenue"] > 0

    traffic(server, range(250, 270))
    server.kill()
    found = figures(site.serve(), "home")
    assert all(found[name][figure] == tally[name][figure] for name in tally for figure in FIGURES[3:])


def test_exported_lists_carry_their_ids_and_count(shared_site, server, placement):
    name = placement(options={"n": 2, "details": True}, variants=[{"name": "only"}])
    users = shared_site.write("mail.txt", "fan-a1\nfan-b1")
    shared_site.json("export", "recommendations", "mail.jsonl", "--placement", name, "--users", users)
    rows = [json.loads(line) for line in (shared_site.folder / "mail.jsonl").read_text().splitlines()]
    assert [(row["variant"], bool(row["title"] and row["list_id"])) for row in rows] == [("only", True)] * 4
    assert +figures(server, name)["only"] == {"users": 2, "lists": 2}
    assert f"{name},only,2,0,0,0,0" in server.http.get("/v1/admin/exports/results?format=csv").text
