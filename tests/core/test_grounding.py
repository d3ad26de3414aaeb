import pytest

from workbench.core.grounding import Source, input_text


@pytest.mark.parametrize(
    ("value", "text", "quoted"),
    [
        ("new  york", "Fly to New\nYork today", "New\nYork"),
        ("Straße", "ﬁrst STRASSE 5", "STRASSE"),
        ("café", "at the Cafe\u0301.", "Cafe\u0301"),
        ("it's", "Yes, it’s here", "it’s"),
        ("서울", "내일 서울에서 만나요", "서울"),
        ("0150", "room 0150", "0150"),
        (1200.5, "Total: $1,200.50.", "1,200.50"),
        (1200.5, "Summe: 1.200,50 €", "1.200,50"),
        ("1200", "about 1 200 people", "1 200"),
        ("$1200", "for $1,200.00 only", "1,200.00"),
        (-5, "it was −5 outside", "−5"),
        (-40, "a loss of ($40)", "40"),
        (6, "pages 5-6", "6"),
        (2, "items 1,2,3", "2"),
        (21, "a table for twenty-one", "twenty-one"),
        (1_200_000, "raised $1.2 million", "1.2 million"),
        (0.12, "up 12% on the year", "12%"),
        ("2026-03-04", "due March 4th, 2026.", "March 4th, 2026"),
        ("2026-03-04", "am 4. März 2026", "4. März 2026"),
        ("2026-03-04", "on 04/03/26", "04/03/26"),
        ("2026-03-04", "on the 4th of March", "4th of March"),
        ("2026-03-04", "2026년 3월 4일에", "2026년 3월 4일"),
        ("4 March 2026", "due 2026-03-04", "2026-03-04"),
        ("2026-03-04T19:30:00", "March 4, 2026 at 7:30 pm", "March 4, 2026"),
        ("19:00", "at 7pm sharp", "7pm"),
    ],
)
def test_a_value_is_found_however_the_input_spells_it(value, text, quoted):
    found = Source(text).find(value)
    assert text[slice(*found.span)] == quoted
    assert found.same_punctuation


@pytest.mark.parametrize(
    ("value", "text"),
    [
        ("Ely", "barely"),
        ("MA", "tomato"),
        (5, "50 or 5.5 or 15"),
        (5, "it was -5"),
        (-6, "pages 5-6"),
        ("€5", "it costs $5"),
        ("2026-03-04", "March 4, 2025"),
        ("2026-03-04", "March 14, 2026"),
        ("2026-03-04", "14 March 2026"),
        ("2026-03-04", "2025년 3월 4일"),
        ("2026-03-04T19:30:00", "March 4, 2026"),
        ("07:00", "at 7pm"),
        ("", "anything"),
        (True, "true"),
        (None, "null"),
    ],
)
def test_a_value_that_the_input_does_not_give_is_not_found(value, text):
    assert Source(text).find(value) is None


def test_other_punctuation_is_found_and_marked():
    text = "a well known imple-\nmentation."
    found = Source(text).find("well-known implementation")
    assert (text[slice(*found.span)], found.same_punctuation) == ("well known imple-\nmentation", False)


def test_a_row_is_searched_in_all_its_variables():
    assert input_text({"title": "Rain", "pages": [{"n": 2}], "draft": True}) == "Rain\n\n2"
