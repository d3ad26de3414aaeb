import pytest

from tests.support.asking import LOOKUP, shown
from tests.support.asking import ask as ask_model
from tests.support.server import Raw, Say, Stream, chunk

ANSWER = '{"city": "서울 🏙", "river": "Han", "people": 9400000}'


def call(index=None, id=None, name=None, arguments=None):
    piece = {"index": index, "id": id, "function": {"name": name, "arguments": arguments}}
    return chunk(tool_calls=[piece])


def whole(message, **more):
    return Raw({"choices": [{"message": message, "finish_reason": "stop"}], **more})


@pytest.mark.parametrize("mode", ["text", "json", "strict", "tool"])
def test_each_mode_gives_the_answer_as_it_was_written(server, ask_each_way, mode):
    server.say(ANSWER)
    events = []
    reply = ask_each_way(mode=mode, events=events)
    assert (reply.text, reply.finish_reason, reply.lookups, reply.notes) == (ANSWER, "stop", (), ())
    assert (reply.prompt_tokens, reply.completion_tokens, reply.scripted) == (10, 5, False)
    assert shown(events) == ANSWER
    assert (len(events) > 1) == server.requests[0].get("stream", False)


@pytest.mark.parametrize("mode", ["text", "tool"])
def test_lookup_arguments_are_never_shown_as_the_answer(server, ask_each_way, mode):
    server.say(Say(lookups=[("atlas", {"key": "Republic of Korea"}), ("atlas", {"key": "Japan"})]))
    events = []
    reply = ask_each_way(mode=mode, tools=(LOOKUP,), events=events)
    assert [(call.id, call.name, call.arguments) for call in reply.lookups] == [
        ("call_0", "atlas", '{"key": "Republic of Korea"}'),
        ("call_1", "atlas", '{"key": "Japan"}'),
    ]
    assert reply.text == ""
    assert [(event.kind, event.text) for event in events] == [("lookup", "atlas")] * 2


def test_a_preamble_to_a_lookup_is_taken_back(server, ask_each_way):
    server.say(Say("Let me look.", lookups=[("atlas", {"key": "Peru"})]))
    events = []
    assert len(ask_each_way(tools=(LOOKUP,), events=events).lookups) == 1
    assert shown(events) == ""


def test_a_lookup_cut_off_by_the_token_limit_is_not_run(server, ask_each_way):
    server.say(Say(lookups=[("atlas", '{"key": "Pe')], finish_reason="length"))
    reply = ask_each_way(tools=(LOOKUP,))
    assert (reply.lookups, reply.finish_reason) == ((), "length")


def test_reasoning_is_kept_apart_from_the_answer(server, ask_each_way):
    server.say(Say(ANSWER, reasoning='Perhaps {"city": "Busan"}? No.'))
    events = []
    reply = ask_each_way(events=events)
    assert (reply.text, reply.reasoning) == (ANSWER, 'Perhaps {"city": "Busan"}? No.')
    assert shown(events) == ANSWER


def test_a_limit_spent_on_reasoning_is_explained(server, ask_each_way):
    server.say(Say(reasoning="Hmm.", finish_reason="length"))
    assert ask_each_way().notes == ("Reasoning used up part of the token limit. Raise the limit.",)


@pytest.mark.parametrize(
    ("say", "expected"),
    [
        pytest.param(Say('{"city": "Se', "length"), ('{"city": "Se', "length", None), id="cut-off"),
        pytest.param(Say("{", "content_filter"), ("{", "content_filter", None), id="filtered"),
        pytest.param(Say(refusal="I cannot help."), ("", "stop", "I cannot help."), id="refusal"),
        pytest.param(Say(None), ("", "stop", None), id="null-content"),
        pytest.param(Say("a\ud83d\x00"), ("a\ud83d\x00", "stop", None), id="lone-surrogate-and-nul"),
    ],
)
def test_a_bad_reply_is_returned_and_not_resent(server, ask_each_way, say, expected):
    server.say(say)
    reply = ask_each_way(mode="strict")
    assert (reply.text, reply.finish_reason, reply.refusal) == expected
    assert len(server.requests) == 1


@pytest.mark.parametrize("usage", [None, (10**30, -1)], ids=["missing", "absurd"])
def test_missing_usage_is_unknown_and_not_zero(server, ask_each_way, usage):
    server.say(Say(ANSWER, usage=usage))
    reply = ask_each_way()
    assert (reply.prompt_tokens, reply.completion_tokens, reply.cost) == (None, None, None)
    assert "no usage" in reply.notes[0]


def test_plain_text_in_tool_mode_is_the_answer_and_is_remarked_on(server, ask_each_way):
    server.say(Say(ANSWER, as_content=True))
    reply = ask_each_way(mode="tool")
    assert (reply.text, reply.notes) == (ANSWER, ("The model answered in plain text, not through the tool.",))


