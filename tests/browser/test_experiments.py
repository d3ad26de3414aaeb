import json
import threading

from playwright.sync_api import expect

from tests.support.markup import Markup
from tests.support.pages import confirm, give_file, history, own_app, press, tab, table_row
from tests.support.playground import (
    button,
    download,
    enter,
    go_live,
    section,
    text,
    toggle_model,
    upload,
    write,
)
from tests.support.server import Fail

__all__ = ["history", "own_app", "tab"]

SEVEN = '{"score": 7}'


def design(tab, server, inputs, repeats=1):
    """On the `score` recipe, where variant B starts without the schema section."""
    tab.open()
    upload(tab)
    tab.go("Experiments")
    section(tab, "New experiment")
    go_live(tab, server.url)
    tab.page.get_by_role("radio", name="Typed").click()
    write(tab, "Typed inputs", "\n".join(inputs))
    enter(tab, "Repeats", repeats)


def sees_schema(request):
    return "score" in request["messages"][0]["content"].replace("Score the text.", "")


def test_it_opens_on_the_recordings_with_intervals_and_a_verdict(tab):
    tab.open("experiments")
    expect(text(tab, "Unedited replies of HuggingFaceTB")).to_be_visible()
    expect(text(tab, "over 20 inputs")).to_be_visible()
    expect(table_row(tab, "Valid as sent")).to_contain_text(["–", "–"])
    expect(table_row(tab, "Cost")).to_have_text(["price unknown"] * 2)


def test_a_real_difference_is_called_real_and_a_double_click_pays_once(tab, server, history):
    server.default = lambda request: SEVEN if sees_schema(request) else "No idea."
    lines = [json.dumps({"input": f"Text {n}.", "expected.score": 7 if n < 6 else 1}) for n in range(12)]
    design(tab, server, lines)
    expect(text(tab, "24 requests")).to_be_visible()
    expect(text(tab, "At most 48")).to_be_visible()
    button(tab, "Start").dblclick()
    expect(text(tab, "The difference is real")).to_be_visible()
    expect(table_row(tab, "Usable on the first try").locator("b")).to_have_text(["100%", "0%"])
    expect(table_row(tab, "Right").locator("b")).to_have_text(["50%", "0%"])
    expect(table_row(tab, "Tokens")).to_have_text(["15", "no usable value"])
    page = Markup(download(tab, "Export as HTML").decode())
    assert '"B: no schema" was usable on the first try less often than "A: baseline"' in page.text
    tab.page.reload()
    expect(text(tab, "The difference is real")).to_be_visible()
    assert (len(server.requests), len(history.experiments())) == (36, 1)

    press(tab, "Delete")
    confirm(tab, "Delete")
    assert (history.count(), history.experiments()) == (0, [])


def test_it_survives_a_reload_can_be_cancelled_and_resumes_only_what_is_left(tab, server, history):
    released = threading.Event()

    def reply(request):
        if "slow" in request["messages"][-1]["content"]:
            released.wait(60)
        return SEVEN

    server.default = reply
    design(tab, server, ["quick one", "quick two", "slow"])
    press(tab, "Start")
    expect(text(tab, "4 of 6 runs done")).to_be_visible()
    tab.go("History")
    tab.go("Experiments").reload()
    expect(text(tab, "4 of 6 runs done")).to_be_visible()
    button(tab, "Cancel").click()
    expect(text(tab, "Unfinished: 2 of 6 runs to go.")).to_be_visible()
    released.set()
    button(tab, "Resume").dblclick()
    expect(text(tab, "over 3 inputs")).to_be_visible()
    expect(button(tab, "Resume")).to_have_count(0)
    asked = [request["messages"][-1]["content"] for request in server.requests]
    assert (asked.count("quick one"), asked.count("slow"), history.count(finished=True)) == (2, 4, 6)


def test_waiting_for_the_endpoint_is_shown_as_waiting(tab, server):
    server.default = Fail(429, headers={"Retry-After": "9"})
    design(tab, server, ["one"])
    button(tab, "Start").click()
    expect(text(tab, "0 of 2 runs done, 2 waiting")).to_be_visible()
    button(tab, "Cancel").click()
    expect(text(tab, "No run has finished")).to_be_visible()


def test_variants_and_an_uploaded_table_reach_the_endpoint(tab, server):
    server.default = json.dumps({"score": 7})
    design(tab, server, [])
    expect(button(tab, "Start")).to_be_disabled()
    page = tab.page
    press(tab, "Add a variant")
    card = page.locator(".st-key-variant-C")
    for label, value in (("Temperature", "0.9"), ("Model name", "gpt-4o-mini")):
        card.get_by_label(label, exact=True).fill(value)
        page.keyboard.press("Enter")
        tab.settle()
    page.locator(".st-key-variant-B").get_by_role("button", name="Remove").click()
    page.get_by_role("radio", name="From a file").click()
    give_file(tab, "inputs.csv", "\ufeffINPUT;Note\r\n007;a\r\n\r\nNA;b\r\n")
    expect(text(tab, "2 variants × 2 inputs × 1 repeat")).to_be_visible()
    press(tab, "Start")
    expect(page.get_by_role("columnheader", name="C: gpt-4o-mini, temperature 0.9").first).to_be_visible()
    sent = {
        (each["model"], each.get("temperature"), each["messages"][-1]["content"]) for each in server.requests
    }
    assert sent == {
        (*model, cell) for model in (("scripted", None), ("gpt-4o-mini", 0.9)) for cell in ("007", "NA")
    }
    assert "C: gpt-4o-mini" in download(tab, "Export as HTML").decode()


def test_the_demo_is_labelled_and_gives_no_claim(tab):
    tab.open("experiments")
    section(tab, "New experiment")
    expect(text(tab, "The demo model plays scripted replies.")).to_be_visible()
    press(tab, "Start")
    expect(text(tab, "they say nothing about any prompt or model")).to_be_visible()
    expect(table_row(tab, "Valid as sent")).to_have_text(["25%"] * 2)
    expect(table_row(tab, "Model calls")).to_have_text(["scripted"] * 2)


def test_a_key_typed_for_one_provider_is_not_offered_to_a_variant_at_another(tab):
    page = tab.open("experiments")
    section(tab, "New experiment")
    page.locator(".st-key-variant-B").get_by_label("Model name", exact=True).fill("groq/other")
    toggle_model(tab)
    tab.choose("Provider", "openai")
    enter(tab, "API key", "not-a-real-key")
    enter(tab, "Model", "some-model")
    expect(page.get_by_role("alert")).to_contain_text("The key is for openai")
    expect(button(tab, "Start")).to_have_count(0)
