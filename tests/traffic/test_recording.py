"""What the proxy makes of a call: its task, its verdict, and what is taken out of it."""

import gzip
import json
import stat
from base64 import b64encode
from urllib.parse import quote

import httpx2
import pytest

from tests.support.proxy import KEY, ask, request_body
from tests.support.runs import GOOD, SCHEMA
from tests.support.server import Raw, Say, Stream
from workbench import History, WorkbenchError, replay
from workbench.core.values import dump
from workbench.endpoints.resolve import find_endpoint
from workbench.paths import home
from workbench.running.connection import Connection
from workbench.traffic.capture import Capture
from workbench.traffic.checking import Checker
from workbench.traffic.recorder import recorded_run
from workbench.traffic.tasks import find_tasks, with_requests
from workbench.traffic.to_dataset import recipe_of_calls, save_test_set
from workbench.traffic.to_recipe import import_request, restore_run

ORDER = {"type": "object", "properties": {"item": {"type": "string"}, "quantity": {"type": "integer"}}}
REVIEW = {"type": "object", "properties": {"sentiment": {"enum": ["good", "bad"]}}}
HELPFUL = "You are a helpful assistant designed to output JSON."
PATHS = {"chat": "/chat/completions", "responses": "/responses", "anthropic": "/messages"}


def post(proxy, text="Hello", system="Be brief.", headers=None, **fields):
    messages = [{"role": "system", "content": system}, {"role": "user", "content": text}]
    body = {"model": "m", "messages": messages} | fields
    return httpx2.post(f"{proxy.url}/chat/completions", json=body, headers=headers)


def tools(**schemas):
    return [{"type": "function", "function": {"name": n, "parameters": each}} for n, each in schemas.items()]


def named(name, schema):
    return {"type": "json_schema", "json_schema": {"name": name, "schema": schema}}


def names(proxy):
    return [run.recipe.name for run in proxy.runs()]


def test_two_agents_with_the_default_tool_name_are_two_tasks(server, start_proxy):
    proxy = start_proxy()
    server.default = Say(lookups=[("final_result", "{}")])
    for schema in (ORDER, REVIEW, ORDER):
        post(proxy, tools=tools(final_result=schema), tool_choice="required")
    assert names(proxy) == ["item, quantity", "sentiment", "item, quantity"]
    assert [task.schema for task in find_tasks(with_requests(proxy.history, {}))] == [ORDER, REVIEW]


def test_schemas_that_share_a_name_keep_their_own_names_after_a_restart(server, start_proxy):
    first = start_proxy()
    for schema in (ORDER, REVIEW):
        post(first, response_format=named("shop", schema))
    first.stop()
    second = start_proxy()
    for schema in (REVIEW, ORDER):
        post(second, response_format=named("shop", schema))
    assert names(second) == ["shop", "sentiment", "sentiment", "shop"]


def test_choices_that_vary_between_calls_make_no_new_task(server, start_proxy):
    proxy = start_proxy()
    for choices in (["a", "b"], ["c"]):
        post(proxy, response_format=named("pick", {"properties": {"id": {"enum": choices}}}))
    assert names(proxy) == ["pick", "pick"]


def test_json_mode_tasks_differ_by_their_work_and_not_by_the_time(server, start_proxy):
    proxy, json_mode = start_proxy(), {"response_format": {"type": "json_object"}}
    server.say('{"item": 1}', '{"stars": 2}', '{"item": 3}', '{"city": 1}', "No JSON.", '{"city": 2}')
    for work in ("Read the order.", "Read the review.", "Read the order."):
        post(proxy, system=f"{HELPFUL} {work}", **json_mode)
    for time in ("Monday 3 May, 09:15", "Tuesday 14 June, 23:59", "Friday 1 July, 7:00"):
        post(proxy, system=f"It is {time}. Name the city as JSON.", **json_mode)
    found = names(proxy)
    assert [found.index(name) for name in found] == [0, 1, 0, 3, 3, 3]


