"""Public data sets, read from a folder that the caller names, and generated ones of any size."""

import csv
import gzip
import re
import zlib
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from foldin_core.arrays import Doubles, Floats, Mask, Offsets, Rows, Seconds
from foldin_core.data.interactions import History, Interactions

RATING_SETS = ("ml-latest-small", "movietweetings", "goodbooks")
Split = Literal["random", "time"]
_Record = tuple[str, str, float, int]


@dataclass(frozen=True)
class Dataset:
    """One row for each user and item. ``user_ids[users]`` and ``item_ids[items]`` are the ids as the file has them."""

    name: str
    user_ids: NDArray[np.str_]
    item_ids: NDArray[np.str_]
    users: Rows
    items: Rows
    ratings: Floats
    """NaN in a set of events."""
    times: Seconds

    def __len__(self) -> int:
        return len(self.users)

    def interactions(self) -> Interactions:
        """The rows in the core's form; each event has strength 1."""
        strengths = np.isnan(self.ratings).astype(np.float32)
        shape = len(self.user_ids), len(self.item_ids)
        return Interactions.from_rows(self.users, History.once(self.items, self.ratings, strengths, self.times), shape)

    def select(self, keep: Mask | Offsets) -> "Dataset":
        """The chosen rows, with the same numbering of users and items."""
        return replace(
            self, users=self.users[keep], items=self.items[keep], ratings=self.ratings[keep], times=self.times[keep]
        )

    def untimed(self) -> "Dataset":
        return replace(self, times=np.zeros_like(self.times))

    def split(self, kind: Split) -> tuple["Dataset", "Dataset"]:
        """Training rows and held-out rows.

        ``random`` holds out a fifth by a checksum of the ids and drops the timestamps. ``time`` holds out the rows
        later than the 90th percentile of the timestamps.
        """
        if kind == "time":
            held = self.times > np.percentile(self.times, 90)
            return self.select(~held), self.select(held)
        pairs = zip(self.user_ids[self.users].tolist(), self.item_ids[self.items].tolist(), strict=True)
        held = np.array([zlib.crc32(f"{user}\t{item}".encode()) % 5 == 0 for user, item in pairs])
        return self.select(~held).untimed(), self.select(held).untimed()


def load(data: Path, name: str, *, repeats: bool = False) -> Dataset:
    """Read a set by its folder's name, or ``goodbooks-first-release``.

    A pair keeps its earliest row or, with ``repeats``, one for each of its times.
    """
    users, items, ratings, times = zip(*sorted(_records(data, name), key=lambda record: record[3]), strict=True)
    user_ids, user_rows = np.unique(users, return_inverse=True)
    item_ids, item_rows = np.unique(items, return_inverse=True)
    pairs = user_rows * len(item_ids) + item_rows
    first = np.unique(pairs << 32 | np.array(times) if repeats else pairs, return_index=True)[1]
    return Dataset(
        name,
        user_ids,
        item_ids,
        user_rows[first].astype(np.int32),
        item_rows[first].astype(np.int32),
        np.array(ratings, np.float32)[first],
        np.array(times, np.uint32)[first],
    )


def _records(data: Path, name: str) -> Iterator[_Record]:
    if name == "ml-latest-small":
        for row in _table(data / name / "ratings.csv"):
            yield row["userId"], row["movieId"], float(row["rating"]), int(row["timestamp"])
    elif name == "movietweetings":
        for line in (data / name / "ratings.dat").read_text().splitlines():
            user, item, rating, time = line.split("::")
            yield user, item, float(rating), int(time)
    elif name in ("goodbooks", "goodbooks-first-release"):
        for row in _table(
            data / "goodbooks" / ("ratings.csv" if name == "goodbooks" else "ratings-first-release.csv.gz")
        ):
            yield row["user_id"], row["book_id"], float(row["rating"]), 0
    elif name in ("amazon-beauty", "amazon-sports"):
        for row in _table(data / name / "events.csv.gz"):
            yield row["user_id"], row["item_id"], np.nan, int(row["timestamp"])
    elif name == "online-retail":
        for row in invoice_lines(data):
            yield row["CustomerID"], row["StockCode"], np.nan, row["time"]
    else:
        raise ValueError(f"No data set is called {name!r}.")


def item_records(data: Path, name: str) -> list[dict[str, Any]]:
    """What a set says of its items, as ``POST /v1/items`` takes it."""
    found: dict[str, dict[str, Any]]
    if name == "ml-latest-small":
        rows = _table(data / name / "movies.csv")
        found = {row["movieId"]: {"title": row["title"], "categories": row["genres"].split("|")} for row in rows}
    elif name == "movietweetings":
        lines = (line.split("::") for line in (data / name / "movies.dat").read_text().splitlines())
        found = {item: {"title": title, "categories": re.findall("[^|]+", genres)} for item, title, genres in lines}
    elif name == "goodbooks":
        rows = _table(data / name / "books.csv")
        found = {row["book_id"]: {"title": row["title"], "metadata": {"authors": row["authors"]}} for row in rows}
    elif name == "online-retail":
        found = {row["StockCode"]: {"title": row["Description"]} for row in invoice_lines(data)}
    else:
        found = {
            row["item_id"]: {"categories": row["categories"].split("|")} for row in _table(data / name / "items.csv.gz")
        }
    return [{"item_id": item_id, **record} for item_id, record in found.items()]


