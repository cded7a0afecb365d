import gzip
import json
import socket
import subprocess
import time
from contextlib import closing

import pytest

from foldin.settings import Settings
from foldin.store.connection import Database
from tests.support.site import ADMIN_KEY, eventually


def exported(server, kind):
    return sorted(server.http.get(f"/v1/admin/exports/{kind}").text.splitlines())


def test_a_report_counts_what_is_stored_and_names_the_bad_lines(server, user):
    good = "".join(f"{user},a{number},4\n" for number in range(10))
    content = f"user,item,rating\n{good}{user},b1,great\n,b2,3\n{user},a0,2\n{user},b3,9\n"
    refusal = server.http.post("/v1/admin/imports/ratings?strict=true", content=content)
    assert (refusal.status_code, refusal.json()["code"], server.ratings(user)) == (422, "invalid_file", {})
    report = server.upload("ratings", gzip.compress(content.encode()))
    assert [report[name] for name in ("rows", "accepted", "changed", "duplicates", "skipped")] == [14, 10, 10, 1, 3]
    assert sorted(line for cause in report["skipped_by_cause"] for line in cause["lines"]) == [12, 13, 15]
    assert server.ratings(user) == {f"a{number}": 4 for number in range(10)} | {"a0": 2}
    assert server.recommendations(user)[0]["source"] == "personal"


def test_a_dry_run_stores_nothing_and_a_refusal_is_data_without_flags(server, user):
    report = server.upload("ratings", f"user,item,rating\n{user},x,4\n", dry_run=True)
    assert (report["accepted"], report["changed"], server.ratings(user)) == (1, 0, {})
    problem = server.http.post("/v1/admin/imports/ratings", content="film,stars\nx,4\n").json()
    assert (problem["columns"], problem["remedies"][0]["option"]) == (["film", "stars"], "user")
    assert "--" not in problem["detail"]


def test_importing_again_changes_nothing_and_nothing_deleted_returns(site):
    tomorrow = int(time.time()) + 86_400
    cases = {"untimed": "", "old": 1_000_000_000, "future": tomorrow}
    rows = [
        (user, item, at)
        for item in ("kept", "corrected", "unrated", "deleted")
        for name, at in cases.items()
        for user in (name, f"erased-{name}")
    ]
    ratings = site.write("ratings.csv", "user,item,rating,time\n" + "".join(f"{u},{i},3,{at}\n" for u, i, at in rows))
    events = site.write("events.csv", "user,item,type,time\n" + "".join(f"{u},{i},view,{at}\n" for u, i, at in rows))
    items = site.write("items.csv", "item,title\nkept,Kept\ndeleted,Deleted\n")
    files = {"ratings": ratings, "events": events, "items": items}
    assert [site.json("import", kind, file)["changed"] for kind, file in files.items()] == [24, 24, 2]
    server = site.serve()
    for name in cases:
        server.rate(name, {"corrected": 5})
        server.delete(f"/v1/users/{name}/ratings/unrated")
        server.delete(f"/v1/users/{name}/events/unrated")
        server.delete(f"/v1/users/erased-{name}")
    seq = server.delete("/v1/items/deleted")["seq"]
    before = [exported(server, kind) for kind in files]
    assert [len(rows) for rows in before] == [6, 6, 1]

    reports = [site.json("import", kind, files[kind]) for kind in ("ratings", "events")]
    counts = [[report[name] for name in ("accepted", "skipped", "held_back", "changed", "seq")] for report in reports]
    assert counts == [[6, 18, 18, 0, seq]] * 2
    assert "imported 6 ratings from 24 rows" in site.run("import", "ratings", ratings).stdout
    assert [exported(server, kind) for kind in files] == before
    assert site.sql("SELECT count(*) FROM users WHERE NOT erased") == [(3,)]

    assert server.upload("items", items.read_text())["changed"] == 1  # an item's record does return, but alone
    assert server.upload("ratings", ratings.read_text())["changed"] == 0
    assert [server.get("/v1/items/deleted")[name] for name in ("title", "rating_count")] == ["Deleted", 0]


@pytest.mark.both_databases
def test_an_export_ends_with_its_client_or_when_that_stops_reading(site):
    def is_exporting():
        if site.database_url:
            waiting = "datname = current_database() AND state LIKE 'idle in%' AND query LIKE 'FETCH%'"
            return site.sql(f"SELECT 1 FROM pg_stat_activity WHERE {waiting}") != []
        server.rate("writer", {"i": 5})
        return not database.drop_overwritten_bytes()

    def start_export():
        client = socket.create_connection(("127.0.0.1", server.http.base_url.port))
        client.sendall(f"GET /v1/admin/exports/ratings HTTP/1.1\r\nAuthorization: Bearer {ADMIN_KEY}\r\n\r\n".encode())
        assert client.recv(12) == b"HTTP/1.1 200"
        eventually(is_exporting)
        return client

    rows = "".join(f"{'u' * 200}{n // 100},{n % 100},3\n" for n in range(60_000))
    site.json("import", "ratings", site.write("ratings.csv", f"user,item,rating\n{rows}"))
    if site.database_url:
        name = site.database_url.rpartition("/")[2]
        site.sql(f"ALTER DATABASE {name} SET idle_in_transaction_session_timeout = '200ms'")
    server = site.serve(client_timeout=2)
    with server.http.stream("GET", "/v1/admin/exports/ratings") as slow:
        time.sleep(1)
        assert slow.read().count(b"\n") == 60_000
    with closing(Database(Settings(data_dir=site.data_dir))) as database:
        start_export().close()
        eventually(lambda: not is_exporting(), timeout=10)
        with start_export():
            eventually(lambda: not is_exporting(), timeout=10)
    assert "Traceback" not in server.log


