import csv
import io
from datetime import date

import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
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
        pytest.param("a.csv", "By;Kim;\n;;\n;input;code\n0;Hi, 민수;007\n1;NA;1,50\n", id="title-and-index"),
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
    content = 'Input\nWell, yes; no\n"Hi," he said\n"a, ""b""\nc"\n"open\nlast, one\n'
    texts = [row["input"] for row in read(content, variables=variables)]
    assert texts == ["Well, yes; no", '"Hi," he said', 'a, "b"\nc', '"open', "last, one"]


@pytest.mark.parametrize("separator", ",;\t|")
@pytest.mark.parametrize(
    "odd_row",
    [["Total", "5"], ["Who?", "input"], ["input", "expected"], ["-", "%"], ["message", "direction"]],
)
def test_what_a_cell_says_never_makes_its_row_a_header_or_a_total(separator, odd_row):
    for position in range(3):
        rows = [["Hello", "in"], ["Bye", "out"]]
        rows.insert(position, odd_row)
        content = "".join(separator.join(row) + "\n" for row in [["message", "direction"], *rows])
        assert read(content, variables=()) == [{"message": text, "direction": way} for text, way in rows]


@pytest.mark.parametrize(
    ("content", "rows"),
    [
        ("input\nHello\nInput, please\n", [{"input": "Hello"}, {"input": "Input, please"}]),
        ("text,tags\na,x|y|z\nb,x|y|z\n", [{"text": "a", "tags": "x|y|z"}, {"text": "b", "tags": "x|y|z"}]),
        (
            "Report,,\nDate,May,\n,,\ntext,team,note\na,x,\nb,x,\nc,x,\n",
            [{"text": text, "team": "x", "note": ""} for text in "abc"],
        ),
        ("text,team,\na,x,\n,,\nb,x,mine\nc,x,\nd,x,\n", [{"text": text, "team": "x"} for text in "abcd"]),
        ("Title,\ntext,team\na,\nb,\nc,\n", [{"text": text, "team": ""} for text in "abc"]),
    ],
    ids=["one-column", "another-separator-in-cells", "wide-title", "note-after-a-gap", "no-labels-yet"],
)
def test_the_header_is_the_first_row_as_wide_as_the_table(content, rows):
    assert read(content, variables=()) == rows


@pytest.mark.parametrize("suffix", ["csv", "xlsx", "parquet"])
def test_the_index_that_pandas_saves_is_no_column(tmp_path, suffix):
    frame, path = pd.DataFrame({"message": ["a", "b"], "team": ["x", "y"]}), tmp_path / f"a.{suffix}"
    {"csv": frame.to_csv, "xlsx": frame.to_excel, "parquet": frame.to_parquet}[suffix](path)
    assert read_inputs(path) == frame.to_dict("records")


@pytest.mark.parametrize(
    ("name", "before", "after"),
    [
        ("a.csv", "input,code\n", ",1\n"),
        ("a.csv", 'input,code\n"', '",1\n'),
        ("a.jsonl", '{"input": "', '"}'),
    ],
)
def test_a_cell_past_the_limit_is_refused(name, before, after):
    with pytest.raises(InputError, match=r"Line \d: .* longer than 16,000,000"):
        read(before + "x" * 17_000_000 + after, name)


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_a_line_end_between_two_reads_is_one_line_end(newline):
    for length in range(65_520, 65_526):
        with pytest.raises(InputError, match="Line 3: "):
            read(newline.join(["input,code", "x" * length + ",1", "a,b,c", ""]))


def test_parquet_and_frames_keep_maps_and_short_floats(tmp_path):
    price = pa.float32()
    table = pa.table(
        {
            "price": pa.array([19.99], price),
            "lines": pa.array([[{"price": 0.1}]], pa.list_(pa.struct([("price", price)]))),
            "counts": pa.array([{"k": 1}], pa.map_(pa.string(), pa.int64())),
        }
    )
    pq.write_table(table, tmp_path / "a.parquet")
    rows = [{"price": 19.99, "lines": [{"price": 0.1}], "counts": {"k": 1}}]
    assert read_inputs(tmp_path / "a.parquet") == read_inputs(table) == rows
    assert read_inputs(pd.DataFrame({"price": [19.99, None], "n": [1, 2]}).astype({"price": "float32"})) == [
        {"price": 19.99, "n": 1},
        {"price": None, "n": 2},
    ]


def workbook(*rows):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    return book


