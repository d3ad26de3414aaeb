import json

import pytest

from tests.support.traces import assert_sound
from workbench import Pipeline


def record(*, closed=False, **properties):
    schema = {"type": "object", "properties": properties, "required": list(properties)}
    return schema | {"additionalProperties": False} if closed else schema


INTEGER, STRING = {"type": "integer"}, {"type": "string"}
FACTS = record(facts={"type": "array", "items": STRING})
PET = {"oneOf": [record(kind={"const": "cat"}, lives=INTEGER), record(kind={"const": "dog"}, lives=STRING)]}
TREE = record(node_id=INTEGER, kids={"type": "array", "items": {"$ref": "#"}})

RESHAPED = {
    "all-of": (
        {"allOf": [record(a=INTEGER), record(b_c=STRING)]},
        '{"a": "1", "bC": 2}',
        {"a": 1, "b_c": "2"},
    ),
    "tagged-union": (PET, '{"kind": "DOG", "lives": 1}', {"kind": "dog", "lives": "1"}),
    "nullable": (record(a={"type": ["integer", "null"]}), '{"a": "3"}', {"a": 3}),
    "recursion": (
        TREE,
        '{"nodeId": 1, "kids": {"node_id": "2", "kids": []}}',
        {"node_id": 1, "kids": [{"node_id": 2, "kids": []}]},
    ),
    "anchor": (
        record(a={"$ref": "#n"}) | {"$defs": {"N": INTEGER | {"$anchor": "n"}}},
        '{"a": "4"}',
        {"a": 4},
    ),
    "map": ({"type": "object", "additionalProperties": INTEGER}, '{"x": "1"}', {"x": 1}),
    "tuple": ({"type": "array", "prefixItems": [STRING, INTEGER]}, '[1, "2"]', ["1", 2]),
    "the-replys-own-digits": (record(a=STRING), '{"a": 1.50}', {"a": "1.50"}),
    "long-whole-float": (
        record(a=INTEGER, b=INTEGER),
        '{"a": 25.0, "b": "90817263544536271809.0"}',
        {"a": 25, "b": 90817263544536271809},
    ),
    "valid-whole-float": (
        record(a=INTEGER, b={"type": "number"}),
        '{"a": 25.0, "b": 2.0}',
        {"a": 25, "b": 2.0},
    ),
    "encoded-wrapper": (record(a=INTEGER), json.dumps('{"output": {"a": 1}}'), {"a": 1}),
}

LEFT_ALONE = {
    "scalar-for-an-untyped-schema": ({"required": ["n"]}, '{"m": 0}'),
    "wrapper-with-content": (record(a=INTEGER), '{"status": "partial", "data": {"a": 1}}'),
    "error-wrapper": (record(a=INTEGER), '{"error": {"a": 1}}'),
    "two-wrappers": (record(a=INTEGER), '{"result": {"data": {"a": 1}}}'),
    "another-list": (FACTS, '{"allergies": ["nuts"]}'),
    "child-under-a-declared-key": (TREE, '{"kids": [{"node_id": 2, "kids": []}]}'),
    "two-spellings-of-a-key": (record(a_b=INTEGER), '{"aB": 1, "a-b": 2}'),
    "rename-would-overwrite": (record(a_b=INTEGER, closed=True), '{"a_b": 1, "aB": 2}'),
    "two-members-in-that-case": (record(a={"enum": ["Mb", "MB"]}), '{"a": "mb"}'),
    "two-alternatives-as-good": (
        {"anyOf": [record(a=INTEGER, b=INTEGER), record(a=STRING, b=STRING)]},
        '{"a": 1, "b": "2"}',
    ),
    "leading-zeros": (record(a=INTEGER), '{"a": "007"}'),
    "boolean-for-a-number": (record(a=INTEGER), '{"a": true}'),
    "required-null": (record(a=INTEGER), '{"a": null}'),
}


@pytest.mark.parametrize(("schema", "text", "value"), RESHAPED.values(), ids=RESHAPED)
def test_shape_follows_the_schema(schema, text, value):
    trace = Pipeline(schema).repair(text)
    assert_sound(trace)
    assert (trace.fixed_by, json.dumps(trace.value)) == ("shape", json.dumps(value))


@pytest.mark.parametrize(("schema", "text"), LEFT_ALONE.values(), ids=LEFT_ALONE)
def test_shape_never_guesses(schema, text):
    trace = Pipeline(schema).repair(text)
    assert_sound(trace)
    assert not trace.ok, trace.value


OPTIONAL = {"type": "object", "properties": {"name": STRING, "home_town": STRING}}


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        pytest.param({"name": "Ann", "note": 1}, {"name": "Ann", "note": 1}, id="an-addition"),
        pytest.param({"name": "Ann", "HomeTown": "Oslo"}, {"name": "Ann", "home_town": "Oslo"}, id="respelt"),
        pytest.param({"name": "save", "arguments": {"name": "Ann"}}, {"name": "Ann"}, id="a-tool-call"),
        pytest.param({"note": 1}, None, id="no-declared-key"),
    ],
)
def test_an_undeclared_key_in_a_valid_value_is_left_alone_only_if_it_is_an_addition(value, expected):
    assert Pipeline(OPTIONAL).repair(json.dumps(value)).value == expected
