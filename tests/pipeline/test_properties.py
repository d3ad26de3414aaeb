"""Seeded properties: what holds for every value and every text."""

import json
import random

import pytest

from tests.support.damage import SHAPE_FAULTS, SYNTAX_FAULTS, WHOLE_FAULTS, damaged, random_value, schema_of
from tests.support.rounds import rounds
from tests.support.traces import assert_sound
from workbench import Pipeline
from workbench.core.values import same
from workbench.errors import SchemaError
from workbench.pipeline.catalogue import OPT_INS
from workbench.pipeline.parsing.edits import ReadOptions, StepBudget
from workbench.pipeline.parsing.reader import read
from workbench.pipeline.parsing.scan import read_js_literal

NEED_A_SCHEMA = {*SHAPE_FAULTS, "wrapper", "encoded"}
SCRAPS = [
    *'{}[]():,"\'\\\n #`“”，\x00\ud800\u200b', "//", "/*", "*/", "```", "<think>", "</think>",
    "...", "a", "1", "-", "1e999", "true", "None", '"a": ', '"b_c": ', '"x"',
    '{"a": "x"}', "\\u", "\\ud83d", '"""',
]  # fmt: skip


def test_a_valid_value_comes_back_identical():
    for seed in range(rounds(400)):
        rng = random.Random(seed)
        value = random_value(rng)
        text = json.dumps(value, ensure_ascii=rng.random() < 0.5, indent=rng.choice([None, 2]))
        trace = Pipeline(rng.choice([None, schema_of(value)])).repair(
            text, rng.choice(["stop", "length", None])
        )
        assert (trace.outcome, json.dumps(trace.value), trace.changes) == ("valid", json.dumps(value), ()), (
            text
        )


def test_a_damaged_value_comes_back_as_the_original_or_is_rejected():
    recovered, total = 0, rounds(2000)
    for seed in range(total):
        rng = random.Random(seed)
        value = random_value(rng)
        faults = rng.sample(SYNTAX_FAULTS + SHAPE_FAULTS + WHOLE_FAULTS, rng.randint(1, 4))
        text = damaged(value, faults, rng)
        schema = schema_of(value) if seed % 2 or NEED_A_SCHEMA.intersection(faults) else None
        trace = Pipeline(schema).repair(text, "stop")
        assert_sound(trace)
        assert not trace.ok or same(trace.value, value), (faults, text)
        recovered += trace.ok
    assert recovered > 0.97 * total, "rejecting everything would pass the check above"


def test_the_shortcut_for_javascript_literals_agrees_with_the_tolerant_reader():
    taken = 0
    for seed in range(rounds(3000)):
        rng = random.Random(seed)
        text = damaged(random_value(rng), ["single_quotes", *rng.sample(SYNTAX_FAULTS[:7], 2)], rng)
        if shortcut := read_js_literal(text, 0):
            taken += 1
            reading = read(text, 0, StepBudget(), ReadOptions())[0]
            assert (shortcut.json, shortcut.repairs) == (reading.json, reading.repairs), text
    assert taken > rounds(3000) / 20


def test_no_proper_prefix_is_accepted_when_the_model_was_cut_off():
    for seed in range(rounds(60)):
        rng = random.Random(seed)
        value = random_value(rng)
        text = json.dumps(value, ensure_ascii=rng.random() < 0.3, indent=rng.choice([None, 1]))
        pipeline = Pipeline(rng.choice([None, schema_of(value)]))
        for end in range(len(text)):
            assert not pipeline.repair(text[:end], "length").ok, text[:end]


def test_no_text_raises():
    item = {"type": "object", "properties": {"a": {"type": "string"}, "b_c": {"type": "integer"}}}
    allowed = [name for name in OPT_INS if name != "first_answer"]
    schemas = [None, item, {"type": "array", "items": item}, {"type": "string"}]
    pipelines = [Pipeline(schema, allow=allow) for schema in schemas for allow in ((), allowed)]
    for seed in range(rounds(4000)):
        rng = random.Random(seed)
        text = rng.choice(["", "{", "[", '{"a": ']) + "".join(rng.choices(SCRAPS, k=rng.randint(0, 12)))
        assert_sound(rng.choice(pipelines).repair(text, rng.choice(["stop", "length", None])))


@pytest.mark.parametrize(
    ("text", "cause", "words"),
    [
        pytest.param('{"a": "\ud800"}', "syntax", "lone surrogate", id="raw-surrogate"),
        pytest.param('{"\\ud83d": 1}', "syntax", "lone surrogate", id="escaped-surrogate"),
        pytest.param("\x00", "no_answer", "prose", id="nul"),
        pytest.param("[" * 100_000, "limit", "200 levels", id="open-brackets"),
        pytest.param("[" * 201 + "]" * 201, "limit", "200 levels", id="valid-but-deep"),
        pytest.param("So: " + "{a:" * 201 + "1" + "}" * 201, "limit", "200 levels", id="broken-and-deep"),
        pytest.param('{"a": ' + "9" * 10_000 + "}", "limit", "4,300 digits", id="long-number"),
        pytest.param("[1e999]", "limit", "1e308", id="overflow"),
        pytest.param('["' + "x" * 2_100_000 + '"]', "limit", "2 MB", id="too-long"),
        pytest.param(" or ".join(f'{{"n": {n}}}' for n in range(501)), "limit", "500", id="too-many-values"),
        pytest.param("{/*" * 10_000, "limit", "steps", id="brackets-that-open-nothing"),
    ],
)
def test_hostile_text_is_rejected_with_its_cause(text, cause, words):
    trace = Pipeline({"type": ["object", "array"]}).repair(text, "stop")
    assert_sound(trace)
    assert trace.problems[0].cause == cause
    assert words in trace.problems[0].message


def test_the_deepest_allowed_value_is_repaired_through_a_recursive_union():
    node = {"anyOf": [{"type": "integer"}, {"type": "array", "items": {"$ref": "#"}}]}
    trace = Pipeline(node).repair("[" * 200 + "'7'" + "]" * 200)
    assert_sound(trace)
    assert json.dumps(trace.value) == "[" * 200 + "7" + "]" * 200


@pytest.mark.parametrize("keyword", ["$ref", "$dynamicRef", "$schema"])
def test_no_reference_reaches_the_network_or_the_disk(keyword, server, tmp_path):
    target = tmp_path / "target.json"
    target.write_text('{"type": "integer"}')
    for address in (target.as_uri(), f"{server.url}/models"):
        with pytest.raises(SchemaError):
            Pipeline({keyword: address})
    assert not server.requests


def test_no_tangle_of_brackets_raises():
    rng = random.Random(7)
    pieces = [*"()[]{}", "(1, ", ", ", "2", "'a': ", "［", "{{"]
    texts = ["".join(rng.choices(pieces, k=rng.randint(3, 14))) for _ in range(rounds(3000))]
    for text in ["[(0, 0), (4, [0), (2, 3)]", *(f"[(1, {text}" for text in texts)]:
        assert_sound(Pipeline().repair(text, "stop"))
