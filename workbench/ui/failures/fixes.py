"""Step 2: suggested fixes, each with its backtest."""

import streamlit as st

from workbench.analysis.suggest import Fix, Suggestions, fixes_for
from workbench.analysis.suggest.evidence import gather
from workbench.analysis.whatif import Flip
from workbench.core.words import count
from workbench.recipes.recipe import Recipe
from workbench.recipes.versions import digest
from workbench.render.diff import diff_html
from workbench.render.markup import escape, fold, quiet, tag
from workbench.ui import state
from workbench.ui.components.cache import is_ready, memo
from workbench.ui.components.messages import message
from workbench.ui.components.panels import section
from workbench.ui.components.views import show_html
from workbench.ui.failures.reply_source import QUICK, Fixing, undo
from workbench.ui.failures.steps import REPLAY, next_button


def show_fixes(fixing: Fixing) -> None:
    subject = fixing.subject
    identity = subject.id, subject.version, digest(fixing.start)
    if subject.size > QUICK and not is_ready("fixes", identity):
        with (question := st.empty()).container(horizontal=True, vertical_alignment="center", wrap=False):
            message("info", "There are many replies, so this takes a moment.", "No model is called.")
            if not st.button("Look for fixes", type="primary"):
                return
        question.empty()
    found = memo(
        "fixes",
        identity,
        lambda: fixes_for(gather(subject.replies(), None, fixing.start, None)),
        "Backtesting fixes…",
    )
    descriptions = memo("fix-cards", identity, lambda: _descriptions(found, fixing.start))
    _status(fixing, found)
    groups = (
        ("Proven on these replies", "Backtested, with no model call", True),
        ("Changes to the request", "Replay cannot test these: run an experiment", False),
    )
    for title, remark, is_backtested in groups:
        if members := [(n, fix) for n, fix in enumerate(found) if fix.backtested == is_backtested]:
            section(title, remark)
            with st.container(gap="xsmall"):
                for number, fix in members:
                    _card(fixing, fix, number, descriptions[number])


def _status(fixing: Fixing, found: Suggestions) -> None:
    name = fixing.current.name
    with st.container(horizontal=True, vertical_alignment="center", wrap=False, gap="xsmall"):
        if digest(fixing.current) != digest(fixing.start):
            message("success", f"Added to the working recipe, {name}.", "Replay to see what flips.")
            if fixing.can_undo:
                st.button("Undo", icon=":material/undo:", on_click=undo)
            next_button("Replay", REPLAY)
        elif not found:
            remedy = "A fix needs a mistake that shows in at least three replies." if found.rejected else ""
            message("info", f"Nothing to suggest. {found.summary}", remedy)
        elif fixing.is_adopted:
            message("info", found.summary, f"A fix goes into the working recipe, {name}.")
        else:
            swap = f"Adding a fix makes {name} the working recipe, in place of {state.recipe().name}."
            message("info", found.summary, f"{swap} Undo brings that back.")


def _card(fixing: Fixing, fix: Fix, number: int, description: str) -> None:
    with st.container(border=True, horizontal=True, wrap=False, key=f"fix-{number}"):
        show_html(description)
        fixed = fix.apply(fixing.current)
        is_added = digest(fixed) == digest(fixing.current)
        st.button(
            "Added" if is_added else "Add to recipe",
            key=f"add-fix-{number}",
            type="primary" if number == 0 and not is_added else "secondary",
            icon=":material/check:" if is_added else ":material/add:",
            disabled=is_added,
            width=150,
            on_click=fixing.adopt,
            args=(fixed,),
        )


def _descriptions(found: Suggestions, recipe: Recipe) -> list[str]:
    before, descriptions = recipe.to_yaml(), []
    for fix in found:
        edit = diff_html(before, fix.apply(recipe).to_yaml(), ("recipe", "with this fix"))
        label = "Sample diffs, and the edit" if fix.samples else "The edit"
        details = fold(label, "".join(map(_sample, fix.samples)) + edit)
        head = f'<div class="wb-line"><p><b>{escape(fix.title)}</b></p>{_figures(fix)}</div>'
        descriptions.append(
            f'<div class="wb-stack wb-tight">{head}<p>{quiet(fix.because)}</p>{details}</div>'
        )
    return descriptions


def _figures(fix: Fix) -> str:
    if not fix.backtested:
        return tag(f"concerns {fix.affects:,} rejected")
    alone = f" ({fix.fixes_alone:,} alone)" if fix.fixes_alone != fix.fixes else ""
    tokens = "" if fix.tokens_saved is None else f", {count(fix.tokens_saved, 'token')}"
    return " ".join(
        (
            tag(f"fixes {fix.fixes:,}{alone}", "valid"),
            tag(f"breaks {fix.breaks:,}", "failed" if fix.breaks else "cancelled"),
            tag(f"alters {fix.alters:,}", "fallback" if fix.alters else "cancelled"),
            tag(f"saves {count(fix.calls_saved or 0, 'call')}{tokens}"),
        )
    )


def _sample(flip: Flip) -> str:
    return diff_html(*flip.diff, (f"a reply: {flip.before.outcome}", f"with the fix: {flip.after.outcome}"))
