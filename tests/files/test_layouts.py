"""The same three replies, in the layouts that people save tables in."""

import io
import json

import numpy as np
import openpyxl
import pandas as pd
import pyarrow
import pytest

from workbench import replay, suggest
from workbench.errors import InputError
from workbench.files.datasets import read_inputs
from workbench.logs import BadRow, UnclearColumn, read_log

TEXTS = ['{"score": 1}', "{score: 2}", "Sorry, no."]
SCHEMA = {"type": "object", "properties": {"score": {"type": "integer"}}, "required": ["score"]}
ROWS = [{"id": number, "response": text} for number, text in enumerate(TEXTS)]
FRAME = pd.DataFrame(ROWS)

FILES = {
    **{
        f"pandas-{each}": FRAME.to_json(orient=each)
        for each in ("columns", "index", "split", "table", "records")
    },
    "pandas-named-index": FRAME.set_axis(list("abc")).to_json(),
    "pandas-one-column": FRAME[["response"]].to_json(),
    "columns": json.dumps({"response": TEXTS}),
    "data-list": json.dumps({"count": 3, "data": ROWS}),
    "data-list-a-row-a-line": '{"data": [\n' + ",\n".join(map(json.dumps, ROWS)) + "\n]}",
    "a-page-a-line": json.dumps({"data": ROWS[:2]}) + "\n" + json.dumps({"data": ROWS[2:]}),
    "nan": json.dumps([row | {"latency": float("nan")} for row in ROWS], indent=1),
    "comment": "// My log\n" + json.dumps(ROWS, indent=1),
    "markdown": "My log\n\n| id | response |\n|:--|--:|\n"
    + "".join(f"|  1 | {text}   |\n" for text in TEXTS),
}


def read(content, name=None, **options):
    return list(read_log(io.BytesIO(content.encode()), name=name, **options))


def texts(rows):
    return [row.line if isinstance(row, BadRow) else row.text for row in rows]


@pytest.mark.parametrize("layout", FILES)
def test_a_log_or_dataset_reads_the_same_in_every_layout(layout):
    assert texts(read(FILES[layout], "a.json" if layout == "comment" else None)) == TEXTS
    if layout != "a-page-a-line":
        rows = read_inputs(
            io.BytesIO(FILES[layout].encode()), name="a.json" * (layout == "comment"), variables=["response"]
        )
        assert [row["response"] for row in rows] == TEXTS


@pytest.mark.parametrize("column", [None, "response"])
@pytest.mark.parametrize(
    "table",
    [FRAME, FRAME.to_dict(), FRAME.to_dict("list"), dict(FRAME.items()), ROWS, pyarrow.table(FRAME)],
    ids=["frame", "dict", "lists", "series", "records", "arrow"],
)
def test_a_table_in_memory_is_a_log_and_a_dataset(table, column):
    counts = replay(table, schema=SCHEMA, column=column)
    assert (counts.valid, counts.repaired, counts.rejected) == (1, 1, 1)
    assert suggest(table, schema=SCHEMA, column=column).rejected == 1
    assert read_inputs(table, variables=["response"]) == ROWS


def test_a_frame_s_values_become_plain_data():
    frame = pd.DataFrame(
        {"Input": ["a"], "n": [np.int64(3)], "tags": [np.array([1, 2])], "gone": [pd.NA], "day": [pd.NaT]},
        index=pd.Index(["x"], name="id"),
    )
    assert json.dumps(read_inputs(frame)) == json.dumps(
        [{"id": "x", "input": "a", "n": 3, "tags": [1, 2], "gone": None, "day": None}]
    )
    assert replay(pd.Series(["{}", None])).unreadable == 1


def test_columns_of_unequal_length_are_refused():
    with pytest.raises(InputError, match="equally long"):
        replay({"id": [1], "response": TEXTS})


def test_a_value_split_between_reads_is_whole():
    rows = [{"response": "x" * number, "n": 1.5e-7} for number in range(1200)]
    replies = read(json.dumps({"data": rows}, indent=1))
    assert [(len(reply.text), reply.line) for reply in replies] == [(n, 3 + 4 * n) for n in range(1200)]


