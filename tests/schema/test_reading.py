import pytest

from workbench import Pipeline
from workbench.errors import SchemaError
from workbench.recipes.editor_texts import schema_from_example
from workbench.schema.load import read_schema
from workbench.schema.references import subschemas
from workbench.schema.strict import to_strict

SOURCE = '''
from enum import Enum
from typing import Annotated, Literal, Optional
from pydantic import BaseModel, ConfigDict, Field

TOP = 5

class Level(str, Enum):
    LOW = "low"
    HIGH = "high"

class Base(BaseModel):
    model_config = ConfigDict(extra="forbid")
    id: Annotated[int, Field(gt=0)]

class Step(Base):
    """One step."""
    steps: list["Step"] = Field(default_factory=list, max_length=3)
    note: Optional[str] = Field(None, min_length=1, description="Why.")

class Plan(BaseModel):
    first: Step
    kind: Literal["a", "b"] = Field(..., alias="type")
    level: Level = Level.LOW
    score: float | None = Field(ge=-1, le=TOP)
    costs: dict[str, tuple[int, str]]
'''


def untitled(schema):
    for _, node in subschemas(schema):
        node.pop("title", None)
    return schema


def test_source_gives_the_schema_that_pydantic_itself_gives():
    namespace = {}
    exec(SOURCE, namespace)
    assert untitled(read_schema(SOURCE)) == untitled(namespace["Plan"].model_json_schema())


def test_source_is_never_run(tmp_path):
    touch = f"open({str(tmp_path / 'ran')!r}, 'w')"
    schema = read_schema(f"{touch}\nclass A(BaseModel):\n    a: int = {touch}\n    b: 'A | None'")
    assert (schema["required"], list(schema["$defs"])) == (["b"], ["A"])
    assert not (tmp_path / "ran").exists()


def test_json_with_tabs_and_yaml_read_alike():
    assert (
        read_schema('\ufeff{\r\n\t"type":"string"\r\n}') == read_schema("type: string") == {"type": "string"}
    )


@pytest.mark.parametrize("text", ['{"type": "string"}', "type: string", "class A(BaseModel):\n    a: int"])
def test_a_schema_may_be_copied_from_a_chat_with_its_fence(text):
    assert read_schema(f"```code\n{text}\n```\n") == read_schema(text)


DOUBLING = "A0 = int\n" + "".join(f"A{n + 1} = A{n} | A{n}\n" for n in range(50))
REFUSED = {
    "json-syntax": ('{\n"type": "object"\n"required": []}', "line 3"),
    "json-comment": ('// Ours.\n{"type": "object"}', "line 1.*no comments"),
    "a-recipe": ("format: 1\nschema: {type: object}", "This is a recipe"),
    "yaml-syntax": ("type: object\n  required: []", "line 2"),
    "type": ('{"properties": {\n"a": {\n"type": "strng"}}}', "line 3.*Did you mean 'string'"),
    "keyword": ("type: object\nrequird: [a]", "line 2.*Did you mean 'required'"),
    "keyword-value": ("type: integer\nminimum: low", 'line 2, minimum: "low" is not'),
    "pattern": ("type: string\npattern: '('", "line 2"),
    "dangling-ref": ("items:\n  $ref: '#/$defs/a'", "line 2.*names nothing"),
    "an-example": ('{"name": "Kim"}', "infer a schema"),
    "python-syntax": ("class A(BaseModel):\n    a: list[int", "line 2"),
    "python-type": ("class A(BaseModel):\n    a: strr", "line 2.*Did you mean 'str'"),
    "python-call": ("class A(BaseModel):\n    a: int = Field(le=limit())", "line 2.*would have to be run"),
    "python-doubling": (DOUBLING + "class A(BaseModel):\n    a: A50", "too large"),
}


@pytest.mark.parametrize(("text", "words"), REFUSED.values(), ids=list(REFUSED))
def test_a_bad_schema_is_refused_with_its_line(text, words):
    with pytest.raises(SchemaError, match=words):
        read_schema(text)


def test_an_inferred_schema_covers_every_item():
    assert schema_from_example('[{"a": 1, "b": null}, {"a": 2.5}]')["items"] == {
        "type": "object",
        "properties": {"a": {"type": "number"}, "b": {"type": ["string", "null"]}},
        "required": ["a"],
        "additionalProperties": False,
    }


def test_an_optional_field_goes_out_nullable_and_comes_back_absent():
    schema = {
        "properties": {"a": {"enum": ["x"]}, "b": {"type": "string", "minLength": 2}},
        "required": ["b"],
    }
    strict = to_strict(schema)
    assert strict.schema == {
        "type": "object",
        "properties": {"a": {"anyOf": [{"enum": ["x"]}, {"type": "null"}]}, "b": {"type": "string"}},
        "required": ["a", "b"],
        "additionalProperties": False,
    }
    assert (strict.blockers, to_strict(strict.schema).notes) == ((), ())
    assert Pipeline(schema).repair('{"a": null, "b": "ok"}').value == {"b": "ok"}


@pytest.mark.parametrize(
    ("schema", "words"),
    [
        pytest.param({"properties": {"a": {"type": "object"}}}, "$.a: an object with free keys", id="map"),
        pytest.param({"properties": {"a": {"allOf": [{"type": "string"}] * 2}}}, "allOf", id="all-of"),
        pytest.param({"properties": {"a": {"enum": list(range(1001))}}}, "1,001 enum", id="limit"),
    ],
)
def test_strict_mode_names_what_it_cannot_take(schema, words):
    assert [words in blocker for blocker in to_strict(schema).blockers] == [True]


def test_a_list_at_the_root_does_not_block_strict_mode():
    strict = to_strict({"type": "array", "items": {"type": "string"}})
    assert not strict.blockers
    assert "unwrapped on return" in strict.notes[0]
