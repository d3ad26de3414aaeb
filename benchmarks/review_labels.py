"""How much `calibrate` accepts on Banking77, from 1,000 of a real model's answers with no logprobs.

    uv run --with onnxruntime --with 'tokenizers<1' --with huggingface_hub \\
        python benchmarks/review_labels.py FOLDER CACHE.npz [--splits 20] [--design plain|pool|strict]

The model is all-MiniLM-L6-v2, which is no language model: it compares each test question with the labels'
names and a few training rows. It errs where the wording misleads, as the nearest labelled inputs do.
Each split is judged on 2,000 other answers. The target is at least 40% accepted, at most 5% of them wrong.

- plain: a recipe with no examples.
- pool: one that holds the training table as examples.
- strict: the score is fitted on 400 answers and never again, and the other 600 alone set the threshold.
"""

import json
import tempfile
from pathlib import Path
from time import process_time

import numpy as np
from banking import argument_parser, read_rows

from workbench import Recipe, calibrate
from workbench.calibration.bound import RISK, p_value
from workbench.reviewing.answer import Answer
from workbench.reviewing.decision import decide

MODEL = "Xenova/all-MiniLM-L6-v2"
CALIBRATED, OTHERS, STRICTLY_FITTED = 1000, 2000, 400
MAX_ERROR, LEAST_SHARE = 0.05, 0.4
FOR_CENTRES, FOR_NEAREST = 16, 12  # Training rows for each label, chosen so that about 83% are right.


def embed(texts: list[str]) -> np.ndarray:
    from huggingface_hub import hf_hub_download
    from onnxruntime import InferenceSession
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_file(hf_hub_download(MODEL, "tokenizer.json"))
    tokenizer.no_padding()
    model, vectors = InferenceSession(hf_hub_download(MODEL, "onnx/model.onnx")), []
    for text in texts:
        ids = np.array([tokenizer.encode(text).ids])
        inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        vectors.append(model.run(None, inputs)[0][0].mean(axis=0))
    return unit(np.array(vectors))


def unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)


def model_answers(
    labels: list[str], train: list[dict], test: list[dict], cache: Path
) -> dict[str, np.ndarray]:
    """For each way of using the model, the label that it gives to each test row."""
    if not cache.exists():
        draw, known = np.random.default_rng(0), []
        for label in labels:
            own = [row["text"] for row in train if row["category"] == label]
            known += [label.replace("_", " "), *draw.permutation(own)[:FOR_CENTRES].tolist()]
        np.savez(cache, known=embed(known), asked=embed([row["text"] for row in test]))
    vectors = np.load(cache)
    known, asked = vectors["known"].reshape(len(labels), FOR_CENTRES + 1, -1), vectors["asked"]
    likeness = {
        "nearest centre": unit(known.sum(axis=1)) @ asked.T,
        "nearest example": (known[:, : FOR_NEAREST + 1] @ asked.T).max(axis=1),
    }
    return {name: np.array(labels)[scores.argmax(axis=0)] for name, scores in likeness.items()}


def calibrated(recipe: Recipe, rows: list[dict]) -> Recipe:
    with tempfile.TemporaryDirectory() as folder:
        log = Path(folder, "replies.jsonl")
        replies = ({"input": row["text"], "text": json.dumps({"category": row["given"]})} for row in rows)
        log.write_text("\n".join(map(json.dumps, replies)))
        dataset = [{"input": row["text"], "expected.category": row["category"]} for row in rows]
        return calibrate(recipe, dataset, replies=log, max_error=MAX_ERROR, progress=False).recipe


def risks(recipe: Recipe, rows: list[dict]) -> np.ndarray:
    answers = (Answer(value={"category": row["given"]}, is_usable=True) for row in rows)
    return np.array(
        [
            decide(recipe, {"input": row["text"]}, answer).risk
            for row, answer in zip(rows, answers, strict=True)
        ]
    )


def are_wrong(rows: list[dict]) -> np.ndarray:
    return np.array([row["given"] != row["category"] for row in rows])


def strict_threshold(risk: np.ndarray, is_wrong: np.ndarray) -> float | None:
    """Fixed-sequence testing. Starting just above the target's share gives it its best chance."""
    chosen = None
    for threshold in np.quantile(risk, np.linspace(LEAST_SHARE + 0.02, 1, 30)):
        if p_value((risk <= threshold) * 1.0, ((risk <= threshold) & is_wrong) * 1.0, MAX_ERROR) > RISK:
            break
        chosen = threshold
    return chosen


def one_split(recipe: Recipe, rows: list[dict], *, is_strict: bool) -> tuple[float, float, float]:
    """The share of the others that is accepted, its error, and the milliseconds for a decision."""
    recipe = calibrated(recipe, rows[: STRICTLY_FITTED if is_strict else CALIBRATED])
    threshold = recipe.review.threshold
    if is_strict:
        tested = rows[STRICTLY_FITTED:CALIBRATED]
        threshold = strict_threshold(risks(recipe, tested), are_wrong(tested))
    others, started = rows[CALIBRATED : CALIBRATED + OTHERS], process_time()
    is_accepted = risks(recipe, others) <= (threshold or -1)
    error = (are_wrong(others) & is_accepted).sum() / max(is_accepted.sum(), 1)
    return is_accepted.mean(), error, (process_time() - started) / OTHERS * 1000


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("cache", type=Path, help="Where the embeddings are kept.")
    parser.add_argument("--splits", type=int, default=20)
    parser.add_argument("--design", choices=["plain", "pool", "strict"], default="plain")
    options = parser.parse_args()
    train, test = read_rows(options.folder, "train"), read_rows(options.folder, "test")
    labels = sorted({row["category"] for row in test})
    schema = {"type": "object", "properties": {"category": {"enum": labels}}, "required": ["category"]}
    recipe = Recipe.from_dict({"name": "banking", "schema": schema})
    if options.design == "pool":
        pool = [{"input": row["text"], "output": {"category": row["category"]}} for row in train]
        recipe = recipe.edit({"prompt.examples": pool, "prompt.nearest_examples": 8})

    for name, answers in model_answers(labels, train, test, options.cache.with_suffix(".npz")).items():
        rows = [row | {"given": str(given)} for row, given in zip(test, answers, strict=True)]
        splits = (np.random.default_rng(seed).permutation(rows).tolist() for seed in range(options.splits))
        found = [one_split(recipe, each, is_strict=options.design == "strict") for each in splits]
        shares, errors, milliseconds = np.array(found).T
        print(
            f"{name}, {1 - are_wrong(rows).mean():.1%} right: accepted {np.median(shares):.0%} "
            f"({shares.min():.0%} to {shares.max():.0%}), {np.median(errors):.1%} of them wrong (at most "
            f"{errors.max():.1%}), in {np.median(milliseconds):.1f} ms each. Of {options.splits} splits, "
            f"{(shares < LEAST_SHARE).sum()} accept too few and {(errors > MAX_ERROR).sum()} too many wrong.",
            flush=True,
        )


if __name__ == "__main__":
    main()
