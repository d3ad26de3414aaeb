"""Find the phrases that, wherever an input has them, are the right answer of one field."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from workbench.core.grounding import Source, input_text
from workbench.core.values import Location, walk
from workbench.core.written_values import normalize_text
from workbench.evaluation.dataset import Case
from workbench.pipeline.rules.model import MAX_KEYWORDS
from workbench.scoring.expected import as_data

_MIN_SHARE = 0.85  # Of the inputs that have the phrase, for which it must be the right answer.
_MAX_LENGTH = 40


def keywords_by_field(cases: Sequence[Case]) -> dict[Location, list[str]]:
    """For each text field outside lists, its keywords, the most frequent first."""
    answers: dict[Location, dict[int, str]] = defaultdict(dict)
    for position, case in enumerate(cases):
        for location, node in walk(as_data(case.expected)):
            is_in_list = any(isinstance(part, int) for part in location)
            if location and not is_in_list and isinstance(node, str) and 0 < len(node.strip()) <= _MAX_LENGTH:
                answers[location][position] = node
    sources = [Source(input_text(case.input)) for case in cases]
    found = {location: _keywords(by_row, sources) for location, by_row in answers.items()}
    return {location: keywords for location, keywords in found.items() if keywords}


def _keywords(answers: dict[int, str], sources: Sequence[Source]) -> list[str]:
    spellings: dict[str, Counter[str]] = defaultdict(Counter)
    for answer in answers.values():
        spellings[normalize_text(answer)][answer] += 1
    frequent = sorted(spellings, key=lambda text: (-spellings[text].total(), text))
    keywords = []
    for text in frequent[:MAX_KEYWORDS]:
        rows = [position for position, source in enumerate(sources) if source.find_words(text)]
        right = sum(normalize_text(answers.get(position, "")) == text for position in rows)
        if rows and right >= _MIN_SHARE * len(rows):
            keywords.append(spellings[text].most_common(1)[0][0])
    return keywords
