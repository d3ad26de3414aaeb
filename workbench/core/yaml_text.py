"""Read and write JSON data as YAML. Reading limits size, refuses tags and records line numbers."""

import io
import math
import re
from collections.abc import Callable, Iterator
from typing import Any

from ruamel.yaml import YAML, events
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.representer import SafeRepresenter

from workbench.core.values import Json, Location, dump, shorten
from workbench.errors import RecipeError

_ReadPlain = Callable[[str, int], Json]

MAX_CHARACTERS = 500_000
MAX_NODES = 30_000
MAX_DEPTH = 64

_WORDS = {"": None, "~": None} | {
    spell(word): value
    for word, value in {"null": None, "true": True, "false": False}.items()
    for spell in (str.lower, str.title, str.upper)
}
# Only plain decimal numbers are read as numbers. Dates, `no`, `1:30` and `007` stay text.
_NUMBER = re.compile(r"[-+]?(?=\.?[0-9])(?:0|[1-9][0-9]{0,4000})?(\.[0-9]*)?([eE][-+]?[0-9]+)?")
_NEEDS_ESCAPES = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff\ud800-\udfff]")
_FENCED = re.compile(r"(\s*)```\w*[ \t\r]*(\n.*\n)```\s*", re.DOTALL)
_ODD_SPACES = "\xa0\u3000"  # These come from web pages and input methods. YAML treats them as letters.
_ODD_SPACE = re.compile(rf"^(?: *-?|[- ]*[\w$]+:)[{_ODD_SPACES}]", re.MULTILINE)
_RETYPE = "there is a no-break or full-width space where YAML needs a plain one. Retype it"


def unfenced(text: str) -> str:
    """Remove the code fence around text copied from a chat, without changing its line numbers."""
    return fenced[1] + fenced[2] if (fenced := _FENCED.fullmatch(text)) else text


def read_yaml(text: str, plain: _ReadPlain | None = None) -> Json:
    """`plain` replaces the typing of unquoted scalars. It gets a scalar's text and the offset of its end."""
    return read_yaml_with_lines(text, plain)[0]


def read_yaml_with_lines(text: str, plain: _ReadPlain | None = None) -> tuple[Json, dict[Location, int]]:
    if len(text) > MAX_CHARACTERS:
        raise RecipeError(f"The text is over the limit of {MAX_CHARACTERS:,} characters. Shorten it.")
    text = unfenced(text)
    reader = _DataBuilder(text, plain)
    try:
        data = reader.document()
    except MarkedYAMLError as error:
        line = error.problem_mark.line + 1
        if odd := _ODD_SPACE.search(text, 0, error.problem_mark.index + 1):
            line = text.count("\n", 0, odd.end()) + 1
            raise RecipeError(f"The YAML has a syntax error on line {line}: {_RETYPE}.") from None
        start = error.context_mark.line + 1 if error.context_mark else line
        context = f" ({error.context} on line {start})" if start != line else ""
        raise RecipeError(
            f"The YAML has a syntax error on line {line}: {error.problem}{context}. Indent with spaces, "
            "and put quotes around text that holds ': ' or starts with {, [, * or @."
        ) from None
    except (YAMLError, AssertionError, OverflowError, ValueError) as error:
        if isinstance(error, RecipeError):
            raise
        line = text.count("\n", 0, getattr(error, "position", 0)) + 1
        reason = str(error).partition("\n")[0]
        raise RecipeError(f"The YAML has a syntax error near line {line}: {reason}. Remove it.") from None
    refuse_oversized(data)
    return data, reader.lines


def alias_values(text: str) -> dict[int, Json]:
    """What each alias of a readable text stands for, by the alias's offset."""
    builder = _DataBuilder(text, None)
    builder.document()
    return builder.aliases


def refuse_oversized(data: object, *, times: int = 1) -> None:
    """Refuse data over the size limits. With aliases, a short YAML text can expand into a huge value.

    `times` multiplies the limits on keys, values and characters.
    """
    nodes = characters = 0
    pending = [(data, 0)]
    while pending:
        node, depth = pending.pop()
        children = [*node, *node.values()] if isinstance(node, dict) else node
        if isinstance(children, list | tuple):
            nodes += len(children)
            pending += [(child, depth + 1) for child in children]
        characters += len(node) if isinstance(node, str) else 0
        if nodes > times * MAX_NODES or characters > times * MAX_CHARACTERS or depth > MAX_DEPTH:
            raise _too_large(times)


def _too_large(times: int = 1) -> RecipeError:
    return RecipeError(
        f"The data is too large. With aliases expanded, the limits are {times * MAX_NODES:,} keys and "
        f"values, {times * MAX_CHARACTERS:,} characters and {MAX_DEPTH} levels. Make it smaller."
    )


