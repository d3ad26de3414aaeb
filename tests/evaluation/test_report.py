import math

import pytest

from tests.support.tables import table_row
from workbench import Recipe
from workbench.evaluation import display
from workbench.evaluation.dataset import Case
from workbench.evaluation.frames import field_values
from workbench.evaluation.report import scored_report
from workbench.evaluation.results import LeftOut, Result
from workbench.evaluation.variant import VariantReport
from workbench.replaying.figures import field_values_figure

RECIPE = Recipe.from_dict({})


def result(number=0, outcome="valid", value=None, expected=None, **more):
    row = {"input": f"text {number}"}
    spent = {"requests": 1, "tokens": 100, "cost": 0.01, "seconds": 1.0}
    return Result(Case(number + 1, None, row, expected, str(number), row), outcome, value, **spent | more)


def ending(outcomes, repeats=1, **more):
    return [result(number, outcome, **more) for number, outcome in enumerate(outcomes)] * repeats


def report_of(measure="first_try", **results):
    variants = [
        VariantReport(
            name=name,
            recipe=RECIPE,
            results=[each for each in own if each.finished],
            left_out=[LeftOut(each.case, "Down.", each) for each in own if not each.finished],
        )
        for name, own in results.items()
    ]
    return scored_report(variants, measure=measure)


def variant_of(results):
    return report_of(a=results).variants[0]


def test_rates_leave_out_errors_and_never_count_a_fallback_as_a_success():
    judged = ending(["valid", "repaired", "retried", "fallback", "failed"])
    rates = variant_of(judged + ending(["error", "cancelled", "fallback"], finished=False)).rates
    assert {name: rate.share for name, rate in rates.items()} == pytest.approx(
        {"valid": 0.2, "first_try": 0.4, "usable": 0.6, "retried": 0.2, "fallback": 0.2, "failed": 0.2}
    )
    assert {rate.runs for rate in rates.values()} == {5}


def test_repeating_an_input_that_always_ends_alike_adds_no_confidence():
    once, often = (variant_of(ending(["valid"] * 7 + ["failed"] * 3, n)).rates["valid"] for n in (1, 50))
    assert (once.low, once.high) == (often.low, often.high)
    assert (often.runs, often.inputs) == (500, 10)


def test_each_input_weighs_the_same_however_many_runs_it_has():
    right = [result(0, value={"a": 1}, expected={"a": 1})] * 200
    wrong = [result(number, value={"a": 2}, expected={"a": 1}) for number in range(1, 20)]
    variant = variant_of(right + wrong)
    assert (variant.right, variant.f1, variant.fields["$.a"].right) == (0.05, 0.05, 0.05)
    assert (variant.inputs, variant.fields["$.a"].runs, variant.tokens_per_right) == (20, 219, 2000)
    assert variant_of([*ending(["failed"], 9), result(1)]).usable == 0.5


@pytest.mark.parametrize(
    ("before", "after", "repeats", "real", "words"),
    [
        pytest.param(
            "f" * 12 + "v" * 8, "v" * 20, 1, True, 'real: "b" was valid without a retry more', id="gain"
        ),
        pytest.param("v" * 20, "f" * 12 + "v" * 8, 1, True, 'less often than "a", by 60 points', id="loss"),
        pytest.param("ffv" + "v" * 17, "vvf" + "v" * 17, 1, False, "could be chance", id="noise"),
        pytest.param("ff", "vv", 100, False, "Too few inputs", id="many-repeats-of-two-inputs"),
        pytest.param("v" * 20, "v" * 20, 1, False, "No difference was seen", id="equal"),
    ],
)
def test_the_sentence_says_whether_a_difference_is_real(before, after, repeats, real, words):
    a, b = ([{"v": "valid", "f": "failed"}[letter] for letter in each] for each in (before, after))
    found = report_of(a=ending(a, repeats), b=ending(b, repeats)).comparisons["b"]
    assert (found.is_real, words in found.sentence) == (real, True)
    assert found.interval.low <= found.interval.estimate <= found.interval.high


def test_the_sentence_gives_the_interval_with_its_signs():
    found = report_of(a=ending(["valid"] * 20), b=ending(["failed"] * 8 + ["valid"] * 12)).comparisons["b"]
    assert found.interval[1:] == pytest.approx((-0.617, -0.110), abs=5e-4)
    assert 'less often than "a", by 40 points (plausibly −61.7 to −11.0, over 20 inputs)' in found.sentence


def test_only_inputs_that_both_variants_finished_are_compared():
    found = report_of(a=ending(["valid"] * 8 + ["failed"] * 30), b=ending(["valid"] * 8)).comparisons["b"]
    assert (found.interval.estimate, found.inputs) == (0, 8)
    dead = report_of(a=ending(["valid"]), b=ending(["error"], finished=False))
    assert dead.comparisons["b"].sentence.startswith("No input")


