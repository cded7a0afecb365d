"""Accuracy as a user gets it: the training rows go through `foldin import`, and the answers come over HTTP."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks import datasets, report
from benchmarks.accuracy import BEST_PEERS, TARGETS, mean_ndcg
from benchmarks.datasets import Dataset, Split
from benchmarks.deployment import empty_site, import_dataset
from benchmarks.report import Row
from foldin_core.training.metrics import relevant_pairs
from tests.support.site import Server

# Recorded on the same splits: myFM's Gibbs sampler, with SVD++ terms on both sides, 16 factors and 150 samples.
MYFM_RMSE = {"ml-latest-small": 0.8277, "movietweetings": 1.5366, "goodbooks": 0.8185}


def list_quality(server: Server, training: Dataset, held: Dataset, strategy: str) -> float:
    relevant, users = relevant_pairs(training.interactions(), held.interactions())
    lists = [
        np.searchsorted(training.item_ids, server.top(training.user_ids[user], strategy=strategy)) for user in users
    ]
    return mean_ndcg(lists, users, relevant)


def rating_rows(server: Server, held: Dataset) -> Iterator[Row]:
    ids = zip(held.user_ids[held.users].tolist(), held.item_ids[held.items].tolist(), strict=True)
    pairs = [{"user_id": user, "item_id": item} for user, item in ids]
    batches = (
        server.post("/v1/predictions", {"pairs": pairs[at : at + 10_000]}) for at in range(0, len(pairs), 10_000)
    )
    rating, low, high = np.array(
        [[one[name] for name in ("rating", "low", "high")] for batch in batches for one in batch["predictions"]]
    ).T
    rmse, theirs = float(np.sqrt(np.mean((rating - held.ratings) ** 2))), MYFM_RMSE[held.name]
    yield Row(f"{held.name}, random split", "myFM", rmse, theirs, "RMSE", theirs / rmse, 1)
    covered = 100 * float(np.mean((low <= held.ratings) & (held.ratings <= high)))
    yield Row(f"{held.name}, 90% intervals", "87% to 94%", covered, 90, "% covered", min(covered / 87, 94 / covered), 1)


def split_rows(data: Path, name: str, split: Split) -> Iterator[Row]:
    training, held = datasets.load(data, name).split(split)
    peer, theirs = BEST_PEERS[name, split]
    with empty_site() as site:
        import_dataset(site, training)
        site.json("train")
        server = site.serve()
        job, ours = f"{name}, {split} split", list_quality(server, training, held, "best")
        yield Row(job, f"{peer}, tuned", ours, theirs, "NDCG@10", ours / theirs, TARGETS[split])
        if split == "time":
            trending = list_quality(server, training, held, "trending")
            yield Row(job, "trending", ours, trending, "NDCG@10", ours / trending, 1)
        elif name in MYFM_RMSE:
            yield from rating_rows(server, held)


def run(data: Path, quick: bool) -> list[Row]:
    rows = [row for name, split in list(BEST_PEERS)[: 1 if quick else None] for row in split_rows(data, name, split)]
    mean = float(np.mean([row.ratio for row in rows if row.unit == "NDCG@10" and "random" in row.job]))
    return [*rows, Row("Random splits, on average", "the best peer", mean, 1, "NDCG@10 ratio", mean, 1.1)]


if __name__ == "__main__":
    report.main(run, __doc__)
