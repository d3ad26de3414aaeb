"""Check the figures for each label against scikit-learn's, find changed labels, and time nearest examples.

    python benchmarks/many_labels.py FOLDER

Needs scikit-learn. No model is called: the replies are the labels of the nearest training rows.
"""

import json
import random
import tempfile
import time
from pathlib import Path

from banking import argument_parser, nearest_labels, read_rows
from sklearn.metrics import f1_score, precision_recall_fscore_support

from workbench import Recipe, Report, evaluate
from workbench.recipes.input_key import InputReader
from workbench.recipes.prompt import build_prompt

CHANGED_SHARE = 0.03


def report_on(recipe: Recipe, texts: list[str], expected: list[str], given: list[str]) -> Report:
    dataset = [
        {"input": text, "expected.category": label} for text, label in zip(texts, expected, strict=True)
    ]
    with tempfile.TemporaryDirectory() as folder:
        log = Path(folder, "replies.jsonl")
        with log.open("w") as file:
            for text, label in zip(texts, given, strict=True):
                print(json.dumps({"input": text, "text": json.dumps({"category": label})}), file=file)
        return evaluate(recipe, dataset, replies=log)


def compare_figures(report: Report, expected: list[str], given: list[str]) -> None:
    [variant] = report.variants
    ours = variant.labels["$.category"]
    theirs = zip(
        *precision_recall_fscore_support(expected, given, labels=list(ours), zero_division=0), strict=True
    )
    gap = max(
        abs(a - b)
        for own, other in zip(ours.values(), theirs, strict=True)
        for a, b in zip(own, other, strict=True)
    )
    macro = f1_score(expected, given, average="macro")
    print(f"{len(ours)} labels, {variant.inputs:,} inputs, {variant.right:.1%} right")
    print(f"largest gap to scikit-learn: {gap:.1e}; macro F1 {variant.macro_f1:.6f} and {macro:.6f}")
    print(f"suspect labels before any is changed: {len(report.suspect_labels)}")


def find_changed(recipe: Recipe, texts: list[str], expected: list[str], given: list[str], seed: int) -> None:
    chance, noisy = random.Random(seed), list(expected)
    changed = set(chance.sample(range(len(texts)), round(CHANGED_SHARE * len(texts))))
    for position in sorted(changed):
        noisy[position] = chance.choice(sorted(set(expected) - {expected[position]}))
    report = report_on(recipe, texts, noisy, given)
    hits = [each.row - 1 in changed for each in report.suspect_labels]
    print(
        f"seed {seed}: {len(changed)} changed, among {len(report.variants[0].wrong)} wrong runs. Found "
        f"{sum(hits[:20])} in the first 20 suspects, {sum(hits[: len(changed)])} in the first "
        f"{len(changed)}, and {sum(hits)} in all {len(hits)}"
    )


def time_prompts(recipe: Recipe, train: list[dict[str, str]], texts: list[str]) -> None:
    for size in (100, 1_000, 10_000):
        pool = [{"input": row["text"], "output": {"category": row["category"]}} for row in train[:size]]
        with_pool = recipe.edit({"prompt.examples": pool, "prompt.nearest_examples": 8})
        start = time.process_time()
        build_prompt(with_pool, {"input": "first"})
        indexed = time.process_time()
        for text in texts:
            build_prompt(with_pool, {"input": text})
        each = (time.process_time() - indexed) / len(texts)
        print(
            f"8 of {size:,} examples: {1000 * each:.2f} ms a prompt, after {indexed - start:.2f} s to index"
        )


def main() -> None:
    folder = argument_parser(__doc__).parse_args().folder
    train = read_rows(folder, "train")
    labels = sorted({row["category"] for row in train})
    recipe = Recipe.from_dict({"schema": {"type": "object", "properties": {"category": {"enum": labels}}}})
    # The report counts a repeated input once, and scikit-learn would count each of its rows.
    key = InputReader(recipe).key
    test = list({key({"input": row["text"]}): row for row in read_rows(folder, "test")}.values())
    texts, expected = [row["text"] for row in test], [row["category"] for row in test]
    given = nearest_labels(train, test)
    compare_figures(report_on(recipe, texts, expected, given), expected, given)
    for seed in range(3):
        find_changed(recipe, texts, expected, given, seed)
    time_prompts(recipe, train, texts[::10])


if __name__ == "__main__":
    main()
