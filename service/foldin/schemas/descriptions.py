"""Jobs, model versions and keys as the routes and the commands show them."""

from typing import Any, NotRequired

from typing_extensions import TypedDict

from foldin import clock
from foldin.schemas.fields import Time
from foldin.store import api_keys, jobs, models
from foldin.store.tables import State


class Job(TypedDict):
    id: int
    status: jobs.Status
    progress: float
    model_version: int | None
    error: str | None
    scheduled: bool
    options: dict[str, Any]
    created_at: Time | None
    started_at: Time | None
    finished_at: Time | None


class Holdout(TypedDict):
    """Figures on feedback that was held out, beside those of the popularity list and the mean rating."""

    split: str
    users: int
    ratings: int
    ndcg: float | None
    popular_ndcg: float | None
    coverage: NotRequired[float | None]
    """The share of the items that are in some list. Models of 0.1.0 lack it, and the figures for the next item."""
    next_questions: NotRequired[int]
    next_ndcg: NotRequired[float | None]
    next_popular_ndcg: NotRequired[float | None]
    next_coverage: NotRequired[float | None]
    rmse: float | None
    mean_rmse: float | None
    leads: NotRequired[dict[str, float]]
    """For `ndcg`, `next_ndcg` and `rmse`: by how many standard errors the model beats its baseline."""


class ModelVersion(TypedDict):
    version: int
    active: bool
    pinned: bool
    created_at: Time | None
    training_seconds: float
    bytes: int
    settings: dict[str, Any]
    tuning: dict[str, Any]
    tuned: bool
    sizes: dict[str, int]
    loss_curve: list[float]
    holdout: Holdout | None
    rejection: str | None


class Key(TypedDict):
    id: str
    name: str
    role: api_keys.KeyRole
    created_at: Time | None


def describe_job(job: jobs.Job) -> Job:
    return {
        "id": job.id,
        "status": job.status,
        "progress": round(job.progress, 3),
        "model_version": job.model_version,
        "error": job.error,
        "scheduled": job.scheduled,
        "options": job.options,
        "created_at": clock.to_iso(job.created_at),
        "started_at": clock.to_iso(job.started_at),
        "finished_at": clock.to_iso(job.finished_at),
    }


def describe_version(found: models.Version, state: State) -> ModelVersion:
    active = found.version == state.active_version
    stored: Any = found.report
    described: ModelVersion = {
        "version": found.version,
        "active": active,
        "pinned": active and bool(state.pinned),
        "created_at": clock.to_iso(found.created_at),
        "bytes": found.bytes,
    } | stored
    return described


def describe_key(key: api_keys.Key) -> Key:
    return {"id": key.id, "name": key.name, "role": key.role, "created_at": clock.to_iso(key.created_at)}
