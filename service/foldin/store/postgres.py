"""What is particular to Postgres."""

import struct
from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any

import numpy as np
import psycopg
from numpy.typing import NDArray
from sqlalchemy import Table
from sqlalchemy.dialects import postgresql

from foldin.store.transaction import LOCK_WAIT_SECONDS, SELECT_STATE, Columns, Transaction

# Without these a connection to a machine that vanished would hang for a quarter of an hour.
CONNECT_ARGUMENTS = {"connect_timeout": 5, "keepalives_idle": 10, "keepalives_interval": 2, "tcp_user_timeout": 15_000}

OUTAGES = (psycopg.OperationalError, psycopg.InterfaceError, psycopg.errors.ReadOnlySqlTransaction)

_BINARY = {"INTEGER": (23, ">i4"), "BIGINT": (20, ">i8"), "DOUBLE PRECISION": (701, ">f8")}


def prepare_connection(connection: psycopg.Connection[Any], _record: object) -> None:
    # Every statement is a look-up by key. A plan that scans looks cheap while a table is new, and would be kept.
    connection.execute(
        f"SET lock_timeout = '{LOCK_WAIT_SECONDS}s'; SET jit = off; SET client_encoding = 'UTF8';"
        "SET enable_seqscan = off; SET enable_hashjoin = off; SET enable_mergejoin = off;"
        "SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off'"
    )
    connection.commit()
    connection.adapters.register_dumper(_PackedArray, _PackedArrayDumper)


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
def _sql_types(table: Table) -> dict[str, str]:
    dialect = postgresql.dialect()  # type: ignore[no-untyped-call]
    return {column.name: column.type.compile(dialect) for column in table.columns}


class PostgresTransaction(Transaction):
    IN_LIST = "= ANY(?)"

    def _begin(self, writing: bool) -> Sequence[Any]:
        # A writer that is cut off in mid-transaction must not keep the lock from the others.
        cursor = self._driver.execute(
            "BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL idle_in_transaction_session_timeout = '30s';"
            f"{SELECT_STATE} FOR UPDATE"
            if writing
            else f"BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; {SELECT_STATE}",
            prepare=False,
        )
        row: Sequence[Any] = cursor.set_result(-1).fetchone()
        return row

    def _cursor(self, sql: str, parameters: Sequence[object]) -> Any:
        return self._driver.execute(sql.replace("?", "%s"), parameters, binary=True)

    def as_list(self, values: Sequence[str] | Sequence[int]) -> object:
        return list(values)

    def batches(self, sql: str, *parameters: object, size: int = 10_000) -> Iterator[list[Any]]:
        with self._driver.cursor(f"rows_{id(parameters)}", binary=True) as cursor:
            cursor.execute(sql.replace("?", "%s"), parameters)
            while batch := cursor.fetchmany(size):
                yield batch

    def insert(self, table: Table, columns: Columns, on_conflict: str = "", **constants: object) -> int:
        types = _sql_types(table)
        selected = ", ".join(["*", *(f"?::{types[name]}" for name in constants)])
        arrays = ", ".join(f"?::{types[name]}[]" for name in columns)
        names = ", ".join([*columns, *constants])
        values = [
            _PackedArray.of(np.asarray(column), types[name]) if types[name] in _BINARY else list(column)
            for name, column in columns.items()
        ]
        sql = f"INSERT INTO {table.name} ({names}) SELECT {selected} FROM unnest({arrays}) {on_conflict}"
        return self.run(sql, *constants.values(), *values)

    def shared_time(self) -> int:
        return int(self.rows("SELECT (extract(epoch FROM clock_timestamp()) * 1e6)::bigint")[0][0])
