"""What a trace tells its reader."""

import pickle
import subprocess
import sys
from datetime import datetime

import pytest
from pydantic import BaseModel, Field, model_validator

from workbench import Pipeline, stages
from workbench.errors import InputError, SchemaError
from workbench.pipeline.trace import Trace

SCHEMA = {
    "type": "object",
    "properties": {"score": {"type": "integer", "maximum": 25}, "level": {"enum": ["low", "high"]}},
    "required": ["score", "level"],
}
MESSY = "<think>Hm.</think>\n```json\nSo: {'score': \"21\", level: 'low',}\n```"


class Booking(BaseModel):
    start: datetime
    nights: int = Field(ge=1)

    @model_validator(mode="after")
    def no_long_stays(self):
        if self.nights > 30:
            raise ValueError("at most 30 nights")
        return self


def statuses(steps):
    return " ".join(step.status for step in steps)


def test_each_stage_takes_up_where_the_one_before_left_off():
    trace = Pipeline(SCHEMA).repair(MESSY)
    assert statuses(trace.steps) == "failed partial partial partial done skipped done skipped done"
    assert [step.before for step in trace.steps[1:6]] == [step.after for step in trace.steps[:5]]
    assert trace.steps[4].after.strip() == '{"score": "21", "level": "low"}'
    assert all(step.seconds > 0 for step in trace.steps if step.status != "skipped")
    assert trace.summary == 'Parsed by "syntax", fixed by "shape"; nothing lost, 1 reinterpreted.'
    assert trace.changes == tuple(change for step in trace.steps for change in step.changes)


def test_the_stages_as_functions_reach_the_same_value():
    text = stages.extract(stages.fence(stages.reasoning(MESSY).after).after).after
    assert stages.direct(text).status == "failed"
    text = stages.shape(stages.syntax(text).after, SCHEMA).after
    text = stages.rules(text, [lambda value: value | {"level": "high"}]).after
    assert stages.validate(text, SCHEMA).status == "done"
    assert Pipeline().repair(text).value == {"score": 21, "level": "high"}
    assert stages.json_repair("{'a': 1,}").after == '{"a": 1}'
    with pytest.raises(InputError, match="parsing stages first"):
        stages.shape(MESSY, SCHEMA)


def test_validation_lists_every_check_by_field():
    trace = Pipeline(SCHEMA).repair('{"score": 30}')
    assert [(check.path, check.check, check.passed) for check in trace.checks] == [
        ("$", "type", True),
        ("$.score", "required", True),
        ("$.score", "type", True),
        ("$.score", "range", False),
        ("$.level", "required", False),
    ]
    assert {problem.message for problem in trace.problems} == {
        "$.score is 30, but the schema wants at most 25.",
        "$.level is missing.",
    }
    assert (trace.parsed_by, trace.value, trace.draft) == ("direct", None, {"score": 30})


@pytest.mark.parametrize(
    ("text", "cause", "path"),
    [
        ('{"pet": {"kind": "dog", "tricks": -1}}', "range", "$.pet.tricks"),
        ('{"pet": {"kind": "cat"}}', "missing", "$.pet.lives"),
        ('{"pet": 3}', "type", "$.pet"),
        ('{"0": {"": "soon"}}', "format", '$["0"][""]'),
    ],
)
def test_a_problem_is_placed_in_the_alternative_that_was_meant(text, cause, path):
    cat = {"type": "object", "properties": {"kind": {"const": "cat"}}, "required": ["lives"]}
    dog = {"type": "object", "properties": {"kind": {"const": "dog"}, "tricks": {"minimum": 0}}}
    dates = {"additionalProperties": {"format": "date"}}
    schema = {"properties": {"pet": {"anyOf": [cat, dog, {"type": "null"}]}}, "additionalProperties": dates}
    assert [(problem.cause, problem.path) for problem in Pipeline(schema).repair(text).problems] == [
        (cause, path)
    ]


