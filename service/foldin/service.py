"""The parts of one server process, and their start and end."""

import asyncio
import gc
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import TypeVar

from threadpoolctl import threadpool_limits

from foldin.access.callers import Access
from foldin.access.rate_limits import RateLimits
from foldin.errors import FoldinError
from foldin.memory.kernels import get_kernels_ready
from foldin.memory.memory import Memory
from foldin.results.counter import ListCounter
from foldin.runtime import metrics
from foldin.runtime.logs import log
from foldin.settings import Settings
from foldin.store.connection import Transaction
from foldin.store.connection.database import Database, unavailable
from foldin.sync.upkeep import Upkeep
from foldin.sync.writer import Writer
from foldin.training.scheduler import Scheduler

T = TypeVar("T")

_AFTER_SECONDS, _SETTLE_SECONDS = 10.0, 600.0


class Service:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.access, self.rate_limits = Access(settings), RateLimits(settings)
        self.ready = asyncio.Event()
        self.stopping = False
        # Of their own, so that a database that hangs cannot take the threads that answer from memory.
        self._readers = ThreadPoolExecutor(8, "reader")
        self.import_turn = asyncio.Lock()
        """Uploads are read one at a time, which bounds their memory."""

    @property
    def memory(self) -> Memory:
        return self.writer.memory

    @property
    def database(self) -> Database:
        return self.memory.database

    async def run(self, stop: asyncio.Event) -> None:
        """Load, then keep everything going until ``stop``. Writes that are queued by then are still committed."""
        memory = await asyncio.to_thread(self._load)
        self.writer = Writer(self.settings, memory)
        self.counter = ListCounter(memory.state.seq)
        self._upkeep = Upkeep(self.settings, self.writer, self.counter)
        self.scheduler = Scheduler(self.settings, self.writer)
        del memory  # the writer may replace it
        writing, upkeep = asyncio.create_task(self.writer.run()), asyncio.create_task(self._upkeep.run())
        self.scheduler.start()
        self.ready.set()
        log.info("ready", model_version=self.memory.model_version, seq=self.memory.state.seq)
        try:
            await asyncio.wait([writing, upkeep, asyncio.create_task(stop.wait())], return_when="FIRST_COMPLETED")
        finally:
            self.stopping = True
            self.scheduler.stop()
            self._upkeep.stop()
            await asyncio.gather(upkeep, asyncio.to_thread(self.scheduler.join))
            with suppress(FoldinError):
                await self.counter.flush(self.memory)
            self.writer.stop()
            await writing
            self.database.close()

    async def read(self, action: Callable[[Transaction], T]) -> T:
        database = self.database

        def in_thread() -> T:
            with database.read() as tx:
                return action(tx)

        result = asyncio.get_running_loop().run_in_executor(self._readers, in_thread)
        while not (await asyncio.wait([result], timeout=1))[0]:
            if not self.writer.available:  # or each read would wait for those before it to time out
                result.cancel()
                raise unavailable("it does not answer")
        return result.result()

    async def wait_for(self, seq: int) -> None:
        """Return once memory shows all feedback up to ``seq``, and the model if that change activated one."""
        if self.memory.state.seq < seq:
            await self.writer.catch_up()
        if self.memory.state.seq < seq:
            detail = f"after: there is no change {seq}; the latest is {self.memory.state.seq}. Pass a write's seq."
            raise FoldinError("invalid_request", detail)
        await self._wait_until_loaded(seq, _AFTER_SECONDS, with_model=self.memory.state.model_seq == seq)

    async def settle(self) -> None:
        """Return once memory shows all that is stored now, imports and models included."""
        await self.writer.catch_up()
        await self._wait_until_loaded(self.memory.state.seq, _SETTLE_SECONDS, with_model=True)

    async def _wait_until_loaded(self, seq: int, seconds: float, *, with_model: bool) -> None:
        deadline = time.monotonic() + seconds
        while self.memory.awaits_import(seq) or (with_model and self.memory.awaits_model(seq)):
            if time.monotonic() > deadline or self.stopping:
                detail = f"Change {seq} is stored, but this server is still loading it. Try again."
                raise FoldinError("not_caught_up", detail, headers={"Retry-After": "1"})
            await asyncio.sleep(0.005)

    def _load(self) -> Memory:
        threadpool_limits(1)
        metrics.forget_dead_workers()
        gc.disable()
        memory = Memory(Database(self.settings), self.settings)
        if memory.active_model:  # otherwise the kernels are compiled during the first training
            get_kernels_ready()
        gc.enable()
        gc.freeze()  # or every full collection would pause the server to walk the catalogue's objects
        return memory
