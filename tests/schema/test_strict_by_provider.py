"""Lint judges a schema by the chosen provider's strict mode, and previews what is sent."""

import json

import jsonschema_rs
import pytest

from tests.support.asking import request
from tests.support.runs import small_recipe
from workbench import WorkbenchError, run
from workbench.endpoints.connect import preview
from workbench.recipes.lint import lint

TEXT = {"type": "string"}
CLAUDE, GPT = "anthropic/claude-sonnet-5-5", "openai/gpt-6-luna"


def fields(required=True, **properties):
    return {"type": "object", "properties": properties, "required": list(properties) if required else []}


def strict_recipe(model, schema):
    return small_recipe(model__name=model, model__mode="strict", schema=schema)


def sent(model, schema):
    schema = strict_recipe(model, schema).json_schema
    return preview(model, request(mode="strict", schema=schema)).body["response_format"]["json_schema"][
        "schema"
    ]


@pytest.mark.parametrize("model", [CLAUDE, GPT, "vllm/m"])
@pytest.mark.parametrize(
    "schema", [fields(required=False, a={**TEXT, "minLength": 2}), {"type": "array", "items": TEXT}]
)
def test_the_preview_is_what_is_sent(model, schema):
    (note,) = [finding for finding in lint(strict_recipe(model, schema)) if finding.after]
    assert json.loads(note.after) == sent(model, schema)


@pytest.mark.parametrize(
    ("schema", "cause", "accepted_by"),
    [
        (
            fields(required=False, **{f"f{n}": TEXT for n in range(25)}),
            "25 optional",
            "anthropic/claude-opus-5-6",
        ),
        (fields(**{f"f{n}": {"type": ["string", "null"]} for n in range(17)}), "17 fields", GPT),
        (fields(parts={"type": "array", "items": {"$ref": "#"}}), "refers to itself", GPT),
    ],
)
def test_what_anthropic_refuses_is_not_sent(server, schema, cause, accepted_by):
    with pytest.raises(WorkbenchError, match=cause):
        run(strict_recipe("claude-sonnet-5-5", schema), "x", base_url=server.url)
    assert not server.requests
    assert [finding for finding in lint(strict_recipe(accepted_by, schema)) if finding.level == "error"] == []


def test_a_nullable_enum_goes_to_anthropic_without_its_types():
    schema = fields(size={"type": "string", "enum": ["S", "M"], "nullable": True})
    assert sent(CLAUDE, schema)["properties"]["size"] == {"enum": ["S", "M", None]}


@pytest.mark.parametrize("model", [CLAUDE, GPT])
@pytest.mark.parametrize(
    ("pet", "answer"),
    [
        ({"type": "object", "oneOf": [fields(purr=TEXT), fields(bark=TEXT)]}, {"bark": "x"}),
        (
            {**fields(name=TEXT), "anyOf": [fields(purr=TEXT), {"$ref": "#/$defs/dog"}]},
            {"name": "x", "bark": "x"},
        ),
        ({**fields(name=TEXT), "anyOf": [{"required": ["name"]}, {"maxProperties": 1}]}, {"name": "x"}),
    ],
    ids=["type", "shared-fields", "limits-only"],
)
def test_nothing_stands_beside_alternatives_and_an_answer_can_still_meet_them(model, pet, answer):
    schema = fields(pet=pet) | {"$defs": {"dog": fields(bark=TEXT)}}
    converted = sent(model, schema)
    assert "anyOf" not in converted["properties"]["pet"] or list(converted["properties"]["pet"]) == ["anyOf"]
    assert jsonschema_rs.is_valid(converted, {"pet": answer})
    assert not jsonschema_rs.is_valid(converted, {"pet": {}})
    assert [finding for finding in lint(strict_recipe(model, schema)) if finding.level == "error"] == []


@pytest.mark.parametrize("member", ['12" pipe', "two\nlines"])
def test_an_enum_that_openai_refuses_is_described_instead(member):
    schema = fields(part={"enum": [member, "valve"]})
    assert sent(GPT, schema)["properties"]["part"] == {
        **TEXT,
        "description": f"(one of: {json.dumps([member, 'valve'])})",
    }
    assert sent(CLAUDE, schema)["properties"]["part"]["enum"] == [member, "valve"]


def test_reasoning_that_claude_would_write_after_the_answer_is_warned_of():
    schema = fields(reasoning=TEXT, answer=TEXT) | {"required": ["answer"]}
    warned = [
        any("required fields first" in each.message for each in lint(strict_recipe(model, schema)))
        for model in (CLAUDE, GPT)
    ]
    assert warned == [True, False]


def test_a_schema_that_is_sent_as_written_has_no_preview():
    recipe = strict_recipe(GPT, fields(required=False, a=TEXT)).edit(
        {"model.send_schema_as": {"strict": False}}
    )
    assert [finding for finding in lint(recipe) if "trict mode" in finding.message] == []
