"""Where the user's data and the shipped samples live."""

import os
import stat
from contextlib import suppress
from functools import cache
from pathlib import Path

from platformdirs import user_data_path

FOLDER_VARIABLE = "WORKBENCH_FOLDER"

_PACKAGE = Path(__file__).parent
_OTHER_USERS = stat.S_IRWXG | stat.S_IRWXO
_STORED = ("history.sqlite*", "grades.jsonl", "endpoints.yaml", "tabs", "recipes", "datasets", "samples")


def home() -> Path:
    """The folder for the history, settings and saved samples. It may not exist yet."""
    return _home(*map(os.environ.get, ("WORKBENCH_HOME", "HOME", "XDG_DATA_HOME")))


@cache
def _home(chosen: str | None, *defaults_depend_on: str | None) -> Path:
    """Cached, because every run looks for the settings there."""
    folder = Path(chosen or user_data_path("structured-output-workbench"))
    _protect_stored(folder)
    return folder


def keep_private(path: Path) -> None:
    """If `path` is in the data folder, let only its owner read it and the folders that lead to it."""
    folder, path = home().resolve(), path.resolve()
    for each in (path, *path.parents):
        if each.is_relative_to(folder):
            owner_only(each)


def owner_only(path: Path) -> None:
    # It may be missing, another user's, or on a disk that has no permissions.
    with suppress(OSError):
        mode = stat.S_IMODE(path.stat().st_mode)
        is_shared_by_design = mode & stat.S_ISVTX  # Such as /tmp.
        if mode & _OTHER_USERS and not is_shared_by_design:
            path.chmod(mode & ~_OTHER_USERS)


def _protect_stored(folder: Path) -> None:
    """Earlier releases left their files readable by all. The folder may also hold files that are not ours."""
    owner_only(folder)
    with suppress(OSError):
        for entry in (entry for pattern in _STORED for entry in folder.glob(pattern)):
            for path in (entry, *entry.rglob("*")):
                if not path.is_symlink():
                    owner_only(path)


def user_folder() -> Path:
    """Where recipes, datasets and samples are saved: the folder given with `--folder`, or else `home()`."""
    return Path(os.environ.get(FOLDER_VARIABLE) or home())


def shipped_samples() -> Path:
    """`sample_responses/`: inside the package in a wheel, beside it in a checkout."""
    packaged = _PACKAGE / "sample_responses"
    return packaged if packaged.is_dir() else _PACKAGE.parent / "sample_responses"
