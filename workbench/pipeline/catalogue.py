"""The pipeline's stages, in order, with the words that traces, charts and switches use for them."""

from typing import NamedTuple


class Stage(NamedTuple):
    name: str
    purpose: str  # Shown beside the stage's switch. Empty if the stage cannot be switched off.
    done: str = ""  # The step's note when the stage did its job.
    idle: str = ""  # The step's note when the stage had nothing to do.
    fixes: str = ""  # What it fixes, for charts. Empty if each of its changes has a name of its own.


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
    Stage("validate", ""),
)  # fmt: skip

CATALOGUE = {stage.name: stage for stage in (*_STRATEGIES, *_VALUE_STAGES)}
STRATEGIES = tuple(stage.name for stage in _STRATEGIES)  # These turn the reply into JSON text.
VALUE_STAGES = tuple(stage.name for stage in _VALUE_STAGES)  # These work on the parsed value.
STAGES = tuple(CATALOGUE)
STAGE_SWITCHES = {name: f"{name}: {stage.purpose}" for name, stage in CATALOGUE.items() if stage.purpose}
