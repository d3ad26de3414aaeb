"""How well each signal finds real models' wrong fields, what is accepted, and how long deciding takes.

    python benchmarks/review_signals.py LABELLED_FOLDER DOCUMENTS_FOLDER

The first folder has SNIPS weather requests with SmolLM2's replies, and the Structured Output Benchmark. The
second has DocuBench. A single signal needs no fit. "All" and the shares accepted are cross-fitted, so no
input is judged by a fit that saw it.
"""

import gzip
import json
import sys
import tempfile
from collections import defaultdict
from pathlib import Path
from statistics import median
from time import process_time
from typing import Any

import numpy as np

from workbench import Recipe, calibrate, evaluate
from workbench.calibration.fitting import fit
from workbench.calibration.observing import observe, scored_by_input
from workbench.core.attachments import is_all_text
from workbench.core.grounding import input_text, source_for
from workbench.recipes.rows import attach
from workbench.reviewing.decision import decide


def read(path: Path) -> list[dict[str, Any]]:
    data = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
    return [json.loads(line) for line in data.splitlines()]


def auroc(scores: np.ndarray, is_wrong: np.ndarray) -> float:
    right, wrong = np.sort(scores[~is_wrong]), scores[is_wrong]
    below = np.searchsorted(right, wrong) + np.searchsorted(right, wrong, "right")
    return float(below.mean() / 2 / len(right))


def measure(name: str, recipe: Recipe, rows: list[Any], replies: list[Any]) -> None:
    with tempfile.TemporaryDirectory() as folder:
        log = Path(folder) / "replies.jsonl"
        log.write_text("\n".join(map(json.dumps, replies)))
        policies = [
            calibrate(recipe, rows, replies=log, per=per, progress=False) for per in ("answer", "field")
        ]
        recipe = policies[1].recipe
        [variant] = evaluate(recipe, rows, replies=log, progress=False).variants
    results = list(scored_by_input(variant).values())
    observed = observe(recipe, results)
    given = observed.is_scored & observed.is_given
    columns = dict(zip(observed.names, np.nan_to_num(observed.signals).T, strict=True))
    columns["no labels"] = np.nansum(observed.signals, axis=1)
    columns["all"] = fit(observed).held_out
    print(
        f"{name}: {len(results)} inputs, {given.sum():,} given fields, "
        f"{observed.is_wrong[given].mean():.0%} wrong"
    )
    print(
        "  AUROC:",
        ", ".join(f"{key} {auroc(own[given], observed.is_wrong[given]):.2f}" for key, own in columns.items()),
    )
    for policy in policies:
        at_ten = policy.at(0.1).accepted
        print(f"  {policy.per}s accepted: {policy.accepted:.0%} at 5% error, {at_ten:.0%} at 10%")
    seconds = []
    for result in results:
        source_for.cache_clear()
        started = process_time()
        decide(recipe, result.case.attached, result.answer)
        seconds.append(process_time() - started)
    print(
        f"  deciding: median {median(seconds) * 1000:.1f} ms, slowest {max(seconds) * 1000:.1f} ms",
        flush=True,
    )


def main(labelled: Path, documents: Path) -> None:
    rows = read(labelled / "weather-train.jsonl") + read(labelled / "weather-test.jsonl")
    by_model = defaultdict(list)
    for reply in read(labelled / "weather-logprobs.jsonl"):
        by_model[reply["model"]].append(reply)
    for model, replies in by_model.items():
        measure(f"weather, {model}", Recipe.load(labelled / "weather.yaml"), rows, replies)

    # The input is the unit, so each document gets the reply of one model, in turn.
    by_document = defaultdict(list)
    for reply in read(labelled / "sob-replies.jsonl.gz") + read(documents / "replies.jsonl"):
        by_document[reply["id"]].append({"id": reply["id"], "text": reply["text"]})

    def in_turn(rows: list[dict[str, Any]]) -> list[Any]:
        return [by_document[row["id"]][at % len(by_document[row["id"]])] for at, row in enumerate(rows)]

    rows = read(labelled / "sob-documents.jsonl.gz")
    measure("Structured Output Benchmark", Recipe(), rows, in_turn(rows))

    rows = read(documents / "answers.jsonl")
    measure(
        "DocuBench, without the documents",
        Recipe.from_dict({"prompt": {"user": "{{ file }}", "attachments": ["file"]}}),
        [row | {"file": row["id"]} for row in rows],
        in_turn(rows),
    )
    reader, texts = Recipe.from_dict({"prompt": {"attachments": ["input"], "user": ""}}), {}
    for file in (documents / "files").iterdir():
        if file.suffix != ".json" and is_all_text(row := attach(reader, {"input": file})):
            texts[file.stem] = input_text(row)
    rows = [row | {"input": texts[row["id"]]} for row in rows if row["id"] in texts]
    measure("DocuBench, the documents that have text", Recipe(), rows, in_turn(rows))


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