def test_scripted_runs_make_no_claim():
    report = report_of(a=ending(["failed"] * 30, scripted=True), b=ending(["valid"] * 30, scripted=True))
    found, variant = report.comparisons["b"], report.variants[1]
    assert (found.is_real, "scripted" in found.sentence) == (False, True)
    assert all(math.isnan(rate.low) and math.isnan(rate.high) for rate in variant.rates.values())
    assert {*variant.per_usable, variant.seconds_p50} == {None}


def test_a_usable_value_carries_the_cost_of_the_failures():
    report = report_of(
        a=[
            result(0, seconds=1),
            result(1, "retried", requests=2, tokens=300, cost=0.03, seconds=3),
            result(2, "fallback", requests=3, tokens=400, cost=0.05, seconds=99),
            result(3, "error", finished=False, cost=None),
        ]
    )
    [variant] = report.variants
    assert (*variant.per_usable, variant.seconds_p50, variant.seconds_p95) == pytest.approx(
        (3, 400, 0, 0.045, 3, 89.4)
    )
    assert table_row(display.spending_table(report, 1000), "A month of 1,000 runs") == ["$30.00"]


def test_unknown_stays_unknown():
    a, b = report_of(a=[result(0), result(1, cost=None)], b=[result(0, "failed")]).variants
    assert (a.per_usable, a.cost_per_run) == ((1, 100, 0, None), None)
    assert (b.per_usable.cost, b.cost_per_run) == (None, 0.01)


def test_right_needs_every_expected_field_and_a_value_from_the_model():
    expected, right = {"ok": True, "tags": ["x"]}, {"ok": True, "tags": ["x"]}
    variant = variant_of(
        [
            result(0, value=right, expected=expected),
            result(1, value={"ok": 1, "tags": ["x"]}, expected=expected),
            result(2, "fallback", value=right, expected=expected),
            result(3, value={}, expected={"ok": None}),
            result(4, value=right),
        ]
    )
    assert (variant.rates["right"].hits, variant.rates["right"].runs) == (2, 4)
    assert {path: (rate.hits, rate.runs) for path, rate in variant.field_rates.items()} == {
        "$.ok": (2, 4),
        "$.tags[*]": (2, 3),
    }


def test_a_list_in_another_order_is_wrong_in_those_runs_only_and_the_note_gives_the_remedy():
    values = [["b", "a"], ["a", "b"], ["a", "b"], ["a", "b"]]
    report = report_of(
        a=[result(n, value={"k": each}, expected={"k": ["a", "b"]}) for n, each in enumerate(values)]
    )
    [variant] = report.variants
    assert (variant.f1, variant.fields["$.k"].right, variant.field_rates["$.k"].share) == (1, 0.75, 0.75)
    assert "add `$.k: unordered`" in str(report)


def test_variants_can_be_compared_on_f1_which_sees_a_gain_that_right_does_not():
    expected = {"a": 1, "b": 2, "c": 3, "d": 4}
    a = ending(["valid"] * 20, value={"a": 1}, expected=expected)
    b = ending(["valid"] * 20, value=expected | {"d": 0}, expected=expected)
    on_right, on_f1 = (report_of(measure, a=a, b=b) for measure in ("right", "f1"))
    assert [(each.right, each.precision, each.recall, each.f1) for each in on_f1.variants] == [
        (0, 1, 0.25, 0.4),
        (0, 0.75, 0.75, 0.75),
    ]
    assert on_right.comparisons["b"].sentence.startswith("No difference was seen")
    assert 'is real: "b" had higher F1 than "a", by 35 points' in on_f1.comparisons["b"].sentence


def test_field_values_come_from_the_model_alone():
    values = [{"n": 3, "tags": ["a", "b"]}, {"n": 3.0, "tags": []}, {"n": None, "tags": ["a"]}]
    results = [*(result(n, value=value) for n, value in enumerate(values)), result(3, "fallback", {"n": 0})]
    assert field_values(report_of(a=results).variants)[["path", "value", "count"]].to_numpy().tolist() == [
        ["$.n", "3", 2],
        ["$.n", "null", 1],
        ["$.tags[*]", '"a"', 2],
        ["$.tags[*]", '"b"', 1],
        ["$.tags", "[]", 1],
    ]


def test_many_values_are_grouped_and_none_is_lost():
    report = report_of(a=[result(n, value={"n": n, "text": f"t{n}", "huge": 10**400}) for n in range(100)])
    for path in ("$.n", "$.text", "$.huge"):
        [bars] = field_values_figure(field_values(report.variants), path).data
        shares = bars.y if path == "$.n" else bars.x
        assert len(shares) <= 13
        assert sum(shares) == pytest.approx(1)


@pytest.mark.parametrize("results", [[], [result(0, "error", finished=False)]], ids=["none", "errors"])
def test_a_report_with_no_finished_run_shows_no_figure(results):
    report = report_of(a=results)
    assert (report.variants[0].rates, report.variants[0].usable) == ({}, None)
    assert "a: no result" in report._repr_html_()
    assert not field_values_figure(field_values(report.variants), "$").data
