"""Training, and a list that needs a fold-in, in the library against RecTools' SASRec.

Install the dependency group ``sasrec`` into another environment, and name its interpreter in ``SASREC_PYTHON``.
"""

import json
import os
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks import datasets, report
from benchmarks.datasets import Dataset
from benchmarks.deployment import seconds, write_csv
from benchmarks.report import Row
from foldin_core import Recommender

EPOCHS = 10
"""About what SASRec is recorded as needing on amazon-beauty."""


def _fit(dataset: Dataset) -> Recommender:
    return Recommender.fit(dataset.users, dataset.items, dataset.ratings, times=dataset.times)


def _rows(dataset: Dataset) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        script, file = Path(__file__).with_name("sasrec_peer.py"), write_csv(dataset, Path(folder, "rows.csv"))
        command = [os.environ["SASREC_PYTHON"], "-I", script, file]
        output = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=True).stdout
    peer, fitted = json.loads(output.splitlines()[-1]), []
    ours, theirs = seconds(lambda: fitted.append(_fit(dataset))), EPOCHS * peer["epoch_seconds"]
    yield Row(f"Training, {dataset.name}", f"SASRec, {EPOCHS} times an epoch", ours, theirs, "s", theirs / ours, None)
    users = np.random.default_rng(0).integers(len(dataset.user_ids), size=2000).tolist()
    with threadpool_limits(1):
        ours = 1000 * seconds(lambda: [fitted[0].recommend(user) for user in users]) / len(users)
    yield Row(f"A fold-in and a list, {dataset.name}", "SASRec", ours, peer["list_ms"], "ms", peer["list_ms"] / ours, 3)


def run(data: Path, quick: bool) -> list[Row]:
    _fit(datasets.generate(20_000, 500, 300)).recommend(0)  # which compiles
    names = ("ml-latest-small", "online-retail", "amazon-beauty")[: 1 if quick else None]
    return [row for name in names for row in _rows(datasets.load(data, name))]


if __name__ == "__main__":
    report.main(run, __doc__)
