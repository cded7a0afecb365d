"""Noticing that the database has gone back to an earlier state, as after a failover or a restore.

Sequence numbers and keys are then given out a second time, so they alone cannot tell the two histories apart. The
change sequence is therefore cut into branches with random ids. A connection begins one with its first change, and no
connection outlives a failover, so a reused number always lies on another branch.
"""

import secrets

from foldin.errors import FoldinError
from foldin.store.connection.transaction import Transaction
from foldin.store.tables import State


class HistoryForked(FoldinError):
    def __init__(self) -> None:
        detail = "The database has gone back to an earlier state, as after a failover or a restore. Try again."
        super().__init__("database_unavailable", detail, headers={"Retry-After": "1"})


class Position:
    """The latest state that some connections have seen."""

    def __init__(self) -> None:
        self.state: State | None = None

    def advance(self, state: State) -> None:
        if self.state is None or state.seq > self.state.seq:
            self.state = state


def descends_from(tx: Transaction, seen: State) -> bool:
    if tx.state.branch == seen.branch:
        return tx.state.seq >= seen.seq
    return bool(tx.rows("SELECT 1 FROM branches WHERE id = ? AND last_seq >= ?", seen.branch, seen.seq))


def begin_branch(tx: Transaction) -> None:
    """End the present branch before this transaction's change."""
    tx.run("INSERT INTO branches (id, last_seq) VALUES (?, ?)", tx.state.branch, tx.seq - 1)
    tx.update_state(branch=secrets.randbits(63))
