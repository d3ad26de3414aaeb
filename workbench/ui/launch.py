"""Start the app, reachable from this machine only."""

import os
import socket
import sys
from pathlib import Path

from workbench.errors import InputError
from workbench.paths import FOLDER_VARIABLE

_ADDRESS = "127.0.0.1"
_USUAL_PORTS = range(8501, 8601)


def launch(port: int | None = None, open_browser: bool = True, folder: Path | None = None) -> None:
    """Serve the app until interrupted. With no `port`, take the first free one from 8501."""
    if folder is not None:
        if not (folder := folder.expanduser().resolve()).is_dir():
            raise InputError(f"{folder} is not a folder. Create it, or give another with --folder.")
        os.environ[FOLDER_VARIABLE] = str(folder)
    port = _choose_port(port)
    from streamlit.web import cli

    print(f"The workbench is at http://{_ADDRESS}:{port} (Ctrl+C stops it).", file=sys.stderr, flush=True)
    script = Path(__file__).parent / "site" / "app.py"
    # Flags override STREAMLIT_* variables, which the user may have set for another app that is public.
    flags = {"server.address": _ADDRESS, "server.port": port, "server.headless": not open_browser}
    flags["browser.gatherUsageStats"] = False
    arguments = ["run", str(script), *(f"--{name}={value}" for name, value in flags.items())]
    cli.main(arguments, standalone_mode=False)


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
