"""Notices above the outputs: errors in the editors, a model that is not ready, empty inputs, and lint."""

import os
from contextlib import suppress
from dataclasses import dataclass, replace

import streamlit as st

from workbench.core.words import count
from workbench.endpoints.demo import NOT_RECORDED, RECORDED_NOTE, RECORDED_RECIPES, is_recorded
from workbench.errors import WorkbenchError
from workbench.recipes.editor_texts import lines_in
from workbench.recipes.file_texts import YAML_PLACES
from workbench.recipes.lint import Finding, lint
from workbench.recipes.plan import make_plan
from workbench.recipes.promise import why_void
from workbench.recipes.prompt import pick_route, sections, unfilled, variables
from workbench.render.diff import diff_html
from workbench.render.markup import escape, fold, notice, quiet, tag
from workbench.schema.keywords import NEVER_RUN
from workbench.ui.components.messages import message, show_html
from workbench.ui.components.panels import toolbar
from workbench.ui.components.session import action, workspace
from workbench.ui.playground.groups import editor_location
from workbench.ui.workspace.draft import Work
from workbench.ui.workspace.inputs import InputRows

_MAX_DIFFERENCES = 50


@dataclass(frozen=True, slots=True)
class Advice:
    html: str
    blocker: str | None = None  # Set if Send must not send: the reason, in a few words.
    warning: str = ""  # Set if it may be folded away: its gist.


def advice_for(work: Work, inputs: InputRows) -> list[Advice]:
    draft = workspace().draft
    found = []
    for place, error in work.errors.items():
        where = editor_location(place)
        html = notice("error", error, f"In {where}. Fix it to send; your text stays as it is.")
        found.append(Advice(html, f"There is an error in {where}."))
    if not inputs.rows:
        return [*found, Advice("", "The inputs cannot be read.")]
    lines = lines_in({place: draft.text(place) for place in YAML_PLACES})
    # A variable that nothing fills is reported below, in the words of this page.
    row = dict.fromkeys(variables(work.recipe), "") | work.row
    findings = lint(work.recipe, row, lines=lines)
    # What pasted source loses is said under the schema, and a void promise beside its button.
    from_lint = [
        _from_finding(each)
        for each in findings
        if not each.message.startswith(NEVER_RUN) and each.location != ("review",)
    ]
    reported = " ".join(each.blocker or "" for each in from_lint)
    return (
        found
        + _about_pasted_request(work)
        + _about_model(work)
        + _about_inputs(work, inputs, reported)
        + from_lint
    )


def show_advice(advice: list[Advice]) -> None:
    """Warnings that do not stop Send are folded into one line, since they may stay for a long time."""
    shown = [each.html for each in advice if not each.warning]
    if warnings := [each for each in advice if each.warning]:
        html = "".join(each.html for each in warnings)
        folded = fold(count(len(warnings), "warning"), html, aside=warnings[0].warning)
        shown.append(f'<div class="pg-warnings">{folded}</div>')
    with st.container(key="pg-advice"):  # Drawn even when empty, so that the outputs keep their place.
        if any(shown):
            show_html(f'<div class="wb-stack wb-tight">{"".join(shown)}</div>')


def _about_pasted_request(work: Work) -> list[Advice]:
    current = workspace()
    try:
        differences = current.playground.differences_at(current.draft.id, current.model.connection)
    except WorkbenchError:  # The model's own notice says what is wrong.
        return []
    if differences is None:
        return []
    chosen, own = current.model.connection.model, work.recipe.model.name
    if chosen not in (None, own, own.partition("/")[2]):
        differences = (*differences, f"model is {chosen}, as chosen under Model.")
    if not differences:
        is_unchanged = (current.undo_label or "").startswith("open ") and not current.sheet.current
        same = Advice(notice("info", "This recipe sends the same body as the pasted request."))
        return [same] if is_unchanged else []
    items = "".join(f"<li>{escape(each)}</li>" for each in differences[:_MAX_DIFFERENCES])
    if more := len(differences[_MAX_DIFFERENCES:]):
        items += f"<li>… and {more:,} more.</li>"
    title = f"{count(len(differences), 'difference')} from the pasted request"
    return [Advice(fold(title, f"<ul>{items}</ul>", is_open=True))]


