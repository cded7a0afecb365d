"""What is particular to SQLite."""

import fcntl
import os
import sqlite3
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from itertools import repeat
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import orjson
import sqlalchemy as sa

from foldin import clock
from foldin.store.connection.transaction import LOCK_WAIT_SECONDS, SELECT_STATE, Batches, Columns, Mode, Transaction

T = TypeVar("T")


class Sqlite:
    kind = "sqlite"
    outages = (sqlite3.OperationalError,)

    def __init__(self, file: Path | str) -> None:
        self._url = sa.URL.create("sqlite", database=str(Path(file).absolute()))
        self._lock_file = f"{Path(file).resolve()}-lock"
        self.description = f"sqlite:///{self._url.database}"
        self.transaction = SqliteTransaction

    def engine(self, **options: Any) -> sa.Engine:
        engine = sa.create_engine(self._url, connect_args={"timeout": LOCK_WAIT_SECONDS}, **options)
        sa.event.listen(engine, "connect", _prepare_connection)
        return engine

    @contextmanager
    def write_turn(self) -> Iterator[None]:
        """Held by every writer and every checkpoint, in all processes.

        From 3.7.0 to 3.51.2, SQLite can lose commits if a checkpoint begins while another connection restarts the log
        (its "WAL-reset bug"). Its own write lock does not prevent that: a commit lets go of it before checkpointing.
        """
        try:
            lock = os.open(self._lock_file, os.O_RDONLY | os.O_CREAT, 0o644)
        except OSError as error:
            raise sqlite3.OperationalError(error) from None
        try:
            _when_unlocked(lambda: fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB))
            yield
        finally:
            os.close(lock)


def _when_unlocked(attempt: Callable[[], T]) -> T:
    """SQLite's own wait backs off to 100 ms, and would miss the short gaps that an import leaves."""
    deadline = time.monotonic() + LOCK_WAIT_SECONDS
    while time.monotonic() < deadline:
        try:
            return attempt()
        except (BlockingIOError, sqlite3.OperationalError) as error:
            if not getattr(error, "sqlite_errorname", "SQLITE_BUSY").startswith("SQLITE_BUSY"):
                raise
        time.sleep(0.0002)
    raise sqlite3.OperationalError("database is locked")


def _prepare_connection(connection: sqlite3.Connection, _record: object) -> None:
    connection.execute("PRAGMA journal_mode = WAL")
    connection.execute("PRAGMA synchronous = FULL")
    connection.execute("PRAGMA fullfsync = ON")  # on macOS a plain fsync stops at the drive's cache
    connection.execute("PRAGMA secure_delete = ON")  # an erased user's bytes are overwritten
    connection.execute("PRAGMA cache_size = -32768")
    connection.execute("PRAGMA journal_size_limit = 67108864")
    # A commit that finds this many pages in the log stops to copy them.
    connection.execute("PRAGMA wal_autocheckpoint = 4000")
    # A checkpoint must not wait for a long reader while writers wait for it. `_begin` does its own waiting.
    connection.execute("PRAGMA busy_timeout = 1")


class SqliteTransaction(Transaction):
    IN_LIST = "IN (SELECT value FROM json_each(?))"

    def _begin(self, mode: Mode) -> Sequence[Any]:
        _when_unlocked(lambda: self.run("BEGIN" if mode == "reading" else "BEGIN IMMEDIATE"))
        return tuple(_when_unlocked(lambda: self.rows(SELECT_STATE))[0])

    def hold_off_counting(self) -> None:
        """SQLite has one writer at a time."""

    def _cursor(self, sql: str, parameters: Sequence[object]) -> Any:
        return self._driver.execute(sql, parameters)

    def as_list(self, values: Sequence[str] | Sequence[int]) -> object:
        return orjson.dumps(values).decode()

    def batches(self, sql: str, *parameters: object, size: int = 10_000) -> Batches:
        with closing(self._cursor(sql, parameters)) as cursor:  # an open one keeps its view past a rollback
            while batch := cursor.fetchmany(size):
                yield batch

    def insert(self, table: sa.Table, columns: Columns, on_conflict: str = "", **constants: object) -> int:
        names = [*columns, *constants]
        sql = f"INSERT INTO {table.name} ({', '.join(names)}) VALUES ({', '.join('?' * len(names))}) {on_conflict}"
        values = [column.tolist() if isinstance(column, np.ndarray) else column for column in columns.values()]
        # sqlite3 binds an int at once, but looks for an adapter for every bool.
        same = [repeat(int(value) if isinstance(value, bool) else value) for value in constants.values()]
        return max(0, int(self._driver.executemany(sql, zip(*values, *same, strict=False)).rowcount))

    def shared_time(self) -> int:
        return clock.now()