class _DataBuilder:
    """Builds data from the parser's events, so that it can stop as soon as a size limit is passed."""

    def __init__(self, text: str, plain: _ReadPlain | None) -> None:
        self._plain = plain or (lambda text, _: _plain(text))
        self.lines: dict[Location, int] = {}
        self.aliases: dict[int, Json] = {}
        self._stream: Iterator[Any] = iter(YAML(typ="safe", pure=True).parse(text))
        self._anchors: dict[str, Json] = {}
        self._merged = 0

    def document(self) -> Json:
        data = None
        starts = (event for event in self._stream if isinstance(event, events.DocumentStartEvent))
        for index, start in enumerate(starts):
            if index:
                raise _unusable(start, "a second document starts here. Keep only one")
            data = self._node(next(self._stream), ())
        return data

    def _node(self, event: Any, location: Location) -> Json:
        self.lines.setdefault(location, event.start_mark.line + 1)
        if len(location) > MAX_DEPTH or len(self.lines) + self._merged > MAX_NODES:
            raise _too_large()
        if isinstance(event, events.AliasEvent):
            if event.anchor not in self._anchors:
                raise _unusable(
                    event, f"*{event.anchor} refers to no complete anchor above. Quote it if it is text"
                )
            self.aliases[event.start_mark.index] = self._anchors[event.anchor]
            return self._anchors[event.anchor]
        if event.tag:
            raise _unusable(
                event, f"tags such as {shorten(str(event.tag))} are not allowed. Quote or remove it"
            )
        if isinstance(event, events.ScalarEvent):
            value = _text(event) if event.style else self._plain(event.value, event.end_mark.index)
        elif isinstance(event, events.SequenceStartEvent):
            value = [self._node(item, (*location, index)) for index, item in enumerate(self._children())]
        else:
            value = self._mapping(location)
        if event.anchor:
            self._anchors[event.anchor] = value
        return value

    def _mapping(self, location: Location) -> dict[str, Json]:
        own: dict[str, Json] = {}
        inherited: dict[str, Json] = {}
        for event in self._children():
            if not isinstance(event, events.ScalarEvent):
                raise _unusable(
                    event, 'a key must be text. A value that starts with {{ needs quotes: "{{ x }}"'
                )
            if (key := _text(event)) in own:
                raise _unusable(event, f"the key {shorten(key)!r} appears twice. Keep one")
            if not event.style and key.startswith(tuple(_ODD_SPACES)):
                raise _unusable(event, _RETYPE)
            self.lines[(*location, key)] = event.start_mark.line + 1
            value = self._node(next(self._stream), (*location, key))
            if key != "<<" or event.style:
                own[key] = value
                continue
            for base in value if isinstance(value, list) else [value]:
                if not isinstance(base, dict):
                    raise _unusable(event, "<< merges only mappings. Give it an alias of one")
                self._merged += len(base) + 1
                if self._merged > MAX_NODES:
                    raise _too_large()
                inherited = base | inherited
        return inherited | own

    def _children(self) -> Iterator[Any]:
        while not isinstance(event := next(self._stream), events.CollectionEndEvent):
            yield event


def _unusable(event: Any, message: str) -> RecipeError:
    return RecipeError(f"The YAML cannot be used, on line {event.start_mark.line + 1}: {message}.")


def _text(event: Any) -> str:
    # JSON writes an emoji as two escapes, which the parser leaves as two surrogates. Join them.
    return str(event.value).encode("utf-16", "surrogatepass").decode("utf-16", "surrogatepass")


def _plain(text: str) -> Json:
    number = _NUMBER.fullmatch(text)
    if number and not number.lastindex:
        return int(text)
    if number and math.isfinite(float(text)):
        return float(text)
    return _WORDS.get(text, text)


def _style(text: str) -> str | None:
    """Double quotes, a `|` block, or None to leave the choice to the library."""
    if (
        _NEEDS_ESCAPES.search(text)
        or _plain(text) is not text
        or text == "<<"
        or text.startswith(tuple(_ODD_SPACES))
    ):
        return '"'
    if "\n" not in text:
        return None
    return '"' if text[0].isspace() or text.endswith("\n\n") else "|"


class _Representer(SafeRepresenter):
    def ignore_aliases(self, data: Any) -> bool:
        return True

    def represent_data(self, data: Any) -> Any:
        if isinstance(data, str):
            return self.represent_scalar("tag:yaml.org,2002:str", data, style=_style(data))
        if isinstance(data, list | tuple):
            flat = all(not isinstance(item, dict | list) for item in data) and len(dump(data)) < 60
            plain = flat and not any(isinstance(item, str) and re.search(r"[\n:?]", item) for item in data)
            return self.represent_sequence("tag:yaml.org,2002:seq", data, flow_style=plain)
        if isinstance(data, dict):
            # Given as pairs, the keys keep their order.
            return self.represent_mapping("tag:yaml.org,2002:map", list(data.items()), flow_style=False)
        return super().represent_data(data)


def write_yaml(data: Json) -> str:
    yaml = YAML(typ="safe", pure=True)
    yaml.Representer = _Representer
    yaml.width = MAX_CHARACTERS  # Never wrap long lines: wrapping makes diffs hard to read.
    yaml.indent(mapping=2, sequence=4, offset=2)
    if isinstance(data, list):
        yaml.indent(mapping=2, sequence=2, offset=0)
    stream = io.StringIO()
    yaml.dump(data, stream)
    return stream.getvalue().removesuffix("...\n") if not isinstance(data, dict | list) else stream.getvalue()
