"""From the rows of a log to its replies."""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any

from workbench.core.finish import corrected_finish_reason, reopened
from workbench.core.messages import SavedReply
from workbench.core.values import Json, value_at
from workbench.errors import InputError
from workbench.files.json_rows import wrapped_rows
from workbench.files.records import BadRow, OnNote, RawRow, log_note
from workbench.files.rows import read_rows
from workbench.logs.bodies import read_as, read_body
from workbench.logs.calls import Call, NoReply, Output, Record, Usage, as_text, parsed, read_time
from workbench.logs.columns import (
    REPLY_COLUMNS,
    WHOLE_ROW,
    UnclearColumn,
    column_choices,
    read_column,
    reply_columns,
    with_row_facts,
)
from workbench.logs.formats import ALL_FORMATS, FORMATS, TRACING_FORMATS
from workbench.logs.messages import are_parts
from workbench.logs.requests import reply_schema, user_text

_HEAD_ROWS = 50  # How many rows are examined to decide whether the reply column is clear.
_NO_USAGE = Usage()
_BODY_FIELDS = ("object", "choices", "candidates", "stop_reason", "stopReason")


def read_log(
    source: Any,
    *,
    name: str | None = None,
    column: str | None = None,
    encoding: str | None = None,
    on_note: OnNote = log_note,
) -> Iterator[SavedReply | BadRow]:
    """Stream the replies in a file or table. `column` says where they are, in place of detecting a format."""
    for row in log_rows(source, name=name, column=column, encoding=encoding, on_note=on_note):
        yield from replies_in(row, column)


def log_rows(
    source: Any,
    *,
    name: str | None = None,
    column: str | None = None,
    encoding: str | None = None,
    on_note: OnNote = log_note,
) -> Iterator[RawRow | BadRow]:
    """The first half of `read_log`. The slower half, `replies_in`, may run in another process."""
    wanted = [column, column.partition(".")[0]] if column else REPLY_COLUMNS
    rows = read_rows(
        source, wanted, name=name, encoding=encoding, on_note=on_note, as_lines=column == WHOLE_ROW
    )
    head = list(islice(rows, _HEAD_ROWS))
    if not head:
        raise InputError(
            "The log has no rows below its header. Check that the export finished. "
            f"If its only line is a reply, use --column '{WHOLE_ROW}'."
        )
    _ask_if_unclear(head, column)
    yield from head
    yield from rows


def replies_in(row: RawRow | BadRow, column: str | None) -> Sequence[SavedReply | BadRow]:
    return [
        BadRow(row.line, each.about_one_row) if isinstance(each, UnclearColumn) else each
        for each in _read_row(row, column)
    ]


def log_columns(source: Any, *, name: str | None = None, encoding: str | None = None) -> list[str]:
    """The columns and dotted paths that could be given as `column`, going by the first rows."""
    rows = read_rows(source, REPLY_COLUMNS, name=name, encoding=encoding, on_note=lambda _: None)
    head = [each.decode() for each in islice(rows, _HEAD_ROWS) if isinstance(each, RawRow)]
    records = [row.data for row in head if isinstance(row, RawRow) and isinstance(row.data, dict)]
    return [*dict.fromkeys(name for record in records for name in column_choices(record)), WHOLE_ROW]


def _ask_if_unclear(head: Sequence[RawRow | BadRow], column: str | None) -> None:
    """Raise UnclearColumn if a row has several reply columns, none has one, or many are of unknown form."""
    results = [each for row in head for each in _read_row(row, column)]
    replies = sum(1 for each in results if isinstance(each, SavedReply))
    questions = [each for each in results if isinstance(each, UnclearColumn)]
    envelopes = [each for each in questions if each.is_envelope]
    if ambiguous := [each for each in questions if each.is_ambiguous]:
        raise ambiguous[0]
    if envelopes and 3 * len(envelopes) >= replies:
        raise envelopes[0]
    if questions and not replies:
        raise questions[0]


