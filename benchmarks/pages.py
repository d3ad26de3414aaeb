"""How soon each page opens with 100,000 runs stored, and the grid of a large experiment. Target: under 2 s.

    uv run python -m benchmarks.pages [FOLDER]

The runs are copies of the four scripted `grading` runs, each with its own input. Storing them takes a
minute; FOLDER keeps them for next time. The newest 6,000 are an experiment of 1,000 inputs × 6
variants, of which 900 inputs have a right answer in a dataset file. Experiments opens on its grid.
A page is open when its script has ended and its main part is drawn.
"""

import json
import sys
import tempfile
from dataclasses import replace
from pathlib import Path
from statistics import median
from time import perf_counter
from uuid import uuid4

from playwright.sync_api import sync_playwright

from tests.support.browser import find_chromium, serve_app
from workbench import History, Recipe
from workbench.running.connection import Connection
from workbench.running.experiment import Experiment, Variant
from workbench.running.records import Run
from workbench.running.send import prepare
from workbench.scoring.expected import expected_values

RUNS, BATCH, ROUNDS = 100_000, 1000, 4
INPUTS, VARIANTS = 1000, 6
MAIN_PARTS = {
    "Inspect": ".wb-rail",
    "History": "[role=option]",
    "Failures": "[class*=st-key-recurring] .bars",
    "Experiments": ".wb-grid button",
    "Playground": "textarea[aria-label=Instructions]",
}


def fill(history: History) -> None:
    recipe = Recipe.load("grading")
    scripted: list[Run] = []
    demo = Experiment(variants=[Variant("demo", recipe)], rows=recipe.inputs[:1], repeats=4)
    prepare(demo, Connection()).send(scripted.append)
    for start in range(history.count(), RUNS - INPUTS * VARIANTS, BATCH):
        history.add(
            *(
                replace(
                    scripted[number % 4], id=uuid4().hex, key=None, input={"input": f"Sentence {number}."}
                )
                for number in range(start, start + BATCH)
            )
        )
    if not history.experiments():
        add_experiment(history, scripted[0])


def add_experiment(history: History, valid: Run) -> None:
    """A third of the cells are wrong. The runs are not marked as scripted, so the verdict is computed."""
    recipes = {f"v{n}": valid.recipe.edit({"model.temperature": n / 10}) for n in range(VARIANTS)}
    variants = [Variant(name, recipe) for name, recipe in recipes.items()]
    rows = [{"input": f"Grid sentence {number}."} for number in range(INPUTS)]
    answers = [valid.value, valid.value, valid.value | {"grammar_feedback": "Another text."}]
    rows = [row | {"expected": answers[n % 3]} if n % 10 else row for n, row in enumerate(rows)]
    dataset = history.path.with_name("grid.jsonl")
    dataset.write_text("".join(json.dumps(row) + "\n" for row in rows), encoding="utf-8")
    experiment = Experiment(name="grid", variants=variants, rows=rows, dataset=str(dataset))
    [attempt] = valid.attempts
    exchanges = tuple(replace(each, reply=replace(each.reply, scripted=False)) for each in attempt.exchanges)
    real = replace(valid, attempts=(replace(attempt, exchanges=exchanges),))
    history.save_experiment(experiment)
    history.add(
        *(
            replace(
                real,
                id=uuid4().hex,
                key=key,
                recipe=recipes[key.variant],
                input=rows[key.row],
                expected=expected_values(rows[key.row], valid.recipe.json_schema),
            )
            for key in experiment.keys
        )
    )


def seconds_to_open(page, title: str) -> float:
    page.wait_for_timeout(1500)  # A user reads before clicking.
    started = perf_counter()
    page.get_by_test_id("stTopNavLink").filter(has_text=title).first.click()
    page.locator(MAIN_PARTS[title]).first.wait_for(state="attached")
    page.locator("[data-test-script-state=notRunning]").wait_for()
    return perf_counter() - started


def main(home: Path) -> None:
    history = History(home / "history.sqlite")
    fill(history)
    print(f"{history.count():,} runs, {(home / 'history.sqlite').stat().st_size / RUNS / 1000:.1f} KB each")
    times: dict[str, list[float]] = {title: [] for title in MAIN_PARTS}
    with sync_playwright() as playwright, serve_app(home) as app:
        page = playwright.chromium.launch(executable_path=find_chromium()).new_page()
        for _ in range(ROUNDS):
            page.goto(app.url)  # A new session, which has computed nothing yet.
            page.locator(MAIN_PARTS["Playground"]).wait_for(state="attached")
            for title, seconds in times.items():
                seconds.append(seconds_to_open(page, title))
    print(f"{'':14}just started   in a new tab")
    for title, (first, *later) in times.items():
        print(f"{title:<14}{first:10.2f} s{median(later):13.2f} s")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(sys.argv[1] if sys.argv[1:] else folder))
