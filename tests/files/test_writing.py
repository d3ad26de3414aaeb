import os
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest

from workbench.errors import InputError
from workbench.files.writing import check_writable, write_output

NOBODY = 65534


def test_checking_an_output_changes_nothing(tmp_path):
    (tmp_path / "old.json").write_text("kept")
    check_writable(tmp_path / "old.json")
    check_writable(tmp_path / "new.json")
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"old.json": "kept"}


@pytest.mark.parametrize(
    ("name", "cause"),
    [(".", "it is a folder"), ("absent/out.json", "there is no folder"), ("x" * 300, "too long")],
)
def test_an_output_that_cannot_be_written_is_refused_with_its_cause(tmp_path, name, cause):
    with pytest.raises(InputError, match=cause):
        check_writable(tmp_path / name)


@contextmanager
def without_root():
    """Permissions do not hold for root, as whom containers run the tests."""
    is_root = os.geteuid() == 0
    if is_root:
        os.setresuid(NOBODY, NOBODY, 0)
    try:
        yield
    finally:
        if is_root:
            os.setresuid(0, 0, 0)


@pytest.mark.skipif(os.name != "posix", reason="Needs POSIX permissions.")
def test_a_read_only_folder_or_file_is_refused():
    with without_root(), TemporaryDirectory() as folder:
        Path(folder, "locked").mkdir(mode=0o500)
        Path(folder, "locked.json").touch(mode=0o400)
        with pytest.raises(InputError, match="Permission denied"):
            check_writable(Path(folder, "locked", "out.json"))
        with pytest.raises(InputError, match="read-only"):
            write_output(Path(folder, "locked.json"), "new")
