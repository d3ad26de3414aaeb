"""Text stays text, on every page and in every export.

Each place that takes text gets `place§` and then markup of every kind. Wherever that mark shows, the
markup must follow letter for letter. Every address in it is that of a listener, which must never be called.
"""

import csv
import io
import json
import re
import subprocess
import sys
from zipfile import ZipFile

import pytest
from playwright.sync_api import expect

from tests.support.pages import dismiss, give_file, history, import_log, own_app, press, rows, tab
from tests.support.playground import (
    button,
    download,
    go_live,
    send,
    switch,
    toggle_group,
    toggle_model,
    upload,
)
from tests.support.server import Fail, Say, Server, Stream, chunk
from workbench import Recipe
from workbench.core.values import shorten
from workbench.running.connection import Connection
from workbench.running.experiment import Experiment, Variant
from workbench.running.jobs import start_job

__all__ = ["history", "own_app", "tab"]

# Labels are cut short, so HTML and Markdown both come first.
MARKUP = (
    "<s>a</s>*b*:smile:$c$ URL :material/home: :red[d] %{x} {{7*7}} {%e%} ${f} &amp; <a href=URL>g</a> "
    "<img src=URL onerror=ran=1> <script>ran=1</script> ![h](URL) [i](URL) </style></textarea>"
)
BREAKOUT = """ '" onclick=ran=1 \\ ''' \"\"\""""  # Left out of the comparison: JSON and YAML escape it.
MODEL = "m :smile: __b__ :material/home:"  # All that a model's name may hold.
MADE = "s, .katex, [onerror], [onclick], svg a, [src*=':{0}'], [href*=':{0}']"
ALL_TEXT = """() => {
  const read = (node) => node.data ?? [...(node.shadowRoot ?? node).childNodes].map(read).join("");
  return read(document.body).replaceAll("\\u2060", "");
}"""


class Hostile:
    def __init__(self, listener):
        self.markup = MARKUP.replace("URL", listener.url.removesuffix("/v1"))
        self.made = MADE.format(re.search(r":(\d+)", listener.url)[1])

    def __call__(self, place, limit=1000):
        return shorten(f"{place}§{self.markup}{BREAKOUT}", limit)

    def see(self, page, *places):
        """These places are shown, every place that is shown is literal, and nothing has come of any."""
        for place in places:
            expect(page.locator("body")).to_contain_text(re.compile("\u2060?".join(f"{place}§<s>")))
        self.check(page)

    def check(self, page):
        text = re.sub(r"['\"]\n *['\"]", "", page.evaluate(ALL_TEXT))  # Exported Python wraps its strings.
        for mark in re.finditer("§", text):
            shown = re.split(r"…|\.\.\.", text[mark.end() :][: len(self.markup) + 2])[0]
            assert self.markup.startswith(shown[: len(self.markup)]), text[mark.start() - 30 :][:400]
        assert page.locator(self.made).count() == 0
        assert page.evaluate("window.ran") is None


@pytest.fixture
def hostile(history):
    with Server() as listener:
        yield Hostile(listener)
        assert listener.requests == []


@pytest.fixture
def recipe(hostile):
    field = {"enum": [hostile("member"), "other"], "description": hostile("description")}
    return Recipe.from_dict(
        {
            "name": hostile("recipe", 200),
            "description": hostile("purpose"),
            "model": {"name": MODEL},
            "prompt": {
                "instructions": f"{{% raw %}}{hostile('instructions')}{{% endraw %}}",
                "examples": [
                    {"input": hostile("example"), "output": {hostile("property"): "other", "note": "Fine."}}
                ],
            },
            "schema": {
                "title": hostile("title"),
                "type": "object",
                "properties": {hostile("property"): field, "note": {"type": "string"}},
                "required": [hostile("property")],
                "additionalProperties": False,
            },
            "rules": [
                {
                    "action": "default",
                    "path": "$.note",
                    "value": hostile("value"),
                    "because": hostile("reason"),
                }
            ],
            "checks": [{"name": hostile("check"), "expression": "note != ''", "message": hostile("message")}],
            "fallback": {"template": {hostile("property"): "other", "note": "{{ input }}"}},
            "summary": "{{ note }}",
            "inputs": [{"input": hostile("input"), hostile("column"): hostile("cell")}],
        }
    )


@pytest.fixture
def replies(hostile):
    value = json.dumps({hostile("property"): hostile("member")})
    return {
        "repaired": f"{hostile('prose')}\n```json\n{value}\n```",
        "rejected": json.dumps({hostile("key"): hostile("member")}),
    }


def open_export(tab, hostile, name, *places):
    path = tab.app.home / "export.html"
    path.write_bytes(download(tab, name))
    # Without its content policy, which would hide a fault in the escaping.
    with tab.page.context.browser.new_context(bypass_csp=True) as context:
        page = context.new_page()
        page.goto(path.as_uri())
        hostile.see(page, *places)


