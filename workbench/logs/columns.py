"""Plain rows: which column holds the reply, and what the other columns say about it."""

import math
import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import islice

from workbench.core.values import Json, shorten, value_at, walk
from workbench.core.words import fold, quoted
from workbench.errors import InputError
from workbench.logs.bodies import looks_like_envelope, read_body, read_request
from workbench.logs.calls import (
    Call,
    NoReply,
    Output,
    Record,
    as_text,
    failed,
    parsed,
    read_logprobs,
    read_measure,
    read_usage,
    skipped,
)
from workbench.logs.messages import MESSAGE, OTHER_ROLES, role_of
from workbench.logs.requests import user_text

REPLY_COLUMNS = ("text", "response", "reply", "output", "completion", "content")
WHOLE_ROW = "."  # As a column's name: each line is one reply.

# The other columns that say something about the reply, and the names that they go by.
_SPELLINGS = {
    "finish_reason": "finish_reason stop_reason done_reason",
    "prompt_tokens": "prompt_tokens input_tokens prompt_eval_count",
    "completion_tokens": "completion_tokens output_tokens eval_count",
    "total_tokens": "total_tokens",
    "usage": "usage usage_metadata token_usage",
    "cost": "cost cost_usd total_cost response_cost",
    "seconds": "seconds latency_s latency_seconds duration_s duration_seconds",
    "milliseconds": "latency_ms duration_ms",
    "time": "time timestamp created created_at start_time started_at date",
    "model": "model model_name",
    "request": "request messages",
}
_SAME_NAME = "id custom_id input prompt schema error logprobs expected variant role"
_MEANINGS = {fold(name): name for name in _SAME_NAME.split()} | {
    fold(name): meaning for meaning, names in _SPELLINGS.items() for name in names.split()
}
_NO_ERROR = ("false", "null", "none", "nan", "0")
_NO_VALUE = ("", "{}", "nan", "null", "none")
# A quick test for text that may be a whole response, which saves parsing every ordinary reply twice.
_ENVELOPE_WORDS = re.compile(
    r"""["'](?:choices|candidates|role|\w{4,10}_?[Rr]eason|object|usage\w*|\w+_text)["']"""
)
# A response object that Python printed, or one whose JSON was cut short by a limit on the size of a cell.
_PRINTED_RESPONSE = re.compile(
    r"(?:ChatCompletion|Response|ModelResponse|Message)\(id="
    r'|\{.{0,200}"object": ?"(?:chat\.completion|response)",',
    re.DOTALL,
)
_MAX_CHOICES = 60


class UnclearColumn(InputError):
    """The user has to say which column holds the replies. `columns` are the ones to offer."""

    def __init__(
        self,
        cause: str,
        columns: Sequence[str] = (),
        *,
        is_ambiguous: bool = False,
        is_envelope: bool = False,
    ) -> None:
        message = f"{cause}."
        if columns:
            message += f" Choose the reply column (--column) from: {quoted(columns)}."
        if not (is_ambiguous or is_envelope):
            message += f" If each whole line is a reply, use --column '{WHOLE_ROW}'."
        super().__init__(message)
        self.cause, self.columns = cause, tuple(columns)
        self.is_ambiguous, self.is_envelope = is_ambiguous, is_envelope
        self.about_one_row = message if is_ambiguous or is_envelope else "The row lacks the reply column."


@lru_cache(maxsize=256)
def reply_columns(keys: tuple[str, ...]) -> list[str]:
    return [key for key in keys if fold(key) in REPLY_COLUMNS]


def read_column(record: Record, column: str | None) -> Call:
    """The reply in the named column or, with None, in the only column with a usual name."""
    if column == WHOLE_ROW:
        return Call([Output(as_text(record))], format="whole rows")
    facts = _facts(record, column)
    has_error = bool(facts.get("error")) and str(facts["error"]).strip().casefold() not in _NO_ERROR
    try:
        name = column or _default_column(record)
        value, around = _follow(record, name)
    except UnclearColumn as error:
        if error.is_ambiguous or not has_error:
            raise
        raise failed(facts["error"]) from None
    for nested in around[1:]:  # A field next to the reply overrides one further out.
        facts |= _facts(nested, None)
    role = str(facts.get("role")).strip().lower()
    if role in OTHER_ROLES and fold(name.rpartition(".")[2]) in ("content", "text", "message", "parts"):
        raise skipped(f"{role} message")
    is_missing = value is None or _is_nan(value)
    # An error next to a reply is usually the application's own parse error. That reply is still checked.
    if has_error and (is_missing or str(value).casefold() in _NO_VALUE):
        raise failed(facts["error"])
    if is_missing:
        raise NoReply("The row's reply is null.")
    if isinstance(value, bytes):
        raise NoReply("The row's reply is binary. Store it as a string.")
    call = _read_cell(value, name, is_chosen=column is not None)
    call.format = f"{call.format} in the column {name!r}" if call.format else f"the column {name!r}"
    return _add_facts(call, facts)


def with_row_facts(call: Call, record: Record) -> Call:
    """Add what an application wrote next to a response of a known format, such as `schema` or `id`."""
    return _add_facts(call, _facts(record, None))


def column_choices(record: Record) -> list[str]:
    """The columns, and the dotted paths of the texts nested in them."""
    choices = [key for key, value in record.items() if not isinstance(value, list)]
    choices += (path for key, value in record.items() for path in _text_paths(key, value))
    # In a file without a header, the "names" are really the first reply.
    return [name for name in dict.fromkeys(choices) if not re.search(r'[{}"\n]', name)][:_MAX_CHOICES]


