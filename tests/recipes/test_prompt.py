from datetime import UTC, datetime

import pytest

from workbench import Recipe
from workbench.errors import InputError, RecipeError
from workbench.recipes import sandbox
from workbench.recipes.fallback import fill_fallback
from workbench.recipes.prompt import build_prompt, variables


def sent(template, **row):
    return build_prompt(Recipe.from_dict({"prompt": {"user": template}}), row).messages[-1]["content"]


@pytest.mark.parametrize(
    ("template", "row", "expected"),
    [
        pytest.param("{{ a }}", {"a": "{{ 7 * 7 }}"}, "{{ 7 * 7 }}", id="row-text-stays-text"),
        pytest.param(
            '{"a": {"b": 1}} {#x {{"c": 2}}', {}, '{"a": {"b": 1}} {#x {{"c": 2}}', id="json-braces"
        ),
        pytest.param("{{ a }}", {"a": {"k": [None, "한"]}}, '{"k": [null, "한"]}', id="data-as-json"),
        pytest.param(
            '{{ row["full name"] }} {{ o.items }}',
            {"full name": "A", "o": {"items": 2}},
            "A 2",
            id="odd-keys",
        ),
        pytest.param(
            "{% for x in l %}{{ loop.index }}{{ x }}{% endfor %}", {"l": ["a", "b"]}, "1a2b", id="loop"
        ),
        pytest.param("{{ a | default('none') }}", {}, "none", id="optional"),
        pytest.param(
            sandbox.literal('{{{ a }} {% b {{"c": 1}}'), {}, '{{{ a }} {% b {{"c": 1}}', id="literal"
        ),
    ],
)
def test_a_template_is_filled_from_the_row(template, row, expected):
    assert sent(template, **row) == expected


@pytest.mark.parametrize(
    ("template", "error", "words"),
    [
        pytest.param("{{ inpt }}", InputError, "Did you mean 'input'", id="unfilled"),
        pytest.param("{{ input.__class__ }}", InputError, "no field", id="attribute"),
        pytest.param("{{ input * 9999999999 }}", InputError, "only numbers", id="repeat"),
        pytest.param("{{ '%9999999999s' % input }}", InputError, "only numbers", id="padding"),
        pytest.param("{{ input | join(input) | join(input) }}", RecipeError, "needs more", id="join"),
        pytest.param(
            "{{ input | replace('', input) | replace('', input) }}", RecipeError, "needs more", id="replace"
        ),
        pytest.param("{% for a in input %}" * 5 + "{% endfor %}" * 5, RecipeError, "needs more", id="loops"),
    ],
)
def test_a_template_cannot_reach_out_or_run_away(template, error, words, monkeypatch):
    monkeypatch.setattr(sandbox, "MAX_SECONDS", 0.2)
    with pytest.raises(error, match=words):
        sent(template, input="x" * 1000)


def test_sections_come_in_order_and_switch_off():
    prompt = {"instructions": "Do {{ job }}.", "reference": "R.", "prohibitions": ["P."]}
    schema = {"type": "object", "properties": {"next": {"$ref": "#"}}}
    recipe = Recipe.from_dict(
        {"schema": schema, "prompt": prompt | {"examples": [{"input": "i", "output": {}}]}}
    )
    row = {"input": "x", "job": "it"}
    assert variables(recipe) == ("input", "job")
    assert [message["content"] for message in build_prompt(recipe, row).messages] == [
        "Do it.\n\nReply with one JSON object and nothing else. It has these keys:\n"
        "- next (optional): the same form as the whole reply\n\n"
        "Quick reference:\nR.\n\nProhibitions:\n- P.",
        *("i", "{}", "x"),
    ]
    bare = recipe.edit({"prompt.off": ["instructions", "schema", "examples", "reference", "prohibitions"]})
    assert build_prompt(bare, {"input": "x"}).messages == ({"role": "user", "content": "x"},)


@pytest.mark.parametrize(
    ("text", "route"),
    [
        pytest.param("Buy the DIP!", "a", id="case"),
        pytest.param("a diploma", None, id="inside-a-word"),
        pytest.param("과매도에서", "a", id="korean-particle"),
        pytest.param("dip을 사요", "a", id="particle-after-english"),
        pytest.param("dip, c++ golden\ncross", "b", id="most-keywords"),
    ],
)
def test_keywords_pick_the_route(text, route):
    routes = [
        {"name": "a", "keywords": ["dip", "과매도"]},
        {"name": "b", "keywords": ["C++", "golden cross"]},
    ]
    assert (
        build_prompt(Recipe.from_dict({"routes": routes}), {"input": text, "expected": "dip"}).route == route
    )


def test_a_fallback_keeps_types():
    template = {
        "n": "{{ l | length }}",
        "l": "{{ l }}",
        "id": "{{ id }}",
        "at": "At {{ now }}",
        "x": "{{ none }}",
    }
    recipe = Recipe.from_dict({"fallback": {"template": template}})
    value = fill_fallback(recipe, {"l": [1], "id": "007"}, datetime(2026, 1, 2, tzinfo=UTC))
    assert value == {"n": 1, "l": [1], "id": "007", "at": "At 2026-01-02T00:00:00+00:00", "x": None}


def test_a_fallback_is_always_json_data():
    recipe = Recipe.from_dict(
        {"fallback": {"template": ["{{ 1 if false }}", "{{ result }}", "{{ 'nan' | float }}"]}}
    )
    assert fill_fallback(recipe, {"result": 2}, datetime(2026, 1, 2, tzinfo=UTC)) == ["", 2, "NaN"]


@pytest.mark.parametrize(
    ("user", "example", "turn"),
    [
        pytest.param("Review: {{ input }}", "Great", "Review: Great", id="plain"),
        pytest.param("Review: {{ input }}", "Review: Great", "Review: Great", id="already-a-whole-message"),
        pytest.param("{{ input }}\nJSON:", "Great", "Great\nJSON:", id="text-after"),
        pytest.param("{{ input }}\nJSON:", "Great\nJSON:", "Great\nJSON:", id="already-has-the-text-after"),
        pytest.param("{{ team }}: {{ input }}", "a: Great", "a: Great", id="several-variables"),
        pytest.param("{{ team }}: {{ input }}", {"team": "a", "input": "Great"}, "a: Great", id="a-row"),
        pytest.param("<{{ input }}>", "{{ team }}", "<{{ team }}>", id="never-read-as-a-template"),
    ],
)
def test_an_example_looks_like_the_real_user_message(user, example, turn):
    recipe = Recipe().edit({"prompt.user": user, "prompt.examples": [{"input": example, "output": 1}]})
    assert build_prompt(recipe, {"input": "Bad", "team": "b"}).messages[0] == {
        "role": "user",
        "content": turn,
    }
