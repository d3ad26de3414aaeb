"""Rank a value's fields by how likely they are to be wrong, where no right answer is known.

Each reason for doubt adds points. The total ranks fields and is not a probability.
"""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import Any, Literal, NamedTuple, TypeAlias

from workbench.core.attachments import is_all_text
from workbench.core.grounding import Occurrence, Source, input_text, source_for
from workbench.core.values import Json, Location, Span, dump, json_path, scalars, shorten
from workbench.core.words import count
from workbench.core.written_values import comparison_key
from workbench.errors import InputError
from workbench.schema.index import Form, Outline

# quotation: copied from the input. choice: the model's own decision, such as an enum, a boolean or a rating.
# free_text: written in the model's own words, such as a summary.
FieldKind: TypeAlias = Literal["quotation", "choice", "free_text"]

_FREE_TEXT_NAME = re.compile(
    r"\b(summary|summaries|reason|reasoning|rationale|explanation|justification|feedback|analysis|thoughts?"
    r"|translation|paraphrase|tldr|gist|reply|suggestions?)$"
)
_CHOICE_NAME = re.compile(
    r"\b(sentiment|category|intent|priority|severity|urgency|status|classification|language|tone|emotion"
    r"|verdict|decision|topics?|tags?|confidence)$|^(label|class|type|kind)$"
)
_ESTIMATE_NAME = re.compile(r"\b(score|rating|probability|rank|index)$|\bcount\b|^(num|number of)\b")
_FREE_TEXT_DESCRIPTION = re.compile(r"\b(summar(y|i[sz]e)|explain|paraphrase|translate|own words)\b", re.I)
_LABEL_WORDS = 2  # Longer text is not a label chosen from a fixed set.
_NAME_PART = re.compile(r"[A-Z]?[a-z]+|[A-Z]+")

INPUT_SIGNALS = ("not_in_input", "place_in_input", "other_fields", "label_words")  # These need its text.

LIKELY_WRONG = 1.0  # From this score up, pages mark a field. Weaker reasons only break ties.

_NOT_IN_INPUT = 3.0
_NUMBER_NOT_IN_INPUT = 1.0  # Less, because a number may have been calculated.
_NEW_FACT_IN_SUMMARY = 1.0
_EMPTY_TEXT = 1.0
_OTHER_PUNCTUATION = 0.9
_ALL_OTHERS_DISAGREE = 3.0
_USED_FOR_SEVERAL_FIELDS = 0.5
_REST_OF_LIST_NOT_IN_INPUT = 0.6
_REST_OF_REPLY_NOT_IN_INPUT = 0.15
_PART_OF_A_PHRASE = 0.3
_REST_OF_REPLY_DISPUTED = 0.3
_OTHER_WORDING = 0.9
_WORDS_REARRANGED = 0.9
_OTHER_SIGN = 0.3
_FAR_FROM_ITS_RECORD = 0.4
_REST_OF_RECORD_NOT_IN_INPUT = 0.2
_LABEL_NOT_NAMED = 0.7
_RIVAL_NAMED = 0.6
_UNLIKE_ITS_COLUMN = 1.0
_REST_OF_RECORD_UNLIKE = 0.5
_LONG_TEXT = 0.3

_WORD_BEFORE = re.compile(r"(\w+) \Z")
_WORD_AFTER = re.compile(r" (\w+)")
_WORD = re.compile(r"[^\W_]+")
_STEM_LETTERS = 5
_MIN_COLUMN = 4  # Records, before a list shows what is usual in it.
_MANY_LABELS = 6
_LONG_WORDS = 6
_MANY_FIELDS = 3
_CLAUSE_WORDS = 3
_NAME_OR_NUMBER = re.compile(r"(?<=[a-z,] )[A-Z][^\W\d_]+|\d+(?:[.,]\d+)*")

_Keys: TypeAlias = tuple[str, ...]  # A field's location without list positions.


@dataclass(frozen=True, slots=True, kw_only=True)
class Doubt:
    location: Location
    value: Json
    score: float  # 0 where nothing speaks against the value.
    reasons: tuple[str, ...]  # The weightiest first.
    span: Span | None  # Where the input has the value, in characters.

    @property
    def path(self) -> str:
        return json_path(self.location)


