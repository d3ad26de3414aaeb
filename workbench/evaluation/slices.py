"""Which slice of a dataset a row is in: `by` names a column, or a field of the right answers."""

from collections.abc import Callable, Sequence

from workbench.core.config_model import did_you_mean
from workbench.core.values import Json, dump, shorten, value_at
from workbench.core.words import fold
from workbench.errors import InputError
from workbench.evaluation.dataset import Case, read_id
from workbench.scoring.expected import as_data

EMPTY = "(empty)"
_MAX_OFFERED = 200  # A column with more values is not offered in a page.


def check_by(by: object, cases: Sequence[Case]) -> None:
    if not isinstance(by, str):
        raise InputError(f"`by` is {shorten(repr(by))}. Give the name of one column.")
    if all(_cell(case, by) is None for case in cases):
        answers = [case.expected for case in cases if isinstance(case.expected, dict)]
        names = dict.fromkeys(
            str(name) for row in (*(case.input for case in cases), *answers) for name in row
        )
        hint = did_you_mean(by, names.keys() - {by}) or f" It has: {shorten(', '.join(names), 200)}."
        raise InputError(
            f"The report cannot be sliced by {shorten(by)!r}: the dataset fills no column, and no field of "
            f"its right answers, of that name.{hint}"
        )


def slicing_columns(cases: Sequence[Case]) -> list[str]:
    """The columns worth slicing by: they have a few values, which repeat."""
    names = dict.fromkeys(name for case in cases for name in case.input if name != "expected")
    most = min(len(cases) // 2, _MAX_OFFERED)
    return [name for name in names if 2 <= len({_cell_text(case, name) for case in cases}) <= most]


def slice_namer(cases: Sequence[Case], by: str) -> Callable[[Case], str]:
    """`eu` and `EU` are one slice. Its name depends neither on the order of the rows nor on their copies."""
    spellings = sorted({_cell_text(case, by) for case in cases}, reverse=True)
    names = {spelling.casefold(): spelling for spelling in spellings}
    return lambda case: names[_cell_text(case, by).casefold()]


def _cell_text(case: Case, by: str) -> str:
    """As text, so that a number or a boolean gives the same slice from JSON, a CSV and a spreadsheet."""
    cell = _cell(case, by)
    if isinstance(cell, str):  # As it is typed: the versions 1 and 1.0 are two.
        name = cell.strip() or EMPTY
    else:
        name = dump(cell) if isinstance(cell, bool | dict | list) else read_id(cell) or EMPTY
    return name.lower() if name.lower() in ("true", "false") else name


def _cell(case: Case, by: str) -> Json:
    if by in case.input:
        return case.input[by]
    for name, cell in case.input.items():
        if fold(name) == fold(by):
            return cell
    return value_at(as_data(case.expected), *by.removeprefix("$.").removeprefix("expected.").split("."))
