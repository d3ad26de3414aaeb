import io
import json
import random
import tracemalloc
from contextlib import suppress
from dataclasses import replace

import openpyxl
import pyarrow
import pyarrow.parquet
import pytest

from tests.support.rounds import rounds
from workbench.core.messages import SavedReply
from workbench.errors import InputError
from workbench.logs import BadRow, UnclearColumn, read_log

REPLY = ' {"a": "한글 😀",\r\n "b": 007}\n'


def read(content, name="log.jsonl", **options):
    content = content.encode() if isinstance(content, str) else content
    return list(read_log(io.BytesIO(content), name=name, **options))


def lines(*records):
    return "".join(json.dumps(record) + "\n" for record in records)


def seen(rows):
    return [row.text if isinstance(row, SavedReply) else row.line for row in rows]


def chat(reason="stop", **message):
    choice = {"message": {"role": "assistant", **message}, "finish_reason": reason}
    return {"id": "c1", "choices": [choice], "usage": {"prompt_tokens": 7, "completion_tokens": 3}}


def response(*output, status="completed", **more):
    return {"object": "response", "status": status, "text": {"format": {}}, "output": output, **more}


def said(text):
    return {"type": "message", "content": [{"type": "output_text", "text": text}]}


def message(*content, reason="end_turn"):
    return {"type": "message", "content": content, "stop_reason": reason}


TEXT = {"type": "text", "text": REPLY}
THINKING = {"type": "thinking", "thinking": '{"a": 0}'}
CUT = {"status": "incomplete", "incomplete_details": {"reason": "max_output_tokens"}}
CALL = {"function": {"name": "f", "arguments": REPLY}}

FORMATS = {
    "chat": (chat(content=REPLY), REPLY, "stop"),
    "chat-cut-off": (chat("length", content=REPLY), REPLY, "length"),
    "chat-no-finish-reason": (chat(None, content=REPLY), REPLY, None),
    "chat-tool-call": (chat("tool_calls", content="On it.", tool_calls=[CALL]), REPLY, "stop"),
    "chat-refusal": (chat(content=None, refusal="I can't."), "I can't.", "stop"),
    "chat-all-reasoning": (chat("length", content=None), "", "length"),
    "chat-in-a-column": ({"prompt": "p", "response": chat(content=REPLY)}, REPLY, "stop"),
    "batch-chat": ({"response": {"status_code": 200, "body": chat(content=REPLY)}}, REPLY, "stop"),
    "batch-status-as-text": ({"response": {"status_code": "200", "body": chat(content="x")}}, "x", "stop"),
    "batch-response": ({"response": {"body": response(said(REPLY))}, "error": None}, REPLY, "stop"),
    "response": (response({"type": "reasoning", "summary": []}, said(REPLY)), REPLY, "stop"),
    "response-cut-off": (response(said(REPLY), **CUT), REPLY, "length"),
    "response-call": (response({"type": "function_call", "arguments": REPLY}), REPLY, "stop"),
    "anthropic": (message(THINKING, TEXT), REPLY, "stop"),
    "anthropic-cut-off": (message(TEXT, reason="max_tokens"), REPLY, "length"),
    "anthropic-tool": (message(TEXT, {"type": "tool_use", "input": {"a": "é"}}), '{"a": "é"}', "stop"),
    "anthropic-batch": (
        {"custom_id": "1", "result": {"type": "succeeded", "message": message(TEXT)}},
        REPLY,
        "stop",
    ),
    "promptfoo": ({"response": {"output": REPLY, "finishReason": "length"}}, REPLY, "length"),
    "promptfoo-object": ({"response": {"output": {"a": 10**25}}}, f'{{"a": {10**25}}}', None),
    "promptfoo-failed-assertion": ({"error": "no", "success": False, "response": {"output": "x"}}, "x", None),
    "column": ({"Completion": REPLY, "Finish Reason": "MAX_TOKENS"}, REPLY, "length"),
    "column-unknown-reason": ({"reply": REPLY, "finish_reason": "other"}, REPLY, "incomplete"),
    "column-with-the-loggers-verdict": ({"text": REPLY, "error": "JSONDecodeError"}, REPLY, None),
    "column-holding-data": ({"output": [{"type": "text", "n": 1}]}, '[{"type": "text", "n": 1}]', None),
    "string": ("lone \ud800 and \0", "lone \ud800 and \0", None),
}
CONTAINERS = {
    "lines": lambda record: lines(record, record),
    "lines-bom-crlf": lambda record: "\ufeff" + lines(record, record).replace("\n", "\r\n\r\n"),
    "list": lambda record: json.dumps([record, record]),
    "indented-list": lambda record: json.dumps([record, record], indent=2),
    "documents": lambda record: (json.dumps(record, indent=2) + "\n") * 2,
    "promptfoo": lambda record: json.dumps({"results": {"prompts": [{}], "results": [record] * 2}, "x": 1}),
}


