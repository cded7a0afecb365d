"""How long every other feature takes, one request or command at a time. No peer offers the same, so none is timed."""

import sys
from collections.abc import Callable
from pathlib import Path
from statistics import median

import numpy as np
import psutil

from benchmarks.deployment import seconds
from tests.support.site import Server, Site, eventually

Timings = dict[str, float]
"""Milliseconds, by job."""


def write_catalogue(site: Site, items: list[str]) -> Path:
    records = (f"{item},Title of {item},c{n % 100},{n % 997 / 10},b{n % 50}\n" for n, item in enumerate(items))
    return site.write("catalogue.csv", "item_id,title,categories,price,brand\n" + "".join(records))


def time_features(site: Site) -> Timings:
    random = np.random.default_rng(0)
    users, items = ((site.folder / f"{name}.txt").read_text().split() for name in ("users", "items"))
    catalogue = write_catalogue(site, items)
    importing = {"`foldin import items`": 1000 * seconds(lambda: site.json("import", "items", catalogue))}
    server = site.serve()
    process = psutil.Process(server.process.pid)
    eventually(lambda: process.cpu_percent(1) < 10, 600)  # it reads the content first
    server.put("/v1/admin/placements/home", {"variants": [{"name": "a"}, {"name": "b", "options": {"rotation": 0.3}}]})

    def some(ids: list[str], count: int) -> list[str]:
        return [ids[at] for at in random.integers(len(ids), size=count)]

    def typical(request: Callable[[str], object], ids: list[str] = users, count: int = 21) -> float:
        return 1000 * median(seconds(lambda chosen=chosen: request(chosen)) for chosen in some(ids, count))

    def lists(**options: object) -> float:
        return typical(lambda user: server.top(user, **options))

    def pairs(user_ids: list[str]) -> dict[str, object]:
        return {
            "pairs": [{"user_id": u, "item_id": i} for u, i in zip(user_ids, some(items, len(user_ids)), strict=True)]
        }

    def visitor(_: str) -> object:
        return server.post(
            "/v1/recommendations", {"ratings": [{"item_id": item, "rating": 5} for item in some(items, 10)]}
        )

    timings = {
        "A list": lists(),
        "A list of 1,000": lists(n=1000),
        "A list in a category of 1%": lists(category="c7"),
        "The first list that names a field": typical(lambda user: server.top(user, filter="price < 50"), count=1),
        "A list with a filter and a limit": lists(filter="price < 50", limit_per='{"brand": 2}'),
        "A list through an experiment": lists(placement="home"),
        "A page of three rows": typical(lambda user: server.post("/v1/pages", {"user_id": user, "rows": [{}] * 3})),
        "A list with reasons and details": lists(explain=True, details=True),
        "A list with diversity": lists(diversity=0.5),
        "A list by rating": lists(strategy="rating"),
        "A popular list": lists(strategy="popular"),
        "A trending list": lists(strategy="trending"),
        "A visitor's list from 10 ratings": typical(visitor),
        "A prediction": typical(lambda user: server.prediction(user, items[0])),
        "1,000 predictions for one user": typical(lambda user: server.post("/v1/predictions", pairs([user] * 1000))),
        "1,000 predictions for as many users": typical(
            lambda _: server.post("/v1/predictions", pairs(some(users, 1000))), count=3
        ),
        "Similar items": typical(lambda item: server.get(f"/v1/items/{item}/similar"), items),
        "The first title search": typical(lambda item: server.get("/v1/items", q=item), items, count=1),
        "A title search": typical(lambda item: server.get("/v1/items", q=item[:-1]), items, count=5),
        "An item's feedback": typical(lambda item: server.get(f"/v1/items/{item}/feedback"), items, count=5),
        "All metadata fields": typical(lambda _: server.get("/v1/admin/fields"), count=1),
        "The results of 30 days": typical(lambda _: server.get("/v1/admin/results"), count=3),
        "The first CF request, which builds an index": typical(
            lambda user: server.top(user, strategy="user_cf"), count=1
        ),
        "A user_cf list": lists(strategy="user_cf"),
        "An item_cf list": lists(strategy="item_cf"),
        "Similar users": typical(lambda user: server.get(f"/v1/users/{user}/similar"), count=5),
    }
    return timings | _heavy_user(server, items) | importing | _commands(site, users)


def _heavy_user(server: Server, items: list[str]) -> Timings:
    events = [{"user_id": "heavy", "item_id": items[n % (len(items) // 2)], "type": "view"} for n in range(100_000)]
    posting = [
        seconds(lambda at=at: server.post("/v1/events", events[at : at + 10_000])) for at in range(0, 100_000, 10_000)
    ]
    changed = [seconds(lambda n=n: (server.rate("heavy", {items[-n]: 4}), server.top("heavy"))) for n in range(1, 6)]
    return {
        "Posting 10,000 events": 1000 * median(posting),
        "A user with 100,000 rows: a rating, then the list": 1000 * median(changed),
        "A user with 100,000 rows: a page of history": 1000 * seconds(lambda: server.get("/v1/users/heavy/events")),
        "A user with 100,000 rows: erasure": 1000 * seconds(lambda: server.delete("/v1/users/heavy")),
    }


def _commands(site: Site, users: list[str]) -> Timings:
    chosen = site.write("chosen.txt", "\n".join(users[:5000]))
    return {
        "Restart to ready": 1000 * seconds(lambda: site.serve().kill()),
        "`foldin export recommendations`, 5,000 users": 1000
        * seconds(lambda: site.json("export", "recommendations", "lists.csv", "--users", chosen)),
        "`foldin --help`": 1000 * seconds(lambda: site.run("--help")),
    }


def print_timings(by_size: dict[str, Timings]) -> None:
    print("\n| Job (ms) | " + " | ".join(by_size) + " |\n|---|" + "--:|" * len(by_size))
    for job in next(iter(by_size.values())):
        cells = (
            f"{timings[job]:,.{1 if timings[job] < 100 else 0}f}" if job in timings else ""
            for timings in by_size.values()
        )
        print(f"| {job} | " + " | ".join(cells) + " |")
    sys.stdout.flush()
