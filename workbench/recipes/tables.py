"""`from_table`: a first recipe and a dataset, from a table of inputs and their right answers."""

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain, count
from keyword import iskeyword
from pathlib import Path, PurePath, PureWindowsPath
from typing import Any, NamedTuple

from workbench.core.attachments import Attachment, documents_in, with_texts
from workbench.core.cells import columns_of
from workbench.core.config_model import did_you_mean
from workbench.core.grounding import input_text
from workbench.core.label_columns import is_label_column, label_header_parts
from workbench.core.values import Json, as_tuple, dump, shorten
from workbench.core.words import fold, some
from workbench.core.written_values import amount_of, decimal_marks_shown, normalize_text
from workbench.errors import InputError
from workbench.files.datasets import is_filled, read_inputs
from workbench.files.documents import document_in
from workbench.files.records import Note
from workbench.files.writing import write_atomically
from workbench.paths import user_folder
from workbench.recipes import saved
from workbench.recipes.bundled import bundled_names
from workbench.recipes.label_schema import (
    AnswerInText,
    read_label_lists,
    read_numbers,
    schema_from_labels,
    scoring_for_texts,
)
from workbench.recipes.recipe import Recipe
from workbench.schema.infer import covering_schema
from workbench.scoring.expected import LabelReader, as_data, is_blank

INSTRUCTIONS = "Read the input, and give each field of the answer."
_IF_OPTIONAL = "Leave out a field that the input says nothing about."
_ID = re.compile(r"(?i:(.*[\s_-])?id)|.*[a-z]I[Dd]|#|(?i:index)|Unnamed: \d+")
_PRIVATE = re.compile(r"(internal|private|reviewer|annotator)(note|comment|remark)s?")
_QUESTION_NAMES = ("question", "prompt", "instruction")
_TEXT_NAMES = ("context", "passage", "document", "text", "message")
_ANSWER_NAMES = (
    "answer", "label", "target", "output", "response", "reply", "completion", "translation", "gold",
)  # fmt: skip
_RESERVED = ("row", "expected", "id", "self", "true", "false", "none")  # Not usable as a prompt's variable.


class Columns(NamedTuple):
    inputs: Sequence[str]
    answers: Sequence[str]


@dataclass(frozen=True, kw_only=True)
class TableTask:
    recipe: Recipe
    dataset: list[dict[str, Any]]  # The rows, with the recipe's variables, `expected` and the unused columns.
    notes: list[str]  # How the table was read, and what was left out.
    table_is_dataset: bool  # Whether the table itself can be evaluated as it is.

    def save_dataset(self, path: Path) -> None:
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            rows = [with_texts(row, partial(_copied, path)) for row in self.dataset]
            write_atomically(path, "".join(f"{dump(row)}\n" for row in rows))
        except OSError as error:
            raise InputError(f"Cannot write {path}: {error.strerror}. Choose another folder.") from None


def _copied(dataset: Path, file: Attachment) -> str:
    """The path by which the dataset names a document. It can reach only files under its own folder."""
    beside = document_in(dataset.parent, file.name)
    if beside == file or not file.is_available:
        return file.name
    relative = f"{dataset.stem}-files/{file.digest[:8]}-{PureWindowsPath(file.name).name}"
    (dataset.parent / relative).parent.mkdir(exist_ok=True)
    write_atomically(dataset.parent / relative, file.read())
    return relative


def from_table(
    table: Any,
    *,
    inputs: Iterable[str] = (),
    answers: Iterable[str] = (),
    name: str | None = None,
    encoding: str | None = None,
) -> TableTask:
    """Make a recipe whose schema fits the right answers in a file, a folder, a data frame or a list.

    `inputs` and `answers` name columns. Those that are not named are guessed, and the notes say how.
    """
    notes: list[Note] = []
    rows = read_inputs(table, encoding=encoding, on_note=notes.append)
    if documents_in(rows[0]) and all(row.keys() == {"id", "input"} for row in rows):
        raise InputError("No document has an answer. Beside some, save NAME.json with the value to extract.")
    columns = choose_columns(rows, as_tuple("inputs", inputs), as_tuple("answers", answers))
    name = name or (
        Path(os.path.normpath(Path(table).absolute())).name if isinstance(table, str | os.PathLike) else ""
    )
    return make_task(rows, columns, task_name(name), map(str, notes))


def task_name(file_name: str) -> str:
    return re.sub(r"[^\w-]+", "_", PurePath(file_name).stem)[:50].strip("_-") or "examples"


def choose_columns(
    rows: Sequence[Mapping[str, Any]], inputs: Sequence[str] = (), answers: Sequence[str] = ()
) -> Columns:
    """Columns named `input` and `expected` keep their meaning. Others go by their names and lengths."""
    names = list(columns_of(rows))
    inputs, answers = ([_column(each, names) for each in given] for given in (inputs, answers))
    answers = answers or [each for each in names if is_label_column(each) and each not in inputs]
    free = [each for each in names if each not in (*inputs, *answers) and not _is_special(each)]
    with_documents = [each for each in free if documents_in([row.get(each) for row in rows[:200]])]
    if not inputs and with_documents:
        inputs = [each for each in free if each in with_documents or each == "input"]
    elif not inputs and "input" in free:
        inputs = ["input"]
    elif not inputs and free:
        inputs = free if answers else _likely_inputs(rows, free)
    return Columns(inputs, answers or [each for each in free if each not in inputs])


