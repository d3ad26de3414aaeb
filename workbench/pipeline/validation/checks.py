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
from workbench.core.values import Json, Location, dump, json_path, shorten, text_or_json
from workbench.errors import RecipeError
from workbench.pipeline.cel_syntax import CelNode, field_path, free_names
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

CheckFindings: TypeAlias = tuple[tuple[CheckResult, ...], tuple[Problem, ...]]

Evaluate: TypeAlias = Callable[[str], Json]  # Gives the result of an expression at the node being checked.

# What stands between the two values of a comparison that is false.
_INSTEAD = {
    "==": "not",
    "!=": "but must differ from",
    "<": "not less than",
    "<=": "more than",
    ">": "not more than",
    ">=": "less than",
    "in": "not one of",
}
_REVERSED = {"==": "==", "!=": "!=", "<": ">", "<=": ">=", ">": "<", ">=": "<="}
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
        if not (self.grounded or self.expression):
            raise PlacedError("This is required. Add it.", ("expression",))
        return self


def prepare_check(
    check: Check | Mapping[str, Any] | Callable[..., object],
) -> Callable[[Json, InputRow | None], CheckFindings]:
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


def _run_grounded(check: Check, value: Json, row: InputRow | None = None) -> CheckFindings:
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


def _without_input(name: str, expected: str) -> CheckFindings:
    """A value that could not be checked is rejected."""
    message = f'The check "{name}" cannot be evaluated: {NO_INPUT}.'
    problem = Problem(cause="check", message=message, remedy="Give the input that this reply answers.")
    return (CheckResult(location=(), check=name, expected=expected, passed=False),), (problem,)


def _run(check: Check, value: Json, row: InputRow | None = None) -> CheckFindings:
    results, problems, meter = [], [], Meter(row)
    for location, node in read_path(check.path).select(value):
        problem, found = _problem_at(check, value, location, node, meter)
        results.append(
            CheckResult(
                location=location,
                check=check.name,
                expected=check.expression,
                passed=not problem,
                found=found,
            )
        )
        if problem:
            problems.append(problem)
            if not meter.running():
                break
    return tuple(results), tuple(problems)


def _problem_at(
    check: Check, value: Json, location: Location, node: Json, meter: Meter
) -> tuple[Problem | None, str]:
    """The problem if the check fails at this node, and the values that it compared."""
    scope = node if isinstance(node, dict) else holder(value, location)

    def evaluate(source: str) -> Json:
        return as_json(read_expression(source).evaluate(value, location, node, scope, meter))

    def fill(placeholder: re.Match[str]) -> str:
        try:
            result = evaluate(placeholder[1])
        except EvaluationError:
            return "?"
        return shorten(text_or_json(result), 300)

    try:
        verdict = evaluate(check.expression)
        if not isinstance(verdict, bool):
            raise EvaluationError(f"it gives {shorten(dump(verdict))}, not true or false")
        if verdict:
            return None, ""
    except EvaluationError as error:
        # A value that could not be checked is rejected.
        found = ""
        message = f'The check "{check.name}" cannot be evaluated at {json_path(location)}: {error}.'
    else:
        found = _compared(read_expression(check.expression).tree, evaluate)
        message = _message(check, found, fill)
    remedy = PLACEHOLDER.sub(fill, check.fix)
    return Problem(cause="check", message=message, remedy=remedy, location=location), found


def _message(check: Check, found: str, fill: Callable[[re.Match[str]], str]) -> str:
    if PLACEHOLDER.search(check.message):  # Its author chose the values to show.
        return PLACEHOLDER.sub(fill, check.message)
    if check.message:
        return f"{check.message} ({found})" if found else check.message
    title = "A check" if check.name == "check" else f'The check "{check.name}"'
    return f"{title} failed: {found or shorten(check.expression, 200) + ' is false'}."


def _compared(test: CelNode, evaluate: Evaluate) -> str:
    """In words, the values that make a test false. Empty if they cannot be told."""
    try:
        match test:
            case CelNode("brackets", _, (inner,)):
                return _compared(inner, evaluate)
            case CelNode("binary", "&&" | "||", sides):
                false = [_compared(side, evaluate) for side in sides if _is_false(side, evaluate)]
                return "; ".join(dict.fromkeys(filter(None, false)))
            case CelNode("if", _, (condition, then, otherwise)):
                return _compared(then if evaluate(condition.source) else otherwise, evaluate)
            case CelNode("binary", sign, (left, right)) if sign in _INSTEAD:
                return _comparison(left, sign, right, evaluate)
            case CelNode("call", "near", (left, right, *_)):
                return _comparison(left, "==", right, evaluate)
            case CelNode("method", "all", (items, variable, body)):
                first = evaluate(f"{items.source}.filter({variable.text}, !({body.source}))[0]")
                return f"{items.source} has {_shown(first)}"
        return ", ".join(f"{field.source} is {_shown(evaluate(field.source))}" for field in _fields(test))
    except (EvaluationError, RecipeError):
        return ""


def _is_false(test: CelNode, evaluate: Evaluate) -> bool:
    try:
        return evaluate(test.source) is False
    except EvaluationError:
        return False


def _comparison(left: CelNode, sign: str, right: CelNode, evaluate: Evaluate) -> str:
    left, right = _without_conversion(left), _without_conversion(right)
    if sign in _REVERSED and (not free_names(left) or (_summed(right) and not _summed(left))):
        left, sign, right = right, _REVERSED[sign], left
    subject = f"{summed} add up to" if (summed := _summed(left)) else f"{left.source} is"
    actual, wanted = _shown(evaluate(left.source)), _shown(evaluate(right.source))
    return f"{subject} {actual}, {_INSTEAD[sign]} {wanted}"


def _without_conversion(node: CelNode) -> CelNode:
    """A timestamp or a duration is shown as the text that it was made from."""
    return node.parts[0] if node.kind == "call" and node.text in ("timestamp", "duration") else node


def _summed(node: CelNode) -> str | None:
    """The list in `sum(lines)` or `sum(lines.map(line, line.price))`."""
    match node:
        case CelNode("call", "sum", (CelNode("method", "map", (items, *_)),)) | CelNode(
            "call", "sum", (items,)
        ):
            return items.source if field_path(items) else None
    return None


def _fields(test: CelNode) -> list[CelNode]:
    """The fields of the value that a test reads, outside loops."""
    if path := field_path(test):
        return [] if path in (("root",), ("parent",), ("input",), ("row",)) else [test]
    if test.kind == "call" and test.text == "has":
        return []
    parts = test.parts[:1] if test.is_loop else test.parts
    return list(dict.fromkeys(field for part in parts for field in _fields(part)))


def _shown(value: Json) -> str:
    return shorten(dump(value), 80)


def _run_function(
    function: Callable[..., object], takes_input: bool, value: Json, row: InputRow | None = None
) -> CheckFindings:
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
