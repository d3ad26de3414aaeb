"""Answers that are not written in JSON. Single replies with their results are in `tests/cases`."""

import pickle
import random
import re
import tomllib

import pytest

from tests.support.damage import random_value, schema_of
from tests.support.notations import WRITERS
from tests.support.rounds import rounds
from tests.support.traces import assert_sound
from workbench import Pipeline
from workbench.core.values import same, walk
from workbench.errors import RecipeError
from workbench.pipeline.catalogue import NOTATIONS
from workbench.pipeline.trace_view import trace_view

SCHEMA = {
    "type": "object",
    "properties": {
        "name": {"type": "string"},
        "size": {"type": "integer"},
        "like": {"type": "object", "properties": {"name": {"type": "string"}}},
    },
}
VALUE = {"name": "007", "size": 4, "like": {"name": "Elm"}}
WRITER_OF = {
    "xml-parameters": "qwen",
    "xml-elements": "elements",
    "yaml": "yaml",
    "markers": "markers",
    "python-call": "python-call",
    "gemma-call": "gemma",
}
SURROUNDINGS = [
    "{}",
    "Here it is:\n\n{}\n\nTell me if you need more.",
    '<think>Perhaps {{"name": "draft"}} or <parameter=name>x</parameter>.</think>\n{}',
]
# Notations without quotes cannot keep these in a string, or cannot tell them from their own marks.
AWKWARD = ("think>", "<|im_end|>", "```", "trailing,")


def random_record(rng, *, awkward):
    while True:
        value = random_value(rng)
        strings = [node for _, node in walk(value) if isinstance(node, str)]
        is_trimmed = all(text == text.strip() for text in strings)
        is_awkward = any(piece in text for text in strings for piece in AWKWARD)
        if isinstance(value, dict) and len(value) > 1 and is_trimmed and is_awkward == awkward:
            return value


@pytest.mark.parametrize("awkward", [False, True])
@pytest.mark.parametrize("writer", WRITERS)
def test_a_random_value_comes_back_equal(writer, awkward):
    for seed in range(rounds(200)):
        rng = random.Random(seed)
        value = random_record(rng, awkward=awkward)
        text = rng.choice(SURROUNDINGS).format(WRITERS[writer](value))
        trace = Pipeline(schema_of(value)).repair(text, "stop")
        assert_sound(trace)
        assert same(trace.value, value) or (awkward and not trace.ok), (text, trace.summary)


@pytest.mark.parametrize("writer", WRITERS)
def test_a_cut_off_reply_never_comes_back_as_another_value(writer):
    for seed in range(rounds(30)):
        rng = random.Random(seed)
        value = random_record(rng, awkward=seed % 3 == 0)
        text, pipeline = rng.choice(SURROUNDINGS).format(WRITERS[writer](value)), Pipeline(schema_of(value))
        for end in range(len(text)):
            trace = pipeline.repair(text[:end], "length")
            assert not trace.ok or same(trace.value, value), text[:end]


@pytest.mark.parametrize("notation", NOTATIONS)
def test_a_notation_has_a_step_with_a_diff_and_a_switch(notation):
    text = WRITERS[WRITER_OF[notation]](VALUE)
    trace = Pipeline(SCHEMA).repair(text, "stop")
    assert (trace.value, trace.parsed_by, trace.step(notation).status) == (VALUE, notation, "done")
    assert f'value="{notation}" checked' in trace_view(trace)
    assert "wb-diff" in trace_view(trace)

    refused = Pipeline(SCHEMA, off=[notation]).repair(text, "stop")
    assert_sound(refused)
    assert refused.step(notation).status == "off"
    assert refused.problems[0].message == f'The reply needs "{notation}", which is switched off.'


@pytest.mark.parametrize("writer", ["qwen", "markers", "python-call", "gemma", "fenced-yaml"])
def test_without_a_schema_a_notation_is_named_and_its_child_is_not_taken(writer):
    trace = Pipeline().repair(WRITERS[writer](VALUE), "stop")
    assert "needs a schema" in trace.problems[0].message


def test_json_deep_inside_a_long_yaml_value_is_not_the_answer():
    lines = ["One more line."] * 200 + ['{"name": "Oak"}']
    trace = Pipeline(SCHEMA).repair("name: |-\n  " + "\n  ".join(lines), "stop")
    assert trace.value == {"name": "\n".join(lines)}


