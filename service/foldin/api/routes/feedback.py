"""Ratings, events and the users that they belong to."""

from collections.abc import Callable, Sequence
from typing import Annotated, Any, Literal

from fastapi import Body, Query
from pydantic import Field

from foldin import clock
from foldin.api.http.call import Call, PublicCall, ServerCall, UserCall
from foldin.api.http.route import new_router
from foldin.api.rows import event_rows, impression_rows, one_or_many, rating_rows
from foldin.errors import FoldinError
from foldin.recommend.items import is_known
from foldin.results.counter import IMPRESSIONS, VISITOR_CLICKS, note_feedback
from foldin.results.list_ids import honoured, origin_of
from foldin.rules import CLICK, IMPRESSION, NO_TIME, NO_VALUE, REFUND
from foldin.schemas.answers import Accepted, EventPage, RatingPage
from foldin.schemas.bodies import After, Batch, Merge, NewEvent, NewRating, VisitorEvent
from foldin.schemas.fields import PathId, Timestamp
from foldin.schemas.list_options import MAX_ITEMS, Options, Page
from foldin.store import events, listing, ratings, removal
from foldin.store.connection import Step, Transaction

router = new_router("Feedback")

_OPTIONAL = ("order_id", "revenue", "list_id")


class HistoryQuery(After, Page):
    n: int = Field(100, ge=1, le=MAX_ITEMS, description="How many to return.")
    item_id: tuple[PathId, ...] = Field((), max_length=MAX_ITEMS, description="Only feedback on these items.")


class EventChoice(Options):
    type: str | None = Field(None, max_length=64, description="Only events of this type.")
    timestamp: Literal["null"] | Timestamp | None = Field(
        None, description="Only the one listed so. Give its value and order too."
    )
    value: float | None = Field(None, description="Only those with this value.")
    order_id: PathId | None = Field(None, description="Only those of this order.")


def _admit(call: Call, rows: Sequence[NewRating | NewEvent], where: str) -> None:
    """A browser writes its own user's feedback only, and only on the items that it can see."""
    if not call.from_browser:
        return
    call.act_for(row.user_id for row in rows)
    call.count_as(len(rows))
    if any(getattr(row, "revenue", None) is not None for row in rows):
        call.require("server", "revenue")
    if any(getattr(row, "type", "").lower() == REFUND for row in rows):
        call.require("server", "A refund")
    for index, key in enumerate(call.memory.catalogue.item_keys([row.item_id for row in rows], call.view)):
        if not (is_known(call.memory, key) or getattr(rows[index], "type", "").lower() == IMPRESSION):
            detail = (
                "item_id: a user token can only give feedback on known items. Post the item from your server first."
            )
            raise FoldinError("forbidden", where.format(index) + detail)


async def _history(call: Call, kind: Literal["ratings", "events"], user_id: str, query: HistoryQuery) -> Any:
    rows, total = await call.service.read(
        lambda tx: listing.history_page(tx, kind, user_id, query.item_id, query.n, query.offset)
    )
    given = ({name: cell for name, cell in row.items() if cell is not None or name not in _OPTIONAL} for row in rows)
    return {"items": [row | {"timestamp": clock.to_iso(row["timestamp"])} for row in given], "total": total}


async def _delete(call: Call, user_id: str, action: Callable[[Transaction], Step]) -> Accepted:
    return await call.service.writer.write_in_steps(lambda tx: removal.after_merges(tx, user_id, action))


@router.post("/v1/ratings")
async def post_ratings(
    call: UserCall,
    query: Annotated[After, Query()],
    body: Annotated[NewRating | Annotated[list[NewRating], Batch], Body()],
) -> Accepted:
    """Store one rating or an array of them

    All or nothing, and durable once answered. A user has one rating of an item: the latest timestamp wins, then the
    later write.
    """
    given, where = one_or_many(body)
    _admit(call, given, where)
    rows = rating_rows(call.memory, given, where)
    seq = await call.service.writer.post(ratings.post_ratings, rows, call.caller.check_not_erased)
    note_feedback(call.memory, [(row.list_id, "rating") for row in rows if row.list_id])
    return {"accepted": len(given), "seq": seq}


