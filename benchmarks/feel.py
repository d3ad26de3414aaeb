"""How soon `workbench repair` ends, the first page is up, and Inspect shows the trace of a pasted reply.

Run from the checkout's root, with Chromium on PATH: python -m benchmarks.feel
"""

import subprocess
import sys
import tempfile
from contextlib import closing
from pathlib import Path
from statistics import median
from time import perf_counter
from uuid import uuid4

from playwright.sync_api import sync_playwright

from tests.support.browser import find_chromium, serve_app

WORKBENCH = [sys.executable, "-m", "workbench.cli"]
APP = [*WORKBENCH, "--no-browser", "--port"]

# Timed inside the page, from the paste until the frame is drawn in which the trace holds the reply's marker.
WATCH_PASTE = """(area, marker) => void (window.timing = (async () => {
  await new Promise((resume) => area.addEventListener("paste", resume, {once: true}));
  let stall = 0, last = performance.now();
  const started = last;
  const frame = async () => {
    await new Promise((resume) => requestAnimationFrame(() => setTimeout(resume)));
    stall = Math.max(stall, performance.now() - last);
    last = performance.now();
  };
  const state = document.querySelector("[data-test-script-state]").dataset;
  const isIdle = () => state.testScriptState === "notRunning";
  const isDone = marker
    ? () => document.querySelector(".wb-panels")?.textContent.includes(marker)
    : () => (area.hasRun ||= !isIdle()) && isIdle();
  area.hasRun = false;
  do await frame(); while (!isDone());
  const shown = last - started;
  while (!isIdle() || last - started < shown + 300) await frame();
  return [shown, stall];
})())"""


def broken_reply(size: int, marker: str, separator: str) -> str:
    """Each item needs three kinds of repair, and has the marker, so that no two pastes share a line."""
    note = "밝고 튼튼해요, and light enough to carry all day"
    item = f"{{'id': '{marker}', 'ok': True, 'note': '{note}'}},{separator}"
    return f"Here you go:\n```json\n[{item * (size // len(item))}]\n```"


def paste(page, label: str, text: str, marker: str | None = None) -> list[float]:
    """The milliseconds until the marker's trace or, with none, the redrawn page; and the longest stall."""
    area = page.get_by_role("textbox", name=label, exact=True)
    page.evaluate("(text) => navigator.clipboard.writeText(text)", text)
    area.press("ControlOrMeta+a")
    area.evaluate(WATCH_PASTE, marker)
    page.wait_for_timeout(500)
    page.keyboard.press("ControlOrMeta+v")
    return page.evaluate("timing")


def first_page(browser, command: list[str], home: Path) -> float:
    page = browser.new_page()
    page.wait_for_timeout(2000)  # The user's browser is open already.
    started = perf_counter()
    with serve_app(home, command=command) as app, closing(page):
        page.goto(app.url)
        page.get_by_role("textbox").first.wait_for()
        return perf_counter() - started


def time_starts(browser, home: Path) -> None:
    (script := home / "bare.py").write_text('import streamlit as st\nst.text_area("Text")\n')
    quiet = ["--server.address=127.0.0.1", "--server.headless=true", "--browser.gatherUsageStats=false"]
    commands = APP, [sys.executable, "-m", "streamlit", "run", str(script), *quiet, "--server.port"]
    rounds = [[first_page(browser, command, home) for command in commands] for _ in range(5)]
    ours, bare = map(median, zip(*rounds, strict=True))
    print(f"first page: {ours:.1f} s; {ours / bare:.1f} × a Streamlit app of one text box ({bare:.1f} s)")


def time_repair_command() -> None:
    def once() -> float:
        started = perf_counter()
        subprocess.run([*WORKBENCH, "repair"], input=b"Sure: {a: 1,}", capture_output=True, check=True)
        return perf_counter() - started

    print(f"workbench repair: {median(once() for _ in range(9)):.2f} s")


def report(name: str, timings: list[list[float]]) -> None:
    shown, stall = map(median, zip(*timings, strict=True))
    print(f"{name}: shown after {shown:,.0f} ms; longest stall of the page {stall:,.0f} ms", flush=True)


def time_inspect(page, url: str) -> None:
    page.goto(f"{url}/inspect")
    page.locator(".wb-rail").wait_for()
    for name, size, separator, repeats in (
        ("10 KB", 10_000, "\n", 9),
        ("1 MB", 1_000_000, "\n", 3),
        ("1 MB on one line", 1_000_000, " ", 3),
    ):
        markers = [uuid4().hex[:6] for _ in range(repeats)]
        timings = [paste(page, "Reply", broken_reply(size, each, separator), each) for each in markers]
        report(f"Inspect, {name}", timings)


def main() -> None:
    time_repair_command()
    with sync_playwright() as playwright, tempfile.TemporaryDirectory() as home:
        browser = playwright.chromium.launch(executable_path=find_chromium())
        time_starts(browser, Path(home))
        with serve_app(Path(home), command=APP) as app:
            time_inspect(browser.new_page(permissions=["clipboard-read", "clipboard-write"]), app.url)


if __name__ == "__main__":
    main()
