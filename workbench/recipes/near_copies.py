"""Which inputs are near copies of each other, and which of them a recipe has learned from.

A model that is shown one input as an example also knows the answer to its forwarded or retyped copy. So
copies stay on one side of every split, and no figure about a recipe counts a copy of what it learned from.
"""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from hashlib import sha256
from itertools import accumulate, combinations, product
from typing import Any, TypeAlias

import regex
from rapidfuzz.distance import OSA

from workbench.core.attachments import is_all_text
from workbench.core.cells import plain
from workbench.core.grounding import UNSPACED_SCRIPTS, input_text
from workbench.core.written_values import normalize_text
from workbench.recipes.input_key import InputReader, Recipes
from workbench.recipes.prompt import similar_examples
from workbench.recipes.recipe import Recipe
from workbench.recipes.sections import Example
from workbench.recipes.versions import cached_by_recipe

_Rows: TypeAlias = Sequence[Mapping[str, Any]]

_WORD = regex.compile(rf"(?V1)[{UNSPACED_SCRIPTS}]|[\p{{L}}\p{{M}}\p{{N}}--[{UNSPACED_SCRIPTS}]]+")
_MAIL_PREFIXES = re.compile(r"^(?:(?:re|fwd?|aw|wg|sv|tr|rv) ?: ?)+")
_CLAUSE_END = re.compile(r"[.,;:!?]\s|[\n()\[\]<>|—。、！？]|\s-+\s")
_CLAUSE_MARK = " | "
# A greeting or a signature is set apart by punctuation, or else begins with one of these.
_COURTESY = re.compile(
    r"hi|hello|hey|dear|good|please|pls|urgent|thanks?|thx|many|kind|best|regards|cheers|sincerely|sent"
    r"|bye|ticket|ref|hallo|danke|bonjour|merci|hola|gracias|\d+"
)
_MAX_GREETING, _MAX_SIGNATURE = 8, 16  # Words.
_LETTERS_PER_TYPO = 30
_SHORT_CELL = 2000  # Characters. Longer ones are not cached, to bound the memory.
_LONG_TEXT = 25  # Two people do not share most of this many words by chance.

# Words are weighed by how rare they are in the dataset, so that a form that every input fills in is no copy.
_QUOTED_SHARE = 0.4  # A text that another one quotes whole must be this share of it.
_SHARED_SHARE = 0.6  # Otherwise, the words that both have must be this share of all their words.
_RAREST_WORDS = 4
_LARGE_POOL, _FEW_ROWS, _NEAREST = 1000, 100, 30
_COMPARED = 5  # Each text is compared with this many others, those that share the most rare words with it.


def copy_groups(recipes: Recipes, rows: _Rows) -> list[int]:
    """A number for each row, equal for near copies. It does not depend on the rows' order or repeats."""
    recipes = [recipes] if isinstance(recipes, Recipe) else list(recipes)
    return _group_texts(_wordings(recipes, rows))


def learned_rows(recipe: Recipe, rows: _Rows) -> set[int]:
    """The positions of the rows that are examples, in `learned_from`, or near copies of those."""
    examples = []
    if "examples" not in recipe.prompt.off:
        examples = [
            *_pool_for(recipe, rows),
            *(each for route in recipe.routes for each in route.examples or ()),
        ]
    if not examples and not recipe.learned_from:
        return set()
    reader = InputReader(recipe)
    wordings = _wordings([recipe], [*rows, *(_example_row(reader, each) for each in examples)])
    groups = _group_texts(wordings)
    learned = set(groups[len(rows) :])
    if known := set(recipe.learned_from.replace("-", " ").split()):
        for row, wording, group in zip(rows, wordings, groups, strict=False):
            if _wording_key(wording) in known or reader.key(row) in known:
                learned.add(group)
    return {position for position in range(len(rows)) if groups[position] in learned}


