import math
from operator import itemgetter

import pytest

from workbench import WorkbenchError
from workbench.evaluation.compare import (
    accuracy,
    default_measure,
    differences,
    field_accuracy,
    field_values,
    rates,
    spending,
)
from workbench.evaluation.scores import score_value
from workbench.replaying.columns import COLUMNS, from_rows
from workbench.replaying.figures import field_values_figure, rates_figure
from workbench.scoring.expected import from_paths
from workbench.scoring.score import Scorer

DEFAULTS = dict.fromkeys(COLUMNS["runs"]) | {
    "variant": "a", "input_id": "0", "outcome": "valid", "finished": True, "scripted": False,
    "requests": 1, "tokens": 100, "cost": 0.01, "seconds": 1.0,
}  # fmt: skip


def frame(*runs):
    rows = [DEFAULTS | run for run in runs]
    for row in filter(itemgetter("expected"), rows):
        row["score"] = score_value(Scorer(), row["outcome"], row["value"], from_paths(row["expected"]))
    return from_rows("runs", [tuple(row.values()) for row in rows])


def variant(name, outcomes, repeats=1, **more):
    runs = [{"variant": name, "input_id": str(n), "outcome": each, **more} for n, each in enumerate(outcomes)]
    return runs * repeats


def test_rates_leave_out_errors_and_never_count_a_fallback_as_a_success():
    judged = variant("a", ["valid", "repaired", "retried", "fallback", "failed"])
    unjudged = variant("a", ["error", "cancelled", "fallback"], finished=False)
    found = rates(frame(*judged, *unjudged)).set_index("measure")
    assert found["rate"].to_dict() == pytest.approx(
        {"valid": 0.2, "first_try": 0.4, "usable": 0.6, "retried": 0.2, "fallback": 0.2, "failed": 0.2}
    )
    assert set(found["runs"]) == {5}


def test_repeating_an_input_that_always_ends_alike_adds_no_confidence():
    once, often = (rates(frame(*variant("a", ["valid"] * 7 + ["failed"] * 3, n))).iloc[0] for n in (1, 50))
    assert (once["low"], once["high"]) == (often["low"], often["high"])
    assert (often["runs"], often["inputs"]) == (500, 10)


@pytest.mark.parametrize(
    ("before", "after", "repeats", "real", "words"),
    [
        pytest.param(
            "f" * 12 + "v" * 8, "v" * 20, 1, True, 'real: "b" was valid on the first try more', id="gain"
        ),
        pytest.param("v" * 20, "f" * 12 + "v" * 8, 1, True, 'less often than "a", by 60 points', id="loss"),
        pytest.param("ffv" + "v" * 17, "vvf" + "v" * 17, 1, False, "could be chance", id="noise"),
        pytest.param("ff", "vv", 100, False, "Too few inputs", id="many-repeats-of-two-inputs"),
        pytest.param("v" * 20, "v" * 20, 1, False, "No difference was seen", id="equal"),
    ],
)
def test_the_sentence_says_whether_a_difference_is_real(before, after, repeats, real, words):
    a, b = ([{"v": "valid", "f": "failed"}[letter] for letter in each] for each in (before, after))
    [found] = differences(frame(*variant("a", a, repeats), *variant("b", b, repeats))).itertuples()
    assert (found.real, words in found.sentence) == (real, True)
    assert found.low <= found.difference <= found.high


def test_only_inputs_that_both_variants_finished_are_compared():
    runs = frame(*variant("a", ["valid"] * 8 + ["failed"] * 30), *variant("b", ["valid"] * 8))
    assert differences(runs)[["difference", "inputs"]].to_numpy().tolist() == [[0, 8]]
    dead = frame(*variant("a", ["valid"]), *variant("b", ["error"], finished=False))
    assert differences(dead)["sentence"].item().startswith("No input")
    with pytest.raises(WorkbenchError, match="Choose from a, b"):
        differences(runs, baseline="c")


def test_scripted_runs_make_no_claim():
    runs = frame(*variant("a", ["failed"] * 30, scripted=True), *variant("b", ["valid"] * 30, scripted=True))
    [found] = differences(runs).itertuples()
    assert (found.real, "scripted" in found.sentence, math.isnan(found.difference)) == (False, True, True)
    assert rates(runs)[["low", "high"]].isna().all(axis=None)
    assert spending(runs, 1000).loc[:, "calls":].isna().all(axis=None)


