"""Everything out again, as a stream of bytes."""

import asyncio
import time
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from itertools import islice
from typing import Any, Literal

import orjson

from foldin.export import ColumnType, Format, encode
from foldin.memory.catalogue import EVERYTHING, categories_of
from foldin.memory.fields import metadata_of
from foldin.memory.memory import Memory
from foldin.recommend.serving import Audience
from foldin.recommend.similar import item_vector, require_model, user_vector
from foldin.results import reports
from foldin.results.counter import ListCounter, follow_impressions
from foldin.rules import RESULTS_DAYS, Kind
from foldin.runtime.cache import scratch_folder
from foldin.schemas.list_options import ListOptions
from foldin.settings import Settings
from foldin.store import ids, listing, removal
from foldin.store.connection import Database, Transaction
from foldin.store.items import ItemRow

ExportKind = Literal["ratings", "events", "items", "vectors", "results", "credits", "impressions"]
Batches = Generator[Sequence[tuple[Any, ...]], None, None]
Parts = Generator[bytes, None, None]
"""Closing it ends the export's transaction."""

_COLUMNS: dict[ExportKind, dict[str, ColumnType]] = {
    "ratings": {"user_id": "text", "item_id": "text", "rating": "number", "timestamp": "time"},
    "events": {
        "user_id": "text",
        "item_id": "text",
        "type": "text",
        "value": "number",
        "timestamp": "time",
        "order_id": "text",
        "revenue": "number",
        "list_id": "text",
    },
    "items": {
        "item_id": "text",
        "title": "text",
        "categories": "texts",
        "metadata": "json",
        "hidden": "boolean",
        "description": "text",
        "embedding": "numbers",
    },
    "results": {
        **dict.fromkeys(("day", "placement", "variant"), "text"),
        **dict.fromkeys(("lists", "impressions", "clicks", "purchases"), "integer"),
        "revenue": "number",
    },
    "credits": {
        **dict.fromkeys(("user_id", "item_id", "type"), "text"),
        "timestamp": "time",
        "revenue": "number",
        "placement": "text",
        "variant": "text",
        "model_version": "integer",
        "list_id": "text",
    },
    "impressions": {"user_id": "text", "item_id": "text", "count": "integer", "timestamp": "time"},
    "vectors": {
        "kind": "text",
        "id": "text",
        "rating_factors": "numbers",
        "rating_bias": "number",
        "global_mean": "number",
        "reach_factors": "numbers",
        "model_version": "integer",
    },
}
_LIST_COLUMNS: dict[str, ColumnType] = {
    "user_id": "text",
    "rank": "integer",
    "item_id": "text",
    "score": "number",
    "predicted_rating": "number",
    "source": "text",
    "model_version": "integer",
}
_DETAIL_COLUMNS: dict[str, ColumnType] = {
    "title": "text",
    "categories": "texts",
    "metadata": "json",
    "description": "text",
}


