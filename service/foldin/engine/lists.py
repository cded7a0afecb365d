"""Top-N lists, by every strategy."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, cast

import numpy as np
from numpy.typing import NDArray

from foldin.engine.catalogue import CategoryFilter
from foldin.engine.list_options import CF_STRATEGIES, ListOptions
from foldin.engine.live import Live
from foldin.engine.pairs import RATINGS, to_history
from foldin.engine.predictions import has_ratings, neighbour_settings, predict_items, require_ratings
from foldin.engine.selection import Selection, finish_items, seen_keys
from foldin.engine.tastes import Taste
from foldin_core.arrays import Floats, Mask, Rows
from foldin_core.collaborative import RatingMatrix
from foldin_core.model import Strategy as ModelStrategy

Reasons = list[tuple[Rows, Floats]]

_DIVERSITY_POOL = 200
_REASONS = 3


class Picks(NamedTuple):
    keys: Rows
    scores: Floats
    ratings: Floats
    personal: Mask

    def then(self, rest: "Picks") -> "Picks":
        return Picks._make(np.concatenate(columns) for columns in zip(self, rest, strict=True))

    def at(self, places: slice | NDArray[Any]) -> "Picks":
        return Picks._make(column[places] for column in self)


class _Request:
    """One list in the making."""

    def __init__(self, live: Live, taste: Taste, options: ListOptions, candidates: Sequence[str] | None) -> None:
        self.live, self.taste, self.options = live, taste, options
        self.selection = Selection(live, options, seen_keys(live, taste, options.include_seen), candidates)
        self.served = live.served
        self.matrix: RatingMatrix | None = None
        self.visible = live.eligible_keys(CategoryFilter()) if options.explain else None
        strategy, model = options.strategy, self.served and self.served.model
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
            picks = picks.at(slice(self.options.offset, None))
        return picks, None if self.visible is None else self._reasons(picks, self.visible)

    @property
    def _pool(self) -> int:
        return max(self.selection.depth, _DIVERSITY_POOL) if self.options.diversity else self.selection.depth

    def _by_model(self) -> Picks | None:
        served, selection, profile = self.served, self.selection, self.taste.profile
        if not (served and profile and self.model_strategy):
            return None
        rows, scores, ratings, personal = served.model.recommend(
            profile,
            selection.depth,
            strategy=self.model_strategy,
            allowed=selection.rows,
            exclude=served.rows(selection.left_out),
            diversity=self.options.diversity,
        )
        keys = served.key_of_row.take(rows)
        return Picks(keys, scores, ratings if served.model.rating else self._ratings(keys), personal)

    def _by_neighbours(self) -> Picks | None:
        matrix = self.matrix
        if matrix is None:
            return None
        history, settings = to_history(self.taste.pairs), neighbour_settings(self.options)
        order_by, ratings = matrix.score_all(history, settings, user=self.taste.user)
        allowed = self.selection.remaining()[: len(order_by)]
        keys = self.live.catalogue.top(order_by, allowed & ~np.isnan(order_by[: len(allowed)]), self._pool)
        clipped = ratings[keys].clip(matrix.low, matrix.high)
        return self._diversified(Picks(keys, order_by[keys], clipped, np.ones(len(keys), np.bool_)))

    def _popular(self, n: int, *taken: Rows) -> Picks:
        keys, users = self.selection.popular(n, *taken)
        return Picks(keys, users, self._ratings(keys), np.zeros(len(keys), np.bool_))

    def _ratings(self, keys: Rows) -> Floats:
        if matrix := self.matrix:
            history, settings = to_history(self.taste.pairs), neighbour_settings(self.options)
            return matrix.predict(history, keys, settings, user=self.taste.user)[0].clip(matrix.low, matrix.high)
        if has_ratings(self.live):
            return predict_items(self.live, self.served, self.taste, keys).rating
        return np.full(len(keys), np.nan, np.float32)

    def _diversified(self, picks: Picks) -> Picks:
        """Re-rank a pool of fixed size, so that the pages of one list fit together."""
        places = np.arange(len(picks.keys))
        if self.served and self.options.diversity:
            rows = self.served.rows(picks.keys[:_DIVERSITY_POOL])
            pool = np.flatnonzero(rows >= 0)
            places[pool] = pool[
                self.served.model.diversify(rows[pool], picks.scores[pool], len(pool), self.options.diversity)
            ]
        return picks.at(places[: self.selection.depth])

    def _reasons(self, picks: Picks, visible: Mask) -> Reasons:
        served, taste = self.served, self.taste
        reasons: Reasons = [(picks.keys[:0], picks.scores[:0])] * len(picks.keys)
        places = np.flatnonzero(picks.personal)
        if len(places) and self.matrix:
            history = to_history(taste.pairs)
            weights = self.matrix.explain(
                history, picks.keys[places], neighbour_settings(self.options), user=taste.user
            )
            for place, row in zip(places, weights * visible[history.items], strict=True):
                best = np.argsort(-row, kind="stable")[: min(_REASONS, np.count_nonzero(row > 0))]
                reasons[place] = history.items[best], row[best]
        elif len(places) and served and taste.profile and self.model_strategy:
            found = served.model.explain(
                taste.profile,
                served.rows(picks.keys[places]),
                strategy=self.model_strategy,
                allowed=visible[served.key_of_row],
                count=_REASONS,
            )
            for place, (rows, row_weights) in zip(places, found, strict=True):
                reasons[place] = served.key_of_row[rows], row_weights
        return reasons


async def recommend(
    live: Live, taste_of: Callable[[], Taste], options: ListOptions, candidates: Sequence[str] | None = None
) -> Any:
    """The answer of the recommendation routes. ``taste_of`` is called late, so that it fits the model in use."""
    matrix = None
    if options.strategy == "rating" or options.strategy in CF_STRATEGIES:
        require_ratings(live, f"strategy={options.strategy}")
        if options.strategy != "rating" and live.feedback.totals[RATINGS]:
            matrix = (await live.crowd.view(live.feedback, live.state)).ratings
    request = _Request(live, taste_of(), options, candidates)
    request.matrix = matrix
    request.selection.is_heavy |= matrix is not None
    picks, reasons = await request.selection.run(request.compute)
    ids = live.catalogue.ids
    keys = picks.keys.tolist()
    items: list[dict[str, Any]] = [
        {"item_id": ids[key], "score": score, "predicted_rating": rating, "source": "personal" if own else "popular"}
        for key, score, rating, own in zip(keys, picks.scores, picks.ratings, picks.personal.tolist(), strict=False)
    ]
    for item, (because, weights) in zip(items, reasons or (), strict=False):
        item["because"] = [
            {"item_id": ids[key], "weight": weight}
            | ({"title": live.catalogue.details(key)["title"]} if options.details else {})
            for key, weight in zip(because.tolist(), weights, strict=True)
        ]
    version = request.served.version.version if request.served else None
    return {"items": finish_items(live, items, keys, options), "strategy": options.strategy, "model_version": version}
