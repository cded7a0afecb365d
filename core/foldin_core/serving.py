"""What the service needs in order to keep a model and answer from it."""

from foldin_core.data.sparse_rows import SparseRows
from foldin_core.model import Model, NewItem, Ranked, Strategy
from foldin_core.model_format import load_model, save_model
from foldin_core.ranking.profile import Profile
from foldin_core.ranking.reasons import strongest_reasons
from foldin_core.ratings.cf import NeighbourSettings, RatingMatrix
from foldin_core.ratings.model import BASES, Basis, Predictions, RatingProfile
from foldin_core.signals.visit import pause_between
from foldin_core.warm_up import warm_up

__all__ = [
    "BASES",
    "Basis",
    "Model",
    "NeighbourSettings",
    "NewItem",
    "Predictions",
    "Profile",
    "Ranked",
    "RatingMatrix",
    "RatingProfile",
    "SparseRows",
    "Strategy",
    "load_model",
    "pause_between",
    "save_model",
    "strongest_reasons",
    "warm_up",
]
