"""Record a real model's replies to the booking recipes, for the demo model to play.

    python sample_responses/booking/record.py MODEL BASE_URL

Requests are sent one at a time. Those that replies.jsonl already holds for this model are not sent again.
"""

import json
import sys
from pathlib import Path

from workbench import Recipe, run
from workbench.endpoints.demo import RECORDED_RECIPES, request_key
from workbench.running.plan import make_plan

DATASET, REPLIES = Path(__file__).with_name("dataset.jsonl"), Path(__file__).with_name("replies.jsonl")


def read_lines(path: Path) -> list[dict[str, object]]:
    return list(map(json.loads, path.read_bytes().splitlines())) if path.exists() else []


def record(model: str, base_url: str) -> None:
    plans = [make_plan(Recipe.load(name)) for name in RECORDED_RECIPES]
    wanted = {
        request_key(plan.first_request(row)[0]): (plan.recipe, row)
        for row in read_lines(DATASET)
        for plan in plans
    }
    lines = {line["key"]: line for line in read_lines(REPLIES) if line["model"] == model}
    for number, (key, (recipe, row)) in enumerate(wanted.items(), 1):
        if key in lines:
            continue
        result = run(recipe, row, model=model, base_url=base_url)
        if not result.finished:
            sys.exit(f"{result.error} Run this again to continue.")
        reply = result.exchanges[0].reply
        lines[key] = {
            "key": key,
            "variant": recipe.name,
            "input": row["input"],
            "model": model,
            "text": reply.text,
            "finish_reason": reply.finish_reason,
            "prompt_tokens": reply.prompt_tokens,
            "completion_tokens": reply.completion_tokens,
        }
        kept = [json.dumps(lines[each], ensure_ascii=False) + "\n" for each in wanted if each in lines]
        REPLIES.write_text("".join(kept), encoding="utf-8")
        print(f"{number} of {len(wanted)}: {reply.seconds:.0f} s", flush=True)


if __name__ == "__main__":
    record(*sys.argv[1:])
