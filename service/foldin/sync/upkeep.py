"""The work that a server does in the background to keep memory current and the database tidy."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress

from foldin import clock
from foldin.errors import FoldinError
from foldin.memory.active_model import load_active
from foldin.memory.feedback import Feedback
from foldin.memory.kernels import get_kernels_ready
from foldin.memory.snapshot import Snapshots, refresh_cached_snapshot
from foldin.results.counter import ListCounter, follow_impressions
from foldin.runtime import metrics
from foldin.runtime.cache import sweep_scratch
from foldin.runtime.child import Abandoned, run_in_child
from foldin.runtime.logs import log
from foldin.settings import Settings
from foldin.store import counts, removal
from foldin.store.connection import CHUNK_SECONDS, Database, let_others_write
from foldin.sync.writer import Writer

_TICK_SECONDS = 0.5
_RECENT_ROWS = 100_000
"""Recent pairs cost ten times the memory of a snapshot's, so past this number or a hundredth of all they join one."""
_ROWS_FOR_A_THREAD, _PAIRS_FOR_A_THREAD = 20_000, 500_000
_REST_DURING_IMPORT = 30.0
_REST_PER_SNAPSHOT = 8
_REST_PER_TRENDS = 15
_REST_AFTER_TIDYING, _REST_AFTER_PRUNING = 3.0, 600.0


