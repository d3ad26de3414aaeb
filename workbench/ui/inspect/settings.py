"""What the reply is judged by: no schema, a typed schema or a recipe, and the repair switches."""

from collections.abc import Mapping

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from workbench.core.values import printable
from workbench.core.words import count
from workbench.pipeline.catalogue import STAGE_SWITCHES
from workbench.pipeline.options import OPT_INS, SHAPE_REPAIRS, SWITCHES, SYNTAX_REPAIRS
from workbench.recipes.bundled import bundled_names
from workbench.recipes.recipe import Recipe
from workbench.schema.load import read_schema
from workbench.ui import state
from workbench.ui.components.editor import code_editor
from workbench.ui.components.messages import caption, plain

SWITCH = "inspect.switch."  # A draft for each switch that the user has moved; the rest follow the recipe.

_RIVALS = {"first_answer": "last_answer", "last_answer": "first_answer"}


def _kind() -> str:
    kinds = ("No schema", "Schema", "Recipe")
    with st.container(horizontal=True, vertical_alignment="center", wrap=False):
        st.text("Judge by", width="stretch")
        kept = state.kept("inspect.judge", kinds[0])
        return str(
            st.segmented_control("Judge by", kinds, required=True, label_visibility="collapsed", **kept)
        )


def choose_judge(switchboard: DeltaGenerator) -> Recipe:
    """A recipe that holds the chosen schema, rules and switches. The switches are drawn in `switchboard`."""
    kind = _kind()
    recipe = _recipe() if kind == "Recipe" else Recipe()
    schema = _schema_text() if kind == "Schema" else ""
    with switchboard:
        edits: dict[str, object] = {"repair": _switches(recipe)}
    if schema.strip():
        edits["schema"] = read_schema(schema)
    return recipe.edit(edits)


def _schema_text() -> str:
    return code_editor(
        "Schema",
        key="inspect.schema",
        language="python" if "class " in state.draft("inspect.schema", "") else "yaml",
        height=140,
        grow=0.35,
        placeholder="JSON Schema in JSON or YAML, or Pydantic source (it is read, never run).",
        show_label=False,
    )


def _recipe() -> Recipe:
    labels = {"working": f"{state.recipe().name} (as edited in the Playground)"}
    if handed := state.drafted_recipe("inspect.handed"):
        labels["handed"] = f"{handed.name} (came with this reply)"
    labels |= {f"bundled:{name}": f"{name} (bundled)" for name in bundled_names()}
    choice: str = st.selectbox(
        "Recipe",
        list(labels),
        format_func=lambda option: printable(labels[option]),
        label_visibility="collapsed",
        **state.kept("inspect.recipe", "working"),
    )
    if choice.startswith("bundled:"):
        recipe = _bundled(choice.removeprefix("bundled:"))
    else:
        recipe = handed if handed and choice == "handed" else state.recipe()
    schema = "A schema" if recipe.json_schema is not None else "No schema"
    caption(f"{schema}, {count(len(recipe.rules), 'rule')} and {count(len(recipe.checks), 'check')}.")
    return recipe


@st.cache_resource(show_spinner=False)
def _bundled(name: str) -> Recipe:
    return Recipe.load(name)


def _switches(recipe: Recipe) -> dict[str, list[str]]:
    usual = {name: name not in recipe.repair.off for name in SWITCHES}
    usual |= {name: name in recipe.repair.allow for name in OPT_INS}
    now = {name: state.draft(SWITCH + name, on) for name, on in usual.items()}
    moved = sum(now[name] != on for name, on in usual.items())
    groups: dict[str, Mapping[str, str]] = {
        "Opt-ins": OPT_INS,
        "Stages": STAGE_SWITCHES,
        "Syntax": SYNTAX_REPAIRS,
        "Shape": SHAPE_REPAIRS,
    }
    title = "Repairs and opt-ins" + f": {moved} changed" * bool(moved)
    chosen = {
        "off": [name for name in SWITCHES if not now[name]],
        "allow": [name for name in OPT_INS if now[name]],
    }
    panel = st.popover(title, icon=":material/tune:", key="repairs", on_change="rerun")
    if not panel.open:  # Thirty hidden boxes would slow down every keystroke.
        return chosen
    with panel:
        for tab, group in zip(st.tabs(list(groups), width=380), groups.values(), strict=True):
            with tab.container(gap="xsmall"):
                for name, label in group.items():
                    is_barred = now.get(_RIVALS.get(name, ""), False) and not now[name]
                    st.checkbox(plain(label), disabled=is_barred, **state.kept(SWITCH + name, usual[name]))
        st.button("Reset", disabled=not moved, on_click=state.forget_drafts, args=(SWITCH,), size="small")
    return chosen
