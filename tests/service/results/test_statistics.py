"""Seeded simulations with a look after every batch of users. They give the figures of docs/results.md."""

import numpy as np
import pytest

from foldin.results.statistics import Sample, is_as_weighted, lift, winner

TESTS = 300


def looks(outcomes, batch):
    """For variants by users, the samples after each batch."""
    totals, squares = (each.cumsum(axis=1)[:, batch - 1 :: batch].T.tolist() for each in (outcomes, outcomes**2))
    for look, (own_totals, own_squares) in enumerate(zip(totals, squares, strict=True), 1):
        yield [Sample(look * batch, *each) for each in zip(own_totals, own_squares, strict=True)]


def first_winner(outcomes, batch):
    return next((found for found in map(winner, looks(outcomes, batch)) if found is not None), None)


def clicks(random, rates, users):
    return (random.random((len(rates), users)) < np.array(rates)[:, None]).astype(float)


@pytest.mark.parametrize(
    "draw",
    [
        lambda random: clicks(random, [0.1, 0.1], 20_000),
        lambda random: clicks(random, [0.1, 0.1, 0.1], 20_000),
        lambda random: random.negative_binomial(0.2, 0.3, (2, 20_000)).astype(float),
        lambda random: clicks(random, [0.03, 0.03], 20_000) * random.lognormal(3, 1.5, (2, 20_000)),
    ],
    ids=["clicks", "three variants", "keen clickers", "revenue"],
)
def test_equal_variants_seldom_get_a_winner(draw):
    random = np.random.default_rng(0)
    assert sum(first_winner(draw(random), 100) is not None for _ in range(TESTS)) <= 0.05 * TESTS


def test_a_fifth_more_clicks_is_found_within_8000_users_a_variant():
    random = np.random.default_rng(0)
    winners = [first_winner(clicks(random, [0.1, 0.12], 8000), 100) for _ in range(TESTS)]
    assert (winners.count(1) >= 0.8 * TESTS, winners.count(0)) == (True, 0)


def test_the_interval_holds_the_true_lift_at_every_look():
    def always_holds(outcomes):
        found = (lift(other, base, 2) for base, other in looks(outcomes, 50))
        return all(each["low"] <= 0.5 <= each["high"] for each in found if each)

    random = np.random.default_rng(0)
    assert sum(always_holds(clicks(random, [0.1, 0.15], 5000)) for _ in range(TESTS)) >= 0.95 * TESTS


def test_one_user_wins_nothing_and_a_variant_with_no_clicks_loses():
    ordinary = Sample.of(1000, [1] * 100)
    assert winner([ordinary, Sample.of(1000, [1] * 100 + [10_000])]) is None
    assert winner([Sample.of(1000, []), ordinary]) == 1
    assert winner([Sample.of(1000, [])] * 2) is None
    assert winner([Sample.of(1000, [1] * 1000)] * 2) is None


def test_the_split_is_checked_against_the_weights():
    random = np.random.default_rng(0)
    users = random.multinomial(100, [0.9, 0.1], (TESTS, 100)).cumsum(axis=1).tolist()
    assert sum(not all(is_as_weighted(each, [9, 1]) for each in test) for test in users) <= 1
    assert not is_as_weighted([5300, 4700], [1, 1])
