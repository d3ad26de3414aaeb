"""What one browser tab is working on: drafts, the recipe, the connection, and hand-overs between pages.

A draft is JSON data under a name such as "inspect.reply". Drafts survive a change of page and a reload.
Those named "recipe.…" belong to the working recipe, and are forgotten when it is replaced.

Streamlit ends a run at any use of `st.session_state` once a newer run is waiting. A callback that ends so
is not called again, and its click is lost. So callbacks use only `widget_value`, `scratch` and the drafts.
"""

import secrets
import threading
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NoReturn

import streamlit as st

from workbench.core.values import Json, dump
from workbench.errors import InputError
from workbench.recipes.recipe import Recipe
from workbench.recipes.versions import digest
from workbench.running.connection import Connection
from workbench.ui.navigation import go_to
from workbench.ui.tab_files import read_tab, write_tab


@dataclass
class _Tab:
    id: str = field(default_factory=lambda: secrets.token_hex(6))
    drafts: dict[str, Json] = field(default_factory=dict)
    recipes: dict[str, Recipe] = field(default_factory=dict)  # Drafts that were read as recipes.
    edits: dict[str, str | None] = field(default_factory=dict)  # For each editor, its last edit's id.
    widgets: dict[str, tuple[str, Json]] = field(default_factory=dict)  # Each tied one's key and value.
    scratch: dict[str, Any] = field(default_factory=dict)
    connection: Connection | None = None
    is_open: bool = False
    save_error: str | None = None


_script = threading.local()  # A script's thread serves one session.


def _tab() -> _Tab:
    if not hasattr(_script, "tab"):
        _script.tab = widget_value("_tab") or st.session_state.setdefault("_tab", _Tab())
    tab: _Tab = _script.tab
    return tab


def widget_value(key: str) -> Any:
    """`st.session_state.get(key)`, by the one way of reading it that cannot end the run."""
    return st.session_state.to_dict().get(key)


def scratch() -> dict[str, Any]:
    """What callbacks and pages tell each other. It lasts until a reload."""
    return _tab().scratch


def open_tab() -> None:
    """Take over the drafts that the URL names, under a new id: the URL may be a copy of another tab's."""
    tab, earlier = _tab(), st.query_params.get("tab", "")
    try:
        # Before anything that may end the run: the next one must not find the tab open but empty.
        was_open, tab.is_open = tab.is_open, True
        if not was_open and (drafts := read_tab(earlier)):
            tab.drafts = drafts
            _save()
    finally:
        if earlier != tab.id:
            st.query_params["tab"] = tab.id
    if tab.save_error:
        raise InputError(tab.save_error)


def _save() -> None:
    tab = _tab()
    try:
        write_tab(tab.id, tab.drafts)
        tab.save_error = None
    except OSError as error:
        tab.save_error = (
            f"Edits will not survive a reload ({error}). Set WORKBENCH_HOME to a writable folder."
        )


def take_edit(name: str) -> str | None:
    """For the code editor: move what was typed into its draft, and return the id of that edit.

    An edit and a click can arrive together, and Streamlit runs their callbacks in any order. So
    whatever reads or replaces a draft takes the edit first.
    """
    edits = _tab().edits
    edits.setdefault(name, None)
    _take_edits(name)
    return edits[name]


def _take_edits(prefix: str = "") -> None:
    tab = _tab()
    names = [name for name in tab.edits if name.startswith(prefix)]
    widgets = st.session_state.to_dict() if names else {}
    for name in names:
        edit = (widgets.get(f"editor-{name}") or {}).get("edit")
        # The browser resends its last edit with every rerun; the id tells a new one from an old one.
        if edit and edit["id"] != tab.edits[name]:
            tab.edits[name], tab.drafts[name] = edit["id"], edit["text"]
            _save()


def draft(name: str, default: Json = None) -> Json:
    _take_edits(name)
    return _tab().drafts.get(name, default)


def set_draft(name: str, value: Json) -> None:
    """Keep `value`. An editor or a `kept` widget of that name shows it when next drawn."""
    set_drafts({name: value})


def set_drafts(values: Mapping[str, Json]) -> None:
    _take_edits()
    tab = _tab()
    tab.drafts.update(values)
    for name in values:
        tab.recipes.pop(name, None)
    _save()


def forget_drafts(prefix: str) -> None:
    """Send the editors and `kept` widgets whose names start so back to their defaults."""
    _take_edits()
    tab = _tab()
    tab.drafts = {name: value for name, value in tab.drafts.items() if not name.startswith(prefix)}
    tab.recipes = {name: value for name, value in tab.recipes.items() if not name.startswith(prefix)}
    _save()


