"""The manual's examples run, and its links lead somewhere."""

import re
from pathlib import Path

import pytest

from workbench import Recipe
from workbench.pipeline.options import OPT_INS, REPAIRS

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
# tests/analysis/test_integrations.py runs this page's examples, with replies that suit them.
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


def test_the_policy_names_every_option():
    policy = (ROOT / "docs" / "repair.md").read_text(encoding="utf-8")
    assert [name for name in [*REPAIRS, *OPT_INS] if f"`{name}`" not in policy] == []
