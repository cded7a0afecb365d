"""Checks ratings and events."""

import math
from collections.abc import Iterator
from functools import lru_cache
from itertools import compress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from foldin import clock
from foldin.ingest.fields import numbers, times
from foldin.ingest.fields.ids import LEFT_OUT, read_ids, read_list_ids, read_types, without_float_suffix
from foldin.ingest.formats.table import Selection, Table
from foldin.ingest.names import ID_FIELDS
from foldin.ingest.report import FIRST_ROWS, LISTED_LINES
from foldin.ingest.scratch import Reading, sql_text
from foldin.ingest.sorting import ORDER_LINE, ROW, Buckets, FeedbackBatch
from foldin.rules import EARLIEST_TIME, MAX_EVENT_VALUE, NO_TIME, NO_VALUE, PURCHASE, REFUND, Scale
from foldin_core.progress import Progress, part_of

CHUNK_ROWS = 1_000_000
_MONEY = "revenue", "unit_price"
_NOT_RATED = "it stands for 'not rated'"
Fault = tuple[str, str, NDArray[np.bool_]]
"""A field, a cause, and the rows of a chunk that it applies to."""


class Feedback:
    """A file's good ratings or events, sorted and distinct."""

    def __init__(self, table: Table, selection: Selection, reading: Reading, progress: Progress) -> None:
        self._reading = reading
        self._are_events = reading.kind == "events"
        with reading.filling("cells", selection):
            table.load(selection, part_of(progress, 0, 0.5))
        if reading.options.user:
            reading.db.execute(f"ALTER TABLE cells ADD COLUMN user_id VARCHAR DEFAULT {sql_text(reading.options.user)}")
        headers = {"user_id": "", **{field: table.names[columns[0]] for field, columns in selection.items()}}

        self._words = {
            field.removesuffix("_id"): read_ids(field, headers[field], table, reading)
            for field in (*ID_FIELDS, "order_id")
            if field in headers
        }
        if "type" in selection:
            self._words["type"] = read_types(headers["type"], reading)
        if "list_id" in selection:
            self._words["list"] = read_list_ids(reading)
        self._time = times.time_column(reading, exact=table.exact) if "timestamp" in selection else None
        self._number: numbers.NumberColumn | None = None
        self.scale: Scale | None = None
        self._unrated = math.nan
        if not self._are_events:
            self._number = numbers.NumberColumn("rating")
            ratings, counts = numbers.rating_counts(reading)
            mark = numbers.unrated_mark(ratings, counts, reading)
            if reading.options.zeros in ("skip", "events"):
                self._unrated, ratings = mark, np.where(ratings == mark, 0, ratings)
            self.scale = reading.options.scale or numbers.find_scale(ratings, counts, reading)
        elif "value" in selection:
            self._number = numbers.number_column("value", reading)
        self._money = next((numbers.number_column(name, reading) for name in _MONEY if name in selection), None)
        self._row = ORDER_LINE if self._money or self._words.keys() & {"order", "list"} else ROW
        types = self._words["type"].values if "type" in self._words else [(reading.options.event_type or "").lower()]
        self._types = list(dict.fromkeys([*types, REFUND]))

        self._buckets = Buckets(reading.folder, self._words["user"].row_counts, self._row)
        self._first = np.empty(0, self._row)
        used = self._check_rows(part_of(progress, 0.6, 0.9))
        reading.db.close()  # frees its memory
        reading.report.accept(self._buckets.sort(part_of(progress, 0.9, 1), are_events=self._are_events))

        # An id that occurs only in bad rows is left out, and the others close ranks.
        self._positions = {name: (np.cumsum(mask) - 1).astype(np.int32) for name, mask in used.items()}
        kept = {name: list(compress(self._values(name), mask)) for name, mask in used.items()}
        self._words.clear()
        self.user_ids = without_float_suffix("user_id", kept["user"], table, reading)
        self.item_ids = without_float_suffix("item_id", kept["item"], table, reading)
        self.event_types = kept.get("type", [])
        self.list_ids = kept.get("list", [])
        self.order_ids = without_float_suffix("order_id", kept.get("order", []), table, reading)
        reading.report.first_rows = self._as_shown(self._batch(self._first))

    def batches(self, size: int) -> Iterator[FeedbackBatch]:
        return map(self._batch, self._buckets.read(size))

    def _batch(self, rows: NDArray[np.void]) -> FeedbackBatch:
        codes = {name: positions[rows[name]] for name, positions in self._positions.items()}
        revenues = rows["revenue"].copy() if self._money else None
        rest = codes.get("type"), codes.get("order"), revenues, codes.get("list")
        return FeedbackBatch(codes["user"], codes["item"], rows["value"].copy(), rows["time"].copy(), *rest)

    def _as_shown(self, batch: FeedbackBatch) -> list[dict[str, Any]]:
        named = {"user_id": (self.user_ids, batch.users), "item_id": (self.item_ids, batch.items)}
        optional = {"type": (self.event_types, batch.types), "order_id": (self.order_ids, batch.orders)}
        columns: dict[str, list[Any]] = {
            name: [words[code] or None for code in codes]
            for name, (words, codes) in {**named, **optional}.items()
            if codes is not None
        }
        values = batch.values.tolist()
        columns |= {"value": [value or None for value in values]} if self._are_events else {"rating": values}
        if batch.revenues is not None:
            columns["revenue"] = [None if math.isnan(each) else each for each in batch.revenues.tolist()]
        columns["timestamp"] = [clock.to_iso(min(time, self._reading.options.now)) for time in batch.times.tolist()]
        return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]

    def _values(self, name: str) -> list[str]:
        return self._types if name == "type" else self._words[name].values

    def _check_rows(self, progress: Progress) -> dict[str, NDArray[np.bool_]]:
        """Send the good rows to the buckets and the bad to the report, and mark the ids and types in use."""
        report, options = self._reading.report, self._reading.options
        named = {*self._words, *["type"] * self._are_events}
        used = {name: np.zeros(len(self._values(name)), dtype=bool) for name in named}
        (count,) = self._reading.one_row("SELECT coalesce(max(rowid) + 1, 0) FROM cells")
        good_rows = future_rows = refunds = unpriced = 0
        has_purchases = self._are_events and PURCHASE in self._types
        report.skipped_purchases = report.skipped * has_purchases  # what kind a damaged line is, nobody can tell
        for start in range(0, count, CHUNK_ROWS):
            lines, rows = self._fetch(f"cells.rowid >= {start} AND cells.rowid < {start + CHUNK_ROWS}")
            returned = self._read_returns(rows)
            good = self._skip_bad(lines, rows, self._is_order_line(rows) | (rows["type"] < 0) & has_purchases)
            rows, refunds = rows.compress(good), refunds + int(np.count_nonzero(returned & good))
            good_rows += len(rows)
            future_rows += int(np.count_nonzero(rows["time"] > options.now))
            if self._are_events:  # their times tell them apart, so the store deals with future ones
                rows["value"][rows["value"] == numbers.MISSING] = NO_VALUE
                unpriced += self._read_revenue(rows, self._money.field) if self._money else 0
            else:
                rows["time"] = np.minimum(rows["time"], options.now)
                rows["value"][rows["value"] == self._unrated] = 0
            for name, mask in used.items():
                mask[rows[name]] = True
            self._buckets.add(rows)
            self._first = np.append(self._first, rows[: FIRST_ROWS - len(self._first)])
            progress((start + CHUNK_ROWS) / count)
        report.settle(good_rows, strict=options.strict)
        notes = {
            "Not all purchases are imported: {:,} of the skipped rows are or may be some.": report.skipped_purchases,
            "Times in the future ({:,}) count as the time of the import.": future_rows,
            "Lines with a negative quantity or total ({:,}) were read as refunds.": refunds,
            "Lines whose price is not a number ({:,}) were kept without revenue.": unpriced,
        }
        report.notes += [note.format(count) for note, count in notes.items() if count]
        return used

    def _is_order_line(self, rows: NDArray[np.void]) -> NDArray[np.bool_]:
        return np.isin(rows["type"], [code for code, name in enumerate(self._types) if name in (PURCHASE, REFUND)])

    def _read_returns(self, rows: NDArray[np.void]) -> NDArray[np.bool_]:
        """Turn purchases of a negative quantity, or without one a negative total, into refunds, and mark them."""
        has_quantity = rows["value"] != numbers.MISSING
        amount = np.where(has_quantity, rows["value"], rows["revenue"] if self._money else 0)
        returned: NDArray[np.bool_] = self._is_order_line(rows) & (amount < 0) & np.isfinite(amount)
        rows["type"][returned] = self._types.index(REFUND)
        rows["value"][returned & has_quantity] *= -1
        return returned

    def _read_revenue(self, rows: NDArray[np.void], field: str) -> int:
        """Turn the money column into each line's total. Return how many cells could not be read."""
        revenue = rows["revenue"]
        unreadable = np.isnan(revenue) | (revenue > MAX_EVENT_VALUE)
        revenue[unreadable | (revenue < -MAX_EVENT_VALUE)] = np.nan
        if field == "unit_price":  # a view has a price too, but earns nothing
            totals = (revenue * np.where(rows["value"] == NO_VALUE, 1, rows["value"])).round(8)
            revenue[:] = np.where(self._is_order_line(rows), totals, np.nan)
        np.abs(revenue, out=revenue, where=rows["type"] == self._types.index(REFUND))
        return int(np.count_nonzero(unreadable))

    def _fetch(self, chunk: str) -> tuple[NDArray[np.int64], NDArray[np.void]]:
        """A chunk's line numbers and rows, in the file's order."""
        columns = ("value", self._number), ("time", self._time), ("revenue", self._money)
        parsed = {name: column for name, column in columns if column}
        outputs = [f'{words.field}_codes.code AS "{name}"' for name, words in self._words.items()]
        for name, column in parsed.items():  # SQL reads the plain cells, and hands over the text of the others
            outputs.append(f"{column.sql} AS plain_{name}")
            outputs.append(f"CASE WHEN plain_{name} IS NULL THEN {column.field} END AS other_{name}")
        joins = " ".join(words.join_sql for words in self._words.values())
        query = f"SELECT line, {', '.join(outputs)} FROM cells {joins} WHERE {chunk}"
        found = self._reading.db.execute(query).fetchnumpy()
        rows = np.zeros(len(found["line"]), self._row)
        if self._money:
            rows["revenue"] = numbers.MISSING
        rows["value"], rows["time"] = numbers.MISSING, NO_TIME
        for name in self._words:
            rows[name] = found[name]
        for name, column in parsed.items():
            plain, other = found[f"plain_{name}"], found[f"other_{name}"]
            np.copyto(rows[name], np.ma.getdata(plain), where=~np.ma.getmaskarray(plain))
            cells = np.ma.compressed(other).tolist()
            rows[name][~np.ma.getmaskarray(other)] = list(map(lru_cache(maxsize=2**12)(column.parse), cells))
        order = np.argsort(found["line"], kind="stable")
        return np.asarray(found["line"], dtype=np.int64)[order], rows.take(order)

    def _skip_bad(
        self, lines: NDArray[np.int64], rows: NDArray[np.void], sales: NDArray[np.bool_]
    ) -> NDArray[np.bool_]:
        """Report each bad row under its first fault, and mark the good ones."""
        good, report = np.ones(len(rows), dtype=bool), self._reading.report
        for field, cause, applies in self._faults(rows):
            if len(bad := lines[good & applies]):
                (example,) = self._reading.one_row(f"SELECT {field} FROM cells WHERE line = {bad[0]}")
                report.skip(cause, bad[:LISTED_LINES].tolist(), example or "", len(bad))
                if cause in (LEFT_OUT, _NOT_RATED):
                    report.left_out += len(bad)
                else:
                    report.skipped_purchases += int(np.count_nonzero(good & applies & sales))
                good &= ~applies
        return good

    def _faults(self, rows: NDArray[np.void]) -> Iterator[Fault]:
        # The type comes first: an event that is left out needs no user or item.
        for name, words in sorted(self._words.items(), key=lambda pair: pair[0] != "type"):
            for code, cause in enumerate(words.causes):
                yield words.field, cause, rows[name] == ~code
        values = rows["value"]
        if self.scale:
            yield "rating", "rating is missing", values == numbers.MISSING
            yield "rating", _NOT_RATED, (values == self._unrated) & (self._reading.options.zeros == "skip")
            yield "rating", "rating is not a number", np.isnan(values)
            off_scale = ((values < self.scale.low) | (values > self.scale.high)) & (values != self._unrated)
            yield "rating", f"rating is outside the scale {self.scale} (FOLDIN_RATING_SCALE)", off_scale
        elif self._number:
            yield "value", "value is not a number", np.isnan(values)
            yield "value", "value is not positive", (values <= 0) & (values != numbers.MISSING)
            yield "value", f"value is above {MAX_EVENT_VALUE:g}", values > MAX_EVENT_VALUE
        if self._time:
            yield "timestamp", "timestamp is not a time", (rows["time"] < EARLIEST_TIME) & (rows["time"] != NO_TIME)
