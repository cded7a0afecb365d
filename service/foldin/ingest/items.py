"""Checks item records."""

from collections.abc import Iterator
from itertools import groupby, islice
from operator import itemgetter
from typing import Any

import orjson

from foldin.ingest.ids import BadCell, read_ids, without_float_suffix
from foldin.ingest.item_fields import RecordReader, id_text
from foldin.ingest.progress import Progress
from foldin.ingest.report import shorten
from foldin.ingest.scratch import Reading
from foldin.ingest.table import Selection, Table


class Items:
    """A file's good item records. They wait in the database, so that a large catalogue needs no more memory."""

    def __init__(self, table: Table, selection: Selection, reading: Reading, progress: Progress) -> None:
        self._reading = reading
        rows = self._checked(table, selection, progress)
        with reading.filling("cells", ["item_id", "fields"]):
            reading.append_rows("cells", rows)
        self._ids = read_ids("item_id", table.names[selection["item_id"][0]], table, reading)
        self._ids.skip_bad_rows(reading)
        if not table.exact:
            self._note_footer()
        reading.report.settle(int(self._ids.row_counts.sum()), strict=reading.options.strict)
        self.item_ids = without_float_suffix("item_id", self._ids.values, table, reading)
        reading.report.accept(len(self.item_ids))

    def batches(self, size: int) -> Iterator[list[dict[str, Any]]]:
        merged = self._merged()
        while batch := list(islice(merged, size)):
            yield batch

    def _checked(self, table: Table, selection: Selection, progress: Progress) -> Iterator[tuple[int, str, str]]:
        record = RecordReader(table, selection)
        id_column = selection["item_id"][0]
        for line, cells in table.records(progress):
            item_id = id_text(cells[id_column])
            try:
                yield line, item_id, orjson.dumps(record.fields(cells)).decode()
            except BadCell as bad:
                self._reading.report.skip(str(bad), [line], item_id)

    def _note_footer(self) -> None:
        """An id alone is an item, so what looks like a footer cannot be dropped, only pointed out."""
        bare = self._reading.db.execute(
            f"""SELECT line, item_id FROM cells {self._ids.join_sql}
            WHERE code >= 0 AND fields = '{{}}' AND line = (SELECT max(line) FROM cells)
                AND EXISTS (FROM cells WHERE fields <> '{{}}')"""
        ).fetchall()
        for line, text in bare:
            self._reading.report.notes.append(
                f"The last row (line {line}) holds only {shorten(text)!r}, which was taken as an item's id. "
                "If it is a footer, delete that item."
            )

    def _merged(self) -> Iterator[dict[str, Any]]:
        with self._reading.db.cursor() as cursor:
            cursor.execute(f"SELECT code, fields FROM cells {self._ids.join_sql} WHERE code >= 0 ORDER BY code, line")
            rows = (row for batch in iter(lambda: cursor.fetchmany(2000), []) for row in batch)
            for code, versions in groupby(rows, itemgetter(0)):
                item = {"item_id": self.item_ids[code]}
                for _, fields in versions:
                    item |= orjson.loads(fields)
                yield item
