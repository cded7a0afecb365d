"""Runs the migrations on the connection, and in the transaction, that the caller supplies."""

from alembic import context

context.configure(connection=context.config.attributes["connection"])
context.run_migrations()
