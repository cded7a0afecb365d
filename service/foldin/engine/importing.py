"""Storing a checked file, in chunks between which others can write."""

import hashlib
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Literal

import numpy as np

from foldin import clock, ingest
from foldin.engine.cache import scratch_folder
from foldin.engine.child import Report
from foldin.errors import FoldinError
from foldin.rules import Kind
from foldin.settings import Settings
from foldin.store import configuration, events, ids, items, ratings, removal
from foldin.store.database import CHUNK_SECONDS, Database, let_others_write
from foldin.store.transaction import Transaction
from foldin_core.arrays import Offsets, Rows

_CHECKING_SHARE = 0.2
_IMPORT_LEASE = 10 * clock.SECOND
_NEVER = np.iinfo(np.int64).min


@dataclass(frozen=True)
class ImportOptions:
    columns: Mapping[str, str] = field(default_factory=dict)
    event_type: str | None = None
    encoding: str | None = None
    strict: bool = False
    date_order: Literal["dmy", "mdy"] | None = None


def import_file(settings: Settings, kind: Kind, path: Path, name: str, options: ImportOptions, report: Report) -> Any:
    """Check the whole file, store its good rows and return the report. It is safe to run again."""
    database = Database(settings)
    with path.open("rb") as file:
        file_digest = hashlib.file_digest(file, "sha256").hexdigest()
    with database.write() as tx:
        types = configuration.event_types(tx)
        scale_is_open = kind == "ratings" and not (tx.state.scale_fixed or ratings.any_ratings(tx))
        read_options = ingest.ReadOptions(
            **asdict(options),
            scale=None if scale_is_open else tx.state.scale,
            event_types=[name for name, event_type in types.items() if event_type.accepted],
            max_bytes=settings.max_file_bytes,
            now=configuration.first_arrival(tx, file_digest),
        )
    with (
        scratch_folder(settings) as folder,
        ingest.read_file(
            path, kind, read_options, work_dir=folder, name=name, progress=lambda done: report(_CHECKING_SHARE * done)
        ) as checked,
    ):
        total = max(1, checked.report.accepted)
        loader = _Loader(database, lambda done: report(_CHECKING_SHARE + (1 - _CHECKING_SHARE) * done / total))
        with loader.holding_off_training():
            if kind == "items":
                loader.store_items(checked)
            else:
                if scale_is_open and checked.scale and checked.report.accepted:
                    with database.write() as tx:
                        configuration.set_scale(tx, checked.scale, fixed=False)
                type_keys = np.array([types[name].key for name in checked.event_types], np.int32)
                loader.store_feedback(checked, type_keys, read_options.now)
        result = {"kind": kind, **asdict(checked.report), "changed": loader.changed, "seq": loader.seq}
    if loader.held_back:
        result["notes"].append(
            f"{loader.held_back:,} accepted rows were not stored: their user was erased or merged, or their item "
            "deleted. Only a request, or a row with a later time, stores them again."
        )
    database.close()
    return result | {"rating_scale": str(checked.scale) if checked.scale and checked.report.accepted else None}


class _Names:
    """The ids of one column of a file, given keys as they are needed."""

    def __init__(self, subject: ids.Subject, names: list[str]) -> None:
        self._subject, self._names = subject, names
        self._keys = np.zeros(len(names), np.int32)
        self._places: dict[bytes, int] = {}
        self.removed_at: Offsets = np.full(len(names), _NEVER)

    def note(self, stone: removal.Tombstone) -> None:
        if stone.kind == self._subject:
            self._places = self._places or {ids.digest(name): place for place, name in enumerate(self._names)}
            if (place := self._places.get(stone.digest)) is not None:
                self.removed_at[place], self._keys[place] = stone.at, 0

    def keys(self, tx: Transaction, places: Rows) -> Rows:
        missing = np.unique(places[self._keys[places] == 0])
        if len(missing):
            names = [self._names[place] for place in missing.tolist()]
            found = ids.ensure_keys(tx, self._subject, names)
            self._keys[missing] = [found[name] for name in names]
        return self._keys[places]


