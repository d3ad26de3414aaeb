"""Right, missed and wrong on a file of cases, beside the peers, and time as ratios in the same run.

    uv run --with baml-py --with langchain-core --with outputguard --with repairjson \\
        python benchmarks/repair.py tests/cases/reported.jsonl

Each peer gets what a careful user would put around it: replies with finish reason `length` are refused,
and its result is validated. Peers that are not installed are left out.
"""

import json
import sys
import time
from collections import Counter
from functools import partial
from pathlib import Path

from jsonschema_rs import validator_for
from peers import PEERS

from workbench import Pipeline
from workbench.core.values import same

REJECTED = object()
PASSES = 15


def ours(case, *, reading=None):
    pipeline = Pipeline(case["schema"])

    def attempt(text=case["text"], finish_reason=case["finish_reason"]):
        trace = pipeline.repair(text, finish_reason)
        if reading:
            getattr(trace, reading)
        return trace.value if trace.ok else REJECTED

    return attempt


def theirs(prepare, case):
    parse, is_valid = prepare(case["schema"]), validator_for(case["schema"], offline=True).is_valid

    def attempt(text=case["text"], cut=case["finish_reason"] == "length"):
        try:
            return value if not cut and is_valid(value := parse(text)) else REJECTED
        except Exception:  # noqa: BLE001 - Raising is how a peer rejects.
            return REJECTED

    return attempt


def within(got, expected):
    """Equality for BAML, whose classes leave out nulls and undeclared keys."""
    if isinstance(got, dict) and isinstance(expected, dict):
        return all(key in expected and within(item, expected[key]) for key, item in got.items())
    if isinstance(got, list) and isinstance(expected, list):
        return len(got) == len(expected) and all(map(within, got, expected))
    return same(got, expected)


def grade(got, expect, equal):
    if got is REJECTED:
        return "missed" if "value" in expect else "right"
    return "right" if "value" in expect and equal(got, expect["value"]) else "wrong"


def best_times(contestants):
    """Processor microseconds a reply. The contestants take turns, so that a busy moment favours none."""
    best = dict.fromkeys(contestants, float("inf"))
    for _ in range(PASSES):
        for name, attempts in contestants.items():
            started = time.process_time()
            for attempt in attempts:
                attempt()
            best[name] = min(best[name], (time.process_time() - started) / len(attempts) * 1e6)
    return best


def compare_times(title, cases, peer):
    makers = {
        peer: partial(theirs, PEERS[peer]),
        "workbench": ours,
        "workbench, changes read": partial(ours, reading="changes"),
        "workbench, steps read": partial(ours, reading="steps"),
    }
    times = best_times({name: [make(case) for case in cases] for name, make in makers.items()})
    print(f"\n{title} ({len(cases)})")
    for name, microseconds in times.items():
        print(f"  {name:28} {microseconds:8.1f} µs {microseconds / times[peer]:6.2f} ×")


def main(path):
    cases = [json.loads(line) for line in Path(path).read_bytes().splitlines()]
    print(f"{len(cases)} cases{'':21} right missed  wrong")
    for name, make in {
        "workbench": ours,
        **{name: partial(theirs, peer) for name, peer in PEERS.items()},
    }.items():
        try:
            equal = within if name == "BAML" else same
            counts = Counter(grade(make(case)(), case["expect"], equal) for case in cases)
        except ImportError:
            continue
        print(f"  {name:28} {counts['right']:6} {counts['missed']:6} {counts['wrong']:6}")
    compare_times("Time on all replies", cases, "json-repair")
    answered = [case for case in cases if "value" in case["expect"]]
    valid = [case for case in answered if theirs(PEERS["json.loads"], case)() is not REJECTED]
    compare_times("Time on valid replies", valid, "json.loads")


if __name__ == "__main__":
    main(*sys.argv[1:])
