import pytest

from workbench import Pipeline
from workbench.errors import RecipeError
from workbench.pipeline import expressions
from workbench.pipeline.validation.checks import prepare_check


def problems(expression, value, **more):
    return prepare_check({"expression": expression, "message": "No.", **more})(value)[1]


CASES = {
    "int-plus-float": ("a + b == 2.5 && l[0] * 2 == 3", {"a": 1, "b": 1.5, "l": [1.5]}, None),
    "near": ("near(sum(l.map(x, x.p)), 0.3)", {"l": [{"p": 0.1}, {"p": 0.2}]}, None),
    "odd-keys": ("self['a-b'] == self['점수'] && 'a-b' in self", {"a-b": 1, "점수": 1}, None),
    "size-in-characters": ("size(s) == 2 && s.size() == 2", {"s": "한글"}, None),
    "loop-in-a-string": ("s == '.all(x, y)' // why\n", {"s": ".all(x, y)"}, None),
    "filtering-map": ("l.map(x, x > 1, [x, 0]) == [[2, 0]]", {"l": [1, 2]}, None),
    "lone-surrogate": ("s != ''", {"s": "\ud800"}, None),
    "huge-equal": ("a == b", {"a": 10**400, "b": 10**400}, None),
    "huge-not-rounded": ("a == b", {"a": 10**30, "b": 10**30 + 1}, "No."),
    "huge-arithmetic": ("a + 1 == a", {"a": 10**30}, "beyond 64 bits"),
    "missing-field": ("a > 0", {}, "no field 'a'"),
    "not-a-verdict": ("a", {"a": 1}, "not true or false"),
}


@pytest.mark.parametrize(("expression", "value", "words"), CASES.values(), ids=list(CASES))
def test_a_check_holds_or_says_why_not(expression, value, words):
    found = [problem.message for problem in problems(expression, value)]
    assert len(found) == bool(words), found
    assert all(words in message for message in found)


def test_a_check_runs_at_each_node_and_quotes_values_as_text():
    value = {"top": 3, "l": [{"n": 1}, {"n": 5, "s": "{{ n }}"}]}
    (problem,) = problems("self <= root.top", value, path="$.l[*].n", message="{{ s }} is {{ n }}.")
    assert (problem.location, problem.message) == (("l", 1, "n"), "{{ n }} is 5.")


def test_endless_loops_are_stopped(monkeypatch):
    monkeypatch.setattr(expressions, "MAX_SECONDS", 0.02)
    (problem,) = problems("l.all(a, l.all(b, l.all(c, l.all(d, true))) || true)", {"l": [0] * 1000})
    assert "too much time" in problem.message


@pytest.mark.parametrize(
    ("expression", "words"),
    [
        pytest.param("a = 1", "not valid CEL at column 3", id="syntax"),
        pytest.param("len(a) > 0", "calls len", id="unknown-function"),
        pytest.param("['a']" + ".map(s, s + s)" * 40, "too large", id="doubling"),
        pytest.param("1 + " * 500 + "1", "characters long", id="long"),
    ],
)
def test_a_bad_expression_is_refused(expression, words):
    with pytest.raises(RecipeError, match=words):
        problems(expression, {})


def test_a_function_checks_only_values_that_pass_the_schema():
    pipeline = Pipeline(
        {"type": "object", "required": ["n"]}, checks=[lambda value: value["n"] > 0 or "n must be positive."]
    )
    assert pipeline.repair('{"n": 1}').ok
    assert [problem.message for problem in pipeline.repair('{"n": 0}').problems] == ["n must be positive."]
    assert [problem.cause for problem in pipeline.repair('{"m": 0}').problems] == ["missing"]
