"""Counts, users and metrics."""

import asyncio
from importlib.metadata import version
from typing import Annotated

from fastapi import Query
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest
from pydantic import Field
from starlette.responses import PlainTextResponse
from typing_extensions import TypedDict

from foldin.api.http.call import AdminCall, ServerCall
from foldin.api.http.route import new_router
from foldin.memory.eligibility import known_items
from foldin.memory.pairs import EVENTS, RATINGS, Pair
from foldin.runtime import metrics
from foldin.schemas.bodies import After
from foldin.schemas.fields import Title
from foldin.schemas.list_options import Page
from foldin.store import listing
from foldin.sync.upkeep import publish_gauges

router = new_router("Administration")

_VERSION = version("foldin")


class RatingScale(TypedDict):
    low: float
    high: float


class Stats(TypedDict):
    users: int
    items: int
    ratings: int
    events: int
    model_version: int | None
    pinned: bool
    changes_since_training: int
    retrain_interval: float
    rating_scale: RatingScale
    event_weights: dict[str, float]
    seq: int
    database: str
    database_available: bool
    traffic: metrics.Traffic
    version: str


class UsersQuery(After, Page):
    q: Title = Field("", description="What the id starts with. An exact match comes first.")


class User(TypedDict):
    user_id: str
    ratings: int
    events: int


class UserList(TypedDict):
    items: list[User]


@router.get("/v1/admin/users")
async def list_users(call: AdminCall, query: Annotated[UsersQuery, Query()]) -> UserList:
    """List users, oldest first, with the size of their histories"""

    def describe(key: int, user_id: str) -> User:
        pairs = Pair.of(call.memory.feedback.pairs(key))
        return {"user_id": user_id, "ratings": int(pairs.is_rated.sum()), "events": int(pairs.events.sum())}

    found = await call.service.read(lambda tx: listing.find_users(tx, query.q, query.n, query.offset))
    return {"items": [describe(key, user_id) for key, user_id in found]}


@router.get("/v1/admin/stats")
async def get_stats(call: AdminCall, query: Annotated[After, Query()]) -> Stats:
    """Get counts, the model in use and traffic"""
    traffic = await asyncio.to_thread(metrics.traffic)
    users = await asyncio.to_thread(call.memory.feedback.count_users)
    memory, service = call.memory, call.service
    state, feedback = memory.state, memory.feedback
    return {
        "users": users,
        "items": int(known_items(memory.catalogue, feedback).sum()),
        "ratings": round(feedback.totals[RATINGS]),
        "events": round(feedback.totals[EVENTS]),
        "model_version": memory.model_version,
        "pinned": bool(state.pinned),
        "changes_since_training": max(0, state.changed_rows - state.trained_rows),
        "retrain_interval": service.settings.retrain_interval,
        "rating_scale": {"low": state.scale_low, "high": state.scale_high},
        "event_weights": {kind.name: kind.weight for kind in memory.event_types.in_memory if kind.accepted},
        "seq": state.seq,
        "database": service.database.kind,
        "database_available": service.writer.available,
        "traffic": traffic,
        "version": _VERSION,
    }


@router.get("/metrics", response_class=PlainTextResponse)
async def get_metrics(call: ServerCall) -> PlainTextResponse:
    """Get Prometheus metrics, added up over the workers"""
    publish_gauges(call.service.writer)
    text = await asyncio.to_thread(lambda: generate_latest(metrics.registry()))
    return PlainTextResponse(text, media_type=CONTENT_TYPE_PLAIN_0_0_4)
