"""Choose which of a recipe's examples one input is shown."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import lru_cache
from itertools import pairwise

import regex

from workbench.core.grounding import UNSPACED_SCRIPTS

_WORD = regex.compile(rf"(?V1)[{UNSPACED_SCRIPTS}]|\d+|[\p{{L}}\p{{M}}--[{UNSPACED_SCRIPTS}]]+")
_ALREADY_SHOWN = 0.5  # A word's weight is multiplied by this for each chosen example that has it.


def nearest(texts: Sequence[str], wanted: str, how_many: int) -> list[int]:
    """The positions of the normalised texts most like `wanted`, by TF-IDF cosine similarity.

    Words that are already among the chosen texts count less for the next choice, so that the examples
    cover the whole input and do not all repeat one part of it. The nearest comes last, just before the
    input. A text equal to `wanted` is left out, because its answer is the one being asked for.
    """
    postings = _index(tuple(texts)).postings
    weights = {term: 1 + math.log(uses) for term, uses in _terms(wanted).items() if term in postings}
    similarity = {position: 0.0 for position, text in enumerate(texts) if text != wanted}

    def add(term: str, amount: float) -> None:
        for position, weight in postings[term].items():
            if position in similarity:
                similarity[position] += weight * amount

    for term, weight in weights.items():
        add(term, weight)
    chosen: list[int] = []
    while similarity and len(chosen) < how_many:
        # Rounded, so that ties are broken by position on every machine.
        chosen.append(best := max(similarity, key=lambda position: round(similarity[position], 9)))
        del similarity[best]
        for term in weights:
            if best in postings[term]:
                add(term, weights[term] * (_ALREADY_SHOWN - 1))
                weights[term] *= _ALREADY_SHOWN
    return chosen[::-1]


class _Index:
    def __init__(self, texts: Sequence[str]) -> None:
        counts = [_terms(text) for text in texts]
        spread = Counter(term for each in counts for term in each)
        rarity = {term: math.log((len(texts) + 1) / (number + 0.5)) for term, number in spread.items()}
        # Each weight includes the rarity once for the text and once for the query.
        self.postings: dict[str, dict[int, float]] = defaultdict(dict)
        for position, each in enumerate(counts):
            weights = {term: (1 + math.log(uses)) * rarity[term] for term, uses in each.items()}
            length = math.hypot(*weights.values()) or 1
            for term, weight in weights.items():
                self.postings[term][position] = weight * rarity[term] / length


@lru_cache(maxsize=16)
def _index(texts: tuple[str, ...]) -> _Index:
    return _Index(texts)


def _terms(text: str) -> Counter[str]:
    """Words, and pairs of neighbouring words. Numbers of the same length count as one word."""
    words = ["0" * len(word) if word.isdigit() else word for word in _WORD.findall(text)]
    return Counter([*words, *map(" ".join, pairwise(words))])
