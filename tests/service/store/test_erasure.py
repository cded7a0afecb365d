import json
import random
import re
import time
from contextlib import closing

import numpy as np
import pytest

from foldin.settings import Settings
from foldin.startup import open_database
from foldin.store.ids import digest
from foldin.store.ratings import Rating, post_ratings
from foldin.store.removal import delete_item, erase_user, merge_users
from tests.support.site import eventually
from tests.support.tastes import plant

NAME = "someone-who-asked-to-be-forgotten"


@pytest.mark.both_databases
def test_an_erased_user_is_gone_everywhere_and_stays_gone(site):
    def on_disk():
        try:
            cached = [np.load(path) for path in site.data_dir.glob("cache/feedback/*/user_digests.npy")]
            named = [path for path in site.data_dir.rglob("*") if path.is_file() and NAME.encode() in path.read_bytes()]
        except (OSError, ValueError, EOFError):  # replaced while we looked
            return True
        return bool(named) or any(digest(NAME) in digests for digests in cached)

    def assert_gone():
        assert server.ratings(NAME) == {}
        assert server.recommendations(NAME) == server.recommendations("nobody")
        assert server.http.get(f"/v1/users/{NAME}/vector").status_code == 404
        assert NAME not in [found["user_id"] for found in server.get("/v1/users/fan-a0/similar", n=1000)["users"]]
        assert "only-theirs" not in server.top("fan-a0", n=1000) + server.top("fan-a0", n=1000, strategy="user_cf")
        assert [server.stats()[name] for name in ("users", "items", "ratings", "events")] == [120, 40, 1440, 0]

    server = site.serve()
    server.rate(NAME, {"a1": 5, "a2": 5, "only-theirs": 5})
    server.post("/v1/events", {"user_id": NAME, "item_id": "a3", "type": "view"})
    plant(server)
    assert NAME in [found["user_id"] for found in server.get("/v1/users/fan-a0/similar", n=1000)["users"]]
    assert on_disk()

    job = server.post("/v1/admin/retrain", {"algorithm": "als", "factors": 32, "epochs": 500, "force": True})
    eventually(lambda: server.job(job["id"])["progress"] > 0)
    assert server.delete(f"/v1/users/{NAME}")["accepted"] == 1
    assert_gone()
    eventually(lambda: server.job(job["id"])["status"] == "succeeded")
    assert_gone()
    eventually(lambda: not on_disk(), timeout=30)
    assert site.sql("SELECT count(*) FROM ratings") == [(1440,)]
    server.post("/v1/admin/models/1/activate")
    assert_gone()
    server.kill()
    server = site.serve()
    assert_gone()
    server.rate(NAME, {"b1": 4})  # they may start again
    assert server.ratings(NAME) == {"b1": 4}
    assert server.top(NAME)[0].startswith("b")


def test_no_copy_of_an_erased_id_stays_in_sqlites_files(sqlite_site):
    generator = random.Random(0)
    ids = [f"<{generator.randbytes(generator.randint(4, 100)).hex()}>" for _ in range(20_000)]
    database = open_database(Settings(data_dir=sqlite_site.data_dir))
    for start in range(0, len(ids), 1000):
        with database.write() as tx:
            post_ratings(tx, [Rating(user_id, "i", 5, None) for user_id in ids[start : start + 1000]])
    with database.write() as tx:
        for user_id in ids[::2]:
            erase_user(tx, user_id)
    assert database.drop_overwritten_bytes()
    database.close()
    stored = b"".join(file.read_bytes() for file in sqlite_site.data_dir.glob("foldin.db*"))
    assert set(re.findall("<[0-9a-f]{8,}>", stored.decode("latin-1"))) == set(ids[1::2])


def begin_merge(site, account, guest):
    """As a server would that is then killed."""
    database = open_database(Settings(data_dir=site.data_dir, database_url=site.database_url))
    with closing(database), database.write() as tx:
        merge_users(tx, account, guest)