def test_the_stored_recipe_has_the_applications_settings(server, start_proxy):
    proxy = start_proxy()
    post(proxy, response_format=named("shop", ORDER), temperature=0, max_completion_tokens=2000)
    model = proxy.runs()[0].recipe.model
    assert (model.name, model.temperature, model.max_tokens) == ("m", 0, 2000)


@pytest.mark.parametrize("header", ["Idempotency-Key", "X-Order-Key", "X-Author", "X-Portkey-Trace-Id"])
def test_an_identifier_is_not_taken_for_a_key(server, start_proxy, header):
    proxy, order = start_proxy(), "ORD-2026-000123"
    server.say(dump({"id": order}))
    schema = {"properties": {"id": {"pattern": "^ORD-"}, "password": {"type": "string"}}}
    fields = {
        "response_format": named("order", schema),
        "prompt_cache_key": order,
        "metadata": {"key": order, "page": f"https://shop.example/?key={order}"},
    }
    post(proxy, f"Where is {order}?", headers={header: order, "Cookie": f"order={order}"}, **fields)
    [run] = proxy.runs()
    assert (run.outcome, run.input) == ("valid", {"input": f"Where is {order}?"})
    assert run.call.body == server.requests[0]


SECRET = "wJalr0XUtnFEMI/K7MDENG+bPxRfiCYEXAMPLEKEY"


@pytest.mark.parametrize(
    "given",
    [
        {"api_key": SECRET},
        {"extra_body": {"apiKey": SECRET}},
        {"aws_secret_access_key": SECRET},
        {"extra_headers": {"Helicone-Auth": f"Bearer {SECRET}"}},
        {"data_sources": [{"authentication": {"key": SECRET}}]},
        {"mcp_servers": [{"url": f"https://mcp.example/sse?api_key={quote(SECRET, safe='')}"}]},
        {"extra_headers": {"Authorization": f"Basic {b64encode(f'ada:{SECRET}'.encode()).decode()}"}},
        {"headers": {"X-Goog-Api-Key": SECRET}},
        {"headers": {"Cookie": f"session={SECRET}; theme=dark"}},
    ],
    ids=lambda given: dump(given)[2:30],
)
def test_a_key_is_removed_in_every_spelling(server, start_proxy, given):
    proxy, escaped = start_proxy(), SECRET.replace("/", "\\/")
    server.say(f'{{"note": "{escaped}"}}')
    post(proxy, f"{SECRET} and {escaped}", response_format={"type": "json_object"}, **given)
    [run] = proxy.runs()
    assert run.input == {"input": "[key removed] and [key removed]"}
    assert run.value == {"note": "[key removed]"}
    assert "EXAMPLEKEY" not in dump(run.to_dict())


def completion(*tokens):
    logprobs = {"content": [{"token": token, "logprob": -0.5} for token in tokens]}
    choice = {"message": {"content": "".join(tokens)}, "finish_reason": "stop", "logprobs": logprobs}
    return Raw({"choices": [choice]})


def test_logprobs_are_recorded_unless_they_spell_a_key(server, start_proxy):
    proxy = start_proxy()
    server.say(completion(GOOD[:5], GOOD[5:]), completion('{"note": "', KEY[:9], KEY[9:], '"}'))
    ask("chat", proxy.url, logprobs=True)
    ask("chat", proxy.url, logprobs=True)
    plain, with_key = (run.last_reply.logprobs for run in proxy.runs())
    assert (plain, with_key) == (((GOOD[:5].encode(), -0.5), (GOOD[5:].encode(), -0.5)), ())


def test_the_data_folder_and_the_history_are_their_owners_alone(server, start_proxy, tmp_path):
    proxy = start_proxy()
    post(proxy)
    elsewhere = History(tmp_path / "shared" / "runs.sqlite")
    elsewhere.add(*proxy.runs())
    paths = [home(), *home().glob("history.sqlite*"), *elsewhere.path.parent.iterdir()]
    assert len(paths) >= 3
    assert [path.name for path in paths if stat.S_IMODE(path.stat().st_mode) & 0o077] == []


