"""The dialog that writes a check from the schema's fields, and the notice that offers it for a validator."""

from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

import streamlit as st

from workbench.recipes.check_builder import (
    SchemaField,
    in_the_input,
    not_after,
    one_of,
    schema_fields,
    sum_equals,
)
from workbench.recipes.editor_texts import as_yaml
from workbench.recipes.recipe import Recipe
from workbench.recipes.sections import to_data
from workbench.render.markup import code
from workbench.schema.keywords import NOT_CHECKED, lost_from_source
from workbench.schema.load import without_validator
from workbench.ui.components.messages import caption, message, plain, show_html, toast
from workbench.ui.components.session import dialog, workspace
from workbench.ui.workspace.draft import Work

_Fields: TypeAlias = Mapping[str, SchemaField]
_Checks: TypeAlias = list[dict[str, Any]]  # Empty until every choice is made.


def offer_check_builder(work: Work) -> None:
    """A button, for the row of the Checks editor's title."""
    if st.button(
        "Add a check", type="tertiary", size="small", icon=":material/add:", disabled="checks" in work.errors
    ):
        _build()


def show_what_is_not_run(work: Work) -> None:
    """The page's one notice about the parts of pasted source that the schema lacks."""
    if not (lost := lost_from_source(work.recipe.json_schema or {})):
        return
    validator = next(iter(_validators(work.recipe)), None)
    with st.container(horizontal=True, vertical_alignment="center", wrap=False, gap="xsmall"):
        message("warning", lost[0], "" if validator else lost[1])
        if validator and st.button(
            "Write it as a check", disabled=bool({"checks", "schema"} & set(work.errors))
        ):
            _build(validator)


def _validators(recipe: Recipe) -> list[str]:
    listed = (recipe.json_schema or {})[NOT_CHECKED]
    return [each for each in map(str, listed) if each.startswith("the validator ")]


@dialog("Add a check", width="medium")
def _build(validator: str | None = None) -> None:
    current = workspace()
    if not (fields := schema_fields(current.recipe)):
        message("info", "The schema has no text or number to check yet.", "Give it some fields first.")
        return
    kind = st.segmented_control(
        "Kind of check", list(_KINDS), default=next(iter(_KINDS)), required=True, label_visibility="collapsed"
    )
    checks = _KINDS[kind](fields)
    recipe = current.recipe.edit({"checks": [*current.recipe.checks, *checks]})
    if checks:
        show_html(code(as_yaml(to_data(recipe.checks[-len(checks) :])).rstrip()))
    caption("It goes under Repair and checks, where you can edit it. A reply that fails it is retried.")
    is_replacement = validator and st.checkbox(
        plain(f"It replaces {validator}: comment that out"), value=True
    )
    if st.button("Add the check", type="primary", disabled=not checks):
        draft = current.draft.with_recipe(recipe)
        if validator and is_replacement:
            draft = draft.with_text("schema", without_validator(draft.text("schema"), validator))
        current.change_draft(draft, "add a check")
        toast("Added under Repair and checks.")
        st.rerun()


def _sum(fields: _Fields) -> _Checks:
    numbers = [label for label, field in fields.items() if field.is_number]
    left, right = st.columns([3, 2])
    hint = "Choose one or more" if numbers else "The schema has no numbers"
    parts = [fields[label] for label in left.multiselect("The sum of", numbers, placeholder=hint)]
    totals = [label for label in numbers if all(part.can_add_up_to(fields[label]) for part in parts)]
    # Without a key, a widget forgets its choice whenever its options change.
    total = right.selectbox("equals", totals, index=None, placeholder="Choose a field", key="check-total")
    return [sum_equals(parts, fields[total])] if parts and total else []


def _one_of(fields: _Fields) -> _Checks:
    left, right = st.columns([2, 3])
    label = left.selectbox("The field", list(fields), index=None, placeholder="Choose a field")
    members = fields[label].allowed.members if label else None
    texts = right.multiselect(
        "is one of",
        [str(member) for member in members or () if member is not None],
        accept_new_options=True,
        placeholder="Type a value, then Enter",
        key="check-members",
    )
    return [one_of(fields[label], texts)] if label and texts else []


def _not_after(fields: _Fields) -> _Checks:
    left, right = st.columns(2)
    labels = [label for label, field in fields.items() if field.allowed.members is None]
    labels.sort(key=lambda label: not fields[label].is_time)
    first = left.selectbox("The date, time or number", labels, index=None, placeholder="Choose a field")
    later = [label for label in labels if first and fields[first].can_be_ordered_with(fields[label])]
    second = right.selectbox(
        "is not after", later, index=None, placeholder="Choose a field", key="check-later"
    )
    return [not_after(fields[first], fields[second])] if first and second else []


def _in_the_input(fields: _Fields) -> _Checks:
    labels = [label for label, field in fields.items() if field.allowed.members is None]
    chosen = st.multiselect("These fields quote the input", labels, placeholder="Choose one or more")
    return [in_the_input(fields[label]) for label in chosen]


_KINDS: dict[str, Callable[[_Fields], _Checks]] = {
    "sum of … equals …": _sum,
    "is one of": _one_of,
    "is not after": _not_after,
    "appears in the input": _in_the_input,
}
