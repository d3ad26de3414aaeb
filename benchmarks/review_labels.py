"""How much `calibrate` accepts on Banking77, from 1,000 labelled answers with no logprobs.

    python benchmarks/review_labels.py banking-train.csv [SEEDS]

The answers are scripted, so the figures are about calibration and not about any model. They come from a
linear classifier that was trained on other rows, nudged until 83% are right:

- "habits" also has a fixed leaning for each pair of labels, as a model that misreads a label's name does.
- "wording" errs only where the words mislead, so the nearest labelled inputs share its mistakes.
"""

import csv
import json
import re
import sys
import tempfile
import zlib
from pathlib import Path
from time import process_time

import numpy as np

from workbench import Recipe, calibrate, doubts, evaluate
from workbench.reviewing.decision import decide

CALIBRATED, OTHERS, ANSWERED, RIGHT = 1000, 2000, 4000, 0.83
NOISE = {"habits": (0.1, 0.05), "wording": (0.0, 0.0)}  # For each pair of labels, and for each answer.


def classifier_scores(texts: list[str], truth: np.ndarray) -> np.ndarray:
    """Ridge regression on hashed groups of four letters, for the first rows, trained on the rest."""
    terms = np.zeros((len(texts), 2048), dtype=np.float32)
    for row, text in enumerate(texts):
        for word in re.findall(r"\w+", text.lower()):
            for start in range(max(len(word) - 1, 1)):
                terms[row, zlib.crc32(f" {word} "[start : start + 4].encode()) % 2048] = 1
    terms *= np.log(len(texts) / (terms.sum(axis=0) + 0.5))
    terms /= np.linalg.norm(terms, axis=1, keepdims=True)
    training, targets = terms[ANSWERED:], np.eye(truth.max() + 1, dtype=np.float32)[truth[ANSWERED:]]
    return terms[:ANSWERED] @ np.linalg.solve(
        training.T @ training + 0.5 * np.eye(2048), training.T @ targets
    )


def scripted_answers(
    scores: np.ndarray, truth: np.ndarray, kind: str, draw: np.random.Generator
) -> np.ndarray:
    by_pair, by_answer = NOISE[kind]
    labels = scores.shape[1]
    scores = (
        scores + draw.normal(0, by_pair, (labels, labels))[truth] + draw.normal(0, by_answer, scores.shape)
    )
    is_true = np.eye(labels, dtype=bool)[truth]
    nudge = np.quantile(np.where(is_true, -np.inf, scores).max(axis=1) - scores[is_true], RIGHT)
    return (scores + nudge * is_true).argmax(axis=1)


def auroc(scores: np.ndarray, is_wrong: np.ndarray) -> float:
    right, wrong = np.sort(scores[~is_wrong]), scores[is_wrong]
    below = np.searchsorted(right, wrong) + np.searchsorted(right, wrong, "right")
    return float(below.mean() / 2 / len(right))


def main(path: str, seeds: str = "5") -> None:
    with Path(path).open(encoding="utf-8") as file:
        table = list(csv.DictReader(file))
    np.random.default_rng(0).shuffle(table)
    labels = sorted({row["category"] for row in table})
    texts, truth = [row["text"] for row in table], np.array([labels.index(row["category"]) for row in table])
    scores, truth = classifier_scores(texts, truth), truth[:ANSWERED]
    schema = {"type": "object", "properties": {"category": {"enum": labels}}, "required": ["category"]}
    recipe = Recipe.from_dict({"name": "banking", "schema": schema})

    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)

        def files(chosen: np.ndarray, answers: np.ndarray) -> dict[str, object]:
            log = folder / "replies.jsonl"
            replies = (
                {"id": int(at), "text": json.dumps({"category": labels[answers[at]]})} for at in chosen
            )
            log.write_text("\n".join(map(json.dumps, replies)))
            rows = [
                {"id": int(at), "input": texts[at], "expected.category": labels[truth[at]]} for at in chosen
            ]
            return {"dataset": rows, "replies": log, "progress": False}

        for kind in NOISE:
            for seed in range(int(seeds)):
                draw = np.random.default_rng(seed)
                answers, order = scripted_answers(scores, truth, kind, draw), draw.permutation(ANSWERED)
                started = process_time()
                policy = calibrate(recipe, **files(order[:CALIBRATED], answers))
                seconds = process_time() - started
                policy.recipe.save(folder / "banking.yaml")
                others = order[CALIBRATED : CALIBRATED + OTHERS]
                [found] = evaluate(folder / "banking.yaml", **files(others, answers)).variants
                started = process_time()
                for result in found.results:
                    decide(found.recipe, result.input, result.answer)
                deciding = (process_time() - started) / OTHERS * 1000
                print(
                    f"{kind}, seed {seed}: promised {policy.accepted:.1%} in {seconds:.1f} s; accepted "
                    f"{found.accepted:.1%} of the others, {found.accepted_error or 0:.1%} of them wrong, "
                    f"in {deciding:.1f} ms each",
                    flush=True,
                )
            values = ({"category": labels[answer]} for answer in answers)
            found = [
                doubts(value, source=text, schema=schema)[0].score
                for value, text in zip(values, texts, strict=False)
            ]
            print(f"{kind}: AUROC of doubts with no labels, {auroc(np.array(found), answers != truth):.2f}")


if __name__ == "__main__":
    main(*sys.argv[1:])