def invoice_lines(data: Path) -> Iterator[dict[str, Any]]:
    """The shop's purchases by known customers, each with its Unix ``time``."""
    for row in _table(data / "online-retail" / "online-retail.csv.gz"):
        if row["CustomerID"] and float(row["Quantity"]) > 0:
            time = int(datetime.fromisoformat(row["InvoiceDate"]).replace(tzinfo=UTC).timestamp())
            yield row | {"CustomerID": row["CustomerID"].removesuffix(".0"), "time": time}


def _table(path: Path) -> Iterator[dict[str, str]]:
    with (gzip.open if path.suffix == ".gz" else open)(path, "rt", encoding="utf-8", newline="") as file:
        yield from csv.DictReader(file)


def generate(
    rows: int, users: int, items: int, *, rated: bool = True, trending: bool = False, tastes: int = 40, seed: int = 0
) -> Dataset:
    """Generated feedback with skewed popularity, skewed activity and planted tastes: at most ``rows`` distinct pairs.

    Item ``i`` belongs to taste ``i % tastes``. A user takes four fifths of their items from three tastes of their own
    and the rest from anywhere. Ratings, from 1 to 5, come from biases, eight hidden factors and noise. Times cover a
    year; with ``trending``, an item's feedback crowds into the weeks after its release.
    """
    random = np.random.default_rng(seed)
    tastes = min(tastes, items)
    draws = int(rows * 1.3)
    activity = random.lognormal(0, 1, users)
    user = np.repeat(np.arange(users, dtype=np.int32), random.multinomial(draws, activity / activity.sum()))
    favourites = random.integers(tastes, size=(users, 3), dtype=np.int32)
    taste = favourites[user, (3 * random.random(draws, np.float32) ** 2).astype(np.int8)]
    strays = random.random(draws, np.float32) < 0.2
    taste[strays] = random.integers(tastes, size=strays.sum())
    # Within a taste, the item of rank r is drawn in proportion to 1 / (r + 3).
    rank = (3 * (1 + items / tastes / 3) ** random.random(draws, np.float32) - 3).astype(np.int32)
    pairs = user.astype(np.int64) * items + (rank * tastes + taste) % items
    pairs.sort()
    pairs = pairs[np.append(True, pairs[1:] != pairs[:-1])]
    if len(pairs) > rows:
        pairs = np.delete(pairs, random.choice(len(pairs), len(pairs) - rows, replace=False, shuffle=False))
    user, item = (pairs // items).astype(np.int32), (pairs % items).astype(np.int32)

    ratings = _planted_ratings(random, user, item, (users, items)) if rated else np.full(len(user), np.nan, np.float32)
    share_of_year: Doubles = random.random(len(user))
    if trending:
        share_of_year = (random.random(items)[item] + random.exponential(0.1, len(user))) % 1
    times = (1_700_000_000 + share_of_year * 365 * 86_400).astype(np.uint32)
    return Dataset(f"generated, {len(user):,} rows", _ids("u", users), _ids("i", items), user, item, ratings, times)


def generate_records(dataset: Dataset, tastes: int = 40) -> Iterator[dict[str, Any]]:
    """Generated records. A title has a word for the item's taste, and four from a skewed vocabulary."""
    random = np.random.default_rng(0)
    words = (50_000 ** random.random((len(dataset.item_ids), 4))).astype(int).tolist()
    numbers = random.integers((10_000, 4, 10, 50), size=(len(words), 4)).tolist()
    for row, (item_id, (cents, stock, category, brand)) in enumerate(
        zip(dataset.item_ids.tolist(), numbers, strict=True)
    ):
        title = " ".join([f"t{row % tastes}", *(f"{word}w" for word in words[row])])
        metadata = {"price": cents / 100, "stock": stock, "brand": f"b{brand}"}
        yield {"item_id": item_id, "title": title, "categories": [f"c{category}"], "metadata": metadata}


def _planted_ratings(random: np.random.Generator, user: Rows, item: Rows, shape: tuple[int, int]) -> Floats:
    ratings = 3.5 + 0.7 * random.standard_normal(len(user), np.float32)
    for rows, size in zip((user, item), shape, strict=True):
        ratings += 0.4 * random.standard_normal(size, np.float32)[rows]
    for _ in range(8):
        of_user, of_item = (random.standard_normal(size, np.float32) for size in shape)
        ratings += 0.2 * of_user[user] * of_item[item]
    return np.clip(np.rint(ratings), 1, 5).astype(np.float32)


def _ids(prefix: str, count: int) -> NDArray[np.str_]:
    """Ids whose order as text is their order as rows."""
    return np.array([f"{prefix}{row:07}" for row in range(count)])
