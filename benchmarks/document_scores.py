"""Score six systems' answers on DocuBench with no scoring settings, beside the published field accuracy.

    python benchmarks/document_scores.py FOLDER

FOLDER holds answers.jsonl (id, schema, expected, published) and replies.jsonl (id, variant, text).
"""

import argparse
import json
from pathlib import Path
from statistics import mean

from workbench import Recipe, evaluate


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    answers = folder / "answers.jsonl"
    published = [json.loads(line)["published"] for line in answers.read_bytes().splitlines()]
    report = evaluate(Recipe(), answers, replies=folder / "replies.jsonl")
    print(f"{'system':<18} inputs  valid     F1  as parsed  published   gap  largest loss")
    for system in sorted(report.variants, key=lambda each: each.name):
        ours, theirs = 100 * system.f1_as_parsed, 100 * mean(each[system.name] for each in published)
        print(
            f"{system.name:<18} {system.inputs:6} {100 * system.usable:6.1f} {100 * system.f1:6.1f} "
            f"{ours:10.1f} {theirs:10.1f} {ours - theirs:+5.1f}  {max(system.losses, key=system.losses.get)}"
        )


if __name__ == "__main__":
    main()
