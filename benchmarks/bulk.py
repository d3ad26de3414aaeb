"""`workbench run --out` on a long table, against a scripted server that answers at once.

    python -m benchmarks.bulk [--rows 10000] [--pool 1000] [--memory-rows 100000]

Targets: the first request within 2 s, at most 5 ms a row, and flat memory. Times are the command's CPU
time, which other load changes little, with the requests, the history and the output. Memory is the peak so
far of one command, as it sends its rows.
"""

import argparse
import csv
import json
import os
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import psutil

from tests.support.server import Server
from workbench import Recipe

LABELS = [f"label_{number}" for number in range(50)]
REPLY = json.dumps({"category": LABELS[0]})
_COMPILED = {"PYTHONDONTWRITEBYTECODE": ""}  # An installed package starts from compiled files.

chance = random.Random(0)
WORDS = ["".join(chance.choices("abcdefghijklmnopqrstuvwxyz", k=chance.randint(2, 9))) for _ in range(2000)]


def sentence() -> str:
    return " ".join(chance.choices(WORDS, k=12))


def make_recipe(pool: int) -> Recipe:
    examples = [{"input": sentence(), "output": {"category": chance.choice(LABELS)}} for _ in range(pool)]
    nearest = {"examples": examples, "nearest_examples": 8} if pool else {}
    return Recipe.from_dict(
        {
            "name": "sort",
            "model": {"name": "scripted"},
            "prompt": {"instructions": "Sort the message, in JSON.", **nearest},
            "schema": {
                "type": "object",
                "properties": {"category": {"enum": LABELS}},
                "required": ["category"],
            },
        }
    )


class Measured(NamedTuple):
    first_cpu: float  # Seconds to the first request.
    first_clock: float
    total_cpu: float
    megabytes: list[float]  # The peak after each tenth of the requests, and when the command has ended.


def measure(recipe: Recipe, rows: int) -> Measured:
    first: list[float] = []
    requests = 0

    def reply(request: object) -> str:
        nonlocal requests
        if not first:
            first.extend((sum(child.cpu_times()[:2]), time.perf_counter() - began))
        requests += 1
        server.requests.clear()
        return REPLY

    with tempfile.TemporaryDirectory() as name, Server(default=reply) as server:
        folder = Path(name)
        recipe.save(folder / "sort.yaml")
        with (folder / "in.csv").open("w", newline="") as file:
            csv.writer(file).writerows([("id", "input"), *((number, sentence()) for number in range(rows))])
        command = [sys.executable, "-m", "workbench.cli", "run", "sort.yaml", "--base-url", server.url]
        command += ["--inputs", "in.csv", "--out", "out.csv"]
        began, variables = time.perf_counter(), os.environ | {"WORKBENCH_HOME": name, **_COMPILED}
        child = psutil.Popen(command, cwd=folder, env=variables, stderr=subprocess.DEVNULL)
        peak, peaks = 0.0, []
        while not (ended := os.wait4(child.pid, os.WNOHANG))[0]:
            peak = max(peak, child.memory_info().rss / 1e6)
            while len(peaks) < min(10 * requests // rows, 9):
                peaks.append(peak)
            time.sleep(0.1)
        _, status, usage = ended
        if status or len((folder / "out.csv").read_bytes().splitlines()) != rows + 1:
            sys.exit("Not every row was valid.")
    return Measured(first[0], first[1], usage.ru_utime + usage.ru_stime, [*peaks, peak])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=10_000, help="0 skips the times.")
    parser.add_argument("--pool", type=int, default=1000)
    parser.add_argument("--memory-rows", type=int, default=100_000, help="0 skips the memory.")
    options = parser.parse_args()
    if options.rows:
        recipe = make_recipe(options.pool)
        measure(recipe, 1)
        cpu, clock, total, _ = measure(recipe, options.rows)
        print(f"First request, from the start of Python: {cpu:.2f} s of CPU, {clock:.2f} s by the clock")
        print(f"A row: {(total - cpu) / options.rows * 1000:.2f} ms of CPU", flush=True)
    if rows := options.memory_rows:
        measured = measure(make_recipe(0), rows)
        each = (measured.total_cpu - measured.first_cpu) / rows * 1000
        print(f"{rows:,} rows with no pool, at {each:.2f} ms of CPU. Peak MB after each tenth:")
        print(", ".join(f"{size:.0f}" for size in measured.megabytes))


if __name__ == "__main__":
    main()
