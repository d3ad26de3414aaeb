import asyncio
import logging
import signal
import threading
from datetime import UTC, datetime

import pytest
from pydantic import BaseModel, field_validator

from tests.support.runs import FALLBACK, GOOD, TOO_HIGH, VALUE, send, small_recipe
from tests.support.server import Fail, Say, Server, Stream, chunk
from tests.support.settings import save_endpoints
from workbench import History, WorkbenchError, arun, run
from workbench.core.values import dump
from workbench.paths import home

NOW = datetime(2026, 1, 31, 9, tzinfo=UTC)


@pytest.fixture
def no_resends(server):
    save_endpoints([{"name": "test", "base_url": server.url, "resends": 0}])


def test_a_valid_reply_stays_untouched(server):
    result = send(server, GOOD)
    assert (result.outcome, result.value, len(server.requests)) == ("valid", VALUE, 1)
    assert result.attempts[0].trace.changes == ()
    assert (result.prompt_tokens, result.completion_tokens, result.tokens, result.cost) == (10, 5, 15, None)
    assert not (home() / "history.sqlite").exists()


def test_a_repairable_reply_is_not_retried(server):
    result = send(server, "Sure!\n```json\n{'score': \"21\", 'note': '좋아요',}\n```")
    assert (result.outcome, result.value, len(server.requests)) == ("repaired", VALUE, 1)


def test_json_that_breaks_the_schema_goes_back_with_problems_and_common_fixes(server):
    result = send(server, TOO_HIGH, GOOD, recipe=small_recipe(retry__common_fixes=["Scores end at 25."]))
    assert (result.outcome, result.value, result.requests) == ("retried", VALUE, 2)
    *opening, echo, feedback = server.requests[1]["messages"]
    assert opening == server.requests[0]["messages"]
    assert echo == {"role": "assistant", "content": TOO_HIGH}
    [problem] = result.attempts[0].trace.problems
    for part in ("$.score", problem.message, problem.remedy, "Scores end at 25."):
        assert part in feedback["content"]
    assert (result.attempts[1].kind, result.attempts[1].feedback) == ("full", feedback["content"])


@pytest.mark.parametrize("attempts", [1, 2, 3])
def test_not_json_ends_in_a_valid_deterministic_fallback_after_the_allowed_attempts(server, caplog, attempts):
    server.default = "not json"
    recipe = small_recipe(retry__attempts=attempts, fallback=FALLBACK)
    first, second = (send(server, recipe=recipe, now=NOW) for _ in range(2))
    assert (first.outcome, first.requests, len(server.requests)) == ("fallback", attempts, 2 * attempts)
    assert (
        dump(first.value) == dump(second.value) == '{"score": 0, "note": "Not graded on 2026-01-31: I go."}'
    )
    assert first.fallback.ok
    [record, _] = [record for record in caplog.records if record.name == "workbench"]
    assert record.levelno == logging.WARNING
    assert first.id in record.message
    assert "I go." not in record.message


def test_without_a_fallback_the_run_fails_and_keeps_its_replies(server):
    result = send(server, "no", "still no")
    assert (result.outcome, result.value) == ("failed", None)
    assert [attempt.reply.text for attempt in result.attempts] == ["no", "still no"]


@pytest.mark.parametrize(
    ("template", "reason"),
    [
        pytest.param({"score": "0", "note": ""}, "not valid", id="is-never-repaired"),
        pytest.param({"score": 0, "note": "{{ nowhere }}"}, "cannot be filled", id="unknown-variable"),
    ],
)
def test_a_broken_fallback_is_a_failure_with_its_reason(server, template, reason):
    result = send(server, "no", "no", recipe=small_recipe(fallback={"template": template}))
    assert (result.outcome, result.value) == ("failed", None)
    assert reason in result.note


@pytest.mark.usefixtures("no_resends")
@pytest.mark.parametrize(
    ("status", "when_down", "outcome"),
    [
        pytest.param(503, False, "error", id="down"),
        pytest.param(503, True, "fallback", id="down-and-must-answer"),
        pytest.param(401, True, "error", id="a-wrong-key-is-not-down"),
    ],
)
def test_an_endpoint_failure_is_no_bad_reply_and_keeps_what_was_paid_for(server, status, when_down, outcome):
    recipe = small_recipe(retry__attempts=3, fallback=FALLBACK | {"when_down": when_down})
    result = send(server, TOO_HIGH, Fail(status), recipe=recipe)
    assert (result.outcome, len(result.attempts), result.tokens, result.finished) == (outcome, 1, 15, False)
    assert str(status) in result.error
    assert len(server.requests) == 2


