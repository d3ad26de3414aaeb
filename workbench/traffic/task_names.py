"""Tell which task a call belongs to, and name it. History and Failures list calls by that name.

Frameworks give every schema the same name, and instructions often share a first line or hold the time.
So a task is known by its schema's fields or, with no schema, by its instructions and its replies' fields.
"""

import calendar
import re
from dataclasses import dataclass
from itertools import count

from rapidfuzz import fuzz

from workbench.core.values import dump, shorten, value_at
from workbench.providers.request import Format
from workbench.replaying.sources import schema_shape

_NAME_LENGTH = 40
_MAX_TASKS = 100  # Further tasks with the same schema, or with none, form one last task.
_PROMPT_START, _MIN_SIMILARITY = 200, 75  # Characters compared, and the percentage that must agree.
_MAX_COMPARED = 2000  # Characters of instructions or of a reply.
_DEFAULT_NAMES = re.compile(
    r"(final_|structured_|json_)?(result|output|response|answer|schema)(_?schema|_?format)?|json|extract",
    re.IGNORECASE,
)
_DATE_WORDS = "|".join(filter(None, [*calendar.day_name, *calendar.month_name, *calendar.day_abbr]))
_TIME = re.compile(rf"\d+(?:st|nd|rd|th)?|\b(?:{_DATE_WORDS}|AM|PM)\b")
_FIELD = re.compile(r"""["'](\w{1,60})["']\s*:""")


@dataclass(frozen=True, slots=True)
class _Known:
    name: str
    schema: str  # As JSON.
    instructions: str  # With every date and number made alike.
    fields: set[str]  # Of its first reply that had any. Used only where there is no schema.


class TaskNames:
    def __init__(self) -> None:
        self._tasks: dict[str, list[_Known]] = {}  # By the stated name and the shape of the schema.
        self._taken: set[str] = set()

    def name_of(self, form: Format, instructions: str, reply: str = "", *, earlier: str | None = None) -> str:
        """`earlier` is the name that this call was stored under, which a new task then keeps."""
        fields = [] if form.schema else _FIELD.findall(reply[:_MAX_COMPARED])
        call = _Known("", dump(form.schema), _TIME.sub("#", instructions[:_MAX_COMPARED]), set(fields))
        alike = self._tasks.setdefault(dump([form.name, schema_shape(form.schema)]), [])
        if matching := [task for task in alike if _is_same_task(task, call, has_schema=bool(form.schema))]:
            task = max(matching, key=lambda task: fuzz.ratio(task.instructions, call.instructions))
            task.fields.update(() if task.fields else fields)
            return task.name
        if len(alike) >= _MAX_TASKS:
            return "other calls"
        name = earlier or self._free_name(form, instructions, fields)
        alike.append(_Known(name, call.schema, call.instructions, call.fields))
        self._taken.add(name)
        return name

    def _free_name(self, form: Format, instructions: str, reply_fields: list[str]) -> str:
        properties = value_at(form.schema, "properties")
        fields = ", ".join(properties if isinstance(properties, dict) else dict.fromkeys(reply_fields))
        stated = [str(name) for name in (form.name, value_at(form.schema, "title")) if name]
        telling = [name for name in stated if not _DEFAULT_NAMES.fullmatch(name)]
        described = [fields, instructions] if form.schema else [instructions, fields]
        names = [shorten(" ".join(text.split()), _NAME_LENGTH) for text in (*telling, *described, *stated)]
        names = list(filter(None, names)) or ["recorded calls"]
        numbered = (f"{names[0]} {number}" for number in count(2))
        free = (name for choices in (names, numbered) for name in choices if name not in self._taken)
        return next(free)


def _is_same_task(task: _Known, call: _Known, *, has_schema: bool) -> bool:
    if task.instructions == call.instructions or (has_schema and task.schema == call.schema):
        return True
    if task.fields and call.fields and 3 * len(task.fields & call.fields) < len(task.fields | call.fields):
        return False
    starts = task.instructions[:_PROMPT_START], call.instructions[:_PROMPT_START]
    return fuzz.ratio(*starts) >= _MIN_SIMILARITY
