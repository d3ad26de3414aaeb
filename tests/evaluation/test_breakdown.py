"""Where the points went, figures by label and slice, suspect labels, and choosing a model."""

import json
import random
from pathlib import Path

import pytest

from tests.support.cli import workbench
from workbench import Recipe, Report, WorkbenchError, evaluate
from workbench.evaluation.grid import FILTERS, SUSPECT, grid_rows
from workbench.exports.markdown import as_markdown

LINE = {"type": "object", "properties": {"name": {"type": "string"}, "price": {"type": "number"}}}
INVOICE = Recipe.from_dict(
    {
        "name": "invoice",
        "retry": {"attempts": 1},
        "schema": {
            "type": "object",
            "properties": {
                "date": {"type": "string", "format": "date"},
                "note": {"type": "string"},
                "lines": {"type": "array", "items": LINE},
            },
        },
    }
)
TOPICS = {
    "card": "lost stolen card wallet",
    "fee": "charged extra fee cost",
    "pin": "forgot pin code blocked",
}
TICKET = Recipe.from_dict(
    {"name": "ticket", "schema": {"type": "object", "properties": {"topic": {"enum": list(TOPICS)}}}}
)


def invoice(rows, date="2024-03-25"):
    return {"date": date, "lines": [{"name": f"item {n}", "price": n} for n in range(rows)]}


@pytest.fixture
def scored(write):
    """From pairs of a right answer and the model's value. A third part has more cells for the row."""

    def scored(recipe, pairs, **options):
        rows = [
            {"id": number, "input": f"text {number}", "expected": pair[0], **(pair[2] if pair[2:] else {})}
            for number, pair in enumerate(pairs)
        ]
        log = [{"id": number, "text": json.dumps(pair[1])} for number, pair in enumerate(pairs)]
        return evaluate(recipe, rows, replies=write("log.jsonl", log), **options)

    return scored


def test_one_field_is_not_blamed_where_several_are_invalid_as_often(scored):
    report = scored(INVOICE, [(invoice(2), invoice(2, "soon") | {"lines": 7})] * 2)
    assert "all for `$.date`, and as many for 1 other field;" in str(report)


def test_an_invalid_reply_scores_only_as_parsed_and_the_report_says_why(scored):
    report = scored(INVOICE, [(invoice(2), invoice(2, "soon"))] * 2 + [(invoice(2), invoice(2))])
    [variant] = report.variants
    assert (variant.f1, variant.f1_as_parsed) == pytest.approx((0.5, (0.8 + 0.8 + 1) / 3))
    assert variant.losses == dict.fromkeys(variant.losses, 0) | {"invalid": 0.5}
    assert "2 replies are invalid, all for `$.date`; as parsed they score 80%" in str(report)
    reason, line = variant.wrong[0].diff.splitlines()
    assert reason.startswith("invalid: ")
    assert line == 'date: "soon", expected "2024-03-25"'
    first = report.frame().query("row == 1")
    assert list(first["value"]) == ["soon", "item 0", 0, "item 1", 1, None]
    assert (list(first["kind"]), first["right"].any()) == (["wrong", *["invalid"] * 5], False)


def test_a_long_statement_weighs_as_much_as_a_receipt_and_reads_as_easily(scored):
    report = scored(INVOICE, [(invoice(300), invoice(0)), (invoice(1), invoice(1))])
    assert report.variants[0].f1_as_parsed == pytest.approx((2 / 602 + 1) / 2)
    assert "Largest loss: missing rows" in str(report)
    assert "only at `$.lines`" in str(report)
    assert "(and 599 more like it)" in str(report)


def test_the_losses_add_up_to_what_f1_lacks(scored):
    pairs = [
        (invoice(2), invoice(1)),
        (invoice(1), invoice(3)),
        (invoice(0), invoice(0, "2020-01-01") | {"note": "x"}),
        (invoice(0) | {"note": "x"}, invoice(0)),
        (invoice(1), "nothing"),
    ]
    [variant] = scored(INVOICE, pairs).variants
    points = {"invalid": 3, "missing_rows": 2, "extra_rows": 4, "missing": 1, "wrong": 2, "made_up": 1}
    assert variant.losses == pytest.approx({cause: lost / 27 for cause, lost in points.items()})
    assert sum(variant.losses.values()) == pytest.approx(1 - variant.f1)


