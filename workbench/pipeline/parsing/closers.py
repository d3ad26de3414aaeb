"""Tracks the open brackets, and works out what a run of closing brackets (closers) was meant to close."""

import re
from collections.abc import Sequence

from rapidfuzz.distance import Levenshtein

from workbench.pipeline.parsing import lexicon as lex
from workbench.pipeline.parsing.edits import Edit, Repair, broken
from workbench.pipeline.parsing.limits import Budget

DOUBLED = "}}"  # On the stack of expected closers: the outer half of `{{`.

FULL_WIDTH = Repair("punctuation", "Full-width punctuation between tokens")
TUPLE = Repair("literals", "A Python tuple is a JSON list")
TEMPLATE = Repair("template_braces", "A brace was doubled, as in a prompt template")
_EXTRA = Repair("closers", "This closing bracket has no opening one")
_MISMATCHED = Repair("closers", "The closing brackets did not match the opening ones")
_ADDED = Repair("missing_closers", "The reply ended without this closing bracket")

_BRACKETS = re.compile(rf"{lex.STRING}|([{{\[])|([}}\]])", re.DOTALL)
_ITEM_START = re.compile(rf"[{lex.QUOTES}(\d-]|{lex.OPENER}|true|false|null")


class Nesting:
    def __init__(self, text: str, budget: Budget) -> None:
        self.text, self.budget = text, budget
        self.stack: list[str] = []  # The closer that each open container expects.
        self._nested_object = False  # An object has closed inside another.
        self._reopened = False  # A closer that matched was removed as extra.

    def close(self, places: Sequence[int], run: str, following: int, after_comma: bool) -> list[Edit]:
        """Apply the closers in `run`, found at `places`. The token at `following` shows what stays open."""
        stack, count = self.stack, self._count(run, following, after_comma)
        wanted = stack[: -count - 1 : -1]
        edits: list[Edit] = [(place, place + 1, "", _EXTRA) for place in places[count:]]
        for place, given, closer in zip(places, run, wanted, strict=False):
            if closer == DOUBLED:
                edits.append((place, place + 1, "", TEMPLATE))
            elif _in_json(closer) != self.text[place]:
                why = _MISMATCHED if given != closer else TUPLE if given == ")" else FULL_WIDTH
                edits.append((place, place + 1, _in_json(closer), why))
        self._nested_object |= len(stack) > count > 0 and stack[-count] != "]" and stack[-count - 1] == "}"
        del stack[len(stack) - count :]
        return edits + _insertions(places[-1] + 1, wanted[len(places) :], _MISMATCHED)

    def close_all(self, position: int) -> tuple[str, list[Edit]]:
        """The closers that are missing where the text ends, and the edits that add them."""
        if self._reopened:
            raise broken("it continues after its last closing bracket", position)
        missing = self._expected(len(self.stack)), _insertions(position, self.stack[::-1], _ADDED)
        self.stack.clear()
        return missing

    def _expected(self, count: int) -> str:
        """The closers of the innermost `count` containers, as they would be written."""
        return "".join([closer[0] for closer in self.stack[: -count - 1 : -1]])

    def _count(self, run: str, following: int, after_comma: bool) -> int:
        text, stack = self.text, self.stack
        matches, to_root = self._expected(len(run)) == run[: len(stack)], len(run) >= len(stack)
        if matches and not to_root:
            landing = stack[-len(run) - 1]
            if landing == "}" or (landing != DOUBLED and not lex.AT_KEY.match(text, following)):
                return len(run)
        elif to_root and not after_comma:
            return len(stack)
        if lex.AT_KEY.match(text, following) and (not to_root or text[following] in lex.QUOTES):
            counts = self._best_counts(run, ("}",), following)
        elif _ITEM_START.match(text, following) and not (matches and to_root):
            counts = self._best_counts(run, ("]", ")"), following)
        else:
            return self._count_at_end(run)
        # If these closers matched, the extra one could equally be the closer of an earlier nested object.
        if len(counts) != 1 or (matches and self._nested_object):
            raise broken("its brackets do not pair up, and more than one nesting is possible", following)
        self._reopened |= matches
        return counts[0]

    def _best_counts(self, run: str, landings: tuple[str, ...], following: int) -> list[int]:
        """How many containers the run may close, assuming the fewest mistakes and leaving one open."""
        costs = {
            count: Levenshtein.distance(run, self._expected(count))
            for count in range(min(len(self.stack), len(run) + 3))
            if self.stack[-count - 1] in landings
        }
        counts = [count for count, cost in costs.items() if cost == min(costs.values())]
        if len(counts) < 2:
            return counts
        # Break the tie: the rest of the text must close exactly what this run leaves open.
        self.budget.spend((len(self.text) - following) // 5)
        depth = lowest = 0
        for found in _BRACKETS.finditer(self.text, following):
            depth += bool(found[1]) - bool(found[2])
            lowest = min(lowest, depth)
        return [count for count in counts if len(self.stack) - count == -lowest]

    def _count_at_end(self, run: str) -> int:
        """How many containers the last run of closers closes. The closers of the others are missing."""
        if len(run) >= len(self.stack):
            return len(self.stack)
        wanted, count = self._expected(len(self.stack)), 0
        for closer in run:
            count = wanted.find(closer, count) + 1
            if not count:
                return len(run)
        return count


def _in_json(closer: str) -> str:
    return "]" if closer == ")" else closer


def _insertions(position: int, closers: Sequence[str], why: Repair) -> list[Edit]:
    return [(position, position, _in_json(closer), why) for closer in closers if closer != DOUBLED]
