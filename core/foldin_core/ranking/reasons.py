"""Why an item is in a list: its ties to the history, against how much everyone wants it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from foldin_core.arrays import NO_ROWS, Floats, Mask, Rows
from foldin_core.data.sparse_rows import SparseRows
from foldin_core.ranking.pipeline import Pipeline
from foldin_core.ranking.profile import Profile
from foldin_core.signals.reach import Reach
from foldin_core.signals.signal import Candidates
from foldin_core.signals.transitions import Transitions

_LEAST_SHARE = 0.1
_TINY = np.float32(1e-30)


class Evidence(NamedTuple):
    """What speaks for some rows. The scorer is no sum, so shares of a score are taken to be shares of this."""

    rows: Rows
    vectors: Floats
    priors: Floats
    """What each has from being wanted by everyone."""
    items: Rows
    preferences: Floats
    reach: Reach
    factor_weight: float
    links: Sequence[SparseRows]
    n_rows: int

    @classmethod
    def of(cls, pipeline: Pipeline, profile: Profile, at: int, rows: Rows, vectors: Floats) -> "Evidence":
        (_, query), demand = pipeline.read(profile, at), pipeline.indexes[0].bounds.table[:, 2]
        # A lone view weighs little, but it is all that there is to go by.
        weight = query.prior_weight * min(float(profile.reach.likes.max()), 1)
        priors = demand[np.minimum(rows, len(demand) - 1)] * (rows < len(demand)) * weight
        links = [pipeline.reach.links, *(each.forwards for each in pipeline.signals if isinstance(each, Transitions))]
        links += filter(None, [pipeline.new_links])
        history = query.sources, query.preferences.clip(0)
        return cls(rows, vectors, priors, *history, pipeline.reach, profile.factor_weight, links, pipeline.n_rows)

    def personal(self) -> Mask:
        """Whether a row's ties to the history outweigh its prior, and the ties that an average history would have."""
        ties, usual = self._ties(self.preferences[None])[0], self.reach.usual_ties
        if len(usual):
            ties *= ties > usual.take(self.rows, mode="clip") * (self.rows < len(usual)) * self.preferences.sum()
        return np.asarray(ties > self.priors)

    def shares(self) -> Floats:
        """Rows by items of the history; 0 for a share under a tenth, and for all of a row that is not personal."""
        ties = self._ties(np.diag(self.preferences)).T
        shares = ties / (np.maximum(ties.sum(axis=1), ties.max(axis=1)) + self.priors + _TINY)[:, None]
        # Negative ties may have taken from the whole.
        shares /= np.maximum((shares * (shares >= _LEAST_SHARE)).sum(axis=1, keepdims=True), 1)
        return np.asarray(shares * (shares >= _LEAST_SHARE) * self.personal()[:, None])

    def _ties(self, weights: Floats) -> Floats:
        ties = self.reach.pulls(self.items, weights) @ self.vectors.T * np.float32(self.factor_weight)
        linked = np.empty_like(ties)
        with Candidates(self.n_rows, None, NO_ROWS, len(self.rows)) as candidates:
            candidates.add_first(self.rows, len(self.rows))
            for links in self.links:
                candidates.sum_links(links, self.items, weights, linked)
                ties += linked
        return np.asarray(ties)


def strongest_reasons(
    rows: Rows, items: Rows, weights: Floats, allowed: Mask | None, count: int
) -> list[tuple[Rows, Floats]]:
    """For each row, the allowed other ``items`` with the highest positive weights; ``weights`` is rows by items."""
    usable = items != rows[:, None] if allowed is None else (items != rows[:, None]) & allowed[items]
    weights = np.where(usable, weights, np.float32(0))
    best = np.lexsort((np.broadcast_to(items, weights.shape), -weights))[:, :count]
    top = np.take_along_axis(weights, best, axis=1)
    return [(items[positions[values > 0]], values[values > 0]) for positions, values in zip(best, top, strict=True)]
