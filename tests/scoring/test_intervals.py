import random
from dataclasses import replace

import numpy as np
import pytest

from tests.support.rounds import rounds
from workbench.scoring.intervals import difference_interval, rate_interval, smallest_difference
from workbench.scoring.totals import Totals
from workbench.scoring.verdicts import compare_totals, power_note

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


def compared(rng, chances, repeats):
    """The interval of the second variant's gain, given each variant's chance on each input."""
    baseline, variant = (
        dict(enumerate(Totals.of_hits(hits, repeats) for hits in rng.binomial(repeats, each).tolist()))
        for each in chances
    )
    return compare_totals(variant, baseline, "right", ("b", "a")).interval


@pytest.mark.slow
@pytest.mark.parametrize(("inputs", "repeats"), [(6, 50), (20, 4), (20, 100), (40, 20)])
@pytest.mark.parametrize("population", POPULATIONS)
def test_intervals_that_repeats_have_narrowed_still_cover_the_truth(population, inputs, repeats):
    draw, truth = POPULATIONS[population]
    dice, rng, trials = random.Random(1), np.random.default_rng(1), max(rounds(TRIALS), 100)
    no_difference = difference = 0
    for _ in range(trials):
        chances, others = (np.array([draw(dice) for _ in range(inputs)], dtype=float) for _ in range(2))
        interval = compared(rng, (chances, others), repeats)
        no_difference += interval.low <= 0 <= interval.high
        interval = compared(rng, (chances, chances * 0.7), repeats)
        difference += interval.low <= -0.3 * truth <= interval.high
    assert min(no_difference, difference) / trials >= 0.92


@pytest.mark.parametrize(("usual", "least_coverage"), [(0.95, 0.92), (0.8, 0.85)])
def test_coverage_when_one_variant_always_fails_on_one_input_in_ten(usual, least_coverage):
    """The method's weakest case: 12% of sets of 20 inputs have no such input for repeats to find."""
    rng, truth = np.random.default_rng(1), usual * 0.9 - (usual - 0.1)
    intervals = [
        compared(rng, (np.full(20, usual - 0.1), usual * (rng.random(20) >= 0.1)), 100) for _ in range(TRIALS)
    ]
    assert sum(each.low <= truth <= each.high for each in intervals) / TRIALS >= least_coverage


def test_more_repeats_show_a_gain_of_ten_points_on_twenty_inputs():
    rng, chances = np.random.default_rng(1), (np.full(20, 0.7), np.full(20, 0.8))
    power = [
        sum(compared(rng, chances, repeats).low > 0 for _ in range(300)) / 300 for repeats in (1, 4, 20, 100)
    ]
    assert power == sorted(power)
    assert (power[2] >= 0.45, power[3] >= 0.95) == (True, True)


def test_repeats_that_always_end_alike_do_not_narrow_a_difference():
    once, often = (
        compared(np.random.default_rng(1), ([0] * 4 + [1] * 16, [1] * 20), repeats) for repeats in (1, 100)
    )
    assert once == often


def test_the_interval_of_f1_covers_the_truth():
    def totals(rng, skill):
        """Inputs have 1 to 8 fields. The model gives each with chance 0.9, and is then right by its skill."""
        wanted = rng.integers(1, 9, 30)
        given = rng.binomial(wanted, 0.9)
        matched = rng.binomial(given, rng.beta(2 * skill, 2 - 2 * skill, 30))
        counts = zip(matched.tolist(), given.tolist(), wanted.tolist(), strict=True)
        return dict(
            enumerate(
                replace(Totals.of_hits(int(m == w), 1), matched=m, given=g, wanted=w) for m, g, w in counts
            )
        )

    rng, truth = np.random.default_rng(1), 2 * 0.9 * (0.8 - 0.6) / 1.9
    intervals = [
        compare_totals(totals(rng, 0.8), totals(rng, 0.6), "f1", ("b", "a")).interval for _ in range(300)
    ]
    assert sum(each.low <= truth <= each.high for each in intervals) / 300 >= 0.92


@pytest.mark.parametrize("inputs", [10, 20, 100])
def test_the_smallest_difference_is_the_fewest_wins_that_are_called_real(inputs):
    wins = round(smallest_difference(inputs) * inputs)
    lows = [difference_interval([1] * each + [0] * (inputs - each)).low for each in (wins - 1, wins)]
    assert lows[0] <= 0 < lows[1]


@pytest.mark.parametrize(("inputs", "repeats"), [(20, 4), (100, 1)])
def test_the_reliable_difference_is_found_about_four_times_in_five(inputs, repeats):
    rng, gap = np.random.default_rng(1), smallest_difference(inputs, repeats, reliably=True)
    chances = np.full(inputs, 0.5 - gap / 2), np.full(inputs, 0.5 + gap / 2)
    assert 0.72 <= sum(compared(rng, chances, repeats).low > 0 for _ in range(300)) / 300 <= 0.92


def test_the_note_before_sending_gives_both_sizes():
    assert (
        power_note(100)
        == "100 inputs can show a difference of 6 points at best, and will usually show one of 20."
    )
    assert "too few" in power_note(5, repeats=100)


def field_totals(made_up, wanted=10):
    return {
        key: replace(Totals.of_hits(int(not extra), 1), matched=wanted, given=wanted + extra, wanted=wanted)
        for key, extra in enumerate(made_up)
    }


@pytest.mark.parametrize("measure", ["precision", "f1"])
@pytest.mark.parametrize("added", [[1] * 12, [3] * 12, [1] * 11 + [40], [1] * 6])
def test_small_changes_that_all_point_one_way_are_real(measure, added):
    before = field_totals([1] * 15 + [0] * 15)
    after = field_totals([1 + each for each in added] + [1] * (15 - len(added)) + [0] * 15)
    drop, gain = (compare_totals(*pair, measure, ("b", "a")) for pair in ((after, before), (before, after)))
    assert drop.interval.low < drop.interval.estimate < drop.interval.high < 0 < gain.interval.low


@pytest.mark.parametrize("inputs", [6, 10, 30, 100])
@pytest.mark.parametrize("measure", ["right", "precision", "f1"])
def test_equal_models_seldom_show_a_drop(measure, inputs):
    rng, drops = np.random.default_rng(1), 0
    for _ in range(300):
        habits = rng.exponential(1, inputs)
        sides = (field_totals(rng.poisson(habits).tolist()) for _ in range(2))
        drops += compare_totals(*sides, measure, ("b", "a")).interval.high < 0
    assert drops / 300 <= 0.05
