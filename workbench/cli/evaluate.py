"""`workbench evaluate`."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from workbench.cli.arguments import (
    BaseUrlOption,
    ColumnOption,
    ConcurrencyOption,
    DatasetOption,
    EncodingOption,
    RateLimitOption,
    SchemaOption,
    file_or_stdin,
    load_schema,
)
from workbench.cli.terminal import MISUSE, REJECTED, explain, result, result_json
from workbench.errors import InputError

if TYPE_CHECKING:
    from workbench.evaluation.gate import GateCheck
    from workbench.evaluation.report import Report


def evaluate(
    recipes: Annotated[
        list[str], typer.Argument(metavar="RECIPE...", help="The others are compared with the first.")
    ],
    inputs: DatasetOption,
    replies: Annotated[
        str | None, typer.Option(metavar="LOG", help="Score these saved replies, and send nothing.")
    ] = None,
    models: Annotated[
        list[str] | None,
        typer.Option(
            "--model",
            metavar="MODEL",
            help="ENDPOINT/NAME; with --base-url, only NAME. Repeat it to compare models.",
        ),
    ] = None,
    base_url: BaseUrlOption = None,
    repeats: Annotated[int, typer.Option(metavar="N", min=1, help="Runs for each input.")] = 1,
    limit: Annotated[int | None, typer.Option(metavar="N", min=1, help="Only the first N inputs.")] = None,
    only_wrong: Annotated[
        bool, typer.Option("--only-wrong", help="Only inputs that were wrong last time.")
    ] = False,
    fresh: Annotated[bool, typer.Option("--fresh", help="Send every input; reuse no stored run.")] = False,
    resume: Annotated[
        bool, typer.Option("--resume", help="Send only the rest of an evaluation that was stopped.")
    ] = False,
    measure: Annotated[
        str,
        typer.Option(
            metavar="NAME",
            help="right (every field of a run), f1, precision, recall or f1_as_parsed.",
        ),
    ] = "right",
    by: Annotated[
        str | None,
        typer.Option(metavar="COLUMN", help="Also give the figures for each value of this column."),
    ] = None,
    fail_under: Annotated[
        list[str] | None,
        typer.Option(
            metavar="[PATH[=LABEL]:]PERCENT",
            help="Exit with 1 if the measure is lower: overall, for a field or for a label. Repeatable.",
        ),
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
    html: Annotated[Path | None, typer.Option(metavar="FILE", help="Write the report as one page.")] = None,
    markdown: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write a summary for a pull request.")
    ] = None,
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
    to be chance. Runs are kept in the history and reused, except by a gate and by --save.
    """
    from workbench.endpoints.limits import Limits
    from workbench.evaluation.api import evaluate as run_evaluation
    from workbench.evaluation.api import load_recipe
    from workbench.evaluation.baseline import check_replaceable
    from workbench.evaluation.gate import Gate
    from workbench.evaluation.junit import as_junit
    from workbench.exports.html import export_report
    from workbench.exports.markdown import as_markdown
    from workbench.files.writing import write_output

    # The report names failed runs itself, so the logger's warnings would only repeat it.
    logging.getLogger("workbench").addHandler(logging.NullHandler())
    gate = Gate.of(measure=measure, fail_under=fail_under, baseline=baseline)
    is_gated = bool(fail_under or baseline)
    if schema is None and any(threshold.path for threshold in gate.thresholds):
        gate.check_names([load_recipe(recipe).json_schema for recipe in recipes])
    refuse_overwriting(save, [inputs, replies, *recipes])
    refuse_overwriting(junit, [inputs, replies, *recipes, save, baseline])
    refuse_overwriting(html, [inputs, replies, *recipes, save, baseline, junit])
    refuse_overwriting(markdown, [inputs, replies, *recipes, save, baseline, junit, html])
    _check_reports(inputs, junit=junit, html=html, markdown=markdown)
    if save:
        check_replaceable(save, only_inputs=limit)
    if (is_gated or save) and replies is None and not resume:
        fresh = True
    limits = Limits(
        concurrency=concurrency, requests_per_minute=requests_per_minute, tokens_per_minute=tokens_per_minute
    )
    try:
        report = run_evaluation(
            recipes,
            file_or_stdin(inputs),
            replies=None if replies is None else file_or_stdin(replies),
            model=models[0] if models and len(models) == 1 else models or None,
            base_url=base_url,
            repeats=repeats,
            limit=limit,
            only_wrong=only_wrong,
            fresh=fresh,
            resume=resume,
            measure=measure,
            by=by,
            grader=grader,
            schema=load_schema(schema),
            limits=limits,
            column=column,
            encoding=encoding,
            progress=explain,
        )
    except KeyboardInterrupt:
        if replies is None:
            explain("Finished runs are in the history. Run it again with --resume to send only the rest.")
        raise

    checks = gate.check(report.variants) if is_gated else []
    has_failed = not all(check.passed for check in checks)
    error = None
    if replies is None and not has_failed and any(variant.left_out for variant in report.variants):
        error = "Some inputs are left out, so the figures are incomplete. Mend the cause, and add --resume."
    if save and has_failed and save.exists():
        explain(f"The gate failed, so the baseline {save} was not replaced.")
    elif save:
        try:
            report.save(save)
        except InputError as refusal:
            error = str(refusal)
    if junit:
        write_output(junit, as_junit(report, checks, error))
    if html:
        write_output(html, export_report(report))
    if markdown:
        write_output(markdown, as_markdown(report, checks))
    if as_json:
        _print_json(report, checks)
    else:
        result(str(report))
    for check in checks:
        explain(str(check))
    if error:
        explain(f"Error: {error}")
    if has_failed or error:
        raise typer.Exit(REJECTED if has_failed else MISUSE)


def _check_reports(inputs: str, *, junit: Path | None, html: Path | None, markdown: Path | None) -> None:
    """Raise before the first request if a report cannot be written, or would replace another kind of file."""
    from workbench.exports.markdown import MARK
    from workbench.files.streams import is_folder
    from workbench.files.writing import check_same_kind, check_writable

    for output, kind, start in (
        (junit, "a JUnit file", "<testsuite"),
        (html, "an exported report", '<!doctype html>\n<html lang="en"><head><meta charset'),
        (markdown, "a summary that this command wrote", MARK),
    ):
        if output is None:
            continue
        if is_folder(inputs) and output.resolve().is_relative_to(Path(inputs).resolve()):
            raise InputError(f"{output} would be read as a document next time. Write it outside {inputs}.")
        check_writable(output, make_folder=True)
        check_same_kind(output, kind, start)


def _print_json(report: "Report", checks: "Sequence[GateCheck]") -> None:
    suspects = [each.to_dict() for each in report.suspect_labels]
    for variant in report.variants:
        own = [check.passed for check in checks if check.variant == variant.name]
        comparison = report.comparisons.get(variant.name)
        against_first = None
        if comparison and comparison.inputs:
            difference, low, high = comparison.interval
            against_first = {"difference": difference, "low": low, "high": high, "real": comparison.is_real}
        verdicts = {"comparison": against_first, "passed": all(own) if own else None}
        result_json(variant.to_dict() | {"suspect_labels": suspects} | verdicts)
    for sentence in (*(each.sentence for each in report.comparisons.values()), *report.notes):
        explain(sentence)


def refuse_overwriting(output: Path | None, others: list[str | Path | None]) -> None:
    if output and any(other and Path(other).resolve() == output.resolve() for other in others):
        raise InputError(
            f"Writing {output} would replace a file that this command also uses. Choose another name."
        )
    if output and output.is_dir():
        raise InputError(f"{output} is a folder. Give the name of a file to write.")
