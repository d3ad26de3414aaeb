"""What every view of every page must do: fit a phone, and let Tab reach each control with visible focus."""

import pytest
from playwright.sync_api import expect

from tests.support.browser import cut_off
from tests.support.pages import history, own_app, tab
from tests.support.playground import section, send, switch, text
from tests.support.runs import GOOD, TOO_HIGH
from tests.support.runs import send as store_run

__all__ = ["history", "own_app", "tab"]

# Before each Tab press, notes how the focused control looks, to compare with its look once focus has left.
WATCH_FOCUS = """() => {
  const sheet = new CSSStyleSheet();
  sheet.replaceSync('* { transition: none !important }');
  document.adoptedStyleSheets = [sheet];
  const parent = (node) => node.parentElement ?? node.getRootNode().host;
  const look = (control) => {
    const nodes = [control];
    while (nodes.length < 5) nodes.push(parent(nodes.at(-1)));
    nodes.push(...(control.closest('label') ?? control).querySelectorAll('*'));
    return nodes.map((node) => getComputedStyle(node)).map((style) => [
      style.outlineStyle === 'none' ? '' : style.outline,
      style.boxShadow, style.borderColor, style.background,
    ]).join();
  };
  const name = (control) => control.ariaLabel || control.textContent.slice(0, 40) || control.outerHTML;
  const main = document.querySelector('[data-testid=stMain]');
  const seen = new Map();
  // In the capture phase, because a group of buttons moves the focus itself when it sees Tab.
  window.addEventListener('keydown', (event) => {
    const control = event.composedPath()[0];
    if (main.contains(event.target) && control !== main) seen.set(control, look(control));
  }, true);
  window.focusFaults = () => {
    document.activeElement.blur();
    // Tab stops once in each of these groups, and the arrow keys move within it.
    const groups = '[role=tablist], [role=radiogroup], [role=toolbar], .wb-rail, .wb-grid';
    const stop = (control) => control.closest(groups) ?? control;
    const reached = new Set([...seen.keys()].map(stop));
    const focusable = 'button, input, textarea, summary, [role=tab], [role=listbox]';
    const controls = [...main.querySelectorAll(focusable)]
      .filter((each) => each.checkVisibility({visibilityProperty: true}) && !each.disabled)
      .filter((each) => each.tabIndex >= 0 || each.closest(groups));
    return {
      stops: seen.size,
      unreached: controls.filter((each) => !reached.has(stop(each))).map(name),
      unmarked: [...seen].filter(([each, focused]) => look(each) === focused).map(([each]) => name(each)),
    };
  };
  main.tabIndex = 0;
  main.focus();
}"""
IS_IN_PAGE = "document.querySelector('[data-testid=stMain]').contains(document.activeElement)"


def check(tab, words):
    """`words` are near the end of the view, so they show that it has been drawn."""
    expect(text(tab, words)).to_be_visible()
    page = tab.settle()
    expect(page.get_by_test_id("stSkeleton")).to_have_count(0)  # Stands for a widget whose code is loading.
    page.mouse.move(0, 0)
    page.evaluate(WATCH_FOCUS)
    for _ in range(200):
        page.keyboard.press("Tab")
        if not page.evaluate(IS_IN_PAGE):
            break
    else:
        pytest.fail("Tab never leaves the page.")
    faults = page.evaluate("focusFaults()")
    assert faults.pop("stops") > 1
    assert faults == {"unreached": [], "unmarked": []}, words

    page.set_viewport_size({"width": 400, "height": 800})
    assert cut_off(tab) == [], words
    widths = page.locator(".wb > p, .wb-heading").evaluate_all("all => all.map(each => each.offsetWidth)")
    assert min(filter(None, widths)) >= 150, words
    page.set_viewport_size({"width": 1280, "height": 900})


def test_the_playground(tab):
    tab.open()
    send(tab, "valid", "repaired", "retried", "fallback")
    check(tab, "Valid as sent.")


def test_inspect(tab):
    tab.open("inspect")
    check(tab, "Each strategy on its own")


def test_experiments(tab):
    tab.open("experiments")
    check(tab, "use the arrow keys")
    for panel, words in (("Statistics", "what the model answered"), ("Recipes", "how it differs")):
        switch(tab, panel)
        check(tab, words)
    for view, words in (("Improve", "Teacher"), ("Calibrate", "Second model"), ("Versions", "not been run")):
        section(tab, view)
        check(tab, words)


def test_failures(tab):
    tab.open("failures")
    tab.choose("Replies from", "Example log")
    expect(text(tab, "with known mistakes mixed in")).to_be_visible()
    check(tab, "Which stage fixed what")
    for step, words in (
        ("2 · Suggested fixes", "Add to recipe"),
        ("3 · What if", "The recipe is unchanged"),
        ("4 · Export", "In the download"),
    ):
        section(tab, step)
        check(tab, words)


def test_history(tab, server, history):
    store_run(server, TOO_HIGH, GOOD, history=history)
    tab.open("history")
    check(tab, "as it was for this run")
