"""The one writer of a process. It commits concurrent writes as a group, and keeps memory level with the database."""

import asyncio
import time
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from itertools import groupby
from typing import Any, TypeVar

from foldin.errors import FoldinError
from foldin.memory.changes import Changes
from foldin.memory.kernels import get_kernels_ready
from foldin.memory.memory import Memory
from foldin.runtime import metrics
from foldin.runtime.logs import log
from foldin.schemas.answers import Accepted
from foldin.settings import Settings
from foldin.store.connection import HistoryForked, Step, Transaction
from foldin.store.connection.database import CHUNK_PAUSE_SECONDS, Database, SingleConnection

T = TypeVar("T")
Row = TypeVar("Row")
Check = Callable[[Transaction], None]

_POLL_SECONDS = 0.04
_GROUP_ROWS = 10_000
_TURNS_TO_GATHER = 6
"""Of the event loop, in which a group is answered and busy clients' next writes arrive, to share one commit."""


@dataclass(slots=True)
class _Request:
    action: Callable[..., Any] | None
    """None only asks to catch up."""
    size: int
    rows: Sequence[Any] | None = None
    """If given, neighbours with the same action are joined into one call of ``action(tx, rows)``."""
    check: Check | None = None
    done: "asyncio.Future[tuple[Any, int]]" = field(default_factory=asyncio.Future)


