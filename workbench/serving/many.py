"""`run_many`: a table in, and the same rows out with their outcomes and values."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Executor
from contextlib import closing
from dataclasses import replace
from datetime import date, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any, overload

from workbench.core.cells import plain
from workbench.core.values import Json
from workbench.endpoints.limits import Limits
from workbench.errors import InputError, WorkbenchError
from workbench.files.datasets import TableRow, dataset_path, stream_inputs
from workbench.files.records import log_note
from workbench.files.table_writer import TableWriter
from workbench.history.store import History
from workbench.pipeline.validation.classes import received_value
from workbench.recipes.plan import RecipeSource
from workbench.recipes.prompt import variables
from workbench.recipes.recipe import Recipe
from workbench.running.connection import Connection
from workbench.running.records import USABLE, Run
from workbench.schema.index import Outline
from workbench.serving.table_job import Budget, Progress, Setup, TableJob, unread_note

if TYPE_CHECKING:
    import pandas as pd


@overload
def run_many(recipe: RecipeSource, table: Any, *, out: str | os.PathLike[str], **options: Any) -> None: ...
@overload
def run_many(recipe: RecipeSource, table: Any, *, out: None = None, **options: Any) -> "pd.DataFrame": ...
def run_many(  # type: ignore[misc]
    recipe: RecipeSource,
    table: Any,
    *,
    out: str | os.PathLike[str] | None = None,
    model: str | None = None,
    base_url: str | None = None,
    api_key: str | None = None,
    now: datetime | None = None,
    schema: Any = None,
    context: Any = None,
    rules: Iterable[Any] = (),
    checks: Iterable[Any] = (),
    tools: Iterable[Callable[..., Any]] = (),
    history: History | None = None,
    encoding: str | None = None,
    concurrency: int = 8,
    requests_per_minute: int | None = None,
    tokens_per_minute: int | None = None,
    budget: int | None = None,
    max_cost: float | None = None,
    fresh: bool = False,
    resume: bool = False,
    executor: Executor | None = None,
    progress: Callable[[Progress], object] | None = None,
    on_note: Callable[[Any], object] = log_note,
) -> "pd.DataFrame | None":
    """Run every row of a data frame, list, file or folder. A bad row is an error in its place.

    Returns the rows in order, with `outcome`, `value.FIELD` and `error`, or else writes them to `out`.
    Runs go to the history. Until a call has ended with no row in error, the same call sends only what is
    missing; `fresh` starts again, and `resume` continues even a finished one.
    `budget` is in requests, and `max_cost` in US dollars. The other arguments are as for `run`.
    """
    if history is not None and not isinstance(history, History):
        raise InputError(f"`history` is {history!r}. Give a History, such as History() or History(path).")
    if executor is not None and not hasattr(executor, "submit"):
        raise InputError(f"`executor` is {executor!r}. Give one such as Dask's client.get_executor().")
    if fresh and resume:
        raise InputError("Fresh and resume contradict each other. Leave one out.")
    limits = Limits(
        concurrency=concurrency, requests_per_minute=requests_per_minute, tokens_per_minute=tokens_per_minute
    )
    connection = Connection(model=model, base_url=base_url, api_key=api_key, limits=limits)
    loaded = connection.apply(recipe if isinstance(recipe, Recipe) else Recipe.load(recipe))
    spending = Budget(loaded, requests=budget, dollars=max_cost)
    connection = replace(connection, budget=spending.requests)
    setup = Setup(
        loaded, connection, now, schema=schema, context=context, rules=rules, checks=checks, tools=tools
    )
    source = dataset_path(table)
    rows = stream_inputs(table, variables=variables(loaded), encoding=encoding, on_note=on_note)
    job = TableJob(
        setup, history or History(), source=source, budget=spending, executor=executor, on_note=on_note
    )
    layout, mode = _ResultColumns(job.recipe), {"fresh": fresh, "resume": resume}
    if out is None:
        results: list[dict[str, Json]] = []
        try:
            job.send(rows, layout.row, results.append, progress, **mode)
        except WorkbenchError as error:
            if results:
                vars(error)["frame"] = layout.frame(table, results)
                error.add_note("The rows so far are in this error's `frame`. The same call sends the rest.")
            raise
        job.finish()
        return layout.frame(table, results)
    if source and Path(out).resolve().is_relative_to(Path(source).resolve()):
        raise InputError(f"Cannot write {out}: it would change the inputs. Choose a path outside them.")
    with closing(TableWriter(out)) as writer:

        def writable_rows() -> Iterator[TableRow]:
            """Rows are read well before they are sent, so most that cannot be written cost nothing."""
            for number, row in enumerate(rows, 1):
                writer.require_room(row.cells, number)
                yield row

        def write(row: dict[str, Json]) -> None:
            layout.note_columns(row)
            writer.add(row)

        job.send(writable_rows(), layout.row, write, progress, **mode)
        writer.save([*layout.table_columns, *layout.result_columns])
    job.finish()
    return None


def checked_value(run: Run) -> Json:
    """With a class, the value has its defaults, as the instance does."""
    return received_value(run.value, run.parsed) if run.outcome in USABLE else run.value


def review_as_data(run: Run) -> dict[str, Json]:
    doubts = [{"path": doubt.path, "reasons": list(doubt.reasons)} for doubt in run.doubts]
    return {"needs_review": run.needs_review, "doubts": doubts}


class _ResultColumns:
    """The result's columns. A column of the user's with one of our names becomes `input.NAME`."""

    def __init__(self, recipe: Recipe) -> None:
        self._has_review = recipe.review is not None
        self._last = ("needs_review", "doubts", "error") if self._has_review else ("error",)
        forms = Outline(recipe.json_schema or {}).root.forms
        self._values = dict.fromkeys(f"value.{field}" for form in forms for field in form.properties)
        # A value that is no object is one column.
        self._has_whole_value = not self._values or any(form.types - {"object", "null"} for form in forms)
        self.table_columns: dict[str, None] = {}

    @property
    def result_columns(self) -> list[str]:
        return ["outcome", *(self._values or ["value"]), *self._last]

    def row(self, cells: dict[str, Any], run: Run) -> dict[str, Json]:
        own = (cell if isinstance(cell, date) else plain(cell) for cell in cells.values())
        row = dict(zip(self._renamed(cells), own, strict=True))
        row["outcome"] = run.outcome
        value = checked_value(run)
        if isinstance(value, dict):
            row |= {f"value.{field}": cell for field, cell in value.items()}
        elif value is not None:
            row["value"] = value
        if self._has_review:
            row |= review_as_data(run)
        return row | {"error": why_unusable(run) or unread_note(run)}

    def note_columns(self, row: dict[str, Json]) -> None:
        for column in row:
            if not self._is_ours(column):
                self.table_columns[column] = None
            elif column.startswith("value"):
                self._values[column] = None

    def frame(self, table: Any, rows: Sequence[dict[str, Json]]) -> "pd.DataFrame":
        import pandas as pd

        def columns(names: Iterable[str]) -> pd.DataFrame:
            return pd.DataFrame({name: _series([row.get(name) for row in rows]) for name in names})

        for row in rows:
            self.note_columns(row)
        if not isinstance(table, pd.DataFrame):
            frame = columns([*self.table_columns, *self.result_columns])
            return frame.set_axis(table.index[: len(rows)]) if isinstance(table, pd.Series) else frame
        table = table.iloc[: len(rows)]  # Fewer, if the call was stopped.
        given = table.set_axis(list(self._renamed(table.columns)), axis="columns").reset_index(drop=True)
        return pd.concat([given, columns(self.result_columns)], axis="columns").set_axis(table.index)

    def _renamed(self, columns: Iterable[Any]) -> Iterator[Any]:
        taken = list(columns)
        for column in taken:
            name = column
            while self._is_ours(str(name)) or (name != column and name in taken):
                name = f"input.{name}"
            yield name

    def _is_ours(self, column: str) -> bool:
        if column == "value":
            return self._has_whole_value
        return column == "outcome" or column in self._last or column.startswith("value.")


def why_unusable(run: Run) -> str | None:
    """Why the run has no value from the model."""
    if run.outcome in USABLE:
        return None
    return run.error or run.note or run.attempts[-1].trace.summary


def _series(cells: list[Json]) -> "pd.Series[Any]":
    """Beside a missing cell or a float, pandas would make whole numbers floats, and round the long ones."""
    import pandas as pd

    given = [cell for cell in cells if cell is not None]
    whole = [cell for cell in given if type(cell) is int]
    if any(abs(number) > 2**53 for number in whole):
        return pd.Series(cells, dtype=object)
    return pd.Series(cells, dtype="Int64" if 0 < len(whole) == len(given) < len(cells) else None)
