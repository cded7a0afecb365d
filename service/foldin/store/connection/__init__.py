"""Connections, transactions and migrations, on SQLite and on Postgres."""
