"""Where the points that F1 lacks went."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from math import fsum

from workbench.scoring.results import Score

# Each cause, in the words that a report uses for it.
CAUSES = {
    "invalid": "invalid replies",
    "missing_rows": "missing rows",
    "extra_rows": "extra rows",
    "missing": "missing fields",
    "wrong": "wrong fields",
    "made_up": "made-up fields",
}


def lost_by_field(inputs: Iterable[Sequence[tuple[Score, bool]]]) -> dict[str, dict[str, float]]:
    """For each cause, the share of F1 that it cost at each path, largest first. All add up to 1 - F1.

    Each input has the score of each of its runs, and whether that run gave a valid value. Rows are lost at
    the path of their list.
    """
    points: dict[str, dict[str, list[float]]] = {cause: defaultdict(list) for cause in CAUSES}
    possible = []
    for runs in inputs:
        for score, is_valid in runs:
            possible.append((score.given + score.wanted) / len(runs))
            lost = score.lost_by_field if is_valid else Counter({("invalid", "$"): score.wanted})
            for (cause, path), number in lost.items():
                if number:
                    points[cause][path].append(number / len(runs))
    total = fsum(possible)
    return {
        cause: {path: fsum(own) / total for path, own in sorted(paths.items(), key=_largest_first)}
        for cause, paths in points.items()
    }


def _largest_first(item: tuple[str, list[float]]) -> tuple[float, str]:
    path, points = item
    return -fsum(points), path
