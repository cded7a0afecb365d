"""`foldin import` and `foldin export` against the database's own bulk path and dump, for the same table."""

import subprocess
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks import datasets, report
from benchmarks.datasets import Dataset
from benchmarks.deployment import empty_site, seconds, write_csv
from benchmarks.features import write_catalogue
from benchmarks.report import Row
from tests.support.postgres import Postgres
from tests.support.site import Site

_COLUMNS = "user_key, item_key, rating, at, seq, bulk"


def _bulk_seconds(site: Site, dataset: Dataset) -> float:
    """One transaction, in the file's order, with the ids already turned into keys and the rows already parsed."""
    site.json("keys", "list")  # creates the tables
    order = np.argsort(dataset.times, kind="stable")
    columns = [
        column[order].tolist()
        for column in (dataset.users, dataset.items, dataset.ratings, dataset.times * np.int64(10**6))
    ]
    with site.connect() as connection:
        if site.database_url:
            text = "".join(
                f"{user}\t{item}\t{rating}\t{at}\t1\tt\n" for user, item, rating, at in zip(*columns, strict=True)
            ).encode()
            start = time.perf_counter()
            with connection.cursor().copy(f"COPY ratings ({_COLUMNS}) FROM STDIN") as copy:
                copy.write(text)
        else:
            connection.executescript("PRAGMA synchronous = FULL; PRAGMA cache_size = -500000; BEGIN")
            start = time.perf_counter()
            connection.executemany(
                f"INSERT INTO ratings ({_COLUMNS}) VALUES (?, ?, ?, ?, 1, 1)", zip(*columns, strict=True)
            )
            connection.execute("COMMIT")
        return time.perf_counter() - start


def _import(site: Site, file: Path) -> tuple[float, float]:
    """The whole command's seconds, and its peak memory in MB."""
    peak, start = 0, time.perf_counter()
    with subprocess.Popen(
        site.command("import", "ratings", file), env=site.environment(), stdout=subprocess.DEVNULL
    ) as command:
        while command.poll() is None:
            _, found, rest = Path(f"/proc/{command.pid}/status").read_text().partition("VmHWM:")
            peak = int(rest.split()[0]) * 1024 if found else peak
            time.sleep(0.05)
    if command.returncode:
        raise RuntimeError("the import failed")
    return time.perf_counter() - start, peak / 1e6


def _export_rows(site: Site, database: str) -> Iterator[Row]:
    dump = ["sqlite3", site.data_dir / "foldin.db", ".dump ratings"]
    if site.database_url:
        dump = ["pg_dump", "--data-only", "--table=ratings", site.database_url]
    with (site.folder / "dump").open("wb") as file:
        theirs = seconds(lambda: subprocess.run(dump, stdout=file, check=True))
    for extension in ("jsonl", "csv", "parquet"):
        ours = seconds(partial(site.json, "export", "ratings", f"out.{extension}"))
        yield Row(f"Export to {extension}, {database}", dump[0], ours, theirs, "s", theirs / ours, 0.5)


def _items_row(tenth: int) -> Row:
    def taken(count: int) -> float:
        with empty_site() as site:
            file = write_catalogue(site, [f"i{number}" for number in np.random.default_rng(0).permutation(count)])
            return seconds(lambda: site.json("import", "items", file))

    ours, most = taken(10 * tenth), 12 * taken(tenth)
    return Row(f"Import of {10 * tenth:,} items", "12 times a tenth's", ours, most, "s", most / ours, 1)


def run(data: Path, quick: bool) -> list[Row]:
    dataset = datasets.generate(*((1_000_000, 20_000, 10_000) if quick else (10_000_000, 200_000, 100_000)))
    rows = []
    with Postgres() as postgres, empty_site() as scratch:
        file = write_csv(dataset, scratch.folder / "ratings.csv")
        for name, path, new_url in (
            ("SQLite", "executemany", lambda: None),
            ("Postgres", "COPY", postgres.new_database),
        ):
            with empty_site(new_url()) as site:
                ours, megabytes = _import(site, file)
                rows += _export_rows(site, name)
            with empty_site(new_url()) as site:
                theirs = _bulk_seconds(site, dataset)
            rows.append(
                Row(f"Import of {len(dataset):,} rows, {name}", path, ours, theirs, "s", theirs / ours, 1 / 2.5)
            )
            rows.append(Row("Its peak memory", "1 GB", megabytes, 1000, "MB", 1000 / megabytes, 1))
    return [*rows, _items_row(len(dataset.item_ids))]


if __name__ == "__main__":
    report.main(run, __doc__)
