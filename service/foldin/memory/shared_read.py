"""Reading every rating, which is the slow part of making a snapshot from nothing."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from typing import Any

import numpy as np
from numpy.typing import NDArray

from foldin.runtime.child import ChildFailed, Report, run_in_child
from foldin.settings import Settings
from foldin.store import changes
from foldin.store.connection.branches import descends_from
from foldin.store.connection.database import Database
from foldin.store.connection.transaction import Transaction
from foldin.store.tables import State
from foldin_core.data.threads import available_cores

_ROWS_PER_PROCESS = 2_000_000
_MOST_PROCESSES = 8
_STRIPES = 128


def read_all_ratings(tx: Transaction, settings: Settings) -> NDArray[Any]:
    """The time goes into making Python's rows, so a large table is shared out among processes, by stripes of users."""
    count = min(1 + tx.state.changed_rows // _ROWS_PER_PROCESS, settings.threads or available_cores(), _MOST_PROCESSES)
    # Early users have the most ratings, so every process gets some of those.
    width = 1 + tx.state.last_user_key // (1 + _STRIPES * (count - 1))
    stripes = [range(first, first + width) for first in range(0, tx.state.last_user_key + 1, width)]
    own, *others = (stripes[first::count] for first in range(count))

    def in_child(users: list[range]) -> NDArray[Any] | None:
        try:
            return run_in_child(_read_if_unchanged, settings, tx.state, users, wanted=lambda _: True, polite=False)
        except ChildFailed:
            return None

    with ThreadPoolExecutor(_MOST_PROCESSES) as pool:
        helped = pool.map(in_child, others)
        parts = [changes.ratings_of(tx, own)]
        for users, rows in zip(others, helped, strict=True):
            parts.append(changes.ratings_of(tx, users) if rows is None else rows)
    return np.concatenate(parts) if others else parts[0]


def _read_if_unchanged(settings: Settings, wanted: State, users: list[range], _report: Report) -> NDArray[Any] | None:
    """None if this process cannot have the same view of the ratings as its parent."""
    with closing(Database(settings)) as database, database.read() as tx:
        state = tx.state
        unchanged = max(state.ratings_seq, state.bulk_seq, state.tombstones_seq) <= wanted.seq
        return changes.ratings_of(tx, users) if unchanged and descends_from(tx, wanted) else None
