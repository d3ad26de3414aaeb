import shutil
from pathlib import Path

import pytest

collect_ignore = ["fixtures"]  # The exported tests in there are run by test_programs.py.


@pytest.fixture
def released(tmp_path, monkeypatch):
    """A copy of the fixtures as the working folder, with its `home/` as the user's data folder."""
    copy = shutil.copytree(Path(__file__).with_name("fixtures"), tmp_path / "released")
    monkeypatch.setenv("WORKBENCH_HOME", str(copy / "home"))
    monkeypatch.chdir(copy)
    return copy
