"""Answer test inputs with DSPy's KNNFewShot, for comparison with a recipe that `optimize` found.

    python benchmarks/dspy_knn.py RECIPE TRAIN TEST MODEL BASE_URL > replies.jsonl

Needs dspy, onnxruntime, tokenizers 1, huggingface_hub and pyyaml. Every field of the recipe's schema must be
an optional string. Score the output with `workbench evaluate RECIPE --inputs TEST --replies replies.jsonl`.
"""

import json
import sys
from contextlib import redirect_stdout
from pathlib import Path

import dspy
import numpy as np
import onnxruntime
import yaml
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer

EMBEDDINGS = "Xenova/all-MiniLM-L6-v2"  # The model of DSPy's own example, in ONNX form.
EXAMPLES, TEST_ROWS = 8, 50


def make_embedder() -> dspy.Embedder:
    tokenizer = Tokenizer.from_file(hf_hub_download(EMBEDDINGS, "tokenizer.json"))
    tokenizer.padding = None
    encoder = tokenizer.compile()
    session = onnxruntime.InferenceSession(hf_hub_download(EMBEDDINGS, "onnx/model.onnx"))

    def embed(text: str) -> np.ndarray:
        ids = np.array([encoder.encode(text).ids])
        given = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        vector = session.run(None, given)[0][0].mean(axis=0)
        return vector / np.linalg.norm(vector)

    return dspy.Embedder(lambda texts: np.array([embed(text) for text in texts]), caching=False)


def read_rows(path: str) -> list[dict]:
    return [json.loads(line) for line in Path(path).read_bytes().splitlines()]


def main(recipe_path: str, train: str, test: str, model: str, base_url: str) -> None:
    recipe = yaml.safe_load(Path(recipe_path).read_bytes())
    outputs = {name: (str | None, dspy.OutputField()) for name in recipe["schema"]["properties"]}
    signature = dspy.Signature(
        {"request": (str, dspy.InputField()), **outputs}, recipe["prompt"]["instructions"]
    )
    lm = dspy.LM(
        f"openai/{model}", api_base=base_url, api_key="none", model_type="chat", temperature=0, max_tokens=400
    )
    dspy.configure(lm=lm)
    examples = [
        dspy.Example(request=row["input"], **row["expected"]).with_inputs("request")
        for row in read_rows(train)
    ]
    # Labelled examples are shown as they are. Bootstrapping would cost up to eight more requests an input.
    optimizer = dspy.KNNFewShot(
        EXAMPLES, examples, make_embedder(), max_bootstrapped_demos=0, max_labeled_demos=EXAMPLES
    )
    program = optimizer.compile(dspy.Predict(signature))
    for row in read_rows(test)[:TEST_ROWS]:
        sent = len(lm.history)
        try:
            with redirect_stdout(sys.stderr):  # DSPy prints its progress.
                text = json.dumps(program(request=row["input"]).toDict())
        except dspy.utils.exceptions.AdapterParseError:
            text = ""
        tokens = sum(call["usage"].get("prompt_tokens", 0) for call in lm.history[sent:])
        print(json.dumps({"input": row["input"], "text": text, "prompt_tokens": tokens}), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
