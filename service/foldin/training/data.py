"""The feedback as training reads it: whole from the machine's snapshot, or streamed into shards for a cluster.

Items stand in the order of their ids and users in that of their digests, so that the same feedback gives the same
model in whatever order it arrived, and on either path.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from foldin.memory.active_model import rows_by_key
from foldin.memory.content import record_of
from foldin.memory.event_types import EventTypes
from foldin.memory.pairs import USERS, Pair, Pairs, to_history, updates_from
from foldin.memory.snapshot import EMPTY, Snapshot, Snapshots, digested_users
from foldin.runtime.cache import scratch_folder
from foldin.settings import Settings
from foldin.store import changes, items
from foldin.store.connection import Database, Transaction
from foldin.store.ids import Keys, item_keys_by_id
from foldin_core.arrays import Rows
from foldin_core.cluster import ShardedHistories
from foldin_core.data import Histories, Interactions
from foldin_core.errors import TrainingError
from foldin_core.serving import SparseRows, item_terms
from foldin_core.settings import TrainingSettings

_ROWS_PER_READ = 100_000
_ITEMS_PER_READ = 10_000


class TrainingData(NamedTuple):
    feedback: Histories
    item_keys: Keys
    """The key of each item row."""
    changed_rows: int


@contextmanager
def training_data(database: Database, settings: Settings, training: TrainingSettings) -> Iterator[TrainingData]:
    if not (settings.dask_scheduler and training.runs_in_blocks):
        snapshot = Snapshots(database, settings).current()
        yield TrainingData(*load_interactions(database, snapshot), snapshot.changed_rows)
        return
    try:
        from foldin_core.cluster.workers import connect
    except ImportError as error:
        advice = "Install foldin[dask], or unset it."
        raise TrainingError(f"FOLDIN_DASK_SCHEDULER is set, but Dask cannot be imported ({error}). {advice}") from error
    with connect(settings.dask_scheduler) as workers, scratch_folder(settings) as folder:
        with database.read() as tx:
            item_keys = item_keys_by_id(tx)
            feedback = ShardedHistories(_stream(tx, item_keys), len(item_keys), workers, folder)
        yield TrainingData(feedback, item_keys[feedback.kept_items], tx.state.changed_rows)


def load_interactions(database: Database, snapshot: Snapshot) -> tuple[Interactions, Keys]:
    """The training data and the key of each item row."""
    with database.read() as tx:
        item_keys = item_keys_by_id(tx)
    item_keys = item_keys[np.isin(item_keys, np.flatnonzero(snapshot.tallies[:, USERS]))]
    users = rows_by_key(snapshot.user_keys, len(snapshot.offsets))[snapshot.users()]
    item_rows = rows_by_key(item_keys, len(snapshot.tallies) + 1)
    return _arranged(users, snapshot.pairs, item_rows, (len(snapshot.user_keys), len(item_keys))), item_keys


def read_terms(tx: Transaction, item_keys: Keys) -> SparseRows:
    """A row for each of the keys."""
    batches = (
        item_keys[first : first + _ITEMS_PER_READ].tolist() for first in range(0, len(item_keys), _ITEMS_PER_READ)
    )
    return item_terms(record_of(row) for keys in batches for row in items.find_rows(tx, keys))


def _stream(tx: Transaction, item_keys: Keys) -> Iterator[Interactions]:
    """All users, a few at a time. Digests shuffle them, so equal numbers of users have about equal numbers of rows."""
    weights = EventTypes(tx).weights
    item_rows = rows_by_key(item_keys, tx.state.last_item_key + 1)
    everyone = digested_users(tx)
    user_keys = everyone["key"][np.argsort(everyone["digest"], kind="stable")]
    user_rows = rows_by_key(user_keys, tx.state.last_user_key + 1)
    step = 1 + _ROWS_PER_READ * len(user_keys) // max(tx.state.changed_rows, 1)
    for first in range(0, len(user_keys), step):
        keys = user_keys[first : first + step]
        users, pairs = EMPTY.updated_pairs(updates_from(*changes.feedback_of(tx, keys.tolist()), weights), [], [])
        yield _arranged(user_rows[users] - first, pairs, item_rows, (len(keys), len(item_keys)))


def _arranged(users: Rows, pairs: Pairs, item_rows: Rows, shape: tuple[int, int]) -> Interactions:
    """The evidence on items that have a row, and only the users who have some."""
    usable = Pair.of(pairs).is_evidence & (item_rows[pairs["item"]] >= 0)
    if not usable.all():
        users, pairs = users[usable], pairs.compress(usable)
    data = Interactions.from_rows(users, to_history(pairs, item_rows), shape)
    return replace(data, offsets=np.unique(data.offsets))