@pytest.mark.parametrize(
    "reply",
    [Say(lookups=[("refund", "{}")]), Say(lookups=[("grade", GOOD), ("refund", "{}")]), "I cannot.", GOOD],
    ids=["unknown", "unknown-beside-good", "prose", "json-as-text"],
)
def test_a_reply_that_calls_no_offered_tool_fails(server, start_proxy, reply):
    proxy = start_proxy()
    server.say(reply)
    post(proxy, tools=tools(grade=SCHEMA, order=ORDER), tool_choice="required")
    assert [run.outcome for run in proxy.runs()] == ["failed"]
    assert replay(proxy.history).rejected == 1


def test_a_function_in_a_namespace_is_checked(server, start_proxy):
    proxy = start_proxy()
    call = {"type": "function_call", "call_id": "1", "name": "order", "arguments": '{"quantity": "many"}'}
    server.say(Raw({"status": "completed", "output": [call]}))
    function = {"type": "function", "name": "order", "parameters": ORDER}
    body = request_body("responses", None) | {"tools": [{"type": "namespace", "tools": [function]}]}
    httpx2.post(f"{proxy.url}/responses", json=body)
    assert proxy.runs()[0].outcome == "failed"


@pytest.mark.parametrize(
    ("api", "response"),
    [
        ("responses", {"status": "completed", "output": [{"type": "custom_tool_call", "input": "ls"}]}),
        ("responses", {"status": "completed", "output": [{"type": "mcp_approval_request"}]}),
        ("responses", {"status": "queued", "output": []}),
        ("anthropic", {"content": [{"type": "server_tool_use"}], "stop_reason": "pause_turn"}),
    ],
)
def test_an_unfinished_turn_is_no_failure(server, start_proxy, api, response):
    proxy = start_proxy(repair=True)
    server.say(Raw(response))
    relayed = httpx2.post(proxy.url + PATHS[api], json=request_body(api))
    assert (relayed.json(), relayed.headers["x-workbench-outcome"]) == (response, "unchecked")
    assert proxy.runs()[0].outcome == "unchecked"
    envelope = {"object": "response"} if api == "responses" else {"type": "message", "role": "assistant"}
    assert replay([response | envelope, {"choices": [{"message": {"content": GOOD}}]}]).rejected == 0


@pytest.mark.parametrize(("text", "outcome"), [('{"city": "Ely"', "error"), ('{"city": "{Ely"}', "valid")])
def test_a_stream_with_no_finish_reason_is_never_closed(server, start_proxy, text, outcome):
    proxy = start_proxy(repair=True)
    server.say(Stream([{"choices": [{"index": 0, "delta": {"content": text}}]}, "[DONE]"]))
    relayed = post(proxy, response_format={"type": "json_object"}, stream=True)
    assert json.dumps(text) in relayed.text
    assert proxy.runs()[0].outcome == outcome


def test_a_repair_keeps_every_digit(server, start_proxy):
    proxy = start_proxy(repair=True)
    server.say('{"rate": -0.123456789012345678, "near": 0.123456789012345679, "plain": 1.5,}')
    relayed = post(proxy, response_format={"type": "json_object"}).json()["choices"][0]["message"]["content"]
    assert relayed == '{"rate": -0.123456789012345678, "near": 0.123456789012345679, "plain": 1.5}'


def test_a_compression_that_was_not_asked_for_keeps_its_header(server, start_proxy):
    proxy = start_proxy(repair=True)
    server.say(Raw(b"\x0b\x01\x80{}\x03", headers={"Content-Encoding": "br"}))
    with httpx2.stream("POST", f"{proxy.url}/chat/completions", json=request_body("chat")) as response:
        assert response.headers["content-encoding"] == "br"
        assert b"".join(response.iter_raw()) == b"\x0b\x01\x80{}\x03"
    assert proxy.runs()[0].outcome == "unchecked"


