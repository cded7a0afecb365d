"""The content of the whole catalogue as it is now, and what items without a trained row borrow by it."""

import time
from collections import deque

import numpy as np

from foldin.memory.active_model import ActiveModel
from foldin.memory.catalogue import Catalogue, categories_of
from foldin.memory.changes import Changes
from foldin.memory.fields import metadata_of
from foldin.store.ids import Keys
from foldin.store.items import ItemRow
from foldin_core.arrays import NO_FLOATS, NO_ROWS, Mask
from foldin_core.serving import MOST_BORROWERS, ContentIndex, Loans, Record, SparseRows, content_vectors, item_terms

_BATCH = 500


def record_of(row: ItemRow | None) -> Record:
    if row is None:
        return Record()
    return Record(row.title, row.description, categories_of(row), metadata_of(row), row.embedding_array)


class Content:
    """Rows are item keys. The event loop tells it of changes, and one thread at a time works them in."""

    def __init__(self, catalogue: Catalogue) -> None:
        self._catalogue = catalogue
        self._edited: deque[int] = deque()
        self._terms = [SparseRows(np.zeros(2, np.int64), NO_ROWS, NO_FLOATS)]
        self._rows = 1
        self._row_of_key = np.zeros(1, np.int32)
        """Among all the ``_terms``, whose first row is empty."""
        self._reworded: list[Keys] = []
        self._vectors: SparseRows | None = None
        self._indexed_for: str | None = None
        self.index: ContentIndex | None = None
        self.reworded = NO_ROWS
        """The keys whose terms are not those of the index before."""

    @property
    def is_behind(self) -> bool:
        return bool(self._edited)

    def apply(self, changes: Changes) -> None:
        self._edited.extend(row.key for row in changes.items if row.hidden is not None)
        self._edited.extend(stone.key for stone in changes.tombstones if stone.kind == "items")

    def refresh(self, active: ActiveModel | None, deadline: float) -> None:
        """Read edited records until the deadline. If that was all of them, make the index anew where it must be."""
        while self._edited:
            if time.monotonic() > deadline:
                break
            edited = {self._edited.popleft() for _ in range(min(len(self._edited), _BATCH))}
            self._read(np.array(sorted(edited), np.int32))
        else:
            if self._reworded:
                self._terms = [SparseRows.joined(self._terms).take(self._row_of_key)]
                self._rows, self._row_of_key = len(self._row_of_key), np.arange(len(self._row_of_key), dtype=np.int32)
                self.reworded, self._reworded = np.concatenate(self._reworded), []
                self._vectors, self._indexed_for = content_vectors(self._terms[0]), None
        version = active.version.name if active else ""
        if self._vectors and self._indexed_for != version:
            users = np.zeros(len(self._vectors.offsets) - 1, np.float32)
            if active:
                keys = active.key_of_row[: active.stored.n_items]
                users[keys[keys < len(users)]] = active.stored.trained.counts[keys < len(users)]
            index = ContentIndex(self._vectors, users)
            index.similar(0, 0, index.has_terms)  # without a model, its kernel has not been loaded
            self.index, self._indexed_for = index, version

    def _read(self, keys: Keys) -> None:
        terms = item_terms(record_of(self._catalogue.records.get(key)) for key in keys.tolist())
        self._row_of_key = np.pad(self._row_of_key, (0, max(keys[-1] + 1 - len(self._row_of_key), 0)))
        rows, settled = self._row_of_key[keys], len(self._terms[0].offsets) - 1
        if rows.max() < settled and terms.equals(self._terms[0].take(rows)):
            return  # as after an edit of prices or stock
        self._terms.append(terms)
        self._reworded.append(keys)
        self._row_of_key[keys], self._rows = self._rows + np.arange(len(keys)), self._rows + len(keys)


class Borrowers:
    """The latest items that have content but no trained row, with their loans from one model's rows."""

    def __init__(self, active: ActiveModel, content: Content) -> None:
        self._active, self._content = active, content
        self._index: ContentIndex | None = None
        self.keys, self.loans = NO_ROWS, Loans.none(0)
        self._lacking: Mask = np.zeros(0, np.bool_)
        self._stale: Mask = np.zeros(0, np.bool_)
        """Those whose loans are from an earlier index. They are used until they are redone."""

    @property
    def is_behind(self) -> bool:
        return self._index is not self._content.index or bool(self._stale.any())

    @property
    def lacks_loans(self) -> bool:
        return bool(self._lacking.any())

    def refresh(self, deadline: float) -> bool:
        """Work until the deadline, on the latest items first. Return whether anything may have changed."""
        index = self._content.index
        if not (index and self.is_behind):
            return False
        if index is not self._index:
            self._follow(index)
        turn = np.append(np.flatnonzero(self._lacking)[::-1], np.flatnonzero(self._stale & ~self._lacking)[::-1])
        for start in range(0, len(turn), _BATCH):
            places = turn[start : start + _BATCH]
            lenders, self.loans.shares[places] = index.lenders(self.keys[places])
            self.loans.lenders[places] = self._active.rows(lenders).clip(0)
            self._lacking[places] = self._stale[places] = False
            if time.monotonic() > deadline:
                break
        return True

    def loans_of(self, keys: Keys) -> Loans:
        loans, known = Loans.none(len(keys)), np.isin(keys, self.keys)
        for column, own in zip(loans, self.loans, strict=True):
            column[known] = own[self.keys.searchsorted(keys[known])]
        return loans

    def _follow(self, index: ContentIndex) -> None:
        keys = np.flatnonzero(index.has_terms & (index.users == 0))[-MOST_BORROWERS:].astype(np.int32)
        self._lacking = ~np.isin(keys, self.keys[~self._lacking]) | np.isin(keys, self._content.reworded)
        self._stale = np.ones(len(keys), np.bool_)
        self._index, self.keys, self.loans = index, keys, self.loans_of(keys)
