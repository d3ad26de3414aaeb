"""Each stage of the pipeline as a function, for notebooks and tests.

Every function returns the `Step` that a trace would hold: `status`, `note`, `before`, `after` (text) and
`changes`. One step's `after` is the next one's input.
"""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from workbench.errors import InputError
from workbench.pipeline.catalogue import STRATEGIES
from workbench.pipeline.pipeline import Pipeline
from workbench.pipeline.records import Step

if TYPE_CHECKING:
    from pydantic import BaseModel

__all__ = ["direct", "extract", "fence", "json_repair", "reasoning", "rules", "shape", "syntax", "validate"]


def direct(text: str) -> Step:
    """Parse the text as strict JSON."""
    return _step("direct", Pipeline(), text)


def reasoning(text: str) -> Step:
    """Remove reasoning blocks."""
    return _step("reasoning", Pipeline(), text)


def fence(text: str, schema: "dict[str, Any] | type[BaseModel] | None" = None) -> Step:
    """Take the body of the code fence that holds the value. The schema picks among several."""
    return _step("fence", Pipeline(schema, off=["reasoning"]), text)


def extract(text: str, schema: "dict[str, Any] | type[BaseModel] | None" = None) -> Step:
    """Remove the text around the value. The schema picks among several values."""
    return _step("extract", Pipeline(schema, off=["reasoning", "fence"]), text)


def syntax(text: str, finish_reason: str | None = None) -> Step:
    """Repair the syntax of a value with no text around it."""
    return _step("syntax", Pipeline(off=["reasoning", "fence", "extract"]), text, finish_reason)


def json_repair(text: str) -> Step:
    """Run json-repair, and use its result only if its keys, values and brackets match the text."""
    return _step("json-repair", Pipeline(off=STRATEGIES[1:-1]), text)


def shape(text: str, schema: "dict[str, Any] | type[BaseModel]") -> Step:
    """Change the types, keys and nesting of valid JSON to fit the schema."""
    return _value_step("shape", Pipeline(schema), text)


def rules(text: str, rules: Iterable[Any]) -> Step:
    """Apply rules to valid JSON. The step's `parts` hold one step for each rule."""
    return _value_step("rules", Pipeline(rules=rules), text)


def validate(text: str, schema: "dict[str, Any] | type[BaseModel]", checks: Iterable[Any] = ()) -> Step:
    """Validate JSON without repairing it."""
    return _value_step("validate", Pipeline(schema, checks=checks, off=["shape"]), text)


def _step(name: str, pipeline: Pipeline, text: str, finish_reason: str | None = None) -> Step:
    return pipeline.repair(text, finish_reason).step(name)


def _value_step(name: str, pipeline: Pipeline, text: str) -> Step:
    trace = pipeline.repair(text)
    if (parsing := trace.step("direct")).status != "done":
        raise InputError(f"{name} takes valid JSON, so run the parsing stages first. {parsing.note}")
    return trace.step(name)
