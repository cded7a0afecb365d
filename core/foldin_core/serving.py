"""What the service needs in order to keep a model and answer from it."""

from foldin_core.data.sparse_rows import SparseRows, spans
from foldin_core.data.terms import Record, item_terms, searchable
from foldin_core.model import Model, Ranked, Strategy
from foldin_core.model_format import load_model, save_model
from foldin_core.ranking.diversity import pool_size
from foldin_core.ranking.new_items import NewItem
from foldin_core.ranking.profile import Profile
from foldin_core.ranking.reasons import strongest_reasons
from foldin_core.ratings.cf import NeighbourSettings, RatingMatrix
from foldin_core.ratings.model import BASES, Basis, Predictions, RatingProfile
from foldin_core.signals.borrowing import MOST_BORROWERS, Loans
from foldin_core.signals.content import ContentIndex, content_vectors
from foldin_core.signals.visit import pause_between
from foldin_core.warm_up import warm_up

__all__ = [
    "BASES",
    "MOST_BORROWERS",
    "Basis",
    "ContentIndex",
    "Loans",
    "Model",
    "NeighbourSettings",
    "NewItem",
    "Predictions",
    "Profile",
    "Ranked",
    "RatingMatrix",
    "RatingProfile",
    "Record",
    "SparseRows",
    "Strategy",
    "content_vectors",
    "item_terms",
    "load_model",
    "pause_between",
    "pool_size",
    "save_model",
    "searchable",
    "spans",
    "strongest_reasons",
    "warm_up",
]
