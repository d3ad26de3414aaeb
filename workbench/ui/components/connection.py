"""The control that chooses this tab's model, address, key and limits.

Draw `connection_control` first; then `start_job(… with_connection(recipe) …, connection=job_connection())`.
"""

import asyncio
import os
from dataclasses import fields, replace
from functools import partial
from typing import Any
from uuid import uuid4

import streamlit as st

from workbench.core.values import shorten
from workbench.core.words import count
from workbench.endpoints.connect import list_models
from workbench.endpoints.demo import DEMO
from workbench.endpoints.limits import Limits
from workbench.endpoints.resolve import find_endpoint
from workbench.endpoints.settings import clean_url, known_endpoints
from workbench.errors import InputError, RecipeError
from workbench.recipes.recipe import Recipe
from workbench.running.connection import Connection
from workbench.ui import state
from workbench.ui.components.messages import caption, guarded, message, plain

_OWN, _URL, _LOCAL = "(recipe)", "(url)", "local"  # No endpoint can have these names.
_SMALL_MODEL = "HuggingFaceTB/SmolLM2-360M-Instruct"
_LIMITS = {
    "concurrency": "At a time",
    "requests_per_minute": "Requests a minute",
    "tokens_per_minute": "Tokens a minute",
}


def connection_control(own_model: str) -> None:
    """A button that names the model and opens the settings. `own_model` is the recipe's."""
    provider = _provider()
    name = {_OWN: own_model, DEMO: DEMO}.get(provider) or _name(provider) or "not chosen"
    label = f"Model: {plain(shorten(name, 36))}"
    with st.popover(label, icon=":material/cable:", key="connection"), st.container(width=400), guarded():
        _settings(own_model)


def is_demo(own_model: str) -> bool:
    return (own_model if _provider() == _OWN else _provider()) == DEMO


def with_connection(recipe: Recipe) -> Recipe:
    """The recipe with this tab's model. A choice that is half made is refused, never passed over."""
    connection, provider = state.connection(), _provider()
    if provider == _URL and not connection.base_url:
        raise InputError("The server has no address yet. Enter its base URL under Model.")
    if provider not in (_OWN, DEMO) and not _name(provider):
        raise InputError("No model is named yet. Enter one under Model, or test the connection to list them.")
    try:
        return connection.apply(recipe)
    except RecipeError:
        raise InputError("That is not a model's name. Under Model, enter one such as gpt-4.1-mini.") from None


def job_connection() -> Connection:
    """This tab's connection with its limits, as `start_job` takes it."""
    limits = {each.name: state.draft(f"limits.{each.name}", each.default) for each in fields(Limits)}
    return replace(state.connection(), limits=Limits(**limits))


def _provider() -> str:
    return str(state.draft("model.provider", _OWN))


def _name(provider: str) -> str:
    return str(state.draft(f"model.name.{provider}", _SMALL_MODEL if provider == _LOCAL else "")).strip()


def _name_field(provider: str) -> None:
    name = f"model.name.{provider}"
    st.text_input("Model", live=True, **state.kept(name, _SMALL_MODEL if provider == _LOCAL else ""))


def _fill_name(provider: str, name: str) -> None:
    state.set_draft(f"model.name.{provider}", name)


def _settings(own_model: str) -> None:
    labels = {
        _OWN: f"As in the recipe ({own_model})",
        DEMO: "demo (scripted replies)",
        _URL: "Base URL (Azure, or any compatible server)",
        **{name: name for name, endpoint in known_endpoints().items() if endpoint.base_url},
        _LOCAL: "local (in this process, no server)",
    }
    labels.setdefault(_provider(), _provider())  # One that has since left the user's settings.
    st.selectbox(
        "Provider", list(labels), format_func=labels.__getitem__, **state.kept("model.provider", _OWN)
    )
    provider = _provider()
    if provider in (_OWN, DEMO):
        _choose(DEMO if provider == DEMO else None)
        caption("To use a real model, choose its provider, or Base URL for a server of your own.")
    elif provider == _LOCAL:
        _choose(f"{_LOCAL}/{_name(provider)}")
        _name_field(provider)
        caption("A small Hugging Face chat model, downloaded on first use. It needs the extra “local”.")
    else:
        _server(provider)
    if (limits := st.expander("Limits", type="compact", key="limits", on_change="rerun")).open:
        for column, each in zip(limits.columns(3), fields(Limits), strict=True):
            kept = state.kept(f"limits.{each.name}", each.default)
            start: Any = None if each.default is None else "min"
            column.number_input(_LIMITS[each.name], 1, value=start, placeholder="No limit", **kept)


