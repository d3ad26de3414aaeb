"""What an application relies on: types, its own client, spans, and requests that nobody watches."""

import asyncio
import inspect
import json
import os
import subprocess
import sys
from pathlib import Path

import anthropic
import openai
import pytest
from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

from tests.support.server import Fail, Raw
from workbench import Recipe, WorkbenchError, arun, run, stream
from workbench.providers.bodies import APIS

SCHEMA = {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}
EXAMPLES = [{"input": f"To {city} please", "output": {"city": city}} for city in ("Oslo", "Lima", "Bern")]
PROMPT = {"instructions": "Find the city.", "examples": EXAMPLES, "nearest_examples": 1}
RECIPE = Recipe.from_dict({"name": "city", "prompt": PROMPT, "schema": SCHEMA})
REPLY = '{"city": "Private"}'


@pytest.fixture
def at(server):
    server.default = REPLY
    return {"model": "scripted", "base_url": server.url}


@pytest.fixture
def spans(monkeypatch):
    """The global provider can be set only once in a process, so it is replaced where it is looked up."""
    exporter, provider = InMemorySpanExporter(), TracerProvider()
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    monkeypatch.setattr(trace, "get_tracer_provider", lambda: provider)
    return exporter.get_finished_spans


def test_mypy_infers_the_users_class():
    checked = Path(__file__).with_name("inferred_types.py")
    result = subprocess.run([sys.executable, "-m", "mypy", checked], capture_output=True, text=True)
    if "No module named mypy" in result.stderr:
        pytest.skip("mypy is not installed")
    assert result.returncode == 0, result.stdout


@pytest.mark.parametrize("mode", ["text", "json", "strict", "tool"])
def test_the_request_for_your_own_client_is_the_one_that_run_sends(server, at, mode):
    recipe = RECIPE.edit({"model.mode": mode, "model.name": "scripted"})
    recipe = recipe.edit({"model.extra_body": {"top_k": 3, "timeout": 5}})
    run(recipe, "Fly to Lima", **at)
    with openai.OpenAI(base_url=server.url, api_key="none") as client:
        client.chat.completions.create(**recipe.request("Fly to Lima"))
    assert server.requests[0] == server.requests[1]
    assert "To Lima" in json.dumps(server.requests[1])
    assert "Oslo" not in json.dumps(server.requests[1])


def test_the_pipeline_reads_the_reply_to_a_request_for_a_wrapped_list():
    recipe = Recipe.from_dict({"name": "cities", "schema": {"type": "array", "items": SCHEMA}})
    body = recipe.edit({"model.mode": "strict"}).request("x", model="openai/gpt-6-luna")
    assert (body["model"], "stream" in body) == ("gpt-6-luna", False)
    assert body["response_format"]["json_schema"]["schema"]["required"] == ["value"]
    assert recipe.pipeline().repair(f'{{"value": [{REPLY}]}}').value == [{"city": "Private"}]


@pytest.mark.parametrize("model", ["openrouter/m", "deepseek/m", "groq/m", "anthropic/m", "ollama/m"])
def test_the_sdk_takes_the_request_for_any_provider(server, model):
    recipe = RECIPE.edit({"model.temperature": 0.5})
    with openai.OpenAI(base_url=server.url, api_key="none") as client:
        client.chat.completions.create(**recipe.request("Fly to Lima", model=model))
    own_fields = {"openrouter/m": {"provider"}, "deepseek/m": {"thinking"}}.get(model, set())
    assert server.requests[0].keys() - {"response_format"} == {
        "model",
        "messages",
        "temperature",
        *own_fields,
    }


def test_every_listed_argument_is_one_that_the_sdk_has():
    client, messages = openai.OpenAI(api_key="none"), anthropic.Anthropic(api_key="none").messages
    methods = {
        "chat": client.chat.completions.create,
        "responses": client.responses.create,
        "anthropic": messages.create,
    }
    for api, method in methods.items():
        assert set(APIS[api].SDK_ARGUMENTS) <= inspect.signature(method).parameters.keys()


def test_an_input_that_is_split_has_no_single_request():
    with pytest.raises(WorkbenchError, match="split into"):
        RECIPE.edit({"split": {"tokens": 100}}).request("A line about Oslo.\n" * 200)


