import pytest

from workbench.scoring.differences import differences

ROW, OTHER = {"item": "Tea", "price": 3}, {"item": "Cake", "price": 4}


@pytest.mark.parametrize(
    ("before", "after", "said"),
    [
        pytest.param({"a": "Acme"}, {"a": "Harbor"}, ["a: Acme → Harbor"], id="text"),
        pytest.param({"a": [ROW] * 3}, {"a": [ROW] * 4}, ["a: 3 → 4 rows"], id="a-row-more"),
        pytest.param({"a": [ROW]}, {"a": [ROW | {"price": 5}]}, ["a[0].price: 3 → 5"], id="in-a-row"),
        pytest.param({"a": [ROW, OTHER]}, {"a": [OTHER, ROW]}, ["a: in another order"], id="order"),
        pytest.param({"a": ["x"]}, {"a": ["x", "y"]}, ['a: ["x"] → ["x", "y"]'], id="tags"),
        pytest.param({}, {"a": 1}, ["a: not given → 1"], id="added"),
        pytest.param({"a": 7}, {"a": "7"}, ['a: 7 → "7"'], id="type"),
        pytest.param({"a": 1}, {"a": True}, ["a: 1 → true"], id="boolean"),
        pytest.param({"a": 1, "b": None}, {"a": 1.0}, [], id="same"),
    ],
)
def test_a_difference_is_said_in_a_few_words(before, after, said):
    assert [each.change for each in differences(before, after)] == said
