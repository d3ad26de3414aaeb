from workbench.core.places import places_of
from workbench.core.values import walk

INVOICE = """\
Unit 3, Mill Lane
Desk lamp      7   10.00   70.00
Labour         7    5.00   35.00
Cable, 1 m     1   35.00   35.00
Labour         2    5.00   10.00

Subtotal 150.00
Total    150.00
"""


def places(value):
    """The line and column of each field that has a place."""
    spans = places_of(INVOICE, dict(walk(value)))
    return {
        at: (INVOICE.count("\n", 0, start), start - INVOICE.rfind("\n", 0, start) - 1)
        for at, (start, _) in spans.items()
    }


def test_a_rows_fields_are_found_on_its_line_each_in_its_own_column():
    rows = [["Labour", 2, 5, 10], ["Labour", 7, 5, 35], ["Cable, 1 m", 1, 35, 35]]
    found = places([dict(zip("abcd", row, strict=True)) for row in rows])
    assert [{found[row, key][0] for key in "abcd"} for row in range(3)] == [{4}, {2}, {3}]
    assert [found[2, key][1] for key in "abcd"] == [0, 15, 19, 27]


def test_a_number_that_is_only_far_from_its_row_has_no_place():
    assert list(places([{"name": "Cable, 1 m", "qty": 3, "price": 35}])) == [(0, "name"), (0, "price")]


def test_a_field_prefers_the_place_after_its_name():
    assert places({"total": 150, "subtotal": 150}) == {("total",): (7, 9), ("subtotal",): (6, 9)}


def test_an_amount_that_equals_its_price_is_found_in_the_column_of_the_other_amounts():
    found = places([{"name": "Cable, 1 m", "amount": 35}, {"name": "Desk lamp", "amount": 70}])
    assert found[0, "amount"] == (3, 27)
