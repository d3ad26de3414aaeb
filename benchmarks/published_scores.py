"""Our F1 on a real model's recorded replies to the SNIPS weather task, beside the published figures.

    python benchmarks/published_scores.py FOLDER

FOLDER holds weather.yaml, weather-test.jsonl and weather-replies.jsonl. The requests are public data
(sonos/nlu-benchmark at b86ac7f1, CC0; Coucke et al., 2018), so they are not in this repository.
"""

import sys
from pathlib import Path

from workbench import evaluate

PUBLISHED_F1 = {"start": 0.0, "strict": 0.177, "random8": 0.426, "nearest8": 0.545}
ALLOWED_DIFFERENCE = 0.01  # The published figures compare dates as text, and we compare them as dates.


def main(folder: Path) -> None:
    replies = folder / "weather-replies.jsonl"
    report = evaluate(folder / "weather.yaml", folder / "weather-test.jsonl", replies=replies)
    differing = []
    for variant in report.variants:
        ours, published = variant.f1 or 0.0, PUBLISHED_F1[variant.name]
        print(f"{variant.name:10} ours {ours:.3f}   published {published:.3f}")
        if abs(ours - published) > ALLOWED_DIFFERENCE:
            differing.append(variant.name)
    if differing:
        sys.exit(f"These differ by more than {ALLOWED_DIFFERENCE}: {', '.join(differing)}")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
