"""Imports and exports: between the database and files."""
