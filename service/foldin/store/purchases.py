"""The purchases that refunds have left."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from foldin.rules import NO_TIME, PURCHASE, REFUND_KEY
from foldin.store.connection import Transaction

_LINE = "user_key, item_key, type_key, value, at, order_id"
_PURCHASE = f"(SELECT key FROM event_types WHERE name = '{PURCHASE}')"
_PAIR_HAS_REFUNDS = (
    "EXISTS (SELECT 1 FROM events AS other WHERE other.user_key = events.user_key "
    f"AND other.item_key = events.item_key AND other.type_key = {REFUND_KEY})"
)


class Line(NamedTuple):
    """A purchase or a refund."""

    user: int
    item: int
    type: int
    value: float
    at: int
    order_id: str


def after_refunds(lines: Sequence[Line]) -> list[Line]:
    """What is left of one pair's purchases, in whatever order they and their refunds arrived.

    A refund takes from the order that it names, or else from the latest purchases before it. Its value is a quantity;
    without one it takes a whole purchase. A credit note has a number of its own, so a quantity whose order is unknown
    counts as if it named none.
    """
    purchases = sorted((line for line in lines if line.type != REFUND_KEY), key=_by_time, reverse=True)
    left = [line.value or 1 for line in purchases]
    of_order: dict[str, list[int]] = {}
    for place, line in enumerate(purchases):
        of_order.setdefault(line.order_id, []).append(place)
    refunds = [line for line in lines if line.type == REFUND_KEY]
    for refund in sorted(
        refunds, key=lambda line: (not (line.order_id and line.order_id in of_order), *_by_time(line))
    ):
        if is_named := bool(refund.order_id and refund.order_id in of_order):
            places: Iterable[int] = of_order[refund.order_id]
        else:
            places = of_order.get("", ()) if refund.order_id and not refund.value else range(len(purchases))
        due = refund.value
        for place in places:
            if left[place] and (is_named or refund.at == NO_TIME or purchases[place].at <= refund.at):
                # A purchase of no stated quantity goes whole.
                taken = min(due, left[place]) if due and purchases[place].value else left[place]
                left[place], due = round(left[place] - taken, 9), round(due - taken, 9)
                if due <= 0:
                    break
    return [line._replace(value=rest) for line, rest in zip(purchases, left, strict=True) if rest]


def _by_time(line: Line) -> tuple[int, str, float]:
    return line.at, line.order_id, line.value


def refunded_pairs(tx: Transaction, users: Sequence[int]) -> Iterator[tuple[int, int, list[Line]]]:
    """The user, the item and the purchases that are left, for these users' pairs that have a refund."""
    sql = (
        f"SELECT {_LINE} FROM events WHERE user_key {tx.IN_LIST} AND type_key + 0 IN ({REFUND_KEY}, {_PURCHASE}) "
        f"AND {_PAIR_HAS_REFUNDS} ORDER BY user_key, item_key"
    )
    for (user, item), lines in groupby(map(Line._make, tx.rows(sql, tx.as_list(users))), lambda line: line[:2]):
        yield user, item, after_refunds(list(lines))


def latest_purchases(tx: Transaction, about: int) -> Iterator[Line]:
    """By user. Of those that share the earliest time, as untimed ones do, it may leave some out."""
    lines = f"FROM events WHERE type_key + 0 IN ({REFUND_KEY}, {_PURCHASE})"
    ((count,),) = tx.rows(f"SELECT count(*) {lines}")
    since = tx.rows(f"SELECT at {lines} ORDER BY at DESC LIMIT 1 OFFSET ?", about)[0][0] if count > about else NO_TIME
    sql = f"SELECT {_LINE} {lines} AND at >= ? ORDER BY user_key, item_key LIMIT ?"
    rows = (row for batch in (tx.batches(sql, since, 2 * about) if count else ()) for row in batch)
    for _, group in groupby(map(Line._make, rows), lambda line: line[:2]):
        own = list(group)
        yield from after_refunds(own) if any(line.type == REFUND_KEY for line in own) else own
