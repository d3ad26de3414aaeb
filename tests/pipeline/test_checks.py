import json
import subprocess
import sys

import pytest

from workbench import Pipeline, Recipe
from workbench.errors import RecipeError
from workbench.pipeline import expressions
from workbench.pipeline.trace import Trace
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
    "huge-arithmetic": ("a + 1 == b && b % 10 == 1 && a < b", {"a": 10**30, "b": 10**30 + 1}, None),
    "huge-conversion": ("string(a) != ''", {"a": 10**30}, "beyond 64 bits"),
    "too-large": ("a * a > 0", {"a": 1e200}, "too large"),
    "average": ("total / count == average", {"total": 7, "count": 2, "average": 3.5}, None),
    "average-rounded-down": ("total / count == average", {"total": 7, "count": 2, "average": 3}, "No."),
    "whole-quotient": ("int(7 / 2) == 3 && l[4 / 2] == 5 && string(4 / 2) == '2'", {"l": [0, 0, 5]}, None),
    "decimal-by-zero": ("total / count > 1", {"total": 1.5, "count": 0}, "divides by zero"),
    "types": ("type(a) == int && type(s) == string && type(null) == null_type", {"a": 1, "s": ""}, None),
    "function-of-another-type": ("a.startsWith('1')", {"a": 1}, "wrong type"),
    "near-large-amounts": ("near(a, b, 0.01)", {"a": 10_000_000_000, "b": 10_000_000_005}, "No."),
    "true-is-no-number": ("a + 1 == 2", {"a": True}, "wrong type"),
    "missing-field": ("a > 0", {}, "no field 'a'"),
    "unique-objects": ("unique(l)", {"l": [{"a": 1, "b": 2, "c": 3}, {"c": 3, "b": 2, "a": 1}]}, "No."),
    "unique-numbers": ("unique(l)", {"l": [1, 1.0]}, "No."),
    "unique-true-is-not-one": ("unique(l)", {"l": [1, True, "1", [1], [True], {"a": 1}]}, None),
    "remainder-beside-a-decimal": ("a % 2 == 0 && b + 1 > 0", {"a": 4, "b": 0.5}, None),
    "remainder-in-a-product": ("b * -a % 3 + 1 == -1", {"a": 4, "b": 0.5}, None),
    "remainder-of-a-decimal": ("b % 0.05 == 0 && b % 1 == 0.15", {"b": 1.15}, None),
    "computed-index": ("l[size(l)-1] + 1 > 0", {"l": [1, 2.5]}, None),
    "index-from-a-field": ("l[i] + 1 == 3.5 && [1, 2][i] == 2", {"l": [1, 2.5], "i": 1}, None),
    "integer-functions": ("int(b) + round(b) + 1 + b == 8.75 - size([])", {"b": 2.75}, None),
    "guarded-field": ("!has(root.a) || root.a.b > 0", {}, None),
    "missing-inner-field": ("root.a.b > 0", {"a": {}}, "no field 'b'"),
    "missing-key": ("m[k] > 0", {"m": {}, "k": "x"}, "no field 'x'"),
    "negative-index": ("l[i] > 0", {"l": [1], "i": -1}, "out of bounds"),
    "item-lacks-the-field": ("l.exists(x, x.id == k)", {"l": [{"id": 1}, {}], "k": 2}, "no field 'id'"),
    "no-items-reads-nothing": ("!l.exists(x, x.id == absent)", {"l": []}, None),
    "loop-variable-hides-a-field": ("l.all(a, a.n > 0) && a.n < 0", {"l": [{"n": 1}], "a": {"n": -1}}, None),
    "exists-after-an-error": ("l.exists(x, x.d > 0)", {"l": [{}, {"d": 1}]}, None),
    "exists-in-doubles": ("l.exists(x, x.d + 1 > 1)", {"l": [{}, {"d": 0.5}]}, None),
    "exists-by-index": ("l.exists(x, x.id == k)", {"l": [{}, {"id": 2}], "k": 2}, None),
    "all-after-an-error": ("!l.all(x, x.d > 0)", {"l": [{}, {"d": 0}]}, None),
    "all-undecided": ("l.all(x, x.d > 0)", {"l": [{}, {"d": 1}]}, "no field 'd'"),
    "nested-after-errors": ("l.exists(x, !x.m.all(y, y.d))", {"l": [{}, {"m": [{}, {"d": False}]}]}, None),
    "division-by-zero": ("l.all(x, 1 / x > 0)", {"l": [1, 0]}, "cannot be evaluated"),
    "cents": (
        "a + b == 0.3 && sum([a, b]) == 0.3 && a * 3 == 0.3 && 0.3 / a == 3",
        {"a": 0.1, "b": 0.2},
        None,
    ),
    "change": ("paid - due == 0.01 && near(paid, due, 0.01)", {"paid": 100.01, "due": 100}, None),
    "a-cent-apart": ("a + b == c", {"a": 9876543210987.65, "b": 0.01, "c": 9876543210987.67}, "No."),
    "thirds": ("a / 3.0 * 3.0 == a && sum([a / 3.0, a / 3.0, a / 3.0]) == a", {"a": 1.0}, None),
    "half-rounds-up": ("round(a * 0.05, 2) == 0.63 && round(2.675, 2) == 2.68", {"a": 12.5}, None),
    "joining": ("s + 'b' == 'ab' && [1] + [2] == [1, 2]", {"s": "a"}, None),
    "hours-in-utc": ("timestamp(t).getHours() == 4", {"t": "2026-01-31T23:30:00-05:00"}, None),
    "zone": ("timestamp(t).getHours('Asia/Tokyo') == 13", {"t": "2026-01-31T23:30:00-05:00"}, None),
    "offset": ("timestamp(t).getDayOfMonth('-05:00') == 30", {"t": "2026-02-01T04:30:00Z"}, None),
    "unknown-zone": ("timestamp(t).getHours('Mars') == 1", {"t": "2026-02-01T04:30:00Z"}, "no time zone"),
    "later": ("(timestamp(t) + duration('24h')).getDayOfYear() == 32", {"t": "2026-02-01T04:30:00Z"}, None),
    "duration": ("duration('90m').getHours() == 1", {}, None),
    "conversions": ("bool(s) && size(bytes(s)) == 4 && matches(s, '^t')", {"s": "true"}, None),
    "not-a-verdict": ("a", {"a": 1}, "not true or false"),
}


