"""Find the dataset row that a saved reply answers."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import Any

from workbench.core.attachments import attachment_name
from workbench.core.cells import InputCells
from workbench.core.messages import SavedReply
from workbench.core.values import shorten, text_or_json, value_at
from workbench.errors import InputError, WorkbenchError
from workbench.evaluation.dataset import Case, Dataset, name_some, read_id
from workbench.logs.report import LogReport
from workbench.recipes.prompt import build_prompt, variables
from workbench.recipes.recipe import Recipe


class ReplyMatcher:
    """Finds a reply's row by its id or by its input. Where the two name different rows, the input decides."""

    def __init__(self, dataset: Dataset, recipes: Sequence[Recipe]) -> None:
        self._dataset, self._recipes = dataset, recipes
        self._variables = tuple(dict.fromkeys(name for recipe in recipes for name in variables(recipe)))
        self._turns = Counter[tuple[str | None, int]]()
        self._answered: set[int] = set()
        self._stray_ids: set[str | None] = set()
        self._first_stray: SavedReply | None = None
        self._is_by_id = False
        self._strays = 0  # Replies that match no row.
        self._renumbered: list[SavedReply] = []  # Their id is that of a row with another input.
        self._unconfirmed: list[SavedReply] = []  # Matched by id, with an input that no row has.

    def case_for(self, reply: SavedReply, group: str | None) -> Case | None:
        # A run has an id of its own, and holds its whole row. In `run --json`, that is the column `input`.
        row = value_at(reply.input, "input")
        is_run = isinstance(row, dict) and not row.keys().isdisjoint(self._variables)
        if is_run:
            reply = replace(reply, input=row)
        id = read_id((reply.input or {}).get("id") if reply.run_id or is_run else reply.id)
        case = self._dataset.by_id.get(id or "")
        if case and self._has_other_input(reply, case):
            if self._with_input_of(reply):
                self._renumbered.append(reply)
                case = None
            elif self._text_of(case.input) not in self._text_of(reply.input or {}):
                self._unconfirmed.append(reply)
        if case:
            self._is_by_id = True
        elif cases := self._with_input_of(reply):
            case = cases[0]
            if len(cases) > 1:  # Rows with the same input take the replies in turn.
                case = cases[self._turns[group, case.number] % len(cases)]
                self._turns[group, cases[0].number] += 1
        else:
            self._strays += 1
            self._first_stray = self._first_stray or reply
            self._stray_ids.add(id)
            return None
        self._answered.add(case.number)
        return case

    def notes(self) -> Iterator[str]:
        """On the replies that did not match one row by both their id and their input."""
        if self._first_stray:
            yield f"Not scored, because no input matches: {_describe(self._first_stray, self._strays)}."
        if replies := self._renumbered:
            described = _describe(replies[0], len(replies))
            yield f"Matched by input, because the dataset gives the id to another input: {described}."
        if replies := self._unconfirmed:
            described = _describe(replies[0], len(replies))
            yield f"Matched by id, although the dataset's row has another input: {described}."

    def refuse_mismatched_files(self, log: LogReport) -> None:
        if not self._answered and not self._strays:
            raise InputError(f"The log has no replies. {' '.join(log.summary) or 'Check the file.'}")
        unanswered = [case for case in self._dataset.cases if case.number not in self._answered]
        # A log may cover more than the dataset, or less. A few unmatched ids on both sides mean a typo.
        has_typos = self._is_by_id and 0 < len(self._stray_ids - {None}) <= len(unanswered)
        if self._first_stray and (has_typos or not self._answered):
            raise InputError(
                f"The dataset and the log do not match. No reply matches {name_some(unanswered)}. No input "
                f"matches {_describe(self._first_stray, self._strays)}. Give both files the same `id` or the "
                "same `input`."
            )

    def _has_other_input(self, reply: SavedReply, case: Case) -> bool:
        """Either file may hold only ids."""
        sent, known = self._text_of(reply.input or {}), self._text_of(case.input)
        if not sent or not known or sent == known:
            return False
        return all(each is not case for each in self._with_input_of(reply) or ())

    def _with_input_of(self, reply: SavedReply) -> list[Case] | None:
        if not reply.input:
            return None
        text = self._text_of(reply.input)
        return self._by_input.get(text) or self._by_message.get(text)

    def _text_of(self, row: InputCells) -> str:
        """The cells that the prompt uses. A log has one text for them all, under `input`."""
        cells = [row[name] for name in self._variables if name in row] or [row.get("input", "")]
        return _one_text(cells[0] if len(cells) == 1 else cells)

    @cached_property
    def _by_input(self) -> dict[str, list[Case]]:
        found = defaultdict(list)
        for case in self._dataset.cases:
            text = self._text_of(case.input)
            for each in {text, attachment_name(text)}:  # A log may only name a document.
                found[each].append(case)
        if len(self._variables) > 1:
            for case in self._dataset.cases:
                if (text := _one_text(case.input.get("input", ""))) != self._text_of(case.input):
                    found[text].append(case)
        found.pop("", None)
        return found

    @cached_property
    def _by_message(self) -> dict[str, list[Case]]:
        """An application's log holds the whole user message, and not the input that was put into it."""
        found = defaultdict(list)
        by_template = {recipe.prompt.user: recipe for recipe in self._recipes}
        by_template.pop("{{ input }}", None)  # The message is the input.
        for recipe in by_template.values():
            for case in self._dataset.cases:
                with suppress(WorkbenchError):  # The dataset may have only ids and right answers.
                    found[_one_text(build_prompt(recipe, case.input).messages[-1]["content"])].append(case)
        return found


def _describe(first: SavedReply, number: int) -> str:
    text = (first.input or {}).get("input")
    has = [f"the id {shorten(first.id)!r}"] if first.id else []
    has += [f"the input {shorten(str(text))!r}"] if text else []
    replies = "1 reply" if number == 1 else f"{number:,} replies"
    return f"{replies}, such as line {first.line}, with {' and '.join(has) or 'no id and no input'}"


def _one_text(cell: Any) -> str:
    return " ".join(text_or_json(cell).split())
