"""The Model button, and the panel that chooses this tab's model, address, key and limits."""

import asyncio
import os
from dataclasses import fields
from uuid import uuid4

import streamlit as st

from workbench.core.values import shorten
from workbench.core.words import count
from workbench.endpoints.connect import list_models
from workbench.endpoints.demo import DEMO
from workbench.endpoints.limits import Limits
from workbench.endpoints.resolve import find_endpoint
from workbench.endpoints.settings import clean_url, known_endpoints
from workbench.errors import InputError
from workbench.ui.components.messages import caption, guarded, message, plain
from workbench.ui.components.session import action, memory, tied, widget_value, workspace
from workbench.ui.workspace.model_choice import BASE_URL, FROM_RECIPE, LOCAL, ModelChoice
from workbench.ui.workspace.section import Binding

_LIMITS = {
    "concurrency": "At a time",
    "requests_per_minute": "Requests a minute",
    "tokens_per_minute": "Tokens a minute",
}


def connection_control(recipe_model: str) -> None:
    """A button that names the chosen model and opens the panel."""
    model = workspace().model
    name = {FROM_RECIPE: recipe_model, DEMO: DEMO}.get(model.provider) or model.name or "not chosen"
    label = f"Model: {plain(shorten(name, 36))}"
    with st.popover(label, icon=":material/cable:", key="connection"), st.container(width=400), guarded():
        _panel(model, recipe_model)


def _panel(model: ModelChoice, recipe_model: str) -> None:
    labels = {
        FROM_RECIPE: f"As in the recipe ({recipe_model})",
        DEMO: "demo (recorded or scripted replies)",
        BASE_URL: "Base URL (Azure, or any compatible server)",
        **{name: name for name, endpoint in known_endpoints().items() if endpoint.base_url},
        LOCAL: "local (in this process, no server)",
    }
    labels.setdefault(model.provider, model.provider)  # It may have been removed from the user's settings.
    provider = Binding("provider", model.provider, model.choose_provider)
    st.selectbox("Provider", list(labels), format_func=labels.__getitem__, **tied(provider))
    if model.provider in (FROM_RECIPE, DEMO):
        caption("To use a real model, choose its provider, or Base URL for a server of your own.")
    elif model.provider == LOCAL:
        _name_field(model)
        caption("A small Hugging Face chat model, downloaded on first use. It needs the extra “local”.")
    else:
        _server(model)
    if (limits := st.expander("Limits", type="compact", key="limits", on_change="rerun")).open:
        for column, limit in zip(limits.columns(3), fields(Limits), strict=True):
            tie = tied(model.bind("limits", limit.default, key=limit.name))
            # No minimum here: the browser would keep a lower number to itself, and the old one would be used.
            empty = "No limit" if limit.default is None else str(limit.default)
            column.number_input(_LIMITS[limit.name], value=None, step=1, placeholder=empty, **tie)


def _name_field(model: ModelChoice) -> None:
    st.text_input("Model", live=True, **tied(model.bind("names", "", key=model.provider)))


def _server(model: ModelChoice) -> None:
    if model.provider == BASE_URL:
        url = Binding("base-url", model.url_text, model.type_url)
        st.text_input("Base URL", placeholder="http://localhost:11434/v1", **tied(url))
        with st.container(), guarded():
            if model.url_text.strip():
                clean_url(model.url_text)
    has_address = model.provider != BASE_URL or model.base_url is not None
    _key_field(model, has_address)
    with st.container(horizontal=True, vertical_alignment="bottom"):
        name_slot = st.container()
        # Never disabled: the address may reach the server only with this click, as its field loses the focus.
        is_testing = st.button("Test connection")
    with guarded():
        if is_testing and not has_address:
            raise InputError("There is no address to test. Enter the server's base URL.")
        if is_testing:
            _test_connection(model)
        _listed_models(model)
    with name_slot:
        _name_field(model)


def _key_field(model: ModelChoice, has_address: bool) -> None:
    # The field is replaced once a key is read, so the browser cannot resend that key for another address.
    field = f"key-{model.provider}-{memory().setdefault('key-field', uuid4().hex)}"
    if has_address and (typed := (widget_value(field) or "").strip()):
        model.api_key, memory()["key-field"] = typed, uuid4().hex
        field = f"key-{model.provider}-{memory()['key-field']}"
    endpoint = find_endpoint(model.provider, model.base_url) if has_address else None
    if model.api_key:
        hint = "Held in this tab's memory"
    elif endpoint and os.environ.get(endpoint.key_variable or ""):
        hint = f"Using {endpoint.key_variable} from the environment"
    elif endpoint and endpoint.needs_key:
        hint = f"Paste one, or set {endpoint.key_variable}"
    else:
        hint = "Only if the server needs one"
    with st.container(horizontal=True, vertical_alignment="bottom"):
        st.text_input("API key", type="password", key=field, placeholder=hint, autocomplete="off")
        if model.api_key:
            st.button("Forget key", on_click=action(model.bind("api_key").set, None))
    place = "this server" if endpoint is None or model.provider == BASE_URL else endpoint.base_url
    caption(f"Sent only to {place}, and never stored: a reload forgets it.")


def _test_connection(model: ModelChoice) -> None:
    model.listed_models = None
    with st.spinner("Asking for its models…"):
        names = asyncio.run(list_models(model.provider, base_url=model.base_url, api_key=model.api_key))
    model.listed_models = tuple(names)
    if len(names) == 1 and not model.name:
        model.names[model.provider] = names[0]
        st.rerun()


def _listed_models(model: ModelChoice) -> None:
    if (names := model.listed_models) is None:
        return
    message("success", f"Connected. It lists {count(len(names), 'model')}.")
    if set(names) - {model.name}:
        fill_name = Binding("listed-models", None, model.bind("names", key=model.provider).set)
        st.selectbox("Its models", names, index=None, placeholder="Choose one", **tied(fill_name))
