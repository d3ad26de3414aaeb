"""The list of subcommands. `workbench` with no subcommand opens the app."""

from pathlib import Path
from typing import Annotated

import typer

from workbench.cli.arguments import load_schema, names_class
from workbench.cli.calibrate import calibrate
from workbench.cli.evaluate import evaluate
from workbench.cli.init import init
from workbench.cli.lint import lint
from workbench.cli.optimize import optimize
from workbench.cli.proxy import proxy
from workbench.cli.repair import repair
from workbench.cli.replay import replay
from workbench.cli.run import run
from workbench.cli.serve import serve
from workbench.cli.suggest import suggest
from workbench.cli.terminal import result
from workbench.errors import InputError

app = typer.Typer(
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (repair, init, run, evaluate, optimize, calibrate, replay, suggest, lint, serve, proxy):
    app.command()(command)


@app.callback(invoke_without_command=True)
def open_app(
    context: typer.Context,
    port: Annotated[
        int | None, typer.Option(metavar="N", help="Default: the first free one from 8501.")
    ] = None,
    folder: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Open and save recipes, datasets and samples there.")
    ] = None,
    schema: Annotated[
        str | None, typer.Option(metavar="MODULE:CLASS", help="Validate replies with your own class.")
    ] = None,
    no_browser: Annotated[bool, typer.Option("--no-browser", help="Do not open a browser.")] = False,
    version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False,
) -> None:
    """Repair, score and improve structured output from language models.

    With no command, it opens the app, and the options below are the app's. A recipe is one YAML file with a
    prompt, a schema and settings. `workbench COMMAND --help` lists a command's options.

    Exit status: 0 success; 1 a rejected reply, a fallback or a failed gate; 2 misuse, or an endpoint error.
    """
    if version:
        from importlib import metadata

        result(f"workbench {metadata.version('structured-output-workbench')}")
        raise typer.Exit
    if (command := context.invoked_subcommand) is None:
        from workbench.ui.launch import launch

        if schema is not None:
            _register(schema)
        launch(port, not no_browser, folder)
    elif schema is not None:
        raise InputError(f"Put --schema after the command: workbench {command} --schema {schema}.")
    elif port is not None or folder is not None or no_browser:
        raise InputError(f"--port, --folder and --no-browser are for the app. Leave them out with {command}.")


def _register(schema: str) -> None:
    from workbench.pipeline.validation.validators import register_class

    if not names_class(schema):
        raise InputError(
            "The app's --schema takes MODULE:CLASS. To use a file, paste it under Schema in the app."
        )
    register_class(schema, load_schema(schema))
