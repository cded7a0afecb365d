"""Lists and writes over HTTP against the baseline service, one process each, with wrk on loopback."""

from collections.abc import Iterator
from functools import partial
from itertools import cycle
from pathlib import Path
from statistics import median

from benchmarks import datasets, report
from benchmarks.datasets import Dataset
from benchmarks.deployment import Load, baseline_server, empty_site, import_dataset, import_rows, seconds, wrk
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


def first_list_row(site: Site, servers: tuple[Server, Server]) -> Row:
    """One request at a time. The baseline's list does not follow the write, so it gets none."""
    users, items = ((site.folder / f"{name}.txt").read_text().split() for name in ("users", "items"))
    times = []
    for user, item in zip(users[:500], cycle(items)):
        servers[0].post("/v1/events", {"user_id": user, "item_id": item, "type": "view"})
        times.append([1000 * seconds(partial(server.top, user)) for server in servers])
    ours, theirs = map(median, zip(*times, strict=True))
    return Row(
        "The first list after a write, with the Python client", BASELINE, ours, theirs, "ms", theirs / ours, None
    )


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
            yield from list_rows(site, servers, 4)
            yield placement_row(site, servers[0])
            yield first_list_row(site, servers)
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


def real_catalogue(data: Path, name: str) -> Iterator[Row]:
    dataset = datasets.load(data, name)
    with empty_site() as site:
        import_dataset(site, dataset)
        import_rows(site, "items", datasets.item_records(data, name))
        site.json("train")
        with baseline_server(site, dataset) as baseline:
            servers = site.serve(), baseline
            for row in (*list_rows(site, servers, 4), first_list_row(site, servers)):
                yield row._replace(job=f"{name}: {row.job}")


def run(data: Path, quick: bool) -> list[Row]:
    generated = datasets.generate(1_450_000, 6_000, 4_000)  # about 1M distinct pairs
    return [*real_catalogue(data, "online-retail"), *real_catalogue(data, "goodbooks"), *small_catalogue(generated)]


if __name__ == "__main__":
    report.main(run, __doc__)
