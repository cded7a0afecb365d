"""A service over time: how soon a replica shows another's write, and what fifty retrains and idling cost."""

import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import psutil

from benchmarks import datasets, report
from benchmarks.deployment import empty_site, import_dataset
from benchmarks.report import Row
from tests.support.postgres import Postgres


def replica_row() -> Row:
    with Postgres() as postgres, empty_site(postgres.new_database()) as site:
        one, two = (site.serve(data_dir=site.folder / name) for name in ("one", "two"))
        delays = []
        for number, pause in enumerate(np.random.default_rng(0).uniform(0, 0.04, 200)):
            time.sleep(pause)
            one.rate("writer", {f"item{number}": 4})
            start = time.perf_counter()
            while two.http.get(f"/v1/items/item{number}").is_error and time.perf_counter() < start + 1:
                time.sleep(0.001)
            delays.append(1000 * (time.perf_counter() - start))
    return Row(
        "A write shows on another replica, slowest of 200", "100 ms", max(delays), 100, "ms", 100 / max(delays), 1
    )


def endurance_rows(data: Path, retrains: int, idle_seconds: int) -> Iterator[Row]:
    def footprint() -> tuple[float, float]:
        time.sleep(2)  # for the pruning
        files = sum(file.stat().st_size for file in site.data_dir.rglob("*") if file.is_file())
        return process.memory_info().rss / 1e6, files / 1e6

    with empty_site() as site:
        import_dataset(site, datasets.load(data, "ml-latest-small"))
        server = site.serve()
        process = psutil.Process(server.process.pid)
        for number in range(1, retrains + 1):
            server.rate(f"new{number}", {"1": 5})
            server.retrain()
            for user in range(1, 611):
                server.top(user)
            if number == 10:
                early = footprint()
        for what, late, before in zip(("Memory", "Disk"), footprint(), early, strict=True):
            yield Row(f"{what} after {retrains} retrains", "after 10", late, before, "MB", before / late, 0.9)
        used = sum(process.cpu_times()[:2])
        time.sleep(idle_seconds)
        share = 100 * (sum(process.cpu_times()[:2]) - used) / idle_seconds
        yield Row(f"CPU while idle for {idle_seconds} s", "2% of a core", share, 2, "%", 2 / share, 1)


def run(data: Path, quick: bool) -> list[Row]:
    return [replica_row(), *endurance_rows(data, 15 if quick else 50, 10 if quick else 60)]


if __name__ == "__main__":
    report.main(run, __doc__)
