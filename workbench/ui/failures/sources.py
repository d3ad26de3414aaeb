"""The choice of replies: from the history, an imported log, the example log or the recordings."""

from functools import partial

import streamlit as st

from workbench.analysis.frames import frames_of
from workbench.analysis.pipelines import Task
from workbench.analysis.recorded import CREDIT, TASKS, recorded_recipe, recorded_runs
from workbench.analysis.sources import replies_of
from workbench.core.messages import SavedReply
from workbench.files.logs import BadRow, read_log
from workbench.history.store import Filters
from workbench.paths import shipped_samples
from workbench.recipes.recipe import Recipe
from workbench.ui import histories, state
from workbench.ui.components.cache import memo
from workbench.ui.components.choice import choice
from workbench.ui.components.messages import caption
from workbench.ui.failures.logs import SOURCE, imported, log_subject, offer_import
from workbench.ui.failures.reply_source import Subject

_WINDOW = 5000  # Runs. The figures count more only on request, so that the page opens at once.


def choose_subject() -> Subject | None:
    """None while a log waits for an answer, such as which column holds the replies."""
    options = {"log": f"Your log: {log.name}"} if (log := imported()) else {}
    own = histories.history()
    recipes = own.choices()["recipe"]
    newest = [row.recipe for row in own.search(limit=1)]
    options |= {f"history:{name}": f"History: {name}" for name in dict.fromkeys([*newest, *recipes])}
    options |= {f"recorded:{task}": f"Recorded from a real model: {task}" for task in reversed(TASKS)}
    options["example"] = "Example log: trading, with no rules yet"
    bar = st.container(horizontal=True, vertical_alignment="center", wrap=False, gap="xsmall")
    with bar:
        kind, _, name = choice(
            "Replies from", options, state.binding(SOURCE), label_visibility="collapsed", width=300
        ).partition(":")
        offer_import()
        settings = st.container(horizontal=True, vertical_alignment="center", wrap=False)
    if log and kind == "log":
        subject = log_subject(log, settings)
    else:
        with settings:
            subject = {"history": _stored, "recorded": _recorded, "example": _example}[kind](name)
    if subject and subject.note:
        with settings:
            caption(subject.note)
    return subject


def _stored(name: str) -> Subject:
    history = histories.history()
    is_scripted = not history.count(recipe=name, scripted=False, finished=True)
    filters: Filters = {"recipe": name, "scripted": None if is_scripted else False}
    size, version = history.count(**filters), histories.version(history, **filters)
    recipe = history.get(history.search(limit=1, **filters)[0].id).recipe
    is_partial = size > _WINDOW and not st.toggle(f"Count all {size:,} runs", key="failures-all")
    note = f"The figures count the newest {_WINDOW:,} runs. " * is_partial
    if is_scripted and history.count(recipe=name, scripted=True):
        note += "These replies are scripted: they say nothing about any prompt or model."
    else:
        note += "Each reply counts as it was judged when it came. Scripted runs are left out."
    return Subject(
        id=f"history:{name}",
        version=f"{version} {is_partial}",
        size=size,
        replies=partial(replies_of, history, **filters),
        frames=lambda: frames_of(history, filters=filters | {"newest": _WINDOW if is_partial else None}),
        recipe=recipe,
        recipe_of=lambda reply: Task.of().for_reply(reply).recipe,
        is_working=state.recipe().name == name,
        note=note,
    )


def _recorded(task: str) -> Subject:
    runs, recipe = memo("recorded", task, lambda: (recorded_runs(task), recorded_recipe(task)))
    return Subject(
        id=f"recorded:{task}",
        size=len(runs),
        replies=partial(replies_of, runs),
        frames=partial(frames_of, runs),
        recipe=recipe,
        recipe_of=lambda _: recipe,
        note=CREDIT,
    )


def _example(_: str) -> Subject:
    def read() -> tuple[list[SavedReply | BadRow], Recipe]:
        rows = read_log(shipped_samples() / "logs" / "trading-slips.jsonl")
        return list(rows), Recipe.load("trading").edit({"rules": []})

    replies, recipe = memo("example", None, read)
    return Subject(
        id="example",
        size=len(replies),
        replies=lambda: replies,
        frames=partial(frames_of, replies, recipe=recipe),
        recipe=recipe,
        recipe_of=lambda _: recipe,
        note="These replies are scripted, with known slips mixed in: they say nothing about any model.",
    )
