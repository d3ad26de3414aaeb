import json
import pickle

import pytest

from workbench import History, Pipeline, Recipe, replay, run

SCHEMA = {"type": "object", "properties": {"city": {"type": ["string", "null"]}, "days": {"type": "array"}}}
GROUNDED = {"path": "$.*", "grounded": True}
DROP = {"action": "drop_ungrounded", "path": "$.*", "because": "Only the request's own words count."}
REQUEST = "Rain in Ely on Monday?"
REPLY = '{"city": "Paris", "days": ["monday", "Friday"]}'


def test_a_grounded_check_names_each_made_up_value():
    trace = Pipeline(SCHEMA, checks=[GROUNDED]).with_input(REQUEST).repair(REPLY)
    assert [problem.message for problem in trace.problems] == [
        '$.city is "Paris", which the input does not contain.',
        '$.days[1] is "Friday", which the input does not contain.',
    ]


def test_a_rule_drops_made_up_values_and_lists_them():
    trace = Pipeline(SCHEMA, rules=[DROP]).with_input(REQUEST).repair(REPLY)
    assert trace.value == {"days": ["monday"]}
    assert [(change.before, change.fidelity) for change in trace.changes] == [
        ('"Paris"', "dropped"),
        ('"Friday"', "dropped"),
    ]


def test_a_label_does_not_count_as_input():
    row = {"input": REQUEST, "expected.city": "Paris"}
    assert not Pipeline(SCHEMA, checks=[GROUNDED]).with_input(row).repair('{"city": "Paris"}').ok


def test_without_the_input_nothing_passes_as_checked():
    assert "came without one" in Pipeline(SCHEMA, checks=[GROUNDED]).repair(REPLY).problems[0].message
    assert "was not applied" in Pipeline(SCHEMA, rules=[DROP]).repair(REPLY).warnings[-1]


def test_an_input_belongs_to_one_pipeline_only():
    shared = Pipeline(SCHEMA, checks=[GROUNDED])
    paris, ely = shared.with_input("Paris"), pickle.loads(pickle.dumps(shared.with_input("Ely")))
    assert [each.repair('{"city": "Ely"}').ok for each in (shared, paris, ely)] == [False, False, True]


def test_checks_can_read_the_input():
    def is_quoted(value, input):
        return value["city"] in input

    cel = {"expression": "input.contains(city) && row.lang == 'en'", "message": "Not quoted."}
    for check in (cel, is_quoted):
        pipeline = Pipeline(SCHEMA, checks=[check])
        bound = pipeline.with_input({"input": REQUEST, "lang": "en"})
        assert [bound.repair(f'{{"city": "{city}"}}').ok for city in ("Ely", "Rome")] == [True, False]
        assert "came without one" in pipeline.repair('{"city": "Ely"}').problems[0].message


def test_a_field_named_input_is_still_the_field():
    check = {"expression": "input == 'x'", "message": "Not x."}
    assert Pipeline(checks=[check]).with_input("y").repair('{"input": "x"}').ok


def test_a_retry_names_the_made_up_value_and_a_replay_agrees(server, tmp_path):
    server.say('{"city": "Paris"}', '{"city": "Ely"}')
    recipe = Recipe.from_dict(
        {"prompt": {"instructions": "Extract."}, "schema": SCHEMA, "checks": [GROUNDED]}
    )
    history = History(tmp_path / "history.sqlite")
    result = run(recipe, REQUEST, model="m", base_url=server.url, history=history)
    counts = replay(history)
    assert (result.outcome, result.value) == ("retried", {"city": "Ely"})
    assert '"Paris", which the input does not contain' in result.attempts[1].feedback
    assert (counts.valid, counts.rejected) == (1, 1)


@pytest.mark.parametrize(
    ("text", "reply", "expected"),
    [
        pytest.param("Is it COLD in Ely?", {"city": "Ely"}, {"city": "Ely", "feel": "cold"}, id="added"),
        pytest.param("Is it cold?", {"city": "Cold", "feel": None}, {"feel": "cold"}, id="moved"),
        pytest.param("Is it Cold?", {"feel": "Cold"}, {"feel": "Cold"}, id="already-there"),
        pytest.param("ice cold today", {}, {"feel": "ice cold"}, id="longest"),
        pytest.param("Rain in Coldstream", {}, {}, id="part-of-a-word"),
        pytest.param("hot or cold?", {"feel": "hot"}, {"feel": "hot"}, id="two-keywords"),
        pytest.param("cold in Cold", {"city": "Cold"}, {"city": "Cold", "feel": "cold"}, id="said-twice"),
    ],
)
def test_a_keywords_rule_writes_the_one_keyword_that_the_input_has(text, reply, expected):
    rule = {"action": "keywords", "path": "$.feel", "keywords": ["cold", "ice cold", "hot"], "because": "So."}
    trace = Pipeline(rules=[rule]).with_input(text).repair(json.dumps(reply))
    assert trace.value == expected
    assert bool(trace.changes) == (reply != expected)
