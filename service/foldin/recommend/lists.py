"""Top-N lists, by every strategy."""

import time
from collections.abc import Sequence
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from foldin.errors import FoldinError
from foldin.memory.catalogue import EVERYTHING
from foldin.memory.memory import Memory
from foldin.memory.pairs import RATINGS, to_history
from foldin.memory.predicates import ANYTHING
from foldin.memory.user_cache import CachedList, User
from foldin.recommend.arranging import arranged, first_depth
from foldin.recommend.picks import NO_PICKS, PERSONAL, POPULAR, SOURCES, TOGETHER, Picks
from foldin.recommend.plans import Plan, check_only_seen
from foldin.recommend.predictions import has_ratings, neighbour_settings, predict_items, require_ratings
from foldin.recommend.selection import Selection, finish_items, seen_keys
from foldin.runtime import metrics
from foldin.schemas.answers import Reason, Recommendation
from foldin.schemas.list_options import CF_STRATEGIES, RankingOptions
from foldin.store.ids import Keys
from foldin_core.arrays import NO_FLOATS, NO_ROWS, Floats, Mask
from foldin_core.serving import Profile, RatingMatrix, pause_between, strongest_reasons
from foldin_core.serving import Strategy as ModelStrategy

Reasons = list[tuple[Keys, Floats]]

_REASONS = 3
_READ_BY_CONTENT, _FADING = 20, np.float32(0.8)
_BY_MODEL: dict[str, ModelStrategy] = {"best": "best", "together": "best", "trending": "trending", "rating": "rating"}


