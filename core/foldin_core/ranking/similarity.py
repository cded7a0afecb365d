"""What makes two items similar: the same audience, a learned link between them, and raters who agree on them."""

import numpy as np

from foldin_core.arrays import Floats, Rows
from foldin_core.data.sparse_rows import SparseRows
from foldin_core.kernels.features import dots
from foldin_core.ranking.item_set import SHORTEST_VECTOR, ItemSet
from foldin_core.ranking.top_n import Query
from foldin_core.ratings.model import FIRST_FACTOR

_PLAIN_SHARE = 0.5
_HALF_LINK = 0.04
_AGREEMENT_SLOPE, _AGREEMENT_PIVOT = 2.5, 0.3
_LEAST_COSINE = 0.05
_FIRST, _ONE = np.zeros(1, np.int32), np.ones(1, np.float32)


def similarity_query(row: int, part: ItemSet, trained: ItemSet, links: SparseRows) -> tuple[Query, SparseRows]:
    """The query and links that score the ``similar`` index, from -1 to 1, for a row of ``part``.

    The cosine of the factors finds items with the same audience. A link, which can double it, is what remains once
    other items have explained what they can, so it singles out the sequel from all else that this audience has seen.
    The more the rating factors agree, the more the people who like one item like the other, and the higher the score.
    """
    own = row - part.first_row
    direction = part.vectors.exact[own] / part.vectors.norms[own]
    query = Query(direction * np.float32(_PLAIN_SHARE))
    if part.rating_vectors.shape[1]:
        rating_vector = _agreement_queries(part.rating_vectors[[own]], trained)[0]
        query = query._replace(rating_vector=rating_vector, like_slope=_AGREEMENT_SLOPE, like_pivot=_AGREEMENT_PIVOT)
    if part is not trained:
        return query, links
    offsets, targets, weights = links.take(np.array([row], np.int32))
    # Links lead to popular items more than they come from them.
    weights = weights * ((trained.counts[row] + 10) / (trained.counts[targets] + 10)) ** np.float32(0.25)
    raised = (
        (1 - _PLAIN_SHARE) * weights / (weights + _HALF_LINK) * (trained.vectors.exact[targets] @ direction).clip(0)
    )
    return query._replace(sources=_FIRST, preferences=_ONE), SparseRows(offsets, targets, raised)


def likeness(items: Rows, rows: Rows, trained: ItemSet) -> Floats:
    """How like ``items`` each row is, by audience and by raters' agreement: the root mean square over them."""
    exact, norms, *_ = trained.vectors
    cosines, agreements = np.empty((2, len(items), len(rows)), np.float32)
    dots(exact[items] / (norms[items, None] + SHORTEST_VECTOR), exact, rows, cosines)
    cosines = np.maximum(cosines / (norms[rows] + SHORTEST_VECTOR), _LEAST_COSINE)
    if trained.rating_vectors.shape[1]:
        dots(_agreement_queries(trained.rating_vectors[items], trained), trained.rating_vectors, rows, agreements)
        cosines *= np.exp(_AGREEMENT_SLOPE * (np.minimum(agreements, 1) - _AGREEMENT_PIVOT))
    return np.asarray(np.linalg.norm(cosines, axis=0) / np.float32(len(items) ** 0.5))


def undisputed(items: Rows, rows: Rows, trained: ItemSet) -> Floats:
    """1 for each row, or less the more its raters disagree with those of every one of ``items``."""
    agreements = np.empty((len(items), len(rows)), np.float32)
    dots(_agreement_queries(trained.rating_vectors[items], trained), trained.rating_vectors, rows, agreements)
    return np.asarray(np.exp(_AGREEMENT_SLOPE * np.minimum(agreements.max(axis=0), 0)))


def _agreement_queries(rating_vectors: Floats, trained: ItemSet) -> Floats:
    """Their products with other items' rating vectors say how far liking one goes with liking the other."""
    factors = rating_vectors * (np.arange(rating_vectors.shape[1]) >= FIRST_FACTOR)
    return np.asarray(factors / ((factors**2).sum(axis=1, keepdims=True) + trained.typical_rating_square + 1e-12))
