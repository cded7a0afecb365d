"""The first schema."""

import secrets

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

_Type = type[sa.types.TypeEngine]  # type: ignore[type-arg]


def _key(**types: _Type) -> list[sa.Column[object]]:
    return [sa.Column(name, kind, primary_key=True, autoincrement=False) for name, kind in types.items()]


def _required(**types: _Type) -> list[sa.Column[object]]:
    return [sa.Column(name, kind, nullable=False) for name, kind in types.items()]


def _optional(**types: _Type) -> list[sa.Column[object]]:
    return [sa.Column(name, kind) for name, kind in types.items()]


def upgrade() -> None:
    _create_state()
    _create_feedback()
    _create_administration()


def _create_state() -> None:
    counters = [
        *("seq", "ratings_seq", "events_seq", "items_seq", "bulk_seq", "tombstones_seq", "keys_seq", "weights_seq"),
        *("model_seq", "changed_rows", "posted_rows", "trained_rows", "trained_at", "importing_until", "clock"),
        *("last_user_key", "last_item_key", "active_version", "import_seq", "erasure_seq"),
    ]
    state = op.create_table(
        "state",
        *_key(id=sa.Integer),
        *_required(**dict.fromkeys(counters, sa.BigInteger)),
        *_required(pinned=sa.Boolean, scale_low=sa.Double, scale_high=sa.Double, scale_fixed=sa.Boolean),
        *_required(secret=sa.Text),
    )
    first = {"id": 1, "pinned": False, "scale_low": 0, "scale_high": 5, "scale_fixed": False}
    op.bulk_insert(state, [dict.fromkeys(counters, 0) | first | {"secret": secrets.token_hex(32)}])


def _create_feedback() -> None:
    op.create_table("users", *_key(key=sa.Integer), *_required(id=sa.Text))
    op.create_index("users_by_id", "users", ["id"], unique=True)
    op.create_table(
        "items",
        *_key(key=sa.Integer),
        *_required(id=sa.Text, seq=sa.BigInteger),
        *_optional(title=sa.Text, categories=sa.Text, metadata=sa.Text, hidden=sa.Boolean),
    )
    op.create_index("items_by_id", "items", ["id"], unique=True)
    op.create_index("items_by_seq", "items", ["seq"])
    op.create_table(
        "ratings",
        *_key(user_key=sa.Integer, item_key=sa.Integer),
        *_optional(rating=sa.Double),
        *_required(at=sa.BigInteger, seq=sa.BigInteger, bulk=sa.Boolean),
        sqlite_with_rowid=False,
    )
    op.create_index("ratings_by_seq", "ratings", ["bulk", "seq"])
    op.create_table(
        "event_types", *_key(key=sa.Integer), *_required(name=sa.Text, weight=sa.Double, accepted=sa.Boolean)
    )
    op.create_table(
        "events",
        *_key(user_key=sa.Integer, item_key=sa.Integer, type_key=sa.Integer, given_at=sa.BigInteger, value=sa.Double),
        *_required(at=sa.BigInteger, seq=sa.BigInteger, bulk=sa.Boolean),
        sqlite_with_rowid=False,
    )
    op.create_index("events_by_seq", "events", ["bulk", "seq"])
    op.create_table(
        "event_deletions",
        *_key(user_key=sa.Integer, item_key=sa.Integer),
        *_required(at=sa.BigInteger, seq=sa.BigInteger),
        sqlite_with_rowid=False,
    )
    op.create_index("event_deletions_by_seq", "event_deletions", ["seq"])
    op.create_table(
        "tombstones",
        *_key(seq=sa.BigInteger, kind=sa.Text, digest=sa.LargeBinary, key=sa.Integer),
        *_required(at=sa.BigInteger, purged=sa.Boolean),
    )
    op.create_table("imported_files", *_key(digest=sa.Text), *_required(at=sa.BigInteger))
    op.create_table("snapshots", *_key(name=sa.Text), *_required(seq=sa.BigInteger))


def _create_administration() -> None:
    op.create_table(
        "keys",
        *_key(id=sa.Text),
        *_required(name=sa.Text, role=sa.Text, digest=sa.LargeBinary, created_at=sa.BigInteger),
    )
    op.create_table(
        "jobs",
        *_key(id=sa.Integer),
        *_required(status=sa.Text, scheduled=sa.Boolean, options=sa.Text, progress=sa.Double),
        *_required(created_at=sa.BigInteger, lease_until=sa.BigInteger),
        *_optional(started_at=sa.BigInteger, finished_at=sa.BigInteger, model_version=sa.Integer, error=sa.Text),
    )
    op.create_table(
        "models",
        *_key(version=sa.Integer),
        *_required(name=sa.Text, report=sa.Text, bytes=sa.BigInteger, created_at=sa.BigInteger),
    )
    op.create_table(
        "model_chunks", *_key(name=sa.Text, file=sa.Text, position=sa.Integer), *_required(data=sa.LargeBinary)
    )
