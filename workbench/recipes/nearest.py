"""Find the texts that are most like a given one, by TF-IDF cosine similarity of words and word pairs."""

import math
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import regex
from numpy.typing import NDArray

from workbench.core.grounding import UNSPACED_SCRIPTS

_WORD = regex.compile(rf"(?V1)[{UNSPACED_SCRIPTS}]|\d+|[\p{{L}}\p{{M}}--[{UNSPACED_SCRIPTS}]]+")
_ALREADY_SHOWN = 0.5  # A word's weight is multiplied by this for each chosen example that has it.
_COMMON = 0.1  # A term that this share of the texts has is added faster as a whole row than place by place.
_DIGITS = 9  # Similarities are rounded, so that ties are broken by position on every machine.


class Neighbour(NamedTuple):
    position: int  # Among the index's texts.
    similarity: float  # From 0 to 1.


class TextIndex:
    """Build it once, and ask it often. All texts must be normalised alike, as `prompt.row_text` does.

    A text equal to the wanted one is never found, because its answer is the one being asked for.
    """

    def __init__(self, texts: Sequence[str]) -> None:
        self._size = len(texts)
        self._places: dict[str, list[int]] = defaultdict(list)
        self._ids: dict[str, int] = {}
        ids: list[int] = []
        uses: list[int] = []
        sizes = []
        for position, text in enumerate(texts):
            self._places[text].append(position)
            terms = _terms(text)
            ids += [self._ids.setdefault(term, len(self._ids)) for term in terms]
            uses += terms.values()
            sizes.append(len(terms))
        term_ids = np.array(ids, dtype=np.intp)
        positions = np.repeat(np.arange(self._size), np.array(sizes, dtype=np.intp))
        spread = np.bincount(term_ids)
        self._rarity = np.log((self._size + 1) / (spread + 0.5))
        weights = (1 + np.log(uses)) * self._rarity[term_ids]
        lengths = np.sqrt(np.bincount(positions, weights * weights, minlength=self._size))
        # Each weight includes the rarity once for the text and once for the query.
        weights *= self._rarity[term_ids] / lengths[positions]
        # The texts that have a term, and its weight in each, lie together from that term's start.
        order = np.argsort(term_ids, kind="stable")
        self._positions, self._weights = positions[order], weights[order]
        self._starts = [0, *np.cumsum(spread).tolist()]
        self._common: dict[int, NDArray[np.float64]] = {}
        for term in np.flatnonzero(spread > _COMMON * self._size).tolist():
            row = np.zeros(self._size)
            self._add(row, term, 1)
            self._common[term] = row

    def neighbours(self, wanted: str, how_many: int) -> list[Neighbour]:
        """The nearest first. Texts that have no word in common with `wanted` are left out."""
        query = self._query(wanted)
        # A text of the index must not make its own words look more common. It would seem nearer to the rest
        # than a new text does, and what calibration learns from similarities would not hold on new inputs.
        if copies := len(self._places.get(wanted, ())):
            for term in query:
                spread = self._starts[term + 1] - self._starts[term] - copies
                query[term] *= math.log((self._size - copies + 1) / (spread + 0.5)) / self._rarity[term]
        unknown = [1 + math.log(uses) for term, uses in _terms(wanted).items() if term not in self._ids]
        length = math.hypot(
            *(weight * self._rarity[term] for term, weight in query.items()),
            *(weight * math.log(2 * (self._size + 1)) for weight in unknown),
        )
        scores = self._scores(wanted, query).round(_DIGITS)
        found: list[Neighbour] = []
        while len(found) < min(how_many, self._size) and scores[best := int(scores.argmax())] > 0:
            found.append(Neighbour(best, min(float(scores[best]) / length, 1.0)))
            scores[best] = 0
        return found

    def examples_for(self, wanted: str, how_many: int) -> list[int]:
        """The positions of the texts to show before `wanted`, with the nearest last.

        Words that are already among the chosen texts count less for the next choice, so that the examples
        cover the whole input and do not all repeat one part of it.
        """
        query = self._query(wanted)
        scores = self._scores(wanted, query)
        chosen: list[int] = []
        for _ in range(min(how_many, self._size - len(self._places.get(wanted, ())))):
            chosen.append(best := int(scores.round(_DIGITS).argmax()))
            scores[best] = -math.inf
            for term in query:
                if self._has(best, term):
                    self._add(scores, term, query[term] * (_ALREADY_SHOWN - 1))
                    query[term] *= _ALREADY_SHOWN
        return chosen[::-1]

    def _query(self, text: str) -> dict[int, float]:
        terms = _terms(text).items()
        return {self._ids[term]: 1 + math.log(uses) for term, uses in terms if term in self._ids}

    def _scores(self, wanted: str, query: dict[int, float]) -> NDArray[np.float64]:
        scores = np.zeros(self._size)
        for term, weight in query.items():
            self._add(scores, term, weight)
        scores[self._places.get(wanted, [])] = -math.inf
        return scores

    def _add(self, scores: NDArray[np.float64], term: int, amount: float) -> None:
        if term in self._common:
            scores += self._common[term] * amount
        else:
            start, end = self._starts[term], self._starts[term + 1]
            scores[self._positions[start:end]] += self._weights[start:end] * amount

    def _has(self, position: int, term: int) -> bool:
        start, end = self._starts[term], self._starts[term + 1]
        at = bisect_left(self._positions.data, position, start, end)
        return at < end and bool(self._positions[at] == position)


def _terms(text: str) -> Counter[str]:
    """Words, and pairs of neighbouring words. Numbers of the same length count as one word."""
    words = ["0" * len(word) if word.isdigit() else word for word in _WORD.findall(text)]
    return Counter([*words, *map(" ".join, pairwise(words))])
