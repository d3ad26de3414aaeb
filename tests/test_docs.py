"""The manual's examples run, and its links lead somewhere."""

import json
import random
import re
import shutil
from pathlib import Path

import pandas
import pytest
import typer

import workbench
from tests.support import cli
from workbench import Recipe, evaluate, replay
from workbench.cli.app import app
from workbench.paths import home, shipped_samples
from workbench.pipeline.catalogue import OPT_INS, REPAIRS

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
# tests/traffic/test_integrations.py runs this page's examples, with replies that suit them.
TESTED_ELSEWHERE = "integrations.md"


def blocks(page, language):
    return re.findall(
        rf"^```{language}\n(.*?)^```$", page.read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE
    )


def page_name(page):
    return page.name


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if blocks(page, "python") and page.name != TESTED_ELSEWHERE],
    ids=page_name,
)
def test_the_python_examples_run(page, server, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    monkeypatch.setenv("OPENAI_API_KEY", "dummy")
    namespace = {"__name__": "example"}
    for block in blocks(page, "python"):
        exec(compile(block, page.name, "exec"), namespace)


def test_the_example_recipes_load():
    recipes = [
        block for page in PAGES for block in blocks(page, "yaml") if re.match(r"format: 1\nname:", block)
    ]
    assert recipes
    assert all(Recipe.from_yaml(recipe).pipeline() for recipe in recipes)


@pytest.mark.parametrize("page", PAGES, ids=page_name)
def test_links_lead_to_files_and_headings(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(encoding="utf-8"), flags=re.DOTALL)
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)(?:#([^)]*))?\)", prose):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in headings]


def text_of(name):
    return (ROOT / "docs" / name).read_text(encoding="utf-8")


def test_the_readme_lists_every_page():
    listed = re.findall(r"\]\(docs/([\w-]+\.md)\)", PAGES[0].read_text(encoding="utf-8"))
    assert set(listed) == {page.name for page in PAGES[1:]}


def test_every_public_name_and_command_is_listed():
    names = [*workbench.__all__, *(f"workbench {name}" for name in typer.main.get_command(app).commands)]
    assert [name for name in names if f"`{name}`" not in text_of("library.md")] == []


@pytest.mark.parametrize("page", PAGES, ids=page_name)
def test_the_commands_and_their_options_exist(page):
    commands = typer.main.get_command(app).commands
    text = page.read_text(encoding="utf-8").replace("\\\n", " ")
    for name, rest in re.findall(r"(?:^ *|`|\$ |uv run )workbench ([a-z]+)([^`\n]*)", text, re.MULTILINE):
        options = {option for parameter in commands[name].params for option in parameter.opts}
        assert set(re.findall(r"--[a-z-]+", rest)) <= options


def test_every_column_of_the_public_frames_is_described():
    result = replay(["{}"])
    report = evaluate(Recipe(), [{"id": 1, "expected": {"a": 1}}], replies=[{"id": 1, "text": "{}"}])
    frames = [("logs.md", result.frame()), ("logs.md", result.frame("mistakes"))]
    for name, frame in [*frames, ("evaluate.md", report.frame())]:
        rows = [row for row in text_of(name).splitlines() if row.startswith("| `frame(")]
        assert any(all(f"`{column}`" in row for column in frame.columns) for row in rows)


def test_the_policy_names_every_option():
    assert [name for name in [*REPAIRS, *OPT_INS] if f"`{name}`" not in text_of("repair.md")] == []


@pytest.fixture
def scripted_ollama(server, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    home().mkdir(parents=True, exist_ok=True)
    (home() / "endpoints.yaml").write_text(
        f"format: 1\nendpoints:\n- name: ollama\n  base_url: {server.url}\n"
    )


@pytest.mark.slow
@pytest.mark.usefixtures("scripted_ollama")
def test_the_readmes_steps_for_a_folder_run_as_written(server):
    documents = shipped_samples() / "invoices" / "documents"
    shutil.copytree(documents, "bills")
    shutil.copytree(documents, "new-bills", ignore=shutil.ignore_patterns("*.json"))
    server.default = (documents / "01-harbor-pine.json").read_text(encoding="utf-8")
    [steps] = [block for block in blocks(PAGES[0], "sh") if "workbench init bills" in block]
    *commands, _serve = (line.partition("#")[0].split()[1:] for line in steps.splitlines())
    for arguments in commands:
        ended = cli.workbench(*arguments)
        assert ended.status == 0, ended.err
    assert list(pandas.read_excel("values.xlsx")["value.number"]) == ["HP-2401"] * 20


@pytest.mark.usefixtures("scripted_ollama")
def test_the_readmes_four_steps_run_as_written(server, tmp_path):
    dice = random.Random(0)
    for name in ("tickets.csv", "new-tickets.csv"):
        rows = [blocks(PAGES[0], "csv")[0].splitlines()[0]]
        for topic, answers in [("charged", "billing,false"), ("locked", "accounts,true")] * 15:
            words = ("".join(dice.choices("abcdefghijkl", k=6)) for _ in range(5))
            rows.append(f"{topic} {' '.join(words)},{answers}")
        (tmp_path / name).write_text("\n".join(rows))

    def answer(request):
        is_billing = "charged" in request["messages"][-1]["content"]
        return json.dumps({"team": "billing" if is_billing else "accounts", "urgent": not is_billing})

    server.default = answer
    [steps] = [block for block in blocks(PAGES[0], "sh") if "workbench init tickets" in block]
    commands = [line.split()[1:] for line in steps.splitlines() if line.startswith("workbench ")]
    assert len(commands) == 4
    for arguments in commands:
        ended = cli.workbench(*arguments)
        assert ended.status == 0, ended.err
    assert "Passed" in ended.err