@pytest.mark.parametrize(("expression", "value", "words"), CASES.values(), ids=list(CASES))
def test_a_check_holds_or_says_why_not(expression, value, words):
    found = [problem.message for problem in problems(expression, value)]
    assert len(found) == bool(words), found
    assert all(words in message for message in found)


ORDER = {"lines": [{"price": 40}, {"price": 50}], "total": 120, "unit": "kg", "due": "2026-03-01T00:00:00Z"}


@pytest.mark.parametrize(
    ("expression", "found"),
    [
        ("total == sum(lines.map(line, line.price))", "lines add up to 90, not 120"),
        ("near(sum(lines.map(line, line.price)), total)", "lines add up to 90, not 120"),
        ("total > 0 && 100 >= total", "total is 120, more than 100"),
        (
            "unit in ['g', 'l'] || total < 5",
            'unit is "kg", not one of ["g", "l"]; total is 120, not less than 5',
        ),
        ("lines.all(line, line.price < 45)", 'lines has {"price": 50}'),
        ("unit.startsWith('m')", 'unit is "kg"'),
        (
            "timestamp(due) < timestamp('2026-01-01T00:00:00Z')",
            'due is "2026-03-01T00:00:00Z", not less than "2026-01-01T00:00:00Z"',
        ),
    ],
)
def test_a_failed_check_shows_the_values_that_it_compared(expression, found):
    checks = [{"expression": expression}, {"expression": expression, "message": "Wrong."}]
    trace = Pipeline(checks=checks).repair(json.dumps(ORDER))
    assert [problem.message for problem in trace.problems] == [
        f"A check failed: {found}.",
        f"Wrong. ({found})",
    ]
    assert Trace.from_dict(trace.to_dict()).checks[-1].found == found


@pytest.mark.parametrize(
    ("pattern", "text", "matches"),
    [("a.b", "a\rb", False), ("a.b", "a-b", True), ("[a&&b]", "&", True), ("[.~~]", "~", True)],
)
def test_a_path_matches_as_i_regexp_does(pattern, text, matches):
    assert bool(problems("false", [text], path=f"$[?match(@, '{pattern}')]")) == matches