def kept(name: str, default: Json) -> dict[str, Any]:
    """Arguments that tie a Streamlit widget to a draft: `st.toggle("Wrap", **kept("page.wrap", True))`."""
    return tied(name, draft(name, default), lambda value: set_draft(name, value))


def tied(name: str, value: Json, on_change: Callable[[Any], object]) -> dict[str, Any]:
    """Arguments for a widget that shows `value`, and hands what the user makes of it to `on_change`.

    A widget in a closed popover, tab or expander is not told of a new value, and would send its old one
    back as if the user had chosen it. So a value from elsewhere gets a new widget, and `persist_state`
    repeats the value until the browser has drawn that.
    """
    widgets = _tab().widgets
    if name not in widgets or widgets[name][1] != value:
        widgets[name] = f"{name}-{secrets.token_hex(4)}", value
    key = widgets[name][0]
    if key not in st.session_state or st.session_state[key] != value:
        st.session_state[key] = value

    def take() -> None:
        chosen = widget_value(key)
        if widgets[name][0] == key:
            widgets[name] = key, chosen
        on_change(chosen)

    return {"key": key, "on_change": take, "persist_state": "session"}


def drafted_recipe(name: str) -> Recipe | None:
    """The recipe whose `to_dict()` is the draft of that name."""
    tab = _tab()
    if name not in tab.recipes and tab.drafts.get(name):
        tab.recipes[name] = Recipe.from_dict(tab.drafts[name])
    return tab.recipes.get(name)


def recipe() -> Recipe:
    """The working recipe: at first, the bundled `grading`."""
    if drafted_recipe("working") is None:
        _tab().recipes["working"] = Recipe.load("grading")
    return _tab().recipes["working"]


def update_recipe(edited: Recipe) -> None:
    """Record an edit that came from the editors themselves: their drafts stay as typed."""
    if digest(edited) != digest(recipe()):
        set_draft("working", edited.to_dict())
        _tab().recipes["working"] = edited


def set_recipe(new: Recipe) -> None:
    """Replace the working recipe (a load, a restore, an accepted fix) and forget the "recipe.…" drafts."""
    forget_drafts("recipe.")
    set_draft("working", new.to_dict())


def connection() -> Connection:
    return _tab().connection or Connection(**draft("connection", {}))


def set_connection(model: str | None, base_url: str | None = None) -> None:
    """Choose the model and address. The key is forgotten unless the address stays the same."""
    new = _tab().connection = connection().moved_to(model, base_url)
    # A URL with a user part or a query may hold a secret, so it stays in memory like the key.
    is_secret = any(mark in (base_url or "") for mark in "@?")
    set_draft("connection", {} if is_secret else {"model": new.model, "base_url": new.base_url})


def set_api_key(api_key: str | None) -> None:
    """Hold a key for the present address, in this session's memory only."""
    _tab().connection = replace(connection(), api_key=api_key or None)


def load_into_inspect(
    text: str,
    finish_reason: str | None = None,
    *,
    recipe: Recipe | None = None,
    schema: Mapping[str, Any] | None = None,
) -> None:
    """Set what Inspect shows, without going there."""
    values: dict[str, Json] = {"reply": text, "finish": finish_reason or "unknown", "sample": None}
    if recipe is not None:
        values |= {"judge": "Recipe", "recipe": "handed", "handed": recipe.to_dict()}
    elif schema is not None:
        values |= {"judge": "Schema", "schema": dump(schema, indent=2)}
    else:
        values |= {"judge": "No schema"}
    forget_drafts("inspect.switch.")
    set_drafts({f"inspect.{name}": value for name, value in values.items()})


def open_in_inspect(
    text: str,
    finish_reason: str | None = None,
    *,
    recipe: Recipe | None = None,
    schema: Mapping[str, Any] | None = None,
) -> NoReturn:
    """Go to Inspect with this reply. Call it under `if st.button(...)`, not in a callback."""
    load_into_inspect(text, finish_reason, recipe=recipe, schema=schema)
    go_to("inspect")


def open_in_playground(recipe: Recipe, row: Mapping[str, Any] | None = None) -> NoReturn:
    """Go to the Playground with this recipe. It finds the input row in `draft("recipe.row")`."""
    set_recipe(recipe)
    if row is not None:
        set_draft("recipe.row", dict(row))
    go_to("playground")
