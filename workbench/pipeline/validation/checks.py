"""The user's own checks, in CEL or Python. They run only on a value that has passed the schema."""

import re
from collections.abc import Callable, Mapping
from copy import deepcopy
from functools import partial
from inspect import isasyncgenfunction, iscoroutinefunction, isgenerator, signature
from typing import Annotated, Any, Self, TypeAlias, cast

from pydantic import Field, field_validator, model_validator

from workbench.core.config_model import Part, PlacedError, Text, checked_by, read_part
from workbench.core.grounding import InputRow
from workbench.core.values import Json, Location, dump, json_path, shorten
from workbench.errors import RecipeError
from workbench.pipeline.expressions import (
    NO_INPUT,
    Cel,
    EvaluationError,
    Meter,
    as_json,
    holder,
    read_expression,
)
from workbench.pipeline.jsonpath import read_path
from workbench.pipeline.records import CheckResult, Problem

Checked: TypeAlias = tuple[tuple[CheckResult, ...], tuple[Problem, ...]]

PLACEHOLDER = re.compile(r"\{\{(.+?)\}\}", re.DOTALL)
_REMEDY = "Correct the value so that the check passes."
_GROUNDED_REMEDY = "Copy the value from the input. If the input does not give it, leave it out or write null."


class Check(Part):
    name: Text = "check"
    path: Annotated[str, checked_by(read_path)] = "$"  # The check runs at each node that this selects.
    expression: Cel = ""
    grounded: bool = False  # In place of an expression: each text and number there must be in the input.
    message: str = Field(default="", max_length=2000)  # This and `fix` may contain {{ CEL }}.
    fix: str = Field(default=_REMEDY, max_length=2000)

    @field_validator("message", "fix")
    @classmethod
    def _check_placeholders(cls, text: str) -> str:
        for expression in PLACEHOLDER.findall(text):
            read_expression(expression)
        return text

    @model_validator(mode="after")
    def _check_kind(self) -> Self:
        if self.grounded and (self.expression or self.message):
            raise ValueError(
                "A grounded check takes no `expression` or `message`. Make it a check of its own."
            )
        for key in () if self.grounded else ("expression", "message"):
            if not getattr(self, key):
                raise PlacedError("This is required. Add it.", (key,))
        return self


def prepare_check(
    check: Check | Mapping[str, Any] | Callable[..., object],
) -> Callable[[Json, InputRow | None], Checked]:
    if not callable(check):
        declared = read_part(Check, check)
        return partial(_run_grounded if declared.grounded else _run, declared)
    refuse_async(check, "check")
    return partial(_run_function, check, _takes_input(check))


def _takes_input(function: Callable[..., object]) -> bool:
    """Whether the function has a required parameter `input` after the value."""
    try:
        later = list(signature(function).parameters.values())[1:]
    except (TypeError, ValueError):  # Some built-in functions have no signature.
        return False
    return any(each.name == "input" and each.default is each.empty for each in later)


def refuse_async(function: Callable[..., object], kind: str) -> None:
    if any(map(iscoroutinefunction, (function, type(function).__call__))) or isasyncgenfunction(function):
        name = getattr(function, "__name__", type(function).__name__)
        raise RecipeError(
            f"The {kind} {name} is async, but the pipeline cannot wait. Define it with plain `def`."
        )


def _run_grounded(check: Check, value: Json, row: InputRow | None = None) -> Checked:
    name, expected = "grounded" if check.name == "check" else check.name, "appears in the input"
    if row is None:
        return _without_input(name, expected)
    remedy = _GROUNDED_REMEDY if check.fix == _REMEDY else check.fix
    results, problems = [], []
    for location, node in read_path(check.path).select(value):
        made_up = list(row.ungrounded(node, location))
        results.append(CheckResult(location=location, check=name, expected=expected, passed=not made_up))
        for place, scalar in made_up:
            message = f"{json_path(place)} is {shorten(dump(scalar))}, which the input does not contain."
            problems.append(Problem(cause="check", message=message, remedy=remedy, location=place))
    return tuple(results), tuple(problems)


def _without_input(name: str, expected: str) -> Checked:
    """A value that could not be checked is rejected."""
    message = f'The check "{name}" cannot be evaluated: {NO_INPUT}.'
    problem = Problem(cause="check", message=message, remedy="Give the input that this reply answers.")
    return (CheckResult(location=(), check=name, expected=expected, passed=False),), (problem,)


def _run(check: Check, value: Json, row: InputRow | None = None) -> Checked:
    results, problems, meter = [], [], Meter(row)
    for location, node in read_path(check.path).select(value):
        problem = _problem_at(check, value, location, node, meter)
        results.append(
            CheckResult(location=location, check=check.name, expected=check.expression, passed=not problem)
        )
        if problem:
            problems.append(problem)
            if not meter.running():
                break
    return tuple(results), tuple(problems)


def _problem_at(check: Check, value: Json, location: Location, node: Json, meter: Meter) -> Problem | None:
    scope = node if isinstance(node, dict) else holder(value, location)

    def evaluate(source: str) -> Json:
        return as_json(read_expression(source).evaluate(value, location, node, scope, meter))

    def fill(placeholder: re.Match[str]) -> str:
        try:
            result = evaluate(placeholder[1])
        except EvaluationError:
            return "?"
        return shorten(result if isinstance(result, str) else dump(result), 300)

    try:
        verdict = evaluate(check.expression)
        if not isinstance(verdict, bool):
            raise EvaluationError(f"it gives {shorten(dump(verdict))}, not true or false")
        if verdict:
            return None
        message = PLACEHOLDER.sub(fill, check.message)
    except EvaluationError as error:
        # A value that could not be checked is rejected.
        message = f'The check "{check.name}" cannot be evaluated at {json_path(location)}: {error}.'
    return Problem(cause="check", message=message, remedy=PLACEHOLDER.sub(fill, check.fix), location=location)


def _run_function(
    function: Callable[..., object], takes_input: bool, value: Json, row: InputRow | None = None
) -> Checked:
    name = getattr(function, "__name__", type(function).__name__)
    expected = (function.__doc__ or "").strip().partition("\n")[0]
    failed = f'The check "{name}" failed.'
    if takes_input and row is None:
        return _without_input(name, expected or name)
    try:
        verdict = function(deepcopy(value), **({"input": row.text} if takes_input and row else {}))
        verdict = list(verdict) if isgenerator(verdict) else verdict
    except (AssertionError, ValueError) as error:
        verdict = str(error) or failed
    if getattr(verdict, "ndim", None) == 0:  # A NumPy scalar, such as the result of a comparison.
        verdict = cast(Any, verdict).item()
    if verdict is None or isinstance(verdict, bool):
        verdict = [failed] if verdict is False else []
    messages = [verdict] if isinstance(verdict, str) else verdict
    if not isinstance(messages, list | tuple) or not all(isinstance(message, str) for message in messages):
        raise RecipeError(
            f"The check {name} returned {shorten(repr(verdict))}. "
            "Return True or None to pass; False, a message or a list of messages to fail."
        )
    problems = tuple(Problem(cause="check", message=m, remedy=expected or _REMEDY) for m in messages if m)
    return (CheckResult(location=(), check=name, expected=expected or name, passed=not problems),), problems
