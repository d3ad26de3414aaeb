import itertools
import random
from collections import Counter

import pytest

from tests.support.rounds import rounds
from workbench import Recipe
from workbench.errors import InputError
from workbench.scoring.expected import as_label, expected_values, from_paths, read_expected
from workbench.scoring.per_label import confusion, label_pairs
from workbench.scoring.score import Scorer
from workbench.scoring.totals import Totals, by_field


def score(value, expected, scoring=None, *, schema=None, **options):
    return Scorer(scoring, schema=schema).score(value, expected, **options)


def scoring(settings):
    return Recipe.from_dict({"scoring": settings}).scoring


def kinds(value, expected, settings=None, **options):
    return {each.path: each.kind for each in score(value, expected, scoring(settings), **options).fields}


@pytest.mark.parametrize(
    ("value", "expected", "setting", "is_right"),
    [
        (" ELY ", "Ely", None, True),
        ("Cafe\u0301", "café", None, True),
        ("Ely tomorrow", "Ely", None, False),
        (3.0, 3, None, True),
        ("1,200.50", 1200.5, None, True),
        ("1.500 €", "1,50 €", None, False),
        ("1.500 €", "1.500,00 €", None, True),
        ("€1.000", 1, None, False),
        ("$3.499", 3.499, None, True),
        ("1.500", 1.5, None, True),
        ("007", "7", None, False),
        (1, True, None, False),
        ("4 March 2026", "2026-03-04", None, True),
        ("ELY", "Ely", "exact", False),
        ("3", 3, "exact", False),
        (1.1, 1.0, {"within": 0.1}, True),
        (1.11, 1.0, {"within": 0.1}, False),
        (-101, -100, {"within": "1%"}, True),
        (102, 100, {"within": "1%"}, False),
        ("$5.05", 5, {"within": 0.1}, True),
        ("5 kg", "5 g", {"within": 0.1}, False),
        (True, 1, {"within": 0.1}, False),
        ("Smith John", "john smith", {"similar": 0.9}, True),
        ("Jon Smith", "John Smith", {"similar": 0.9}, True),
        ("Ann Jones", "John Smith", {"similar": 0.9}, False),
    ],
)
def test_how_scalars_compare(value, expected, setting, is_right):
    assert score({"a": value}, {"a": expected}, scoring(setting and {"$.a": setting})).right is is_right


@pytest.mark.parametrize(
    ("left", "right", "same"),
    [
        (" Café  Ely", "cafe\u0301 ely", True),
        ("it’s", "it's", True),
        ("1,200.50", 1200.5, True),
        ("3,5", 3.5, True),
        ("$5.00", 5, True),
        (2, 2.0, True),
        ("March 4, 2026", "2026-03-04", True),
        ("2026-03-04T10:00:00Z", "2026-03-04T11:00:00+01:00", True),
        ("$5", "€5", False),
        ("5 million", 5, False),
        ("0150", "150", False),
        (True, 1, False),
        (None, "", False),
        ("03/04/2026", "2026-03-04", False),
        ("2026-03-04", "2026-03-04T10:00:00", False),
        ("Python 3.10", "Python 3.1", False),
        ("PHP 8.10", "PHP 8.1", False),
        ("E11.10", "E11.1", False),
        ("12A", "A12", False),
        ("2E3", "2000", False),
        ("+4930123456", "4930123456", False),
        ("+5", "5", True),
        (">5", "5>", False),
        ("10⁶", "106", False),
        ("1, 5", "1,5", False),
        ("the rapist", "therapist", False),
        ("Art. 1 , b", "art.1, b", True),
        ("12.50 EUR", "EUR 12.5", True),
        ("CHF 1'234.50", 1234.5, True),
        ("CHF 5", "$5", False),
        ("5.0 kg", "5 kg", True),
        ("10/24/16", "2016-10-24", True),
        ("24 Oct 16", "2016-10-24", True),
        ("10/11/16", "2016-10-11", False),
    ],
)
def test_values_are_compared_by_what_they_mean(left, right, same):
    assert score([left], [right]).right is same
    assert score([right], [left]).right is same


@pytest.mark.parametrize("expected", [{"a": None}, {"a": []}, {"a": {"b": None}}])
@pytest.mark.parametrize("value", [{}, {"a": None}, {"a": []}])
def test_null_an_absent_key_and_an_empty_list_are_the_same(value, expected):
    assert score(value, expected)[1:] == (True, 0, 0, 0)


