"""Lists and writes over HTTP against the baseline service, one process each, with wrk on loopback."""

from collections.abc import Iterator
from pathlib import Path
from statistics import median

from benchmarks import datasets, report
from benchmarks.datasets import Dataset
from benchmarks.deployment import Load, baseline_server, empty_site, import_dataset, wrk
from benchmarks.report import Row
from tests.support.postgres import Postgres
from tests.support.site import Server, Site

BASELINE = "FastAPI + implicit"


def in_turns(site: Site, servers: tuple[Server, Server], kind: str, connections: int = 32) -> tuple[Load, Load]:
    """The medians of three rounds, in which the two servers take turns, after one to warm up."""
    rounds = [[wrk(site, server, kind, connections=connections, duration=3) for server in servers] for _ in range(4)]
    ours, theirs = (Load(*map(median, zip(*loads, strict=True))) for loads in zip(*rounds[1:], strict=True))
    return ours, theirs


def rate_row(job: str, ours: float, theirs: float, target: float | None) -> Row:
    return Row(job, BASELINE, ours, theirs, "per s", ours / theirs, target)


def list_rows(site: Site, servers: tuple[Server, Server], target: float) -> Iterator[Row]:
    stats = servers[0].stats()
    size = f"{stats['items']:,} items, {stats['users']:,} users"
    ours, theirs = in_turns(site, servers, "list")
    yield rate_row(f"Lists over HTTP, {size}", ours.per_second, theirs.per_second, target)
    yield Row("Their p99", BASELINE, ours.p99_ms, theirs.p99_ms, "ms", theirs.p99_ms / ours.p99_ms, 1)


def placement_row(site: Site, server: Server) -> Row:
    server.put("/v1/admin/placements/home", {"variants": [{"name": "a"}, {"name": "b", "options": {"n": 10}}]})
    rounds = [
        [wrk(site, server, "list", duration=3, query=query).per_second for query in ("placement=home", "")]
        for _ in range(5)
    ]
    ours, plain = map(median, zip(*rounds, strict=True))
    return Row("Lists through a placement with an experiment", "plain lists", ours, plain, "per s", ours / plain, 0.85)


def retrain_row(site: Site, server: Server) -> Row:
    pause_ms = 1000 * 32 / (wrk(site, server, "list", duration=2).per_second / 2)
    quiet, busy = [], []
    for _ in range(3):
        quiet.append(wrk(site, server, "list", pause_ms=pause_ms, duration=4).p99_ms)
        job = server.post("/v1/admin/retrain", {"tune": True, "epochs": 1000})["id"]  # long enough to outlast the load
        busy.append(wrk(site, server, "list", pause_ms=pause_ms, duration=8).p99_ms)
        server.delete(f"/v1/admin/jobs/{job}")
    calm, loaded = median(quiet), median(busy)
    return Row("List p99 at half load during a retrain", "the same without", loaded, calm, "ms", calm / loaded, 0.5)


def small_catalogue(dataset: Dataset) -> Iterator[Row]:
    with empty_site() as site, Postgres() as postgres, empty_site(postgres.new_database()) as other:
        import_dataset(site, dataset)
        site.json("train")
        with baseline_server(site, dataset) as baseline:
            servers = site.serve(), baseline
            yield from list_rows(site, servers, 3)
            yield placement_row(site, servers[0])
            yield retrain_row(site, servers[0])
            ours, theirs = in_turns(site, servers, "rate, then list", connections=1)
            yield rate_row("A rating, then the changed list", ours.per_second / 2, theirs.per_second / 2, 1)
            ours, theirs = in_turns(site, servers, "rate")
            yield rate_row("Durable ratings, 32 connections, SQLite", ours.per_second, theirs.per_second, 2)
            servers[0].stop()
            import_dataset(other, dataset)
            other.json("train")
            ours, theirs = in_turns(site, (other.serve(), baseline), "rate")
            yield rate_row("The same on Postgres (baseline on SQLite)", ours.per_second, theirs.per_second, None)


def run(data: Path, quick: bool) -> list[Row]:
    return list(small_catalogue(datasets.generate(1_450_000, 6_000, 4_000)))  # about 1M distinct pairs


if __name__ == "__main__":
    report.main(run, __doc__)
