"""UserCF and ItemCF: a weighted average over the most similar users or items, worked out for each request.

The plain form is ``Σ similarity·rating / Σ similarity`` over the K most similar users who rated the item, or the K
items of the history that are most similar to it. Only positive similarities count. The default form averages and
compares residuals from a baseline of biases instead, and trusts a similarity less when it rests on few ratings.
"""

from concurrent.futures import Executor, ThreadPoolExecutor
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from foldin_core.arrays import Floats, Offsets, Rows
from foldin_core.data.interactions import History, Interactions
from foldin_core.data.sparse_rows import SparseRows, spans
from foldin_core.kernels import cf as kernels

_MEASURES = {"cosine": kernels.COSINE, "pearson": kernels.PEARSON, "euclidean": kernels.EUCLIDEAN}
_NEIGHBOURS = 40
_SHRINKAGE = 100.0
_DAMPING = 0.25
_BIAS_DAMPING = 3.0
_BIAS_ROUNDS = 4
# A list counts a vote in an item's favour unless it is this many deviations below the mean.
_LIFT = 1.0

NEIGHBOURHOOD_RATINGS = 1_000_000
"""In a larger matrix, a request reads only about this many ratings: those of the users who overlap most with it."""
HISTORY_RATINGS = 5_000
"""A request reads at most this many of the asker's ratings, the latest."""


@dataclass(frozen=True)
class NeighbourSettings:
    """``None`` takes the default: cosine, and 40 neighbours."""

    method: Literal["user_cf", "item_cf"]
    similarity: Literal["cosine", "pearson", "euclidean"] | None = None
    neighbors: int | None = None
    plain: bool = False

    def __post_init__(self) -> None:
        if self.method not in ("user_cf", "item_cf"):
            raise ValueError(f"method must be user_cf or item_cf, not {self.method!r}")
        if self.similarity is not None and self.similarity not in _MEASURES:
            raise ValueError(f"similarity must be one of {', '.join(_MEASURES)}, not {self.similarity!r}")
        if self.neighbors is not None and self.neighbors < 1:
            raise ValueError(f"neighbors must be at least 1, not {self.neighbors}")