@pytest.mark.parametrize(
    "name", ["code", "icd9Code", "ICD10", "clause_number", "versions", "total", "code_fee"]
)
def test_a_field_that_is_named_as_a_code_is_not_read_as_an_amount(name):
    assert score({name: "250.1"}, {name: "250.10"}).right is (name in ("total", "code_fee"))
    assert score({name: "250"}, {name: 250}).right
    assert score({name: 250}, {name: "250"}).right


def test_a_null_in_a_list_holds_a_place():
    assert kinds([1, 3], [1, None, 3])["$"] == "order"
    assert score([1, None, 3], [1, None, 3]).right
    assert score([1, 3], [1, 3, None]).right
    assert score([1, 3], [1, None, 3], scoring({"$": "unordered"})).right


@pytest.mark.parametrize("value", [{"net": 1, "paid": False}, {"net": 2, "paid": True}, None])
def test_a_label_that_leaves_out_a_default_scores_as_one_that_states_it(value):
    schema = {"properties": {"net": {}, "paid": {"default": False}}}
    assert score(value, {"net": 2}, schema=schema) == score(value, {"net": 2, "paid": False}, schema=schema)


def test_a_row_that_was_left_out_is_named_by_its_place_in_the_right_answer():
    rows = [{"sku": name} for name in "abc"]
    assert score({"items": [rows[0], rows[2]]}, {"items": rows}).diff == 'items[1].sku: missing, expected "b"'


def test_each_mismatch_has_its_kind_and_a_readable_line():
    result = score({"a": "x", "b": "y", "d": {"e": 1}, "f": 1}, {"a": "X", "b": "z", "c": 0, "d": None})
    assert result[1:] == (False, 1, 3, 3)  # The label does not mention f.
    assert result.diff == 'b: "y", expected "z"\nc: missing, expected 0\nd.e: 1 is made up, expected nothing'


@pytest.mark.parametrize(
    ("members", "value", "label", "is_right"),
    [
        (["3.10", "3.1"], "3.1", "3.10", False),
        (["mW", "MW"], "mW", "MW", False),
        (["A1", "1A"], "1A", "A1", False),
        (["billing", "other"], "billing", " Billing", True),
        (["3.10", "3.9"], "3.10", 3.1, True),
        ([1, 2], 2, "2", True),
    ],
)
def test_an_enum_member_matches_only_itself(members, value, label, is_right):
    assert score([value], [label], schema={"items": {"enum": members}}).right is is_right


def test_a_whole_label_expects_the_fields_that_it_leaves_out_to_be_absent():
    line = {"properties": {"name": {}, "note": {}}}
    schema = {"properties": {"total": {}, "coupon": {}, "rush": {"default": False}, "lines": {"items": line}}}
    value = {"total": 1, "coupon": "X", "rush": False, "lines": [{"name": "a", "note": "b"}], "other": 1}

    def mismatches(row):
        label = read_expected(row, schema)
        result = score(value, label, schema=schema)
        assert score(value, from_paths(expected_values(row, schema)), schema=schema) == result
        return {each.path: each.kind for each in result.mismatches}

    whole = {"expected": {"total": 1, "lines": [{"name": "a"}]}}
    assert mismatches(whole) == {"$.coupon": "made_up", "$.lines[0].note": "made_up"}
    assert mismatches({"expected.total": "1", "expected.lines.0.name": "a"}) == {}


@pytest.mark.parametrize("cell", [None, "null"])
def test_null_is_a_label_where_the_schema_allows_it(cell):
    row, schema = {"expected": cell}, {"type": ["object", "null"], "properties": {"a": {}}}
    for label in (read_expected(row, schema), from_paths(expected_values(row, schema))):
        assert score({"a": 1}, label, schema=schema).right is False
        assert score(None, label, schema=schema).right is True
    assert read_expected(row, {"type": "object"}) is None
    assert read_expected({"expected": ""}, schema) is None


def rows(*numbers):
    return [{"name": f"item {number}", "price": number, "currency": "EUR"} for number in numbers]


