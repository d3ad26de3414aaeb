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

from playwright.sync_api import sync_playwright

from tests.support.browser import find_chromium, serve_app

WORKBENCH = [sys.executable, "-m", "workbench.cli"]
APP = [*WORKBENCH, "--no-browser", "--port"]

# Timed inside the page, from the paste until the trace holds the reply's marker.
PASTE = """async (area, [text, marker]) => {
  let stall = 0, last = performance.now();
  const started = last;
  area.value = text;
  area.dispatchEvent(new InputEvent("input", {inputType: "insertFromPaste"}));
  do {
    await new Promise(requestAnimationFrame);
    stall = Math.max(stall, performance.now() - last);
    last = performance.now();
  } while (!document.querySelector(".wb-panels")?.textContent.includes(marker));
  return [last - started, stall];
}"""


def broken_reply(size: int, marker: str, separator: str) -> str:
    item = "{'id': 7, 'ok': True, 'note': '밝고 튼튼해요, and light enough to carry all day'}," + separator
    return f"Here you go:\n```json\n['{marker}', {item * (size // len(item))}]\n```"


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


def time_pastes(page, url: str) -> None:
    page.goto(f"{url}/inspect")
    page.locator(".wb-rail").wait_for()
    area = page.get_by_role("textbox", name="Reply", exact=True)
    for name, size, separator, repeats in (
        ("10 KB", 10_000, "\n", 9),
        ("1 MB", 1_000_000, "\n", 3),
        ("1 MB on one line", 1_000_000, " ", 3),
    ):
        timings = []
        for repeat in range(repeats):
            page.wait_for_timeout(500)
            marker = f"{name} #{repeat}"
            timings.append(area.evaluate(PASTE, [broken_reply(size, marker, separator), marker]))
        shown, stall = map(median, zip(*timings, strict=True))
        print(f"{name}: trace after {shown:,.0f} ms; longest stall of the page {stall:,.0f} ms")


def main() -> None:
    time_repair_command()
    with sync_playwright() as playwright, tempfile.TemporaryDirectory() as home:
        browser = playwright.chromium.launch(executable_path=find_chromium())
        time_starts(browser, Path(home))
        with serve_app(Path(home), command=APP) as app:
            time_pastes(browser.new_page(), app.url)


if __name__ == "__main__":
    main()