def read_workbook(book):
    book.save(file := io.BytesIO())
    return read_inputs(file)


@pytest.mark.parametrize(
    ("number", "number_format", "shown"),
    [
        (0.00001, "0.00", "0.00001"),
        (-7, "000", "-007"),
        (21341234, "00000-0000", "02134-1234"),
        (12345678, r"000\-00\-0000", "012-34-5678"),
        (4.5, "0.00", "4.50"),
        (0.5, "0%", "50%"),
    ],
)
def test_a_workbook_s_number_is_read_as_shown_but_never_rounded(number, number_format, shown):
    book = workbook(["input", "code"], ["a", number])
    book.active["B2"].number_format = number_format
    assert read_workbook(book) == [{"input": "a", "code": shown}]


def test_a_label_merged_over_rows_counts_for_each():
    book = workbook(["Title"], ["input", "team"], ["a", "x"], ["b"], ["c"], ["d", "y"])
    book.active.merge_cells("A1:B1")
    book.active.merge_cells("B3:B4")
    assert [row["team"] for row in read_workbook(book)] == ["x", "x", "", "y"]


def test_a_formula_with_no_stored_result_is_refused():
    with pytest.raises(InputError, match="cell B2 holds a formula"):
        read_workbook(workbook(["input", "team"], ["a", "=UPPER(A2)"]))


def test_a_title_that_may_be_a_header_with_a_name_missing_is_pointed_out():
    notes = []
    read_inputs(io.BytesIO(b"message,team,\nHi,x,seen\nBye,y,new\n"), on_note=notes.append)
    assert [str(note).partition(".")[0] for note in notes] == ["Line 1 was read as a title"]


def test_a_huge_cell():
    text = "a, b\n" * 300_000
    assert read(f'input,code\n"{text}",1\n') == [{"input": text, "code": "1"}]


def test_expected_columns_are_recognised_in_any_case():
    assert read("Input,Expected.userId\na,1\n") == [{"input": "a", "expected.userId": "1"}]


def test_a_workbook_gives_cells_as_typed(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Notes on the next sheet"])
    sheet = book.create_sheet()
    for row in [["Test set"], [], ["Input", "Code"], ["NA", 7], [], ["1+1", 0.035], [date(2026, 1, 2), 3.0]]:
        sheet.append(row)
    sheet.append(["No code"])
    sheet["B4"].number_format, sheet["B6"].number_format = "000", "0%"
    book.save(tmp_path / "a.xlsx")
    assert read_inputs(tmp_path / "a.xlsx", variables=["input", "code"]) == [
        {"input": "NA", "code": "007"},
        {"input": "1+1", "code": "3.5%"},
        {"input": "2026-01-02", "code": "3"},
        {"input": "No code", "code": ""},
    ]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        pytest.param("", "no rows", id="empty"),
        pytest.param("input,code\n", "no rows", id="header-only"),
        pytest.param("id,input\n1,a\nTotal,\n", "Line 3: the row has nothing under", id="total-row"),
        pytest.param("input,code\na,1\nb\n", "Line 3: The row has 1 cell,", id="too-few-cells"),
        pytest.param("input,code,\na,1,\nHi, you,2,\n", "Line 3: The row has 4 cells", id="padded-comma"),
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


def test_a_note_in_an_unnamed_last_column_is_left_out(tmp_path):
    book = openpyxl.Workbook()
    for cells in (["input", "code"], ["a", "1"], ["b", "2", "note"], [None, None, "note"], ["c", "3"]):
        book.active.append(cells)
    book.save(tmp_path / "table.xlsx")
    from_csv = read("input,code,\na,1,\nb,2,note\n,,note\nc,3,\n")
    assert from_csv == read_inputs(tmp_path / "table.xlsx") == read("input,code\na,1\nb,2\nc,3\n")


@pytest.mark.parametrize(
    ("last", "is_noted"), [("Total", True), ("Grand total:", True), ("Total loss", False)]
)
def test_a_last_row_that_looks_like_a_total_is_kept_and_named(tmp_path, last, is_noted):
    (path := tmp_path / "t.csv").write_text(f"input,expected.n\nTwo,2\nThree,3\n{last},5\n\n")
    notes = []
    assert read_inputs(path, on_note=notes.append)[-1] == {"input": last, "expected.n": "5"}
    assert [f"Line 4 starts with {last!r}" in str(note) for note in notes] == ([True] if is_noted else [])
