"""Branches of the change sequence, removals that go in steps, and users whose ids can be erased in place."""

import hashlib
import secrets

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.add_column("state", sa.Column("branch", sa.BigInteger, nullable=False, server_default="0"))
    op.execute(f"UPDATE state SET branch = {secrets.randbits(63)}")
    op.create_table(
        "branches",
        sa.Column("id", sa.BigInteger, primary_key=True, autoincrement=False),
        sa.Column("last_seq", sa.BigInteger, nullable=False),
    )
    op.create_table(
        "removals",
        sa.Column("user_key", sa.Integer, primary_key=True, autoincrement=False),
        sa.Column("account_key", sa.Integer, nullable=False),
        sa.Column("at", sa.BigInteger, nullable=False),
    )
    _rebuild_users()


def _rebuild_users() -> None:
    """Dropping the old table also overwrites the copies of erased ids that its pages still hold."""
    op.rename_table("users", "old_users")
    users = op.create_table(
        "users",
        sa.Column("key", sa.Integer, primary_key=True, autoincrement=False),
        sa.Column("id", sa.Text, nullable=False),
        sa.Column("id_hash", sa.BigInteger, nullable=False),
        sa.Column("erased", sa.Boolean, nullable=False),
    )
    connection, last = op.get_bind(), 0
    following = sa.text("SELECT key, id FROM old_users WHERE key > :last ORDER BY key LIMIT 10000")
    while rows := connection.execute(following, {"last": last}).all():
        op.bulk_insert(users, [{"key": key, "id": id, "id_hash": _hash(id), "erased": False} for key, id in rows])
        last = rows[-1].key
    op.drop_table("old_users")
    op.create_index("users_by_id_hash", "users", ["id_hash"])


def _hash(user_id: str) -> int:
    return int.from_bytes(hashlib.blake2b(user_id.encode(), digest_size=16).digest()[:8], signed=True)
