"""Checks each value found in a reply against the schema, separately from the others."""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from workbench.core.finish import read_finish_reason
from workbench.core.values import Json, shorten
from workbench.pipeline.fitting import Fit, Fitter
from workbench.pipeline.non_answers import MENTIONED, thousands_in_list
from workbench.pipeline.options import REPAIRS
from workbench.pipeline.parsing import lexicon as lex
from workbench.pipeline.parsing import prose
from workbench.pipeline.parsing.decoding import decoded
from workbench.pipeline.parsing.edits import Ending, Reading, cut_off, may_be_cut_off
from workbench.pipeline.parsing.limits import MAX_CANDIDATES, TOO_MANY, Budget, OverLimitError
from workbench.pipeline.parsing.tokens import finished_items
from workbench.pipeline.records import Problem
from workbench.schema.index import Choice

_MORE_LINES = re.compile(rf"\s*+(?:,\s*+{lex.END}|,?\s*+{lex.ELLIPSIS})")
_CALL_BEGINS = re.compile(
    r"\[TOOL_CALLS\]|<[|｜]?(?:\w++:)?(?:tool[_▁]call(?:[_▁](?:begin|start))?[|｜]?>|function=|invoke )"
    r"|<\|start\|>"
)


class Entry(NamedTuple):
    """One candidate answer. It has a `fit` only if it could be read completely."""

    reading: Reading
    fit: Fit | None = None

    @property
    def problems(self) -> tuple[Problem, ...]:
        return (self.reading.problem,) if self.reading.problem else self.fit.problems if self.fit else ()


@lru_cache(maxsize=64)
def ending(finish_reason: str | None) -> Ending:
    reason = read_finish_reason(finish_reason)
    return "unknown" if reason is None else "stopped" if reason == "stop" else "cut"


def switched_off(name: str, reading: Reading) -> Problem:
    return Problem(
        cause="syntax",
        message=f'The reply needs "{name}", which is switched off.',
        remedy="Reply with valid JSON and nothing else.",
        span=(reading.start, reading.end),
    )


def fit_all(
    text: str, readings: Sequence[Reading], fitter: Fitter, end: Ending, budget: Budget
) -> list[Entry]:
    if len(readings) < 2:
        return [fit_one(text, readings[0], fitter, end, budget)] if readings else []
    fits: dict[tuple[str, bool], Fit] = {}
    given: set[tuple[str, bool]] = set()

    def fitted(reading: Reading) -> Entry:
        """A repeated value reuses its earlier fit. Only its position in the text is checked again."""
        if reading.problem:
            return fit_one(text, reading, fitter, end, budget)
        key = reading.json, bool(reading.edits)
        if key in given and prose.is_mid_sentence(text, reading):
            return Entry(reading, fits[key])  # A sentence that quotes an earlier answer.
        if key not in fits:
            if len(fits) == MAX_CANDIDATES:
                raise OverLimitError(TOO_MANY)
            fits[key] = fitter.fit(reading, budget)
        entry = fit_one(text, reading, fitter, end, budget, fit=fits[key])
        if entry.reading is reading:
            given.add(key)
        return entry

    entries: list[Entry] = []
    for run in prose.runs(text, readings):
        whole = (
            _as_lines(text, run, fitter, end, budget) if len(run) > 1 and fitter.outline.takes_list else None
        )
        entries += [whole] if whole else map(fitted, run)
    return entries


def _as_lines(text: str, run: list[Reading], fitter: Fitter, end: Ending, budget: Budget) -> Entry | None:
    """Read consecutive values as JSON Lines. None if they are better treated as separate candidates."""
    if len({text[line.start] in "{｛" for line in run}) > 1:
        return None
    if any(not line.problem and fitter.validator.fits_schema(line.value) for line in run):
        return None
    lines = prose.as_list(text, run)
    if not lines.problem and not lines.unclosed and (end == "cut" or _MORE_LINES.match(text, lines.end)):
        lines = lines._replace(json=lines.json[:-1], problem=cut_off("in a run of JSON Lines", lines.end))
    entry = fit_one(text, lines, fitter, end, budget)
    # If the schema is an object holding one list, a line may be that whole object, not one item.
    root = fitter.outline.root
    if entry.problems and any(
        isinstance(line.value, dict) and root.keys and root.resembles(line.value) for line in run
    ):
        return None
    return entry


