"""Finish reasons, thinking, waits, refused settings and logprobs, as each provider states them."""

import json

import pytest

from tests.support.asking import ask
from tests.support.runs import FALLBACK, GOOD, TOO_HIGH, runs_of, send, small_experiment, small_recipe
from tests.support.server import Fail, Raw, Say, Stream, chunk
from workbench import History, Pipeline, run
from workbench.core.messages import ContextOverflowError, EndpointError

ATLAS = [{"name": "atlas", "description": "Facts.", "table": {"PE": "Lima"}}]
LOOK_UP = (("atlas", {"key": "PE"}),)


@pytest.mark.parametrize(
    "reason",
    ["content_filter: RECITATION", "CONTINUATION", "MODEL_ARMOR", "MALFORMED_RESPONSE", "OTHER", "new_word"],
)
def test_only_a_reply_that_the_provider_calls_complete_is_closed(server, reason):
    assert Pipeline().repair('{"items":["one","two"]', finish_reason="STOP").ok
    assert not Pipeline().repair('{"items":["one","two"]', finish_reason=reason).ok
    result = send(server, Say(GOOD[:-1], reason), recipe=small_recipe(retry__attempts=1))
    assert result.outcome == "failed"


@pytest.mark.parametrize("reason", ["schema_enforcement_failed", "refusal"])
def test_nothing_is_used_from_a_reply_that_the_provider_withdrew(server, point, reason):
    called = []

    def atlas(key: str):
        """Facts."""
        called.append(key)

    server.say(Say(GOOD, reason, lookups=LOOK_UP))
    recipe = small_recipe(model__name=point("anthropic-messages"), retry__attempts=1)
    assert (run(recipe, "I go.", tools=[atlas]).outcome, called) == ("failed", [])


def test_anthropics_reason_for_a_refusal_is_given(server, point):
    server.say(
        Raw({"content": [], "stop_reason": "refusal", "stop_details": {"category": "reasoning_extraction"}})
    )
    assert (
        "asks for the model's reasoning"
        in run(small_recipe(model__name=point("anthropic-messages")), "x").note
    )


def test_a_filtered_prompt_is_a_failure_with_a_fallback(server):
    refusal = Fail(400, "The response was filtered.", {"code": "content_filter"})
    result = send(server, refusal, recipe=small_recipe(fallback=FALLBACK))
    assert (result.outcome, result.requests, result.note) == (
        "fallback",
        1,
        "A content filter stopped the reply.",
    )


def thinks_for(tokens):
    def answer(body):
        if body["max_tokens"] > tokens:
            return GOOD
        spent = body["max_tokens"]
        usage = {
            "input_tokens": 9,
            "output_tokens": spent,
            "output_tokens_details": {"thinking_tokens": spent},
        }
        content = [{"type": "thinking", "thinking": "", "signature": "signed"}]
        return Raw({"content": content, "stop_reason": "max_tokens", "usage": usage})

    return answer


@pytest.mark.parametrize(
    ("own_limit", "needed", "limits"),
    [(None, 20_000, [32_000]), (None, 40_000, [32_000, 64_000]), (160, 5000, [160, 8192])],
)
def test_hidden_thinking_gets_room(server, point, own_limit, needed, limits):
    point("anthropic-messages")
    server.default = thinks_for(needed)
    recipe = small_recipe(model__name="anthropic-messages/claude-sonnet-5-6", model__max_tokens=own_limit)
    assert run(recipe, "I go.").value == json.loads(GOOD)
    assert [body["max_tokens"] for body in server.requests] == limits


def test_hidden_thinking_that_uses_up_every_limit_is_named(server, point):
    server.default = thinks_for(10**6)
    result = run(small_recipe(model__name=point("anthropic-messages")), "I go.")
    assert "reasoning used up the token limit" in result.note
    assert result.exchanges[0].reply.reasoning_tokens == 4096


def test_thinking_goes_back_only_with_the_tools_that_it_was_made_with(server, point):
    server.say(Say(lookups=LOOK_UP, reasoning="Hm."), TOO_HIGH, '{"score": 3}')
    model = point("anthropic-messages")
    recipe = small_recipe(model__name=model, model__mode="tool", retry__mode="fields", tools=ATLAS)
    assert run(recipe, "I go.").outcome == "retried"
    assert ["signed" in json.dumps(body) for body in server.requests] == [False, True, False]


