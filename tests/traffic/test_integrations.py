"""The code of docs/integrations.md, as printed, against scripted replies."""

import asyncio
import inspect
import re
from pathlib import Path

import pytest
from pydantic_ai import UnexpectedModelBehavior

from tests.support.server import Say

PAGE = Path(__file__).parents[2] / "docs" / "integrations.md"
GOOD = '{"category": "billing", "urgent": true}'
REPAIRABLE = "Sure! {'category': 'Billing', 'urgent': 'true',}"
UNFIT = "{'category': 'refunds', 'urgent': 'true'}"
UNCLOSED = '{"category": "billing", "urgent": true'


@pytest.fixture
def call(server, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    monkeypatch.setenv("OPENAI_API_KEY", "dummy")
    server.default = GOOD
    namespace = {"__name__": "integrations"}
    for block in re.findall(r"```python\n(.*?)```", PAGE.read_text(encoding="utf-8"), re.DOTALL):
        exec(block, namespace)
    assert len(server.requests) == 4
    server.requests.clear()

    def call(name):
        result = namespace[name]("I was charged twice.")
        return asyncio.run(result) if inspect.iscoroutine(result) else result

    return call


@pytest.mark.parametrize("function", ["triage", "triage_async"])
def test_a_plain_call_makes_one_request_whatever_comes_back(call, server, function):
    server.say(GOOD, REPAIRABLE, UNFIT, Say(UNCLOSED, finish_reason="length"), Say(None, refusal="No."))
    traces = [call(function) for _ in range(5)]
    assert [trace.outcome for trace in traces[:2]] == ["valid", "repaired"]
    assert traces[1].parsed.model_dump() == {"category": "billing", "urgent": True}
    assert [trace.problems[0].cause for trace in traces[2:]] == ["enum", "cut_off", "no_answer"]
    assert len(server.requests) == 5


@pytest.mark.parametrize("function", ["ask_agent", "ask_agent_async"])
@pytest.mark.parametrize(
    ("first", "requests"),
    [
        pytest.param(GOOD, 1, id="valid"),
        pytest.param(REPAIRABLE, 1, id="repairable"),
        pytest.param(UNCLOSED, 1, id="forgotten-brace"),
        pytest.param(Say(UNCLOSED, finish_reason="length"), 2, id="cut-off"),
        pytest.param(UNFIT, 2, id="does-not-fit"),
    ],
)
def test_the_agent_retries_only_what_repair_cannot_mend(call, server, function, first, requests):
    server.say(first)
    assert call(function).model_dump() == {"category": "billing", "urgent": True}
    assert len(server.requests) == requests


@pytest.mark.parametrize("function", ["ask_agent", "ask_agent_async"])
def test_the_retry_names_only_what_is_left_and_is_bounded(call, server, function):
    server.default = UNFIT
    with pytest.raises(UnexpectedModelBehavior):
        call(function)
    assert len(server.requests) == 2
    retry = server.requests[1]["messages"][-1]["content"]
    assert "$.category" in retry
    assert "urgent" not in retry
