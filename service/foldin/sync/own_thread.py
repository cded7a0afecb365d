"""A thread that does one call after another for the event loop."""

import asyncio
import threading
from collections.abc import Callable
from queue import SimpleQueue
from typing import Any, TypeVar

T = TypeVar("T")


class OwnThread:
    """Like an executor of one thread, without the second future and the locks that every write would wait for."""

    def __init__(self, name: str) -> None:
        self._loop = asyncio.get_running_loop()
        self._calls: SimpleQueue[tuple[Callable[[], Any], asyncio.Future[Any]] | None] = SimpleQueue()
        threading.Thread(target=self._run, name=name, daemon=True).start()

    def call(self, work: Callable[[], T]) -> "asyncio.Future[T]":
        done = self._loop.create_future()
        self._calls.put((work, done))
        return done

    def close(self) -> None:
        self._calls.put(None)

    def _run(self) -> None:
        for work, done in iter(self._calls.get, None):
            try:
                self._loop.call_soon_threadsafe(done.set_result, work())
            except Exception as error:
                self._loop.call_soon_threadsafe(done.set_exception, error)
