import json

import pytest

from tests.support.server import Say
from workbench import Pipeline, Recipe, replay, run

SCHEMA = {"type": "object", "properties": {"a": {"type": "integer"}, "b": {"type": "string"}}}
# Only the finish reason can show whether this reply is complete.
UNCLOSED = '{"a": 1'
# This one has every property, so it is accepted unless it is known to have been cut off.
UNCLOSED_AND_FULL = '{"a": 1, "b": "x"'

STOPPED = ["stop", "end_turn", "tool_use", "completed", "eos_token", "STOP", "endTurn"]
CUT_OFF = ["length", "MAX_TOKENS", "model_context_window_exceeded", "refusal", "safety", "Content Filter"]
CUT_OFF += ["schema_enforcement_failed", "RECITATION", "guardrail_intervened"]


@pytest.mark.parametrize(
    ("reason", "text", "accepted"),
    [(reason, UNCLOSED, True) for reason in STOPPED]
    + [(reason, UNCLOSED_AND_FULL, False) for reason in CUT_OFF]
    + [("unheard_of", UNCLOSED, False), ("unheard_of", UNCLOSED_AND_FULL, False)],
)
def test_repair_replay_and_a_live_reply_agree(server, tmp_path, reason, text, accepted):
    log = tmp_path / "log.jsonl"
    log.write_text(json.dumps({"response": text, "finish_reason": reason}))
    server.default = Say(text, finish_reason=reason)
    recipe = Recipe.from_dict({"name": "r", "prompt": {"user": "Answer."}, "schema": SCHEMA})

    repaired = Pipeline(SCHEMA).repair(text, reason)
    replayed = replay(log, schema=SCHEMA)
    live = run(recipe, {}, model="m", base_url=server.url)

    assert repaired.ok is accepted
    assert replayed.rejected == (0 if accepted else 1)
    assert live.attempts[0].trace.ok is accepted


@pytest.mark.parametrize("reason", CUT_OFF)
def test_an_unclosed_reply_that_was_ended_early_is_cut_off(reason):
    trace = Pipeline({"properties": {"tags": {"type": "array"}}}).repair('{"tags": ["a", "b"]', reason)
    assert [problem.cause for problem in trace.problems] == ["cut_off"]
