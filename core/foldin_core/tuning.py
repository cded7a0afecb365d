"""The ranking settings that training chooses for itself."""

from dataclasses import asdict, dataclass, fields
from typing import Any


@dataclass(frozen=True)
class Tuning:
    """The defaults are where a search starts, and what data too small for one gets."""

    unobserved: float = 0.3
    """The weight in implicit ALS of a pair without feedback."""
    factor_ridge: float = 0.7
    link_ridge: float = 10.0
    event_power: float = 0.5
    """A pair weighs its events' relative strength to this power."""
    factor_weight: float = 0.3
    """The factors' part in reach; the links have 1."""
    prior: float = 0.03
    """How much of the trending list goes into the list for a long history."""
    trend_prior: float = 0.3
    """How much more, as far as items really rise and fall."""
    newcomer_prior: float = 0.3
    """How much of it goes into the list for a history of one item."""
    like_slope: float = 2.2
    """The log-odds of a like for each deviation of predicted rating."""
    trend_power: float = 0.7
    trend_half_life: float = 0.03
    """As a share of all feedback."""
    recency: float = 0.4
    """The share of a history's weight that fades with age."""
    recency_half_life: float = 8.0
    """In items of that history."""
    pairs: int = 0
    """The size of the data at the search that chose these settings; 0 if none did."""

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_json(cls, values: dict[str, Any]) -> "Tuning":
        """Settings that another release added or dropped are skipped, or take their defaults."""
        return cls(**{field.name: values[field.name] for field in fields(cls) if field.name in values})
