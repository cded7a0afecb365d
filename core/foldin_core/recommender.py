"""The models behind one small class that speaks in the caller's own ids."""

import time
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple
from zipfile import BadZipFile

import numpy as np
from numpy.typing import ArrayLike

from foldin_core.arrays import NO_ROWS, Floats, Rows
from foldin_core.data.interactions import History, Interactions
from foldin_core.data.raw_feedback import Columns, Ids, aggregate, checked_ids, checked_moment
from foldin_core.errors import ModelFormatError
from foldin_core.model import Model, Strategy
from foldin_core.model_format import load_model, save_model
from foldin_core.ranking.profile import Profile
from foldin_core.ratings.model import BASES
from foldin_core.settings import TrainingSettings
from foldin_core.training.training import train

Id = int | str
_FEEDBACK_FILE = "feedback.npz"


class Scored(NamedTuple):
    item: Id
    score: float


class Prediction(NamedTuple):
    """A rating, its 90% interval, and what it rests on: one of `foldin_core.ratings.model.BASES`."""

    rating: float
    low: float
    high: float
    basis: str


class User(NamedTuple):
    """Someone who has been folded in. It stands for a user id in the recommender that made it."""

    profile: Profile
    history: History
    model: Model


@dataclass(frozen=True, eq=False, repr=False)
class Recommender:
    """A model with the feedback that it was fitted to. Ids are integers or strings; ``42`` and ``"42"`` are one id."""

    model: Model
    user_ids: Ids
    item_ids: Ids
    """Sorted; an id's position is its row in ``model`` and ``feedback``."""
    feedback: Interactions

    @classmethod
    def fit(
        cls,
        users: ArrayLike,
        items: ArrayLike,
        ratings: ArrayLike | None = None,
        *,
        weights: ArrayLike | None = None,
        times: ArrayLike | None = None,
        tune: bool = True,
        threads: int | None = None,
        **settings: Any,
    ) -> "Recommender":
        """Fit to rows of feedback. A row without a rating, or with NaN, is an event, whose weight is 1 unless given.

        ``settings`` are those of `TrainingSettings`. Raises `ValueError` for a bad array or setting, naming it.
        """
        user_ids, user_rows = np.unique(checked_ids("users", users), return_inverse=True)
        item_ids, item_rows = np.unique(checked_ids("items", items), return_inverse=True)
        if len(user_rows) != len(item_rows) or not len(user_rows):
            raise ValueError(
                f"users and items must be equally long and not empty, not {len(user_rows)} and {len(item_rows)} long."
            )
        columns = Columns.checked(len(user_rows), ratings, weights, times)
        feedback = aggregate(
            user_rows.astype(np.int32), item_rows.astype(np.int32), columns, (len(user_ids), len(item_ids))
        )
        return cls(
            train(feedback, TrainingSettings(**settings), tune=tune, threads=threads), user_ids, item_ids, feedback
        )

    def fold_in(
        self,
        items: ArrayLike,
        ratings: ArrayLike | None = None,
        *,
        weights: ArrayLike | None = None,
        times: ArrayLike | None = None,
    ) -> User:
        """A user from their whole history, without fitting again. Unknown items are ignored.

        If the recommender was fitted with times, a history without them has only just happened.
        """
        rows = self._rows(checked_ids("items", items).tolist())
        times = np.full(len(rows), time.time()) if times is None and self.model.reach.timed else times
        columns, known = Columns.checked(len(rows), ratings, weights, times), rows >= 0
        columns = Columns(*(column[known] for column in columns))
        return self._user_from(
            aggregate(np.zeros_like(rows[known]), rows[known], columns, (1, len(self.item_ids))).history(0)
        )

    def predict(self, user: Id | User, item: Id) -> Prediction:
        """An unknown user or item gets an average, as ``basis`` says. Raises `ValueError` if no ratings were fitted."""
        rating, low, high, basis = self.model.predict(self._user(user).profile, self._rows([item]))
        return Prediction(float(rating[0]), float(low[0]), float(high[0]), BASES[basis[0]])

    def recommend(
        self,
        user: Id | User,
        n: int = 10,
        *,
        strategy: Strategy = "best",
        exclude: ArrayLike = (),
        diversity: float = 0.0,
        items: ArrayLike = (),
        at: Any = None,
        include_seen: bool = False,
    ) -> list[Scored]:
        """The best items for the moment ``at``, or for now. An unknown user gets what is trending and well liked.

        ``items`` are the page's item or a cart: they count as the latest feedback, and are left out. So is all that
        the user has feedback on, unless ``include_seen``.
        """
        _check_list(n, diversity)
        (profile, history, _), moment = self._user(user), None if at is None else checked_moment(at)
        context, left_out = self._known_rows("items", items), self._known_rows("exclude", exclude)
        if len(context):
            profile = self.model.fold_in(history, context, moment)
        left_out = np.concatenate((left_out, context, NO_ROWS if include_seen else history.items))
        ranked = self.model.rank(profile, n, at=moment, strategy=strategy, exclude=left_out, diversity=diversity)
        return self._scored(*ranked)

    def similar_items(self, item: Id, n: int = 10, *, diversity: float = 0.0) -> list[Scored]:
        """Scores run from -1 to 1. An unknown item has no similar ones."""
        _check_list(n, diversity)
        return self._scored(*self.model.similar_items(int(self._rows([item])[0]), n, diversity=diversity))

    def save(self, folder: str | Path) -> None:
        """Write the model, the ids and the feedback to a folder."""
        save_model(self.model, Path(folder))
        arrays = {"offsets": self.feedback.offsets, **self.feedback.pairs._asdict()}
        np.savez(Path(folder) / _FEEDBACK_FILE, user_ids=self.user_ids, item_ids=self.item_ids, **arrays)

    @classmethod
    def load(cls, folder: str | Path) -> "Recommender":
        """Raises `ModelFormatError` if the folder does not hold what `save` wrote."""
        model = load_model(Path(folder))
        try:
            with (Path(folder) / _FEEDBACK_FILE).open("rb") as file, np.load(file) as saved:
                columns = [saved[name] for name in History._fields if name in saved]
                pairs = History(*columns) if "events" in saved else History.once(*columns)  # 0.1.0 saved no repeats
                feedback = Interactions(saved["offsets"], *pairs, model.n_items)
                return cls(model, saved["user_ids"], saved["item_ids"], feedback)
        except (OSError, EOFError, ValueError, KeyError, TypeError, BadZipFile) as error:
            raise ModelFormatError(f"The feedback in {folder} is missing or damaged: {error}") from error

    @cached_property
    def _user_rows(self) -> dict[str, int]:
        return _positions(self.user_ids)

    @cached_property
    def _item_rows(self) -> dict[str, int]:
        return _positions(self.item_ids)

    def _rows(self, items: Iterable[Id]) -> Rows:
        return np.array([self._item_rows.get(str(item), -1) for item in items], np.int32)

    def _known_rows(self, name: str, items: ArrayLike) -> Rows:
        rows = self._rows(checked_ids(name, items).tolist())
        return rows[rows >= 0]

    def _user(self, user: Id | User) -> User:
        if isinstance(user, User):
            if user.model is not self.model:
                raise ValueError("This user was folded in by another recommender; fold their history in again.")
            return user
        row = self._user_rows.get(str(user))
        return self.fold_in([]) if row is None else self._user_from(self.feedback.history(row))

    def _user_from(self, history: History) -> User:
        return User(self.model.fold_in(history), history, self.model)

    def _scored(self, rows: Rows, scores: Floats) -> list[Scored]:
        return list(map(Scored, self.item_ids[rows].tolist(), scores.tolist()))


def _positions(ids: Ids) -> dict[str, int]:
    return {str(each): row for row, each in enumerate(ids.tolist())}


def _check_list(n: int, diversity: float) -> None:
    if not isinstance(n, int | np.integer) or n < 0:
        raise ValueError(f"n must be a whole number from 0 up, not {n!r}.")
    if not 0 <= diversity <= 1:
        raise ValueError(f"diversity must be from 0 to 1, not {diversity!r}.")