def test_thinking_is_left_out_once_the_tools_are_taken_away(server, point):
    server.default = lambda body: Say(lookups=LOOK_UP, reasoning="Hm.") if "tools" in body else GOOD
    assert run(small_recipe(model__name=point("anthropic-messages"), tools=ATLAS), "I go.").outcome == "valid"
    assert ["signed" in json.dumps(body) for body in server.requests[-2:]] == [True, False]


@pytest.mark.parametrize("reasoning", ["Hm.", ""])
def test_deepseek_gets_its_reasoning_back(server, point, reasoning):
    server.say(Say(lookups=LOOK_UP, reasoning=reasoning), GOOD)
    thinking = {"thinking": {"type": "enabled"}}
    run(small_recipe(model__name=point("deepseek"), model__extra_body=thinking, tools=ATLAS), "I go.")
    assert server.requests[1]["messages"][-2]["reasoning_content"] == reasoning


def test_openai_gets_its_encrypted_reasoning_back(server, point):
    thought = {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "sealed"}
    call = {"type": "function_call", "call_id": "c", "name": "atlas", "arguments": '{"key": "PE"}'}
    server.say(Raw({"status": "completed", "output": [thought, call]}), GOOD)
    run(small_recipe(model__name=point("openai-responses"), tools=ATLAS), "I go.")
    assert server.requests[0]["include"] == ["reasoning.encrypted_content"]
    assert server.requests[1]["input"][-3:-1] == [thought, call]


def test_deepseek_enforces_a_schema_on_its_responses_api(server, point):
    ask(point("deepseek"), mode="strict", api="responses")
    assert (server.requests[0].path, server.requests[0]["text"]["format"]["strict"]) == (
        "/v1/responses",
        True,
    )


@pytest.mark.parametrize(
    "error",
    [
        {"message": "Quota exceeded. Please retry in 37.0s."},
        {"message": "Rate limit reached on tokens per day (TPD). Please try again in 0m37s. Need more?"},
        {"message": "Rate limit reached on tokens per min (TPM). Please try again in 37000ms."},
        {"message": "Quota exceeded.", "details": [{"@type": "google.rpc.RetryInfo", "retryDelay": "37s"}]},
    ],
)
def test_a_wait_stated_in_the_body_is_kept(server, waits, error):
    assert send(server, Raw([{"error": {"code": 429, **error}}], status=429), GOOD).outcome == "valid"
    assert waits == [37]


@pytest.mark.parametrize(
    "failure",
    [
        Fail(429, "Monthly cap.", {"details": {"error_code": "enforced_spend_limit_reached"}}),
        Fail(400, "You have reached your specified workspace API usage limits."),
        Fail(429, "Over the limit.", {"code": "organization_usage_limit_exceeded"}),
        Fail(429, "Over the limit.", {"code": "api_key_spend_limit_exceeded"}),
        Fail(429, "Your account is not active.", {"code": "billing_not_active"}),
        Fail(400, "Blocked.", {"code": "blocked_api_access"}),
        Fail(429, "Your project has exceeded its monthly spending cap. Please go to AI Studio."),
        Fail(429, "Your prepayment credits are depleted."),
        Fail(403, "Key limit exceeded (total limit)."),
        Fail(429, "Rate limit exceeded: free-models-per-day. Add 10 credits."),
        Raw('"Your team has either used all available credits or reached its limit."', status=429),
        Fail(
            429, "Quota exceeded.", {"details": [{"violations": [{"quotaId": "RequestsPerDayPerProject"}]}]}
        ),
    ],
)
def test_a_spending_limit_stops_the_batch(server, ask, failure):
    server.default = failure
    with pytest.raises(EndpointError, match="no credit or quota") as raised:
        ask()
    assert (raised.value.lasting, len(server.requests)) == (True, 1)


@pytest.mark.parametrize("status", [429, 413])
def test_a_request_over_the_tokens_of_a_minute_is_not_sent_again_and_stops_no_other(server, ask, status):
    message = "Request too large for m in organization o on tokens per min (TPM): Limit 6000, Requested 6294."
    server.default = Fail(status, message, {"code": "rate_limit_exceeded"})
    with pytest.raises(ContextOverflowError, match="fewer tokens a minute"):
        ask()
    assert len(server.requests) == 1


@pytest.mark.parametrize(("last", "outcome"), [(GOOD, "retried"), (Say(GOOD[:9], "length"), "failed")])
def test_a_raised_limit_that_the_model_refuses_goes_back_to_the_recipes(server, last, outcome):
    refusal = Fail(400, "max_tokens is too large: 32000. This model supports at most 16384 tokens.")
    result = send(
        server, Say(GOOD[:9], "length"), refusal, last, recipe=small_recipe(model__max_tokens=16_000)
    )
    assert (result.outcome, result.requests) == (outcome, 3)
    assert [request["max_tokens"] for request in server.requests] == [16_000, 32_000, 16_000]


