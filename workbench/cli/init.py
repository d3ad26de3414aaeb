"""`workbench init`."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from workbench.cli.arguments import STDIN, EncodingOption, file_or_stdin
from workbench.cli.terminal import explain, result
from workbench.errors import InputError
from workbench.files.writing import check_writable


def init(
    table: Annotated[
        str,
        typer.Argument(metavar="TABLE", help="A table or folder with right answers."),
    ],
    inputs: Annotated[
        list[str] | None, typer.Option("--input", metavar="COLUMN", help="A column to send. Repeatable.")
    ] = None,
    answers: Annotated[
        list[str] | None, typer.Option("--answer", metavar="COLUMN", help="A column of answers. Repeatable.")
    ] = None,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The recipe to write. Default: the table's name.")
    ] = None,
    encoding: EncodingOption = None,
) -> None:
    """Write a first recipe for a table of examples, with a schema inferred from its right answers."""
    from workbench.recipes.tables import from_table
    from workbench.schema.describe import describe_schema

    source, name = file_or_stdin(table), out.name if out else None
    task = from_table(source, inputs=inputs or (), answers=answers or (), name=name, encoding=encoding)
    out = out or Path(f"{task.recipe.name}.yaml")
    copy = (
        None if task.table_is_dataset and table != STDIN and not encoding else _beside(out, "dataset.jsonl")
    )
    for path in filter(None, (out, copy)):
        if path.exists():
            raise InputError(
                f"{path} already exists, so nothing was written. Choose another name with --out."
            )
        check_writable(path)
    task.recipe.save(out)
    if copy:
        task.save_dataset(copy)
    for note in task.notes:
        explain(note)
    explain("To choose other columns, give --input and --answer.\n")
    explain(f"The prompt describes the answer like this:\n{describe_schema(task.recipe.json_schema or {})}\n")
    written = f"{out} and {copy}" if copy else out
    explain(f"Wrote {written}. Score it, then search for a better prompt:")
    shared = shlex.join([str(out), "--inputs", str(copy or table), "--model", "ENDPOINT/NAME"])
    result(f"workbench evaluate {shared}")
    result(f"workbench optimize {shared} --out {shlex.quote(str(_beside(out, 'best.yaml')))}")


def _beside(recipe: Path, ending: str) -> Path:
    return recipe.with_name(f"{recipe.stem}-{ending}")
