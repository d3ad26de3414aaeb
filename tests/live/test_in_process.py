"""The `local` extra, for real. The first run downloads about 730 MB."""

import asyncio
from functools import partial
from importlib.util import find_spec

import pytest

from tests.support import asking
from tests.support.asking import request, shown
from workbench import Recipe, run
from workbench.core.messages import EndpointError
from workbench.endpoints.connect import connect

pytestmark = [
    pytest.mark.live,
    pytest.mark.skipif(
        not (find_spec("torch") and find_spec("transformers")), reason="Install the local extra."
    ),
]

MODEL = "local/HuggingFaceTB/SmolLM2-360M-Instruct"
STORY = "Write a long story about a lighthouse."
ask = partial(asking.ask, MODEL, temperature=0)


def test_a_reply_streams_and_stops_by_itself():
    events = []
    reply = ask(text="What is the capital of France? Answer in one word.", max_tokens=30, events=events)
    assert "Paris" in reply.text
    assert (shown(events), reply.finish_reason, reply.cost) == (reply.text, "stop", None)
    assert events[0].kind == "loading"
    assert 0 < reply.completion_tokens < 30 < reply.prompt_tokens


def test_the_token_limit_is_obeyed_and_reported():
    reply = ask(text=STORY, max_tokens=5, temperature=0.7)
    assert (reply.finish_reason, reply.completion_tokens) == ("length", 5)


def test_cancelling_frees_the_model_for_the_next_in_line():
    async def scenario():
        async with connect(MODEL) as model:
            events, behind = asyncio.Queue(), []
            long = asyncio.create_task(model.complete(request(STORY, max_tokens=4000), events.put_nowait))
            while (await events.get()).kind != "text":
                pass
            short = asyncio.create_task(model.complete(request(STORY, max_tokens=1), behind.append))
            await asyncio.sleep(0)
            long.cancel()
            return await asyncio.wait_for(short, 30), behind

    reply, events = asyncio.run(scenario())
    assert (reply.completion_tokens, events[0].kind) == (1, "waiting")


def test_a_prompt_beyond_the_context_is_refused():
    with pytest.raises(EndpointError, match="holds 8,192"):
        ask(text="word " * 9000)


def test_a_whole_run():
    recipe = Recipe.from_dict(
        {"format": 1, "schema": asking.SCHEMA, "model": {"name": MODEL, "temperature": 0, "max_tokens": 40}}
    )
    result = run(recipe, 'What is the capital of France? Reply with only JSON, like {"city": "Rome"}.')
    print(result.outcome, [attempt.reply.text for attempt in result.attempts])
    assert (result.outcome, list(result.value), result.requests) == ("valid", ["city"], 1)


def test_a_download_reports_its_progress(tmp_path, monkeypatch):
    from workbench.endpoints.hub import download

    class Enough(BaseException):
        pass

    seen = []

    def report(event):
        seen.extend([event.text] if event else [])
        if len(seen) == 3:
            raise Enough

    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    with pytest.raises(Enough):
        download(MODEL.removeprefix("local/"), report)
    print(seen)
    percents = [int(text.split(": ")[1].split("%")[0]) for text in seen]
    assert percents[0] < percents[1] < percents[2] < 100
