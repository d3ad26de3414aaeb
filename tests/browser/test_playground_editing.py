"""Editing, opening and saving recipes on the Playground."""

import io
import json
import subprocess
import sys
from zipfile import ZipFile

from playwright.sync_api import expect

from tests.support.pages import dismiss
from tests.support.playground import (
    SCORE,
    button,
    download,
    enter,
    offer_file,
    open_recipe,
    section,
    send,
    send_in_vain,
    start,
    switch,
    text,
    upload,
    write,
)
from workbench.recipes.recipe import Recipe

TYPO = "type: object\nproperties:\n  score: {type: integr}"


def downloaded(tab):
    button(tab, "Save", exact=True).click()
    return Recipe.from_yaml(download(tab, "Download as YAML").decode())


def test_every_tab_edits_the_recipe(tab):
    tab.open()
    upload(tab)
    tab.page.get_by_text("In the prompt").nth(1).click()
    tab.settle()
    section(tab, "Examples")
    write(tab, "Examples", "- input: Good.\n  output: {score: 9}")
    switch(tab, "As worked examples in the system message")
    section(tab, "Sections")
    write(tab, "Quick reference", "Ten is best.")
    write(tab, "Prohibitions", "No prose.\n\nNo fences.\n")
    section(tab, "Rules")
    write(tab, "Rules", "- {action: clamp, path: $.score, maximum: 10, because: The scale ends.}")
    write(tab, "Checks", "- {expression: score != 5, message: Take a side.}")
    section(tab, "Repair")
    switch(tab, "fence")
    switch(tab, "Syntax repairs")
    switch(tab, "Comments")
    switch(tab, "Read 1,234 as a number")
    section(tab, "Retry")
    enter(tab, "Attempts, the first included", 4)
    tab.choose("A retry asks for", "Only the failing fields")
    write(tab, "Common fixes", "Whole numbers.")
    enter(tab, "Escalate to", "ollama/large")
    enter(tab, "Most requests in a run", 3)
    enter(tab, "Most tokens in a run", 900)
    section(tab, "Fallback")
    write(tab, "Fallback", "template: {score: 0}")
    switch(tab, "Also when the endpoint is down")
    section(tab, "Tools")
    write(tab, "Look-up tools", "- {name: scale, description: Words., table: {good: 8}}")
    write(tab, "Routes", "- {name: poem, keywords: [verse], reference: Rhyme counts.}")
    section(tab, "More")
    write(tab, "Summary", "Scored {{ score }}.")
    enter(tab, "Max tokens", 50)
    tab.page.reload()
    for name in ("Examples", "Repair", "Retry", "Fallback", "More", "Prompt"):  # Looking changes nothing.
        section(tab, name)

    assert downloaded(tab) == Recipe.from_yaml(SCORE).edit(
        {
            "prompt.off": ["schema"],
            "prompt.examples": [{"input": "Good.", "output": {"score": 9}}],
            "prompt.examples_as": "worked",
            "prompt.reference": "Ten is best.",
            "prompt.prohibitions": ["No prose.", "No fences."],
            "rules": [{"action": "clamp", "path": "$.score", "maximum": 10, "because": "The scale ends."}],
            "checks": [{"expression": "score != 5", "message": "Take a side."}],
            "repair": {"off": ["fence", "comments"], "allow": ["thousands_separators"]},
            "retry": {
                "attempts": 4,
                "mode": "fields",
                "common_fixes": ["Whole numbers."],
                "escalate_to": "ollama/large",
                "request_budget": 3,
                "token_budget": 900,
            },
            "fallback": {"template": {"score": 0}, "when_down": True},
            "tools": [{"name": "scale", "description": "Words.", "table": {"good": 8}}],
            "routes": [{"name": "poem", "keywords": ["verse"], "reference": "Rhyme counts."}],
            "summary": "Scored {{ score }}.",
            "model.max_tokens": 50,
        }
    )


