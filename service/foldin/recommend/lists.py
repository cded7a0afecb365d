"""Top-N lists, by every strategy."""

import time
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple, cast

import numpy as np
from numpy.typing import NDArray

from foldin import clock
from foldin.memory.catalogue import EVERYTHING, View
from foldin.memory.memory import Memory
from foldin.memory.pairs import RATINGS, to_history
from foldin.memory.user_cache import CachedList, User
from foldin.recommend.predictions import has_ratings, neighbour_settings, predict_items, require_ratings
from foldin.recommend.selection import Selection, finish_items, seen_keys
from foldin.runtime import metrics
from foldin.schemas.answers import Reason, Recommendation, Recommendations
from foldin.schemas.list_options import CF_STRATEGIES, ItemFilter, ListOptions
from foldin.store.ids import Keys
from foldin_core.arrays import NO_ROWS, Floats, Mask
from foldin_core.serving import Profile, Ranked, RatingMatrix, pause_between, strongest_reasons
from foldin_core.serving import Strategy as ModelStrategy

Reasons = list[tuple[Keys, Floats]]

_DIVERSITY_POOL = 200
_REASONS = 3


class Picks(NamedTuple):
    keys: Keys
    scores: Floats
    ratings: Floats
    personal: Mask
    """Whether the user's own feedback led to each."""

    def then(self, rest: "Picks") -> "Picks":
        return Picks._make(map(np.concatenate, zip(self, rest, strict=True)))

    def take(self, places: NDArray[np.intp] | Mask | slice) -> "Picks":
        return Picks._make(column[places] for column in self)


class _Request:
    """One list in the making."""

    def __init__(
        self,
        memory: Memory,
        user: User,
        options: ListOptions,
        view: View,
        candidates: Sequence[str] | None,
        matrix: RatingMatrix | None,
    ) -> None:
        self.memory, self.user, self.options = memory, user, options
        self.at = (clock.now() if options.at is None else options.at) // clock.SECOND
        left_out, self.context = seen_keys(memory, user, options.include_seen), NO_ROWS
        if options.items:
            self.context = memory.catalogue.item_keys(options.items, view)
            left_out = np.concatenate((left_out, self.context))
        self.selection = Selection(memory, options, left_out, candidates)
        self.selection.is_heavy |= matrix is not None
        self.active, self.matrix = memory.active_model, matrix
        self.visible = memory.eligible(ItemFilter()).keys if options.explain else None
        strategy, model = options.strategy, self.active and self.active.model
        uses_model = model and (strategy in ("best", "trending") or (strategy == "rating" and model.rating))
        self.model_strategy = cast(ModelStrategy, strategy) if uses_model else None
        self._ranked: Ranked | None = None

    async def answer(self) -> tuple[Picks, Reasons | None]:
        """A stored user's ranking is kept for as long as its inputs stand."""
        options, selection, (user, _, revision) = self.options, self.selection, self.user
        if not (self.active and self.model_strategy and selection.revision) or revision is None or options.items:
            return await selection.run(self.compute)
        cache = self.memory.lists(self.active)
        key = user, selection.revision, selection.depth, options.strategy, options.diversity, options.include_seen
        if (found := cache.get(key, revision)) and pause_between(found.latest, self.at) == found.pause:
            self._ranked = found.ranked
            return await selection.run(self.compute)
        answer, latest = await selection.run(self.compute), self._profile.latest
        assert self._ranked
        cached = CachedList(self._ranked, latest, pause_between(latest, self.at))
        cache.add(key, revision, cached, sum(column.nbytes for column in self._ranked))
        return answer

    def compute(self) -> tuple[Picks, Reasons | None]:
        depth = self.selection.depth
        picks = self._by_model() or self._by_neighbours() or self._diversified(self._popular(self._pool))
        if len(picks.keys) < depth:
            rest = self._popular(depth - len(picks.keys), picks.keys)
            floor = min(0.0, float(picks.scores.min(initial=0)))  # they rank below whatever was scored
            picks = picks.then(rest._replace(scores=np.full_like(rest.scores, floor)))
        if self.options.offset:
            picks = picks.take(slice(self.options.offset, None))
        return picks, None if self.visible is None else self._reasons(picks, self.visible)

    @cached_property
    def _profile(self) -> Profile:
        assert self.active
        start = time.perf_counter()
        profile = self.active.profile(self.user.pairs, self.active.rows(self.context), self.at)
        metrics.FOLD_IN_SECONDS.observe(time.perf_counter() - start)
        return profile

    @property
    def _pool(self) -> int:
        return max(self.selection.depth, _DIVERSITY_POOL) if self.options.diversity else self.selection.depth

    def _by_model(self) -> Picks | None:
        active, selection = self.active, self.selection
        if not (active and self.model_strategy):
            return None
        rows, scores, ratings, personal = self._ranked = self._ranked or active.model.recommend(
            self._profile,
            selection.depth,
            at=self.at,
            strategy=self.model_strategy,
            allowed=selection.rows,
            exclude=active.rows(selection.left_out),
            diversity=self.options.diversity,
        )
        keys = active.key_of_row.take(rows)
        return Picks(keys, scores, ratings if active.model.rating else self._ratings(keys), personal)

    def _by_neighbours(self) -> Picks | None:
        matrix = self.matrix
        if matrix is None:
            return None
        history, settings = to_history(self.user.pairs), neighbour_settings(self.options)
        order_by, ratings = matrix.score_all(history, settings, user=self.user.key)
        allowed = self.selection.remaining()[: len(order_by)]
        keys = self.memory.catalogue.top(order_by, allowed & ~np.isnan(order_by[: len(allowed)]), self._pool)
        clipped = ratings[keys].clip(matrix.low, matrix.high)
        return self._diversified(Picks(keys, order_by[keys], clipped, np.ones(len(keys), np.bool_)))

    def _popular(self, n: int, *taken: Keys) -> Picks:
        keys, users = self.selection.popular(n, *taken)
        return Picks(keys, users, self._ratings(keys), np.zeros(len(keys), np.bool_))

    def _ratings(self, keys: Keys) -> Floats:
        if matrix := self.matrix:
            history, settings = to_history(self.user.pairs), neighbour_settings(self.options)
            return matrix.predict(history, keys, settings, user=self.user.key)[0].clip(matrix.low, matrix.high)
        if has_ratings(self.memory):
            profile = self.active.rating_profile(self.user.pairs) if self.active else None
            return predict_items(self.memory, self.active, profile or self.user.pairs, keys).rating
        return np.full(len(keys), np.nan, np.float32)

    def _diversified(self, picks: Picks) -> Picks:
        """Re-rank a pool of fixed size, so that the pages of one list fit together."""
        places = np.arange(len(picks.keys))
        if self.active and self.options.diversity:
            rows = self.active.rows(picks.keys[:_DIVERSITY_POOL])
            pool = np.flatnonzero(rows >= 0)
            places[pool] = pool[
                self.active.model.diversify(rows[pool], picks.scores[pool], len(pool), self.options.diversity)
            ]
        return picks.take(places[: self.selection.depth])

    def _reasons(self, picks: Picks, visible: Mask) -> Reasons:
        active, pairs, (keys, scores, *_) = self.active, self.user.pairs, picks.take(picks.personal)
        reasons: Reasons = []
        if len(keys) and self.matrix:
            history = to_history(pairs)
            weights = self.matrix.explain(history, keys, neighbour_settings(self.options), user=self.user.key)
            weights[:, history.ratings < (self.matrix.low + self.matrix.high) / 2] = 0  # a dislike is no reason
            reasons = strongest_reasons(keys, history.items, weights, visible, _REASONS)
        elif len(keys) and active and self.model_strategy:
            profile = self._profile
            allowed = np.zeros(active.model.n_rows, np.bool_)  # only the history's rows are looked at
            allowed[profile.history.items] = visible[active.key_of_row[profile.history.items]]
            found = active.model.explain(
                profile,
                active.rows(keys),
                scores,
                at=self.at,
                strategy=self.model_strategy,
                allowed=allowed,
                count=_REASONS,
            )
            reasons = [(active.key_of_row[rows], weights) for rows, weights in found]
        of_personal = iter(reasons)
        return [next(of_personal) if personal else (keys[:0], scores[:0]) for personal in picks.personal]


