import re
import signal
import sqlite3
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import httpx
import psutil
import psycopg
from filelock import FileLock

from tests.support.site import ADMIN_KEY, eventually
from tests.support.tastes import plant


def replicas(site, **settings):
    """Two servers started together on an empty database. With Postgres each has a data folder of its own."""
    folders = [site.folder / name if site.database_url else site.data_dir for name in ("one", "two")]
    with ThreadPoolExecutor(2) as pool:
        one, two = pool.map(lambda folder: site.serve(data_dir=folder, **settings), folders)
    assert one.url != two.url
    return one, two


def cut_off(site, server):
    """Freeze a server, unless it holds a lock at this moment: then the others would rightly wait for it."""
    server.process.send_signal(signal.SIGSTOP)
    time.sleep(0.1)
    try:
        with site.connect() as connection, ExitStack() as locks:
            for file in site.data_dir.glob("cache/*.lock"):
                locks.enter_context(FileLock(file, timeout=0))
            connection.execute(
                "SELECT 1 FROM state FOR UPDATE NOWAIT" if site.database_url else "PRAGMA busy_timeout = 0"
            )
            connection.execute("UPDATE state SET id = 1")
    except (TimeoutError, sqlite3.OperationalError, psycopg.OperationalError):
        server.process.send_signal(signal.SIGCONT)
        return False
    return True


def test_every_kind_of_change_reaches_the_other_replica(site):
    one, two = replicas(site)
    assert site.sql("SELECT count(*) FROM foldin_version") == site.sql("SELECT count(*) FROM state") == [(1,)]
    seq = plant(one).stats()["seq"]
    assert two.recommendations("fan-a0", after=seq) == one.recommendations("fan-a0")

    for number in range(20):
        writer, reader = (one, two) if number % 2 else (two, one)
        seq = writer.rate("reader", {f"a{number}": 5})["seq"]
        assert reader.recommendations("reader", after=seq) == writer.recommendations("reader")
    key = one.new_key("server")
    browser = two.using(one.using(key["key"]).post("/v1/tokens", {"user_id": "reader"})["token"])
    assert browser.top("reader")  # at once, with no `after`

    one.post("/v1/items", {"item_id": "b1", "hidden": True})
    one.delete("/v1/users/fan-a1")
    one.delete(f"/v1/admin/keys/{key['id']}")
    eventually(lambda: browser.http.get("/v1/items").status_code == 401, timeout=10)
    assert "b1" not in two.top("reader", n=100)
    assert two.recommendations("fan-a1") == two.recommendations("nobody")

    jobs = {server.post("/v1/admin/retrain")["id"] for server in (one, two, one, two)}
    statuses = eventually(
        lambda: (found := [two.job(job) for job in sorted(jobs)]) and all(job["finished_at"] for job in found) and found
    )
    assert len(jobs) <= 2
    assert {job["status"] for job in statuses} == {"succeeded"}
    assert len(jobs) == 1 or statuses[0]["finished_at"] <= statuses[1]["started_at"]
    eventually(lambda: one.stats()["model_version"] == two.stats()["model_version"] == 1 + len(jobs))


def test_nothing_is_missed_by_concurrent_writers_or_by_a_replica_that_was_cut_off(site):
    one, two = replicas(site)

    def write(number):
        return (one, two)[number % 2].rate(f"u{number % 7}", {f"i{number // 7}": number % 6})["seq"]

    def counts(server, seq):
        popular = server.recommendations("u1", n=1000, after=seq)
        return popular, [server.stats()[name] for name in ("users", "items", "ratings")]

    with ThreadPoolExecutor(16) as pool:
        seq = max(pool.map(write, range(280)))
    assert counts(one, seq) == counts(two, seq) == ([], [7, 40, 280])

    eventually(lambda: cut_off(site, two))
    one.delete("/v1/users/u2")
    one.delete("/v1/items/i3")
    one.delete("/v1/users/u1/ratings/i4")
    one.upload("ratings", "user,item,rating\nu1,imported,2\nu9,i4,2\n")
    seq = one.rate("u2", {"i3": 1})["seq"]
    two.process.send_signal(signal.SIGCONT)
    assert counts(one, seq) == counts(two, seq)
    assert two.top("u1") == ["i4", "i3"]

    eventually(lambda: cut_off(site, two))
    site.sql("UPDATE state SET posted_rows = posted_rows + 1000000")  # as after a long absence
    seq = one.rate("u1", {"i4": 1})["seq"]
    two.process.send_signal(signal.SIGCONT)
    assert counts(one, seq) == counts(two, seq)
    assert "afresh" in two.log


def test_a_read_that_waits_for_a_change_is_judged_by_what_it_changed(sqlite_site):
    def while_the_other_is_behind(change, ask):
        eventually(lambda: cut_off(sqlite_site, two))
        seq = change()["seq"]
        with ThreadPoolExecutor(1) as pool:
            answer = pool.submit(ask, seq)
            time.sleep(0.1)
            two.process.send_signal(signal.SIGCONT)
            return answer.result().status_code

    one, two = replicas(sqlite_site)
    key = one.new_key("server")
    shop, browser = two.using(key["key"]), two.as_user("u")
    assert shop.top("u") == browser.top("u") == []
    row = {"user_id": "u", "item_id": "new", "rating": 5}
    assert (
        while_the_other_is_behind(
            lambda: one.post("/v1/items", {"item_id": "new"}),
            lambda seq: browser.http.post(f"/v1/ratings?after={seq}", json=row),
        )
        == 200
    )
    assert (
        while_the_other_is_behind(
            lambda: one.delete(f"/v1/admin/keys/{key['id']}"), lambda seq: shop.http.get(f"/v1/items?after={seq}")
        )
        == 401
    )


def test_metrics_add_up_across_workers_and_a_killed_worker_is_replaced(sqlite_site):
    def workers():
        return [process for process in server.descendants() if "spawn_main" in " ".join(process.cmdline())]

    def fresh(path):
        return httpx.get(server.url + path, headers={"Authorization": f"Bearer {ADMIN_KEY}"}, timeout=120, verify=False)

    def ask_without(other):
        other.suspend()
        try:
            assert [
                fresh(f"/v1/users/u/recommendations?after={seq}").json()["items"][0]["item_id"] for _ in range(5)
            ] == ["i"] * 5
        finally:
            other.resume()

    server = sqlite_site.serve("--workers", 2)
    seq = server.rate("writer", {"i": 5})["seq"]
    eventually(lambda: server.log.count("ready") == 2)
    first, second = workers()
    ask_without(second)
    ask_without(first)
    pattern = r'foldin_requests_total\{method="GET",route="/v1/users/\{user_id\}/recommendations",status="200"\} (\S+)'
    eventually(lambda: re.findall(pattern, fresh("/metrics").text) == ["10.0"], 30)  # it is counted after it is sent
    text = fresh("/metrics").text
    for name in (
        "request_duration_seconds",
        "commit_seconds",
        "write_queue_rows",
        "replica_lag_seconds",
        "model_version",
    ):
        assert f"# TYPE foldin_{name} " in text
    first.kill()
    eventually(lambda: server.log.count("ready") == 3)
    assert fresh("/v1/admin/stats").json()["traffic"]["requests"] == 11
    children = server.descendants()
    assert server.stop() == 0
    assert psutil.wait_procs(children, timeout=30)[1] == []
