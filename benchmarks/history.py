"""The history's queries with 100,000 runs stored. Target: each in under 2 s.

    python -m benchmarks.history [FILE]

The runs are copies of the four scripted `grading` runs, each with its own input. Storing them takes minutes.
FILE keeps them for next time. To open the app on it, name it history.sqlite and set WORKBENCH_HOME.
"""

import asyncio
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from uuid import uuid4

from workbench import History, Recipe
from workbench.running.experiment import Experiment, Variant, run_experiment
from workbench.running.records import Run

RUNS, BATCH, TARGET = 100_000, 1000, 2.0


def fill(history: History) -> None:
    recipe = Recipe.load("grading")
    scripted: list[Run] = []
    demo = Experiment(variants=[Variant("demo", recipe)], rows=recipe.inputs[:1], repeats=4)
    asyncio.run(run_experiment(demo, on_run=scripted.append))
    for start in range(history.count(), RUNS, BATCH):
        history.add(
            *(
                replace(
                    scripted[number % 4], id=uuid4().hex, key=None, input={"input": f"Sentence {number}."}
                )
                for number in range(start, start + BATCH)
            )
        )


def main(path: Path) -> None:
    history = History(path)
    fill(history)
    print(f"{history.count():,} runs, {path.stat().st_size / history.count() / 1000:.1f} KB each")
    queries: dict[str, Callable[[], object]] = {
        "open and count": lambda: History(path).count(),
        "filter choices": history.choices,
        "first page, and one run": lambda: history.get(history.search()[0].id),
        "last page": lambda: history.search(offset=RUNS - 50),
        "search with no match": lambda: history.search(text="없는 말"),
        "run rows": history.run_rows,
        "attempt rows": history.attempt_rows,
        "problem rows": history.problem_rows,
        "change rows": history.change_rows,
    }
    slowest = 0.0
    for name, query in queries.items():
        started = time.perf_counter()
        query()
        seconds = time.perf_counter() - started
        slowest = max(slowest, seconds)
        print(f"{name:<26}{seconds:6.2f} s")
    sys.exit(slowest > TARGET)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(sys.argv[1]) if sys.argv[1:] else Path(folder) / "history.sqlite")
