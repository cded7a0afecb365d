"""A trial run: a model fitted without some of the pairs, and scored on them."""

from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from foldin_core.arrays import Doubles, Mask, Rows
from foldin_core.data.blocks import Histories, shard_blocks
from foldin_core.data.interactions import History, Interactions
from foldin_core.model import Model, Strategy
from foldin_core.progress import Progress
from foldin_core.ranking.profile import Profile
from foldin_core.settings import TrainingSettings
from foldin_core.signals.trend import TICK, Clock
from foldin_core.training.fitting import Fitter
from foldin_core.training.metrics import ndcg, random_split, relevant_pairs, rmse, time_split

_WHOLE_UP_TO, _MOST_PAIRS = 300_000, 2_000_000
_FEWEST_USERS = 20
_FEWEST_USERS_BY_TIME = 200
_USERS_FOR_FIGURES = 1000
_FEWEST_TO_REJECT = 200


class Split(NamedTuple):
    kind: str
    training: Interactions
    held: Interactions
    relevant: Interactions
    users: Rows
    """Those with a history and a relevant pair, shuffled."""


class Trial:
    def __init__(self, split: Split, settings: TrainingSettings, pool: Executor, progress: Progress) -> None:
        self.split = split
        self.fitter = Fitter(split.training, settings, pool, progress)

    def histories(self, count: int) -> list[History]:
        return [self.split.training.history(user) for user in self.split.users[:count]]

    def score(self, model: Model, profiles: Sequence[Profile], n: int, strategy: Strategy = "best") -> Doubles:
        """NDCG@n for the first users of the split, who have these profiles."""
        users = self.split.users[: len(profiles)]
        offsets, items = self.split.training.offsets, self.split.training.items
        lists = np.full((len(users), n), -1, np.int32)
        for line, profile, start, end in zip(
            lists, profiles, offsets[users].tolist(), offsets[users + 1].tolist(), strict=True
        ):
            rows = model.recommend(profile.query, n, strategy=strategy, exclude=items[start:end]).rows
            line[: len(rows)] = rows
        return ndcg(lists, users, self.split.relevant)

    def judge(self, model: Model) -> tuple[dict[str, Any], str | None]:
        """The holdout figures beside the baselines, and why the gate refuses the model, if it does."""
        profiles = [model.fold_in(history) for history in self.histories(_USERS_FOR_FIGURES)]
        ours, popular = self.score(model, profiles, 10), self.score(model, profiles, 10, "popular")
        figures: dict[str, Any] = {"split": self.split.kind, "users": len(profiles), "ratings": 0}
        figures |= {"ndcg": float(ours.mean()), "popular_ndcg": float(popular.mean()), "rmse": None, "mean_rmse": None}
        faults = []
        if ours.mean() < 0.9 * popular.mean() and _clearly_above(popular, ours):
            faults.append("its lists score NDCG@10 {ndcg:.4f} against {popular_ndcg:.4f} for popularity")
        if model.rating and len(pairs := self._predictions(model, profiles)):
            predicted, actual = pairs.T
            mean = np.full_like(actual, model.rating.mean)
            figures |= {"ratings": len(actual), "rmse": rmse(predicted, actual), "mean_rmse": rmse(mean, actual)}
            if figures["rmse"] > 1.05 * figures["mean_rmse"] and _clearly_above(
                (predicted - actual) ** 2, (mean - actual) ** 2
            ):
                faults.append("its predictions have RMSE {rmse:.4f} against {mean_rmse:.4f} for the mean rating")
        return figures, f"On held-out feedback, {' and '.join(faults)}.".format(**figures) if faults else None

    def _predictions(self, model: Model, profiles: Sequence[Profile]) -> Doubles:
        """Predicted and actual held-out ratings, for users chosen without regard to whether they liked anything."""
        held = self.split.held.select(~np.isnan(self.split.held.ratings))
        known = dict(zip(self.split.users.tolist(), profiles, strict=False))
        pairs = [np.empty((0, 2))]
        for user in _shuffled(np.flatnonzero(np.diff(held.offsets)))[:_USERS_FOR_FIGURES].tolist():
            profile = known.get(user) or model.fold_in(self.split.training.history(user))
            history = held.history(user)
            pairs.append(np.column_stack((model.predict(profile, history.items).rating, history.ratings)))
        return np.concatenate(pairs)


def hold_out(data: Histories, seed: int) -> Split | None:
    """Split a sample of the users: by time if that leaves enough to score, or else at random. None if too small."""
    sample = _sample(data, seed)
    if Clock.of(sample).runs:
        later = time_split(sample)
        # Rows that were stamped together, in no meaningful order, stay together.
        later &= sample.times // TICK > sample.times.max(where=~later, initial=0) // TICK
        split = _split("time", sample, later)
        if len(split.users) >= _FEWEST_USERS_BY_TIME:
            return split
    split = _split("random", sample.untimed(), random_split(sample, 0.15, seed))
    return split if len(split.users) >= _FEWEST_USERS else None


def _split(kind: str, data: Interactions, held_out: Mask) -> Split:
    training, held = data.select(~held_out), data.select(held_out)
    relevant, users = relevant_pairs(training, held)
    return Split(kind, training, held, relevant, _shuffled(users))


def _shuffled(users: Any) -> Rows:
    """In the order of a hash, so that the first few of two overlapping sets overlap too."""
    return np.asarray(users[np.argsort(users.astype(np.uint32) * np.uint32(2_654_435_761))], np.int32)


def _sample(data: Histories, seed: int) -> Interactions:
    """Small data whole, and a tenth of the users of large data; users and items without pairs are dropped."""
    share = min(max(_WHOLE_UP_TO, len(data) / 10), _MOST_PAIRS) / len(data)
    lengths = np.diff(data.offsets)
    chosen = lengths > 0
    present = np.count_nonzero(chosen)
    chosen[lengths > 0] = np.random.default_rng(seed).permutation(present) < share * present
    sample = Interactions.joined(
        [
            data.part(first, last).select(np.repeat(chosen[first:last], lengths[first:last]))
            for first, last in shard_blocks(data.offsets)
        ]
    )
    rows = np.cumsum(np.bincount(sample.items, minlength=1) > 0, dtype=np.int32) - np.int32(1)
    return replace(sample, offsets=np.unique(sample.offsets), items=rows[sample.items], n_items=int(rows[-1]) + 1)


def standard_errors(values: Doubles, others: Doubles) -> float:
    """By how many standard errors the mean of paired ``values`` lies above that of ``others``."""
    gains = values - others
    return float(gains.mean() * len(gains) ** 0.5 / max(gains.std(), 1e-12))


def _clearly_above(values: Doubles, others: Doubles) -> bool:
    return len(values) >= _FEWEST_TO_REJECT and standard_errors(values, others) > 3
