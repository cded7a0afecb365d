import re
import time

import jwt
import pytest

from foldin.api.openapi import ROUTES
from tests.support.site import ADMIN_KEY, eventually
from tests.support.tastes import plant

ROLES = ["public", "user", "server", "admin"]
# Written out, so that a new or changed route has to be decided on here too.
LEAST_ROLE = {
    "public": "recommend get_similar_items search_items get_item list_categories fill_page count_visitor_events",
    "user": "post_ratings post_events list_ratings list_events delete_rating delete_events get_recommendations "
    "get_prediction predict",
    "server": "erase_user merge_users get_similar_users get_item_vector get_user_vector put_items delete_item "
    "create_token get_metrics",
    "admin": "create_key list_keys revoke_key retrain list_jobs get_job cancel_job list_models activate_model "
    "import_upload export_data get_stats list_users list_fields put_placement list_placements get_placement "
    "delete_placement get_results get_earnings preview_list list_feedback",
}


def attempt(client, route, user_id):
    """The unknown parameter is refused after access is checked, so a permitted call does nothing."""
    path = re.sub(r"\{\w+\}", "1", route.path.replace("{user_id}", user_id).replace("{kind}", "items"))
    return client.http.request(*route.methods, path, params={"unknown": 1}).status_code


def test_every_route_with_every_credential(server, user):
    least = {name: role for role, names in LEAST_ROLE.items() for name in names.split()}
    assert set(least) == {route.name for route in ROUTES}
    revoked = server.new_key("admin")
    orphan = server.using(revoked["key"]).as_user(user)
    server.delete(f"/v1/admin/keys/{revoked['id']}")
    claims = {"sub": user, "exp": time.time() + 99, "seq": 10**9}
    forged = [
        jwt.encode(claims, None, "none", {"kid": "admin"}),
        jwt.encode(claims, ADMIN_KEY * 2, "HS256", {"kid": "admin"}),
    ]
    strangers = [orphan, *map(server.using, [None, "wrong", "a.b.c", ADMIN_KEY[:-1], revoked["key"], *forged])]
    clients = {role: server.using(server.new_key(role)["key"]) for role in ("public", "server", "admin")}
    clients["user"] = server.as_user(user)
    for route in ROUTES:
        assert {attempt(stranger, route, user) for stranger in strangers} == {401}, route.name
        for role, client in clients.items():
            allowed = ROLES.index(role) >= ROLES.index(least[route.name])
            assert attempt(client, route, user) == (422 if allowed else 403), (route.name, role)
        if "{user_id}" in route.path:
            assert attempt(clients["user"], route, "fan-a0") == 403, route.name


def test_a_token_reaches_no_other_user_through_a_body(server, user):
    browser = server.as_user(user)
    own, other = {"user_id": user, "item_id": "a1"}, {"user_id": "fan-a0", "item_id": "a1"}
    before = server.stats()["seq"]
    for path, body in [
        ("/v1/ratings", other | {"rating": 1}),
        ("/v1/ratings", [own | {"rating": 1}, other | {"rating": 1}]),
        ("/v1/ratings", own | {"item_id": "invented", "rating": 1}),
        ("/v1/events", [own | {"type": "view"}, other | {"type": "view"}]),
        ("/v1/predictions", {"pairs": [own, other]}),
        ("/v1/predictions", {"pairs": [own], "strategy": "user_cf"}),
        ("/v1/recommendations", {"user_id": "fan-a0"}),
        ("/v1/recommendations", {"user_id": user, "strategy": "item_cf"}),
    ]:
        assert browser.http.post(path, json=body).status_code == 403, body
    assert browser.http.get(f"/v1/users/{user}/recommendations?strategy=user_cf").status_code == 403
    assert server.stats()["seq"] == before
    browser.rate(user, {"a1": 5})
    assert browser.top(user) == server.top(user)


