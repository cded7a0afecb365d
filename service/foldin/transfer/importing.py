"""Storing a checked file, in chunks between which others can write."""

import hashlib
import math
import time
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from foldin import clock, ingest
from foldin.errors import FoldinError
from foldin.results.list_ids import honoured
from foldin.rules import MAX_METADATA_BYTES, Kind
from foldin.runtime.cache import scratch_folder
from foldin.settings import Settings
from foldin.store import configuration, events, ids, items, ratings, removal
from foldin.store.connection import CHUNK_SECONDS, Database, Transaction, let_others_write
from foldin_core.arrays import Doubles, Offsets
from foldin_core.progress import Progress, part_of

_CHECKING_SHARE = 0.2
_IMPORT_LEASE = 10 * clock.SECOND
_HELD_BACK = "held back: the user, the item or this feedback was deleted"
_TOO_LARGE = f"metadata is larger than {MAX_METADATA_BYTES:,} bytes, with the keys that the item has already"
_TELLING_ITEMS = 20
_NEVER = np.iinfo(np.int64).min


def import_file(
    settings: Settings, kind: Kind, path: Path, name: str, options: ingest.ReadOptions, progress: Progress
) -> dict[str, Any]:
    """Check the whole file, store its good rows and return the report. It is safe to run again."""
    if options.sync and kind != "items":
        raise FoldinError("invalid_request", "sync: only items can be synced.")
    with closing(Database(settings)) as database, scratch_folder(settings) as folder:
        options, type_keys = _complete(options, kind, path, database, settings)
        checking, storing = part_of(progress, 0, _CHECKING_SHARE), part_of(progress, _CHECKING_SHARE, 1)
        with ingest.read_file(path, kind, options, work_dir=folder, name=name, progress=checking) as checked:
            report = checked.report
            scale = checked.scale if report.accepted else None
            gone = _gone_from(checked, database, force=options.force) if options.sync else []
            if options.zeros == "events" and kind == "ratings":
                report.notes.append("The rows that stand for 'not rated' count as accepted, but are stored as views.")
            if kind != "items" and _are_strangers(checked.item_ids, database):
                report.notes.append("The file's items are not among those stored. Check that both go by the same ids.")
            facts = {
                "kind": kind,
                "dry_run": options.dry_run,
                "hidden": len(gone),
                "rating_scale": str(scale) if scale else None,
            }
            if options.dry_run:
                return {**facts, **asdict(report), "held_back": 0, "changed": 0, "seq": 0}
            if scale and not options.scale:
                with database.write() as tx:
                    configuration.set_scale(tx, scale, fixed=False)
            loader = _Loader(database, report.accepted + len(gone), storing)
            with loader.holding_off_training():
                if kind == "items":
                    loader.store_items(checked, {"in_feed": True} if options.sync else {})
                    loader.hide(gone)
                else:
                    loader.store_feedback(checked, type_keys, options)
    if loader.held_back:
        report.withdraw(_HELD_BACK, loader.held_back)
        report.notes.append("Only a request, or a row with a later time, stores what was held back.")
    if loader.too_large:
        report.withdraw(_TOO_LARGE, len(loader.too_large), loader.too_large[0])
    return {**facts, **asdict(report), "held_back": loader.held_back, "changed": loader.changed, "seq": loader.seq}


def _are_strangers(item_ids: list[str], database: Database) -> bool:
    """As when orders go by SKU and the catalogue by handle, or users and items are swapped."""
    if len(item_ids) < _TELLING_ITEMS:
        return False
    with database.read() as tx:
        return any(items.find_rows(tx, [*range(_TELLING_ITEMS)])) and not ids.find_keys(tx, "items", item_ids[:10_000])


def _gone_from(feed: ingest.CheckedFile, database: Database, *, force: bool) -> list[str]:
    """The items that are shown now, and that the feed lacks. One whose row is bad has not gone."""
    with database.read() as tx:
        shown = items.shown_ids(tx)
    gone = sorted(set(shown).difference(feed.item_ids, feed.skipped_ids))
    if 2 * len(gone) > len(shown) and not force:
        cause = f"The feed lacks {len(gone):,} of the {len(shown):,} items that are shown, such as {gone[0]!r}."
        raise ingest.invalid(f"{cause} Nothing was changed.", ingest.remedy("hide them all", "force"))
    return gone


def _complete(
    options: ingest.ReadOptions, kind: Kind, path: Path, database: Database, settings: Settings
) -> tuple[ingest.ReadOptions, dict[str, int]]:
    """The caller's options with what the database and the settings add, and the keys of the event types."""
    with path.open("rb") as file:
        file_digest = hashlib.file_digest(file, "sha256").hexdigest()
    with database.read() if options.dry_run else database.write() as tx:
        type_keys = {name: known.key for name, known in configuration.event_types(tx).items() if known.accepted}
        scale_is_open = kind == "ratings" and not (tx.state.scale_fixed or ratings.any_ratings(tx))
        options = replace(
            options,
            scale=None if scale_is_open else tx.state.scale,
            event_types=list(type_keys),
            max_bytes=settings.max_file_bytes,
            now=clock.now() if options.dry_run else configuration.first_arrival(tx, file_digest),
        )
    return options, type_keys


