"""What rules mined from half of the recorded inputs gain on the other half.

    python benchmarks/suggest_holdout.py [SPLITS]

The split is by input, so no input's replies are on both sides. One split is luck, so many are drawn.
"""

import sys
from collections import Counter
from random import Random
from statistics import mean

from workbench import suggest
from workbench.examples import CREDIT, TASKS, recorded_recipe, recorded_runs
from workbench.replaying.sources import replies_of
from workbench.replaying.whatif import what_if

FIGURES = ("held out", "rejected", "rules", "fixed", "broken", "altered")


def score(task: str, seed: int, found: Counter[str]) -> list[int]:
    replies, recipe = list(replies_of(recorded_runs(task))), recorded_recipe(task)
    inputs = sorted({reply.input["input"] for reply in replies})
    mined_from = set(Random(seed).sample(inputs, len(inputs) // 2))
    fixes = suggest([reply for reply in replies if reply.input["input"] in mined_from], recipe=recipe)
    rules = [fix.rule for fix in fixes if fix.rule]
    found.update(f"{task}: {rule.label}" for rule in rules)
    held_out = [reply for reply in replies if reply.input["input"] not in mined_from]
    result = what_if(held_out, recipe, recipe.edit({"rules": rules}))
    rejected = result.total - result.accepted_before
    return [result.total, rejected, len(rules), result.fixed, result.broken, result.altered]


def main(splits: int) -> None:
    found = Counter[str]()
    print(f"{CREDIT}\nMeans over {splits} splits:\n")
    print(f"{'task':10}" + "".join(f"{name:>10}" for name in FIGURES))
    for task in TASKS:
        scores = [score(task, seed, found) for seed in range(splits)]
        print(f"{task:10}" + "".join(f"{mean(column):10.2f}" for column in zip(*scores, strict=True)))
    print("\nRules found:" if found else "\nNo rule was found in any split.")
    for label, times in found.most_common():
        print(f"  in {times} of {splits} splits, {label}")


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 50)
