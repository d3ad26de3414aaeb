import json

import pytest

from workbench import Pipeline, Recipe, WorkbenchError
from workbench.schema.describe import describe_schema

DATE = {"type": "string", "format": "date"}
NUMBER = {"type": "number"}
ORDER_ID = {"type": "string", "pattern": "^A-[0-9]+$"}
DMY = {"action": "date", "order": "DMY"}
GERMAN = {"action": "number", "locale": "de_DE"}
DOLLARS = {"action": "money", "locale": "en_US", "currency": "USD"}
EXTRACT = {"action": "extract", "pattern": r"A-\d+"}


def repair(field, rule, text):
    rules = [{"path": "$.a", "because": "The source writes it so.", **rule}]
    return Pipeline({"properties": {"a": field}}, rules=rules).repair(json.dumps({"a": text}))


@pytest.mark.parametrize(
    ("field", "rule", "text", "value"),
    [
        (DATE, DMY, "03/04/2026", "2026-04-03"),
        (DATE, {**DMY, "order": "MDY"}, "03/04/2026", "2026-03-04"),
        (DATE, {**DMY, "locale": "fr"}, "3 avril 2026", "2026-04-03"),
        (NUMBER, GERMAN, "1.234,5", 1234.5),
        (NUMBER, GERMAN, "1.234", 1234),
        (NUMBER, DOLLARS, "-$1,200.50", -1200.5),
        (NUMBER, DOLLARS, "12 USD", 12),
        (NUMBER, {**DOLLARS, "locale": "fr_FR", "currency": "EUR"}, "1 200,50 €", 1200.5),
        (ORDER_ID, EXTRACT, "Order A-12 (see A-12)", "A-12"),
        (NUMBER, {**EXTRACT, "pattern": r"(\d+) kg"}, "about 12 kg", 12),
    ],
)
def test_a_value_is_read_as_the_rule_says(field, rule, text, value):
    trace = repair(field, rule, text)
    assert (trace.value, trace.fixed_by) == ({"a": value}, "rules")
    assert json.loads(trace.changes[0].before) == text


@pytest.mark.parametrize(
    ("field", "rule", "text"),
    [
        (DATE, DMY, "04/13/2026"),
        (DATE, DMY, "03/04/26"),
        (DATE, DMY, "next Friday"),
        (DATE, DMY, "3 April 2026 at 9:30"),
        (NUMBER, GERMAN, "1,234.5"),
        (NUMBER, GERMAN, "12 kg"),
        (NUMBER, DOLLARS, "€12"),
        (NUMBER, DOLLARS, "$1.2M"),
        (NUMBER, DOLLARS, "$10-$20"),
        (ORDER_ID, EXTRACT, "A-12 or A-13"),
        (ORDER_ID, {**EXTRACT, "pattern": "(?:a|aa)+$"}, "a" * 80 + "!"),
    ],
)
def test_what_is_ambiguous_or_would_lose_something_stays_a_problem(field, rule, text):
    assert [problem.location for problem in repair(field, rule, text).problems] == [("a",)]


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        ({"action": "date"}, "needs `order`"),
        ({"action": "number"}, "needs `locale`"),
        ({**GERMAN, "locale": "german"}, "no locale 'german'"),
        ({**DOLLARS, "currency": "$"}, "ISO code"),
        ({**EXTRACT, "pattern": "("}, "not a valid regular expression"),
        ({**EXTRACT, "pattern": "(a)(b)"}, "several groups"),
        ({**EXTRACT, "pattern": "(?:a{9999}){9999}"}, "too large"),
    ],
)
def test_a_wrong_setting_is_named(rule, message):
    with pytest.raises(WorkbenchError, match=message):
        repair(DATE, rule, "")


def test_a_recipe_keeps_these_rules():
    recipe = Recipe.from_dict({"rules": [{"path": "$.a", "because": "Prices.", **DOLLARS}]})
    assert recipe.to_dict()["format"] == 2
    assert Recipe.from_dict(recipe.to_dict()) == recipe


def test_the_prompt_says_how_to_write_a_date():
    assert "a date written as YYYY-MM-DD" in describe_schema({"properties": {"due": DATE}})
