"""The working recipe's inputs: read from where the sheet keeps them, and added from files."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path, PureWindowsPath
from typing import Any

from workbench.core.attachments import Attachment, attachment_name, documents_in, split_reference
from workbench.core.label_columns import is_label_column
from workbench.endpoints.demo import RECORDED_RECIPES, is_demo
from workbench.errors import InputError
from workbench.files.datasets import dataset_path, read_inputs
from workbench.files.documents import is_document_name, read_uploads
from workbench.files.records import Note
from workbench.files.rows import encoding_problem
from workbench.history.store import History
from workbench.recipes.prompt import variables
from workbench.recipes.recipe import Recipe
from workbench.recipes.versions import recording_of
from workbench.ui.workspace.sheet import Input, Inputs
from workbench.ui.workspace.user_file import UserFile
from workbench.ui.workspace.workspace import Workspace

TABLE_SUFFIXES = (".csv", ".tsv", ".xlsx", ".jsonl", ".ndjson", ".parquet")


@dataclass(frozen=True, kw_only=True, eq=False)
class InputRows:
    """The inputs as they are sent: the user's own, then the table's."""

    ids: Sequence[str]
    rows: Sequence[Mapping[str, Any]]
    errors: Mapping[str, Mapping[str, str]] = field(default_factory=dict)  # By id, then by place.
    dataset: str | None = None  # The file or folder where their labels go.
    notes: Sequence[Note] = ()


def plays_script(recipe: Recipe) -> bool:
    return is_demo(recipe.model.name) and recipe.name not in RECORDED_RECIPES


def current_inputs(workspace: Workspace) -> Inputs:
    """The sheet's, or else those that the recipe opens with. Change them through `own_inputs`."""
    if workspace.sheet.inputs is not None:
        return workspace.sheet.inputs
    recipe = workspace.recipe_as_sent
    if workspace.sheet.example_dataset:
        return Inputs(table=workspace.sheet.example_dataset)
    if recording := recording_of(recipe):
        return Inputs(table=recording.example)
    rows = recipe.inputs[:1] if plays_script(recipe) else recipe.inputs  # A script ignores its input.
    return Inputs(own=[Input(id=f"example-{n}", cells=dict(row)) for n, row in enumerate(rows or [{}])])


def own_inputs(workspace: Workspace) -> Inputs:
    inputs = workspace.sheet.inputs = current_inputs(workspace)
    return inputs


def table_file(table: str, history: History) -> UserFile:
    if not split_reference(table):
        return UserFile.at_path(Path(table))
    if (upload := history.attachment(table)) is None:
        raise InputError(f"{attachment_name(table)} was deleted with the history. Upload it again.")
    return UserFile.uploaded(upload.name, upload.read())


def read_table(inputs: Inputs, recipe: Recipe, history: History) -> InputRows:
    notes: list[Note] = []
    source: Any = inputs.table
    options: dict[str, Any] = {"variables": variables(recipe), "encoding": inputs.encoding}
    if split_reference(source):
        file = table_file(source, history)
        source, options["name"] = file.open(), file.name
    rows = read_inputs(source, on_note=notes.append, **options)
    ids = [f"row-{number}" for number in range(len(rows))]
    return InputRows(ids=ids, rows=rows, dataset=dataset_path(source), notes=notes)


def read_all(own: Sequence[Input], table: InputRows | None, recipe: Recipe, history: History) -> InputRows:
    rows, errors = {}, {}
    for each in own:
        row, errors[each.id] = each.read()
        rows[each.id] = _fitted({name: _with_files(cell, history) for name, cell in row.items()}, recipe)
    errors = {id: found for id, found in errors.items() if found}
    if table is None:
        return InputRows(ids=list(rows), rows=list(rows.values()), errors=errors)
    table_rows = _with_dropped_files(table.rows, rows)
    is_folder_of_others = rows and table.dataset and Path(table.dataset).is_dir()  # It cannot label them.
    return InputRows(
        ids=[*rows, *table.ids],
        rows=[*rows.values(), *table_rows],
        errors=errors,
        dataset=None if is_folder_of_others else table.dataset,
        notes=table.notes,
    )


