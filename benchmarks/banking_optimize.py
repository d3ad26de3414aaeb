"""Run `init` and `optimize` on Banking77 with a real model, and score the result on random test rows.

    python benchmarks/banking_optimize.py FOLDER WORK --model NAME [--base-url URL] [--budget 60] [--rows 200]

WORK is a folder for the recipes and the history. The same command continues a run that was stopped.
The search makes at most --budget requests, and the test one for each row, plus retries.
"""

import random
from pathlib import Path

from banking import argument_parser, nearest_labels, read_rows

from workbench import History, Recipe, evaluate, from_table, optimize
from workbench.endpoints.limits import Limits
from workbench.recipes.near_copies import learned_rows
from workbench.recipes.prompt import variables


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("work", type=Path)
    parser.add_argument("--model", required=True)
    parser.add_argument("--base-url")
    parser.add_argument("--budget", type=int, default=60)
    parser.add_argument("--rows", type=int, default=200)
    options = parser.parse_args()
    options.work.mkdir(parents=True, exist_ok=True)
    # One request at a time, so that a local server reads the prompt's fixed start from its cache.
    sending = {"model": options.model, "base_url": options.base_url, "limits": Limits(concurrency=1)}
    sending["history"] = History(options.work / "history.sqlite")

    saved = options.work / "optimized.yaml"
    if not saved.exists():
        task = from_table(options.folder / "banking-train.csv")
        best = optimize(task.recipe, task.dataset, budget=options.budget, measure="right", **sending)
        if best.stopped:
            return
        print(best.verdict, best.diff, sep="\n", flush=True)
        best.recipe.save(saved)
    recipe = Recipe.load(saved)

    [column], train = variables(recipe), read_rows(options.folder, "train")
    test = read_rows(options.folder, "test")
    random.Random(0).shuffle(test)
    # A report leaves out the near copies of a recipe's examples, so such rows are not drawn.
    copies = learned_rows(recipe, [{column: row["text"]} for row in test])
    drawn = [row for position, row in enumerate(test) if position not in copies][: options.rows]
    print(f"{len(copies):,} of {len(test):,} test rows are near copies of training rows, and were not drawn.")
    dataset = [{column: row["text"], "expected.category": row["category"]} for row in drawn]
    [variant] = evaluate(recipe, dataset, **sending).variants

    scored = [drawn[case.number - 1] for case in variant.cases.values()]
    guesses = zip(nearest_labels(train, scored), scored, strict=True)
    alone = len([row for label, row in guesses if label == row["category"]]) / len(scored)
    rate = variant.rates["right"]
    print(f"{len(scored)} test rows, {len(recipe.prompt.examples):,} examples, {variant.usable:.1%} valid")
    print(f"the optimized recipe: {rate.share:.1%} right ({rate.low:.0%} to {rate.high:.0%})")
    print(f"the nearest example's label alone: {alone:.1%} right")


if __name__ == "__main__":
    main()