class Upkeep:
    def __init__(self, settings: Settings, writer: Writer, counter: ListCounter) -> None:
        self._settings, self._writer, self._counter = settings, writer, counter
        self._snapshot_rested_at = self._import_seen_at = self._tidy_rested_at = time.monotonic()
        self._trends_rested_at = self._pruning_rested_at = 0.0
        self._tidied: tuple[Database, int] | None = None  # the last process may have been killed before it was done
        self._stopping = False

    async def run(self) -> None:
        chores = (self._load_model, self._renew_snapshot, self._fold_new_items, self._follow_trends)
        await asyncio.to_thread(sweep_scratch, self._settings)
        await asyncio.gather(*map(self._repeat, (*chores, self._share_counts, self._tidy, self._publish_metrics)))

    def stop(self) -> None:
        self._stopping = True
        self._writer.wake_watchers()

    async def _repeat(self, chore: Callable[[], Awaitable[None]]) -> None:
        wake, last_failure = asyncio.Event(), ""
        self._writer.watchers.append(wake)
        while not self._stopping:
            try:
                await chore()
                last_failure = ""
            except Abandoned:
                return
            except Exception as error:
                if str(error) != last_failure:
                    expected = isinstance(error, FoldinError | OSError)
                    log.error(
                        "will try again", chore=chore.__name__.strip("_"), cause=str(error), exc_info=not expected
                    )
                last_failure = str(error)
            with suppress(TimeoutError):
                await asyncio.wait_for(wake.wait(), _TICK_SECONDS)
            wake.clear()

    async def _load_model(self) -> None:
        memory = self._writer.memory
        if memory.state.active_version != (memory.model_version or 0):
            await asyncio.to_thread(get_kernels_ready)
            active = await asyncio.to_thread(load_active, memory.database, self._settings)
            await self._writer.catch_up()  # the catalogue must know every item of the model
            await memory.replace_model(active)
            self._writer.wake_watchers()
            log.info("serving a model", version=memory.model_version)

    async def _renew_snapshot(self) -> None:
        memory, start = self._writer.memory, time.monotonic()
        state, old = memory.state, memory.feedback.snapshot
        if state.importing_until <= clock.now():
            self._import_seen_at = start
        import_is_due = state.importing_until <= clock.now() or start >= self._import_seen_at + _REST_DURING_IMPORT
        is_full = memory.feedback.recent_rows > max(_RECENT_ROWS, len(old.pairs) // 100)
        wanted = is_full or state.erasure_seq > old.seq or (state.bulk_seq > old.seq and import_is_due)
        if not (state.import_seq > old.seq or (wanted and start >= self._snapshot_rested_at)):
            return
        large = state.changed_rows - old.changed_rows > _ROWS_FOR_A_THREAD or len(old.pairs) > _PAIRS_FOR_A_THREAD

        async def load() -> Feedback:
            feedback = await asyncio.to_thread(self._feedback_since, memory.database, state.seq, in_child=large)
            await self._writer.catch_up()  # the catalogue must know every item of the snapshot
            return feedback

        await memory.replace_feedback(load)
        self._writer.wake_watchers()  # for the new items, and in case another import has ended
        self._import_seen_at = time.monotonic()
        self._snapshot_rested_at = time.monotonic() + _REST_PER_SNAPSHOT * (time.monotonic() - start)

    def _feedback_since(self, database: Database, seq: int, *, in_child: bool) -> Feedback:
        """On a snapshot that holds every change up to ``seq``."""
        snapshots = Snapshots(database, self._settings)
        if in_child:
            run_in_child(refresh_cached_snapshot, self._settings, wanted=lambda _: not self._stopping)
            if (cached := snapshots.cached()).seq >= seq:  # unless the cache cannot be written
                return Feedback(cached)
        return Feedback(snapshots.current())

    async def _fold_new_items(self) -> None:
        start = time.monotonic()
        is_urgent = await self._writer.memory.fold_new_items()
        await asyncio.sleep(min(0.5 if is_urgent else 3.0, 4 * (time.monotonic() - start)))

    async def _follow_trends(self) -> None:
        start = time.monotonic()
        if start >= self._trends_rested_at:
            await self._writer.memory.follow_trends()
            self._trends_rested_at = start + max(1.0, _REST_PER_TRENDS * (time.monotonic() - start))

    async def _share_counts(self) -> None:
        memory = self._writer.memory
        if self._writer.available:
            await self._counter.flush(memory)
            await follow_impressions(memory)
            if time.monotonic() >= self._pruning_rested_at and not await asyncio.to_thread(_prune, memory.database):
                self._pruning_rested_at = time.monotonic() + _REST_AFTER_PRUNING

    async def _tidy(self) -> None:
        memory = self._writer.memory
        latest = memory.database, memory.state.tombstones_seq
        is_due = memory.state.tombstones_seq and latest != self._tidied and time.monotonic() >= self._tidy_rested_at
        if is_due and await asyncio.to_thread(self._purge, memory.database):
            self._tidied, self._tidy_rested_at = latest, time.monotonic() + _REST_AFTER_TIDYING

    def _purge(self, database: Database) -> bool:
        """Remove the feedback of removed users and items, and then the deleted bytes. Return whether that is done."""
        removal.finish_abandoned_removals(database, lambda: not self._stopping)
        with database.read() as tx:
            items, last_user = removal.unpurged_items(tx), tx.state.last_user_key
            removals = removal.any_open_removals(tx)
        users = range(100)
        while items and users.start <= last_user:
            if self._stopping:
                return False
            start = time.monotonic()
            with database.write() as tx:
                removal.purge_items(tx, items, users)
                last_user = tx.state.last_user_key
            pace = min(2.0, CHUNK_SECONDS / (time.monotonic() - start))
            users = range(users.stop, users.stop + max(1, int(len(users) * pace)))
            let_others_write()
        sweep_scratch(self._settings)
        return not removals and database.drop_overwritten_bytes()

    async def _publish_metrics(self) -> None:
        publish_gauges(self._writer)


def _prune(database: Database) -> bool:
    with database.count() as tx:
        return counts.prune(tx)


def publish_gauges(writer: Writer) -> None:
    active = writer.memory.active_model
    metrics.QUEUED_ROWS.set(writer.queued_rows)
    metrics.LAG_SECONDS.set(time.monotonic() - writer.level_at)
    metrics.MODEL_VERSION.set(writer.memory.model_version or 0)
    if active:
        metrics.MODEL_AGE.set((clock.now() - active.version.created_at) / clock.SECOND)
        holdout = active.version.report["holdout"] or {}
        for measure in ("ndcg", "popular_ndcg", "next_ndcg", "next_popular_ndcg", "rmse", "mean_rmse"):
            value = holdout.get(measure)
            metrics.MODEL_QUALITY.labels(measure).set(float("nan") if value is None else value)
