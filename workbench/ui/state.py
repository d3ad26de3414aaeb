"""Named drafts, for the pages that have not moved to `Workspace` yet."""

from collections.abc import Mapping
from functools import partial
from typing import Any

from workbench.core.values import Json
from workbench.recipes.recipe import Recipe
from workbench.running.connection import Connection
from workbench.ui.components import session
from workbench.ui.components.session import memory as scratch
from workbench.ui.components.session import widget_value, workspace
from workbench.ui.navigation import open_in_inspect, open_in_playground
from workbench.ui.workspace.section import Binding

__all__ = ["open_in_inspect", "open_in_playground", "scratch", "widget_value"]


def draft(name: str, default: Json = None) -> Json:
    return workspace().drafts.get(name, default)


def set_draft(name: str, value: Json) -> None:
    set_drafts({name: value})


def set_drafts(values: Mapping[str, Json]) -> None:
    workspace().drafts.update(values)


def forget_drafts(prefix: str) -> None:
    workspace().drafts = {name: v for name, v in workspace().drafts.items() if not name.startswith(prefix)}


def binding(name: str, default: Json = None) -> Binding[Any]:
    return Binding(name, draft(name, default), partial(set_draft, name))


def kept(name: str, default: Json) -> dict[str, Any]:
    return session.tied(binding(name, default))


def drafted_recipe(name: str) -> Recipe | None:
    return Recipe.from_dict(draft(name)) if draft(name) else None


def recipe() -> Recipe:
    return workspace().recipe


def set_recipe(new: Recipe) -> None:
    forget_drafts("recipe.")
    if new.name == recipe().name:
        workspace().change_recipe(new, "change the recipe")
    else:
        workspace().open_recipe(new)


def connection() -> Connection:
    return workspace().model.connection
