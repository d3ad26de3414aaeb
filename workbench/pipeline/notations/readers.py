"""Runs the notations' readers on one reply, and turns what they find into candidates.

Each notation is a row of `catalogue.NOTATIONS` and a module in this package with two names:

    START                    a pattern that matches where the notation may begin
    read(source, match)      a `Found` that starts at or after the match, or None if it is not this notation

The JSON scan asks `next_reading` before each value, so whichever begins first in the text is read first.
JSON inside a notation is therefore never a candidate, and a notation inside a JSON string is never read.
"""

import json
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cache, cached_property, partial
from importlib import import_module
from typing import Any

from workbench.core.values import Span
from workbench.pipeline.catalogue import NOTATIONS
from workbench.pipeline.notations.base import Found, ReplyText, unreadable
from workbench.pipeline.parsing.decoding import HUGE_NUMBER, read_strictly
from workbench.pipeline.parsing.edits import (
    Ending,
    Reading,
    StepBudget,
    TextRepair,
    UnreadableError,
    cut_off,
    may_be_cut_off,
)
from workbench.pipeline.records import Problem
from workbench.schema.index import Outline

_HINTS = {name: re.compile(notation.hint) for name, notation in NOTATIONS.items()}
_ANY_HINT = re.compile("|".join(notation.hint for notation in NOTATIONS.values()))
_CLOSING_MARKS = re.compile(
    r"(?:\s++|\]<\]minimax\[>\[|</[^<>]*+>|<[^<>]*(?:\|>|｜>)|<end_\w++>|```(?!\w))*+"
)
_FENCED = re.compile(r"\s*+```[\w+-]*+[ \t\r]*+\n(.*)```\s*+", re.DOTALL)
_PROSE = re.compile(r"\Z|\w[\w'’]*+[,.!]? [^<\[({`]*+\Z")


@cache
def _module(name: str) -> Any:
    return import_module(f"workbench.pipeline.notations.{name.replace('-', '_')}")


class Readers:
    _next: dict[str, re.Match[str]] | None = None  # Where each notation may next begin.

    def __init__(self, text: str, outline: Outline, budget: StepBudget, end: Ending) -> None:
        self.text, self.outline, self.budget, self.end = text, outline, budget, end

    @cached_property
    def source(self) -> ReplyText:
        return ReplyText(self.text, self.outline, self.budget)

    def next_reading(self, position: int, limit: int) -> Reading | None:
        """The first notation that begins between these two offsets, both included."""
        if self._next is None:
            self._next = {}
            if first := _ANY_HINT.search(self.text, position):
                for name, hint in _HINTS.items():
                    if hint.search(self.text, first.start()):
                        self._search(self._next, name, position)
        while self._next:
            name, match = min(self._next.items(), key=lambda upcoming: upcoming[1].start())
            if match.start() > limit:
                break
            if match.start() >= position:
                self.budget.lap("extract")
                self.budget.spend(8)
                if found := _module(name).read(self.source, match):
                    return self._reading(name, found)
            self._search(self._next, name, max(position, match.start() + 1))
        return None

    def unfenced_yaml(self, span: Span, starts: Sequence[int]) -> Reading | None:
        """`starts` are those of the JSON candidates. Parsing is slow, and useless unless it covers them."""
        found = _module("yaml").read_unfenced(self.source, *span)
        if not found or any(span[0] <= at < found.start or found.end <= at < span[1] for at in starts):
            return None
        # YAML has no end marker, so its absence is no sign of a cut-off unless the finish reason says so.
        return self._reading("yaml", found._replace(closed=found.closed or self.end != "cut"))

    def custom(self, readers: Mapping[str, Callable[[str], Any]], span: Span) -> Reading | None:
        """The first of the user's readers that returns a value for this part of the reply."""
        text = self.text[slice(*span)]
        if fenced := _FENCED.fullmatch(text):
            span = span[0] + fenced.start(1), span[0] + fenced.end(1)
            text = fenced[1]
        body, start = text.strip(), span[1] - len(text.lstrip())
        for name, read in readers.items():
            try:
                value = read(body)
            except ValueError:
                continue
            if value is not None:
                found = Found(start, start + len(body), partial(_dumped, value), closed=self.end != "cut")
                return self._reading(name, found)
        return None

    def _search(self, upcoming: dict[str, re.Match[str]], name: str, position: int) -> None:
        if match := _module(name).START.search(self.text, position):
            upcoming[name] = match
        else:
            upcoming.pop(name, None)

    def _reading(self, name: str, found: Found) -> Reading:
        label = NOTATIONS[name].label if name in NOTATIONS else name
        span = found.start, found.end
        reading = Reading(*span, (), "", notation=name)
        try:
            if name in NOTATIONS and not self.outline.schema:
                raise unreadable("that needs a schema, which decides the type of each value")
            source = found.to_json()
        except UnreadableError as error:
            problem = error.problem
            if self.end == "cut" and found.end == len(self.text):
                problem = cut_off(f"inside its {label}", found.end)
            elif problem.cause != "cut_off":
                message = f"The reply's {label} cannot be read: {problem.message}."
                problem = replace(problem, message=message, span=span)
            return reading._replace(problem=problem)
        except ValueError:
            return reading._replace(problem=HUGE_NUMBER)
        finally:
            self.budget.lap(name)
        if incomplete := self._may_go_on(found, label):
            return reading._replace(problem=incomplete)
        if not (parsed := read_strictly(source, 0)):
            return reading._replace(problem=HUGE_NUMBER)
        why = TextRepair(name, f"{label} instead of JSON", "reinterpreted")
        edits = (
            [] if source == self.text[found.start : found.end] else [(found.start, found.end, source, why)]
        )
        return reading._replace(edits=edits, json=source, value=parsed.value, problem=parsed.problem)

    def _may_go_on(self, found: Found, label: str) -> Problem | None:
        """Why the answer may be incomplete, when the model is not known to have stopped by itself."""
        if self.end == "stopped":
            return None
        if not found.closed:
            where = f"before the end of its {label}"
            return cut_off(where, found.end) if self.end == "cut" else may_be_cut_off(where, found.end)
        if self.end == "cut":
            marks = _CLOSING_MARKS.match(self.text, found.end)
            if not _PROSE.match(self.text, marks.end() if marks else found.end):
                return cut_off("where another answer may have begun", len(self.text))
        return None


def _dumped(value: Any) -> str:
    try:
        return json.dumps(value, ensure_ascii=False, indent=2, allow_nan=False, default=_iso_format)
    except (TypeError, ValueError) as error:
        raise unreadable(f"the reader's result is not JSON data ({error})") from None


def _iso_format(value: Any) -> str:
    if not hasattr(value, "isoformat"):
        raise TypeError(f"it holds a {type(value).__name__}")
    return str(value.isoformat())
