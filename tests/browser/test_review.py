"""Review against the document, Calibrate, and the review queue. Every reply here is scripted."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest
from playwright.sync_api import expect

from tests.calibration.test_calibrate import RECIPE, tickets
from tests.support.browser import serve_app, watched_tab
from tests.support.documents import pdf, picture
from tests.support.playground import text
from workbench import History, Recipe, evaluate, run
from workbench.core.values import walk
from workbench.ui.workspace.model_choice import BASE_URL
from workbench.ui.workspace.tab_files import encode
from workbench.ui.workspace.workspace import Workspace

ROW = {"type": "object", "properties": {"item": {"type": "string"}, "qty": {"type": "integer"}}}
ORDER = Recipe.from_dict(
    {
        "name": "order",
        "model": {"name": "small"},
        "schema": {"type": "object", "properties": {"lines": {"type": "array", "items": ROW}}},
    }
)
SAW, LAMP, GLUE = {"item": "Saw", "qty": 7}, {"item": "Lamp", "qty": 7}, {"item": "Glue", "qty": 3}


def elsewhere(function, *args, **kwargs):
    """This thread is taken by Playwright's event loop."""
    with ThreadPoolExecutor() as thread:
        return thread.submit(function, *args, **kwargs).result()


@pytest.fixture
def history(tmp_path):
    return History(tmp_path / "home" / "history.sqlite")


@pytest.fixture
def documents(tmp_path, server, history):
    """A long PDF, a web page and a photo. For each, the model leaves out the lamp and makes up glue."""
    (folder := tmp_path / "orders").mkdir()
    last_page = [(50, 400, "Lamp"), (300, 400, "7"), (50, 421, "Saw"), (300, 421, "7")]
    (folder / "1.pdf").write_bytes(pdf(*[[(50, 50, "Unit 7")]] * 29, last_page))
    (folder / "2.html").write_text(
        '<script>alert(1)</script><img src="/logo.png"><p>&lt;img src=x onerror=alert(1)&gt;</p>'
        "<table><tr><th>Item</th><th>Qty</th></tr><tr><td>Saw</td><td>7</td></tr></table>"
    )
    (folder / "3.png").write_bytes(picture())
    (folder / "3.json").write_text(json.dumps({"lines": [SAW]}))
    server.default = json.dumps({"lines": [GLUE, SAW]})
    elsewhere(evaluate, ORDER, folder, base_url=server.url, history=history, progress=False)
    return folder


def test_rows_are_checked_on_their_page_and_edits_survive_a_reload(chromium, documents, tmp_path):
    with serve_app(tmp_path / "home") as app, watched_tab(chromium, app) as tab:
        page = tab.open("experiments")
        page.get_by_role("region", name="Grid").get_by_role("button").first.click()
        document, rows = page.get_by_role("region", name="Document"), page.locator("[data-row]")
        expect(document.get_by_role("img").first).to_be_visible()

        page.get_by_label("Right answer for lines[1].qty").click()
        expect(mark := page.locator("mark.wb-current")).to_be_in_viewport()
        paper, box = document.get_by_alt_text("30 of 30").bounding_box(), mark.bounding_box()
        assert (box["x"] - paper["x"]) / paper["width"] == pytest.approx(300 / 595, abs=0.005)
        assert (box["y"] + box["height"] - paper["y"]) / paper["height"] == pytest.approx(
            423 / 842, abs=0.005
        )
        assert document.get_by_role("img").count() < 8

        for key in ("ArrowUp", "Alt+Delete", "ArrowDown", "Alt+Enter", *"Lamp", "Tab", "7"):
            page.keyboard.press(key)
        page.reload()
        tab.settle()
        expect(page.get_by_label("Right answer for lines[2].item")).to_have_value("Lamp")
        expect(rows.first).to_have_attribute("data-deleted", "")
        page.get_by_role("button", name="Save").click()

        expect(document.get_by_role("cell", name="Saw")).to_be_visible()
        assert json.loads((documents / "1.json").read_text()) == {"lines": [SAW, LAMP]}
        expect(document).to_contain_text("<img src=x onerror=alert(1)>")
        assert document.locator("img, script").count() == 0
        document.get_by_text("Saw").click()
        expect(page.get_by_label("Right answer for lines[1].item")).to_be_focused()

        page.get_by_role("button", name="Next").click()
        expect(document.get_by_alt_text("3.png")).to_be_visible()
        for name in ("2.html", "1.pdf"):
            expect(page.get_by_role("group", name="Right answer")).to_have_attribute("aria-busy", "false")
            page.keyboard.press("k")
            expect(document).to_contain_text(name)
        expect(page.locator(".wb-findings li")).to_have_text(
            ["Glue The model made this row up.", "Lamp The model left this row out."]
        )


