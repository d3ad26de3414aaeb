"""`workbench optimize`."""

import logging
from contextlib import suppress
from hashlib import sha256
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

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
from workbench.core.values import dump
from workbench.errors import InputError, WorkbenchError
from workbench.files.writing import check_writable, write_output

if TYPE_CHECKING:
    from workbench.optimization.result import Optimization

_PROVEN = "Written by workbench optimize"
_UNPROVEN = "Written by workbench optimize, with no proven gain"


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
    fresh: Annotated[bool, typer.Option("--fresh", help="Use nothing of an earlier search.")] = False,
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
    check_writable(out)
    if _earlier_result(out, "Choose another --out, or delete that file."):
        explain(f"{out} is the result of an earlier search. Stopping this one leaves it as it is.")
    best = search(
        recipe, file_or_stdin(inputs), model=model, base_url=base_url, budget=budget, measure=measure,
        teacher=teacher, schema=load_schema_or_recipe(schema, None)[0],
        limits=Limits(concurrency=concurrency), encoding=encoding, fresh=fresh, progress=explain,
    )  # fmt: skip
    if as_json:
        result_json(best.to_dict())
        for line in filter(None, [best.verdict, best.sharing_note]):
            explain(line)
    else:
        result(repr(best))
    _write(best, out)
    if best.stopped:
        raise KeyboardInterrupt
    if best.after is None:  # The endpoint failed during the final test.
        raise typer.Exit(MISUSE)


def _write(best: "Optimization", out: Path) -> None:
    from workbench.core.yaml_text import read_yaml, write_yaml
    from workbench.recipes.data_files import examples_file_named, with_examples_written

    # A search is long, so the file may have been edited meanwhile.
    earlier = _earlier_result(out, "Run the command again with another --out. It will reuse the trials.")
    if earlier == _PROVEN and not best.improved:
        explain(f"Kept {out}, because this search proved no gain. To have its result, choose another --out.")
        return
    if earlier and best.after is None:
        explain(f"Kept {out}, because this search did not run to its end.")
        return
    data, examples_file = best.recipe.to_dict(), None
    if out.is_file() or not out.exists():
        name = examples_file_named(read_yaml(out.read_text(encoding="utf-8"))) if earlier else None
        data = with_examples_written(data, out.resolve(), {"prompt": {"examples_file": name}})
        examples_file = examples_file_named(data)
    text = write_yaml(data)
    write_output(out, _heading(_PROVEN if best.improved else _UNPROVEN, text, out) + text)
    explain(f"Wrote {out}, and its examples to {examples_file}." if examples_file else f"Wrote {out}.")


def _heading(title: str, text: str, out: Path) -> str:
    """The first line holds a hash of the rest and of its examples, so a later search can tell an edit."""
    from workbench.core.yaml_text import read_yaml
    from workbench.recipes.data_files import examples_file_named, with_data_files_read

    if "examples_file" in text and examples_file_named(data := read_yaml(text)):
        text += dump(with_data_files_read(data, out.resolve().parent)["prompt"]["examples"])
    return f"# {title} ({sha256(text.encode(errors='replace')).hexdigest()[:12]}).\n"


def _earlier_result(out: Path, remedy: str) -> str | None:
    """The title of the result that the file holds, or None if it is empty. Anything else in it is refused."""
    if not (text := out.read_text(encoding="utf-8", errors="replace") if out.is_file() else ""):
        return None
    first_line, _, rest = text.partition("\n")
    for title in (_PROVEN, _UNPROVEN):
        with suppress(WorkbenchError):
            if f"{first_line}\n" == _heading(title, rest, out):
                return title
    raise InputError(f"{out} was not written by this command, or was edited since, so it is kept. {remedy}")
