"""From feedback to a model: fitting, the holdout, learning the scorer and evaluation."""

from foldin_core.signals.baskets import Orders
from foldin_core.training.evaluation import evaluate
from foldin_core.training.training import train

__all__ = ["Orders", "evaluate", "train"]
