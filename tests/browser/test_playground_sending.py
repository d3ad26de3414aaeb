"""Sending from the Playground: replies, streams, Stop, and never a request too many."""

import re
import sys
import time

import pytest
from playwright.sync_api import expect
from streamlit.proto.BackMsg_pb2 import BackMsg

from tests.support.browser import cut_off, serve_app, watched_tab
from tests.support.documents import docx, text_pdf
from tests.support.playground import (
    SCORE,
    add_column,
    add_lines,
    button,
    download,
    enter,
    grid_row,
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
        page.get_by_label("Temperature", exact=True),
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
        expect(text(tab, "The edit")).to_have_count(0)


def test_five_mixed_files_are_sent_and_an_edit_says_which_changed(tab, server):
    def reply(request):
        system, document = (message["content"] for message in request["messages"])
        return '{"score": 2}' if "harshly" in system and "poor" in document else '{"score": 7}'

    start(tab, server)
    server.default = reply
    files = {
        "a.pdf": text_pdf("A poor essay."),
        "b.docx": docx("A good essay."),
        "c.txt": b"A poor poem.",
        "d.html": b"<p>A good poem.</p>",
        "e.eml": b"Subject: Essay\n\nA good letter.",
    }
    uploads = [{"name": name, "mimeType": "text/plain", "buffer": data} for name, data in files.items()]
    tab.page.locator(".st-key-pg-drop input[type=file]").set_input_files(uploads)
    button(tab, "Send 5").click()
    expect(text(tab, "of 5 inputs")).to_be_visible()
    expect(button(tab, "Send 5")).to_be_enabled()
    tab.editor("Instructions").fill("Score the text harshly.")
    tab.page.keyboard.press("Control+Enter")
    expect(text(tab, "Since v1: 2 changed.")).to_be_visible()
    expect(grid_row(tab, "score: 7 → 2")).to_contain_text(["a.pdf", "c.txt"])
    expect(grid_row(tab, "same")).to_contain_text(["b.docx", "d.html", "e.eml"])
    assert len(server.requests) == 10

    button(tab, "Save").first.click()
    saved = download(tab, "Download as YAML").decode()
    assert ("Score the text harshly." in saved, "essay" in saved, "a.pdf" in saved) == (True, False, False)
    tab.page.keyboard.press("Escape")
    button(tab, "Code").click()
    tab.page.get_by_role("tab", name="The recipe").click()
    expect(tab.page.get_by_role("dialog")).to_contain_text("Score the text harshly.")


def test_a_rejection_and_its_retry_are_on_screen_before_the_run_ends(tab, server):
    start(tab, server, recipe=SCORE + "checks: [{name: high, expression: score > 8}]")
    add_lines(tab, ["One.", "Two."])
    server.default = lambda request: ENDLESS if request["messages"][2:] else '```json\n{"score": 3,}\n```'
    send(tab)
    grid_row(tab, "One.").get_by_role("button", name=re.compile("attempt 2: .*3")).click()
    expect(text(tab, "Attempt 2 of 2: writing")).to_be_visible()
    expect(text(tab, 'Attempt 1 was rejected: The check "high" failed')).to_be_visible()
    expect(tab.page.locator(".wb-streams pre")).to_contain_text(['"so far": "on on', '"score": 7'])
    told = tab.page.locator(".wb-stop", has_text="what the model was told").locator("pre")
    expect(told).to_have_text(server.requests[-1]["messages"][-1]["content"])
    tab.page.get_by_role("radio", name="syntax").check()
    shown = tab.page.locator(".wb-streams pre").first.text_content()
    expect(tab.page.locator(".wb-streams pre").first).not_to_have_text(shown)
    expect(tab.page.locator(".wb-diff del").filter(visible=True)).to_have_text(",")  # New text left it open.
    button(tab, "Stop").click()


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
    expect(text(tab, "Since v1: 1 changed.")).to_be_visible()
    expect(tab.page.locator(".wb-verdict").filter(has_text="quotes")).to_be_visible()
    text(tab, "The edit").click()
    expect(tab.page.locator(".pg-heading ins").filter(has_text="harshly")).to_be_visible()
    expect(text(tab, "temperature default → 0.7")).to_be_visible()
    expect(text(tab, "1 difference from v1")).to_be_visible()
    grid_row(tab, "score: 3").get_by_role("button").first.click()
    expect(outcomes(tab)).to_contain_text(["valid"])


def test_send_takes_an_edit_that_has_only_just_been_typed(tab, server):
    start(tab, server)
    write(tab, "Schema", "type: objct")
    expect(tab.page.get_by_role("alert")).to_be_visible()
    tab.editor("Schema").fill("type: object")
    send(tab, "valid")

    tab.editor("input").fill("By the keyboard.")
    server.say("{'score': 1}")
    tab.page.keyboard.press("Control+Enter")
    expect(outcomes(tab)).to_contain_text(["repaired"])
    expect(button(tab, "Send")).to_be_enabled()
    assert [sent["messages"][-1]["content"] for sent in server.requests] == ["Some text.", "By the keyboard."]


def test_replies_stream_survive_a_reload_and_a_change_of_page_and_stop(tab, server):
    start(tab, server, runs=3)
    toggle_model(tab)
    text(tab, "Limits").click()
    enter(tab, "At a time", 2)
    toggle_model(tab)
    server.default = ENDLESS
    send(tab)
    live = tab.page.locator(".wb-streams pre")
    expect(live).to_contain_text(['"so far": "on on', '"score": 7'])
    expect(button(tab, "Send")).to_be_disabled()

    tab.page.reload()
    expect(live.first).to_contain_text("on on on")
    tab.go("Inspect")
    tab.page.get_by_test_id("stTopNavLink").filter(has_text="Playground").first.click()
    button(tab, "Stop").click()
    expect(outcomes(tab)).to_contain_text(["cancelled", "cancelled"])
    expect(live).to_have_count(0)
    expect(text(tab, "Stopped:")).to_be_visible()
    expect(button(tab, "Send")).to_be_enabled()
    assert len(server.requests) == 2


def test_no_double_click_rerun_or_reload_sends_twice(tab, server):
    start(tab, server, recipe=SCORE + "summary: Scored {{ score }}.")
    for sent, pause in enumerate((0, 150, 400), 1):
        server.default = f'{{"score": {sent}}}'
        write(tab, "input", f"Text {sent}")
        button(tab, "Send").hover()
        for _ in range(2):
            tab.page.mouse.down()
            tab.page.mouse.up()
            tab.page.wait_for_timeout(pause)
        expect(text(tab, f"Scored {sent}.")).to_be_visible()
        expect(button(tab, "Send")).to_be_enabled()
        tab.settle()
    write(tab, "Instructions", "A rerun.")
    tab.page.reload()
    expect(outcomes(tab)).to_contain_text(["valid"])
    assert [sent["messages"][-1]["content"] for sent in server.requests] == ["Text 1", "Text 2", "Text 3"]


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
    add_column(tab, "__other__ :smile:")  # A model's name cannot hold HTML.
    add_lines(tab, [markup, "Another."])
    expect(grid_row(tab, "![a](")).to_be_visible()
    expect(grid_row(tab, "__other__ :smile:")).to_be_visible()
    shown = "img[src*='/v1/'], a[href*='/v1/']"
    expect(tab.page.locator(shown)).to_have_count(0)
    open_recipe(tab, "grading")
    button(tab, "New or open").click()
    expect(tab.page.get_by_role("dialog")).to_contain_text("![a](")
    expect(tab.page.locator(shown)).to_have_count(0)
    assert {sent.path for sent in server.requests} == {"/v1/chat/completions", "/v1/models"}


def test_a_narrow_window_stacks_the_replies_below_the_editors(tab):
    page = tab.open()
    send(tab, "valid", "repaired", "retried", "fallback")
    page.set_viewport_size({"width": 400, "height": 800})
    page.get_by_text("Value", exact=True).first.scroll_into_view_if_needed()
    recipe, model = page.locator(".st-key-pg-recipe").bounding_box(), button(tab, "Add inputs").bounding_box()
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


@pytest.mark.parametrize("milliseconds", [0, 30])
def test_a_timer_of_the_page_that_was_left_does_not_bring_it_back(tab, server, milliseconds):
    timers, late = [], []

    def relay(browser):
        app = browser.connect_to_server()

        def send_on(frame):
            app.send(frame)
            if (message := BackMsg.FromString(frame)).rerun_script.is_auto_rerun:
                timers.append(frame)
            elif late and message.HasField("rerun_script"):
                time.sleep(milliseconds / 1000)
                app.send(late.pop())

        browser.on_message(send_on)

    tab.page.route_web_socket(re.compile("_stcore/stream"), relay)
    start(tab, server)
    server.default = ENDLESS
    send(tab)
    expect(tab.page.locator(".wb-streams pre").first).to_contain_text("on on on")
    late.append(timers[-1])
    tab.go("Inspect")
    expect(tab.editor("Reply")).to_be_visible()
    tab.page.wait_for_timeout(500)
    assert (late, tab.page.title()) == ([], "Inspect · Workbench")
    tab.page.get_by_test_id("stTopNavLink").filter(has_text="Playground").first.click()
    button(tab, "Stop").click()
