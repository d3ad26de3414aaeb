"""What the reply is validated against (nothing, a typed schema or a recipe), and the repair switches."""

from collections.abc import Mapping
from typing import Any

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from workbench.core.values import printable
from workbench.core.words import count
from workbench.pipeline.catalogue import OPT_INS, SHAPE_REPAIRS, STAGE_SWITCHES, SWITCHES, SYNTAX_REPAIRS
from workbench.pipeline.validation.validators import registered_class
from workbench.recipes.bundled import bundled_names
from workbench.recipes.editor_texts import as_yaml, schema_language
from workbench.recipes.grounded_fields import reads_input
from workbench.recipes.recipe import Recipe
from workbench.render.markup import code, fold
from workbench.schema.load import read_schema
from workbench.ui.components.editor import code_editor
from workbench.ui.components.messages import plain
from workbench.ui.components.session import action, tied, workspace
from workbench.ui.components.views import show_html
from workbench.ui.workspace.inspect import BUNDLED, WITH_REPLY, WORKING

_OPPOSITES = {"first_answer": "last_answer", "last_answer": "first_answer"}  # At most one may be on.


def _kind() -> str:
    kinds = ("No schema", "Schema", "Recipe")
    with st.container(horizontal=True, vertical_alignment="center", wrap=False):
        st.text("Validate against", width="stretch")
        tie = tied(workspace().inspect.bind("against"))
        return str(
            st.segmented_control(
                "Validate against", kinds, required=True, label_visibility="collapsed", **tie
            )
        )


def choose_settings(switch_row: DeltaGenerator) -> tuple[Recipe, Recipe]:
    """The chosen schema or recipe, without and with the switches. The switches are drawn in `switch_row`."""
    kind = _kind()
    recipe = _recipe() if kind == "Recipe" else Recipe()
    schema = _schema_text() if kind == "Schema" else ""
    with switch_row:
        repair = _switches(recipe)
    if schema.strip():
        recipe = recipe.edit({"schema": read_schema(schema)})
    return recipe, recipe.edit({"repair": repair})


def _schema_text() -> str:
    return code_editor(
        "Schema",
        workspace().inspect.bind("schema_text"),
        language=schema_language(workspace().inspect.schema_text),
        height=140,
        grow=0.35,
        placeholder="JSON Schema in JSON or YAML, or Pydantic source (it is read, never run).",
        show_label=False,
    )


def _recipe() -> Recipe:
    labels = {WORKING: f"{workspace().recipe.name} (as edited in the Playground)"}
    if reply_recipe := workspace().inspect.reply_recipe:
        labels[WITH_REPLY] = f"{reply_recipe.name} (came with this reply)"
    labels |= {BUNDLED + name: f"{name} (bundled)" for name in bundled_names()}
    choice: str = st.selectbox(
        "Recipe",
        list(labels),
        format_func=lambda option: printable(labels[option]),
        label_visibility="collapsed",
        **tied(workspace().inspect.bind("recipe_choice")),
    )
    if choice.startswith(BUNDLED):
        recipe = _bundled(choice.removeprefix(BUNDLED))
    else:
        recipe = reply_recipe if reply_recipe and choice == WITH_REPLY else workspace().recipe
    schema = "A schema" if recipe.json_schema is not None else "No schema"
    if (given := registered_class()) and given.stands_for(recipe.json_schema):
        schema = f"The class {given.name}"
    summary = f"{schema}, {count(len(recipe.rules), 'rule')} and {count(len(recipe.checks), 'check')}"
    parts = {name: part for name, part in recipe.to_dict().items() if name in ("schema", "rules", "checks")}
    show_html(fold(summary, code(as_yaml(parts))))
    return recipe


@st.cache_resource(show_spinner=False)
def _bundled(name: str) -> Recipe:
    return Recipe.load(name)


def _switches(recipe: Recipe) -> dict[str, list[str]]:
    usual = {name: name not in recipe.repair.off for name in SWITCHES}
    usual |= {name: name in recipe.repair.allow for name in OPT_INS}
    page = workspace().inspect
    now = {name: page.switches.get(name, on) for name, on in usual.items()}
    moved = sum(now[name] != on for name, on in usual.items())
    groups: dict[str, Mapping[str, str]] = {
        "Optional repairs": OPT_INS,
        "Stages": STAGE_SWITCHES,
        "Syntax": SYNTAX_REPAIRS,
        "Shape": SHAPE_REPAIRS,
    }
    chosen = {
        "off": [name for name in SWITCHES if not now[name]],
        "allow": [name for name in OPT_INS if now[name]],
    }
    # The count is not in the label, because a popover closes when its label changes.
    panel = st.popover("Repairs", icon=":material/tune:", key="repairs", on_change="rerun")
    if moved:
        with st.container(width="content", height=38, border=False, vertical_alignment="center"):
            st.badge(f"{moved} changed", color="orange")
    if not panel.open:  # Thirty hidden boxes would slow down every keystroke.
        return chosen
    with panel:
        for tab, group in zip(st.tabs(list(groups), width=380), groups.values(), strict=True):
            with tab.container(gap="xsmall"):
                for name, label in group.items():
                    is_blocked = now.get(_OPPOSITES.get(name, ""), False) and not now[name]
                    st.checkbox(
                        plain(label),
                        disabled=is_blocked,
                        **tied(page.bind("switches", usual[name], key=name)),
                    )
        st.button("Reset", disabled=not moved, on_click=action(page.switches.clear), size="small")
    return chosen


def edit_input(recipe: Recipe) -> dict[str, Any] | None:
    """A field for the reply's input, shown only if the recipe's rules or checks read it."""
    if not reads_input(recipe):
        return None
    page = workspace().inspect
    code_editor(
        "Input",
        page.bind("input_text"),
        language="yaml" if page.input_is_row else "text",
        height=90,
        placeholder="This recipe compares the value with the input. Paste the input that the reply answers.",
    )
    return page.read_input()