async def recommend(
    memory: Memory, user: User, options: ListOptions, view: View, candidates: Sequence[str] | None = None
) -> Recommendations:
    """The answer of the recommendation routes."""
    matrix = None
    if options.strategy == "rating" or options.strategy in CF_STRATEGIES:
        require_ratings(memory, f"strategy={options.strategy}")
        if options.strategy != "rating" and memory.feedback.totals[RATINGS]:
            matrix = (await memory.cf_index()).ratings
    request = _Request(memory, user, options, view, candidates, matrix)
    picks, reasons = await request.answer()
    ids = memory.catalogue.ids
    keys = picks.keys.tolist()
    items: list[Recommendation] = [
        {"item_id": ids[key], "score": score, "predicted_rating": rating, "source": "personal" if own else "popular"}
        # Not strict, because an array is slow to end.
        for key, score, rating, own in zip(keys, picks.scores, picks.ratings, picks.personal.tolist(), strict=False)
    ]
    for item, (because, weights) in zip(items, reasons or (), strict=False):
        item["because"] = [_reason(memory, *reason, options) for reason in zip(because.tolist(), weights, strict=True)]
    version = request.active.version.version if request.active else None
    items = finish_items(memory, items, keys, options, view)
    return {"items": items, "strategy": options.strategy, "model_version": version}


def _reason(memory: Memory, key: int, weight: float, options: ListOptions) -> Reason:
    reason: Reason = {"item_id": memory.catalogue.ids[key], "weight": weight}
    if options.details:
        reason["title"] = memory.catalogue.details(key, EVERYTHING)["title"]
    return reason
