"""`workbench repair`: put one reply through the pipeline."""

import sys
from typing import Annotated

import typer

from workbench.cli.arguments import (
    STDIN,
    EncodingOption,
    RecipeOption,
    SchemaOption,
    load_schema_or_recipe,
    read_file,
)
from workbench.cli.terminal import REJECTED, explain, explain_problems, explain_rest, result_json
from workbench.core.values import dump, shorten
from workbench.pipeline.catalogue import OPT_INS
from workbench.pipeline.trace import Trace

_LISTED_CHANGES = 10


def repair(
    file: Annotated[str, typer.Argument(metavar="FILE", help="The reply. Default: standard input.")] = STDIN,
    schema: SchemaOption = None,
    recipe: RecipeOption = None,
    encoding: EncodingOption = None,
    finish_reason: Annotated[
        str | None,
        typer.Option(metavar="REASON", help="Why the model stopped: stop, or length if it was cut off."),
    ] = None,
    input_text: Annotated[
        str | None,
        typer.Option(
            "--input", metavar="TEXT", help="The input that the reply answers, for checks that read it."
        ),
    ] = None,
    off: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="Switch off a stage or a repair, such as yaml or commas."),
    ] = None,
    allow: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help=f"Switch on an optional repair: {', '.join(OPT_INS)}."),
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the whole trace.")] = False,
) -> None:
    """Print the value in one reply, and say what was changed."""
    from workbench.core.finish import known_finish_reason
    from workbench.pipeline.pipeline import Pipeline

    validator, loaded = load_schema_or_recipe(schema, recipe)
    off, allow = _names(off), _names(allow)
    if loaded is None:
        pipeline = Pipeline(validator, off=off, allow=allow)
    else:
        options = {"repair.off": [*loaded.repair.off, *off], "repair.allow": [*loaded.repair.allow, *allow]}
        pipeline = (loaded.edit(options) if off or allow else loaded).pipeline(schema=validator)
    if finish_reason and not known_finish_reason(finish_reason):
        explain(f"Warning: {finish_reason!r} is not a known finish reason. Did you mean stop or length?")
    if file == STDIN and sys.stdin.isatty():
        explain("Paste the reply, then press Ctrl+D.")
    text = read_file(file, encoding=encoding)
    pipeline = pipeline.with_input(input_text)
    trace = pipeline.repair(text, finish_reason)

    if as_json or trace.ok:
        result_json(trace.to_dict() if as_json else trace.value, indent=2)
    if trace.ok:
        _explain_changes(trace)
        if pipeline.schema is None and pipeline.accepts_anything:
            explain("There is no schema, so only the JSON syntax was checked. Give --schema or --recipe.")
        return
    explain("Rejected.")
    explain_problems(trace.problems)
    for name in pipeline.rescues(text, finish_reason):
        explain(f"It would pass with --allow {name} ({OPT_INS[name]}).")
    raise typer.Exit(REJECTED)


def _names(given: list[str] | None) -> list[str]:
    return [name.strip() for names in given or () for name in names.split(",")]


def _explain_changes(trace: Trace) -> None:
    explain(trace.summary)
    changes = trace.changes
    for change in changes[:_LISTED_CHANGES]:
        place = change.path or (f"character {change.span[0] + 1}" if change.span else "")
        before, after = (_excerpt(text, quoted=change.path is None) for text in (change.before, change.after))
        explain(f"  {change.stage} at {place}: {before} → {after} ({change.fidelity}). {change.reason}")
    explain_rest(len(changes) - _LISTED_CHANGES)
    for warning in trace.warnings:
        explain(f"Warning: {warning}")


def _excerpt(text: str, *, quoted: bool) -> str:
    short = shorten(text, 40)
    return "nothing" if not text else f"`{dump(short)[1:-1]}`".replace('\\"', '"') if quoted else short
