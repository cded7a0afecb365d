"""Connections, transactions and migrations, on SQLite and on Postgres."""

from foldin.store.connection.branches import HistoryForked
from foldin.store.connection.database import CHUNK_SECONDS, Database, let_others_write
from foldin.store.connection.transaction import Columns, Step, Transaction

__all__ = ["CHUNK_SECONDS", "Columns", "Database", "HistoryForked", "Step", "Transaction", "let_others_write"]
