"""Find the tokens that spelt each field of a value, however the reply was repaired."""

import json
import re
from bisect import bisect_left, bisect_right
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate
from typing import NamedTuple

from workbench.core.messages import Token
from workbench.core.values import Json, Location, Span, dump, scalars
from workbench.core.written_values import comparison_key
from workbench.pipeline.records import Change

_JSON_TOKEN = re.compile(r'"(?:[^"\\]|\\.)*"|[{}\[\]:,]|[^\s{}\[\]:,"]+', re.DOTALL)


class Logprobs(NamedTuple):
    """The summed log probabilities of a field's tokens."""

    value: float
    name: float  # The model chooses the field too, where it may leave some out.


class SpeltField(NamedTuple):
    """A scalar as the reply had it, before any change to the value."""

    location: Location
    value: Json
    logprobs: Logprobs


def spelt_fields(text: str, tokens: Sequence[Token], changes: Iterable[Change]) -> list[SpeltField] | None:
    """None unless the tokens spell the reply."""
    if not tokens or b"".join(token.bytes for token in tokens) != text.encode(errors="surrogatepass"):
        return None
    edited = _EditedText(text, changes)
    ends = list(accumulate(len(token.bytes) for token in tokens))
    totals = [0.0, *accumulate(token.logprob for token in tokens)]
    offsets: Sequence[int] = range(len(text) + 1)
    if not text.isascii():
        offsets = [0, *accumulate(len(character.encode(errors="surrogatepass")) for character in text)]

    def logprob(span: Span | None) -> float:
        if span is None:
            return 0.0
        start, end = edited.original_span(span)
        if start >= end:
            return 0.0
        return totals[bisect_left(ends, offsets[end]) + 1] - totals[bisect_right(ends, offsets[start])]

    fields = []
    try:
        for location, name_span, value_span in _scalars_in(edited.text):
            name = logprob(name_span)
            value = json.loads(edited.text[slice(*value_span)])
            fields.append(SpeltField(location, value, Logprobs(logprob(value_span), name)))
    except (ValueError, IndexError):  # The changes give no JSON, as for a reply that was rejected.
        return None
    return fields


def logprobs_by_field(value: Json, spelt: Sequence[SpeltField]) -> dict[Location, Logprobs]:
    """Repairs and rules move, rename and convert fields, so each is matched by the most that it kept.

    Of equal matches, the first in `spelt` wins. A field that the model never wrote has no entry.
    """
    waiting = dict(scalars(value))
    unused, found = dict(enumerate(spelt)), {}
    for kept in (_place_and_value, _name_and_value, _place, _value, _name):
        if not waiting:
            break
        candidates: dict[object, deque[int]] = defaultdict(deque)
        for position, field in unused.items():
            candidates[kept(field.location, field.value)].append(position)
        for location, scalar in list(waiting.items()):
            if positions := candidates.get(kept(location, scalar)):
                found[location] = unused.pop(positions.popleft()).logprobs
                del waiting[location]
    return found


def _place_and_value(location: Location, value: Json) -> object:
    return location, dump(value)


def _name_and_value(location: Location, value: Json) -> object:
    return _name(location, value), comparison_key(value)


def _place(location: Location, _: Json) -> object:
    return location


def _value(_: Location, value: Json) -> object:
    return comparison_key(value)


def _name(location: Location, _: Json) -> object:
    """A `fields` retry spells a name as a dotted path."""
    name = next((part for part in reversed(location) if isinstance(part, str)), "")
    return "".join(filter(str.isalnum, name.rpartition(".")[2].casefold()))


def _scalars_in(text: str) -> Iterator[tuple[Location, Span | None, Span]]:
    """Each scalar of a JSON text: its location, the span of its name if it has one, and its own span."""
    path: list[str | int] = []
    name_span, is_name_next = None, False
    for match in _JSON_TOKEN.finditer(text):
        token = match[0]
        if token in ("{", "["):
            path.append("" if token == "{" else 0)
            name_span, is_name_next = None, token == "{"
        elif token in ("}", "]"):
            path.pop()
            name_span, is_name_next = None, False
        elif token == ",":
            if isinstance(position := path[-1], int):
                path[-1] = position + 1
            else:
                is_name_next = True
        elif is_name_next:
            path[-1], name_span, is_name_next = str(json.loads(token)), match.span(), False
        elif token != ":":
            yield tuple(path), name_span, match.span()


class _ValueSpan(NamedTuple):
    start: int  # In the edited text.
    original: Span
    is_edit: bool


class _EditedText:
    """A reply with its repairs applied, and the way back to the reply's own characters."""

    def __init__(self, reply: str, changes: Iterable[Change]) -> None:
        edits = sorted(((each.span, each.after) for each in changes if each.span), key=lambda edit: edit[0])
        self._reply, self._searched_to = reply, 0
        self._pieces: list[_ValueSpan] = []
        texts, length, position = [], 0, 0
        for (start, end), after in (*edits, ((len(reply), len(reply)), "")):
            kept = reply[position:start]
            for text, span, is_edit in ((kept, (position, start), False), (after, (start, end), True)):
                if text:
                    self._pieces.append(_ValueSpan(length, span, is_edit))
                    texts.append(text)
                    length += len(text)
            position = end
        self.text = "".join(texts)
        self._starts = [piece.start for piece in self._pieces]

    def original_span(self, span: Span) -> Span:
        """Spans must be asked for in their order."""
        start, end = span
        first, last = (self._pieces[bisect_right(self._starts, at) - 1] for at in (start, end - 1))
        if first is last and first.is_edit:  # Such as a whole reply in YAML, which is one edit.
            written = str(json.loads(self.text[start:end]))
            low, high = max(first.original[0], self._searched_to), first.original[1]
            if match := re.compile(re.escape(written), re.IGNORECASE).search(self._reply, low, high):
                self._searched_to = match.end()
                return match.span()
        return (
            first.original[0] if first.is_edit else first.original[0] + start - first.start,
            last.original[1] if last.is_edit else last.original[0] + end - last.start,
        )
