"""The choice of replies: from the history, an imported log, the example log or the recordings."""

from functools import partial

import streamlit as st

from workbench.core.messages import SavedReply
from workbench.examples import CREDIT, TASKS, recorded_recipe, recorded_runs
from workbench.history.store import Filters
from workbench.logs import BadRow, read_log
from workbench.paths import shipped_samples
from workbench.recipes.recipe import Recipe
from workbench.replaying.check import Task
from workbench.replaying.frames import frames_of
from workbench.replaying.sources import replies_of
from workbench.traffic.tasks import with_requests
from workbench.traffic.to_recipe import MAX_CALLS
from workbench.ui import histories
from workbench.ui.components.cache import memo
from workbench.ui.components.choice import choice
from workbench.ui.components.messages import caption, message
from workbench.ui.components.panels import toolbar
from workbench.ui.components.session import tied, workspace
from workbench.ui.failures.logs import log_source, offer_import
from workbench.ui.failures.make_test_set import offer_test_set
from workbench.ui.failures.reply_source import ReplySource
from workbench.ui.workspace.failures import LOG

_WINDOW = 5000  # The charts count more runs than this only on request, so that the page opens at once.


def choose_source() -> ReplySource | None:
    """None if the source has gone, or if the user must first say how to read a log."""
    state = workspace().failures
    options = {LOG: f"Your log: {state.log.file.name}"} if state.log else {}
    own = histories.history()
    recipes = own.choices(trial=False)["recipe"]
    newest = [row.recipe for row in own.search(limit=1, finished=True, trial=False)]
    options |= {f"history:{name}": f"History: {name}" for name in dict.fromkeys([*newest, *recipes])}
    options |= {f"recorded:{task}": f"Recorded from a real model: {task}" for task in reversed(TASKS)}
    options["example"] = "Example log: trading, with no rules yet"
    bar = toolbar()
    with bar:
        chosen = choice("Replies from", options, state.bind("source"), width=300)
        offer_import()
    if chosen is None:
        message("info", "The replies that were shown here are gone.", "Choose others above, or import a log.")
        return None
    kind, _, name = chosen.partition(":")
    if state.log and kind == LOG:
        source = log_source(state.log, bar)
    else:
        with bar:
            source = {"history": _stored, "recorded": _recorded, "example": _example}[kind](name)
    if source:
        with (below := toolbar()):
            caption(source.note)
        offer_test_set(source, below)
    return source


def _stored(name: str) -> ReplySource:
    history = histories.history()
    is_scripted = not history.count(recipe=name, scripted=False, finished=True, trial=False)
    filters: Filters = {"recipe": name, "scripted": None if is_scripted else False, "trial": False}
    size, version = history.count(**filters), histories.version(history, **filters)
    recipe = history.get(history.search(limit=1, **filters)[0].id).recipe
    count_all = workspace().failures.bind("count_all")
    is_partial = size > _WINDOW and not st.toggle(f"Count all {size:,} runs", **tied(count_all))
    window: Filters = filters | {"newest": _WINDOW if is_partial else None}
    recorded: Filters = filters | {"recorded": True}
    note = f"The charts count the newest {_WINDOW:,} runs. " * is_partial
    if is_scripted and history.count(recipe=name, scripted=True):
        note += "These replies are scripted: they say nothing about any prompt or model."
    else:
        note += "Scripted runs are left out."
    return ReplySource(
        id=f"history:{name}",
        version=f"{version} {is_partial}",
        size=size,
        replies=partial(replies_of, history, **filters),
        frames=lambda changed: frames_of(history, recipe=changed, filters=window),
        recipe=recipe,
        recipe_of=lambda reply: Task.of().for_reply(reply).recipe,
        note=note,
        calls=partial(with_requests, history, recorded, MAX_CALLS) if history.count(**recorded) else None,
    )


def _recorded(task: str) -> ReplySource:
    runs, recipe = memo("recorded", task, lambda: (recorded_runs(task), recorded_recipe(task)))
    return ReplySource(
        id=f"recorded:{task}",
        size=len(runs),
        replies=partial(replies_of, runs),
        frames=lambda changed: frames_of(runs, recipe=changed),
        recipe=recipe,
        recipe_of=lambda _: recipe,
        note=CREDIT,
    )


def _example(_: str) -> ReplySource:
    def read() -> tuple[list[SavedReply | BadRow], Recipe]:
        rows = read_log(shipped_samples() / "logs" / "trading-slips.jsonl")
        return list(rows), Recipe.load("trading").edit({"rules": []})

    replies, recipe = memo("example", None, read)
    return ReplySource(
        id="example",
        size=len(replies),
        replies=lambda: replies,
        frames=lambda changed: frames_of(replies, recipe=changed or recipe),
        recipe=recipe,
        recipe_of=lambda _: recipe,
        note="These replies are scripted, with known mistakes mixed in: they say nothing about any model.",
    )