def test_a_gate_and_its_baseline_can_use_the_parsed_values(scored):
    good = scored(INVOICE, [(invoice(2), invoice(2, "soon"))] * 12, measure="f1_as_parsed")
    good.save("baseline.json")
    good.require(fail_under=[80, "lines:100"], baseline="baseline.json")
    worse = scored(INVOICE, [(invoice(2), invoice(0, "soon"))] * 12, measure="f1_as_parsed")
    with pytest.raises(AssertionError, match="lower F1 as parsed"):
        worse.require(baseline="baseline.json")


def test_a_scorer_function_that_fails_on_an_invalid_value_stops_nothing(scored):
    scorers = {"$.date": lambda value, expected: value.startswith(expected[:4])}
    assert scored(INVOICE, [(invoice(1), invoice(1, [1, 2]))], scorers=scorers).variants[0].f1_as_parsed == 0


def test_sent_and_stored_runs_keep_their_parsed_values(write, server):
    server.default = lambda request: json.dumps(invoice(2, "soon"))
    sent = evaluate(INVOICE, [{"input": "a", "expected": invoice(2)}], model="m", base_url=server.url)
    assert sent.variants[0].f1_as_parsed == Report.from_history().variants[0].f1_as_parsed == 0.8


def topics(*pairs):
    return [({"topic": expected}, {"topic": given}, *more) for expected, given, *more in pairs]


def test_each_label_has_its_figures_and_its_confusions(scored):
    pairs = [("card", "card"), ("Card", "fee"), ("card", "fee"), ("fee", "fee"), ("pin", "unknown")]
    [variant] = scored(TICKET, topics(*pairs)).variants
    assert variant.labels == {
        "$.topic": {"card": (1, 1 / 3, 0.5, 3), "fee": (1 / 3, 1, 0.5, 1), "pin": (0, 0, 0, 1)}
    }
    assert variant.macro_f1 == pytest.approx(1 / 3)
    [pair] = variant.confused_pairs
    assert (pair.expected, pair.given, pair.inputs) == ("card", "fee", 2)
    assert {case.id for case in pair.examples} == {"1", "2"}


def test_slices_come_from_a_column_or_from_the_answers(scored):
    pairs = topics(("card", "card", {"Shop": "A"}), ("card", "fee", {"Shop": "A"}), ("fee", "fee", {}))
    by_column = scored(TICKET, pairs, by="shop").variants[0].slices
    assert {name: each.f1 for name, each in by_column.items()} == {"A": 0.5, "(empty)": 1}
    by_answer = scored(TICKET, pairs, by="topic").variants[0].to_dict()["slices"]
    assert {name: each["right"] for name, each in by_answer.items()} == {"card": 0.5, "fee": 1}
    with pytest.raises(WorkbenchError, match="Did you mean 'Shop'"):
        scored(TICKET, pairs, by="shopp")


def test_the_slice_of_empty_cells_comes_last_even_if_it_is_the_worst(scored):
    pairs = topics(("card", "fee", {}), ("card", "card", {"shop": "Zed"}), ("fee", "fee", {"shop": "Abe"}))
    report = scored(TICKET, pairs, by="shop")
    assert list(report.variants[0].slices) == ["Abe", "Zed", "(empty)"]
    assert str(report).index("Zed") < str(report).index("(empty)")


def test_a_slice_is_named_as_its_cell_is_typed(scored):
    pairs = topics(*(("card", "card", {"version": cell}) for cell in ("1", "1.0", "2.0", 3.0)))
    assert list(scored(TICKET, pairs, by="version").variants[0].slices) == ["1", "1.0", "2.0", "3"]


def test_a_model_that_was_never_right_with_a_label_casts_no_doubt_by_giving_it(scored):
    pairs = [("card", "fee")] + [("card", "card"), ("pin", "pin")] * 9
    assert scored(TICKET, topics(*pairs)).suspect_labels == []


