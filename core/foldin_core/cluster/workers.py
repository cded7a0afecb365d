"""Running the blocks of a matrix on Dask workers, and running them again when a worker is lost."""

import gc
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from importlib.metadata import version
from itertools import chain
from typing import Any, NamedTuple, TypeVar
from uuid import uuid4

import dask.config
from distributed import Client, Future, KilledWorker
from threadpoolctl import threadpool_limits

from foldin_core.data.blocks import Own
from foldin_core.data.sparse_rows import SparseRows
from foldin_core.data.threads import Block
from foldin_core.errors import TrainingError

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
            client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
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
                outcomes = self._run(self._place(read, placement, blocks, workers), placement, task, arguments)
                break
            except Exception as error:
                # What Dask raises for a dead worker depends on the moment: a KeyError, for one.
                broke_off = isinstance(error, OSError | CancelledError | KilledWorker)
                if not broke_off and workers.keys() <= self._live_workers().keys():
                    raise
                if attempt == _ATTEMPTS:
                    raise TrainingError(
                        f"Dask workers were lost {_ATTEMPTS} times in one step, perhaps for lack of memory: {error}"
                    ) from error
                placement.clear()
                time.sleep(_CHECK_SECONDS)  # for the scheduler to notice too
        written = [argument for argument in arguments if isinstance(argument, Own) and argument.written]
        for block, (_, parts) in outcomes.items():
            for argument, part in zip(written, parts, strict=True):
                argument.part(*block)[:] = part
        return [outcomes[block][0] for block in blocks]

    def _live_workers(self) -> dict[str, int]:
        """Their addresses and numbers of threads."""
        with suppress(OSError, CancelledError):
            if self._client.status == "running":
                return dict(sorted(self._client.nthreads().items()))
        raise TrainingError(f"The connection to the Dask scheduler at {self._address} was lost.")

    def _wait_for_workers(self, seconds: float) -> dict[str, int]:
        deadline = time.monotonic() + seconds
        while not (workers := self._live_workers()):
            if time.monotonic() > deadline:
                raise TrainingError(f"The Dask cluster at {self._address} has had no workers for {seconds} s.")
            time.sleep(0.1)
        return workers

    def _check_releases(self, workers: dict[str, int]) -> None:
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
        self,
        read: Callable[[int, int], SparseRows],
        placement: Placement,
        blocks: Sequence[Block],
        workers: dict[str, int],
    ) -> list[list[Block]]:
        """Deal the blocks out evenly, also after a worker has come or gone. Returns those of each worker's thread."""
        if not placement:
            gc.collect()  # the errors of a lost worker form cycles, which keep earlier matrices on the workers
        addresses, hands = list(workers), defaultdict(list)
        for number, block in enumerate(blocks):
            turn, seat = divmod(number, len(addresses))
            worker, held = addresses[seat], placement.get(block)
            if held is None or held.worker != worker or held.rows.status != "finished":
                key = f"block-{uuid4().hex}"
                sent = self._client.scatter({key: read(*block)}, workers=[worker], timeout=_CHECK_SECONDS)
                placement[block] = _Held(worker, sent[key])
            hands[worker, turn % workers[worker]].append(block)
        return list(hands.values())

    def _run(
        self, hands: list[list[Block]], placement: Placement, task: Callable[..., _Result], arguments: Sequence[Any]
    ) -> dict[Block, tuple[_Result, list[Any]]]:
        """Each task is tied to its blocks' worker, or Dask would copy blocks about until one worker had them all."""
        own = {n: argument for n, argument in enumerate(arguments) if isinstance(argument, Own)}
        whole = [None if n in own else argument for n, argument in enumerate(arguments)]
        shared = self._client.submit(_unseal, _Sealed(whole), pure=False)
        futures = []
        for hand in hands:
            parts = [{n: Own(table.part(*block), table.written) for n, table in own.items()} for block in hand]
            inputs = task, shared, _Sealed(parts), *(placement[block].rows for block in hand)
            futures.append(self._client.submit(_run_blocks, *inputs, workers=[placement[hand[0]].worker], pure=False))
        while not _finish_soon(futures):
            live = self._live_workers()
            if any(held.worker not in live or held.rows.status != "finished" for held in placement.values()):
                raise ConnectionError("a worker has left")
        return dict(zip(chain(*hands), chain(*self._client.gather(futures)), strict=True))


def _finish_soon(futures: "list[Future[Any]]") -> bool:
    """Polls, because each timeout of Dask's own `wait` leaves a cycle that holds on to the callers' tables."""
    deadline = time.monotonic() + _CHECK_SECONDS
    while not (done := all(future.done() for future in futures)) and time.monotonic() < deadline:
        time.sleep(0.002)
    return done


def _unseal(sealed: _Sealed) -> Any:
    return sealed.content


@cache
def _use_one_blas_thread() -> None:
    """As `thread_pool` does, so that sums keep one order."""
    threadpool_limits(1)


def _run_blocks(
    task: Callable[..., _Result], shared: list[Any], own: _Sealed, *blocks: SparseRows
) -> list[tuple[_Result, list[Any]]]:
    """Each block's result and the parts that it wrote, which are copies because Dask may run a task twice."""
    _use_one_blas_thread()
    outcomes = []
    for rows, parts in zip(blocks, own.content, strict=True):
        tables = {n: part.table.copy() if part.written else part.table for n, part in parts.items()}
        result = task(rows, *(tables.get(n, argument) for n, argument in enumerate(shared)))
        outcomes.append((result, [tables[n] for n, part in parts.items() if part.written]))
    return outcomes
