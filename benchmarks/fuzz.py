"""Coverage-guided fuzzing of the reader and the pipeline. Not part of CI; keep what it finds as tests.

    uv run --with atheris python -m benchmarks.fuzz -max_total_time=600

The first byte picks a schema, a finish reason and the opt-ins; the rest is the reply.
"""

import json
import sys
import tempfile
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["workbench"]):
    from workbench.pipeline.pipeline import Pipeline

from tests.support.traces import assert_sound

ITEM = {"type": "object", "properties": {"a": {"type": "string"}, "b_c": {"type": "integer"}}}
SCHEMAS = [None, ITEM, {"type": "array", "items": ITEM}, {"type": ["integer", "string"]}]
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
        atheris.Setup([*sys.argv, "-max_len=300", "-timeout=5", corpus], check)
        atheris.Fuzz()


if __name__ == "__main__":
    main()