@pytest.mark.parametrize(
    ("scripted", "text", "reasoning"),
    [
        pytest.param(whole({"content": "1"}), "1", "", id="plain-json-to-a-stream-request"),
        pytest.param(
            whole({"content": [{"type": "thinking", "thinking": "hm"}, {"type": "text", "text": "1"}]}),
            "1",
            "hm",
            id="content-as-a-list",
        ),
        pytest.param(Stream([chunk(reasoning="hm"), chunk("stop", content="1")]), "1", "hm", id="reasoning"),
        pytest.param(
            Stream([chunk("stop", reasoning="hm", reasoning_content="hm")]), "", "hm", id="reasoning-twice"
        ),
        pytest.param(
            Stream(
                [{"choices": None}, {"choices": [None], "usage": 3}, [], None, chunk("stop", content="1")]
            ),
            "1",
            "",
            id="odd-events",
        ),
        pytest.param(Stream([chunk("stop", content="1")], cut=True), "1", "", id="cut-after-the-finish"),
        pytest.param(
            Stream([call(0, arguments="[1"), call(0, "a", "submit_answer", "]"), chunk("tool_calls")]),
            "[1]",
            "",
            id="arguments-before-the-name",
        ),
        pytest.param(
            Stream([call(0, "a", "submit_answer", "[1"), call(0, "a", "submit_answer", "]"), chunk("stop")]),
            "[1]",
            "",
            id="name-repeated",
        ),
        pytest.param(
            Stream([call(0, "a", "submit_answer", {"n": 1}), chunk("stop")]),
            '{"n": 1}',
            "",
            id="parsed-arguments",
        ),
    ],
)
def test_other_shapes_of_reply(server, ask, scripted, text, reasoning):
    server.say(scripted)
    events = []
    reply = ask(events=events)
    assert (reply.text, reply.reasoning, reply.finish_reason, reply.resends) == (text, reasoning, "stop", 0)
    assert shown(events) == text


@pytest.mark.parametrize(
    "events",
    [
        pytest.param(
            [
                call(0, "a", "x", "["),
                call(1, "b", "y", "["),
                call(0, arguments="1]"),
                call(1, arguments="2]"),
            ],
            id="interleaved",
        ),
        pytest.param(
            [call(None, "a", "x", "[1"), call(arguments="]"), call(None, "b", "y", "[2]")], id="no-index"
        ),
        pytest.param([call(None, "", "x", "[1]"), call(None, "", "y", "[2]")], id="no-index-or-id"),
        pytest.param([call(0, "a", "x", "[1]"), call(0, "b", "y", "[2]")], id="index-always-zero"),
    ],
)
def test_pieces_of_two_calls_are_told_apart(server, ask, events):
    server.say(Stream([*events, chunk("stop")]))
    lookups = ask().lookups
    assert [(lookup.name, lookup.arguments) for lookup in lookups] == [("x", "[1]"), ("y", "[2]")]
    assert len({lookup.id for lookup in lookups} - {""}) == 2


def test_two_answers_are_both_kept_for_the_pipeline_to_judge(server, ask):
    server.say(
        Stream([call(0, "a", "submit_answer", "[1]"), call(1, "b", "submit_answer", "[2]"), chunk("stop")])
    )
    assert ask(mode="tool").text == "[1]\n[2]"


@pytest.mark.parametrize(
    ("name", "say", "cost"),
    [
        pytest.param("openai/gpt-4o-mini", Say("1", usage=(10_000, 1_000)), 0.0021, id="known"),
        pytest.param(
            "openai/gpt-4o-mini",
            whole(
                {"content": "1"},
                usage={
                    "prompt_tokens": 10_000,
                    "completion_tokens": 1_000,
                    "prompt_tokens_details": {"cached_tokens": 10_000},
                },
            ),
            0.00135,
            id="cached-prompt",
        ),
        pytest.param(
            "azure/my-deployment",
            whole(
                {},
                model="gpt-4o-mini-2024-07-18",
                usage={"prompt_tokens": 10_000, "completion_tokens": 1_000},
            ),
            0.0021,
            id="deployment",
        ),
        pytest.param("openai/no-such-model", Say("1"), None, id="unknown-model"),
        pytest.param("openai/gpt-4o-mini", Say("1", usage=None), None, id="unknown-usage"),
        pytest.param("openai/gpt-4o-mini", Say("1", usage=(0, 0)), None, id="placeholder-usage"),
        pytest.param("vllm/gpt-4o-mini", Say("1"), None, id="same-name-on-own-server"),
    ],
)
def test_cost(server, point, name, say, cost):
    point(name.partition("/")[0])
    server.say(say)
    assert ask_model(name).cost == (cost and pytest.approx(cost))
