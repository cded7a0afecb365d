"""What the four rating trainers have in common."""

from abc import ABC, abstractmethod

from foldin_core.ratings.choice_prior import ChoicePrior
from foldin_core.ratings.sides import Side


class Trainer(ABC):
    """Fits the users and the items in place."""

    doubt = 0.0
    """See `RatingModel.doubt`."""
    user_choices: ChoicePrior | None = None

    def __init__(self, users: Side, items: Side) -> None:
        self.users, self.items = users, items

    @abstractmethod
    def epoch(self, number: int) -> float:
        """One pass over the ratings, counted from 1. Returns the sum of their squared errors."""

    @abstractmethod
    def finish(self) -> float:
        """Leave the items' variances and the priors as a posterior's. Returns the precision of the noise."""
