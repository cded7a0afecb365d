"""Recommendation models over arrays."""
