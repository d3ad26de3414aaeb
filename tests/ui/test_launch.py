import socket
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from workbench.errors import InputError
from workbench.render.theme import OUTCOME_COLOURS
from workbench.ui.launch import launch

ROOT = Path(__file__).parents[2]
CONFIG = Path(".streamlit/config.toml")


def test_both_routes_have_the_same_private_settings_and_the_outcome_colours():
    text = (ROOT / CONFIG).read_text()
    assert text == (ROOT / "workbench/ui/site" / CONFIG).read_text()
    config = tomllib.loads(text)
    assert config["server"]["address"] == "127.0.0.1"
    assert config["browser"]["gatherUsageStats"] is False
    colours = {
        "green": "valid",
        "blue": "repaired",
        "violet": "retried",
        "orange": "fallback",
        "red": "failed",
    }
    assert all(
        config["theme"][f"{name}Color"] == OUTCOME_COLOURS[outcome] for name, outcome in colours.items()
    )


def test_a_busy_port_is_named():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        with pytest.raises(InputError, match=rf"port {port}: address already in use.*--port"):
            launch(port, open_browser=False)


def test_an_impossible_port_is_refused():
    with pytest.raises(InputError, match="not a port"):
        launch(70_000, open_browser=False)


@pytest.mark.slow
def test_the_pages_without_charts_load_no_heavy_library():
    program = (
        "import sys, workbench.ui.shell, workbench.ui.pages.inspect;"
        "import workbench.ui.pages.playground, workbench.ui.pages.experiments;"
        "print(*sorted({'pandas', 'openai', 'pyarrow'} & set(sys.modules)))"
    )
    assert (
        subprocess.run([sys.executable, "-c", program], capture_output=True, check=True).stdout.split() == []
    )


@pytest.mark.slow
def test_what_is_loaded_before_the_server_runs_registers_no_component():
    program = (
        "import sys; from workbench.ui.launch import _load_first_page; _load_first_page();"
        "print('streamlit' in sys.modules, 'workbench.running.send' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", program]).split() == [b"False", b"True"]


def test_a_folder_that_does_not_exist_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"not a folder.*--folder"):
        launch(open_browser=False, folder=tmp_path / "typo")
