"""The recipes that ship with the workbench."""

from pathlib import Path

_NAMES = ("invoices", "booking", "booking-nearest", "grading", "trading", "digest")


def bundled_names() -> tuple[str, ...]:
    return _NAMES


def bundled_path(name: str) -> Path:
    return Path(__file__).with_name(f"{name}.yaml")


def bundled_description(name: str) -> str:
    """Read without loading the recipe, which is slow for one with many examples."""
    text = bundled_path(name).read_text(encoding="utf-8")
    return text.partition("\ndescription: ")[2].partition("\n")[0]
