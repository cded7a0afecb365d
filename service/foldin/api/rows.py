"""From request bodies to rows, with the checks that depend on the service's settings."""

from collections.abc import Sequence
from typing import TypeVar

from foldin.errors import FoldinError
from foldin.memory.memory import Memory
from foldin.rules import NO_VALUE
from foldin.schemas.bodies import InlineEvent, InlineRating
from foldin.store.events import Event
from foldin.store.ratings import Rating

T = TypeVar("T")


def one_or_many(body: T | list[T]) -> tuple[list[T], str]:
    """The rows, and a pattern that names one of them in an error."""
    return (body, "body[{}].") if isinstance(body, list) else ([body], "")


def rating_rows(memory: Memory, ratings: Sequence[InlineRating], where: str) -> list[Rating]:
    scale = memory.state.scale
    for index, row in enumerate(ratings):
        if not scale.low <= row.rating <= scale.high:
            detail = f"rating: {row.rating:g} is off the scale {scale}. Correct it, or set FOLDIN_RATING_SCALE."
            raise FoldinError("invalid_request", where.format(index) + detail)
    return [Rating(getattr(row, "user_id", ""), row.item_id, row.rating, row.timestamp) for row in ratings]


def event_rows(memory: Memory, events: Sequence[InlineEvent], where: str) -> list[Event]:
    return [
        Event(
            getattr(row, "user_id", ""),
            row.item_id,
            memory.event_types.key(row.type, where.format(index) + "type"),
            row.value or NO_VALUE,
            row.timestamp,
            row.order_id or "",
            getattr(row, "revenue", None),
        )
        for index, row in enumerate(events)
    ]
