"""Choose which of a recipe's examples one input is shown."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import lru_cache
from itertools import pairwise

import regex

from workbench.core.grounding import UNSPACED_SCRIPTS

_WORD = regex.compile(rf"(?V1)[{UNSPACED_SCRIPTS}]|\d+|[\p{{L}}\p{{M}}--[{UNSPACED_SCRIPTS}]]+")


def nearest(texts: Sequence[str], wanted: str, how_many: int) -> list[int]:
    """The positions of the normalised texts most like `wanted`, by TF-IDF cosine similarity.

    The nearest comes last, so that it is the example just before the input. A text equal to `wanted` is
    left out, because its answer is the one being asked for.
    """
    index = _index(tuple(texts))
    similarity: dict[int, float] = defaultdict(float)
    for term, uses in _terms(wanted).items():
        for position, weight in index.postings.get(term, ()):
            similarity[position] += weight * (1 + math.log(uses))
    others = [position for position, text in enumerate(texts) if text != wanted]
    # Rounded, so that ties are broken by position on every machine.
    return sorted(others, key=lambda position: -round(similarity[position], 9))[:how_many][::-1]


class _Index:
    def __init__(self, texts: Sequence[str]) -> None:
        counts = [_terms(text) for text in texts]
        spread = Counter(term for each in counts for term in each)
        rarity = {term: math.log((len(texts) + 1) / (number + 0.5)) for term, number in spread.items()}
        # Each weight includes the rarity once for the text and once for the query.
        self.postings: dict[str, list[tuple[int, float]]] = defaultdict(list)
        for position, each in enumerate(counts):
            weights = {term: (1 + math.log(uses)) * rarity[term] for term, uses in each.items()}
            length = math.hypot(*weights.values()) or 1
            for term, weight in weights.items():
                self.postings[term].append((position, weight * rarity[term] / length))


@lru_cache(maxsize=16)
def _index(texts: tuple[str, ...]) -> _Index:
    return _Index(texts)


def _terms(text: str) -> Counter[str]:
    """Words, and pairs of neighbouring words. Numbers of the same length count as one word."""
    words = ["0" * len(word) if word.isdigit() else word for word in _WORD.findall(text)]
    return Counter([*words, *map(" ".join, pairwise(words))])
