"""Pair the items of a list with the expected items, so that as many fields match as possible.

Identical items are paired first, which settles most lists. The rest is an assignment problem. Where that
would be too large, items are first paired with a near neighbour that shares a field, so that time and memory
grow with the length of the lists, and not with its square.
"""

from bisect import bisect_left
from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple, TypeAlias

from rapidfuzz.distance import Levenshtein

from workbench.scoring.results import Score

Partners: TypeAlias = dict[int, int]  # For the position of an expected item, that of its given item.
PairScorer: TypeAlias = Callable[[int, int | None], Score]  # By position: a given item, and an expected one.

_MAX_ASSIGNED = 1000  # Items of either list in one assignment problem.
_MAX_SCORED_PAIRS = 100  # Beyond this, shared keys are counted instead: scoring a pair is far slower.
_MAX_SCORED_FUZZY_PAIRS = 40_000  # Keys cannot stand in for a tolerance, a rubric or a function.
_NEIGHBOURS = 2  # On each side, for each field.


class Content(NamedTuple):
    """What a list item holds, in the form by which it is paired."""

    whole: Hashable  # Equal for items that are the same throughout.
    fields: frozenset[Hashable]  # A key for each filled field, with its path.


class Pairing(NamedTuple):
    partners: Partners
    is_in_order: bool


def pair(
    given: Sequence[Content],
    expected: Sequence[Content],
    score_pair: PairScorer,
    *,
    is_ordered: bool,
    is_fuzzy: bool,
) -> Pairing:
    """`is_fuzzy` says that items may match although their keys differ."""
    max_scored = _MAX_SCORED_FUZZY_PAIRS if is_fuzzy else _MAX_SCORED_PAIRS
    # Under a tolerance, taking an identical item may leave another one without its only partner.
    is_scored_whole = is_fuzzy and len(given) * len(expected) <= _MAX_SCORED_PAIRS
    identical = {} if is_scored_whole else _identical(given, expected)
    others: Partners = {}
    rows, columns = _unpaired(identical, len(expected), len(given))
    if max(len(rows), len(columns)) > _MAX_ASSIGNED:
        others = _by_neighbours(rows, columns, given, expected)
        rows, columns = _unpaired(identical | others, len(expected), len(given))
    if rows and columns and max(len(rows), len(columns)) <= _MAX_ASSIGNED:
        if len(rows) * len(columns) <= max_scored:
            gains = _gains_by_score(rows, columns, score_pair)
        else:
            gains = _gains_by_keys(rows, columns, given, expected)
        others |= _assign(rows, columns, gains)
    if not is_ordered:
        partners = identical | others
        left_over = zip(*_unpaired(partners, len(expected), len(given)), strict=False)
        return Pairing(partners | dict(left_over), is_in_order=True)

    scores = {row: score_pair(column, row) for row, column in others.items()}
    partners = identical | {row: others[row] for row, score in scores.items() if score.matched or score.right}
    # Two rows that share little, such as a currency, are not surely one row. They say nothing about order.
    unsure = {row for row, score in scores.items() if 2 * score.matched < score.wanted}
    positions = [partners[row] for row in sorted(partners.keys() - unsure)]
    return Pairing(
        partners | _in_same_gaps(partners, len(expected), len(given)), positions == sorted(positions)
    )


def _unpaired(partners: Partners, expected: int, given: int) -> tuple[list[int], list[int]]:
    """The positions of the expected items, and of the given items, that have no partner yet."""
    return sorted(set(range(expected)) - partners.keys()), sorted(set(range(given)) - set(partners.values()))


def _identical(given: Sequence[Content], expected: Sequence[Content]) -> Partners:
    """Runs of items in the same order come first, so that a repeated item does not look out of order."""
    numbers: dict[Hashable, int] = {}
    ours, theirs = (
        [numbers.setdefault(item.whole, len(numbers)) for item in side] for side in (given, expected)
    )
    partners = {
        run.a + step: run.b + step
        for run in Levenshtein.editops(theirs, ours).as_matching_blocks()
        for step in range(run.size)
    }
    rows, columns = _unpaired(partners, len(expected), len(given))
    waiting: dict[int, deque[int]] = defaultdict(deque)
    for column in columns:
        waiting[ours[column]].append(column)
    return partners | {row: waiting[theirs[row]].popleft() for row in rows if waiting[theirs[row]]}