def test_a_missing_end_marker_needs_the_finish_reason():
    text = "[[ ## name ## ]]\nElm\n[[ ## size ## ]]\n4"
    assert Pipeline(SCHEMA).repair(text, "stop").value == {"name": "Elm", "size": 4}
    assert 'finish reason "stop"' in Pipeline(SCHEMA).repair(text).problems[0].remedy


def test_no_code_in_a_call_or_a_yaml_tag_is_run(tmp_path):
    made = tmp_path / "made"
    for text in (
        f"[save(name=open({str(made)!r}, 'w').name)]",
        f"```yaml\nname: !!python/object/apply:open [{str(made)!r}, w]\n```",
    ):
        assert Pipeline(SCHEMA).repair(text, "stop").problems[0].cause == "syntax"
    assert not made.exists()


def test_yaml_aliases_cannot_blow_up():
    levels = [f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 9)}]" for n in range(1, 12)]
    trace = Pipeline(SCHEMA).repair("\n".join(["name: &a0 x", *levels]), "stop")
    assert "too large" in trace.problems[0].message


TOML = 'name = "007"\nsize = "4"\n[like]\nname = "Elm"'


@pytest.mark.parametrize("text", [TOML, f"<think>size = 9</think>\n```toml\n{TOML}\n```\n"])
def test_a_users_reader_is_a_stage_like_the_others(text):
    pipeline = pickle.loads(pickle.dumps(Pipeline(SCHEMA, readers={"toml": tomllib.loads})))
    trace = pipeline.repair(text, "stop")
    assert_sound(trace)
    assert (trace.value, trace.parsed_by, trace.fixed_by) == (VALUE, "toml", "shape")
    assert pipeline.repair(text, "length").problems[0].cause == "cut_off"
    assert pipeline.repair("Sure: {'size': 4}").value == {"size": 4}


def test_a_users_reader_must_return_json_data():
    trace = Pipeline(readers={"words": lambda text: set(text.split())}).repair("a b", "stop")
    assert "not JSON data" in trace.problems[0].message


@pytest.mark.parametrize("readers", [[tomllib.loads], {"toml": "tomllib"}, {"yaml": tomllib.loads}])
def test_misused_readers_are_refused(readers):
    with pytest.raises(RecipeError, match="reader"):
        Pipeline(readers=readers)


SOWING = {
    "properties": {"plant": {"type": "string"}, "rows": {"type": "integer"}, "note": {"type": "string"}},
    "required": ["plant"],
}


@pytest.mark.parametrize(
    "reply",
    [
        '{"plant": "red kale", "rows": 6, "note": "thin"}',
        '<|tool_call>call:sow{plant:<|"|>red kale<|"|>,rows:6,note:<|"|>thin<|"|>}<tool_call|>',
        "<tool_call>sow<arg_key>note</arg_key><arg_value>thin</arg_value><arg_key>rows</arg_key>"
        "<arg_value>6</arg_value><arg_key>plant</arg_key><arg_value>red kale</arg_value></tool_call>",
        "<function=sow>\n<parameter=note>\nthin\n</parameter>\n<parameter=rows>\n6\n</parameter>\n"
        "<parameter=plant>\nred kale\n</parameter>\n</function>",
        "<sow>\n<note>thin</note>\n<plant>red kale</plant>\n<rows>6</rows>\n</sow>",
        "[[ ## rows ## ]]\n6\n[[ ## plant ## ]]\nred kale\n[[ ## note ## ]]\nthin\n[[ ## completed ## ]]",
        '[sow(plant="red kale", rows=6, note="thin")]',
    ],
)
def test_a_missing_or_doubled_delimiter_never_changes_the_value(reply):
    pipeline = Pipeline(SOWING)
    for mark in re.finditer(r"<[^<>]*>|[^\w\s]", reply):
        for slip in ("", mark[0] * 2):
            trace = pipeline.repair(reply[: mark.start()] + slip + reply[mark.end() :], "stop")
            assert trace.value in (None, {"plant": "red kale", "rows": 6, "note": "thin"}), trace.text


def test_json_repair_keeps_a_long_decimal_for_the_warning():
    trace = Pipeline(off=["syntax"]).repair("{'a': 0.12345678901234567890123}", "stop")
    assert trace.parsed_by == "json-repair"
    assert "was rounded" in trace.warnings[0]
