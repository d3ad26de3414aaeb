"""Versions: every state of a recipe that was run, with its scores, a comparison, and the way back."""

from collections.abc import Sequence
from functools import partial

import streamlit as st

from workbench.core.values import shorten
from workbench.core.words import count
from workbench.evaluation.versions import Version, compare_versions, list_versions, shared_inputs
from workbench.recipes.versions import digest, readable_yaml
from workbench.render.diff import diff_html
from workbench.render.markup import MAX_ROWS, code, escape, fold, quiet, table, tag, when
from workbench.scoring.totals import MEASURES, Totals
from workbench.scoring.verdicts import measure_title
from workbench.ui import histories
from workbench.ui.components.cache import memo
from workbench.ui.components.choice import preference
from workbench.ui.components.messages import caption, message, plain
from workbench.ui.components.panels import finding, page_control, section, toolbar
from workbench.ui.components.session import action, workspace
from workbench.ui.components.views import show_html
from workbench.ui.labels.dataset import current_labels
from workbench.ui.workspace.section import Binding

_PAGE = 8


def show_versions() -> None:
    ws, history = workspace(), histories.history()
    state, labels = ws.experiments.versions, current_labels()
    names = dict.fromkeys([ws.recipe.name, *history.choices(trial=False)["recipe"]])
    with toolbar():
        recipes = {each: f"Recipe: {each}" for each in names}
        name = preference("Recipe", recipes, Binding("versions-of", state.recipe, state.choose), width=260)
        measures = {each: f"Score: {measure_title(each)}" for each in MEASURES}
        measure = preference("Score", measures, state.bind("measure"), width=190)
        _offer_undo()
    key = name, histories.version(history, recipe=name, trial=False), labels.version([name])
    versions = memo("versions", key, partial(list_versions, history, name, labels), "Scoring the runs…")
    if not versions:
        remedy = (
            "Send it in the Playground or start an experiment. Every recipe that is run becomes a version."
        )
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
        unsent = " The working recipe has changes that were not run yet." * (
            not current and working.name == name
        )
        advice = (
            "Scores on different inputs cannot be compared. The comparison below uses shared inputs."
            if len(versions) > 1
            else "There is one version so far. Change the recipe and run it, to compare the two here."
        )
        caption(advice + unsent)
    _compare(versions, measure, current)


def _offer_undo() -> None:
    ws = workspace()
    if (label := ws.undo_label) and label.startswith(("go back to", "adopt")):
        st.button(plain(f"Undo: {label}"), icon=":material/undo:", on_click=action(ws.undo))


def _row(version: Version, measure: str, *, is_current: bool) -> list[str]:
    score = version.score(measure)
    sources = [
        f"{count(len(inputs), 'input')} from {shorten(name, 40)}" for name, inputs in version.sources.items()
    ]
    if len(sources) > 3:
        sources = [f"{count(len(version.by_input), 'input')} from {len(sources):,} sources"]
    if version.shown_answer:
        sources.append(f"not scored: {count(version.shown_answer, 'run')} of the prompt's own examples")
    runs = [
        f"{version.usable:,} of {version.runs:,} valid" * bool(version.runs),
        f"{version.scripted:,} scripted" * bool(version.scripted),
        f"{version.errors:,} unfinished" * bool(version.errors),
    ]
    return [
        f"<b>{version.name}</b> " + tag("working", "valid") * is_current,
        quiet(when(version.first_run)),
        escape(version.changes, 160) or quiet("the first version"),
        quiet("–") if score is None else f"<b>{score:.0%}</b>",
        escape(", ".join(sources)) or quiet("no right answers" if version.runs else "no real model's reply"),
        quiet(", ".join(filter(None, runs))),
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
                on_click=action(workspace().use_version, version.recipe, f"go back to {version.name}"),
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
    comparison, shared = compare_versions(compared, baseline, measure), shared_inputs(baseline, compared)
    if not shared:
        finding("Not compared", f"{comparison.sentence} Run both on one dataset, under New experiment.")
        return
    verdict, _, evidence = comparison.sentence.partition(": ")
    finding(verdict, evidence)
    shared.sort(key=lambda each: baseline.by_input[each].right == compared.by_input[each].right)
    rows = (
        (escape(each.text, 140), *(_mark(side.by_input[each]) for side in (baseline, compared)))
        for each in shared[:MAX_ROWS]
    )
    scores = ", ".join(f"{side.name} {side.score(measure, shared):.0%}" for side in (baseline, compared))
    inputs = table(("Input", baseline.name, compared.name), rows, len(shared))
    show_html(fold(count(len(shared), "shared input"), inputs, aside=f"{measure_title(measure)}: {scores}"))


def _mark(totals: Totals) -> str:
    if totals.right_runs in (0, totals.runs):
        return tag("✓ right", "valid") if totals.right_runs else tag("✗ wrong", "wrong")
    return tag(f"{totals.right_runs:,} of {totals.runs:,} right", "fallback")
