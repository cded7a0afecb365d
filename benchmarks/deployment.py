"""foldin and the baseline as running servers on loopback, loaded with one data set, and wrk to load them."""

import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

import duckdb
import numpy as np
import psutil

from benchmarks.datasets import Dataset
from tests.support.site import ADMIN_KEY, Server, Site


class Load(NamedTuple):
    per_second: float
    p99_ms: float


class Cost(NamedTuple):
    seconds: float
    megabytes: float
    watched_megabytes: float


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def write_csv(dataset: Dataset, path: Path) -> Path:
    """In the order of time, as a site's log would be."""
    arrays = {"rows": {"u": dataset.users, "i": dataset.items, "rating": dataset.ratings, "t": dataset.times}}
    arrays |= {
        name: {"n": np.arange(len(ids)), "id": ids.astype(object)}
        for name, ids in (("users", dataset.user_ids), ("items", dataset.item_ids))
    }
    extra = ", rating" * bool(np.isfinite(dataset.ratings).any()) + ", t AS timestamp" * bool(dataset.times.any())
    with duckdb.connect() as connection:
        for name, columns in arrays.items():
            connection.register(name, columns)
        connection.execute(
            f"COPY (SELECT users.id::TEXT AS user_id, items.id::TEXT AS item_id {extra} FROM rows "
            f"JOIN users ON users.n = u JOIN items ON items.n = i ORDER BY t, u, i) TO '{path}'"
        )
    return path


@contextmanager
def empty_site(database_url: str | None = None) -> Iterator[Site]:
    """With every setting as shipped, scheduled retraining too."""
    with (
        tempfile.TemporaryDirectory(prefix="foldin-benchmark-") as folder,
        Site(Path(folder), database_url, retrain_interval=None) as site,
    ):
        yield site


def import_dataset(site: Site, dataset: Dataset) -> None:
    kind = ["ratings"] if np.isfinite(dataset.ratings).any() else ["events", "--type", "purchase"]
    site.json("import", *kind, write_csv(dataset, site.folder / "feedback.csv"))
    for name, ids, rows in (("users", dataset.user_ids, dataset.users), ("items", dataset.item_ids, dataset.items)):
        site.write(f"{name}.txt", "\n".join(ids[np.unique(rows)].tolist()))


def import_rows(site: Site, kind: str, rows: Iterable[Mapping[str, Any]]) -> None:
    site.json("import", kind, site.write(f"{kind}.jsonl", "\n".join(map(json.dumps, rows))))


def retrain(site: Site, *options: str, watching: Sequence[psutil.Process] = (), **settings: str) -> Cost:
    """The time of the whole command, the peak memory of its training process, and the highest of those watched."""
    peak, watched, start = 0, 0, time.perf_counter()
    with subprocess.Popen(
        site.command("train", *options), env=site.environment(**settings), stdout=sys.stderr
    ) as train:
        while train.poll() is None:
            with suppress(psutil.Error):
                peak = max([peak, *(child.memory_info().rss for child in psutil.Process(train.pid).children())])
            watched = max([watched, *(process.memory_info().rss for process in watching)])
            time.sleep(0.1)
    if train.returncode:
        raise RuntimeError("training failed")
    return Cost(time.perf_counter() - start, peak / 1e6, watched / 1e6)


@contextmanager
def baseline_server(site: Site, dataset: Dataset) -> Iterator[Server]:
    from benchmarks import baseline

    baseline.prepare(dataset, site.folder)
    command = [sys.executable, "-m", "uvicorn", "--factory", "benchmarks.baseline:create_app", "--port", "0"]
    command += [
        "--app-dir",
        str(Path(__file__).parents[1]),
        "--loop",
        "uvloop",
        "--http",
        "httptools",
        "--no-access-log",
    ]
    server = Server(command, site.environment(), site.folder / "baseline.log")
    try:
        yield server
    finally:
        server.kill()


def wrk(
    site: Site,
    server: Server,
    kind: str,
    *,
    connections: int = 32,
    pause_ms: float = 0,
    duration: int = 5,
    query: str = "",
) -> Load:
    """Send requests of one kind for users and items drawn evenly from all. A single error fails the benchmark."""
    command = [
        "wrk",
        "-t1",
        f"-c{connections}",
        f"-d{duration}s",
        "--timeout=60s",
        f"-HAuthorization: Bearer {ADMIN_KEY}",
    ]
    command += [
        f"-s{Path(__file__).with_name('load.lua')}",
        server.url,
        "--",
        kind,
        "users.txt",
        "items.txt",
        str(pause_ms),
        query,
    ]
    output = subprocess.run(command, cwd=site.folder, capture_output=True, text=True, check=True).stdout
    per_second, p99_ms, errors = output.rpartition("result ")[2].split()
    if int(errors):
        raise RuntimeError(f"requests failed:\n{output}")
    return Load(float(per_second), float(p99_ms))
