import pytest

from workbench import Recipe
from workbench.core.values import json_path
from workbench.errors import InputError
from workbench.scoring.corrections import corrected, form_fields
from workbench.scoring.expected import as_label
from workbench.scoring.score import score

ITEM = {"type": "object", "properties": {"name": {"type": "string"}, "qty": {"type": "integer"}}}
SCHEMA = {
    "type": "object",
    "properties": {
        "zip": {"type": ["string", "null"]},
        "paid": {"type": "boolean"},
        "items": {"type": "array", "items": ITEM},
    },
}
UNORDERED = Recipe.from_dict({"scoring": {"$.items": "unordered"}}).scoring
PEN, INK = {"name": "pen", "qty": 1}, {"name": "ink", "qty": 2}


def correct(value, answer, texts, scoring=None):
    fields = form_fields(value, None if answer is None else score(value, answer, scoring), SCHEMA)
    numbers = {json_path(field.location): number for number, field in enumerate(fields)}
    start = as_label(value, SCHEMA) if answer is None else answer
    return corrected(start, fields, {numbers[path]: text for path, text in texts.items()}, SCHEMA)


@pytest.mark.parametrize(
    ("value", "answer", "texts", "result"),
    [
        pytest.param(
            {"zip": "1"}, None, {"$.zip": "12345", "$.paid": "TRUE"},
            {"zip": "12345", "paid": True, "items": None}, id="types-follow-the-schema",
        ),
        pytest.param({"zip": "1"}, {"zip": "1"}, {"$.zip": " "}, {"zip": None}, id="empty-is-not-given"),
        pytest.param(
            {"zip": "1", "paid": True}, {"zip": "2"}, {"$.paid": "false"}, {"zip": "2", "paid": False},
            id="a-field-that-was-not-labelled",
        ),
        pytest.param(None, None, {"$.zip": "7"}, {"zip": "7"}, id="the-model-gave-no-value"),
        pytest.param(
            {"items": [PEN, INK]}, {"items": [PEN]}, {"$.items[1].name": "ink", "$.items[1].qty": "2"},
            {"items": [PEN, INK]}, id="an-item-is-added",
        ),
        pytest.param(
            {"items": [PEN]}, {"items": [PEN, INK]}, {"$.items[1].name": "", "$.items[1].qty": ""},
            {"items": [PEN]}, id="an-item-is-removed",
        ),
        pytest.param(
            {"items": [PEN, PEN]}, {"items": [PEN, PEN]}, {"$.items[1].qty": "5"},
            {"items": [PEN, PEN | {"qty": 5}]}, id="equal-items",
        ),
    ],
)  # fmt: skip
def test_a_correction_changes_only_its_field(value, answer, texts, result):
    assert correct(value, answer, texts) == result


def test_in_an_unordered_list_the_paired_item_is_corrected():
    value, answer = {"items": [INK | {"qty": 3}, PEN]}, {"items": [PEN, INK]}
    assert correct(value, answer, {"$.items[0].qty": "3"}, UNORDERED) == {"items": [PEN, INK | {"qty": 3}]}
    assert answer == {"items": [PEN, INK]}


def test_a_label_that_no_reply_could_match_is_refused():
    with pytest.raises(InputError, match=r"Not saved. paid: .* wants true or false"):
        correct({"paid": True}, None, {"$.paid": "perhaps"})