def _pool_for(recipe: Recipe, rows: _Rows) -> Sequence[Example]:
    """A page asks about a few runs at a time, and cannot wait for a large pool to be grouped for each."""
    if len(recipe.prompt.examples) <= _LARGE_POOL or len(rows) > _FEW_ROWS:
        return recipe.prompt.examples
    by_words = _examples_by_words(recipe)
    equal = (by_words.get(_unmarked(wording)) for wording in _wordings([recipe], rows))
    nearest = (example for row in rows for example, _ in similar_examples(recipe, row, _NEAREST))
    return [*filter(None, equal), *nearest]


@cached_by_recipe
def _examples_by_words(recipe: Recipe) -> dict[str, Example]:
    reader, examples = InputReader(recipe), recipe.prompt.examples
    wordings = _wordings([recipe], [_example_row(reader, each) for each in examples])
    return dict(zip(map(_unmarked, wordings), examples, strict=True))


def with_learned(recipe: Recipe, rows: _Rows) -> Recipe:
    """The recipe, knowing that it has learned from these rows too. It holds their keys, and no text.

    Each entry is an `input_key` and a key of the input's words, which a forwarded copy has too.
    """
    reader = InputReader(recipe)
    entries = set(recipe.learned_from.split())
    for row, wording in zip(rows, _wordings([recipe], rows), strict=True):
        entries.add(f"{reader.key(row)}-{_wording_key(wording)}")
    return recipe.edit({"learned_from": " ".join(sorted(entries))})


def _example_row(reader: InputReader, example: Example) -> Mapping[str, Any]:
    if isinstance(example.input, dict):
        return example.input
    return {reader.columns[0] if reader.columns else "input": example.input}


def _wordings(recipes: Sequence[Recipe], rows: _Rows) -> list[str]:
    """Each input's words, without case or the "Re:" of a mail. Of punctuation, only clause marks remain."""
    reader = InputReader(recipes)
    files = [column for recipe in recipes for column in recipe.prompt.attachment_columns]
    wordings = []
    for row in rows:
        cells = reader.cells(row)
        if any(map(row.get, files)):
            wording = ""
        elif all(type(cell) is str and len(cell) <= _SHORT_CELL for cell in cells.values()):
            wording = _short_wording(tuple(cells.items()))
        else:
            wording = _wording(cells)
        wordings.append(wording or reader.key(row))  # Pictures are copies only if their files are equal.
    return wordings


@lru_cache(maxsize=5000)  # Each variant of a report asks about the same inputs, twice.
def _short_wording(cells: tuple[tuple[str, str], ...]) -> str:
    return _wording(dict(cells))


def _wording(cells: Mapping[str, Any]) -> str:
    if not is_all_text(cells):
        return ""
    written = input_text({name: plain(cell) for name, cell in cells.items()})
    text = normalize_text(written.strip().replace("\n", _CLAUSE_MARK))
    clauses = (" ".join(_WORD.findall(each)) for each in _CLAUSE_END.split(_MAIL_PREFIXES.sub("", text)))
    return _CLAUSE_MARK.join(filter(None, clauses)) or text


def _unmarked(wording: str) -> str:
    return wording.replace(_CLAUSE_MARK, " ")


def _wording_key(wording: str) -> str:
    return sha256(_unmarked(wording).encode(errors="replace")).hexdigest()[:10]


def _group_texts(texts: Sequence[str]) -> list[int]:
    groups = _group_of_each(tuple(sorted(set(texts))))
    return [groups[text] for text in texts]


@lru_cache(maxsize=4)  # Each variant of a report asks about the same texts.
def _group_of_each(wordings: tuple[str, ...]) -> dict[str, int]:
    clause_ends: defaultdict[str, set[int]] = defaultdict(set)  # In words, for each text without its marks.
    for wording in wordings:
        lengths = (len(clause.split()) for clause in wording.split(_CLAUSE_MARK))
        clause_ends[_unmarked(wording)].update(accumulate(lengths))
    distinct = sorted(clause_ends)
    leaders = list(range(len(distinct)))

    def leader_of(position: int) -> int:
        while leaders[position] != position:
            leaders[position] = leaders[leaders[position]]
            position = leaders[position]
        return position

    for first, second in _similar_pairs(distinct):
        is_joined = leader_of(first) == leader_of(second)
        if not is_joined and _is_same_message(distinct[first], distinct[second], clause_ends):
            leaders[leader_of(second)] = leader_of(first)
    groups = {text: leader_of(position) for position, text in enumerate(distinct)}
    return {wording: groups[_unmarked(wording)] for wording in wordings}


