"""The value so far, read from a reply that is still arriving. It is for showing: nothing in it is checked.

The reader never looks back, so its cost is linear. It knows only the commonest slips, and stops at any
other. The pipeline reads the whole reply afterwards.
"""

import json
import re
from dataclasses import dataclass
from typing import Any, TypeAlias

from workbench.core.values import Json, same
from workbench.core.words import fold
from workbench.pipeline.parsing import reasoning
from workbench.pipeline.parsing.edits import MAX_DEPTH
from workbench.schema.compiled import Schema
from workbench.schema.index import Form, Outline

_LONGEST_TOKEN = 250  # Characters to wait for the end of a tag, key or number.
# Each value that is shown is a copy of the open lists and objects. As they grow, it is made less often.
_COPIED_PER_CHARACTER = 32

_FIRST_KEY = r"""\s*+(?:["']|//|\w++\s*+:)"""
_LANDMARK = re.compile(
    rf"(?=[<\[{{`◁:>\n]|\A)(?:(?P<opening>{reasoning.MAY_OPEN})|(?P<closing>{reasoning.CLOSING})"
    rf"|(?P<object>\{{)(?={_FIRST_KEY})"
    # Within a sentence, `[1]` is more likely a footnote than the answer.
    r"""|(?P<list>\[)(?=\s*+["'{\[])|(?:\A|[:>\n])[ \t]*+(?P<scalars>\[)(?=\s*+(?:[-\d]|true|false|null)))""",
    re.IGNORECASE,
)
_GAP = r"(?:[\s,]++|//[^\n]*+\n|/\*[\s\S]*?\*/)*+"
_SCALAR = r"-?(?:0|[1-9][0-9]{0,99})(?:\.[0-9]++)?(?:[eE][+-]?[0-9]{1,2})?|true|false|null|True|False|None"
_VALUE = rf"""(?P<open>[{{\[])|(?P<quote>["'])|(?P<scalar>{_SCALAR})"""
_KEY = re.compile(
    rf"""{_GAP}(?:(?P<close>\}})"""
    r"""|(?:"(?P<double>(?:[^"\\]|\\.)*+)"|'(?P<single>[^'\\]*+)'|(?P<bare>\w++))\s*+:)"""
)
# Only what follows a number shows that it is whole. In an object, `1,` may go on as `1,250`.
_MEMBER = re.compile(rf"\s*+(?:{_VALUE}(?=[ \t\r]*+(?:[}}\n]|,\D|//)))")
_ITEM = re.compile(rf"{_GAP}(?:(?P<close>\])|{_VALUE}(?=[ \t\r]*+(?:[\]\n,]|//)))")

_HEX = "[0-9a-fA-F]"
_ESCAPE = re.compile(
    rf"""\\(?:["'\\/bfnrt]|u[dD][89abAB]{_HEX}{{2}}\\u{_HEX}{{4}}|u(?![dD][89abAB]){_HEX}{{4}})"""
)
_STRING_PART = {quote: re.compile(rf"(?:[^{quote}\\]++|{_ESCAPE.pattern})*+") for quote in "\"'"}
_PYTHON_WORDS = {"True": "true", "False": "false", "None": "null"}

# What the schema allows at a place. Empty where it describes the surroundings, but not this place.
_Forms: TypeAlias = tuple[Form, ...]


@dataclass(slots=True)
class _Container:
    """A list or object that is still open, with its finished entries."""

    entries: Any
    forms: _Forms
    key: str | None = None  # The key whose value comes next.

    def forms_of_next(self) -> _Forms:
        part = len(self.entries) if self.key is None else self.key
        found: list[Form] = []
        for form in self.forms:
            if slot := form.slot_for(part):
                found += slot.forms
            elif form.is_free_form:
                found += form.child(part).forms
        return tuple(dict.fromkeys(found))

    def with_next(self, value: Json) -> Json:
        return [*self.entries, value] if self.key is None else {**self.entries, self.key: value}