def _likely_inputs(rows: Sequence[Mapping[str, Any]], columns: list[str]) -> list[str]:
    """A question with the text that it is about, or else the longest texts that are not named as answers."""
    if any(fold(column) in _QUESTION_NAMES for column in columns):
        return [column for column in columns if fold(column) in (*_QUESTION_NAMES, *_TEXT_NAMES)]
    others = [column for column in columns if fold(column) not in _ANSWER_NAMES] or columns
    head = rows[:200]
    mostly_filled = [
        column for column in others if 2 * sum(row.get(column) not in ("", None) for row in head) > len(head)
    ]
    return [
        max(mostly_filled or others, key=lambda column: sum(len(str(row.get(column) or "")) for row in head))
    ]


def _is_special(column: str) -> bool:
    return is_label_column(column) or bool(_ID.fullmatch(column) or _PRIVATE.fullmatch(fold(column)))


def _column(wanted: str, names: Sequence[str]) -> str:
    if found := [name for name in names if name == wanted] or [n for n in names if fold(n) == fold(wanted)]:
        return found[0]
    hint = did_you_mean(wanted, names) or f" It has: {_listed(names)}."
    raise InputError(f"The table has no column {shorten(wanted)!r}.{hint}")


def make_task(
    rows: Sequence[Mapping[str, Any]], columns: Columns, name: str, notes: Iterable[str] = ()
) -> TableTask:
    if not columns.inputs or not columns.answers:
        raise InputError(
            "The table needs a column of inputs and at least one column of right answers. "
            f"Its columns are: {_listed(columns_of(rows))}. Name those of each kind, or add what is missing."
        )
    if both := [each for each in columns.inputs if each in columns.answers]:
        raise InputError(f"The column {shorten(both[0])!r} is both an input and an answer. Choose one role.")
    variables = _renamed(columns.inputs, list(map(_variable, columns.inputs)))
    is_dataset = all(map(is_label_column, columns.answers)) and all(
        fold(column) == fold(variable) for column, variable in variables.items()
    )
    given = [
        {new: "" if row.get(old) is None else row[old] for old, new in variables.items()} for row in rows
    ]
    if empty := next((number for number, row in enumerate(given, 1) if not is_filled(row)), None):
        raise InputError(
            f"Row {empty:,} has nothing under {_listed(variables)}, which is taken as the input. "
            "Fill it in, remove the row, or choose another input column."
        )
    findings: list[str] = []
    label_rows, is_as_typed = _label_rows(rows, columns.answers, findings)
    is_dataset = is_dataset and is_as_typed
    expected = _answers(label_rows, columns.answers)
    if all(answer is None for answer in expected):
        raise InputError(f"Every cell under {_listed(columns.answers)} is empty. Fill in some right answers.")
    if not any(isinstance(answer, dict) for answer in expected):  # Models give an object more reliably.
        expected, is_dataset = [None if each is None else {"answer": each} for each in expected], False

    examples = [
        AnswerInText(answer, normalize_text(input_text(row)))
        for row, answer in zip(given, expected, strict=True)
        if answer is not None
    ]
    schema = schema_from_labels(examples, findings)
    unused = [each for each in columns_of(rows) if each not in (*columns.inputs, *columns.answers)]
    roles = f"Input: {_listed(columns.inputs)}. Right answers: {_listed(columns.answers)}."
    if unused:
        roles += f" Not used: {_listed(unused)}."
    if unread := [file.name for file in documents_in(given) if not file.is_available]:
        findings.append(f"These files are missing, or outside the table's folder: {some(unread)}.")
    headers = list(columns_of(label_rows))
    recipe = starter_recipe(name, schema, list(variables.values()))
    if scoring := dict(scoring_for_texts(schema, expected)):
        recipe = recipe.edit({"scoring": scoring})
    kept = [column for column in unused if _is_worth_keeping(column, rows, variables.values())]
    return TableTask(
        recipe=recipe,
        dataset=[
            sent
            | {column: row[column] for column in kept if column in row}
            | _label_cells(answer, cells, headers)
            for row, sent, answer, cells in zip(rows, given, expected, label_rows, strict=True)
        ],
        notes=[*notes, roles, f"Rows with a right answer: {len(examples):,} of {len(rows):,}.", *findings],
        table_is_dataset=is_dataset and not any(map(is_label_column, unused)),
    )


def _is_worth_keeping(column: str, rows: Sequence[Mapping[str, Any]], variables: Iterable[str]) -> bool:
    """A column that the prompt does not read still names rows, and slices a report."""
    cells = [row.get(column) for row in rows]
    if is_label_column(column) or fold(column) in map(fold, (*variables, "input")) or documents_in(cells):
        return False
    return fold(column) != "id" or len(set(map(str, cells))) == len(cells)  # A dataset's ids must differ.


