import csv
import json
import re
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest
from playwright.sync_api import expect

from tests.support.browser import cut_off, serve_app, watched_tab
from tests.support.playground import switch, text
from tests.support.runs import runs_of, small_experiment, small_recipe
from workbench import History


@pytest.fixture
def dataset(tmp_path, server):
    """20 unlabelled inputs, and a finished experiment of two variants on them in `tmp_path / "home"`."""
    experiment = small_experiment(rows=20, a=small_recipe(), b=small_recipe(model__temperature=1))
    path = tmp_path / "mine.csv"
    path.write_text("id,input,comment\n" + "".join(f'{n:03},row {n},"a, b"\n' for n in range(20)))
    server.default = lambda request: json.dumps({"score": 1, "note": request["messages"][-1]["content"]})
    history = History(tmp_path / "home" / "history.sqlite")
    history.save_experiment(replace(experiment, dataset=str(path)))
    with ThreadPoolExecutor() as thread:  # This one is taken by Playwright's event loop.
        history.add(*thread.submit(runs_of, experiment, base_url=server.url).result())
    return path


def label_rows(page, numbers):
    """Accept each value, except that every fifth row's score is corrected to the row's number."""
    editor = page.get_by_role("group", name="Right answer")
    for number in numbers:
        expect(editor.locator("mark")).to_contain_text([f"row {number}"])
        expect(editor).to_be_focused()
        if number % 5:
            page.keyboard.press("a")
        else:
            page.keyboard.press("e")
            expect(page.get_by_label("Right answer for score")).to_be_focused()
            page.keyboard.type(str(number))
            page.keyboard.press("Enter")
        expect(editor).to_have_attribute("aria-busy", "false")


def test_twenty_rows_labelled_by_keyboard_survive_a_reload_and_a_restart(chromium, dataset, server, tmp_path):
    with serve_app(tmp_path / "home") as app, watched_tab(chromium, app) as tab:
        page = tab.open("experiments")
        page.get_by_role("region", name="Grid").get_by_role("button").first.focus()
        for key in ("ArrowRight", "Enter"):
            page.keyboard.press(key)
        label_rows(page, range(8))
        page.reload()
        tab.settle()
        label_rows(page, range(8, 14))
        address = page.url.removeprefix(f"{app.url}/")
    with serve_app(tmp_path / "home") as app, watched_tab(chromium, app) as tab:
        page = tab.open(address)
        label_rows(page, range(14, 20))
        page.keyboard.press("Escape")
        expect(text(tab, "20 of 20 inputs shown, 20 labelled")).to_be_visible()
        expect(page.get_by_role("columnheader").locator("b")).to_have_text(["80% right"] * 2)
    rows = [
        row | {"expected": json.loads(row["expected"])}
        for row in csv.DictReader(dataset.read_text().splitlines())
    ]
    assert rows == [
        {
            "id": f"{n:03}",
            "input": f"row {n}",
            "comment": "a, b",
            "expected": {"score": 1 if n % 5 else n, "note": f"row {n}"},
        }
        for n in range(20)
    ]
    assert len(server.requests) == 40


def test_keys_act_only_on_the_row_on_screen_and_typing_is_kept(chromium, dataset, tmp_path):
    with serve_app(tmp_path / "home") as app, watched_tab(chromium, app) as tab:
        page = tab.open("experiments")
        page.get_by_role("button", name="No right answer yet · Label").first.click()
        editor, score = (
            page.get_by_role("group", name="Right answer"),
            page.get_by_label("Right answer for score"),
        )
        expect(editor).to_be_focused()
        editor.evaluate(
            "root => [1, 2, 3].map(() => root.dispatchEvent(new KeyboardEvent('keydown', {key: 'a'})))"
        )
        expect(text(tab, "Input 2 of 20")).to_be_visible()
        score.fill("many")
        page.keyboard.press("Enter")
        expect(editor.get_by_role("alert")).to_contain_text("Not saved. score")
        for key, row in (("Escape", 1), ("ArrowDown", 2), ("ArrowUp", 1)):
            page.keyboard.press(key)
            expect(editor.locator(".wb-source")).to_have_text(re.compile(rf"row {row}$"))
        expect(score).to_have_value("many")
        page.keyboard.press("Escape")
        expect(editor).to_be_hidden()
        tab.settle().get_by_role("button", name="No right answer yet · Label").first.click()
        expect(editor.locator(".wb-source")).to_have_text(re.compile(r"row 1$"))
        expect(score).to_have_value("many")
        page.get_by_role("button", name="Discard changes").click()
        expect(score).to_have_value("1")
        assert dataset.read_text().count("score") == 1


def test_every_control_of_the_three_pages_fits_a_narrow_window(chromium, dataset, tmp_path):
    size = {"width": 400, "height": 800}
    with serve_app(tmp_path / "home") as app, watched_tab(chromium, app, viewport=size) as tab:
        for name, views in {
            "history": [],
            "experiments": ["Statistics", "Recipes", "Improve", "Calibrate", "Versions"],
            "failures": ["2 · Suggested fixes", "3 · What if", "4 · Export"],
        }.items():
            tab.page.goto(f"{app.url}/{name}")
            for view in [None, *views]:
                if view:
                    switch(tab, view)
                expect(tab.page.locator(".wb-heading").first).to_be_visible()
                assert cut_off(tab) == [], (name, view)
                widths = tab.page.locator(".wb > p, .wb-heading").evaluate_all(
                    "all => all.map(each => each.offsetWidth)"
                )
                assert min(filter(None, widths)) >= 150, (name, view)
