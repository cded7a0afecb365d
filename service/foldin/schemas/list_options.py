"""What a list or a prediction may be asked for."""

from functools import cached_property
from typing import Annotated, Literal, NamedTuple, Self

from pydantic import BaseModel, ConfigDict, FailFast, Field, model_validator

from foldin.schemas.fields import Category, Id, Repeatable, Timestamp

Strategy = Literal["best", "rating", "user_cf", "item_cf", "popular", "trending"]
MAX_ITEMS = 1000
CF_STRATEGIES = ("user_cf", "item_cf")


class Options(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class Page(Options):
    n: int = Field(10, ge=1, le=MAX_ITEMS, description="How many to return.")
    offset: int = Field(0, ge=0, le=10**9, description="How many to skip first.")


class ItemFilter(NamedTuple):
    wanted: tuple[str, ...] = ()
    match: Literal["any", "all"] = "any"
    unwanted: tuple[str, ...] = ()


class FilterOptions(Options):
    category: Annotated[tuple[Category, ...], FailFast(), Repeatable] = Field(
        (), max_length=100, description="Only these."
    )
    category_match: Literal["any", "all"] = Field("any", description="Whether an item needs one or all of them.")
    exclude_category: Annotated[tuple[Category, ...], FailFast(), Repeatable] = Field(
        (), max_length=100, description="Not these."
    )

    @cached_property
    def item_filter(self) -> ItemFilter:
        return ItemFilter(tuple(dict.fromkeys(self.category)), self.category_match, self.exclude_category)


class SimilarOptions(FilterOptions, Page):
    offset: int = Field(0, ge=0, le=100_000, description="How many to skip first.")
    exclude: Annotated[tuple[Id, ...], FailFast(), Repeatable] = Field(
        (), max_length=10_000, description="Items to leave out."
    )
    diversity: float = Field(0, ge=0, le=1, description="Trades score for variety.")
    details: bool = Field(False, description="Add each item's title, categories and metadata.")


class StrategyOptions(Options):
    strategy: Strategy = Field("best", description="How to score.")
    similarity: Literal["cosine", "pearson", "euclidean"] | None = Field(None, description="For the CF strategies.")
    neighbors: int | None = Field(None, ge=1, le=10_000, description="For the CF strategies: the K of top-K.")
    plain: bool = Field(False, description="For the CF strategies: the textbook formula, uncentred and unshrunk.")

    @model_validator(mode="after")
    def _neighbour_options_need_cf(self) -> Self:
        if (self.similarity or self.neighbors or self.plain) and self.strategy not in CF_STRATEGIES:
            raise ValueError("similarity, neighbors and plain need strategy user_cf or item_cf")
        return self


class PredictionOptions(StrategyOptions):
    strategy: Literal["best", "rating", "user_cf", "item_cf"] = Field(
        "best", description="best and rating both ask the rating model."
    )


class ListOptions(StrategyOptions, SimilarOptions):
    include_seen: Annotated[tuple[str, ...], FailFast(), Repeatable] = Field(
        (), max_length=100, description="Kinds of feedback that do not keep an item out: rating, an event type or all."
    )
    explain: bool = Field(False, description="Add the liked items that gave most of each score.")
    items: Annotated[tuple[Id, ...], FailFast(), Repeatable] = Field(
        (),
        max_length=MAX_ITEMS,
        description="The page's item, or a cart. They count as the latest feedback, and are left out.",
    )
    at: Timestamp | None = Field(None, description="The moment that the list is for; now by default.")
