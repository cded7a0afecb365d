import json
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest

from tests.support.site import path_of


def problem(response, status, code):
    assert response.status_code == status, response.text
    assert response.headers["content-type"] == "application/problem+json"
    assert response.json()["code"] == code
    return response.json()["detail"]


def test_a_rating_is_listed_as_it_was_posted(server, user):
    row = {"user_id": user, "item_id": "a1", "rating": 3.3, "timestamp": "2020-02-03T04:05:06.000007Z"}
    assert server.post("/v1/ratings", row)["accepted"] == 1
    assert server.get(f"/v1/users/{user}/ratings") == {"items": [row], "total": 1}


def test_ratings_are_listed_newest_first_in_pages(server, user):
    server.post(
        "/v1/ratings", [{"user_id": user, "item_id": f"a{n}", "rating": 0, "timestamp": 1000 + n} for n in range(5)]
    )
    page = server.get(f"/v1/users/{user}/ratings", n=2, offset=1)
    assert ([row["item_id"] for row in page["items"]], page["total"]) == (["a3", "a2"], 5)
    assert server.ratings(user, item_id=["a0", "a4", "b0"]) == {"a0": 0, "a4": 0}


@pytest.mark.parametrize(
    "timestamp", [1_600_000_000, 1_600_000_000_000, "1600000000", "2020-09-13T12:26:40", "2020-09-13T14:26:40+02:00"]
)
def test_the_spellings_of_a_time_agree(server, user, timestamp):
    server.rate(user, {"a1": 4}, timestamp=timestamp)
    assert server.get(f"/v1/users/{user}/ratings")["items"][0]["timestamp"] == "2020-09-13T12:26:40Z"


