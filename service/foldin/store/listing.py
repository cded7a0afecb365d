"""Stored rows as users see them, for the history routes and for exports."""

from collections.abc import Sequence
from typing import Any, Literal

import sqlalchemy as sa

from foldin.rules import NO_TIME, NO_VALUE, Kind
from foldin.store import tables
from foldin.store.connection.transaction import Batches, Transaction
from foldin.store.ids import find_key
from foldin.store.items import ItemRow

_users, _items = tables.users.c, tables.items.c


def _feedback(kind: Literal["ratings", "events"]) -> sa.Select[Any]:
    table = tables.ratings if kind == "ratings" else tables.events
    query = (
        sa.select(_users.id.label("user_id"), _items.id.label("item_id"))
        .select_from(table)
        .join(tables.users, _users.key == table.c.user_key)
        .join(tables.items, _items.key == table.c.item_key)
        .where(~_users.erased)
    )
    if kind == "ratings":
        query = query.add_columns(table.c.rating).where(table.c.rating.is_not(None))
    else:
        types = tables.event_types
        query = query.join(types, types.c.key == table.c.type_key).add_columns(
            types.c.name.label("type"), sa.func.nullif(table.c.value, NO_VALUE).label("value")
        )
    query = query.add_columns(sa.func.nullif(table.c.at, NO_TIME).label("timestamp"))
    if kind == "events":
        return query.add_columns(
            sa.func.nullif(table.c.order_id, "").label("order_id"), table.c.revenue, table.c.list_id
        )
    return query


def history_page(
    tx: Transaction, kind: Literal["ratings", "events"], user_id: str, item_ids: Sequence[str], n: int, offset: int
) -> tuple[list[dict[str, Any]], int]:
    """A page of a user's rows, newest first, and the number on all pages."""
    query = _feedback(kind).where(_users.key == find_key(tx, "users", user_id))
    if item_ids:
        query = query.where(_items.id.in_(item_ids))
    total = tx.execute(sa.select(sa.func.count()).select_from(query.subquery())).scalar_one()
    table = tables.ratings if kind == "ratings" else tables.events
    page = query.order_by(table.c.at.desc(), *table.primary_key).limit(n).offset(offset)
    names = [str(column.name) for column in page.selected_columns]
    return [dict(zip(names, row, strict=True)) for row in tx.execute(page)], total


def find_users(tx: Transaction, prefix: str, n: int, offset: int) -> list[Any]:
    """The keys and ids of the users whose id starts with ``prefix``: an exact match, then the oldest first."""
    start = sa.func.substr(_users.id, 1, sa.func.length(prefix))
    query = sa.select(_users.key, _users.id).where(start == prefix, ~_users.erased)
    return list(
        tx.execute(query.order_by(*([_users.id != prefix] if prefix else []), _users.key).limit(n).offset(offset))
    )


def all_rows(tx: Transaction, kind: Kind | Literal["impressions"]) -> Batches:
    """Batches of every rating, event or item record. An item's fields are as `ItemRow` has them."""
    if kind == "items":
        query = sa.select(*(_items[name] for name in ItemRow._fields))
        query = query.where(_items.hidden.is_not(None)).order_by(_items.key)
    elif kind == "impressions":  # of the users who have feedback: only the hash of the others' ids is kept
        shown = tables.impressions.c
        query = sa.select(_users.id, _items.id, shown.shown, shown.at)
        query = query.where(_users.id_hash == shown.user_hash, ~_users.erased, _items.key == shown.item_key)
    else:
        query = _feedback(kind).order_by(*(tables.ratings if kind == "ratings" else tables.events).primary_key)
    return tx.batches(str(query.compile(tx.connection, compile_kwargs={"literal_binds": True})))
