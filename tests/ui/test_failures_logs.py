"""Importing logs on the Failures page, and turning a task into a test set."""

import json
from contextlib import suppress

import pytest
from pydantic import BaseModel
from pydantic_ai import Agent, UnexpectedModelBehavior
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider

from tests.support.proxy import ask, start_proxy  # noqa: F401
from tests.support.runs import GOOD, SCHEMA, TOO_HIGH
from tests.support.server import Say
from tests.ui.test_failures_page import add_fix, exported
from workbench import History, Recipe, run

pytestmark = pytest.mark.slow

FORMAT = {"type": "json_schema", "json_schema": {"name": "grade", "schema": SCHEMA}}


def import_rows(tab, rows):
    return tab.click("Import a log").upload("Log file", "\n".join(map(json.dumps, rows)).encode(), "a.jsonl")


def generation(user, text, system="Grade it.", **metadata):
    messages = [{"role": "system", "content": system}, {"role": "user", "content": user}]
    facts = {"type": "GENERATION", "traceId": "t", "model": "m", "startTime": "2026-03-01T12:00:00Z"}
    return facts | {"input": messages, "output": text, "metadata": metadata}


def test_rows_without_a_schema_are_counted_and_named(open_tab):
    tab = import_rows(open_tab("failures"), [{"text": GOOD, "schema": SCHEMA}] + [{"text": "No."}] * 9)
    assert "10 replies" in tab.text
    assert "9 of the 10 replies have no schema" in tab.text
    assert "Showing 1 of 10 replies" in tab.set("Task", "score").text


def test_the_column_is_named_and_can_be_changed_to_a_dotted_path(open_tab):
    tab = import_rows(open_tab("failures"), [{"text": "Grade it.", "llm": {"raw": GOOD}, "schema": SCHEMA}])
    assert "Format: the column 'text'" in tab.text
    assert "No reply was rejected" in tab.set("Column of replies", "llm.raw").text


def test_an_unclear_encoding_is_asked_for(open_tab):
    tab = (
        open_tab("failures")
        .click("Import a log")
        .upload("Log file", "id,text\n1,Győr\n".encode("cp1250"), "a.csv")
    )
    assert "a.csv is not UTF-8 text. Choose its encoding" in tab.text
    assert "Győr" in tab.set("Encoding", "Győr").click("See the replies").text


def test_a_task_in_a_log_becomes_an_experiment(open_tab):
    rows = [
        generation(f"Essay {n}.", text, response_format=FORMAT) for n, text in enumerate([GOOD, TOO_HIGH])
    ]
    rows += [generation("Hi", "Hello!", "Be friendly."), {"type": "SPAN", "traceId": "t", "output": GOOD}]
    tab = import_rows(open_tab("failures"), rows)
    assert "Showing 2 of 3 replies" in tab.text
    tab.set("Task", "All 2 tasks")
    for words in (
        "Langfuse observations (3)",
        "span observation (1)",
        "Left out 1 of 3",
        "Over time",
        "By model",
    ):
        assert words in tab.text
    assert not tab.widgets("Make a test set")
    assert "2 inputs from the task grade" in tab.set("Task", "grade").click("Make a test set").text
    tab.click("Open in the Playground").go("")
    assert (tab.workspace.recipe.prompt.instructions, "Essay 1." in str(tab.component("Grid"))) == (
        "Grade it.",
        True,
    )


def test_calls_that_the_proxy_recorded_become_a_test_set(open_tab, server, start_proxy):  # noqa: F811
    server.default = GOOD
    proxy = start_proxy()
    ask("chat", proxy.url)
    [recorded] = proxy.runs()
    tab = open_tab("failures")
    assert "By model" in tab.text
    assert f"1 input from the task {recorded.recipe.name}" in tab.click("Make a test set").text


def test_runs_of_a_test_set_are_no_change_and_are_counted_apart(open_tab, server, start_proxy):  # noqa: F811
    server.default = GOOD
    proxy = start_proxy()
    ask("chat", proxy.url)
    proxy.stop()
    tab = open_tab("failures").click("Make a test set").click("Open in the Playground")
    for _ in range(3):
        run(tab.workspace.recipe, "I go.", model="other", base_url=server.url, history=History())
    assert "1 reply" in tab.go("failures").text
    assert "Your changes" not in tab.open("2 · Suggested fixes").text
    assert "Your changes" not in tab.set("Sent by", "Runs sent from here (3)").text
    assert "3 replies" in tab.open("1 · What goes wrong").text


def test_a_plain_logs_test_set_is_named_after_the_recipe_that_checks_it(open_tab):
    tab = import_rows(open_tab("failures"), [{"text": GOOD, "input": "I go."}]).set("Checked by", "I paste")
    tab.write("Schema or recipe", json.dumps({"format": 1, "name": "orders", "schema": SCHEMA}))
    assert "1 input from the task orders" in tab.click("Make a test set").text


def test_two_agents_are_two_tasks_and_export_their_own_settings(open_tab, server, start_proxy):  # noqa: F811
    class Order(BaseModel):
        item: str
        quantity: int

    class Review(BaseModel):
        sentiment: str

    proxy = start_proxy()
    model = OpenAIChatModel("small", provider=OpenAIProvider(base_url=proxy.url, api_key="none"))
    settings = {"temperature": 0.2, "max_tokens": 2000}
    answers = [(Order, {"item": "tea", key: n}) for n in range(5) for key in ("quantity", "qty")]
    for number, (kind, answer) in enumerate([*answers, *[(Review, {"sentiment": "good"})] * 6]):
        server.say(Say(lookups=[("final_result", json.dumps(answer))]))
        with suppress(UnexpectedModelBehavior):
            Agent(model, output_type=kind, retries=0, model_settings=settings).run_sync(f"Text {number}")
    proxy.stop()
    tab = open_tab("failures")
    assert "6 replies" in tab.text
    assert "10 replies" in tab.set("Replies from", "History: item, quantity").text
    files = exported(add_fix(tab.open("2 · Suggested fixes"), "Rename"))
    [recipe] = [Recipe.from_yaml(text) for name, text in files.items() if name.endswith(".yaml")]
    assert (recipe.model.name, recipe.model.temperature, recipe.model.max_tokens) == ("small", 0.2, 2000)
    assert (recipe.rules[0].action, recipe.inputs) == ("rename", ())