class Reason(NamedTuple):
    signal: str  # Calibration gives each signal a weight. Recipes store these names.
    points: float
    sentence: str

    @property
    def is_worth_saying(self) -> bool:
        """A model is never quite sure of a token, and a probability of 95% is no reason for doubt."""
        return bool(self.sentence) and (not self.signal.endswith("tokens") or self.points >= 0.3)


class Suspect(NamedTuple):
    """A field, with the reasons against it still apart."""

    location: Location
    value: Json
    kind: FieldKind
    span: Span | None
    reasons: Sequence[Reason]

    def doubt(self) -> Doubt:
        reasons = sorted(self.reasons, key=lambda reason: -reason.points)
        return Doubt(
            location=self.location,
            value=self.value,
            score=round(sum((reason.points for reason in reasons), 0.0), 3),
            reasons=tuple(dict.fromkeys(reason.sentence for reason in reasons if reason.is_worth_saying)),
            span=self.span,
        )


class _JudgedValue(NamedTuple):
    location: Location
    value: Json
    kind: FieldKind
    found: Occurrence | None
    keys: _Keys
    is_quoted_text: bool


def doubts(
    value: Json,
    *,
    source: str | Mapping[str, Any] | None = None,
    others: Iterable[Json] = (),
    schema: Mapping[str, Any] | None = None,
) -> list[Doubt]:
    """One `Doubt` for each scalar in `value`, null too, in order.

    `source` is the input, as text or as a row of variables. `others` are the values that other samples or
    models gave for it. `schema` tells which fields are enums; without it, that is guessed from their names.
    """
    if not isinstance(source, str | Mapping | None):
        raise InputError("`source` must be the input's text, or a dict of the prompt's variables.")
    if source is not None and not is_all_text(source if isinstance(source, Mapping) else {"input": source}):
        source = None  # A value may come from a picture, which is not searched.
    if isinstance(others, str | Mapping):
        raise InputError("`others` must be a list of values, such as others=[another_value].")
    if not isinstance(schema, Mapping | None):
        raise InputError("`schema` must be a JSON Schema as a dict.")
    return [each.doubt() for each in suspects(value, source=source, others=others, schema=schema)]


def suspects(
    value: Json,
    *,
    source: str | Mapping[str, Any] | None,
    others: Iterable[Json],
    schema: Mapping[str, Any] | None,
) -> list[Suspect]:
    text = None if source is None else source_for(input_text(source))
    outline = Outline(dict(schema)) if schema else None
    fields = _fields(value, text, outline)
    other_values = [_OtherValue(other) for other in others]
    neighbours, records = _Neighbours(fields), _Records(fields)
    opposition = [[other for other in other_values if not other.agrees_with(field)] for field in fields]
    disputed = sum(map(bool, opposition))
    results = []
    for field, differing in zip(fields, opposition, strict=True):
        reasons = [_from_others(field, differing, len(other_values))] if differing else []
        if not differing and disputed >= _MANY_FIELDS:
            sentence = f"The other answers differ on {disputed} of the {len(fields)} fields in this one."
            reasons.append(Reason("agreement", _REST_OF_REPLY_DISPUTED * disputed / len(fields), sentence))
        reasons += records.reasons(field)
        if field.is_quoted_text and len(field.value.split()) >= _LONG_WORDS:
            reasons.append(Reason("form", _LONG_TEXT, "It is long, and long quotations are seldom exact."))
        if text:
            reasons += [
                *_from_input(field, text),
                *neighbours.reasons(field),
                *records.reasons_by_place(field),
            ]
            if outline and field.kind == "choice" and describes_input(field.location):
                reasons += _from_label_names(field, text, outline)
        span = field.found.span if field.found else None
        results.append(Suspect(field.location, field.value, field.kind, span, reasons))
    return results


def _fields(value: Json, source: Source | None, outline: Outline | None) -> list[_JudgedValue]:
    """The rows of a list repeat their keys and many of their values, so each is looked up once."""
    forms: dict[Location, list[Form]] = {}
    find = cache(source.find) if source else lambda _: None
    fields = []
    for location, scalar in scalars(value):
        shape = tuple(0 if isinstance(part, int) else part for part in location)
        if shape not in forms:
            forms[shape] = outline.at(location) if outline else []
        kind = field_kind(location, scalar, forms[shape])
        is_quoted_text = kind == "quotation" and isinstance(scalar, str) and bool(scalar.strip())
        found = None if isinstance(scalar, bool) else find(scalar)
        fields.append(_JudgedValue(location, scalar, kind, found, _keys(location), is_quoted_text))
    return fields


