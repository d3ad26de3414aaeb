"""A pasted or recorded request becomes a recipe that sends the same body, or lists each difference."""

import base64
import json

import pytest

from tests.support.attachments import PDF, PNG
from tests.support.server import Say
from tests.support.settings import save_endpoints
from workbench import Recipe, run, stream
from workbench.errors import RecipeError
from workbench.traffic.to_recipe import import_request

PNG_64, PDF_64 = (base64.b64encode(data).decode() for data in (PNG, PDF))
PNG_URL, PDF_URL = f"data:image/png;base64,{PNG_64}", f"data:application/pdf;base64,{PDF_64}"
ANSWER = '{"city": "Lima"}'
SCHEMA = {
    "type": "object",
    "properties": {
        "city": {"type": "string", "minLength": 1},
        "river": {"type": "string", "default": "none"},
    },
    "required": ["city"],
}
WEATHER = {
    "name": "weather",
    "description": "Today's.",
    "parameters": {"properties": {"url": {"type": "string"}}},
}
CALL = {"id": "c1", "type": "function", "function": {"name": "weather", "arguments": '{"city": "Lima"}'}}


def said(role, content, **more):
    return {"role": role, "content": content, **more}


def text(words, kind="text", **more):
    return {"type": kind, "text": words, **more}


def chat(*messages, **settings):
    return {"model": "gpt-6-luna", "messages": list(messages), **settings}


def claude(*messages, **settings):
    return chat(*messages, **settings) | {"model": "claude-x", "max_tokens": 300}


def responses(input, **settings):
    return {"model": "gpt-6-luna", "input": input, **settings}


