"""Which list earned each click and purchase. It is worked out when asked, so the order of arrival does not matter."""

from bisect import bisect
from collections.abc import Iterator
from typing import NamedTuple

from foldin import clock
from foldin.results.list_ids import ids_of, origin_of
from foldin.rules import ATTRIBUTION_DAYS, CLICK, PURCHASE, REFUND_KEY
from foldin.store.configuration import event_types
from foldin.store.connection import Transaction
from foldin.store.credits import RATING_KEY, Trail, trails
from foldin.store.purchases import Line, net_purchases

_WINDOW = ATTRIBUTION_DAYS * clock.DAY


class Credit(NamedTuple):
    trail: Trail
    list_id: str
    at: int
    is_purchase: bool
    revenue: float


def credits_since(tx: Transaction, since: int, comparison: int | None = None) -> Iterator[Credit]:
    """Of one comparison's lists, or of all."""
    types = event_types(tx)
    click, purchase = types[CLICK].key, types[PURCHASE].key
    like_a_click = {kind.key for kind in types.values() if kind.weight and kind.key != purchase} | {RATING_KEY}
    for trail in trails(tx, ids_of(comparison), since - _WINDOW):
        clicks = _clicks(trail.lines, click, like_a_click)
        credited = [Credit(trail, line.list_id or "", line.at, False, 0) for line in clicks]
        if len(clicks) < len(trail.lines):
            credited += _purchases(trail, clicks, [line for line in trail.lines if line.type in (purchase, REFUND_KEY)])
        for credit in credited:
            if credit.at >= since and comparison in (None, origin_of(credit.list_id).comparison):
                yield credit


def _clicks(lines: list[Line], click: int, like_a_click: set[int]) -> list[Line]:
    """Oldest first. A view, a cart or a rating counts as a list's click on the item if that has no other."""
    clicks = [line for line in lines if line.type == click]
    clicked = {line.list_id for line in clicks}
    # A rating's own time moves when it is changed.
    timed = (line._replace(at=origin_of(line.list_id or "").at) if line.type == RATING_KEY else line for line in lines)
    for line in sorted((line for line in timed if line.type in like_a_click), key=lambda line: line.at):
        if line.list_id not in clicked:
            clicked.add(line.list_id)
            clicks.append(line)
    return sorted(clicks, key=lambda line: (line.at, line.list_id or ""))


def _purchases(trail: Trail, clicks: list[Line], lines: list[Line]) -> Iterator[Credit]:
    # A shop's orders often have whole seconds, which may put one before the click that led to it.
    seconds = [line.at // clock.SECOND for line in clicks]
    for line in net_purchases(lines):
        until = line.at if line.at % clock.DAY else line.at + clock.DAY - 1  # or only a date
        list_id, before = line.list_id, bisect(seconds, until // clock.SECOND)
        if not list_id and before and line.at - clicks[before - 1].at <= _WINDOW:
            list_id = clicks[before - 1].list_id
        if list_id and (line.value or line.revenue):
            yield Credit(trail, list_id, line.at, True, line.revenue or 0)
