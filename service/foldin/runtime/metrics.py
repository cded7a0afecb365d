"""Prometheus metrics. Under several workers they live in files that `registry` adds up."""

import os
from collections import Counter as Tally
from contextlib import suppress

from prometheus_client import REGISTRY, CollectorRegistry, Counter, Gauge, Histogram, disable_created_metrics
from prometheus_client.multiprocess import MultiProcessCollector, mark_process_dead
from typing_extensions import TypedDict

disable_created_metrics()  # type: ignore[no-untyped-call]

_SECONDS = (0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 60)
_REQUEST_SECONDS = "foldin_request_duration_seconds"

REQUESTS = Counter("foldin_requests", "Requests answered.", ["method", "route", "status"])
REQUEST_SECONDS = Histogram(_REQUEST_SECONDS, "Time to answer a request.", ["method", "route"], buckets=_SECONDS)
FOLD_IN_SECONDS = Histogram("foldin_fold_in_seconds", "Time to solve one user's vectors.", buckets=_SECONDS)
COMMIT_SECONDS = Histogram("foldin_commit_seconds", "Time to commit one group of writes.", buckets=_SECONDS)
COUNTED = Counter("foldin_list_activity", "Lists, and what was sent with their ids.", ["placement", "variant", "type"])
REFUSED_LIST_IDS = Counter("foldin_refused_list_ids", "List ids that were forged, another user's or too old.")
QUEUED_ROWS = Gauge("foldin_write_queue_rows", "Rows waiting for a commit.", multiprocess_mode="livesum")
LAG_SECONDS = Gauge(
    "foldin_replica_lag_seconds", "Time since memory was last level with the database.", multiprocess_mode="livemax"
)
MODEL_VERSION = Gauge("foldin_model_version", "The model in use; 0 if none.", multiprocess_mode="livemin")
MODEL_AGE = Gauge("foldin_model_age_seconds", "Time since that model was trained.", multiprocess_mode="livemax")
MODEL_QUALITY = Gauge(
    "foldin_model_quality", "That model's holdout figures.", ["measure"], multiprocess_mode="livemostrecent"
)

MULTIPROCESS_VARIABLE = "PROMETHEUS_MULTIPROC_DIR"


class Traffic(TypedDict):
    """Requests since the server started, without health checks and administration."""

    requests: int
    errors: int
    latency_p50_ms: float | None
    latency_p99_ms: float | None


def registry() -> CollectorRegistry:
    if MULTIPROCESS_VARIABLE not in os.environ:
        return REGISTRY
    merged = CollectorRegistry()
    MultiProcessCollector(merged)  # type: ignore[no-untyped-call]
    return merged


def forget_dead_workers() -> None:
    """Or the gauges of a worker that was killed would count for ever."""
    folder = os.environ.get(MULTIPROCESS_VARIABLE)
    for name in os.listdir(folder) if folder else ():  # noqa: PTH208
        pid = int(name.removesuffix(".db").rpartition("_")[2])
        try:
            os.kill(pid, 0)
        except ProcessLookupError:
            with suppress(FileNotFoundError):  # another worker that is starting was first
                mark_process_dead(pid)  # type: ignore[no-untyped-call]


def traffic() -> Traffic:
    buckets: Tally[float] = Tally()
    errors = 0
    for metric in registry().collect():
        for sample in metric.samples:
            route = sample.labels.get("route", "")
            if not route.startswith("/v1/") or route.startswith("/v1/admin/"):
                continue
            if sample.name == f"{_REQUEST_SECONDS}_bucket":
                buckets[float(sample.labels["le"])] += int(sample.value)
            elif sample.labels.get("status", "").startswith("5"):
                errors += int(sample.value)
    return {
        "requests": buckets[float("inf")],
        "errors": errors,
        "latency_p50_ms": _quantile_ms(buckets, 0.5),
        "latency_p99_ms": _quantile_ms(buckets, 0.99),
    }


def _quantile_ms(buckets: Tally[float], share: float) -> float | None:
    """Interpolated within its bucket, as Prometheus does."""
    rank = share * buckets[float("inf")]
    low, below = 0.0, 0
    for high in _SECONDS if rank else ():
        if buckets[high] >= rank:
            return round(1000 * (low + (high - low) * (rank - below) / (buckets[high] - below)), 3)
        low, below = high, buckets[high]
    return 1000 * low if rank else None
