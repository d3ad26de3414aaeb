"""A few of the simulated searches that benchmarks/chance_gain.py runs by the hundred."""

import pytest

from tests.support.simulated_search import simulated_search

pytestmark = pytest.mark.slow


def test_a_change_that_wins_by_chance_is_not_claimed_as_a_gain():
    results = [simulated_search(seed, rows=45, budget=90) for seed in range(20)]
    # Without these, the test would also pass for a search that took any higher score as proof.
    assert sum(result.after > result.before for result in results) >= 3
    assert sum(result.improved for result in results) <= 1


def test_a_real_gain_is_proven():
    assert all(simulated_search(seed, budget=200, gain=0.6).improved for seed in range(2))


@pytest.mark.parametrize(
    ("scenario", "searches"), [("repeated", 20), ("near copies", 20), ("changed model", 3)]
)
def test_no_gain_comes_from_copies_or_from_another_model(scenario, searches):
    results = [simulated_search(seed, rows=30, budget=60, scenario=scenario) for seed in range(searches)]
    assert all(result.held_out == 10 for result in results)
    assert sum(result.improved for result in results) <= 0.05 * searches