def _read_row(row: RawRow | BadRow, column: str | None) -> list[SavedReply | BadRow | UnclearColumn]:
    if isinstance(row, RawRow):
        row = row.decode()
    if isinstance(row, BadRow):
        return [row]
    line, record = row.line, row.data
    results: list[SavedReply | BadRow | UnclearColumn]
    try:
        results = [*_replies(_read_call(record, column), line)]
    except NoReply as error:
        results = [BadRow(line, str(error), error.kind)]
    except UnclearColumn as question:
        # A line may hold many records, such as a page of results or a batch of spans.
        inner = None if question.is_ambiguous or question.is_envelope else wrapped_rows(record)
        if inner is None or not all(isinstance(each, dict) for each in inner):
            return [question]
        return [each for data in inner for each in _read_row(RawRow(line, data), column)]
    except (KeyError, TypeError, AttributeError, ValueError, RecursionError):
        results = [
            BadRow(line, "The row looks like a known log format, but its reply is not where expected.")
        ]
    # LangSmith can export a trace as a tree.
    if isinstance(record, dict) and isinstance(children := record.get("child_runs"), list):
        results += (each for child in children for each in _read_row(RawRow(line, child), column))
    return results


def _read_call(record: Json, column: str | None) -> Call:
    if isinstance(record, str) or (column == WHOLE_ROW and record is not None):
        return Call([Output(as_text(record))])
    if not isinstance(record, dict):
        if call := read_body(record):
            return call
        raise NoReply("The row is neither an object nor a string.")
    call = None
    if column is None:
        formats = FORMATS if reply_columns(tuple(record)) else ALL_FORMATS
        call = read_as(formats, _with_parsed_body(record))
    elif column in ("output", "outputs", "response"):  # Naming it must not turn a trace's steps into replies.
        call = read_as(TRACING_FORMATS, record)
    return with_row_facts(call, record) if call else read_column(record, column)


def _with_parsed_body(record: Record) -> Record:
    """Responses that were saved as a table, one column for each field, hold their parts as JSON text."""
    if record.keys().isdisjoint(_BODY_FIELDS):
        return record
    cells = {key: parsed(value) for key, value in record.items()}
    # These two may hold the reply's own text, which must stay exactly as it is.
    texts = {
        key: record[key] for key in ("response", "content") if key in record and not are_parts(cells[key])
    }
    return cells | texts


def _checked_outputs(call: Call) -> list[Output]:
    """The outputs, of which the last may be cut off though it looks whole."""
    if not call.outputs:
        return []
    *earlier, (text, reason, tool, logprobs) = call.outputs
    if call.request:
        tokens = (call.usage or _NO_USAGE).completion
        reason = corrected_finish_reason(
            reason, as_text(text), call.request, completion_tokens=tokens, is_call=tool is not None
        )
    if reason == "length" and tool is not None:
        text = reopened(as_text(text))
    return [*earlier, Output(text, reason, tool, logprobs)]


def _replies(call: Call, line: int) -> Iterator[SavedReply]:
    request, input = call.request, call.input
    model = as_text(stated) if (stated := call.model or value_at(request, "model")) else None
    if request is not None and model and not request.get("model"):
        request = request | {"model": model}
    if input is None and request is not None and (text := user_text(request)) is not None:
        input = {"input": text}
    # Usage and cost cover the whole request, so they say nothing of one reply among several.
    is_alone = len(call.outputs) == 1
    prompt, completion, cached, written = call.usage if call.usage and is_alone else _NO_USAGE
    for text, reason, tool, logprobs in _checked_outputs(call):
        schema = call.schema
        if request is not None and not isinstance(schema, dict):
            schema = reply_schema(request, tool)
        yield SavedReply(
            as_text(text),
            reason,
            line=line,
            id=None if call.id is None else str(call.id),
            schema=schema if isinstance(schema, dict) else None,
            input=input,
            expected=call.expected,
            model=model,
            prompt_tokens=prompt,
            completion_tokens=completion,
            tokens=None if prompt is None or completion is None else prompt + completion,
            cached_tokens=cached,
            cache_write_tokens=written,
            cost=call.cost if is_alone else None,
            seconds=call.seconds,
            logprobs=logprobs,
            time=None if call.time is None else read_time(call.time),
            request=request,
            tool=tool,
            variant=None if call.variant is None else as_text(call.variant),
            format=call.format,
        )