@pytest.mark.parametrize("unit", [1, 10**3, 10**6, 10**9])
def test_requests_and_files_read_a_time_alike(server, user, unit):
    times = [(1_700_000_000 + day * 86_400) * unit + unit // 2 + 77 * (unit > 1000) for day in range(5)]
    times += [20240501120000, "31 Jan 2020 15:04"][: 2 * (unit == 1)]
    server.post("/v1/events", [{"user_id": user, "item_id": "a1", "type": "play", "timestamp": at} for at in times])
    stored = [row["timestamp"][:10] for row in server.get(f"/v1/users/{user}/events")["items"]]
    assert {f"2023-11-{day}" for day in range(14, 19)} < {"", *stored}
    assert len(stored) == len(times)
    rows = [f"{user},a1,play,{at}\n" for at in times]
    for part in filter(None, (rows[:5], rows[5:])):
        report = server.upload("events", "user,item,type,time\n" + "".join(part))
        assert (report["accepted"], report["changed"]) == (len(part), 0)
    server.rate(user, {"a1": 5}, timestamp=times[1])
    server.rate(user, {"a1": 1}, timestamp=times[0])
    assert server.ratings(user) == {"a1": 5}


def test_eight_digits_are_a_date(server, user):
    server.rate(user, {"a1": 4}, timestamp="20240501")
    assert server.get(f"/v1/users/{user}/ratings")["items"][0]["timestamp"] == "2024-05-01T00:00:00Z"


def test_the_latest_time_wins_and_then_the_later_write(server, user):
    for rating, timestamp, expected in [(1, 200, 1), (2, 100, 1), (3, 200, 3), (4, None, 4), (5, 300, 4)]:
        server.rate(user, {"a1": rating}, timestamp=timestamp)
        assert server.ratings(user) == {"a1": expected}


def test_a_pair_twice_in_a_batch_keeps_the_latest(server, user):
    rows = [("a1", 1, None), ("a1", 2, None), ("a2", 5, 200), ("a2", 3, 100)]
    server.post("/v1/ratings", [{"user_id": user, "item_id": i, "rating": r, "timestamp": t} for i, r, t in rows])
    assert server.ratings(user) == {"a1": 2, "a2": 5}


def test_a_correction_beats_a_fast_clock(server, user):
    server.rate(user, {"a1": 1}, timestamp=time.time() + 86_400)
    server.rate(user, {"a1": 5})
    assert server.ratings(user) == {"a1": 5}


def test_a_deleted_rating_is_gone_and_can_be_given_again(server, user):
    server.rate(user, {"a1": 5, "a2": 4})
    before = server.stats()["ratings"]
    assert server.delete(f"/v1/users/{user}/ratings/a1")["accepted"] == 1
    assert server.delete(f"/v1/users/{user}/ratings/a1")["accepted"] == 0
    assert (server.ratings(user), server.stats()["ratings"]) == ({"a2": 4}, before - 1)
    assert "a1" in server.top(user, n=1000)
    server.rate(user, {"a1": 2}, timestamp=time.time() - 600)  # a slow clock
    assert server.ratings(user) == {"a1": 2, "a2": 4}


def test_an_integer_id_is_its_decimal_string_and_leading_zeros_count(server):
    server.rate(42, {"a1": 1})
    server.rate("42", {"a2": 2})
    server.rate("007", {"a1": 3})
    server.rate("7", {"a1": 4})
    assert [server.ratings(name) for name in ("42", "007", "7")] == [{"a1": 1, "a2": 2}, {"a1": 3}, {"a1": 4}]


@pytest.mark.parametrize(
    "name", ["a/b", "100%", "%2F", " padded ", "用户?#&", "x'; DROP TABLE ratings;--", "😀" * 256, "..."]
)
def test_any_text_is_an_id(server, name):
    server.rate(name, {"a1": 5})
    assert server.ratings(name) == {"a1": 5}
    assert server.prediction(name, "a2")["user_id"] == name
    assert server.delete(path_of("users", name))["accepted"] == 1


def test_an_id_that_looks_like_a_path_stays_one_id(server, user):
    server.rate(user, {"a1": 5})
    server.delete(path_of("users", f"{user}/ratings/a1"))
    assert server.ratings(user) == {"a1": 5}


@pytest.mark.parametrize(
    ("field", "text"),
    [
        *[("rating", text) for text in ("NaN", "Infinity", "true", "5.01", "-1", '"4"', "null", "1e999")],
        *[
            ("item_id", text)
            for text in ('""', '"."', '".."', '"a\\nb"', '"\\u0000"', "1.5", "true", json.dumps("x" * 257))
        ],
        *[("timestamp", text) for text in ('"yesterday"', "true", "NaN", "-1e30")],
        ("ratnig", "3"),
    ],
)
def test_a_bad_row_is_named_and_nothing_is_stored(server, user, field, text):
    good = {"user_id": user, "item_id": "a1", "rating": 3}
    bad = json.dumps(good | {field: "BAD"}).replace('"BAD"', text)
    response = server.http.post("/v1/ratings", content=f"[{json.dumps(good)}, {bad}]")
    assert problem(response, 422, "invalid_request").startswith(f"body[1].{field}: ")
    assert server.ratings(user) == {}


@pytest.mark.parametrize("body", [b"", b"{", b"\xff", b"3", b'{"user_id": "\\ud800"}', b"[" * 100_000])
def test_a_body_that_is_no_rating_is_refused(server, body):
    problem(server.http.post("/v1/ratings", content=body), 422, "invalid_request")


def test_the_batch_and_body_limits_refuse(server, user):
    row = {"user_id": user, "item_id": "a1", "rating": 3}
    assert "10000" in problem(server.http.post("/v1/ratings", json=[row] * 10_001), 422, "invalid_request")
    for body in (b" " * (2**24 + 1), iter([b" " * 2**20] * 17)):  # with and without a declared length
        assert "FOLDIN_MAX_BODY_BYTES" in problem(server.http.post("/v1/ratings", content=body), 413, "too_large")
    assert server.post("/v1/ratings", [row] * 10_000)["accepted"] == 10_000
    assert server.post("/v1/ratings", [])["accepted"] == 0


def test_an_overlong_address_or_header_is_refused(server):
    for head in (
        b"GET /v1/items?q=%s HTTP/1.1\r\n\r\n" % (b"x" * 70_000),
        b"GET / HTTP/1.1\r\nCookie: " + b"x" * 2**20,
    ):
        with socket.create_connection(("127.0.0.1", server.http.base_url.port)) as connection:
            with suppress(ConnectionError):
                connection.sendall(head)
            assert b'"code":"malformed_request"' in connection.recv(4096)


def test_a_typo_in_a_request_is_never_ignored(server):
    assert problem(server.http.get("/v1/users/u/recommendations?limit=3"), 422, "invalid_request").startswith("limit")
    assert problem(server.http.get("/v1/users/u/recommendations?n=1&n=2"), 422, "invalid_request").startswith("n:")
    problem(server.http.get("/v1/admin/jobs?x=1"), 422, "invalid_request")
    problem(server.http.get("/v1/users/%FF/ratings"), 422, "invalid_request")
    problem(server.http.get("/v1/user/u/ratings"), 404, "not_found")
    wrong_method = server.http.put("/v1/ratings")
    problem(wrong_method, 405, "method_not_allowed")
    assert wrong_method.headers["allow"] == "POST"


def test_concurrent_writes_share_commits_and_all_count(server, user):
    def write(number):
        return server.post(
            "/v1/ratings", {"user_id": f"{user}-{number % 8}", "item_id": f"a{number // 8}", "rating": 4}
        )

    before = server.stats()
    with ThreadPoolExecutor(32) as pool:
        answers = list(pool.map(write, range(160)))
    after = server.stats()
    assert (after["ratings"] - before["ratings"], after["users"] - before["users"]) == (160, 8)
    assert all(len(server.ratings(f"{user}-{number}")) == 20 for number in range(8))
    assert max(answer["seq"] for answer in answers) == after["seq"]


def test_waiting_for_a_change_that_never_happened_is_an_error(server):
    assert "no change" in problem(
        server.http.get("/v1/users/u/recommendations?after=999999999"), 422, "invalid_request"
    )
