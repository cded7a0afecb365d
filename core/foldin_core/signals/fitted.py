"""The signals that have arrays of their own, by the name under which a model stores them."""

from typing import Protocol, Self

from foldin_core.signals.content import Content
from foldin_core.signals.demand import Demand
from foldin_core.signals.signal import Signal
from foldin_core.signals.source import Source
from foldin_core.signals.successor import Successor
from foldin_core.signals.transitions import Transitions


class FittedSignal(Signal, Protocol):
    """A dataclass whose fields are arrays, `SparseRows` or JSON values."""

    @classmethod
    def fit(cls, source: Source) -> Self | None:
        """None if the data has nothing for it."""


FITTED_SIGNALS: dict[str, type[FittedSignal]] = {
    "successor": Successor,
    "transitions": Transitions,
    "demand": Demand,
    "content": Content,
}
