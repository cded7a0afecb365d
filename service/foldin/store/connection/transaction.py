"""A transaction, and the change sequence that it takes part in."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Mapping, Sequence
from typing import Any, ClassVar, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import Connection, CursorResult, Executable, Table

from foldin import clock
from foldin.store.tables import State

Topic = Literal[
    "ratings", "events", "items", "bulk", "import", "tombstones", "erasure", "keys", "weights", "model", "placements"
]
Mode = Literal["reading", "writing", "counting"]
"""Counting writes only what is counted of lists. It takes no sequence number, and leaves the state row alone."""
Columns = Mapping[str, Sequence[Any] | NDArray[Any]]
Batches = Generator[list[Any], None, None]

SELECT_STATE = f"SELECT {', '.join(State._fields)} FROM state"
_UPDATE_STATE = f"UPDATE state SET {', '.join(f'{name} = ?' for name in State._fields)}"
LOCK_WAIT_SECONDS = 10
STEP_ROWS = 5000


class Step(NamedTuple):
    """What one transaction did of a write that may be too long for one."""

    accepted: int
    rest: "Callable[[Transaction], Step] | None" = None


def first_rows(table: Table, condition: str) -> str:
    """SQL, from its FROM on, for the first `STEP_ROWS` rows that meet a condition on the start of the primary key."""
    key = ", ".join(table.primary_key.columns.keys())
    return f"FROM {table.name} WHERE {condition} ORDER BY {key} LIMIT {STEP_ROWS}"


class Transaction(ABC):
    """One consistent view of the database; for a writer, also the right to the next sequence number.

    `execute` takes SQLAlchemy statements. The other methods take SQL with ``?`` parameters straight to the driver,
    for the few statements that run on every write: there SQLAlchemy's own work would cost more than the database's.
    """

    IN_LIST: ClassVar[str]
    """SQL that tests membership of one parameter made by `as_list`."""
    server = ""
    """Tells one run of a database server from another, where a pooler keeps the connection open across them."""

    def __init__(self, connection: Connection, mode: Mode) -> None:
        self.connection = connection
        self._driver: Any = connection.connection.driver_connection
        self.state = self._saved = State._make(self._begin(mode))
        self.seq = self.state.seq + 1

    def execute(self, statement: Executable) -> CursorResult[Any]:
        return self.connection.execute(statement)

    def rows(self, sql: str, *parameters: object) -> list[Any]:
        rows: list[Any] = self._cursor(sql, parameters).fetchall()
        return rows

    def run(self, sql: str, *parameters: object) -> int:
        """Return the number of rows changed."""
        return int(self._cursor(sql, parameters).rowcount)

    def array(self, dtype: np.dtype[Any], sql: str, *parameters: object) -> NDArray[Any]:
        """The result as a structured array, without holding all of it as Python objects."""
        parts = [np.array(batch, dtype) for batch in self.batches(sql, *parameters)]
        return np.concatenate(parts) if parts else np.empty(0, dtype)

    def delete_some(self, table: Table, condition: str, *parameters: object) -> int:
        """Delete the `first_rows`."""
        key = ", ".join(table.primary_key.columns.keys())
        return self.run(
            f"DELETE FROM {table.name} WHERE ({key}) IN (SELECT {key} {first_rows(table, condition)})", *parameters
        )

    def update_state(self, **fields: Any) -> None:
        self.state = self.state._replace(**fields)

    def announce(self, topic: Topic, rows: int = 0) -> None:
        """Take the next sequence number, so that every process hears of a change to ``topic``."""
        self.update_state(
            **{f"{topic}_seq": self.seq},
            seq=self.seq,
            changed_rows=self.state.changed_rows + rows,
            posted_rows=self.state.posted_rows + (0 if topic == "bulk" else rows),
        )

    def arrival_times(self, count: int) -> range:
        """The present as ``count`` distinct times, each later than any given out before."""
        first = max(clock.now(), self.state.clock + 1)
        self.update_state(clock=first + count - 1)
        return range(first, first + count)

    def commit(self) -> None:
        if self.state != self._saved:
            self.run(_UPDATE_STATE, *self.state)
        self.run("COMMIT")

    @abstractmethod
    def _begin(self, mode: Mode) -> Sequence[Any]:
        """Begin, with the mode's lock, and return the state row."""

    @abstractmethod
    def hold_off_counting(self) -> None:
        """In a writing transaction, until it ends."""

    @abstractmethod
    def _cursor(self, sql: str, parameters: Sequence[object]) -> Any: ...

    @abstractmethod
    def as_list(self, values: Sequence[str] | Sequence[int]) -> object: ...

    @abstractmethod
    def batches(self, sql: str, *parameters: object, size: int = 10_000) -> Batches: ...

    @abstractmethod
    def insert(self, table: Table, columns: Columns, on_conflict: str = "", **constants: object) -> int:
        """Insert equally long ``columns``, with ``constants`` in every row, and return the number of rows changed."""

    @abstractmethod
    def shared_time(self) -> int:
        """The time by a clock that all processes on this database share, for leases."""
