"""Step 3: edit the rules, options, checks or schema, and replay the saved replies."""

import streamlit as st

from workbench.core.yaml_text import read_yaml, write_yaml
from workbench.errors import RecipeError
from workbench.pipeline.catalogue import OPT_INS, SWITCHES
from workbench.recipes.recipe import Recipe
from workbench.recipes.versions import diff, digest
from workbench.render.diff import diff_html
from workbench.render.markup import badge, escape, tag
from workbench.replaying.check import FLIP_KINDS, Flip
from workbench.replaying.whatif import CANNOT_KNOW, MAX_FLIPS, WhatIf, what_if
from workbench.ui.components.editor import code_editor
from workbench.ui.components.messages import caption, guarded, message, show_html
from workbench.ui.components.panels import toolbar
from workbench.ui.components.picker import item, picker
from workbench.ui.components.session import action, is_ready, memo, tied, workspace
from workbench.ui.failures.reply_source import CHECKING_SECTIONS, QUICK, Fixing, combined, next_button
from workbench.ui.navigation import open_in_inspect
from workbench.ui.workspace.failures import (
    EXPORT,
    WhatIfEdit,
)

_TONES = {"fixed": "valid", "broken": "failed", "altered": "fallback", "moved": "cancelled"}
_WORDS = {"altered": "altered in value", "moved": "moved to another stage or cause"}
_RULES_HINT = """\
# rules:
#  - action: rename   # or default, set, copy, map, drop, clamp, compute
#    path: $..price
#    to: unit_price
#    because: The model shortens this key.
"""


def show_what_if(fixing: Fixing) -> None:
    left, right = st.columns([5, 7], gap="medium")
    edited = None
    with left, guarded():
        edited = _edit(fixing)
    with right:
        if edited is None:
            message(
                "warning", "Nothing is replayed yet.", "Fix the error on the left. Your text stays as it is."
            )
        elif digest(edited) == digest(fixing.before):
            hint = "Add a suggested fix, or edit a rule, option, check or the schema on the left."
            message("info", "The recipe is unchanged, so no result changes.", hint)
            caption(CANNOT_KNOW)
        elif result := _replay(fixing, edited):
            _verdict(fixing, edited, result)
            _flips(result, edited)


def _edit(fixing: Fixing) -> Recipe:
    edit = workspace().failures.edit_of(fixing.source.id, fixing.current)
    text = edit.bind("text", _starting_text(edit.base))
    code_editor("Rules, checks and schema", text, language="yaml", height=420)
    with st.container(horizontal=True, gap="xsmall"):
        allow, off = (
            edit.bind("allow", list(edit.base.repair.allow)),
            edit.bind("off", list(edit.base.repair.off)),
        )
        st.multiselect("Optional repairs", list(OPT_INS), placeholder="None", **tied(allow))
        st.multiselect("Repairs switched off", SWITCHES, placeholder="None", **tied(off))
    if later := ", ".join(change.summary for change in diff(edit.base, fixing.current)):
        message(
            "info",
            f"The recipe has changed since you started this text: {later}.",
            "The replay combines both. If both changed the schema, this text's schema is used.",
        )
    return _edited_recipe(edit, fixing.current)


def _discard(fixing: Fixing) -> None:
    fixing.workspace.failures.edits.pop(fixing.source.id, None)


def _keep(fixing: Fixing) -> None:
    # Read again, because the editor's last keystrokes can arrive together with the click.
    edited = _edited_recipe(
        fixing.workspace.failures.edit_of(fixing.source.id, fixing.current), fixing.current
    )
    fixing.keep(edited, ", ".join(change.summary for change in diff(fixing.current, edited)))
    _discard(fixing)


def _replay(fixing: Fixing, edited: Recipe) -> WhatIf | None:
    source, slot = fixing.source, st.empty()
    identity = source.cache_key(fixing.before, edited)
    is_slow = source.size > QUICK and not is_ready("whatif", identity)
    if is_slow and not slot.button("Replay the saved replies", type="primary"):
        return None

    def progress(done: int) -> None:
        slot.progress(min(done / source.size, 1.0), f"{done:,} replayed")

    def replayed() -> WhatIf:
        replies = source.replies.counted(fixing.before, edited)
        return what_if(replies, fixing.before, edited, progress=progress if is_slow else None)

    result = memo("whatif", identity, replayed, "Replaying…")
    slot.empty()
    return result


