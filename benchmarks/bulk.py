"""`workbench run --out` on a long table, against a scripted server that answers at once.

    python -m benchmarks.bulk [--rows 10000] [--pool 1000] [--memory-rows 100000]

Targets: the first request within 2 s, at most 5 ms of our own work a row, and flat memory. Times are the
command's CPU time, which other load changes little. Our own work is all of it, with the history and the
output, less what the openai client alone takes to send as many such requests.
"""

import argparse
import asyncio
import csv
import json
import multiprocessing
import os
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import openai
import psutil

from benchmarks.concurrency import serve
from tests.support.server import Server
from workbench import Recipe
from workbench.recipes.prompt import build_prompt

LABELS = [f"label_{number}" for number in range(50)]
REPLY = json.dumps({"category": LABELS[0]})
SDK_REQUESTS = 1000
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


def start_server(delay: float = 0) -> tuple[str, object]:
    """The address, and a pipe that keeps the server's process alive."""
    ours, theirs = multiprocessing.Pipe()
    multiprocessing.Process(target=serve, args=(REPLY, theirs, delay), daemon=True).start()
    return ours.recv(), ours


def measure(recipe: Recipe, rows: int) -> tuple[float, float, float, float]:
    """CPU and clock seconds to the first request, CPU seconds in all, and the peak memory in MB."""
    first: list[float] = []

    def reply(request: object) -> str:
        if not first:
            first.extend((sum(psutil.Process(process.pid).cpu_times()[:2]), time.perf_counter() - began))
        server.requests.clear()
        return REPLY

    with tempfile.TemporaryDirectory() as name, Server(default=reply) as server:
        folder = Path(name)
        recipe.save(folder / "sort.yaml")
        with (folder / "in.csv").open("w", newline="") as file:
            csv.writer(file).writerows([("id", "input"), *((number, sentence()) for number in range(rows))])
        command = [
            sys.executable,
            "-m",
            "workbench.cli",
            "run",
            folder / "sort.yaml",
            "--base-url",
            server.url,
        ]
        command += ["--inputs", folder / "in.csv", "--out", folder / "out.csv"]
        began = time.perf_counter()
        process = subprocess.Popen(
            command, env=os.environ | {"WORKBENCH_HOME": name, **_COMPILED}, stderr=subprocess.DEVNULL
        )
        peak = 0
        while not (ended := os.wait4(process.pid, os.WNOHANG))[0]:
            peak = max(peak, psutil.Process(process.pid).memory_info().rss)
            time.sleep(0.1)
        _, status, usage = ended
        if status or len((folder / "out.csv").read_bytes().splitlines()) != rows + 1:
            sys.exit("Not every row was valid.")
    return first[0], first[1], usage.ru_utime + usage.ru_stime, peak / 1e6


async def sdk_seconds(recipe: Recipe) -> float:
    """The CPU time of one request, eight at a time."""
    url, _alive = start_server()
    client = openai.AsyncOpenAI(base_url=url, api_key="none")
    messages = list(build_prompt(recipe, {"input": sentence()}).messages)

    async def work(requests: int) -> None:
        for _ in range(requests):
            await client.chat.completions.create(model="scripted", messages=messages)

    await work(1)
    began = time.process_time()
    await asyncio.gather(*(work(SDK_REQUESTS // 8) for _ in range(8)))
    return (time.process_time() - began) / SDK_REQUESTS


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=10_000, help="0 skips the times.")
    parser.add_argument("--pool", type=int, default=1000)
    parser.add_argument("--memory-rows", type=int, default=100_000, help="0 skips the memory.")
    options = parser.parse_args()
    if options.rows:
        recipe = make_recipe(options.pool)
        measure(recipe, 1)
        first, clock, total, _ = measure(recipe, options.rows)
        each, sdk = (total - first) / options.rows * 1000, asyncio.run(sdk_seconds(recipe)) * 1000
        print(f"First request, from the start of Python: {first:.2f} s of CPU, {clock:.2f} s by the clock")
        print(f"A row: {each:.2f} ms; the openai client alone {sdk:.2f} ms; our own {each - sdk:.2f} ms")
    for rows in (options.memory_rows // 10, options.memory_rows) if options.memory_rows else ():
        print(f"{rows:,} rows with no pool: {measure(make_recipe(0), rows)[3]:.0f} MB", flush=True)


if __name__ == "__main__":
    main()
