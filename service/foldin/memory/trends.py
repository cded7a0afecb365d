"""Trends that follow the feedback which has come since the model was trained."""

from functools import cached_property

from foldin.memory.active_model import ActiveModel
from foldin.memory.feedback import Feedback
from foldin.memory.pairs import Pair, to_history
from foldin.memory.snapshot import Snapshot
from foldin_core.serving import Model


class Trends:
    """A function of one model and the feedback, so that every worker and replica comes to the same."""

    def __init__(self, active: ActiveModel, feedback: Feedback) -> None:
        self._active, self._feedback = active, feedback
        self._followed: tuple[int, int] | None = None

    @property
    def is_behind(self) -> bool:
        return self._followed != (self._feedback.revision, self._feedback.recent_rows)

    def refresh(self) -> Model:
        """The stored model with the trends of now."""
        self._followed = self._feedback.revision, self._feedback.recent_rows
        users, pairs = self._feedback.with_recent_pairs(self._snapshot)
        evidence = Pair.of(pairs).is_evidence
        return self._active.stored.advanced(users[evidence], to_history(pairs[evidence], self._active.row_of_key))

    @cached_property
    def _snapshot(self) -> Snapshot:
        return self._feedback.snapshot.later_than(self._active.stored.trained.trend.until)
