import asyncio
import json

import pytest

from tests.support.asking import request, shown
from workbench.core.messages import EndpointError
from workbench.endpoints.demo import demo_model


@pytest.fixture(autouse=True)
def _script(tmp_path, monkeypatch):
    looks_up = [
        {"lookups": [{"name": "atlas", "arguments": {"key": "Peru"}}]},
        {"text": "[", "finish_reason": "length"},
    ]
    runs = [{"replies": [{"text": "first"}]}, {"replies": looks_up}]
    (tmp_path / "demo").mkdir()
    (tmp_path / "demo" / "cities.json").write_text(json.dumps({"format": 1, "runs": runs}))
    monkeypatch.setattr("workbench.endpoints.demo.shipped_samples", lambda: tmp_path)


def test_a_run_is_played_reply_by_reply_and_the_last_repeats():
    model = demo_model("demo", "cities", 1)
    lookup, *rest = (asyncio.run(model.complete(request())) for _ in range(3))
    assert [(call.name, call.arguments) for call in lookup.lookups] == [("atlas", '{"key": "Peru"}')]
    assert [(reply.text, reply.finish_reason) for reply in rest] == [("[", "length")] * 2


def test_runs_go_round_and_claim_no_figures():
    events = []
    reply = asyncio.run(demo_model("demo", "cities", 2).complete(request(), events.append))
    assert reply.text == shown(events) == "first"
    assert (reply.scripted, reply.prompt_tokens, reply.completion_tokens, reply.cost) == (
        True,
        None,
        None,
        None,
    )


@pytest.mark.parametrize("name", ["mine", "../demo/cities"])
def test_other_recipes_are_told_to_go_live(name):
    with pytest.raises(EndpointError, match=r"only for .*cities.*Choose a real model"):
        demo_model("demo", name, 0)
