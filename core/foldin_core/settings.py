"""What a caller may choose about training."""

from dataclasses import dataclass, replace
from typing import Any, Literal

Algorithm = Literal["bayes", "sgd", "als", "svdpp"]

# A setting that an algorithm has no default for does not apply to it.
_DEFAULTS: dict[Algorithm, dict[str, Any]] = {
    "bayes": {"factors": 30, "epochs": 25},
    "sgd": {"factors": 30, "epochs": 30, "learning_rate": 0.03, "regularization": 0.05},
    "als": {"factors": 30, "epochs": 10, "regularization": 0.07},
    "svdpp": {"factors": 30, "epochs": 30, "learning_rate": 0.03, "regularization": 0.05},
}
_WHOLE_RANGES = {"factors": (1, 512), "epochs": (1, 10_000), "seed": (0, 2**63 - 1)}
_LARGEST_RATE = 1_000_000


@dataclass(frozen=True)
class TrainingSettings:
    """Settings of the rating model. ``None`` takes the algorithm's default.

    The learning rate and the regularisation apply to ratings divided by their deviation, so one value suits any scale.
    """

    algorithm: Algorithm = "bayes"
    factors: int | None = None
    epochs: int | None = None
    learning_rate: float | None = None
    regularization: float | None = None
    biases: bool = True
    seed: int = 0

    def __post_init__(self) -> None:
        if self.algorithm not in _DEFAULTS:
            raise ValueError(f"algorithm must be one of {', '.join(_DEFAULTS)}, not {self.algorithm!r}")
        for name, (least, most) in _WHOLE_RANGES.items():
            value = getattr(self, name)
            if (value is not None or name == "seed") and not (type(value) is int and least <= value <= most):
                raise ValueError(f"{name} must be a whole number from {least} to {most}, not {value!r}")
        for name in ("learning_rate", "regularization"):
            value = getattr(self, name)
            if value is None:
                continue
            if name not in _DEFAULTS[self.algorithm]:
                takers = ", ".join(algorithm for algorithm, defaults in _DEFAULTS.items() if name in defaults)
                raise ValueError(f"{name} does not apply to {self.algorithm}; leave it out or choose from {takers}")
            if isinstance(value, bool) or not isinstance(value, int | float) or not 0 <= value <= _LARGEST_RATE:
                raise ValueError(f"{name} must be a number from 0 to {_LARGEST_RATE}, not {value!r}")
        if self.learning_rate == 0:
            raise ValueError("learning_rate must be above 0")
        if self.algorithm == "bayes" and not self.biases:
            raise ValueError("biases cannot be turned off for bayes; choose sgd, als or svdpp")

    @property
    def runs_in_blocks(self) -> bool:
        """Whether a cluster can train this. Each step of stochastic gradient descent waits for the one before."""
        return self.algorithm in ("bayes", "als")

    def resolved(self) -> "TrainingSettings":
        """These settings with the algorithm's defaults filled in."""
        defaults = _DEFAULTS[self.algorithm]
        return replace(self, **{name: value for name, value in defaults.items() if getattr(self, name) is None})
