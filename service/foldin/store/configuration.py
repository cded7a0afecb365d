"""The settings that the database keeps, so that every process on it agrees on them."""

from collections.abc import Mapping
from itertools import count
from typing import NamedTuple

import sqlalchemy as sa

from foldin.errors import FoldinError
from foldin.rules import MAX_EVENT_TYPES, REFUND, Scale
from foldin.settings import DEFAULT_EVENT_WEIGHTS
from foldin.store import tables
from foldin.store.connection import Transaction


class EventType(NamedTuple):
    key: int
    name: str
    weight: float
    accepted: bool
    """False once the settings no longer name the type. Its stored events still count."""


def event_types(tx: Transaction) -> dict[str, EventType]:
    return {row.name: EventType._make(row) for row in tx.execute(tables.event_types.select().order_by("key"))}


def set_event_weights(tx: Transaction, given: Mapping[str, float], *, reset: bool) -> None:
    """Add or reweight the given types. With ``reset``, the others take their defaults or stop being accepted."""
    stored = {name: kind for name, kind in event_types(tx).items() if name != REFUND}
    free_keys = (key for key in count() if key not in {kind.key for kind in stored.values()})
    weights = {**DEFAULT_EVENT_WEIGHTS, **given} if reset or not stored else given
    wanted = {name: kind._replace(accepted=kind.accepted and not reset) for name, kind in stored.items()}
    for name, weight in weights.items():
        wanted[name] = EventType(wanted[name].key if name in wanted else next(free_keys), name, weight, True)
    if len(wanted) > MAX_EVENT_TYPES:
        raise FoldinError(
            "invalid_settings", f"FOLDIN_EVENT_WEIGHTS: a database holds at most {MAX_EVENT_TYPES} types."
        )
    if wanted != stored:
        tx.execute(tables.event_types.delete().where(tables.event_types.c.name != REFUND))
        tx.execute(tables.event_types.insert().values([kind._asdict() for kind in wanted.values()]))
        tx.announce("weights", rows=1 if stored else 0)  # one changed row makes the schedule retrain


def set_scale(tx: Transaction, scale: Scale, *, fixed: bool) -> None:
    if scale.low > tx.state.scale_low or scale.high < tx.state.scale_high:
        low, high = tx.rows("SELECT min(rating), max(rating) FROM ratings JOIN items ON key = item_key")[0]
        if low is not None and (low < scale.low or high > scale.high):
            raise FoldinError(
                "invalid_settings",
                f"FOLDIN_RATING_SCALE: {scale} would exclude stored ratings, which run from {low:g} to {high:g}. "
                f"The scale stays {tx.state.scale}.",
            )
    tx.update_state(scale_low=float(scale.low), scale_high=float(scale.high), scale_fixed=fixed)


def first_arrival(tx: Transaction, file_digest: str) -> int:
    """When a file was first imported. Its future times count as that, so a second import finds nothing newer."""
    table = tables.imported_files
    at: int | None = tx.execute(sa.select(table.c.at).where(table.c.digest == file_digest)).scalar()
    if at is None:
        at = tx.arrival_times(1)[0]
        tx.execute(table.insert().values(digest=file_digest, at=at))
    return at
