"""The default list: retrieve, describe, score, apply the rules, and fill."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate

import numpy as np

from foldin_core.arrays import NO_FLOATS, NO_ROWS, Floats, Mask, Rows
from foldin_core.data.sparse_rows import SparseRows
from foldin_core.kernels.preferences import weigh_views
from foldin_core.ranking import rules
from foldin_core.ranking.item_set import ItemSet
from foldin_core.ranking.profile import Profile
from foldin_core.ranking.scorer import Scorer
from foldin_core.ranking.top_n import Index, Query, best_rows
from foldin_core.signals.reach import Reach
from foldin_core.signals.repeats import revisited
from foldin_core.signals.signal import HALF_LIVES, VIEWS, Candidates, Context, Signal
from foldin_core.signals.visit import VISIT_SECONDS, pause_between

_FROM_THE_BASE_SCORE = 64
_SCANNED = 1024
"""Beside the items that links lead to, only this many are tried: the most wanted that pass the filter."""
_TINY = np.float32(1e-30)


@dataclass(frozen=True, eq=False)
class Pipeline:
    indexes: Sequence[Index]
    """For the base score: those of the trained items, and of the new ones if there are any."""
    trained: ItemSet
    reach: Reach
    signals: Sequence[Signal]
    follows_order: bool
    scorer: Scorer | None
    """The base score stands in for a missing one."""
    new_links: SparseRows | None
    """Those that lead to new items."""

    @cached_property
    def features(self) -> list[str]:
        return [name for names in self._names for name in names]

    def best(self, profile: Profile, at: int, n: int, allowed: Mask | None, exclude: Rows) -> tuple[Rows, Floats]:
        """The top ``n`` rows and their scores. The candidates do not depend on ``n``, so lists extend each other."""
        disliked = profile.reach.items.compress(profile.reach.likes == 0)
        rows, scores = self._best_of_the_rest(profile, at, n, allowed, np.concatenate((exclude, disliked)))
        if len(rows) < n and len(disliked):  # even if they may be shown, they come last
            last, _ = self._by_base(profile.query, n - len(rows), allowed, np.append(exclude, rows))
            rows, scores = np.append(rows, last), np.append(scores, np.full(len(last), scores.min(initial=0)))
        return rows, scores

    def read(self, profile: Profile, at: int) -> tuple[Context, Query]:
        """The user at a moment, for the signals and for the base score. They must have liked something."""
        history, reach, query, pause = profile.history, profile.reach, profile.query, pause_between(profile.latest, at)
        if len(history.items) > len(reach.items):
            history = history.take(slice(-len(reach.items), None))
        visit = profile.latest - VISIT_SECONDS, pause < VISIT_SECONDS
        half_lives = HALF_LIVES if self.follows_order else NO_FLOATS
        views, preferences, size = weigh_views(history.times, reach.likes, reach.preferences, half_lives, *visit)
        if pause < VISIT_SECONDS:
            pull = self.reach.pulls(reach.items, (preferences - reach.preferences)[None])[0]
            query = query._replace(vector=query.vector + pull * profile.factor_weight, preferences=preferences)
        return Context(history, reach.items, views, profile.latest, pause, size, reach.factors, profile.rating), query

    def retrieve(
        self, context: Context, query: Query, candidates: Candidates, allowed: Mask | None, exclude: Rows
    ) -> tuple[Rows, Floats]:
        """Gather the candidates. Returns the base score's best, whose new items are no candidates."""
        base = self._add_base(query, candidates, allowed, np.concatenate((exclude, context.history.items)))
        for signal in self.signals:
            signal.offer(context, candidates)
        return base

    def describe(self, context: Context, candidates: Candidates) -> Floats:
        features = np.empty((len(self.features), len(candidates.rows)), np.float32)
        for signal, span in self._spans:
            signal.describe(context, candidates, features[span])
        return features

    def _best_of_the_rest(
        self, profile: Profile, at: int, n: int, allowed: Mask | None, exclude: Rows
    ) -> tuple[Rows, Floats]:
        if profile.latest < 0:
            return self._by_base(profile.query, n, allowed, exclude)
        context, query = self.read(profile, at)
        rows, scores = NO_ROWS, NO_FLOATS
        if self.scorer or rules.is_newcomer(context):
            rows, scores = self._ranked_candidates(profile, context, query, allowed, exclude)
        if len(rows) < n:
            rows, scores = _followed_by(
                rows, scores, *self._by_base(query, n - len(rows), allowed, np.append(exclude, rows))
            )
        if context.history.events.max() > 1:
            rows, scores = self._led_by(rules.habits(context), rows, scores, allowed, exclude)
        return rows[:n], scores[:n]

    def _by_base(self, query: Query, n: int, allowed: Mask | None, exclude: Rows) -> tuple[Rows, Floats]:
        return best_rows(self.indexes, self.reach.links, query, n, allowed, exclude)

    def _ranked_candidates(
        self, profile: Profile, context: Context, query: Query, allowed: Mask | None, exclude: Rows
    ) -> tuple[Rows, Floats]:
        with Candidates(self.n_rows, allowed, exclude) as candidates:
            if self.scorer:
                base, base_scores = self.retrieve(context, query, candidates, allowed, exclude)
                scores = self._learned_scores(self.scorer, profile, context, candidates)
            else:
                base, base_scores = self._add_base(query, candidates, allowed, exclude)
                scores = base_scores[base < len(self.trained.counts)]
            scores *= rules.after_dislikes(profile.reach, self.reach.links, self.trained, candidates)
        rows = candidates.rows
        if rules.is_newcomer(context):
            scores *= rules.for_newcomer(context, self.trained, rows)
        order = np.lexsort((rows, -scores))
        return self._with_new_items(rows[order], scores[order], base, base_scores)

    def _learned_scores(self, scorer: Scorer, profile: Profile, context: Context, candidates: Candidates) -> Floats:
        """An item that the user has come back to scores at least what it will once the visit is over.

        No lesson has a repeat within a visit, so the scorer takes one click on a staple for the end of all need of it.
        """
        scores = scorer.score(self.describe(context, candidates))
        if len(places := revisited(context, candidates)):
            afterwards, _ = self.read(profile, profile.latest + VISIT_SECONDS)
            scores[places] = np.maximum(scores, scorer.score(self.describe(afterwards, candidates)))[places]
        return scores

    def _add_base(
        self, query: Query, candidates: Candidates, allowed: Mask | None, exclude: Rows
    ) -> tuple[Rows, Floats]:
        rows, scores = best_rows(
            self.indexes, self.reach.links, query, _FROM_THE_BASE_SCORE, allowed, exclude, _SCANNED
        )
        rows, scores = rows[scores > 0], scores[scores > 0]
        candidates.add_first(rows[rows < len(self.trained.counts)], len(rows))
        return rows, scores

    def _with_new_items(self, rows: Rows, scores: Floats, base: Rows, base_scores: Floats) -> tuple[Rows, Floats]:
        """Most signals know nothing of a new item, so it takes the place that the base score gives it."""
        if len(self.indexes) == 1 or not len(places := np.flatnonzero(base >= len(self.trained.counts))):
            return rows, scores
        before = places - np.arange(len(places))
        equals = scores.take(before, mode="clip") if len(scores) else base_scores[places]
        return np.insert(rows, before, base[places]), np.insert(scores, before, equals)

    def _led_by(
        self, leaders: Rows, rows: Rows, scores: Floats, allowed: Mask | None, exclude: Rows
    ) -> tuple[Rows, Floats]:
        with Candidates(self.n_rows, allowed, exclude) as shown:
            shown.add_first(leaders, len(leaders))
            others = shown.places[rows] == 0
        leading = np.repeat(scores[:1], len(shown.rows))
        return np.append(shown.rows, rows[others]), np.append(leading, scores[others])

    @cached_property
    def n_rows(self) -> int:
        return sum(len(index.bounds.table) for index in self.indexes)

    @cached_property
    def _names(self) -> list[list[str]]:
        return [signal.features(VIEWS if self.follows_order else VIEWS[:1]) for signal in self.signals]

    @cached_property
    def _spans(self) -> list[tuple[Signal, slice]]:
        ends = accumulate(map(len, self._names))
        return [
            (s, slice(end - len(names), end)) for s, names, end in zip(self.signals, self._names, ends, strict=True)
        ]


def _followed_by(rows: Rows, scores: Floats, rest: Rows, base_scores: Floats) -> tuple[Rows, Floats]:
    """The base scores are scaled down so that they begin where the others end."""
    if not len(rows):
        return rest, base_scores
    scaled = base_scores.clip(0) / base_scores.max(initial=_TINY) * scores[-1]
    return np.append(rows, rest), np.append(scores, np.where(base_scores > 0, scaled, base_scores))