def test_a_hidden_sheet_is_ignored_and_an_unread_one_is_named():
    book, file = openpyxl.Workbook(), io.BytesIO()
    for title, cells in (("old", ["{}"]), ("May", TEXTS), ("June", ["{}"])):
        sheet = book.create_sheet(title)
        for cell in ("response", *cells):
            sheet.append([cell])
    book["old"].sheet_state = "hidden"
    book.save(file)
    counts = replay(file, schema=SCHEMA)
    assert counts.total == 3
    assert [("'June'" in note.message, note.is_incomplete) for note in counts.log.notes] == [(True, True)]


def test_quotes_in_an_unquoted_tsv_do_not_swallow_rows():
    assert texts(read('id\ttext\n1\t"Fine\n2\tb\n3\tIt is 5"\n', "a.tsv")) == ['"Fine', "b", 'It is 5"']
    assert texts(read('id\ttext\n1\t"{\n\t""a"": 1}"\n2\t"a\nb"\n', "a.tsv")) == ['{\n\t"a": 1}', "a\nb"]


def test_a_bar_may_be_escaped_in_a_markdown_table():
    assert texts(read("id | text\n--- | ---\n1 | a \\| b\n", "a.md")) == ["a | b"]


@pytest.mark.parametrize("first", ['Sure: {"score": 1}', '{"score": 1}'])
def test_one_reply_a_line_is_read_on_request(first):
    content = f"{first}\r\n\r\n{{score: 2}}\r\nSorry, no.\r\n"
    with pytest.raises(UnclearColumn, match=r"use --column '\.'") as asked:
        read(content, "a.txt")
    assert first not in asked.value.columns
    assert texts(read(content, "a.txt", column=".")) == [first, "{score: 2}", "Sorry, no."]


@pytest.mark.parametrize("column", ["turns.1.said", "turns.-1.said"])
def test_a_path_may_index_a_list_and_is_offered(column):
    content = json.dumps({"q": "q", "turns": [{"said": "a"}, {"said": "b"}]})
    assert texts(read(content, column=column)) == ["b"]
    with pytest.raises(UnclearColumn) as asked:
        read(content)
    assert asked.value.columns == ("q", "turns.0.said", "turns.1.said")


@pytest.mark.parametrize(
    ("content", "column"),
    [
        ('{"finish_reason": "stop", "llm": {"raw": "a", "finish_reason": "length"}}', "llm.raw"),
        ('{"llm": [{"message": {"raw": "a"}, "stop_reason": "max_tokens"}]}', "llm.0.message.raw"),
        ("llm.raw,llm.finish_reason\na,length\n", "llm.raw"),
    ],
)
def test_the_finish_reason_next_to_a_nested_reply_is_used(content, column):
    assert [(reply.text, reply.finish_reason) for reply in read(content, column=column)] == [("a", "length")]


@pytest.mark.parametrize(
    "content", ['{"response": NaN, "error": "Timed out"}', "response,error\nnan,Timed out"]
)
def test_a_missing_reply_next_to_an_error_is_a_failed_request(content):
    assert read(content) == [BadRow(content.count("\n") + 1, "The request failed: Timed out", "failed")]


@pytest.mark.parametrize("column", [None, "content"])
def test_only_the_assistant_s_messages_in_a_transcript_are_replies(column):
    rows = read("role,content\nsystem,Rate it.\nUser,Hi\nassistant,a\ntool,{}\n", column=column)
    assert [getattr(row, "kind", None) or row.text for row in rows] == ["skipped", "skipped", "a", "skipped"]


def test_a_user_s_role_in_an_application_does_not_make_a_transcript():
    assert texts(read("role,response\nuser,a\n")) == ["a"]


@pytest.mark.parametrize("tokens", ["1200", "1,200", "1.200", "1\u00a0200", "1200.0", "1.200E+03"])
def test_a_spreadsheet_s_spellings_of_a_count_and_a_finish_reason(tokens):
    [reply] = read(f"Reply;Finish Reason;Input Tokens;Output Tokens\na;Length.;{tokens};9\n")
    assert (reply.finish_reason, reply.tokens) == ("length", 1209)


def test_a_one_column_workbook_keeps_its_empty_replies():
    frame, file = pd.DataFrame({"reply": ["a", "", None, "b", ""]}), io.BytesIO()
    frame.to_excel(file, index=False)
    assert texts(read_log(file)) == texts(read(frame.to_csv(index=False))) == ["a", "", "", "b", ""]
