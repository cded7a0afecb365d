"""Checks item records."""

import re
from collections.abc import Iterator
from itertools import chain, groupby, islice, pairwise
from operator import itemgetter
from typing import Any

import orjson

from foldin.ingest.cells import bare_text
from foldin.ingest.fields.columns import metadata_columns, title_stand_in
from foldin.ingest.fields.ids import BadCell, read_ids, without_float_suffix
from foldin.ingest.fields.items import RecordReader, id_text
from foldin.ingest.formats.table import Selection, Table
from foldin.ingest.names import HANDLES, field_of, plain
from foldin.ingest.refusal import listed
from foldin.ingest.report import FIRST_ROWS, shorten
from foldin.ingest.scratch import Reading
from foldin.rules import MAX_CATEGORIES
from foldin_core.progress import Progress

_FOOTER = re.compile(
    r"\W*((grand |sub)?totals?|totale|summe|gesamt|итого|合计|总计)\s*($|[:(：]|\d+ )"  # noqa: RUF001
    r"|\W*[\d,.]+ (rows?|records?|items?)\b|(exported|generated) (on|at|by) |```$",
    re.IGNORECASE,
)


def _as_shown(item: dict[str, Any]) -> dict[str, Any]:
    title = item.get("title") or item.get("stand_in_title")
    shown = {name: value for name, value in item.items() if name in ("categories", "hidden", "metadata")}
    shown |= {} if item.get("in_feed", True) else {"hidden": True}
    return {"item_id": item["item_id"], "title": title and shorten(title), **shown}


class Items:
    """A file's good item records. They wait in the database, so that a large catalogue needs no more memory."""

    def __init__(self, table: Table, selection: Selection, reading: Reading, progress: Progress) -> None:
        self._reading = reading
        self._record = RecordReader(
            table, selection, title_stand_in(table, selection, reading), metadata_columns(table, selection, reading)
        )
        self.skipped_ids: list[str] = []
        self._adds_categories = len(table.names) == 2 and "categories" in selection
        header = table.names[selection["item_id"][0]]
        self._first_wins = plain(header) in HANDLES
        with reading.filling("cells", ["item_id", "fields", "since"]):
            reading.append_rows("cells", self._checked(table, selection, progress))
        self._ids = read_ids("item_id", header, table, reading)
        self._ids.skip_bad_rows(reading)
        reading.report.settle(int(self._ids.row_counts.sum()), strict=reading.options.strict)
        self.item_ids = without_float_suffix("item_id", self._ids.values, table, reading)
        reading.report.accept(len(self.item_ids))
        reading.report.first_rows = list(map(_as_shown, self._merged(FIRST_ROWS)))
        if lists := [shorten(name) for name, column in self._record.types.items() if column.may_be_lists]:
            reading.report.notes.append(f"Columns kept as text, as their commas may separate values: {listed(lists)}.")

    def batches(self, size: int) -> Iterator[list[dict[str, Any]]]:
        merged = self._merged()
        while batch := list(islice(merged, size)):
            yield batch

    def _checked(self, table: Table, selection: Selection, progress: Progress) -> Iterator[tuple[Any, ...]]:
        id_column = selection["item_id"][0]
        timed = [at for at, name in enumerate(table.names) if field_of(name, "events") == "timestamp"]
        timed = timed if self._record.property_columns else []  # a log of properties is in no order
        for (line, cells), (next_line, _) in pairwise(chain(table.records(progress), [(0, ())])):
            item_id = id_text(cells[id_column])
            try:
                fields = self._record.fields(cells) if item_id else {}  # a row of units must not set the types
                if not (next_line or table.exact or fields.keys() - {"metadata"}) and _FOOTER.match(item_id):
                    raise BadCell("the last row is a footer, not an item")
                yield line, item_id, orjson.dumps(fields).decode(), str(cells[timed[0]]) if timed else ""
            except BadCell as bad:
                self._reading.report.skip(str(bad), [line], item_id)
                self.skipped_ids.append(bare_text(item_id))

    def _merged(self, most: int = 2**31) -> Iterator[dict[str, Any]]:
        order = f"code, try_cast(since AS DOUBLE), try_cast(since AS TIMESTAMP), line {'DESC' * self._first_wins}"
        wanted = f"cells {self._ids.join_sql} WHERE code >= 0 AND code < {most} ORDER BY {order}"
        for code, versions in groupby(self._reading.rows(f"SELECT code, fields FROM {wanted}"), itemgetter(0)):
            item: dict[str, Any] = {"item_id": self.item_ids[code]}
            for _, fields in versions:
                later = orjson.loads(fields)
                if "metadata" in later:
                    later["metadata"] = item.get("metadata", {}) | self._typed(later["metadata"])
                if self._adds_categories and (names := item.get("categories", []) + later.get("categories", [])):
                    later["categories"] = list(dict.fromkeys(names))[:MAX_CATEGORIES]
                item |= later
            if self._reading.options.sync and self._record.extras:  # in a whole feed, an empty cell is news too
                item["metadata"] = dict.fromkeys(self._record.extras) | item.get("metadata", {})
            yield item

    def _typed(self, metadata: dict[str, Any]) -> dict[str, Any]:
        types = self._record.types
        typed = {name: types[name].value(cell) if name in types else cell for name, cell in metadata.items()}
        return {name: value for name, value in typed.items() if value is not None or metadata[name] is None}