class _Loader:
    def __init__(self, database: Database, report_rows: Callable[[int], None]) -> None:
        self._database, self._report_rows = database, report_rows
        self._chunk_rows = 1000
        self._done = self._tombstones_seq = 0
        self.changed = self.held_back = self.seq = 0

    @contextmanager
    def holding_off_training(self) -> Iterator[None]:
        try:
            yield
        finally:
            with suppress(FoldinError), self._database.write() as tx:  # after an outage the lease just runs out
                tx.update_state(importing_until=0)
                if tx.state.bulk_seq > tx.state.import_seq:
                    tx.announce("import")
                self.seq = tx.state.seq

    def store_items(self, checked: ingest.CheckedFile) -> None:
        deleted: set[bytes] = set()
        for records in checked.items(50_000):
            for tx, span, tombstones in self._chunks(len(records)):
                deleted.update(stone.digest for stone in tombstones if stone.kind == "items")
                chunk = records[span]
                buried = [row["item_id"] for row in chunk if ids.digest(row["item_id"]) in deleted] if deleted else []
                gone = set(buried) - ids.find_keys(tx, "items", buried).keys() if buried else set()
                self.held_back += len(gone)
                self.changed += items.put_items(tx, [row for row in chunk if row["item_id"] not in gone])

    def store_feedback(self, checked: ingest.CheckedFile, type_keys: Rows, arrival: int) -> None:
        users, item_names = _Names("users", checked.user_ids), _Names("items", checked.item_ids)
        for batch in checked.batches(500_000):
            future = batch.times > arrival  # events only; each gets a time of its own, as in a request
            times = np.where(future, arrival - np.cumsum(future), batch.times)
            for tx, span, tombstones in self._chunks(len(batch.users)):
                for stone in tombstones:
                    users.note(stone)
                    item_names.note(stone)
                removed_at = np.maximum(users.removed_at[batch.users[span]], item_names.removed_at[batch.items[span]])
                rows = span.start + np.flatnonzero(times[span] > removed_at)
                self.held_back += len(removed_at) - len(rows)
                columns = {
                    "user_key": users.keys(tx, batch.users[rows]),
                    "item_key": item_names.keys(tx, batch.items[rows]),
                    "at": times[rows],
                }
                # In the order of the primary key, rows land on the same few pages.
                order = np.lexsort((columns["item_key"], columns["user_key"]))
                columns, rows = {name: column[order] for name, column in columns.items()}, rows[order]
                if batch.types is None:
                    changed = ratings.import_ratings(tx, columns | {"rating": batch.values[rows]})
                else:
                    extra = {
                        "type_key": type_keys[batch.types[rows]],
                        "value": batch.values[rows],
                        "given_at": batch.times[rows],
                    }
                    changed = events.import_events(tx, columns | extra)
                if changed:
                    tx.announce("bulk", changed)
                    self.changed += changed

    def _chunks(self, size: int) -> Iterator[tuple[Transaction, slice, list[removal.Tombstone]]]:
        """A transaction for each span of rows, with the tombstones laid since the one before."""
        start = 0
        while start < size:
            span = slice(start, min(size, start + self._chunk_rows))
            with self._database.write() as tx:
                began = time.monotonic()
                tombstones = removal.tombstones_after(tx, self._tombstones_seq)
                self._tombstones_seq = tx.state.tombstones_seq
                tx.update_state(importing_until=tx.shared_time() + _IMPORT_LEASE)
                yield tx, span, tombstones
                seconds = time.monotonic() - began  # without the commit, whose cost a smaller chunk would not lower
            rows, start = span.stop - span.start, span.stop
            self._chunk_rows = max(500, min(4 * self._chunk_rows, int(rows * CHUNK_SECONDS / seconds)))
            self._done += rows
            self._report_rows(self._done)
            let_others_write()
