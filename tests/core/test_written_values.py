from datetime import date, datetime
from decimal import Decimal

import pytest

from workbench.core.written_values import (
    Amount,
    as_json_number,
    currency_spellings,
    date_readings,
    read_amount,
    read_date,
)


@pytest.mark.parametrize(
    ("text", "mark", "number", "unit"),
    [
        ("1,234.50", ".", "1234.5", ""),
        ("1.234,50", ",", "1234.5", ""),
        ("1\u202f234,5 €", ",", "1234.5", "€"),
        ("CHF 1'234.50", ".", "1234.5", "chf"),
        ("12,34,567", ".", "1234567", ""),
        ("-$5", ".", "-5", "$"),
        ("$-5", ".", "-5", "$"),
        ("−5", ".", "-5", ""),
        ("($1,200.00)", ".", "-1200", "$"),
        (".5", ".", "0.5", ""),
        ("1e3", ".", "1000", ""),
        ("１２", ".", "12", ""),
        ("12 %", ".", "12", "%"),
    ],
)
def test_an_amount_is_read_with_its_sign_and_unit(text, mark, number, unit):
    assert read_amount(text, mark) == Amount(Decimal(number), unit)


@pytest.mark.parametrize(
    "text",
    ["1,5", "1,23,4", "1,234 567", "0150", "$1.2M", "5-6", "10²", "1½", "(5)", "NaN", "--5", "1.2.3", ""],
)
def test_text_that_is_not_one_amount_is_not_read(text):
    assert read_amount(text, ".") is None


def test_a_number_that_a_float_would_change_is_not_converted():
    assert as_json_number(Decimal("19.99")) == 19.99
    assert as_json_number(Decimal("123456789012345678901234567890.0")) == 123456789012345678901234567890
    assert as_json_number(Decimal("0.12345678901234567890123")) is None


def test_a_currency_is_known_by_code_sign_and_name():
    assert {"cad", "ca$", "$", "dollars"} <= currency_spellings("CAD", "en_US")
    assert "€" not in currency_spellings("CAD", "en_US")


@pytest.mark.parametrize(
    ("text", "order", "locale", "expected"),
    [
        ("2026-03-04", "DMY", "en", date(2026, 3, 4)),
        ("2026/3/4", None, "en", date(2026, 3, 4)),
        ("03/04/2026", "DMY", "en", date(2026, 4, 3)),
        ("03/04/2026", "MDY", "en", date(2026, 3, 4)),
        ("13.04.2026", None, "en", date(2026, 4, 13)),
        ("Wednesday, March 4th, 2026", "DMY", "en", date(2026, 3, 4)),
        ("4 Mar 2026", "MDY", "en", date(2026, 3, 4)),
        ("4. März 2026", "DMY", "de_DE", date(2026, 3, 4)),
        ("2026년 3월 4일", "YMD", "ko", date(2026, 3, 4)),
        ("03/04/2026 3:30 pm", "DMY", "en", datetime.fromisoformat("2026-04-03T15:30")),
        ("4 March 2026 at 9am", None, "en", datetime.fromisoformat("2026-03-04T09:00")),
    ],
)
def test_a_date_is_read_in_the_stated_order(text, order, locale, expected):
    assert read_date(text, order, locale) == expected


@pytest.mark.parametrize(
    "text",
    [
        "13/04/2026",
        "03/04/26",
        "March 2026",
        "4 March",
        "tomorrow",
        "2026",
        "02/30/2026",
        "5 6 March 2026",
        "4-6 March 2026",
    ],
)
def test_an_incomplete_or_impossible_date_is_not_completed(text):
    assert read_date(text, "MDY") is None


def test_with_no_order_a_date_may_have_two_readings():
    assert date_readings("03/04/2026") == {date(2026, 3, 4), date(2026, 4, 3)}
    assert read_date("03/04/2026") is None
