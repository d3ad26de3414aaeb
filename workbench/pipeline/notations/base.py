"""What every notation's reader is given, what it returns, and how plain text gets its type."""

import dataclasses
import json
import re
from collections import Counter
from collections.abc import Callable, Iterable
from functools import cached_property, lru_cache
from typing import NamedTuple

from workbench.core.values import same, shorten
from workbench.core.words import fold
from workbench.pipeline.parsing import lexicon as lex
from workbench.pipeline.parsing.decoding import read_encoded
from workbench.pipeline.parsing.edits import StepBudget, UnreadableError, cut_off
from workbench.pipeline.records import Cause, Problem
from workbench.schema.compiled import TYPES
from workbench.schema.index import Form, Outline, forms_of

NUMBER = re.compile(lex.NUMBER)
quote = json.JSONEncoder(ensure_ascii=False).encode

TAG_PREFIX = r"(?:\]<\]minimax\[>\[)?"  # MiniMax M3 writes this token before every tag.
NAME = r"[^\W\d][\w.:-]{0,100}+"
_TAG = re.compile(
    rf"{TAG_PREFIX}<(?:(?P<slash>/)?(?P<name>{NAME})(?P<attributes>\s[^<>]{{0,500}}?)?(?P<empty>/)?>"
    r"|!\[CDATA\[.*?(?:\]\]>|\Z)|!--.*?(?:-->|\Z))",
    re.DOTALL,
)
_ONE_LINE = re.compile(r"[^<>\n]{1,500}+")
_END_TOKENS = re.compile(rf"(?P<space>\s*+)(?P<first>{lex.END_TOKEN})(?:\s*+{lex.END_TOKEN})*+\s*+\Z")
# Text that would be unfinished without the token after it.
_NAMES_A_TOKEN = re.compile(
    r"(?:[:=-]|\b(?:is|are|was|be|with|in|at|by|on|to|of|as|and|or|the|until|after|before|use|token|tag))\Z"
)


class Element(NamedTuple):
    name: str
    attributes: str
    start: int
    inner_start: int
    inner_end: int
    end: int
    children: list["Element"]


class Place(NamedTuple):
    siblings: list[Element]
    position: int  # The element's index among its siblings.
    parent: Element | None


class Tags(NamedTuple):
    places: dict[int, Place]  # Every closed element, by its start.
    first_unclosed: int  # The start of the first tag that is never closed, or the length of the text.


@dataclasses.dataclass
class ReplyText:
    """The reply that is being read."""

    text: str
    outline: Outline
    budget: StepBudget
    # The starts of the elements that are already known not to be part of a record.
    skipped_tags: set[int] = dataclasses.field(default_factory=set)

    @cached_property
    def root(self) -> "Field":
        return _field(self.outline.root.forms)

    @cached_property
    def tags(self) -> Tags:
        return read_tags(self)

    def declares(self, key: str) -> bool:
        """Whether the key names a field of the answer, in any spelling."""
        return fold(key) in self.outline.keys

    def line_before(self, position: int) -> str:
        """The text on this line before the position, up to 200 characters."""
        return self.text[max(0, position - 200) : position].rpartition("\n")[2]


class Found(NamedTuple):
    """A part of the reply that is written in a notation. No JSON inside it is a candidate of its own."""

    start: int
    end: int
    to_json: Callable[[], str]  # Returns JSON text, or raises UnreadableError.
    closed: bool = True  # False if the notation's end marker is missing, or if it has none.


