"""`workbench replay`: count the valid, repaired and rejected replies in a log."""

from typing import TYPE_CHECKING, Annotated

import typer

from workbench.cli.arguments import (
    ColumnOption,
    LogArgument,
    RecipeOption,
    SchemaOption,
    file_or_stdin,
    load_schema_or_recipe,
    no_replies,
)
from workbench.cli.terminal import REJECTED, explain, explain_rest, progress_bar, result, result_json, tally

if TYPE_CHECKING:
    from workbench.analysis.replay import Replay

_LISTED_BAD_ROWS = 20


def replay(
    log: LogArgument,
    schema: SchemaOption = None,
    recipe: RecipeOption = None,
    column: ColumnOption = None,
    fail_under: Annotated[
        float | None,
        typer.Option(
            metavar="PERCENT", min=0, max=100, help="Exit with 1 if fewer replies are valid or repaired."
        ),
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the counts as one object.")] = False,
) -> None:
    """Count the valid, repaired and rejected replies in a log. No model is called."""
    from workbench.analysis.replay import executor_for
    from workbench.analysis.replay import replay as replay_log
    from workbench.evaluation.gate import replay_failure

    json_schema, loaded = load_schema_or_recipe(schema, recipe)
    with executor_for(log) as executor, progress_bar(unit=" replies", unit_scale=True) as bar:

        def advance(replies: int, share: float | None) -> None:
            bar.total = max(round(replies / share), replies) if share else None
            bar.update(replies - bar.n)

        counts = replay_log(
            file_or_stdin(log),
            schema=json_schema,
            recipe=loaded,
            column=column,
            executor=executor,
            progress=advance,
        )

    if skipped := counts.unreadable + counts.provider_errors:
        explain(f"Rows that hold no reply and were left out of the counts: {skipped:,}")
        for row in counts.bad_rows[:_LISTED_BAD_ROWS]:
            explain(f"  {row}")
        explain_rest(skipped - _LISTED_BAD_ROWS)
    if counts.accepted_percent is None:
        raise no_replies(log)
    if as_json:
        result_json(counts.to_dict())
    else:
        _print_counts(counts)
    if fail_under is not None and (failure := replay_failure(counts, fail_under)):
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
        result(f"{name:<10}{number:>{width},}  {number / counts.total:>6.1%}  {tally(details)}".rstrip())
