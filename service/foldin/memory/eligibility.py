"""Which items a list may show, whoever it is for. A filter on the items themselves is applied here."""

from foldin.memory.active_model import ActiveModel
from foldin.memory.catalogue import Catalogue
from foldin.memory.derived import Derived, new_revision
from foldin.memory.feedback import Feedback
from foldin.memory.pairs import USERS
from foldin.schemas.list_options import ItemFilter
from foldin.store.ids import Keys
from foldin_core.arrays import Mask

_CACHED_FILTERS = 64


def known_items(catalogue: Catalogue, feedback: Feedback) -> Mask:
    """By key: the items that have a record or feedback."""
    size = len(catalogue)
    known: Mask = catalogue.recorded[:size] | (feedback.tallies[:size, USERS] > 0)
    return known & catalogue.exists[:size]


class Eligible:
    """The known, visible items that pass one filter."""

    def __init__(self, catalogue: Catalogue, feedback: Feedback, chosen: ItemFilter) -> None:
        self.keys = known_items(catalogue, feedback) & catalogue.matching(chosen) & ~catalogue.hidden[: len(catalogue)]
        """A flag for each item key."""
        self.revision = new_revision()
        self._rows: tuple[Keys, Mask | None] | None = None

    def rows(self, active: ActiveModel) -> Mask | None:
        """The same for each row of a model; None if all are eligible."""
        if self._rows is None or self._rows[0] is not active.key_of_row:
            mask = self.keys[active.key_of_row]
            self._rows = active.key_of_row, None if mask.all() else mask
        return self._rows[1]


class Eligibility:
    """Keeps the results of the latest filters."""

    def __init__(self) -> None:
        self._results = Derived(dict[ItemFilter, Eligible])

    def under(self, chosen: ItemFilter, catalogue: Catalogue, feedback: Feedback) -> Eligible:
        results = self._results.given(catalogue.revision, feedback.items_revision)
        if chosen not in results:
            if len(results) >= _CACHED_FILTERS:
                results.clear()
            results[chosen] = Eligible(catalogue, feedback, chosen)
        return results[chosen]
