"""A request's rules, on top of any ranking: boosts and rotation, then limits, then diversity, then pins."""

from collections import Counter
from collections.abc import Callable

import numpy as np

from foldin.memory.catalogue import EVERYTHING
from foldin.memory.values import Value
from foldin.recommend.picks import PINNED, POPULAR, Picks
from foldin.recommend.selection import Selection
from foldin.store.ids import Keys
from foldin_core.arrays import NO_ROWS, Floats, Mask
from foldin_core.serving import pool_size

Ranking = Callable[[Selection, int], Picks]
"""The best so many of a selection. A longer list extends a shorter one."""

_FIRST_LOOK, _DEEP_LOOK = 96, 1000
_MOST_LOOKS = 30


def first_depth(selection: Selection) -> int:
    """How many items `arranged` asks the ranking for at first."""
    wanted = _wanted(selection)
    return max(2 * wanted, _FIRST_LOOK) + len(selection.sinking[0]) if selection.has_rules else wanted


def arranged(selection: Selection, ranking: Ranking) -> Picks:
    """The list up to the end of the page that was asked for. Popular items make up for what the ranking lacks."""
    options, active, depth = selection.options, selection.active, selection.depth
    pinned, places = _pins(selection) if options.pin else (NO_ROWS, [])
    picks = _filled(selection, ranking, first_depth(selection))
    if selection.has_rules:
        picks = _by_rules(selection, ranking, picks, pinned)
    elif places:
        picks = picks.take(~np.isin(picks.keys, pinned))
    if options.diversity and active:
        picks = picks.take(active.model.diversify(active.rows(picks.keys), depth, options.diversity))
    if places:
        picks = _with_pins(picks, pinned, places)
    return picks.take(slice(depth)) if len(picks.keys) > depth else picks


def _wanted(selection: Selection) -> int:
    options = selection.options
    return (pool_size(selection.depth) if options.diversity else selection.depth) + len(options.pin)


def _filled(selection: Selection, ranking: Ranking, n: int) -> Picks:
    picks = ranking(selection, n)
    if len(picks.keys) < n:
        keys, _ = selection.popular(n - len(picks.keys), picks.keys)
        picks = picks.then(Picks.of(keys, np.zeros(len(keys), np.float32), POPULAR))
    return picks


def _pins(selection: Selection) -> tuple[Keys, list[int]]:
    """The pinned items that may be shown, in order, and their places from 0. Two that want one place stand in turn."""
    pins = sorted(selection.options.pin, key=lambda pin: pin.position)
    keys = selection.memory.catalogue.item_keys([pin.item_id for pin in pins], EVERYTHING)
    places: dict[int, int] = {}
    for key, pin, is_shown in zip(keys.tolist(), pins, selection.shows(keys), strict=True):
        if is_shown and key not in places:
            places[key] = max(pin.position - 1 - len(selection.earlier), max(places.values(), default=-1) + 1)
    return np.array(list(places), np.int32), list(places.values())


def _with_pins(picks: Picks, pinned: Keys, places: list[int]) -> Picks:
    """A pinned item takes the score of the one that it pushes down, or stands last in a list that is too short."""
    size = len(picks.keys)
    before = np.minimum(np.array(places) - np.arange(len(places)), size)
    scores = picks.scores.take(before, mode="clip") if size else np.zeros(len(pinned), np.float32)
    order = np.insert(np.arange(size), before, size + np.arange(len(pinned)))
    return picks.joined(Picks.of(pinned, scores, PINNED)).take(order)