def describes_input(location: Location) -> bool:
    """False inside a list of records, where a field describes its own record."""
    return not any(isinstance(part, int) for part in location[:-1])


def _keys(location: Location) -> _Keys:
    return tuple(part for part in location if isinstance(part, str))


def _from_input(field: _JudgedValue, source: Source) -> Iterator[Reason]:
    value, found = field.value, field.found
    if field.kind == "free_text" and not found:
        # Its wording is the model's own, but the names and numbers in it should come from the input.
        mentioned = dict.fromkeys(_NAME_OR_NUMBER.findall(value))
        if new := [word for word in mentioned if not source.find(word)]:
            yield Reason(
                "not_in_input",
                _NEW_FACT_IN_SUMMARY,
                f"It mentions {', '.join(new[:3])}, which the input does not.",
            )
    if field.kind != "quotation":
        return
    if isinstance(value, str) and not value.strip():
        yield Reason("place_in_input", _EMPTY_TEXT, "It is empty.")
    elif not found and isinstance(value, str) and _has_every_word(source, value):
        yield Reason("not_in_input", _WORDS_REARRANGED, "The input has these words, but not together.")
    elif not found and isinstance(value, str):
        yield Reason("not_in_input", _NOT_IN_INPUT, "The input does not contain this text.")
    elif not found and source.find(-value):
        yield Reason("place_in_input", _OTHER_SIGN, "The input has this number with the other sign.")
    elif not found:
        yield Reason(
            "not_in_input",
            _NUMBER_NOT_IN_INPUT,
            "The input does not contain this number, so it was calculated or made up.",
        )
    elif not found.same_punctuation:
        quoted = shorten(" ".join(source.text[slice(*found.span)].split()))
        yield Reason(
            "place_in_input",
            _OTHER_PUNCTUATION,
            f'The input has these words with other punctuation: "{quoted}".',
        )
    elif isinstance(value, str) and (phrase := _longer_phrase(source.text, found.span)) and not found.again:
        yield Reason(
            "place_in_input",
            _PART_OF_A_PHRASE,
            f'It is cut from a longer phrase, and may be incomplete: "{phrase}".',
        )


def _has_every_word(source: Source, text: str) -> bool:
    words = _WORD.findall(text)
    return len(words) > 1 and all(map(source.has_words, words))


@lru_cache(maxsize=1)  # Each field with labels asks for those of the input.
def _stems(text: str) -> frozenset[str]:
    """The start of each word, which "cancelled" and "cancel_transfer" share, in any language with endings."""
    return frozenset(word[:_STEM_LETTERS] for word in _WORD.findall(text.casefold()))


def _from_label_names(field: _JudgedValue, source: Source, outline: Outline) -> Iterator[Reason]:
    """A label whose own words are in the input is likelier than one whose words are not."""
    members = (member for form in outline.at(field.location) for member in form.members or ())
    names = _label_words(tuple(member for member in members if isinstance(member, str)))
    if len(names) < 2 or field.value not in names:
        return
    said = _stems(source.text)
    fits = {name: sum(weight for word, weight in words if word in said) for name, words in names.items()}
    own = fits.pop(field.value)
    rival = max(fits, key=fits.__getitem__)
    # Among a few labels, such as sentiments, an input seldom names any.
    if own < 0.999 and (own or fits[rival] or len(names) >= _MANY_LABELS):
        sentence = f"The input uses {'only some' if own else 'none'} of this label's words."
        yield Reason("label_words", _LABEL_NOT_NAMED * (1 - own), sentence)
    if fits[rival] > own / 2:
        how = "better" if fits[rival] > own else "too"
        sentence = f"The input's words fit the label {shorten(dump(rival))} {how}."
        yield Reason("label_words", _RIVAL_NAMED * (fits[rival] - own / 2), sentence)