def _with_files(cell: Any, history: History) -> Any:
    if isinstance(cell, list):
        return [_with_files(each, history) for each in cell]
    return (isinstance(cell, str) and split_reference(cell) and history.attachment(cell)) or cell


def _fitted(row: dict[str, Any], recipe: Recipe) -> dict[str, Any]:
    """An input follows the prompt's only variable when that is renamed."""
    names = variables(recipe)
    given = [name for name in row if name != "id" and not is_label_column(name)]
    if len(names) == len(given) == 1 and names[0] not in row:
        return {names[0] if name == given[0] else name: cell for name, cell in row.items()}
    has_file = any(row.get(name) for name in recipe.prompt.attachment_columns)
    return (dict.fromkeys(names, "") if has_file or not given else {}) | row


def _with_dropped_files(
    table: Sequence[Mapping[str, Any]], own: dict[str, dict[str, Any]]
) -> Sequence[Mapping[str, Any]]:
    """A dropped file that the table names belongs to that row, and is taken out of `own`."""
    dropped = {file.name: (id, file) for id, row in own.items() for file in documents_in(row)}
    paths: dict[str, str] = {}

    def filled(column: str, cell: Any) -> Any:
        if type(cell) is not str or column == "id" or is_label_column(column) or len(cell) > 300:
            return cell
        name = PureWindowsPath(cell.strip()).name  # A browser does not say which folder a file is from.
        if name not in dropped:
            return cell
        if paths.setdefault(name, cell) != cell:
            raise InputError(f"Two rows name a file {name} in different folders. Give the table by its path.")
        id, file = dropped[name]
        own.pop(id, None)
        return file

    return [{name: filled(name, cell) for name, cell in row.items()} for row in table] if dropped else table


def add_files(workspace: Workspace, files: Sequence[tuple[str, bytes]], history: History) -> list[Note]:
    """Each document becomes an input, and a table gives one for each row.

    They take the place of the inputs that the recipe opened with. The files are stored in the history.
    """
    recipe, sheet = workspace.recipe, workspace.sheet
    names, notes = variables(recipe), list[Note]()
    tables = [file for file in files if _is_table(UserFile.uploaded(*file), names)]
    if len(tables) > 1:
        raise InputError(f"{tables[0][0]} and {tables[1][0]} are both tables of inputs. Add one of them.")
    column = recipe.prompt.attachment_columns[:1] or (("input",) if "input" in names else names[:1])
    documents = [file for file in files if file not in tables]
    rows = read_uploads(documents, variables=column, on_note=notes.append) if documents else []
    uploads = [Attachment.from_bytes(content, name) for name, content in tables]
    for file in (*uploads, *documents_in(list(rows))):
        file.read()  # Raises if it is too large to keep.
        history.add_attachment(file)
    before = current_inputs(workspace)
    inputs = before.model_copy() if sheet.inputs else Inputs()
    if inputs.table == sheet.example_dataset:
        inputs.table = None
    inputs.add(
        {name: str(cell) if documents_in(cell) else cell for name, cell in row.items()} for row in rows
    )
    for upload in uploads:
        inputs.table, inputs.encoding = str(upload), None
    if not tables and len(files) == 1 and files[0][0].lower().endswith(TABLE_SUFFIXES):
        notes.append(Note(f"{files[0][0]} is one input. A table of inputs has a column named {column[0]}."))
    earlier = {each.id for each in before.own}
    dropped = [each.id for each in inputs.own if each.id not in earlier]
    has_something_to_undo = before.table or not all(each.is_blank for each in before.own)
    sheet.replace_inputs(before if has_something_to_undo else None, inputs, dropped)
    return notes


def _is_table(file: UserFile, names: Sequence[str]) -> bool:
    """A spreadsheet is a document, unless it has a column for one of the prompt's variables."""
    if not file.name.lower().endswith(TABLE_SUFFIXES):
        return False
    if not is_document_name(file.name):
        return True
    encoding = "cp1252" if encoding_problem(file.open(), file.name) else None  # Enough to read the header.
    try:
        rows = read_inputs(file.open(), name=file.name, encoding=encoding, on_note=lambda note: None)
    except InputError:
        return False
    return not {column.casefold() for column in rows[0]}.isdisjoint(name.casefold() for name in names)