def _label_cells(answer: Json, cells: Mapping[str, Any], headers: Sequence[str]) -> dict[str, Any]:
    """Under `expected`, an answer is whole. A row that labels only some fields keeps its columns."""
    if answer is None:
        return {}
    is_partial = len(cells) < len(headers) and all(map(label_header_parts, cells))
    return dict(cells) if is_partial else {"expected": answer}


def starter_recipe(name: str, schema: Mapping[str, Any], variables: Sequence[str] = ("input",)) -> Recipe:
    """A plain first prompt for the schema, for the user or a search to improve on."""
    instructions = INSTRUCTIONS
    if set(schema.get("properties", ())) - set(schema.get("required", ())):
        instructions += f"\n{_IF_OPTIONAL}"
    if len(variables) == 1:
        user = f"{{{{ {variables[0]} }}}}"
    else:
        user = "\n".join(f"{each}: {{{{ {each} }}}}" for each in variables)
    prompt = {"instructions": instructions, "user": user}
    return Recipe.from_dict({"name": name, "model": {"temperature": 0}, "prompt": prompt, "schema": schema})


def _label_rows(
    rows: Sequence[Mapping[str, Any]], columns: Sequence[str], notes: list[str]
) -> tuple[list[dict[str, Any]], bool]:
    """Each row's labels under `expected` headers, and whether all were already written as JSON or text.

    In a column of the user's own naming, an empty cell of a labelled row means "not given".
    """
    headers = _renamed(columns, list(map(_label_header, columns)))
    label_rows: list[dict[str, Any]] = [{} for _ in rows]
    is_as_typed = True
    texts_by_column = {
        column: [
            cell
            for row in rows
            if isinstance(cell := row.get(column), str) and cell.strip() not in ("", "null")
        ]
        for column in columns
    }
    numbers = [texts for texts in texts_by_column.values() if all(map(amount_of, texts))]
    marks = decimal_marks_shown(chain.from_iterable(numbers))
    for column, header in headers.items():
        cells, texts = [row.get(column) for row in rows], texts_by_column[column]
        replaced = read_label_lists(column, texts, notes) or read_numbers(column, texts, marks, notes)
        is_as_typed = is_as_typed and all(isinstance(each, str) for each in replaced.values())
        for row, cell, labels in zip(rows, cells, label_rows, strict=True):
            if cell is not None and not is_blank(cell):
                labels[header] = replaced.get(cell, cell) if isinstance(cell, str) else cell
            elif cell is None and column == header and column in row:
                labels[header] = None
    not_given = {header: None for column, header in headers.items() if column != header}
    return [not_given | labels if labels else {} for labels in label_rows], is_as_typed


def _answers(label_rows: Sequence[Mapping[str, Any]], columns: Sequence[str]) -> list[Json]:
    # A cell such as true is a boolean, unless other cells of its column show that the column holds text.
    first = [as_data(each) for each in map(LabelReader([None]).read, label_rows) if each is not None]
    reader = LabelReader([covering_schema(first) if first else None])
    found = [as_data(reader.read(each)) for each in label_rows]
    if len(columns) == 1 and not is_label_column(columns[0]):
        inner = [each and next(iter(each.values())) for each in found]
        if _label_header(columns[0]).count(".") == 1 and all(isinstance(each, dict | None) for each in inner):
            return inner  # The one column holds the whole answer, as JSON.
    return found


def _identifier(column: str) -> str:
    return re.sub(r"\W+", "_", column).strip("_").lower()


def _variable(column: str) -> str:
    name = _identifier(column)
    return name if name.isidentifier() and not iskeyword(name) and name not in _RESERVED else f"input_{name}"


def _label_header(column: str) -> str:
    if is_label_column(column):
        return column
    is_code = not column[:1].isupper() and all(part.isidentifier() for part in column.split("."))
    name = column if is_code else _identifier(column)  # `dueDate` and `to.city` are kept as they are.
    return f"expected.{name if name and not name.isdecimal() else f'field_{name}'}"


def _renamed(columns: Sequence[str], names: Sequence[str]) -> dict[str, str]:
    for position, name in enumerate(names):
        if name in names[:position]:
            alike = _listed([columns[names.index(name)], columns[position]])
            raise InputError(f"The columns {alike} have names that are too alike. Rename one.")
    return dict(zip(columns, names, strict=True))


def _listed(columns: Iterable[str]) -> str:
    return shorten(", ".join(columns), 300)


def keep_in_folder(task: TableTask) -> tuple[Path, Path]:
    """Save the recipe and its dataset in the user's folder, under a name that replaces nothing."""
    datasets, stem = user_folder() / "datasets", task.recipe.name
    taken = {path.stem for folder in (datasets, saved.folder()) for path in folder.glob("*")}
    names = (stem if number == 1 else f"{stem}-{number}" for number in count(1))
    name = next(each for each in names if each not in (*taken, *bundled_names()))
    task.save_dataset(dataset := datasets / f"{name}.jsonl")
    return saved.save(task.recipe.edit({"name": name})), dataset
