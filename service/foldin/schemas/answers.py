"""What the service answers with. A float may be NumPy's 32-bit one, which is written with no spurious digits."""

from typing import Any, Literal, NotRequired

from pydantic import ConfigDict, with_config
from typing_extensions import TypedDict

from foldin.schemas.fields import Time
from foldin.schemas.list_options import Strategy
from foldin_core.serving import Basis

ValueType = Literal["number", "text", "boolean", "date"]


def shown_as(**values: Any) -> ConfigDict:
    return ConfigDict(json_schema_extra={"examples": [values]}, use_attribute_docstrings=True)


@with_config(shown_as(accepted=2, seq=17))
class Accepted(TypedDict):
    accepted: int
    seq: int
    """Pass this as `after` to read the write from any worker or replica."""


class StoredRating(TypedDict):
    user_id: str
    item_id: str
    rating: float
    timestamp: Time | None


class StoredEvent(TypedDict):
    user_id: str
    item_id: str
    type: str
    value: float | None
    timestamp: Time | None
    order_id: NotRequired[str]
    revenue: NotRequired[float]
    list_id: NotRequired[str]


class RatingPage(TypedDict):
    items: list[StoredRating]
    total: int


class EventPage(TypedDict):
    items: list[StoredEvent]
    total: int


class Details(TypedDict):
    title: str | None
    categories: list[str]
    metadata: dict[str, Any]
    description: NotRequired[str]


class Item(Details):
    embedding: NotRequired[list[float]]
    item_id: str
    hidden: bool
    rating_count: int
    rating_mean: float | None


class ItemPage(TypedDict):
    items: list[Item]
    total: int


class UserFeedback(TypedDict):
    user_id: str
    rating: float | None
    types: list[str]
    timestamp: Time | None


class ItemFeedback(TypedDict):
    items: list[UserFeedback]
    total: int
    """Users."""
    events: int


class CategoryCount(TypedDict):
    name: str
    count: int


class CategoryPage(TypedDict):
    items: list[CategoryCount]
    total: int


class MetadataField(TypedDict):
    name: str
    type: ValueType
    """The commonest of `types`."""
    types: dict[ValueType, int]
    count: int
    public: bool


class MetadataFields(TypedDict):
    items: list[MetadataField]
    total: int


@with_config(shown_as(user_id="ada", item_id="1210", rating=4.6, low=3.4, high=5, basis="personal"))
class Prediction(TypedDict):
    user_id: str
    item_id: str
    rating: float
    low: float | None
    """With `high`, a 90% interval. Null for the CF strategies."""
    high: float | None
    basis: Basis


class Predictions(TypedDict):
    predictions: list[Prediction]


class ListedItem(TypedDict):
    item_id: str
    score: float
    title: NotRequired[str | None]
    categories: NotRequired[list[str]]
    metadata: NotRequired[dict[str, Any]]
    description: NotRequired[str]


class Reason(TypedDict):
    item_id: str
    weight: float
    title: NotRequired[str | None]


@with_config(shown_as(item_id="1210", score=0.42, predicted_rating=4.6, source="personal"))
class Recommendation(ListedItem):
    predicted_rating: float | None
    source: Literal["personal", "together", "pinned", "popular"]
    because: NotRequired[list[Reason]]


class Served(TypedDict):
    model_version: int | None
    list_id: str
    """Send it with the feedback that the list leads to."""
    variant: NotRequired[str | None]
    next: str | None
    """Pass this as `cursor` for the following page."""


class Recommendations(Served):
    items: list[Recommendation]
    strategy: Strategy


class PageRows(TypedDict):
    rows: list[Recommendations]


class SimilarItem(ListedItem):
    source: Literal["similar", "pinned", "popular"]


class SimilarItems(Served):
    items: list[SimilarItem]


class SimilarUser(TypedDict):
    user_id: str
    score: float


class SimilarUsers(TypedDict):
    users: list[SimilarUser]
    model_version: int | None


class RatingVector(TypedDict):
    """A prediction is global_mean + the two biases + the dot product of the two factor vectors."""

    factors: list[float]
    bias: float
    global_mean: float


class ReachVector(TypedDict):
    factors: list[float]


class Vectors(TypedDict):
    rating: RatingVector | None
    reach: ReachVector
    model_version: int


class ItemVectors(Vectors):
    item_id: str


class UserVectors(Vectors):
    user_id: str
