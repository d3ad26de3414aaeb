"""Find a value in the input that it was extracted from, however the input spells it."""

import re
import unicodedata
from bisect import bisect_right
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import accumulate
from os import PathLike
from typing import Any

import regex

from workbench.core.attachments import with_paths_opened, with_texts
from workbench.core.label_columns import without_labels
from workbench.core.mentions import Numbers, find_date, time_of_day, times_in
from workbench.core.values import Json, Location, Span, walk
from workbench.core.written_values import Amount, amount_of, date_readings, normalize_text

# These scripts put no space between words, or attach particles to them, so each character is a token.
UNSPACED_SCRIPTS = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
_TOKEN = regex.compile(
    # The first choice is only a short cut for the commonest case.
    rf"(?V1)(?P<word>[A-Za-z]++(?![^\x00-\x7f])|(?=[{UNSPACED_SCRIPTS}])\X|\d+(?:[.,]\d+)*|"
    rf"[\p{{L}}\p{{M}}--[{UNSPACED_SCRIPTS}]]+)|\S"
)
_ASCII_TOKEN = re.compile(r"([A-Za-z]+|\d+(?:[.,]\d+)*)|\S")  # The same tokens, in a third of the time.
_MAX_OCCURRENCES = 1000  # Of a value inside longer words, before the search for it gives up.

_normalized = lru_cache(maxsize=20_000)(normalize_text)  # Most tokens are common words.


@dataclass(frozen=True, slots=True)
class Occurrence:
    span: Span  # In characters of the input.
    same_punctuation: bool = True
    again: bool = False  # Whether the same text comes again later in the input.


class _Tokens:
    """A text's tokens, normalised and joined without spaces, with the way back to its characters.

    Splitting a whole document into tokens is slow, so only the lines where something is found are split.
    """

    def __init__(self, text: str, *, words_only: bool = False) -> None:
        self._lines, self._words_only = text.splitlines(keepends=True), words_only
        joined = [_joined(line, words_only=words_only) for line in self._lines]
        self._joined = "".join(joined)
        self._line_starts = [0, *accumulate(map(len, self._lines))]
        self._joined_starts = [0, *accumulate(map(len, joined))]
        # By its place in the joined text: where a token starts in the text, and where one ends.
        self._starts: dict[int, int] = {}
        self._ends: dict[int, int] = {}

    def find(self, wanted: str) -> Iterator[Span]:
        """The places where `wanted` is a run of whole tokens."""
        at = -1
        for _ in range(_MAX_OCCURRENCES):
            if not wanted or (at := self._joined.find(wanted, at + 1)) < 0:
                break
            end = at + len(wanted)
            if at not in self._starts:
                self._split_line_at(at)
            if at in self._starts and end not in self._ends:
                self._split_line_at(end - 1)
            if at in self._starts and end in self._ends:
                yield self._starts[at], self._ends[end]

    def _split_line_at(self, place: int) -> None:
        line = bisect_right(self._joined_starts, place) - 1
        if self._joined_starts[line + 1] in self._ends:
            return
        at, offset = self._joined_starts[line], self._line_starts[line]
        for match, token in _split(self._lines[line], words_only=self._words_only):
            self._starts[at] = offset + match.start()
            at += len(token)
            self._ends[at] = offset + match.end()


def _split(text: str, *, words_only: bool) -> Iterator[tuple["regex.Match[str] | re.Match[str]", str]]:
    """Each token, and its normalised form."""
    for match in (_ASCII_TOKEN if text.isascii() else _TOKEN).finditer(text):
        if (match.lastindex or not words_only) and (token := _normalized(match[0])):
            yield match, token


def _joined(text: str, *, words_only: bool = False) -> str:
    """The first two ways are short cuts."""
    if words_only and text.isascii():
        return "".join(_ASCII_TOKEN.findall(text)).lower()
    if not words_only and unicodedata.is_normalized("NFKC", text):
        return normalize_text(text).replace(" ", "")
    return "".join(token for _, token in _split(text, words_only=words_only))