def test_a_typo_names_its_line_blocks_send_and_is_never_lost(tab):
    tab.open()
    write(tab, "Schema", TYPO)
    expect(tab.page.get_by_role("alert")).to_contain_text("line 3", ignore_case=True)
    send_in_vain(tab, "a typo in Schema")
    section(tab, "Retry")
    expect(text(tab, "In Schema, on the tab Prompt")).to_be_visible()

    tab.go("Inspect")
    tab.go("Playground")
    expect(tab.editor("Schema")).to_have_value(TYPO)
    write(tab, "Instructions", "Mine.")
    write(tab, "input", "My input.")
    tab.page.reload()
    expect(tab.editor("Schema")).to_have_value(TYPO)

    open_recipe(tab, "trading")
    expect(tab.page.get_by_role("alert")).to_have_count(0)
    open_recipe(tab, "grading")  # The first of that name is the unsaved work.
    for label, value in {"Schema": TYPO, "Instructions": "Mine.", "input": "My input."}.items():
        expect(tab.editor(label)).to_have_value(value)
    button(tab, "New or open").click()
    expect(text(tab, "Start from")).to_be_visible()
    expect(text(tab, "Unsaved work").and_(tab.page.locator("b"))).to_have_count(0)


def test_lint_follows_the_edits_and_shows_the_strict_conversion(tab):
    tab.open()
    write(tab, "Schema", '{"type": "object", "properties": {"a": {"type": "string"}}, "required": ["a"]}')
    expect(text(tab, "Example 1 would be rejected")).to_be_visible()
    expect(text(tab, "The fallback cannot be used")).to_be_visible()
    tab.choose("Mode", "Strict schema")
    text(tab, "converted for strict mode").click()
    expect(tab.page.locator(".wb-diff .wb-new").filter(has_text="additionalProperties")).to_be_visible()


def test_from_an_empty_recipe_to_the_exact_request(tab, server):
    start(tab, server)
    open_recipe(tab, "Empty recipe")
    expect(text(tab, "Write the instructions and a schema")).to_be_visible()
    write(tab, "Instructions", "Answer in {{ language }}.")
    expect(text(tab, "Nothing fills {{ language }}")).to_be_visible()
    write(tab, "language", "한국어")
    write(tab, "input", "How good?")
    write(tab, "Schema", "class Answer(BaseModel):\n    score: int = Field(le=10)")
    section(tab, "Request")
    text(tab, "Exact body").click()
    shown = json.loads(tab.page.locator(".pg-whole details code").inner_text())
    send(tab, "valid")
    assert shown == server.requests[0]
    assert shown["messages"][0]["content"].startswith("Answer in 한국어.")
    assert "score: integer" in shown["messages"][0]["content"]

    section(tab, "Prompt")
    button(tab, "From an example").click()
    tab.editor("Example value").fill('{"tags": ["a"]}')
    button(tab, "Replace the schema").click()
    expect(tab.page.get_by_role("dialog")).to_have_count(0)
    assert downloaded(tab).json_schema["properties"] == {
        "tags": {"type": "array", "items": {"type": "string"}}
    }


def test_a_recipe_starts_from_a_chat_request_and_bad_files_are_refused(tab):
    tab.open()
    offer_file(tab, b"format: 1\nmodel:\n  mode: jsn\n")
    expect(tab.page.get_by_role("dialog").get_by_role("alert")).to_contain_text("line 3")
    tab.page.get_by_role("tab", name="From a chat request").click()
    messages = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Hello."}]
    tab.editor("Chat request").fill(json.dumps({"model": "m", "temperature": 0.9, "messages": messages}))
    button(tab, "Make a recipe").click()
    expect(tab.editor("Instructions")).to_have_value("Be brief.")
    expect(tab.editor("input")).to_have_value("Hello.")
    expect(tab.page.get_by_label("Temperature")).to_have_value("0.9")


def test_escape_closes_a_dialog_that_has_lost_the_focus(tab):
    page = tab.open()
    offer_file(tab, b"no recipe")
    expect(page.get_by_role("dialog").get_by_role("alert")).to_be_visible()
    # As a slow rerun does to the tab that was clicked before the file was dropped.
    page.get_by_role("tab", name="Upload").evaluate("(tab) => tab.removeAttribute('tabindex')")
    expect(page.locator(":focus")).to_have_count(0)
    page.keyboard.press("Escape")
    expect(page.get_by_role("dialog")).to_have_count(0)


