"""The pipeline's options: repairs that can be switched off, and opt-ins that can be switched on."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, TypeAlias

from workbench.errors import RecipeError
from workbench.pipeline.catalogue import CATALOGUE, STAGE_SWITCHES

SYNTAX_REPAIRS = {
    "quotes": "Single, curly or missing quotes",
    "inner_quotes": "Unescaped quotes inside strings",
    "control_characters": "Raw newlines and tabs inside strings",
    "escapes": "Invalid escapes",
    "commas": "Missing, doubled or trailing commas",
    "comments": "Comments",
    "literals": "Python and JavaScript literals",
    "punctuation": "Full-width punctuation and invisible characters",
    "template_braces": "Doubled template braces",
    "outer_braces": "A missing opening brace",
    "entities": "Quotes written as HTML entities",
    "closers": "Extra or mismatched closing brackets",
    "missing_closers": "Closing brackets missing at the end",
    "repeated_keys": "One key twice with the same value",
}
SHAPE_REPAIRS = {
    "scalar_types": "A number, boolean or null as a string, 25.0 for an integer, a number for a string",
    "enum_case": "An enum member in another letter case",
    "key_spelling": "A key in another case or spelling",
    "wrappers": "One wrapper, tool call or content block around the value",
    "list_shape": "A bare list, an object for a list, or JSON Lines",
    "encoded": "A value encoded as a JSON string",
    "null_optional": "Null for an optional field that is not nullable",
}
REPAIRS = SYNTAX_REPAIRS | SHAPE_REPAIRS
SWITCHES = (*STAGE_SWITCHES, *REPAIRS)

OPT_INS = {
    "boolean_words": 'Read "yes" and "no" as booleans',
    "thousands_separators": "Read 1,234 as a number",
    "string_for_list": "Take one string for a list of strings",
    "first_answer": "Take the first of several answers",
    "last_answer": "Take the last of several answers",
    "finished_items": "Keep the finished items of a cut-off list",
}


Readers: TypeAlias = Mapping[str, Callable[[str], Any]]  # The user's own, by name.


@dataclass(frozen=True, slots=True)
class Options:
    off: frozenset[str] = frozenset()
    allow: frozenset[str] = frozenset()
    readers: Readers = field(default_factory=dict)


def read_options(off: Iterable[str], allow: Iterable[str], readers: Readers | None = None) -> Options:
    options = Options(
        _known(off, SWITCHES, "switch off"), _known(allow, tuple(OPT_INS), "allow"), _checked(readers or {})
    )
    if {"first_answer", "last_answer"} <= options.allow:
        raise RecipeError("first_answer and last_answer contradict each other. Allow only one of them.")
    return options


def _checked(readers: Readers) -> Readers:
    if not (
        isinstance(readers, Mapping)
        and all(isinstance(name, str) and name and callable(read) for name, read in readers.items())
    ):
        raise RecipeError('readers maps a name to a function, as in readers={"toml": tomllib.loads}.')
    if taken := [name for name in readers if name in CATALOGUE or name in REPAIRS]:
        raise RecipeError(
            f"{taken[0]!r} is the name of a built-in stage or repair. Give your reader another name."
        )
    return dict(readers)


def _known(names: Iterable[str], known: tuple[str, ...], verb: str) -> frozenset[str]:
    chosen = frozenset([names] if isinstance(names, str) else names)
    if unknown := sorted(chosen.difference(known)):
        raise RecipeError(f"Cannot {verb} {unknown[0]!r}: no such option. Choose from {', '.join(known)}.")
    return chosen
