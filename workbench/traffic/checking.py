"""Run the answers in a recorded reply through the pipeline, each with the schema that its request gave."""

import json
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from workbench.core.values import shorten
from workbench.errors import WorkbenchError
from workbench.pipeline.pipeline import Pipeline
from workbench.pipeline.trace import Trace
from workbench.providers.reply_builder import ReplyBuilder
from workbench.recipes.recipe import Recipe
from workbench.recipes.sandbox import literal
from workbench.traffic.app_request import AppRequest, Format

_NAME_LENGTH = 40
_NO_STRUCTURE = Format("text", "calls without a schema")
_WORST_FIRST = ("rejected", "repaired", "valid")


@dataclass(frozen=True, slots=True)
class Answer:
    """The text of a reply, or the arguments of one of its tool calls."""

    reply: ReplyBuilder
    format: Format
    trace: Trace
    uses_own_schema: bool  # Checked by the request's schema, and not by `--schema` or `--recipe`.


@dataclass(frozen=True, slots=True)
class Verdict:
    answers: tuple[Answer, ...] = ()
    why_unchecked: str | None = None  # Set if there are no answers.

    @property
    def worst(self) -> Answer | None:
        return min(self.answers, key=lambda each: _WORST_FIRST.index(each.trace.outcome), default=None)


class Checker:
    """`schema` or `recipe` replaces the schema of each request's final answer, but not those of its tools."""

    def __init__(self, schema: Any = None, recipe: Recipe | None = None) -> None:
        self._recipe = recipe and recipe.with_schema(schema)
        self._pipeline = (
            recipe.pipeline(schema=schema) if recipe else None if schema is None else Pipeline(schema)
        )

    def expects_structure(self, request: AppRequest) -> bool:
        """Whether the reply is certain to be checked. With optional tools it may be ordinary text."""
        return bool(self._pipeline or request.format or request.must_call_a_tool)

    def check(self, request: AppRequest, replies: list[ReplyBuilder]) -> Verdict:
        if request.messages and request.messages[-1]["role"] == "assistant" and not request.format:
            return Verdict(why_unchecked="The reply only continues the request's last assistant message.")
        try:
            answers = tuple(answer for reply in replies for answer in self._answers(request, reply))
        except WorkbenchError as error:
            return Verdict(why_unchecked=f"The request's schema cannot be used: {error}")
        except Exception as error:  # noqa: BLE001 - The app's call must not fail because of a check.
            return Verdict(why_unchecked=f"Checking the reply raised {type(error).__name__}: {error}")
        if answers:
            return Verdict(answers)
        if any(reply.calls for reply in replies):
            return Verdict(why_unchecked="The reply only calls a tool for which the request has no schema.")
        return Verdict(why_unchecked="The request did not ask for structured output.")

    def recipe_for(self, request: AppRequest, answer: Answer | None) -> Recipe:
        """The recipe that the run is stored with. A replay of the run uses its schema and rules."""
        form = (answer.format if answer else self._final_format(request)) or _NO_STRUCTURE
        given = None if answer and answer.uses_own_schema else self._pipeline
        if given and self._recipe:
            return self._recipe
        schema = json.dumps(given.stored_schema if given else form.schema or None)
        return _recipe(form.name, schema, form.mode, request.model, request.instructions)

    def _answers(self, request: AppRequest, reply: ReplyBuilder) -> Iterator[Answer]:
        def answer(text: str, form: Format, given: Pipeline | None) -> Answer:
            pipeline = given.with_input(request.row) if given else _pipeline(json.dumps(form.schema or None))
            return Answer(reply, form, pipeline.repair(text, reply.finish_reason), uses_own_schema=not given)

        for call in reply.calls.values():
            if form := request.tools.get(call.name):
                is_final = call.name == request.forced_tool
                yield answer("".join(call.pieces) or "{}", form, self._pipeline if is_final else None)
        if not reply.calls and (form := self._final_format(request)):
            yield answer(reply.text, form, self._pipeline)

    def _final_format(self, request: AppRequest) -> Format | None:
        if form := request.format or request.tools.get(request.forced_tool or ""):
            return form
        return Format("text") if self._pipeline else None


@lru_cache(maxsize=64)
def _pipeline(schema_json: str) -> Pipeline:
    return Pipeline(json.loads(schema_json))


@lru_cache(maxsize=64)
def _recipe(name: str | None, schema_json: str, mode: str, model: str, instructions: str) -> Recipe:
    """History and Failures list runs by their recipe's name, so the name should tell tasks apart."""
    schema = json.loads(schema_json)
    title = name or (schema or {}).get("title") or instructions
    recipe = Recipe.from_dict(
        {"name": shorten(" ".join(str(title).split()), _NAME_LENGTH) or "recorded calls"}
    )
    prompt = {"instructions": literal(instructions), "off": ["schema"]}
    for place, part in {"schema": schema, "model.mode": mode, "model.name": model, "prompt": prompt}.items():
        with suppress(WorkbenchError):  # A part that a recipe cannot hold is still in the recorded body.
            recipe = recipe.edit({place: part})
    return recipe