def test_a_server_keeps_answering_during_an_import_which_a_second_run_completes(site):
    rows = 300_000
    file = site.write(
        "big.csv", "user,item,rating\n" + "".join(f"u{n // 60},i{n * 7 % 997},{n % 5 + 1}\n" for n in range(rows))
    )
    server = site.serve()
    with subprocess.Popen(site.command("import", "ratings", file), env=site.environment()) as importer:
        eventually(lambda: site.sql("SELECT bulk_seq FROM state") != [(0,)])
        server.rate("live", {"own": 5})
        assert "own" in server.top("someone else", n=1000)
        importer.kill()
    ((stored,),) = site.sql("SELECT count(*) FROM ratings WHERE bulk")
    assert 0 < stored < rows
    site.sql(f"UPDATE state SET importing_until = {2**62}")  # as if it were still running
    server.upload("ratings", "user,item,rating\nlive,own,4\nu0,own,4\n")
    assert server.get("/v1/items/own")["rating_count"] == 2
    report = site.json("import", "ratings", file)
    assert (report["accepted"], report["changed"]) == (rows, rows - stored)
    stats = server.stats(after=report["seq"])
    assert (stats["ratings"], stats["users"], stats["items"]) == (rows + 2, 5001, 998)
    assert set(server.top("u7", n=1000)).isdisjoint(server.ratings("u7"))


def test_the_scale_comes_from_the_first_file_and_never_excludes_stored_ratings(site):
    file = site.write("ten.csv", "user,item,rating\n" + "".join(f"u{n},i,{n}\n" for n in range(11)))
    assert site.json("import", "ratings", file)["rating_scale"] == "0..10"
    refused = site.run("serve", "--port", 0, rating_scale="1..5")
    assert (refused.returncode, "from 0 to 10" in refused.stderr, "Traceback" in refused.stderr) == (1, True, False)
    assert site.json("import", "ratings", file, rating_scale="-10..10")["rating_scale"] == "-10..10"


@pytest.mark.parametrize("extension", ["jsonl", "parquet"])
def test_an_export_moves_everything_from_sqlite_to_postgres(sqlite_site, postgres_site, extension):
    source = sqlite_site.serve()
    source.upload("ratings", "user,item,rating\n007,1.0,0.1\n")
    source.rate(" padded ", {"=1+1": 3.3, "用": 0})
    source.rate("old", {"1.0": 5}, timestamp="1960-01-01T00:00:00.000001")
    source.post(
        "/v1/events",
        [
            {"user_id": "u", "item_id": "用", "type": "view"},
            {"user_id": "u", "item_id": "1.0", "type": "cart", "value": 1.5},
        ],
    )
    source.post(
        "/v1/items",
        [
            {
                "item_id": "用",
                "title": 'a "b",\nc',
                "categories": ["x|y", "z,"],
                "metadata": {"k": [1, {"n": None}]},
                "hidden": True,
            },
            {"item_id": "bare"},
        ],
    )
    target = postgres_site.serve()
    for kind in ("ratings", "events", "items"):
        file = sqlite_site.folder / f"{kind}.{extension}"
        assert (
            sqlite_site.json("export", kind, file)["rows"]
            == target.upload(kind, file.read_bytes(), strict=True)["changed"]
        )
        assert exported(target, kind) == exported(source, kind) != []
    assert "'=1+1" in source.http.get("/v1/admin/exports/ratings?format=csv").text


def test_an_empty_export_imports_back_but_another_empty_file_is_a_mistake(sqlite_site):
    sqlite_site.json("export", "events", "none.jsonl")
    assert sqlite_site.json("import", "events", "none.jsonl")["rows"] == 0
    assert "empty" in sqlite_site.run("import", "events", sqlite_site.write("none.csv", "")).stderr


def test_an_upload_past_the_limit_is_refused(sqlite_site):
    server = sqlite_site.serve(max_upload_bytes=1000, max_file_bytes=5000)
    for content, setting in [
        (b"a,b,1\n" * 200, "FOLDIN_MAX_UPLOAD_BYTES"),
        (gzip.compress(b"a,b,1\n" * 2000), "FOLDIN_MAX_FILE_BYTES"),
    ]:
        response = server.http.post("/v1/admin/imports/ratings", content=content)
        assert (response.status_code, setting in response.json()["detail"]) == (413, True)
    assert server.http.get("/v1/admin/exports/vectors").json()["code"] == "no_model"
    assert list((sqlite_site.data_dir / "cache" / "scratch").iterdir()) == []


def test_exported_lists_and_vectors_are_those_of_the_routes(shared_site, server):
    users = shared_site.write("users.txt", "\ufeffuser_id\r\nfan-a2\r\n\r\nnobody\r\n")
    shared_site.json(
        "export", "recommendations", "lists.jsonl", "--users", users, "-n", 3, "--category", "even", "--details"
    )
    rows = [json.loads(line) for line in (shared_site.folder / "lists.jsonl").read_text().splitlines()]
    assert rows == [
        item | {"user_id": user, "rank": rank, "model_version": 1, "description": None}
        for user in ("fan-a2", "nobody")
        for rank, item in enumerate(server.recommendations(user, n=3, category="even", details=True), 1)
    ]
    vectors = {(row["kind"], row["id"]): row for row in map(json.loads, exported(server, "vectors"))}
    for kind, name in (("item", "a1"), ("user", "fan-b2")):
        served = server.get(f"/v1/{kind}s/{name}/vector")
        assert vectors[kind, name]["reach_factors"] == served["reach"]["factors"]
        assert vectors[kind, name]["rating_factors"] == served["rating"]["factors"]