_joined_tokens = lru_cache(maxsize=4096)(_joined)


class Source:
    """One input, indexed on first use for any number of searches."""

    def __init__(self, text: str) -> None:
        self.text = text

    @cached_property
    def _tokens(self) -> _Tokens:
        return _Tokens(self.text)

    @cached_property
    def _words(self) -> _Tokens:
        return _Tokens(self.text, words_only=True)

    @cached_property
    def _numbers(self) -> Numbers:
        return Numbers(self.text)

    def find(self, scalar: Json) -> Occurrence | None:
        """Where the input has this text, number, date or time. Null and booleans are never found."""
        if isinstance(scalar, bool | None):
            return None
        amount = amount_of(scalar)
        if amount and not amount.unit:
            # By value only: as text, 5 would be found in "-5".
            span = next(self._numbers.find(amount.number), None)
            return Occurrence(span) if span else None
        places = self._tokens.find(_joined_tokens(scalar))
        if span := next(places, None):
            return Occurrence(span, again=any(places))
        if (span := self._find_moment(scalar)) or (amount and (span := self._find_amount(amount))):
            return Occurrence(span)
        span = None if amount else next(self._words.find(_joined(scalar, words_only=True)), None)
        return Occurrence(span, same_punctuation=False) if span else None

    def find_all(self, scalar: Json) -> list[Span]:
        """Every place, in order. Of a value that the input spells in another way, only the first."""
        if (first := self.find(scalar)) is None:
            return []
        if (amount := amount_of(scalar)) and not amount.unit:
            return sorted(set(self._numbers.find(amount.number)))
        return self.find_words(scalar) if first.again else [first.span]

    def has_words(self, phrase: str) -> bool:
        return any(self._tokens.find(_joined_tokens(phrase)))

    def find_words(self, phrase: str) -> list[Span]:
        """Every place where the input has these whole words. Other spellings of a value do not count."""
        return list(self._tokens.find(_joined_tokens(phrase)))

    def _find_amount(self, amount: Amount) -> Span | None:
        unit = amount.unit
        for start, end in self._numbers.find(amount.number):
            nearby = self.text[max(start - len(unit) - 1, 0) : end + len(unit) + 1]
            if unit in normalize_text(nearby):
                return start, end
        return None

    def _find_moment(self, text: str) -> Span | None:
        if (time := time_of_day(text)) is not None:
            return self._times.get(time)
        for day in sorted(date_readings(text)):
            time = (getattr(day, "hour", 0), getattr(day, "minute", 0))
            if (time == (0, 0) or time in self._times) and (span := find_date(day, self.text)):
                return span
        return None

    @cached_property
    def _times(self) -> dict[tuple[int, int], Span]:
        return dict(reversed(list(times_in(self.text))))


@lru_cache(maxsize=8)
def source_for(text: str) -> Source:
    """The same index for every rule, check and reply that reads one input."""
    return Source(text)


def input_text(input: str | Mapping[str, Json]) -> str:
    """The text to search: an input itself, or every text and number in a row, except its labels."""
    if isinstance(input, str):
        return str(with_texts(input))
    scalars = (node for _, node in walk(with_texts(without_labels(input))) if type(node) in (str, int, float))
    return "\n\n".join(map(str, scalars))


class InputRow:
    """The input that a reply answers, as rules and checks read it."""

    def __init__(self, input: str | PathLike[str] | Mapping[str, Any]) -> None:
        row = without_labels(input) if isinstance(input, Mapping) else {"input": input}
        self._row = {name: with_paths_opened(cell) for name, cell in row.items()}

    @cached_property
    def variables(self) -> dict[str, Json]:
        return dict(with_texts(self._row))

    @cached_property
    def text(self) -> str:
        return input_text(self.variables)

    def ungrounded(self, value: Json, location: Location) -> Iterator[tuple[Location, Json]]:
        """The texts and numbers in `value` that the input does not contain."""
        for place, node in walk(value, location):
            if type(node) in (str, int, float) and not source_for(self.text).find(node):
                yield place, node
