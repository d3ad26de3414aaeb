"""How soon the app's first page is up, and how soon Inspect shows the trace of a pasted reply.

Run from the checkout's root, with Chromium on PATH: python -m benchmarks.inspect_page
"""

import sys
import tempfile
from pathlib import Path
from statistics import median
from time import perf_counter

from playwright.sync_api import sync_playwright

from tests.support.browser import find_chromium, serve_app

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


def main() -> None:
    with sync_playwright() as playwright, tempfile.TemporaryDirectory() as home:
        page = playwright.chromium.launch(executable_path=find_chromium()).new_page()
        started = perf_counter()
        with serve_app(
            Path(home), command=[sys.executable, "-m", "workbench.cli", "--no-browser", "--port"]
        ) as app:
            page.goto(app.url)
            page.get_by_role("textbox").first.wait_for()
            print(f"first page: {perf_counter() - started:.1f} s after the command")
            page.goto(f"{app.url}/inspect")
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


if __name__ == "__main__":
    main()