def _read_cell(value: Json, name: str, *, is_chosen: bool) -> Call:
    is_text = isinstance(value, str)
    if is_text and not (_ENVELOPE_WORDS.search(value) or _PRINTED_RESPONSE.match(value)):
        return Call([Output(value)])
    data = parsed(value)
    # Naming the column is how a user says that replies really have the shape of a chat message.
    if (call := read_body(data)) and not (is_chosen and is_text and call.format in (MESSAGE.name, None)):
        return call
    if isinstance(data, str) and _PRINTED_RESPONSE.match(data):
        raise NoReply(
            "The cell holds a whole response, but not as valid JSON. Log it as JSON, or log its text."
        )
    if not is_chosen and (looks_like_envelope(data) or (not is_text and _holds_json_text(data))):
        cause = f"The column {name!r} seems to hold whole responses in an unknown format"
        raise UnclearColumn(cause, [*islice(_text_paths(name, data), _MAX_CHOICES), name], is_envelope=True)
    return Call([Output(as_text(value))])


def _holds_json_text(value: Json) -> bool:
    return any(
        isinstance(node, str) and (node.startswith("```json") or isinstance(parsed(node), dict))
        for _, node in walk(value)
    )


def _text_paths(name: str, value: Json) -> Iterator[str]:
    for place, node in islice(walk(value), 2000):
        if place and isinstance(node, str):
            yield ".".join(map(str, (name, *place)))


def _default_column(record: Record) -> str:
    candidates = reply_columns(tuple(record))
    if len(candidates) == 1:
        return candidates[0]
    if candidates:
        raise UnclearColumn("More than one column could hold the reply", candidates, is_ambiguous=True)
    raise UnclearColumn(
        f"No column has a usual name for a reply ({', '.join(REPLY_COLUMNS)})", column_choices(record)
    )


def _follow(record: Record, column: str) -> tuple[Json, list[Record]]:
    """The value at a dotted path, and the objects on the way to it. A number is a list index."""
    node: Json = record
    around, rest = [], column
    while True:
        step, _, below = rest.partition(".")
        if isinstance(node, dict):
            around.append(node)
            if rest in node:
                return node[rest], around
            keys = {fold(key): key for key in node}
            if fold(rest) in keys:
                return node[keys[fold(rest)]], around
            if not below or fold(step) not in keys:
                break
            node = node[keys[fold(step)]]
        elif re.fullmatch(r"-?\d{1,9}", step) and (node := value_at(node, int(step))) is not None:
            if not below:
                return node, around
        else:
            break
        node, rest = parsed(node), below
    raise UnclearColumn(f"There is no column {shorten(column)!r}", column_choices(record))


def _facts(record: Record, column: str | None) -> Record:
    meanings = _meanings(tuple(record), column)
    return {
        meaning: value
        for meaning, key in meanings
        if (value := record[key]) is not None and value != "" and not _is_nan(value)
    }


@lru_cache(maxsize=256)
def _meanings(keys: tuple[str, ...], column: str | None) -> list[tuple[str, str]]:
    """In a flattened table, `llm.finish_reason` describes `llm.raw`."""
    prefix = (column or "").rpartition(".")[0] + "."
    names = [
        (fold(key.removeprefix(prefix)), key)
        for key in sorted(keys, key=lambda key: key.startswith(prefix))
        if key != column
    ]
    return [(_MEANINGS[name], key) for name, key in names if name in _MEANINGS]


def _add_facts(call: Call, facts: Record) -> Call:
    if not facts:
        return call
    if "finish_reason" in facts:
        call.with_finish_reason(facts["finish_reason"])
    call.id = facts.get("custom_id", facts.get("id", call.id))
    call.model = call.model or facts.get("model")
    call.time = call.time or facts.get("time")
    call.variant = call.variant or facts.get("variant")
    if "schema" in facts:
        call.schema = _schema(facts["schema"]) or call.schema
    if "expected" in facts:
        call.expected = parsed(facts["expected"])
    if call.usage is None and ("prompt_tokens" in facts or "completion_tokens" in facts):
        call.usage = read_usage({name: count for name, count in facts.items() if name.endswith("_tokens")})
    elif call.usage is None and "usage" in facts:
        call.usage = read_usage(facts["usage"])
    if call.cost is None and "cost" in facts:
        call.cost = read_measure(facts["cost"])
    elif call.cost is None and "usage" in facts:
        call.cost = read_measure(value_at(parsed(facts["usage"]), "cost"))
    if "milliseconds" in facts and (milliseconds := read_measure(facts["milliseconds"])) is not None:
        call.seconds = milliseconds / 1000
    elif "seconds" in facts:
        call.seconds = read_measure(facts["seconds"])
    if "logprobs" in facts:
        call.outputs = [
            each._replace(logprobs=each.logprobs or read_logprobs(each.text, facts["logprobs"]))
            for each in call.outputs
        ]
    if call.request is None and "request" in facts:
        call.request = read_request(facts["request"])
    if (sent := facts.get("input", facts.get("prompt"))) is not None:
        _add_input(call, sent)
    return call


def _add_input(call: Call, sent: Json) -> None:
    """An `input` column holds either a conversation or the input itself."""
    if isinstance(messages := parsed(sent), list) and role_of(value_at(messages, 0)) is not None:
        call.request = call.request or read_request(sent)
    elif call.input is None and not (call.request and user_text(call.request)):
        call.input = {"input": sent}


def _is_nan(value: Json) -> bool:
    return isinstance(value, float) and math.isnan(value)  # How pandas writes a missing value.


def _schema(stated: Json) -> Record | None:
    schema = parsed(stated)
    if isinstance(schema, str) and schema.lstrip().startswith("{"):
        raise NoReply("The row's schema is not valid JSON.")
    return schema if isinstance(schema, dict) else None  # Other text is a name or a version, such as "v2".
