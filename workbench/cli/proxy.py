"""`workbench proxy`."""

import sys
from typing import Annotated

import typer

from workbench.cli.arguments import RecipeOption, SchemaOption, load_schema_or_recipe
from workbench.cli.terminal import explain, report_run, result


def proxy(
    upstream: Annotated[
        str, typer.Option(metavar="URL", help="The base URL that your application uses now.")
    ],
    port: Annotated[int, typer.Option(metavar="N", min=0, max=65535, help="0 takes any free port.")] = 8600,
    schema: SchemaOption = None,
    recipe: RecipeOption = None,
    repair: Annotated[
        bool, typer.Option("--repair", help="Pass on the repaired value in place of a broken reply.")
    ] = False,
) -> None:
    """Record your application's calls on the way to its provider.

    Give your application the base URL that this prints. Each call is checked, and kept in the history.
    """
    loaded_schema, loaded_recipe = load_schema_or_recipe(schema, recipe)

    from workbench.history.store import History
    from workbench.traffic.proxy import ProxyServer

    history = History()
    server = ProxyServer(
        upstream,
        history,
        port=port,
        schema=loaded_schema,
        recipe=loaded_recipe,
        repair=repair,
        on_run=report_run,
    )
    # The relay waits this long for the recording thread after each system call. The default is 5 ms.
    sys.setswitchinterval(0.0002)
    result(server.url)
    explain(
        f"Use that as your app's base URL. Calls go to {server.upstream}, and are stored in {history.path}."
    )
    explain("Run `workbench` to see them in History and Failures. Press Ctrl-C to stop.")
    server.serve()