def test_only_a_call_that_is_recorded_gets_a_run_id(server, start_proxy):
    proxy, body = start_proxy(), gzip.compress(dump(request_body("chat")).encode())
    server.default = Raw({})
    response = httpx2.post(
        f"{proxy.url}/chat/completions", content=body, headers={"Content-Encoding": "gzip"}
    )
    assert ("x-workbench-run" in response.headers, proxy.runs()) == (False, [])


def test_a_websocket_is_refused_with_the_reason(server, start_proxy):
    upgrade = {"Connection": "Upgrade", "Upgrade": "websocket"}
    response = httpx2.get(f"{start_proxy().url}/responses", headers=upgrade)
    assert (response.status_code, server.requests) == (501, [])
    assert "WebSockets are not relayed" in response.text


@pytest.mark.parametrize("model", ["small", "openai/gpt-oss-20b"])
def test_no_recipe_made_from_a_call_to_ones_own_server_goes_to_another(server, start_proxy, tmp_path, model):
    proxy = start_proxy()
    post(proxy, model=model, response_format=named("shop", ORDER), temperature=0.2, frequency_penalty=1)
    [run], [task] = proxy.runs(), find_tasks(with_requests(proxy.history, {}))
    test_set, exported = (
        save_test_set(task.replies, tmp_path).recipe,
        recipe_of_calls(task.replies, run.recipe),
    )
    assert (exported, test_set.inputs) == (test_set, ())
    assert (exported.model.temperature, exported.model.extra_body) == (0.2, {"frequency_penalty": 1})
    pasted = import_request(f"curl {server.url}/chat/completions -d '{dump(run.call.body)}'").recipe
    for recipe in (run.recipe, restore_run(run).recipe, test_set, pasted):
        assert recipe.model.name == model
        with pytest.raises(WorkbenchError, match="base URL"):
            Connection().check([recipe])


@pytest.mark.parametrize(
    ("key", "said", "stored"),
    [
        ("sk-1234", "Try sk-1234, not task-1234 or sk-12345.", "Try *, not task-1234 or sk-12345."),
        ("hunter2", "Line\nhunter2 ?k%3Dhunter2", "Line\n* ?k%3D*"),
        ("swordfish", "swordfish!", "*!"),
        ("20481024", "Use 20481024 for order 120481024.", "Use * for order 120481024."),
        ("user", "Each user knows that the key is user.", "Each user knows that the key is *."),
        ("1234", "Pay 1234. Password: 1234", "Pay 1234. Password: *"),
        ("not-needed", "A receipt is not-needed.", "A receipt is not-needed."),
    ],
)
def test_a_short_key_is_removed_and_what_only_resembles_it_stays(server, start_proxy, key, said, stored):
    proxy, stored = start_proxy(), stored.replace("*", "[key removed]")
    server.say(dump({"note": said}))
    post(proxy, said, response_format={"type": "json_object"}, api_key=key)
    [run] = proxy.runs()
    assert (run.input, run.value) == ({"input": stored}, {"note": stored})


def test_a_key_of_digits_is_removed_where_it_is_a_number(server, start_proxy):
    proxy = start_proxy()
    post(proxy, "Hello.", api_key="20481024", seed=7, metadata={"pin": 20481024})
    body = proxy.runs()[0].call.body
    assert (body["metadata"], body["seed"]) == ({"pin": "[key removed]"}, 7)


def test_a_key_that_spans_two_events_of_reasoning_is_removed(server):
    deltas = [{"reasoning_content": KEY[:9]}, {"reasoning_content": KEY[9:]}, {"content": "Done."}]
    events = "".join(f"data: {dump({'choices': [{'index': 0, 'delta': each}]})}\n\n" for each in deltas)
    capture = Capture(api="chat", request=b'{"messages": []}', secrets=(KEY,), status=200, is_stream=True)
    capture.add(f"{events}data: [DONE]\n\n".encode())
    run = recorded_run(capture, Checker(), find_endpoint(None, server.url))
    assert run.last_reply.reasoning == "[key removed]"
