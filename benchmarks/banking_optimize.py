"""Run `init` and `optimize` on Banking77 with a real model, and score the result on random test rows.

    python benchmarks/banking_optimize.py FOLDER WORK --model NAME [--base-url URL] [--budget 80] [--rows 200]

WORK is a folder for the recipes and the history. The same command continues a run that was stopped.
The search makes at most --budget requests, and the test one for each row, plus retries.
"""

import random
from pathlib import Path

from banking import argument_parser, nearest_labels, read_rows

from workbench import History, Recipe, from_table, optimize
from workbench.endpoints.limits import Limits
from workbench.recipes.near_copies import learned_rows
from workbench.recipes.prompt import variables
from workbench.running.connection import Connection
from workbench.running.experiment import Experiment, Variant
from workbench.running.records import Run
from workbench.running.send import prepare


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("work", type=Path)
    parser.add_argument("--model", required=True)
    parser.add_argument("--base-url")
    parser.add_argument("--budget", type=int, default=80)
    parser.add_argument("--rows", type=int, default=200)
    options = parser.parse_args()
    options.work.mkdir(parents=True, exist_ok=True)
    # One request at a time, so that a local server reads the prompt's fixed start from its cache.
    sending = {"model": options.model, "base_url": options.base_url, "limits": Limits(concurrency=1)}
    sending["history"] = History(options.work / "history.sqlite")

    saved = options.work / "optimized.yaml"
    if not saved.exists():
        task = from_table(options.folder / "banking-train.csv")
        # A small model may write for minutes, and its retries would use up a small budget.
        start = task.recipe.edit({"model.max_tokens": 30, "retry.attempts": 1})
        best = optimize(start, task.dataset, budget=options.budget, measure="right", **sending)
        if best.stopped:
            return
        print(best.verdict, best.diff, sep="\n", flush=True)
        best.recipe.save(saved)
    recipe = Recipe.load(saved)

    [column], train = variables(recipe), read_rows(options.folder, "train")
    drawn = random.Random(0).sample(read_rows(options.folder, "test"), options.rows)
    rows = [{column: row["text"]} for row in drawn]
    # Not by `evaluate`, which would leave out the rows that are near copies of the recipe's examples.
    connection = Connection(model=options.model, base_url=options.base_url, limits=sending["limits"])
    experiment = Experiment(variants=[Variant("optimized", connection.apply(recipe))], rows=rows)
    sent = prepare(experiment, connection, sending["history"], mode="reuse").send(on_run=show_progress)
    runs = {key.row: run for key, run in sent.runs.items() if run.finished}
    alone, copies = nearest_labels(train, drawn), learned_rows(recipe, rows)
    print(f"\n{len(runs)} of {len(rows)} rows answered, with a pool of {len(recipe.prompt.examples):,}")
    for title, positions in (("all", runs.keys()), ("without near copies of examples", runs.keys() - copies)):
        ours = [at for at in positions if runs[at].value == {"category": drawn[at]["category"]}]
        theirs = [at for at in positions if alone[at] == drawn[at]["category"]]
        print(
            f"{title}: {len(positions)} rows; the optimized recipe is right on {len(ours)}, and the nearest "
            f"example's label alone on {len(theirs)}"
        )


def show_progress(run: Run) -> None:
    print("." if run.finished else "x", end="", flush=True)


if __name__ == "__main__":
    main()
