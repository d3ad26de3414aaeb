"""Save the working recipe to the user's folder, and follow changes that an editor makes to its file."""

from contextlib import suppress
from pathlib import Path
from typing import Literal

from workbench.errors import WorkbenchError
from workbench.files.folder import file_version
from workbench.recipes import saved
from workbench.ui.workspace.draft import Draft
from workbench.ui.workspace.workspace import Workspace


def save_path(draft: Draft) -> Path:
    """The file that the draft was opened from or, once the recipe is renamed, a file of its new name."""
    if draft.file and draft.file.recipe_name == draft.recipe.name:
        return Path(draft.file.path)
    return saved.path_for(draft.recipe)


def save(workspace: Workspace, path: Path, *, replace_version: str | None = None) -> None:
    """Raises `saved.NameTaken` if the file holds anything that this tab has not seen.

    To replace it anyway, pass the `file_version` that the user agreed to replace. The recipe in that file
    is then listed as unsaved work.
    """
    draft, existing = workspace.draft, _read(path)
    seen = (draft.content, draft.file.content if draft.file and draft.file.path == str(path) else None)
    is_replacing = path.exists() and (existing is None or existing.content not in seen)
    if is_replacing and file_version(path) != replace_version:
        raise saved.NameTaken(path)
    saved.save(draft.recipe, path, overwrite=path, texts=draft.texts)
    if is_replacing and existing:
        workspace.set_aside(existing.but(file=None))
    workspace.draft = draft.but(file=Draft.from_file(path).file)
    workspace.drop_saved_work()


def _read(path: Path) -> Draft | None:
    with suppress(WorkbenchError):
        return Draft.from_file(path)
    return None


def follow_file(workspace: Workspace) -> Literal["unchanged", "reloaded", "conflict"]:
    """Load the draft's file again if it has changed, unless the draft has changed too.

    Raises `WorkbenchError` if the file can no longer be read.
    """
    draft, file = workspace.draft, workspace.draft.file
    if file is None or file_version(Path(file.path)) == file.version:
        return "unchanged"
    on_disk = Draft.from_file(Path(file.path))
    if on_disk.content in (file.content, draft.content):
        workspace.draft = draft.but(file=on_disk.file)
        return "unchanged"
    if draft.content != file.content:
        return "conflict"
    reload_file(workspace)
    workspace.file_loads += 1
    return "reloaded"


def reload_file(workspace: Workspace) -> None:
    """Replace the draft's recipe with the file's, as one undo step."""
    if file := workspace.draft.file:
        new = Draft.from_file(path := Path(file.path))
        reloaded = workspace.draft.but(recipe=new.recipe, texts=new.texts, bad_numbers={}, file=new.file)
        workspace.change_draft(reloaded, _reload_label(path))


def take_back_reload(workspace: Workspace) -> None:
    """Text was being typed when the file was loaded, so the two conflict, and the user must choose."""
    if (file := workspace.draft.file) and workspace.undo_label == _reload_label(Path(file.path)):
        before = workspace.undo_steps.pop().draft
        workspace.draft = before


def _reload_label(path: Path) -> str:
    return f"load {path.name} again"


def keep_own_edits(workspace: Workspace) -> None:
    """Stop reporting the file's current version. Save will still ask before replacing it."""
    if file := workspace.draft.file:
        seen = file.model_copy(update={"version": file_version(Path(file.path))})
        workspace.draft = workspace.draft.but(file=seen)
