"""The next item and the next order over HTTP, against SASRec's recorded figures."""

import zlib
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from statistics import geometric_mean
from typing import Any, NamedTuple

import numpy as np

from benchmarks import datasets, report
from benchmarks.datasets import Dataset
from benchmarks.deployment import empty_site, import_dataset, import_rows, seconds
from benchmarks.report import Row
from foldin_core.data.interactions import History
from foldin_core.training.metrics import mark

# NDCG@10 of a two-layer SASRec with a full softmax, the best of three sizes. This script does not run it.
SASREC = {
    "amazon-beauty": 0.0660,
    "amazon-sports": 0.0396,
    "movietweetings": 0.0908,
    "ml-latest-small": 0.0765,
    "online-retail, carts": 0.0363,
    "online-retail, returning": 0.0136,
}
OWN_COUNTS = 0.299
"""Recorded too: each customer's own most bought items, for their next order."""
_QUESTIONS = 5000


class Case(NamedTuple):
    training: Dataset
    requests: list[dict[str, Any]]
    answers: list[list[int]]


def last_item(dataset: Dataset) -> Case:
    """For sets in which everyone's last item has the last time."""
    last = dataset.times == dataset.times.max()
    requests = [{"user_id": user} for user in dataset.user_ids[dataset.users[last]].tolist()]
    return Case(dataset.select(~last), requests, dataset.items[last, None].tolist())


def replay(dataset: Dataset) -> Case:
    """Liked rows of the latest tenth, each asked for with all that user's earlier rows and its own time."""
    training, _ = dataset.split("time")
    known = dataset.select(np.isin(dataset.items, training.items))
    wanted = np.flatnonzero((known.times > training.times.max()) & ~(known.ratings <= training.ratings.mean()))
    everyone, case = known.interactions(), Case(training, [], [])
    for row in wanted[np.argsort(_checksums(known.select(wanted), "{user}\t{item}"))]:
        history = everyone.history(known.users[row])
        history = history.take(history.times < known.times[row])
        if len(history.items) and len(case.requests) < _QUESTIONS:
            case.requests.append({"at": int(known.times[row]), **_inline(history, dataset)})
            case.answers.append([known.items[row]])
    return case


def next_order(data: Path) -> Case:
    """Each returning customer's first order in the latest tenth, repeats included."""
    lines = datasets.load(data, "online-retail", repeats=True)
    training, held = lines.split("time")
    case = Case(training, [], [])
    for user in np.intersect1d(training.users, held.users):
        own = held.select(held.users == user)
        case.requests.append({"user_id": lines.user_ids[user], "at": int(own.times.min()), "include_seen": "purchase"})
        case.answers.append(own.items[own.times == own.times.min()].tolist())
    return case


def _checksums(dataset: Dataset, pattern: str) -> list[int]:
    pairs = zip(dataset.user_ids[dataset.users].tolist(), dataset.item_ids[dataset.items].tolist(), strict=True)
    return [zlib.crc32(pattern.format(user=user, item=item).encode()) for user, item in pairs]


def _inline(history: History, dataset: Dataset) -> dict[str, Any]:
    rows = zip(dataset.item_ids[history.items].tolist(), history.ratings.tolist(), history.times.tolist(), strict=True)
    if np.isnan(history.ratings).all():
        return {"events": [{"item_id": item, "type": "purchase", "timestamp": time} for item, _, time in rows]}
    return {"ratings": [{"item_id": item, "rating": rating, "timestamp": time} for item, rating, time in rows]}


def _case(data: Path, name: str) -> Case:
    dataset = datasets.load(data, name.partition(",")[0])
    if name.endswith("carts"):  # so that an order arrives item by item
        delays = np.array(_checksums(dataset, "{item}\t{user}"), np.uint32) % 60
        dataset = replace(dataset, times=dataset.times + delays)
    return last_item(dataset) if name.startswith("amazon") else replay(dataset)


def _rows(data: Path, job: str, case: Case, peer: str, theirs: float) -> Iterator[Row]:
    with empty_site() as site:
        import_dataset(site, case.training)
        known = set(case.training.item_ids[case.training.items].tolist())
        import_rows(
            site,
            "items",
            (each for each in datasets.item_records(data, case.training.name) if each["item_id"] in known),
        )
        training = seconds(lambda: site.json("train"))
        server = site.serve()
        found = (server.post("/v1/recommendations", request)["items"] for request in case.requests)
        lists = (case.training.item_ids.searchsorted([item["item_id"] for item in items]) for items in found)
        marks = mark(lists, map(np.array, case.answers))
    ours, coverage = float(marks.ndcg.mean()), 100 * marks.items / len(np.unique(case.training.items))
    yield Row(job, peer, ours, theirs, "NDCG@10", ours / theirs, 1)
    yield Row(f"{job}: coverage", "", coverage, np.nan, "%", np.nan, None)
    yield Row(f"{job}: the first training", "", training, np.nan, "s", np.nan, None)


def run(data: Path, quick: bool) -> list[Row]:
    names = list(SASREC)[2:4] if quick else SASREC
    rows = [row for name in names for row in _rows(data, name, _case(data, name), "SASRec", SASREC[name])]
    mean = geometric_mean(row.ratio for row in rows if row.unit == "NDCG@10")
    rows.append(Row("The geometric mean", "SASRec", mean, 1, "ratio", mean, 1.6))
    return [*rows, *_rows(data, "online-retail, the next order", next_order(data), "own counts", OWN_COUNTS)]


if __name__ == "__main__":
    report.main(run, __doc__)
