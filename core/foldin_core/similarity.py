"""What makes two items similar: the cosine of their factors, up to doubled by a learned link between them."""

import numpy as np

from foldin_core.arrays import Floats, Rows
from foldin_core.catalogue import Catalogue
from foldin_core.shelf import Query
from foldin_core.sparse_rows import SparseRows

_PLAIN_SHARE = 0.5
_HALF_LINK = 0.04
_FIRST, _ONE = np.zeros(1, np.int32), np.ones(1, np.float32)


def similarity_query(own: Rows, direction: Floats, trained: Catalogue, links: SparseRows) -> tuple[Query, SparseRows]:
    """The query and links that score the ``similar`` shelf, from -1 to 1, for one row and its unit vector.

    The cosine finds items with the same audience. A link is what remains once other items have explained what they
    can, so it singles out the sequel from everything else that this audience has seen.
    """
    query = Query(direction * np.float32(_PLAIN_SHARE))
    if own[0] >= len(trained.counts):
        return query, links
    offsets, targets, weights = links.take(own)
    # Links lead to popular items more than they come from them.
    weights = weights * ((trained.counts[own] + 10) / (trained.counts[targets] + 10)) ** np.float32(0.25)
    raised = (
        (1 - _PLAIN_SHARE)
        * weights
        / (weights + _HALF_LINK)
        * np.maximum(trained.vectors.exact[targets] @ direction, 0)
    )
    return query._replace(sources=_FIRST, signals=_ONE), SparseRows(offsets, targets, raised)