class Writer:
    def __init__(self, settings: Settings, memory: Memory) -> None:
        self.memory = memory
        self.queued_rows = 0
        self.level_at = time.monotonic()
        """When memory was last known to be level with the database."""
        self.available = True
        self.watchers: list[asyncio.Event] = []
        """Set when an import, an erasure or a new model calls for work in the background."""
        self._settings = settings
        self._connection = SingleConnection(settings, memory.database.position)
        self._queue: deque[_Request] = deque()
        self._wake = asyncio.Event()
        self._loop = asyncio.get_running_loop()
        self._thread = ThreadPoolExecutor(1, "writer")
        self._stopping = False

    async def post(
        self, action: Callable[[Transaction, Sequence[Row]], None], rows: Sequence[Row], check: Check | None = None
    ) -> int:
        """Store rows durably, apply them to memory, and return the sequence number. ``check`` may refuse them first."""
        return (await self._submit(_Request(action, len(rows), rows, check)))[1] if rows else self.memory.state.seq

    async def write(self, action: Callable[[Transaction], T], size: int = 1) -> tuple[T, int]:
        """The same for any action, with its result. It must raise a `FoldinError` only before it changes anything."""
        return await self._submit(_Request(action, size))

    async def write_in_steps(self, action: Callable[[Transaction], Step]) -> Accepted:
        """The same for a write that may be long, and lets others in between."""
        (accepted, rest), seq = await self.write(action)
        while rest:
            await asyncio.sleep(CHUNK_PAUSE_SECONDS)
            (more, rest), seq = await self.write(rest, size=0)  # what has begun is not refused for overload
            accepted += more
        return {"accepted": accepted, "seq": seq}

    async def catch_up(self) -> None:
        await self._submit(_Request(None, 1))

    def wake_watchers(self) -> None:
        for watcher in self.watchers:
            watcher.set()

    def stop(self) -> None:
        """Make `run` return once the queue is empty."""
        self._stopping = True
        self._wake.set()

    async def run(self) -> None:
        while self._queue or not self._stopping:
            if not self._queue:
                self._wake.clear()
                timer = self._loop.call_later(_POLL_SECONDS if self.available else 0.5, self._wake.set)
                await self._wake.wait()
                timer.cancel()
            group, size = [], 0
            while self._queue and size < _GROUP_ROWS:
                group.append(self._queue.popleft())
                size += group[-1].size
            await self._serve(group)
            self.queued_rows -= size
            for _ in range(_TURNS_TO_GATHER if len(group) > 1 else 0):
                await asyncio.sleep(0)
        self._thread.shutdown()
        self._connection.close()

    def _in_thread(self, work: Callable[[], T]) -> "asyncio.Future[T]":
        return self._loop.run_in_executor(self._thread, work)

    def _submit(self, request: _Request) -> "asyncio.Future[tuple[Any, int]]":
        is_full = request.size and self.queued_rows and self.queued_rows + request.size > self._settings.max_queued_rows
        if self._stopping or is_full:
            detail = "More writes are waiting than the database can take. Nothing was stored; send this again shortly."
            raise FoldinError("overloaded", detail, headers={"Retry-After": "1"})
        self._queue.append(request)
        self.queued_rows += request.size
        self._wake.set()
        return request.done

    async def _serve(self, group: list[_Request]) -> None:
        start = time.monotonic()
        try:
            results, seq, changes = await self._commit_on_this_history(group)
        except Exception as fault:
            if len(group) > 1 and not isinstance(fault, FoldinError):  # one request's fault must not fail the others
                for request in group:
                    await self._serve([request])
                return
            results, seq = [fault] * len(group), 0
            if not self.available:  # those that came meanwhile are spared a second wait
                self._refuse_waiting(fault)
            self._note_failure(fault)
        else:
            try:
                await (self._reload() if changes is None else self._apply(changes))
                self.available, self.level_at = True, start
            except Exception as fault:  # the writes are durable all the same, and the next turn tries again
                self._note_failure(fault)
        for request, result in zip(group, results, strict=True):
            if request.done.cancelled():
                continue
            if isinstance(result, Exception):
                request.done.set_exception(result.with_traceback(None))
            else:
                request.done.set_result((result, seq))

    async def _commit_on_this_history(self, group: list[_Request]) -> tuple[list[Any], int, Changes | None]:
        try:
            return await self._in_thread(lambda: self._commit(group))
        except HistoryForked:
            log.warning("the database has gone back to an earlier state, as after a failover or a restore")
            await self._reload()
            return await self._in_thread(lambda: self._commit(group))

    def _refuse_waiting(self, fault: Exception) -> None:
        while self._queue and isinstance(fault, FoldinError):
            request = self._queue.popleft()
            self.queued_rows -= request.size
            if not request.done.cancelled():
                request.done.set_exception(fault)

    def _note_failure(self, fault: Exception) -> None:
        if self.available or not isinstance(fault, FoldinError | OSError):
            trace = None if isinstance(fault, FoldinError) else fault
            log.error("cannot follow the database; reads go on from memory", cause=str(fault), exc_info=trace)
        self.available = False

    def _commit(self, group: list[_Request]) -> tuple[list[Any], int, Changes | None]:
        """Return each request's result, the sequence number, and the changes unless they are too many to follow.

        Memory learns of these writes as it does of any other process's: by reading them. This runs on a thread.
        """
        results = []
        writing = any(request.action for request in group)
        start = time.perf_counter()
        with self._connection.write() if writing else self._connection.read() as tx:
            for _, run in groupby(group, lambda request: request.action if request.rows else id(request)):
                results += _perform(tx, list(run))
            changes = self.memory.read_changes(tx)
        if writing:
            metrics.COMMIT_SECONDS.observe(time.perf_counter() - start)
        return results, tx.state.seq, changes

    async def _reload(self) -> None:
        log.info("loading everything afresh")
        old = self.memory.database, self._connection
        self.memory = await self._in_thread(lambda: Memory(Database(self._settings), self._settings))
        self._connection = SingleConnection(self._settings, self.memory.database.position)
        if self.memory.active_model:
            await self._in_thread(get_kernels_ready)
        for database in old:
            await self._in_thread(database.close)
        self.wake_watchers()

    async def _apply(self, changes: Changes) -> None:
        state, seq = changes.state, self.memory.state.seq
        await self.memory.apply(changes)
        if max(state.import_seq, state.model_seq, state.erasure_seq) > seq:
            self.wake_watchers()


def _perform(tx: Transaction, requests: list[_Request]) -> list[object]:
    action = requests[0].action
    if action is None or not requests[0].rows:
        return [action and _attempt(action, tx)]
    refusals = [request.check and _attempt(request.check, tx) for request in requests]
    admitted = (request for request, refusal in zip(requests, refusals, strict=True) if not refusal)
    if rows := [row for request in admitted for row in request.rows or ()]:
        action(tx, rows)
    return refusals


def _attempt(action: Callable[[Transaction], object], tx: Transaction) -> object:
    try:
        return action(tx)
    except FoldinError as refusal:
        return refusal