def _verdict(fixing: Fixing, edited: Recipe, result: WhatIf) -> None:
    tags = " ".join(
        tag(f"{_WORDS.get(kind, kind)} {(n := getattr(result, kind)):,}", tone if n else "cancelled")
        for kind, tone in _TONES.items()
    )
    accepted = f"Accepted {result.accepted_before:,} → {result.accepted_after:,} of {result.total:,}"
    with toolbar():
        show_html(
            f'<div class="wb-stack wb-tight"><p class="wb-figure">{accepted}</p><div>{tags}</div></div>'
        )
        if digest(edited) == digest(fixing.current):
            next_button("Export", EXPORT)
        else:
            st.button("Discard", on_click=action(_discard, fixing))
            st.button("Keep in the recipe", type="primary", on_click=action(_keep, fixing))
    caption(" ".join(result.caveats))


def _flips(result: WhatIf, edited: Recipe) -> None:
    if not result.flips:
        message("info", "No verdict or value changes.")
        return
    flips = {flip.reply.id or f"line {flip.reply.line}": flip for flip in result.flips}
    flip = flips[
        picker(
            "Changed results",
            {id: _item(each) for id, each in flips.items()},
            workspace().failures.bind("flip_id"),
            height="215px",
        )
    ]
    with toolbar():
        show_html(
            f"<p>{badge(flip.before.outcome)} → {badge(flip.after.outcome)} {escape(flip.after.summary)}</p>"
        )
        if st.button("Open in Inspect", icon=":material/frame_inspect:"):
            open_in_inspect(flip.reply.text, flip.reply.finish_reason, recipe=edited, input=flip.reply.input)
    show_html(diff_html(*flip.diff))
    if any(getattr(result, kind) > MAX_FLIPS for kind in FLIP_KINDS):
        caption(f"The list holds the first {MAX_FLIPS} of each kind.")


def _item(flip: Flip) -> str:
    rejected = flip.before if flip.after.ok else flip.after
    why = rejected.problems[0].message if rejected.problems else flip.after.summary
    was = "Was: " if flip.kind == "fixed" else ""
    return item(
        tag(flip.kind, _TONES[flip.kind]),
        was + why,
        aside="" if flip.reply.run_id else f"line {flip.reply.line:,}",
    )


def _starting_text(recipe: Recipe) -> str:
    data = recipe.to_dict()
    parts = [write_yaml({name: data[name]}) for name in ("rules", "checks", "schema") if name in data]
    return ("" if recipe.rules else _RULES_HINT) + "\n".join(parts)


def _edited_recipe(edit: WhatIfEdit, current: Recipe) -> Recipe:
    """`current` with the edit. Changes that reached the recipe after the edit was started are kept too."""
    return combined(edit.base, _apply(edit), current)


def _apply(edit: WhatIfEdit) -> Recipe:
    text = _starting_text(edit.base) if edit.text is None else edit.text
    typed = Recipe.from_yaml(text if read_yaml(text) else "{}")
    written = {change.section for change in diff(Recipe(), typed)}
    for change in diff(edit.base, typed):
        if change.section in written and change.section not in CHECKING_SECTIONS:
            raise RecipeError(
                f'Replay cannot test a change to "{change.section}". Remove that section here, and edit it '
                "in the Playground."
            )
    repair = {
        # A `repair` section in the text adds to what is chosen in the boxes below it.
        name: list(dict.fromkeys([*(kept if chosen is None else chosen), *in_text]))
        for name, chosen, kept, in_text in (
            ("allow", edit.allow, edit.base.repair.allow, typed.repair.allow),
            ("off", edit.off, edit.base.repair.off, typed.repair.off),
        )
    }
    changes = {"rules": typed.rules, "checks": typed.checks, "schema": typed.json_schema}
    return edit.base.edit(changes | {f"repair.{name}": names for name, names in repair.items()})
