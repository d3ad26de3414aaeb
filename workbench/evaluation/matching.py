"""Find the dataset row that a saved reply answers."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any

from workbench.core.messages import SavedReply
from workbench.core.values import dump, shorten
from workbench.errors import InputError, WorkbenchError
from workbench.evaluation.dataset import Case, Dataset, Row, name_some, read_id
from workbench.logs.report import LogReport
from workbench.recipes.prompt import build_prompt, variables
from workbench.recipes.recipe import Recipe


class ReplyMatcher:
    """Finds a reply's row by its id, or else by its input."""

    def __init__(self, dataset: Dataset, recipes: Sequence[Recipe]) -> None:
        self._dataset, self._recipes = dataset, recipes
        self._variables = tuple(dict.fromkeys(name for recipe in recipes for name in variables(recipe)))
        self._turns = Counter[tuple[str | None, int]]()
        self._answered: set[int] = set()
        self._stray_ids: set[str | None] = set()
        self._first_stray: SavedReply | None = None
        self._is_by_id = False
        self.strays = 0  # Replies that match no row.

    def case_for(self, reply: SavedReply, group: str | None) -> Case | None:
        id = read_id((reply.input or {}).get("id") if reply.run_id else reply.id)
        if case := self._dataset.by_id.get(id or ""):
            self._is_by_id = True
        elif cases := self._with_input_of(reply):
            case = cases[0]
            if len(cases) > 1:  # Rows with the same input take the replies in turn.
                case = cases[self._turns[group, case.number] % len(cases)]
                self._turns[group, cases[0].number] += 1
        else:
            self.strays, self._first_stray = self.strays + 1, self._first_stray or reply
            self._stray_ids.add(id)
            return None
        self._answered.add(case.number)
        return case

    def describe_strays(self) -> str:
        assert self._first_stray
        reply, replies = self._first_stray, f"{self.strays:,} {'reply' if self.strays == 1 else 'replies'}"
        text = (reply.input or {}).get("input")
        has = [f"the id {shorten(reply.id)!r}"] if reply.id else []
        has += [f"the input {shorten(str(text))!r}"] if text else []
        return f"{replies}, such as line {reply.line}, with {' and '.join(has) or 'no id and no input'}"

    def refuse_mismatched_files(self, log: LogReport) -> None:
        if not self._answered and not self.strays:
            raise InputError(f"The log has no replies. {' '.join(log.summary) or 'Check the file.'}")
        unanswered = [case for case in self._dataset.cases if case.number not in self._answered]
        # A log may cover more than the dataset, or less. A few unmatched ids on both sides mean a typo.
        has_typos = self._is_by_id and 0 < len(self._stray_ids - {None}) <= len(unanswered)
        if has_typos or not self._answered:
            raise InputError(
                f"The dataset and the log do not match. No reply matches {name_some(unanswered)}. No input "
                f"matches {self.describe_strays()}. Give both files the same `id` or the same `input`."
            )

    def _with_input_of(self, reply: SavedReply) -> list[Case] | None:
        if not reply.input:
            return None
        text = self._text_of(reply.input)
        return self._by_input.get(text) or self._by_message.get(text)

    def _text_of(self, row: Row) -> str:
        """The cells that the prompt uses. A log has one text for them all, under `input`."""
        cells = [row[name] for name in self._variables if name in row] or [row.get("input", "")]
        return _one_text(cells[0] if len(cells) == 1 else cells)

    @cached_property
    def _by_input(self) -> dict[str, list[Case]]:
        found = defaultdict(list)
        for case in self._dataset.cases:
            found[self._text_of(case.input)].append(case)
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
        for recipe in {
            each.prompt.user: each for each in self._recipes if each.prompt.user != "{{ input }}"
        }.values():
            for case in self._dataset.cases:
                with suppress(WorkbenchError):  # The dataset may have only ids and right answers.
                    found[_one_text(build_prompt(recipe, case.input).messages[-1]["content"])].append(case)
        return found


def _one_text(cell: Any) -> str:
    return " ".join((cell if isinstance(cell, str) else dump(cell)).split())