class _Request:
    """One list in the making."""

    def __init__(
        self, selection: Selection, user: User, options: RankingOptions, context: Keys, matrix: RatingMatrix | None
    ) -> None:
        self.memory, self.active, self.selection = selection.memory, selection.active, selection
        self.user, self.options, self.context, self.matrix = user, options, context, matrix
        self.at = selection.at
        uses_model = self.active and (options.strategy != "rating" or self.active.model.rating)
        self.model_strategy = _BY_MODEL.get(options.strategy) if uses_model else None
        self._first: CachedList | None = None
        """The model's first answer."""

    async def answer(self) -> Picks:
        """A stored user's ranking is kept for as long as its inputs stand."""
        options, selection, (user, _, revision) = self.options, self.selection, self.user
        if not (self.active and self.model_strategy and selection.revision) or revision is None or options.items:
            return await selection.run(self._compute)
        cache = self.memory.lists()
        key = (
            user,
            self.active.version.version,
            selection.revision,
            first_depth(selection),
            options.strategy,
            options.include_seen,
        )
        inputs = revision, self.active.revision
        if (found := cache.get(key, inputs)) and found.holds_at(self.at):
            self._first = found
        picks = await selection.run(self._compute)
        if self._first and self._first is not found:
            cache.add(key, inputs, self._first, self._first.size)
        return picks

    @property
    def sole_source(self) -> CachedList | None:
        """The model's ranking, if the list is made of that and the catalogue alone."""
        first, selection = self._first, self.selection
        if not (first and self.active and first.latest >= 0 and self.options.strategy == "best"):
            return None
        is_whole = len(first.ranked.rows) == first_depth(selection) and (
            self.active.model.rating or not has_ratings(self.memory)
        )
        return first if is_whole and not (selection.has_rules or self.options.rotation or self.options.items) else None

    def reasons(self, picks: Picks, visible: Mask) -> Reasons:
        """For each pick."""
        found: dict[int, tuple[Keys, Floats]] = {}
        for source, explain in ((PERSONAL, self._personal_reasons), (TOGETHER, self._together_reasons)):
            if len((own := picks.take(picks.sources == source)).keys):
                found.update(zip(own.keys.tolist(), explain(own, visible), strict=False))
        return [found.get(key, (NO_ROWS, NO_FLOATS)) for key in picks.keys.tolist()]

    def _compute(self) -> Picks:
        picks = arranged(self.selection, self._ranking)
        if (self.matrix or has_ratings(self.memory)) and np.count_nonzero(missing := np.isnan(picks.ratings)):
            picks = picks._replace(ratings=picks.ratings.copy())
            picks.ratings[missing] = self._ratings(picks.keys[missing])
        return picks

    def _ranking(self, selection: Selection, n: int) -> Picks:
        if self.matrix:
            return self._by_neighbours(self.matrix, selection, n)
        if self.options.strategy != "together":
            return self._by_history(selection, n)
        picks = self._together(selection, n)
        return picks if len(picks.keys) == n else picks.then_others(self._by_history(selection, n), n)

    def _by_history(self, selection: Selection, n: int) -> Picks:
        """Where the model can make nothing of a history, its items' content leads."""
        picks = self._by_model(selection, n) or Picks.of(*selection.popular(n), POPULAR)
        if (self._first and self._first.latest >= 0) or _BY_MODEL.get(self.options.strategy) != "best":
            return picks
        return self._by_content(selection).then_others(picks, n)

    @cached_property
    def _profile(self) -> Profile:
        assert self.active
        start = time.perf_counter()
        profile = self.active.profile(self.user.pairs, self.active.rows(self.context), self.at)
        metrics.FOLD_IN_SECONDS.observe(time.perf_counter() - start)
        return profile

    def _by_model(self, selection: Selection, n: int) -> Picks | None:
        active = self.active
        if not (active and self.model_strategy):
            return None
        if self._first and selection is self.selection and n == first_depth(selection):
            ranked = self._first.ranked
        else:
            if self.model_strategy == "rating":  # whose bounds rule out few items
                selection.expect_long_work()
            profile, left_out = self._profile, active.rows(selection.left_out)
            ranked = active.model.recommend(
                profile, n, at=self.at, strategy=self.model_strategy, allowed=selection.rows, exclude=left_out
            )
            self._first = self._first or CachedList(ranked, profile.latest, pause_between(profile.latest, self.at))
        return Picks(active.key_of_row.take(ranked.rows), ranked.scores, ranked.ratings, ranked.personal.view(np.int8))

    def _by_content(self, selection: Selection) -> Picks:
        if not (selection.content and (len(self.user.pairs) or len(self.context))):
            return NO_PICKS
        history, scale = to_history(self.user.pairs), self.memory.state.scale
        liked = history.take(~(history.ratings <= (scale.low + scale.high) / 2))
        latest = np.append(self.context, liked.items[np.lexsort((liked.items, liked.times))[::-1]])[:_READ_BY_CONTENT]
        weights = _FADING ** np.arange(len(latest), dtype=np.float32)
        return Picks.of(*selection.content.nearest(latest, weights, selection.remaining()), PERSONAL)

    def _together(self, selection: Selection, n: int) -> Picks:
        if not (self.active and (baskets := (model := self.active.model).baskets)):
            return NO_PICKS
        items, left_out = self.active.rows(np.unique(self.context)), self.active.rows(selection.left_out)
        rows, scores = baskets.best(items, n, model.n_rows, selection.rows, left_out)
        return Picks.of(self.active.key_of_row[rows], scores, TOGETHER)

    def _by_neighbours(self, matrix: RatingMatrix, selection: Selection, n: int) -> Picks:
        history, settings = to_history(self.user.pairs), neighbour_settings(self.options)
        order_by, ratings = matrix.score_all(history, settings, user=self.user.key)
        allowed = selection.remaining()[: len(order_by)]
        keys = self.memory.catalogue.top(order_by, allowed & ~np.isnan(order_by[: len(allowed)]), n)
        return Picks.of(keys, order_by[keys], PERSONAL)._replace(ratings=ratings[keys].clip(matrix.low, matrix.high))

    def _ratings(self, keys: Keys) -> Floats:
        if matrix := self.matrix:
            history, settings = to_history(self.user.pairs), neighbour_settings(self.options)
            return matrix.predict(history, keys, settings, user=self.user.key)[0].clip(matrix.low, matrix.high)
        profile = self.active.rating_profile(self.user.pairs) if self.active else None
        return predict_items(self.memory, self.active, profile or self.user.pairs, keys).rating

    def _personal_reasons(self, picks: Picks, visible: Mask) -> Reasons:
        active, keys = self.active, picks.keys
        if self.matrix:
            history = to_history(self.user.pairs)
            weights = self.matrix.explain(history, keys, neighbour_settings(self.options), user=self.user.key)
            weights[:, history.ratings < (self.matrix.low + self.matrix.high) / 2] = 0  # a dislike is no reason
            return strongest_reasons(keys, history.items, weights, visible, _REASONS)
        if not (active and self.model_strategy):
            return []
        profile, rows = self._profile, active.rows(keys)
        allowed = np.zeros(active.model.n_rows, np.bool_)  # only the history's rows are looked at
        allowed[profile.history.items] = visible[active.key_of_row[profile.history.items]]
        found = active.model.explain(
            profile, rows, picks.scores, at=self.at, strategy=self.model_strategy, allowed=allowed, count=_REASONS
        )
        return [(active.key_of_row[rows], weights) for rows, weights in found]

    def _together_reasons(self, picks: Picks, visible: Mask) -> Reasons:
        assert self.active and self.active.model.baskets
        model, baskets = self.active.model, self.active.model.baskets
        items = np.unique(self.context)
        shares = baskets.shares(self.active.rows(items), self.active.rows(picks.keys), model.n_rows)
        return strongest_reasons(picks.keys, items, shares * picks.scores[:, None], visible, _REASONS)


