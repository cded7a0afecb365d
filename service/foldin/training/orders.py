"""The latest purchases, as the orders that they were made in."""

import numpy as np

from foldin import clock
from foldin.memory.active_model import rows_by_key
from foldin.store.connection import Transaction
from foldin.store.ids import Keys
from foldin.store.purchases import latest_purchases
from foldin_core.training import Orders

_MOST_LINES = 2_000_000
_MOMENT = 60 * clock.SECOND
_LINE = np.dtype([("user", "i4"), ("item", "i4"), ("at", "i8"), ("order", "i8")])


def read_orders(tx: Transaction, item_keys: Keys) -> Orders | None:
    """Purchases that name no order are one for as long as a user makes them within a minute of each other."""
    numbers = {"": 0}
    found = latest_purchases(tx, _MOST_LINES)
    lines = np.fromiter(
        ((*line[:2], line.at, numbers.setdefault(line.order_id, len(numbers))) for line in found), _LINE
    )
    lines["item"] = rows_by_key(item_keys).take(lines["item"], mode="clip")
    lines = lines.compress(lines["item"] >= 0)
    lines = lines.take(np.lexsort((lines["at"], lines["order"], lines["user"])))
    if not len(lines):
        return None
    has_paused = (lines["order"][1:] == 0) & (np.diff(lines["at"]) > _MOMENT)
    orders = np.append(0, np.cumsum((np.diff(lines["user"]) != 0) | (np.diff(lines["order"]) != 0) | has_paused))
    _, distinct = np.unique(orders << 32 | lines["item"], return_index=True)
    seconds = np.maximum(lines["at"][distinct] // clock.SECOND, 0).astype(np.uint32)
    return Orders(orders[distinct], lines["item"][distinct], seconds)
