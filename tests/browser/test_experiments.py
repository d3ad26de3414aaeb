import json
import threading
from functools import partial

from playwright.sync_api import expect

from tests.support.markup import Markup
from tests.support.pages import confirm, history, own_app, press, tab, table_row
from tests.support.playground import (
    add_column,
    add_lines,
    button,
    download,
    enter,
    go_live,
    start,
    switch,
    text,
    upload,
)

__all__ = ["history", "own_app", "tab"]

SEVEN = '{"score": 7}'


def design(tab, server, inputs):
    """On the `score` recipe, with a second column for the model `weak`."""
    tab.open()
    upload(tab)
    go_live(tab, server.url)
    add_lines(tab, inputs)
    add_column(tab, "weak")


def test_a_real_difference_is_called_real_and_a_double_click_pays_once(tab, server, history):
    server.default = lambda request: "No idea." if request["model"] == "weak" else SEVEN
    lines = [json.dumps({"input": f"Text {n}.", "expected.score": 7 if n < 6 else 1}) for n in range(12)]
    design(tab, server, lines)
    button(tab, "Send 12").dblclick()
    expect(text(tab, "With weak: 6 broke, 6 changed.")).to_be_visible()
    tab.go("Experiments")
    expect(text(tab, "was right less often")).to_be_visible()
    tab.choose("Compare on", "Valid without a retry")
    expect(text(tab, "was valid without a retry less often")).to_be_visible()
    expect(text(tab, "The difference is real")).to_be_visible()
    switch(tab, "Statistics")
    expect(table_row(tab, "Valid without a retry").locator("b")).to_have_text(["100.0%", "0.0%"])
    expect(table_row(tab, "Every field right").locator("b")).to_have_text(["50.0%", "0.0%"])
    expect(table_row(tab, "Tokens")).to_have_text(["15", "no valid value"])
    page = Markup(download(tab, "Export as HTML").decode())
    assert '"v2: weak" was valid without a retry less often than "v1"' in page.text
    tab.page.reload()
    expect(text(tab, "The difference is real")).to_be_visible()
    assert (len(server.completions), len(history.experiments())) == (36, 1)

    press(tab, "Delete")
    confirm(tab, "Delete")
    assert (history.count(), history.experiments()) == (0, [])


def test_a_listed_model_is_chosen_and_another_is_typed(tab, server):
    server.models = ["scripted", "big"]
    start(tab, server)
    add_lines(tab, ["one", "two"])
    for name, choose in (("big", tab.choose), ("unlisted", partial(enter, tab))):
        button(tab, "Compare").click()
        choose("Other model", name)
        button(tab, "Add", exact=True).click()
        expect(tab.page.get_by_role("dialog")).to_have_count(0)
        expect(tab.settle().get_by_role("region", name="Grid")).to_contain_text(name)


def test_it_survives_a_reload_can_be_cancelled_and_resumes_only_what_is_left(tab, server, history):
    released = threading.Event()

    def reply(request):
        if "slow" in request["messages"][-1]["content"]:
            released.wait(60)
        return SEVEN

    server.default = reply
    design(tab, server, ["quick one", "quick two", "slow"])
    button(tab, "Send 3").click()
    expect(text(tab, "4 of 6 runs done")).to_be_visible()
    tab.go("History")
    tab.go("Experiments").reload()
    expect(text(tab, "4 of 6 runs done")).to_be_visible()
    button(tab, "Stop").click()
    expect(text(tab, "Unfinished: 2 of 6 runs to go.")).to_be_visible()
    released.set()
    button(tab, "Resume").dblclick()
    expect(text(tab, "over 3 inputs")).to_be_visible()
    expect(button(tab, "Resume")).to_have_count(0)
    asked = [request["messages"][-1]["content"] for request in server.completions]
    assert (asked.count("quick one"), asked.count("slow"), history.count(finished=True)) == (2, 4, 6)
