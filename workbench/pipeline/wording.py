"""Says in one plain sentence what was done to a reply."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from workbench.pipeline.catalogue import NOTATIONS
from workbench.pipeline.records import Change

_AT_CLOSER = re.compile(r"\s*+(?://.*+\s*+)?[}\])]")


class _Wording(NamedTuple):
    verb: str
    one: str
    several: str = ""  # Takes the count. Empty where one repair takes several edits, so that it is unknown.


_BY_KIND = {
    "reasoning": _Wording("removed", "the reasoning"),
    "fence": _Wording("removed", "a code fence"),
    "extract": _Wording("removed", "the text around the value"),
    "quotes": _Wording("corrected", "the quotes"),
    "inner_quotes": _Wording("escaped", "a quote inside a string", "{} quotes inside strings"),
    "control_characters": _Wording("escaped", "a line break or tab", "{} line breaks or tabs"),
    "escapes": _Wording("corrected", "a backslash", "{} backslashes"),
    "comments": _Wording("removed", "a comment", "{} comments"),
    "literals": _Wording("converted", "Python or JavaScript syntax"),
    "punctuation": _Wording("corrected", "the punctuation"),
    "template_braces": _Wording("removed", "doubled braces"),
    "outer_braces": _Wording("added", "the opening brace"),
    "entities": _Wording("decoded", "HTML entities"),
    "closers": _Wording("corrected", "a closing bracket", "{} closing brackets"),
    "missing_closers": _Wording("added", "a closing bracket", "{} closing brackets"),
    "repeated_keys": _Wording("removed", "a repeated key", "{} repeated keys"),
    "json-repair": _Wording("corrected", "the punctuation"),
    "scalar_types": _Wording("converted", "a value's type", "the types of {} values"),
    "enum_case": _Wording("respelt", "an enum value", "{} enum values"),
    "key_spelling": _Wording("respelt", "a key", "{} keys"),
    "wrappers": _Wording("removed", "a wrapper", "{} wrappers"),
    "list_shape": _Wording("reshaped", "a list"),
    "encoded": _Wording("decoded", "JSON that was written as a string"),
    "null_optional": _Wording("removed", "a null", "{} nulls"),
    "boolean_words": _Wording("read", "a word as a boolean", "{} words as booleans"),
    "thousands_separators": _Wording("removed", "thousands separators"),
    "string_for_list": _Wording("put", "a string in a list", "{} strings in lists"),
    "first_answer": _Wording("kept", "only the first answer"),
    "last_answer": _Wording("kept", "only the last answer"),
    "finished_items": _Wording("kept", "only the finished items of a cut-off list"),
}
_BY_STAGE = {
    "rules": _Wording("applied", "a rule", "rules in {} places"),
    "validate": _Wording("let", "the class change a value", "the class change {} values"),
}


def in_words(changes: Iterable[Change], reply: str) -> str:
    things_by_verb: dict[str, list[str]] = {}
    for phrase, count in Counter(_phrase(change, reply) for change in changes).items():
        thing = phrase.several.format(f"{count:,}") if count > 1 and phrase.several else phrase.one
        things_by_verb.setdefault(phrase.verb, []).append(thing)
    if not things_by_verb:
        return ""
    clauses = [f"{verb} {_listed(things)}" for verb, things in things_by_verb.items()]
    has_inner_list = any(len(things) > 1 for things in things_by_verb.values())
    sentence = "; ".join(clauses) if has_inner_list else _listed(clauses)
    return f"{sentence[0].upper()}{sentence[1:]}."


def _phrase(change: Change, reply: str) -> _Wording:
    if change.kind == "wrappers" and change.fidelity == "reinterpreted":
        return _Wording("put", "the value under its key")
    if phrase := _BY_STAGE.get(change.stage) or _BY_KIND.get(change.kind):
        return phrase
    if change.kind != "commas":  # A notation, or a user's own reader.
        label = NOTATIONS[change.kind].label if change.kind in NOTATIONS else change.kind
        article = "a " if label.endswith(" call") else ""
        return _Wording("converted", f"{article}{label} to JSON")
    if change.after:
        return _Wording("added", "a missing comma", "{} missing commas")
    if change.span and _AT_CLOSER.match(reply, change.span[1]):
        return _Wording("removed", "a trailing comma", "{} trailing commas")
    return _Wording("removed", "an extra comma", "{} extra commas")


def _listed(items: Sequence[str]) -> str:
    return f"{', '.join(items[:-1])} and {items[-1]}" if len(items) > 1 else items[0]
