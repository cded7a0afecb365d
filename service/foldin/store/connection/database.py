"""Connections to SQLite or Postgres."""

import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from typing import TYPE_CHECKING

import sqlalchemy as sa
from sqlalchemy import exc

from foldin.errors import FoldinError
from foldin.settings import Settings
from foldin.store.connection.branches import HistoryForked, Position, begin_branch, descends_from
from foldin.store.connection.transaction import Mode, Transaction

if TYPE_CHECKING:
    from foldin.store.connection.postgres import Postgres
    from foldin.store.connection.sqlite import Sqlite

CHUNK_SECONDS = 0.05
"""Long writes commit about this often."""
CHUNK_PAUSE_SECONDS = 0.003
"""Between the chunks of a long write: long enough that a waiting writer gets the lock."""


def let_others_write() -> None:
    time.sleep(CHUNK_PAUSE_SECONDS)


def unavailable(cause: str) -> FoldinError:
    detail = f"The database is unavailable ({cause}). Try again."
    return FoldinError("database_unavailable", detail, headers={"Retry-After": "1"})


class Database:
    """It follows one history: once the database has lost a change that was seen here, it raises `HistoryForked`."""

    def __init__(self, settings: Settings, position: Position | None = None) -> None:
        self._backend = backend = _backend(settings)
        self.kind, self.description = backend.kind, backend.description
        self.position = position or Position()
        # Transactions are begun by hand, because reading and writing begin differently.
        self._engine = backend.engine(isolation_level="AUTOCOMMIT", max_overflow=40, hide_parameters=True)
        self._outages: tuple[type[Exception], ...] = (*backend.outages, exc.OperationalError, exc.TimeoutError)

    @contextmanager
    def connect(self, *, writing: bool = False) -> Iterator[sa.Connection]:
        """A connection on which an outage (down, locked, full) raises ``database_unavailable``."""
        try:
            with self._backend.write_turn() if writing else nullcontext(), self._checkout() as connection:
                try:
                    yield connection
                except self._outages:
                    connection.invalidate()  # a new one may reach another server, as after a failover
                    raise
                except BaseException:
                    self._abandon(connection)
                    raise
        except self._outages as error:
            raise unavailable(str(getattr(error, "orig", error)).strip().partition("\n")[0]) from None

    def read(self) -> AbstractContextManager[Transaction]:
        return self._transact("reading")

    def write(self) -> AbstractContextManager[Transaction]:
        """Hold the write lock. When the block ends without an error, its changes are durable."""
        return self._transact("writing")

    def count(self) -> AbstractContextManager[Transaction]:
        """For what is counted of lists. One runs at a time, but on Postgres no write of feedback waits for it."""
        return self._transact("counting")

    def drop_overwritten_bytes(self) -> bool:
        """Empty SQLite's log, which still holds what was deleted. False if a reader was in the way."""
        if self.kind != "sqlite":
            return True
        with self.connect(writing=True) as connection:
            return not connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").one()[0]

    def close(self) -> None:
        self._engine.dispose()

    @contextmanager
    def _transact(self, mode: Mode) -> Iterator[Transaction]:
        with self.connect(writing=mode != "reading") as connection:
            seen = self.position.state  # before the transaction begins, or another thread may have seen further
            tx = self._backend.transaction(connection, mode)
            if seen and not descends_from(tx, seen):
                raise HistoryForked
            self.position.advance(tx.state)
            yield tx
            changed = tx.state.seq == tx.seq
            if changed and connection.info.get("changed_on") != tx.server:
                begin_branch(tx)
            tx.commit()
            if changed:
                connection.info["changed_on"] = tx.server
                self.position.advance(tx.state)

    def _checkout(self) -> AbstractContextManager[sa.Connection]:
        return self._engine.connect()

    def _abandon(self, connection: sa.Connection) -> None:
        if not connection.invalidated:
            with suppress(*self._outages):
                connection.connection.rollback()
                return
            connection.invalidate()


class SingleConnection(Database):
    """For one thread that runs transaction after transaction, and is spared the pool's work and its ping each time."""

    _connection: sa.Connection | None = None

    def close(self) -> None:
        if self._connection:
            self._connection.close()
            self._connection = None
        super().close()

    def _checkout(self) -> AbstractContextManager[sa.Connection]:
        if self._connection is None or self._connection.invalidated:
            self.close()
            self._connection = self._engine.connect()
        return nullcontext(self._connection)


def _backend(settings: Settings) -> "Sqlite | Postgres":
    url = settings.database_url.get_secret_value() if settings.database_url else None
    with suppress(ValueError, exc.ArgumentError):
        if url and not url.startswith("sqlite"):
            from foldin.store.connection.postgres import Postgres

            return Postgres(url)
        from foldin.store.connection.sqlite import Sqlite

        file = sa.make_url(url).database if url else settings.sqlite_file
        if file and file != ":memory:":
            return Sqlite(file)
    raise FoldinError(  # without the cause, which may repeat a password
        "invalid_settings",
        "FOLDIN_DATABASE_URL: write postgresql://user:password@host/database, with special characters "
        "percent-encoded, another connection string that psql takes, or sqlite:///path/to/file.db",
    )
