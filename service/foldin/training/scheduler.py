"""Deciding when a server retrains, and running the jobs that are waiting."""

import threading
import time

from foldin import clock
from foldin.errors import FoldinError
from foldin.memory.kernels import get_kernels_ready
from foldin.memory.pairs import EVENTS, RATINGS, USERS
from foldin.runtime.logs import log
from foldin.settings import Settings
from foldin.store import jobs
from foldin.store.connection import Transaction
from foldin.sync.writer import Writer
from foldin.training.jobs import prune_models, run_job

_TICK_SECONDS = 0.5
_QUIET_SECONDS = 1.0
_PATIENCE_SECONDS = 5.0


class Scheduler(threading.Thread):
    """Every worker and replica has one. The jobs' lease lets only one of them train at a time."""

    def __init__(self, settings: Settings, writer: Writer) -> None:
        super().__init__(name="scheduler")
        self._settings, self._writer = settings, writer
        self._wake = threading.Event()
        self._stopping = False
        self._changed_rows = 0
        self._changed_at = self._not_due_at = time.monotonic()

    def wake(self) -> None:
        self._wake.set()

    def stop(self) -> None:
        self._stopping = True
        self._wake.set()

    def run(self) -> None:
        while not self._stopping:
            try:
                self._step()
            except FoldinError:
                pass  # the writer reports an outage
            except Exception:
                log.exception("the scheduler failed")
            self._wake.wait(_TICK_SECONDS)
            self._wake.clear()

    def _step(self) -> None:
        database = self._writer.memory.database
        with database.read() as tx:
            open_jobs, now = jobs.open_jobs(tx), tx.shared_time()
            if any(job.lease_until > now for job in open_jobs) or not (open_jobs or self._wants(tx, now)):
                return
        with database.write() as tx:
            if not jobs.open_jobs(tx) and self._is_due(tx, now):
                jobs.enqueue(tx, {}, scheduled=True)
            job = jobs.claim(tx)
        if job:
            log.info("training", job=job.id, scheduled=job.scheduled)
            threading.Thread(target=get_kernels_ready).start()
            job = run_job(database, self._settings, job, lambda _: not self._stopping)
            log.info(f"training {job.status}", job=job.id, version=job.model_version, error=job.error)
            prune_models(database, lambda: not self._stopping)
            self._wake.set()

    def _is_due(self, tx: Transaction, now: int) -> bool:
        state = tx.state
        interval, changed = self._settings.retrain_interval, state.changed_rows - state.trained_rows
        if not interval or changed <= 0 or state.pinned or state.importing_until > now:
            return False
        totals = self._writer.memory.feedback.totals
        overdue = clock.now() - state.trained_at >= interval * clock.SECOND
        worthwhile = totals[USERS] > 0 and (overdue or changed >= (totals[RATINGS] + totals[EVENTS]) / 10)
        return worthwhile and clock.now() >= jobs.retry_at(tx)

    def _wants(self, tx: Transaction, now: int) -> bool:
        """Once training is due, let a burst of writes end first, but not for long."""
        moment, state = time.monotonic(), tx.state
        if state.changed_rows != self._changed_rows:
            self._changed_rows, self._changed_at = state.changed_rows, moment
        if not self._is_due(tx, now):
            self._not_due_at = moment
            return False
        return moment - self._changed_at >= _QUIET_SECONDS or moment - self._not_due_at >= _PATIENCE_SECONDS
