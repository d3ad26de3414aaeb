"""Code written against a release still runs: its manual, its notebooks and a program it exported."""

import ast
import asyncio
import json
import logging
import subprocess
import sys
from pathlib import Path

import pytest

FIXTURES = Path(__file__).with_name("fixtures")
SLOW_PAGES = {"integrations", "logs", "optimize"}


def compiled(path):
    source = path.read_text(encoding="utf-8")
    return compile(source, path.name, "exec", flags=ast.PyCF_ALLOW_TOP_LEVEL_AWAIT)


@pytest.mark.parametrize(
    "path",
    [
        pytest.param(
            path,
            id=path.relative_to(FIXTURES).as_posix(),
            marks=[pytest.mark.slow] if path.stem in SLOW_PAGES else [],
        )
        for path in sorted(FIXTURES.glob("**/manual/*.py"))
    ],
)
def test_the_examples_of_a_manual_page_run(path, server, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    monkeypatch.setenv("OPENAI_API_KEY", "dummy")
    if path.stem == "integrations":
        server.default = "Sure! {'category': 'Billing', 'urgent': 'true',}"
    exec(compiled(path), {"__name__": "example"})
    if path.stem == "integrations":
        assert len(server.requests) == 4  # One for each call: every reply was repaired, and none retried.


@pytest.fixture
def restore_settings(caplog):
    """The notebooks change global settings, which other tests must not inherit."""
    import pandas
    import plotly.io

    renderer = plotly.io.renderers.default
    with (
        pandas.option_context("display.max_colwidth", pandas.options.display.max_colwidth),
        caplog.at_level(logging.WARNING, "workbench"),
    ):
        yield
    plotly.io.renderers.default = renderer


@pytest.mark.slow
@pytest.mark.usefixtures("restore_settings")
@pytest.mark.parametrize("path", sorted(FIXTURES.glob("notebooks/*.py")), ids=lambda path: path.stem)
def test_the_code_of_a_notebook_runs(path, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    # Code with a top-level `await` evaluates to a coroutine.
    if coroutine := eval(compiled(path), {"__name__": "notebook", "display": print}):
        asyncio.run(coroutine)


def python(*arguments):
    done = subprocess.run([sys.executable, *arguments], capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.mark.slow
@pytest.mark.usefixtures("released")
def test_the_exported_program_runs(server):
    server.say("No idea.", "{'subject': 'Outage', 'priority': 'High'}")
    printed = python("export/run_ticket.py", "It is down.", "--model", "scripted", "--base-url", server.url)
    value = {"title": "Outage", "priority": "high"}
    assert json.loads(printed) == {"outcome": "retried", "value": value, "requests": 2}


@pytest.mark.slow
@pytest.mark.usefixtures("released")
def test_the_exported_tests_pass():
    assert "7 passed" in python("-m", "pytest", "-q", "--color=no", "export")


@pytest.mark.slow
@pytest.mark.usefixtures("second_release")
def test_the_second_releases_export_runs(server):
    server.say("{town: 'Ely'}")
    printed = python("export/run_trip.py", "Off to Ely.", "--model", "scripted", "--base-url", server.url)
    assert json.loads(printed) == {"outcome": "repaired", "value": {"city": "Ely"}, "requests": 1}
    assert "2 passed" in python("-m", "pytest", "-q", "--color=no", "export")
