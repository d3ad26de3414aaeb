"""Whether typing in the prompt lags beside large outputs. Target: under 100 ms for a key.

    uv run python -m benchmarks.typing_lag

The replies are scripted. Words are typed with a pause after each, so that the page reruns in between.
"Key" is the time from a key press to the next frame. "Edit" is the time that the page takes to rerun.
"""

import json
import tempfile
from pathlib import Path
from statistics import median, quantiles

from playwright.sync_api import expect, sync_playwright

from tests.support.browser import Tab, find_chromium, serve_app, watched_tab
from tests.support.playground import add_lines, button, start, text
from tests.support.server import Server

INPUTS, ROWS, WORDS = 1000, 500, 12
WATCH = """() => {
  const isWatching = Boolean(window.timings);
  window.timings = {key: [], edit: []};
  if (isWatching) return;
  const app = document.querySelector('[data-test-script-state]');
  addEventListener('keydown', (event) => requestAnimationFrame(() =>
    setTimeout(() => timings.key.push(performance.now() - event.timeStamp))), true);
  let started = null;
  new MutationObserver(() => {
    if (app.dataset.testScriptState !== 'notRunning') return (started ??= performance.now());
    if (started !== null) timings.edit.push(performance.now() - started);
    started = null;
  }).observe(app, {attributeFilter: ['data-test-script-state']});
}"""


def send_and_type(tab: Tab, sign: str) -> tuple[float, float]:
    """In milliseconds: the 95th percentile for a key, and the median for an edit."""
    button(tab, "Send").click()
    expect(text(tab, sign)).to_be_visible(timeout=600_000)
    expect(button(tab, "Send")).to_be_enabled(timeout=600_000)
    tab.settle().evaluate(WATCH)
    for _ in range(WORDS):
        tab.editor("Instructions").press_sequentially(" word", delay=60)
        tab.page.wait_for_timeout(500)  # The next word is typed while the page reruns.
    timings = tab.settle().evaluate("timings")
    return quantiles(timings["key"], n=20)[-1], median(timings["edit"])


def main(home: Path) -> None:
    long_value = {"score": 7, "lines": [{"item": f"Item {n}", "price": n} for n in range(ROWS)]}
    with Server() as server, sync_playwright() as playwright, serve_app(home) as app:
        chromium = playwright.chromium.launch(executable_path=find_chromium())
        with watched_tab(chromium, app) as tab:
            start(tab, server)
            times = {"one short value": send_and_type(tab, "Valid as sent")}
            server.say(json.dumps(long_value))
            times[f"a value with {ROWS} rows"] = send_and_type(tab, "Since v1")
            add_lines(tab, [json.dumps({"input": f"Text {n}.", "expected.score": 7}) for n in range(INPUTS)])
            times[f"a grid of {INPUTS:,} inputs"] = send_and_type(tab, f"of {INPUTS:,} inputs")
    usual_key, usual_edit = times["one short value"]
    for name, (key, edit) in times.items():
        print(f"{name:<24} key {key:4.0f} ms ({key / usual_key:.1f} ×)", end="   ")
        print(f"edit {edit:5.0f} ms ({edit / usual_edit:.1f} ×)")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder))
