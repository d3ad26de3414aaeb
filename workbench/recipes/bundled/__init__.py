"""The recipes that ship with the workbench."""

from pathlib import Path

_NAMES = ("grading", "trading", "digest")


def bundled_names() -> tuple[str, ...]:
    return _NAMES


def bundled_path(name: str) -> Path:
    return Path(__file__).with_name(f"{name}.yaml")
