import json

import pytest

from workbench import Pipeline, Recipe
from workbench.errors import SchemaError
from workbench.recipes.prompt import build_prompt
from workbench.schema.dialects import standardize
from workbench.schema.load import read_schema

SCORE = {"type": "object", "properties": {"score": {"type": "integer"}}, "required": ["score"]}
DRAFT_4, DRAFT_7 = "http://json-schema.org/draft-04/schema#", "http://json-schema.org/draft-07/schema#"


def field(schema, *, required=True, **root):
    return {"type": "object", "properties": {"a": schema}, "required": ["a"] if required else [], **root}


def verdict(schema, value):
    trace = Pipeline(schema).repair(json.dumps({"a": value}))
    return trace.value if trace.ok else trace.problems[0].cause


ENVELOPES = {
    "format": {"name": "f", "strict": True, "schema": SCORE},
    "function": {"name": "f", "description": "Grade.", "parameters": SCORE},
    "chat-tool": {"type": "function", "function": {"name": "f", "parameters": SCORE}},
    "responses-tool": {"type": "function", "name": "f", "parameters": SCORE},
    "anthropic-tool": {"name": "f", "input_schema": SCORE},
    "mcp-tool": {"name": "f", "inputSchema": SCORE},
    "response-format": {"type": "json_schema", "json_schema": {"name": "f", "schema": SCORE}},
}


@pytest.mark.parametrize("envelope", ENVELOPES.values(), ids=list(ENVELOPES))
def test_the_schema_inside_an_envelope_is_used_everywhere(envelope):
    assert Pipeline(envelope).repair('{"x": 1}').problems[0].path == "$.score"
    recipe = Recipe.from_dict({"schema": envelope})
    assert recipe.json_schema == read_schema(json.dumps(envelope)) == SCORE
    assert "- score: integer" in build_prompt(recipe, {"input": "x"}).messages[0]["content"]


@pytest.mark.parametrize(
    ("schema", "words"),
    [
        pytest.param({"a": {"type": "integer"}}, "put them in", id="bare-properties"),
        pytest.param({"a": {"type": "integer"}, "format": {"type": "string"}}, "format", id="named-format"),
        pytest.param({"name": "Kim"}, "infer a schema", id="an-example"),
        pytest.param({"name": "f", "parameters": {"city": "Ely"}}, "accept anything", id="a-call"),
        pytest.param({"$defs": {"A": SCORE}}, "only definitions", id="definitions"),
        pytest.param({"requird": ["a"]}, "Did you mean 'required'", id="misspelt"),
    ],
)
def test_data_that_is_no_schema_is_refused(schema, words):
    with pytest.raises(SchemaError, match=words):
        Pipeline(schema)
    with pytest.raises(SchemaError, match=words):
        read_schema(json.dumps(schema))


def test_a_stored_recipe_whose_schema_has_no_keyword_still_opens_but_gives_no_verdict():
    recipe = Recipe.from_dict({"schema": {"a": {"type": "integer"}}})
    with pytest.raises(SchemaError, match="accept anything"):
        recipe.pipeline()


WARNED = {
    "empty": ({}, "constrains nothing"),
    "only-a-title": ({"title": "Answer"}, "constrains nothing"),
    "free-properties": ({"properties": {"a": {"description": "x"}}, "required": []}, "constrains nothing"),
    "reference-to-anything": ({"$ref": "#/$defs/A", "$defs": {"A": {}}}, "constrains nothing"),
    "misspelt": ({"type": "object", "requird": ["a"]}, "Did you mean 'required'"),
    "misplaced-field": ({"type": "object", "b": {"type": "integer"}}, "put it under `properties`"),
    "misspelt-format": (field({"format": "datetime"}), "Did you mean 'date-time'"),
}


@pytest.mark.parametrize(("schema", "words"), WARNED.values(), ids=list(WARNED))
def test_what_a_schema_does_not_check_is_named_beside_the_verdict(schema, words):
    pipeline = Pipeline(schema)
    trace = pipeline.repair('{"a": "x"}')
    assert (trace.ok, [words in warning for warning in trace.warnings]) == (True, [True])
    assert "not everything was checked" in trace.step("validate").note
    assert pipeline.accepts_anything == (words == "constrains nothing")


@pytest.mark.parametrize(
    "note", [{"note": "x"}, {"count": 3}, {"cost": 0.5}, {"dtype": "float32"}, {"format": "int32"}]
)
def test_an_annotation_that_resembles_a_keyword_is_accepted(note):
    schema = field({"type": "integer", **note})
    assert read_schema(json.dumps(schema)) == schema
    assert Pipeline(schema).warnings == ()


