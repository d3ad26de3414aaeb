"""A value is judged by its own tokens, however the reply was repaired."""

import re

import pytest

from workbench import Pipeline
from workbench.core.messages import SavedReply, Token
from workbench.reviewing.answer import Answer

SCHEMA = {
    "type": "object",
    "properties": {"city": {"type": "string"}, "party_size": {"type": "integer"}},
    "required": ["city", "party_size"],
}
UNSURE = {"Zürich": -1.0, "42": -2.0}


def reply(text):
    """Each byte of a word is a token, so some are half a character. A word's logprob is spread over them."""
    tokens = [
        Token(bytes([byte]), UNSURE.get(word, 0.0) / len(word.encode()))
        for word in re.findall(r"\w+|\W", text)
        for byte in word.encode()
    ]
    return SavedReply(text, "stop", logprobs=tuple(tokens))


def value_logprobs(*attempts):
    return {location: round(each.value, 6) for location, each in Answer.of(attempts).logprobs.items()}


@pytest.mark.parametrize(
    "text",
    [
        pytest.param('{"city": "Zürich", "party_size": 42}', id="valid"),
        pytest.param('Zürich, 42:\n```json\n{"city": "Zürich", "party_size": 42}\n```', id="fence"),
        pytest.param('<think>42 in Zürich</think>{"city": "Zürich", "party_size": 42}', id="reasoning"),
        pytest.param("{city: 'Zürich', party_size: 42,}", id="syntax"),
        pytest.param('{"Party Size": "42", "City": "Zürich"}', id="names-and-types"),
        pytest.param('{"result": {"city": "Zürich", "party_size": 42}}', id="wrapper"),
        pytest.param('[{"city": "Zürich", "party_size": 42}]', id="list-of-one"),
        pytest.param("city: Zürich\nparty_size: 42", id="yaml"),
    ],
)
def test_tokens_follow_a_field_through_repairs(text):
    trace = Pipeline(SCHEMA).repair(text)
    assert value_logprobs((reply(text), trace)) == {("city",): -1, ("party_size",): -2}


def test_tokens_follow_a_value_that_a_rule_replaces():
    text = '{"city": "Zürich", "party_size": 42}'
    rule = {"action": "map", "path": "$.city", "values": {"Zürich": "ZRH"}, "because": "Codes."}
    trace = Pipeline(SCHEMA, rules=[rule]).repair(text)

    assert trace.value["city"] == "ZRH"
    assert value_logprobs((reply(text), trace))[("city",)] == -1


def test_after_a_fields_retry_each_field_has_the_tokens_of_its_own_reply():
    pipeline, first = Pipeline(SCHEMA), '{"city": "Zürich", "party_size": "many"}'
    merged = pipeline.repair('{"city": "Zürich", "party_size": 42}')
    attempts = (reply(first), pipeline.repair(first)), (reply('{"party_size": 42}'), merged)

    assert value_logprobs(*attempts) == {("city",): -1, ("party_size",): -2}


def test_tokens_that_do_not_spell_the_reply_are_missing():
    text = '{"city": "Bern", "party_size": 2}'
    other = SavedReply(text, logprobs=reply("{}").logprobs)
    assert Answer.of([(other, Pipeline(SCHEMA).repair(text))]).logprobs is None
