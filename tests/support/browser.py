"""Fixtures that drive the real app in Chromium.

`app` is one server for the whole test session, with a home of its own (`app.url`, `app.home`).
`tab` is a fresh browser tab; `tab.open("inspect")` goes to a page. A test fails if one of its tabs asks for
anything beyond loopback, raises in JavaScript, or shows a Streamlit exception or deprecation box.
"""

import os
import re
import shutil
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from urllib.request import urlopen

import pytest
from playwright.sync_api import Page, expect, sync_playwright
from playwright.sync_api import TimeoutError as PlaywrightTimeoutError

LAUNCH = "import sys; from workbench.ui.launch import launch; launch(int(sys.argv[1]), False)"
# Most tests start on `grading`, whose script has every outcome.
ON_GRADING = f"from workbench.ui.workspace import workspace; workspace.FIRST_RECIPE = 'grading'; {LAUNCH}"
OUTSIDE = re.compile(r"^https?://(?!(127\.0\.0\.1|localhost)(:\d+)?/)")
# Runs in each page, so that a box counts even if a later rerun takes it away.
WATCH = """
new MutationObserver(() => {
  const warnings = /deprecat|will be removed|BidiComponent Error/i;
  const boxes = '[data-testid=stException], [data-testid=stAlert], [role=alert]';
  for (const box of document.querySelectorAll(boxes)) {
    const isFault = box.dataset.testid === 'stException' || warnings.test(box.textContent);
    if (isFault && !box.reported) box.reported = reportFault(box.textContent);
  }
}).observe(document, {childList: true, subtree: true});
"""

PATIENCE = 60_000  # Milliseconds. Only a failing test waits this long, or one on a very busy machine.
expect.set_options(timeout=PATIENCE)
_TRIES = (PATIENCE // 4, PATIENCE // 2, PATIENCE)  # For a gesture that a moving page can swallow.


@dataclass(frozen=True)
class App:
    url: str
    home: Path


@dataclass(frozen=True)
class Tab:
    page: Page
    app: App

    def open(self, name=""):
        """Load a page afresh, as a new session. The Playground has the empty name."""
        self.page.goto(f"{self.app.url}/{name}")
        return self.settle()

    def go(self, title):
        """Change page through the navigation bar, keeping the session."""
        self.page.get_by_test_id("stTopNavLink").filter(has_text=title).first.click()
        expect(self.page).to_have_title(f"{title} · Workbench")
        return self.settle()

    def settle(self):
        """Wait until the script has run to its end, and return the Playwright page."""
        # In a narrow window, the links are in a sidebar that starts closed.
        self.page.get_by_test_id(re.compile("st(Top|Sidebar)NavLink$")).first.wait_for(state="attached")
        self.page.wait_for_timeout(100)
        expect(self.page.get_by_test_id("stApp")).to_have_attribute("data-test-script-state", "notRunning")
        return self.page

    def editor(self, label):
        """The textarea of a code editor: `.fill(text)` it, or expect its value."""
        return self.page.get_by_role("textbox", name=label, exact=True)

    def choose(self, label, option):
        """Pick an option of a select box."""
        box = self.page.get_by_role("combobox", name=label)
        for patience in _TRIES:  # The list closes if the page scrolls, as it does while a group opens.
            box.click()
            box.fill(option)
            with suppress(PlaywrightTimeoutError):
                return self.page.get_by_role("option", name=option).first.click(timeout=patience)
            self.page.keyboard.press("Escape")
        pytest.fail(f"{label} does not offer {option!r}.")

    def click_mark(self, mark, *, until, state="visible"):
        """Click a point or a bar of a chart. Plotly ignores the pointer while it draws."""
        for patience in _TRIES:
            mark.hover(force=True)
            self.page.wait_for_timeout(200)
            mark.click(force=True)
            with suppress(PlaywrightTimeoutError):
                return until.wait_for(state=state, timeout=patience)
            self.page.mouse.move(0, 0)
        pytest.fail("A click on the chart did nothing.")

    def another(self):
        """A second tab of the same browser."""
        return Tab(self.page.context.new_page(), self.app)


def cut_off(tab):
    """The controls that reach past the side of the window. The grid scrolls sideways within its frame."""
    return (
        tab.settle()
        .locator("[data-testid=stMain] :is(button:not([role=tab]), input, textarea)")
        .evaluate_all(
            """(controls) => controls
            .filter((each) => !each.closest('.wb-grid'))
            .filter((each) => each.checkVisibility() && each.getBoundingClientRect().right > innerWidth + 1)
            .map((each) => each.ariaLabel || each.textContent || each.outerHTML)"""
        )
    )


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


@contextmanager
def serve_app(home, *, command=None, env=None, port=None):
    """Run the app with this home. `command` is a list to which the port is appended."""
    home.mkdir(parents=True, exist_ok=True)
    port, log = port or free_port(), home / "server.log"
    clean = {
        k: v for k, v in os.environ.items() if not k.endswith("_API_KEY") and not k.startswith("OPENAI_")
    }
    with log.open("wb") as output:
        process = subprocess.Popen(
            [*(command or [sys.executable, "-c", ON_GRADING]), str(port)],
            env=clean | {"WORKBENCH_HOME": str(home)} | (env or {}),
            cwd=home,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
        )
    try:
        deadline = time.monotonic() + 90
        while True:
            # Not just a connection: the launcher holds the port for a moment to see that it is free.
            with suppress(OSError), urlopen(f"http://127.0.0.1:{port}/_stcore/health", timeout=5):
                break
            if process.poll() is not None or time.monotonic() > deadline:
                pytest.fail(f"The app did not start:\n{log.read_text()}")
            time.sleep(0.05)
        yield App(f"http://127.0.0.1:{port}", home)
    finally:
        process.kill()
        process.wait()


@contextmanager
def watched_tab(chromium, app, **options):
    """A tab in a browser context of its own. `options` are Playwright's, such as `color_scheme="dark"`."""
    faults = []
    defaults = {
        "viewport": {"width": 1280, "height": 900},
        "permissions": ["clipboard-read", "clipboard-write"],
    }
    context = chromium.new_context(**defaults | options)
    context.set_default_timeout(PATIENCE)

    def refuse(route):
        faults.append(f"Request beyond loopback: {route.request.url}")
        route.abort()

    context.route(OUTSIDE, refuse)
    context.on("weberror", lambda error: faults.append(f"JavaScript error: {error.error}"))
    context.expose_function("reportFault", lambda text: faults.append(f"On the page: {text}"))
    context.add_init_script(WATCH)
    try:
        yield Tab(context.new_page(), app)
    finally:
        context.close()
        assert not faults, "\n".join(faults)


def find_chromium():
    names = ("chromium", "chromium-browser", "google-chrome", "chrome")
    return next(filter(None, map(shutil.which, names)), None)


# Not for the whole session: while Playwright runs, its event loop stops other tests from starting theirs.
@pytest.fixture(scope="module")
def chromium():
    if (path := find_chromium()) is None:
        pytest.skip("Chromium is not on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)


@pytest.fixture(scope="session")
def app(tmp_path_factory):
    with serve_app(tmp_path_factory.mktemp("app")) as running:
        yield running


@pytest.fixture
def tab(chromium, app):
    with watched_tab(chromium, app) as opened:
        yield opened