@pytest.mark.parametrize(
    ("value", "expected", "lost", "is_out_of_order"),
    [
        pytest.param(rows(1, 3, 4), rows(1, 2, 3, 4), {"missing_rows": 3}, False, id="dropped"),
        pytest.param(rows(9, 1, 2), rows(1, 2), {"extra_rows": 3}, False, id="added"),
        pytest.param(rows(2, 1, 3), rows(1, 2, 3), {}, True, id="swapped"),
        pytest.param(rows(1, 2, 1), rows(2, 1), {"extra_rows": 3}, False, id="repeated"),
        pytest.param([1, 9, 3], [1, 2, 3], {"wrong": 2}, False, id="replaced"),
        pytest.param([1, 3, 9], [1, 2, 3], {"missing_rows": 1, "extra_rows": 1}, False, id="two-faults"),
        pytest.param([*rows(1), {}], rows(1), {"extra_rows": 1}, False, id="empty-item"),
        pytest.param([{"name": None}], [], {"extra_rows": 1}, False, id="null-item"),
        pytest.param([{"a": 1, "c": 1}], [{"a": 1, "b": 1, "c": None}], {"missing": 1, "made_up": 1}, False),
    ],
)
def test_lists_are_paired_by_content(value, expected, lost, is_out_of_order):
    result = score(value, expected)
    by_cause = Counter(cause for cause, _ in result.lost_by_field.elements())
    assert (result.right, by_cause, result.is_only_out_of_order) == (False, lost, is_out_of_order)
    assert ("order" in [each.kind for each in result.fields]) is is_out_of_order
    assert by_cause.total() == result.given + result.wanted - 2 * result.matched


def test_a_set_has_no_order_and_a_tuple_has_only_positions():
    assert score([2, 1], [1, 2], schema={"uniqueItems": True}).right
    assert score([2, 1], [1, 2], schema={"prefixItems": [{}, {}]}).matched == 0


def test_the_pairing_is_given_for_review():
    assert Scorer().pair_items(("lines",), rows(3, 1), rows(1, 2, 3)) == [(0, 2), (1, 0), (None, 1)]


@pytest.mark.parametrize("size", [5, 300, 1500])
def test_rows_that_all_differ_a_little_find_their_partners(size):
    value = [row | {"currency": "USD"} for row in rows(*range(1, size))]
    result = score(value, rows(*range(size)))
    assert (result.matched, len(result.mismatches)) == (2 * (size - 1), size - 1 + 3)
    random.Random(0).shuffle(value)
    assert score(value, rows(*range(size))).matched == result.matched


def test_other_shapes_never_match():
    assert kinds({"a": ["x"]}, {"a": "x"}) == {"$.a": "missing", "$.a[0]": "made_up"}
    assert kinds("x", {"a": "x"}) == {"$.a": "missing", "$": "made_up"}


def test_a_run_with_no_value_has_nothing_right_even_where_null_is_expected():
    result = score({"a": 1}, {"a": 1, "b": None}, has_value=False)
    assert result[1:] == (False, 0, 0, 1)
    assert score(None, {"b": None}, has_value=False).right is False


def test_a_setting_covers_what_is_inside_until_a_deeper_one_replaces_it():
    value, expected = (
        {"a": {"b": "X", "c": "X", "id": 1}, "id": 1},
        {"a": {"b": "x", "c": "x", "id": 2}, "id": 2},
    )
    settings = {"$.a.c": "tolerant", "$.a": "exact", "$..id": "ignore"}
    assert kinds(value, expected, settings) == {"$.a.b": "wrong", "$.a.c": "right"}
    assert score(value, expected, scoring({"$": "ignore"})).right is None


def test_an_unordered_list_names_the_one_wrong_field_and_the_missing_item():
    value = [{"n": "rice", "q": 9}, {"n": "tea", "q": 1}]
    expected = [{"n": "tea", "q": 1}, {"n": "soap", "q": 3}, {"n": "rice", "q": 2}]
    found = score(value, expected, scoring({"$": "unordered"})).mismatches
    assert [(each.path, each.kind) for each in found] == [
        ("$[0].q", "wrong"),
        ("$[2].n", "missing"),
        ("$[2].q", "missing"),
    ]


def test_a_runaway_list_is_one_wrong_value():
    items, unordered = list(range(5000)), scoring({"$": "unordered"})
    assert score([-1, *items[:0:-1]], items, unordered).matched == 4999
    assert score([-1 - item for item in items], items, unordered)[1:] == (False, 0, 5000, 5000)
    assert score(rows(1) * 3000, rows(1, 2), unordered)[1:] == (False, 4, 9000, 6)


def test_a_rubric_gives_no_verdict_until_it_is_graded():
    settings, value, expected = scoring({"a": {"rubric": "Same meaning."}}), {"a": "big"}, {"a": "large"}
    assert score(value, expected, settings).right is None
    assert score(expected, expected, settings).right is True
    assert score(value, expected, settings, grader=lambda *_: (False, "No.")).diff.endswith("(No.)")


