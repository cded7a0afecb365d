"""Recommendations, similar items and users, and vectors."""

from collections.abc import Sequence
from typing import Annotated

from fastapi import Body, Query
from pydantic import Field

from foldin.api.http.call import AdminCall, Call, PublicCall, ServerCall, UserCall
from foldin.api.http.route import new_router
from foldin.api.rows import event_rows, rating_rows
from foldin.memory.placements import Variant
from foldin.recommend import similar
from foldin.recommend.plans import check_options
from foldin.recommend.serving import Audience
from foldin.recommend.visitors import visitor
from foldin.schemas.answers import ItemVectors, PageRows, Recommendations, SimilarItems, SimilarUsers, UserVectors
from foldin.schemas.bodies import After, ListRequest, PageRequest, Visitor
from foldin.schemas.fields import PathId
from foldin.schemas.list_options import CF_STRATEGIES, ListOptions, Page, SimilarOptions
from foldin.schemas.placements import PreviewRequest
from foldin.store import ids, models

router = new_router("Lists")

_ITEMS_PER_ROW = 100
"""A deep list is more work, so against a rate limit this many of its items count as a row."""
_CURSOR_PER_ITEM = 5


class ListQuery(After, ListOptions):
    pass


class SimilarQuery(After, SimilarOptions):
    user_id: PathId | None = Field(None, description="Leave out what this user has seen.")


class SimilarUsersQuery(After, Page):
    offset: int = Field(0, ge=0, lt=similar.MAX_SIMILAR_USERS, description="How many to skip first.")


def _admit(call: Call, rows: Sequence[SimilarOptions], inline_rows: int = 0) -> None:
    if call.from_browser:
        cost = max(inline_rows - 1, 0)
        for row in rows:
            if (strategy := getattr(row, "strategy", None)) in CF_STRATEGIES:
                call.require("server", f"strategy={strategy}")
            depth = row.offset + row.n + len(row.cursor or "") // _CURSOR_PER_ITEM
            cost += max(len(getattr(row, "items", ())), 1) + (depth - 1) // _ITEMS_PER_ROW + row.rules_cost
        call.count_as(cost)


def _audience(call: Call, user_id: str | None, inline: Visitor | None = None) -> Audience:
    memory = call.memory
    if user_id:
        call.act_for([user_id])
    if inline and (inline.ratings or inline.events):
        feedback = rating_rows(memory, inline.ratings, "ratings[{}]."), event_rows(memory, inline.events, "events[{}].")
        user = visitor(memory, user_id, *feedback, call.view)
    else:
        user = memory.user(user_id or "")
    return Audience(memory, call.service.counter, call.view, user_id, user)


@router.get("/v1/users/{user_id}/recommendations")
async def get_recommendations(call: UserCall, user_id: PathId, query: Annotated[ListQuery, Query()]) -> Recommendations:
    """Get a user's top-N list

    It reflects every write that this server has acknowledged. An unknown user gets popular items, labelled so.
    """
    _admit(call, [query])
    return await _audience(call, user_id).cached_recommendations(query, call.query_string)


@router.post("/v1/recommendations")
async def recommend(
    call: PublicCall, query: Annotated[After, Query()], body: Annotated[ListRequest | None, Body()] = None
) -> Recommendations:
    """Get a list for a visitor, or rank given candidates

    Inline ratings and events are folded in, on top of the stored ones if there is a `user_id`, and are never stored.
    """
    request = body or ListRequest()
    _admit(call, [request], len(request.ratings) + len(request.events))
    return await _audience(call, request.user_id, request).recommendations(request)


@router.post("/v1/pages")
async def fill_page(
    call: PublicCall, query: Annotated[After, Query()], body: Annotated[PageRequest, Body()]
) -> PageRows:
    """Get several lists for one page, with no item twice"""
    _admit(call, body.rows, len(body.ratings) + len(body.events))
    return {"rows": await _audience(call, body.user_id, body).page(body.rows)}


@router.get("/v1/items/{item_id}/similar")
async def get_similar_items(call: PublicCall, item_id: PathId, query: Annotated[SimilarQuery, Query()]) -> SimilarItems:
    """Get the items most like an item

    An unknown item gets popular items, labelled so.
    """
    _admit(call, [query])
    return await _audience(call, query.user_id).similar_items(item_id, query)


@router.post("/v1/admin/preview")
async def preview_list(
    call: AdminCall, query: Annotated[After, Query()], body: Annotated[PreviewRequest, Body()]
) -> Recommendations | SimilarItems:
    """See the list that a placement with these options would give

    It has details and reasons, and does not count in the results.
    """
    await check_options(call.memory, body.options)
    if version := body.options.model_version:
        await call.service.read(lambda tx: models.get_version(tx, version))
    audience = _audience(call, body.user_id, body)._replace(counter=None, draft=Variant("", 0, 0, None, body.options))
    if body.similar_to:
        return await audience.similar_items(body.similar_to, SimilarOptions(details=True))
    return await audience.recommendations(ListOptions(items=tuple(body.items), details=True, explain=True))


@router.get("/v1/users/{user_id}/similar")
async def get_similar_users(
    call: ServerCall, user_id: PathId, query: Annotated[SimilarUsersQuery, Query()]
) -> SimilarUsers:
    """Get the users most like a user

    Empty for a user without feedback.
    """
    found = await similar.similar_users(call.memory, user_id, query)
    names = await call.service.read(lambda tx: ids.find_user_ids(tx, [key for key, _ in found])) if found else {}
    return {
        "users": [{"user_id": names[key], "score": score} for key, score in found if key in names],
        "model_version": call.memory.model_version,
    }


@router.get("/v1/items/{item_id}/vector")
async def get_item_vector(call: ServerCall, item_id: PathId, query: Annotated[After, Query()]) -> ItemVectors:
    """Get an item's vectors"""
    return similar.item_vector(call.memory, item_id)


@router.get("/v1/users/{user_id}/vector")
async def get_user_vector(call: ServerCall, user_id: PathId, query: Annotated[After, Query()]) -> UserVectors:
    """Get a user's vectors"""
    return similar.user_vector(call.memory, user_id)
