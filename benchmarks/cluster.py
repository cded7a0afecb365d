"""Training on a Dask cluster of two workers on this machine, against training locally."""

from pathlib import Path

import psutil

from benchmarks import datasets, report
from benchmarks.deployment import empty_site, import_dataset, retrain
from benchmarks.report import Row
from tests.support.cluster import Cluster


def run(data: Path, quick: bool) -> list[Row]:
    dataset = datasets.generate(*((800_000, 8_000, 2_000) if quick else (8_000_000, 80_000, 20_000)))
    with empty_site() as site, Cluster(site.folder) as cluster:
        import_dataset(site, dataset)
        workers = [psutil.Process(worker.pid) for worker in cluster.add_workers(2)]
        local = retrain(site, "--tune")
        spread = retrain(site, "--tune", watching=workers, dask_scheduler=cluster.address)
        first, second = site.serve().get("/v1/admin/models")["items"]
    if any(first[part] != second[part] for part in ("tuning", "holdout", "loss_curve")):
        raise RuntimeError("the cluster trained another model")
    figures = [
        (f"Training {len(dataset):,} rows on a cluster, with a search", spread.seconds, local.seconds, "s"),
        ("The trainer's peak memory", spread.megabytes, local.megabytes, "MB"),
        ("A worker's peak memory", spread.watched_megabytes, local.megabytes, "MB"),
    ]
    return [Row(job, "a local run", ours, theirs, unit, theirs / ours, None) for job, ours, theirs, unit in figures]


if __name__ == "__main__":
    report.main(run, __doc__)
