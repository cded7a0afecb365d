"""Alembic migrations of the foldin database, applied by `foldin.store.connection.migrate`."""
