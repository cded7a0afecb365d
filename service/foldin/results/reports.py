"""Results by placement, variant and day."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, cast

from foldin import clock
from foldin.errors import FoldinError
from foldin.results import statistics
from foldin.results.attribution import Credit, credits_since
from foldin.results.list_ids import origin_of
from foldin.rules import RESULTS_DAYS
from foldin.schemas.placements import Day, Earnings, Figures, Results, VariantResults
from foldin.store import counts, placements
from foldin.store.connection import Transaction

Names = dict[tuple[int, int], tuple[str | None, str | None]]
"""By comparison and variant number, the names of the placement and the variant."""


def placement_results(tx: Transaction, name: str, number: int | None) -> Results:
    """Of its comparison with that number, or of the present one."""
    placements.get_placement(tx, name)
    comparisons = [each for each in placements.list_comparisons(tx) if each.placement == name]
    number = number or len(comparisons)
    if number > len(comparisons):
        raise FoldinError("not_found", f"comparison: the placement has had {len(comparisons)}.")
    comparison = comparisons[number - 1]
    goal, since = comparison.goal, _first_day(RESULTS_DAYS)
    names, users = _names([comparison]), counts.participants_of(tx, comparison.id)
    outcomes = [defaultdict[int, float](float) for _ in names]

    def by_user(credit: Credit) -> Credit:
        if (origin := origin_of(credit.list_id)).has_user:
            users.add((credit.trail.user_hash, origin.variant))  # in case a crash lost the list
            gain = credit.revenue if goal == "revenue" else credit.is_purchase == (goal == "purchases")
            outcomes[origin.variant][credit.trail.user_hash] += gain
        return credit

    days = _days(tx, names, since, map(by_user, credits_since(tx, since * clock.DAY, comparison.id)))
    sizes = Counter(variant for _, variant in users)
    samples = [statistics.Sample.of(sizes[variant], own.values()) for variant, own in enumerate(outcomes)]
    variants: list[VariantResults] = [
        {
            "variant": variant,
            "users": sample.users,
            **_total([day for day in days if day["variant"] == variant]),
            "lift": statistics.lift(sample, samples[0], len(samples)) if place else None,
        }
        for place, ((_, variant), sample) in enumerate(zip(names.values(), samples, strict=True))
    ]
    weights = [each["weight"] for each in comparison.variants] or [1]
    is_fair, best = statistics.is_as_weighted([each.users for each in samples], weights), statistics.winner(samples)
    return {
        "placement": name,
        "goal": goal,
        "started_at": clock.to_iso(comparison.id),
        "comparison": number,
        "comparisons": len(comparisons),
        "variants": variants,
        "split_as_weighted": is_fair,
        "winner": variants[best]["variant"] if is_fair and best is not None else None,
        "days": days,
    }


def earnings(tx: Transaction, days: int) -> Earnings:
    """Of all lists in the last so many days, today included."""
    since = _first_day(days)
    found = _days(tx, _all_names(tx), since, credits_since(tx, since * clock.DAY))
    return cast(Earnings, {**_total(found), "days": found})


def credit_rows(tx: Transaction) -> Iterator[tuple[Any, ...]]:
    """The user, item, type, time, revenue, placement, variant, model version and list id of each credit."""
    names = _all_names(tx)
    for (_, user_id, item_id, _), list_id, at, is_purchase, revenue in credits_since(
        tx, _first_day(RESULTS_DAYS) * clock.DAY
    ):
        if (origin := origin_of(list_id))[:2] in names:
            what = ("purchase", at, round(revenue, 8)) if is_purchase else ("click", at, None)
            yield user_id, item_id, *what, *names[origin[:2]], origin.model_version or None, list_id


def _first_day(days: int) -> int:
    return clock.now() // clock.DAY - days + 1


def _names(comparisons: Iterable[placements.Comparison]) -> Names:
    return {
        (comparison.id, number): (comparison.placement, variant)
        for comparison in comparisons
        for number, variant in enumerate([each["name"] for each in comparison.variants] or [None])
    }


def _all_names(tx: Transaction) -> Names:
    return {(0, 0): (None, None), **_names(placements.list_comparisons(tx))}


def _days(tx: Transaction, names: Names, since: int, credited: Iterable[Credit]) -> list[Day]:
    """Those on which anything happened to a variant that has a name here."""
    days: defaultdict[tuple[Any, ...], Figures] = defaultdict(lambda: _total([]))
    for comparison, variant, day, lists, impressions, clicks in counts.counts_since(tx, since):
        if (comparison, variant) in names:
            figures = days[day, *names[comparison, variant]]
            figures["lists"] += lists
            figures["impressions"] += impressions
            figures["clicks"] += clicks
    for credit in credited:
        if own := names.get(origin_of(credit.list_id)[:2]):
            figures = days[credit.at // clock.DAY, *own]
            figures["purchases" if credit.is_purchase else "clicks"] += 1
            figures["revenue"] += credit.revenue
    return [
        cast(
            Day,
            {
                "day": (clock.to_iso(key[0] * clock.DAY) or "")[:10],
                "placement": key[1],
                "variant": key[2],
                **_total([days[key]]),
            },
        )
        for key in sorted(days, key=lambda key: (key[0], key[1] or "", key[2] or ""))
    ]


def _total(parts: Sequence[Figures]) -> Figures:
    return cast(
        Figures, {name: round(sum(cast(Any, part)[name] for part in parts), 6) for name in Figures.__annotations__}
    )