class Exporter:
    """``on_rows`` hears the size of each batch as it is written."""

    def __init__(self, database: Database, settings: Settings, on_rows: Callable[[int], None] = lambda _: None) -> None:
        self._database, self._settings, self._on_rows = database, settings, on_rows

    def stored(self, kind: ExportKind, file_format: Format) -> Parts:
        if kind == "vectors":
            batches = _in_batches(self._vectors(self._load()))
        else:
            batches = self._results(kind) if kind in ("results", "credits") else self._rows(kind)
        return self._encode(file_format, _COLUMNS[kind], batches)

    def lists(self, user_ids: Iterable[str] | None, options: ListOptions, file_format: Format) -> Parts:
        """A row for each user and rank, all from the model that is active now."""
        memory = self._load()
        shapes = [options, *(each.options for each in memory.placements.variants(options.placement))]
        columns = _LIST_COLUMNS | (_DETAIL_COLUMNS if any(each.details for each in shapes) else {})
        columns |= {"because": "texts"} if any(each.explain for each in shapes) else {}
        columns |= {"list_id": "text", "variant": "text"} if options.placement else {}
        rows = _list_rows(memory, self._users(memory) if user_ids is None else user_ids, options, list(columns))
        return self._encode(file_format, columns, _in_batches(rows))

    def _encode(self, file_format: Format, columns: Mapping[str, ColumnType], batches: Batches) -> Parts:
        def counted() -> Batches:
            for batch in batches:
                yield batch
                self._on_rows(len(batch))

        with scratch_folder(self._settings) as folder, closing(batches):
            yield from encode(file_format, columns, counted(), work_dir=folder)

    def _load(self) -> Memory:
        return Memory(self._database, self._settings, all_new_items=True)

    @contextmanager
    def _whole_view(self) -> Iterator[Transaction]:
        """Of a moment at which no history is halfway from a guest to an account."""
        while True:
            with self._database.read() as tx:
                if not removal.any_open_removals(tx):
                    yield tx
                    return
            time.sleep(0.1)
            removal.finish_abandoned_removals(self._database)

    def _results(self, kind: Literal["results", "credits"]) -> Batches:
        with self._whole_view() as tx:
            if kind == "credits":
                yield from _in_batches(reports.credit_rows(tx))
            else:
                yield [tuple(day.values()) for day in reports.earnings(tx, RESULTS_DAYS)["days"]]

    def _rows(self, kind: Kind | Literal["impressions"]) -> Batches:
        with self._whole_view() as tx, closing(listing.all_rows(tx, kind)) as batches:
            for batch in batches:
                yield [_item_cells(ItemRow._make(row)) for row in batch] if kind == "items" else batch

    def _users(self, memory: Memory) -> Iterator[str]:
        with self._database.read() as tx:
            users = list(ids.users_after(tx, 0))
        return (user_id for key, user_id in users if len(memory.feedback.pairs(key)))

    def _vectors(self, memory: Memory) -> Iterator[tuple[Any, ...]]:
        keys = require_model(memory).key_of_row  # before the first byte, while it can still be refused

        def row(kind: str, identifier: str, vector: Mapping[str, Any]) -> tuple[Any, ...]:
            rating = map((vector["rating"] or {}).get, ("factors", "bias", "global_mean"))
            return kind, identifier, *rating, vector["reach"]["factors"], vector["model_version"]

        def rows() -> Iterator[tuple[Any, ...]]:
            for item_id in filter(None, map(memory.catalogue.ids.__getitem__, keys)):
                yield row("item", item_id, item_vector(memory, item_id))
            for user_id in self._users(memory):
                yield row("user", user_id, user_vector(memory, user_id))

        return rows()


def _item_cells(row: ItemRow) -> tuple[Any, ...]:
    return (
        row.id,
        row.title,
        categories_of(row),
        metadata_of(row),
        bool(row.hidden),
        row.description,
        row.embedding_array,
    )


def _in_batches(rows: Iterator[tuple[Any, ...]]) -> Batches:
    while batch := list(islice(rows, 2000)):
        yield batch


def _list_rows(
    memory: Memory, user_ids: Iterable[str], options: ListOptions, columns: list[str]
) -> Iterator[tuple[Any, ...]]:
    counter = ListCounter(memory.state.seq) if options.placement else None

    async def answers(group: list[str]) -> list[Any]:
        audiences = (Audience(memory, counter, EVERYTHING, user_id, memory.user(user_id)) for user_id in group)
        return [await audience.recommendations(options) for audience in audiences]

    remaining = iter(user_ids)
    with asyncio.Runner() as runner:
        if options.rotation or options.placement:
            runner.run(follow_impressions(memory))
        while group := list(islice(remaining, 100)):
            # Through JSON, so that every number is the one that the routes give.
            found = orjson.loads(orjson.dumps(runner.run(answers(group)), option=orjson.OPT_SERIALIZE_NUMPY))
            for user_id, answer in zip(group, found, strict=True):
                for rank, item in enumerate(answer["items"], options.offset + 1):
                    because = [reason["item_id"] for reason in item.get("because", ())]
                    item.update(answer, user_id=user_id, rank=rank, because=because)
                    yield tuple(item.get(column) for column in columns)
            if counter:
                runner.run(counter.flush(memory))
