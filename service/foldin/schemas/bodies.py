"""What requests may hold."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from foldin.rules import MAX_CATEGORIES, MAX_EVENT_VALUE
from foldin.schemas.fields import Category, Description, Embedding, Id, ListId, Metadata, Timestamp, Title
from foldin.schemas.list_options import ListOptions, Options, PredictionOptions

MAX_BATCH = 10_000
Batch = Field(max_length=MAX_BATCH, fail_fast=True)


def example(**values: Any) -> ConfigDict:
    return ConfigDict(extra="forbid", allow_inf_nan=False, json_schema_extra={"examples": [values]})


class After(Options):
    after: int | None = Field(None, ge=0, description="A write's `seq`: wait until this server shows that write.")


class InlineRating(BaseModel):
    model_config = example(item_id="1", rating=5)

    item_id: Id
    rating: float = Field(description="On the service's scale, 0..5 unless set otherwise.")
    timestamp: Timestamp | None = None


class NewRating(InlineRating):
    model_config = example(user_id="ada", item_id="1", rating=5)

    user_id: Id
    list_id: ListId = None


class InlineEvent(BaseModel):
    model_config = example(item_id="1", type="view")

    item_id: Id
    type: str = Field(
        max_length=64,
        description="view, click, play, like, bookmark, share, cart, purchase, refund, dismiss or impression.",
    )
    value: float | None = Field(None, gt=0, le=MAX_EVENT_VALUE, description="A quantity, a play count or the like.")
    timestamp: Timestamp | None = None
    order_id: Id | None = Field(None, description="The order that a purchase belongs to, or that a refund takes from.")


class NewEvent(InlineEvent):
    model_config = example(user_id="ada", item_id="1", type="purchase", value=2)

    user_id: Id
    list_id: ListId = None
    revenue: float | None = Field(
        None, ge=0, le=MAX_EVENT_VALUE, description="The line's total, or what a refund pays back. Not for tokens."
    )


class VisitorEvent(BaseModel):
    model_config = example(type="click", list_id="0.0.1.0.v.AAAAAAAAAAAAAAAA")

    type: Literal["click", "impression"]
    list_id: ListId = None
    item_id: Id | None = None


class ItemUpdate(BaseModel):
    """An omitted field is kept; null clears it."""

    model_config = example(item_id="new", title="Moon Station", categories=["Sci-Fi"], metadata={"year": 2031})

    item_id: Id
    title: Title | None = None
    description: Description | None = None
    embedding: Embedding | None = Field(None, description="Your own vector for the item, of one length for all items.")
    categories: Annotated[list[Category], Field(max_length=MAX_CATEGORIES, fail_fast=True)] | None = None
    metadata: Metadata | None = Field(
        None, description="Merged by key; null removes a key. Browsers read only FOLDIN_PUBLIC_METADATA."
    )
    hidden: bool | None = Field(None, description="A hidden item is in no list, but still counts as history.")


class Merge(BaseModel):
    model_config = example(from_user_id="guest-17")

    from_user_id: Id


class Pair(BaseModel):
    model_config = example(user_id="ada", item_id="3")

    user_id: Id
    item_id: Id


class PredictionRequest(PredictionOptions):
    model_config = example(pairs=[{"user_id": "ada", "item_id": "3"}])

    pairs: Annotated[list[Pair], Batch]


class Visitor(Options):
    user_id: Id | None = Field(None, description="Whose stored history to use.")
    ratings: Annotated[list[InlineRating], Batch] = Field([], description="Folded in, never stored.")
    events: Annotated[list[InlineEvent], Batch] = Field([], description="Folded in, never stored.")


class Row(ListOptions):
    candidates: Annotated[list[Id], Batch] | None = Field(None, description="Rank only these items.")


class ListRequest(Visitor, Row):
    model_config = example(ratings=[{"item_id": "61", "rating": 5}], n=5, details=True)


class PageRequest(Visitor):
    model_config = example(user_id="ada", rows=[{"n": 4}, {"strategy": "trending", "n": 4}])

    rows: Annotated[list[Row], Field(min_length=1, max_length=20)]