@dataclasses.dataclass(frozen=True, eq=False)
class Field:
    """What the schema allows at one place, with all alternatives taken together."""

    forms: tuple[Form, ...]

    @cached_property
    def types(self) -> frozenset[str]:
        """The allowed types. Empty if the schema does not say."""
        names = frozenset(name for form in self.forms for name in form.types)
        if len(names) < len(TYPES):
            return names
        described = {keyword for form in self.forms for keyword in form.schema}
        implied = {"properties": "object", "items": "array"}
        return frozenset(name for keyword, name in implied.items() if keyword in described)

    @cached_property
    def keys(self) -> frozenset[str]:
        return frozenset(key for form in self.forms for key in form.spellings)

    @property
    def takes_container(self) -> bool:
        return "object" in self.types or "array" in self.types

    @cached_property
    def item(self) -> "Field":
        return self.child(0)

    def child(self, part: str | int) -> "Field":
        if isinstance(part, int):
            lists = [form for form in self.forms if "array" in form.types]
            if not lists:  # `list_shape` will put a bare list under the object's only key.
                lists = forms_of(form.child(form.only_list) for form in self.forms if form.only_list)
            return _field(tuple(forms_of(form.child(part) for form in lists)))
        folded = fold(part)
        objects = [form for form in self.forms if "object" in form.types]
        if not objects and self.types == {"array"} and "object" in self.item.types:
            return self.item.child(part)  # `list_shape` will put one object into a list.
        declaring = [form for form in objects if folded in form.spellings]
        return _field(
            tuple(forms_of(form.child(form.spellings.get(folded) or part) for form in declaring or objects))
        )


_field = lru_cache(maxsize=256)(Field)


def typed(text: str, field: Field, source: ReplyText) -> str:
    """JSON text for a value written as plain text. It stays a string unless the schema wants another type."""
    types, word = field.types, text.strip()
    if word.startswith(('"', "'")) and any(word[1:-1] in (form.members or ()) for form in field.forms):
        return quote(word[1:-1])  # An enum member in quotes.
    if types == {"string"}:
        return quote(text)
    if types and "string" not in types and word[:1] == word[-1:] == '"' and NUMBER.fullmatch(word[1:-1]):
        return word  # A number in quotes, which shape repair converts.
    if NUMBER.fullmatch(word) and (not types or "integer" in types):
        return word
    if word.lower() in ("true", "false") and (not types or "boolean" in types):
        return word.lower()
    if word == "null" and (not types or "null" in types):
        return word
    if word == "None" and "null" in types and "string" in types:
        raise unreadable("None may mean null or the word", cause="ambiguous")
    if word in ("None", "") and "null" in types and "string" not in types:
        return "null"
    if field.takes_container or not types:
        reading = read_encoded(word, source.budget, tolerant=bool(types))
        if reading and (not types or ("array" if reading.json[0] == "[" else "object") in types):
            return reading.json
    return quote(text)


def without_end_tokens(text: str) -> tuple[str, str | None]:
    """For text whose last value has no end marker: the text less the model's end-of-turn tokens.

    A token that plainly belongs to the value stays. One that may belong to it, as in `note: all done </s>`,
    is returned too.
    """
    if not (tokens := _END_TOKENS.search(text, max(0, len(text) - 200))):
        return text, None
    before, space, token = text[: tokens.start()], tokens["space"], tokens["first"]
    with_token = text[: tokens.end("first")]
    if "\n" in space:  # An indented line is a part of a block of text.
        return (with_token if space.endswith(" ") else before), None
    closes_a_tag = token == "</s>" and before.count("<s>") > before.count("</s>")
    if closes_a_tag or (space and _NAMES_A_TOKEN.search(before[-20:])):
        return with_token, None
    is_unclear = token in before or (space and before[-1:].isalpha())
    return before, (token if is_unclear else None)


def unclear_token(token: str) -> UnreadableError:
    return unreadable(f"its last line ends in {token}, which may be a part of the value", cause="ambiguous")


def object_json(members: Iterable[tuple[str, str]]) -> str:
    """An object from its keys and the JSON text of their values, one member a line."""
    unique: dict[str, str] = {}
    for key, value in members:
        earlier = unique.setdefault(key, value)
        if earlier != value and not same(json.loads(earlier), json.loads(value)):
            twice = f"{shorten(key)} is given twice, as {shorten(earlier)} and as {shorten(value)}"
            raise unreadable(twice, cause="ambiguous")
    lines = ",\n".join(f"{quote(key)}: {value}" for key, value in unique.items())
    return "{\n  " + lines.replace("\n", "\n  ") + "\n}" if lines else "{}"


