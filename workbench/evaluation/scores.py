"""Score runs against their right answers. Pages, exports, commands and notebooks all use this."""

from functools import lru_cache

from workbench.core.values import Json
from workbench.history.grades import grade_key, stored_grades
from workbench.running.records import USABLE
from workbench.scoring.matching import Match
from workbench.scoring.results import Score
from workbench.scoring.score import Scorer
from workbench.scoring.settings import Comparison, Scoring


def score_value(scorer: Scorer, outcome: str, value: Json, expected: Json) -> Score:
    """A fallback is not the model's value, so it has nothing right even where it agrees."""
    return scorer.score(value, expected, has_value=outcome in USABLE, grader=_stored_grade)


def scorer_for(scoring: Scoring) -> Scorer:
    """A scorer that is shared by all callers with these settings."""
    return _scorer(tuple(scoring.items()))


@lru_cache(maxsize=64)
def _scorer(settings: tuple[tuple[str, Comparison], ...]) -> Scorer:
    return Scorer(dict(settings))


def _stored_grade(rubric: str, value: Json, expected: Json) -> Match | None:
    grade = stored_grades().get(grade_key(rubric, value, expected))
    return grade and Match(grade.right, grade.reason)
