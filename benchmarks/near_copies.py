"""How the time to group near copies grows with a dataset. Each random text is there twice, once signed.

python -m benchmarks.near_copies
"""

import time
from itertools import accumulate
from random import Random

from workbench import Recipe
from workbench.recipes.near_copies import copy_groups

WORDS = [f"word{rank}" for rank in range(1, 30_001)]
FREQUENCIES = list(accumulate(1 / rank for rank in range(1, len(WORDS) + 1)))  # Zipf's law.


def main() -> None:
    random = Random(0)
    for size in (10_000, 100_000):
        texts = [" ".join(random.choices(WORDS, cum_weights=FREQUENCIES, k=15)) for _ in range(size // 2)]
        rows = [{"input": text + ending} for text in texts for ending in ("", " Many thanks")]
        start = time.process_time()
        groups = len(set(copy_groups(Recipe(), rows)))
        print(
            f"{size:,} rows of {len(texts):,} texts: {groups:,} groups in {time.process_time() - start:.1f} s"
        )


if __name__ == "__main__":
    main()
