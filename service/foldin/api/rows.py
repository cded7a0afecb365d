"""From request bodies to rows, with the checks that depend on the service's settings."""

from collections.abc import Sequence
from typing import TypeVar

from foldin import clock
from foldin.errors import FoldinError
from foldin.memory.catalogue import EVERYTHING
from foldin.memory.memory import Memory
from foldin.results.list_ids import honoured
from foldin.rules import IMPRESSION, NO_VALUE
from foldin.schemas.bodies import InlineEvent, InlineRating, NewEvent, NewRating
from foldin.store.counts import Impression
from foldin.store.events import Event
from foldin.store.ids import id_hash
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
    return [
        Rating(getattr(row, "user_id", ""), row.item_id, row.rating, row.timestamp, _list_id(memory, row))
        for row in ratings
    ]


def event_rows(memory: Memory, events: Sequence[InlineEvent], where: str) -> list[Event]:
    """Without the impressions, which are no feedback."""
    return [
        Event(
            getattr(row, "user_id", ""),
            row.item_id,
            memory.event_types.key(row.type, where.format(index) + "type"),
            row.value or NO_VALUE,
            row.timestamp,
            row.order_id or "",
            getattr(row, "revenue", None),
            _list_id(memory, row),
        )
        for index, row in enumerate(events)
        if row.type.lower() != IMPRESSION
    ]


def impression_rows(memory: Memory, events: Sequence[NewEvent]) -> list[tuple[Impression, str | None]]:
    shown, now = [row for row in events if row.type.lower() == IMPRESSION], clock.now()
    keys = memory.catalogue.item_keys((row.item_id for row in shown), EVERYTHING).tolist() if shown else []
    return [
        (Impression(id_hash(row.user_id), key, 1, min(row.timestamp or now, now)), _list_id(memory, row))
        for row, key in zip(shown, keys, strict=True)
    ]


def _list_id(memory: Memory, row: InlineRating | InlineEvent) -> str | None:
    if isinstance(row, NewRating | NewEvent) and row.list_id:
        return honoured(memory.state.secret, row.list_id, row.user_id, row.timestamp)
    return None
