"""Replay logs of two sizes, each in a new process, and compare the peak memory.

python benchmarks/log_memory.py [--replies 100000]
"""

import argparse
import gzip
import json
import resource
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from typing import Any

from workbench import replay

SCHEMA = {"type": "object", "properties": {"n": {"type": "integer"}}, "required": ["n"]}


def plain_row(number: int) -> dict[str, Any]:
    return {"id": number, "response": json.dumps({"n": number})}


def langfuse_row(number: int) -> dict[str, Any]:
    return {
        "type": "GENERATION" if number % 10 else "SPAN",
        "trace_id": str(number),
        "start_time": "2026-03-01 12:00:00",
        "input": json.dumps([{"role": "user", "content": f"Count to {number}. " * 20}]),
        "output": json.dumps({"role": "assistant", "content": json.dumps({"n": number})}),
    }


def span_batch(number: int) -> dict[str, Any]:
    messages = [{"role": "assistant", "parts": [{"type": "text", "content": json.dumps({"n": number})}]}]
    facts = {"gen_ai.operation.name": "chat", "gen_ai.output.messages": json.dumps(messages)}
    attributes = [{"key": key, "value": {"stringValue": value}} for key, value in facts.items()]
    span = {"traceId": str(number), "spanId": str(number), "attributes": attributes}
    return {"resourceSpans": [{"scopeSpans": [{"spans": [span]}]}]}


LOGS = {
    "plain.jsonl": plain_row,
    "langfuse.jsonl.gz": langfuse_row,
    "otel.jsonl": span_batch,
    "page.json": plain_row,
}


def pieces(name: str, rows: int) -> Iterator[str]:
    is_document = name.endswith(".json")
    yield '{"data": [\n' * is_document
    for number in range(rows):
        yield "," * (is_document and number > 0) + json.dumps(LOGS[name](number)) + "\n"
    yield "]}" * is_document


def measure(path: Path) -> tuple[int, float, float]:
    start = time.process_time()
    replies = replay(path, schema=SCHEMA).total
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)
    return replies, peak, time.process_time() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--replies", type=int, default=100_000)
    largest = parser.parse_args().replies
    for name in LOGS:
        peaks = []
        for rows in (largest // 10, largest):
            with tempfile.TemporaryDirectory() as folder:
                path = Path(folder, name)
                with gzip.open(path, "wt") if name.endswith(".gz") else path.open("w") as file:
                    file.writelines(pieces(name, rows))
                with ProcessPoolExecutor(1, get_context("spawn")) as pool:
                    replies, peak, seconds = pool.submit(measure, path).result()
            peaks.append(peak)
            print(f"{name:<18} {replies:>9,} replies  {peak:5.0f} MB  {seconds:5.1f} s of processor time")
        print(f"{name:<18} ten times the rows take {peaks[1] / peaks[0]:.2f} times the memory")


if __name__ == "__main__":
    main()
