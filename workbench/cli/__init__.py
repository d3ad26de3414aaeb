"""The `workbench` command. Read `app.py` first.

Each subcommand imports what it needs only when it runs, so that the program starts quickly.
"""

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
    except OSError as error:  # Such as a read error in the middle of a log, or a full disk under the output.
        stop_writing(sys.stdout)
        explain(f"Error: {error}.")
        sys.exit(MISUSE)
