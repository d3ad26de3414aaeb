"""Step 3: edit the rules, options, checks or schema, and replay the saved replies."""

import streamlit as st

from workbench.analysis.whatif import CANNOT_KNOW, KINDS, MAX_FLIPS, Flip, WhatIf, what_if
from workbench.core.yaml_text import read_yaml, write_yaml
from workbench.pipeline.options import OPT_INS, SWITCHES
from workbench.recipes.recipe import Recipe
from workbench.recipes.versions import digest
from workbench.render.diff import diff_html
from workbench.render.markup import badge, escape, tag
from workbench.ui import state
from workbench.ui.components.cache import is_ready, memo
from workbench.ui.components.editor import code_editor
from workbench.ui.components.messages import caption, guarded, message
from workbench.ui.components.picker import item, picker
from workbench.ui.components.views import show_html
from workbench.ui.failures.reply_source import QUICK, Fixing
from workbench.ui.failures.steps import EXPORT, next_button

_TONES = {"fixed": "valid", "broken": "failed", "altered": "fallback", "moved": "cancelled"}
_WORDS = {"altered": "altered in value", "moved": "moved to another stage or cause"}
_NO_RULES = """\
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
        edited = _edit(fixing.current)
    with right:
        if edited is None:
            message(
                "warning", "Nothing is replayed yet.", "Mend the error on the left. Your text stays as it is."
            )
        elif digest(edited) == digest(fixing.original):
            hint = "Add a suggested fix, or edit a rule, option, check or the schema on the left."
            message("info", "This is still the recipe that judged these replies, so nothing flips.", hint)
            caption(CANNOT_KNOW)
        elif result := _replay(fixing, edited):
            _verdict(fixing, edited, result)
            _flips(result, edited)


def _edit(recipe: Recipe) -> Recipe:
    name = f"recipe.whatif.{digest(recipe)}"  # An edit made elsewhere starts the editor afresh.
    above = st.container()
    with st.container(horizontal=True, gap="xsmall"):
        allow = st.multiselect(
            "Opt-ins",
            list(OPT_INS),
            placeholder="None",
            **state.kept(f"{name}.allow", list(recipe.repair.allow)),
        )
        off = st.multiselect(
            "Repairs switched off",
            SWITCHES,
            placeholder="None",
            **state.kept(f"{name}.off", list(recipe.repair.off)),
        )
    data = recipe.to_dict()
    text = "" if recipe.rules else _NO_RULES
    text += "\n".join(
        write_yaml({part: data[part]}) for part in ("rules", "checks", "schema") if part in data
    )
    with above:
        text = code_editor("Rules, checks and schema", state.binding(name, text), language="yaml", height=420)
        parts = Recipe.from_yaml(text if read_yaml(text) else "{}")
    changes = {"rules": parts.rules, "checks": parts.checks, "schema": parts.json_schema}
    return recipe.edit(changes | {"repair": {"allow": allow, "off": off}})


def _replay(fixing: Fixing, edited: Recipe) -> WhatIf | None:
    subject, slot = fixing.subject, st.empty()
    identity = *subject.identity, digest(edited)
    is_slow = subject.size > QUICK and not is_ready("whatif", identity)
    if is_slow and not slot.button("Replay the saved replies", type="primary"):
        return None

    def progress(done: int) -> None:
        slot.progress(min(done / subject.size, 1.0), f"{done:,} replayed")

    result = memo(
        "whatif",
        identity,
        lambda: what_if(subject.replies(), fixing.original, edited, progress=progress if is_slow else None),
        "Replaying…",
    )
    slot.empty()
    return result


def _verdict(fixing: Fixing, edited: Recipe, result: WhatIf) -> None:
    tags = " ".join(
        tag(f"{_WORDS.get(kind, kind)} {(n := getattr(result, kind)):,}", tone if n else "cancelled")
        for kind, tone in _TONES.items()
    )
    accepted = f"Accepted {result.accepted_before:,} → {result.accepted_after:,} of {result.total:,}"
    with st.container(horizontal=True, vertical_alignment="center", wrap=False, gap="xsmall"):
        show_html(
            f'<div class="wb-stack wb-tight"><p class="wb-figure">{accepted}</p><div>{tags}</div></div>'
        )
        if digest(edited) == digest(fixing.current):
            next_button("Export", EXPORT)
        else:
            st.button("Discard", on_click=state.forget_drafts, args=("recipe.whatif.",))
            st.button("Keep in the recipe", type="primary", on_click=fixing.adopt, args=(edited,))
    caption(" ".join(result.caveats))


def _flips(result: WhatIf, edited: Recipe) -> None:
    if not result.flips:
        message("info", "No verdict or value flips.")
        return
    flips = {f"{flip.kind}-{number}": flip for number, flip in enumerate(result.flips)}
    flip = flips[
        picker(
            "Flips",
            {id: _item(each) for id, each in flips.items()},
            state.binding("failures.flip"),
            height="215px",
        )
    ]
    with st.container(horizontal=True, vertical_alignment="center", wrap=False):
        show_html(
            f"<p>{badge(flip.before.outcome)} → {badge(flip.after.outcome)} {escape(flip.after.summary)}</p>"
        )
        if st.button("Open in Inspect", icon=":material/frame_inspect:"):
            state.open_in_inspect(flip.reply.text, flip.reply.finish_reason, recipe=edited)
    show_html(diff_html(*flip.diff))
    if any(getattr(result, kind) > MAX_FLIPS for kind in KINDS):
        caption(f"The list holds the first {MAX_FLIPS} of each kind.")


def _item(flip: Flip) -> str:
    rejected = flip.before if flip.after.ok else flip.after
    why = rejected.problems[0].message if rejected.problems else flip.after.summary
    was = "Was: " if flip.kind == "fixed" else ""
    return item(
        tag(flip.kind, _TONES[flip.kind]),
        was + why,
        aside=f"line {flip.reply.line:,}" * (not flip.reply.run_id),
    )
