"""`workbench evaluate`."""

import logging
from pathlib import Path
from typing import Annotated

import typer

from workbench.cli.arguments import (
    BaseUrlOption,
    ColumnOption,
    ConcurrencyOption,
    DatasetOption,
    EncodingOption,
    ModelOption,
    RateLimitOption,
    SchemaOption,
    file_or_stdin,
    load_schema,
)
from workbench.cli.terminal import MISUSE, REJECTED, explain, result, result_json
from workbench.errors import InputError


def evaluate(
    recipes: Annotated[
        list[str], typer.Argument(metavar="RECIPE...", help="The others are compared with the first.")
    ],
    inputs: DatasetOption,
    replies: Annotated[
        str | None, typer.Option(metavar="LOG", help="Score these saved replies, and send nothing.")
    ] = None,
    model: ModelOption = None,
    base_url: BaseUrlOption = None,
    repeats: Annotated[int, typer.Option(metavar="N", min=1, help="Runs for each input.")] = 1,
    limit: Annotated[int | None, typer.Option(metavar="N", min=1, help="Only the first N inputs.")] = None,
    only_wrong: Annotated[
        bool, typer.Option("--only-wrong", help="Only inputs that were wrong last time.")
    ] = False,
    fresh: Annotated[bool, typer.Option("--fresh", help="Send every input; reuse no stored run.")] = False,
    measure: Annotated[
        str,
        typer.Option(
            metavar="NAME", help="right (the share of runs with every field right), f1, precision or recall."
        ),
    ] = "right",
    fail_under: Annotated[
        float | None, typer.Option(metavar="PERCENT", help="Exit with 1 if the measure is lower.")
    ] = None,
    save: Annotated[Path | None, typer.Option(metavar="FILE", help="Save the report, as a baseline.")] = None,
    baseline: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE",
            help="Exit with 1 if the measure fell since this saved report, by more than chance explains.",
        ),
    ] = None,
    junit: Annotated[Path | None, typer.Option(metavar="FILE", help="Write JUnit XML.")] = None,
    grader: Annotated[
        str | None, typer.Option(metavar="MODEL", help="The model that grades fields that have a rubric.")
    ] = None,
    schema: SchemaOption = None,
    column: ColumnOption = None,
    encoding: EncodingOption = None,
    concurrency: ConcurrencyOption = 8,
    requests_per_minute: RateLimitOption = None,
    tokens_per_minute: RateLimitOption = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print a line for each variant.")] = False,
) -> None:
    """Score and compare recipes on right answers, and gate CI.

    It shows which fields are wrong on which inputs, and whether a difference between recipes is too large
    to be chance. Runs are kept in the history and reused, so the same command sends nothing twice.
    """
    from workbench.endpoints.limits import Limits
    from workbench.evaluation.api import evaluate as run_evaluation
    from workbench.evaluation.baseline import write_output
    from workbench.evaluation.junit import as_junit
    from workbench.evaluation.report_gate import Gate

    # The report names failed runs itself, so the logger's warnings would only repeat it.
    logging.getLogger("workbench").addHandler(logging.NullHandler())
    gate = Gate.of(measure=measure, fail_under=fail_under, baseline=baseline)
    refuse_overwriting(save, [inputs, replies, *recipes])
    refuse_overwriting(junit, [inputs, replies, *recipes, save, baseline])
    limits = Limits(
        concurrency=concurrency, requests_per_minute=requests_per_minute, tokens_per_minute=tokens_per_minute
    )
    try:
        report = run_evaluation(
            recipes, file_or_stdin(inputs), replies=None if replies is None else file_or_stdin(replies),
            model=model, base_url=base_url, repeats=repeats, limit=limit, only_wrong=only_wrong, fresh=fresh,
            measure=measure, grader=grader, schema=load_schema(schema), limits=limits,
            column=column, encoding=encoding, progress=explain,
        )  # fmt: skip
    except KeyboardInterrupt:
        if replies is None:
            explain("Finished runs are in the history. Run it again, without --fresh, to send only the rest.")
        raise

    checks = gate.check(report) if fail_under is not None or baseline else []
    has_failed = not all(check.passed for check in checks)
    if junit:
        write_output(junit, as_junit(report, checks))
    if save and has_failed and baseline and save.resolve() == baseline.resolve():
        explain(f"The gate failed, so the baseline {save} was not replaced.")
    elif save:
        report.save(save)
    if as_json:
        for variant in report.variants:
            own = [check.passed for check in checks if check.variant == variant.name]
            comparison = report.comparisons.get(variant.name)
            against_first = None
            if comparison and comparison.inputs:
                difference, low, high = comparison.interval
                against_first = {
                    "difference": difference,
                    "low": low,
                    "high": high,
                    "real": comparison.is_real,
                }
            result_json(
                variant.to_dict() | {"comparison": against_first, "passed": all(own) if own else None}
            )
        for sentence in (*(each.sentence for each in report.comparisons.values()), *report.notes):
            explain(sentence)
    else:
        result(str(report))
    for check in checks:
        explain(str(check))
    if has_failed:
        raise typer.Exit(REJECTED)
    if replies is None and any(variant.left_out for variant in report.variants):
        raise typer.Exit(MISUSE)


def refuse_overwriting(output: Path | None, others: list[str | Path | None]) -> None:
    if output and any(other and Path(other).resolve() == output.resolve() for other in others):
        raise InputError(
            f"Writing {output} would replace a file that this command also uses. Choose another name."
        )
    if output and output.is_dir():
        raise InputError(f"{output} is a folder. Give the name of a file to write.")
