"""Keeping the database and memory level."""
