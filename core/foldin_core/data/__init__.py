"""Feedback as arrays, and how work on it is shared out. These names need no numba."""

from foldin_core.data.blocks import Histories
from foldin_core.data.events import event_strength
from foldin_core.data.interactions import History, Interactions

__all__ = ["Histories", "History", "Interactions", "event_strength"]
