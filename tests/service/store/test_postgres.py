"""Postgres as it is really run: with failovers, pauses, poolers and other people's settings."""

import os
import shutil
import signal
import socket
import subprocess
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from foldin.errors import FoldinError
from foldin.settings import Settings
from foldin.startup import open_database
from foldin.store.ratings import Rating, post_ratings
from tests.support.postgres import PASSWORD, Postgres, free_port
from tests.support.site import Site, eventually
from tests.support.tastes import plant

ROW = {"user_id": "u", "item_id": "a1", "rating": 4}


def test_a_failover_that_loses_commits_is_noticed_even_once_the_numbers_have_caught_up(tmp_path, own_postgres):
    def reasons(user):
        return {why["item_id"] for item in server.recommendations(user, explain=True) for why in item["because"]}

    url = own_postgres.new_database()
    with Site(tmp_path, url) as site:
        plant(first := site.serve())
        first.stop()
        with Postgres(copy_of=own_postgres) as standby:
            both = url.replace(f":{own_postgres.port}/", f":{own_postgres.port},127.0.0.1:{standby.port}/")
            server = site.serve(database_url=both)
            server.rate("lost", {"a1": 5})
            with closing(open_database(Settings(data_dir=site.data_dir, database_url=both))) as importer:
                server.process.send_signal(signal.SIGSTOP)
                own_postgres.stop()
                standby.start()
                with closing(open_database(Settings(data_dir=site.data_dir, database_url=both))) as other:
                    for item in ("b1", "b2"):  # with the lost user's key, and then past the lost number
                        with other.write() as tx:
                            post_ratings(tx, [Rating("new", item, 5, None)])
                with pytest.raises(FoldinError, match="earlier state"), importer.write():
                    pass
            server.process.send_signal(signal.SIGCONT)
            eventually(lambda: server.http.post("/v1/ratings", json=ROW).is_success)
            assert (reasons("new"), reasons("lost"), reasons("u")) == ({"b1", "b2"}, set(), {"a1"})
            assert server.retrain()["model_version"] == 2


def test_a_paused_server_gives_503_and_holds_up_no_stop(tmp_path, own_postgres):
    with Site(tmp_path, own_postgres.new_database()) as site, ThreadPoolExecutor(40) as pool:
        server = site.serve()
        server.post("/v1/ratings", ROW)
        with site.connect() as blocker:  # a slow statement is no outage
            blocker.execute("BEGIN; SELECT 1 FROM state FOR UPDATE")
            write = pool.submit(server.post, "/v1/ratings", ROW)
            blocker.execute("SELECT pg_sleep(2.5); ROLLBACK")
            assert write.result()["accepted"] == 1
        own_postgres.send_signal(signal.SIGSTOP)
        try:
            waiting = [pool.submit(server.http.get, "/v1/users/u/ratings", timeout=30) for _ in range(30)]
            waiting.append(pool.submit(server.http.post, "/v1/ratings", json=ROW, timeout=30))
            assert {future.result().status_code for future in waiting} == {503}
            assert (server.get("/readyz")["database"], server.top("reader")) == ("down", ["a1"])
            assert server.stop() == 0
        finally:
            own_postgres.send_signal(signal.SIGCONT)


def test_what_psql_accepts_is_a_database_url(postgres_site, postgres):
    name = postgres_site.database_url.rpartition("/")[2]
    role = f"role_{uuid.uuid4().hex}"
    postgres_site.sql(f"CREATE ROLE {role} LOGIN SUPERUSER PASSWORD 'a/b?c%'")
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        urls = [
            f"postgresql://foldin:{PASSWORD}@127.0.0.1:{closed.getsockname()[1]},127.0.0.1:{postgres.port}/{name}",
            f"postgresql:///{name}?host={postgres.folder}&port={postgres.port}&user=foldin&password={PASSWORD}",
            f"postgres://foldin:{PASSWORD}@{str(postgres.folder).replace('/', '%2F')}:{postgres.port}/{name}",
            f"{postgres_site.database_url}?options=-c+search_path=public",
            f"host=127.0.0.1 port={postgres.port} dbname={name} user=foldin password={PASSWORD}",
            f"postgresql+psycopg://{role}:a/b?c%@127.0.0.1:{postgres.port}/{name}",
        ]
        for url in urls:
            with closing(open_database(Settings(data_dir=postgres_site.data_dir, database_url=url))) as database:
                assert name in database.description
                assert PASSWORD not in database.description and "a/b" not in database.description


def test_a_database_that_cannot_serve_is_refused_by_name_and_a_schema_of_its_own_will_do(postgres_site, postgres):
    def refusal(url):
        done = postgres_site.run("keys", "list", database_url=url)
        assert (done.returncode, "Traceback" in done.stderr) == (1, False)
        return done.stderr

    name = f"test_{uuid.uuid4().hex}"
    postgres_site.sql(f"CREATE DATABASE {name} ENCODING 'LATIN1' TEMPLATE template0")
    assert "encoding is LATIN1" in refusal(postgres.url(name))
    postgres_site.sql(f"CREATE ROLE {name} LOGIN PASSWORD '{PASSWORD}'; REVOKE CREATE ON SCHEMA public FROM PUBLIC")
    url = postgres_site.database_url.replace("//foldin:", f"//{name}:")
    assert "needs CREATE" in refusal(url)
    postgres_site.sql(f"CREATE TABLE users (name text); CREATE SCHEMA own AUTHORIZATION {name}")
    assert postgres_site.json("keys", "list", database_url=f"{url}?options=-csearch_path%3Down") == {"items": []}


@pytest.fixture
def pooler_port(postgres):
    """PgBouncer in transaction mode, which hands out its sessions in turn."""
    program = shutil.which("pgbouncer", path=f"{os.environ['PATH']}:/usr/sbin")
    if program is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("A pooler was not tested: pgbouncer is not installed")
    port, settings = free_port(), postgres.folder / "pgbouncer.ini"
    settings.write_text(
        f"[databases]\n* = host=127.0.0.1 port={postgres.port} user=foldin password={PASSWORD}\n"
        f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\nauth_type = any\n"
        "pool_mode = transaction\nserver_round_robin = 1\n"
    )
    with subprocess.Popen([program, "--quiet", settings], user=postgres.owner) as pooler:
        eventually(lambda: socket.socket().connect_ex(("127.0.0.1", port)) == 0)
        yield port
        pooler.kill()


def test_a_pooler_in_transaction_mode_works(postgres_site, postgres, pooler_port):
    def write_and_read(number):
        server.rate(f"u{number}", {"a1": 4})
        return server.ratings(f"u{number}")

    server = postgres_site.serve(
        database_url=postgres_site.database_url.replace(f":{postgres.port}/", f":{pooler_port}/")
    )
    plant(server)
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(write_and_read, range(200))) == [{"a1": 4}] * 200
    assert "error" not in server.log.replace("error=None", "")
