"""Killing a server under concurrent writes.

As a soak test: ``python -m tests.support.crashes [--rounds 200] [--postgres]``.
"""

import argparse
import random
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from pathlib import Path

import httpx

from tests.support.postgres import Postgres
from tests.support.site import ADMIN_KEY, Site, eventually

WRITERS, MOST_BATCHES = 8, 2000


def crash_repeatedly(site, rounds):
    """Return the number of acknowledged ratings, having checked each round's after the restart."""
    generator, total, server = random.Random(0), 0, site.serve()
    for number in range(rounds):
        acknowledged = {f"round{number}-writer{writer}": [] for writer in range(WRITERS)}
        with ThreadPoolExecutor(WRITERS) as pool:
            writing = [
                pool.submit(_write, server.using(ADMIN_KEY), user, batches) for user, batches in acknowledged.items()
            ]
            eventually(lambda batches=acknowledged: all(batches.values()))
            time.sleep(generator.uniform(0, 0.3))
            server.kill()
        for future in writing:
            future.result()
        server = site.serve()
        for user, batches in acknowledged.items():
            stored = server.get(f"/v1/users/{user}/ratings", n=1)["total"]
            # The batch in flight is there whole or not at all.
            assert stored in (3 * len(batches), 3 * len(batches) + 3), (user, stored, len(batches))
            assert server.ratings(user, item_id=list(batches[-1])) == batches[-1]
            total += 3 * len(batches)
        assert [(server.stats()["ratings"],)] == site.sql("SELECT count(*) FROM ratings")
    assert server.stats()["ratings"] >= total
    return total


def _write(client, user, batches):
    with suppress(httpx.TransportError):
        for number in range(MOST_BATCHES):
            batch = {f"item{number}-{part}": (number + part) % 6 for part in range(3)}
            client.rate(user, batch)
            batches.append(batch)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=200)
    parser.add_argument("--postgres", action="store_true")
    arguments = parser.parse_args()
    with ExitStack() as stack:
        url = stack.enter_context(Postgres()).new_database() if arguments.postgres else None
        site = stack.enter_context(Site(Path(stack.enter_context(tempfile.TemporaryDirectory())), url))
        count = crash_repeatedly(site, arguments.rounds)
        print(f"{arguments.rounds} kills, {count:,} acknowledged ratings, none lost")
