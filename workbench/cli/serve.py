"""`workbench serve`."""

import os
import sys
from pathlib import Path
from typing import Annotated

import typer

from workbench.cli.arguments import BaseUrlOption, ModelOption, RateLimitOption, SchemaOption, load_schema
from workbench.cli.terminal import explain, report_run, result, warn
from workbench.errors import InputError


def serve(
    recipes: Annotated[
        list[str], typer.Argument(metavar="RECIPE...", help="Recipes' files, or bundled recipes' names.")
    ],
    port: Annotated[int, typer.Option(metavar="N", min=0, max=65535, help="0 takes any free port.")] = 8700,
    host: Annotated[
        str, typer.Option(metavar="ADDRESS", help="Any other needs a token in WORKBENCH_SERVE_TOKEN.")
    ] = "127.0.0.1",
    model: ModelOption = None,
    base_url: BaseUrlOption = None,
    schema: SchemaOption = None,
    max_requests: Annotated[int, typer.Option(metavar="N", min=1, help="The most in flight.")] = 256,
    max_body: Annotated[int, typer.Option(metavar="MB", min=1, help="The largest request.")] = 10,
    requests_per_minute: RateLimitOption = None,
    tokens_per_minute: RateLimitOption = None,
) -> None:
    """Answer POST /NAME for each recipe: an input row in, a checked value out.

    GET /openapi.json describes them. Every run is kept in the history.
    """
    if schema is not None and len(recipes) > 1:
        raise InputError("--schema is for one recipe. Serve that one on its own.")

    from workbench.cli.batch import mention_demo
    from workbench.endpoints.limits import Limits
    from workbench.history.store import History
    from workbench.recipes.recipe import Recipe
    from workbench.running.connection import Connection
    from workbench.running.records import USABLE, Run
    from workbench.serving.openapi import path_of
    from workbench.serving.server import TOKEN_VARIABLE, RecipeServer

    def load(source: str) -> Recipe:
        recipe = Recipe.load(source)
        return recipe if "name" in recipe.model_fields_set else recipe.edit({"name": Path(source).stem})

    def report(run: Run) -> None:
        if sys.stderr.isatty() or run.outcome not in USABLE:  # A service's log gets only the faults.
            report_run(run)

    history = History()
    limits = Limits(requests_per_minute=requests_per_minute, tokens_per_minute=tokens_per_minute)
    server = RecipeServer(
        list(map(load, recipes)),
        Connection(model=model, base_url=base_url, limits=limits),
        history,
        host=host,
        port=port,
        token=os.environ.get(TOKEN_VARIABLE, "").strip(),
        schema=load_schema(schema),
        max_requests=max_requests,
        max_body_bytes=max_body * 1_000_000,
        on_run=report,
    )
    result(server.url)
    for name in server.plans:
        explain(f"POST {server.url}{path_of(name)}")
    mention_demo([plan.recipe for plan in server.plans.values()])
    for warning in server.warnings:
        warn(warning)
    explain(f"Runs are stored in {history.path}. Press Ctrl-C to stop once those in flight are answered.")
    server.serve()