def test_a_point_of_the_curve_is_kept_and_its_queue_is_worked_by_keyboard(
    chromium, server, history, tmp_path
):
    rows, replies = tickets(160)
    later, later_replies = tickets(30, seed=1)
    answers = {
        row["input"]: reply["text"] for row, reply in zip(rows + later, replies + later_replies, strict=True)
    }
    server.default = lambda request: answers[request["messages"][-1]["content"]]
    home = tmp_path / "home"
    (dataset := tmp_path / "tickets.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    workspace = Workspace()
    workspace.open_recipe(RECIPE)
    workspace.use_dataset(dataset)
    workspace.model.provider, workspace.model.url = BASE_URL, server.url
    workspace.model.names[BASE_URL] = "small"
    (home / "tabs").mkdir(parents=True)
    (home / "tabs" / "0123456789ab.json").write_text(encode(workspace))

    with serve_app(home) as app, watched_tab(chromium, app) as tab:
        page = tab.open("review?tab=0123456789ab")
        page.get_by_role("button", name="Calibrate").click()
        page.get_by_role("button", name="Start", exact=True).click()
        expect(text(tab, "at most 5% of those are wrong")).to_be_visible(timeout=90_000)
        point = page.locator(".scatterlayer .trace").nth(2).locator(".point").nth(-3)
        tab.click_mark(point, until=text(tab, "at most 5% of those are wrong"), state="hidden")
        page.get_by_label("Most error allowed").fill("8")
        page.keyboard.press("Enter")
        expect(text(tab, "at most 8% of those are wrong")).to_be_visible()
        page.get_by_role("button", name="Keep this recipe").click()
        expect(text(tab, "This is the working recipe now")).to_be_visible()
        assert len(server.requests) == 160

        saved = json.loads((home / "tabs" / f"{page.url.rpartition('=')[2]}.json").read_text())
        kept = Recipe.from_dict(
            next(node for _, node in walk(saved) if isinstance(node, dict) and "review" in node)
        )
        runs = [elsewhere(run, kept, row["input"], base_url=server.url, history=history) for row in later]
        waiting = sum(each.needs_review for each in runs)
        teams = {row["input"]: row["expected"]["team"] for row in later}

        def label(left, part, choose):
            expect(page.get_by_text(f"{part} · {left}")).to_be_visible()
            expect(editor).to_be_focused()
            page.keyboard.press("e")
            page.keyboard.type(choose(teams[editor.locator("pre").inner_text()]))
            page.keyboard.press("Enter")
            expect(page.get_by_text(f"{part} · {left - 1}")).to_be_visible()
            tab.settle()

        editor = tab.go("Review").get_by_role("group", name="Right answer")
        expect(editor.locator(".wb-findings")).to_contain_text("team")
        label(waiting, "Needs review", str)
        [row] = map(json.loads, (home / "datasets" / "triage.queue.jsonl").read_text().splitlines())
        assert row["expected"] == {"team": teams[row["input"]]}
        assert row["from_queue"] in {each.id for each in runs}
        page.keyboard.press("z")
        expect(page.get_by_text(f"Needs review · {waiting}")).to_be_visible()

        page.get_by_text("Spot check of accepted").click()
        expect(editor.locator(".wb-findings")).to_be_hidden()
        for left in (10, 9, 8):
            label(left, "Spot check of accepted", lambda team: "login" if team != "login" else "billing")
        expect(text(tab, "That breaks the promised 8%")).to_be_visible()

        def type_at_once(*keys):
            """In one task, so that the server cannot answer in between."""
            press = "document.activeElement.dispatchEvent(new KeyboardEvent('keydown', {key, bubbles: true}))"
            page.evaluate(f"keys => keys.forEach(key => {press})", list(keys))

        page.get_by_text("Spot check of accepted").click()
        expect(editor).to_be_focused()
        type_at_once("a", "e", *"billing", "Enter", "e", *"delivery", "Enter", "a")
        expect(editor.get_by_role("alert")).to_contain_text("before this input was on screen did nothing")
        expect(page.get_by_text("Spot check of accepted · 4")).to_be_visible()
        lines = (home / "datasets" / "triage.queue.jsonl").read_text().splitlines()
        assert [json.loads(line)["expected"]["team"] for line in lines[-2:]] == ["billing", "delivery"]

        tab.go("Playground")
        tab.editor("Instructions").fill("Pick a team.")
        expect(text(tab, "The promise is void: the prompt changed")).to_be_visible()
