import base64
import json

import pytest

from tests.support.cli import workbench
from tests.support.frames import frames_of
from tests.support.runs import GOOD, SCHEMA, TOO_HIGH, small_recipe
from workbench import Recipe, run
from workbench.errors import InputError
from workbench.files.datasets import read_inputs
from workbench.replaying.failures import by_model, over_time
from workbench.replaying.sources import replies_of
from workbench.traffic.tasks import find_tasks
from workbench.traffic.to_dataset import save_test_set

FORMAT = {"type": "json_schema", "json_schema": {"name": "grade", "strict": False, "schema": SCHEMA}}
PNG = b"\x89PNG\r\n\x1a\n and so on"


def call(user, text=GOOD, system="Grade it.", *, earlier=(), time=None, **settings):
    messages = [{"role": "system", "content": system}, *earlier, {"role": "user", "content": user}]
    request = {"model": "m", "messages": messages, "temperature": 0.3, "response_format": FORMAT} | settings
    return {
        "time": time,
        "request": {key: value for key, value in request.items() if value},
        "response": text,
    }


def saved_from(calls, folder, **options):
    [task] = find_tasks(replies_of(calls))
    return save_test_set(task.replies, folder, **options)


def sent_again(saved, server):
    """The bodies that the saved files send."""
    server.default = GOOD
    ended = workbench(
        "run",
        saved.recipe_path,
        "--inputs",
        saved.dataset_path,
        "--model=m",
        "--base-url",
        server.url,
        "--concurrency=1",
    )
    assert ended.status == 0, ended.err
    return server.requests


def test_calls_are_grouped_by_schema_or_else_by_similar_instructions():
    chats = [
        call("Hi", "Hello!", f"You are a friendly shop assistant. Today is {day} May.", response_format=None)
        for day in (1, 2)
    ]
    calls = [
        call("a"),
        call("b", system="Mark it."),
        call("c"),
        *chats,
        call("d", "{}", "List the cities as JSON.", response_format=None),
    ]
    tasks = find_tasks(replies_of(calls))
    assert [(task.name[:12], len(task.replies), task.is_free_text) for task in tasks] == [
        ("grade", 3, False),
        ("You are a fr", 2, True),
        ("List the cit", 1, False),
    ]
    assert find_tasks(replies_of(calls[::-1]))[0].id == tasks[0].id


def test_rates_by_model_and_over_time():
    calls = [
        call("a", GOOD, time="2026-03-01T23:30:00-02:00"),
        call("b", TOO_HIGH, time="2026-03-02T09:00:00Z"),
        call("c", f"Sure: {GOOD}", time="2026-03-20T09:00:00Z", model="new"),
    ]
    frames, columns = frames_of(calls), ["group", "verdict", "share"]
    assert by_model(frames)[columns].to_numpy().tolist() == [
        ["m", "valid", 0.5],
        ["m", "rejected", 0.5],
        ["new", "repaired", 1],
    ]
    assert over_time(frames)[columns].to_numpy().tolist() == [
        ["2026-03-02", "valid", 0.5],
        ["2026-03-02", "rejected", 0.5],
        ["2026-03-20", "repaired", 1],
    ]


def test_the_test_set_sends_the_application_s_requests_again(tmp_path, server):
    calls = [
        call(f"Essay {{{{ here }}}}:\n{text}\nThanks.\n", seed=7) for text in ("One.", "Two\nlines.", "셋")
    ]
    saved = saved_from([*calls, calls[0]], tmp_path)
    assert read_inputs(saved.dataset_path) == [{"input": text} for text in ("One.", "Two\nlines.", "셋")]
    assert saved.notes == ["Left out 1 repeated input."]
    assert sent_again(saved, server) == [each["request"] for each in calls]


def test_instructions_that_vary_become_a_column(tmp_path, server):
    calls = [call("Grade it.", system=f"Use this rubric.\nRubric {number}\nBe kind.") for number in range(3)]
    saved = saved_from(calls, tmp_path)
    assert saved.recipe.prompt.instructions == "Use this rubric.\n{{ context }}\nBe kind."
    assert sent_again(saved, server) == [each["request"] for each in calls]


def test_the_newest_prompt_is_used_and_other_conversations_are_left_out(tmp_path):
    earlier = [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Yes?"}]
    calls = [
        call("b", system="New.", time="2026-03-02"),
        call("a", system="Old.", time="2026-03-01"),
        call("c", system="New.", time="2026-03-03", earlier=earlier),
    ]
    saved = saved_from(calls, tmp_path)
    assert (saved.recipe.prompt.instructions, saved.rows) == ("New.", [{"input": "a"}, {"input": "b"}])
    assert ["1 call" in note for note in saved.notes] == [True, True]


def test_an_image_is_saved_next_to_the_dataset_and_sent_again(tmp_path, server):
    image = {
        "type": "image_url",
        "image_url": {"url": f"data:image/png;base64,{base64.b64encode(PNG).decode()}"},
    }
    calls = [call([{"type": "text", "text": text}, image]) for text in "ab"]
    saved = saved_from(calls, tmp_path)
    assert [path.read_bytes() for path in tmp_path.rglob("*.png")] == [PNG]
    assert sent_again(saved, server) == [each["request"] for each in calls]


def test_a_tool_that_was_only_offered_becomes_the_answer(tmp_path):
    tools = [{"type": "function", "function": {"name": "save", "parameters": SCHEMA}}]
    answer = {"choices": [{"message": {"tool_calls": [{"function": {"name": "save", "arguments": GOOD}}]}}]}
    saved = saved_from([call("a", answer, response_format=None, tools=tools)], tmp_path)
    assert (saved.recipe.name, saved.recipe.model.mode, saved.recipe.json_schema) == ("save", "tool", SCHEMA)
    assert "only offered" in saved.notes[0]


def test_a_log_with_only_inputs_keeps_its_labels_and_no_file_is_replaced(tmp_path):
    rows = [{"input": "a", "response": GOOD, "expected": json.loads(GOOD), "schema": SCHEMA}]
    first = saved_from(rows, tmp_path)
    assert read_inputs(first.dataset_path) == [{"input": "a", "expected": json.loads(GOOD)}]
    assert "do not record their prompt" in first.notes[0]
    first.dataset_path.write_text("Labelled since.")
    second = saved_from(rows, tmp_path)
    assert (first.dataset_path.read_text(), second.dataset_path.stem) == (
        "Labelled since.",
        f"{first.dataset_path.stem}-2",
    )


def test_the_fixes_made_so_far_go_into_the_recipe(tmp_path, server):
    fixed = small_recipe(rules=[{"action": "rename", "path": "$.points", "to": "score", "because": "Typo."}])
    saved = saved_from([call("a")], tmp_path, checked_by=fixed)
    server.default = '{"points": 3, "note": "x"}'
    assert run(Recipe.load(saved.recipe_path), "a", model="m", base_url=server.url).outcome == "repaired"


def test_calls_without_inputs_are_refused(tmp_path):
    with pytest.raises(InputError, match="do not record their inputs"):
        saved_from([{"response": GOOD}], tmp_path)
    assert not list(tmp_path.glob("*/*.jsonl"))


def test_the_test_set_says_that_its_recipe_holds_earlier_messages(tmp_path):
    chat = call("And now?")
    chat["request"]["messages"][1:1] = [
        {"role": "user", "content": "I am Ada."},
        {"role": "assistant", "content": "Hello, Ada."},
    ]
    saved = saved_from([chat], tmp_path)
    assert "I am Ada." in saved.recipe_path.read_text()
    assert saved.notes == ["The recipe holds 2 more messages of the calls. Mind whom you share it with."]
