"""The scorer: from a candidate's features to the chance that the user takes it next."""

from dataclasses import dataclass

import numpy as np

from foldin_core.arrays import Floats
from foldin_core.kernels.features import score_features


@dataclass(frozen=True, eq=False)
class Scorer:
    """A linear term plus one hidden layer of 32 rectified units. `foldin_core.training.learning` finds the weights."""

    features: list[str]
    limits: Floats
    """Each feature's lowest and highest value in the lessons. Values beyond them are clipped."""
    first_layer: Floats
    """A row for each feature, and one of biases."""
    last_layer: Floats
    """The weights of the hidden units, those of the features, and a bias."""
    follows_order: bool

    def score(self, features: Floats) -> Floats:
        """A candidate's score does not depend on the others. The features are overwritten."""
        logits = score_features(features, self.limits, self.first_layer, self.last_layer)
        return np.exp(logits, out=logits)
