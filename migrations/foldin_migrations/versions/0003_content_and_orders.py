"""Items' descriptions and embeddings, feeds, orders with their revenue, and refunds."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"

_KEY = ["user_key", "item_key", "type_key", "given_at", "value", "order_id"]
_REFUND_KEY = -1


def upgrade() -> None:
    for name, kind in (("description", sa.Text), ("embedding", sa.LargeBinary), ("gone", sa.Boolean)):
        op.add_column("items", sa.Column(name, kind))
    if op.get_bind().dialect.name == "sqlite":
        _rebuild_events()
    else:
        op.add_column("events", sa.Column("order_id", sa.Text, nullable=False, server_default=""))
        op.add_column("events", sa.Column("revenue", sa.Double))
        op.drop_constraint("events_pkey", "events")
        op.create_primary_key("events_pkey", "events", _KEY)
    _adopt_refunds()


def _rebuild_events() -> None:
    """SQLite cannot change a primary key."""
    op.rename_table("events", "old_events")
    op.create_table(
        "events",
        *(sa.Column(name, sa.Integer, nullable=False) for name in _KEY[:3]),
        sa.Column("given_at", sa.BigInteger, nullable=False),
        sa.Column("value", sa.Double, nullable=False),
        sa.Column("order_id", sa.Text, nullable=False, server_default=""),
        sa.Column("revenue", sa.Double),
        sa.Column("at", sa.BigInteger, nullable=False),
        sa.Column("seq", sa.BigInteger, nullable=False),
        sa.Column("bulk", sa.Boolean, nullable=False),
        sa.PrimaryKeyConstraint(*_KEY),
        sqlite_with_rowid=False,
    )
    columns = ", ".join([*_KEY[:-1], "at", "seq", "bulk"])
    op.execute(f"INSERT INTO events ({columns}) SELECT {columns} FROM old_events")
    op.drop_table("old_events")
    op.create_index("events_by_seq", "events", ["bulk", "seq"])


def _adopt_refunds() -> None:
    """The events of a site's own type of that name become refunds."""
    own = op.get_bind().execute(sa.text("SELECT key FROM event_types WHERE name = 'refund'")).scalar()
    if own is not None:
        op.execute(f"UPDATE events SET type_key = {_REFUND_KEY} WHERE type_key = {own}")
        op.execute(f"DELETE FROM event_types WHERE key = {own}")
        op.execute("DELETE FROM snapshots")
    op.execute(f"INSERT INTO event_types (key, name, weight, accepted) VALUES ({_REFUND_KEY}, 'refund', 0, true)")
