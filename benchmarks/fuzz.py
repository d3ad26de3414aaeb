"""Coverage-guided fuzzing of the readers and the pipeline. Not part of CI; keep what it finds as tests.

    uv run --with atheris python -m benchmarks.fuzz -max_total_time=600

The first byte picks a schema, a finish reason and the opt-ins; the rest is the reply.
"""

import json
import sys
import tempfile
from importlib import import_module
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["workbench"]):
    from workbench.pipeline.catalogue import NOTATIONS
    from workbench.pipeline.pipeline import Pipeline

    for name in NOTATIONS:  # They are otherwise imported on first use, too late to be instrumented.
        import_module(f"workbench.pipeline.notations.{name.replace('-', '_')}")

from tests.support.notations import WRITERS
from tests.support.traces import assert_sound

ITEM = {"type": "object", "properties": {"a": {"type": "string"}, "b_c": {"type": "integer"}}}
NESTED = {"properties": {**ITEM["properties"], "d": ITEM, "e": {"type": "array", "items": ITEM}}}
EXAMPLE = {"a": "x", "b_c": 1, "d": {"a": "y"}, "e": [{"b_c": 2}]}
SCHEMAS = [None, ITEM, NESTED, {"type": "array", "items": ITEM}, {"type": ["integer", "string"]}]
ALLOWED = [(), ("finished_items", "last_answer", "thousands_separators", "string_for_list")]
PIPELINES = [Pipeline(schema, allow=allow) for schema in SCHEMAS for allow in ALLOWED]
ENDINGS = ["stop", "length", None]


def check(data):
    if data:
        ending, which = divmod(data[0] % (len(PIPELINES) * len(ENDINGS)), len(PIPELINES))
        trace = PIPELINES[which].repair(data[1:].decode(errors="surrogateescape"), ENDINGS[ending])
        assert_sound(trace)


def main():
    with tempfile.TemporaryDirectory() as corpus:
        files = (Path(__file__).parents[1] / "tests" / "cases").glob("*.jsonl")
        for number, line in enumerate(line for file in files for line in file.read_bytes().splitlines()):
            Path(corpus, str(number)).write_bytes(
                bytes([number % 256]) + json.loads(line)["text"].encode()[:300]
            )
        for name, write in WRITERS.items():
            Path(corpus, name).write_bytes(bytes([2 * SCHEMAS.index(NESTED)]) + write(EXAMPLE).encode())
        atheris.Setup([*sys.argv, "-max_len=300", "-timeout=5", corpus], check)
        atheris.Fuzz()


if __name__ == "__main__":
    main()
