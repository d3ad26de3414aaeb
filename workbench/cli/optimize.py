"""`workbench optimize`."""

import logging
from hashlib import sha256
from pathlib import Path
from typing import Annotated

import typer

from workbench.cli.arguments import (
    BaseUrlOption,
    ConcurrencyOption,
    DatasetOption,
    EncodingOption,
    ModelOption,
    SchemaOption,
    file_or_stdin,
    load_schema_or_recipe,
)
from workbench.cli.evaluate import refuse_overwriting
from workbench.cli.terminal import MISUSE, explain, result, result_json
from workbench.errors import InputError
from workbench.files.writing import write_atomically


def optimize(
    recipe: Annotated[str, typer.Argument(metavar="RECIPE", help="The recipe to start from.")],
    inputs: DatasetOption,
    out: Annotated[Path, typer.Option(metavar="FILE", help="Where to write the best recipe.")],
    model: ModelOption = None,
    base_url: BaseUrlOption = None,
    budget: Annotated[int, typer.Option(metavar="REQUESTS", min=1, help="The most requests to send.")] = 600,
    measure: Annotated[
        str, typer.Option(metavar="NAME", help="What to improve: f1, right, precision or recall.")
    ] = "f1",
    teacher: Annotated[
        str | None, typer.Option(metavar="MODEL", help="A stronger model that rewrites the instructions.")
    ] = None,
    schema: SchemaOption = None,
    encoding: EncodingOption = None,
    concurrency: ConcurrencyOption = 8,
    as_json: Annotated[bool, typer.Option("--json", help="Print one object.")] = False,
) -> None:
    """Search for a better recipe, and test it on unseen inputs.

    It tries examples from the table, rules, output modes and field descriptions, and keeps part of the table
    aside for the final test. It needs at least 20 rows. After Ctrl-C, the same command resumes.
    """
    from workbench.endpoints.limits import Limits
    from workbench.optimization.api import optimize as search

    # The trials report failed runs themselves, so the logger's warnings would only repeat them.
    logging.getLogger("workbench").addHandler(logging.NullHandler())
    refuse_overwriting(out, [inputs, recipe])
    if not out.resolve().parent.is_dir():
        raise InputError(f"There is no folder {out.parent}. Create it, or choose another --out.")
    _refuse_replacing(out, "Choose another --out, or delete that file.")
    if out.exists():
        explain(f"{out} is the result of an earlier search, and will be replaced.")
    best = search(
        recipe, file_or_stdin(inputs), model=model, base_url=base_url, budget=budget, measure=measure,
        teacher=teacher, schema=load_schema_or_recipe(schema, None)[0],
        limits=Limits(concurrency=concurrency), encoding=encoding, progress=explain,
    )  # fmt: skip
    if as_json:
        result_json(best.to_dict())
        explain(best.verdict)
    else:
        result(repr(best))
    # A search is long, so the file may have been edited meanwhile.
    _refuse_replacing(out, "Run the command again with another --out. It will reuse the finished runs.")
    write_atomically(out, _signed(best.recipe.to_yaml()))
    explain(f"Wrote {out}.")
    if best.stopped:
        raise KeyboardInterrupt
    if best.after is None:  # The endpoint failed during the final test.
        raise typer.Exit(MISUSE)


def _signed(text: str) -> str:
    """The first line holds a hash of the rest, so that a later search knows that nobody edited the file."""
    return f"# Written by workbench optimize ({sha256(text.encode()).hexdigest()[:12]}).\n{text}"


def _refuse_replacing(out: Path, remedy: str) -> None:
    text = out.read_text(encoding="utf-8", errors="replace") if out.is_file() else ""
    if text and text != _signed(text.partition("\n")[2]):
        raise InputError(
            f"{out} was not written by this command, or was edited since, so it is kept. {remedy}"
        )
