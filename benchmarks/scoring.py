"""Score saved replies against right answers, beside a plain replay of the same log.

    python benchmarks/scoring.py DATASET.jsonl REPLIES.jsonl RECIPE.yaml [--replies 100000]

The replies are matched to the dataset by `input`. Both files are repeated under new ids, so that every
reply has a dataset row of its own. Times are processor time in one process, and include reading the files.
"""

import argparse
import json
import tempfile
import time
from collections.abc import Callable
from itertools import cycle, islice
from pathlib import Path

from workbench import evaluate, replay


def read_lines(path: Path) -> list[dict]:
    return [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines() if line.strip()]


def seconds(work: Callable[[], object]) -> float:
    start = time.process_time()
    work()
    return time.process_time() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    for name in ("dataset", "log", "recipe"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--replies", type=int, default=100_000)
    parser.add_argument("--variants", type=int, default=1, help="Replies for each dataset row.")
    options = parser.parse_args()
    rows = {row["input"]: row for row in read_lines(options.dataset)}
    replies = [reply for reply in read_lines(options.log) if reply["input"] in rows]

    with tempfile.TemporaryDirectory() as folder:
        dataset, log = Path(folder, "dataset.jsonl"), Path(folder, "log.jsonl")
        with dataset.open("w") as dataset_file, log.open("w") as log_file:
            for number, reply in enumerate(islice(cycle(replies), options.replies // options.variants)):
                print(json.dumps(rows[reply["input"]] | {"id": number}), file=dataset_file)
                for variant in range(options.variants):
                    print(json.dumps(reply | {"id": number, "variant": f"v{variant}"}), file=log_file)

        def score() -> None:
            for variant in evaluate(options.recipe, dataset, replies=log).variants:
                print(f"{variant.name}: F1 {variant.f1:.3f} over {len(variant.fields)} fields")

        # Load the modules first, so that neither time includes imports.
        evaluate(options.recipe, options.dataset, replies=options.log)
        replay(options.log, recipe=options.recipe)
        replaying = seconds(lambda: replay(log, recipe=options.recipe))
        scoring = seconds(score)
    print(f"replay    {replaying:.2f} s")
    print(f"evaluate  {scoring:.2f} s, {scoring / replaying:.2f} times as long")


if __name__ == "__main__":
    main()
