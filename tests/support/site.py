"""A foldin installation as a user has it: a data folder, the command, and servers that are real processes."""

import json
import os
import re
import signal
import sqlite3
import subprocess
import sys
import time
from contextlib import closing, suppress
from itertools import count
from urllib.parse import quote

import httpx
import psutil
import psycopg

ADMIN_KEY = "the-admin-key-of-the-tests"


def eventually(condition, timeout=120):
    """The first true result of ``condition``. The long wait covers a first compile on a busy machine."""
    start = time.monotonic()
    while not (result := condition()):
        waited = time.monotonic() - start
        assert waited < timeout, "the condition never became true"
        time.sleep(min(0.03 + waited / 15, 0.2))
    return result


def path_of(*segments):
    return "/v1/" + "/".join(quote(str(segment), safe="") for segment in segments)


class Client:
    """`get`, `post` and `delete` insist on success and return the JSON. `http` gives whole responses."""

    def __init__(self, url, key):
        self.url = url
        self.http = httpx.Client(
            base_url=url, headers={"Authorization": f"Bearer {key}"} if key else {}, timeout=300, verify=False
        )

    def get(self, path, **query):
        return self._json(self.http.get(path, params=query))

    def post(self, path, body=None, **query):
        return self._json(self.http.post(path, json=body, params=query))

    def put(self, path, body):
        return self._json(self.http.put(path, json=body))

    def delete(self, path):
        return self._json(self.http.delete(path))

    def upload(self, kind, content, **query):
        return self._json(self.http.post(f"/v1/admin/imports/{kind}", content=content, params=query))

    def rate(self, user_id, ratings, **fields):
        rows = [{"user_id": user_id, "item_id": item, "rating": rating, **fields} for item, rating in ratings.items()]
        return self.post("/v1/ratings", rows)

    def ratings(self, user_id, **query):
        return {
            row["item_id"]: row["rating"]
            for row in self.get(path_of("users", user_id, "ratings"), n=1000, **query)["items"]
        }

    def recommendations(self, user_id, **options):
        return self.get(path_of("users", user_id, "recommendations"), **options)["items"]

    def top(self, user_id, **options):
        return [item["item_id"] for item in self.recommendations(user_id, **options)]

    def prediction(self, user_id, item_id, **options):
        return self.get(path_of("users", user_id, "predictions", item_id), **options)

    def retrain(self, **options):
        job = self.post("/v1/admin/retrain", options, wait=True)
        assert job["status"] == "succeeded", job
        return job

    def job(self, job_id):
        return self.get(f"/v1/admin/jobs/{job_id}")

    def stats(self, **query):
        return self.get("/v1/admin/stats", **query)

    def using(self, key):
        return Client(self.url, key)

    def new_key(self, role):
        return self.post("/v1/admin/keys", {"name": role, "role": role})

    def as_user(self, user_id, **options):
        return self.using(self.post("/v1/tokens", {"user_id": user_id, **options})["token"])

    @staticmethod
    def _json(response):
        assert response.is_success, response.text
        return response.json()


class Server(Client):
    def __init__(self, command, environment, log_file, **options):
        self.log_file = log_file
        with log_file.open("wb") as log:
            self.process = subprocess.Popen(
                command, env=environment, stdout=log, stderr=log, cwd=log_file.parent, **options
            )
        super().__init__(eventually(self._announced_url), environment.get("FOLDIN_ADMIN_KEY"))

    @property
    def log(self):
        return self.log_file.read_text()

    def wait_until_ready(self):
        eventually(lambda: self.http.get("/readyz").is_success)
        return self

    def descendants(self):
        return psutil.Process(self.process.pid).children(recursive=True)

    def stop(self, how=signal.SIGTERM):
        self.process.send_signal(how)
        return self.process.wait(60)

    def kill(self):
        """`kill -9` the server and everything that it started."""
        if self.process.poll() is None:
            for process in [psutil.Process(self.process.pid), *self.descendants()]:
                with suppress(psutil.NoSuchProcess):
                    process.kill()
        self.process.wait()
        self.http.close()

    def _announced_url(self):
        assert self.process.poll() is None, self.log
        found = re.search(r"http://127\.0\.0\.1:\d+", self.log)
        return found and found[0]


class Site:
    """Settings are given without their prefix, and None unsets one. The schedule is off unless a test sets it."""

    def __init__(self, folder, database_url=None, **settings):
        self.folder, self.data_dir, self.database_url = folder, folder / "data", database_url
        self._settings = {
            "data_dir": self.data_dir,
            "database_url": database_url,
            "admin_key": ADMIN_KEY,
            "retrain_interval": 0,
        } | settings
        self._servers, self._numbers = [], count()

    def environment(self, **settings):
        own = {
            f"FOLDIN_{name.upper()}": str(value)
            for name, value in (self._settings | settings).items()
            if value is not None
        }
        return {name: value for name, value in os.environ.items() if not name.startswith("FOLDIN_")} | own

    def command(self, *arguments):
        return [sys.executable, "-m", "foldin", *map(str, arguments)]

    def start(self, *arguments, **settings):
        """A server that may still be loading. The arguments are the command's: by default, just ``serve``."""
        command = self.command(*(arguments or ["serve"]), "--port", 0)
        server = Server(command, self.environment(**settings), self.folder / f"server-{next(self._numbers)}.log")
        self._servers.append(server)
        return server

    def serve(self, *arguments, **settings):
        return self.start("serve", *arguments, **settings).wait_until_ready()

    def run(self, *arguments, **settings):
        return subprocess.run(
            self.command(*arguments),
            env=self.environment(**settings),
            cwd=self.folder,
            capture_output=True,
            text=True,
            timeout=3600,
        )

    def json(self, *arguments, **settings):
        done = self.run(*arguments, "--json", **settings)
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)

    def write(self, name, text):
        (self.folder / name).write_text(text)
        return self.folder / name

    def connect(self):
        if self.database_url:
            return closing(psycopg.connect(self.database_url, autocommit=True))
        return closing(sqlite3.connect(self.data_dir / "foldin.db", isolation_level=None, timeout=30))

    def sql(self, statement):
        with self.connect() as connection:
            cursor = connection.execute(statement)
            return cursor.fetchall() if cursor.description else None

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for server in self._servers:
            server.kill()