@pytest.mark.parametrize("typo", [{"tpye": "string"}, {"min": 1}, {"enums": ["a"]}, {"item": SCORE}])
def test_a_short_misspelt_keyword_is_still_refused(typo):
    with pytest.raises(SchemaError, match="Did you mean"):
        read_schema(json.dumps(field(typo)))


def zod(schema):
    return field({"anyOf": [{"not": {}}, schema]}, required=False)


NULLABLE = {"type": "string", "nullable": True}
ABOVE_ZERO = {"type": "number", "minimum": 0, "exclusiveMinimum": True}
PAIR = {"type": "array", "items": [{"type": "integer"}, {"$ref": "#/properties/a/items/0"}]}
ANCHORED = field({"$ref": "#n"}, definitions={"N": {"id": "#n", "type": "integer"}})
OPENAPI = field(
    {"$ref": "#/components/schemas/A", "nullable": True},
    components={"schemas": {"A": {"type": "array", "items": NULLABLE}}},
)
GEMINI = {
    "type": "OBJECT",
    "properties": {"a": {"any_of": [{"type": "ARRAY", "items": {"type": "STRING"}, "min_items": "1"}]}},
    "required": None,
    "propertyOrdering": ["a"],
}
CASES = {
    "nullable-optional": (field(NULLABLE, required=False), None, {"a": None}),
    "nullable-required": (field(NULLABLE), None, {"a": None}),
    "nullable-enum": (field(NULLABLE | {"enum": ["x"]}), None, {"a": None}),
    "nullable-reference": (OPENAPI, None, {"a": None}),
    "nullable-in-components": (OPENAPI, [None], {"a": [None]}),
    "nullable-still-checks": (OPENAPI, [True], "type"),
    "zod-number": (zod({"type": "integer"}), "3", {"a": 3}),
    "zod-enum-case": (zod({"enum": ["low"]}), "LOW", {"a": "low"}),
    "zod-null": (zod({"type": "integer"}), None, {}),
    "zod-enum": (zod({"enum": ["low", "high"]}), "mid", "enum"),
    "exclusive-flag": (field(ABOVE_ZERO), 1, {"a": 1}),
    "exclusive-flag-holds": (field(ABOVE_ZERO), 0, "range"),
    "exclusive-flag-in-draft-4": (field(ABOVE_ZERO) | {"$schema": DRAFT_4}, 0, "range"),
    "tuple": (field(PAIR), [1, "2"], {"a": [1, 2]}),
    "tuple-closed": (field(PAIR | {"additionalItems": False}), [1, 2, 3], "schema"),
    "tuple-in-draft-7": (field(PAIR) | {"$schema": DRAFT_7}, [1, "x"], "type"),
    "anchor-in-draft-4": (ANCHORED | {"$schema": DRAFT_4}, "1", {"a": 1}),
    "anchor-with-no-draft": (ANCHORED, "1", {"a": 1}),
    "draft-3-required": ({"properties": {"b": {"required": True}}}, 1, "missing"),
    "gemini": (GEMINI, ["x"], {"a": ["x"]}),
    "gemini-count": (GEMINI, [], "length"),
    "javascript-class": (field({"pattern": r"^[\w-.]+$"}), "a-a.", {"a": "a-a."}),
    "javascript-class-holds": (field({"pattern": r"^[\w-.]+$"}), "a,", "pattern"),
    "python-end": (field({"pattern": r"^[a-z]{,3}\Z"}), "aa", {"a": "aa"}),
    "python-end-holds": (field({"pattern": r"^[a-z]+\Z"}), "aa\n", "pattern"),
}


@pytest.mark.parametrize(("schema", "value", "expected"), CASES.values(), ids=list(CASES))
def test_a_schema_means_what_its_dialect_says(schema, value, expected):
    assert verdict(schema, value) == expected
    assert Pipeline(schema).warnings == ()
    assert standardize(standardize(schema)) == standardize(schema)


def test_an_optional_zod_enum_names_its_members():
    (problem,) = Pipeline(zod({"enum": ["low", "high"]})).repair('{"a": "mid"}').problems
    assert problem.remedy == 'Give one of "low", "high".'


@pytest.mark.parametrize(
    ("schema", "words"),
    [
        pytest.param(field({"$ref": "#/$defs/Gone"}), r"at \$.properties.a.*names nothing", id="reference"),
        pytest.param(field({"pattern": "(a"}), r"at \$.properties.a.pattern.*missing \)", id="pattern"),
    ],
)
def test_an_invalid_schema_is_refused_with_its_place_and_the_reason(schema, words):
    with pytest.raises(SchemaError, match=words):
        Pipeline(schema)
