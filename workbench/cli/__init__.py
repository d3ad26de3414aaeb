"""Internal. The `workbench` command. Each command imports what it needs when it runs, to start quickly."""

import io
import sys

from workbench.cli.app import app
from workbench.cli.terminal import MISUSE, explain
from workbench.errors import WorkbenchError


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # JSON is UTF-8, whatever the locale.
    try:
        app(prog_name="workbench")
    except WorkbenchError as error:
        explain(f"Error: {error}")
        sys.exit(MISUSE)
