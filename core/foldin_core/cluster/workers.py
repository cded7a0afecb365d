"""Running the blocks of a matrix on Dask workers, and running them again when a worker is lost."""

import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from importlib.metadata import version
from typing import Any, NamedTuple, TypeVar
from uuid import uuid4

import dask.config
from distributed import Client, Future, KilledWorker, wait
from threadpoolctl import threadpool_limits

from foldin_core.blocks import Own
from foldin_core.errors import TrainingError
from foldin_core.sparse_rows import SparseRows
from foldin_core.threads import Block

_Result = TypeVar("_Result")

_CONNECT_SECONDS = 5
_REPLACEMENT_SECONDS = 60
_CHECK_SECONDS = 1
_ATTEMPTS = 5
_CONFIG: dict[str, Any] = {
    "distributed.comm.timeouts.connect": _CONNECT_SECONDS,
    # Tables travel inside their tasks on purpose: the scheduler can then repeat a task.
    "distributed.admin.large-graph-warning-threshold": "1 PB",
}


class _Held(NamedTuple):
    worker: str
    rows: "Future[Any]"


Placement = dict[Block, _Held]
"""Where a matrix's blocks are. The workers drop them when this goes."""


@dataclass(frozen=True)
class _Sealed:
    """Dask would search a bare tuple or list for tasks."""

    content: Any


@contextmanager
def connect(address: str) -> Iterator["Workers"]:
    """Raises `TrainingError` if the cluster cannot be reached or has no workers."""
    with dask.config.set(_CONFIG):
        try:
            client = Client(address, timeout=_CONNECT_SECONDS)
        except (OSError, ValueError, RuntimeError) as error:
            raise TrainingError(f"The Dask scheduler at {address} cannot be reached: {error}") from error
        try:
            yield Workers(client, address)
        finally:
            with suppress(OSError):
                client.close(timeout=_CONNECT_SECONDS)


class Workers:
    def __init__(self, client: Client, address: str) -> None:
        self._client, self._address = client, address
        self._checked: set[str] = set()
        self._wait_for_workers(_CONNECT_SECONDS)

    def map(
        self,
        read: Callable[[int, int], SparseRows],
        placement: Placement,
        blocks: Sequence[Block],
        task: Callable[..., _Result],
        arguments: Sequence[Any],
    ) -> list[_Result]:
        """`Matrix.map`. The tables change only once every block is done, so a pass that breaks off can be repeated."""
        for attempt in range(1, _ATTEMPTS + 1):
            workers = self._wait_for_workers(_REPLACEMENT_SECONDS)
            try:
                self._check_releases(workers)
                self._place(read, placement, blocks, workers)
                outcomes = self._run([placement[block] for block in blocks], blocks, task, arguments)
                break
            except (OSError, CancelledError, KilledWorker) as error:
                if attempt == _ATTEMPTS:
                    raise TrainingError(
                        f"Dask workers were lost {_ATTEMPTS} times in one step, perhaps for lack of memory: {error}"
                    ) from error
                placement.clear()
                time.sleep(_CHECK_SECONDS)  # for the scheduler to notice too
        written = [argument for argument in arguments if isinstance(argument, Own) and argument.written]
        for block, (_, parts) in zip(blocks, outcomes, strict=True):
            for argument, part in zip(written, parts, strict=True):
                argument.part(*block)[:] = part
        return [result for result, _ in outcomes]

    def _live_workers(self) -> list[str]:
        with suppress(OSError, CancelledError):
            if self._client.status == "running":
                return sorted(self._client.nthreads())
        raise TrainingError(f"The connection to the Dask scheduler at {self._address} was lost.")

    def _wait_for_workers(self, seconds: float) -> list[str]:
        deadline = time.monotonic() + seconds
        while not (workers := self._live_workers()):
            if time.monotonic() > deadline:
                raise TrainingError(f"The Dask cluster at {self._address} has had no workers for {seconds} s.")
            time.sleep(0.1)
        return workers

    def _check_releases(self, workers: list[str]) -> None:
        """Tasks are sent by name, so a worker with other code would quietly give another model."""
        if new := [worker for worker in workers if worker not in self._checked]:
            ours = version("foldin")
            for worker, theirs in self._client.run(version, "foldin", workers=new, on_error="return").items():
                if isinstance(theirs, OSError):
                    raise theirs
                if theirs != ours:
                    raise TrainingError(f"The Dask worker at {worker} needs foldin {ours}, but reports: {theirs}")
            self._checked.update(new)

    def _place(
        self, read: Callable[[int, int], SparseRows], placement: Placement, blocks: Sequence[Block], workers: list[str]
    ) -> None:
        """Deal the blocks out evenly, also after a worker has come or gone."""
        for number, block in enumerate(blocks):
            worker, held = workers[number % len(workers)], placement.get(block)
            if held is None or held.worker != worker or held.rows.status != "finished":
                key = f"block-{uuid4().hex}"
                sent = self._client.scatter({key: _Sealed(read(*block))}, workers=[worker], timeout=_CHECK_SECONDS)
                placement[block] = _Held(worker, sent[key])

    def _run(
        self, homes: list[_Held], blocks: Sequence[Block], task: Callable[..., _Result], arguments: Sequence[Any]
    ) -> list[tuple[_Result, list[Any]]]:
        """Each task is tied to its block's worker, or Dask would copy blocks about until one worker had them all."""
        own = {n: argument for n, argument in enumerate(arguments) if isinstance(argument, Own)}
        whole = [None if n in own else argument for n, argument in enumerate(arguments)]
        shared = self._client.submit(_unseal, _Sealed(whole), pure=False)
        futures = [
            self._client.submit(
                _run_block,
                task,
                home.rows,
                shared,
                _Sealed({n: Own(argument.part(*block), argument.written) for n, argument in own.items()}),
                workers=[home.worker],
                pure=False,
            )
            for home, block in zip(homes, blocks, strict=True)
        ]
        while not _finish_soon(futures):
            if not {home.worker for home in homes} <= set(self._live_workers()):
                raise ConnectionError("a worker has left")
        outcomes: list[tuple[_Result, list[Any]]] = self._client.gather(futures)
        return outcomes


def _finish_soon(futures: "list[Future[Any]]") -> bool:
    try:
        wait(futures, timeout=_CHECK_SECONDS)
    except TimeoutError:
        return False
    return True


def _unseal(sealed: _Sealed) -> Any:
    return sealed.content


@cache
def _use_one_blas_thread() -> None:
    """As `thread_pool` does, so that sums keep one order."""
    threadpool_limits(1)


def _run_block(
    task: Callable[..., _Result], rows: _Sealed, shared: list[Any], own: _Sealed
) -> tuple[_Result, list[Any]]:
    """The task's result and the parts that it wrote, which are copies because Dask may run a task twice."""
    _use_one_blas_thread()
    parts = {n: part.table.copy() if part.written else part.table for n, part in own.content.items()}
    result = task(rows.content, *(parts.get(n, argument) for n, argument in enumerate(shared)))
    return result, [parts[n] for n, part in own.content.items() if part.written]
