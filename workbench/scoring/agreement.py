"""Where several values for the same input disagree."""

from collections import Counter
from collections.abc import Sequence

from workbench.core.values import Json, dump


def disagreements(values: Sequence[Json]) -> dict[str, list[tuple[str, int]]]:
    """For each top-level field on which the values differ, each value as text with its count."""
    if not all(isinstance(value, dict) for value in values):
        values = [{"the whole value": value} for value in values]
    tallies = {
        name: Counter(dump(value[name]) if name in value else "(absent)" for value in values)
        for name in dict.fromkeys(name for value in values for name in value)
    }
    return {name: tally.most_common() for name, tally in tallies.items() if len(tally) > 1}
