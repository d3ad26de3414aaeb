"""Build the request that follows a rejected reply."""

import zlib
from collections.abc import Iterator
from dataclasses import dataclass, replace

from workbench.core.messages import Reply, Request
from workbench.core.values import dump, json_path, shorten
from workbench.pipeline.pipeline import Pipeline
from workbench.pipeline.records import Problem, count_after
from workbench.recipes.plan import Plan
from workbench.running.field_retry import Patch, plan_patch
from workbench.running.records import Attempt
from workbench.schema.strict import to_strict

_MAX_PROBLEMS = 20
_ROOM_TO_THINK = 8192  # Tokens. Doubling a limit that was set for a short answer would not be enough.
_HIGHEST_RAISE = 64_000  # Many models refuse a higher limit.
_MAX_ECHO = 40_000  # Characters of a rejected reply that are sent back to the model.
_MAX_CUT_OFF_ECHO = 600  # More of a cut-off reply costs tokens, and encourages the model to repeat it.


@dataclass(frozen=True, slots=True, kw_only=True)
class AttemptRequest:
    """The first request of an attempt, with its retry message if it has one."""

    request: Request
    feedback: str | None = None
    patch: Patch | None = None


def retry_request(plan: Plan, pipeline: Pipeline, attempt: Attempt) -> AttemptRequest:
    reply, request, problems = attempt.reply, attempt.request, attempt.trace.problems
    cut_off = any(problem.cause == "cut_off" for problem in problems)
    looping = cut_off and repeats_itself(reply.text)
    # The message lists at most _MAX_PROBLEMS, and must explain every field that it asks for.
    by_field = plan.recipe.retry.mode == "fields" and len(problems) <= _MAX_PROBLEMS
    patch = plan_patch(attempt.trace, pipeline) if by_field else None
    schema = plan.schema
    if patch and schema is not None:  # The endpoint enforces a schema, so it needs the patch's schema.
        if patch.schema is None or (request.mode == "strict" and to_strict(patch.schema).blockers):
            patch = None
        else:
            schema = patch.schema

    if looping:
        lines = [
            "Your reply kept repeating itself until it was cut off. Say each thing once, and keep it short."
        ]
    elif reply.ran_out_thinking:
        lines = ["Your reasoning used up the token limit before the answer was complete. Think briefly."]
    elif cut_off:
        lines = ["Your reply was cut off before its end. Be brief: short strings, no indentation."]
    else:
        lines = ["Your reply was rejected:", *_listed(problems)]
    if fixes := plan.recipe.retry.common_fixes:
        lines += ["", "Common fixes:", *(f"- {fix}" for fix in fixes)]
    feedback = "\n".join([*lines, "", _instruction(patch, request)])

    # A model that repeats itself would only use up the extra tokens too.
    max_tokens = request.max_tokens if looping else _next_limit(request, reply)
    # Send the reply back as plain text in every mode. Servers refuse an empty message, and an earlier
    # tool call whose arguments are broken.
    echo = (
        shorten(reply.text, _MAX_CUT_OFF_ECHO if cut_off else _MAX_ECHO) if reply.text.strip() else "(empty)"
    )
    messages = (
        *request.messages,
        {"role": "assistant", "content": echo},
        {"role": "user", "content": feedback},
    )
    request = replace(request, messages=messages, schema=schema, max_tokens=max_tokens)
    return AttemptRequest(request=request, feedback=feedback, patch=patch)


def _next_limit(request: Request, reply: Reply) -> int | None:
    limit = request.max_tokens or reply.default_max_tokens
    if limit is None or reply.finish_reason != "length":
        return request.max_tokens
    raised = max(limit * 2, _ROOM_TO_THINK) if reply.ran_out_thinking else limit * 2
    return max(limit, min(raised, _HIGHEST_RAISE))


def _listed(problems: tuple[Problem, ...]) -> Iterator[str]:
    for problem in problems[:_MAX_PROBLEMS]:
        place = f"{problem.path}: " if problem.location and problem.path not in problem.message else ""
        yield f"- {place}{problem.message} {problem.remedy}".rstrip()
    if len(problems) > _MAX_PROBLEMS:
        yield f"- … and {count_after(problems, _MAX_PROBLEMS)} more."


def _instruction(patch: Patch | None, request: Request) -> str:
    verb = f"Call {request.answer_tool} with" if request.mode == "tool" else "Reply with"
    if patch is None:
        return f"{verb} the complete, corrected JSON and nothing else."
    shape = ", ".join(f"{dump(label)}: …" for label in patch.fields)
    but = f", without {', '.join(map(json_path, patch.removed))}" if patch.removed else ""
    return (
        f"The rest of your answer is kept{but}. {verb} only the corrected fields, as this JSON: {{{shape}}}"
    )


def repeats_itself(text: str) -> bool:
    """Ordinary text compresses 2 to 5 times. Text from a model stuck in a loop compresses far more."""
    tail = text[-2000:].encode(errors="replace")
    return len(zlib.compress(tail)) * 12 < len(tail)
