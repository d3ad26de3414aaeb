"""200 runs at concurrency 20 against a scripted server that takes 200 ms. Target: 1.25 × the ideal time.

    python -m benchmarks.concurrency

Each run is the whole job: the `grading` prompt, a streamed reply, its trace, and a write to the history.
"""

import multiprocessing
import statistics
import sys
import tempfile
import time
from pathlib import Path

from tests.support.server import Server
from workbench import History, Recipe
from workbench.core.values import dump
from workbench.endpoints.limits import Limits
from workbench.running.connection import Connection
from workbench.running.experiment import Experiment, Variant
from workbench.running.jobs import start_job

REQUESTS, CONCURRENCY, DELAY, TARGET, ROUNDS = 200, 20, 0.2, 1.25, 5
IDEAL = REQUESTS / CONCURRENCY * DELAY


def serve(reply: str, parent, delay: float = DELAY) -> None:
    """In its own process, as a real server is: it must not share the client's interpreter lock."""
    with Server(default=reply, delay=delay) as server:
        parent.send(server.url)
        parent.recv()


def measure(recipe: Recipe, url: str, history: History, requests: int) -> float:
    experiment = Experiment(variants=[Variant("a", recipe)], rows=recipe.inputs[:1], repeats=requests)
    started = time.perf_counter()
    connection = Connection(base_url=url, limits=Limits(concurrency=CONCURRENCY))
    job = start_job(experiment, history=history, connection=connection)
    job.wait()
    seconds = time.perf_counter() - started
    if history.count(experiment=experiment.id, outcome="valid") != requests:
        sys.exit(f"Not every run was valid. {job.error or ''}")
    return seconds


def main() -> None:
    recipe = Recipe.load("grading").edit({"model.name": "scripted"})
    ours, theirs = multiprocessing.Pipe()
    reply = dump(recipe.prompt.examples[0].output)
    multiprocessing.Process(target=serve, args=(reply, theirs), daemon=True).start()
    url = ours.recv()
    with tempfile.TemporaryDirectory() as folder:
        history = History(Path(folder) / "history.sqlite")
        print(f"The first request, which imports the SDK: {measure(recipe, url, history, 1):.2f} s")
        times = [measure(recipe, url, history, REQUESTS) for _ in range(ROUNDS)]
    ratio = statistics.median(times) / IDEAL
    print(f"{REQUESTS} requests: {', '.join(f'{seconds:.2f}' for seconds in times)} s; ideal {IDEAL:.2f} s")
    print(f"Median: {ratio:.2f} × ideal (target {TARGET})")
    sys.exit(ratio > TARGET)


if __name__ == "__main__":
    main()