def _by_rules(selection: Selection, ranking: Ranking, seen: Picks, pinned: Keys) -> Picks:
    """Look further down the ranking until no item that has not been seen could enter the list.

    Past the first thousand, the ranking is asked only for the items that still could, the most boosted first.
    """
    wanted, asked = _wanted(selection), first_depth(selection)
    highest = float(np.prod([max(factor, 1) for _, factor in selection.boosts]))
    best, _ = _ruled(selection, seen, pinned, wanted)
    if len(seen.keys) < asked or _is_settled(selection, best, wanted, seen.scores[-1], highest):
        return best
    selection.expect_long_work()
    depth = max(asked, _DEEP_LOOK)
    seen = _filled(selection, ranking, depth) if depth > asked else seen
    floor, unseen, factors = seen.take(slice(-1, None)), selection.remaining(seen.keys), None
    for _ in range(_MOST_LOOKS):
        best, full = _ruled(selection, seen, pinned, wanted)
        if _is_settled(selection, best, wanted, floor.scores[0], highest):
            break
        factors = _factors(selection, slice(len(unseen))) if factors is None else factors
        for limit, values in zip(selection.limits, full, strict=True):
            unseen &= ~limit.column.among(values, slice(len(unseen)))
        highest = float(factors.max(where=unseen, initial=0))
        if not highest or _is_settled(selection, best, wanted, floor.scores[0], highest):
            break
        level = unseen & (factors == highest)
        more = floor.then(_filled(selection.narrowed(level), ranking, depth)).take(slice(1, None))
        seen, unseen[more.keys] = seen.joined(more), False
        if len(_ruled(selection, more, pinned, wanted)[0].keys) == wanted:
            unseen &= ~level
    return _ruled(selection, seen, pinned, wanted)[0]


def _is_settled(selection: Selection, best: Picks, wanted: int, last_score: float, highest_factor: float) -> bool:
    """Whether a list is proof against the items that score no more than the last one seen."""
    if len(best.keys) < wanted:
        return False
    most = last_score * highest_factor if last_score > 0 else last_score / highest_factor
    if best.scores[-1] == most:  # ties go to the higher factor
        return bool(_factors(selection, best.keys[-1:])[0] >= np.float32(highest_factor))
    return bool(best.scores[-1] > most)


def _factors(selection: Selection, keys: Keys | slice) -> Floats:
    factors = np.ones(len(selection.keys[keys]), np.float32)
    for matches, factor in selection.boosts:
        factors[matches[keys]] *= factor
    return factors.clip(1e-12, 1e12)


def _ruled(selection: Selection, picks: Picks, pinned: Keys, n: int) -> tuple[Picks, list[set[Value]]]:
    """The best ``n`` of the picks under the boosts and limits, and for each limit the values that have no room left."""
    if len(pinned):
        picks = picks.take(~np.isin(picks.keys, pinned))
    if selection.boosts or len(selection.sinking[0]):
        factors, (sunk, sinking) = _factors(selection, picks.keys), selection.sinking
        if len(sunk):
            _, here, there = np.intersect1d(picks.keys, sunk, assume_unique=True, return_indices=True)
            factors[here] *= np.maximum(sinking[there], 1e-12)
        scores = np.where(picks.scores > 0, picks.scores * factors, picks.scores / factors)
        picks = picks._replace(scores=scores).take(np.lexsort((-factors, -scores)))
    if not selection.limits:
        return picks.take(slice(n)), []
    pinned = np.append(selection.earlier, pinned)  # which have their places whatever the limits
    kept: Mask = np.zeros(len(pinned) + len(picks.keys), np.bool_)
    counts, room = Counter[tuple[int, Value]](), len(pinned) + n
    for place, key in enumerate(np.append(pinned, picks.keys).tolist()):
        own = {
            (number, limit.column.typing(value)[1])
            for number, limit in enumerate(selection.limits)
            for value in limit.held_by(key)
        }
        if place < len(pinned) or all(counts[each] < selection.limits[each[0]].most for each in own):
            counts.update(own)
            kept[place], room = True, room - 1
            if not room:
                break
    full = [
        {value for (owner, value), count in counts.items() if owner == number and count >= limit.most}
        for number, limit in enumerate(selection.limits)
    ]
    return picks.take(kept[len(pinned) :]), full
