"""Feedback as arrays, and how work on it is shared out."""
