import pytest

from tests.support.cli import workbench
from workbench import Recipe
from workbench.errors import InputError, RecipeError
from workbench.recipes.editor_texts import lines_in
from workbench.recipes.lint import lint, require_sendable

ORDER = Recipe.from_yaml("""
name: order
schema:
  type: object
  properties:
    total: {type: number}
    speed: {enum: [standard, express]}
    paid: {type: boolean}
    due: {type: string, format: date}
    extras: {type: object}
    items:
      type: array
      items: {type: object, properties: {qty: {type: integer}, name: {type: string}}}
""")
ROW = {"input": "Two teas."}


def check(expression, path="$"):
    return {"checks": [{"path": path, "expression": expression, "message": "m"}]}


TYPOS = {
    "check-path": (check("qty > 0", "$.itmes[*]"), "checks[0].path", "'items'"),
    "check-descent": (check("self > 0", "$.items..qyt"), "checks[0].path", "'qty'"),
    "check-variable": (check("totl > 0"), "checks[0].expression", "'total'"),
    "check-at-an-item": (check("qyt > 0", "$.items[*]"), "checks[0].expression", "'qty'"),
    "check-at-a-scalar": (check("self > size(nmae)", "$.items[*].qty"), "checks[0].expression", "'name'"),
    "check-root": (check("qty < root.totl", "$.items[*]"), "checks[0].expression", "'total'"),
    "check-index": (check("items[0].qyt > 0"), "checks[0].expression", "'qty'"),
    "check-loop": (check("items.all(i, i.qyt > 0)"), "checks[0].expression", "'qty'"),
    "check-argument": (check("size(itmes) > 0"), "checks[0].expression", "'items'"),
    "check-has": (check("!has(self.totl) || paid"), "checks[0].expression", "'total'"),
    "required": ({"schema.required": ["totla"]}, "schema.required[0]", "'total'"),
    "nested-required": (
        {"schema.properties.items.items.required": ["name", "qyt"]},
        "schema.properties.items.items.required[1]",
        "'qty'",
    ),
    "scoring": ({"scoring": {"$.itmes": "unordered"}}, 'scoring["$.itmes"]', "'items'"),
    "prefer": ({"split": {"prefer": {"$.itmes": "last"}}}, 'split.prefer["$.itmes"]', "'items'"),
    "unordered-item": ({"scoring": {"$.items[*]": "unordered"}}, 'scoring["$.items[*]"]', "list itself"),
    "single-braces": ({"prompt.user": "Grade this: {input}"}, "prompt.user", "{{ input }}"),
    "variable": ({"prompt.instructions": "Read {{ inptu }}"}, "prompt.instructions", "'input'"),
    "optional-variable": ({"prompt.user": "{{ imput | default('') }}"}, "prompt.user", "'input'"),
}


@pytest.mark.parametrize(("changes", "place", "hint"), TYPOS.values(), ids=list(TYPOS))
def test_a_typo_blocks_sending_with_its_place_and_a_hint(changes, place, hint):
    recipe = ORDER.edit(changes)
    for findings in (lint(recipe), lint(recipe, ROW), lint(recipe, ROW | {"inptu": ""})):
        assert [(found.place, found.blocks_sending) for found in findings] == [(place, True)]
        assert hint in findings[0].remedy
    with pytest.raises(RecipeError, match="Nothing was sent") as raised:
        require_sendable(recipe, [ROW])
    assert place in str(raised.value)
    assert hint in str(raised.value)


FINE = {
    "strings": check("speed != 'totl' && \"a.b\".size() > 0 && speed.matches(r'x') // totl"),
    "loops": check("items.all(i, items.exists(j, i.qty >= j.qty)) && items.map(k, k.name).all(n, n != '')"),
    "free-form": check("extras.anything.at.all == 1 && extras.all(key, key != '')"),
    "types": check("type(total) == double && speed in ['express'] && paid != null"),
    "parent": check("self > 0 && parent.name != '' && name != ''", "$.items[*].qty"),
    "field-of-a-result": check("items.filter(i, i.qty > 0)[0].name != ''"),
    "filter": check("qty > 0", "$.items[?@.name == 'tea']"),
    "required-in-a-branch": {"schema.anyOf": [{"required": ["total"]}, {"required": ["paid"]}]},
    "scoring": {"scoring": {"items": "unordered", "$..qty": {"within": 1}, "$.extras.x": "ignore"}},
}


@pytest.mark.parametrize("changes", FINE.values(), ids=list(FINE))
def test_correct_names_are_not_reported(changes):
    assert lint(ORDER.edit(changes), ROW) == ()


