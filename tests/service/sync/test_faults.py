import shutil
import signal
import socket
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import psutil
import pytest

from foldin.settings import Settings
from foldin.store.connection import Database
from foldin.store.removal import erase_user
from tests.support.crashes import crash_repeatedly
from tests.support.postgres import PASSWORD
from tests.support.site import Site, eventually
from tests.support.tastes import plant

SLOW = {"algorithm": "als", "factors": 512, "epochs": 10_000}
ROW = {"user_id": "u", "item_id": "a1", "rating": 4}
LOCK = {True: "BEGIN; SELECT 1 FROM state FOR UPDATE", False: "BEGIN IMMEDIATE"}


def answers(server):
    users = ("fan-a0", "fan-b1", "late", "nobody")
    return [server.recommendations(user, n=50, strategy=way) for user in users for way in ("best", "rating", "popular")]


def start_trainer(server):
    job_id = server.post("/v1/admin/retrain", SLOW)["id"]
    eventually(lambda: server.job(job_id)["progress"] > 0)
    (trainer,) = (process for process in server.descendants() if process.nice() > psutil.Process().nice())
    return job_id, trainer


def are_gone(processes):
    return not any(process.is_running() and process.status() != psutil.STATUS_ZOMBIE for process in processes)


def digest_of(file):
    """By another process: closing the file here would release this one's SQLite locks."""
    return subprocess.check_output(["cksum", file])


def queued_rows(server):
    return float(server.http.get("/metrics").text.split("\nfoldin_write_queue_rows ")[1].split()[0])


@pytest.mark.both_databases
def test_no_acknowledged_write_is_lost_to_kill_9(site):
    assert crash_repeatedly(site, rounds=2) >= 48


def test_the_same_lists_come_back_after_kill_9_even_with_damaged_caches(sqlite_site):
    server = plant(sqlite_site.serve())
    server.rate("late", {"a1": 5, "b2": 1, "newer-than-the-model": 5})
    eventually(lambda: server.prediction("fan-a0", "newer-than-the-model")["basis"] == "personal")
    before = answers(server)
    server.kill()
    server = sqlite_site.serve()
    assert answers(server) == before
    server.kill()
    files = list(sqlite_site.data_dir.glob("cache/*/*/*.npy"))
    assert {file.parts[-3] for file in files} == {"model", "feedback"}
    for file in files:  # the headers and sizes still look right
        content = file.read_bytes()
        file.write_bytes(content[:128] + bytes(len(content[128:])))
    assert answers(sqlite_site.serve()) == before


def test_a_trainer_that_is_killed_or_out_of_memory_fails_only_its_job(sqlite_site):
    server = plant(sqlite_site.serve())
    before = answers(server)
    job_id, trainer = start_trainer(server)
    trainer.kill()
    eventually(lambda: server.job(job_id)["status"] == "failed")
    assert "SIGKILL" in server.job(job_id)["error"]

    job_id, trainer = start_trainer(server)
    trainer.rlimit(psutil.RLIMIT_AS, (2**20, 2**20))
    eventually(lambda: server.job(job_id)["status"] == "failed")
    assert answers(server) == before
    assert server.retrain()["model_version"] == 2


def test_sigterm_drains_and_leaves_no_process(site):
    server = plant(site.serve())
    job_id, _ = start_trainer(server)
    children = server.descendants()
    with site.connect() as blocker, ThreadPoolExecutor(1) as pool:
        blocker.execute(LOCK[bool(site.database_url)])
        write = pool.submit(server.post, "/v1/ratings", ROW)
        eventually(lambda: queued_rows(server))
        server.process.send_signal(signal.SIGTERM)
        eventually(lambda: socket.socket().connect_ex(("127.0.0.1", server.http.base_url.port)) != 0)
        blocker.execute("ROLLBACK")
        assert write.result()["accepted"] == 1
    assert server.process.wait(60) == 0
    eventually(lambda: are_gone(children), timeout=10)
    assert site.sql(f"SELECT status FROM jobs WHERE id = {job_id}") == [("failed",)]
    assert site.sql("SELECT count(*) FROM ratings") == [(1441,)]


def test_workers_and_trainers_do_not_outlive_a_killed_parent(sqlite_site):
    server = plant(sqlite_site.serve("--workers", 2))
    start_trainer(server)
    children = server.descendants()
    server.stop(signal.SIGKILL)
    eventually(lambda: are_gone(children), timeout=60)