def see_options(tab, hostile, label, place):
    box = tab.settle().get_by_role("combobox", name=label)
    box.scroll_into_view_if_needed()
    tab.settle()  # A scroll would close the list.
    box.click()
    box.fill(place)
    expect(tab.page.get_by_role("option", name=f"{place}§<s>").first).to_be_visible()
    hostile.check(tab.page)
    tab.page.keyboard.press("Escape")


def hover_over_figures(page, hostile, *places):
    """Until the hover labels have shown the text of each place. Plotly ignores the pointer while it draws."""
    said = ""
    for pause in (100, 400, 1500):
        page.wait_for_timeout(pause)
        for point in page.locator(".js-plotly-plot .point").all():
            point.hover(force=True)
            page.wait_for_timeout(pause)
            hostile.check(page)
            said += "".join(page.locator(".hovertext").all_text_contents())
        if all(f"{place}§<s>" in said for place in places):
            return
    pytest.fail(f"The hover labels lack one of {places}: {said}")


def python(folder, *arguments):
    return subprocess.run([sys.executable, *arguments], cwd=folder, capture_output=True, text=True)


def test_the_playground_inspect_and_their_exports(tab, server, hostile, recipe, replies, tmp_path):
    page = tab.open()
    upload(tab, recipe.to_yaml())
    go_live(tab, server.url, model=MODEL)
    expect(button(tab, "Model:")).to_contain_text(re.compile("\u2060?".join(map(re.escape, MODEL))))
    server.models = [hostile("model")]
    server.say(Fail(403, hostile("refusal")))
    toggle_model(tab)
    press(tab, "Test connection")
    hostile.see(page, "refusal")
    press(tab, "Test connection")
    see_options(tab, hostile, "Its models", "model")
    toggle_model(tab)
    for name, places in {
        "Examples and context": ["example", "title", "property"],
        "Repair and checks": ["reason", "check", "message"],
        "Model and request": ["instructions", "description", "member", "input"],
    }.items():
        toggle_group(tab, name)
        hostile.see(page, *places)
        toggle_group(tab, name)
    server.say(Fail(400, hostile("error")))
    send(tab, "error")
    hostile.see(page, "error")
    expect(page.get_by_label("Recipe name", exact=True)).to_have_value(recipe.name)
    server.say(Stream([chunk(content=hostile("stream"))], pause=60))
    send(tab)
    hostile.see(page, "stream")
    press(tab, "Stop")
    server.say(replies["rejected"], Say(replies["repaired"], reasoning=hostile("reasoning")))
    send(tab, "retried")
    hostile.see(page, "key", "prose", "reasoning", "reason", "value", "check")
    open_export(tab, hostile, "HTML", "recipe", "input", "key", "prose", "reason")

    page.locator(".st-key-pg-save button").first.click()
    saved = Recipe.from_yaml(download(tab, "Download as YAML").decode())
    assert saved == recipe.edit({"model.needs_base_url": True})
    dismiss(tab)
    page.locator(".st-key-pg-code button").first.click()
    ZipFile(io.BytesIO(download(tab, "Download the recipe"))).extractall(tmp_path)
    dismiss(tab)
    server.default = "not json"
    ran = python(tmp_path, *tmp_path.glob("run_*.py"), hostile("input"), "--base-url", server.url)
    assert json.loads(ran.stdout)["value"] == {hostile("property"): "other", "note": hostile("input")}
    assert server.requests[-1]["messages"][0]["content"].startswith(hostile("instructions"))

    press(tab, "Inspect")
    page.get_by_role("menuitem", name="Attempt 2").click()
    expect(tab.editor("Reply")).to_have_value(replies["repaired"])
    press(tab, "Save as sample")
    page.get_by_role("textbox", name="Title").fill(hostile("sample", 120))
    page.get_by_role("button", name="Save", exact=True).click()
    expect(page.get_by_text("One of your own samples")).to_be_visible()
    dismiss(tab)
    see_options(tab, hostile, "Sample", "sample")
    hostile.see(page, "prose", "reason", "check")
    press(tab, "Export")
    open_export(tab, hostile, "This trace", "prose", "property", "reason")
    ZipFile(io.BytesIO(download(tab, "as pytest"))).extractall(tmp_path)
    assert "3 passed" in python(tmp_path, "-m", "pytest").stdout
    dismiss(tab)
    press(tab, "Upload")
    file = {"name": hostile("file"), "mimeType": "text/plain", "buffer": b"\xff"}
    page.locator("input[type=file]").set_input_files(file)
    hostile.see(page, "file")
    dismiss(tab)

    tab.go("Playground")
    press(tab, "New or open")
    page.get_by_role("dialog").get_by_role("button", name="grading").click()
    expect(page.get_by_role("dialog")).to_have_count(0)
    press(tab, "New or open")
    expect(page.get_by_role("dialog")).to_contain_text("recipe§")
    hostile.see(page)
    page.get_by_role("tab", name="Upload").click()
    give_file(tab, "bomb.yaml", "a: &a [x, x]\n" + "".join(f"{'a' * n}: &a [*a, *a]\n" for n in range(2, 50)))
    expect(page.get_by_role("dialog")).to_contain_text("The data is too large")
    give_file(tab, hostile("file"), json.dumps({hostile("fault"): 1}))
    hostile.see(page, "fault")


