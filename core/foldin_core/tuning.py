"""The weights of the base score, which retrieves candidates and ranks where there is no scorer."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Tuning:
    """Training leaves these as they are. A model stores them, and one of 0.1.0 has values of its own."""

    event_power: float = 0.5
    """A pair weighs its events' relative strength to this power."""
    factor_weight: float = 0.2
    """The factors' part in reach; the links have 1."""
    prior: float = 0.02
    """How much of the trending list goes into the list for a long history."""
    trend_prior: float = 0.3
    """How much more, as far as items really rise and fall."""
    newcomer_prior: float = 0.15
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