@router.post("/v1/events")
async def post_events(
    call: UserCall,
    query: Annotated[After, Query()],
    body: Annotated[NewEvent | Annotated[list[NewEvent], Batch], Body()],
) -> Accepted:
    """Store one event or an array of them

    All or nothing, and durable once answered. The same event with the same timestamp, value and order adds nothing.
    Impressions are only counted, and a crash may lose the last second's.
    """
    given, where = one_or_many(body)
    _admit(call, given, where)
    rows = event_rows(call.memory, given, where)
    seq = await call.service.writer.post(events.post_events, rows, call.caller.check_not_erased)
    note_feedback(
        call.memory, [(row.list_id, call.memory.event_types.names[row.type_key]) for row in rows if row.list_id]
    )
    call.service.counter.count_impressions(call.memory, impression_rows(call.memory, given))
    return {"accepted": len(given), "seq": seq}


@router.post("/v1/visitor-events")
async def count_visitor_events(
    call: PublicCall, body: Annotated[VisitorEvent | Annotated[list[VisitorEvent], Batch], Body()]
) -> Accepted:
    """Count the clicks and impressions of a visitor with no id

    They show in the results of the list's placement, but are no feedback, and stay out of comparisons.
    """
    given, _ = one_or_many(body)
    call.count_as(len(given))
    for row in given:
        if list_id := honoured(call.memory.state.secret, row.list_id, None):
            measure = VISITOR_CLICKS if row.type == CLICK else IMPRESSIONS
            call.service.counter.count(origin_of(list_id), measure, clock.now())
    return {"accepted": len(given), "seq": call.memory.state.seq}


@router.get("/v1/users/{user_id}/ratings")
async def list_ratings(call: UserCall, user_id: PathId, query: Annotated[HistoryQuery, Query()]) -> RatingPage:
    """List a user's ratings, newest first"""
    page: RatingPage = await _history(call, "ratings", user_id, query)
    return page


@router.get("/v1/users/{user_id}/events")
async def list_events(call: UserCall, user_id: PathId, query: Annotated[HistoryQuery, Query()]) -> EventPage:
    """List a user's events, newest first"""
    page: EventPage = await _history(call, "events", user_id, query)
    return page


@router.delete("/v1/users/{user_id}/ratings/{item_id}")
async def delete_rating(call: UserCall, user_id: PathId, item_id: PathId) -> Accepted:
    """Remove a rating

    `accepted` is 0 if there was none.
    """
    return await _delete(call, user_id, lambda tx: ratings.delete_rating(tx, user_id, item_id))


@router.delete("/v1/users/{user_id}/events/{item_id}")
async def delete_events(
    call: UserCall, user_id: PathId, item_id: PathId, query: Annotated[EventChoice, Query()]
) -> Accepted:
    """Remove a user's events on an item, or some of them

    `accepted` is how many there were.
    """
    given = {
        "type_key": None if query.type is None else call.memory.event_types.key(query.type, "type", stored=True),
        "at": NO_TIME if query.timestamp == "null" else query.timestamp,
        "value": query.value,
        "order_id": query.order_id,
    }
    if query.timestamp is not None:
        given |= {"value": query.value or NO_VALUE, "order_id": query.order_id or ""}
    if only := {column: value for column, value in given.items() if value is not None}:
        call.require("server", "Removing only some events")  # a token could take back its refunds
    return await _delete(call, user_id, lambda tx: events.delete_events(tx, user_id, item_id, only))


@router.delete("/v1/users/{user_id}")
async def erase_user(call: ServerCall, user_id: PathId) -> Accepted:
    """Erase a user

    Removes their id and feedback, and ends their tokens. Importing an old file does not bring them back.
    """
    return await call.service.writer.write_in_steps(lambda tx: removal.erase_user(tx, user_id))


@router.post("/v1/users/{user_id}/merge")
async def merge_users(call: ServerCall, user_id: PathId, body: Annotated[Merge, Body()]) -> Accepted:
    """Move a guest's history to this user

    Where both rated an item, the later rating wins. The guest is then erased. `accepted` counts the rows gained.
    """
    if body.from_user_id == user_id:
        raise FoldinError("invalid_request", "from_user_id: it must differ from the user in the path.")
    await call.service.counter.flush(call.memory)
    return await call.service.writer.write_in_steps(lambda tx: removal.merge_users(tx, user_id, body.from_user_id))
