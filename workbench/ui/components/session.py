"""The link between Streamlit's session and this tab's `Workspace`, and what it keeps between reruns.

Once a newer rerun is waiting, Streamlit ends the current one at its next use of `st.session_state`. A
callback that is ended in this way is not called again, so the click is lost. Callbacks therefore use only
`workspace()` and `widget_value`, neither of which can end a rerun.
"""

import secrets
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, Literal, ParamSpec, TypeVar

import streamlit as st
from streamlit import runtime
from streamlit.runtime.scriptrunner import get_script_run_ctx

from workbench.errors import InputError
from workbench.ui.components.messages import guarded
from workbench.ui.workspace.recipe_file import take_back_reload
from workbench.ui.workspace.section import Binding
from workbench.ui.workspace.tab_files import encode, read_tab, supersede_tab, write_tab
from workbench.ui.workspace.workspace import Workspace

_Args = ParamSpec("_Args")
_MAX_PASTED = 20
_Result = TypeVar("_Result")


@dataclass
class _Tab:
    id: str = field(default_factory=lambda: secrets.token_hex(6))
    session: str = field(default_factory=lambda: secrets.token_hex(6))  # Another after each restart.
    workspace: Workspace = field(default_factory=Workspace)
    is_open: bool = False
    saved_text: str | None = None
    save_error: str | None = None
    editors: dict[str, Binding[str]] = field(default_factory=dict)
    last_edits: dict[str, str] = field(default_factory=dict)  # For each editor, the id of its last edit.
    widgets: dict[str, tuple[str, Any]] = field(default_factory=dict)  # Each tied widget's key and value.
    memory: dict[str, Any] = field(default_factory=dict)


_script = threading.local()  # A script's thread serves one session.
_sessions: dict[str, str] = {}  # Streamlit's session id for each tab id.
# A pasted request and a pasted log, by tab id. Either may hold a key, so they outlast a reload only here.
_pasted: dict[str, tuple[str, str]] = {}


def _tab() -> _Tab:
    if not hasattr(_script, "tab"):
        _script.tab = widget_value("_tab") or st.session_state.setdefault("_tab", _Tab())
    tab: _Tab = _script.tab
    return tab


def workspace() -> Workspace:
    return _tab().workspace


def memory() -> dict[str, Any]:
    """For components only: what they remember between reruns. A reload empties it."""
    return _tab().memory


def widget_value(key: str) -> Any:
    """Like `st.session_state.get(key)`, but it cannot end the rerun."""
    return st.session_state.to_dict().get(key)


def open_tab() -> None:
    """Load the workspace that the URL names, under a new id: the URL may be copied from another tab."""
    tab, url_id = _tab(), st.query_params.get("tab", "")
    try:
        # Nothing in here can end the rerun, so the next rerun never finds the tab open but empty.
        if not tab.is_open:
            tab.is_open, tab.saved_text = True, encode(tab.workspace)
            _load(url_id)
    finally:
        if url_id != tab.id:
            st.query_params["tab"] = tab.id
    if tab.save_error:
        raise InputError(tab.save_error)


def switch_to_tab(saved_id: str) -> None:
    """Continue an earlier tab's work here. What this tab held stays in its own file, as an earlier tab."""
    tab = _tab()
    _save()
    _sessions.pop(tab.id, None)
    tab.id, tab.editors = secrets.token_hex(6), {}
    _load(saved_id)


def _load(saved_id: str) -> None:
    tab = _tab()
    if context := get_script_run_ctx():
        _sessions[tab.id] = context.session_id
    if saved := read_tab(saved_id):
        tab.workspace, tab.saved_text = saved, None
        if saved_id in _pasted:
            saved.playground.request_text, saved.start.log_text = _pasted[saved_id]
        is_copy = _is_connected(saved_id)  # Of a tab that is still open, and not a reload of it.
        if is_copy:
            saved.own_jobs = []
        _save()
        if not is_copy and not tab.save_error:
            supersede_tab(saved_id)


def _is_connected(tab_id: str) -> bool:
    return (
        tab_id in _sessions
        and runtime.exists()
        and runtime.get_instance().is_active_session(_sessions[tab_id])
    )


@contextmanager
def saving() -> Iterator[None]:
    """Wrap a rerun: apply pending editor text first, show a `WorkbenchError` as a message, and save."""
    _take_edits()
    _save()  # Also before the block, which may be slow: a reload meanwhile must find the last click.
    try:
        with guarded():
            yield
    finally:
        _save()