def test_a_run_is_a_span_with_a_child_for_each_attempt_and_no_content(server, at, spans):
    server.say('{"Private": 1}', f"```json\n{REPLY}\n```")
    with trace.get_tracer("shop").start_as_current_span("checkout") as outer:
        *_, done = stream(RECIPE, "Private", **at)
    first, second, whole, _ = spans()
    assert whole.parent.span_id == outer.get_span_context().span_id
    assert first.parent.span_id == second.parent.span_id == whole.context.span_id
    assert (whole.name, first.name) == ("invoke_workflow city", "chat scripted")
    outcomes = [span.attributes["workbench.outcome"] for span in (first, second, whole)]
    assert outcomes == ["rejected", "repaired", "retried"]
    assert "missing" in first.attributes["workbench.problems"]
    assert second.attributes["workbench.repairs"]
    assert (second.attributes["gen_ai.usage.input_tokens"], whole.attributes["workbench.tokens"]) == (10, 30)
    assert whole.attributes["workbench.run.id"] == done.run.id
    assert not any("Private" in span.to_json() for span in spans())


def test_a_split_input_is_one_run_in_a_trace(at, spans):
    result = run(RECIPE.edit({"split": {"tokens": 100}}), "A line about Oslo.\n" * 60, **at)
    names = [span.name.split()[0] for span in spans()]
    assert names == ["chat"] * len(result.parts) + ["invoke_workflow"]


def test_a_span_has_the_messages_when_they_are_asked_for(at, spans, monkeypatch):
    monkeypatch.setenv("OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT", "true")
    run(RECIPE, "To Bern", **at)
    attributes = spans()[0].attributes
    assert json.loads(attributes["gen_ai.input.messages"])[-1]["parts"][0]["content"] == "To Bern"
    assert json.loads(attributes["gen_ai.output.messages"])[0]["parts"][0]["content"] == REPLY


def test_a_failed_request_marks_its_spans_without_quoting_the_error(server, at, spans):
    server.say(Fail(400, "Private is not allowed."))
    run(RECIPE, "x", **at)
    assert [span.attributes["error.type"] for span in spans()] == ["EndpointError", "error"]
    assert not any(span.status.is_ok or "Private" in span.to_json() for span in spans())


def test_a_reply_is_streamed_only_if_it_is_watched_or_may_be_slow(server, at):
    run(RECIPE, "short", **at)
    list(stream(RECIPE, "short", **at))
    run(RECIPE, "long " * 2000, **at)
    assert [request.get("stream") for request in server.requests] == [None, True, True]


@pytest.mark.parametrize("failure", [Fail(400, "This model only supports stream mode."), Fail(504)])
def test_a_server_that_cannot_answer_in_one_piece_is_asked_for_a_stream(server, at, waits, failure):
    server.default = lambda request: REPLY if request.get("stream") else failure
    assert run(RECIPE, "x", **at).outcome == "valid"


def test_a_request_that_is_not_streamed_can_be_cancelled(server, at):
    async def give_up():
        task = asyncio.create_task(arun(RECIPE, "x", **at))
        while not server.requests:
            await asyncio.sleep(0.01)
        task.cancel()
        await asyncio.wait([task], timeout=10)
        return task.cancelled()

    server.delay = 60
    assert asyncio.run(give_up())


def test_events_are_read_with_any_line_ending_and_comments(server, at):
    event = json.dumps({"choices": [{"delta": {"content": REPLY}, "finish_reason": "stop"}]}, indent=1)
    lines = [": waiting", "", *(f"data:{line}" for line in event.splitlines()), "", "data: [DONE]", "", ""]
    server.say(*(Raw(ending.join(lines), "text/event-stream") for ending in ("\n", "\r\n")))
    assert [run(RECIPE, "x", **at).requests for _ in range(2)] == [1, 1]


def test_the_proxy_variable_is_followed_and_the_process_ends_quietly(server, at):
    code = (
        "import sys; from workbench import run; "
        "print(run('grading', 'x', model='m', base_url=sys.argv[1]).last_reply.text)"
    )
    others = {name: value for name, value in os.environ.items() if not name.lower().endswith("_proxy")}
    result = subprocess.run(
        [sys.executable, "-W", "error::ResourceWarning", "-c", code, server.url],
        env=others | {"http_proxy": server.url.removesuffix("/v1")},
        capture_output=True,
        text=True,
    )
    assert server.requests[0].path == f"{server.url}/chat/completions"  # A proxy is given the whole address.
    assert result.stdout.strip() == REPLY
    assert "nclosed" not in result.stderr
    assert "destroyed" not in result.stderr
