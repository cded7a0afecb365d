"""What is particular to Postgres."""

import re
import struct
import time
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from functools import cache
from typing import Any

import numpy as np
import psycopg
import sqlalchemy as sa
from numpy.typing import NDArray
from psycopg.abc import RV, PQGen
from sqlalchemy.dialects import postgresql

from foldin.store.connection.transaction import LOCK_WAIT_SECONDS, Batches, Columns, Mode, Transaction
from foldin.store.tables import State

_DEFAULT_PARAMETERS = {
    # Without these a connection to a machine that vanished would hang for a quarter of an hour.
    "connect_timeout": 5,
    "keepalives_idle": 10,
    "keepalives_interval": 2,
    "tcp_user_timeout": 15_000,
    "target_session_attrs": "read-write",  # of several hosts, the primary
}
_SILENT_SECONDS = 2
_BINARY = {"INTEGER": (23, ">i4"), "BIGINT": (20, ">i8"), "DOUBLE PRECISION": (701, ">f8")}

# Settings last for one transaction, because a pooler may run the next one in another session. Every statement is a
# look-up by key: a plan that scans looks cheap while a table is new, and would be kept.
_SETTINGS = (
    f"SET LOCAL lock_timeout = '{LOCK_WAIT_SECONDS}s'; SET LOCAL statement_timeout = 0; SET LOCAL jit = off;"
    "SET LOCAL enable_seqscan = off; SET LOCAL enable_hashjoin = off; SET LOCAL enable_mergejoin = off"
)
_SELECT_STATE = f"SELECT {', '.join(State._fields)}, pg_postmaster_start_time()::text FROM state"
# A writer that is cut off in mid-transaction must not keep the lock from the others.
_BEGIN = f"BEGIN ISOLATION LEVEL READ COMMITTED; {_SETTINGS}; SET LOCAL idle_in_transaction_session_timeout = '30s';"
_BEGIN_WRITING = (
    f"{_BEGIN}"
    "SELECT set_config('synchronous_commit', 'on', true) WHERE current_setting('synchronous_commit') = 'off';"
    f"{_SELECT_STATE} FOR UPDATE"
)
# An export idles while its client reads.
_BEGIN_READING = (
    f"BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; {_SETTINGS}; SET LOCAL idle_in_transaction_session_timeout = 0;"
    f"{_SELECT_STATE}"
)
_LOCK_COUNTS = f"SELECT pg_advisory_xact_lock({int.from_bytes(b'counts')})"
_BEGIN_BY_MODE = {
    "reading": _BEGIN_READING,
    "writing": _BEGIN_WRITING,
    "counting": f"{_BEGIN}{_LOCK_COUNTS};{_SELECT_STATE}",
}


class Postgres:
    kind = "postgresql"
    outages = (psycopg.OperationalError, psycopg.InterfaceError, psycopg.errors.ReadOnlySqlTransaction)

    def __init__(self, url: str) -> None:
        """Raises `ValueError` for what is no connection string."""
        given = _parsed(url)
        user, host, port, name = (str(given.get(part, "")) for part in ("user", "host", "port", "dbname"))
        if "@" in host[1:] + name or not re.fullmatch(r"[\d,]*", port):  # part of a password, which errors would repeat
            raise ValueError
        self._parameters = _DEFAULT_PARAMETERS | given | {"client_encoding": "UTF8"}
        self.description = f"postgresql://{user and user + '@'}{host}{port and ':' + port}/{name}"
        self.transaction = PostgresTransaction

    def engine(self, **options: Any) -> sa.Engine:
        return sa.create_engine("postgresql+psycopg://", creator=self._connect, pool_pre_ping=True, **options)

    def write_turn(self) -> AbstractContextManager[None]:
        return nullcontext()

    def _connect(self) -> "_Connection":
        connection = _Connection.open(self._parameters)
        connection.adapters.register_dumper(_PackedArray, _PackedArrayDumper)
        if connection.execute("SELECT pg_backend_pid()").fetchall() != [(connection.info.backend_pid,)]:
            connection.prepare_threshold = None  # behind a pooler, the next session may not know the statement
        return connection


def _parsed(url: str) -> dict[str, Any]:
    """SQLAlchemy forgives unescaped characters; libpq knows several hosts, socket folders and ``name=value`` pairs."""
    with suppress(sa.exc.ArgumentError, ValueError):
        parts = sa.make_url(url)
        if parts.get_backend_name() in ("postgres", "postgresql") and "%" not in (parts.host or ""):
            return dict(postgresql.psycopg.dialect().create_connect_args(parts)[1])  # type: ignore[no-untyped-call]
    try:
        return dict(psycopg.conninfo.conninfo_to_dict(url))
    except psycopg.Error as error:
        raise ValueError from error


