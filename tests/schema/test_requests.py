"""What the model is given: the schema in words, and converted for strict mode."""

import json
from enum import Enum

import pytest
from pydantic import BaseModel, Field

from workbench import Pipeline
from workbench.schema.describe import describe_schema
from workbench.schema.load import read_schema
from workbench.schema.references import subschemas
from workbench.schema.strict import for_request, to_strict

DIALECTS = ("compatible", "openai", "anthropic")


def field(schema, **root):
    return {"type": "object", "properties": {"a": schema}, "required": ["a"], **root}


def sent(schema, dialect="compatible"):
    return to_strict(field(schema), dialect).schema["properties"]["a"]


def test_every_description_is_in_the_prompt():
    def noted(name, **schema):
        return {"description": f"<{name}>", **schema}

    fields = {
        "list": noted("list", type="array", items=noted("items", type="string")),
        "union": {"anyOf": [noted("text", type="string"), noted("object", properties={"n": noted("n")})]},
        "map": {"type": "object", "additionalProperties": noted("values", type="integer")},
        "pair": {"type": "array", "prefixItems": [noted("first", properties={"m": noted("m")})]},
        "both": {"allOf": [noted("member", **{"$ref": "#/$defs/A"})]},
    }
    schema = noted("root", type="object", properties=fields) | {"$defs": {"A": noted("definition")}}
    text = describe_schema(schema)
    assert [
        node["description"] for _, node in subschemas(schema) if node.get("description", "") not in text
    ] == []


TARGET = {"type": "integer", "minimum": 1}
REFERENCES = {
    "components": field({"$ref": "#/components/schemas/A"}, components={"schemas": {"A": TARGET}}),
    "anchor": field({"$ref": "#a"}, **{"$defs": {"A": TARGET | {"$anchor": "a"}}}),
    "definitions": field({"$ref": "#/definitions/a~1b"}, definitions={"a/b": TARGET}),
    "unused-and-dangling": field(TARGET, **{"$defs": {"Old": {"$ref": "#/$defs/Gone"}}}),
    "into-an-optional-field": {
        "properties": {"a": {"$ref": "#/properties/b/anyOf/1"}, "b": {"anyOf": [{"not": {}}, TARGET]}},
        "required": ["a"],
    },
}


@pytest.mark.parametrize("schema", REFERENCES.values(), ids=list(REFERENCES))
def test_each_reference_that_is_sent_leads_to_a_definition(schema):
    strict = to_strict(schema)
    references = {node["$ref"] for _, node in subschemas(strict.schema) if "$ref" in node}
    assert references == {f"#/$defs/{name}" for name in strict.schema.get("$defs", ())}
    rest = {"b": None} if "b" in schema["properties"] else {}
    assert [Pipeline(strict.schema).validate({"a": a, **rest}).ok for a in (1, 0, None)] == [
        True,
        False,
        False,
    ]
    assert strict.blockers == ()


def test_a_reference_that_leads_nowhere_blocks_strict_mode():
    assert "leads nowhere" in to_strict(field({"$ref": "#/$defs/Gone"})).blockers[0]


@pytest.mark.parametrize("dialect", DIALECTS)
@pytest.mark.parametrize("pattern", ["^(?=a)", "a(?!b)", "(?<=a)b", "(?<!a)b", r"(a)\1"])
def test_a_pattern_with_look_around_is_left_out_and_noted(pattern, dialect):
    strict = to_strict(field({"type": "string", "pattern": pattern}), dialect)
    assert "pattern" not in strict.schema["properties"]["a"]
    assert "$.a: pattern is left out of the request, and still checked on the reply." in strict.notes


@pytest.mark.parametrize("pattern", [r"\(?=a", "[(?=]", "(?:a)(?<name>b)"])
def test_a_pattern_that_only_resembles_look_around_is_sent(pattern):
    assert sent({"type": "string", "pattern": pattern})["pattern"] == pattern


def test_only_openai_itself_is_sent_the_length_of_a_string():
    text = {"type": "string", "minLength": 1, "maxLength": 5}
    assert (sent(text, "openai"), sent(text)) == (text, {"type": "string"})


def test_anthropic_gets_its_unsupported_limits_as_a_description():
    assert sent({"type": "integer", "description": "Stars.", "minimum": 1, "multipleOf": 2}, "anthropic") == {
        "type": "integer",
        "description": "Stars. (minimum: 1, multipleOf: 2)",
    }
    items = {"type": "array", "items": {"type": "string", "format": "uri"}}
    assert sent(items | {"minItems": 1}, "anthropic") == items | {"minItems": 1}
    assert sent(items | {"minItems": 2, "maxItems": 3}, "anthropic") == items | {
        "description": "(minItems: 2, maxItems: 3)"
    }


def test_anthropic_keeps_optional_fields_and_cannot_take_recursion():
    tree = {"type": "object", "properties": {"parts": {"type": "array", "items": {"$ref": "#"}}}}
    strict = to_strict(tree, "anthropic")
    assert strict.schema == tree | {"additionalProperties": False}
    assert ["refers to itself" in blocker for blocker in strict.blockers] == [True]
    assert to_strict(tree).blockers == to_strict(REFERENCES["components"], "anthropic").blockers == ()


def test_a_description_beside_a_reference_is_sent():
    class Ticket(BaseModel):
        level: Enum("Level", {"low": "low"}) = Field(description="How urgent.")

    reference, described = {"$ref": "#/$defs/Level"}, {"description": "How urgent."}
    levels = [to_strict(Ticket.model_json_schema(), each).schema["properties"]["level"] for each in DIALECTS]
    assert levels == [{"anyOf": [reference]} | described] * 2 + [reference | described]


@pytest.mark.parametrize(
    ("schema", "words"),
    [
        pytest.param(
            field({"enum": [f"{n:060}" for n in range(300)]}), "18,000 characters in one", id="enum"
        ),
        pytest.param(field({"const": "x" * 120_000}), "120,001 characters", id="const"),
        pytest.param(
            field({"$ref": "#/$defs/" + "n" * 120_000}, **{"$defs": {"n" * 120_000: TARGET}}),
            "120,001 characters",
            id="definition-name",
        ),
    ],
)
def test_openais_limits_on_characters_are_checked(schema, words):
    assert [words in blocker for blocker in to_strict(schema).blockers] == [True]
    assert to_strict(field({"enum": [f"{n:060}" for n in range(250)]})).blockers == ()


def test_a_request_holds_none_of_this_projects_own_keywords():
    schema = read_schema(
        "class A(BaseModel):\n    at: datetime = Field(validation_alias=AliasChoices('at', 'when'))\n"
        "    def model_post_init(self, context): ..."
    )
    assert for_request(schema)["properties"] == {"at": {"type": "string", "format": "date-time"}}
    assert "x-" not in json.dumps(for_request(schema))
    assert to_strict(schema).blockers == ()
    worded = read_schema("class A(BaseModel):\n    a: constr(pattern=r'\\w[.\\w]')")
    assert for_request(worded)["properties"]["a"]["pattern"] == r"\w[.\w]"