@pytest.mark.parametrize(
    "failure",
    [
        Fail(400, "Content Exists Risk"),
        Fail(400, "Output blocked by content filtering policy"),
        Fail(400, "Invalid prompt: your prompt was flagged as potentially violating our usage policy."),
        Fail(403, 'm requires moderation. Your input was flagged for "violence".'),
    ],
)
def test_any_providers_filter_gives_the_fallback(server, failure):
    result = send(server, failure, recipe=small_recipe(fallback=FALLBACK))
    assert (result.outcome, result.error, result.requests) == ("fallback", None, 1)


@pytest.mark.parametrize(
    "message",
    [
        "input length and `max_tokens` exceed context limit: 199000 + 32000 > 200000",
        "This model's maximum prompt length is 131072 but the request contains 140000 tokens.",
        "However, the model is loaded with context length of only 4096 tokens",
    ],
)
def test_any_providers_overflow_names_the_remedy(server, message):
    assert "split" in send(server, Fail(400, message)).error


def test_a_flex_tier_without_capacity_is_asked_again(server):
    assert send(server, Fail(498), GOOD).outcome == "valid"


def test_the_request_budget_covers_a_resend_without_a_refused_setting(server):
    server.say(Fail(400, "Unsupported parameter: 'temperature'."), GOOD)
    result = send(server, recipe=small_recipe(model__temperature=0.5, retry__request_budget=1))
    assert (result.outcome, len(server.requests)) == ("error", 1)
    assert "budget" in result.error
    assert "temperature" in result.error


@pytest.mark.parametrize(("status", "advice", "requests"), [(503, "false", 1), (400, "true", 2)])
def test_the_servers_advice_on_resending_is_followed(server, status, advice, requests):
    send(server, Fail(status, headers={"x-should-retry": advice}), GOOD)
    assert len(server.requests) == requests


ONLY_ONE = "`temperature` may only be set to 1 when thinking is enabled or in adaptive mode."
NOT_BOTH = "`temperature` and `top_p` cannot both be specified for this model. Please use only one."


@pytest.mark.parametrize(
    ("endpoint", "settings", "message", "dropped"),
    [
        (
            "openai",
            {"stop": "END"},
            "Unsupported parameter: 'stop' is not supported with this model.",
            "stop",
        ),
        (
            "vllm",
            {"temperature": 0.2},
            "invalid temperature: only 1 is allowed for this model",
            "temperature",
        ),
        *(
            ("openrouter", {"reasoning_effort": "none"}, message, "reasoning_effort")
            for message in (
                "Model m does not support parameter reasoningEffort.",
                '"m" does not support thinking',
                "Budget 0 is invalid. This model only works in thinking mode.",
                "Reasoning is mandatory for this endpoint and cannot be disabled.",
            )
        ),
        ("openai", {"logprobs": True}, "Unsupported parameter: 'logprobs'.", "logprobs"),
        (
            "openai",
            {"reasoning_effort": "none"},
            "Unsupported value: 'reasoning_effort' does not support 'none'.",
            "reasoning_effort",
        ),
        ("anthropic-messages", {"top_p": 0.9}, "`top_p` is deprecated for this model.", "top_p"),
        ("anthropic-messages", {"temperature": 0}, ONLY_ONE, "temperature"),
        ("anthropic-messages", {"temperature": 0, "top_p": 0.9}, NOT_BOTH, "top_p"),
        (
            "anthropic-messages",
            {"reasoning_effort": "none"},
            '"thinking.type.disabled" is not supported.',
            "thinking",
        ),
        (
            "anthropic-messages",
            {"mode": "tool"},
            "Thinking may not be enabled when tool_choice forces tool use.",
            "tool_choice",
        ),
    ],
)
def test_a_refused_setting_is_left_out_with_a_note(server, point, endpoint, settings, message, dropped):
    server.say(Fail(400, message))
    reply = ask(point(endpoint), max_tokens=9, **settings)
    first, second = server.requests
    assert first.keys() - second.keys() == {dropped}
    assert any("left out" in note or "cannot force" in note for note in reply.notes)


def test_a_misspelt_effort_is_not_left_out(server, ask):
    server.say(Fail(400, "Unsupported value: 'reasoning_effort' does not support 'hgih'."))
    with pytest.raises(EndpointError, match="hgih"):
        ask(reasoning_effort="hgih")


