"""Whether validation takes time in step with size: checks that read `root`, and replies with many wrong keys.

    uv run python benchmarks/validation.py

Each case runs at its usual size and at ten times that. Linear growth is 10, and quadratic is 100.
Exits with 1 if a case grows by more than 25 times, or gets the wrong verdict. Times are processor time.
"""

import gc
import json
import sys
import time

from workbench import Pipeline

MAX_GROWTH = 25


def checked(expression):
    def case(size):
        lines = [{"sku": f"A{n}", "price": 1.5, "currency": "EUR"} for n in range(size)]
        value = {"currency": "EUR", "lines": lines, "stock": {line["sku"]: 1 for line in lines}}
        check = {"path": "$.lines[*]", "expression": expression, "message": "No."}
        return Pipeline({"type": "object"}, checks=[check]), value

    return case, 400, "valid"


def wrong_keys(schema_for):
    def case(size):
        return Pipeline(schema_for(size)), {f"other{n}": n for n in range(size)}

    return case, 2000, "rejected"


def closed(size):
    fields = {f"field_{n}": {"type": "integer"} for n in range(size)}
    return {"type": "object", "properties": fields, "required": list(fields), "additionalProperties": False}


CASES = {
    "a field of root": checked("currency == root.currency"),
    "a field of parent": checked("currency == parent.currency"),
    "a sum over root": checked("price * 2 <= sum(root.lines.map(line, line.price))"),
    "in a list of root": checked("sku in root.lines.map(line, line.sku)"),
    "a key of root": checked("root.stock[sku] > 0"),
    "a search of root": checked("root.lines.exists(line, line.sku == sku)"),
    "propertyNames": wrong_keys(lambda size: {"propertyNames": {"pattern": "^z"}}),
    "required and closed": wrong_keys(closed),
    "the same, nullable": wrong_keys(lambda size: {"anyOf": [closed(size), {"type": "null"}]}),
    "the same, under then": wrong_keys(lambda size: {"if": {"type": "object"}, "then": closed(size)}),
}


def measure(case, size):
    pipeline, value = case(size)
    text, times = json.dumps(value), []
    gc.freeze()  # Otherwise the garbage collector's passes over the large schema are timed too.
    for _ in range(5):
        started = time.process_time()
        trace = pipeline.repair(text)
        assert trace.steps
        times.append(time.process_time() - started)
    return min(times), trace.outcome


def main():
    print(f"{'case':24}  size  seconds  at 10 times  growth  verdicts")
    failed = False
    for name, (case, size, expected) in CASES.items():
        (usual, first), (large, second) = measure(case, size), measure(case, size * 10)
        print(
            f"{name:24} {size:5} {usual:8.3f} {large:12.3f} {large / usual:7.1f}  {first} {second}",
            flush=True,
        )
        failed |= large / usual > MAX_GROWTH or {first, second} != {expected}
    sys.exit(failed)


if __name__ == "__main__":
    main()
