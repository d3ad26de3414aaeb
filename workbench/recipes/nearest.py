"""Find the texts that are most like a given one, by TF-IDF cosine similarity.

A text's terms are the runs of four letters in its words, which survive endings and typos, and its pairs of
neighbouring words.
"""

from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache
from itertools import chain, count, pairwise
from typing import NamedTuple, TypeAlias

import numpy as np
import regex
from numpy.typing import NDArray

from workbench.core.grounding import UNSPACED_SCRIPTS

_Numbers: TypeAlias = NDArray[np.float64]

_WORD = regex.compile(rf"(?V1)[{UNSPACED_SCRIPTS}]|\d+|[\p{{L}}\p{{M}}--[{UNSPACED_SCRIPTS}]]+")
_RUN = 4  # Letters.
_STEM = 5  # The letters of each word that count in a pair.
_ALREADY_SHOWN = 0.7  # A term's weight is multiplied by this for each chosen example that has it.
_SHORTLIST = 200  # The examples are chosen among this many of the nearest texts.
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
        self._ids: dict[str, int] = defaultdict(count().__next__)
        ids: list[int] = []
        sizes = []
        for position, text in enumerate(texts):
            self._places[text].append(position)
            terms = _terms(text)
            ids += map(self._ids.__getitem__, terms)
            sizes.append(len(terms))
        term_ids = np.array(ids, dtype=np.int32)
        positions = np.repeat(np.arange(self._size, dtype=np.int32), np.array(sizes, dtype=np.intp))
        self._spread = np.bincount(term_ids)
        rarity = _rarity(self._spread, self._size)[term_ids]
        self._lengths = np.sqrt(np.bincount(positions, rarity, minlength=self._size)).clip(min=1e-9)
        # For each term, the positions of the texts that have it lie together, and end at that term's end.
        self._positions = positions[np.argsort(term_ids, kind="stable")]
        self._ends = np.cumsum(self._spread)

    def neighbours(self, wanted: str, how_many: int) -> list[Neighbour]:
        """The nearest first. Texts that have nothing in common with `wanted` are left out."""
        similarities = self._compare(wanted).similarities
        nearest = _highest(similarities, how_many).tolist()
        return [Neighbour(at, float(similarities[at])) for at in nearest if similarities[at] > 0]

    def examples_for(self, wanted: str, how_many: int) -> list[int]:
        """The positions of the texts to show before `wanted`, with the nearest last.

        Terms that are already among the chosen texts count less for the next choice, so that the examples
        cover the whole input and do not all repeat one part of it.
        """
        similarities, weights, holders, spreads = self._compare(wanted)
        copies = self._places.get(wanted, [])
        similarities[copies] = -1
        shortlist = _highest(similarities, min(max(_SHORTLIST, how_many), self._size - len(copies)))
        # A row for each text of the shortlist, and a last one for all other texts.
        rows = np.full(self._size, len(shortlist))
        rows[shortlist] = np.arange(len(shortlist))
        has_term = np.zeros((len(shortlist) + 1, len(weights)), dtype=bool)
        has_term[rows[holders], np.repeat(np.arange(len(weights)), spreads)] = True
        shares = has_term[:-1] / self._lengths[shortlist, np.newaxis]
        chosen: list[int] = []
        for _ in range(min(how_many, len(shortlist))):
            scores = (shares @ weights).round(_DIGITS)
            scores[chosen] = -1
            chosen.append(int(scores.argmax()))
            weights[has_term[chosen[-1]]] *= _ALREADY_SHOWN
        return [int(shortlist[row]) for row in reversed(chosen)]

    def _compare(self, wanted: str) -> "_Overlap":
        terms, copies = _terms(wanted), self._places.get(wanted, [])
        ids = np.array([self._ids[term] for term in terms if term in self._ids], dtype=np.intp)
        spreads, ends = self._spread[ids], self._ends[ids]
        spans = zip((ends - spreads).tolist(), ends.tolist(), strict=True)
        holders = np.concatenate([self._positions[:0], *(self._positions[start:end] for start, end in spans)])
        # A text of the index must not make its own terms look more common. It would seem nearer to the rest
        # than a new text does, and what calibration learns from similarities would not hold on new inputs.
        others = self._size - len(copies)
        weights = _rarity(spreads - len(copies), others)
        length = np.sqrt(weights.sum() + (len(terms) - len(ids)) * _rarity(0, others)) or 1.0
        shared = np.bincount(holders, np.repeat(weights, spreads), minlength=self._size)
        similarities = (shared / self._lengths / length).round(_DIGITS).clip(max=1)
        similarities[copies] = 0
        return _Overlap(similarities, weights, holders, spreads)


class _Overlap(NamedTuple):
    similarities: _Numbers  # To each text.
    weights: _Numbers  # Of each wanted term that the index has.
    holders: NDArray[np.int32]  # The positions of the texts with the first such term, the second, and so on.
    spreads: NDArray[np.intp]  # How many texts have each.


def _rarity(spread: NDArray[np.intp] | int, texts: int) -> _Numbers:
    """What a shared term adds. Its square, which is usual, lets one rare word outweigh the whole meaning."""
    return np.asarray(np.log((texts + 1) / (spread + 0.5)))


def _highest(scores: _Numbers, how_many: int) -> NDArray[np.intp]:
    """Their positions, the highest first. Of equal scores, the earlier wins."""
    lowest = np.partition(scores, -how_many)[-how_many] if 0 < how_many < len(scores) else -np.inf
    found = np.flatnonzero(scores >= lowest)
    return found[np.argsort(-scores[found], kind="stable")[:how_many]]


def _terms(text: str) -> dict[str, None]:
    """Each once, in a fixed order. Numbers of the same length count as one word."""
    words = ["0" * len(word) if word.isdigit() else word for word in _WORD.findall(text)]
    pairs = map("+".join, pairwise([word[:_STEM] for word in words]))
    return dict.fromkeys(chain(*map(_runs, words), pairs))


@lru_cache(maxsize=16_384)
def _runs(word: str) -> list[str]:
    padded = f" {word} "
    return [padded[start : start + _RUN] for start in range(max(len(padded) - _RUN + 1, 1))]