def test_a_check_runs_at_each_node_and_quotes_values_as_text():
    value = {"top": 3, "l": [{"n": 1}, {"n": 5, "s": "{{ n }}"}]}
    (problem,) = problems("self <= root.top", value, path="$.l[*].n", message="{{ s }} is {{ n }}.")
    assert (problem.location, problem.message) == (("l", 1, "n"), "{{ n }} is 5.")


@pytest.mark.parametrize(
    "expression",
    [
        "currency == root.currency",
        "n < size(root.lines) && has(root.currency)",
        "n * 2 <= sum(root.lines.map(item, item.n))",
        "sku in root.skus && sku in parent.lines.map(line, line.sku)",
        "root.stock[sku] + 0.5 > 0 && root.lines[n].sku == sku",
        "root.lines.exists(line, line.sku == sku && line.n >= 0)",
        "size(root.lines.filter(line, sku == line.sku)) == 1",
        "!root.skus.all(other, other != sku)",
    ],
)
def test_a_check_that_reads_the_root_at_each_item_finds_the_one_that_fails(expression):
    skus = [f"A{n}" for n in range(300)]
    lines = [{"sku": sku, "n": n, "currency": "EUR"} for n, sku in enumerate(skus)]
    value = {"currency": "EUR", "lines": lines, "skus": skus, "stock": dict.fromkeys(skus, 1)}
    lines.append({"sku": "B", "n": 10**6, "currency": "USD"})
    failed = {problem.location for problem in problems(expression, value, path="$.lines[*]")}
    assert failed == (set() if "line.sku" in expression and " in " not in expression else {("lines", 300)})


def test_an_expression_gives_what_the_cel_engine_gives():
    value = {"a": 2, "s": "b", "l": [1, 2, 2], "m": {"b": [0], "c": []}, "o": [{"k": 1}, {"k": 2}]}
    for source in (
        "a in l ? [l[a], m[s], {s: a - -1}] : null",
        "[o.exists_one(x, x.k == a), l.exists_one(x, x == a), l.all(x, x != a || true), !(s in m)]",
        "o.filter(x, (a == x.k && x.k > 1)) + o.filter(x, x.k == a || true)",
        "l.map(x, x > 1, o.filter(y, y.k == x).map(y, y.k * a % 3))",
        "[m.exists(key, key == s), has(m.b), has(o[a - 1].z), true in l, 8 / a, (a + 1) * 2]",
    ):
        ours = expressions.read_expression(source).evaluate(value, (), value, value, expressions.Meter())
        assert json.dumps(ours) == json.dumps(expressions._engine().evaluate(source, value)), source


@pytest.mark.slow
def test_the_first_checks_may_be_made_on_several_threads_at_once():
    program = """
from concurrent.futures import ThreadPoolExecutor
from threading import Barrier
from workbench.pipeline.expressions import read_expression
barrier = Barrier(8)
with ThreadPoolExecutor(8) as pool:
    print(len(list(pool.map(lambda n: (barrier.wait(), read_expression(f"a > {n}")), range(8)))))
"""
    assert subprocess.run([sys.executable, "-c", program], capture_output=True, text=True).stdout == "8\n"


def test_endless_loops_are_stopped(monkeypatch):
    monkeypatch.setattr(expressions, "MAX_SECONDS", 0.02)
    (problem,) = problems("l.all(a, l.all(b, l.all(c, a + b + c == 0)) || true)", {"l": [0] * 1000})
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


def test_a_function_may_answer_with_numpy_or_yield_its_messages_and_needs_no_list():
    import numpy

    def listed(value):
        yield from (f"{n} is negative." for n in value if n < 0)

    for check in (lambda value: numpy.min(value) >= 0, listed):
        for pipeline in (Pipeline(checks=check), Recipe().pipeline(checks=check)):
            assert [pipeline.repair(reply).ok for reply in ("[1]", "[-1]")] == [True, False]


@pytest.mark.parametrize("argument", ["checks", "rules"])
def test_an_async_function_is_refused_before_any_reply(argument):
    async def later(value):
        return True

    with pytest.raises(RecipeError, match="later is async"):
        Pipeline(**{argument: [later]})