def test_a_wrong_label_is_suspect_and_a_wrong_reply_is_not(scored):
    chance, pairs = random.Random(0), []
    for number, topic in enumerate(list(TOPICS) * 30):
        text = " ".join([*chance.sample(TOPICS[topic].split(), 3), f"ref{number}"])
        pairs.append((topic, topic, {"input": text}))
    pairs[0], pairs[1] = ("pin", "card", pairs[0][2]), ("fee", "pin", pairs[1][2])
    report = scored(TICKET, topics(*pairs))
    assert [(each.id, each.expected, each.suggested) for each in report.suspect_labels] == [
        ("0", "pin", "card")
    ]
    assert "1 label to check" in str(report)
    assert [row.case.id for row in grid_rows(report) if FILTERS[SUSPECT](row)] == ["0"]


@pytest.mark.parametrize(("mistakes", "suspects"), [(1, 1), (12, 0)])
def test_where_inputs_tell_nothing_only_a_good_model_casts_doubt(scored, mistakes, suspects):
    pairs = [("card", "fee")] * mistakes + [(topic, topic) for topic in TOPICS] * 6
    assert len(scored(TICKET, topics(*pairs)).suspect_labels) == suspects


def test_a_log_gives_time_and_cost(write):
    rows = [{"id": number, "expected.city": "Ely"} for number in range(5)]
    log = [
        {"id": number, "model": model, "text": '{"city": "Ely"}', "seconds": number + 1, "cost": cost}
        for model, cost in (("small", 0.001), ("large", 0.02))
        for number in range(5)
    ]
    report = evaluate("weather.yaml", rows, replies=write("log.jsonl", log))
    small = report.variants[0]
    assert (small.seconds_p50, small.seconds_p95, small.cost_per_run) == pytest.approx((3, 4.8, 0.001))
    assert report._repr_html_().count('class="wb-plot-point wb-plot-beaten"') == 1


def test_cached_tokens_in_a_log_are_counted_at_their_own_price(write):
    log = [
        {"id": 1, "variant": str(cached), "model": "gpt-4o", "text": "{}"}
        | {
            "usage": {
                "input_tokens": 1000,
                "output_tokens": 0,
                "input_tokens_details": {"cached_tokens": cached},
            }
        }
        for cached in (0, 1000)
    ]
    report = evaluate("weather.yaml", [{"id": 1, "expected.city": "Ely"}], replies=write("log.jsonl", log))
    cold, warm = (each.per_run for each in report.variants)
    assert (warm.cached_tokens, warm.cost) == (1000, pytest.approx(cold.cost / 2))


def test_text_stays_text_in_markdown(scored):
    hostile = "a | b <img src=x> @team [x](http://x)"
    summary = as_markdown(scored(TICKET, topics(("card", "fee", {"input": hostile}))))
    assert r"a \| b &lt;img src=x&gt; @&#8203;team \[x\](http\://x)" in summary
    assert "<img" not in summary


def test_the_command_compares_models_and_writes_each_output(write, server):
    server.default = lambda request: json.dumps({"city": "Ely" if request["model"] == "a" else "Bath"})
    write("rows.jsonl", [{"input": f"q{n}", "shop": n % 2, "expected.city": "Ely"} for n in range(4)])
    command = "evaluate weather.yaml --inputs rows.jsonl --model a --model b --by shop --json"
    files = "--html report.html --markdown summary.md"
    result = workbench(*command.split(), *files.split(), "--base-url", server.url)
    a, b = result.lines
    assert [(each["variant"], each["f1_as_parsed"]) for each in (a, b)] == [("a", 1), ("b", 0)]
    assert (b["losses"]["wrong"], b["slices"]["0"]["inputs"], b["suspect_labels"]) == (1, 2, [])
    assert 0 < a["seconds_p50"] <= a["seconds_p95"]
    assert "| By shop | Variant |" in Path("summary.md").read_text(encoding="utf-8")
    assert "against median time of a run" in Path("report.html").read_text(encoding="utf-8")
    refused = workbench(*command.split(), "--markdown", write("README.md", "Mine."))
    assert ("is not replaced" in refused.err, Path("README.md").read_text(encoding="utf-8")) == (
        True,
        "Mine.",
    )
