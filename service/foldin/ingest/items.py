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
from foldin.ingest.report import FIRST_ROWS, shorten
from foldin.ingest.scratch import Reading
from foldin_core.progress import Progress

_FOOTER = re.compile(
    r"\W*((grand |sub)?totals?|totale|summe|gesamt|итого|合计|总计)\s*($|[:(：]|\d+ )"  # noqa: RUF001
    r"|\W*[\d,.]+ (rows?|records?|items?)\b|(exported|generated) (on|at|by) |```$",
    re.IGNORECASE,
)


def _as_shown(item: dict[str, Any]) -> dict[str, Any]:
    title = item.get("title") or item.get("stand_in_title")
    shown: dict[str, Any] = {
        name: item[name] for name in ("item_id", "categories", "hidden", "metadata") if name in item
    }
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
        rows = self._checked(table, selection, progress)
        with reading.filling("cells", ["item_id", "fields"]):
            reading.append_rows("cells", rows)
        self._ids = read_ids("item_id", table.names[selection["item_id"][0]], table, reading)
        self._ids.skip_bad_rows(reading)
        reading.report.settle(int(self._ids.row_counts.sum()), strict=reading.options.strict)
        self.item_ids = without_float_suffix("item_id", self._ids.values, table, reading)
        reading.report.accept(len(self.item_ids))
        reading.report.first_rows = list(map(_as_shown, self._merged(FIRST_ROWS)))

    def batches(self, size: int) -> Iterator[list[dict[str, Any]]]:
        merged = self._merged()
        while batch := list(islice(merged, size)):
            yield batch

    def _checked(self, table: Table, selection: Selection, progress: Progress) -> Iterator[tuple[int, str, str]]:
        id_column = selection["item_id"][0]
        for (line, cells), (next_line, _) in pairwise(chain(table.records(progress), [(0, ())])):
            item_id = id_text(cells[id_column])
            try:
                fields = self._record.fields(cells)
                if not (next_line or table.exact or fields.keys() - {"metadata"}) and _FOOTER.match(item_id):
                    raise BadCell("the last row is a footer, not an item")
                yield line, item_id, orjson.dumps(fields).decode()
            except BadCell as bad:
                self._reading.report.skip(str(bad), [line], item_id)
                self.skipped_ids.append(bare_text(item_id))

    def _merged(self, most: int = 2**31) -> Iterator[dict[str, Any]]:
        with self._reading.db.cursor() as cursor:
            wanted = f"code >= 0 AND code < {most}"
            cursor.execute(f"SELECT code, fields FROM cells {self._ids.join_sql} WHERE {wanted} ORDER BY code, line")
            rows = (row for batch in iter(lambda: cursor.fetchmany(2000), []) for row in batch)
            for code, versions in groupby(rows, itemgetter(0)):
                item: dict[str, Any] = {"item_id": self.item_ids[code]}
                for _, fields in versions:
                    later = orjson.loads(fields)
                    if "metadata" in later:
                        later["metadata"] = item.get("metadata", {}) | self._typed(later["metadata"])
                    item |= later
                if self._reading.options.sync and self._record.extras:  # in a whole feed, an empty cell is news too
                    item["metadata"] = dict.fromkeys(self._record.extras) | item.get("metadata", {})
                yield item

    def _typed(self, metadata: dict[str, Any]) -> dict[str, Any]:
        for name, column in self._record.types.items():
            if metadata.get(name) is not None:
                metadata[name] = column.value(metadata[name])
                if metadata[name] is None:
                    del metadata[name]
        return metadata
