import random
from pathlib import Path

import pytest

from tests.support.rounds import rounds
from workbench import Recipe
from workbench.core.yaml_text import read_yaml, write_yaml
from workbench.errors import RecipeError
from workbench.recipes.lint import lint

STORED = Path(__file__).parent / "fixtures" / "format-1.yaml"


def test_a_format_1_recipe_still_opens_and_behaves(tmp_path):
    recipe = Recipe.load(STORED)
    assert recipe.prompt.examples[0].output["day"] == "2026-01-02"
    value = recipe.pipeline().repair('{"item": "chai", "qty": 12, "debug": 1}').value
    assert value == {"item": "tea", "count": 9, "note": None, "unit": "cup", "name": "tea", "total": 27}
    assert lint(recipe) == ()
    recipe.save(tmp_path / "copy.yaml")
    assert Recipe.load(tmp_path / "copy.yaml") == recipe


def test_a_file_saved_on_windows_reads_the_same(tmp_path):
    grading = Recipe.load("grading")
    (tmp_path / "r.yaml").write_text(grading.to_yaml(), encoding="utf-8-sig", newline="\r\n")
    assert Recipe.load(tmp_path / "r.yaml") == grading


@pytest.mark.parametrize(
    "text",
    [
        pytest.param("\n```yaml\r\nname: a\r\n```\r\n", id="copied-from-a-chat"),
        pytest.param(
            "name: a\ndescription:\nmodel:\nretry:\n  mode:\nrules:\n# - action: drop", id="empty-keys"
        ),
    ],
)
def test_a_recipe_reads_the_same_as_people_leave_it(text):
    assert Recipe.from_yaml(text) == Recipe(name="a")


def test_yaml_is_written_for_people():
    recipe = Recipe.from_dict({}).edit({"prompt.instructions": "채점하세요.\nBe brief.", "retry.attempts": 2})
    assert (
        recipe.to_yaml()
        == "format: 1\nname: untitled\nprompt:\n  instructions: |-\n    채점하세요.\n    Be brief.\n"
    )


def test_any_text_survives_yaml():
    dice = random.Random(1)
    pieces = [
        *" \n\t\r#:-?'\"{[,&*!|>%\\\0\x85\xa0\u2028한😀a1.",
        "\ud800",
        "null",
        "1e3",
        "007",
        "<<",
        "---",
        "...",
    ]
    for _ in range(rounds(300)):
        key, text = ("".join(dice.choices(pieces, k=dice.randrange(5))) for _ in range(2))
        data = {key: [text, 1e22, 10**400], "all": [{"text": text}]}
        assert read_yaml(write_yaml(data)) == data


BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(50))
REFUSED = {
    "newer": ("format: 99\nnovelty: 1", "format 99.*Upgrade"),
    "empty": ("", "is a YAML mapping"),
    "syntax": ("name: a\nmodel:\n\tmode: json", "line 3"),
    "fenced": ("```\nname: a\nnam: b\n```", "line 3, nam"),
    "no-break-space": ("name:\xa0a\nformat: 1", "line 1: there is a no-break"),
    "no-break-indent": ("schema:\n\xa0\xa0type: object", "line 2: there is a no-break"),
    "a-schema": ("type: object\nproperties: {}", "This is a JSON Schema"),
    "misspelt-key": ("name: a\nmodel:\n  temprature: 1", "line 3, model.temprature.*'temperature'"),
    "misspelt-mode": ("model: {mode: jsn}", "Did you mean 'json'"),
    "range": ("retry:\n  attempts: 0", "line 2, retry.attempts"),
    "schema-typo": ("schema:\n  properties:\n    a: {type: strng}", "line 3.*'string'"),
    "rule": ("rules:\n  - action: set\n    path: $.a\n    because: b", r"line 2, rules\[0\].*needs `value`"),
    "twice": ("name: a\nname: b", "line 2.*twice"),
    "unquoted-template": ("summary: {{ a }}", "needs quotes"),
    "tag": ("name: !!python/name:os.getcwd ''", "tags"),
    "key": ("model: {api_key: sk-secret}", "never in a recipe"),
    "address": ("model: {name: 'http://127.0.0.1/v1'}", "Addresses belong"),
    "model-path": ("model: {name: local/../weights}", "model's name"),
    "outside-ref": ("schema: {$ref: other.json}", "nothing is ever fetched"),
    "alias-bomb": (BOMB, "too large"),
    "circle": ("a: &a [*a]", "no complete anchor"),
    "deep": ("a: " + "[" * 100, "too large"),
    "long": ("name: " + "a" * 600_000, "over the limit"),
    "long-expression": ("summary: '{{ " + "a~" * 20_000 + "a }}'", "too complex"),
    "include": ("summary: \"{% include 'x' %}\"", "not Include"),
    "call": ("summary: '{{ a.pop() }}'", "not Call"),
    "power": ("summary: '{{ 9 ** 9 ** 9 }}'", "not Pow"),
    "padding": (
        "fallback:\n  template:\n    a: '{{ a | center(9999999999) }}'",
        "line 3.*no filter 'center'",
    ),
}


@pytest.mark.parametrize(("text", "words"), REFUSED.values(), ids=list(REFUSED))
def test_a_bad_recipe_is_refused_with_its_cause(text, words):
    with pytest.raises(RecipeError, match=words) as raised:
        Recipe.from_yaml(text)
    assert "sk-secret" not in str(raised.value)


def test_a_missing_file_and_a_bad_edit_are_explained():
    with pytest.raises(RecipeError, match="Did you mean 'grading'"):
        Recipe.load("gradng")
    with pytest.raises(RecipeError, match=r"model\.temperature"):
        Recipe.load("grading").edit({"model.temperature": 9})


FINDINGS = {
    "example-against-schema": ({"prompt.examples.0.output.task_score": 99}, "error", "prompt.examples[0]"),
    "example-against-check": ({"prompt.examples.1.output.total_score": 1}, "error", "prompt.examples[1]"),
    "no-word-json": ({"prompt.off": ["schema", "prohibitions"]}, "error", "model.mode"),
    "strict-blocked": ({"model.mode": "strict", "schema.properties.task_feedback": {}}, "error", "schema"),
    "strict-converted": ({"model.mode": "strict", "schema.required": []}, "note", "schema"),
    "fallback": ({"fallback.template.total_score": "none"}, "error", "fallback.template"),
    "unfilled": ({"prompt.instructions": "For {{ level }}."}, "error", "prompt.instructions"),
    "single-braces": ({"prompt.user": "{input}"}, "error", "prompt.user"),
    "summary": ({"summary": "{{ totl }}"}, "warning", "summary"),
    "keyword": ({"schema.requird": []}, "warning", "schema.requird"),
    "stale": ({"rules": [{"action": "drop", "path": "$.task_score", "because": "b"}]}, "warning", "rules[0]"),
}


@pytest.mark.parametrize(("changes", "level", "place"), FINDINGS.values(), ids=list(FINDINGS))
def test_lint_finds_the_one_fault(changes, level, place):
    assert [(found.level, found.place) for found in lint(Recipe.load("grading").edit(changes))] == [
        (level, place)
    ]


def test_a_server_may_name_its_model_by_a_path():
    assert Recipe().edit({"model.name": "/models/small.gguf"}).model.name == "/models/small.gguf"
