"""Trends that follow the feedback which has come since the model was trained."""

from functools import cached_property

from foldin.memory.active_model import ActiveModel
from foldin.memory.feedback import Feedback
from foldin.memory.pairs import Pair
from foldin.memory.snapshot import Snapshot
from foldin_core.serving import Model


class Trends:
    """A function of one model and the feedback, so that every worker and replica comes to the same."""

    def __init__(self, active: ActiveModel, feedback: Feedback) -> None:
        self._active, self._feedback = active, feedback
        self._until = active.stored.trained.trend.until
        self._followed: tuple[int, int] | None = None

    @property
    def is_behind(self) -> bool:
        return self._followed != (self._feedback.revision, self._feedback.recent_rows)

    def refresh(self) -> Model:
        """The stored model with the trends of now."""
        self._followed = self._feedback.revision, self._feedback.recent_rows
        users, pairs = self._feedback.all_pairs(self._snapshot)
        columns, model = Pair.of(pairs), self._active.stored
        rows, times = self._active.rows(columns.item), columns.latest_time
        fresh = columns.is_evidence & (times > self._until) & (rows >= 0) & (rows < model.n_items)
        return model.advanced(users[fresh], rows[fresh], times[fresh])

    @cached_property
    def _snapshot(self) -> Snapshot:
        return self._feedback.snapshot.later_than(self._until)
