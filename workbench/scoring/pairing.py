"""Pair the items of an unordered list with the expected items, so that as many fields match as possible."""

import json
from collections.abc import Callable

from workbench.core.values import Json
from workbench.errors import InputError
from workbench.scoring.results import Score

# Of either list, after identical items have been paired. Time grows with the cube of this number.
MAX_UNPAIRED_ITEMS = 500


def best_pairs(
    given: list[Json], expected: list[Json], score_pair: Callable[[Json, Json], Score]
) -> dict[int, int]:
    """For the position of each expected item that has a partner, the position of that given item.

    Every item of the shorter list gets a partner. The result does not depend on the order of either list.
    """
    given_texts, expected_texts = _texts(given), _texts(expected)
    if (
        len(given) > MAX_UNPAIRED_ITEMS
        or len(expected) > MAX_UNPAIRED_ITEMS
        or _same(given_texts, expected_texts)
    ):
        pairs = _identical_pairs(given_texts, expected_texts)
    else:
        pairs = {}
    # Sorting makes the choice between equally good pairings independent of the lists' order.
    rows = sorted(set(range(len(expected))) - pairs.keys(), key=expected_texts.__getitem__)
    columns = sorted(set(range(len(given))) - set(pairs.values()), key=given_texts.__getitem__)
    if not rows or not columns:
        return pairs
    if max(len(rows), len(columns)) > MAX_UNPAIRED_ITEMS:
        raise InputError(
            f"An unordered list has over {MAX_UNPAIRED_ITEMS} items that differ from the expected ones, "
            "which is too many to pair. Sort the list and compare it in order, or give a scorer function."
        )
    from munkres import Munkres  # It is slow to import, and few recipes have an unordered list.

    scores = [[score_pair(given[column], expected[row]) for column in columns] for row in rows]
    unpaired = [score_pair(given[column], None) for column in columns]
    chosen = Munkres().compute(_costs(scores, unpaired))
    return pairs | {rows[row]: columns[column] for row, column in chosen}


def _costs(scores: list[list[Score]], unpaired: list[Score]) -> list[list[int]]:
    """Prefer the most matching fields, then the most wholly right items, then the fewest given fields.

    The last rule makes precision the same for all pairings that tie, whatever the order of nested lists.
    `unpaired` has each given item's score if it gets no partner.
    """
    right_weight = 1 + sum(alone.given for alone in unpaired)
    match_weight = right_weight * (len(scores) + 1)
    costs = [
        [
            each.given - alone.given - each.matched * match_weight - bool(each.right) * right_weight
            for each, alone in zip(row, unpaired, strict=True)
        ]
        for row in scores
    ]
    lowest = min(map(min, costs))
    return [[cost - lowest for cost in row] for row in costs]


def _texts(items: list[Json]) -> list[str]:
    return [json.dumps(item, sort_keys=True) for item in items]


def _same(left: list[str], right: list[str]) -> bool:
    return sorted(left) == sorted(right)


def _identical_pairs(given: list[str], expected: list[str]) -> dict[int, int]:
    """A shortcut for equal or very long lists. With a tolerance, it may miss a slightly better pairing."""
    positions: dict[str, list[int]] = {}
    for position, text in enumerate(given):
        positions.setdefault(text, []).append(position)
    return {number: positions[text].pop() for number, text in enumerate(expected) if positions.get(text)}
