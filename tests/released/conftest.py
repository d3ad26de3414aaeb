import shutil
from pathlib import Path

import pytest

collect_ignore = ["fixtures"]  # The exported tests in there are run by test_programs.py.


FIXTURES = Path(__file__).with_name("fixtures")


@pytest.fixture
def released(tmp_path, monkeypatch):
    return _work_in_copy(FIXTURES, tmp_path, monkeypatch)


@pytest.fixture
def second_release(tmp_path, monkeypatch):
    return _work_in_copy(FIXTURES / "second", tmp_path, monkeypatch)


def _work_in_copy(folder, tmp_path, monkeypatch):
    """A copy of a release's files as the working folder, with its `home/` as the user's data folder."""
    copy = shutil.copytree(folder, tmp_path / "released", ignore=shutil.ignore_patterns("second"))
    monkeypatch.setenv("WORKBENCH_HOME", str(copy / "home"))
    monkeypatch.chdir(copy)
    return copy
