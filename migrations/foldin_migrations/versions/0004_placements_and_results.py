"""Placements, the lists that feedback came from, and what is counted of lists."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def _table(name: str, key: dict[str, type], others: dict[str, type], *, clustered: bool = False) -> None:
    op.create_table(
        name,
        *(sa.Column(column, kind, primary_key=True, autoincrement=False) for column, kind in key.items()),
        *(sa.Column(column, kind, nullable=False) for column, kind in others.items()),
        sqlite_with_rowid=not clustered,
    )


def upgrade() -> None:
    small, big, text = sa.Integer, sa.BigInteger, sa.Text
    op.add_column("state", sa.Column("placements_seq", big, nullable=False, server_default="0"))
    op.add_column("tombstones", sa.Column("account_hash", big))
    for table in ("ratings", "events"):
        named = sa.text("list_id IS NOT NULL")
        op.add_column(table, sa.Column("list_id", text))
        op.create_index(f"{table}_by_list", table, ["list_id"], sqlite_where=named, postgresql_where=named)
    _table("placements", {"name": text}, {"definition": text, "comparison": big, "updated_at": big})
    _table("comparisons", {"id": big}, {"placement": text, "variants": text, "goal": text})
    counts: dict[str, type] = dict.fromkeys(("lists", "impressions", "visitor_clicks"), big)
    _table("list_counts", {"comparison": big, "variant": small, "day": small}, counts, clustered=True)
    _table("participants", {"comparison": big, "user_hash": big, "variant": small}, {"at": big}, clustered=True)
    shown: dict[str, type] = dict.fromkeys(("shown", "at", "written_at"), big)
    _table("impressions", {"user_hash": big, "item_key": small}, shown, clustered=True)
    op.create_index("impressions_by_written_at", "impressions", ["written_at"])
    op.execute("UPDATE event_types SET accepted = false WHERE name = 'impression'")  # a site's own type
