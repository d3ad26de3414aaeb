"""Turn a captured call into a run for the history."""

from dataclasses import replace

from workbench.core.messages import Api, Reply, Request
from workbench.core.values import shorten
from workbench.endpoints.prices import price
from workbench.providers.fields import pick
from workbench.providers.reply_builder import ReplyBuilder
from workbench.recipes.recipe import Recipe
from workbench.running.records import Attempt, Exchange, RecordedCall, Run
from workbench.traffic.app_request import AppRequest, read_app_request
from workbench.traffic.capture import MAX_BODY_BYTES, Capture, error_message, read_events, read_replies
from workbench.traffic.checking import Checker, Verdict
from workbench.traffic.rewriting import replace_answers
from workbench.traffic.secrets import redact, remove_credentials

_MAX_ERROR_LENGTH = 1000
_SHORTEST_KEY_IN_ERROR = 4


def recorded_run(capture: Capture, checker: Checker, price_list: str | None = None) -> Run:
    """`price_list` names the provider whose prices apply. Raises `InputError` if the request is not JSON."""
    assert capture.api
    request = read_app_request(capture.api, redact(capture.request.decode(errors="replace"), capture.secrets))
    secrets = (*capture.secrets, *remove_credentials(request.body))
    replies, error = _replies_and_error(request.api, capture, secrets)
    is_complete = error is None and all(reply.finished for reply in replies)
    verdict = checker.check(request, replies) if is_complete else Verdict()
    answer = verdict.worst
    recipe = checker.recipe_for(request, answer)
    reply = _reply(answer.reply if answer else replies[0], request, capture, price_list)
    exchange = Exchange(request=_request(request, recipe), reply=reply)
    run = Run(
        id=capture.id,
        started=capture.started,
        recipe=recipe,
        input=request.row,
        model=request.model,
        outcome="unchecked",
        value=None,
        attempts=(),
        seconds=capture.seconds,
        note=_note(verdict),
        call=RecordedCall(
            api=capture.api, body=request.body, status=capture.status, repaired=capture.was_repaired
        ),
    )
    if answer:
        trace = answer.trace
        exchange = replace(exchange, reply=replace(reply, text=trace.text, lookups=()))
        attempts = (Attempt(exchanges=(exchange,), trace=trace),)
        outcome = "failed" if trace.outcome == "rejected" else trace.outcome
        return replace(run, outcome=outcome, value=trace.value, attempts=attempts)
    if is_complete:
        return replace(run, unfinished=(exchange,))
    if reply.text or reply.lookups or reply.reasoning:
        run = replace(run, unfinished=(exchange,))
    else:
        run = replace(run, unanswered=int(capture.status is not None or capture.is_abandoned))
    if error is None:
        return replace(run, outcome="cancelled", note="The connection was closed before the reply ended.")
    error = shorten(redact(error, secrets, _SHORTEST_KEY_IN_ERROR), _MAX_ERROR_LENGTH)
    return replace(run, outcome="error", error=error)


def _replies_and_error(
    api: Api, capture: Capture, secrets: tuple[str, ...]
) -> tuple[list[ReplyBuilder], str | None]:
    """With no error, a reply that is not `finished` was abandoned by the application."""
    if capture.status is not None and capture.status >= 300:
        return [ReplyBuilder()], f"HTTP {capture.status}: {error_message(capture.response_text)}"
    if capture.is_too_large:
        return [
            ReplyBuilder()
        ], f"The response was relayed, but is over {MAX_BODY_BYTES:,} bytes: not checked."
    events = read_events(redact(capture.response_text, secrets), capture.is_stream)
    replace_answers(api, events, lambda text: redact(text, secrets))  # A key may span two events.
    replies, error = read_replies(api, events)
    if error:
        return replies, f"The server sent an error: {error}"
    # A connection that ends early after the finish reason has lost only the token counts.
    if capture.is_abandoned or all(reply.finished for reply in replies):
        return replies, None
    return replies, capture.failure or "The response ended without a complete reply."


def _request(request: AppRequest, recipe: Recipe) -> Request:
    body = request.body
    limits = (pick(body, int, key) for key in ("max_completion_tokens", "max_output_tokens", "max_tokens"))
    temperature = body.get("temperature")
    return Request(
        messages=request.messages,
        mode=recipe.model.mode,
        temperature=temperature if isinstance(temperature, int | float) else None,
        max_tokens=next(filter(None, limits), None),
    )


def _reply(built: ReplyBuilder, request: AppRequest, capture: Capture, price_list: str | None) -> Reply:
    cost = price(price_list, request.model, built) if built.cost is None and price_list else built.cost
    return Reply(
        text=built.text,
        finish_reason=built.finish_reason,
        model=built.model or request.model,
        lookups=built.lookups,
        reasoning=built.reasoning,
        refusal=built.refusal,
        prompt_tokens=built.prompt_tokens,
        completion_tokens=built.completion_tokens,
        cost=cost,
        seconds=capture.seconds,
        notes=built.notes,
    )


def _note(verdict: Verdict) -> str | None:
    if (answer := verdict.worst) is None:
        return verdict.why_unchecked
    if len(verdict.answers) > 1:
        return f"The reply held {len(verdict.answers)} answers. All were checked, and the worst is shown."
    if answer.format.mode == "tool" and not answer.reply.calls:
        return "The request required a tool call, but the model answered in text."
    return None
