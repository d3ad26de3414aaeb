"""Internal. The `workbench` command. Each command imports what it needs when it runs, to start quickly."""

import sys

from workbench.cli.app import app
from workbench.cli.terminal import MISUSE, explain, open_streams, stop_writing
from workbench.errors import WorkbenchError


def main() -> None:
    open_streams()
    try:
        app(prog_name="workbench")
    except WorkbenchError as error:
        explain(f"Error: {error}")
        sys.exit(MISUSE)
    except OSError as error:  # Such as a disk that fails in the middle of a log, or under the help text.
        stop_writing(sys.stdout)
        explain(f"Error: {error}.")
        sys.exit(MISUSE)
