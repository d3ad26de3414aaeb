"""Find the user's recipes and datasets in their folder, and notice when an editor changes one."""

import os
from collections.abc import Collection
from pathlib import Path
from typing import Literal

from workbench.errors import InputError
from workbench.files.documents import file_names
from workbench.paths import home, user_folder

_MAX_DEPTH = 3  # Levels of subfolders.
_MAX_FOLDERS = 2000  # The user may have named a very large folder, such as their home.
_SKIPPED = {"node_modules", "__pycache__", "site-packages", "venv", "samples"}


def find_files(kind: Literal["recipes", "datasets"], suffixes: Collection[str]) -> list[Path]:
    """The files with these suffixes, such as ".csv".

    In a folder given with `--folder` they may be in any subfolder that is not hidden. In the data folder
    they are in the subfolder named after their kind.
    """
    root = home() / kind if user_folder() == home() else user_folder()
    found: list[Path] = []
    for visited, (folder, subfolders, names) in enumerate(os.walk(root)):
        is_last = len(Path(folder).relative_to(root).parts) >= _MAX_DEPTH or visited >= _MAX_FOLDERS
        subfolders[:] = [] if is_last else [name for name in subfolders if not _is_skipped(name)]
        found += [Path(folder, name) for name in names if not _is_skipped(name)]
    return sorted(path for path in found if path.suffix.lower() in suffixes)


def _is_skipped(name: str) -> bool:
    return name.startswith(".") or name in _SKIPPED


def short_path(path: Path) -> str:
    """The path as a page shows it: relative to the user's folder if it is inside."""
    return (path.relative_to(user_folder()) if path.is_relative_to(user_folder()) else path).as_posix()


def file_version(path: Path) -> str | None:
    """Changes whenever the file, or one in the folder, is written. None if there is no such file."""
    try:
        status = path.stat()
        if path.is_dir():
            files = [(name, (path / name).lstat()) for name in file_names(path)]
            return str(hash(tuple((name, each.st_ino, each.st_mtime_ns) for name, each in files)))
    except (OSError, InputError):
        return None
    return f"{status.st_ino}-{status.st_mtime_ns}-{status.st_size}"
