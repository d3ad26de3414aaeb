import random

import pytest

from workbench.analysis.intervals import difference_interval, rate_interval

TRIALS = 600

# How likely an input is to succeed, drawn afresh for each input, and the true rate that results.
POPULATIONS = {
    "inputs-alike": (lambda rng: 0.7, 0.7),
    "inputs-differ": (lambda rng: rng.betavariate(1.4, 0.6), 0.7),
    "always-or-never": (lambda rng: rng.random() < 0.5, 0.5),
    "a-rare-hard-input": (lambda rng: 0.0 if rng.random() < 0.1 else 0.95, 0.855),
    "nearly-perfect": (lambda rng: 0.99, 0.99),
    "nearly-hopeless": (lambda rng: rng.random() < 0.03, 0.03),
}


def observed(rng, chance, repeats):
    return sum(rng.random() < chance for _ in range(repeats)) / repeats


@pytest.mark.parametrize(("inputs", "repeats"), [(1, 20), (3, 10), (5, 1), (10, 5), (40, 2)])
@pytest.mark.parametrize("population", POPULATIONS)
def test_intervals_cover_the_truth(population, inputs, repeats):
    draw, truth = POPULATIONS[population]
    rng = random.Random(1)
    rate = no_difference = difference = 0
    for _ in range(TRIALS):
        chances = [draw(rng) for _ in range(inputs)]
        rates = [observed(rng, chance, repeats) for chance in chances]
        interval = rate_interval(rates)
        rate += interval.low <= truth <= interval.high
        # A variant that is as good on the whole, but on other inputs: the hardest case for pairing.
        interval = difference_interval([observed(rng, draw(rng), repeats) - each for each in rates])
        no_difference += interval.low <= 0 <= interval.high
        worse = [observed(rng, chance * 0.7, repeats) for chance in chances]
        interval = difference_interval([a - b for a, b in zip(worse, rates, strict=True)])
        difference += interval.low <= -0.3 * truth <= interval.high
    assert min(rate, no_difference, difference) / TRIALS >= 0.92


def test_a_large_difference_is_found():
    rng = random.Random(1)
    trials = [[observed(rng, 0.8, 3) - observed(rng, 0.4, 3) for _ in range(20)] for _ in range(200)]
    assert sum(difference_interval(trial).low > 0 for trial in trials) >= 170


def test_one_run_of_many_inputs_gives_the_textbook_interval():
    assert rate_interval([1] * 81 + [0] * 182) == pytest.approx((0.3080, 0.2552, 0.3663), abs=5e-4)


def test_perfect_scores_leave_room_for_doubt():
    assert rate_interval([1.0] * 20) == pytest.approx((1, 0.80, 1), abs=0.005)
    assert rate_interval([0.0] * 20) == pytest.approx((0, 0, 0.20), abs=0.005)


def test_five_wins_could_be_luck_but_six_could_not():
    assert difference_interval([1] * 5).low < 0 < difference_interval([1] * 6).low
    assert difference_interval([1] * 6, comparisons=3).low < 0
