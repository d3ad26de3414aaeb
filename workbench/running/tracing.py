"""OpenTelemetry spans for a run and its attempts, under the GenAI conventions.

The conventions are still in development and their constants are deprecated, so the names are written out.
"""

import os
import sys
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from typing import TYPE_CHECKING, Any

from workbench.core.attachments import message_text
from workbench.core.messages import Request
from workbench.core.values import dump, printable
from workbench.endpoints.demo import DEMO
from workbench.recipes.recipe import Recipe
from workbench.running.records import Attempt, Run

if TYPE_CHECKING:
    from opentelemetry.trace import Span

_CAPTURE_VARIABLE = "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"
_PROVIDERS = {
    "anthropic-messages": "anthropic",
    "azure": "azure.ai.openai",
    "gemini": "gcp.gemini",
    "openai-responses": "openai",
}


def run_span(recipe: Recipe) -> AbstractContextManager["Span | None"]:
    attributes = {"gen_ai.operation.name": "invoke_workflow", "gen_ai.workflow.name": recipe.name}
    return _span(f"invoke_workflow {recipe.name}", "INTERNAL", attributes)


def attempt_span(
    recipe: Recipe, model: str, request: Request, number: int
) -> AbstractContextManager["Span | None"]:
    endpoint, _, name = model.partition("/")
    if not name or recipe.model.needs_base_url:  # A server at a base URL speaks OpenAI's API.
        endpoint, name = DEMO if model == DEMO else "openai", model
    attributes = {
        "gen_ai.operation.name": "chat",
        "gen_ai.provider.name": _PROVIDERS.get(endpoint, endpoint),
        "gen_ai.request.model": name,
        "gen_ai.request.temperature": request.temperature,
        "gen_ai.request.max_tokens": request.max_tokens,
        "gen_ai.output.type": "json",
        "gen_ai.prompt.name": recipe.name,
        "workbench.attempt": number,
    }
    return _span(f"chat {name}", "CLIENT", attributes)


def describe_run(span: "Span | None", run: Run) -> None:
    """Tokens have their `gen_ai` names only on the attempts, or a dashboard would count them twice."""
    if span is None:
        return
    attributes = {
        "workbench.run.id": run.id,
        "workbench.outcome": run.outcome,
        "workbench.requests": run.requests,
        "workbench.tokens": run.tokens,
        "workbench.cost": run.cost,
    }
    span.set_attributes(_known(attributes))
    if run.outcome in ("failed", "error"):
        _mark_failed(span, run.outcome)


def describe_attempt(span: "Span | None", attempt: Attempt) -> None:
    if span is None:
        return
    trace, replies = attempt.trace, [exchange.reply for exchange in attempt.exchanges]
    attributes: dict[str, Any] = {
        "gen_ai.response.finish_reasons": [attempt.reply.finish_reason or "unknown"],
        "workbench.outcome": trace.outcome,
        # Only kinds and causes: their messages and paths quote the reply.
        "workbench.repairs": sorted({change.kind for change in trace.changes}),
        "workbench.problems": sorted({problem.cause for problem in trace.problems}),
    }
    if attempt.tokens is not None:
        attributes |= {
            "gen_ai.usage.input_tokens": sum(each.prompt_tokens or 0 for each in replies),
            "gen_ai.usage.output_tokens": sum(each.completion_tokens or 0 for each in replies),
            "gen_ai.usage.cache_read.input_tokens": sum(each.cached_tokens for each in replies),
            "gen_ai.usage.cache_write.input_tokens": sum(each.cache_write_tokens for each in replies),
        }
    if os.environ.get(_CAPTURE_VARIABLE, "").lower() in ("true", "span_only", "span_and_event"):
        asked = [_message(each["role"], message_text(each)) for each in attempt.request.messages]
        answer = _message("assistant", attempt.reply.text) | {"finish_reason": attempt.reply.finish_reason}
        attributes |= {"gen_ai.input.messages": dump(asked), "gen_ai.output.messages": dump([answer])}
    span.set_attributes(attributes)


@contextmanager
def _span(name: str, kind: str, attributes: Mapping[str, Any]) -> Iterator["Span | None"]:
    """None if nothing records it. An application that has set up tracing has imported the API."""
    if "opentelemetry.trace" not in sys.modules:
        yield None
        return
    from opentelemetry import trace

    # An exception's text may quote a prompt or a reply, so only its type is recorded.
    with trace.get_tracer("workbench").start_as_current_span(
        name,
        kind=trace.SpanKind[kind],
        attributes=_known(attributes),
        record_exception=False,
        set_status_on_exception=False,
    ) as span:
        try:
            yield span if span.is_recording() else None
        except Exception as error:
            _mark_failed(span, type(error).__name__)
            raise


def _mark_failed(span: "Span", error_type: str) -> None:
    from opentelemetry.trace import StatusCode

    span.set_attribute("error.type", error_type)
    span.set_status(StatusCode.ERROR)


def _known(attributes: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in attributes.items() if value is not None}


def _message(role: str, text: str) -> dict[str, Any]:
    return {"role": role, "parts": [{"type": "text", "content": printable(text)}]}
