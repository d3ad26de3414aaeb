"""Where the user's data and the shipped samples live."""

import os
from pathlib import Path

from platformdirs import user_data_path

FOLDER_VARIABLE = "WORKBENCH_FOLDER"

_PACKAGE = Path(__file__).parent


def home() -> Path:
    """The folder for the history, settings and saved samples. It may not exist yet."""
    return Path(os.environ.get("WORKBENCH_HOME") or user_data_path("structured-output-workbench"))


def user_folder() -> Path:
    """Where recipes, datasets and samples are saved: the folder given with `--folder`, or else `home()`."""
    return Path(os.environ.get(FOLDER_VARIABLE) or home())


def shipped_samples() -> Path:
    """`sample_responses/`: inside the package in a wheel, beside it in a checkout."""
    packaged = _PACKAGE / "sample_responses"
    return packaged if packaged.is_dir() else _PACKAGE.parent / "sample_responses"