def _save() -> None:
    tab = _tab()
    texts = tab.workspace.playground.request_text, tab.workspace.start.log_text
    if any(texts) and tab.id not in _pasted:
        tab.saved_text = None  # A reload looks for them only if the tab has a file.
    _pasted.pop(tab.id, None)
    if any(texts):
        _pasted[tab.id] = texts
    for oldest in list(_pasted)[:-_MAX_PASTED]:
        _pasted.pop(oldest, None)
    if (text := encode(tab.workspace)) == tab.saved_text:
        return
    try:
        write_tab(tab.id, text)
        tab.saved_text, tab.save_error = text, None
    except OSError as error:
        tab.save_error = (
            f"Edits will not survive a reload ({error}). Set WORKBENCH_HOME to a writable folder."
        )


def dialog(
    title: str, width: Literal["small", "medium", "large"] = "small"
) -> Callable[[Callable[_Args, None]], Callable[_Args, None]]:
    """Use in place of `st.dialog`. A dialog reruns without the page, so it needs its own `saving`."""
    return lambda draw: st.dialog(title, width=width)(saving()(draw))


def fragment(run_every: float | None = None) -> Callable[[Callable[_Args, None]], Callable[_Args, None]]:
    """Use in place of `st.fragment`. A fragment reruns without the page, so it needs its own `saving`."""
    return lambda draw: st.fragment(saving()(draw), run_every=run_every)


def action(
    function: Callable[_Args, object], *args: _Args.args, **kwargs: _Args.kwargs
) -> Callable[[], None]:
    """A callback for `on_click`. It applies pending editor text first, and shows errors as messages."""

    def callback() -> None:
        _take_edits()
        with guarded():
            function(*args, **kwargs)

    return callback


def tied(binding: Binding[Any]) -> dict[str, Any]:
    """Arguments that tie a Streamlit widget to a binding: `st.toggle("Wrap", **tied(page.bind("wrap")))`.

    A widget in a closed popover, tab or expander does not receive new values, and would later send its old
    value back as if the user had chosen it. So when the value is changed elsewhere, the widget gets a new
    key, and `persist_state` repeats the value until the browser has drawn the new widget.
    """
    widgets, name, value = _tab().widgets, binding.name, binding.value
    if name not in widgets or widgets[name][1] != value:
        widgets[name] = f"{name}-{secrets.token_hex(4)}", value
    key = widgets[name][0]
    if key not in st.session_state or st.session_state[key] != value:
        st.session_state[key] = value

    def take() -> None:
        chosen = widget_value(key)
        if widgets[name][0] == key:
            widgets[name] = key, chosen
        binding.set(chosen)

    return {"key": key, "on_change": action(take), "persist_state": "session"}


def watch_editor(binding: Binding[str]) -> dict[str, Any]:
    """For the code editor: send what is typed to `binding`.

    Returns the id of the last edit received, and what each edit must repeat to show when it was typed.
    """
    tab = _tab()
    tab.editors[binding.name] = binding
    seen = tab.last_edits.get(binding.name)
    return {"seen": seen, "session": tab.session, "fileLoads": tab.workspace.file_loads}


def received_edits() -> dict[str, str]:
    """The id of the last edit received from each code editor, by the editor's name."""
    return dict(_tab().last_edits)


def _take_edits() -> None:
    """Apply the text that the code editors have sent.

    An edit and a click can arrive together, and Streamlit runs their callbacks in any order. The edit
    was made first, so every callback starts by calling this.
    """
    tab = _tab()
    widgets = st.session_state.to_dict() if tab.editors else {}
    for name, binding in tab.editors.items():
        edit = (widgets.get(f"editor-{name}") or {}).get("edit")
        # The browser resends its last edit with every rerun, even to an app that has been restarted since.
        if edit and edit.get("session") == tab.session and edit["id"] != tab.last_edits.get(name):
            tab.last_edits[name] = edit["id"]
            if edit["fileLoads"] != tab.workspace.file_loads:
                take_back_reload(tab.workspace)
            binding.set(edit["text"])


def memo(name: str, identity: object, make: Callable[[], _Result], working_on: str = "") -> _Result:
    """Call `make` unless its last result had the same `identity`. A tab keeps one result for each name."""
    if not is_ready(name, identity):
        with st.spinner(working_on or "Working…", show_time=True):
            st.session_state[f"_memo-{name}"] = identity, make()
    result: _Result = st.session_state[f"_memo-{name}"][1]
    return result


def is_ready(name: str, identity: object) -> bool:
    return f"_memo-{name}" in st.session_state and st.session_state[f"_memo-{name}"][0] == identity
