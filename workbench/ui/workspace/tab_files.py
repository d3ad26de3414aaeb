"""Save a tab's workspace to a file, and read it back after a reload or a restart.

Every reload continues a tab in a new file. The old one is then superseded, and only such files are ever
deleted: any other may be the only copy of its work.
"""

import json
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

from workbench.errors import InputError, WorkbenchError
from workbench.files.writing import write_atomically
from workbench.paths import home
from workbench.ui.workspace import format_1, format_2
from workbench.ui.workspace.workspace import Workspace

FORMAT = 3
_SUPERSEDED = ".superseded"  # The suffix of such a file.
_MAX_SUPERSEDED = 200  # These are kept so that an older address of a tab still opens.
_MAX_SEARCHED = 30  # How many of the newest files `earlier_tabs` reads.
_ID = re.compile(r"[0-9a-f]{12}")


def read_tab(tab_id: str) -> Workspace | None:
    """None if no tab with this id was saved."""
    if not _ID.fullmatch(tab_id):
        return None
    path = _path(tab_id) if os.path.exists(_path(tab_id)) else _path(tab_id, _SUPERSEDED)  # noqa: PTH110
    try:
        saved = json.loads(path.read_bytes())
        if (version := saved["format"]) == 1:
            return format_2.convert(format_1.convert(saved["drafts"]))
        if version == 2:
            return format_2.convert(saved["workspace"])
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
    write_atomically(path, text)


def supersede_tab(tab_id: str) -> None:
    """Call it once another file holds all of this tab's work."""
    with suppress(OSError):  # It is superseded already, or else it just stays.
        _path(tab_id).replace(_path(tab_id, _SUPERSEDED))
        for _, old in _newest_first(_SUPERSEDED)[_MAX_SUPERSEDED:]:
            old.unlink()


class EarlierTab(NamedTuple):
    id: str
    saved_at: datetime
    workspace: Workspace


def earlier_tabs(current: Workspace) -> Iterator[EarlierTab]:
    """Other tabs that have replies or unsaved work, newest first."""
    seen = {_work_in(current)}
    for modified, path in _newest_first(".json")[:_MAX_SEARCHED]:
        with suppress(InputError):
            if (saved := read_tab(path.stem)) and _work_in(saved) not in seen:
                seen.add(_work_in(saved))
                if saved.sheet.current or saved.sheet.inputs or saved.unsaved or saved.draft.has_unsaved_work:
                    yield EarlierTab(path.stem, datetime.fromtimestamp(modified).astimezone(), saved)


def _work_in(workspace: Workspace) -> tuple[str, str, str]:
    """Equal for a tab and a copy of it, until one of them is edited."""
    return workspace.draft.id, workspace.draft.content, repr(workspace.sheet.inputs)


def _newest_first(suffix: str) -> list[tuple[float, Path]]:
    found = []
    for path in (home() / "tabs").glob(f"*{suffix}"):
        with suppress(OSError):  # Another tab has just deleted it.
            found.append((path.stat().st_mtime, path))
    return sorted(found, reverse=True)


def _path(tab_id: str, suffix: str = ".json") -> Path:
    return home() / "tabs" / f"{tab_id}{suffix}"
