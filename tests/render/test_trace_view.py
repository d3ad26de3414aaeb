import json
import re

import pytest

from tests.support.markup import HOSTILE, Markup
from workbench import Pipeline
from workbench.pipeline.catalogue import STAGES
from workbench.pipeline.trace_view import alone_view, trace_view
from workbench.render.markup import dollars
from workbench.render.page import document

SCHEMA = {
    "type": "object",
    "properties": {"score": {"type": "integer", "maximum": 25}, "note": {"type": "string"}},
    "required": ["score"],
}


def view(text, finish_reason=None, **options):
    return Markup(trace_view(Pipeline(SCHEMA, **options).repair(text, finish_reason)))


def opened(markup):
    return [element["value"] for element in markup.elements if "checked" in element]


@pytest.mark.parametrize(
    ("text", "stage"),
    [
        pytest.param('{"score": 1}', "validate", id="valid"),
        pytest.param("{'score': 1}", "syntax", id="syntax"),
        pytest.param("{'score': '1'}", "shape", id="shape"),
        pytest.param('{"score": 99}', "validate", id="does-not-fit"),
        pytest.param('{"score": 1, "note": "ab', "syntax", id="cut-off"),
        pytest.param("Sorry.", "extract", id="prose"),
    ],
)
def test_the_rail_has_every_stage_and_opens_on_the_telling_one(text, stage):
    markup = view(text)
    assert [label.split()[1] for label in markup.texts("label")] == list(STAGES)
    assert len(markup.texts("section")) == len(STAGES)
    assert opened(markup) == [stage]


def test_status_is_a_symbol_and_a_word():
    labels = view("```json\n{'score': 1}\n```", off=["reasoning"]).texts("label")
    expected = ["✗ direct failed", "⊘ reasoning off", "◐ fence partial", "– extract skipped", "✓ syntax done"]
    assert labels[:5] == expected


def test_a_change_has_its_place_text_and_fidelity():
    (row,) = {row for row in view('{\n"score": 1,}').texts("tr") if "nothing lost" in row}
    assert row.startswith("line 2:11removed ,")


def test_failed_fields_come_first_and_passed_checks_are_listed_too():
    rows = [
        row for row in view('{"note": "", "score": 99}').texts("tr") if row.endswith(("passed", "failed"))
    ]
    assert rows[0].startswith("$.score")
    assert "✗ range" in rows[0]
    assert "✓ type" in rows[0]
    assert any(row.startswith("$.note") and row.endswith("passed") for row in rows)


def test_each_rule_is_a_step_with_its_reason():
    rules = [
        {"action": "drop", "path": "$.absent", "because": "Never wanted."},
        {"action": "default", "path": "$.note", "value": "", "because": "A note may be empty."},
    ]
    applied, idle = view('{"score": 1}', rules=rules).texts("wb-rule")
    assert "A note may be empty." in applied
    assert "set by a rule" in applied
    assert "Never wanted." in idle


def test_a_cut_off_reply_shows_a_remedy_a_preview_and_the_guess_but_no_value():
    trace = Pipeline(SCHEMA).repair('{"score": 1, "note":', "length")
    markup = Markup(trace_view(trace))
    assert trace.problems[0].remedy in markup.text
    assert {"The part that arrived complete", "json-repair would have given this"} <= set(markup.texts("b"))
    assert "Value" not in markup.texts("b")
    assert '""' in markup.texts("mark")


def test_candidates_say_which_won():
    rows = view('Like {"x": 1}, so: {"score": 2}').texts("tr")
    assert any(row.startswith("✓ chosen") and '{"score": 2}' in row for row in rows)
    assert any(row.startswith("– not chosen") and '{"x": 1}' in row for row in rows)


def test_a_repair_is_not_buried_under_spelled_out_escapes():
    markup = view(r'{"score": 1, "note": "\uc88b",}')
    assert set(markup.texts("del")) == {","}
    assert '"좋"' in markup.texts("wb-string")


@pytest.mark.parametrize(
    "text",
    [
        pytest.param(HOSTILE, id="prose"),
        pytest.param(json.dumps({"score": 1, HOSTILE: HOSTILE}), id="key-and-value"),
        pytest.param(json.dumps({"score": HOSTILE}), id="problem"),
        pytest.param(json.dumps({"note": HOSTILE})[:-3], id="cut-off"),
        pytest.param(HOSTILE + "{'score': 1, 'note': '\ud800\x00'}", id="unencodable"),
    ],
)
def test_text_stays_text_in_an_exported_file(text):
    pipeline = Pipeline(SCHEMA)
    html = document(HOSTILE, trace_view(pipeline.repair(text)), alone_view(pipeline.alone(text)))
    markup = Markup(html.encode().decode())
    assert markup.is_inert()
    assert markup.texts("title") == [HOSTILE]
    assert "\x00" not in html


@pytest.mark.slow
def test_a_long_reply_gives_a_small_view():
    text = "[" + ",\n".join(f"{{'score': '{n % 25}'}}" for n in range(8000)) + "]"
    html = trace_view(Pipeline({"type": "array", "items": SCHEMA}).repair(text))
    assert len(html) < 600_000
    assert "more not shown" in html


@pytest.mark.parametrize(
    ("cost", "shown"), [(None, "cost unknown"), (0, "$0.00"), (0.00042, "$0.00042"), (2e-8, "<$0.000001")]
)
def test_a_price_is_never_rounded_to_nothing(cost, shown):
    assert dollars(cost) == shown


def test_the_place_of_a_problem_is_in_sight_however_far_in():
    markup = view('{"note": "' + "long " * 20_000 + '", "score": 1, 2}')
    assert markup.texts("mark")
    assert any("not shown" in block and block.endswith("1, 2}") for block in markup.texts("pre"))


@pytest.mark.parametrize(
    "opening",
    ["Here it is.\n\n```json\n", "<think>\nHm.\n</think>", "Yes:\r\n\r\n", "<think>\n</think>\nSo\n"],
)
def test_a_change_has_the_line_number_that_the_diff_shows(opening):
    trace = Pipeline().repair(opening + '{\n  "a": 1,\n  "b": 2,\n}', "stop")
    line = opening.count("\n") + 3
    panel = re.search(
        r"<section[^>]*><div class=.wb-line.><b>syntax</b>.*?</section>", trace_view(trace), re.S
    )[0]
    assert f"line {line}:9" in panel
    assert re.findall(r'wb-n wb-(?:old|new)">(\d+)<', panel) == [str(line)] * 2
