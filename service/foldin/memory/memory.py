"""The parts of memory together: everything that answers are computed from."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor

from foldin.memory.active_model import ActiveModel, load_active, load_named
from foldin.memory.catalogue import Catalogue
from foldin.memory.cf_index import CfIndex, CfIndexer
from foldin.memory.changes import Changes, read_changes
from foldin.memory.content import Content
from foldin.memory.credentials import Credentials
from foldin.memory.eligibility import Eligibility, Eligible
from foldin.memory.event_types import EventTypes
from foldin.memory.feedback import Feedback
from foldin.memory.impressions import Impressions
from foldin.memory.new_items import TURN_SECONDS, NewItems
from foldin.memory.placements import Placements
from foldin.memory.predicates import Predicate
from foldin.memory.snapshot import Snapshots
from foldin.memory.trends import Trends
from foldin.memory.user_cache import ListCache, PageCache, User, UserCache
from foldin.settings import Settings
from foldin.store.changes import changed_items
from foldin.store.connection import Database, Transaction
from foldin_core.serving import RatingProfile

_LARGEST_BACKLOG = 250_000
_TURNS_BEFORE_A_SWAP = 4


class Memory:
    """Each part applies changes to itself, and only this class replaces one. In a server, the event loop does both."""

    def __init__(self, database: Database, settings: Settings, *, all_new_items: bool = False) -> None:
        """Load everything. Of many new items only the first are folded in, unless ``all_new_items``."""
        self.database = database
        """It refuses to go on if the database's history ceases to be the one in memory."""
        self.catalogue, self.credentials = Catalogue(), Credentials()
        self.placements, self.impressions = Placements(), Impressions()
        self._settings, self._named_models, self._loading = settings, dict[int, ActiveModel | None](), asyncio.Lock()
        self.content, self._refreshing = Content(self.catalogue), asyncio.Lock()
        self._users, self._eligibility, self._cf = UserCache(), Eligibility(), CfIndexer()
        self.active_model: ActiveModel | None = None
        """With the new items that have been folded in, and the latest trends."""
        self._trends: Trends | None = None
        self._new_items: NewItems | None = None
        self._to_replay: list[Changes] | None = None
        with ThreadPoolExecutor(2) as pool:  # the cached files are checked while the items are read
            model = pool.submit(load_active, database, settings)
            snapshot = pool.submit(Snapshots(database, settings).current)
            with database.read() as tx:
                known = Changes(tx.state, items=changed_items(tx, 0))
            self.catalogue.apply(known)
            self.content.apply(known)
            self.catalogue.rank_ids()
            active, self.feedback = model.result(), Feedback(snapshot.result())
        while True:
            with database.read() as tx:
                if tx.state.weights_seq <= (seq := self.feedback.snapshot.seq):  # or they changed just now
                    self.event_types = EventTypes(tx)
                    changes = read_changes(tx, 0, self.event_types, {}, feedback_after=seq, items_after=known.state.seq)
                    break
            self.feedback = Feedback(Snapshots(database, settings).current())
        self._apply_slice(changes)
        self.state, self._busy_pairs = changes.state, changes.busy_pairs
        """The state that memory has reached. Imported feedback and models may still be on their way."""
        self._follow_model(active)
        while self._new_items_are_behind:
            self.active_model = self._refresh(self.active_model, self._new_items) or self.active_model
            if not all_new_items:
                break
        if self._trends and self.active_model:
            self.active_model = self.active_model.with_trends_of(self._trends.refresh())

    @property
    def model_version(self) -> int | None:
        return self.active_model.version.version if self.active_model else None

    def user(self, user_id: str) -> User:
        key = self.feedback.user_key(user_id)
        return User(key, self.feedback.pairs(key), self.feedback.revision_of(key))

    async def model(self, version: int) -> ActiveModel | None:
        """One that a placement names. Unless it is the active one, it is as it was trained, and loads on first use."""
        if version == self.model_version:
            return self.active_model
        if version not in self._named_models:
            async with self._loading:
                if version not in self._named_models:
                    arguments = self.database, self._settings, version, self.placements.model_versions
                    self._named_models[version] = await asyncio.to_thread(load_named, *arguments)
        return self._named_models[version]

    def lists(self) -> ListCache:
        return self._users.lists(self.feedback)

    def pages(self) -> PageCache:
        return self._users.pages(self.feedback)

    def rating_profile(self, user: int) -> RatingProfile | None:
        return self._users.rating_profile(user, self.active_model, self.feedback) if self.active_model else None

    async def eligible(self, predicate: Predicate) -> Eligible:
        return await self._eligibility.under(predicate, self.catalogue, self.feedback)

    async def cf_index(self) -> CfIndex:
        return await self._cf.index(self.feedback, self.state)

    def awaits_import(self, seq: int) -> bool:
        """Whether an import that ended by ``seq`` has yet to reach memory."""
        return self.feedback.snapshot.seq < min(self.state.import_seq, seq)

    def awaits_model(self, seq: int) -> bool:
        return self.state.model_seq <= seq and self.state.active_version != (self.model_version or 0)

    def read_changes(self, tx: Transaction) -> Changes | None:
        """What `apply` needs to reach the transaction's state. None if loading afresh is needed, or quicker."""
        if tx.state.weights_seq > self.state.seq or tx.state.posted_rows - self.state.posted_rows > _LARGEST_BACKLOG:
            return None
        return read_changes(tx, self.state.seq, self.event_types, self._busy_pairs)

    async def apply(self, changes: Changes) -> None:
        for index, part in enumerate(changes.slices() if changes.state.seq > self.state.seq else ()):
            if index:
                await asyncio.sleep(0)
            self._apply_slice(part)
        self.state, self._busy_pairs = changes.state, changes.busy_pairs
        self._cf.forget_erased(self.state)

    async def replace_feedback(self, load: Callable[[], Awaitable[Feedback]]) -> None:
        """``load`` gives feedback that holds all that memory does now. What is applied meanwhile is replayed on it."""
        self._to_replay = []
        try:
            feedback = await load()
            for index, changes in enumerate(self._to_replay):  # which may grow meanwhile
                feedback.apply(changes)
                if len(changes) > 100 or index % 20 == 0:
                    await asyncio.sleep(0)
        finally:
            self._to_replay = None
        feedback.make_room(len(self.catalogue))
        self.feedback = feedback
        self._follow_model(self.active_model)

    async def replace_model(self, active: ActiveModel | None) -> None:
        """Its new items are worked out first, for a few seconds at most, so that they do not drop out of lists."""
        async with self._refreshing:
            coming = NewItems(active, self.feedback, self.catalogue, self.content, None) if active else None
            for _ in range(_TURNS_BEFORE_A_SWAP):
                if coming and coming.lacks_vectors:
                    active = await asyncio.to_thread(self._refresh, active, coming) or active
            self._new_items = coming
            self._follow_model(active)

    async def follow_trends(self) -> None:
        """Bring them up to date, on a thread."""
        if (trends := self._trends) and trends.is_behind:
            model = await asyncio.to_thread(trends.refresh)
            if trends is self._trends and self.active_model and model.trained is not self.active_model.model.trained:
                self.active_model = self.active_model.with_trends_of(model)

    async def fold_new_items(self) -> bool:
        """Do one turn of that work, on a thread. Return whether some item still lacks its vectors."""
        async with self._refreshing:
            new_items = self._new_items
            if self._new_items_are_behind:
                active = await asyncio.to_thread(self._refresh, self.active_model, new_items)
                if active and self.active_model and new_items is self._new_items:
                    self.active_model = active.with_trends_of(self.active_model.model)
        return self.content.is_behind or bool(new_items and new_items.lacks_vectors)

    @property
    def _new_items_are_behind(self) -> bool:
        return self.content.is_behind or bool(self._new_items and self._new_items.is_behind)

    def _refresh(self, active: ActiveModel | None, new_items: NewItems | None) -> ActiveModel | None:
        self.content.refresh(active, time.monotonic() + TURN_SECONDS)
        return new_items.refresh() if new_items and new_items.is_behind else None

    def _follow_model(self, active: ActiveModel | None) -> None:
        self.active_model = active
        self._new_items = (
            NewItems(active, self.feedback, self.catalogue, self.content, self._new_items) if active else None
        )
        self._trends = Trends(active, self.feedback) if active else None

    def _apply_slice(self, changes: Changes) -> None:
        self.credentials.apply(changes)
        self.placements.apply(changes)
        self.impressions.apply(changes)
        if changes.placements is not None:
            named = self.placements.model_versions
            self._named_models = {version: model for version, model in self._named_models.items() if version in named}
        self.catalogue.apply(changes)
        self.content.apply(changes)
        self.feedback.apply(changes)
        if self._new_items:
            self._new_items.apply(changes)
        if self._to_replay is not None:
            self._to_replay.append(changes)