@pytest.mark.parametrize("container", CONTAINERS)
@pytest.mark.parametrize("format", FORMATS)
def test_each_format_gives_its_reply_unaltered(format, container):
    record, text, reason = FORMATS[format]
    rows = read(CONTAINERS[container](record), name=None)
    assert [(row.text, row.finish_reason) for row in rows] == [(text, reason)] * 2


@pytest.mark.parametrize(
    "record",
    [
        pytest.param({"error": {"message": "boom"}}, id="error-body"),
        pytest.param({"custom_id": "1", "response": None, "error": {"message": "boom"}}, id="batch"),
        pytest.param(
            {"response": {"status_code": 429, "body": {"error": {"message": "boom"}}}}, id="batch-429"
        ),
        pytest.param(response(status="failed", error={"message": "boom"}), id="response"),
        pytest.param(
            {"choices": [{"finish_reason": "error", "error": {"message": "boom"}}]}, id="inside-a-200"
        ),
        pytest.param(
            {"custom_id": "1", "result": {"type": "errored", "error": {"error": "boom"}}}, id="claude"
        ),
        pytest.param({"success": False, "response": {"error": "boom"}}, id="promptfoo"),
        pytest.param({"text": "", "error": "boom"}, id="column"),
        pytest.param({"response": {"error": {"message": "boom"}}}, id="in-a-column"),
    ],
)
def test_a_failed_request_is_no_reply(record):
    assert read(lines(record, "x"))[0] == BadRow(1, "The request failed: boom", "failed")


def test_ids_tokens_and_schemas_are_kept():
    batch = {
        "id": "b",
        "custom_id": "mine",
        "response": {"body": chat(content="x")},
        "schema": {"type": "array"},
    }
    tokens = {"prompt_tokens": 7, "completion_tokens": 3, "tokens": 10}
    [reply] = read(lines(batch))
    assert replace(reply, format=None) == SavedReply(
        "x", "stop", line=1, schema={"type": "array"}, id="mine", **tokens
    )
    [reply] = read('text,schema,input_tokens,output_tokens\nx,"{""type"": ""array""}",7,3\n', "a.csv")
    assert replace(reply, format=None) == SavedReply("x", line=2, schema={"type": "array"}, **tokens)


def test_several_choices_are_several_replies_that_do_not_each_claim_the_tokens():
    record = chat(content="x")
    record["choices"] *= 2
    assert read(lines(record)) == [SavedReply("x", "stop", line=1, id="c1", format="chat completions")] * 2


@pytest.mark.parametrize(
    ("name", "content", "expected"),
    [
        pytest.param(
            "a.jsonl", b'{"text": "cut\n{"text": "a"}\n\n7\n{"text": "b"}', [1, "a", 4, "b"], id="json"
        ),
        pytest.param("a.jsonl", b'{"text": null}\n{"x": 1}\n{"text": "a"}', [1, 2, "a"], id="no-reply"),
        pytest.param("a.jsonl", b'{"choices": [{"delta": {}}]}\n{"text": "a"}', [1, "a"], id="stream-chunk"),
        pytest.param("a.jsonl", b"[" * 100_000 + b'\n{"text": "a"}', [1, "a"], id="deep"),
        pytest.param("a.json", b'[\n"a",\n7,\n"b",\n"cut', ["a", 3, "b", 5], id="document"),
        pytest.param("a.json", b"[" * 100_000, [1], id="deep-document"),
        pytest.param("a.csv", b'id,text\n1,"a\nb"\n2,x,y\n3\n4,c', ["a\nb", 4, 5, "c"], id="cell-count"),
        pytest.param("a.csv", b'id,text\n1,"open\n2,a\n3,"b"\n', [2, "a", "b"], id="stray-quote"),
        pytest.param(
            "a.csv", b'text\n{"a": 1, "b": 2}\n""\n\nx', ['{"a": 1, "b": 2}', "", "x"], id="one-column"
        ),
        pytest.param("a.csv", b'id,text\r\n1," a\r\nb "\r\n', [" a\r\nb "], id="newlines-stay"),
        pytest.param("a.csv", b"kind,side,content\ntext,output,a\n", ["a"], id="cells-like-column-names"),
    ],
)
def test_a_bad_row_is_reported_by_line_and_the_rest_go_on(name, content, expected):
    assert seen(read(content, name)) == expected


