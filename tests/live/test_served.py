"""Against the server in WORKBENCH_LIVE_URL. These test the exchange, not how clever the model is."""

import asyncio
import json
import os

import pytest

from tests.support import asking
from tests.support.asking import LOOKUP, shown
from tests.support.settings import save_endpoints
from workbench import Recipe, run
from workbench.core.messages import EndpointError
from workbench.endpoints.connect import list_models
from workbench.endpoints.network_thread import on_network_thread
from workbench.endpoints.ollama import OllamaContext, is_ollama
from workbench.endpoints.resolve import find_credentials, find_model

# Read now: each test starts with the keys taken out of its environment.
URL, MODEL, KEY = (os.environ.get(f"WORKBENCH_{name}") for name in ("LIVE_URL", "LIVE_MODEL", "API_KEY"))

pytestmark = [
    pytest.mark.live,
    pytest.mark.skipif(not (URL and MODEL), reason="Set WORKBENCH_LIVE_URL and WORKBENCH_LIVE_MODEL."),
]

QUESTION = 'What is the capital of France? Answer in JSON, like {"city": "Rome"}.'


def ask(**fields):
    defaults = {"text": QUESTION, "temperature": 0, "max_tokens": 60}
    try:
        return asking.ask(MODEL, base_url=URL, api_key=KEY, **defaults | fields)
    except EndpointError as error:
        if "does not support tools" in str(error):
            pytest.skip("This model has no tools.")
        raise


def test_the_model_is_listed():
    assert MODEL in asyncio.run(list_models(base_url=URL, api_key=KEY))


@pytest.mark.parametrize("mode", ["text", "json", "strict", "tool"])
def test_a_reply_streams_in_each_mode(mode):
    events = []
    reply = ask(mode=mode, events=events)
    print(reply)
    assert reply.text
    assert shown(events) == reply.text
    assert reply.finish_reason in ("stop", "length")
    assert reply.prompt_tokens > 10
    assert 0 < reply.completion_tokens <= 60


def test_strict_mode_holds_the_model_to_the_schema():
    reply = ask(mode="strict", text="Name one city.")
    assert list(json.loads(reply.text)) == ["city"]


def test_the_token_limit_is_obeyed_and_reported():
    reply = ask(text="Write a long story about a lighthouse.", max_tokens=16)
    assert (reply.finish_reason, reply.completion_tokens) == ("length", 16)


def test_lookup_tools_are_accepted():
    events = []
    reply = ask(text="Look up Peru in the atlas.", tools=(LOOKUP,), events=events)
    print(reply)
    assert reply.lookups or reply.text
    assert shown(events) == ("" if reply.lookups else reply.text)


def test_the_responses_api():
    save_endpoints([{"name": "live", "base_url": URL, "api": "responses"}])
    events = []
    reply = asking.ask(f"live/{MODEL}", api_key=KEY, text=QUESTION, max_tokens=60, events=events)
    print(reply)
    assert reply.text
    assert shown(events) == reply.text
    assert reply.prompt_tokens > 10


@pytest.mark.parametrize("stream", [True, False])
def test_logprobs_spell_the_reply(stream):
    reply = ask(mode="strict", logprobs=True, stream=stream)
    assert b"".join(token.bytes for token in reply.logprobs).decode() == reply.text
    assert -20 < min(token.logprob for token in reply.logprobs) < 0


def test_a_reply_that_is_cut_off_is_never_accepted():
    settings = {"mode": "strict", "temperature": 0, "max_tokens": 4}
    recipe = Recipe.from_dict({"schema": asking.SCHEMA, "model": settings, "retry": {"attempts": 1}})
    result = run(recipe, QUESTION, model=MODEL, base_url=URL, api_key=KEY)
    assert (result.outcome, result.attempts[0].trace.problems[0].cause) == ("failed", "cut_off")


@pytest.mark.parametrize("where", ["input", "example"])
def test_a_prompt_that_overflows_the_context_is_an_error_with_the_remedy(where):
    endpoint, name = find_model(MODEL, URL)
    if not is_ollama(endpoint):
        pytest.skip("Only Ollama tells the size of its context.")
    context = OllamaContext(endpoint, name, find_credentials(endpoint, KEY))
    size = asyncio.run(on_network_thread(lambda emit: context.size()))
    if size is None or size > 32_768:
        pytest.skip("The context is unknown, or too large to fill cheaply.")
    data = {"schema": asking.SCHEMA, "model": {"max_tokens": 20}}
    text = QUESTION
    if where == "input":
        text += " lighthouse" * size
    else:  # Far more tokens than its length suggests, so it is found only after the reply.
        data["prompt"] = {"examples": [{"input": "7 " * (size * 3 // 4), "output": {"city": "Rome"}}]}
    result = run(Recipe.from_dict(data), text, model=MODEL, base_url=URL, api_key=KEY)
    assert (result.outcome, result.value) == ("error", None)
    assert f"context of {size:,} tokens" in result.error
    assert "shorter input" in result.error


def test_a_long_prompt_that_fits_is_answered():
    reply = ask(text="The sea is calm tonight. " * 240 + QUESTION, max_tokens=4)
    assert reply.text
    assert reply.prompt_tokens > 1400


def test_a_whole_run_ends_in_a_valid_value():
    settings = {"mode": "strict", "temperature": 0, "max_tokens": 60}
    recipe = Recipe.from_dict({"format": 1, "schema": asking.SCHEMA, "model": settings})
    result = run(recipe, "What is the capital of France?", model=MODEL, base_url=URL, api_key=KEY)
    print(result.outcome, result.tokens, result.value)
    assert (result.outcome, list(result.value), result.requests) == ("valid", ["city"], 1)
    assert result.tokens > 0
    assert not result.scripted
