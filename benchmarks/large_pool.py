"""Processor time and memory for `optimize` on a large table, and for using the recipe that it makes.

    python -m benchmarks.large_pool [--rows 100000] [--budget 600]

The table is made up, with 77 labels. The scripted model copies the label of its last example.
"""

import argparse
import random
import resource
import string
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from time import process_time

from tests.support.server import Server
from workbench import History, Recipe, from_table, optimize, run

LABELS, WORDS_OF_A_LABEL = 77, 40


def messages(number: int) -> Iterator[tuple[str, str]]:
    """Each has a few words of its label, among others that are as unevenly used as a language's."""
    draw = random.Random(0)
    words = ["".join(draw.choices(string.ascii_lowercase, k=draw.randint(2, 9))) for _ in range(8000)]
    ranked = [word for rank, word in enumerate(words, 1) for _ in range(8000 // rank)]
    topics = [draw.sample(words, WORDS_OF_A_LABEL) for _ in range(LABELS)]
    for _ in range(number):
        label = draw.randrange(LABELS)
        text = draw.sample(topics[label], 4) + draw.choices(ranked, k=8)
        draw.shuffle(text)
        yield " ".join(text), f"topic_{label}"


def copy_last_example(request: dict) -> str:
    shown = [message["content"] for message in request["messages"] if message["role"] == "assistant"]
    return shown[-1] if shown else '{"category": "topic_0"}'


@contextmanager
def measured(title: str) -> Iterator[None]:
    started = process_time()
    yield
    megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1000
    print(f"{title}: {process_time() - started:.1f} s, at most {megabytes:,.0f} MB so far", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--rows", type=int, default=100_000)
    parser.add_argument("--budget", type=int, default=600)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name, Server() as server:
        folder, server.default = Path(name), copy_last_example
        lines = [f"{text},{label}\n" for text, label in messages(options.rows)]
        (folder / "table.csv").write_text("text,category\n" + "".join(lines))
        sending = {"model": "scripted", "base_url": server.url, "history": History(folder / "history.sqlite")}
        with measured("init"):
            task = from_table(folder / "table.csv")
        with measured("optimize"):
            best = optimize(task.recipe, task.dataset, budget=options.budget, progress=False, **sending)
        with measured("show and save"):
            repr(best)
            best.recipe.save(folder / "best.yaml")
        with measured("load, and the first run"):
            recipe = Recipe.load(folder / "best.yaml")
            run(recipe, {"text": "first"}, **sending)
        with measured("100 more runs"):
            for line in lines[:100]:
                run(recipe, {"text": line}, **sending)
        stored = sum(path.stat().st_size for path in folder.glob("history.sqlite*")) / 1e6
        print(f"{len(recipe.prompt.examples):,} examples, and a history of {stored:.0f} MB. {best.verdict}")


if __name__ == "__main__":
    main()