def test_a_public_key_sees_no_user_and_no_hidden_item(server, item):
    page = server.using(server.new_key("public")["key"])
    server.post("/v1/items", {"item_id": item, "title": item, "hidden": True})
    assert (page.http.get(f"/v1/items/{item}").status_code, page.get("/v1/items", q=item)["total"]) == (404, 0)
    assert server.get("/v1/items", q=item)["total"] == 1
    assert page.http.post("/v1/recommendations", json={"user_id": "fan-a0"}).status_code == 403
    assert (
        page.post("/v1/recommendations", {"ratings": [{"item_id": "b1", "rating": 5}]})["items"][0]["item_id"][0] == "b"
    )
    assert page.http.post("/v1/recommendations", content=b" " * 2**21).status_code == 413


def test_browsers_read_only_public_metadata(server, user, item):
    def shown(client):
        listed = {"details": True, "category": item}
        answers = [
            client.get("/v1/items", category=item),
            client.get("/v1/items/a1/similar", **listed),
            client.post("/v1/recommendations", listed),
        ]
        return [client.get(f"/v1/items/{item}")["metadata"], *(found["items"][0]["metadata"] for found in answers)]

    metadata = {"Price": 5, "url": "/mug", "cost": 2, "supplier": "Oak"}
    server.post("/v1/items", {"item_id": item, "categories": [item], "metadata": metadata})
    browser, page = server.as_user(user), server.using(server.new_key("public")["key"])
    assert shown(browser) == shown(page) == [{"Price": 5, "url": "/mug"}] * 4
    assert browser.recommendations(user, details=True, category=item)[0]["metadata"] == {"Price": 5, "url": "/mug"}
    assert shown(server.using(server.new_key("server")["key"])) == [metadata] * 4


@pytest.mark.parametrize(("setting", "keys"), [("COST, url", ["cost"]), ("*", ["price", "cost"])])
def test_the_public_metadata_is_a_setting(sqlite_site, setting, keys):
    server = sqlite_site.serve(public_metadata=setting)
    server.post("/v1/items", {"item_id": "mug", "metadata": {"price": 5, "cost": 2}})
    assert list(server.as_user("u").get("/v1/items/mug")["metadata"]) == keys


def test_to_a_token_a_hidden_item_is_an_unknown_one(sqlite_site):
    def answers(item_id):
        row = {"item_id": item_id, "rating": 5}
        responses = [
            browser.http.post("/v1/ratings", json=row | {"user_id": "fan-a0"}),
            browser.http.post("/v1/events", json={"user_id": "fan-a0", "item_id": item_id, "type": "view"}),
            browser.http.post("/v1/recommendations", json={"ratings": [row]}),
            browser.http.post("/v1/recommendations", json={"candidates": [item_id]}),
            browser.http.get(f"/v1/users/fan-a0/predictions/{item_id}"),
            browser.http.get(f"/v1/items/{item_id}/similar"),
            browser.http.get(f"/v1/items/{item_id}"),
        ]
        return [response.json() | dict.fromkeys(("item_id", "request_id", "list_id")) for response in responses]

    server = plant(sqlite_site.serve())
    server.post("/v1/items", {"item_id": "b1", "hidden": True})
    browser = server.as_user("fan-a0")
    assert answers("b1") == answers("unknown")
    assert server.prediction("fan-a0", "b1")["basis"] == "personal"


def test_a_token_ends_with_its_time_or_its_user(server, user):
    def status(browser):
        return browser.http.get(f"/v1/users/{user}/recommendations").status_code

    brief, lasting = server.as_user(user, expires_in=1), server.as_user(user)
    assert status(lasting) == 200
    eventually(lambda: status(brief) == 401, timeout=10)
    assert status(lasting) == 200
    server.delete(f"/v1/users/{user}")
    assert (status(lasting), status(server.as_user(user))) == (401, 200)


def test_rate_limits_count_rows_for_each_user_or_address(server, user):
    def rate(browser, name, rows):
        return browser.http.post("/v1/ratings", json=[{"user_id": name, "item_id": "a1", "rating": 3}] * rows)

    assert rate(server.as_user(user), user, 590).status_code == 200
    refused = rate(server.as_user(user), user, 20)  # a fresh token is no fresh allowance
    assert (refused.status_code, refused.json()["code"]) == (429, "rate_limited")
    assert 1 <= int(refused.headers["retry-after"]) <= 60
    assert rate(server.as_user(f"{user}-2"), f"{user}-2", 20).status_code == 200

    page = server.using(server.new_key("public")["key"])
    body = {"events": [{"item_id": "a1", "type": "view"}] * 700}
    addresses = [f"{user}-first", f"{user}-first", f"{user}-second"]  # as a proxy on this machine reports them
    found = [page.http.post("/v1/recommendations", json=body, headers={"X-Forwarded-For": one}) for one in addresses]
    assert [response.status_code for response in found] == [200, 429, 200]


