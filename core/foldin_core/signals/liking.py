"""Liking: how the user would rate an item, and how others do."""

from dataclasses import dataclass

from foldin_core.arrays import Floats
from foldin_core.kernels.features import dots
from foldin_core.ratings.model import ITEM_BIAS, RatingModel
from foldin_core.signals.signal import Candidates, Context


@dataclass(frozen=True)
class Liking:
    rating: RatingModel

    def features(self, views: tuple[str, ...]) -> list[str]:
        return ["predicted rating", "item bias", "user bias"]

    def offer(self, context: Context, candidates: Candidates) -> None:
        """The items with the highest predictions are mostly ones that nobody goes for."""

    def describe(self, context: Context, candidates: Candidates, out: Floats) -> None:
        assert context.rating
        dots(context.rating.mean[None], self.rating.item_vectors, candidates.rows, out[:1])
        out[1] = self.rating.item_vectors[candidates.rows, ITEM_BIAS]
        out[2] = context.rating.bias
