"""Items without feedback, what is bought together, and the cost of rules, all over HTTP."""

import json
import threading
import time
import zlib
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from statistics import median
from urllib.parse import urlencode

import numpy as np
import psutil

from benchmarks import datasets, report
from benchmarks.deployment import empty_site, import_dataset, import_rows, wrk
from benchmarks.report import Row
from foldin_core.training.metrics import mark
from tests.support.site import Server, eventually

# Recorded NDCG@10, each peer tuned on the held-out rows. This script does not run them.
TF_IDF_NEIGHBOURS = {"goodbooks": 0.304, "ml-latest-small": 0.109, "online-retail": 0.343}
EASE_ON_ORDERS = 0.208
RULES = {
    "filter": "price < 60 AND stock > 0 AND category IN [c0, c1, c2, c3, c4]",
    "boost": json.dumps([{"filter": "brand = b7", "factor": 2}]),
}
_USERS, _EDITS_PER_SECOND, _EDITORS = 1500, 100, 10


def _checksum(text: str) -> int:
    return zlib.crc32(text.encode())


def without_feedback(data: Path, name: str) -> Row:
    """A fifth of the items lose all their feedback, and are ranked for the users who liked one of them."""
    dataset = datasets.load(data, name).untimed()
    is_new = np.array([_checksum(item_id) % 5 == 0 for item_id in dataset.item_ids.tolist()])
    training = dataset.select(~is_new[dataset.items])
    liked = dataset.select(is_new[dataset.items] & ~(dataset.ratings <= training.ratings.mean()))
    users = sorted(np.intersect1d(liked.users, training.users), key=lambda user: _checksum(dataset.user_ids[user]))[
        :_USERS
    ]
    candidates = dataset.item_ids[is_new].tolist()
    with empty_site() as site:
        import_dataset(site, training)
        import_rows(site, "items", datasets.item_records(data, name))
        site.json("train")
        server = site.serve()
        bodies = ({"user_id": dataset.user_ids[user], "candidates": candidates} for user in users)
        found = (server.post("/v1/recommendations", body)["items"] for body in bodies)
        lists = (dataset.item_ids.searchsorted([item["item_id"] for item in items]) for items in found)
        ours = float(mark(lists, (liked.items[liked.users == user] for user in users)).ndcg.mean())
    theirs = TF_IDF_NEIGHBOURS[name]
    return Row(f"{name}: items without feedback", "TF-IDF neighbours", ours, theirs, "NDCG@10", ours / theirs, 1.1)


def rest_of_an_order(data: Path) -> Row:
    """Each order of the latest tenth is asked for with one of its items."""
    lines = list({(row["InvoiceNo"], row["StockCode"]): row for row in datasets.invoice_lines(data)}.values())
    cut = np.percentile([row["time"] for row in lines], 90)
    training = [row for row in lines if row["time"] <= cut]
    known, orders = {row["StockCode"] for row in training}, defaultdict(list)
    for row in lines:
        if row["time"] > cut and row["StockCode"] in known:
            orders[row["InvoiceNo"]].append(row["StockCode"])
    asked = [
        sorted(items, key=lambda item: _checksum(f"{order}\t{item}")) for order, items in orders.items() if items[1:]
    ]
    with empty_site() as site:
        import_rows(site, "events", (row | {"type": "purchase"} for row in training))
        import_rows(
            site, "items", (each for each in datasets.item_records(data, "online-retail") if each["item_id"] in known)
        )
        site.json("train")
        server = site.serve()
        found = (server.post("/v1/recommendations", {"strategy": "together", "items": items[:1]}) for items in asked)
        lists = (np.array([item["item_id"] for item in answer["items"]]) for answer in found)
        ours = float(mark(lists, (np.array(items[1:]) for items in asked)).ndcg.mean())
    return Row("The rest of an order", "EASE on orders", ours, EASE_ON_ORDERS, "NDCG@10", ours / EASE_ON_ORDERS, 1.08)


@contextmanager
def _edits(server: Server, item_ids: list[str]) -> Iterator[None]:
    """Of one item's stock and price each."""

    def edit() -> None:
        client, random, due = server.using(server.new_key("server")["key"]), np.random.default_rng(), time.monotonic()
        while not stop.wait((due := due + _EDITORS / _EDITS_PER_SECOND) - time.monotonic()):
            metadata = {"stock": int(random.integers(4)), "price": round(random.uniform(1, 100), 2)}
            client.post("/v1/items", {"item_id": item_ids[random.integers(len(item_ids))], "metadata": metadata})

    stop = threading.Event()
    editors = [threading.Thread(target=edit) for _ in range(_EDITORS)]
    for editor in editors:
        editor.start()
    try:
        yield
    finally:
        stop.set()
        for editor in editors:
            editor.join()


def cost_of_rules(items: int) -> Iterator[Row]:
    dataset = datasets.generate(10 * items, items, items)
    with empty_site() as site:
        import_dataset(site, dataset)
        import_rows(site, "items", datasets.generate_records(dataset))
        site.json("train")
        server = site.serve()
        start = time.perf_counter()
        server.top("nobody", **RULES)
        yield Row(
            "The first list with rules, after a start", "", time.perf_counter() - start, np.nan, "s", np.nan, None
        )
        process = psutil.Process(server.process.pid)
        eventually(lambda: process.cpu_percent(2) < 15, 600)
        yield Row("Reading all content, after a start", "", time.perf_counter() - start, np.nan, "s", np.nan, None)
        rounds = []
        for _ in range(3):
            calm = wrk(site, server, "list").per_second
            with _edits(server, dataset.item_ids.tolist()):
                rounds.append(
                    [calm, *(wrk(site, server, "list", query=each).per_second for each in ("", urlencode(RULES)))]
                )
    calm, plain, ruled = map(median, zip(*rounds, strict=True))
    job = f"Lists with a filter and a boost, {items:,} items, during {_EDITS_PER_SECOND} edits a second"
    yield Row(job, "plain lists during them", ruled, plain, "a second", ruled / plain, 0.7)
    yield Row(job, "plain lists with no edits", ruled, calm, "a second", ruled / calm, 0.7)


def run(data: Path, quick: bool) -> list[Row]:
    rows = [*(without_feedback(data, name) for name in TF_IDF_NEIGHBOURS), rest_of_an_order(data)]
    return rows if quick else [*rows, *cost_of_rules(1_000_000)]


if __name__ == "__main__":
    report.main(run, __doc__)
