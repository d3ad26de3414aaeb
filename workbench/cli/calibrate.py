"""`workbench calibrate`."""

import logging
from pathlib import Path
from typing import Annotated, Literal

import typer

from workbench.cli.arguments import (
    BaseUrlOption,
    ColumnOption,
    ConcurrencyOption,
    DatasetOption,
    EncodingOption,
    ModelOption,
    SchemaOption,
    file_or_stdin,
    load_schema,
)
from workbench.cli.evaluate import refuse_overwriting
from workbench.cli.terminal import MISUSE, explain, result, result_json
from workbench.core.words import count
from workbench.errors import InputError, RecipeError
from workbench.files.writing import check_writable


def calibrate(
    recipe: Annotated[str, typer.Argument(metavar="RECIPE", help="The recipe to calibrate.")],
    inputs: DatasetOption,
    out: Annotated[Path, typer.Option(metavar="FILE", help="Where to write the calibrated recipe.")],
    replies: Annotated[
        str | None, typer.Option(metavar="LOG", help="Use these saved replies, and send nothing.")
    ] = None,
    max_error: Annotated[
        str, typer.Option(metavar="PERCENT", help="How much of what is accepted may be wrong.")
    ] = "5",
    per: Annotated[
        Literal["answer", "field"], typer.Option(help="Accept whole answers, or each field.")
    ] = "answer",
    model: ModelOption = None,
    second_model: Annotated[
        str | None, typer.Option(metavar="MODEL", help="A stronger model for doubtful answers.")
    ] = None,
    base_url: BaseUrlOption = None,
    schema: SchemaOption = None,
    column: ColumnOption = None,
    encoding: EncodingOption = None,
    concurrency: ConcurrencyOption = 8,
    resume: Annotated[
        bool, typer.Option("--resume", help="Continue a calibration that was stopped.")
    ] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print one object.")] = False,
) -> None:
    """Learn which answers need no review, with a bound on their error.

    It writes the recipe with a `review` section. If nothing can be promised, that recipe accepts nothing.
    """
    from workbench.calibration.api import calibrate as find_policy
    from workbench.endpoints.limits import Limits

    logging.getLogger("workbench").addHandler(logging.NullHandler())  # The notes name failed runs.
    share = _share(max_error)
    refuse_overwriting(out, [inputs, recipe, replies])
    check_writable(out)
    _refuse_other_file(out)
    policy = find_policy(
        recipe, file_or_stdin(inputs), max_error=share, per=per, replies=replies and file_or_stdin(replies),
        model=model, second_model=second_model, base_url=base_url, schema=load_schema(schema), column=column,
        encoding=encoding, limits=Limits(concurrency=concurrency), resume=resume, progress=explain,
    )  # fmt: skip
    policy.recipe.save(out)
    if as_json:
        result_json(policy.to_dict())
    else:
        result(repr(policy))
    has_inputs = policy.recipe.review and policy.recipe.review.labelled
    explain(
        f"Wrote {out}, and beside it the labelled inputs that it needs." if has_inputs else f"Wrote {out}."
    )
    if policy.failed:
        explain(
            f"{count(policy.failed, 'run')} ended in an error. Add --resume to send only what is missing."
        )
        raise typer.Exit(MISUSE)


def _share(percent: str) -> float:
    try:
        number = float(percent.strip().removesuffix("%"))
    except ValueError:
        number = 0.0
    if not 0 < number < 100:
        raise InputError(f"--max-error is {percent!r}. Give a percentage above 0 and below 100, such as 5.")
    return number / 100


def _refuse_other_file(out: Path) -> None:
    from workbench.recipes.recipe import Recipe

    if not out.is_file() or not out.stat().st_size:
        return
    try:
        review = Recipe.load(out).review
    except RecipeError:
        review = None
    if review is None or not review.made_for:
        raise InputError(f"{out} is not a calibrated recipe, so it is kept. Choose another --out.")
