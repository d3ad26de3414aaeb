import json

import pytest

from tests.support.server import Fail

pytestmark = pytest.mark.slow  # Each search sends about a hundred requests.


def with_teacher(task, says):
    """The scripted student is right only if its instructions mention capitals."""

    def decide(request, city):
        if request["model"] == "teacher":
            return says
        return {"city": city if "capital" in request["messages"][0]["content"] else "Going"}

    task.answer(decide)
    return task.optimize(rows=24, teacher="teacher", budget=100)


@pytest.mark.parametrize(
    "says", [json.dumps({"text": "A city has a capital."}), "Try this:\n```\nA city has a capital.\n```"]
)
def test_the_teacher_rewrites_the_instructions_from_the_wrong_fields(task, server, says):
    best = with_teacher(task, says)
    assert (best.improved, best.recipe.prompt.instructions) == (True, "A city has a capital.")
    lesson = next(each for each in server.requests if each["model"] == "teacher")["messages"][-1]["content"]
    assert 'city: "Going", expected "Town' in lesson
    assert best.requests == len(server.requests) <= 100


@pytest.mark.parametrize(
    "says",
    ["", "I cannot help.", Fail(400, "No."), {"text": ""}, {"text": "{% if"}, {"text": "Use {{ other }}."}],
)
def test_a_teacher_that_gives_nothing_usable_changes_nothing(task, server, says):
    best = with_teacher(task, says)
    assert 1 <= sum(request["model"] == "teacher" for request in server.requests) <= 4
    assert any("teacher" in note for note in best.notes)
    assert (best.improved, best.recipe.prompt.instructions) == (False, "Extract.")
    assert len(server.requests) <= 100


def test_a_teacher_that_refuses_the_key_is_asked_once(task, server):
    assert "The teacher could not be asked" in with_teacher(task, Fail(401, "Bad key.")).notes[-1]
    assert sum(request["model"] == "teacher" for request in server.requests) == 1