def test_a_pydantic_class_runs_its_own_validators():
    pipeline = Pipeline(Booking)
    trace = pipeline.repair("{start: '2026-03-01T15:00:00', nights: '2'}")
    assert trace.value == {"start": "2026-03-01T15:00:00", "nights": 2}
    assert (trace.parsed.start.hour, trace.parsed.nights) == (15, 2)
    refused = pipeline.repair('{"start": "2026-03-01T15:00:00", "nights": 31}')
    assert (refused.parsed, refused.problems[0].message) == (None, "$: at most 30 nights.")
    assert pipeline.repair('{"start": "2026-03-01T15:00:00", "nights": "many"}').problems[0].cause == "type"


def test_candidates_say_why_they_won_or_lost():
    trace = Pipeline(SCHEMA).repair('See [1]. {"score": 99, "level": "low"} No: {"score": 9, "level": "low"}')
    assert [(candidate.won, candidate.reason) for candidate in trace.candidates] == [
        (False, "These brackets are part of a sentence."),
        (False, "$.score is 99, but the schema wants at most 25."),
        (True, "It fits the schema and was chosen as the answer."),
    ]


def test_a_cut_off_reply_has_a_preview_and_json_repairs_inventions_are_marked():
    trace = Pipeline().repair('{"a": [1, 2], "b":', "length")
    assert trace.problems[0].cause == "cut_off"
    assert "token limit" in trace.problems[0].remedy
    assert Pipeline().repair(trace.preview).value == {"a": [1, 2]}
    assert [trace.guess.text[start:end] for start, end in trace.guess.invented] == ['""', "}"]


def test_json_repair_is_accepted_only_when_the_audit_passes():
    accepted = Pipeline().repair('{"a": "x"; "b": 1}')
    assert (accepted.parsed_by, accepted.value) == ("json-repair", {"a": "x", "b": 1})
    assert {change.fidelity for change in accepted.changes} == {"guessed"}
    refused = Pipeline().repair('{"a":"x" "y"}')
    assert (refused.ok, refused.guess.dropped) == (False, ('"y"',))
    assert not Pipeline().repair('{"red", "green"}').ok
    long = Pipeline().repair('{"a": "' + "x" * 5000 + '"; "b": 1}')
    assert (long.ok, long.guess) == (False, None)
    assert "4,000" in long.steps[5].note


@pytest.mark.parametrize(
    ("text", "warned"),
    [
        ('["\\frac{1}{2}"]', True),
        ('["C:\\new"]', True),
        ("[0.12345678901234567891]", True),
        ('["a\\nnew line"]', False),
    ],
)
def test_what_looks_unintended_stays_with_a_warning(text, warned):
    trace = Pipeline().repair(text)
    assert (trace.outcome, bool(trace.warnings)) == ("valid", warned)


def test_a_value_that_fits_by_itself_beats_one_that_rules_complete():
    pipeline = Pipeline(SCHEMA, rules=[lambda value: {"score": 0, "level": "low"} | value])
    assert pipeline.repair('{"score": 1} or {"score": 2, "level": "high"}').value["score"] == 2
    assert pipeline.repair('{"score": 1}').fixed_by == "rules"
    assert [pipeline.repair(text).problems[0].cause for text in ("{}", '{"oops": 1}')] == ["no_answer"] * 2


def test_each_strategy_on_its_own():
    fenced = Pipeline(SCHEMA).alone('```json\n{"score": 1, "level": "low"}\n```')
    assert statuses(fenced) == "failed skipped done done failed failed"
    assert statuses(Pipeline(SCHEMA).alone("{score: 99, level: low}")[4:5]) == "partial"


@pytest.mark.parametrize(
    "text", ['{"score": 1, "level": "low"}', '```\n{"score": 1, "level": "low"}```', MESSY]
)
def test_changing_the_value_leaves_the_record_alone(text):
    trace = Pipeline(SCHEMA).repair(text)
    trace.value.clear()
    assert '"level": "low"' in trace.steps[-1].after


def test_pipelines_and_traces_cross_processes():
    trace = pickle.loads(pickle.dumps(Pipeline(SCHEMA, allow=["first_answer"]))).repair(MESSY)
    assert pickle.loads(pickle.dumps(trace)).to_dict() == trace.to_dict()


