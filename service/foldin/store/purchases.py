"""The purchases that refunds have left."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import groupby, starmap
from typing import NamedTuple

from foldin.rules import NO_TIME, PURCHASE, REFUND_KEY
from foldin.store.connection import Transaction

_LINE = "user_key, item_key, type_key, value, at, order_id"
PURCHASE_KEY = f"(SELECT key FROM event_types WHERE name = '{PURCHASE}')"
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
    revenue: float | None = None
    list_id: str | None = None


def after_refunds(lines: Sequence[Line]) -> list[Line]:
    """What is left of one pair's purchases, in whatever order they and their refunds arrived."""
    return [line for line in net_purchases(lines) if line.value]


def net_purchases(lines: Sequence[Line]) -> list[Line]:
    """Each of one pair's purchases, with the quantity and the revenue that its refunds leave.

    A refund takes from the order that it names, or else from the latest purchases before it. Its value is a quantity;
    without one it takes a whole purchase. A credit note has a number of its own, so a quantity whose order is unknown
    counts as if it named none. Without a revenue of its own, it pays back what the quantity had cost.
    """
    purchases = sorted((line for line in lines if line.type != REFUND_KEY), key=_by_time)
    left, earned = [line.value or 1 for line in purchases], [line.revenue or 0 for line in purchases]

    def take(refund: Line, places: list[int], *, is_named: bool) -> None:
        """From the end of ``places``, which loses the purchases that are used up."""
        due, latest = refund.value, places[-1:]
        while places:
            if left[place := places[-1]]:
                # A purchase of no stated quantity goes whole.
                counted = min(due, left[place]) if purchases[place].value else due
                taken = counted if counted and purchases[place].value else left[place]
                share = counted / refund.value if due else 1
                back = earned[place] * taken / left[place] if refund.revenue is None else refund.revenue * share
                earned[place], left[place] = max(earned[place] - back, 0), round(left[place] - taken, 9)
                if (due := round(due - counted, 9)) <= 0:
                    return
            places.pop()
        if is_named and latest:  # the goods are back already, and this is more of their price
            places += latest
            back = earned[latest[0]] if refund.revenue is None else refund.revenue * (due / refund.value if due else 1)
            earned[latest[0]] = max(earned[latest[0]] - back, 0)

    of_order: defaultdict[str, list[int]] = defaultdict(list)
    for place, line in enumerate(purchases):
        of_order[line.order_id].append(place)
    orders, refunds = of_order.keys() - {""}, sorted((line for line in lines if line.type == REFUND_KEY), key=_by_time)
    for refund in refunds:
        if refund.order_id in orders:
            take(refund, of_order[refund.order_id], is_named=True)
    earlier, without_order, reached = list[int](), list[int](), 0
    for refund in sorted(refunds, key=lambda line: line.at == NO_TIME):
        while reached < len(purchases) and (purchases[reached].at <= refund.at or refund.at == NO_TIME):
            earlier.append(reached)
            without_order += [reached] * (not purchases[reached].order_id)
            reached += 1
        if refund.order_id not in orders:
            take(refund, without_order if refund.order_id and not refund.value else earlier, is_named=False)
    return [line._replace(value=left[place], revenue=earned[place]) for place, line in enumerate(purchases)]


def _by_time(line: Line) -> tuple[int, str, float]:
    return line.at, line.order_id, line.value


def refunded_pairs(tx: Transaction, users: Sequence[int]) -> Iterator[tuple[int, int, list[Line]]]:
    """The user, the item and the purchases that are left, for these users' pairs that have a refund."""
    sql = (
        f"SELECT {_LINE} FROM events WHERE user_key {tx.IN_LIST} AND type_key + 0 IN ({REFUND_KEY}, {PURCHASE_KEY}) "
        f"AND {_PAIR_HAS_REFUNDS} ORDER BY user_key, item_key"
    )
    for (user, item), lines in groupby(starmap(Line, tx.rows(sql, tx.as_list(users))), lambda line: line[:2]):
        yield user, item, after_refunds(list(lines))


def latest_purchases(tx: Transaction, about: int) -> Iterator[Line]:
    """By user. Of those that share the earliest time, as untimed ones do, it may leave some out."""
    lines = f"FROM events WHERE type_key + 0 IN ({REFUND_KEY}, {PURCHASE_KEY})"
    ((count,),) = tx.rows(f"SELECT count(*) {lines}")
    since = tx.rows(f"SELECT at {lines} ORDER BY at DESC LIMIT 1 OFFSET ?", about)[0][0] if count > about else NO_TIME
    sql = f"SELECT {_LINE} {lines} AND at >= ? ORDER BY user_key, item_key LIMIT ?"
    rows = (row for batch in (tx.batches(sql, since, 2 * about) if count else ()) for row in batch)
    for _, group in groupby(starmap(Line, rows), lambda line: line[:2]):
        own = list(group)
        yield from after_refunds(own) if any(line.type == REFUND_KEY for line in own) else own
