"""A model version in memory, with the way between item keys and its rows."""

import shutil
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from foldin.errors import FoldinError
from foldin.memory.derived import new_revision
from foldin.memory.pairs import Pairs, to_history
from foldin.runtime.cache import FolderCache
from foldin.runtime.logs import log
from foldin.settings import Settings
from foldin.store import models
from foldin.store.connection import Database, Transaction
from foldin.store.ids import Keys
from foldin_core.arrays import NO_ROWS, Rows
from foldin_core.errors import ModelFormatError
from foldin_core.serving import Loans, Model, NewItem, Profile, RatingProfile, load_model

ITEM_KEYS_FILE = "item_keys.npy"


@dataclass(frozen=True, eq=False)
class ActiveModel:
    version: models.Version
    stored: Model
    model: Model
    """That one, with its new items and the trends of now."""
    key_of_row: Keys
    row_of_key: Rows
    """-1 for an item without a row. It ends in one, so clipping a later key to its length gives -1 too."""
    revision: int = field(default_factory=new_revision, init=False)

    def rows(self, keys: Keys) -> Rows:
        return self.row_of_key.take(keys, mode="clip")

    def profile(self, pairs: Pairs, items: Rows = NO_ROWS, at: int | None = None) -> Profile:
        return self.model.fold_in(to_history(pairs, self.row_of_key), items, at)

    def rating_profile(self, pairs: Pairs) -> RatingProfile | None:
        """The rating side of `profile` alone, if the model has one."""
        return self.model.rating.fold_in(to_history(pairs, self.row_of_key)) if self.model.rating else None

    def with_new_items(self, keys: Keys, folded: Sequence[NewItem], loans: Loans) -> "ActiveModel":
        """The first of the ``keys`` are those of the ``folded`` items, which have feedback."""
        keys = np.concatenate([self.key_of_row[: self.model.n_items], keys])
        model = self.model.with_new_items(folded, loans)
        return replace(self, model=model, key_of_row=keys, row_of_key=rows_by_key(keys))

    def with_trends_of(self, model: Model) -> "ActiveModel":
        return replace(self, model=self.model.with_trends_of(model))


def rows_by_key(keys: Keys, size: int = 0) -> Rows:
    """The place of each of the ``keys``; -1 for all others below ``size``, and for one past the highest."""
    rows = np.full(max(size, keys.max(initial=0) + 2), -1, np.int32)
    rows[keys] = np.arange(len(keys))
    return rows


def load_active(database: Database, settings: Settings) -> ActiveModel | None:
    return _load_through(FolderCache(settings.cache_dir / "model"), database, models.active_version)


def load_named(database: Database, settings: Settings, version: int, named: Collection[int]) -> ActiveModel | None:
    """One of the versions that placements name. Those that they no longer do leave the cache."""
    for folder in settings.cache_dir.glob("model-*/"):
        if folder.name not in (f"model-{each}" for each in named):
            shutil.rmtree(folder, ignore_errors=True)
    cache = FolderCache(settings.cache_dir / f"model-{version}")
    return _load_through(cache, database, lambda tx: models.get_version(tx, version))


def _load_through(
    cache: FolderCache, database: Database, which: Callable[[Transaction], models.Version | None]
) -> ActiveModel | None:
    """The cache is filled from the database if it is missing or damaged."""
    with cache.locked():
        with database.read() as tx:
            version = which(tx)
        if version is None:
            return None
        if folder := cache.find(version.name):
            return _load(version, folder)
        try:
            with cache.replace(version.name) as folder:
                models.download(database, version, folder)
            return _load(version, folder)
        except OSError as error:
            log.warning("cannot cache the model; keeping it in this process", cause=str(error))
    with TemporaryDirectory() as spare:  # mapped files outlive their folder
        models.download(database, version, Path(spare))
        return _load(version, Path(spare))


def _load(version: models.Version, folder: Path) -> ActiveModel:
    try:
        model = load_model(folder)
    except ModelFormatError as error:
        detail = f"Model version {version.version} cannot be loaded: {error}. Upgrade foldin, or run `foldin train`."
        raise FoldinError("newer_database", detail) from None
    keys = np.load(folder / ITEM_KEYS_FILE)
    return ActiveModel(version, model, model, keys, rows_by_key(keys))