def test_experiments_the_history_and_their_exports(tab, server, history, hostile, recipe, replies):
    recipe = recipe.edit({"prompt.examples": []})  # The inputs are near copies of it, and would not count.
    variants = [Variant(hostile("variant"), recipe), Variant(hostile("rival"), recipe.edit({"rules": []}))]
    label = {hostile("property"): "other", "note": hostile("label")}
    inputs = [{**recipe.inputs[0], "input": f"{n} {hostile('input')}", "expected": label} for n in (1, 2)]
    experiment = Experiment(name=hostile("experiment"), variants=variants, rows=inputs, repeats=1)
    server.say(Fail(400, hostile("error")), replies["rejected"])
    server.default = replies["repaired"]
    start_job(experiment, history=history, connection=Connection(base_url=server.url)).wait(60)

    page = tab.open("experiments")
    hostile.see(page, "variant", "rival", "input", "property", "error")
    page.locator(".wb-grid button.wb-wrong").first.click()
    expect(page.get_by_label("Right answer for note")).to_have_value(hostile("label"))
    hostile.see(page, "label", "member")
    dismiss(tab)
    switch(tab, "Statistics")
    expect(page.locator(".legendtext").first).to_contain_text("§<s>")
    hostile.see(page, "variant", "rival", "property", "member")
    hover_over_figures(page, hostile, "variant", "member")
    open_export(tab, hostile, "Export as HTML", "experiment", "variant", "rival", "error", "key", "column")
    see_options(tab, hostile, "Experiment", "experiment")
    press(tab, "Delete")
    hostile.see(page, "experiment")
    dismiss(tab)
    switch(tab, "Recipes")
    press(tab, "Open one in the Playground")
    expect(page.get_by_role("menuitem").first).to_contain_text("variant§")
    hostile.see(page)
    page.get_by_role("menuitem").first.click()
    expect(tab.editor("Instructions")).to_be_visible()

    table = json.dumps({"input": hostile("row"), hostile("header"): 1})
    give_file(tab, f"{hostile('file')}.jsonl", table + "\n" + table)
    hostile.see(page, "row")

    tab.go("History")
    rows(tab, "Runs").filter(has_text="! error").click()
    hostile.see(page, "input", "recipe", "error")
    see_options(tab, hostile, "Recipe", "recipe")
    open_export(tab, hostile, "HTML", "recipe", "error", "column")
    press(tab, "Export")
    table = list(csv.DictReader(io.StringIO(download(tab, "CSV").decode("utf-8-sig"), newline="")))
    lines = list(map(json.loads, download(tab, "JSON Lines").splitlines()))
    for exported in (table, lines):
        assert {(row["recipe"], row["reply"] or None) for row in exported} == {
            (recipe.name, replies["repaired"]),
            (recipe.name, None),
        }


def test_failures_and_its_export(tab, hostile, recipe, replies, tmp_path):
    page = tab.open("failures")
    texts = [replies["rejected"]] * 4 + [replies["repaired"]]
    log = [{"text": text, "schema": recipe.json_schema} for text in texts] + [{"error": hostile("error")}]
    import_log(tab, hostile("file"), "\n".join(map(json.dumps, log)))
    expect(page.locator(".ytick", has_text="property§<s>").first).to_be_visible()
    hostile.see(page, "property", "key", "error")
    hover_over_figures(page, hostile, "property")
    see_options(tab, hostile, "Replies from", "file")
    see_options(tab, hostile, "Checked by", "title")
    press(tab, "See the replies")
    expect(rows(tab, "Replies")).to_have_count(4)
    hostile.see(page, "member")
    dismiss(tab)
    for step, heading in (
        ("Find fixes", "Rename"),
        ("Add to recipe", "Added"),
        ("Replay", "Accepted 1 → 5"),
        ("Export", "with your changes"),
    ):
        press(tab, step)
        expect(page.get_by_test_id("stMain")).to_contain_text(heading)
        hostile.see(page, "key", "property")
    ZipFile(io.BytesIO(download(tab, "Download all"))).extractall(tmp_path)
    assert python(tmp_path, "-m", "pytest").returncode == 0
