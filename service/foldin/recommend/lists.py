"""Top-N lists, by every strategy."""

from collections.abc import Sequence
from typing import NamedTuple, cast

import numpy as np

from foldin.memory.catalogue import EVERYTHING, View
from foldin.memory.memory import Memory
from foldin.memory.pairs import RATINGS, to_history
from foldin.memory.user_cache import User
from foldin.recommend.predictions import has_ratings, neighbour_settings, predict_items, require_ratings
from foldin.recommend.selection import Selection, finish_items, seen_keys
from foldin.schemas.answers import Reason, Recommendation, Recommendations
from foldin.schemas.list_options import CF_STRATEGIES, ItemFilter, ListOptions
from foldin.store.ids import Keys
from foldin_core.arrays import Floats, Mask
from foldin_core.serving import RatingMatrix, strongest_reasons
from foldin_core.serving import Strategy as ModelStrategy

Reasons = list[tuple[Keys, Floats]]

_DIVERSITY_POOL = 200
_REASONS = 3


class Picks(NamedTuple):
    keys: Keys
    scores: Floats
    ratings: Floats
    personal: int
    """How many, from the first on, the user's own feedback led to."""

    def then(self, rest: "Picks") -> "Picks":
        return Picks._make([*map(np.concatenate, zip(self[:3], rest[:3], strict=True)), self.personal])

    def skip(self, count: int) -> "Picks":
        return Picks(self.keys[count:], self.scores[count:], self.ratings[count:], max(self.personal - count, 0))


class _Request:
    """One list in the making."""

    def __init__(
        self,
        memory: Memory,
        user: User,
        options: ListOptions,
        candidates: Sequence[str] | None,
        matrix: RatingMatrix | None,
    ) -> None:
        self.memory, self.user, self.options = memory, user, options
        self.selection = Selection(memory, options, seen_keys(memory, user, options.include_seen), candidates)
        self.selection.is_heavy |= matrix is not None
        self.active, self.matrix = memory.active_model, matrix
        self.visible = memory.eligible(ItemFilter()).keys if options.explain else None
        strategy, model = options.strategy, self.active and self.active.model
        uses_model = model and (strategy in ("best", "trending") or (strategy == "rating" and model.rating))
        self.model_strategy = cast(ModelStrategy, strategy) if uses_model else None

    def compute(self) -> tuple[Picks, Reasons | None]:
        depth = self.selection.depth
        picks = self._by_model() or self._by_neighbours() or self._diversified(self._popular(self._pool))
        if len(picks.keys) < depth:
            rest = self._popular(depth - len(picks.keys), picks.keys)
            floor = min(0.0, float(picks.scores.min(initial=0)))  # they rank below whatever was scored
            picks = picks.then(rest._replace(scores=np.full_like(rest.scores, floor)))
        if self.options.offset:
            picks = picks.skip(self.options.offset)
        return picks, None if self.visible is None else self._reasons(picks, self.visible)

    @property
    def _pool(self) -> int:
        return max(self.selection.depth, _DIVERSITY_POOL) if self.options.diversity else self.selection.depth

    def _by_model(self) -> Picks | None:
        active, selection, query = self.active, self.selection, self.user.query
        if not (active and query and self.model_strategy):
            return None
        rows, scores, ratings, personal = active.model.recommend(
            query,
            selection.depth,
            strategy=self.model_strategy,
            allowed=selection.rows,
            exclude=active.rows(selection.left_out),
            diversity=self.options.diversity,
        )
        keys = active.key_of_row.take(rows)
        return Picks(keys, scores, ratings if active.model.rating else self._ratings(keys), personal * len(keys))

    def _by_neighbours(self) -> Picks | None:
        matrix = self.matrix
        if matrix is None:
            return None
        history, settings = to_history(self.user.pairs), neighbour_settings(self.options)
        order_by, ratings = matrix.score_all(history, settings, user=self.user.key)
        allowed = self.selection.remaining()[: len(order_by)]
        keys = self.memory.catalogue.top(order_by, allowed & ~np.isnan(order_by[: len(allowed)]), self._pool)
        clipped = ratings[keys].clip(matrix.low, matrix.high)
        return self._diversified(Picks(keys, order_by[keys], clipped, len(keys)))

    def _popular(self, n: int, *taken: Keys) -> Picks:
        keys, users = self.selection.popular(n, *taken)
        return Picks(keys, users, self._ratings(keys), 0)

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
        places = places[: self.selection.depth]
        return Picks(picks.keys[places], picks.scores[places], picks.ratings[places], min(picks.personal, len(places)))

    def _reasons(self, picks: Picks, visible: Mask) -> Reasons:
        active, pairs, keys = self.active, self.user.pairs, picks.keys[: picks.personal]
        reasons: Reasons = []
        if len(keys) and self.matrix:
            history = to_history(pairs)
            weights = self.matrix.explain(history, keys, neighbour_settings(self.options), user=self.user.key)
            weights[:, history.ratings < (self.matrix.low + self.matrix.high) / 2] = 0  # a dislike is no reason
            reasons = strongest_reasons(keys, history.items, weights, visible, _REASONS)
        elif len(keys) and active and self.model_strategy:
            profile = active.profile(pairs)
            allowed = np.zeros(active.model.n_rows, np.bool_)  # only the history's rows are looked at
            allowed[profile.history.items] = visible[active.key_of_row[profile.history.items]]
            found = active.model.explain(
                profile, active.rows(keys), strategy=self.model_strategy, allowed=allowed, count=_REASONS
            )
            reasons = [(active.key_of_row[rows], weights) for rows, weights in found]
        return reasons + [(keys[:0], picks.scores[:0])] * (len(picks.keys) - len(keys))


async def recommend(
    memory: Memory, user: User, options: ListOptions, view: View, candidates: Sequence[str] | None = None
) -> Recommendations:
    """The answer of the recommendation routes."""
    matrix = None
    if options.strategy == "rating" or options.strategy in CF_STRATEGIES:
        require_ratings(memory, f"strategy={options.strategy}")
        if options.strategy != "rating" and memory.feedback.totals[RATINGS]:
            matrix = (await memory.cf_index()).ratings
    request = _Request(memory, user, options, candidates, matrix)
    picks, reasons = await request.selection.run(request.compute)
    ids = memory.catalogue.ids
    keys = picks.keys.tolist()
    items: list[Recommendation] = [
        {"item_id": ids[key], "score": score, "predicted_rating": rating, "source": "personal"}
        for key, score, rating in zip(keys, picks.scores, picks.ratings, strict=False)  # an array is slow to end
    ]
    for item in items[picks.personal :]:
        item["source"] = "popular"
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
