import re
import socket
import sys
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect

from tests.support.browser import serve_app, watched_tab
from tests.support.markup import HOSTILE
from tests.support.playground import offer_file

ROOT = Path(__file__).parents[2]
STREAMLIT = [sys.executable, "-m", "streamlit", "run", "--server.headless=true"]
# A page made of the shared components, to try them apart from any real page.
BENCH = f"""
import time
from pathlib import Path

import streamlit as st
from workbench.errors import InputError
from workbench.ui.components.editor import code_editor
from workbench.ui.components.messages import caption, guarded, message, plain
from workbench.ui.components.session import action, memory, tied
from workbench.ui.workspace.section import Binding

values = memory()
def bind(name, default):
    return Binding(name, values.get(name, default), lambda value: values.update({{name: value}}))

st.navigation([st.Page(lambda: None, title=name, url_path=name) for name in "ab"], position="top")
st.button("Replace", on_click=action(values.update, code="replaced"))
text = code_editor("Code", bind("code", "a: 1"), language="yaml")
if st.button("Send"):
    st.text(f"sent {{text}}")

with st.popover("Closed"):
    st.checkbox("Inside", **tied(bind("inside", True)))
st.button("Untick", on_click=action(values.update, inside=False))
st.session_state.reruns = st.session_state.get("reruns", 0) + st.button("Rerun")
st.text(f"inside is {{values.get('inside', True)}} after {{st.session_state.reruns}}")

kept = tied(bind("held", False))
def hold():
    Path("holding").touch()
    while Path("holding").exists():
        time.sleep(0.02)
    kept["on_change"]()
st.checkbox("Held", **kept | {{"on_change": hold}})
st.text(f"held is {{values.get('held', False)}}")

hostile = {HOSTILE!r}
message("info", hostile)
caption(hostile)
st.expander(plain(hostile))
with guarded():
    raise InputError(hostile)
"""


@pytest.fixture(scope="module")
def bench_app(tmp_path_factory):
    home = tmp_path_factory.mktemp("bench")
    (home / "bench.py").write_text(BENCH)
    (home / ".streamlit").mkdir()
    (home / ".streamlit/config.toml").write_text((ROOT / ".streamlit/config.toml").read_text())
    with serve_app(home, command=[*STREAMLIT, "bench.py", "--server.port"]) as app:
        yield app


@pytest.fixture
def bench(chromium, bench_app):
    with watched_tab(chromium, bench_app) as tab:
        tab.open()
        yield tab


def test_every_page_opens_and_the_playground_is_first(tab):
    page = tab.open()
    expect(page).to_have_title("Playground · Workbench")
    for title in ("Inspect", "Experiments", "Review", "Failures", "History"):
        tab.go(title)
    expect(page.get_by_text("Deploy")).to_have_count(0)


def test_streamlit_run_is_as_private_from_any_folder(chromium, tmp_path):
    with serve_app(tmp_path, command=[*STREAMLIT, str(ROOT / "app.py"), "--server.port"]) as app:
        # A server on every interface would hold this port on every loopback address too.
        if sys.platform == "linux":
            socket.create_server(("127.0.0.2", urlsplit(app.url).port)).close()
        with watched_tab(chromium, app) as tab:
            expect(tab.open("inspect").locator(".wb-verdict")).to_be_visible()


def test_edits_survive_an_instant_change_of_page_and_a_reload(tab):
    page = tab.open("inspect")
    tab.editor("Reply").fill("[1, 2,]")
    tab.go("History")
    page.reload()
    tab.go("Inspect")
    expect(tab.editor("Reply")).to_have_value("[1, 2,]")


def test_a_reload_straight_after_typing_keeps_the_last_keystrokes(tab):
    page = tab.open("inspect")
    tab.editor("Reply").fill("[1, 2]")
    page.reload()
    expect(tab.editor("Reply")).to_have_value("[1, 2]")
    expect(page.locator(".wb-verdict")).to_contain_text("Valid as sent")


def test_a_copied_url_starts_alike_and_then_goes_its_own_way(tab):
    tab.open("inspect")
    tab.editor("Reply").fill("[1]")
    expect(tab.page.locator(".wb-verdict")).to_contain_text("Valid as sent")
    other = tab.another()
    other.page.goto(tab.page.url)
    expect(other.editor("Reply")).to_have_value("[1]")
    other.editor("Reply").fill("Sorry.")
    expect(other.page.locator(".wb-code").first).to_have_text("Sorry.")
    for each, text in ((tab, "[1]"), (other, "Sorry.")):
        each.page.reload()
        expect(each.editor("Reply")).to_have_value(text)


