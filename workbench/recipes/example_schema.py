"""A schema from a pasted example of the answer, which may itself need repair."""

from typing import Any

from workbench.errors import SchemaError
from workbench.pipeline.pipeline import Pipeline
from workbench.schema.infer import infer_schema


def schema_from_example(text: str) -> dict[str, Any]:
    trace = Pipeline().repair(text, finish_reason="stop")
    if not trace.ok:
        raise SchemaError(f"The example cannot be read. {trace.problems[0].message} Paste one JSON value.")
    return infer_schema(trace.value)
