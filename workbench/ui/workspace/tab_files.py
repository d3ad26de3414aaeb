"""Save a tab's workspace to a file, and read it back after a reload or a restart."""

import json
import re
from pathlib import Path

from workbench.errors import InputError, WorkbenchError
from workbench.files.writing import write_atomically
from workbench.paths import home
from workbench.ui.workspace import format_1
from workbench.ui.workspace.workspace import Workspace

FORMAT = 2
_MAX_FILES = 200  # Every reload starts a new file, so the oldest are deleted.
_ID = re.compile(r"[0-9a-f]{12}")


def read_tab(tab_id: str) -> Workspace | None:
    """None if no tab with this id was saved."""
    if not _ID.fullmatch(tab_id):
        return None
    path = _path(tab_id)
    try:
        saved = json.loads(path.read_bytes())
        if (version := saved["format"]) == 1:
            return format_1.convert(saved["drafts"])
        if version == FORMAT:
            return Workspace.model_validate(saved["workspace"])
    except (FileNotFoundError, NotADirectoryError):
        return None
    except (OSError, ValueError, LookupError, TypeError, AttributeError, WorkbenchError) as error:
        raise InputError(
            f"Cannot read this tab's edits from {path}, so it starts afresh. The file was left as it is."
        ) from error
    raise InputError(f"{path} has format {version}. Upgrade the workbench to get those edits back.")


def encode(workspace: Workspace) -> str:
    """The text of the tab's file. It is ASCII, so that even a lone surrogate in a reply can be written."""
    return json.dumps({"format": FORMAT, "workspace": workspace.model_dump()})


def write_tab(tab_id: str, text: str) -> None:
    """Write what `encode` returned."""
    path = _path(tab_id)
    path.parent.mkdir(parents=True, exist_ok=True)
    if not path.exists():
        by_age = sorted(path.parent.glob("*.json"), key=lambda old: old.stat().st_mtime, reverse=True)
        for old in by_age[_MAX_FILES - 1 :]:
            old.unlink(missing_ok=True)
    write_atomically(path, text)


def _path(tab_id: str) -> Path:
    return home() / "tabs" / f"{tab_id}.json"
