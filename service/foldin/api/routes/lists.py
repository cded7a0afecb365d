"""Recommendations, similar items and users, and vectors."""

from typing import Annotated

from fastapi import Body, Query
from pydantic import Field

from foldin.api.http.call import Call, PublicCall, ServerCall, UserCall
from foldin.api.http.route import new_router
from foldin.api.rows import event_rows, rating_rows
from foldin.recommend import lists, similar
from foldin.recommend.visitors import visitor
from foldin.schemas.answers import ItemVectors, Recommendations, SimilarItems, SimilarUsers, UserVectors
from foldin.schemas.bodies import After, ListRequest
from foldin.schemas.fields import PathId
from foldin.schemas.list_options import CF_STRATEGIES, ListOptions, Page, SimilarOptions
from foldin.store import ids

router = new_router("Lists")

_ITEMS_PER_ROW = 100
"""A deep list is more work, so against a rate limit this many of its items count as a row."""


class ListQuery(After, ListOptions):
    pass


class SimilarQuery(After, SimilarOptions):
    user_id: PathId | None = Field(None, description="Leave out what this user has seen.")


class SimilarUsersQuery(After, Page):
    offset: int = Field(0, ge=0, lt=similar.MAX_SIMILAR_USERS, description="How many to skip first.")


def _admit(call: Call, options: ListOptions, inline_rows: int = 0) -> None:
    if call.from_browser:
        if options.strategy in CF_STRATEGIES:
            call.require("server", f"strategy={options.strategy}")
        _count(call, options, inline_rows + len(options.items))


def _count(call: Call, options: SimilarOptions, inline_rows: int = 0) -> None:
    call.count_as(max(inline_rows, 1) + (options.offset + options.n - 1) // _ITEMS_PER_ROW + options.rules_cost)


@router.get("/v1/users/{user_id}/recommendations")
async def get_recommendations(call: UserCall, user_id: PathId, query: Annotated[ListQuery, Query()]) -> Recommendations:
    """Get a user's top-N list

    It reflects every write that this server has acknowledged. An unknown user gets popular items, labelled so.
    """
    _admit(call, query)
    return await lists.recommend(call.memory, call.memory.user(user_id), query, call.view)


@router.post("/v1/recommendations")
async def recommend(
    call: PublicCall, query: Annotated[After, Query()], body: Annotated[ListRequest | None, Body()] = None
) -> Recommendations:
    """Get a list for a visitor, or rank given candidates

    Inline ratings and events are folded in, on top of the stored ones if there is a `user_id`, and are never stored.
    """
    request, memory = body or ListRequest(), call.memory
    user_id = request.user_id
    if user_id:
        call.act_for([user_id])
    _admit(call, request, len(request.ratings) + len(request.events))
    ratings = rating_rows(memory, request.ratings, "ratings[{}].")
    events = event_rows(memory, request.events, "events[{}].")
    if user_id and not (ratings or events):
        user = memory.user(user_id)
    else:
        user = visitor(memory, user_id, ratings, events, call.view)
    return await lists.recommend(memory, user, request, call.view, request.candidates)


@router.get("/v1/items/{item_id}/similar")
async def get_similar_items(call: PublicCall, item_id: PathId, query: Annotated[SimilarQuery, Query()]) -> SimilarItems:
    """Get the items most like an item

    An unknown item gets popular items, labelled so.
    """
    _count(call, query)
    if query.user_id:
        call.act_for([query.user_id])
    user = call.memory.user(query.user_id) if query.user_id else None
    return await similar.similar_items(call.memory, item_id, user, query, call.view)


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