@pytest.mark.parametrize(
    ("content", "name", "offered"),
    [
        pytest.param("text,response\nq,a\n", "a.csv", ("text", "response"), id="two-candidates"),
        pytest.param(lines({"q": "q", "answer": "a"}), "a.jsonl", ("q", "answer"), id="no-candidate"),
    ],
)
def test_an_unclear_column_is_asked_about(content, name, offered):
    upload = io.BytesIO(content.encode())
    with pytest.raises(UnclearColumn, match="--column") as asked:
        list(read_log(upload, name=name))
    assert asked.value.columns == offered
    assert seen(read_log(upload, name=name, column=offered[1].upper())) == ["a"]


def test_a_column_may_be_nested():
    assert seen(read(lines({"llm": {"raw": "a"}}), column="llm.raw")) == ["a"]


def test_parquet_and_workbooks(tmp_path):
    table = pyarrow.table({"output": [REPLY, None], "finish_reason": ["length", None]})
    pyarrow.parquet.write_table(table, tmp_path / "a.parquet")
    assert seen(read_log(tmp_path / "a.parquet")) == [REPLY, 2]
    book = openpyxl.Workbook()
    book.active.append(["Reply"])
    book.active.append([" {}\n"])
    book.save(tmp_path / "a.xlsx")
    assert seen(read_log(tmp_path / "a.xlsx")) == [" {}\n"]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        pytest.param("a.jsonl", lines("a").encode("utf-16-le"), "--encoding utf-16-le", id="utf-16-no-bom"),
        pytest.param("a.jsonl", b'{"text": "\xff"}\n{"text": "a"}\n', "--encoding", id="stray-byte"),
        pytest.param("a.csv", b"id,text\n1,\xe9\n2,a\n", "--encoding", id="stray-byte-in-csv"),
        pytest.param("a.xls", b"\xd0\xcf\x11\xe0", "Save it as .xlsx", id="old-excel"),
        pytest.param("a.parquet", b"PAR1 no", "Parquet", id="parquet"),
        pytest.param("a.xlsx", b"no", "workbook", id="xlsx"),
        pytest.param("a.jsonl", b"", "no rows", id="empty"),
        pytest.param("a.jsonl.gz", b"\x1f\x8b", "damaged", id="packed"),
    ],
)
def test_an_unreadable_file_names_the_cause(name, content, cause):
    with pytest.raises(InputError, match=cause):
        read(content, name)


def test_stray_quotes_on_every_line_of_a_tsv_stay_text():
    assert seen(read("id\ttext\n" + 'x"\t"y\n' * 20_000, "a.tsv")) == ['"y'] * 20_000


def damaged(rng, value):
    if rng.random() < 0.08:
        return rng.choice([None, 0, "", "error", [], {}, [None], {"type": []}, True])
    if isinstance(value, dict):
        return {key: damaged(rng, item) for key, item in value.items() if rng.random() > 0.08}
    return [damaged(rng, item) for item in value] if isinstance(value, list | tuple) else value


def test_no_damaged_record_stops_the_reading():
    rng = random.Random(1)
    records = [damaged(rng, record) for record, _, _ in FORMATS.values() for _ in range(rounds(200))]
    rows = read(lines(*["first"] * 50, *records))
    assert {row.line for row in rows} == set(range(1, len(records) + 51))
    assert all(isinstance(row.text, str) for row in rows if isinstance(row, SavedReply))


@pytest.mark.parametrize("name", ["a.csv", "a.json", None])
def test_no_jumble_of_bytes_raises_anything_but_an_input_error(name):
    rng = random.Random(1)
    pieces = [*(bytes([byte]) for byte in b'",;\t\n\n\r {}[]:\\\0\xff1'), b"text", b'"text"', b"```"]
    replies = 0
    for _ in range(rounds(1000)):
        with suppress(InputError):
            rows = read(b"".join(rng.choices(pieces, k=rng.randrange(25))), name)
            replies += sum(isinstance(row, SavedReply) for row in rows)
    assert replies


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(InputError, match=r"gone\.jsonl"):
        list(read_log(tmp_path / "gone.jsonl"))


def test_a_big_document_is_streamed(tmp_path):
    path = tmp_path / "results.json"
    path.write_text(
        json.dumps({"results": {"results": [{"response": {"output": "x" * 10_000}}] * 1000}}, indent=1)
    )
    tracemalloc.start()
    count = sum(1 for _ in read_log(path))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert count == 1000
    assert peak < path.stat().st_size / 4
