"""What is particular to SQLite."""

import sqlite3
import time
from collections.abc import Iterator, Sequence
from itertools import repeat
from typing import Any

import numpy as np
import orjson
from sqlalchemy import Table

from foldin import clock
from foldin.store.transaction import LOCK_WAIT_SECONDS, SELECT_STATE, Columns, Transaction

OUTAGES: tuple[type[Exception], ...] = (sqlite3.OperationalError,)


def prepare_connection(connection: sqlite3.Connection, _record: object) -> None:
    connection.execute("PRAGMA journal_mode = WAL")
    connection.execute("PRAGMA synchronous = FULL")
    connection.execute("PRAGMA fullfsync = ON")  # on macOS a plain fsync stops at the drive's cache
    connection.execute("PRAGMA secure_delete = ON")  # an erased user's bytes are overwritten
    connection.execute("PRAGMA cache_size = -32768")
    connection.execute("PRAGMA journal_size_limit = 67108864")
    # A commit that finds this many pages in the log stops to copy them. A server does most of that in the background.
    connection.execute("PRAGMA wal_autocheckpoint = 4000")
    # SQLite's own wait backs off to 100 ms, and would miss the short gaps that an import leaves: `_begin` retries.
    connection.execute("PRAGMA busy_timeout = 1")


class SqliteTransaction(Transaction):
    IN_LIST = "IN (SELECT value FROM json_each(?))"

    def _begin(self, writing: bool) -> Sequence[Any]:
        deadline = time.monotonic() + LOCK_WAIT_SECONDS
        while True:
            try:
                self.run("BEGIN IMMEDIATE" if writing else "BEGIN")
                row: Sequence[Any] = self.rows(SELECT_STATE)[0]
                return row
            except sqlite3.OperationalError as error:
                if not error.sqlite_errorname.startswith("SQLITE_BUSY") or time.monotonic() > deadline:
                    raise
                self._driver.rollback()
                time.sleep(0.0002)

    def _cursor(self, sql: str, parameters: Sequence[object]) -> Any:
        return self._driver.execute(sql, parameters)

    def as_list(self, values: Sequence[str] | Sequence[int]) -> object:
        return orjson.dumps(values).decode()

    def batches(self, sql: str, *parameters: object, size: int = 10_000) -> Iterator[list[Any]]:
        cursor = self._cursor(sql, parameters)
        while batch := cursor.fetchmany(size):
            yield batch

    def insert(self, table: Table, columns: Columns, on_conflict: str = "", **constants: object) -> int:
        names = [*columns, *constants]
        sql = f"INSERT INTO {table.name} ({', '.join(names)}) VALUES ({', '.join('?' * len(names))}) {on_conflict}"
        values = [column.tolist() if isinstance(column, np.ndarray) else column for column in columns.values()]
        # sqlite3 binds an int at once, but looks for an adapter for every bool.
        same = [repeat(int(value) if isinstance(value, bool) else value) for value in constants.values()]
        return max(0, int(self._driver.executemany(sql, zip(*values, *same, strict=False)).rowcount))

    def shared_time(self) -> int:
        return clock.now()