def _is_same_message(first: str, second: str, clause_ends: Mapping[str, set[int]]) -> bool:
    """Whether similar texts differ only in a greeting, a signature, numbers or typos.

    Two customers often ask one short question in nearly the same words, and those are two inputs.
    """
    shorter, longer = sorted((len(first.split()), len(second.split())))
    if shorter >= _LONG_TEXT:
        return True
    if _one_quotes_other(first, second) and (shorter >= _LONG_TEXT / 2 or longer == shorter + 1):
        return True
    ours, theirs = (_bodies(text, clause_ends[text], least_words=shorter / 2) for text in (first, second))
    for body, other in product(ours, theirs):
        typos = 1 + len(body) // _LETTERS_PER_TYPO
        if OSA.distance(body, other, score_cutoff=typos) <= typos:
            return True
    return False


def _bodies(text: str, clause_ends: set[int], *, least_words: float) -> set[str]:
    """The letters of the text, with and without what may be its greeting and its signature."""
    words = text.split()
    courteous = {position for position, word in enumerate(words) if _COURTESY.fullmatch(word)}
    starts = {0, *clause_ends}
    if 0 in courteous:  # As in "hi", "hi there" and "dear support team".
        starts.update((1, 2, 3))
    return {
        "".join(word for word in words[start:end] if not word.isdecimal())
        for start in starts
        if start <= _MAX_GREETING
        for end in clause_ends | courteous
        if end >= len(words) - _MAX_SIGNATURE and end - start >= least_words
    }


def _similar_pairs(texts: Sequence[str]) -> Iterator[tuple[int, int]]:
    """Only texts that share something rare are compared, so the time grows in line with their number."""
    spread = Counter(word for text in texts for word in set(text.split()))
    weights = {word: math.log((len(texts) + 1) / number) for word, number in spread.items()}
    # What more texts than this have in common is a form or a topic. A quotation is surer, so it may be wider.
    most_quoting, most_sharing = (min(max(len(texts) // part, 8), 40) for part in (5, 20))
    holders: defaultdict[str, list[int]] = defaultdict(list)
    for position, text in enumerate(texts):
        for mark in _marks(text, spread, most_quoting):
            holders[mark].append(position)

    def weight(words: Iterable[str]) -> float:
        return math.fsum(map(weights.__getitem__, words))

    totals = [weight(set(text.split())) for text in texts]
    for position, text in enumerate(texts):
        shared_marks, shares_rare_mark = Counter[int](), set[int]()
        for mark in _marks(text, spread, most_quoting):
            if len(others := holders[mark]) <= most_quoting:
                shared_marks.update(others)
            if len(others) <= most_sharing:
                shares_rare_mark.update(others)
        del shared_marks[position]
        words = set(text.split())
        for other, _ in shared_marks.most_common(_COMPARED):
            shared = weight(words.intersection(texts[other].split()))
            share = shared / (totals[position] + totals[other] - shared)
            is_reworded = share >= _SHARED_SHARE and other in shares_rare_mark
            if is_reworded or (share >= _QUOTED_SHARE and _one_quotes_other(text, texts[other])):
                yield position, other


def _marks(text: str, spread: Mapping[str, int], most: int) -> list[str]:
    """What a copy of the text would have too: its rare words, and each pair of its rarest."""
    words = sorted((spread[word], word) for word in set(text.split()) if spread[word] > 1)
    rarest = sorted(word for _, word in words[:_RAREST_WORDS])
    return [*(word for number, word in words if number <= most), *map(" ".join, combinations(rarest, 2))]


def _one_quotes_other(first: str, second: str) -> bool:
    return f" {first} " in f" {second} " or f" {second} " in f" {first} "
