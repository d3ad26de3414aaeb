"""Run the answers in a recorded reply through the pipeline, each with the schema that its request gave."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

from workbench.core.values import shorten
from workbench.errors import WorkbenchError
from workbench.pipeline.pipeline import Pipeline
from workbench.pipeline.trace import Trace
from workbench.providers.reply_builder import ReplyBuilder
from workbench.providers.request import Format, RequestBody
from workbench.recipes.recipe import Recipe
from workbench.running.records import Run
from workbench.traffic.task_names import TaskNames
from workbench.traffic.to_recipe import recipe_of_call

_NO_STRUCTURE = "calls without a schema"
_ANSWERED_IN_TEXT = "The request required a tool call, but the model answered in text."
# Such a reply has no schema to fail. It is stored with a check that always does, so that a replay agrees.
_WRONG_CALL = Format("tool")
_WRONG_CALLS = Recipe.from_dict(
    {
        "name": "calls to no offered tool",
        "checks": [
            {
                "name": "calls an offered tool",
                "expression": "false",
                "message": "The reply does not call one of the request's tools.",
                "fix": "Call one of the tools that are offered.",
            }
        ],
    }
)
_WORST_FIRST = ("rejected", "repaired", "valid")


@dataclass(frozen=True, slots=True)
class CapturedAnswer:
    """The text of a reply, or the arguments of one of its tool calls."""

    reply: ReplyBuilder
    format: Format
    trace: Trace
    uses_own_schema: bool  # Checked by the request's schema, and not by `--schema` or `--recipe`.
    note: str | None = None


@dataclass(frozen=True, slots=True)
class CheckedCall:
    answers: tuple[CapturedAnswer, ...] = ()
    why_unchecked: str | None = None  # Set if there are no answers.

    @property
    def worst(self) -> CapturedAnswer | None:
        return min(self.answers, key=lambda each: _WORST_FIRST.index(each.trace.outcome), default=None)


class Checker:
    """`schema` or `recipe` replaces the schema of each request's final answer, but not those of its tools."""

    def __init__(self, schema: Any = None, recipe: Recipe | None = None) -> None:
        self._recipe = recipe and recipe.with_schema(schema)
        self._names = TaskNames()
        self._pipeline: Pipeline | None = None
        if recipe:
            self._pipeline = recipe.pipeline(schema=schema)
        elif schema is not None:
            self._pipeline = Pipeline(schema)

    def expects_structure(self, request: RequestBody) -> bool:
        """Whether the reply is certain to be checked. With optional tools it may be ordinary text."""
        return bool(self._pipeline or request.format or request.must_call_a_tool)

    def check(self, request: RequestBody, replies: list[ReplyBuilder]) -> CheckedCall:
        if request.messages and request.messages[-1]["role"] == "assistant" and not request.format:
            return CheckedCall(why_unchecked="The reply only continues the request's last assistant message.")
        for reply in replies:
            reply.correct_finish_reason(request.body)
        try:
            answers = tuple(answer for reply in replies for answer in self._answers(request, reply))
        except WorkbenchError as error:
            return CheckedCall(why_unchecked=f"The request's schema cannot be used: {error}")
        except Exception as error:  # noqa: BLE001 - The app's call must not fail because of a check.
            return CheckedCall(why_unchecked=f"Checking the reply raised {type(error).__name__}: {error}")
        if answers:
            return CheckedCall(answers)
        if any(reply.calls for reply in replies):
            return CheckedCall(
                why_unchecked="The reply only calls a tool for which the request has no schema."
            )
        return CheckedCall(why_unchecked="The request did not ask for structured output.")

    def recipe_for(self, request: RequestBody, answer: CapturedAnswer | None, endpoint: str | None) -> Recipe:
        """The recipe that the run is stored with. A replay of the run uses its schema and rules."""
        if answer and answer.format is _WRONG_CALL:
            return _WRONG_CALLS
        form = answer.format if answer else self._final_format(request)
        if form is None:
            return recipe_of_call(request, Format("text"), _NO_STRUCTURE, endpoint)
        given = None if answer and answer.uses_own_schema else self._pipeline
        if given and self._recipe:
            return self._recipe
        if given:
            form = replace(form, schema=given.stored_schema)
        name = self._names.name_of(form, request.instructions, answer.trace.text if answer else "")
        return recipe_of_call(request, form, name, endpoint)

    def remember(self, run: Run) -> None:
        """Learn the task of a call that was recorded earlier, so that it keeps its name."""
        settings = run.recipe.model
        form = Format(settings.mode, run.recipe.json_schema, dict(settings.send_schema_as or {}))
        if run.call and run.attempts:
            instructions = RequestBody(dict(run.call.body), run.call.api).instructions
            self._names.name_of(form, instructions, run.attempts[0].trace.text, earlier=run.recipe.name)

    def _answers(self, request: RequestBody, reply: ReplyBuilder) -> Iterator[CapturedAnswer]:
        def answer(text: str, form: Format, given: Pipeline | None) -> CapturedAnswer:
            pipeline = given.with_input(request.row) if given else _pipeline(json.dumps(form.schema or None))
            return CapturedAnswer(
                reply, form, pipeline.repair(text, reply.finish_reason), uses_own_schema=not given
            )

        def wrong_call(text: str, note: str) -> CapturedAnswer:
            trace = _WRONG_CALLS.pipeline().repair(text, reply.finish_reason)
            return CapturedAnswer(reply, _WRONG_CALL, trace, uses_own_schema=True, note=note)

        for call in reply.calls.values():
            arguments = "".join(call.pieces) or ("" if reply.finish_reason == "length" else "{}")
            if form := request.tools.get(call.name):
                yield answer(arguments, form, self._pipeline if call.name == request.forced_tool else None)
            elif call.name and request.offers_only_functions:
                yield wrong_call(arguments, f"The model called {shorten(call.name)}, which was not offered.")
        if reply.calls:
            return
        if request.must_call_a_tool and request.offers_only_functions and not request.answer_format:
            yield wrong_call(reply.text, _ANSWERED_IN_TEXT)
        elif form := self._final_format(request):
            in_text = answer(reply.text, form, self._pipeline)
            yield replace(in_text, note=_ANSWERED_IN_TEXT) if form.mode == "tool" else in_text

    def _final_format(self, request: RequestBody) -> Format | None:
        return request.answer_format or (Format("text") if self._pipeline else None)


@lru_cache(maxsize=64)
def _pipeline(schema_json: str) -> Pipeline:
    return Pipeline(json.loads(schema_json))
