"""One training job, from the database to an active model. It runs in a child process."""

import secrets
import time
from contextlib import suppress
from typing import Any

import numpy as np

from foldin import clock
from foldin.errors import FoldinError
from foldin.memory.active_model import ITEM_KEYS_FILE, load_active
from foldin.runtime.cache import scratch_folder
from foldin.schemas.training_options import TrainingOptions
from foldin.settings import Settings
from foldin.store import jobs, models
from foldin.store.connection import Database
from foldin.store.ids import Keys
from foldin.training.data import read_terms, training_data
from foldin.training.orders import read_orders
from foldin_core.errors import TrainingError
from foldin_core.progress import Progress
from foldin_core.serving import Model, save_model
from foldin_core.training import train


def train_job(settings: Settings, job: jobs.Job, report: Progress) -> None:
    start = time.monotonic()
    database = Database(settings)
    with database.read() as tx:
        active = models.active_version(tx)
    options = TrainingOptions(**job.options)
    chosen = options.settings(active and active.report["settings"])
    try:
        with training_data(database, settings, chosen) as (feedback, item_keys, changed_rows):
            if not len(feedback):
                raise TrainingError("There is no feedback to train on yet. Post or import ratings or events first.")
            with database.read() as tx:
                terms, orders = read_terms(tx, item_keys), read_orders(tx, item_keys)
            report(0.05)
            model = train(
                feedback,
                chosen,
                terms=terms,
                orders=orders,
                previous=_previous_model(database, settings),
                tune=options.tune,
                threads=settings.threads,
                progress=lambda share: report(0.05 + 0.9 * share),
            )
    except TrainingError as error:
        with database.write() as tx:
            jobs.finish(tx, job.id, "failed", error=str(error))
        return
    name = f"{job.id}-{secrets.token_hex(8)}"
    size = _upload(database, settings, name, model, item_keys)
    facts: dict[str, Any] = {**model.report, "training_seconds": round(time.monotonic() - start, 3)}
    with database.write() as tx:
        # A rollback, a cancellation or a lost lease has ended the job, and its model must then not be used.
        if jobs.get_job(tx, job.id).status == "running":
            version = models.add_version(tx, name, facts, size)
            if facts["rejection"] and not options.force:
                error_text = f"Version {version} was not activated: {facts['rejection']} Use force to skip this check."
                jobs.finish(tx, job.id, "failed", version=version, error=error_text)
            else:
                models.activate(tx, version, pinned=False)
                tx.update_state(trained_rows=changed_rows, trained_at=clock.now())
                jobs.finish(tx, job.id, "succeeded", version=version)
            models.forget_old_versions(tx, settings.keep_models)


def _previous_model(database: Database, settings: Settings) -> Model | None:
    """Training is the remedy for a model that cannot be loaded, so it must not depend on one."""
    with suppress(FoldinError):
        if active := load_active(database, settings):
            return active.stored
    return None


def _upload(database: Database, settings: Settings, name: str, model: Model, item_keys: Keys) -> int:
    with scratch_folder(settings) as scratch:
        folder = scratch / "model"
        folder.mkdir()
        save_model(model, folder)
        np.save(folder / ITEM_KEYS_FILE, item_keys)
        return models.upload(database, name, folder)
