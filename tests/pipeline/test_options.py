import pytest

from tests.support.traces import assert_sound
from workbench import Pipeline
from workbench.errors import RecipeError
from workbench.pipeline.catalogue import OPT_INS, REPAIRS

SCHEMA = {
    "type": "object",
    "properties": {
        "name": {"type": "string"},
        "item_count": {"type": "integer"},
        "open": {"type": "boolean"},
        "size": {"enum": ["small", "large"]},
        "tags": {"type": "array", "items": {"type": "string"}},
        "parts": {"type": "array", "items": {"type": "object"}},
    },
    "required": ["name"],
    "additionalProperties": False,
}
NEEDS = {
    "quotes": "{'name': 'x'}",
    "inner_quotes": '{"name": "a "b" c"}',
    "control_characters": '{"name": "a\nb"}',
    "escapes": '{"name": "\\d"}',
    "commas": '{"name": "x",}',
    "comments": '{"name": "x" /* c */}',
    "literals": '{"name": "x", "open": True}',
    "punctuation": '{"name"： "x"}',
    "template_braces": '{{"name": "x"}}',
    "outer_braces": '"name": "x"}',
    "entities": "{&quot;name&quot;: &quot;x&quot;}",
    "closers": '{"name": "x"]',
    "missing_closers": '{"name": "x"',
    "repeated_keys": '{"name": "x", "name": "x"}',
    "scalar_types": '{"name": 1}',
    "enum_case": '{"name": "x", "size": "Small"}',
    "key_spelling": '{"Name": "x"}',
    "wrappers": '{"result": {"name": "x"}}',
    "list_shape": '{"name": "x", "parts": {"id": 1}}',
    "encoded": '{"name": "x", "tags": "[\\"a\\"]"}',
    "null_optional": '{"name": "x", "tags": null}',
}
RESCUED = {
    "boolean_words": ('{"name": "x", "open": "Yes"}', {"name": "x", "open": True}),
    "thousands_separators": ('{"item_count": 1,234, "name": "x"}', {"name": "x", "item_count": 1234}),
    "string_for_list": ('{"name": "x", "tags": "a"}', {"name": "x", "tags": ["a"]}),
    "first_answer": ('{"name": "x"} or {"name": "y"}', {"name": "x"}),
    "last_answer": ('{"name": "x"} or {"name": "y"}', {"name": "y"}),
    "finished_items": (
        "{'name': 'x', 'parts': [{'id': 1}, {'id': 2, 'of': [3, 4",
        {"name": "x", "parts": [{"id": 1}]},
    ),
}


@pytest.mark.parametrize("repair", REPAIRS)
def test_each_class_of_repair_can_be_switched_off(repair):
    others = [name for name in REPAIRS if name != repair]
    trace = Pipeline(SCHEMA, off=others).repair(NEEDS[repair], "stop")
    assert trace.ok
    assert {change.kind for change in trace.changes} == {repair}
    refused = Pipeline(SCHEMA, off=[repair]).repair(NEEDS[repair], "stop")
    assert_sound(refused)
    assert not refused.ok


@pytest.mark.parametrize("opt_in", OPT_INS)
def test_each_opt_in_is_offered_and_owns_up_to_its_change(opt_in):
    text, value = RESCUED[opt_in]
    assert not Pipeline(SCHEMA).repair(text).ok
    trace = Pipeline(SCHEMA).rescues(text)[opt_in]
    assert_sound(trace)
    assert trace.value == value
    assert any(change.kind == opt_in and change.fidelity != "lossless" for change in trace.changes)


def test_a_number_at_the_cut_is_not_a_finished_item():
    assert Pipeline(allow=["finished_items"]).repair("[10, 20, 3", "length").value == [10, 20]


def test_a_list_that_is_cut_off_twice_shows_what_was_dropped():
    cut = '[[1], [0, "a"'
    trace = Pipeline(allow=["finished_items", "last_answer"]).repair(f"{cut}<|eot|>\n{cut}")
    assert_sound(trace)
    assert trace.value == [[1]]


def test_a_closer_that_stays_is_no_change():
    trace = Pipeline({"type": "array"}, allow=["finished_items"]).repair('{"a": "x"}{b: "y"}]', "length")
    assert_sound(trace)
    assert trace.value == [{"a": "x"}, {"b": "y"}]


def test_the_last_answer_is_not_taken_when_a_later_one_is_cut_off():
    assert not Pipeline(SCHEMA, allow=["last_answer"]).repair('{"name": "x"} No: {"name": "y', "length").ok


@pytest.mark.parametrize(
    ("off", "text", "parsed_by"),
    [
        (["direct"], '{"name": "x"}', "syntax"),
        (["reasoning"], '<think>{"name": "draft"}</think>{"name": "x"}', "extract"),
        (["fence"], '```json\n{"name": "x"}\n```', "extract"),
        (["fence", "extract"], '```json\n{"name": "x"}\n```', None),
        (["syntax"], "{'name': 'x',}", "json-repair"),
        (["syntax", "json-repair"], "{'name': 'x',}", None),
    ],
)
def test_the_next_strategy_stands_in_for_one_that_is_off(off, text, parsed_by):
    trace = Pipeline(SCHEMA, off=off).repair(text)
    assert_sound(trace)
    assert (trace.parsed_by, trace.value) == (parsed_by, parsed_by and {"name": "x"})
    assert [step.name for step in trace.steps if step.status == "off"] == off


def test_an_unknown_or_contradictory_option_is_explained():
    with pytest.raises(RecipeError, match=r"'comas'.*commas"):
        Pipeline(off=["comas"])
    with pytest.raises(RecipeError, match="only one"):
        Pipeline(allow=["first_answer", "last_answer"])
