"""The catalogue."""

from typing import Annotated

from fastapi import Body, Query
from pydantic import Field

from foldin.api.http.call import PublicCall, ServerCall
from foldin.api.http.route import new_router
from foldin.api.rows import one_or_many
from foldin.memory.pairs import EVENTS, RATINGS
from foldin.recommend.items import find_items, look_up_item
from foldin.schemas.answers import Accepted, Item, ItemPage
from foldin.schemas.bodies import After, Batch, ItemUpdate
from foldin.schemas.fields import PathId
from foldin.schemas.list_options import FilterOptions, Page
from foldin.store import items, removal

router = new_router("Catalogue")

_SKIPPED_PER_ROW = 1000
"""Against a rate limit, skipping this many items counts as a row."""


class SearchQuery(After, FilterOptions, Page):
    q: str = Field("", max_length=200, description="Words that the title must hold, in any case, accents aside.")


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
    """List items or search their titles, the most popular first

    Tokens and public keys do not see hidden items, or private metadata.
    """
    call.count_as(1 + query.offset // _SKIPPED_PER_ROW)
    return await find_items(call.memory, query.q, query.item_filter, query, call.view)


@router.get("/v1/items/{item_id}")
async def get_item(call: PublicCall, item_id: PathId, query: Annotated[After, Query()]) -> Item:
    """Get an item, with the count and mean of its ratings"""
    return look_up_item(call.memory, item_id, call.view)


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
