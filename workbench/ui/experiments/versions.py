"""Versions: every state of a recipe that was run, with its scores, a comparison, and the way back."""

from collections.abc import Sequence
from functools import partial

import streamlit as st

from workbench.core.grounding import input_text
from workbench.core.values import shorten
from workbench.core.words import count, percent
from workbench.evaluation.report import Report
from workbench.evaluation.versions import Version, list_versions
from workbench.recipes.input_key import InputReader
from workbench.recipes.versions import digest, lineage, readable_yaml
from workbench.render.diff import diff_html
from workbench.render.markup import MAX_ROWS, code, escape, fold, quiet, table, tag, when
from workbench.running.records import USABLE
from workbench.scoring.totals import MEASURES, Totals
from workbench.scoring.verdicts import measure_title
from workbench.ui import histories
from workbench.ui.components.choice import preference
from workbench.ui.components.messages import caption, message, plain, show_html, toast
from workbench.ui.components.panels import finding, page_control, section, toolbar
from workbench.ui.components.session import action, memo, workspace
from workbench.ui.labels.dataset import current_labels
from workbench.ui.workspace.section import Binding

_PAGE = 8


def show_versions() -> None:
    ws, history = workspace(), histories.history()
    state, labels = ws.experiments.versions, current_labels()
    names = dict.fromkeys([lineage(ws.recipe), *history.lineages(trial=False)])
    with toolbar():
        recipes = {each: f"Recipe: {each}" for each in names}
        name = preference("Recipe", recipes, Binding("versions-of", state.recipe, state.choose), width=260)
        measures = {each: f"Score: {measure_title(each)}" for each in MEASURES}
        measure = preference("Score", measures, state.bind("measure"), width=190)
        _offer_undo()
    key = name, histories.version(history), labels.version([name])
    versions = memo("versions", key, partial(list_versions, history, name, labels), "Scoring the runs…")
    if not versions:
        remedy = "Send it in the Playground. Every recipe that is run becomes a version."
        message("info", f"{name} has not been run yet.", remedy)
        return
    working = ws.recipe_as_sent
    current = next((each for each in versions if each.digest == digest(working)), None)
    listing = st.container()
    start = page_control(len(versions), _PAGE, state.bind("page"))
    with listing:
        headers = (
            "Version",
            "First run",
            "Changes from the one before",
            measure_title(measure),
            "Scored on",
            "Runs",
        )
        rows = (
            _row(each, measure, is_current=each is current) for each in versions[::-1][start : start + _PAGE]
        )
        show_html(table(headers, rows))
        if len(versions) == 1:
            caption("There is one version so far. Change the recipe and run it, to compare the two here.")
        elif len({frozenset(each.figures.by_input) for each in versions}) > 1:
            caption("These scores are on different inputs. The comparison below uses the shared ones.")
        if not current and lineage(working) == name:
            caption("The working recipe has changes that were not run yet.")
    _compare(versions, measure, current)


def _offer_undo() -> None:
    ws = workspace()
    if (label := ws.undo_label) and label.startswith(("go back to", "adopt")):
        st.button(plain(f"Undo: {label}"), icon=":material/undo:", on_click=action(ws.undo))


def _go_back(version: Version) -> None:
    if workspace().use_with_its_model(version.recipe, f"go back to {version.name}"):
        toast(f"The model is now {version.recipe.model.name}, as in {version.name}.")


