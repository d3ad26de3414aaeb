"""Lint a recipe against its inputs: each must reach the prompt, and have a label that can be matched."""

import re
from collections.abc import Iterable, Iterator, Sequence
from os import PathLike

from rapidfuzz.distance import OSA

from workbench.core.attachments import attached, attachment_name
from workbench.core.cells import InputCells, columns_of
from workbench.core.config_model import did_you_mean
from workbench.core.label_columns import is_label_column
from workbench.core.values import Json, Location, json_path
from workbench.core.words import fold
from workbench.errors import WorkbenchError
from workbench.files.documents import is_document_name
from workbench.recipes.lint.findings import Finding, Severity, blocker
from workbench.recipes.prompt import build_prompt, sections, unfilled, variables
from workbench.recipes.recipe import Recipe
from workbench.recipes.sandbox import read_template
from workbench.recipes.sections import SYSTEM_MESSAGE, USER_MESSAGE, Prompt, Route
from workbench.schema.index import Outline
from workbench.scoring.expected import LabelReader, is_blank
from workbench.scoring.label_checks import LabelChecker, LabelError, misspelt_label_columns

_SINGLE_BRACES = re.compile(r"(?<!\{)\{ ?(\w+) ?\}(?!\})")


def stand_in_row(recipe: Recipe) -> InputCells:
    """An input to lint with, for a recipe that has no example inputs."""
    names = [name for name in variables(recipe) if not _is_typo_of(name, "input")]
    return dict.fromkeys(names or ["input"], "text")


def unsent_or_misspelt(recipe: Recipe, rows: Sequence[InputCells]) -> Iterator[Finding]:
    """Columns that the prompt was meant to use and does not."""
    templates = dict(_templates(recipe))
    used = {name for source in templates.values() for name in read_template(source).variables}
    used = (used - {SYSTEM_MESSAGE, USER_MESSAGE}) | set(recipe.prompt.attachment_columns)
    columns = columns_of(rows)
    filled = [name for name in columns if any(not is_blank(row.get(name, "")) for row in rows)]
    unsent = (
        [] if "row" in used else [name for name in filled if name not in used and not is_label_column(name)]
    )
    found = [
        finding
        for location, source in templates.items()
        for finding in (
            *_single_braces(location, source, {"input", *columns}, used),
            *_misspelt_variables(location, source, filled, unsent),
        )
    ]
    found += _misnamed_attachments(recipe, rows, unsent)
    yield from found
    if unsent and (not used or "input" in unsent) and not any(each.blocks_sending for each in found):
        name = "input" if "input" in unsent else unsent[0]
        message = f"The prompt never uses the column {name!r}, so the model does not see it."
        yield Finding("warning", ("prompt", "user"), message, f"Add {{{{ {name} }}}} to the user message.")


def _misnamed_attachments(recipe: Recipe, rows: Sequence[InputCells], unsent: list[str]) -> Iterator[Finding]:
    """A row may go without its file, but not while the file lies in a column of another name."""
    for name in recipe.prompt.attachment_columns:
        if any(name in row for row in rows):
            continue
        for column in (column for column in unsent if fold(column) != "id"):
            cells = [each for row in rows for each in attached(row.get(column))]
            if _is_typo_of(name, column) or all(map(_is_file, cells)):
                message = f"No input has the column {name!r}, so no file would be sent."
                yield blocker(("prompt", "attachments"), message, f"Did you mean {column!r}?")
                break


def _is_file(cell: Json) -> bool:
    if isinstance(cell, str):
        return cell.startswith("data:") or is_document_name(attachment_name(cell))
    return isinstance(cell, PathLike | bytes)


def _single_braces(location: Location, source: str, columns: set[str], used: set[str]) -> Iterator[Finding]:
    for name in _SINGLE_BRACES.findall(source):
        if name in columns:
            message = f"{{{name}}} is sent as literal text, and is not filled in."
            remedy = f"Write {{{{ {name} }}}}."
            # If the column reaches the model some other way, the braces may be meant as text.
            if not used or (name == "input" and used.isdisjoint(("input", "row"))):
                yield blocker(location, message, remedy)
            else:
                yield Finding("warning", location, message, remedy)


def _misspelt_variables(
    location: Location, source: str, filled: list[str], unsent: list[str]
) -> Iterator[Finding]:
    for name in read_template(source).variables:
        meant = [column for column in ("input", *unsent) if _is_typo_of(name, column)]
        if meant and name not in filled:
            yield blocker(location, _nothing_fills(name), f"Did you mean {meant[0]!r}?")


