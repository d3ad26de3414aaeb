import json

import pytest

from tests.support.runs import GOOD, TOO_HIGH, VALUE, send, small_recipe

TREE = {
    "$defs": {
        "node": {
            "type": "object",
            "properties": {"n": {"type": "integer", "maximum": 9}, "kids": {"$ref": "#/$defs/kids"}},
            "required": ["n", "kids"],
        },
        "kids": {"type": "array", "items": {"$ref": "#/$defs/node"}},
    },
    "type": "object",
    "properties": {"title": {"type": "string"}, "top": {"$ref": "#/$defs/node"}},
    "required": ["title", "top"],
}


def fields(**edits):
    return small_recipe(retry__mode="fields", **edits)


@pytest.mark.parametrize(
    "patch",
    [
        pytest.param('{"score": 21}', id="as-asked"),
        pytest.param('{"$.score": 21}', id="by-path"),
        pytest.param("Sorry!\n```json\n{score: '21'}\n```", id="needs-repair"),
        pytest.param('{"score": 21, "note": "changed"}', id="other-fields-are-left-out"),
    ],
)
def test_only_the_failing_field_is_asked_for_and_merged(server, patch):
    result = send(server, TOO_HIGH, patch, recipe=fields())
    first, second = result.attempts
    assert (result.outcome, result.value, second.kind, second.reply.text) == (
        "retried",
        VALUE,
        "fields",
        patch,
    )
    assert second.feedback.endswith('{"score": …}')
    assert first.trace.draft["score"] == 99


def test_the_merged_value_is_validated_again(server):
    result = send(
        server, "{}", '{"score": 99, "note": "좋아요"}', '{"score": 26}', recipe=fields(retry__attempts=3)
    )
    assert (result.outcome, result.attempts[-1].kind) == ("failed", "fields")
    assert [problem.cause for problem in result.attempts[-1].trace.problems] == ["range"]


def test_a_forbidden_key_is_removed_openly(server):
    result = send(server, '{"points": 21, "note": "좋아요"}', '{"score": 21}', recipe=fields())
    assert result.value == VALUE
    assert "without $.points" in result.attempts[1].feedback


@pytest.mark.parametrize(
    "reply",
    [
        pytest.param("not json", id="nothing-parsed"),
        pytest.param("[1, 2]", id="wrong-at-the-root"),
        pytest.param('{"score": 21, "note": "", "more": 1}', id="nothing-to-ask-for"),
    ],
)
def test_the_whole_reply_is_asked_for_where_fields_will_not_do(server, reply):
    result = send(server, reply, GOOD, recipe=fields())
    assert (result.value, result.attempts[1].kind) == (VALUE, "full")


def test_too_many_problems_to_list_force_a_full_retry(server):
    recipe = fields(schema={"type": "array", "items": {"maximum": 0}})
    result = send(server, str([1] * 21), "[0]", recipe=recipe)
    assert (result.value, result.attempts[1].kind) == ([0], "full")
    assert "and 1 more" in result.attempts[1].feedback


def test_a_rule_that_would_apply_twice_forces_a_full_retry(server):
    def double(value):
        return value | {"score": value["score"] * 2}

    result = send(
        server, '{"score": 3, "note": []}', '{"score": 3, "note": "x"}', recipe=fields(), rules=[double]
    )
    assert (result.value, result.attempts[1].kind) == ({"score": 6, "note": "x"}, "full")


@pytest.mark.parametrize("mode", ["strict", "tool"])
def test_an_enforcing_endpoint_gets_the_schema_of_the_patch_and_then_the_whole_again(server, mode):
    recipe = fields(model__mode=mode, retry__attempts=3)
    result = send(server, TOO_HIGH, "not json", GOOD, recipe=recipe)
    assert [attempt.kind for attempt in result.attempts] == ["first", "fields", "full"]
    sent = [
        request["tools"][0]["function"]["parameters"]
        if mode == "tool"
        else request["response_format"]["json_schema"]["schema"]
        for request in server.requests
    ]
    assert [schema["required"] for schema in sent] == [["score", "note"], ["score"], ["score", "note"]]
    assert sent[1]["properties"]["score"]["maximum"] == 25


def test_deep_fields_of_a_recursive_schema(server):
    draft = {"title": "t", "top": {"n": 1, "kids": [{"n": 50, "kids": []}, {"n": 2}]}}
    patch = '{"top.kids.0.n": 5, "top.kids.1.kids": []}'
    result = send(server, json.dumps(draft), patch, recipe=fields(schema=TREE, model__mode="strict"))
    assert result.value["top"]["kids"] == [{"n": 5, "kids": []}, {"n": 2, "kids": []}]
    schema = result.attempts[1].request.schema
    assert set(schema["required"]) == {"top.kids.0.n", "top.kids.1.kids"}
    assert "node" in schema["$defs"]


def test_a_reference_to_the_root_is_not_moved_into_a_patch_schema(server):
    properties = {"n": {"type": "integer"}, "kids": {"type": "array", "items": {"$ref": "#"}}}
    schema = {"type": "object", "properties": properties, "required": ["n", "kids"]}
    result = send(
        server, '{"n": 1}', '{"n": 1, "kids": []}', recipe=fields(schema=schema, model__mode="tool")
    )
    assert (result.outcome, result.attempts[1].kind) == ("retried", "full")