@pytest.mark.parametrize(
    ("reply", "note"),
    [
        pytest.param(Say(refusal="I cannot help."), "The model refused: I cannot help.", id="refusal"),
        pytest.param(
            Say("", finish_reason="content_filter"), "A content filter stopped the reply.", id="filter"
        ),
    ],
)
def test_a_refusal_is_not_retried(server, reply, note):
    result = send(server, reply, recipe=small_recipe(fallback=FALLBACK))
    assert (result.outcome, result.note, result.requests) == ("fallback", note, 1)


def test_null_content_is_retried_without_an_empty_turn(server):
    result = send(server, Say(None), GOOD)
    assert (result.outcome, result.attempts[0].trace.problems[0].cause) == ("retried", "no_answer")
    assert all(message["content"] for message in server.requests[1]["messages"])


@pytest.mark.parametrize(
    ("limit", "text", "limits", "advice"),
    [
        pytest.param(50, '{"score": 21, "note": "It', [50, 100, 200], "Be brief", id="limit-is-raised"),
        pytest.param(None, '{"score": 21, "note": "It', [None] * 3, "Be brief", id="no-limit-to-raise"),
        pytest.param(
            50, '{"note": "' + "very good, " * 9000, [50] * 3, "repeating", id="loop-gets-no-more-room"
        ),
    ],
)
def test_a_cut_off_reply_is_not_asked_for_again_unchanged(server, limit, text, limits, advice):
    cut = Say(text, finish_reason="length")
    result = send(server, cut, cut, GOOD, recipe=small_recipe(model__max_tokens=limit, retry__attempts=3))
    assert [attempt.request.max_tokens for attempt in result.attempts] == limits
    *_, echo, feedback = server.requests[2]["messages"]
    assert advice in feedback["content"]
    assert len(echo["content"]) <= 600


@pytest.mark.parametrize(
    ("budget", "usage", "requests"),
    [
        pytest.param({"retry__request_budget": 3}, (10, 5), 3, id="requests"),
        pytest.param({"retry__token_budget": 30}, (10, 5), 2, id="tokens"),
        pytest.param({"retry__token_budget": 1500}, None, 2, id="tokens-without-usage"),
    ],
)
def test_a_budget_ends_the_loop(server, budget, usage, requests):
    server.default = Say("word " * 600, usage=usage)
    result = send(server, recipe=small_recipe(retry__attempts=9, fallback=FALLBACK, **budget))
    assert (result.outcome, len(server.requests)) == ("fallback", requests)
    assert "budget" in result.note
    assert result.tokens == (usage and 15 * requests)


def test_the_last_attempt_escalates_on_the_same_server(server):
    recipe = small_recipe(retry__attempts=3, retry__escalate_to="maker/large")
    result = send(server, "no", "no", GOOD, recipe=recipe, api_key="sk-mine")
    assert result.outcome == "retried"
    assert [request["model"] for request in server.requests] == ["scripted", "scripted", "maker/large"]
    assert server.requests[2].headers["authorization"] == "Bearer sk-mine"


@pytest.mark.parametrize("by_url", [True, False], ids=["base-url", "named-endpoint"])
def test_a_key_does_not_follow_an_escalation_to_another_endpoint(server, monkeypatch, by_url):
    monkeypatch.setenv("OTHER_API_KEY", "sk-other")
    server.say("no")
    with Server(default=GOOD) as other:
        theirs = {"name": "other", "base_url": other.url, "key_variable": "OTHER_API_KEY"}
        save_endpoints([{"name": "mine", "base_url": server.url}, theirs])
        where = {"base_url": server.url} if by_url else {"model": "mine/small"}
        result = run(small_recipe(retry__escalate_to="other/large"), "I go.", api_key="sk-mine", **where)
    assert result.outcome == "retried"
    assert [request.headers["authorization"] for request in server.requests] == ["Bearer sk-mine"]
    assert [request.headers["authorization"] for request in other.requests] == ["Bearer sk-other"]


def test_an_escalation_that_is_named_like_the_main_model_stays_at_the_base_url(server):
    server.say("no", GOOD)
    with Server(default=GOOD) as other:
        save_endpoints([{"name": "other", "base_url": other.url}])
        run(small_recipe(retry__escalate_to="other/large"), "I go.", model="other/small", base_url=server.url)
    assert [request["model"] for request in server.requests] == ["other/small", "other/large"]
    assert other.requests == []


