"""A dataset: input rows with their right answers, checked against the recipes before anything is sent."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from workbench.core.attachments import split_reference
from workbench.core.cells import InputCells, columns_of
from workbench.core.label_columns import is_label_column
from workbench.core.values import Json, dump, shorten
from workbench.core.words import count, fold, quoted, some
from workbench.errors import InputError
from workbench.history.labels import default_file, labels_from_app
from workbench.recipes.input_key import InputReader
from workbench.recipes.lint import inputs, list_findings
from workbench.recipes.recipe import Recipe
from workbench.recipes.rows import attach_all, files_in
from workbench.recipes.versions import lineage
from workbench.schema.compiled import Schema
from workbench.scoring.expected import LabelReader, is_blank
from workbench.scoring.label_notation import with_plain_labels


class Case(NamedTuple):
    """One row of a dataset."""

    number: int  # Its position among the inputs, from 1.
    id: str | None  # From the column `id`.
    input: InputCells  # The whole row.
    expected: Json  # None if it has no right answer.
    key: str  # Its `input_key`: rows that share it are one input.
    attached: InputCells  # The row with its files, as it is sent. `input` may only name them.
    schema: Schema | None = None  # That of the row or its saved reply, where the recipe has none.
    is_from_queue: bool = False  # Whether `expected` was given in the review queue.

    @property
    def name(self) -> str:
        """For messages: `input 3 "Will it rain?"`, or `id a17 "Will it rain?"`."""
        texts = (
            cell for name, cell in self.input.items() if fold(name) != "id" and not is_label_column(name)
        )
        text = self.input.get("input", next(texts, ""))
        if isinstance(text, str) and (reference := split_reference(text)):  # A document goes by its name.
            text, _ = reference
            if text == self.id:
                return shorten(text, 80)
        shown = shorten(" ".join(text.split()) if isinstance(text, str) else dump(text), 50)
        start = f"id {shorten(self.id, 40)}" if self.id else f"input {self.number:,}"
        return f'{start} "{shown}"' if shown else start


@dataclass(frozen=True)
class Dataset:
    cases: Sequence[Case]
    notes: Sequence[str] = ()

    @staticmethod
    def of(rows: Sequence[InputCells], recipes: Sequence[Recipe], path: str | None = None) -> "Dataset":
        """Raises if an id is repeated, a label cannot be matched, or there is no label at all.

        `path` is the file that the rows came from. The attachments that they name lie in its folder.
        """
        columns = columns_of(rows)
        id_column = next((name for name in columns if fold(name) == "id"), "id")
        schemas = [recipe.json_schema for recipe in recipes]
        rows, reader = with_plain_labels(rows, schemas), LabelReader(schemas)
        key_of = InputReader(recipes).key
        cases = []
        for number, (row, sent) in enumerate(zip(rows, _attached(rows, recipes, path), strict=True), 1):
            cases.append(Case(number, read_id(row.get(id_column)), row, reader.read(row), key_of(sent), sent))
        notes = []
        for recipe in {lineage(recipe): recipe for recipe in recipes}.values():
            if answers := labels_from_app(recipe, rows, path):
                cases = [
                    case._replace(expected=answers.get(at, case.expected)) for at, case in enumerate(cases)
                ]
                notes.append(
                    f"Added or corrected in the app: {count(len(answers), 'right answer')}, from "
                    f"{default_file(lineage(recipe))}."
                )
        if mistakes := list(inputs.labels(recipes, rows, [case.expected for case in cases])):
            raise InputError(f"The dataset's right answers cannot be used:{list_findings(mistakes)}")
        if all(case.expected is None for case in cases):
            raise _no_labels(columns)
        dataset = Dataset(cases, notes)
        for case in cases:
            if case.id and (first := dataset.by_id[case.id]) is not case:
                raise InputError(
                    f"Inputs {first.number:,} and {case.number:,} have the same id {shorten(case.id)!r}. "
                    "Give each input its own id, or remove the column."
                )
        return dataset

    @cached_property
    def by_id(self) -> dict[str, Case]:
        return {case.id: case for case in reversed(self.cases) if case.id}


def read_id(cell: Any) -> str | None:
    """As text, so that 7 in JSON, "7" in a CSV and 7.0 in a spreadsheet are the same id."""
    if cell is None or is_blank(cell):
        return None
    text = str(cell).strip()
    return text[:-2] if text.endswith(".0") and text[:-2].isdecimal() else text


def _attached(
    rows: Sequence[InputCells], recipes: Sequence[Recipe], path: str | None
) -> Sequence[InputCells]:
    if path:
        with suppress(InputError):  # Sending names a missing file itself, and saved replies need none.
            return attach_all(recipes, rows, files_in(Path(path).parent))
    return rows


def unscored_notes(cases: Sequence[Case]) -> list[str]:
    """Sentences on the rows and cells that have no label, and on labels that contradict each other."""
    notes = []
    if unlabelled := [case for case in cases if case.expected is None]:
        notes.append(f"Not scored, for lack of a right answer: {name_some(unlabelled)}.")
    labelled = [case for case in cases if case.expected is not None]
    columns = [
        name for name in columns_of([case.input for case in cases]) if "." in name and is_label_column(name)
    ]
    if empty := sum(1 for case in labelled for name in columns if is_blank(case.input.get(name))):
        notes.append(
            f"Not scored: {count(empty, 'empty label cell')}. Write null in a cell if the model should "
            "leave that field out."
        )
    answers: dict[str, Json] = {}
    if disputed := [
        case for case in labelled if answers.setdefault(case.key, case.expected) != case.expected
    ]:
        notes.append(f"An earlier row has the same input and another right answer: {name_some(disputed)}.")
    return notes


def name_some(cases: Iterable[Case], limit: int = 3) -> str:
    """Such as `input 3 "Will it rain?" and 12 more`."""
    return some([case.name for case in {case.key: case for case in cases}.values()], limit)


def _no_labels(columns: Mapping[str, None]) -> InputError:
    if any(map(is_label_column, columns)):
        return InputError("The dataset's `expected` cells are all empty. Fill in some right answers.")
    return InputError(
        f"The dataset has no right answers: its columns are {quoted(columns)}. Put them in a column named "
        "`expected` (the whole value, as JSON), or in columns named `expected.FIELD`. "
        "`workbench init TABLE` writes such a dataset from a table with your own headers."
    )
