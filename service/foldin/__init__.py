"""A REST recommendation service."""