def test_a_request_that_no_wait_would_let_through_is_too_large(server, user):
    row = {"user_id": user, "item_id": "a1", "rating": 3}
    assert server.as_user(user).post("/v1/ratings", [row] * 600)["accepted"] == 600
    assert (
        server.as_user(f"{user}-2").http.post("/v1/ratings", json=[row | {"user_id": f"{user}-2"}] * 601).status_code
        == 413
    )


def test_each_of_several_rates_holds_and_a_deep_page_counts_for_more(sqlite_site):
    server = sqlite_site.serve(public_rate_limit="1000/minute;400/hour")
    page = server.using(server.new_key("public")["key"])
    assert [page.http.get("/v1/items?offset=199000").status_code for _ in range(3)] == [200, 200, 429]


def test_a_preflight_allows_the_key_and_errors_carry_cors_headers(server):
    anyone, origin = server.using(None), {"Origin": "https://shop.example"}
    asking = {"Access-Control-Request-Method": "DELETE", "Access-Control-Request-Headers": "authorization,content-type"}
    preflight = anyone.http.options("/v1/users/u/ratings/i", headers=origin | asking)
    assert (preflight.status_code, "authorization" in preflight.headers["access-control-allow-headers"]) == (200, True)
    errors = [
        anyone.http.get("/v1/items", headers=origin),
        server.http.get("/nowhere", headers=origin),
        server.http.post("/v1/ratings", content=b"{", headers=origin),
        server.http.post("/v1/ratings", content=b" " * 2**25, headers=origin),
    ]
    assert [(found.status_code, found.headers["access-control-allow-origin"]) for found in errors] == [
        (status, "*") for status in (401, 404, 422, 413)
    ]
    assert not any("set-cookie" in found.headers for found in errors)


@pytest.mark.parametrize("path", ["/healthz", "/readyz", "/docs", "/openapi.json", "/"])
def test_the_open_paths_need_no_key(server, path):
    assert server.using(None).http.get(path).status_code == 200


def test_keys_are_shown_once_stored_hashed_and_never_logged(site):
    settings = {"admin_key": None, "access_log": True, "log_format": "json", "cors_origins": "https://shop.example/"}
    first = site.serve(**settings)
    key_file = site.data_dir / "admin-key"
    admin_key = key_file.read_text().strip()
    assert (first.log.count(admin_key), key_file.stat().st_mode & 0o777) == (1, 0o600)
    first.stop()

    server = site.serve(**settings)
    made = site.json("keys", "create", "--name", "shop", "--role", "server")
    backend = server.using(made["key"])
    backend.rate("private-name", {"i": 1})
    response = backend.http.get(
        "/v1/users/private-name/ratings", headers={"X-Request-Id": "trace-1", "Origin": "https://other.example"}
    )
    assert (response.headers["x-request-id"], "access-control-allow-origin" in response.headers) == ("trace-1", False)
    assert (
        backend.http.get("/v1/items", headers={"Origin": "https://shop.example"}).headers["access-control-allow-origin"]
        == "https://shop.example"
    )
    listed = server.using(admin_key).get("/v1/admin/keys")
    assert listed == site.json("keys", "list") == {"items": [{name: made[name] for name in made if name != "key"}]}
    assert made["key"] not in str(site.sql("SELECT * FROM keys"))
    site.json("keys", "revoke", made["id"])
    eventually(lambda: backend.http.get("/v1/items").status_code == 401, timeout=10)
    assert '"request_id": "trace-1"' in server.log
    assert not any(secret in server.log for secret in (admin_key, made["key"], "private-name", "s3cret"))