def list_json(items: Iterable[str]) -> str:
    return f"[{', '.join(items)}]"


def unreadable(reason: str, *, cause: Cause = "syntax") -> UnreadableError:
    """The error for text that is in the notation but has no single value. `reason` is a clause."""
    return UnreadableError(Problem(cause=cause, message=reason, remedy="Reply with one JSON value instead."))


def failing(start: int, end: int, error: UnreadableError) -> Found:
    """A part of the reply that is in the notation and is already known to be unreadable."""

    def fail() -> str:
        raise error

    return Found(start, end, fail)


def unfinished(start: int, source: ReplyText, where: str) -> Found:
    """The rest of the reply, which ends in the middle of a value."""
    return failing(start, len(source.text), UnreadableError(cut_off(where, len(source.text))))


def read_tags(source: ReplyText) -> Tags:
    """Pair the XML-like tags. No entity is expanded and nothing is fetched.

    An opening tag that is never closed, such as `<br>`, and a closing tag that matches none are text.
    """
    text, budget = source.text, source.budget
    places: dict[int, Place] = {}
    finished: list[Element] = []  # Elements whose parent is not known yet.
    opened: list[tuple[re.Match[str], int]] = []  # With the length of `finished` at the time.
    open_names = Counter[str]()

    def adopt(children: list[Element], parent: Element | None) -> None:
        for position, child in enumerate(children):
            places[child.start] = Place(children, position, parent)

    for tag in _TAG.finditer(text):
        budget.spend(2)
        name, (start, end) = tag["name"], tag.span()
        if tag["empty"]:
            finished.append(Element(name, tag["attributes"] or "", start, end, end, end, []))
        elif name and not (tag["slash"] or (opened and _lacks_slash(source, opened[-1][0], tag))):
            opened.append((tag, len(finished)))
            open_names[name] += 1
        elif open_names[name]:
            while True:
                opening, first_child = opened.pop()
                open_names[opening["name"]] -= 1
                if opening["name"] == name:
                    break
                _close_field(source, opening, finished, first_child, parent_end=start)
            children = finished[first_child:]
            element = Element(name, opening["attributes"] or "", *opening.span(), start, end, children)
            adopt(children, element)
            finished[first_child:] = [element]
    for opening, first_child in reversed(opened):
        if first_child < len(finished):
            _close_field(source, opening, finished, first_child, parent_end=len(text))
    adopt(finished, None)
    return Tags(places, opened[0][0].start() if opened else len(text))


def _lacks_slash(source: ReplyText, opening: re.Match[str], tag: re.Match[str]) -> bool:
    """Whether the tag is the second of `<zone>lawn<zone>`, which ends its line."""
    if tag[0] != opening[0] or not source.declares(tag["name"]):
        return False
    is_one_line = _ONE_LINE.fullmatch(source.text, opening.end(), tag.start())
    return bool(is_one_line) and source.text.startswith(("\n", "\r"), tag.end())


def _close_field(
    source: ReplyText, opening: re.Match[str], finished: list[Element], index: int, *, parent_end: int
) -> None:
    """Put a field that was never closed at `finished[index]`, if it is clear where it ends."""
    name, following = opening["name"], finished[index] if index < len(finished) else None
    if not source.declares(name) or source.line_before(opening.start()).rstrip()[-1:] not in ("", ">"):
        return
    end = following.start if following else parent_end
    content = source.text[opening.end() : min(end, opening.end() + 1000)].strip()
    if following and following.name == name and not content:  # The opening tag was doubled.
        finished[index] = following._replace(start=opening.start())
    elif _ONE_LINE.fullmatch(content) and (not following or source.declares(following.name)):
        finished.insert(index, Element(name, opening["attributes"] or "", *opening.span(), end, end, []))
