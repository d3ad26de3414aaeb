"""Sending from the Playground: replies, streams, Stop, and never a request too many."""

import re
import sys

from playwright.sync_api import expect

from tests.support.browser import cut_off, serve_app, watched_tab
from tests.support.playground import (
    SCORE,
    button,
    card,
    enter,
    open_recipe,
    outcomes,
    send,
    send_in_vain,
    start,
    text,
    toggle_group,
    toggle_model,
    write,
)
from tests.support.server import Fail, Say, Stream, chunk

ENDLESS = Stream([chunk(content='{"score": 7, "so far": "')] + [chunk(content="on ")] * 600, pause=0.2)


def test_the_first_screen_holds_the_whole_job_and_the_first_click_shows_four_outcomes(tab):
    tab.page.set_viewport_size({"width": 1280, "height": 680})
    page = tab.open()
    editors = [tab.editor(name).locator("xpath=../..") for name in ("Instructions", "Schema", "input")]
    for control in (
        *editors,
        *(page.get_by_label(name, exact=True) for name in ("Temperature", "Runs")),
    ):
        expect(control).to_be_in_viewport(ratio=1)
    expect(button(tab, "Send")).to_be_in_viewport(ratio=1)
    expect(text(tab, "prompt edits do not affect them")).to_be_visible()
    expect(text(tab, "For a real model")).to_be_visible()
    text(tab, "What the model will read").click()
    expect(text(tab, "total_score: integer, 0 to 100")).to_be_visible()

    send(tab, "valid", "repaired", "retried", "fallback")
    outcomes(tab).nth(2).click()
    expect(text(tab, "Accepted on attempt 2")).to_be_visible()
    outcomes(tab).nth(3).click()
    expect(text(tab, "the recipe's fallback was used")).to_be_visible()

    for name in ("trading", "digest"):
        open_recipe(tab, name)
        send(tab, "valid", "repaired", "retried", "fallback")
        expect(card(tab)).to_contain_text(name)
        expect(text(tab, "Prompt changed")).to_have_count(0)


def test_a_group_stays_open_while_its_heading_changes_and_closing_it_loses_nothing(tab, server):
    start(tab, server)
    toggle_group(tab, "Repair and checks")
    expect(tab.editor("Rules")).to_be_in_viewport()
    expect(button(tab, "Send")).to_be_in_viewport(ratio=1)
    tab.editor("Checks").fill("- {expression: score > 0, message: Low.}")
    expect(text(tab, "no rules, 1 check")).to_be_visible()
    expect(tab.editor("Checks")).to_be_focused()
    tab.editor("Rules").fill("- {action: drop, path: $.note, because: Not asked for.}")
    toggle_group(tab, "Repair and checks")  # With no pause after the typing.
    expect(text(tab, "1 rule, 1 check")).to_be_visible()
    expect(tab.editor("Rules")).to_have_count(0)


def test_send_stays_in_view_below_the_notice_of_a_class_and_many_inputs(chromium, tmp_path):
    (tmp_path / "models.py").write_text("import pydantic\nclass Answer(pydantic.BaseModel):\n    score: int")
    command = [sys.executable, "-m", "workbench.cli", "--no-browser", "--schema", "models:Answer", "--port"]
    window = {"width": 1440, "height": 900}
    with serve_app(tmp_path, command=command) as app, watched_tab(chromium, app, viewport=window) as tab:
        tab.open()
        expect(text(tab, "The class models:Answer")).to_be_visible()
        for control in (tab.editor("Instructions"), tab.editor("input"), button(tab, "Send")):
            expect(control).to_be_in_viewport()
        write(tab, "Instructions", " ".join(f"{{{{ field_{number} }}}}" for number in range(9)))
        expect(tab.editor("field_8")).to_be_attached()
        expect(button(tab, "Send")).to_be_in_viewport(ratio=1)


def test_an_edit_is_sent_and_the_previous_result_stays_beside_the_new_one(tab, server):
    start(tab, server)
    server.say(Say('{"score": 3}', usage=(100, 10)), Say("{'score': 9}", usage=(130, 5)))
    send(tab, "valid")
    enter(tab, "Temperature", 0.7)
    toggle_group(tab, "Model and request")
    tab.choose("Mode", "JSON mode")
    tab.settle()
    tab.editor("Instructions").fill("Score the text harshly.")  # Send is pressed with no pause after it.
    send(tab, "repaired")

    sent = server.requests[1]
    assert sent["messages"][0]["content"].startswith("Score the text harshly.")
    assert sent["messages"][-1]["content"] == "Some text."
    assert (sent["temperature"], sent["response_format"]) == (0.7, {"type": "json_object"})
    expect(outcomes(tab, "Previous")).to_contain_text(["valid"])
    expect(card(tab)).to_contain_text("130 prompt tokens (+30) 135 tokens a run (+25)")
    text(tab, "Prompt changed").click()
    expect(tab.page.locator(".pg-changes ins").filter(has_text="harshly")).to_be_visible()
    expect(text(tab, "mode text → json · temperature default → 0.7")).to_be_visible()
    expect(text(tab, "previous: valid")).to_be_visible()
    outcomes(tab, "Previous").click()
    expect(text(tab, "Previous, run 1")).to_be_visible()