def test_routing_and_the_summary_cost_no_request(server):
    routes = [{"name": "past", "keywords": ["yesterday"], "instructions": "Mind the tense."}]
    recipe = small_recipe(routes=routes, summary="{{ score }} points")
    result = send(server, GOOD, recipe=recipe, input="I go yesterday.")
    assert (result.route, result.summary, len(server.requests)) == ("past", "21 points", 1)
    assert "Mind the tense." in server.requests[0]["messages"][0]["content"]


@pytest.mark.parametrize("mode", ["text", "json", "strict", "tool"])
def test_every_mode_retries(server, mode):
    result = send(server, TOO_HIGH, GOOD, recipe=small_recipe(model__mode=mode))
    assert (result.outcome, result.value) == ("retried", VALUE)
    assert [attempt.request.schema is not None for attempt in result.attempts] == [
        mode in ("strict", "tool")
    ] * 2


def test_a_pydantic_class_shapes_the_prompt_and_its_validators_run(server):
    class Town(BaseModel):
        town_name: str

        @field_validator("town_name")
        @classmethod
        def capitalised(cls, name):
            if not name.istitle():
                raise ValueError("Start with a capital")
            return name

    result = send(server, '{"town_name": "oslo"}', '{"town_name": "Oslo"}', schema=Town)
    assert (result.outcome, result.parsed) == ("retried", Town(town_name="Oslo"))
    assert "town_name" in server.requests[0]["messages"][0]["content"]
    assert "Start with a capital" in result.attempts[1].feedback


@pytest.mark.parametrize(
    ("options", "message"),
    [
        pytest.param(
            {"recipe": small_recipe(model__mode="strict", schema=None)}, "needs a schema", id="strict"
        ),
        pytest.param(
            {"recipe": small_recipe(model__name="demo")}, "Name that server's model", id="demo-at-url"
        ),
        pytest.param({"input": {"other": "x"}}, "no such column", id="unfilled-variable"),
        pytest.param({"input": 3}, "Give text", id="input"),
        pytest.param({"now": "today"}, "Give a datetime", id="clock"),
        pytest.param({"history": "runs.sqlite"}, "Give a History", id="history"),
    ],
)
def test_misuse_is_refused_before_anything_is_sent(server, options, message):
    with pytest.raises(WorkbenchError, match=message):
        send(server, **options)
    assert server.requests == []


def test_run_works_inside_a_running_event_loop(server):
    async def cell():
        return send(server, GOOD)

    assert asyncio.run(cell()).value == VALUE


def test_interrupting_a_notebook_cell_stops_the_request_and_keeps_the_run(server):
    def interrupt(request):
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        return Say(GOOD, pause=30)

    async def cell():
        send(server, TOO_HIGH, interrupt, history=history)

    history, loop = History(), asyncio.new_event_loop()
    with pytest.raises(KeyboardInterrupt):
        loop.run_until_complete(cell())
    loop.close()
    assert [(row.outcome, row.requests) for row in history.search()] == [("cancelled", 2)]


def test_a_cancelled_run_is_recorded_and_the_cancellation_goes_on(server):
    async def main():
        task = asyncio.create_task(arun(small_recipe(), "I go.", base_url=server.url, history=history))
        while len(server.requests) < 2:
            await asyncio.sleep(0.01)
        task.cancel()
        await task

    history = History()
    server.say(TOO_HIGH, Say(GOOD, pause=30))
    with pytest.raises(asyncio.CancelledError):
        asyncio.run(main())
    [row] = history.search()
    assert (row.outcome, row.requests, row.tokens) == ("cancelled", 2, None)
    assert history.get(row.id).attempts[0].tokens == 15


@pytest.mark.parametrize(
    ("answer", "texts"),
    [
        pytest.param(Stream([chunk(content='{"sco')]), ['{"sco'], id="broke-off"),
        pytest.param(Fail(500), [], id="never-began"),
    ],
)
def test_a_failed_request_is_counted_and_keeps_any_text_that_arrived(server, monkeypatch, answer, texts):
    monkeypatch.setattr("workbench.endpoints.remote.sleep", lambda _: asyncio.sleep(0))
    server.default = answer
    result = send(server)
    assert (result.outcome, result.requests) == ("error", len(server.requests))
    assert [exchange.reply.text for exchange in result.unfinished] == texts