class _Connection(psycopg.Connection[Any]):
    """Gives up on a server that is paused. Its machine still answers, so no timeout of the network would.

    A slow statement is silent too, so a second connection asks whether the server answers at all.
    """

    _parameters: dict[str, Any]
    _is_probe = False

    @classmethod
    def open(cls, parameters: dict[str, Any]) -> "_Connection":
        connection = cls.connect(autocommit=True, **parameters)
        connection._parameters = parameters
        return connection

    def wait(self, gen: PQGen[RV], *arguments: Any, **options: Any) -> RV:
        return super().wait(self._watched(gen), *arguments, **options)

    def _watched(self, steps: PQGen[RV]) -> PQGen[RV]:
        heard_at = time.monotonic()
        try:
            wanted = next(steps)
            while True:
                ready = yield wanted
                if ready or time.monotonic() - heard_at > _SILENT_SECONDS:
                    if not ready and (self._is_probe or not self._server_answers()):
                        self.close()
                        raise psycopg.errors.ConnectionTimeout("the server does not answer")
                    heard_at = time.monotonic()
                wanted = steps.send(ready)
        except StopIteration as end:
            result: RV = end.value
            return result

    def _server_answers(self) -> bool:
        same_server = {"host": self.info.host, "hostaddr": self.info.hostaddr, "port": self.info.port}
        try:
            with self.open(self._parameters | same_server | {"connect_timeout": 3}) as probe:
                probe._is_probe = True
                probe.execute("SELECT 1")
        except psycopg.OperationalError as error:  # a refusal, such as "too many clients", is an answer
            return not isinstance(error, psycopg.errors.ConnectionTimeout)
        return True


class _PackedArray(bytes):
    """A numeric array in Postgres's binary format, which NumPy writes far faster than the driver does."""

    @classmethod
    def of(cls, values: NDArray[Any], sql_type: str) -> "_PackedArray":
        oid, dtype = _BINARY[sql_type]
        cells = np.empty(len(values), [("size", ">i4"), ("value", dtype)])
        cells["size"], cells["value"] = np.dtype(dtype).itemsize, values
        return cls(struct.pack(">5i", 1, 0, oid, len(values), 1) + cells.tobytes())


class _PackedArrayDumper(psycopg.adapt.Dumper):
    format = psycopg.pq.Format.BINARY

    def dump(self, obj: bytes) -> bytes:
        return obj


@cache
def _sql_types(table: sa.Table) -> dict[str, str]:
    dialect = postgresql.dialect()  # type: ignore[no-untyped-call]
    return {column.name: column.type.compile(dialect) for column in table.columns}


class PostgresTransaction(Transaction):
    IN_LIST = "= ANY(?)"

    def _begin(self, mode: Mode) -> Sequence[Any]:
        cursor = self._driver.execute(_BEGIN_BY_MODE[mode], prepare=False)
        *state, self.server = cursor.set_result(-1).fetchone()
        return tuple(state)

    def hold_off_counting(self) -> None:
        self.run(_LOCK_COUNTS)

    def _cursor(self, sql: str, parameters: Sequence[object]) -> Any:
        return self._driver.execute(sql.replace("?", "%s"), parameters, binary=True)

    def as_list(self, values: Sequence[str] | Sequence[int]) -> object:
        return list(values)

    def batches(self, sql: str, *parameters: object, size: int = 10_000) -> Batches:
        with self._driver.cursor(f"rows_{id(parameters)}", binary=True) as cursor:
            cursor.execute(sql.replace("?", "%s"), parameters)
            while batch := cursor.fetchmany(size):
                yield batch

    def insert(self, table: sa.Table, columns: Columns, on_conflict: str = "", **constants: object) -> int:
        types = _sql_types(table)
        selected = ", ".join(["*", *(f"?::{types[name]}" for name in constants)])
        arrays = ", ".join(f"?::{types[name]}[]" for name in columns)
        names = ", ".join([*columns, *constants])
        values = [
            _PackedArray.of(np.asarray(column), types[name])
            if types[name] in _BINARY and np.asarray(column).dtype != object  # which holds NULLs
            else list(column)
            for name, column in columns.items()
        ]
        sql = f"INSERT INTO {table.name} ({names}) SELECT {selected} FROM unnest({arrays}) {on_conflict}"
        return self.run(sql, *constants.values(), *values)

    def shared_time(self) -> int:
        return int(self.rows("SELECT (extract(epoch FROM clock_timestamp()) * 1e6)::bigint")[0][0])