ASK = said("user", "Name a city.")
REQUESTS = {
    "smallest": chat(ASK),
    "settings": chat(
        said("system", "\n  Answer in JSON, like {{ this }} or {% that %} {# or so #}.\r\nThanks.\n"),
        ASK,
        temperature=0.2,
        top_p=0.9,
        seed=7,
        stop=["END"],
        reasoning_effort="none",
        frequency_penalty=0.5,
        logit_bias={"50256": -100},
        logprobs=True,
        max_tokens=99,
        response_format={"type": "json_object"},
        metadata={"team": "search"},
    ),
    "schema-not-strict": chat(
        said("developer", "Be brief."),
        said("user", "one"),
        said("assistant", ANSWER),
        ASK,
        max_completion_tokens=50,
        stop="\n\n",
        stream=False,
        response_format={
            "type": "json_schema",
            "json_schema": {"name": "c", "strict": False, "schema": SCHEMA},
        },
    ),
    "examples-streamed": chat(
        said("system", "Keep {{ this }}."),
        *(said("user", "one"), said("assistant", ANSWER), ASK),
        stream=True,
        response_format={"type": "json_schema", "json_schema": {"name": "c", "schema": SCHEMA}},
    ),
    "conversation-ending-in-a-tool-result": chat(
        *(said("user", "Hello", name="ana"), said("assistant", "Hi!"), ASK),
        *(said("assistant", None, tool_calls=[CALL]), said("tool", "Sunny", tool_call_id="c1")),
        tools=[{"type": "function", "function": WEATHER}],
        tool_choice="auto",
        parallel_tool_calls=False,
    ),
    "forced-tool": chat(
        ASK,
        tools=[{"type": "function", "function": {"name": "city", "strict": True, "parameters": SCHEMA}}],
        tool_choice={"type": "function", "function": {"name": "city"}},
    ),
    "image-and-pdf": chat(
        said("system", [text("Read these.")]),
        said(
            "user",
            [
                text("Which city?"),
                {"type": "image_url", "image_url": {"url": PNG_URL, "detail": "low"}},
                {"type": "image_url", "image_url": {"url": "https://example.test/a.png"}},
                {"type": "file", "file": {"filename": "trip.pdf", "file_data": PDF_URL}},
            ],
        ),
    ),
    "image-alone": chat(said("user", [{"type": "image_url", "image_url": {"url": PNG_URL}}])),
    "gateway-model": chat(ASK, provider={"order": ["groq"]}) | {"model": "meta-llama/llama-4"},
    "responses-plain": responses("Name a city.", instructions="Be brief."),
    "responses-settings": responses(
        [
            said("developer", "Be brief."),
            said("assistant", [text("Hi!", "output_text", annotations=[])], type="message"),
            {"type": "function_call", "call_id": "c1", "name": "weather", "arguments": "{}"},
            {"type": "function_call_output", "call_id": "c1", "output": "Sunny"},
            said(
                "user",
                [
                    text("Where?", "input_text"),
                    {"type": "input_image", "image_url": PNG_URL, "detail": "auto"},
                    {"type": "input_file", "file_url": "https://example.test/trip"},
                ],
            ),
        ],
        reasoning={"effort": "low", "summary": "auto"},
        text={"format": {"type": "json_schema", "name": "c", "schema": SCHEMA}, "verbosity": "low"},
        tools=[{"type": "function", **WEATHER}, {"type": "web_search"}],
        max_output_tokens=500,
        store=True,
    ),
    "anthropic-plain": claude(ASK, said("assistant", "{"), temperature=0),
    "anthropic-schema": claude(
        said(
            "user",
            [
                {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": PNG_64}},
                {
                    "type": "document",
                    "source": {"type": "base64", "media_type": "application/pdf", "data": PDF_64},
                    "title": "Trip",
                },
                text("Which city?"),
            ],
        ),
        system=[text("Be brief.", cache_control={"type": "ephemeral"})],
        output_config={"effort": "high", "format": {"type": "json_schema", "schema": SCHEMA}},
        thinking={"type": "adaptive"},
        stop_sequences=["END"],
        top_k=5,
    ),
    "anthropic-tools": claude(
        ASK,
        said(
            "assistant", [text("Looking."), {"type": "tool_use", "id": "t", "name": "w", "input": {"a": 1}}]
        ),
        said(
            "user",
            [{"type": "tool_result", "tool_use_id": "t", "content": "?", "is_error": True}, text("Go on.")],
        ),
        system="Be brief.",
        tools=[{"name": "city", "input_schema": SCHEMA}, {"name": "w", "input_schema": {"type": "object"}}],
        tool_choice={"type": "tool", "name": "city", "disable_parallel_tool_use": True},
        stream=True,
    ),
}


@pytest.fixture(autouse=True)
def _every_provider_is_the_scripted_server(server):
    save_endpoints([{"name": name, "base_url": server.url} for name in ("openai", "anthropic", "openrouter")])
    server.default = ANSWER


@pytest.mark.parametrize("name", REQUESTS)
def test_paste_then_send_gives_the_server_an_equal_body(server, name):
    imported = import_request(json.dumps(REQUESTS[name]))
    # Watched, as in the app: a short request that nobody watches is not streamed.
    *_, done = stream(Recipe.from_yaml(imported.recipe.to_yaml()), imported.row)
    assert (server.requests, imported.differences, done.run.outcome) == ([REQUESTS[name]], (), "valid")
    paths = {"responses": "/v1/responses", "anthropic": "/v1/messages"}
    assert server.requests[0].path == paths.get(name.split("-")[0], "/v1/chat/completions")


def test_the_request_is_spread_over_the_recipes_own_settings():
    recipe = import_request(REQUESTS["settings"]).recipe
    assert (recipe.model.top_p, recipe.model.seed, recipe.model.reasoning_effort) == (0.9, 7, "none")
    assert recipe.model.extra_body.keys() == {"frequency_penalty", "logit_bias", "logprobs", "metadata"}
    recipe = import_request(REQUESTS["examples-streamed"]).recipe
    assert (recipe.prompt.examples[0].input, recipe.prompt.turns) == ("one", ())
    assert (recipe.inputs, recipe.json_schema) == (({"input": "Name a city."},), SCHEMA)


@pytest.mark.parametrize("name", ["schema-not-strict", "responses-settings", "anthropic-schema"])
def test_edits_to_an_imported_recipe_reach_the_server(server, name):
    imported = import_request(REQUESTS[name])
    edits = {"prompt.instructions": "Be kind.", "model.max_tokens": 12345, "schema.title": "Town"}
    run(imported.recipe.edit(edits), imported.row | {"input": "Name a town."})
    sent = json.dumps(server.requests[0])
    assert all(word in sent for word in ("Be kind.", "12345", "Town", "Name a town."))
    assert "Be brief." not in sent


def test_a_recipe_from_one_api_can_go_to_another_provider(server):
    imported = import_request(REQUESTS["anthropic-tools"])
    result = run(imported.recipe, imported.row, model="openai/m")
    sent = server.requests[0]
    assert [message["role"] for message in sent["messages"]] == [
        "system",
        "user",
        "assistant",
        "tool",
        "user",
    ]
    assert (sent.path, result.value) == ("/v1/chat/completions", {"city": "Lima"})
    assert "extra_body was left out" in result.attempts[0].reply.notes[0]


def test_a_tool_that_is_only_offered_is_not_taken_for_the_answer(server):
    imported = import_request(chat(ASK, tools=[{"type": "function", "function": WEATHER}]))
    assert (imported.recipe.model.mode, imported.recipe.json_schema) == ("text", None)
    server.say(Say(lookups=[("weather", {})]))
    assert "called weather" in run(imported.recipe, imported.row).attempts[0].reply.notes[0]


@pytest.mark.parametrize(
    ("body", "differences"),
    [
        (chat(ASK, stop=None), ["stop is null, and is left out."]),
        (responses([{"type": "reasoning", "summary": []}, ASK]), ["input[0] (reasoning) is left out."]),
        (
            chat(ASK, api_key="sk-secret-123456", litellm={"api_base": "http://secret.test"}),
            [
                f"{key} is left out, because a recipe cannot hold an address or key."
                for key in ("api_key", "litellm")
            ],
        ),
        (
            responses("Hi", tools=[{"type": "mcp", "server_url": "https://secret.test"}]),
            ["tools[0] is left out, because a recipe cannot hold an address or key."],
        ),
        (
            chat(ASK, response_format={"type": "json_object"}),
            ['messages[0] is added: {"role": "system", "content": "Reply in JSON."}.'],
        ),
    ],
)
def test_each_difference_is_listed_and_no_secret_is_kept(body, differences):
    imported = import_request(body)
    assert list(imported.differences) == differences
    assert "secret" not in imported.recipe.to_yaml()


def test_a_curl_command_names_the_endpoint_but_leaves_no_key():
    body = json.dumps(chat(said("user", "It's"))).replace("'", "'\\''")
    command = "curl https://api.groq.com/openai/v1/chat/completions \\\n -H 'Authorization: Bearer sk-secret'"
    imported = import_request(f"{command} \\\n -d '{body}'")
    assert (imported.recipe.model.name, imported.row) == ("groq/gpt-6-luna", {"input": "It's"})
    assert "secret" not in imported.recipe.to_yaml()


@pytest.mark.parametrize("pasted", ["hello", '{"messages": [1]}', '{"messages": null}', '{"messages": []}'])
def test_what_is_not_a_request_is_refused(pasted):
    with pytest.raises(RecipeError, match="request"):
        import_request(pasted)
