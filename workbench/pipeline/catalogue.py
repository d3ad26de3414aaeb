"""The pipeline's stages, repairs and opt-ins, with the words that traces, charts and switches use."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeAlias

from workbench.errors import RecipeError

SYNTAX_REPAIRS = {
    "quotes": "Single, curly or missing quotes",
    "inner_quotes": "Unescaped quotes inside strings",
    "control_characters": "Raw newlines and tabs inside strings",
    "escapes": "Invalid escapes",
    "commas": "Missing, doubled or trailing commas",
    "comments": "Comments",
    "literals": "Python and JavaScript literals",
    "punctuation": "Full-width punctuation, invisible characters and a missing colon",
    "template_braces": "Doubled template braces",
    "outer_braces": "A missing opening brace",
    "entities": "Quotes written as HTML entities",
    "closers": "Extra or mismatched closing brackets",
    "missing_closers": "Closing brackets missing at the end",
    "repeated_keys": "One key twice with the same value",
}
SHAPE_REPAIRS = {
    "scalar_types": "A number, boolean or null as a string, 25.0 for an integer, a number for a string",
    "enum_case": "An enum member in another letter case, or in extra quotes",
    "key_spelling": "A key in another case or spelling",
    "wrappers": "One wrapper, tool call or content block around the value, or a bare enum member",
    "list_shape": "A bare list, an object for a list, or JSON Lines",
    "encoded": "A value encoded as a JSON string",
    "null_optional": "Null for an optional field that is not nullable",
}
REPAIRS = SYNTAX_REPAIRS | SHAPE_REPAIRS

OPT_INS = {
    "boolean_words": 'Read "yes" and "no" as booleans',
    "thousands_separators": "Read 1,234 as a number",
    "string_for_list": "Take one string for a list of strings",
    "first_answer": "Take the first of several answers",
    "last_answer": "Take the last of several answers",
    "finished_items": "Keep the finished items of a cut-off list",
}

CustomReaders: TypeAlias = Mapping[str, Callable[[str], Any]]  # The user's own, by name.


class Stage(NamedTuple):
    name: str
    purpose: str  # Shown beside the stage's switch. Empty if the stage cannot be switched off.
    done: str = ""  # The step's note when the stage did its job.
    idle: str = ""  # The step's note when the stage had nothing to do.
    fixes: str = ""  # What it fixes, for charts. Empty if each of its changes has a name of its own.


class Notation(NamedTuple):
    """A way to write an answer other than JSON. Its reader is the module of the same name in `notations/`."""

    label: str  # For sentences such as "Converted the ... to JSON."
    hint: str  # A pattern that starts with a literal, so it is fast. The reader runs only where it occurs.


_STRATEGIES = (
    Stage("direct", "parse the reply as strict JSON", "The reply is valid JSON as sent."),
    Stage("reasoning", "remove reasoning blocks", "Removed the reasoning.", "No reasoning block.",
          "Reasoning before the answer"),
    Stage("fence", "look inside code fences", "Took the body of a code fence.",
          "No code fence around a value.", "A code fence around the value"),
    Stage("extract", "find the value among prose", "Removed the text around the value.",
          "No text around the value.", "Text around the value"),
    Stage("syntax", "repair broken JSON", "Repaired the syntax.", "No syntax to repair."),
    Stage("json-repair", "use its result, if that matches the reply",
          "Used json-repair's result: its keys, values and brackets all match the reply.", "Not needed.",
          "Fixed by json-repair"),
)  # fmt: skip
_VALUE_STAGES = (
    Stage(
        "shape", "fit the value to the schema", "Changed the value to fit the schema.",
          "Nothing to reshape."
    ),
    Stage("rules", ""),
    Stage("validate", "", fixes="Changed by the class"),
)  # fmt: skip

NOTATIONS = {
    "xml-parameters": Notation("XML parameters", r"<[^<>]{0,30}?(?:param|arg)"),
    "xml-elements": Notation("XML elements", r"<(?!think>|s>|(?:answer|tool_call)>\s*+\{)\w"),
    "yaml": Notation("YAML", r"``` ?[yY]|~~~ ?[yY]"),
    "markers": Notation("DSPy field markers", r"\[\[ ?##"),
    "python-call": Notation("Python call", r"\(\s*+\w{1,100}+\s*+(?:=|:(?! \w))"),
    "gemma-call": Notation("Gemma call", r"""<\|\\?["']|<escape>"""),
}


def notation_stage(name: str) -> Stage:
    """The stage of a built-in notation, or of a user's own reader."""
    label = NOTATIONS[name].label if name in NOTATIONS else name
    return Stage(
        name, f"read the {label}", f"Converted the {label} to JSON.", fixes=f"{label} instead of JSON"
    )


STRATEGIES = tuple(stage.name for stage in _STRATEGIES)  # These turn the reply into JSON text.
VALUE_STAGES = tuple(stage.name for stage in _VALUE_STAGES)  # These work on the parsed value.
STAGES = (*STRATEGIES, *VALUE_STAGES)  # Every trace lists these. It lists a notation only if it met one.
NOTATION_PLACE = STRATEGIES.index("syntax")  # A notation's step comes before this one.

_NOTATION_STAGES = map(notation_stage, NOTATIONS)
_IN_ORDER = (*_STRATEGIES[:NOTATION_PLACE], *_NOTATION_STAGES, *_STRATEGIES[NOTATION_PLACE:], *_VALUE_STAGES)
CATALOGUE = {stage.name: stage for stage in _IN_ORDER}
STAGE_SWITCHES = {name: f"{name}: {stage.purpose}" for name, stage in CATALOGUE.items() if stage.purpose}
SWITCHES = (*STAGE_SWITCHES, *REPAIRS)


def stage_named(name: str) -> Stage:
    return CATALOGUE.get(name) or notation_stage(name)


def stage_order(name: str) -> int:
    """A sort key. A user's own reader sorts with the notations."""
    return list(CATALOGUE).index(name) if name in CATALOGUE else NOTATION_PLACE


@dataclass(frozen=True, slots=True)
class RepairOptions:
    off: frozenset[str] = frozenset()
    allow: frozenset[str] = frozenset()
    readers: CustomReaders = field(default_factory=dict)


def read_options(
    off: Iterable[str], allow: Iterable[str], readers: CustomReaders | None = None
) -> RepairOptions:
    options = RepairOptions(
        _known(off, SWITCHES, "switch off"), _known(allow, tuple(OPT_INS), "allow"), _checked(readers or {})
    )
    if {"first_answer", "last_answer"} <= options.allow:
        raise RecipeError("first_answer and last_answer contradict each other. Allow only one of them.")
    return options


def _checked(readers: CustomReaders) -> CustomReaders:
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