def _is_typo_of(name: str, column: str) -> bool:
    """One letter is missing, added, changed or swapped. `inputs` and `input2` are names of their own."""
    is_numbered = name.rstrip("0123456789s") == column.rstrip("0123456789s")
    return len(column) > 3 and not is_numbered and OSA.distance(name.casefold(), column.casefold()) <= 1


def unfillable(recipe: Recipe, row: InputCells) -> Iterator[Finding]:
    """Why the prompt cannot be built from this row. Every route is checked, not only the row's own."""
    for route in (None, *recipe.routes):
        prompt = sections(recipe, route)
        missing = unfilled(prompt, row)
        for name in missing:
            places = (at for at, text in _templates(recipe) if name in read_template(text).required)
            location = next(places, ("prompt", "attachments"))
            remedy = f"Add the column {name} to the input, or remove the variable.{did_you_mean(name, row)}"
            yield Finding("error", location, _nothing_fills(name), remedy)
        if missing:
            continue
        if prompt.nearest_examples:  # Any will do here, and indexing a large pool would use up lint's time.
            shown = prompt.examples[: prompt.nearest_examples]
            prompt = prompt.model_copy(update={"examples": shown, "nearest_examples": None})
        try:
            messages = build_prompt(recipe.model_copy(update={"prompt": prompt, "routes": ()}), row).messages
        except WorkbenchError as error:
            yield Finding("error", ("prompt",), str(error), "Correct the template or the input.")
            return
        if recipe.model.mode == "json" and not any(
            "json" in str(sent["content"]).lower() for sent in messages
        ):
            message = "JSON mode is refused unless the prompt contains the word JSON."
            yield Finding("error", ("model", "mode"), message, 'Add "Reply in JSON." to the instructions.')


def labels(
    recipes: Sequence[Recipe], rows: Sequence[InputCells], answers: Iterable[Json] | None = None
) -> Iterator[Finding]:
    """Misspelt label columns, and labels that no reply could match. `answers` saves reading them again."""
    columns, schemas = columns_of(rows), [recipe.json_schema for recipe in recipes]
    # Most single runs have no labels. Even a misspelt `expected` is taken to start with its first letter.
    if not any(column.strip().lower().startswith("e") for column in columns):
        return
    used = {name for recipe in recipes for name in variables(recipe)}
    fields = [
        key for schema in schemas for form in Outline(schema or {}).root.forms for key in form.properties
    ]
    for column, meant in misspelt_label_columns(columns.keys() - used, fields):
        message = "This column is not read as a right answer, so nothing is scored against it."
        yield Finding("warning", (column,), message, f"Did you mean {meant!r}?")
    if "expected" in used:  # It is an input of the prompt, as in a recipe that grades answers.
        return
    checker = LabelChecker(schemas)
    errors: dict[str, list[tuple[int, LabelError]]] = {}
    for number, expected in enumerate(answers or map(LabelReader(schemas).read, rows), 1):
        for error in checker.errors(expected):
            errors.setdefault(json_path(error.location, any_index=True), []).append((number, error))
    for (number, error), *others in errors.values():
        more = len({row for row, _ in others} - {number})
        where = f"Input {number:,}{f' and {more:,} more' if more else ''}: " if len(rows) > 1 else ""
        location, remedy = ("expected", *error.location), "No reply can match this. Correct it."
        level: Severity = "error" if error.is_misspelt else "warning"
        yield Finding(level, location, where + error.message, remedy, blocks_sending=error.is_misspelt)


def _nothing_fills(name: str) -> str:
    return f"Nothing in the input fills {{{{ {name} }}}}."


def _templates(recipe: Recipe) -> Iterator[tuple[Location, str]]:
    """Each template that can be sent, with its location in the recipe."""
    yield ("prompt", "user"), recipe.prompt.user
    for index, turn in enumerate(recipe.prompt.turns):
        yield from ((("prompt", "turns", index), source) for source in turn.templates)
    owners: list[tuple[Location, Prompt | Route]] = [
        (("prompt",), recipe.prompt),
        *((("routes", at), each) for at, each in enumerate(recipe.routes)),
    ]
    for owner, part in owners:
        for name in ("instructions", "reference"):
            if name not in recipe.prompt.off and getattr(part, name):
                yield (*owner, name), getattr(part, name)
        if "prohibitions" not in recipe.prompt.off:
            for index, line in enumerate(part.prohibitions or ()):
                yield (*owner, "prohibitions", index), line
