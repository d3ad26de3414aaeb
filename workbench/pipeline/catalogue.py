"""The pipeline's stages, in order, with the words that traces, charts and switches use for them."""

from typing import NamedTuple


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
    "python-call": Notation("Python call", r"\(\s*+\w{1,100}+\s*+="),
    "gemma-call": Notation("Gemma call", r'<\|"\|>|<escape>'),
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


def stage_named(name: str) -> Stage:
    return CATALOGUE.get(name) or notation_stage(name)


def stage_order(name: str) -> int:
    """A sort key. A user's own reader sorts with the notations."""
    return list(CATALOGUE).index(name) if name in CATALOGUE else NOTATION_PLACE
