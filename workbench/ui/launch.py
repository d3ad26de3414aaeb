"""Start the app, reachable from this machine only."""

import gc
import os
import socket
import sys
import threading
from contextlib import suppress
from importlib import import_module
from pathlib import Path

from workbench.errors import InputError, WorkbenchError
from workbench.paths import FOLDER_VARIABLE

_ADDRESS = "127.0.0.1"
_USUAL_PORTS = range(8501, 8601)
_LOADER = "load-first-page"

first_page_drawn = threading.Event()


def launch(port: int | None = None, open_browser: bool = True, folder: Path | None = None) -> None:
    """Serve the app until interrupted. With no `port`, take the first free one from 8501."""
    if folder is not None:
        if not (folder := folder.expanduser().resolve()).is_dir():
            raise InputError(f"{folder} is not a folder. Create it, or give another with --folder.")
        os.environ[FOLDER_VARIABLE] = str(folder)
    port = _choose_port(port)
    # Modules and scores are many small objects that stay alive. By default, Python would search them for
    # cycles so often that it takes a quarter of the time to open a page.
    gc.set_threshold(50_000, 20, 20)
    from streamlit.web import cli

    from workbench.ui.stale_timers import ignore_stale_timers

    ignore_stale_timers()
    threading.Thread(target=_load_first_page, name=_LOADER, daemon=True).start()
    threading.Thread(target=_load_charts, name="load-charts", daemon=True).start()
    print(f"The workbench is at http://{_ADDRESS}:{port} (Ctrl+C stops it).", file=sys.stderr, flush=True)
    script = Path(__file__).parent / "site" / "app.py"
    # Flags override STREAMLIT_* variables, which the user may have set for another app that is public.
    flags = {"server.address": _ADDRESS, "server.port": port, "server.headless": not open_browser}
    flags["browser.gatherUsageStats"] = False
    arguments = ["run", str(script), *(f"--{name}={value}" for name, value in flags.items())]
    cli.main(arguments, standalone_mode=False)


def _load_first_page() -> None:
    """Runs while the server starts and the browser loads its scripts.

    It imports no component, since those register themselves with a server that is running.
    """
    for name in ("ui.workspace.tab_files", "recipes.lint", "exports.snippets", "exports.html"):
        import_module(f"workbench.{name}")
    from workbench.ui.workspace.workspace import Workspace

    with suppress(WorkbenchError):  # The page reports it.
        Workspace().sheet  # noqa: B018 - The first one builds the validators, and reads the example.


def _load_charts() -> None:
    """pandas and Plotly take a second to load, and the first page needs neither. So this waits for it."""
    first_page_drawn.wait()
    from workbench.replaying.figures import blank_figure

    # Plotly loads each part on its first use.
    blank_figure().add_bar().add_scatter().add_annotation().add_shape().to_json()


def wait_until_loaded() -> None:
    """Pydantic builds a validator on its first use, and two threads must not both do that."""
    for thread in threading.enumerate():
        if thread.name == _LOADER:
            thread.join()


def _choose_port(wanted: int | None) -> int:
    if wanted is not None and not 0 < wanted < 65536:
        raise InputError(f"{wanted} is not a port. Choose one from 1 to 65535 with --port.")
    for port in _USUAL_PORTS if wanted is None else [wanted]:
        try:
            socket.create_server((_ADDRESS, port)).close()
        except OSError as error:
            reason = os.strerror(error.errno or 0).lower()
        else:
            return port
    raise InputError(f"Cannot serve on port {port}: {reason}. Choose another with --port.")
