"""The catalogue."""

from typing import Annotated

from fastapi import Body, Query
from pydantic import Field

from foldin.api.http.call import AdminCall, PublicCall, ServerCall
from foldin.api.http.route import new_router
from foldin.api.rows import one_or_many
from foldin.memory.pairs import EVENTS, RATINGS
from foldin.recommend.items import count_categories, describe_fields, find_items, item_feedback, look_up_item
from foldin.schemas.answers import Accepted, CategoryPage, Item, ItemFeedback, ItemPage, MetadataFields
from foldin.schemas.bodies import After, Batch, ItemUpdate
from foldin.schemas.fields import PathId
from foldin.schemas.list_options import MAX_ITEMS, FilterOptions, Page
from foldin.store import items, removal

router = new_router("Catalogue")

_SKIPPED_PER_ROW = 1000
"""Against a rate limit, skipping this many items counts as a row."""


class SearchQuery(After, FilterOptions, Page):
    hidden: bool | None = Field(None, description="Only hidden items, or only those that are not.")


class FeedbackQuery(After, Page):
    pass


class CategoryQuery(After, Page):
    n: int = Field(MAX_ITEMS, ge=1, le=MAX_ITEMS, description="How many to return.")


@router.post("/v1/items")
async def put_items(
    call: ServerCall, body: Annotated[ItemUpdate | Annotated[list[ItemUpdate], Batch], Body()]
) -> Accepted:
    """Create or update one item or an array of them

    Omitted fields are kept, and metadata merges by key. An item needs no record to be rated.
    """
    records = [row.model_dump(exclude_unset=True) for row in one_or_many(body)[0]]
    _, seq = await call.service.writer.write(lambda tx: items.put_items(tx, records), len(records))
    return {"accepted": len(records), "seq": seq}


@router.get("/v1/items")
async def search_items(call: PublicCall, query: Annotated[SearchQuery, Query()]) -> ItemPage:
    """List, filter or search items, the most popular first

    Tokens and public keys do not see hidden items, or private metadata.
    """
    call.count_as(1 + query.offset // _SKIPPED_PER_ROW + query.rules_cost)
    return await find_items(call.memory, query, query.hidden, query, call.view)


@router.get("/v1/categories")
async def list_categories(call: PublicCall, query: Annotated[CategoryQuery, Query()]) -> CategoryPage:
    """List the categories, with how many items that are not hidden each has"""
    found = await count_categories(call.memory)
    return {"items": found[query.offset : query.offset + query.n], "total": len(found)}


@router.get("/v1/admin/fields")
async def list_fields(call: AdminCall, query: Annotated[After, Query()]) -> MetadataFields:
    """List the fields of the items' metadata, with their types and how many items have each"""
    found = await describe_fields(call.memory, call.service.access.browser_view)
    return {"items": found, "total": len(found)}


@router.get("/v1/items/{item_id}")
async def get_item(call: PublicCall, item_id: PathId, query: Annotated[After, Query()]) -> Item:
    """Get an item, with the count and mean of its ratings"""
    return look_up_item(call.memory, item_id, call.view)


@router.get("/v1/items/{item_id}/feedback")
async def list_feedback(call: AdminCall, item_id: PathId, query: Annotated[FeedbackQuery, Query()]) -> ItemFeedback:
    """List who gave feedback on an item, the latest first"""
    return await call.service.read(lambda tx: item_feedback(tx, call.memory, item_id, query))


@router.delete("/v1/items/{item_id}")
async def delete_item(call: ServerCall, item_id: PathId) -> Accepted:
    """Delete an item and all feedback on it

    To keep the feedback, hide the item instead.
    """
    rows = int(
        call.memory.feedback.tallies[call.memory.catalogue.item_keys([item_id], call.view)[0], [RATINGS, EVENTS]].sum()
    )
    count, seq = await call.service.writer.write(lambda tx: removal.delete_item(tx, item_id, feedback_rows=rows))
    return {"accepted": count, "seq": seq}
