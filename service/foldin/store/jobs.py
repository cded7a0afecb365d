"""Training jobs. At most one runs and one waits; the running one belongs to whoever keeps renewing its lease."""

from collections.abc import Mapping
from itertools import takewhile
from typing import Any, Literal, NamedTuple

import orjson
import sqlalchemy as sa

from foldin import clock
from foldin.errors import FoldinError
from foldin.store import tables
from foldin.store.connection import Transaction

Status = Literal["queued", "running", "succeeded", "failed", "cancelled"]

LEASE = 10 * clock.SECOND
_KEPT_JOBS = 100
_FIRST_PAUSE, _LONGEST_PAUSE = {"failed": 5, "cancelled": 60}, 3600
_jobs = tables.jobs.c


class Job(NamedTuple):
    id: int
    status: Status
    scheduled: bool
    options: dict[str, Any]
    progress: float
    created_at: int
    lease_until: int
    started_at: int | None
    finished_at: int | None
    model_version: int | None
    error: str | None

    @property
    def is_open(self) -> bool:
        return self.status in ("queued", "running")


def list_jobs(tx: Transaction, *conditions: sa.ColumnElement[bool]) -> list[Job]:
    """Newest first."""
    rows = tx.execute(tables.jobs.select().where(*conditions).order_by(_jobs.id.desc()))
    return [Job._make(row)._replace(options=orjson.loads(row.options)) for row in rows]


def get_job(tx: Transaction, job_id: int) -> Job:
    for job in list_jobs(tx, _jobs.id == job_id):
        return job
    raise FoldinError("not_found", f"There is no job {job_id}. Only the latest {_KEPT_JOBS} are kept.")


def open_jobs(tx: Transaction) -> list[Job]:
    return list_jobs(tx, _jobs.status.in_(("queued", "running")))


def enqueue(tx: Transaction, options: Mapping[str, Any], *, scheduled: bool = False) -> Job:
    """Add a job, or join the one that is waiting; the latest options that were given apply to it."""
    for waiting in list_jobs(tx, _jobs.status == "queued"):
        _update(tx, waiting.id, options=_json(options or waiting.options), scheduled=scheduled and waiting.scheduled)
        return get_job(tx, waiting.id)
    job_id = (tx.execute(sa.select(sa.func.max(_jobs.id))).scalar() or 0) + 1
    tx.execute(
        tables.jobs.insert().values(
            id=job_id,
            status="queued",
            scheduled=scheduled,
            options=_json(options),
            progress=0,
            created_at=clock.now(),
            lease_until=0,
        )
    )
    tx.execute(tables.jobs.delete().where(_jobs.id <= job_id - _KEPT_JOBS))
    return get_job(tx, job_id)


def claim(tx: Transaction) -> Job | None:
    """Start the waiting job, unless another still holds its lease."""
    now = tx.shared_time()
    for running in list_jobs(tx, _jobs.status == "running"):
        if running.lease_until > now:
            return None
        interrupt(tx, running.id)
    for job in list_jobs(tx, _jobs.status == "queued"):
        _update(tx, job.id, status="running", started_at=clock.now(), lease_until=now + LEASE)
        return get_job(tx, job.id)
    return None


def renew(tx: Transaction, job_id: int, progress: float) -> bool:
    """False if the job is no longer running."""
    sql = "UPDATE jobs SET progress = ?, lease_until = ? WHERE id = ? AND status = 'running'"
    return bool(tx.run(sql, progress, tx.shared_time() + LEASE, job_id))


def finish(
    tx: Transaction, job_id: int, status: Status, *, error: str | None = None, version: int | None = None
) -> Job:
    """End a job, unless it has ended already."""
    job = get_job(tx, job_id)
    if job.is_open:
        progress = 1.0 if status == "succeeded" else job.progress
        _update(
            tx, job_id, status=status, error=error, model_version=version, progress=progress, finished_at=clock.now()
        )
    return get_job(tx, job_id)


def retry_at(tx: Transaction) -> int:
    """When the schedule may start a job. The pause grows fourfold with each that fails or is cancelled in a row."""
    ended = list(takewhile(lambda job: job.status in _FIRST_PAUSE, list_jobs(tx)))
    if not ended:
        return 0
    pause: int = min(_FIRST_PAUSE[ended[0].status] * 4 ** (len(ended) - 1), _LONGEST_PAUSE)
    return (ended[0].finished_at or 0) + pause * clock.SECOND


def interrupt(tx: Transaction, job_id: int) -> Job:
    return finish(tx, job_id, "failed", error="The process that ran this job stopped. The active model stays.")


def cancel(tx: Transaction, job_id: int) -> Job:
    job = get_job(tx, job_id)
    if not job.is_open and job.status != "cancelled":
        raise FoldinError("job_finished", f"Job {job_id} has already {job.status}, so it cannot be cancelled.")
    return finish(tx, job_id, "cancelled")


def _update(tx: Transaction, job_id: int, **values: object) -> None:
    tx.execute(tables.jobs.update().where(_jobs.id == job_id).values(values))


def _json(options: Mapping[str, Any]) -> str:
    return orjson.dumps(options).decode()
