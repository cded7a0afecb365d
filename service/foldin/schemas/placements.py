"""Placements, and their results."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator
from typing_extensions import TypedDict

from foldin.schemas.bodies import Visitor, example
from foldin.schemas.fields import Id, Name, Text, Time
from foldin.schemas.list_options import MAX_ITEMS, Options, RankingOptions

Goal = Literal["clicks", "purchases", "revenue"]


class PlacementOptions(RankingOptions):
    model_version: int | None = Field(None, ge=1, lt=2**31, description="A kept model, instead of the active one.")


class VariantRequest(Options):
    name: Name
    weight: float = Field(1, ge=1e-6, le=1e6, description="Its share of the users, against the other weights.")
    options: PlacementOptions = Field(default_factory=PlacementOptions, description="Each replaces the placement's.")


class PlacementRequest(Options):
    model_config = example(
        options={"n": 6}, variants=[{"name": "plain"}, {"name": "varied", "options": {"diversity": 0.5}}]
    )

    options: PlacementOptions = Field(default_factory=PlacementOptions)
    variants: Annotated[list[VariantRequest], Field(max_length=10)] | None = None
    goal: Goal = "clicks"
    description: Annotated[Text, Field(max_length=500)] = ""

    @model_validator(mode="after")
    def _names_differ(self) -> Self:
        if len({variant.name for variant in self.variants or ()}) < len(self.variants or ()):
            raise ValueError("each variant needs a name of its own")
        return self

    def definition(self) -> dict[str, Any]:
        """As it is stored: with only the options that were given."""
        variants = [
            {
                "name": each.name,
                "weight": each.weight,
                "options": each.options.model_dump(mode="json", exclude_unset=True),
            }
            for each in self.variants or ()
        ]
        options = self.options.model_dump(mode="json", exclude_unset=True)
        return {"options": options, "variants": variants, "goal": self.goal, "description": self.description}


class PreviewRequest(Visitor):
    model_config = example(user_id="ada", options={"n": 6, "diversity": 0.5})

    options: PlacementOptions = Field(default_factory=PlacementOptions)
    items: Annotated[list[Id], Field(max_length=MAX_ITEMS)] = Field([], description="The page's item, or a cart.")
    similar_to: Id | None = Field(None, description="Show the items like this one, instead of the user's list.")


class VariantAnswer(TypedDict):
    name: str
    weight: float
    options: dict[str, Any]


class PlacementAnswer(TypedDict):
    name: str
    options: dict[str, Any]
    variants: list[VariantAnswer]
    goal: Goal
    description: str
    updated_at: Time | None
    seq: int


class PlacementList(TypedDict):
    items: list[PlacementAnswer]


class Figures(TypedDict):
    lists: int
    impressions: int
    clicks: int
    purchases: int
    revenue: float


class Lift(TypedDict):
    """0.2 is a fifth more of the goal for each user than the first variant gets."""

    estimate: float
    low: float
    high: float


class VariantResults(Figures):
    variant: str | None
    users: int
    lift: Lift | None


class Day(Figures):
    day: str
    placement: str | None
    variant: str | None


class Results(TypedDict):
    placement: str
    goal: Goal
    started_at: Time | None
    comparison: int
    """1 for the placement's first set of variants, and so on."""
    comparisons: int
    variants: list[VariantResults]
    split_as_weighted: bool
    winner: str | None
    days: list[Day]


class Earnings(Figures):
    days: list[Day]
