"""The files that carry a tab's unsaved work over a reload."""

import json
import re
from pathlib import Path
from typing import Any

from workbench.errors import InputError
from workbench.paths import home

FORMAT = 1
_KEPT = 200  # Every reload starts a new file, so the oldest must go.
_ID = re.compile(r"[0-9a-f]{12}")


def read_tab(tab_id: str) -> dict[str, Any]:
    """The drafts saved under this id; none for an id that is unknown or is not one of ours."""
    if not _ID.fullmatch(tab_id):
        return {}
    path = _path(tab_id)
    try:
        saved = json.loads(path.read_bytes())
        version, drafts = saved["format"], dict(saved["drafts"])
    except (FileNotFoundError, NotADirectoryError):
        return {}
    except (OSError, ValueError, LookupError, TypeError) as error:
        raise InputError(f"Cannot read this tab's edits from {path}, so it starts afresh.") from error
    if version != FORMAT:
        raise InputError(f"{path} has format {version}. Upgrade the workbench to get those edits back.")
    return drafts


def write_tab(tab_id: str, drafts: dict[str, Any]) -> None:
    path = _path(tab_id)
    path.parent.mkdir(parents=True, exist_ok=True)
    if not path.exists():
        by_age = sorted(path.parent.glob("*.json"), key=lambda old: old.stat().st_mtime, reverse=True)
        for old in by_age[_KEPT - 1 :]:
            old.unlink(missing_ok=True)
    partial = path.with_suffix(".partial")
    partial.write_text(json.dumps({"format": FORMAT, "drafts": drafts}), encoding="ascii")
    partial.replace(path)


def _path(tab_id: str) -> Path:
    return home() / "tabs" / f"{tab_id}.json"
