"""`run` and `arun` beside one shared openai client, on the same scripted server. Target: at most 2 ×.

    python -m benchmarks.calls [--calls 10000]

Each of our calls is the whole job: the `grading` recipe by name, its prompt, a streamed reply, its trace.
The client sends the same messages. The target is against the client streaming, as the workbench does; the
client without streaming is shown too. It also measures the longest pause of the event loop, and memory
growth over many calls.
"""

import argparse
import asyncio
import gc
import multiprocessing
import statistics
import sys
import time
import tracemalloc
from collections.abc import Awaitable, Callable
from functools import partial

import openai

from benchmarks.concurrency import serve
from workbench import Recipe, arun, run
from workbench.core.values import dump
from workbench.recipes.prompt import build_prompt

IN_A_LOOP, GATHERED, DELAY, ROUNDS, TARGET = 100, 200, 0.05, 5, 2.0
MAX_BYTES_PER_CALL = 50

RECIPE = Recipe.load("grading")
TEXT = "I go to school yesterday."
REQUEST = {"model": "scripted", "messages": list(build_prompt(RECIPE, {"input": TEXT}).messages)}


def start_server(delay: float) -> tuple[str, object]:
    """The address, and a pipe that keeps the server's process alive."""
    ours, theirs = multiprocessing.Pipe()
    reply = dump(RECIPE.prompt.examples[0].output)
    multiprocessing.Process(target=serve, args=(reply, theirs, delay), daemon=True).start()
    return ours.recv(), ours


def call_run(url: str) -> None:
    assert run("grading", TEXT, model="scripted", base_url=url).outcome == "valid"


def in_a_loop(url: str) -> dict[str, float]:
    client = openai.OpenAI(base_url=url, api_key="none")
    callers: dict[str, Callable[[], object]] = {
        "workbench": partial(call_run, url),
        "openai": lambda: client.chat.completions.create(**REQUEST),
        "openai, streaming": lambda: list(client.chat.completions.create(**REQUEST, stream=True)),
    }
    times: dict[str, list[float]] = {name: [] for name in callers}
    for _ in range(ROUNDS + 1):  # The callers take turns, so that other load affects them alike.
        for name, call in callers.items():
            started = time.perf_counter()
            for _ in range(IN_A_LOOP):
                call()
            times[name].append((time.perf_counter() - started) / IN_A_LOOP)
    return {name: statistics.median(seconds[1:]) for name, seconds in times.items()}


async def gathered(url: str) -> tuple[dict[str, float], dict[str, float]]:
    """The seconds for each caller, and the longest time for which the event loop could do nothing else."""
    client = openai.AsyncOpenAI(base_url=url, api_key="none")

    async def ours() -> None:
        assert (await arun("grading", TEXT, model="scripted", base_url=url)).outcome == "valid"

    async def streaming() -> None:
        async for _ in await client.chat.completions.create(**REQUEST, stream=True):
            pass

    callers: dict[str, Callable[[], Awaitable[object]]] = {
        "workbench": ours,
        "openai": lambda: client.chat.completions.create(**REQUEST),
        "openai, streaming": streaming,
    }
    times: dict[str, list[float]] = {name: [] for name in callers}
    pauses: dict[str, list[float]] = {name: [] for name in callers}
    for _ in range(ROUNDS + 1):
        for name, call in callers.items():
            started, longest = time.perf_counter(), 0.0
            calls = asyncio.gather(*(call() for _ in range(GATHERED)))
            while not calls.done():
                before = time.perf_counter()
                await asyncio.sleep(0.005)
                longest = max(longest, time.perf_counter() - before - 0.005)
            calls.result()
            times[name].append(time.perf_counter() - started)
            pauses[name].append(longest)
    await client.close()
    return tuple(
        {name: statistics.median(each[1:]) for name, each in found.items()} for found in (times, pauses)
    )


def bytes_kept_per_call(url: str, calls: int) -> float:
    """Python's memory growth after the first tenth of the calls, which fill the caches."""
    tracemalloc.start()
    sizes = []
    for count in (calls // 10, calls - calls // 10):
        for _ in range(count):
            call_run(url)
        gc.collect()
        sizes.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    return (sizes[1] - sizes[0]) / (calls - calls // 10)


def report(title: str, seconds: dict[str, float]) -> float:
    ours = seconds.pop("workbench")
    print(f"{title}: {ours * 1000:.1f} ms")
    for name, theirs in seconds.items():
        print(f"  {ours / theirs:.2f} × {name} ({theirs * 1000:.1f} ms)")
    return ours / seconds["openai, streaming"]


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("--calls", type=int, default=10_000, help="for the memory measurement; 0 skips it")
    calls = parser.parse_args().calls
    (fast_url, _fast), (slow_url, _slow) = start_server(0), start_server(DELAY)
    ratios = [report("One call in a loop", in_a_loop(fast_url))]
    times, pauses = asyncio.run(gathered(slow_url))
    ratios.append(report(f"{GATHERED} gathered calls at {DELAY * 1000:.0f} ms a reply", times))
    ratios.append(report("Longest pause of the event loop", pauses))
    growth = bytes_kept_per_call(fast_url, calls) if calls else 0.0
    if calls:
        print(f"Memory kept over {calls:,} calls: {growth:.1f} bytes a call")
    sys.exit(max(ratios) > TARGET or growth > MAX_BYTES_PER_CALL)


if __name__ == "__main__":
    main()
