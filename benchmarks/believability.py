"""What a visitor would notice in lists over HTTP: dislikes, best sellers, carts and reasons."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks import datasets, report
from benchmarks.datasets import Dataset
from benchmarks.deployment import empty_site, import_dataset
from benchmarks.report import Row
from tests.support.site import Server, path_of

_BEST_KNOWN = 200


@contextmanager
def _trained(dataset: Dataset) -> Iterator[tuple[Server, list[str]]]:
    """A server, and its best-known items."""
    with empty_site() as site:
        import_dataset(site, dataset)
        site.json("train")
        server = site.serve()
        yield server, server.top("nobody", strategy="popular", n=_BEST_KNOWN)


def _list(server: Server, **request: Any) -> list[str]:
    return [item["item_id"] for item in server.post("/v1/recommendations", request)["items"]]


def _nearest(server: Server, item: str, n: int) -> list[str]:
    return [other["item_id"] for other in server.get(path_of("items", item, "similar"), n=n)["items"]]


def _share(job: str, outcomes: list[bool], *, under: float | None = None, over: float = 0) -> Row:
    share = 100 * float(np.mean(outcomes))
    bound, ratio = (over, share / over) if under is None else (under, (100 - share) / (100 - under))
    return Row(job, "its bound", share, bound, "%", ratio, 1)


def film_rows(dataset: Dataset) -> Iterator[Row]:
    random, low, high = np.random.default_rng(0), float(dataset.ratings.min()), float(dataset.ratings.max())
    with _trained(dataset) as (server, best_known):
        raised = []
        for hated in best_known:
            liked = [{"item_id": item, "rating": high} for item in random.choice(best_known, 2) if item != hated]
            before = _list(server, ratings=liked, exclude=[hated], n=1000)
            after = _list(server, ratings=[*liked, {"item_id": hated, "rating": low}], n=1000)
            for item in _nearest(server, hated, 3):
                raised.append(item in after and item not in before[: after.index(item) + 1])
        yield _share(f"{dataset.name}: a hated item raises one of its three nearest", raised, under=3)

        disliked = []
        for user in random.permutation(dataset.user_ids)[:500].tolist():
            ratings = server.ratings(user)
            reasons = (reason for item in server.recommendations(user, explain=True) for reason in item["because"])
            disliked += [ratings.get(reason["item_id"], high) <= (low + high) / 2 for reason in reasons]
        yield _share(f"{dataset.name}: reasons from the lower half of the scale", disliked, under=0)


def shop_rows(dataset: Dataset) -> Iterator[Row]:
    random = np.random.default_rng(0)
    with _trained(dataset) as (server, best_known):
        anonymous = _list(server)
        lists = (_list(server, events=[{"item_id": item, "type": "view"}], n=5) for item in best_known)
        generic = [item in anonymous for items in lists for item in items]
        yield _share("One view of a best seller: top-five places of the anonymous top ten", generic, under=25)

        gained = []
        for user in random.permutation(dataset.user_ids)[:500].tolist():
            item = random.choice(best_known)
            after = _list(server, user_id=user, events=[{"item_id": item, "type": "cart"}])
            gained.append(bool((set(after) - set(server.top(user))) & set(_nearest(server, item, 10))))
        yield _share(
            "A customer adds a best seller to the cart: lists that gain one of its ten nearest", gained, over=75
        )


def run(data: Path, quick: bool) -> list[Row]:
    films = (
        row for name in datasets.RATING_SETS[: 1 if quick else None] for row in film_rows(datasets.load(data, name))
    )
    return [*films, *shop_rows(datasets.load(data, "online-retail", repeats=True))]


if __name__ == "__main__":
    report.main(run, __doc__)
