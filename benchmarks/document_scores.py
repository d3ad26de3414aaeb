"""Score six systems' answers on DocuBench with no scoring settings, beside the published field accuracy.

    python benchmarks/document_scores.py FOLDER

FOLDER holds answers.jsonl (id, schema, expected, published) and replies.jsonl (id, variant, text). Each
figure is the mean of the documents' F1, for the value as it was parsed, whether or not it is valid.
"""

import argparse
import json
from collections import Counter, defaultdict
from pathlib import Path
from statistics import mean

from workbench import Pipeline
from workbench.scoring.score import score
from workbench.scoring.totals import Totals


def read_lines(path: Path) -> list[dict]:
    return [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines() if line.strip()]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    answers = {row["id"]: row for row in read_lines(folder / "answers.jsonl")}
    ours, published, lost = defaultdict(list), defaultdict(list), defaultdict(Counter)
    for reply in read_lines(folder / "replies.jsonl"):
        answer, system = answers[reply["id"]], reply["variant"]
        trace = Pipeline(answer["schema"]).repair(reply["text"])
        result = score(trace.value if trace.ok else trace.draft, answer["expected"], schema=answer["schema"])
        ours[system].append(100 * Totals.of([result]).f1)
        published[system].append(100 * answer["published"][system])
        lost[system] += result.lost
    print(f"{'system':<18} {'F1':>5} {'published':>9} {'gap':>5}  largest loss")
    for system in sorted(ours):
        f1, theirs = mean(ours[system]), mean(published[system])
        [(cause, _)] = lost[system].most_common(1)
        print(f"{system:<18} {f1:5.1f} {theirs:9.1f} {f1 - theirs:+5.1f}  {cause}")


if __name__ == "__main__":
    main()