def test_send_takes_an_edit_that_has_only_just_been_typed(tab, server):
    start(tab, server)
    write(tab, "Schema", "type: objct")
    expect(tab.page.get_by_role("alert")).to_be_visible()
    tab.editor("Schema").fill("type: object")
    send(tab, "valid")

    tab.editor("input").fill("By the keyboard.")
    tab.page.keyboard.press("Control+Enter")
    expect(card(tab)).to_contain_text(re.compile("1 of 1 gave a valid value.*By the keyboard", re.DOTALL))
    expect(text(tab, "Another input")).to_be_visible()
    assert [sent["messages"][-1]["content"] for sent in server.requests] == ["Some text.", "By the keyboard."]


def test_replies_stream_survive_a_reload_and_a_change_of_page_and_stop(tab, server):
    start(tab, server, runs=3)
    toggle_model(tab)
    text(tab, "Limits").click()
    enter(tab, "At a time", 2)
    toggle_model(tab)
    server.default = ENDLESS
    send(tab)
    live = tab.page.locator(".pg-live section")
    expect(live).to_contain_text(['"so far": "on on', '"so far": "on on', "waiting"])
    expect(button(tab, "Send")).to_be_disabled()

    tab.page.reload()
    expect(live.first).to_contain_text("on on on")
    tab.go("Inspect")
    tab.page.get_by_test_id("stTopNavLink").filter(has_text="Playground").first.click()
    button(tab, "Stop").click()
    expect(outcomes(tab)).to_contain_text(["cancelled", "cancelled"])
    expect(live).to_have_count(0)
    expect(card(tab)).to_contain_text("2 requests")
    expect(button(tab, "Send")).to_be_enabled()
    assert len(server.requests) == 2


def test_no_double_click_rerun_or_reload_sends_twice(tab, server):
    start(tab, server)
    for sent, pause in enumerate((0, 150, 400), 1):
        write(tab, "input", f"Text {sent}")
        button(tab, "Send").hover()
        for _ in range(2):
            tab.page.mouse.down()
            tab.page.mouse.up()
            tab.page.wait_for_timeout(pause)
        expect(card(tab)).to_contain_text(re.compile(f"1 of 1 gave a valid value.*Text {sent}", re.DOTALL))
        tab.settle()
    write(tab, "Instructions", "A rerun.")
    tab.page.reload()
    expect(outcomes(tab)).to_contain_text(["valid"])
    assert [sent["messages"][-1]["content"] for sent in server.requests] == ["Text 1", "Text 2", "Text 3"]

    tab.editor("input").press("Control+Enter")  # The same again, on purpose.
    expect(card(tab, "Previous")).to_contain_text("Text 3")
    expect(outcomes(tab)).to_contain_text(["valid"])
    assert len(server.requests) == 4


def test_markup_stays_text(tab, server):
    # On loopback, so that a slip would show as a request to the scripted server.
    markup = f"![a]({server.url}/a) <img src={server.url}/b onerror=alert(1)> [c]({server.url}/c) :red[d]"
    recipe = f"""\
format: 1
name: "{markup}"
prompt: {{instructions: "{markup}"}}
schema: {{type: object, "requird {markup}": 1}}
inputs: [{{input: "{markup}"}}]
"""
    start(tab, server, recipe=recipe)
    server.say(Say(f'{{"{markup}": "{markup}"}}', pause=0.1), Fail(400, markup))
    send(tab, "valid")
    write(tab, "Instructions", f"{markup}!")
    send(tab, "error")
    expect(tab.page.get_by_role("alert").filter(has_text=markup)).to_be_visible()
    button(tab, "Example inputs").click()
    expect(tab.page.get_by_role("menuitem")).to_contain_text("http")
    shown = "img[src*='/v1/'], a[href*='/v1/']"
    expect(tab.page.locator(shown)).to_have_count(0)
    tab.page.keyboard.press("Escape")
    open_recipe(tab, "grading")
    button(tab, "New or open").click()
    expect(tab.page.get_by_role("dialog")).to_contain_text("![a](")
    expect(tab.page.locator(shown)).to_have_count(0)
    assert {sent.path for sent in server.requests} == {"/v1/chat/completions"}


def test_a_narrow_window_stacks_the_replies_below_the_editors(tab):
    page = tab.open()
    send(tab, "valid", "repaired", "retried", "fallback")
    page.set_viewport_size({"width": 400, "height": 800})
    page.get_by_text("Value", exact=True).first.scroll_into_view_if_needed()
    recipe, model = page.locator(".st-key-pg-recipe").bounding_box(), button(tab, "Model:").bounding_box()
    assert recipe["y"] + recipe["height"] <= model["y"]
    assert cut_off(tab) == []


def test_a_number_out_of_range_reaches_the_server_with_the_click(tab, server):
    start(tab, server)
    tab.page.get_by_label("Temperature", exact=True).fill("3")
    send_in_vain(tab, "Temperature")
    assert server.requests == []


def test_a_recipe_saved_in_an_editor_appears_without_a_click(chromium, tmp_path):
    (tmp_path / "project").mkdir()
    (file := tmp_path / "project" / "score.yaml").write_text(SCORE)
    command = [sys.executable, "-m", "workbench.cli", "--no-browser", "--folder", str(file.parent), "--port"]
    with serve_app(tmp_path / "home", command=command) as app, watched_tab(chromium, app) as tab:
        tab.open()
        open_recipe(tab, "yaml")
        file.write_text(SCORE.replace("Score the text.", "From the editor."))
        expect(tab.editor("Instructions")).to_have_value("From the editor.")