def _choose(model: str | None, base_url: str | None = None) -> None:
    held = state.connection()
    if (held.model, held.base_url) != (model, base_url):
        state.set_connection(model, base_url)


def _server(provider: str) -> None:
    name, base_url = _name(provider), _address() if provider == _URL else None
    if provider != _URL:
        _choose(f"{provider}/{name}")
    else:
        _choose(base_url and (name or None), base_url)
    is_placed = provider != _URL or base_url is not None
    _key(provider, is_placed)
    with st.container(horizontal=True, vertical_alignment="bottom"):
        field = st.container()
        # Never disabled: the click that leaves the address field is also the one that enters it.
        is_testing = st.button("Test connection")
    with guarded():
        if is_testing and not is_placed:
            raise InputError("There is no address to test. Enter the server's base URL.")
        _models(provider, is_testing)
    with field:
        _name_field(provider)


def _address() -> str | None:
    text = st.text_input(
        "Base URL", state.draft("model.url", ""), key="base-url", placeholder="http://localhost:11434/v1"
    )
    address = None
    with st.container(), guarded():
        address = clean_url(text) if text and text.strip() else None
    # Drafts are written to disk, and what is no address may be a key pasted into the wrong field.
    if (address or "") != state.draft("model.url", ""):
        state.set_draft("model.url", address or "")
    return address


def _key(provider: str, is_placed: bool) -> None:
    # Each key gets a field of its own, so the browser drops it, and can never resend it for another address.
    field = st.session_state.setdefault("key-field", uuid4().hex)
    if is_placed and (typed := st.session_state.get(f"key-{provider}-{field}", "").strip()):
        state.set_api_key(typed)
        field = st.session_state["key-field"] = uuid4().hex
    connection = state.connection()
    endpoint = find_endpoint(provider, connection.base_url) if is_placed else None
    if connection.api_key:
        hint = "Held in this tab's memory"
    elif endpoint and os.environ.get(endpoint.key_variable or ""):
        hint = f"Using {endpoint.key_variable} from the environment"
    elif endpoint and endpoint.needs_key:
        hint = f"Paste one, or set {endpoint.key_variable}"
    else:
        hint = "Only if the server needs one"
    with st.container(horizontal=True, vertical_alignment="bottom"):
        st.text_input(
            "API key", type="password", key=f"key-{provider}-{field}", placeholder=hint, autocomplete="off"
        )
        if connection.api_key:
            st.button("Forget key", on_click=state.set_api_key, args=(None,))
    place = "this server" if endpoint is None or provider == _URL else endpoint.base_url
    caption(f"Sent only to {place}, and never stored: a reload forgets it.")


def _models(provider: str, is_testing: bool) -> None:
    connection = state.connection()
    if is_testing:
        st.session_state.pop("listed", None)
        with st.spinner("Asking for its models…"):
            asked = list_models(provider, base_url=connection.base_url, api_key=connection.api_key)
            found = asyncio.run(asked)
        st.session_state["listed"] = (connection.address, found)
        if len(found) == 1 and not _name(provider):
            _fill_name(provider, found[0])
            st.rerun()
    address, names = st.session_state.get("listed", (None, ()))
    if address != connection.address:
        return
    message("success", f"Connected. It lists {count(len(names), 'model')}.")
    if set(names) <= {_name(provider)}:
        return
    tie = state.tied("listed-models", None, partial(_fill_name, provider))
    st.selectbox("Its models", names, index=None, placeholder="Choose one", **tie)