class Page(NamedTuple):
    items: list[Recommendation]
    keys: Keys
    """Of the list up to the page's end."""
    sole_source: CachedList | None


async def recommend(memory: Memory, user: User, plan: Plan, candidates: Sequence[str] | None, elsewhere: Keys) -> Page:
    """None of its items is ``elsewhere``."""
    options, view, matrix = plan.options, plan.view, None
    if options.strategy == "together" and not options.items:
        raise FoldinError("invalid_request", "strategy together needs items: the page's item, or the cart.")
    check_only_seen(options)
    if options.strategy == "rating" or options.strategy in CF_STRATEGIES:
        require_ratings(memory, f"strategy={options.strategy}")
        if options.strategy != "rating" and memory.feedback.totals[RATINGS]:
            matrix = (await memory.cf_index()).ratings
    context, left_out = NO_ROWS, seen_keys(memory, user, options.include_seen)
    if options.items:
        context = memory.catalogue.item_keys(options.items, view)
        left_out = np.concatenate((left_out, context))
    selection = await Selection.of(memory, plan, user, context, left_out)
    selection.leave_out(elsewhere)
    if candidates is not None:
        selection = selection.among(memory.catalogue.item_keys(candidates, EVERYTHING))
    if options.only_seen:
        selection = selection.among(user.pairs["item"])
    selection.is_heavy |= matrix is not None
    request = _Request(selection, user, options, context, matrix)
    whole, reasons = await request.answer(), Reasons()
    picks = whole.take(slice(options.offset, None)) if options.offset else whole
    if options.explain:
        reasons = await selection.run(partial(request.reasons, picks, (await memory.eligible(ANYTHING)).keys))
    ids, keys = memory.catalogue.ids, picks.keys.tolist()
    items: list[Recommendation] = [
        {"item_id": ids[key], "score": score, "predicted_rating": rating, "source": SOURCES[source]}
        # Not strict, because an array is slow to end.
        for key, score, rating, source in zip(keys, picks.scores, picks.ratings, picks.sources.tolist(), strict=False)
    ]
    for item, (because, weights) in zip(items, reasons, strict=False):
        item["because"] = [_reason(memory, *reason, options) for reason in zip(because.tolist(), weights, strict=True)]
    return Page(finish_items(memory, items, keys, options, view), whole.keys, request.sole_source)


def _reason(memory: Memory, key: int, weight: float, options: RankingOptions) -> Reason:
    reason: Reason = {"item_id": memory.catalogue.ids[key], "weight": weight}
    if options.details:
        reason["title"] = memory.catalogue.details(key, EVERYTHING)["title"]
    return reason
