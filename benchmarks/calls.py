"""`run` and `arun` beside one shared openai client that does not stream, on the same scripted server.

    python -m benchmarks.calls [--calls 10000]

Each of our calls is the whole job: the `grading` recipe by name, its prompt, the reply, its checks. The
client only sends the same messages. Targets: 1.5 × in a loop, and 1.3 × gathered, by the clock. Processor
time is shown too, since other load changes it less. It also measures memory growth over many calls.
"""

import argparse
import asyncio
import gc
import multiprocessing
import statistics
import sys
import time
import tracemalloc
from collections.abc import Callable

import openai

from benchmarks.concurrency import serve
from workbench import Recipe, arun, run
from workbench.core.values import dump

IN_A_LOOP, GATHERED, DELAY, ROUNDS = 50, 200, 0.05, 9
LOOP_TARGET, GATHERED_TARGET, MAX_BYTES_PER_CALL = 1.5, 1.3, 50

RECIPE = Recipe.load("grading")
TEXT = "I go to school yesterday."
REQUEST = RECIPE.request(TEXT, model="scripted")


def start_server(delay: float) -> tuple[str, object]:
    """The address, and a pipe that keeps the server's process alive."""
    ours, theirs = multiprocessing.Pipe()
    reply = dump(RECIPE.prompt.examples[0].output)
    multiprocessing.Process(target=serve, args=(reply, theirs, delay), daemon=True).start()
    return ours.recv(), ours


def call_run(url: str, text: str = TEXT) -> None:
    assert run("grading", text, model="scripted", base_url=url).outcome == "valid"


def timed(work: Callable[[], object]) -> tuple[float, float]:
    clock, processor = time.perf_counter(), time.process_time()
    work()
    return time.perf_counter() - clock, time.process_time() - processor


def compare(title: str, calls: int, ours: Callable[[], object], theirs: Callable[[], object]) -> float:
    """The ratio by the clock. The callers take turns, so that other load affects them alike."""
    _, *rounds = [(timed(ours), timed(theirs)) for _ in range(ROUNDS + 1)]
    print(title)
    ratios = []
    for index, name in enumerate(("clock", "processor")):
        own, other = (statistics.median(each[side][index] for each in rounds) / calls for side in (0, 1))
        ratios.append(own / other)
        print(f"  {name}: {own / other:.2f} × ({own * 1000:.2f} ms a call, against {other * 1000:.2f} ms)")
    return ratios[0]


def in_a_loop(title: str, url: str, text: str) -> float:
    client, request = openai.OpenAI(base_url=url, api_key="none"), RECIPE.request(text, model="scripted")
    return compare(
        title,
        IN_A_LOOP,
        lambda: [call_run(url, text) for _ in range(IN_A_LOOP)],
        lambda: [client.chat.completions.create(**request) for _ in range(IN_A_LOOP)],
    )


def gathered(url: str) -> float:
    client = openai.AsyncOpenAI(base_url=url, api_key="none")

    async def ours() -> None:
        calls = (arun("grading", TEXT, model="scripted", base_url=url) for _ in range(GATHERED))
        assert {each.outcome for each in await asyncio.gather(*calls)} == {"valid"}

    async def theirs() -> None:
        await asyncio.gather(*(client.chat.completions.create(**REQUEST) for _ in range(GATHERED)))

    with asyncio.Runner() as runner:
        title = f"{GATHERED} gathered calls at {DELAY * 1000:.0f} ms a reply"
        ratio = compare(title, GATHERED, lambda: runner.run(ours()), lambda: runner.run(theirs()))
        runner.run(client.close())
    return ratio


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


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("--calls", type=int, default=10_000, help="for the memory measurement; 0 skips it")
    calls = parser.parse_args().calls
    (fast_url, _fast), (slow_url, _slow) = start_server(0), start_server(DELAY)
    missed = [
        in_a_loop("One call after another", fast_url, TEXT) > LOOP_TARGET,
        in_a_loop("The same with a 5 KB input, whose reply we stream", fast_url, TEXT * 200) > LOOP_TARGET,
        gathered(slow_url) > GATHERED_TARGET,
    ]
    if calls:
        growth = bytes_kept_per_call(fast_url, calls)
        print(f"Memory kept over {calls:,} calls: {growth:.1f} bytes a call")
        missed.append(growth > MAX_BYTES_PER_CALL)
    sys.exit(any(missed))


if __name__ == "__main__":
    main()