def test_a_function_scores_what_is_at_its_path_as_one_field():
    scorer = Scorer(functions={"$.box": lambda value, expected: sum(value) == sum(expected) or "Other size."})
    assert scorer.score({"box": [1, 2]}, {"box": [2, 1]})[1:] == (True, 1, 1, 1)
    assert scorer.score({"box": [1]}, {"box": [2]}).diff == "box: [1], expected [2] (Other size.)"
    with pytest.raises(InputError, match="threshold"):
        Scorer(functions={"$": lambda *_: 0.7}).score(1, 2)


def test_totals_by_field_and_confusion():
    pairs = [("A", "a"), ("b", "a"), (None, "b"), ("b", None), (None, None)]
    scores = [score({"k": value, "n": 1}, {"k": expected, "n": 1}) for value, expected in pairs]
    total, inputs = Totals.of(scores), [[each] for each in scores]
    assert (total.right, total.precision, total.recall, total.f1) == (0.4, 0.75, 0.75, 0.75)
    assert Totals.of(scores[:2]) + Totals.of(scores[2:]) == total
    assert by_field(inputs)["$.k"] == Totals(
        runs=5, right_runs=2, inputs=5, right_inputs=2, matched=1, given=3, wanted=3
    )
    by_key = {str(number): own for number, own in enumerate(inputs)}
    assert confusion(label_pairs(by_key, {"properties": {"k": {"enum": ["a", "b"]}}})["$.k"]) == {
        "(not given)": {"b": 1, "(not given)": 1},
        "a": {"a": 1, "b": 1},
        "b": {"(not given)": 1},
    }


def test_a_column_for_one_position_scores_only_that_position():
    row = {"expected.tags.1": "b", "expected.my key[0].x": "1"}
    expected = read_expected(row, None)
    assert kinds({"tags": ["a", "b", "c"], "my key": [{"x": 2}]}, expected) == {
        "$.tags[1]": "right",
        '$["my key"][0].x': "wrong",
    }
    assert score({"tags": ["b", "a"], "my key": [{"x": 1}]}, expected, scoring({"tags": "unordered"})).right
    assert from_paths(expected_values(row, None)) == expected


def test_an_accepted_value_also_labels_the_fields_that_it_leaves_out():
    label = as_label({"b": 1}, {"properties": {"a": {}, "b": {}}})
    assert kinds({"a": "new", "b": 1}, label) == {"$.a": "made_up", "$.b": "right"}


def any_value(dice, depth=3):
    kind = dice.randrange(4) if depth else 0
    if kind == 2:
        return [any_value(dice, depth - 1) for _ in range(dice.randrange(4))]
    if kind == 3:
        return {key: any_value(dice, depth - 1) for key in dice.sample("abc", dice.randrange(4))}
    return dice.choice(
        [None, True, False, 0, 1, 1.5, 2, 10**30, "", "a", "A ", "b", "1", "03/04/2026", "\ud800"]
    )


def shuffled(dice, node):
    if isinstance(node, list):
        return [shuffled(dice, item) for item in dice.sample(node, len(node))]
    return {key: shuffled(dice, item) for key, item in node.items()} if isinstance(node, dict) else node


@pytest.mark.parametrize(
    "setting", ["tolerant", "exact", {"within": "1%"}, {"similar": 0.9}, {"rubric": "r"}]
)
def test_a_value_matches_itself(setting):
    dice, settings = random.Random(1), scoring({"$": setting, "$..a": "unordered"})
    for _ in range(rounds(3000)):
        value = any_value(dice)
        result = score(value, value, settings)
        assert result.right, value
        assert result.matched == result.given == result.wanted


def test_order_never_matters_in_an_unordered_list():
    dice, settings = random.Random(2), scoring({"$": {"unordered": True, "within": 0.5}, "$..*": "unordered"})
    for _ in range(rounds(5000)):
        value, expected = ([any_value(dice, 2) for _ in range(dice.randrange(5))] for _ in range(2))
        assert score(shuffled(dice, expected), expected, settings).right, expected
        again = score(shuffled(dice, value), shuffled(dice, expected), settings)
        assert again[1:] == score(value, expected, settings)[1:], (value, expected)


def test_no_order_of_a_list_matches_more_fields_than_the_pairing():
    dice = random.Random(3)
    for _ in range(rounds(1000)):
        value, expected = ([{key: dice.randrange(4) for key in "ab"} for _ in range(4)] for _ in range(2))
        best = max(
            score(list(order), expected, scoring({"$": {"within": 1}})).matched
            for order in itertools.permutations(value)
        )
        assert score(value, expected, scoring({"$": {"within": 1, "unordered": True}})).matched == best
