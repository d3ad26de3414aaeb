"""HTML for one run: its outcome and value, then every attempt in order."""

from collections.abc import Sequence
from itertools import zip_longest

from workbench.core.attachments import message_text
from workbench.core.messages import Message, Request
from workbench.core.values import Json, dump
from workbench.core.words import count
from workbench.pipeline.trace import Trace
from workbench.pipeline.trace_view import trace_body
from workbench.render.diff import diff_html, readable
from workbench.render.markup import (
    badge,
    banner,
    code,
    dollars,
    duration,
    escape,
    fold,
    inline,
    notice,
    quiet,
    table,
    tag,
)
from workbench.render.scores import mismatch_table
from workbench.render.thumbnail import thumbnails
from workbench.running.records import USABLE, Attempt, Exchange, Run
from workbench.scoring.results import Score


def shown_outcome(outcome: str, score: Score | None) -> str:
    """The outcome to display: "wrong" for a usable value that differs from its right answer."""
    return "wrong" if outcome in USABLE and score is not None and score.right is False else outcome


def run_view(
    run: Run, score: Score | None = None, *, with_diff: bool = True, in_full: bool = False, findings: str = ""
) -> str:
    """With a `score`, the banner also says whether the value is right. `findings` is HTML to show below it.

    With `in_full`, the attempts are open and come before the value.
    """
    outcome, sentence = shown_outcome(run.outcome, score), _sentence(run)
    if score and outcome == "wrong":
        sentence = f"Wrong in {len(score.mismatches):,} of {count(len(score.fields), 'field')}. {sentence}"
    elif score and score.right:
        sentence = f"Right. {sentence}"
    parts = [banner(outcome, sentence), _facts(run)]
    if score and outcome == "wrong" and with_diff:
        parts.append(mismatch_table(score))
    if run.error:
        parts.append(notice("error", run.error))
    if run.note:
        parts.append(notice("info" if run.outcome == "unchecked" else "warning", run.note))
    if run.summary:
        parts.append(f'<p class="wb-summary wb-text">{escape(run.summary)}</p>')
    value = ""
    if run.outcome == "fallback":
        value = fold("Fallback value", _json(run.value), aside="not from the model", is_open=True)
    elif run.outcome in USABLE:
        value = fold("Value", _json(run.value), is_open=True)
    timeline = _timeline(run, is_open=in_full)
    parts += [findings, timeline, value] if in_full else [findings, value, timeline]
    return f'<div class="wb-stack">{"".join(parts)}</div>'


def rejection_view(number: int, trace: Trace, feedback: str | None) -> str:
    """A rejected attempt of a run that is still under way, and what the model is told about it."""
    html = trace_body(trace, with_value=False)
    entry = _entry(f"Attempt {number}", "rejected", trace.repairs_in_words, html, is_open=True)
    return entry + _retry(feedback, is_open=True)


def _json(value: Json) -> str:
    return code(dump(value, indent=2), is_json=True)


def _in_words(trace: Trace) -> str:
    """The badge beside it already says "rejected"."""
    return (trace.ok and trace.repairs_in_words) or trace.summary.removeprefix("Rejected: ")


def _retry(feedback: str | None, *, is_open: bool, by_field: bool = False) -> str:
    if feedback is None:
        return ""
    kind = "; it was asked for the failing fields only" if by_field else ""
    return (
        f'<details class="wb-stop wb-retried"{" open" if is_open else ""}>'
        f"<summary><b>Retry message</b> {quiet(f'what the model was told{kind}')}</summary>"
        f'<div class="wb-stack">{code(feedback)}</div></details>'
    )


def request_view(messages: Sequence[Message]) -> str:
    """Chat messages, exactly as they are sent."""
    parts = []
    for message in messages:
        calls = _json(message["tool_calls"]) if message.get("tool_calls") else ""
        content = code(message_text(message)) if message.get("content") else ""
        content += thumbnails(message.get("content"))
        parts.append(f"<div>{tag(str(message.get('role')))}</div>{content}{calls}")
    return f'<div class="wb-stack wb-tight">{"".join(parts)}</div>'


def _sentence(run: Run) -> str:
    attempts = count(len(run.attempts), "attempt")
    match run.outcome:
        case "valid" | "repaired" | "retried" if run.parts:
            return f"Merged from {count(len(run.parts), 'part')}."
        case "failed" if run.parts:
            return "The parts gave no valid value together."
        case "valid" | "repaired":
            return _in_words(run.attempts[-1].trace)
        case "retried":
            return f"Accepted on attempt {len(run.attempts)}."
        case "fallback" if run.error:
            return "The endpoint failed, so the recipe's fallback was used."
        case "fallback":
            return f"No valid reply in {attempts}, so the recipe's fallback was used."
        case "failed":
            return f"No valid reply in {attempts}."
        case "error":
            return "The run ended in an error, so it does not count for or against the prompt."
        case "cancelled":
            return "Stopped before it finished."
        case "unchecked":
            return "There was no structured answer to check, so this call is neither a success nor a failure."


def _facts(run: Run) -> str:
    facts = [run.model, count(run.requests, "request")]
    if not (run.scripted or run.played_back) and run.requests:
        facts.append("tokens unknown" if run.tokens is None else count(run.tokens, "token"))
        facts += [] if run.cost is None else [dollars(run.cost)]
    facts.append(duration(run.seconds))
    if run.route:
        facts.append(f"route {run.route}")
    origins = {
        "scripted replies": run.scripted,
        f"recorded from {run.last_reply and run.last_reply.model}": run.played_back,
        "reused, not sent again": run.reused_from,
        "recorded by the proxy": run.call,
    }
    if run.call and run.outcome == "repaired":
        origins[f"the app received the {'repaired value' if run.call.repaired else 'broken reply'}"] = True
    tags = " ".join(tag(label) for label, applies in origins.items() if applies)
    return f'<div class="wb-line">{tags} {quiet(" · ".join(facts))}</div>'


