import pytest

from workbench import WorkbenchError, doubts
from workbench.reviewing.doubt import LIKELY_WRONG

EMAIL = "Hi, this is Ann Lee. Order 1,042 arrived broken on March 4, 2026. Please refund $19.50."


def by_path(value, **options):
    return {doubt.path: doubt for doubt in doubts(value, **options)}


def test_every_scalar_gets_a_doubt_in_order():
    found = doubts({"a": None, "b": [1, {"c": True}], "d": [], "e": "x"}, source="")
    assert [(doubt.path, doubt.value) for doubt in found] == [
        ("$.a", None),
        ("$.b[0]", 1),
        ("$.b[1].c", True),
        ("$.e", "x"),
    ]


def test_values_in_the_input_have_a_span_and_no_doubt():
    found = doubts({"name": "ann lee", "order": 1042, "date": "2026-03-04", "refund": 19.5}, source=EMAIL)
    assert [EMAIL[slice(*doubt.span)] for doubt in found] == ["Ann Lee", "1,042", "March 4, 2026", "19.50"]
    assert {(doubt.score, doubt.reasons) for doubt in found} == {(0, ())}


def test_made_up_values_are_marked_with_a_reason():
    found = by_path({"city": "Paris", "refund": 25}, source=EMAIL)
    assert found["$.city"].reasons == ("The input does not contain this text.",)
    assert found["$.city"].score > found["$.refund"].score >= LIKELY_WRONG


def test_fields_that_are_not_quotations_are_not_marked_for_that():
    value = {
        "mood": "angry",
        "sentiment": "negative",
        "urgent": True,
        "phone": None,
        "rating": 2,
        "summary": "The customer wants money back for a damaged delivery.",
        "note": "A damaged parcel.",
    }
    properties = {"mood": {"enum": ["calm", "angry"]}, "note": {"description": "Summarise the problem."}}
    assert {doubt.score for doubt in doubts(value, source=EMAIL, schema={"properties": properties})} == {0}


def test_a_summary_is_marked_for_a_name_or_number_that_the_input_lacks():
    [doubt] = doubts({"summary": "The customer, Bob, wants 19.50 back for 3 orders."}, source=EMAIL)
    assert doubt.reasons == ("It mentions Bob, 3, which the input does not.",)


def test_part_of_a_name_is_a_weak_reason():
    [doubt] = doubts({"name": "Ann"}, source=EMAIL)
    assert 0 < doubt.score < LIKELY_WRONG
    assert '"Ann Lee"' in doubt.reasons[0]


def test_one_mention_used_for_two_fields_is_a_reason():
    found = by_path({"city": "Ely", "state": "Ely"}, source="rain in Ely?")
    assert found["$.city"].reasons == ("The input says it once, but it is also given as state.",)


def test_doubt_grows_with_the_share_of_others_that_disagree():
    others = [{"a": 1, "b": 2, "c": 9}, {"a": "1.0", "b": 8, "c": 9}]
    found = by_path({"a": 1, "b": 2, "c": 3}, others=others)
    assert found["$.c"].score > found["$.b"].score > found["$.a"].score == 0
    assert found["$.b"].reasons == ("It is missing or different in 1 of 2 other answers, such as 8.",)


def test_list_order_and_an_absent_key_for_null_are_no_disagreement():
    found = doubts({"tags": ["a", "b"], "city": None}, others=[{"tags": ["B", "A"]}])
    assert {doubt.score for doubt in found} == {0}


def test_a_null_is_doubted_where_others_give_a_value():
    [doubt] = doubts({"city": None}, others=[{"city": "Ely"}])
    assert doubt.score >= LIKELY_WRONG


def test_true_does_not_agree_with_one():
    assert doubts({"a": True}, others=[{"a": 1}])[0].score >= LIKELY_WRONG


def test_summaries_in_other_words_are_not_marked():
    [doubt] = doubts({"summary": "A broken order."}, others=[{"summary": "The parcel was damaged."}])
    assert doubt.score < LIKELY_WRONG


@pytest.mark.parametrize("options", [{"source": b"bytes"}, {"others": {"a": 1}}, {"schema": "text"}])
def test_a_wrong_argument_is_named(options):
    with pytest.raises(WorkbenchError, match=next(iter(options))):
        doubts({"a": 1}, **options)


def test_a_label_is_doubted_when_the_input_names_another():
    schema = {"type": "object", "properties": {"intent": {"enum": ["cancel_transfer", "lost_card"]}}}
    [right], [wrong] = (
        doubts({"intent": label}, source="I lost my card", schema=schema)
        for label in ("lost_card", "cancel_transfer")
    )

    assert right.score == 0
    assert wrong.score >= 1
    assert 'The input\'s words fit the label "lost_card" better.' in wrong.reasons


def test_a_gap_in_a_full_column_is_doubted_without_the_input():
    found = doubts({"lines": [{"price": price} for price in (1, 2, None, 4, 5)]})
    assert [doubt.path for doubt in found if doubt.score] == ["$.lines[2].price"]


def test_numbers_are_found_in_comma_separated_text():
    found = doubts([-141.58, 7075.5], source="2025-01-04,SPOTIFY,-141.58,7075.50")
    assert [doubt.score for doubt in found] == [0, 0]
