"""Editing, opening and saving recipes in the Playground, without a browser."""

import json

from tests.support.playground_page import SCORE, downloaded, open_recipe, refusal, send, start, upload
from workbench.recipes.recipe import Recipe

TYPO = "type: object\nproperties:\n  score: {type: integr}"


def test_every_group_edits_the_recipe(open_tab):
    tab = upload(open_tab())
    tab.open("Examples").set("Schema", False).write("Examples", "- input: Good.\n  output: {score: 9}")
    tab.set("How examples are shown", "In the system prompt")
    tab.write("Quick reference", "Ten is best.")
    tab.write("Prohibitions", "No prose.\n\nNo fences.\n")
    tab.open("Repair and checks").write(
        "Rules", "- {action: clamp, path: $.score, maximum: 10, because: The scale ends.}"
    )
    tab.write("Checks", "- {expression: score != 5, message: Take a side.}")
    tab.open("Stages").set("fence:", False).open("Syntax repairs").set("Comments", False)
    tab.set("Read 1,234 as a number", True)
    tab.open("Retries").set("Attempts, the first included", 4).set(
        "A retry asks for", "Only the failing fields"
    )
    tab.write("Common fixes", "Whole numbers.").set("Escalate to", "ollama/large")
    tab.set("Most requests in a run", 3).set("Most tokens in a run", 900)
    tab.write("Fallback", "template: {score: 0}").set("Also when the endpoint is down", True)
    tab.write("Look-up tools", "- {name: scale, description: Words., table: {good: 8}}")
    tab.write("Routes", "- {name: poem, keywords: [verse], reference: Rhyme counts.}")
    tab.open("Scoring").write("Summary", "Scored {{ score }}.")
    tab.open("Model and request").set("Max tokens", 50)
    tab.reload()
    for name in (
        "Examples",
        "Repair and checks",
        "Retries",
        "Model and request",
        "Scoring",
    ):  # Looking changes nothing.
        tab.open(name)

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


def test_each_heading_says_what_is_set_and_a_closed_group_is_not_drawn(open_tab):
    tab = upload(open_tab())
    for unset in ("no examples", "no rules, no checks", "2 attempts, no fallback", "Plain text"):
        assert unset in tab.text
    assert not tab.widgets("Attempts") + tab.widgets("Max tokens")
    tab.open("Retries").set("Attempts", 1).write("Fallback", "template: {score: 0}")
    assert "1 attempt, a fallback value" in tab.open("Retries", False).text
    assert not tab.widgets("Attempts")
    tab.open("Examples").set("Instructions", False).open("Examples", False)
    assert "no examples, 1 section left out" in tab.text
    assert "Instructions left out of the prompt" in tab.text


def test_an_error_in_a_closed_group_is_marked_and_its_text_is_kept(open_tab):
    tab = upload(open_tab()).open("Retries").write("Fallback", "template: [").open("Retries", False)
    assert "has an error 2 attempts" in tab.text
    assert "Fallback, under “Retries and fallback”" in refusal(tab)
    assert tab.open("Retries").editor("Fallback") == "template: ["


def test_an_error_names_its_line_blocks_send_and_its_text_is_never_lost(open_tab):
    tab = open_tab().write("Schema", TYPO)
    assert "line 3" in tab.alerts[0].lower()
    assert "an error in Schema" in refusal(tab)
    assert "In Schema. Fix it" in tab.text

    assert tab.go("inspect").go("").editor("Schema") == TYPO
    assert tab.write("Instructions", "Mine.").write("input", "My input.").reload().editor("Schema") == TYPO

    assert open_recipe(tab, "trading").alerts == []
    open_recipe(tab, "grading")  # The first of that name is the unsaved work.
    assert [tab.editor(label) for label in ("Schema", "Instructions", "input")] == [
        TYPO,
        "Mine.",
        "My input.",
    ]
    assert "Start from" in tab.click("New or open").text
    assert "Unsaved work" not in tab.text


def test_lint_follows_the_edits_and_shows_the_strict_conversion(open_tab):
    tab = open_tab()
    tab.write("Schema", '{"type": "object", "properties": {"a": {"type": "string"}}, "required": ["a"]}')
    assert "prompt.examples[0], line 2: This example would be rejected" in tab.text
    assert "The fallback cannot be used" in tab.text
    assert "converted for strict mode" in tab.open("Model and request").set("Mode", "Strict schema").text
    assert "additionalProperties" in tab.html.partition('class="wb-diff')[2].partition("wb-new")[2]


def test_a_recipe_starts_from_a_chat_request_and_bad_files_are_refused(open_tab):
    tab = upload(open_tab(), "format: 1\nmodel:\n  mode: jsn\n")
    assert "line 3" in tab.alerts[0]
    messages = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Hello."}]
    tab.click("A request")
    tab.write("Chat request", json.dumps({"model": "m", "temperature": 0.9, "messages": messages}))
    tab.click("Make a recipe")
    assert (tab.editor("Instructions"), tab.editor("input")) == ("Be brief.", "Hello.")
    assert float(tab.widget("Temperature").value) == 0.9


def test_a_fix_from_failures_leaves_the_input_and_the_pydantic_source_as_typed(open_tab, server):
    source = "class Answer(BaseModel):\n    score: int  # Out of ten."
    tab = start(open_tab(), server, runs=3).write("Schema", source).write("input", "Typed.")
    server.default = '{"scores": 7}'
    assert send(tab) == ["failed"] * 3
    assert "scores" in tab.click("on Failures").open("Suggested fixes").text
    tab.click("Add to recipe").go("")
    assert (tab.editor("Schema"), tab.editor("input")) == (source, "Typed.")
    assert [rule.action for rule in downloaded(tab).rules] == ["rename"]


def test_a_section_that_the_inputs_route_replaces_says_so(open_tab):
    tab = upload(open_tab(), SCORE + "routes: [{name: poem, keywords: [verse], instructions: Rhyme counts.}]")
    assert "the route “poem” replaces this" in tab.write("input", "A verse.").text
    assert "replaces this" not in tab.write("input", "Prose.").text


def test_controls_keep_the_comments_in_the_editor_that_they_change(open_tab):
    tab = upload(open_tab()).open("Retries").write("Fallback", "# why\ntemplate: {score: 0}  # lowest\n")
    tab.set("Also when the endpoint is down", True)
    assert tab.editor("Fallback") == "# why\ntemplate: {score: 0}  # lowest\nwhen_down: true\n"


def test_undo_and_redo_take_one_step_each(open_tab):
    tab = upload(open_tab()).write("Instructions", "Changed.").set("Temperature", 0.5).click("Undo")
    assert (tab.widget("Temperature").value, tab.editor("Instructions")) == (None, "Changed.")
    assert tab.reload().click("Undo").editor("Instructions") == "Score the text."
    assert tab.click("Redo").editor("Instructions") == "Changed."


def test_a_recipe_in_another_encoding_can_be_uploaded(open_tab):
    tab = open_tab().click("New or open")
    tab.upload(
        "A recipe as YAML", SCORE.replace("Score the", "Évalue").replace("\n", "\r\n").encode("cp1252")
    ).set("Encoding", "Windows-1252")
    assert tab.editor("Instructions") == "Évalue text."


def test_scoring_is_edited_in_its_group(open_tab):
    tab = open_tab("playground").open("Scoring").write("Scoring", "$.total_score: {within: 5}")
    assert tab.workspace.recipe.scoring["$.total_score"].within == 5
    assert "Did you mean 'total_score'?" in tab.write("Scoring", "$.total_scor: exact").text
