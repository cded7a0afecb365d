"""The tables. Users and items get integer keys that are never reused, and times are Unix microseconds."""

from typing import Any, NamedTuple

from sqlalchemy import BigInteger, Boolean, Column, Double, Index, Integer, LargeBinary, MetaData, Table, Text, text
from sqlalchemy.types import TypeEngine

from foldin.rules import Scale

metadata = MetaData()


class State(NamedTuple):
    """The one row that every writer locks, which is what puts the change sequence in commit order."""

    seq: int
    # The latest change of each kind, so that a follower reads only the tables that changed.
    ratings_seq: int
    events_seq: int
    items_seq: int
    bulk_seq: int
    import_seq: int
    """The end of the latest import."""
    tombstones_seq: int
    erasure_seq: int
    """The latest tombstone that calls for removing data: not that of a merged guest, whose data only moved."""
    keys_seq: int
    weights_seq: int
    model_seq: int
    changed_rows: int
    """Feedback rows ever written or removed."""
    posted_rows: int
    """The part of ``changed_rows`` that followers read row by row: all but the imported."""
    trained_rows: int
    """``changed_rows`` when the training of the latest activated model began."""
    trained_at: int
    importing_until: int
    clock: int
    """The latest time of arrival given out. It never runs backwards, whatever the machines' clocks do."""
    last_user_key: int
    last_item_key: int
    active_version: int
    """0 until there is a model."""
    pinned: bool
    scale_low: float
    scale_high: float
    scale_fixed: bool
    """Whether the scale was set by the operator rather than taken from a file."""
    secret: str
    branch: int
    """See `foldin.store.connection.branches`."""
    placements_seq: int

    @property
    def scale(self) -> Scale:
        return Scale(self.scale_low, self.scale_high)


def _key(name: str, kind: type[TypeEngine[Any]] = Integer) -> Column[Any]:
    return Column(name, kind, primary_key=True, autoincrement=False)


def _column(name: str, kind: type[TypeEngine[Any]]) -> Column[Any]:
    return Column(name, kind, nullable=False)


def _by_list(table: str) -> Index:
    """Of the feedback that names a list, by the start of the list's id, which tells its comparison."""
    named = text("list_id IS NOT NULL")
    return Index(f"{table}_by_list", "list_id", sqlite_where=named, postgresql_where=named)


_SQL_TYPES: dict[type, type[TypeEngine[Any]]] = {int: BigInteger, bool: Boolean, float: Double, str: Text}

state = Table(
    "state", metadata, _key("id"), *(_column(name, _SQL_TYPES[kind]) for name, kind in State.__annotations__.items())
)

branches = Table("branches", metadata, _key("id", BigInteger), _column("last_seq", BigInteger))

# SQLite leaves stale copies of the entries that it moves between pages, which a delete does not reach. So no index
# holds an id, and rows are only appended or overwritten at their own size, which moves nothing.
users = Table(
    "users",
    metadata,
    _key("key"),
    _column("id", Text),
    _column("id_hash", BigInteger),
    _column("erased", Boolean),
    Index("users_by_id_hash", "id_hash"),
)

# Erased or merged users who still have feedback rows. A merged one's go to `account_key`, which is otherwise 0.
removals = Table("removals", metadata, _key("user_key"), _column("account_key", Integer), _column("at", BigInteger))

items = Table(
    "items",
    metadata,
    _key("key"),
    _column("id", Text),
    _column("seq", BigInteger),
    Column("title", Text),
    Column("categories", Text),  # JSON
    Column("metadata", Text),  # JSON
    Column("hidden", Boolean),  # NULL until the item has a record
    Column("description", Text),
    Column("embedding", LargeBinary),  # little-endian 32-bit floats
    Column("gone", Boolean),  # true while it is hidden because a feed lacked it
    Index("items_by_id", "id", unique=True),
    Index("items_by_seq", "seq"),
)

ratings = Table(
    "ratings",
    metadata,
    _key("user_key"),
    _key("item_key"),
    Column("rating", Double),  # NULL once deleted, which holds off older rows of a file
    _column("at", BigInteger),
    _column("seq", BigInteger),
    _column("bulk", Boolean),  # imported rows reach memory through a snapshot, not one by one
    Column("list_id", Text),
    Index("ratings_by_seq", "bulk", "seq"),
    _by_list("ratings"),
    sqlite_with_rowid=False,
)