def test_a_usable_value_carries_the_cost_of_the_failures():
    runs = frame(
        {"seconds": 1},
        {"outcome": "retried", "requests": 2, "tokens": 300, "cost": 0.03, "seconds": 3},
        {"outcome": "fallback", "requests": 3, "tokens": 400, "cost": 0.05, "seconds": 99},
        {"outcome": "error", "finished": False, "cost": None},
    )
    assert spending(runs, monthly_runs=1000).iloc[0].drop(["variant", "scripted"]).to_dict() == pytest.approx(
        {"runs": 3, "left_out": 1, "usable": 2, "calls": 3, "tokens": 400, "cost": 0.045}
        | {"p50": 2, "p95": 2.9, "monthly_cost": 30}
    )


def test_unknown_stays_unknown():
    found = spending(frame({}, {"cost": None}, {"variant": "b", "outcome": "failed"}), 1000)
    assert found["cost"].isna().all()
    assert found["monthly_cost"].isna().to_list() == [True, False]
    assert found["tokens"][0] == 100


def test_accuracy_needs_every_expected_field_and_a_value_from_the_model():
    expected = {"$.ok": True, "$.tags": ["x"]}
    right = {"ok": True, "tags": ["x"], "other": 1}
    runs = frame(
        {"input_id": "0", "value": right, "expected": expected},
        {"input_id": "1", "value": {"ok": 1, "tags": ["x"]}, "expected": expected},
        {"input_id": "2", "value": right, "expected": expected, "outcome": "fallback"},
        {"input_id": "3", "value": {}, "expected": {"$.ok": None}},
        {"input_id": "4", "value": right},
    )
    assert rates(runs).set_index("measure").loc["right", ["hits", "runs"]].to_list() == [2, 4]
    assert field_accuracy(runs)[["path", "hits", "runs"]].to_numpy().tolist() == [
        ["$.ok", 2, 4],
        ["$.tags[*]", 2, 3],
    ]


def test_field_values_come_from_the_model_alone():
    values = [{"n": 3, "tags": ["a", "b"]}, {"n": 3.0, "tags": []}, {"n": None, "tags": ["a"]}]
    runs = frame(*({"value": value} for value in values), {"value": {"n": 0}, "outcome": "fallback"})
    assert field_values(runs)[["path", "value", "count"]].to_numpy().tolist() == [
        ["$.n", "3", 2],
        ["$.n", "null", 1],
        ["$.tags[*]", '"a"', 2],
        ["$.tags[*]", '"b"', 1],
        ["$.tags", "[]", 1],
    ]


def test_many_values_are_grouped_and_none_is_lost():
    runs = frame(*({"value": {"n": n, "text": f"t{n}", "huge": 10**400}} for n in range(100)))
    for path in ("$.n", "$.text", "$.huge"):
        [bars] = field_values_figure(field_values(runs), path).data
        shares = bars.y if path == "$.n" else bars.x
        assert len(shares) <= 13
        assert sum(shares) == pytest.approx(1)


@pytest.mark.parametrize(
    "runs", [frame(), frame({"outcome": "error", "finished": False})], ids=["none", "errors"]
)
def test_nothing_to_compare_gives_empty_frames(runs):
    assert all(each(runs).empty for each in (rates, differences, field_values, field_accuracy))
    assert spending(runs)["runs"].sum() == 0
    assert not rates_figure(rates(runs)).data
    assert not field_values_figure(field_values(runs), "$").data


def test_the_sentence_gives_the_interval_with_the_signs_that_the_frame_has():
    runs = frame(*variant("a", ["valid"] * 20), *variant("b", ["failed"] * 8 + ["valid"] * 12))
    [found] = differences(runs).itertuples()
    assert (found.low, found.high) == pytest.approx((-0.617, -0.110), abs=5e-4)
    assert 'less often than "a", by 40 points (plausibly −61.7 to −11.0, over 20 inputs)' in found.sentence


def test_a_rate_is_the_share_of_runs_even_where_inputs_were_run_unequally():
    [found, *_] = rates(frame(*variant("a", ["failed"], 9), {"input_id": "odd"})).itertuples()
    assert (found.rate, found.inputs) == (0.1, 2)


def test_variants_can_be_compared_on_f1_which_sees_a_gain_that_right_does_not():
    expected = {"$.a": 1, "$.b": 2, "$.c": 3, "$.d": 4}
    runs = frame(
        *variant("a", ["valid"] * 20, value={"a": 1}, expected=expected),
        *variant("b", ["valid"] * 20, value={"a": 1, "b": 2, "c": 3, "d": 0}, expected=expected),
    )
    assert accuracy(runs).to_numpy().tolist() == [["a", 20, 0, 1, 0.25, 0.4], ["b", 20, 0, 0.75, 0.75, 0.75]]
    assert (default_measure(runs), default_measure(frame({}))) == ("right", "first_try")
    assert differences(runs, "right")["sentence"].item().startswith("No difference was seen")
    assert (
        differences(runs, "f1")["sentence"]
        .item()
        .startswith('The difference is real: "b" had higher F1 than "a", by 35 points')
    )