def _about_model(work: Work) -> list[Advice]:
    model = workspace().model
    try:
        model.connection.check([model.apply_to(work.recipe)])
    except WorkbenchError as error:
        return [Advice(_model_notice(work, str(error)), "Open Model, and complete its settings.")]
    if not model.is_demo(work.recipe):
        return []
    if work.recipe.name not in RECORDED_RECIPES:
        text = "The demo model plays scripted replies: prompt edits do not affect them."
        return [_remark(text)]
    with suppress(WorkbenchError):  # Lint reports a prompt that cannot be built.
        if not is_recorded(
            work.recipe.model.name, work.recipe.name, make_plan(work.recipe).first_request(work.row)[0]
        ):
            return [Advice(notice("warning", NOT_RECORDED, _how_to_connect()), "Choose a real model.")]
    return [_remark(RECORDED_NOTE)]


def _about_inputs(work: Work, inputs: InputRows, reported: str) -> list[Advice]:
    """Empty input fields, except those that lint has `reported` as misspelt variables."""
    filled = {name: cell for name, cell in work.row.items() if cell != ""}
    if not filled and len(inputs.rows) == 1 and variables(work.recipe):
        text = "Type an input above, or drop documents on this page."
        if not work.recipe.prompt.instructions:
            text = "Write the instructions and a schema, then type an input or drop documents on this page."
        return [Advice(notice("info", text), "There is no input yet.")]
    if any(filled.get(name) for name in work.recipe.prompt.attachment_columns):
        return []
    found = []
    for name in unfilled(sections(work.recipe, pick_route(work.recipe, work.row)), filled):
        text = f"Nothing fills {{{{ {name} }}}} yet"
        if name in work.row:  # It may be empty on purpose.
            text += ": its input field is empty."
            found.append(Advice(notice("warning", text), warning=text))
        elif f"{{{{ {name} }}}}" not in reported:
            remedy = "To send, give each input a value for it, or correct the name."
            found.append(Advice(notice("warning", f"{text}.", remedy), f"{text}."))
    return found


def _model_notice(work: Work, model_problem: str) -> str:
    if not workspace().model.is_demo(work.recipe):
        return notice("warning", "The model is not ready. Open Model.", model_problem)
    why = "The demo model has replies only for the bundled recipes."
    return notice("info", "Choose a real model for this recipe: open Model.", why)


def _remark(text: str) -> Advice:
    return Advice(f"<p>{quiet(f'{text} {_how_to_connect()}')}</p>")


def _how_to_connect() -> str:
    if os.environ.get("OPENAI_API_KEY"):
        return "For a real model, open Model and choose openai: OPENAI_API_KEY is set."
    return "For a real model, open Model."


def _from_finding(finding: Finding) -> Advice:
    """On this page, red always means that nothing is sent. An error that only a server can confirm is not."""
    is_in_own_data = "examples" in finding.location or "fallback" in finding.location
    if finding.blocks_sending or (finding.level == "error" and is_in_own_data):
        return Advice(_finding(finding), f"{finding.message} {finding.remedy}")
    if finding.level == "note":
        return Advice(_finding(finding))
    return Advice(_finding(replace(finding, level="warning")), warning=finding.message)


def _finding(finding: Finding) -> str:
    diff = ""
    if finding.before and finding.after:
        diff = diff_html(finding.before, finding.after, ("as written", "as sent"))
    if finding.level != "note":
        place = f"{finding.place}, line {finding.line}" if finding.line else finding.place
        return notice(finding.level, f"{place}: {finding.message}", finding.remedy) + diff
    summary, _, rest = finding.message.partition(". ")  # A note needs no action, so it is folded to one line.
    return fold(summary, f"<p>{escape(rest)} {quiet(finding.remedy)}</p>{diff}")


def show_promise() -> None:
    """A line above the editors, since an edit to almost any of them voids it."""
    recipe = workspace().recipe_as_sent
    if recipe.review and recipe.review.made_for:
        line = f"{tag('calibrated', 'valid')} {quiet(recipe.review.promise)}"
        if why_void(recipe):
            line = f"{tag('promise void', 'failed')} {quiet('Changed since it was calibrated.')}"
        show_html(f"<p>{line}</p>")


def show_void() -> None:
    """Say so if an edit or another model has voided the working recipe's promise."""
    ws = workspace()
    if ws.recipe.review and (void := why_void(ws.recipe_as_sent)):
        with toolbar():
            message("warning", void)
            remove = action(
                lambda: ws.change_recipe(ws.recipe.edit({"review": None}), "remove the calibration")
            )
            st.button("Remove the calibration", on_click=remove)