@pytest.mark.both_databases
def test_more_writes_than_the_database_takes_are_refused_not_hoarded(site):
    server = site.serve(max_queued_rows=100)
    batches = [[ROW | {"user_id": f"u{batch}", "item_id": f"i{n}"} for n in range(40)] for batch in range(6)]
    with site.connect() as blocker, ThreadPoolExecutor(6) as pool:
        blocker.execute(LOCK[bool(site.database_url)])
        writes = [pool.submit(server.http.post, "/v1/ratings", json=batch) for batch in batches]
        eventually(lambda: sum(write.done() for write in writes) == 4)
        assert (queued_rows(server), server.top("reader")) == (80, [])
        blocker.execute("ROLLBACK")
    responses = [write.result() for write in writes]
    assert sorted(response.status_code for response in responses) == [200, 200, 503, 503, 503, 503]
    assert {(found.json()["code"], found.headers["retry-after"]) for found in responses if found.is_error} == {
        ("overloaded", "1")
    }
    assert server.stats()["ratings"] == 80


def test_reads_go_on_while_postgres_restarts_and_writes_recover(tmp_path, own_postgres):
    with Site(tmp_path, own_postgres.new_database()) as site:
        server = plant(site.serve())
        before, browser = answers(server), server.as_user("u")
        own_postgres.stop()
        assert browser.http.post("/v1/ratings", json=ROW).json()["detail"] == "The database is unavailable. Try again."
        refused = server.http.post("/v1/ratings", json=ROW)
        assert (refused.status_code, refused.json()["code"]) == (503, "database_unavailable")
        assert answers(server) == before
        assert server.get("/readyz") == {"status": "ready", "database": "down"}
        command = site.run("train")
        assert (command.returncode, "unavailable" in command.stderr) == (1, True)
        own_postgres.start()
        eventually(lambda: server.http.post("/v1/ratings", json=ROW).is_success)
        assert server.ratings("u") == {"a1": 4}
        assert server.retrain()["model_version"] == 2
        assert PASSWORD not in server.log + refused.text + command.stderr


@pytest.fixture
def small_disk(tmp_path):
    disk = tmp_path / "data"
    disk.mkdir()
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=8m", "tmpfs", disk], capture_output=True).returncode:
        pytest.skip("a full disk was not tested: mounting a small one needs root")
    yield disk
    subprocess.run(["umount", "--lazy", disk], check=True)


def fill(disk):
    with pytest.raises(OSError, match="No space"), (disk / "ballast").open("wb", buffering=0) as ballast:
        for _ in range(10**6):
            ballast.write(bytes(4096))


@pytest.mark.both_databases
def test_a_full_disk_refuses_writes_and_loses_nothing(small_disk, site):
    """With Postgres it is the server's own disk that fills, and then only uploads and training need room."""
    server = plant(site.serve())
    before = server.recommendations("fan-a0", strategy="rating")  # which trends do not move
    fill(small_disk)
    responses = [
        server.http.post("/v1/ratings", json=[ROW | {"user_id": f"u{b}-{n}"} for n in range(3000)]) for b in range(4)
    ]
    statuses = [response.status_code for response in responses]
    assert statuses == [200] * 4 if site.database_url else statuses[-1] == 503
    assert server.http.post("/v1/admin/imports/ratings", content="u,i,3\n" * 1000).status_code == 503
    training = server.http.post("/v1/admin/retrain?wait=true")
    assert training.status_code == 503 or "space" in training.json()["error"]
    assert server.recommendations("fan-a0", strategy="rating") == before
    (small_disk / "ballast").unlink()
    server.post("/v1/ratings", ROW)
    server.kill()
    assert site.serve().stats()["ratings"] == 1441 + 3000 * statuses.count(200)


def test_a_rating_whose_commit_fails_shows_in_no_list(postgres_site):
    server = plant(postgres_site.serve())
    before = server.recommendations("fan-a0")
    postgres_site.sql(
        "CREATE FUNCTION refuse() RETURNS trigger AS 'BEGIN PERFORM pg_sleep(0.1); RAISE disk_full; END' "
        "LANGUAGE plpgsql; CREATE CONSTRAINT TRIGGER at_commit AFTER INSERT ON ratings INITIALLY DEFERRED "
        "FOR EACH ROW WHEN (new.rating = 0.5) EXECUTE FUNCTION refuse()"
    )
    row = {"user_id": "fan-a0", "item_id": before[0]["item_id"], "rating": 0.5}
    assert server.http.post("/v1/ratings", json=row).status_code == 503
    assert server.recommendations("fan-a0") == before
    server.rate("someone else", {"a1": 5, "a2": 4})
    assert server.recommendations("fan-a0") == before


