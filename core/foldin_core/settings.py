"""What a caller may choose about training."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

Algorithm = Literal["bayes", "sgd", "als", "svdpp"]

Progress = Callable[[float], None]
"""Called at least once a sweep with the finished share of the work. Raising from it cancels the training."""


@dataclass(frozen=True)
class TrainingSettings:
    """Settings of the rating model. ``None`` takes the algorithm's default."""

    algorithm: Algorithm = "bayes"
    factors: int | None = None
    epochs: int | None = None
    learning_rate: float | None = None
    regularization: float | None = None
    biases: bool = True
    seed: int = 0