def _holders(positions: Sequence[int], items: Sequence[Content]) -> dict[Hashable, list[int]]:
    """For each field's key, the places in `positions` of the items that have it."""
    holders = defaultdict(list)
    for place, position in enumerate(positions):
        for key in items[position].fields:
            holders[key].append(place)
    return holders


def _by_neighbours(
    rows: list[int], columns: list[int], given: Sequence[Content], expected: Sequence[Content]
) -> Partners:
    """Each expected item is tried with the nearest holders of each of its fields. The best pairs win."""
    holders, candidates = _holders(columns, given), []
    for place, row in enumerate(rows):
        fields, nearby = expected[row].fields, set[int]()
        for key in filter(holders.__contains__, fields):
            middle = bisect_left(holders[key], place)
            nearby.update(holders[key][max(middle - _NEIGHBOURS, 0) : middle + _NEIGHBOURS])
        ranked = sorted(
            (-len(fields & given[columns[near]].fields), abs(near - place), row, columns[near])
            for near in nearby
        )
        candidates += ranked[: 2 * _NEIGHBOURS]
    partners, taken = Partners(), set()
    for _, _, row, column in sorted(candidates):
        if row not in partners and column not in taken:
            partners[row] = column
            taken.add(column)
    return partners


def _gains_by_score(rows: list[int], columns: list[int], score_pair: PairScorer) -> list[list[int]]:
    """Prefer the most matching fields, then the most wholly right items, then the fewest given fields.

    The last rule makes precision the same for all pairings that tie.
    """
    alone = {column: score_pair(column, None).given for column in columns}
    right_weight = 1 + sum(alone.values())
    match_weight = right_weight * (len(rows) + 1)

    def gain(row: int, column: int) -> int:
        score = score_pair(column, row)
        bonus = right_weight if score.right else 0
        return score.matched * match_weight + bonus + alone[column] - score.given

    return [[gain(row, column) for column in columns] for row in rows]


def _gains_by_keys(
    rows: list[int], columns: list[int], given: Sequence[Content], expected: Sequence[Content]
) -> Any:
    import numpy as np

    shared = np.zeros((len(rows), len(columns)))
    holders = {key: np.array(places) for key, places in _holders(columns, given).items()}
    for place, row in enumerate(rows):
        for key in expected[row].fields:
            if key in holders:
                shared[place, holders[key]] += 1
    return shared


def _assign(rows: list[int], columns: list[int], gains: Any) -> Partners:
    """The pairing with the greatest gain. Among equals, the one that keeps items in their order."""
    if len(rows) == len(columns) == 1:
        return {rows[0]: columns[0]}
    # These are slow to import, and most lists never get here.
    import numpy as np
    from lap import lapjv

    distances = np.subtract.outer(np.arange(len(rows)), np.arange(len(columns))) ** 2
    # All the distances of a pairing together must count for less than one point of gain.
    costs = (np.max(gains) - np.array(gains, dtype=float)) * (distances.max() * len(rows) + 1) + distances
    # The shorter list is wholly paired, so its least costs decide nothing, and they slow the solver.
    costs -= costs.min(axis=1 if len(rows) <= len(columns) else 0, keepdims=True)
    chosen, _ = lapjv(costs, extend_cost=True, return_cost=False)
    return {row: columns[place] for row, place in zip(rows, chosen, strict=True) if place >= 0}


def _in_same_gaps(partners: Partners, expected: int, given: int) -> Partners:
    """Items with nothing in common are one wrong item if they stand between the same paired items."""
    found, taken, column = Partners(), set(partners.values()), 0
    for row in range(expected):
        if row in partners:
            column = partners[row] + 1
        elif column < given and column not in taken:
            found[row] = column
            taken.add(column)
            column += 1
    return found
