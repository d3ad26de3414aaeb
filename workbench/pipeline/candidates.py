"""Checks each value found in a reply against the schema, separately from the others."""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from workbench.core.finish import read_finish_reason
from workbench.core.values import Json, shorten
from workbench.pipeline.catalogue import REPAIRS
from workbench.pipeline.fitting import Fit, Fitter
from workbench.pipeline.non_answers import MENTIONED, thousands_in_list
from workbench.pipeline.parsing import lexicon as lex
from workbench.pipeline.parsing import prose
from workbench.pipeline.parsing.decoding import decoded
from workbench.pipeline.parsing.edits import (
    MAX_CANDIDATES,
    TOO_MANY,
    Budget,
    Ending,
    OverLimitError,
    Reading,
    cut_off,
    may_be_cut_off,
)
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
        if self.reading.problem:
            return (self.reading.problem,)
        return self.fit.problems if self.fit else ()


@lru_cache(maxsize=64)
def ending(finish_reason: str | None) -> Ending:
    reason = read_finish_reason(finish_reason)
    if reason is None:
        return "unknown"
    return "stopped" if reason == "stop" else "cut"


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
    """An entry for each reading, or one for a run of them that are JSON Lines."""
    if not readings:
        return []
    if len(readings) == 1:
        return [fit_one(text, readings[0], fitter, end, budget)]
    # Both are keyed by a value's JSON text, and whether it needed repair.
    fits: dict[tuple[str, bool], Fit] = {}
    given_as_answer: set[tuple[str, bool]] = set()

    def fitted(reading: Reading) -> Entry:
        """A repeated value reuses its earlier fit. Only its position in the text is checked again."""
        if reading.problem:
            return fit_one(text, reading, fitter, end, budget)
        key = reading.json, bool(reading.edits)
        if key in given_as_answer and prose.is_mid_sentence(text, reading):
            return Entry(reading, fits[key])  # A sentence that quotes an earlier answer.
        if key not in fits:
            if len(fits) == MAX_CANDIDATES:
                raise OverLimitError(TOO_MANY)
            fits[key] = fitter.fit(reading, budget)
        entry = fit_one(text, reading, fitter, end, budget, fit=fits[key])
        if not entry.reading.problem:
            given_as_answer.add(key)
        return entry

    entries: list[Entry] = []
    for run in prose.runs(text, readings):
        may_be_lines = len(run) > 1 and fitter.outline.takes_list
        if may_be_lines and (lines := _as_lines(text, run, fitter, end, budget)):
            entries.append(lines)
        else:
            entries += map(fitted, run)
    return entries


def _as_lines(text: str, run: list[Reading], fitter: Fitter, end: Ending, budget: Budget) -> Entry | None:
    """Read consecutive values as JSON Lines. None if they are better treated as separate candidates."""
    are_objects = [text[line.start] in "{｛" for line in run]
    if any(are_objects) and not all(are_objects):
        return None
    if any(not line.problem and fitter.validator.fits_schema(line.value) for line in run):
        return None
    lines = prose.as_list(text, run)
    more_may_follow = end == "cut" or _MORE_LINES.match(text, lines.end)
    if more_may_follow and not lines.problem and not lines.unclosed:
        lines = lines._replace(
            json=lines.json.removesuffix("]"), problem=cut_off("in a run of JSON Lines", lines.end)
        )
    entry = fit_one(text, lines, fitter, end, budget)
    # If the schema is an object holding one list, a line may be that whole object, not one item.
    root = fitter.outline.root
    objects = [line.value for line in run if isinstance(line.value, dict)]
    if entry.problems and root.keys and any(map(root.resembles, objects)):
        return None
    return entry


def fit_one(
    text: str, reading: Reading, fitter: Fitter, end: Ending, budget: Budget, *, fit: Fit | None = None
) -> Entry:
    """Fit one reading to the schema, unless its `fit` is given, and check the text around it."""
    if fitter.options.off and (name := _needs_switched_off(reading, fitter.options.off)):
        if reading.problem and not reading.notation:
            return Entry(reading)  # Switching the repair on would not help.
        return Entry(reading._replace(problem=switched_off(name, reading)))
    problem = reading.problem or thousands_in_list(text, reading.start, reading.end)
    if not problem:
        fit = fit or fitter.fit(reading, budget)
        problem = _changed_number(text, reading, fit) or _problem_with_position(
            text, reading, fit, fitter, end
        )
    if not problem:
        return Entry(reading, fit)
    reading = reading._replace(problem=problem)
    if problem.cause == "cut_off" and "finished_items" in fitter.options.allow:
        return _finished_part(text, reading, fitter, budget) or Entry(reading)
    return Entry(reading)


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
    for kind in REPAIRS:
        if kind in kinds and kind in off:
            return kind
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
    for start, end, after, repair in reading.edits:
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
        if end == "cut" and _ends_at_another_value(text, reading.end):
            return cut_off("where another value was about to begin", len(text))
    return None if end == "stopped" else _maybe_unfinished(reading, fit, fitter, end)


def _ends_at_another_value(text: str, position: int) -> bool:
    opens_a_fence = text[-100:].rstrip().endswith("```json")
    return opens_a_fence or bool(_CALL_BEGINS.search(text, max(position, len(text) - 200)))


def _maybe_unfinished(reading: Reading, fit: Fit, fitter: Fitter, end: Ending) -> Problem | None:
    """Why the value may be incomplete, when the model is not known to have stopped by itself."""
    was_put_in_list = any(change.kind == "list_shape" and not change.location for change in fit.reshapings)
    if end == "cut":
        if reading.unclosed:
            return cut_off("before its last closing bracket", reading.end)
        if _is_number(reading.value):
            return cut_off("at a number, which may have had more digits", reading.end)
        if was_put_in_list and isinstance(fit.value, list):
            return cut_off("after the first of what may be JSON Lines", reading.end)
        return None
    if not reading.unclosed:
        return None
    last_character = reading.json[-reading.added_closers - 1]
    if "]" in reading.unclosed or was_put_in_list:
        where = "inside a list"
    elif last_character.isdigit():
        where = "at a number, which may have had more digits"
    elif not _has_all_properties(fit, reading.added_closers, fitter.outline.root):
        where = "in an object that lacks some of its properties"
    else:
        return None
    return cut_off(where, reading.end) if fit.problems else may_be_cut_off(where, reading.end)


def _has_all_properties(fit: Fit, depth: int, choice: Choice) -> bool:
    """Whether each unclosed object has every declared key. Each is the last member of its parent."""
    value: Json = fit.shaped
    place: tuple[str, ...] = ()
    dropped = {change.location for change in fit.reshapings if change.kind == "null_optional"}
    if any(change.kind == "wrappers" for change in fit.reshapings):
        depth -= 1  # One of the missing brackets was the wrapper's.
    for _ in range(depth):
        if not isinstance(value, dict) or not value:
            return False
        forms = [form for form in choice.forms if "object" in form.types and form.required <= value.keys()]
        absent = {key for form in forms for key in form.properties if key not in value}
        if not forms or any((*place, key) not in dropped for key in absent):
            return False
        last = next(reversed(value))
        value, choice, place = value[last], forms[0].child(last), (*place, last)
    return True


def _is_number(value: Json) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)
