"""Step 2: suggested fixes, each with its backtest."""

import streamlit as st

from workbench.core.values import dump
from workbench.core.words import count
from workbench.evaluation.failures import StoredReplies
from workbench.recipes.recipe import Recipe
from workbench.recipes.versions import digest, shown_yaml
from workbench.render.diff import diff_html
from workbench.render.markup import escape, fold, quiet, tag
from workbench.replaying.check import Flip
from workbench.suggestions import Fix, Suggestions, suggest
from workbench.ui.components.messages import caption, message, show_html
from workbench.ui.components.panels import section, toolbar
from workbench.ui.components.session import action, is_ready, memo, workspace
from workbench.ui.failures.reply_source import QUICK, Fixing, ReplySource, next_button, undo_buttons
from workbench.ui.workspace.failures import (
    REPLAY,
)


def show_fixes(fixing: Fixing) -> None:
    """The suggestions are for the current recipe. Fixes that were already added are listed first."""
    source = fixing.source
    if source.size > QUICK and not is_ready("fixes-before", source.cache_key(fixing.before)):
        with (question := st.empty()), toolbar():
            message("info", "There are many replies, so this takes a moment.", "No model is called.")
            if not st.button("Look for fixes", type="primary"):
                return
        question.empty()
    found, cards = _suggestions("fixes-before", source, fixing.before)
    added = [card for card in cards if _is_added(card[0], fixing.current)]
    if fixing.is_changed:
        found, cards = _suggestions("fixes-now", source, fixing.current)
    _status(fixing, found)
    if isinstance(source.replies, StoredReplies):
        total = memo("reply-total", source.cache_key(), source.replies.total)
        if (others := total - found.total - found.unreadable) > 0:
            caption(
                f"Fixes are tested on {found.total:,} of the {total:,} replies. Left out: {others:,} from "
                "earlier versions, to inputs that this one learned from or to a schema with other fields."
            )
    remaining = [card for card in cards if not _is_added(card[0], fixing.current)]
    groups = (
        ("Added", "with what they did for the recipe before your changes", added),
        (
            "Proven on these replies",
            "Tested by repairing them again, with no model call",
            [c for c in remaining if c[0].backtested],
        ),
        (
            "Changes to the request",
            "Replay cannot test these: run an experiment",
            [c for c in remaining if not c[0].backtested],
        ),
    )
    for title, remark, members in groups:
        if members:
            section(title, remark)
            with st.container(gap="xsmall"):
                for card in members:
                    _card(fixing, *card, is_best=card in remaining[:1])


def _suggestions(name: str, source: ReplySource, recipe: Recipe) -> tuple[Suggestions, list[tuple[Fix, str]]]:
    """Also gives each fix with the HTML of its card."""

    def find() -> tuple[Suggestions, list[tuple[Fix, str]]]:
        found = suggest(source.replies.counted(recipe), recipe=recipe)
        return found, [(fix, _description(fix, recipe)) for fix in found]

    return memo(name, source.cache_key(recipe), find, "Testing fixes on the saved replies…")


def _is_added(fix: Fix, recipe: Recipe) -> bool:
    return digest(fix.apply(recipe)) == digest(recipe)


def _status(fixing: Fixing, found: Suggestions) -> None:
    name = fixing.current.name
    with toolbar():
        if fixing.is_changed:
            message("success", f"Your changes are in the working recipe, {name}.", found.summary)
        elif not found:
            remedy = "A fix needs a mistake that appears in at least three replies." if found.rejected else ""
            message("info", f"Nothing to suggest. {found.summary}", remedy)
        elif fixing.is_open:
            message("info", found.summary, f"A fix goes into the working recipe, {name}.")
        else:
            swap = f"Adding a fix makes {name} the working recipe, in place of {workspace().recipe.name}."
            if name == workspace().recipe.name:
                swap = f"Adding a fix opens {name} as it was last run, in place of your version."
            message("info", found.summary, f"{swap} Undo brings that back.")
        undo_buttons(can_undo=fixing.is_changed)
        if fixing.is_changed:
            next_button("Replay", REPLAY)


def _card(fixing: Fixing, fix: Fix, description: str, *, is_best: bool) -> None:
    is_added = _is_added(fix, fixing.current)
    key = f"fix-{hash((fix.title, dump(fix.addition), is_added)):x}"
    with st.container(border=True, horizontal=True, key=key):
        show_html(description)
        st.button(
            "Added" if is_added else "Add to recipe",
            key=f"add-{key}",
            type="primary" if is_best else "secondary",
            icon=":material/check:" if is_added else ":material/add:",
            disabled=is_added,
            width=150,
            on_click=action(fixing.keep, fix.apply(fixing.current), fix.title),
        )


def _description(fix: Fix, recipe: Recipe) -> str:
    edit = diff_html(shown_yaml(recipe), shown_yaml(fix.apply(recipe)), ("recipe", "with this fix"))
    label = "Sample diffs, and the edit" if fix.samples else "The edit"
    details = fold(label, "".join(map(_sample, fix.samples)) + edit)
    head = f'<div class="wb-line"><p><b>{escape(fix.title)}</b></p>{_figures(fix)}</div>'
    return f'<div class="wb-stack wb-tight">{head}<p>{quiet(fix.because)}</p>{details}</div>'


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
