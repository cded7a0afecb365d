"""Comparing variants by their users, in a way that stays valid however often it is looked at."""

import math
from collections.abc import Collection, Sequence
from typing import NamedTuple

from foldin.schemas.placements import Lift

_RISK = 0.05
_EXPECTED = ((0.2, 0.85), (2.0, 0.15))
"""The sizes of lift that intervals are made narrow for, as logarithms, and each one's share of the risk."""
_FEWEST_USERS = 20
_SPLIT_RISK = 0.001


class Sample(NamedTuple):
    """A variant's users, and the sum and the sum of squares of what each did of the goal."""

    users: int
    total: float
    squares: float

    @classmethod
    def of(cls, users: int, values: Collection[float]) -> "Sample":
        """``values`` may leave out the users who did nothing."""
        return cls(users, math.fsum(values), math.fsum(value * value for value in values))


def lift(sample: Sample, base: Sample, variants: int) -> Lift | None:
    """A confidence sequence for the ratio of the means, less 1. None until both have users, and one has an outcome.

    It is the normal mixture of Robbins on the ratio's logarithm. Over all looks at all pairs of the variants, the
    chance that any interval ever misses is about 5% at most.
    """
    total, squares = sample.total + base.total, sample.squares + base.squares
    if not (sample.users and base.users and total > 1e-9):
        return None
    # Each gets one more user with a typical outcome and one with none, so that no mean or variance is 0.
    typical, logarithms, own_variance = squares / total, [], 0.0
    for users, own_total, own_squares in (sample, base):
        own_total = max(own_total, 0) + typical
        logarithms.append(math.log(own_total / (users + 2)))
        own_variance += (own_squares + typical**2) / own_total**2 - 1 / (users + 2)
    # A variant that has yet to meet its big spenders looks steadier than it is.
    users = sample.users + base.users
    variance = max(own_variance, (users * squares / total**2 - 1) * (1 / sample.users + 1 / base.users))
    risk = _RISK / math.comb(variants, 2)
    reach = min(
        math.sqrt(variance * (1 + variance / size**2) * (math.log1p(size**2 / variance) - 2 * math.log(share * risk)))
        for size, share in _EXPECTED
    )
    low, middle, high = (math.expm1(min(logarithms[0] - logarithms[1] + side * reach, 20)) for side in (-1, 0, 1))
    estimate = sample.total / sample.users / (base.total / base.users) - 1 if base.total > 0 else middle
    return {"estimate": estimate, "low": min(low, estimate), "high": max(high, estimate)}


def winner(samples: Sequence[Sample]) -> int | None:
    """The variant that is clearly better than each of the others."""
    if len(samples) < 2 or min(sample.users for sample in samples) < _FEWEST_USERS:
        return None
    best = max(range(len(samples)), key=lambda number: samples[number].total / samples[number].users)
    leads = (lift(samples[best], other, len(samples)) for number, other in enumerate(samples) if number != best)
    return best if all(lead and lead["low"] > 0 for lead in leads) else None


def is_as_weighted(users: Sequence[int], weights: Sequence[float]) -> bool:
    """False once the split is a thousand times as likely under some other weights: a Dirichlet mixture of them."""
    shares, strength = [weight / sum(weights) for weight in weights], 10 * len(weights)
    evidence = math.lgamma(strength) - math.lgamma(strength + sum(users))
    for count, share in zip(users, shares, strict=True):
        evidence += math.lgamma(strength * share + count) - math.lgamma(strength * share) - count * math.log(share)
    return evidence < -math.log(_SPLIT_RISK)