def _row(version: Version, measure: str, *, is_current: bool) -> list[str]:
    figures = version.figures
    score = figures.measure(measure)
    sources = [
        f"{count(inputs, 'input')} from {shorten(name, 40)}" for name, inputs in version.sources.items()
    ]
    if len(sources) > 3:
        sources = [f"{count(len(figures.by_input), 'input')} from {len(sources):,} sources"]
    if learned := {each.case.key for each in figures.learned}:
        sources.append(f"not counted: {count(len(learned), 'input')} that it learned from")
    if figures.biased_inputs:
        sources.append(f"not counted: {count(len(figures.biased_inputs), 'input')} labelled in Review")
    if figures.ungraded:
        sources.append(f"{count(len(figures.ungraded), 'run')} not graded yet")
    finished, runs = [*figures.results, *figures.ungraded], []
    if finished:
        runs.append(
            f"{len([each for each in finished if each.outcome in USABLE]):,} of {len(finished):,} valid"
        )
    if figures.oldest_reused:
        runs.append(f"{figures.reused:,} reused, the oldest from {when(figures.oldest_reused)}")
    if version.scripted:
        runs.append(f"{version.scripted:,} scripted")
    if unfinished := len(figures.left_out) - len(figures.ungraded):
        runs.append(f"{unfinished:,} unfinished")
    return [
        f"<b>{version.name}</b> {tag('the recipe', 'repaired') if is_current else ''}",
        quiet(when(version.first_run)),
        escape(version.changes, 160) or quiet("the first version"),
        quiet("–") if score is None else f"<b>{percent(score, digits=0)}</b>",
        escape(", ".join(sources)) or quiet("no right answers" if finished else "no real model's reply"),
        quiet(", ".join(runs)),
    ]


def _compare(versions: Sequence[Version], measure: str, current: Version | None) -> None:
    state, by_digest = workspace().experiments.versions, {each.digest: each for each in versions}
    options = {
        each.digest: shorten(f"{each.name} · {each.changes or 'the first version'}", 60)
        for each in reversed(versions)
    }
    section("Compare", "any two versions")
    sides = []
    defaults = versions[max(len(versions) - 2, 0)], versions[-1]
    for column, side, default in zip(st.columns(2), ("baseline", "compared"), defaults, strict=True):
        with column, st.container(horizontal=True, vertical_alignment="center", gap="xsmall"):
            version = by_digest[
                preference(f"{side.title()} version", options, state.bind(side), default.digest)
            ]
            st.button(
                f"Go back to {version.name}",
                key=f"go-back-{side}",
                icon=":material/history:",
                disabled=version is current,
                on_click=action(_go_back, version),
            )
        sides.append(version)
    baseline, compared = sides
    if baseline is compared:
        show_html(fold(f"The recipe of {baseline.name}", code(readable_yaml(baseline.recipe)), is_open=True))
        return
    with st.container(border=True, gap="xsmall"):
        _show_verdict(baseline, compared, measure)
    texts = (readable_yaml(each.recipe) for each in sides)
    show_html(diff_html(next(texts), next(texts), (baseline.name, compared.name)))


def _show_verdict(baseline: Version, compared: Version, measure: str) -> None:
    old, new = baseline.figures, compared.figures
    report = Report(variants=[old, new], measure=measure)
    sentence, shared = report.comparisons[new.name].sentence, report.shared_inputs(new, old)
    if not shared:
        finding("Not compared", f"{sentence} Run both on one dataset.")
        return
    verdict, _, evidence = sentence.partition(": ")
    finding(verdict, evidence)
    shared.sort(key=lambda key: old.by_input[key].right == new.by_input[key].right)
    reader = InputReader([old.recipe, new.recipe])
    rows = (
        (
            escape(input_text(reader.cells(old.cases[key].input)), 140),
            _mark(old.by_input[key]),
            _mark(new.by_input[key]),
        )
        for key in shared[:MAX_ROWS]
    )
    scores = ", ".join(
        f"{side.name} {percent(side.measure(measure, shared), digits=0)}" for side in (old, new)
    )
    inputs = table(("Input", old.name, new.name), rows, len(shared))
    show_html(fold(count(len(shared), "shared input"), inputs, aside=f"{measure_title(measure)}: {scores}"))


def _mark(totals: Totals) -> str:
    if totals.right_runs in (0, totals.runs):
        return tag("✓ right", "valid") if totals.right_runs else tag("✗ wrong", "wrong")
    return tag(f"{totals.right_runs:,} of {totals.runs:,} right", "fallback")
