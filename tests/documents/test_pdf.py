import pytest

from tests.support.documents import pdf
from workbench.documents.pdf import open_pdf, pdf_pages, word_boxes

WHITE_BOX = "q 1 g 145 737 60 16 re f Q"  # Over text at (150, 100).
FOOTER = [
    (20, y, "This document is confidential, and is meant only for its addressee. " * 2) for y in (20, 820)
]
PROSE = [
    (50, 100 + 14 * line, "The tenant pays the rent on the first day of each month.") for line in range(9)
]


def page_of(data):
    """The app marks words on the page's picture, so each needs its box."""
    [page] = pdf_pages(data)
    with open_pdf(data) as document:
        assert len(word_boxes(document, 0)) == len(page.text.split())
    return page


def image(width, height):
    return f"q {width} 0 0 {height} 0 0 cm BI /W 1 /H 1 /BPC 8 /CS /G ID a EI Q"


@pytest.mark.parametrize(
    ("drawn", "is_picture"),
    [
        pytest.param([image(595, 842), *FOOTER], True, id="stamped-scan"),
        pytest.param([image(595, 500), *PROSE], True, id="scan-under-a-letter"),
        pytest.param([image(595, 842), "3 Tr", *PROSE], False, id="layer-of-text"),
        pytest.param([image(595, 250), *PROSE], False, id="illustration"),
    ],
)
def test_a_large_image_is_sent_unless_text_lies_on_it(drawn, is_picture):
    assert (page_of(pdf(drawn)).picture is not None) == is_picture


@pytest.mark.parametrize(
    ("base", "rise", "small", "after", "text"),
    [
        ("x10", 4, "12", "/L", "x10^12/L"),
        ("x10", 4, "-3", " g", "x10^-3 g"),
        ("1,234.00", 4, "1", "", "1,234.00^1"),
        ("Due 1", 4, "st", " May", "Due 1st May"),
        ("Note ", 4, "1", "500", "Note 1 500"),
        ("CO", -3, "2", "", "CO2"),
        ("12", 0, ".50", "", "12.50"),
    ],
)
def test_raised_digits_do_not_become_part_of_a_number(base, rise, small, after, text):
    drawn = f"BT 50 700 Td /F 10 Tf ({base}) Tj /F 7 Tf {rise} Ts ({small}) Tj /F 10 Tf 0 Ts ({after}) Tj ET"
    assert page_of(pdf([drawn])).text == text


@pytest.mark.parametrize(
    ("drawn", "words"),
    [
        pytest.param(
            [(50, 100, "Total"), (150, 100, "500.00"), WHITE_BOX, (150, 100, "450.00")],
            "Total 450.00",
            id="corrected",
        ),
        pytest.param(
            [(120, 100, "Total   500.00"), WHITE_BOX, (150, 100, "450.00")],
            "Total 450.00",
            id="part-of-a-line",
        ),
        pytest.param([(50, 100, "Name"), (150, 100, "Ann"), "145 737 60 16 re f"], "Name", id="blacked-out"),
        pytest.param([WHITE_BOX, (150, 100, "500.00")], "500.00", id="background"),
        pytest.param(
            [(150, 100, "500.00"), "q 1 g 0 0 595 842 re 9 9 500 800 re f* Q"], "500.00", id="frame"
        ),
        pytest.param([(50, 100, "over 4500"), (88, 100, "7")], "over 4500 7", id="overlapping-cells"),
    ],
)
def test_text_that_is_drawn_over_is_read_as_the_page_shows_it(drawn, words):
    page = page_of(pdf(drawn))
    assert (page.text.split(), page.picture) == (words.split(), None)


def test_a_number_with_a_digit_painted_over_makes_its_page_a_picture():
    assert page_of(pdf([(150, 100, "500.00"), "q 1 g 145 737 10.5 16 re f Q", (150, 100, "4")])).picture


def test_a_header_that_is_turned_stands_over_its_column():
    names = {200: "Ordered", 225: "Delivered", 250: "Damaged"}
    headers = [f"BT /F 10 Tf 0 1 -1 0 {x + 8} 757 Tm ({name}) Tj ET" for x, name in names.items()]
    cells = [(50, 100, "Bolt"), (200, 100, "10"), (225, 100, "8"), (50, 114, "Nut"), (250, 114, "5")]
    stamp = "BT /F 10 Tf 0 1 -1 0 20 700 Tm (Form 7) Tj ET"
    *above, bolt, nut, _, last = page_of(pdf([*headers, *cells, stamp])).text.splitlines()
    columns = [line.index(name) for line, name in zip(above, names.values(), strict=True)]
    assert columns == pytest.approx([bolt.index("10"), bolt.index("8"), nut.index("5")], abs=1)
    assert last == "Form 7"


def test_a_list_in_a_form_gives_the_label_that_it_shows():
    form = pdf([(50, 50, "Type")], fields=[(150, 50, "02")])
    form = form.replace(b"/FT /Tx", b"/FT /Ch /Ff 131072 /Opt [[(01) (Motor)] [(02) (Home)]]")
    assert page_of(form).text.split() == ["Type", "Home"]