@lru_cache(maxsize=32)
def _label_words(labels: tuple[str, ...]) -> dict[str, list[tuple[str, float]]]:
    """Each label's words, with shares that add up to 1. A word that many labels have counts less."""
    words = {label: sorted(_stems(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", label))) for label in labels}
    spread = Counter(word for own in words.values() for word in own)
    rarity = {word: math.log((len(labels) + 1) / number) for word, number in spread.items()}
    totals = {label: sum(rarity[word] for word in own) for label, own in words.items()}
    return {label: [(word, rarity[word] / totals[label]) for word in own] for label, own in words.items()}


def _longer_phrase(text: str, span: Span) -> str | None:
    """The quotation with the words that adjoin it, if it is part of a name or is cut from a sentence."""
    start, end = span
    words = text[start:end].split()
    before = _WORD_BEFORE.search(text, max(start - 30, 0), start)
    after = _WORD_AFTER.match(text, end) if text[end - 1].isalnum() else None
    if len(words) < _CLAUSE_WORDS or not any(word.islower() for word in words):
        before = before if before and before[1][0].isupper() and words[0][0].isupper() else None
        after = after if after and after[1][0].isupper() and words[-1][0].isupper() else None
    if not (before or after):
        return None
    middle = " ".join(words if len(words) <= 6 else [*words[:3], "…", *words[-3:]])
    return f"{before[0] if before else ''}{middle}{after[0] if after else ''}"


class _Neighbours:
    """What the other fields of the same value suggest about one that is found in the input."""

    def __init__(self, fields: Sequence[_JudgedValue]) -> None:
        quoted = [field for field in fields if field.is_quoted_text]
        self._totals = Counter(field.keys for field in quoted)
        self._missing = Counter(field.keys for field in quoted if not field.found)
        self._missing_in_reply, self._total_in_reply = self._missing.total(), len(quoted)
        self._users: dict[tuple[Location, Span], list[str | int]] = defaultdict(list)
        for field in quoted:
            if field.found and field.location and isinstance(field.location[-1], str):
                self._users[field.location[:-1], field.found.span].append(field.location[-1])

    def reasons(self, field: _JudgedValue) -> Iterator[Reason]:
        if not (field.is_quoted_text and field.found):
            return
        users = self._users.get((field.location[:-1], field.found.span), ())
        if len(users) > 1 and not field.found.again:
            other = next(name for name in users if name != field.location[-1])
            yield Reason(
                "place_in_input",
                _USED_FOR_SEVERAL_FIELDS,
                f"The input says it once, but it is also given as {other}.",
            )
        if missing := self._missing[field.keys]:
            total = self._totals[field.keys]
            sentence = (
                f"The input does not contain {missing} of the {total} values of this field in the list."
            )
            yield Reason("other_fields", _REST_OF_LIST_NOT_IN_INPUT * missing / total, sentence)
        if (missing := self._missing_in_reply) >= _MANY_FIELDS:
            total = self._total_in_reply
            sentence = f"The input does not contain {missing} of the {total} texts in this reply."
            yield Reason("other_fields", _REST_OF_REPLY_NOT_IN_INPUT * missing / total, sentence)


class _Records:
    """What the records of a list suggest about each other's fields."""

    def __init__(self, fields: Sequence[_JudgedValue]) -> None:
        self._records: dict[Location, list[_JudgedValue]] = defaultdict(list)
        columns: dict[_Keys, list[_JudgedValue]] = defaultdict(list)
        for field in fields:
            if len(field.location) > 1 and isinstance(field.location[-2], int):
                self._records[field.location[:-1]].append(field)
                columns[field.keys].append(field)
        self._unlike = {field.location for column in columns.values() for field in _unlike_the_rest(column)}

    def reasons(self, field: _JudgedValue) -> Iterator[Reason]:
        if not self._unlike or not (record := self._records.get(field.location[:-1])):
            return
        if field.location in self._unlike:
            yield Reason("form", _UNLIKE_ITS_COLUMN, "It is unlike this field's other values in the list.")
        if odd := len([each for each in record if each.location in self._unlike and each is not field]):
            sentence = f"Its record is unlike the others in {count(odd, 'other field')}."
            yield Reason("form", _REST_OF_RECORD_UNLIKE * odd / len(record), sentence)

    def reasons_by_place(self, field: _JudgedValue) -> Iterator[Reason]:
        record = self._records.get(field.location[:-1], ())
        quoted = [each for each in record if each.is_quoted_text and each is not field]
        if missing := len([each for each in quoted if not each.found]):
            sentence = f"The input lacks {count(missing, 'other value')} of the same record."
            yield Reason("other_fields", _REST_OF_RECORD_NOT_IN_INPUT * missing / len(quoted), sentence)
        # A value that the input has just once shows where the record stands.
        anchors = sorted(each.found.span[0] for each in quoted if each.found and not each.found.again)
        if len(anchors) < 2 or not (field.is_quoted_text and field.found and not field.found.again):
            return
        distance = min(abs(field.found.span[0] - anchor) for anchor in anchors)
        if distance > 3 * (anchors[-1] - anchors[0]) + 200:
            sentence = "The input has it far from the rest of its record, so it may belong to another."
            yield Reason("place_in_input", _FAR_FROM_ITS_RECORD, sentence)


def _unlike_the_rest(column: Sequence[_JudgedValue]) -> list[_JudgedValue]:
    forms = [_form(field.value) for field in column]
    uses = Counter(forms)
    if len(column) < _MIN_COLUMN or max(uses.values()) < len(column) * 0.7:
        return []
    return [field for field, form in zip(column, forms, strict=True) if uses[form] <= len(column) / 4]


def _form(value: Json) -> str:
    """Such as `9-9-9` for a date. Any text with letters is one form, and so is any number."""
    if isinstance(value, str):
        return "text" if any(map(str.isalpha, value)) else re.sub(r"\d+", "9", value)
    return "null" if value is None else "number"


class _OtherValue:
    """Another sample's or model's value. List positions are ignored, so order is no disagreement."""

    def __init__(self, value: Json) -> None:
        self.given = {location: scalar for location, scalar in scalars(value) if scalar is not None}
        self._by_keys: dict[_Keys, dict[object, Json]] = defaultdict(dict)
        for location, scalar in scalars(value):
            self._by_keys[_keys(location)][comparison_key(scalar)] = scalar

    def agrees_with(self, field: _JudgedValue) -> bool:
        if comparison_key(field.value) in self._by_keys[field.keys]:
            return True
        return field.value is None and field.location not in self.given


def _from_others(field: _JudgedValue, differing: Sequence[_OtherValue], total: int) -> Reason:
    given = [other.given[field.location] for other in differing if field.location in other.given]
    who, share = f"{len(differing)} of {count(total, 'other answer')}", len(differing) / total
    if field.kind == "free_text" and len(given) == len(differing):
        # Two summaries never match word for word, so this alone never marks the field.
        return Reason("agreement", _OTHER_WORDING * share, f"It is worded differently in {who}.")
    instead = f", such as {shorten(dump(given[0]))}" if given else ""
    return Reason("agreement", _ALL_OTHERS_DISAGREE * share, f"It is missing or different in {who}{instead}.")


def field_kind(location: Location, value: Json, forms: Sequence[Form]) -> FieldKind:
    """Whether the value should appear in the input: by the schema's enum or description, or else the name."""
    if isinstance(value, bool | None):
        return "choice"
    if any(form.members is not None and form.admits(value) for form in forms):
        return "choice"
    key = next((part for part in reversed(location) if isinstance(part, str)), "")
    descriptions = " ".join(str(form.schema.get("description", "")) for form in forms)
    is_text = isinstance(value, str)
    is_short = is_text and len(value.split()) <= _LABEL_WORDS
    return _kind_by_wording(key, descriptions, is_text=is_text, is_short=is_short)


@lru_cache(maxsize=4096)
def _kind_by_wording(key: str, descriptions: str, *, is_text: bool, is_short: bool) -> FieldKind:
    name = " ".join(_NAME_PART.findall(key)).lower()
    if not is_text:
        return "choice" if _CHOICE_NAME.search(name) or _ESTIMATE_NAME.search(name) else "quotation"
    if _FREE_TEXT_NAME.search(name) or _FREE_TEXT_DESCRIPTION.search(descriptions):
        return "free_text"
    return "choice" if _CHOICE_NAME.search(name) and is_short else "quotation"
