"""`workbench run`."""

import os
from datetime import datetime
from pathlib import Path
from typing import Annotated

import typer

from workbench.cli.arguments import (
    STDIN,
    BaseUrlOption,
    ConcurrencyOption,
    EncodingOption,
    ModelOption,
    RateLimitOption,
    SchemaOption,
    file_or_stdin,
    load_schema,
)
from workbench.cli.terminal import warn
from workbench.errors import InputError


def run(
    recipe: Annotated[
        str, typer.Argument(metavar="RECIPE", help="A recipe's file, or a bundled recipe's name.")
    ],
    text: Annotated[
        str | None, typer.Option("--input", metavar="TEXT", help="One input, or a document's path.")
    ] = None,
    table: Annotated[
        str | None,
        typer.Option("--inputs", metavar="FILE", help="A table (CSV, xlsx, JSON Lines) or a folder."),
    ] = None,
    out: Annotated[
        str | None,
        typer.Option(metavar="FILE", help="Write the rows with their values: .csv, .jsonl, .parquet, .xlsx."),
    ] = None,
    encoding: EncodingOption = None,
    schema: SchemaOption = None,
    model: ModelOption = None,
    base_url: BaseUrlOption = None,
    repeats: Annotated[int, typer.Option(metavar="N", min=1, help="Runs for each input.")] = 1,
    now: Annotated[
        str | None, typer.Option(metavar="ISO", help="The date and time that a fallback template sees.")
    ] = None,
    resume: Annotated[
        bool,
        typer.Option("--resume", help="Continue the same command, sending only the missing runs."),
    ] = False,
    fresh: Annotated[
        bool, typer.Option("--fresh", help="With --out: send every row, even if a stopped command did.")
    ] = False,
    budget: Annotated[
        int | None, typer.Option(metavar="REQUESTS", min=1, help="With --out: the most requests to send.")
    ] = None,
    max_cost: Annotated[
        float | None, typer.Option(metavar="DOLLARS", help="With --out: the most to spend.")
    ] = None,
    concurrency: ConcurrencyOption = 8,
    requests_per_minute: RateLimitOption = None,
    tokens_per_minute: RateLimitOption = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print each run as a line of JSON.")] = False,
) -> None:
    """Send inputs through a recipe, and print their values. Every run is kept in the history."""
    if (text is None) == (table is None):
        raise InputError("Give either --input TEXT or --inputs FILE.")
    clock = _read_clock(now)
    if out is not None:
        if table is None or repeats > 1 or as_json:
            raise InputError("--out needs --inputs, and takes neither --repeats nor --json.")
        from workbench.cli.batch import run_to_file

        status = run_to_file(
            recipe, table, out, model=model, base_url=base_url, schema=load_schema(schema), now=clock,
            encoding=encoding, concurrency=concurrency, requests_per_minute=requests_per_minute,
            tokens_per_minute=tokens_per_minute, budget=budget, max_cost=max_cost, fresh=fresh, resume=resume,
        )  # fmt: skip
        raise typer.Exit(status)
    if fresh or budget is not None or max_cost is not None:
        raise InputError("--fresh, --budget and --max-cost are for writing a table. Add --out FILE.")

    from workbench.cli.batch import run_batch
    from workbench.core.attachments import Attachment, is_web_address
    from workbench.endpoints.limits import Limits
    from workbench.files.datasets import dataset_path, read_inputs
    from workbench.files.documents import is_document_name
    from workbench.files.streams import is_folder
    from workbench.recipes.prompt import variables
    from workbench.recipes.recipe import Recipe
    from workbench.recipes.rows import as_row
    from workbench.running.connection import Connection
    from workbench.running.experiment import Experiment, Variant

    limits = Limits(
        concurrency=concurrency, requests_per_minute=requests_per_minute, tokens_per_minute=tokens_per_minute
    )
    connection = Connection(model=model, base_url=base_url, limits=limits)
    validator = load_schema(schema)
    loaded = connection.apply(Recipe.load(recipe)).with_schema(validator)
    if table is None:
        given = text or ""
        if os.path.isfile(given) and is_document_name(given):  # noqa: PTH113
            if given.lower().endswith((".csv", ".tsv", ".xlsx")):
                warn(f"{given} is sent as one document. To send each of its rows, use --inputs.")
            given = Attachment.from_path(Path(given), encoding=encoding)
        elif given and variables(loaded) == loaded.prompt.attachment_columns != ():
            given = Attachment.from_path(Path(given))
        elif is_folder(given) or (Path(given).suffix and os.path.isfile(given)):  # noqa: PTH113
            warn(f"The input is the text {given!r}. To send the inputs that are stored there, use --inputs.")
        elif len(given.split()) == 1 and is_document_name(given) and not is_web_address(given):
            warn(f"There is no file {given!r}, so the input is that text.")
        name, rows = loaded.name, [as_row(loaded, given)]
    else:
        name = f"{loaded.name} on {Path(table).name}"
        rows = read_inputs(file_or_stdin(table), variables=variables(loaded), encoding=encoding, on_note=warn)
    dataset = dataset_path(table) if table != STDIN else None
    variants = [Variant(loaded.name, loaded, None if isinstance(validator, dict) else validator)]
    experiment = Experiment(name=name, variants=variants, rows=rows, repeats=repeats, dataset=dataset)
    raise typer.Exit(run_batch(experiment, connection, resume=resume, as_json=as_json, now=clock))


def _read_clock(text: str | None) -> datetime | None:
    try:
        return None if text is None else datetime.fromisoformat(text)
    except ValueError:
        raise InputError(
            f"--now {text!r} is not an ISO 8601 time. Write it like 2026-01-31T09:00:00Z."
        ) from None