def test_inputs_that_overflow_the_context_do_not_stop_the_others(server):
    server.say(*[Fail(400, "prompt is too long: 250000 tokens > 200000 maximum")] * 10)
    server.default = GOOD
    runs = runs_of(small_experiment(rows=24), base_url=server.url)
    errors = [each.error for each in runs if each.outcome == "error"]
    assert (len(runs), len(errors)) == (24, 10)
    assert "Send a shorter input" in errors[0]


PIECES = [b'{"score": ', b"21", b', "note": "', b"\xec\xa2", b"\x8b", '아요"}'.encode()]
LOGPROBS = [
    {"token": piece.decode(errors="replace"), "bytes": list(piece), "logprob": -number / 4}
    for number, piece in enumerate(PIECES)
]
RESPONSE = {
    "status": "completed",
    "output": [{"type": "message", "content": [{"type": "output_text", "text": GOOD, "logprobs": LOGPROBS}]}],
}


def with_logprobs(event, entries):
    return {"choices": [event["choices"][0] | {"logprobs": {"content": entries}}]}


@pytest.mark.parametrize(
    ("api", "answer"),
    [
        (
            "chat",
            Raw(
                with_logprobs(
                    {"choices": [{"message": {"content": GOOD}, "finish_reason": "stop"}]}, LOGPROBS
                )
            ),
        ),
        (
            "chat",
            Stream(
                [
                    with_logprobs(chunk(content=GOOD[:12]), LOGPROBS[:2]),
                    with_logprobs(chunk("stop", content=GOOD[12:]), LOGPROBS[2:]),
                    "[DONE]",
                ]
            ),
        ),
        ("responses", Raw(RESPONSE)),
        (
            "responses",
            Stream(
                [
                    {
                        "type": "response.output_text.delta",
                        "delta": GOOD,
                        "logprobs": [{"token": GOOD, "logprob": -1}],
                    },
                    {"type": "response.completed", "response": RESPONSE},
                ]
            ),
        ),
    ],
    ids=["chat", "chat-streamed", "responses", "responses-streamed"],
)
def test_logprobs_are_asked_for_and_stored(server, api, answer):
    history = History()
    result = send(server, answer, recipe=small_recipe(model__logprobs=True, model__api=api), history=history)
    asked = {"chat": ("logprobs", True), "responses": ("include", ["message.output_text.logprobs"])}[api]
    assert asked in server.requests[0].items()
    tokens = history.get(result.id).exchanges[0].reply.logprobs
    assert tokens == tuple((piece, -number / 4) for number, piece in enumerate(PIECES))


class Ollama:
    """Counts a word as a token, and drops the oldest messages and then words, as Ollama does."""

    def __init__(self, *, has_own_api=True):
        self.has_own_api = has_own_api

    def __call__(self, body):
        if body.path.startswith("/api/") and not self.has_own_api:
            return Fail(404)
        if body.path == "/api/ps":
            return Raw({"models": [{"name": "m:latest", "context_length": 4096}]})
        sizes = [len(message["content"].split()) for message in body["messages"]]
        if body.path == "/api/chat":
            refusal = Raw({"error": "the input length exceeds the context length"}, status=400)
            return refusal if sum(sizes) > 4096 else Raw({"prompt_eval_count": sum(sizes)})
        while sum(sizes) > 4096 and len(sizes) > 1:
            sizes.pop(0)
        choice = {"message": {"content": "1"}, "finish_reason": "stop"}
        usage = {"prompt_tokens": min(sum(sizes), 4096), "completion_tokens": 20}
        return Raw({"system_fingerprint": "fp_ollama", "choices": [choice], "usage": usage})


@pytest.mark.parametrize("has_own_api", [True, False])
@pytest.mark.parametrize(("sizes", "fits"), [([6000], False), ([6000, 5, 5], False), ([3000, 5, 5], True)])
def test_an_answer_to_a_prompt_that_ollama_shortened_is_an_error(server, ask, has_own_api, sizes, fits):
    server.default = Ollama(has_own_api=has_own_api)
    messages = tuple({"role": "user", "content": "7 " * size} for size in sizes)
    if fits:
        assert ask(messages=messages).text == "1"
    else:
        with pytest.raises(ContextOverflowError, match="OLLAMA_CONTEXT_LENGTH"):
            ask(messages=messages)


def test_a_reply_that_pushes_the_prompt_out_of_ollamas_context_is_an_error(server, ask):
    server.default = Ollama()
    with pytest.raises(ContextOverflowError, match=r"together .* 4,096 tokens"):
        ask(text="7 " * 4090)
