"""Notices above the replies: errors in the editors, a model that is not ready, empty inputs, and lint."""

import os

import streamlit as st

from workbench.errors import WorkbenchError
from workbench.recipes.lint import Finding, lint
from workbench.recipes.prompt import pick_route, sections, unfilled
from workbench.render.diff import diff_html
from workbench.render.markup import escape, fold, notice, quiet
from workbench.ui.components.session import workspace
from workbench.ui.components.views import show_html
from workbench.ui.playground.tabs import editor_location
from workbench.ui.workspace.draft import Work


def model_error(work: Work) -> str | None:
    model = workspace().model
    try:
        model.connection.check([model.apply_to(work.recipe)])
    except WorkbenchError as error:
        return str(error)
    return None


def send_blocker(work: Work, model_problem: str | None) -> str | None:
    """A short reason why Send must not send, or None."""
    if work.errors:
        return f"There is an error in {editor_location(next(iter(work.errors)))}."
    return model_problem and "Open Model, and choose one."


def show_advice(work: Work, model_problem: str | None) -> None:
    # Errors are shown here because under the editors they would move Send just as it is being clicked.
    parts = [
        notice("error", error, f"In {editor_location(place)}. Fix it to send; your text stays as it is.")
        for place, error in work.errors.items()
    ]
    parts += [_model_notice(work, model_problem)] if model_problem else _demo_notice(work)
    filled = {name: cell for name, cell in work.row.items() if cell != ""}
    if not filled and not work.recipe.prompt.instructions:
        parts.insert(0, notice("info", "Write the instructions and a schema, then type an input to try."))
    else:
        for name in unfilled(sections(work.recipe, pick_route(work.recipe, work.row)), filled):
            parts.append(notice("warning", f"Nothing fills {{{{ {name} }}}} yet: its input field is empty."))
    parts += map(_finding, lint(work.recipe, work.row))
    with st.container():  # Drawn even when empty, so that a new notice does not redraw the replies.
        if parts:
            show_html(f'<div class="wb-stack wb-tight">{"".join(parts)}</div>')


def _model_notice(work: Work, model_problem: str) -> str:
    if not workspace().model.is_demo(work.recipe):
        return notice("warning", "The model is not ready. Open Model, above.", model_problem)
    why = "The demo model has scripted replies only for the bundled recipes."
    return notice("info", "Choose a real model for this recipe: open Model, above.", why)


def _demo_notice(work: Work) -> list[str]:
    if not workspace().model.is_demo(work.recipe):
        return []
    remedy = "choose a provider or enter a base URL."
    if os.environ.get("OPENAI_API_KEY"):
        remedy = "choose openai: OPENAI_API_KEY is set."
    text = "The demo model plays scripted replies: prompt edits do not affect them."
    return [
        notice("info", text, f"Schema, rules and retries do apply. For a real model, open Model and {remedy}")
    ]


def _finding(finding: Finding) -> str:
    diff = ""
    if finding.before and finding.after:
        diff = diff_html(finding.before, finding.after, ("as written", "as sent"))
    if finding.level != "note":
        return notice(finding.level, f"{finding.place}: {finding.message}", finding.remedy) + diff
    summary, _, rest = finding.message.partition(". ")  # A note needs no action, so it is folded to one line.
    return fold(summary, f"<p>{escape(rest)} {quiet(finding.remedy)}</p>{diff}")
