"""`workbench replay`: count the valid, repaired and rejected replies in a log."""

from typing import TYPE_CHECKING, Annotated

import typer

from workbench.cli.arguments import (
    ColumnOption,
    EncodingOption,
    IgnoreToolOption,
    LogArgument,
    RecipeOption,
    SchemaOption,
    file_or_stdin,
    load_schema_or_recipe,
    no_replies,
)
from workbench.cli.terminal import (
    REJECTED,
    explain,
    explain_reading,
    progress_bar,
    result,
    result_json,
    tally,
)
from workbench.core.words import percent

if TYPE_CHECKING:
    from workbench.replaying.replay import Replay


def replay(
    log: LogArgument,
    schema: SchemaOption = None,
    recipe: RecipeOption = None,
    column: ColumnOption = None,
    encoding: EncodingOption = None,
    ignore_tools: IgnoreToolOption = None,
    fail_under: Annotated[
        float | None,
        typer.Option(
            metavar="PERCENT",
            min=0,
            max=100,
            help="Exit with 1 if fewer replies are valid or repaired, or a row cannot be read.",
        ),
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the counts as one object.")] = False,
) -> None:
    """Count the valid, repaired and rejected replies in a log. No model is called."""
    from workbench.evaluation.gate import replay_failure
    from workbench.replaying.replay import executor_for
    from workbench.replaying.replay import replay as replay_log

    json_schema, loaded = load_schema_or_recipe(schema, recipe)
    with executor_for(log, json_schema) as executor, progress_bar(unit=" replies", unit_scale=True) as bar:

        def advance(replies: int, share: float | None) -> None:
            bar.total = max(round(replies / share), replies) if share else None
            bar.update(replies - bar.n)

        counts = replay_log(
            file_or_stdin(log),
            schema=json_schema,
            recipe=loaded,
            column=column,
            encoding=encoding,
            ignore_tools=ignore_tools or (),
            executor=executor,
            progress=advance,
        )

    explain_reading(counts.caveats, counts.log)
    if counts.accepted_percent is None:
        raise no_replies(log)
    failure = None if fail_under is None else replay_failure(counts, fail_under)
    if as_json:
        result_json(counts.to_dict())
    else:
        _print_counts(counts)
    if failure:
        explain(failure)
        raise typer.Exit(REJECTED)


def _print_counts(counts: "Replay") -> None:
    width = len(f"{counts.total:,}")
    result(f"replies   {counts.total:,}")
    for name, number, details in (
        ("valid", counts.valid, []),
        ("repaired", counts.repaired, counts.fixed_by.most_common()),
        ("rejected", counts.rejected, counts.causes.most_common()),
    ):
        result(
            f"{name:<10}{number:>{width},}  {percent(number / counts.total):>6}  {tally(details)}".rstrip()
        )