def _timeline(run: Run, *, is_open: bool = False) -> str:
    entries = list(map(_part, run.parts))
    if run.is_merged:
        trace = run.attempts[0].trace
        note, html = trace.summary.removeprefix("Rejected: "), trace_body(trace, with_value=False)
        entries.append(_entry("Merged value", trace.outcome, note, html, is_open=not trace.ok))
    for index, attempt in enumerate(() if run.parts else run.attempts):
        trace, earlier = attempt.trace, run.attempts[index - 1] if index else None
        html = _attempt(attempt, earlier, is_last=attempt is run.attempts[-1])
        entries.append(_retry(attempt.feedback, is_open=is_open, by_field=attempt.kind == "fields"))
        entries.append(_entry(f"Attempt {index + 1}", trace.outcome, _in_words(trace), html, is_open=is_open))
    if run.unfinished:
        entries.append(_unfinished(run))
    if run.fallback is not None:
        fits = "it passes the same schema" if run.fallback.ok else "it does not fit the schema"
        note = f"Filled from the recipe's template; {fits}."
        html = trace_body(run.fallback, with_value=False)
        entries.append(_entry("Fallback", "fallback" if run.fallback.ok else "failed", note, html))
    return f'<div class="wb-timeline">{"".join(entries)}</div>' if entries else ""


def _part(part: Run) -> str:
    value = fold("Value", _json(part.value)) if part.outcome in USABLE else ""
    return _entry(escape(part.input["part"]), part.outcome, part.error or "", value + _timeline(part))


def _unfinished(run: Run) -> str:
    """A reply that never went through the pipeline. It is shown open, because nothing else shows its text."""
    last = run.unfinished[-1]
    is_whole = last.reply.finish_reason is not None
    parts = []
    if last.reply.text:
        parts.append(fold("Reply" if is_whole else "Reply so far", code(last.reply.text), is_open=True))
    if last.reply.reasoning:
        parts.append(fold("Reasoning", code(last.reply.reasoning)))
    parts += [_round_trips(run.unfinished), _request(last.request)]
    if run.outcome == "unchecked":
        return _entry("Call", "unchecked", "", "".join(parts), is_open=True)
    note = "The reply was not checked." if last.reply.text else "No answer arrived."
    return _entry(
        "Unfinished",
        "cancelled" if run.outcome == "cancelled" else "error",
        note,
        "".join(parts),
        is_open=bool(last.reply.text),
    )


def _entry(title: str, outcome: str, note: str, html: str, *, is_open: bool = False) -> str:
    return (
        f'<details class="wb-stop wb-{outcome}"{" open" if is_open else ""}>'
        f"<summary><b>{title}</b> {badge(outcome)} {quiet(note)}</summary>"
        f'<div class="wb-stack">{html}</div></details>'
    )


def _attempt(attempt: Attempt, earlier: Attempt | None, *, is_last: bool) -> str:
    reply, parts = attempt.reply, []
    if earlier is not None:
        before, after = readable(earlier.trace.text), readable(attempt.trace.text)
        diff = diff_html(before, after, ("previous attempt", "this attempt"))
        aside = "none: the same reply again" if before == after else ""
        parts.append(fold("Difference from the previous attempt", diff, aside=aside))
    if reply.refusal:
        parts.append(notice("warning", "The model refused.", reply.refusal))
    parts += [notice("info", note) for exchange in attempt.exchanges for note in exchange.reply.notes]
    parts.append(trace_body(attempt.trace, with_value=not is_last))
    has_lookups = len(attempt.exchanges) > 1
    parts.append(_round_trips(attempt.exchanges) if has_lookups else "")
    if reply.reasoning:
        parts.append(fold("Reasoning", code(reply.reasoning)))
    parts.append(
        fold("Reply as it came", code(reply.text), aside=f"finish reason: {reply.finish_reason or 'unknown'}")
    )
    parts.append(_request(attempt.request, "" if has_lookups else _round_trips(attempt.exchanges)))
    return "".join(parts)


def _request(request: Request, usage: str = "") -> str:
    settings = {"mode": request.mode, "temperature": request.temperature, "max tokens": request.max_tokens}
    aside = " · ".join(f"{name} {value}" for name, value in settings.items() if value is not None)
    return fold("Request", usage + request_view(request.messages), aside=aside)


def _round_trips(exchanges: Sequence[Exchange]) -> str:
    rows = []
    for exchange in exchanges:
        reply = exchange.reply
        lookups = "".join(
            f"<p>Look-up {inline(f'{call.name} {call.arguments}')} "
            f"→ {inline(result or 'not answered', 300)}</p>"
            for call, result in zip_longest(reply.lookups, exchange.lookup_results[: len(reply.lookups)])
        )
        tokens = " + ".join(
            "unknown" if n is None else f"{n:,}" for n in (reply.prompt_tokens, reply.completion_tokens)
        )
        delays = []
        if reply.waited >= 0.05:
            delays.append(f"waited {duration(reply.waited)}")
        if reply.resends:
            delays.append(count(reply.resends, "resend"))
        time = f"{duration(reply.seconds)} {quiet(', '.join(delays))}"
        cost = "unknown" if reply.cost is None else escape(dollars(reply.cost))
        usage = (quiet("scripted"),) * 2 if reply.scripted else (tokens, cost)
        rows.append((lookups or f"Answer from {inline(reply.model)}", usage[0], time, usage[1]))
    width = 4 if any(exchange.reply.cost is not None for exchange in exchanges) else 3
    return table(("Round trip", "Tokens in + out", "Time", "Cost")[:width], (row[:width] for row in rows))
