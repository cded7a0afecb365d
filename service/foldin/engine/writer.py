"""The one writer of a process. It commits concurrent writes as a group, and keeps memory level with the database."""

import asyncio
import time
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import groupby
from typing import Any, TypeVar

from foldin.engine import metrics
from foldin.engine.changes import Changes, can_follow, read_changes
from foldin.engine.live import Live
from foldin.errors import FoldinError
from foldin.logs import log
from foldin.settings import Settings
from foldin.store.database import Database
from foldin.store.transaction import Transaction

T = TypeVar("T")
Row = TypeVar("Row")

_POLL_SECONDS = 0.04
_GROUP_ROWS = 10_000


@dataclass(slots=True)
class _Request:
    action: Callable[..., Any] | None
    """None only asks to catch up."""
    rows: Sequence[Any] | None
    """If given, neighbours with the same action are joined into one call of ``action(tx, rows)``."""
    size: int
    done: "asyncio.Future[tuple[Any, int]]"


class Writer:
    def __init__(self, database: Database, settings: Settings, live: Live) -> None:
        self.live = live
        self.queued_rows = 0
        self.level_at = time.monotonic()
        """When memory was last known to be level with the database."""
        self.available = True
        self.behind = asyncio.Event()
        """Set when an import, an erasure or a new model calls for work in the background."""
        self._database, self._settings = database, settings
        self._queue: deque[_Request] = deque()
        self._wake = asyncio.Event()
        self._thread = ThreadPoolExecutor(1, "writer")
        self._stopping = False

    async def post(self, action: Callable[[Transaction, Sequence[Row]], None], rows: Sequence[Row]) -> int:
        """Store rows durably, apply them to memory, and return the sequence number."""
        return (await self._submit(action, rows, len(rows)))[1] if rows else self.live.state.seq

    async def write(self, action: Callable[[Transaction], T], size: int = 1) -> tuple[T, int]:
        """The same for any action, with its result. It must raise a `FoldinError` only before it changes anything."""
        outcome: tuple[T, int] = await self._submit(action, None, size)
        return outcome

    async def catch_up(self) -> None:
        await self._submit(None, None, 1)

    def stop(self) -> None:
        """Make `run` return once the queue is empty."""
        self._stopping = True
        self._wake.set()

    async def run(self) -> None:
        loop = asyncio.get_running_loop()
        while self._queue or not self._stopping:
            if not self._queue:
                self._wake.clear()
                timer = loop.call_later(_POLL_SECONDS if self.available else 0.5, self._wake.set)
                await self._wake.wait()
                timer.cancel()
            group, size = [], 0
            while self._queue and size < _GROUP_ROWS:
                group.append(self._queue.popleft())
                size += group[-1].size
            await self._serve(group)
            self.queued_rows -= size
        self._thread.shutdown()

    def _submit(
        self, action: Callable[..., Any] | None, rows: Sequence[Any] | None, size: int
    ) -> "asyncio.Future[Any]":
        if self._stopping or (self.queued_rows and self.queued_rows + size > self._settings.max_queued_rows):
            detail = "More writes are waiting than the database can take. Nothing was stored; send this again shortly."
            raise FoldinError("overloaded", detail, headers={"Retry-After": "1"})
        request = _Request(action, rows, size, asyncio.get_running_loop().create_future())
        self._queue.append(request)
        self.queued_rows += size
        self._wake.set()
        return request.done

    async def _serve(self, group: list[_Request]) -> None:
        loop, start = asyncio.get_running_loop(), time.monotonic()
        try:
            results, changes = await loop.run_in_executor(self._thread, self._commit, group)
            if changes is None:
                log.info("loading everything afresh")
                self.live = await loop.run_in_executor(self._thread, Live, self._database, self._settings)
            else:
                await self._apply(changes)
        except FoldinError as outage:
            if self.available:
                log.error("cannot use the database; reads go on from memory", cause=outage.detail)
            self.available = False
            results = [FoldinError(outage.code, outage.detail, headers=outage.headers) for _ in group]
        except Exception as fault:
            if len(group) > 1:  # one request's fault must not fail the others
                for request in group:
                    await self._serve([request])
                return
            log.exception("the writer failed")
            self.available = False
            results = [fault] * len(group)
        else:
            self.available, self.level_at = True, start
        for request, result in zip(group, results, strict=True):
            if request.done.cancelled():
                continue
            if isinstance(result, Exception):
                request.done.set_exception(result)
            else:
                request.done.set_result((result, self.live.state.seq))

    def _commit(self, group: list[_Request]) -> tuple[list[Any], Changes | None]:
        """On the writer's thread. Memory learns of these writes as it does of any other process's: by reading them."""
        live, results = self.live, []
        writing = any(request.action for request in group)
        start = time.perf_counter()
        with self._database.write() if writing else self._database.read() as tx:
            for _, run in groupby(group, lambda request: request.action if request.rows else id(request)):
                requests = list(run)
                results += [_perform(tx, requests)] * len(requests)
            changes = read_changes(tx, live.state.seq, live.weights) if can_follow(live.state, tx.state) else None
        if writing:
            metrics.COMMIT_SECONDS.observe(time.perf_counter() - start)
        return results, changes

    async def _apply(self, changes: Changes) -> None:
        live, state = self.live, changes.state
        if state.seq > live.state.seq:
            for index, part in enumerate(changes.slices()):
                if index:
                    await asyncio.sleep(0)
                live.apply(part)
        import_ended = state.importing_until < live.state.importing_until
        if import_ended or max(state.bulk_seq, state.model_seq, state.tombstones_seq) > live.state.seq:
            self.behind.set()
        live.state = state


def _perform(tx: Transaction, requests: list[_Request]) -> object:
    action = requests[0].action
    if action is None:
        return None
    if requests[0].rows:
        return action(tx, [row for request in requests for row in request.rows or ()])
    try:
        return action(tx)
    except FoldinError as refusal:
        return refusal
