"""Connections to SQLite or Postgres."""

import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from pathlib import Path

import sqlalchemy as sa
from sqlalchemy import exc

from foldin.errors import FoldinError
from foldin.settings import Settings
from foldin.store.transaction import LOCK_WAIT_SECONDS, Transaction

CHUNK_SECONDS = 0.05
"""Long writes commit about this often."""


def let_others_write() -> None:
    """Pause between the chunks of a long write, for long enough that a waiting writer gets the lock."""
    time.sleep(0.003)


class Database:
    def __init__(self, settings: Settings) -> None:
        url = _url(settings)
        self.kind = url.get_backend_name()
        self.description = url.render_as_string(hide_password=True).partition("?")[0]
        self._transaction: type[Transaction]
        # Transactions are begun by hand, because reading and writing begin differently.
        options = {"isolation_level": "AUTOCOMMIT", "max_overflow": 40, "hide_parameters": True}
        if self.kind == "sqlite":
            from foldin.store import sqlite

            self._engine = sa.create_engine(url, connect_args={"timeout": LOCK_WAIT_SECONDS}, **options)
            sa.event.listen(self._engine, "connect", sqlite.prepare_connection)
            self._transaction, outages = sqlite.SqliteTransaction, sqlite.OUTAGES
        else:
            from foldin.store import postgres

            arguments = {name: value for name, value in postgres.CONNECT_ARGUMENTS.items() if name not in url.query}
            self._engine = sa.create_engine(url, connect_args=arguments, pool_pre_ping=True, **options)
            sa.event.listen(self._engine, "connect", postgres.prepare_connection, insert=True)
            self._transaction, outages = postgres.PostgresTransaction, postgres.OUTAGES
        self._outages: tuple[type[Exception], ...] = (*outages, exc.OperationalError, exc.TimeoutError)

    @contextmanager
    def connect(self) -> Iterator[sa.Connection]:
        """A connection on which an outage (down, locked, full) raises ``database_unavailable``."""
        try:
            with self._checkout() as connection:
                try:
                    yield connection
                except self._outages:
                    connection.invalidate()  # a new one may reach another server, as after a failover
                    raise
                except BaseException:
                    self._abandon(connection)
                    raise
        except self._outages as error:
            cause = str(getattr(error, "orig", error)).strip().partition("\n")[0]
            detail = f"The database is unavailable ({cause}). Try again."
            raise FoldinError("database_unavailable", detail, headers={"Retry-After": "1"}) from None

    def read(self) -> AbstractContextManager[Transaction]:
        return self._transact(writing=False)

    def write(self) -> AbstractContextManager[Transaction]:
        """Hold the write lock. When the block ends without an error, its changes are durable."""
        return self._transact(writing=True)

    def copy_log(self) -> None:
        """Bring SQLite's file up to date from its log, as far as that holds up nobody."""
        self._checkpoint("PASSIVE")

    def drop_overwritten_bytes(self) -> bool:
        """Empty SQLite's log, which still holds what was deleted. False if another connection was in the way."""
        return self._checkpoint("TRUNCATE")

    def close(self) -> None:
        self._engine.dispose()

    @contextmanager
    def _transact(self, *, writing: bool) -> Iterator[Transaction]:
        with self.connect() as connection:
            transaction = self._transaction(connection, writing=writing)
            yield transaction
            transaction.commit()

    def _checkpoint(self, mode: str) -> bool:
        if self.kind != "sqlite":
            return True
        with self.connect() as connection:
            return not connection.exec_driver_sql(f"PRAGMA wal_checkpoint({mode})").one()[0]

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


def _url(settings: Settings) -> sa.URL:
    if settings.database_url is None:
        return sa.URL.create("sqlite", database=str(settings.sqlite_file))
    with suppress(exc.ArgumentError, ValueError):
        url = sa.make_url(settings.database_url.get_secret_value())
        # An "@" left in the host is the tail of a password, which the driver's errors would repeat.
        if url.get_backend_name() in ("postgres", "postgresql") and "@" not in (url.host or ""):
            return url.set(drivername="postgresql+psycopg")
        if url.get_backend_name() == "sqlite" and url.database and url.database != ":memory:":
            return sa.URL.create("sqlite", database=str(Path(url.database).absolute()))
    raise FoldinError(
        "invalid_settings",
        "FOLDIN_DATABASE_URL: write postgresql://user:password@host/database, with special characters "
        "percent-encoded, or sqlite:///path/to/file.db",
    )