def test_a_fault_after_the_commit_neither_fails_nor_repeats_a_write(sqlite_site):
    server = sqlite_site.serve()
    sqlite_site.sql("ALTER TABLE snapshots RENAME TO away")  # loading afresh now fails, and new weights call for it
    sqlite_site.json("keys", "list", event_weights="view=2")
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda _: server.post("/v1/events", {"user_id": "u", "item_id": "i", "type": "view"}), range(8)))
    sqlite_site.sql("ALTER TABLE away RENAME TO snapshots")
    eventually(lambda: server.stats()["events"])
    assert server.stats()["events"] == 8


def test_a_cache_that_cannot_be_written_holds_up_no_answer(site):
    server = plant(site.serve())
    elsewhere = {"data_dir": site.folder / "elsewhere"}
    elsewhere["database_url"] = site.database_url or f"sqlite:///{site.data_dir / 'foldin.db'}"
    (site.data_dir / "cache").rename(site.folder / "cache")
    (site.data_dir / "cache").touch()  # which stops root too
    site.json("import", "ratings", site.write("more.csv", "user,item,rating\nlate,b1,5\n"), **elsewhere)
    site.json("train", **elsewhere)
    assert server.top("late", after=server.rate("late", {"b2": 5})["seq"])[0].startswith("b")
    assert {"b1", "b2"}.isdisjoint(server.top("late", n=100))
    eventually(lambda: server.stats()["model_version"] == 2, timeout=20)


def test_no_sqlite_checkpoint_overlaps_a_write(sqlite_site):
    """One that does can lose commits, in SQLite up to 3.51.2."""
    server, file = sqlite_site.serve(), sqlite_site.data_dir / "foldin.db"
    with closing(Database(Settings(data_dir=sqlite_site.data_dir))) as database:
        server.rate("u", {"a1": 5})
        with database.write() as tx:
            erase_user(tx, "u")  # the server will want to empty the log
        with database.write():
            before = digest_of(file)
            time.sleep(1.5)
            assert digest_of(file) == before
    eventually(lambda: digest_of(file) != before)


def test_a_file_that_is_no_database_is_named(sqlite_site):
    sqlite_site.data_dir.mkdir()
    (sqlite_site.data_dir / "foldin.db").write_text("not a database " * 100)
    done = sqlite_site.run("serve", "--port", 0)
    assert (done.returncode, "foldin.db" in done.stderr, "Traceback" in done.stderr) == (1, True, False)


def test_a_database_from_a_newer_release_is_refused(site):
    site.json("keys", "list")
    site.sql("UPDATE foldin_version SET version_num = '9999'")
    done = site.run("serve", "--port", 0)
    assert (done.returncode, "newer release" in done.stderr, "Traceback" in done.stderr) == (1, True, False)


@pytest.mark.both_databases
def test_a_backup_of_a_running_service_restores_its_answers_despite_newer_caches(site, request):
    server = plant(site.serve())
    key, before, backup = server.new_key("server")["key"], answers(server), site.folder / "backup"
    if site.database_url:
        postgres = request.getfixturevalue("postgres")
        subprocess.run(
            [postgres.binaries / "pg_dump", "--format=custom", "--file", backup, site.database_url], check=True
        )
    else:
        site.sql(f"VACUUM INTO '{backup}'")
    server.rate("late", {"b1": 5, "b2": 5})
    server.retrain()
    browser_key = server.post("/v1/tokens", {"user_id": "late"})["token"]
    assert server.stop() == 0

    restored = None
    if site.database_url:
        restored = postgres.new_database()
        subprocess.run([postgres.binaries / "pg_restore", "--dbname", restored, backup], check=True)
    else:
        for file in site.data_dir.glob("foldin.db*"):
            file.unlink()
        shutil.copy(backup, site.data_dir / "foldin.db")
    server = site.serve(database_url=restored)
    assert answers(server.using(key)) == before
    assert server.stats()["model_version"] == 1
    server.delete("/v1/users/late")  # as the manual says to, for someone who was erased since the backup
    assert server.using(browser_key).http.post("/v1/ratings", json=ROW | {"user_id": "late"}).status_code == 401
    assert server.as_user("late").rate("late", {"a1": 4})