class PartialReader:
    """Feed it a reply in pieces of any size. `value` is the list or object so far, or None.

    Numbers, enum members, dates and escapes appear whole, and other text grows. Each `value` is a new object
    that extends the one before, or else None: what was read turned out to be reasoning.
    """

    def __init__(self, schema: Schema | None = None) -> None:
        self.value: Json = None
        self._root = Outline(schema or {}).root
        self._text, self._position = "", 0
        self._reasoning_end: re.Pattern[str] | None = None
        self._open: list[_Container] = []
        self._quote = ""  # Of the string that is open.
        self._pieces: list[str] = []
        self._may_grow = False
        self._is_answer = False  # Whether the value being read has shown itself to be the answer.
        self._has_news = False
        self._characters_since_shown = self._size_shown = 0

    def feed(self, text: str) -> bool:
        """Read more of the reply. True if `value` changed."""
        before = self.value
        # One character of what was read stays, so that the rest is not taken for the reply's start.
        dropped = max(self._position - 1, 0)
        self._text, self._position = self._text[dropped:] + text, self._position - dropped
        while self._step():
            pass
        self._characters_since_shown += len(text)
        if self._characters_since_shown * _COPIED_PER_CHARACTER >= self._size_shown:
            self._show()
        return self.value is not before

    def _step(self) -> bool:
        """False when more text is needed."""
        if not self._open:
            return self._skip_reasoning(self._reasoning_end) if self._reasoning_end else self._skip_prose()
        if self._read_string() if self._quote else self._read_token():
            return True
        if len(self._text) - self._position <= _LONGEST_TOKEN:
            return False
        self._stop_reading()
        return True

    def _search(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        found = pattern.search(self._text, self._position)
        if found and found.end() < len(self._text):  # At the very end, it may yet become something else.
            self._position = found.end()
            return found
        self._position = max(self._position, len(self._text) - _LONGEST_TOKEN)
        return None

    def _skip_reasoning(self, end: re.Pattern[str]) -> bool:
        if self._search(end):
            self._reasoning_end = None
        return self._reasoning_end is None

    def _skip_prose(self) -> bool:
        if not (mark := self._search(_LANDMARK)):
            return False
        if mark["opening"]:
            self._reasoning_end = reasoning.end_pattern(mark)
        elif mark["closing"]:  # The opening tag was part of the prompt, so all so far was reasoning.
            was_shown, self.value, self._is_answer = self.value is not None, None, False
            return not was_shown  # The caller must see the None before another value.
        elif not self._is_answer:
            entries: Json = {} if mark["object"] else []
            if self._root.admits(entries):
                self._open.append(_Container(entries, self._root.forms))
        return True

    def _read_token(self) -> bool:
        inner = self._open[-1]
        pattern = _ITEM
        if isinstance(inner.entries, dict):
            pattern = _KEY if inner.key is None else _MEMBER
        if not (token := pattern.match(self._text, self._position)):
            return False
        self._position, kind = token.end(), token.lastgroup or ""
        text = token[kind]
        if kind == "close":
            self._add(self._open.pop().entries)
        elif kind == "scalar":
            self._add(json.loads(_PYTHON_WORDS.get(text, text)))
        elif kind == "quote":
            self._quote, self._pieces, self._may_grow = text, [], _is_free_text(inner.forms_of_next())
        elif kind != "open":
            self._take_key(inner, _unescape(text))
        elif len(self._open) < MAX_DEPTH:
            self._open.append(_Container({} if text == "{" else [], inner.forms_of_next()))
            self._has_news = True
        else:
            self._stop_reading()
        return True

    def _take_key(self, inner: _Container, key: str) -> None:
        inner.key = key
        if key in inner.entries:
            self._stop_reading()
        elif len(self._open) == 1 and not self._is_answer:
            self._is_answer = not self._root.keys or fold(key) in self._root.keys
            if key == "value" and not self._is_answer:  # The wrapper of strict and tool mode.
                self._stop_reading()

    def _read_string(self) -> bool:
        part = _STRING_PART[self._quote].match(self._text, self._position)
        assert part, "it may be empty"
        self._position = part.end()
        if part[0]:
            self._pieces.append(_unescape(part[0]))
            self._has_news |= self._may_grow
        if not self._text.startswith(self._quote, self._position):
            return False
        self._position, self._quote = self._position + 1, ""
        text = "".join(self._pieces)
        self._add(text, is_news=not (self._may_grow and text))
        return True

    def _add(self, value: Json, *, is_news: bool = True) -> None:
        if not self._open:
            if self._is_answer or isinstance(value, list):
                self._is_answer, self._has_news = True, False
                self.value = self.value if value == self.value else value
            return
        inner = self._open[-1]
        if inner.key is None:
            inner.entries.append(value)
        else:
            inner.entries[inner.key], inner.key = value, None
        self._has_news |= is_news and not isinstance(value, dict | list)

    def _stop_reading(self) -> None:
        self._show()
        self._open, self._quote, self._has_news = [], "", False

    def _show(self) -> None:
        if not (self._has_news and self._open):
            return
        self._is_answer |= isinstance(self._open[0].entries, list)
        if not self._is_answer:
            return
        *outer, inner = self._open
        size = sum(len(container.entries) for container in self._open)
        if self._quote and self._may_grow and self._pieces:
            self._pieces = [text := "".join(self._pieces)]
            value, size = inner.with_next(text), size + len(text) // 8
        else:
            value = inner.entries.copy()
        for container in reversed(outer):
            value = container.with_next(value)
        self.value, self._has_news = value, False
        self._characters_since_shown, self._size_shown = 0, size


def _is_free_text(forms: _Forms) -> bool:
    """Whether the start of a string is worth showing. Half a label, date, code or amount would mislead."""
    strings = [form for form in forms if "string" in form.types]
    return bool(strings) and all(
        form.members is None and form.schema.keys().isdisjoint(("format", "pattern")) for form in strings
    )


def _unescape(text: str) -> str:
    if "\\" not in text:
        return text
    return _ESCAPE.sub(lambda escape: "'" if escape[0] == r"\'" else json.loads(f'"{escape[0]}"'), text)


def grows_into(partial: Json, whole: Json) -> bool:
    """Whether `whole` has all that `partial` shows, in the same places."""
    if isinstance(partial, dict) and isinstance(whole, dict):
        return all(key in whole and grows_into(value, whole[key]) for key, value in partial.items())
    if isinstance(partial, list) and isinstance(whole, list):
        return len(partial) <= len(whole) and all(map(grows_into, partial, whole))
    if isinstance(partial, str) and isinstance(whole, str):
        return whole.startswith(partial)
    return same(partial, whole)
