"""The whole service from 100K to 50M generated rows: retraining, memory, lists on large catalogues, every feature."""

import os
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path
from unittest.mock import patch

import numpy as np
import psutil

from benchmarks import datasets, features, report
from benchmarks.deployment import Cost, baseline_server, empty_site, import_dataset, retrain, seconds, wrk
from benchmarks.report import Row
from benchmarks.serving import list_rows
from tests.support.site import Server, Site, eventually

# Rows, users and items.
SMALL = (100_000, 2_000, 2_000)
TENTH, MEDIUM = (1_000_000, 20_000, 10_000), (10_000_000, 200_000, 100_000)
TENTH_OF_LARGE, LARGE = (5_000_000, 100_000, 100_000), (50_000_000, 1_000_000, 1_000_000)


def peers_retrain(site: Site) -> None:
    """Read the same table, then fit a rating model and a list model of foldin's sizes, otherwise with the defaults."""
    from cmfrec import CMF
    from implicit.cpu.als import AlternatingLeastSquares
    from scipy import sparse
    from threadpoolctl import threadpool_limits

    with site.connect() as connection:
        rows = np.fromiter(connection.execute("SELECT user_key, item_key, rating FROM ratings"), "i4,i4,f4")
    ratings = sparse.coo_matrix((rows["f2"], (rows["f0"], rows["f1"])))
    with threadpool_limits(1, "blas"):
        CMF(k=16, use_float=True, verbose=False, nthreads=os.cpu_count()).fit(ratings)
        AlternatingLeastSquares(128, iterations=10).fit(ratings.tocsr().sign(), show_progress=False)


def memory_of(site: Site, server: Server) -> float:
    """Megabytes of all the server's processes after some load, each shared page counted once."""
    if server.stats()["users"]:
        wrk(site, server, "list", duration=15)
    return (
        sum(process.memory_full_info().pss for process in [psutil.Process(server.process.pid), *server.descendants()])
        / 1e6
    )


def memory_rows(site: Site, pairs: int) -> Iterator[Row]:
    with empty_site() as empty:
        idle = memory_of(empty, empty.serve())
    server = site.serve()
    one, model = memory_of(site, server), server.get("/v1/admin/models")["items"][0]["bytes"] / 1e6
    server.stop()
    allowed = model + 40 * pairs / 1e6
    job = f"Serving memory at {pairs:,} rows, over an empty server's {idle:.0f} MB"
    yield Row(job, "the model + 40 bytes a pair", one - idle, allowed, "MB", allowed / (one - idle), 1)
    server = site.serve("--workers", 2)
    eventually(lambda: server.log.count("ready") == 2)
    added = memory_of(site, server) - one
    server.stop()
    yield Row("What a second worker adds", "a third", added, one / 3, "MB", one / 3 / added, 1)


def first_run(data: Path) -> Row:
    """With no compiled kernels in the cache."""

    def work() -> None:
        site.json("import", "ratings", data.absolute() / "ml-latest-small" / "ratings.csv")
        server = site.serve()
        eventually(lambda: server.recommendations("1")[0]["source"] == "personal")

    with empty_site() as site, patch.dict(os.environ, NUMBA_CACHE_DIR=str(site.folder / "kernels")):
        taken = seconds(work)
    return Row("From a new installation to a personal list, ml-latest-small", "", taken, np.nan, "s", np.nan, None)


def cold_retrain(site: Site) -> Cost:
    shutil.rmtree(site.data_dir / "cache" / "feedback")
    return retrain(site)


def measure(
    shape: tuple[int, int, int], timings: dict[str, features.Timings], costs: dict[object, Cost]
) -> Iterator[Row]:
    dataset = datasets.generate(*shape)
    size = f"{len(dataset):,} rows"
    with empty_site() as site:
        import_dataset(site, dataset)
        own = {"The first training, which learns the scorer": 1000 * retrain(site).seconds}
        if shape != LARGE:
            own["A retrain"] = 1000 * retrain(site).seconds
        costs[shape] = ours = cold_retrain(site)
        own["A retrain with no cached feedback"] = 1000 * ours.seconds
        if shape == MEDIUM:
            theirs = seconds(lambda: peers_retrain(site))
            for job, taken in (("", ours.seconds), (" and cached feedback", own["A retrain"] / 1000)):
                yield Row(
                    f"A whole retrain, {size}{job}", "reading, cmfrec, implicit", taken, theirs, "s", theirs / taken, 2
                )
        if shape in (MEDIUM, LARGE):
            yield from memory_rows(site, len(dataset))
            with baseline_server(site, dataset) as baseline:
                server = site.serve()
                yield from list_rows(site, (server, baseline), 10 if shape == MEDIUM else 60)
                server.stop()
        timings[size] = own | features.time_features(site)
        if shape != LARGE:
            timings[size]["`foldin export ratings` to Parquet"] = 1000 * seconds(
                lambda: site.json("export", "ratings", "out.parquet")
            )
        timings[size]["A retrain's peak memory (MB)"] = ours.megabytes


def growth_rows(size: str, whole: Cost, tenth: Cost) -> Iterator[Row]:
    figures = ("time", whole.seconds, tenth.seconds, "s"), ("memory", whole.megabytes, tenth.megabytes, "MB")
    for what, big, small, unit in figures:
        yield Row(
            f"A retrain's {what} at {size} rows", "12 times a tenth's", big, 12 * small, unit, 12 * small / big, 1
        )


def run(data: Path, quick: bool) -> list[Row]:
    rows = [first_run(data)]
    timings: dict[str, features.Timings] = {}
    costs: dict[object, Cost] = {}
    for shape in (SMALL, TENTH, MEDIUM) if quick else (SMALL, TENTH, MEDIUM, LARGE):
        rows += measure(shape, timings, costs)
        print(f"{shape[0]:,} rows: done", file=sys.stderr)
    _, tenth, whole, *_ = timings.values()
    steepest = sorted(whole, key=lambda job: tenth[job] / whole[job])[:3]
    rows += [
        Row(job, "12 times a tenth's", whole[job], 12 * tenth[job], "", 12 * tenth[job] / whole[job], 1)
        for job in steepest
    ]
    if not quick:
        with empty_site() as site:
            import_dataset(site, datasets.generate(*TENTH_OF_LARGE))
            retrain(site)
            rows += growth_rows("50M", costs[LARGE], cold_retrain(site))
    features.print_timings(timings)
    return rows


if __name__ == "__main__":
    report.main(run, __doc__)