def _import_ratings(
    tx: Transaction, columns: dict[str, Any], values: Doubles, type_of_zeros: int | None
) -> tuple[int, int]:
    if type_of_zeros is None:
        return ratings.import_ratings(tx, columns | {"rating": values})
    rated, seen = ({name: column[part] for name, column in columns.items()} for part in (values != 0, values == 0))
    seen |= {"type_key": np.full(len(seen["at"]), type_of_zeros), "value": values[values == 0], "given_at": seen["at"]}
    one, other = ratings.import_ratings(tx, rated | {"rating": values[values != 0]}), events.import_events(tx, seen)
    return one[0] + other[0], one[1] + other[1]


def _event_columns(
    tx: Transaction, checked: ingest.CheckedFile, batch: ingest.FeedbackBatch, rows: Offsets
) -> dict[str, Any]:
    columns: dict[str, Any] = {"value": batch.values[rows], "given_at": batch.times[rows]}
    if batch.orders is not None:
        columns["order_id"] = [checked.order_ids[order] for order in batch.orders[rows].tolist()]
    if batch.revenues is not None:
        columns["revenue"] = [None if math.isnan(each) else each for each in batch.revenues[rows].tolist()]
    if batch.lists is not None:
        lines = zip(*(column[rows].tolist() for column in (batch.lists, batch.users, batch.times)), strict=True)
        secret, names = tx.state.secret, checked.list_ids
        columns["list_id"] = [honoured(secret, names[at], checked.user_ids[user], time) for at, user, time in lines]
    return columns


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

    def keys(self, tx: Transaction, places: NDArray[np.int32]) -> ids.Keys:
        missing = np.unique(places[self._keys[places] == 0])
        if len(missing):
            names = [self._names[place] for place in missing.tolist()]
            found = ids.ensure_keys(tx, self._subject, names)
            self._keys[missing] = [found[name] for name in names]
        return self._keys[places]


class _Loader:
    def __init__(self, database: Database, total_rows: int, progress: Progress) -> None:
        self._database, self._total_rows, self._progress = database, total_rows, progress
        self._chunk_rows = 1000
        self._done = self._tombstones_seq = 0
        self.changed = self.held_back = self.seq = 0
        self.too_large: list[str] = []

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

    def store_items(self, checked: ingest.CheckedFile, extra: Mapping[str, bool]) -> None:
        for records in checked.items(50_000):
            for tx, span in self._chunks(len(records)):
                self.changed += items.put_items(
                    tx, [{**extra, **each} for each in records[span]], self.too_large.append
                )

    def hide(self, gone: list[str]) -> None:
        for tx, span in self._chunks(len(gone)):
            still_there = ids.find_keys(tx, "items", gone[span])
            items.put_items(tx, [{"item_id": item_id, "in_feed": False} for item_id in still_there])

    def store_feedback(
        self, checked: ingest.CheckedFile, type_keys: Mapping[str, int], options: ingest.ReadOptions
    ) -> None:
        arrival = options.now
        keys_of_types = np.array([type_keys[name] for name in checked.event_types], np.int32)
        users, item_names = _Names("users", checked.user_ids), _Names("items", checked.item_ids)
        for batch in checked.batches(500_000):
            future = batch.times > arrival  # events only; each gets a time of its own, as in a request
            times = np.where(future, arrival - np.cumsum(future), batch.times)
            for tx, span in self._chunks(len(batch.users)):
                for stone in removal.tombstones_after(tx, self._tombstones_seq):
                    users.note(stone)
                    item_names.note(stone)
                self._tombstones_seq = tx.state.tombstones_seq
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
                    view = type_keys["view"] if options.zeros == "events" else None
                    changed, held_back = _import_ratings(tx, columns, batch.values[rows], view)
                else:
                    columns["type_key"] = keys_of_types[batch.types[rows]]
                    changed, held_back = events.import_events(tx, columns | _event_columns(tx, checked, batch, rows))
                self.held_back += held_back
                if changed:
                    tx.announce("bulk", changed)
                    self.changed += changed

    def _chunks(self, size: int) -> Iterator[tuple[Transaction, slice]]:
        """A transaction for each span of rows."""
        start = 0
        while start < size:
            span = slice(start, min(size, start + self._chunk_rows))
            with self._database.write() as tx:
                began = time.monotonic()
                tx.update_state(importing_until=tx.shared_time() + _IMPORT_LEASE)
                yield tx, span
                seconds = time.monotonic() - began  # without the commit, whose cost a smaller chunk would not lower
            rows, start = span.stop - span.start, span.stop
            self._chunk_rows = max(500, min(4 * self._chunk_rows, int(rows * CHUNK_SECONDS / seconds)))
            self._done += rows
            self._progress(self._done / self._total_rows)
            let_others_write()