def test_an_export_a_delete_and_a_second_try_see_the_whole_of_a_merge_that_was_cut_off(sqlite_site):
    rows = "".join(f"{user},i{n // 5500},view,{10**9 + n}\n" for user in "abc" for n in range(6000))
    server = sqlite_site.serve()
    server.upload("events", f"user,item,type,time\n{rows}")
    begin_merge(sqlite_site, "first", "a")
    assert server.delete("/v1/users/first/events/i1")["accepted"] == 500
    begin_merge(sqlite_site, "second", "b")
    server.post("/v1/users/second/merge", {"from_user_id": "b"})
    assert server.get("/v1/users/second/events")["total"] == 6000
    server.kill()
    begin_merge(sqlite_site, "third", "c")
    assert sqlite_site.json("export", "events", "events.csv")["rows"] == 17_500


def test_a_long_merge_lets_others_write_and_is_finished_after_a_crash(site):
    def events_of(user):
        return server.get(f"/v1/users/{user}/events", n=1)["total"]

    rows = "".join(f"{user},i{n % 2},view,{10**9 + n}\n" for user in ("guest", "other") for n in range(12_000))
    site.json("import", "events", site.write("events.csv", f"user,item,type,time\n{rows}"))
    begin_merge(site, "first", "guest")
    begin_merge(site, "account", "first")
    server = site.serve()
    assert events_of("guest") == events_of("first") == 0
    eventually(lambda: events_of("account") == 12_000 and server.stats()["events"] == 24_000, timeout=30)

    seq = server.stats()["seq"]
    merged = server.post("/v1/users/second/merge", {"from_user_id": "other"})
    assert (merged["accepted"], merged["seq"] > seq + 1, events_of("second")) == (12_000, True, 12_000)
    assert server.delete("/v1/users/second/events/i0")["accepted"] == 6000
    assert server.delete("/v1/users/account")["accepted"] == 1
    assert [(server.stats()["events"],)] == site.sql("SELECT count(*) FROM events") == [(6000,)]


def test_a_tokens_write_that_is_under_way_does_not_bring_its_user_back(server, user):
    def body():
        time.sleep(0.2)  # the server has accepted the token by now
        server.delete(f"/v1/users/{user}")
        yield json.dumps({"user_id": user, "item_id": "a1", "rating": 5}).encode()

    assert server.as_user(user).http.post("/v1/ratings", content=body()).status_code == 401
    assert server.get("/v1/admin/users", q=user)["items"] == []


def test_a_merge_does_not_revive_feedback_on_an_item_that_awaits_its_purge(site):
    database = open_database(Settings(data_dir=site.data_dir, database_url=site.database_url))
    with database.write() as tx:
        post_ratings(tx, [Rating("guest", "deleted", 5, None), Rating("guest", "kept", 5, None)])
        delete_item(tx, "deleted", feedback_rows=1)
    with database.write() as tx:
        assert merge_users(tx, "account", "guest").accepted == 1
    database.close()


def test_a_guest_joins_an_account(server, user):
    guest = f"{user}-guest"
    server.rate(user, {"a1": 1, "a2": 2}, timestamp=200)
    server.rate(guest, {"a1": 5}, timestamp=100)
    server.rate(guest, {"a2": 5, "a3": 5}, timestamp=300)
    view = {"item_id": "a4", "type": "view", "timestamp": 50}
    server.post(
        "/v1/events", [view | {"user_id": user}, view | {"user_id": guest}, view | {"user_id": guest, "item_id": "a5"}]
    )
    assert server.post(f"/v1/users/{user}/merge", {"from_user_id": guest})["accepted"] == 3
    assert (server.ratings(user), server.ratings(guest)) == ({"a1": 1, "a2": 5, "a3": 5}, {})
    assert server.get(f"/v1/users/{user}/events")["total"] == 2
    assert set(server.top(user, n=100)).isdisjoint({"a1", "a2", "a3", "a4", "a5"})
    assert server.recommendations(guest)[0]["source"] == "popular"
    assert server.post(f"/v1/users/{user}/merge", {"from_user_id": guest})["accepted"] == 0
    assert server.http.post(f"/v1/users/{user}/merge", json={"from_user_id": user}).status_code == 422
    assert server.get("/v1/admin/users", q=user)["items"] == [{"user_id": user, "ratings": 3, "events": 2}]
