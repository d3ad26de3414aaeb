import csv
import io
from datetime import date

import openpyxl
import pytest

from workbench.errors import InputError
from workbench.files.datasets import read_inputs
from workbench.files.spreadsheet import to_csv

ROWS = [{"input": "Hi, 민수", "code": "007"}, {"input": "NA", "code": "1,50"}]


def read(content, name="inputs.csv", variables=("input", "code")):
    content = content.encode() if isinstance(content, str) else content
    return read_inputs(io.BytesIO(content), name=name, variables=variables)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        pytest.param("a.csv", 'input,code\n"Hi, 민수",007\nNA,"1,50"\n', id="clean"),
        pytest.param("a.csv", "\ufeffinput;code\r\nHi, 민수;007\r\nNA;1,50\r\n", id="european-excel"),
        pytest.param("a.csv", "sep=;\ninput;code\nHi, 민수;007\nNA;1,50", id="separator-hint"),
        pytest.param("a.tsv", "input\tcode\rHi, 민수\t007\rNA\t1,50\r", id="tabs"),
        pytest.param("a.txt", "INPUT|Code \nHi, 민수|007\nNA|1,50\n", id="other-case"),
        pytest.param("a.csv", 'input, code\n"Hi, 민수", 007\nNA, "1,50"\n', id="space-after-comma"),
        pytest.param("a.csv", "Tests, May, v2\n\ninput;code\nHi, 민수;007\n;\n\nNA;1,50\n", id="title"),
        pytest.param("a.csv", "```csv\ninput;code\nHi, 민수;007\nNA;1,50\n```\n\n", id="copied-from-a-chat"),
        pytest.param("a.csv", "Input;\ninput;code\nHi, 민수;007\nNA;1,50\n", id="title-like-a-column"),
        pytest.param("a.csv", ";input;code;;\n0;Hi, 민수;007;;\n1;NA;1,50;;\n", id="unnamed-columns"),
        pytest.param("a.csv", "input;code\nHi, 민수;007\ninput;code\nNA;1,50\n", id="two-files-joined"),
        pytest.param(
            "a.jsonl",
            '{"Input": "Hi, 민수", "code": "007"}\r\n\r\n{"input": "NA", "code": "1,50"}',
            id="jsonl",
        ),
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(name, content):
    assert read(content, name) == ROWS


@pytest.mark.parametrize("variables", [("input",), ()])
def test_a_single_column_keeps_its_commas_and_quotes(variables):
    content = 'My tests\nInput\nWell, yes; no\n"Hi," he said\n"a, ""b""\nc"\n"open\nlast, one\n'
    texts = [row["input"] for row in read(content, variables=variables)]
    assert texts == ["Well, yes; no", '"Hi," he said', 'a, "b"\nc', '"open', "last, one"]


def test_an_input_is_taken_neither_for_totals_nor_for_the_header():
    assert read("input,code\nTotal,sum\n") == [{"input": "Total", "code": "sum"}]
    assert read("input\nHello\nInput, please\n") == [{"input": "Hello"}, {"input": "Input, please"}]


def test_a_huge_cell():
    text = "a, b\n" * 300_000
    assert read(f'input,code\n"{text}",1\n') == [{"input": text, "code": "1"}]


def test_expected_columns_are_recognised_in_any_case():
    assert read("Input,Expected.userId\na,1\n") == [{"input": "a", "expected.userId": "1"}]


def test_a_workbook_gives_cells_as_typed(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Notes on the next sheet"])
    sheet = book.create_sheet()
    for row in [["Test set"], [], ["Input", "Code"], ["NA", 7], [], ["=1+1", 0.035], [date(2026, 1, 2), 3.0]]:
        sheet.append(row)
    sheet.append(["No code"])
    sheet["B4"].number_format, sheet["B6"].number_format = "000", "0%"
    book.save(tmp_path / "a.xlsx")
    assert read_inputs(tmp_path / "a.xlsx", variables=["input", "code"]) == [
        {"input": "NA", "code": "007"},
        {"input": "=1+1", "code": "3.5%"},
        {"input": "2026-01-02", "code": "3"},
        {"input": "No code", "code": ""},
    ]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        pytest.param("", "no rows", id="empty"),
        pytest.param("input,code\n", "no rows", id="header-only"),
        pytest.param("id,input\n1,a\nTotal,\n", "Line 3: the row has nothing under", id="total-row"),
        pytest.param("input,code\na,1\nTOTAL,1\n", "Line 3: This is a row of totals", id="total-as-input"),
        pytest.param("sentence,n\na,1\n", "columns are 'sentence', 'n'", id="other-columns"),
        pytest.param("input,code\na,1\nHi, you,2\n", "Line 3: The row has 3 cells", id="unquoted-comma"),
        pytest.param("input,Input\na,b\n", "both mean 'input'", id="one-column-twice"),
        pytest.param("input,code\ncafé,1\n".encode("cp1252"), "--encoding", id="cp1252"),
    ],
)
def test_a_bad_table_names_the_cause(content, cause):
    with pytest.raises(InputError, match=cause):
        read(content)


def test_a_deeply_nested_input_is_refused():
    with pytest.raises(InputError, match="Line 2"):
        read('{"input": "a"}\n{"input": ' + "[" * 700 + "]" * 700 + "}", "a.jsonl")


def test_exported_cells_never_run_as_formulas():
    texts = ["=1+1", " +1", "-A1", "@SUM(A1)", "\t=1", "＝1", "\n=1"]
    rows = [{"=head": text} for text in [*texts, -3, "a;=1", {"k": "한"}, "\ud800", None]]
    exported = to_csv(rows).decode("utf-8-sig")
    cells = [row[0] for row in csv.reader(io.StringIO(exported, newline=""))]
    assert cells == ["'=head", *(f"'{text}" for text in texts), "-3", "a;=1", '{"k": "한"}', "\\ud800", ""]
    assert '"a;=1"' in exported
