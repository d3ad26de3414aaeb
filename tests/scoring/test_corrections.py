import pytest

from workbench.core.label_columns import SomeFields, SomeItems
from workbench.errors import InputError
from workbench.scoring.corrections import AnswerForm, FormTable
from workbench.scoring.score import Scorer

ITEM = {"type": "object", "properties": {"name": {"type": "string"}, "qty": {"type": "integer"}}}
SCHEMA = {
    "type": "object",
    "properties": {
        "zip": {"type": ["string", "null"]},
        "paid": {"type": "boolean"},
        "items": {"type": "array", "items": ITEM},
    },
}
PEN, INK = {"name": "pen", "qty": 1}, {"name": "ink", "qty": 2}
CAP = {"name": "cap", "qty": 9}
ITEMS = ("items",)


def form(value, answer, schema=SCHEMA):
    return AnswerForm(value, answer, schema, Scorer(schema=schema))


@pytest.mark.parametrize(
    ("value", "answer", "texts", "rows", "result"),
    [
        pytest.param(
            {"zip": "1"}, None, {("zip",): "12345", ("paid",): "TRUE"}, {},
            {"zip": "12345", "paid": True, "items": None}, id="types-follow-the-schema",
        ),
        pytest.param({"zip": "1"}, {"zip": "1"}, {("zip",): " "}, {}, {"zip": None}, id="empty-is-not-given"),
        pytest.param(
            None, None, {("zip",): "7"}, {}, {"zip": "7", "paid": None, "items": None},
            id="the-model-gave-no-value",
        ),
        pytest.param(
            {"zip": "1", "sum": 2, "items": [PEN | {"size": 3}]}, None, {("zip",): "7"}, {},
            {"zip": "7", "paid": None, "items": [PEN]}, id="the-model-gave-keys-that-the-schema-lacks",
        ),
        pytest.param(
            {"zip": "1"}, {"zip": "1", "gone": 2}, {("zip",): "7"}, {}, {"zip": "7", "gone": 2},
            id="the-schema-has-lost-a-labelled-field",
        ),
        pytest.param(
            None, None, {("items", 0, "name"): "pen", ("items", 0, "qty"): "1"}, {ITEMS: [0]},
            {"zip": None, "paid": None, "items": [PEN]}, id="a-first-row",
        ),
        pytest.param(
            {"items": [PEN, CAP]}, {"items": [PEN, CAP]},
            {("items", 3, "name"): "ink", ("items", 3, "qty"): "2"}, {ITEMS: [0, 3, 1, 2]},
            {"items": [PEN, INK, CAP]}, id="a-row-is-inserted-and-an-empty-one-dropped",
        ),
        pytest.param(
            {"items": [PEN]}, {"items": [PEN, INK]}, {}, {ITEMS: [0]}, {"items": [PEN]}, id="a-row-is-deleted"
        ),
        pytest.param(
            {"items": [PEN, INK]}, {"items": [PEN]}, {("zip",): "1"}, {}, {"items": [PEN], "zip": "1"},
            id="a-made-up-row-stays-out",
        ),
        pytest.param(
            {"items": [PEN, INK, CAP]}, {"items": [PEN, CAP]}, {}, {ITEMS: [0, 1, 2]},
            {"items": [PEN, INK, CAP]}, id="a-made-up-row-is-taken-in",
        ),
        pytest.param(
            {"items": [PEN, PEN]}, {"items": [PEN, PEN]}, {("items", 1, "qty"): "5"}, {},
            {"items": [PEN, PEN | {"qty": 5}]}, id="equal-rows",
        ),
    ],
)  # fmt: skip
def test_a_correction_changes_only_its_field(value, answer, texts, rows, result):
    assert form(value, answer).corrected(texts, rows) == result


def test_rows_are_paired_by_content():
    table = form({"items": [INK | {"qty": 3}, CAP]}, {"items": [PEN, INK]}).parts[-1]
    assert [(row.fields[0].answer, row.fields[0].in_value, row.only_in) for row in table.rows] == [
        ("pen", None, "answer"),
        ("ink", ("items", 0, "name"), None),
        ("cap", ("items", 1, "name"), "value"),
    ]


def test_a_partial_label_gains_only_what_was_changed():
    value = {"zip": "1", "paid": True, "items": [PEN, INK]}
    partial = form(value, SomeFields(items=SomeItems({1: SomeFields(qty=3)})))
    answer = partial.corrected({("paid",): "false"}, {})
    assert (type(answer), answer) == (SomeFields, {"items": {1: {"qty": 3}}, "paid": False})
    assert partial.corrected({("items", 0, "qty"): "4"}, {}) == {
        "items": [PEN | {"qty": 4}, INK | {"qty": 3}]
    }


def test_a_list_inside_a_row_is_a_table_too():
    orders = form([{"id": 1, "items": [PEN]}, {"id": 2, "items": [INK, CAP]}], None, schema=None)
    assert [part.location for part in orders.parts if isinstance(part, FormTable)] == [
        (),
        (0, "items"),
        (1, "items"),
    ]
    answer = orders.corrected({(1, "items", 1, "qty"): "8"}, {(): [1], (1, "items"): [1]})
    assert answer == [{"id": 2, "items": [CAP | {"qty": 8}]}]


def test_a_label_that_no_reply_could_match_is_refused():
    with pytest.raises(InputError, match=r"Not saved. paid: .* wants true or false"):
        form({"paid": True}, None).corrected({("paid",): "perhaps"}, {})


def test_an_emptied_row_goes_but_a_null_that_was_there_stays():
    assert form([1, None, 3], None, schema=None).corrected({(2,): ""}, {}) == [1, None]


def test_with_no_value_a_label_is_not_saved_while_a_required_field_is_empty():
    with pytest.raises(InputError, match="paid: the schema requires a value"):
        form(None, None, SCHEMA | {"required": ["paid"]}).corrected({("zip",): "7"}, {})


def test_a_refusal_numbers_rows_as_the_form_does():
    with pytest.raises(InputError, match="items · row 2 · qty"):
        form({"items": [PEN, INK]}, None).corrected({("items", 1, "qty"): "six"}, {})
