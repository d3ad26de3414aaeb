"""Calibration through the public names. Every reply here is scripted."""

import json
import random

import pytest

from workbench import History, Recipe, WorkbenchError, calibrate, evaluate, run

TOPICS = {
    "billing": "invoice charge refund payment receipt price",
    "login": "password account locked reset username code",
    "delivery": "parcel courier late tracking address box",
}
RECIPE = Recipe.from_dict(
    {
        "name": "triage",
        "model": {"name": "small"},
        "prompt": {"instructions": "Choose the team."},
        "schema": {"type": "object", "properties": {"team": {"enum": list(TOPICS)}}, "required": ["team"]},
        "retry": {"attempts": 1},
    }
)


def tickets(number, seed=0, wrong=0.2):
    """Rows, and replies of which a share names a team at odds with the ticket's words."""
    draw = random.Random(seed)
    rows, replies = [], []
    for position in range(number):
        team = draw.choice(list(TOPICS))
        words = draw.sample(TOPICS[team].split(), 3) + ["".join(draw.choices("abcdefgh", k=7)) for _ in "ab"]
        given = draw.choice([each for each in TOPICS if each != team]) if draw.random() < wrong else team
        rows.append({"id": position, "input": " ".join(words), "expected": {"team": team}})
        replies.append({"id": position, "text": json.dumps({"team": given})})
    return rows, replies


def log(folder, replies):
    path = folder / f"log-{len(list(folder.iterdir()))}.jsonl"
    path.write_text("".join(json.dumps(each) + "\n" for each in replies))
    return path


@pytest.fixture
def policy(tmp_path):
    rows, replies = tickets(300)
    return calibrate(RECIPE, rows, replies=log(tmp_path, replies), progress=False)


def test_a_saved_recipe_keeps_its_promise_on_other_inputs(policy, tmp_path):
    policy.recipe.save(tmp_path / "triage.yaml")
    rows, replies = tickets(400, seed=1)
    [variant] = evaluate(tmp_path / "triage.yaml", rows, replies=log(tmp_path, replies)).variants

    assert Recipe.load(tmp_path / "triage.yaml") == policy.recipe
    assert len((tmp_path / "triage.yaml").read_text().splitlines()) < 60
    assert policy.verdict.endswith(
        "With 95% confidence, at most 5% of those are wrong, on inputs like these."
    )
    assert variant.accepted == pytest.approx(policy.accepted, abs=0.08)
    assert variant.accepted > 0.7
    assert variant.accepted_error <= 0.05


def test_a_run_is_accepted_or_gives_its_reason(policy, server):
    history = History()
    server.say('{"team": "login"}', '{"team": "billing"}', "no")
    right, wrong, invalid = (
        run(policy.recipe, "reset password locked", base_url=server.url, history=history) for _ in range(3)
    )

    assert (right.needs_review, right.doubts) == (False, [])
    assert [doubt.path for doubt in wrong.doubts] == ["$.team"]
    assert 'The most similar labelled inputs have the label "login".' in wrong.doubts[0].reasons
    assert invalid.needs_review
    assert history.get(wrong.id).doubts == wrong.doubts
    assert not history.get(right.id).needs_review


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"prompt.instructions": "Pick a team."}, "prompt"),
        ({"schema.properties.team.enum": [*TOPICS, "other"]}, "schema"),
        ({"model.name": "large"}, "model"),
        ({"model.temperature": 1}, "model settings"),
        ({"review.threshold": 0.99}, "review section"),
    ],
)
def test_a_change_voids_the_promise(policy, server, change, named):
    server.say('{"team": "login"}')
    result = run(policy.recipe.edit(change), "reset password locked", base_url=server.url)

    assert result.needs_review
    assert result.doubts[0].reasons[0].startswith(f"The promise is void: the {named} changed")


def test_too_few_labels_promise_nothing_and_say_how_many_more(tmp_path):
    rows, replies = tickets(30, wrong=0)
    policy = calibrate(RECIPE, rows * 1, replies=log(tmp_path, replies * 10), progress=False)

    assert (policy.accepted, policy.inputs, policy.recipe.review.threshold) == (0, 30, None)
    assert "About 40 more labels" in policy.verdict
    assert policy.at(0.2).accepted == 1


def test_the_order_of_rows_changes_nothing(policy, tmp_path):
    rows, replies = tickets(300)
    assert calibrate(RECIPE, rows[::-1], replies=log(tmp_path, replies[::-1])).recipe == policy.recipe


def test_the_curve_marks_the_chosen_point(policy):
    frame = policy.frame()
    [chosen] = frame[frame["chosen"]].to_dict("records")

    assert chosen["accepted"] == policy.accepted
    assert chosen["low"] <= chosen["error"] < chosen["high"] <= 0.0501
    assert list(policy.figure().data[2].x) == list(frame["accepted"])


@pytest.mark.parametrize("arguments", [{"max_error": 5}, {"max_error": 0.0}, {"per": "row"}])
def test_a_bad_argument_is_named(arguments):
    with pytest.raises(WorkbenchError, match=next(iter(arguments))):
        calibrate(RECIPE, [], **arguments)
