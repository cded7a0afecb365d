"""The working space of one reading."""

import glob
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import duckdb
import numpy as np

from foldin.ingest.options import ReadOptions
from foldin.ingest.report import FileReport
from foldin.rules import Kind


@dataclass(frozen=True)
class Reading:
    """One file being read: what was asked, the report so far, and a temporary folder and DuckDB database."""

    kind: Kind
    options: ReadOptions
    report: FileReport
    folder: Path
    db: duckdb.DuckDBPyConnection

    def one_row(self, query: str, *parameters: object) -> tuple[Any, ...]:
        return self.db.execute(query, parameters).fetchall()[0]

    def rows(self, query: str) -> Iterator[tuple[Any, ...]]:
        """A few at a time, while other queries run."""
        with self.db.cursor() as cursor:
            cursor.execute(query)
            while rows := cursor.fetchmany(1000):
                yield from rows

    @contextmanager
    def filling(self, table: str, text_columns: Iterable[str]) -> Iterator[None]:
        """Create a table of line numbers and text, to be filled within the block.

        That is one transaction, because committing each small insert would cost more than reading the file.
        """
        self.db.execute(f"CREATE TABLE {table} (line BIGINT, {', '.join(f'{name} VARCHAR' for name in text_columns)})")
        self.db.begin()
        yield
        self.db.commit()

    def append_rows(self, table: str, rows: Iterator[Sequence[Any]]) -> None:
        """Add rows of a line number and text."""
        while batch := list(islice(rows, 5_000)):
            lines, *texts = zip(*batch, strict=True)
            self.append(table, [np.array(lines), *texts])

    def append(self, table: str, columns: Sequence[Any]) -> None:
        """Add rows to a table, given as one array or list of strings per column."""
        # DuckDB finds this variable by its name. A registered view would keep its arrays until the transaction ends.
        new_rows = {  # noqa: F841
            f"c{position}": column if isinstance(column, np.ndarray) else np.array(column, dtype=object)
            for position, column in enumerate(columns)
        }
        self.db.execute(f"INSERT INTO {table} FROM new_rows")


@contextmanager
def start_reading(kind: Kind, options: ReadOptions, work_dir: Path) -> Iterator[Reading]:
    work_dir.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix="import-", dir=work_dir.absolute()) as folder:
        config: dict[str, Any] = {
            "threads": 1,  # a second costs more CPU and memory, and a server may be running beside the import
            "memory_limit": "256MB",
            "temp_directory": f"{folder}/spill",
            "max_temp_directory_size": f"{max(4 * options.max_bytes, 2**30)}B",
            "autoinstall_known_extensions": False,
            "autoload_known_extensions": False,
        }
        with duckdb.connect(config=config) as db:
            db.execute("SET GLOBAL TimeZone = 'UTC'; SET enable_progress_bar = false")
            yield Reading(kind, options, FileReport(), Path(folder), db)


def sql_text(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def sql_path(path: Path) -> str:
    """DuckDB takes every path for a pattern."""
    return sql_text(glob.escape(str(path)))