DOUBTFUL = {
    "unlisted-field": (check("discount > 0"), ROW, "checks[0].expression"),
    "unlisted-required": ({"schema.required": ["customer"]}, ROW, "schema.required[0]"),
    "constant-prompt": ({"prompt.user": "Invent an order."}, ROW, "prompt.user"),
    "braces-beside-the-input": ({"prompt.instructions": "Fill {input}."}, ROW, "prompt.instructions"),
    "summary": ({"summary": "{{ totl }}"}, ROW, "summary"),
    "label-column": ({}, ROW | {"expcted.total": 3}, '["expcted.total"]'),
    "label-underscore": ({}, ROW | {"Expected_Total": 3}, "Expected_Total"),
    "label-type": ({}, ROW | {"expected.paid": "yes"}, "expected.paid"),
    "label-with-a-word": ({}, ROW | {"expected.total": "about 3"}, "expected.total"),
    "label-date-serial": ({}, ROW | {"expected.due": "46105"}, "expected.due"),
    "label-two-dates": ({}, ROW | {"expected.due": "03/04/2026"}, "expected.due"),
    "label-member": ({}, ROW | {"expected": {"speed": "expres"}}, "expected.speed"),
}


@pytest.mark.parametrize(("changes", "row", "place"), DOUBTFUL.values(), ids=list(DOUBTFUL))
def test_what_may_be_intended_is_a_warning(changes, row, place):
    warnings = require_sendable(ORDER.edit(changes), [row])
    assert [(found.level, found.place) for found in warnings] == [("warning", place)]


def test_labels_may_be_written_as_people_write_them():
    row = ROW | {"expected.total": "$1,200.50", "expected.due": "24/03/2026", "Expected.Speed": "EXPRESS"}
    assert require_sendable(ORDER, [row]) == ()


def test_an_empty_optional_column_is_not_taken_for_a_typo():
    recipe = ORDER.edit({"prompt.user": "{{ content }} {{ context }} {{ input2 }}"})
    assert require_sendable(recipe, [{"content": "x", "context": "", "input2": ""}]) == ()


def test_a_misspelt_label_is_refused_unless_a_variant_has_that_field():
    rows = [ROW | {"expected.total": "3"}, ROW | {"expected.totl": "3"}, ROW | {"expected.totl": "4"}]
    with pytest.raises(InputError, match=r"expected\.totl: Input 2 and 1 more: .* Did you mean 'total'"):
        require_sendable(ORDER, rows)
    assert require_sendable([ORDER, ORDER.edit({"schema.properties.totl": {}})], rows) == ()


def test_a_schema_argument_replaces_the_recipes_own():
    recipe = ORDER.edit(check("totl > 0"))
    assert require_sendable(recipe, [ROW], {"properties": {"totl": {"type": "number"}}}) == ()


def test_a_failing_example_has_its_line_in_the_editor():
    text = "- input: a\n  output: {total: 1}\n- input: b\n  output:\n    total: many\n"
    examples = [{"input": "a", "output": {"total": 1}}, {"input": "b", "output": {"total": "many"}}]
    (found,) = lint(ORDER.edit({"prompt.examples": examples}), lines=lines_in({"prompt.examples": text}))
    assert str(found).startswith("line 5, prompt.examples[1]: This example would be rejected: $.total")


def test_the_command_checks_every_recipe_and_gives_lines(tmp_path):
    typo, broken = tmp_path / "typo.yaml", tmp_path / "broken.yaml"
    typo.write_text("schema:\n  properties:\n    score: {type: integer}\n  required: [scroe]\n")
    broken.write_text("promt: {}\n")
    assert workbench("lint", "grading", "trading", "digest").status == 0
    ended = workbench("lint", broken, typo, "grading")
    assert ended.status == 1
    assert "Did you mean 'prompt'?" in ended.out
    assert f"{typo}:4: error: schema.required[0]: 'scroe' is required" in ended.out
    assert "3 recipes: 2 errors, 0 warnings." in ended.err
    (line,) = workbench("lint", typo, "--json").lines
    assert (line["level"], line["line"], line["remedy"]) == ("error", 4, "Did you mean 'score'?")


@pytest.mark.parametrize("path", ["$.a[0]", "$.a[*]", "$..a"])
def test_prefer_inside_a_list_is_said_to_have_no_effect(tmp_path, path):
    schema = {"type": "object", "properties": {"a": {"type": "array", "items": {"type": "string"}}}}
    Recipe.from_dict({"schema": schema, "split": {"prefer": {path: "last"}}}).save(tmp_path / "r.yaml")
    assert "outside any list" in workbench("lint", tmp_path / "r.yaml").out