def test_an_example_input_fills_the_fields(tab):
    tab.open()
    write(tab, "input", "Typed.")
    button(tab, "Example inputs").click()
    tab.page.get_by_role("menuitem", name="more taller").click()
    expect(tab.editor("input")).to_have_value("My brother is more taller than me.")


def test_a_typed_input_can_be_kept_as_an_example_once(tab):
    tab.open()
    upload(tab)
    expect(button(tab, "Keep this input")).to_have_count(0)
    write(tab, "input", "Typed.")
    button(tab, "Keep this input").click()
    expect(button(tab, "Keep this input")).to_have_count(0)
    assert list(downloaded(tab).inputs) == [{"input": "Some text."}, {"input": "Typed."}]


def test_a_fix_from_failures_leaves_the_input_and_the_pydantic_source_as_typed(tab, server):
    source = "class Answer(BaseModel):\n    score: int  # Out of ten."
    start(tab, server, recipe=SCORE.replace("name: score", "name: mended"), runs=3)
    write(tab, "Schema", source)
    write(tab, "input", "Typed.")
    server.default = '{"scores": 7}'
    send(tab, *["failed"] * 3)
    button(tab, "See what recurs").click()
    expect(tab.page).to_have_title("Failures · Workbench")
    tab.page.get_by_role("tab", name="Suggested fixes").click()
    fix = (
        tab.page.locator(".st-key-fix-0")
        .filter(has_text="scores")
        .get_by_role("button", name="Add to recipe")
    )
    fix.click()
    expect(fix).to_have_count(0)

    tab.go("Playground")
    expect(tab.editor("Schema")).to_have_value(source)
    expect(tab.editor("input")).to_have_value("Typed.")
    assert [rule.action for rule in downloaded(tab).rules] == ["rename"]


def test_a_section_that_the_inputs_route_replaces_says_so(tab):
    tab.open()
    upload(tab, SCORE + "routes: [{name: poem, keywords: [verse], instructions: Rhyme counts.}]")
    write(tab, "input", "A verse.")
    expect(text(tab, "the route “poem” replaces this")).to_be_visible()
    write(tab, "input", "Prose.")
    expect(text(tab, "replaces this")).to_have_count(0)


def test_a_saved_recipe_opens_in_another_tab_and_saving_over_it_loses_nothing(tab):
    tab.open()
    enter(tab, "Recipe name", "채점/v2")
    write(tab, "Instructions", "First.")
    button(tab, "Save", exact=True).click()
    button(tab, "Save to my folder").click()
    expect(tab.page.get_by_test_id("stToast")).to_contain_text("Saved")

    other = tab.another()
    other.open()
    open_recipe(other, "채점")
    expect(other.editor("Instructions")).to_have_value("First.")
    write(other, "Instructions", "Second.")
    button(other, "Save", exact=True).click()
    button(other, "Save to my folder").click()
    expect(other.page.get_by_test_id("stToast")).to_contain_text("Saved")
    assert Recipe.load(tab.app.home / "recipes" / "채점_v2.yaml").prompt.instructions == "Second."
    dismiss(other)
    open_recipe(other, "채점")
    expect(other.editor("Instructions")).to_have_value("First.")


def test_the_exported_program_sends_what_the_playground_sent(tab, server, tmp_path):
    start(tab, server)
    write(tab, "Instructions", "Edited here.")
    send(tab, "valid")
    button(tab, "Save", exact=True).click()
    ZipFile(io.BytesIO(download(tab, "Export with a Python program"))).extractall(tmp_path)
    command = [sys.executable, tmp_path / "run_score.py", "Some text.", "--base-url", server.url]
    result = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
    assert (result["outcome"], result["value"]) == ("valid", {"score": 7})
    assert server.requests[1] == server.requests[0]
