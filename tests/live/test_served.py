"""Against the server in WORKBENCH_LIVE_URL. These test the exchange, not how clever the model is."""

import asyncio
import json
import os
from functools import partial

import pytest

from tests.support import asking
from tests.support.asking import LOOKUP, shown
from tests.support.settings import save_endpoints
from workbench import Recipe, run
from workbench.endpoints.connect import list_models

# Read now: each test starts with the keys taken out of its environment.
URL, MODEL, KEY = (os.environ.get(f"WORKBENCH_{name}") for name in ("LIVE_URL", "LIVE_MODEL", "API_KEY"))

pytestmark = [
    pytest.mark.live,
    pytest.mark.skipif(not (URL and MODEL), reason="Set WORKBENCH_LIVE_URL and WORKBENCH_LIVE_MODEL."),
]

QUESTION = 'What is the capital of France? Answer in JSON, like {"city": "Rome"}.'
ask = partial(asking.ask, MODEL, base_url=URL, api_key=KEY, text=QUESTION, temperature=0, max_tokens=60)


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


def test_a_whole_run_ends_in_a_valid_value():
    settings = {"mode": "strict", "temperature": 0, "max_tokens": 60}
    recipe = Recipe.from_dict({"format": 1, "schema": asking.SCHEMA, "model": settings})
    result = run(recipe, "What is the capital of France?", model=MODEL, base_url=URL, api_key=KEY)
    print(result.outcome, result.tokens, result.value)
    assert (result.outcome, list(result.value), result.requests) == ("valid", ["city"], 1)
    assert result.tokens > 0
    assert not result.scripted