@pytest.mark.parametrize(
    ("schema", "words"),
    [
        ({"properties": {"a": {"type": "strng"}}}, r"\$.properties.a.type: 'strng' is not a type"),
        ({"$ref": "#/$defs/Gone"}, "names nothing in this schema"),
        ({"default": {1, 2}}, "not JSON data"),
        ('{"type": "object"}', "json.loads"),
    ],
)
def test_a_bad_schema_is_explained(schema, words):
    with pytest.raises(SchemaError, match=words):
        Pipeline(schema)


@pytest.mark.slow
def test_repairing_loads_none_of_the_heavy_libraries():
    program = "import sys, workbench; workbench.Pipeline().repair('{a: 1}').steps; print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", program], capture_output=True, text=True, check=True
    ).stdout
    assert "workbench.pipeline.pipeline" in loaded.split()
    assert not {"streamlit", "pandas", "plotly", "openai", "pydantic"}.intersection(loaded.split())


def test_a_stale_rule_that_changes_a_value_is_warned_of():
    rule = {"action": "default", "path": "$.grade", "value": "B", "because": "An older schema had it."}
    (warning,) = Pipeline(SCHEMA, rules=[rule]).repair('{"score": 1, "level": "low"}').warnings
    assert "grade" in warning


def test_what_a_rule_renames_is_shaped_too():
    rule = {"action": "rename", "path": "$.points", "to": "score", "because": "The same thing."}
    trace = Pipeline(SCHEMA, rules=[rule]).repair('{"points": "2", "level": "low"}')
    assert trace.value == {"score": 2, "level": "low"}
    assert [change.kind for change in trace.changes] == ["rename", "scalar_types"]


@pytest.mark.parametrize(
    ("reply", "cost"),
    [('{"a": 1}', "nothing lost, 1 supplied by a rule"), ('{"a": 1, "unit": "kg"}', "1 replaced by a rule")],
)
def test_a_value_that_a_rule_overwrites_is_not_called_nothing_lost(reply, cost):
    rule = {"action": "set", "path": "$.unit", "value": "g", "because": "All weights are grams."}
    assert Pipeline(rules=[rule]).repair(reply).summary == f'Parsed by "direct", fixed by "rules"; {cost}.'


def test_a_bound_of_one_is_singular():
    trace = Pipeline({"type": "array", "minItems": 1, "maxItems": 2}).repair("[]")
    assert trace.summary.endswith("at least 1 item.")
    assert [check.expected for check in trace.checks if check.check == "length"] == [
        "at least 1 item",
        "at most 2 items",
    ]


def test_references_that_double_at_each_level_are_refused():
    levels = {f"a{n}": {"anyOf": [{"$ref": f"#/$defs/a{n + 1}"}] * 2} for n in range(40)}
    with pytest.raises(SchemaError, match="Simplify it"):
        Pipeline({"$ref": "#/$defs/a0", "$defs": levels | {"a40": {"type": "string"}}})


@pytest.mark.parametrize(
    ("reply", "words"),
    [
        ('{"n": 1}', ""),
        ('```json\n{"n": 1,}\n```', "Removed a code fence and a trailing comma."),
        (
            "<think>Hm.</think>{'n': 1 'm': 2}",
            "Removed the reasoning, corrected the quotes and added a missing comma.",
        ),
        ('{"result": {"N": "1"}}', "Removed a wrapper, respelt a key and converted a value's type."),
        ("n: 1\nm: 2", "Converted YAML to JSON."),
        ('{"n": 1, "old": 2}', "Applied a rule."),
    ],
)
def test_repairs_are_said_in_plain_words(reply, words):
    schema = {"type": "object", "properties": {"n": {"type": "integer"}}, "required": ["n"]}
    trace = Pipeline(schema, rules=[{"action": "drop", "path": "$.old", "because": "Unused."}]).repair(reply)
    assert trace.repairs_in_words == words
    assert Trace.from_dict(trace.to_dict()).repairs_in_words == words
