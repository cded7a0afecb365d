"""Everything that answers are computed from: the database's contents, in memory."""

from collections.abc import Iterable

import numpy as np

from foldin.errors import FoldinError
from foldin.memory.active_model import Served, load_active
from foldin.memory.catalogue import Catalogue, View
from foldin.memory.cf_index import Crowd
from foldin.memory.changes import Changes, read_changes
from foldin.memory.feedback import Feedback
from foldin.memory.new_items import NewItems
from foldin.memory.pairs import BLANK, USERS, weights_by_key
from foldin.memory.snapshot import Snapshots
from foldin.memory.user_cache import Person, UserCache, fold_in
from foldin.schemas.list_options import CategoryFilter
from foldin.settings import Settings
from foldin.store import configuration
from foldin.store.connection.database import Database
from foldin.store.keys import Key
from foldin_core.arrays import Mask, Rows
from foldin_core.serving import RatingProfile

_CACHED_MASKS = 64


class Live:
    """Changed by one thread only: in a server, the event loop's."""

    def __init__(self, database: Database, settings: Settings) -> None:
        self.database = database
        """It refuses to go on if the database's history ceases to be the one in memory."""
        self.catalogue = Catalogue()
        self.keys: dict[bytes, Key] = {}
        """By the hash of the secret."""
        self.token_makers: frozenset[tuple[str, bytes]] = frozenset()
        """The ids and hashes of the keys that may make tokens."""
        self.erased_at: dict[bytes, int] = {}
        """The time of each erasure, by the digest of the user's id."""
        self.served: Served | None = None
        self.new_items: NewItems | None = None
        self.changed_users: set[int] = set()
        self.changed_items: set[int] = set()
        """Like ``changed_users``, what ``new_items`` has yet to hear of."""
        self.crowd = Crowd()
        self._users = UserCache()
        self._key_masks: dict[CategoryFilter, Mask] = {}
        self._row_masks: dict[CategoryFilter, Mask | None] = {}

        served = load_active(database, settings)
        while True:
            self.feedback = Feedback(Snapshots(database, settings).current())
            with database.read() as tx:
                if tx.state.weights_seq <= self.feedback.snapshot.seq:  # or they changed just now
                    self.event_types = configuration.event_types(tx)
                    self.weights = weights_by_key(self.event_types)
                    changes = read_changes(tx, 0, self.weights, {}, feedback_after=self.feedback.snapshot.seq)
                    break
        self.apply(changes)
        self.catalogue.rank_ids()
        self.busy_pairs = changes.busy_pairs
        self.state = changes.state
        """The state that memory has reached. Imported feedback and models may still be on their way."""
        self.set_model(served)
        self.fold_new_items()

    @property
    def model_version(self) -> int | None:
        return self.served.version.version if self.served else None

    def awaits_import(self, seq: int) -> bool:
        """Whether an import that ended by ``seq`` has yet to reach memory."""
        return self.feedback.snapshot.seq < min(self.state.import_seq, seq)

    def awaits_model(self, seq: int) -> bool:
        return self.state.model_seq <= seq and self.state.active_version != (self.model_version or 0)

    def fold_new_items(self) -> bool:
        """Do a turn of that work here and now, and return whether more is left."""
        if self.new_items and (with_new_items := self.new_items.refresh(set(), set())):
            self.set_new_items(with_new_items)
        return bool(self.new_items and self.new_items.is_behind)

    def apply(self, changes: Changes) -> None:
        self.catalogue.make_room(changes.state.last_item_key)
        for stone in changes.tombstones:
            if stone.kind == "users":
                self.erased_at[stone.digest] = stone.at
            else:
                self.catalogue.remove(stone.key)
        if changes.items:
            self.catalogue.put(changes.items)
        if self.feedback.apply(changes) or changes.items or changes.tombstones:
            self._key_masks, self._row_masks = {}, {}
        erased = [(stone.key, BLANK) for stone in changes.tombstones if stone.kind == "users"]
        for user, pair in (*changes.ratings, *changes.events, *erased):
            self._users.drop(user)
            if self.new_items:
                self.changed_users.add(user)
                self.changed_items.add(pair[0])
        if len(erased) < len(changes.tombstones):  # a deleted item may be in anyone's history
            self._start_afresh()
        if changes.keys is not None:
            self.keys = {key.digest: key for key in changes.keys}
            self.token_makers = frozenset((key.id, key.digest) for key in changes.keys if key.role != "public")

    def set_feedback(self, feedback: Feedback) -> None:
        feedback.make_room(len(self.catalogue))
        self.feedback = feedback
        self._start_afresh()

    def set_model(self, served: Served | None) -> None:
        self.served = served
        self._start_afresh()

    def set_new_items(self, served: Served) -> None:
        self.served, self._row_masks = served, {}

    def person(self, user_id: str) -> Person:
        user = self.feedback.user_key(user_id)
        cached = self._users.people.get(user)
        return cached or self._users.add_person(fold_in(self.served, user, self.feedback.pairs(user)))

    def rater(self, user: int) -> RatingProfile | None:
        """None without a rating model."""
        rater = self._users.raters.get(user)
        if not rater and self.served and (rater := self.served.rater(self.feedback.pairs(user))):
            self._users.add_rater(user, rater)
        return rater

    def item_keys(self, item_ids: Iterable[str], view: View) -> Rows:
        """0 for an item that is unknown, or that the view does not show."""
        known = self.catalogue.keys
        keys = np.array([known.get(item_id, 0) for item_id in item_ids], np.int32)
        return keys if view.shows_hidden else keys * ~self.catalogue.hidden[keys]

    def event_type_key(self, name: str, field: str, *, stored: bool = False) -> int:
        """With ``stored``, a type that is no longer accepted will do."""
        kind = self.event_types.get(name.lower())
        if kind is None or not (kind.accepted or stored):
            known = ", ".join(name for name, kind in self.event_types.items() if kind.accepted)
            detail = f"{field}: {name!r} is not an event type. Use one of {known}, or add it to FOLDIN_EVENT_WEIGHTS."
            raise FoldinError("invalid_request", detail)
        return kind.key

    def known_items(self) -> Mask:
        """By key: the items that have a record or feedback."""
        size = len(self.catalogue)
        known: Mask = self.catalogue.recorded[:size] | (self.feedback.tallies[:size, USERS] > 0)
        return known & self.catalogue.exists[:size]

    def eligible_keys(self, chosen: CategoryFilter) -> Mask:
        """By key: the items that a list may show."""
        mask = self._key_masks.get(chosen)
        if mask is None or len(mask) != len(self.catalogue):
            if len(self._key_masks) >= _CACHED_MASKS:
                self._key_masks, self._row_masks = {}, {}
            mask = self.known_items()
            mask &= ~self.catalogue.hidden[: len(mask)] & self.catalogue.in_categories(chosen, len(mask))
            self._key_masks[chosen] = mask
        return mask

    def eligible_rows(self, served: Served, chosen: CategoryFilter) -> Mask | None:
        """The same by row of the present model; None if all are eligible."""
        if chosen not in self._row_masks:
            mask = self.eligible_keys(chosen)[served.key_of_row]
            self._row_masks[chosen] = None if mask.all() else mask
        return self._row_masks[chosen]

    def _start_afresh(self) -> None:
        """Drop all that was derived from the feedback or the model."""
        self._users, self._key_masks, self._row_masks = UserCache(), {}, {}
        self.new_items = NewItems(self.served, self.feedback, self.catalogue, self.new_items) if self.served else None
        self.changed_users, self.changed_items = set(), set()
