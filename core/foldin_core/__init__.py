"""Recommendation models over arrays. `Recommender` is the way in."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from foldin_core.errors import ModelFormatError, TrainingError

if TYPE_CHECKING:
    from foldin_core.recommender import Recommender

__all__ = ["ModelFormatError", "Recommender", "TrainingError"]


def __getattr__(name: str) -> Any:
    # Importing numba takes a while, and the modules that hold only settings and types do not need it.
    if name == "Recommender":
        return import_module("foldin_core.recommender").Recommender
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