def test_back_returns_to_the_page_before(tab):
    page = tab.open("inspect")
    tab.go("History")
    page.wait_for_url("**/history?tab=*")
    page.go_back()
    expect(page).to_have_title("Inspect · Workbench")


def test_a_click_straight_after_typing_sees_the_last_keystroke(bench):
    for text in ("r", "second c"):
        bench.editor("Code").clear()
        bench.editor("Code").press_sequentially(text)
        bench.page.get_by_role("button", name="Send").click()
        expect(bench.page.get_by_text(f"sent {text}", exact=True)).to_be_visible()


def test_the_editor_colours_and_takes_the_same_update_twice(bench):
    expect(bench.page.locator("pre .key")).to_have_text("a")
    for _ in range(2):
        bench.editor("Code").fill("typed")
        bench.page.get_by_role("button", name="Replace").click()
        expect(bench.editor("Code")).to_have_value("replaced")


def rerun(bench, times):
    for number in times:
        bench.page.get_by_role("button", name="Rerun").click()
        expect(bench.page.get_by_text(f"after {number}")).to_be_visible()
        bench.settle()


@pytest.mark.parametrize("was_opened", [False, True], ids=["never-opened", "opened-before"])
def test_a_widget_in_a_closed_popover_neither_misses_nor_undoes_a_new_value(bench, was_opened):
    page, box = bench.page, bench.page.get_by_role("checkbox", name="Inside")
    if was_opened:
        page.get_by_role("button", name="Closed").click()
        expect(box).to_be_checked()
        page.keyboard.press("Escape")
        expect(box).to_have_count(0)
    page.get_by_role("button", name="Untick").click()
    expect(page.get_by_text("inside is False")).to_be_visible()
    rerun(bench, (1, 2))
    page.get_by_role("button", name="Closed").click()
    expect(box).not_to_be_checked()
    page.keyboard.press("Escape")
    rerun(bench, (3,))
    expect(page.get_by_text("inside is False after 3")).to_be_visible()


def test_a_change_is_kept_when_the_next_click_overtakes_its_callback(bench):
    holding = bench.app.home / "holding"
    bench.page.get_by_text("Held", exact=True).click()
    for _ in range(1000):
        if holding.exists():
            break
        bench.page.wait_for_timeout(20)
    bench.page.get_by_role("button", name="Rerun").click()
    bench.page.wait_for_timeout(500)  # For that click to reach the server. Too short a wait only passes.
    holding.unlink()
    expect(bench.page.get_by_text("held is True")).to_be_visible()


def test_messages_labels_and_errors_stay_text(bench):
    main = bench.page.get_by_test_id("stMain")
    expect(main.get_by_role("alert")).to_contain_text(HOSTILE)
    assert main.inner_text().replace("\u2060", "").count(HOSTILE) == 4
    expect(main.locator("img, a")).to_have_count(0)


def test_escape_closes_a_dialog_that_has_lost_the_focus(tab):
    page = tab.open()
    offer_file(tab, b"no recipe")
    expect(page.get_by_role("dialog").get_by_role("alert")).to_be_visible()
    # As a slow rerun does to the tab that was clicked before the file was dropped.
    page.get_by_role("tab", name="Upload").evaluate("(tab) => tab.removeAttribute('tabindex')")
    expect(page.locator(":focus")).to_have_count(0)
    page.keyboard.press("Escape")
    expect(page.get_by_role("dialog")).to_have_count(0)


def test_every_private_selector_still_matches_streamlits_markup(tab):
    css = (ROOT / "workbench/ui/components/streamlit.css").read_text()
    unmatched = set(re.findall(r"^ *([.\[].*?) \{", css, re.MULTILINE))
    assert len(unmatched) > 5

    def look(*widgets):
        for widget in widgets:  # Streamlit loads the code of each kind of widget when it is first drawn.
            tab.page.locator(widget).first.wait_for()
        page = tab.settle()
        unmatched.difference_update([each for each in unmatched if page.locator(each).count()])

    tab.open()
    look(".st-key-pg-groups .pg-set", ".st-key-pg-drop button", ".st-key-pg-toolbar input", "textarea")
    tab.page.get_by_role("button", name="Send").click()
    look(".st-key-pg-actions button:has-text('Review')")
    tab.go("Failures")
    look(".js-plotly-plot")
    tab.go("Experiments")
    look("[class*=st-key-grid-filter] button", "[data-testid=stSelectbox] input")
    tab.go("Playground")
    tab.editor("Schema").fill("{")
    tab.page.keyboard.press("Control+Enter")
    for selector in [each for each in unmatched if "Toast" in each]:  # It does not stay for long.
        tab.page.locator(selector).first.wait_for(state="attached")
        unmatched.remove(selector)
    assert unmatched == set()
