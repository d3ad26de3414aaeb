"""Record a real model's replies to an example's recipes, for the demo model to play.

    python sample_responses/record.py EXAMPLE MODEL BASE_URL

EXAMPLE is booking or invoices. Inputs are sent one at a time, with their retries. Those that the example's
replies.jsonl already holds for this model are not sent again.
"""

import json
import sys
from pathlib import Path

from workbench import Recipe, run
from workbench.endpoints.demo import RECORDED_RECIPES, request_key
from workbench.files.datasets import read_inputs
from workbench.recipes.plan import make_plan


def record(example: str, model: str, base_url: str) -> None:
    replies = Path(__file__).with_name(example) / "replies.jsonl"
    names = [name for name, recording in RECORDED_RECIPES.items() if recording.example == example]
    lines = list(map(json.loads, replies.read_bytes().splitlines())) if replies.exists() else []
    recorded = {line["key"] for line in lines if line["model"] == model}
    plans = [make_plan(Recipe.load(name)) for name in names]
    for row in read_inputs(example):
        for plan in plans:
            if request_key(plan.first_request(row)[0]) in recorded:
                continue
            result = run(plan.recipe, row, model=model, base_url=base_url)
            if not result.finished:
                sys.exit(f"{result.error} Run this again to continue.")
            with replies.open("a", encoding="utf-8") as file:
                for exchange in result.exchanges:
                    line = {
                        "key": request_key(exchange.request),
                        "variant": plan.recipe.name,
                        **({"id": row["id"]} if "id" in row else {"input": row["input"]}),
                        "model": model,
                        "text": exchange.reply.text,
                        "finish_reason": exchange.reply.finish_reason,
                        "prompt_tokens": exchange.reply.prompt_tokens,
                        "completion_tokens": exchange.reply.completion_tokens,
                    }
                    print(json.dumps(line, ensure_ascii=False), file=file)
            print(f"{row.get('id', plan.recipe.name)}: {result.outcome}, {result.seconds:.0f} s", flush=True)


if __name__ == "__main__":
    record(*sys.argv[1:])
