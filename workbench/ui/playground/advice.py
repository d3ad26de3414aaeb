"""What stands between the recipe and a useful reply: the model, empty inputs, and lint."""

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


def model_obstacle(work: Work) -> str | None:
    model = workspace().model
    try:
        model.connection.check([model.apply_to(work.recipe)])
    except WorkbenchError as error:
        return str(error)
    return None


def send_blocker(work: Work, obstacle: str | None) -> str | None:
    """Why Send can do nothing, in a few words."""
    if work.errors:
        return f"There is a typo in {editor_location(next(iter(work.errors)))}."
    return obstacle and "Open Model, and choose one."


def show_advice(work: Work, obstacle: str | None) -> None:
    # Here and not under the editors, where each would push Send from under the pointer.
    parts = [
        notice("error", typo, f"In {editor_location(place)}. Mend it to send; your text stays as it is.")
        for place, typo in work.errors.items()
    ]
    parts += [_model_notice(work, obstacle)] if obstacle else _demo_notice(work)
    filled = {name: cell for name, cell in work.row.items() if cell != ""}
    if not filled and not work.recipe.prompt.instructions:
        parts.insert(0, notice("info", "Write the instructions and a schema, then type an input to try."))
    else:
        for name in unfilled(sections(work.recipe, pick_route(work.recipe, work.row)), filled):
            parts.append(notice("warning", f"Nothing fills {{{{ {name} }}}} yet: its input field is empty."))
    parts += map(_finding, lint(work.recipe, work.row))
    with st.container():  # Always there, so that a finding does not redraw the replies below it.
        if parts:
            show_html(f'<div class="wb-stack wb-tight">{"".join(parts)}</div>')


def _model_notice(work: Work, obstacle: str) -> str:
    if not workspace().model.is_demo(work.recipe):
        return notice("warning", "The model is not ready. Open Model, above.", obstacle)
    why = "The demo model has scripted replies only for the bundled recipes."
    return notice("info", "Choose a real model for this recipe: open Model, above.", why)


def _demo_notice(work: Work) -> list[str]:
    if not workspace().model.is_demo(work.recipe):
        return []
    remedy = "choose a provider or enter a base URL."
    if os.environ.get("OPENAI_API_KEY"):
        remedy = "choose openai: OPENAI_API_KEY is set."
    text = "The demo model plays scripted replies: prompt edits do not affect them."
    return [notice("info", text, f"Schema, rules and retries do apply. To go live, open Model and {remedy}")]


def _finding(finding: Finding) -> str:
    diff = ""
    if finding.before and finding.after:
        diff = diff_html(finding.before, finding.after, ("as written", "as sent"))
    if finding.level != "note":
        return notice(finding.level, f"{finding.place}: {finding.message}", finding.remedy) + diff
    gist, _, rest = finding.message.partition(". ")  # A note asks for nothing, so it takes one line.
    return fold(gist, f"<p>{escape(rest)} {quiet(finding.remedy)}</p>{diff}")
