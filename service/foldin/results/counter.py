"""Lists and impressions are added up in memory and stored in batches, so a crash loses the last second's."""

import asyncio
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

from foldin import clock
from foldin.memory.impressions import MOST_IMPRESSIONS
from foldin.memory.memory import Memory
from foldin.results.list_ids import Origin, origin_of
from foldin.rules import IMPRESSION_DAYS
from foldin.runtime import metrics
from foldin.store import counts, removal
from foldin.store.connection import Database, Transaction
from foldin.store.counts import Impression
from foldin.store.ids import hash_of

LISTS, IMPRESSIONS, VISITOR_CLICKS = range(len(counts.MEASURES))
_METRIC_TYPES = "list", "impression", "click"
_MOST_WAITING = 500_000
"""Of participants and of impressions, as during an outage."""
_SLICE = 2000


@dataclass
class _Batch:
    seq: int
    """Users who are removed after this change may be in it."""
    counts: defaultdict[tuple[int, int, int], list[int]] = field(default_factory=lambda: defaultdict(lambda: [0, 0, 0]))
    participants: dict[tuple[int, int, int], int] = field(default_factory=dict)
    impressions: dict[tuple[int, int], Impression] = field(default_factory=dict)

    def store(self, tx: Transaction) -> None:
        counts.add_counts(tx, self.counts)
        counts.add_participants(tx, ((*key, at) for key, at in self.participants.items()))
        counts.add_impressions(tx, self.impressions.values())
        for stone in removal.tombstones_after(tx, self.seq):
            if stone.kind == "users":
                counts.remove_user(tx, hash_of(stone.digest), stone.account_hash, stone.at)


class ListCounter:
    def __init__(self, seq: int) -> None:
        self._batch, self._sealed = _Batch(seq), list[_Batch]()
        self._stored: set[tuple[int, int, int]] = set()
        """Participants who need not be stored again, for as long as nobody is removed."""
        self._stored_for = (0, 0)
        self._flushing = asyncio.Lock()

    def count(self, origin: Origin, measure: int, at: int) -> None:
        self._batch.counts[origin.comparison, origin.variant, at // clock.DAY][measure] += 1

    def count_list(self, memory: Memory, origin: Origin, user_hash: int | None) -> None:
        self.count(origin, LISTS, origin.at)
        if origin.comparison and user_hash is not None:
            if self._stored_for != (id(memory), memory.state.tombstones_seq) or len(self._stored) > _MOST_WAITING:
                self._stored_for, self._stored = (id(memory), memory.state.tombstones_seq), set()
            key = origin.comparison, user_hash, origin.variant
            if key not in self._stored and len(self._batch.participants) < _MOST_WAITING:
                self._stored.add(key)
                self._batch.participants[key] = origin.at

    def count_impressions(self, memory: Memory, rows: Iterable[tuple[Impression, str | None]]) -> None:
        """Each with its honoured list id, if it has one."""
        waiting, oldest = self._batch.impressions, clock.now() - IMPRESSION_DAYS * clock.DAY
        for row, list_id in rows:
            if list_id:
                self.count(origin_of(list_id), IMPRESSIONS, row.at)
            if row.item_key and row.at > oldest and len(waiting) < _MOST_WAITING:
                memory.impressions.put([row], add=True)
                before = waiting.get(row[:2], row._replace(shown=0))
                waiting[row[:2]] = row._replace(shown=before.shown + row.shown, at=max(before.at, row.at))

    async def flush(self, memory: Memory) -> None:
        """Store all that has been counted. What cannot be stored waits for the next time."""
        async with self._flushing:
            await self._store_sealed(memory)
            batch, self._batch = self._batch, _Batch(memory.state.seq)
            self._sealed += [batch] if batch.counts or batch.impressions else []
            await self._store_sealed(memory)

    async def _store_sealed(self, memory: Memory) -> None:
        while self._sealed:
            await asyncio.to_thread(_store, memory.database, self._sealed[0])
            for (comparison, variant, _), numbers in self._sealed.pop(0).counts.items():
                for kind, number in zip(_METRIC_TYPES, numbers, strict=True):
                    metrics.COUNTED.labels(*memory.placements.labels(comparison, variant), kind).inc(number)


def _store(database: Database, batch: _Batch) -> None:
    with database.count() as tx:
        batch.store(tx)


def note_feedback(memory: Memory, kinds: Iterable[tuple[str, str]]) -> None:
    """For the metrics: each stored rating's or event's honoured list id, and its type."""
    for list_id, kind in kinds:
        metrics.COUNTED.labels(*memory.placements.labels(*origin_of(list_id)[:2]), kind).inc()


async def follow_impressions(memory: Memory) -> None:
    """Take in those that any process has stored."""

    def read() -> tuple[list[Impression], int]:
        with memory.database.read() as tx:
            return counts.impressions_after(tx, memory.impressions.read_until, MOST_IMPRESSIONS)

    rows, until = await asyncio.to_thread(read)
    for start in range(0, len(rows), _SLICE):
        memory.impressions.put(rows[start : start + _SLICE])
        await asyncio.sleep(0)
    memory.impressions.read_until = until