@dataclass(frozen=True, eq=False)
class RatingMatrix:
    """A snapshot of the ratings with their baselines.

    In each method ``history`` is the asker's live one, which may hold rows that the matrix lacks, and ``user`` is the
    asker's own row in the snapshot, which is skipped.
    """

    by_user: SparseRows
    by_item: SparseRows
    user_biases: Floats
    item_baselines: Floats
    low: float
    high: float
    mean: float
    deviation: float

    @classmethod
    def build(cls, interactions: Interactions) -> "RatingMatrix":
        with ThreadPoolExecutor(2) as pool:
            return cls.of(SparseRows.of_ratings(interactions), interactions.n_items, pool)

    @classmethod
    def of(cls, by_user: SparseRows, n_items: int, pool: Executor) -> "RatingMatrix":
        transposing = pool.submit(by_user.transposed, n_items)
        ratings = by_user.values if len(by_user.values) else np.zeros(1, np.float32)
        low, high, mean = float(ratings.min()), float(ratings.max()), float(ratings.mean(dtype=np.float64))
        users, items = np.zeros(len(by_user.offsets) - 1, np.float32), np.zeros(n_items, np.float32)
        variance = kernels.fit_biases(*by_user, mean, _BIAS_DAMPING, _BIAS_ROUNDS, users, items)
        return cls(
            by_user, transposing.result(), users, items + mean, low, high, mean, variance**0.5 if low < high else 1.0
        )

    @property
    def n_items(self) -> int:
        return len(self.item_baselines)

    def predict(
        self, history: History, items: Rows, settings: NeighbourSettings, *, user: int = -1
    ) -> tuple[Floats, NDArray[np.uint8]]:
        """Unclipped ratings, and their bases. Where no neighbour speaks, the rating is the baseline."""
        tally = _Poll(self, history, settings, user).tally(items)
        return tally.ratings, tally.basis

    def score_all(self, history: History, settings: NeighbourSettings, *, user: int = -1) -> tuple[Floats, Floats]:
        """What to order a list by, and the unclipped ratings, for every item; NaN where no neighbour speaks.

        The plain form orders by the rating. The default weighs in the support, or a list would be full of obscure
        items that a single neighbour loved.
        """
        support, ratings, *_ = _Poll(self, history, settings, user).tally(np.arange(self.n_items, dtype=np.int32))
        ratings[support == 0] = np.nan
        return ratings if settings.plain else support * self.favour(ratings), ratings

    def explain(self, history: History, items: Rows, settings: NeighbourSettings, *, user: int = -1) -> Floats:
        """Each history item's share of the neighbours' votes for each of ``items``."""
        weights = np.zeros((len(items), len(history.items)), np.float32)
        poll = _Poll(self, history, settings, user)
        weights[:, poll.order] = poll.shares(items)
        return weights

    def favour(self, ratings: Floats) -> Floats:
        """How much a rating counts for an item in a list; against it, if negative."""
        return np.asarray((ratings - self.mean) / self.deviation + _LIFT)

    def neighbourhood(self, items: Rows, user: int) -> tuple[SparseRows, Floats, int]:
        """The ratings by item that a request reads, with their users' biases and the asker's row among those users."""
        if len(self.by_user.values) <= NEIGHBOURHOOD_RATINGS:
            return self.by_item, self.user_biases, user
        # A rare item says more about a person, and a sample of a popular one's raters is enough.
        raters = self.by_item.take(items, most=max(NEIGHBOURHOOD_RATINGS // 4 // max(len(items), 1), 1))
        rarity = (self.by_item.offsets[items + 1] - self.by_item.offsets[items]) ** -0.5
        overlaps = np.bincount(raters.columns, np.repeat(rarity, np.diff(raters.offsets)))
        users = np.flatnonzero(overlaps)
        users = users[users != user]
        counts = self.by_user.offsets[users + 1] - self.by_user.offsets[users]
        order = np.argsort(-overlaps[users] / np.sqrt(counts))
        fits = np.cumsum(counts[order]) - counts[order] < NEIGHBOURHOOD_RATINGS
        users = np.sort(users[order[fits]])
        return self.by_user.take(users).transposed(self.n_items), self.user_biases[users], -1


class _Tally(NamedTuple):
    support: Floats
    ratings: Floats
    basis: NDArray[np.uint8]
    similarities: Floats
    places: Rows


class _Poll:
    """One asker's history, set against the other users."""

    def __init__(self, matrix: RatingMatrix, history: History, settings: NeighbourSettings, user: int) -> None:
        self._matrix, self._settings = matrix, settings
        order = _latest_ratings(history) if len(history.items) > HISTORY_RATINGS else history.items.argsort()
        offsets, baselines = matrix.by_item.offsets, matrix.item_baselines
        self.count, excess = kernels.read_history(offsets, baselines, history.items, history.ratings, order)
        self.order = order[: self.count]
        self.bias = excess / (self.count + _BIAS_DAMPING)
        self._items, self._residuals = history.items[self.order], history.ratings[self.order]
        if not settings.plain:
            self._residuals -= baselines.take(self._items) + self.bias
        self._by_item, self._user_biases, asker = matrix.neighbourhood(self._items, user)
        self._ratings = (*self._by_item, self._user_biases, baselines)
        self._overlap = kernels.group_by_rater(self._ratings, self._items, int(asker), not settings.plain)

    def tally(self, targets: Rows, *, keep_neighbours: bool = False) -> _Tally:
        matrix, settings = self._matrix, self._settings
        by_users = settings.method == "user_cf"
        most = min(settings.neighbors or _NEIGHBOURS, len(self._user_biases) if by_users else self.count)
        shape = (len(targets) if keep_neighbours else 1, max(most, 1))
        similarities, places = np.zeros(shape, np.float32), np.zeros(shape, np.int32)
        sums, basis = np.zeros((2, len(targets)), np.float32), np.empty(len(targets), np.uint8)
        shrinkage, damping = (0.0, 0.0) if settings.plain else (_SHRINKAGE, _DAMPING)
        rule = (by_users, _MEASURES[settings.similarity or "cosine"], shrinkage, matrix.deviation)
        kernels.poll_neighbours(
            self._ratings, self._overlap, self._items, self._residuals, targets, rule, similarities, places, sums
        )
        offsets, baselines = matrix.by_item.offsets, matrix.item_baselines
        kernels.conclude(offsets, baselines, targets, sums, matrix.mean, self.bias, self.count > 0, damping, basis)
        return _Tally(sums[0], sums[1], basis, similarities, places)

    def shares(self, targets: Rows) -> Floats:
        """A neighbouring item casts its own vote. A neighbouring user's is split among the items shared with them."""
        matrix, plain = self._matrix, self._settings.plain
        support, _, _, similarities, places = self.tally(targets, keep_neighbours=True)
        row, slot = np.nonzero(similarities)
        votes, places = similarities[row, slot], places[row, slot]
        if self._settings.method == "item_cf":
            ratings = self._residuals[places] + (0 if plain else matrix.item_baselines[targets[row]] + self.bias)
        else:
            places = self._by_item.offsets[targets[row]] + places
            raters = self._by_item.columns[places]
            ratings = self._by_item.values[places] + (0 if plain else self.bias - self._user_biases[raters])
        votes *= ratings / support[row] if plain else matrix.favour(ratings)
        if self._settings.method == "user_cf":
            counts, ends, positions, _ = self._overlap
            shared = counts[raters]
            places = positions[spans(ends[raters] - shared, shared)]
            row, votes = np.repeat(row, shared), np.repeat(votes / shared, shared)
        shares = np.bincount(row * self.count + places, votes, len(targets) * self.count)
        return shares.reshape(len(targets), self.count).astype(np.float32)


def _latest_ratings(history: History) -> Offsets:
    """The places of the latest ratings, in item order."""
    latest = np.lexsort((history.items, history.times, ~np.isnan(history.ratings)))[-HISTORY_RATINGS:]
    return latest[history.items[latest].argsort()]
