"""Starting training jobs and seeing them through, for a server and for the command alike."""

import time
from collections.abc import Callable
from contextlib import suppress

from foldin.errors import FoldinError
from foldin.runtime.child import Abandoned, ChildFailed, run_in_child
from foldin.schemas.training_options import TrainingOptions
from foldin.settings import Settings
from foldin.store import jobs, models
from foldin.store.connection import Database, Transaction, let_others_write
from foldin_core.progress import Progress

_RENEW_SECONDS = 0.25


def request_training(tx: Transaction, options: TrainingOptions) -> jobs.Job:
    """Queue a job. Its success ends a pin."""
    active = models.active_version(tx)
    options.settings(active and active.report["settings"])  # refuses what does not fit before there is a job
    return jobs.enqueue(tx, options.model_dump(exclude_none=True))


def _train(settings: Settings, job: jobs.Job, report: Progress) -> None:
    from foldin.training.train_job import train_job  # only the child needs the training code

    train_job(settings, job, report)


def run_job(database: Database, settings: Settings, job: jobs.Job, wanted: Callable[[float], bool]) -> jobs.Job:
    """Train a claimed job in a child process while renewing its lease, and return it finished."""
    renewed_at = time.monotonic()

    def still_ours(progress: float) -> bool:
        nonlocal renewed_at
        if time.monotonic() - renewed_at > _RENEW_SECONDS:
            with suppress(FoldinError), database.write() as tx:  # an outage may pass within the lease
                if not jobs.renew(tx, job.id, progress):
                    return False
            renewed_at = time.monotonic()
        return wanted(progress)

    try:
        run_in_child(_train, settings, job, wanted=still_ours)
    except (ChildFailed, FoldinError) as failure:
        with database.write() as tx:
            jobs.finish(
                tx, job.id, "failed", error=f"Training failed: {str(failure).rstrip('.')}. The active model stays."
            )
    except Abandoned:
        pass
    finally:
        with database.write() as tx:
            job = jobs.interrupt(tx, job.id)  # which leaves a finished job as it is
    return job


def prune_models(database: Database, wanted: Callable[[], bool] = lambda: True) -> None:
    """Delete the files of forgotten versions and of jobs that never finished."""
    while wanted():
        with database.write() as tx:
            if not models.delete_stray_chunk(tx):
                return
        let_others_write()


def train_and_wait(database: Database, settings: Settings, options: TrainingOptions, report: Progress) -> jobs.Job:
    """Request a job and run it, or follow it if a server gets to it first."""

    def show(progress: float) -> bool:
        report(progress)
        return True

    with database.write() as tx:
        job = request_training(tx, options)
        claimed = jobs.claim(tx)
    while job.is_open:
        if claimed:
            run_job(database, settings, claimed, show)
            prune_models(database)
        else:
            report(job.progress)
            time.sleep(_RENEW_SECONDS)
        with database.write() as tx:
            job = jobs.get_job(tx, job.id)
            claimed = jobs.claim(tx) if job.is_open else None
    return job