def fit_one(
    text: str, reading: Reading, fitter: Fitter, end: Ending, budget: Budget, *, fit: Fit | None = None
) -> Entry:
    if fitter.options.off and (name := _needs_switched_off(reading, fitter.options.off)):
        return Entry(
            reading._replace(
                problem=switched_off(name, reading)
                if reading.notation
                else reading.problem or switched_off(name, reading)
            )
        )
    if not reading.problem and (problem := thousands_in_list(text, reading.start, reading.end)):
        reading = reading._replace(problem=problem)
    fit = None if reading.problem else fit or fitter.fit(reading, budget)
    if fit and (
        problem := _changed_number(text, reading, fit)
        or _problem_with_position(text, reading, fit, fitter, end)
    ):
        reading, fit = reading._replace(problem=problem), None
    if reading.problem and reading.problem.cause == "cut_off" and "finished_items" in fitter.options.allow:
        return _finished_part(text, reading, fitter, budget) or Entry(reading)
    return Entry(reading, fit)


def _finished_part(text: str, cut: Reading, fitter: Fitter, budget: Budget) -> Entry | None:
    if not (items := finished_items(text, cut)):
        return None
    entry = fit_one(text, decoded(text, items, budget), fitter, "stopped", budget)
    return None if entry.problems else entry


def _needs_switched_off(reading: Reading, off: frozenset[str]) -> str | None:
    if reading.notation:
        return reading.notation if reading.notation in off else None
    kinds = reading.repairs
    if "list_shape" in kinds and "shape" in off:
        return "shape"
    if name := next((kind for kind in REPAIRS if kind in kinds & off), None):
        return name
    return "syntax" if "syntax" in off and kinds - {"json-repair"} else None


def _changed_number(text: str, reading: Reading, fit: Fit) -> Problem | None:
    """A number such as `0x1F` that the schema wants as a string: "31" is not what the model wrote."""
    if not (reading.edits and fit.reshapings):
        return None
    as_strings = {
        change.after
        for change in fit.reshapings
        if change.kind == "scalar_types" and isinstance(change.after, str)
    }
    for start, end, after, repair in reading.edits if as_strings else ():
        if repair.kind == "literals" and after in as_strings:
            message = f"{shorten(text[start:end])} has no quotes, but the schema wants a string."
            return Problem(
                cause="type", message=message, remedy="Put it in double quotes.", span=(start, end)
            )
    return None


def _problem_with_position(
    text: str, reading: Reading, fit: Fit, fitter: Fitter, end: Ending
) -> Problem | None:
    """Why a readable value is not the complete answer, based on the text around it."""
    if reading.end < len(text) and not fit.problems:
        if prose.is_mid_sentence(text, reading):
            if end == "cut":  # It may be a draft, in reasoning whose opening tag was part of the prompt.
                return cut_off("while it was still discussing this value", len(text))
            if isinstance(fit.value, dict) and not fitter.outline.root.resembles(fit.value):
                return MENTIONED
        if end == "cut" and (
            text[-100:].rstrip().endswith("```json")
            or _CALL_BEGINS.search(text, max(reading.end, len(text) - 200))
        ):
            return cut_off("where another value was about to begin", len(text))
    return None if end == "stopped" else _maybe_unfinished(reading, fit, fitter, end)


def _maybe_unfinished(reading: Reading, fit: Fit, fitter: Fitter, end: Ending) -> Problem | None:
    """Why the value may be incomplete, when the model is not known to have stopped by itself."""
    listed = any(change.kind == "list_shape" and not change.location for change in fit.reshapings)
    if end == "cut":
        if reading.unclosed:
            return cut_off("before its last closing bracket", reading.end)
        if _is_number(reading.value):
            return cut_off("at a number, which may have had more digits", reading.end)
        if listed and isinstance(fit.value, list):
            return cut_off("after the first of what may be JSON Lines", reading.end)
        return None
    if not reading.unclosed:
        return None
    if "]" in reading.unclosed or listed:
        where = "inside a list"
    elif reading.json[-reading.added_closers - 1].isdigit():
        where = "at a number, which may have had more digits"
    elif not _has_all_properties(fit, reading.added_closers, fitter.outline.root):
        where = "in an object that lacks some of its properties"
    else:
        return None
    return (cut_off if fit.problems else may_be_cut_off)(where, reading.end)


def _has_all_properties(fit: Fit, depth: int, choice: Choice) -> bool:
    """Whether each unclosed object has every declared key. Each is the last member of its parent."""
    value: Json = fit.shaped
    place: tuple[str, ...] = ()
    dropped = {change.location for change in fit.reshapings if change.kind == "null_optional"}
    for _ in range(depth - any(change.kind == "wrappers" for change in fit.reshapings)):
        if not isinstance(value, dict) or not value:
            return False
        forms = [form for form in choice.forms if "object" in form.types and form.required <= value.keys()]
        if not forms or any(
            key not in value and (*place, key) not in dropped for form in forms for key in form.properties
        ):
            return False
        last = next(reversed(value))
        value, choice, place = value[last], forms[0].child(last), (*place, last)
    return True


def _is_number(value: Json) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)