event_types = Table(
    "event_types", metadata, _key("key"), _column("name", Text), _column("weight", Double), _column("accepted", Boolean)
)

events = Table(
    "events",
    metadata,
    _key("user_key"),
    _key("item_key"),
    _key("type_key"),
    _key("given_at", BigInteger),  # as sent, so that a repeat is recognised even if the sender's clock runs fast
    _key("value", Double),
    _key("order_id", Text),  # empty for none
    Column("revenue", Double),
    _column("at", BigInteger),
    _column("seq", BigInteger),
    _column("bulk", Boolean),
    Column("list_id", Text),
    Index("events_by_seq", "bulk", "seq"),
    _by_list("events"),
    sqlite_with_rowid=False,
)

event_deletions = Table(
    "event_deletions",
    metadata,
    _key("user_key"),
    _key("item_key"),
    _column("at", BigInteger),
    _column("seq", BigInteger),
    Index("event_deletions_by_seq", "seq"),
    sqlite_with_rowid=False,
)

tombstones = Table(
    "tombstones",
    metadata,
    _key("seq", BigInteger),
    _key("kind", Text),
    _key("digest", LargeBinary),  # of the id, which is itself gone
    _key("key"),  # 0 if the id was never stored
    _column("at", BigInteger),
    _column("purged", Boolean),
    Column("account_hash", BigInteger),  # of the account that a guest was merged into
)

placements = Table(
    "placements",
    metadata,
    _key("name", Text),
    _column("definition", Text),  # JSON
    _column("comparison", BigInteger),
    _column("updated_at", BigInteger),
)

# A placement's time with one set of variants. Its id is when it began. Lists without a placement have comparison 0.
comparisons = Table(
    "comparisons",
    metadata,
    _key("id", BigInteger),
    _column("placement", Text),
    _column("variants", Text),
    _column("goal", Text),
)

# These three are written without the lock on `state`, so they name a user by the hash of the id, which needs no key.
list_counts = Table(
    "list_counts",
    metadata,
    _key("comparison", BigInteger),
    _key("variant"),
    _key("day"),
    *(_column(name, BigInteger) for name in ("lists", "impressions", "visitor_clicks")),
    sqlite_with_rowid=False,
)

participants = Table(
    "participants",
    metadata,
    _key("comparison", BigInteger),
    _key("user_hash", BigInteger),
    _key("variant"),
    _column("at", BigInteger),
    sqlite_with_rowid=False,
)

impressions = Table(
    "impressions",
    metadata,
    _key("user_hash", BigInteger),
    _key("item_key"),
    _column("shown", BigInteger),
    _column("at", BigInteger),
    _column("written_at", BigInteger),  # in the order of the commits
    Index("impressions_by_written_at", "written_at"),
    sqlite_with_rowid=False,
)

imported_files = Table("imported_files", metadata, _key("digest", Text), _column("at", BigInteger))

snapshots = Table("snapshots", metadata, _key("name", Text), _column("seq", BigInteger))

keys = Table(
    "keys",
    metadata,
    _key("id", Text),
    _column("name", Text),
    _column("role", Text),
    _column("digest", LargeBinary),
    _column("created_at", BigInteger),
)

jobs = Table(
    "jobs",
    metadata,
    _key("id"),
    _column("status", Text),
    _column("scheduled", Boolean),
    _column("options", Text),  # JSON
    _column("progress", Double),
    _column("created_at", BigInteger),
    _column("lease_until", BigInteger),
    Column("started_at", BigInteger),
    Column("finished_at", BigInteger),
    Column("model_version", Integer),
    Column("error", Text),
)

models = Table(
    "models",
    metadata,
    _key("version"),
    _column("name", Text),  # random: a cached copy is never mistaken for one of another or a restored database
    _column("report", Text),  # JSON
    _column("bytes", BigInteger),
    _column("created_at", BigInteger),
)

model_chunks = Table(
    "model_chunks", metadata, _key("name", Text), _key("file", Text), _key("position"), _column("data", LargeBinary)
)
