"""Which items a list may show, whoever it is for."""

import asyncio

import numpy as np

from foldin.memory.active_model import ActiveModel
from foldin.memory.catalogue import Catalogue
from foldin.memory.columns import Some, with_room
from foldin.memory.derived import new_revision
from foldin.memory.feedback import Feedback
from foldin.memory.pairs import USERS
from foldin.memory.predicates import Predicate
from foldin.store.ids import Keys
from foldin_core.arrays import Mask

_CACHED_FILTERS, _CACHED_MODELS = 128, 4
_INLINE_ITEMS = 20_000


def known_items(catalogue: Catalogue, feedback: Feedback, keys: Some | None = None) -> Mask:
    """Whether each key, by default of all, is of an item that has a record or feedback."""
    keys = slice(len(catalogue)) if keys is None else keys
    known: Mask = catalogue.recorded[keys] | (feedback.tallies[keys, USERS] > 0)
    return known & catalogue.exists[keys]


class _RowFlags:
    def __init__(self, active: ActiveModel, by_key: Mask) -> None:
        self.key_of_row, self._row_of_key, self.flags = active.key_of_row, active.row_of_key, by_key[active.key_of_row]
        self.barred = len(self.flags) - int(np.count_nonzero(self.flags))

    def flip(self, keys: Keys) -> None:
        rows = self._row_of_key.take(keys, mode="clip")
        rows = rows[rows >= 0]
        self.flags[rows] ^= True
        self.barred += len(rows) - 2 * int(np.count_nonzero(self.flags[rows]))


class Eligible:
    """The known, visible items that pass one filter. A change to an item changes its own flags, in place."""

    def __init__(self, catalogue: Catalogue, feedback: Feedback, predicate: Predicate) -> None:
        self._catalogue, self._predicate, self._size = catalogue, predicate, len(catalogue)
        self._journals = catalogue.journal, feedback.journal
        self._positions = [journal.position for journal in self._journals]
        self._flags: Mask = np.zeros(self._size, np.bool_)
        self.revision = new_revision()
        self._by_model: dict[int, _RowFlags] = {}

    @property
    def keys(self) -> Mask:
        """A flag for each item key."""
        if len(self._flags) < len(self._catalogue):
            self._flags = with_room(self._flags, len(self._catalogue))
        return self._flags[: len(self._catalogue)]

    def rows(self, active: ActiveModel) -> Mask | None:
        """The same for each row of a model; None if all are eligible."""
        own = self._by_model.get(active.version.version)
        if not own or own.key_of_row is not active.key_of_row:
            own = self._by_model[active.version.version] = _RowFlags(active, self.keys)
            if len(self._by_model) > _CACHED_MODELS:
                del self._by_model[next(iter(self._by_model))]
        return own.flags if own.barred else None

    def fill(self, feedback: Feedback) -> None:
        self._flags = self._passing(feedback, slice(self._size))

    def catch_up(self, feedback: Feedback) -> bool:
        """False if too much has changed for that."""
        positions = [self._catalogue.journal.position, feedback.journal.position]
        if feedback.journal is not self._journals[1]:
            return False
        if positions != self._positions:
            edited, used = (journal.since(at) for journal, at in zip(self._journals, self._positions, strict=True))
            if edited is None or used is None:
                return False
            self._positions = positions
            self._update(feedback, np.array(list({*edited, *used}), np.int32))
        return True

    def _update(self, feedback: Feedback, keys: Keys) -> None:
        flipped = keys[self.keys[keys] != self._passing(feedback, keys)]
        if len(flipped):
            self._flags[flipped] ^= True
            self.revision = new_revision()
            for own in self._by_model.values():
                own.flip(flipped)

    def _passing(self, feedback: Feedback, keys: Some) -> Mask:
        catalogue = self._catalogue
        return known_items(catalogue, feedback, keys) & ~catalogue.hidden[keys] & self._predicate.mask(catalogue, keys)


class Eligibility:
    """Keeps the results of the latest filters."""

    def __init__(self) -> None:
        self._results: dict[Predicate, Eligible] = {}

    async def under(self, predicate: Predicate, catalogue: Catalogue, feedback: Feedback) -> Eligible:
        eligible = self._results.pop(predicate, None)
        if not (eligible and eligible.catch_up(feedback)):
            eligible = Eligible(catalogue, feedback, predicate)
            if len(catalogue) > _INLINE_ITEMS:
                await asyncio.to_thread(eligible.fill, feedback)
            else:
                eligible.fill(feedback)
        self._results[predicate] = eligible
        if len(self._results) > _CACHED_FILTERS:
            del self._results[next(iter(self._results))]
        return eligible
