"""What a list or a prediction may be asked for."""

from typing import Annotated, Literal, Self

import orjson
from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, FailFast, Field, model_validator

from foldin.schemas import filters
from foldin.schemas.fields import Category, Id, Name, Repeatable, Timestamp

Strategy = Literal["best", "rating", "user_cf", "item_cf", "popular", "trending", "together"]
MAX_ITEMS, MAX_OFFSET = 1000, 100_000
_CHARACTERS_PER_ROW = 100
CF_STRATEGIES = ("user_cf", "item_cf")


class Options(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class Page(Options):
    n: int = Field(10, ge=1, le=MAX_ITEMS, description="How many to return.")
    offset: int = Field(0, ge=0, le=10**9, description="How many to skip first.")


def _checked_condition(text: str) -> str:
    filters.parse_filter(text)
    return text


def _checked_filter(text: str) -> str:
    return text.strip() and _checked_condition(text)


Filter = Annotated[str, Field(max_length=filters.MAX_LENGTH), AfterValidator(_checked_filter)]


def _from_json(value: object) -> object:
    """An address or a command line has only text."""
    try:
        return orjson.loads(value) if isinstance(value, str) else value
    except orjson.JSONDecodeError as error:
        raise ValueError(f"write it as JSON: {error}") from None


class Boost(Options):
    filter: Annotated[str, Field(max_length=filters.MAX_LENGTH), AfterValidator(_checked_condition)]
    factor: float = Field(gt=0, le=10**6, description="What to multiply the scores by; under 1 buries.")


class Pin(Options):
    item_id: Id
    position: int = Field(ge=1, le=MAX_OFFSET, description="From 1.")


class FilterOptions(Options):
    category: Annotated[tuple[Category, ...], FailFast(), Repeatable] = Field(
        (), max_length=100, description="Only these."
    )
    category_match: Literal["any", "all"] = Field("any", description="Whether an item needs one or all of them.")
    exclude_category: Annotated[tuple[Category, ...], FailFast(), Repeatable] = Field(
        (), max_length=100, description="Not these."
    )
    filter: Filter = Field("", description="Such as `price < 5 AND stock > 0 AND category IN ['Bags', 'Mugs']`.")
    q: str = Field("", max_length=200, description="Words that the title, the categories or the id must hold.")

    @property
    def rules_cost(self) -> int:
        """How many rows the filters count as against a rate limit."""
        return len(self.filter) // _CHARACTERS_PER_ROW


class ArrangingOptions(FilterOptions, Page):
    offset: int = Field(0, ge=0, le=MAX_OFFSET, description="How many to skip first.")
    exclude: Annotated[tuple[Id, ...], FailFast(), Repeatable] = Field(
        (), max_length=10_000, description="Items to leave out."
    )
    boost: Annotated[list[Boost], Field(max_length=10), BeforeValidator(_from_json)] = Field(
        [], description="Multiplies the scores of the items that match a filter."
    )
    pin: Annotated[list[Pin], Field(max_length=100), BeforeValidator(_from_json)] = Field(
        [], description="Puts items in fixed places, if the list may show them."
    )
    limit_per: Annotated[
        dict[Annotated[str, Field(max_length=256)], Annotated[int, Field(ge=1, le=MAX_ITEMS)]],
        Field(max_length=5),
        BeforeValidator(_from_json),
    ] = Field({}, description="For a field, the most items that may share a value of it.")
    diversity: float = Field(0, ge=0, le=1, description="Trades rank for variety.")
    rotation: float = Field(0, ge=0, le=1, description="How far items sink that the user was shown and did not take.")
    details: bool = Field(False, description="Add each item's title, description, categories and metadata.")

    @property
    def rules_cost(self) -> int:
        return super().rules_cost + sum(1 + len(boost.filter) // _CHARACTERS_PER_ROW for boost in self.boost)


class SimilarOptions(ArrangingOptions):
    placement: Name | None = Field(None, description="Take the options from this stored placement.")
    cursor: str | None = Field(None, max_length=12_000, description="An answer's `next`, for the page after it.")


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


class RankingOptions(StrategyOptions, ArrangingOptions):
    include_seen: Annotated[tuple[str, ...], FailFast(), Repeatable] = Field(
        (),
        max_length=100,
        description="What does not keep an item out: rating, an event type and those lighter than it, or all.",
    )
    only_seen: bool = Field(False, description="Only what `include_seen` lets back in, as for a row to buy again.")
    explain: bool = Field(False, description="Add the liked items that gave most of each score.")
    items: Annotated[tuple[Id, ...], FailFast(), Repeatable] = Field(
        (),
        max_length=MAX_ITEMS,
        description="The page's item, or a cart. They count as the latest feedback, and are left out.",
    )
    at: Timestamp | None = Field(None, description="The moment that the list is for; now by default.")


class ListOptions(RankingOptions, SimilarOptions):
    pass
