from dataclasses import replace

from tests.support.markup import HOSTILE, Markup
from tests.support.runs import FALLBACK, GOOD, TOO_HIGH, send, small_recipe
from workbench import Recipe, run
from workbench.core.messages import ToolCall


def view(result):
    return Markup(result._repr_html_())


def test_a_retry_shows_both_attempts_the_exact_message_and_their_diff(server):
    result = send(server, TOO_HIGH, GOOD)
    markup = view(result)
    first, retry, second = markup.texts("wb-stop")
    assert first.startswith("Attempt 1 ✗ rejected")
    assert retry.startswith("Retry message what the model was told")
    assert second.startswith("Attempt 2 ✓ valid")
    assert result.attempts[1].feedback in markup.texts("pre")
    assert (markup.texts("del"), markup.texts("ins")) == (["99"], ["21"])
    assert f"2 requests · {result.tokens:,} tokens" in markup.text
    assert "cost" not in markup.text.lower()


def test_a_fallback_is_marked_and_text_stays_text(server):
    markup = view(send(server, HOSTILE, HOSTILE, recipe=small_recipe(fallback=FALLBACK), input=HOSTILE))
    assert markup.texts("wb-verdict")[0].endswith("fallback")
    assert "Fallback value not from the model" in markup.texts("summary")
    assert markup.is_inert()


def test_a_failed_run_has_no_value_and_keeps_its_replies(server):
    markup = view(send(server, "not json", "still not"))
    assert "Value" not in markup.texts("b")
    assert {"not json", "still not"} <= set(markup.texts("pre"))


def test_scripted_replies_are_labelled_and_give_no_figures():
    facts = view(run(Recipe.load("grading"), "I go.")).texts("wb-line")[0]
    assert "scripted replies" in facts
    assert "token" not in facts


def test_a_look_up_before_an_error_is_shown(server):
    result = send(server, GOOD)
    (exchange,) = result.exchanges
    reply = replace(exchange.reply, lookups=(ToolCall(id="1", name="indicator", arguments='{"key": "RSI"}'),))
    unfinished = (replace(exchange, reply=reply, lookup_results=("period 14",)),)
    markup = view(replace(result, outcome="error", error=HOSTILE, attempts=(), unfinished=unfinished))
    assert 'Look-up indicator {"key": "RSI"} → period 14' in markup.texts("p")
    assert HOSTILE in markup.texts("p")


def test_a_stopped_reply_shows_the_text_that_had_arrived(server):
    result = send(server, GOOD)
    exchange = result.exchanges[0]
    partial = replace(exchange, reply=replace(exchange.reply, text='{"score": 2', finish_reason=None))
    markup = view(replace(result, outcome="cancelled", value=None, attempts=(), unfinished=(partial,)))
    assert '{"score": 2' in markup.texts("pre")
    assert "Reply so far" in markup.text
