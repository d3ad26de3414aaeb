"""The user's own checks, in CEL or Python. They run only on a value that has passed the schema."""

import re
from collections.abc import Callable, Mapping
from copy import deepcopy
from functools import partial
from inspect import isasyncgenfunction, iscoroutinefunction, isgenerator
from typing import Annotated, Any, TypeAlias, cast

from pydantic import Field, field_validator

from workbench.core.config_model import Part, Text, checked_by, read_part
from workbench.core.values import Json, Location, dump, json_path, shorten
from workbench.errors import RecipeError
from workbench.pipeline.expressions import Cel, EvaluationError, Meter, as_json, holder, read_expression
from workbench.pipeline.jsonpath import read_path
from workbench.pipeline.records import CheckResult, Problem

Checked: TypeAlias = tuple[tuple[CheckResult, ...], tuple[Problem, ...]]

PLACEHOLDER = re.compile(r"\{\{(.+?)\}\}", re.DOTALL)
_REMEDY = "Correct the value so that the check passes."


class Check(Part):
    name: Text = "check"
    path: Annotated[str, checked_by(read_path)] = "$"  # The check runs at each node that this selects.
    expression: Cel
    message: str = Field(min_length=1, max_length=2000)  # This and `fix` may contain {{ CEL }}.
    fix: str = Field(default=_REMEDY, max_length=2000)

    @field_validator("message", "fix")
    @classmethod
    def _check_placeholders(cls, text: str) -> str:
        for expression in PLACEHOLDER.findall(text):
            read_expression(expression)
        return text


def prepare_check(check: Check | Mapping[str, Any] | Callable[[Json], object]) -> Callable[[Json], Checked]:
    if not callable(check):
        return partial(_run, read_part(Check, check))
    refuse_async(check, "check")
    return partial(_run_function, check)


def refuse_async(function: Callable[..., object], kind: str) -> None:
    if any(map(iscoroutinefunction, (function, type(function).__call__))) or isasyncgenfunction(function):
        name = getattr(function, "__name__", type(function).__name__)
        raise RecipeError(
            f"The {kind} {name} is async, but the pipeline cannot wait. Define it with plain `def`."
        )


def _run(check: Check, value: Json) -> Checked:
    results, problems, meter = [], [], Meter()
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


def _run_function(function: Callable[[Json], object], value: Json) -> Checked:
    name = getattr(function, "__name__", type(function).__name__)
    expected = (function.__doc__ or "").strip().partition("\n")[0]
    failed = f'The check "{name}" failed.'
    try:
        verdict = function(deepcopy(value))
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
