"""Score runs against their right answers. Pages, exports, commands and notebooks all use this."""

from functools import lru_cache

from workbench.core.values import Json
from workbench.history.grades import grade_key, stored_grades
from workbench.running.records import USABLE, Run
from workbench.scoring.expected import from_paths, read_expected
from workbench.scoring.matching import Verdict
from workbench.scoring.results import Score
from workbench.scoring.score import Scorer
from workbench.scoring.settings import Comparison, Scoring


def score_run(run: Run, expected: Json = None, scoring: Scoring | None = None) -> Score | None:
    """None if the run has no right answer, or did not finish.

    By default it uses the right answer in the run's input row and the `scoring` of the run's recipe.
    Pass newer ones to score it again. No model is called.
    """
    if expected is None:
        expected = (
            from_paths(run.expected) if run.expected else read_expected(run.input, run.recipe.json_schema)
        )
    if expected is None or not run.finished:
        return None
    return score_value(
        scorer_for(run.recipe.scoring if scoring is None else scoring), run.outcome, run.value, expected
    )


def score_value(scorer: Scorer, outcome: str, value: Json, expected: Json) -> Score:
    """A fallback is not the model's value, so it has nothing right even where it agrees."""
    return scorer.score(value, expected, has_value=outcome in USABLE, grader=_stored_grade)


def scorer_for(scoring: Scoring) -> Scorer:
    """A scorer that is shared by all callers with these settings."""
    return _scorer(tuple(scoring.items()))


@lru_cache(maxsize=64)
def _scorer(settings: tuple[tuple[str, Comparison], ...]) -> Scorer:
    return Scorer(dict(settings))


def _stored_grade(rubric: str, value: Json, expected: Json) -> Verdict | None:
    grade = stored_grades().get(grade_key(rubric, value, expected))
    return grade and (grade.right, grade.reason)
