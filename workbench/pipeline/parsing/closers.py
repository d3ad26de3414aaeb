"""Deciding what a run of closing brackets was meant to close."""

import re
from collections.abc import Sequence

from rapidfuzz.distance import Levenshtein

from workbench.pipeline.parsing import lexicon as lex

DOUBLED = "}}"  # On the stack of expected closers: the outer half of `{{`.

_BRACKETS = re.compile(rf"{lex.STRING}|([{{\[])|([}}\]])", re.DOTALL)


def expected(stack: Sequence[str], count: int) -> str:
    """The closers of the innermost `count` containers, as they would stand in the text."""
    return "".join([closer[0] for closer in stack[: -count - 1 : -1]])


def closed_before(stack: Sequence[str], run: str, landing: str) -> list[int]:
    """How many containers the run closes, given that the text goes on inside an object or a list.

    Each count is as good an explanation as the others: with more than one, the run does not settle it.
    """
    costs = {
        count: Levenshtein.distance(run, expected(stack, count))
        for count in range(min(len(stack), len(run) + 3))
        if stack[-count - 1] in landing.split()
    }
    cheapest = min(costs.values(), default=0)
    return [count for count, cost in costs.items() if cost == cheapest]


def closed_by_rest(text: str, position: int) -> int:
    """How many of the containers open at `position` the rest of the text closes."""
    depth = lowest = 0
    for found in _BRACKETS.finditer(text, position):
        depth += bool(found[1]) - bool(found[2])
        lowest = min(lowest, depth)
    return -lowest


def closed_at_end(stack: Sequence[str], run: str) -> int:
    """How many containers a final run accounts for. The others have lost their closers."""
    if len(run) >= len(stack):
        return len(stack)
    wanted, count = expected(stack, len(stack)), 0
    for closer in run:
        count = wanted.find(closer, count) + 1
        if not count:
            return len(run)
    return count
