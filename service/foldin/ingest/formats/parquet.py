"""Parquet."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import duckdb

from foldin.ingest.formats import limits
from foldin.ingest.formats.table import SAMPLE_ROWS, Selection, Table, joined_sql, numeric_id_sql
from foldin.ingest.names import ID_FIELDS
from foldin.ingest.refusal import invalid
from foldin.ingest.report import shorten
from foldin.ingest.scratch import Reading, sql_path
from foldin_core.progress import Progress

CHUNK_ROWS = 1_000_000
EXACT_ID_TYPES = ("VARCHAR", "UUID", "BLOB", "INT", "INTEGER")


class ParquetTable(Table):
    """A row's line number is its position from 1."""

    exact = True

    def __init__(self, path: Path, reading: Reading) -> None:
        self._reading = reading
        reading.report.format = "parquet"
        file = sql_path(path.absolute())
        self._source = f"read_parquet({file}, hive_partitioning = false)"
        with _refusing_damage():
            size, values = reading.one_row(
                f"SELECT sum(total_uncompressed_size), sum(num_values) FROM parquet_metadata({file})"
            )
            # Run-length coding packs a billion equal values into a few bytes, so each counts as at least four.
            limits.check_size(max(size or 0, 4 * (values or 0)), reading.options.max_bytes)
            columns = reading.db.execute(f"DESCRIBE FROM {self._source}").fetchall()
            limits.check_width(len(columns))
            self.names = [column[0] for column in columns]
            self._types = [column[1] for column in columns]
            # Under new names, so that none hides DuckDB's own file_row_number.
            self._source += f" AS file({', '.join(f'c{at}' for at in range(len(columns)))})"
            (self._count,) = reading.one_row(f"SELECT count(*) FROM {self._source}")
            texts = ", ".join(f"{self._column(at)}::VARCHAR" for at in range(len(columns)))
            first = reading.db.execute(f"SELECT {texts} FROM {self._source} LIMIT {SAMPLE_ROWS}")
            self.sample = [[cell or "" for cell in row] for row in first.fetchall()]

    def load(self, selection: Selection, progress: Progress) -> None:
        cells = ", ".join(
            joined_sql([self._text(at, is_id=field in ID_FIELDS) for at in positions])
            for field, positions in selection.items()
        )
        with _refusing_damage():
            for chunk in self._chunks(progress):
                self._reading.db.execute(f"INSERT INTO cells SELECT file_row_number + 1, {cells} FROM {chunk}")

    def records(self, progress: Progress) -> Iterator[tuple[int, Sequence[Any]]]:
        cells = ", ".join(map(self._column, range(len(self.names))))
        with _refusing_damage():
            for chunk in self._chunks(progress):
                for line, row in self._reading.rows(f"SELECT file_row_number + 1, json_array({cells}) FROM {chunk}"):
                    yield line, json.loads(row)

    def _chunks(self, progress: Progress) -> Iterator[str]:
        for start in range(0, self._count, CHUNK_ROWS):
            yield f"{self._source} WHERE file_row_number >= {start} AND file_row_number < {start + CHUNK_ROWS}"
            progress((start + CHUNK_ROWS) / self._count)

    def _column(self, at: int) -> str:
        """Some writers type their strings as binary. Bytes that are not UTF-8 are written out as escapes."""
        text = "coalesce(try(decode({0})), {0}::VARCHAR)"
        if self._types[at] == "BLOB[]":
            return f"list_transform(c{at}, lambda entry: {text.format('entry')})"
        return text.format(f"c{at}") if self._types[at] == "BLOB" else f"c{at}"

    def _text(self, at: int, *, is_id: bool) -> str:
        column, column_type = self._column(at), self._types[at]
        if column_type == "TIMESTAMP WITH TIME ZONE":  # written out without its zone, it takes the fast way back in
            column = f"make_timestamp(epoch_us({column}))"
        text = f"{column}::VARCHAR"
        return numeric_id_sql(text) if is_id and not column_type.endswith(EXACT_ID_TYPES) else text


@contextmanager
def _refusing_damage() -> Iterator[None]:
    try:
        yield
    except duckdb.OutOfMemoryException:
        raise
    except (duckdb.Error, RecursionError, UnicodeError) as error:
        raise invalid(f"The Parquet file is damaged or cut short ({shorten(str(error).split(chr(39))[0])}).") from error
