"""One candidate recipe, with the replies that it has had and their scores."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from math import sqrt
from statistics import fmean, stdev
from typing import Any, Literal, TypeAlias

from workbench.core.messages import SavedReply
from workbench.endpoints.limits import estimate_tokens
from workbench.evaluation.dataset import Case
from workbench.evaluation.results import InvalidReply
from workbench.pipeline.validation.classes import received_value
from workbench.recipes.recipe import Recipe
from workbench.replaying.check import answers, first_accepted
from workbench.running.records import Run
from workbench.scoring.intervals import input_rates
from workbench.scoring.results import Score
from workbench.scoring.totals import AS_PARSED, Totals
from workbench.scoring.verdicts import share_of

# kept: it became the best so far. dropped: it was behind after a few inputs. failed: the endpoint refused it.
TrialStatus: TypeAlias = Literal["start", "kept", "not better", "dropped", "out of budget", "failed"]


@dataclass(frozen=True, slots=True, kw_only=True)
class Trial:
    """What the search tried. `score` is on the tuning rows, which chose the winner, so it proves nothing."""

    name: str
    recipe: Recipe = field(repr=False)
    inputs: int
    score: float | None
    tokens: float | None  # For one run, on average.
    status: TrialStatus


@dataclass(frozen=True, kw_only=True, eq=False)
class Contender:
    """`sent` got the replies. `recipe` may add rules and opt-ins to it, which cost no request."""

    name: str
    sent: Recipe
    recipe: Recipe
    replies: Sequence[tuple[Case, Run]] = ()
    score_value: Callable[..., Score]  # From a value, its case, and `has_value`.
    schema: Any = None  # A Python class that validates the replies.

    def with_recipe(self, recipe: Recipe) -> "Contender":
        return replace(self, recipe=recipe)

    @cached_property
    def scores(self) -> list[Score]:
        """The stored replies go through this recipe's pipeline, and a run ends at its first accepted one."""
        return self._scores(as_parsed=False)

    @cached_property
    def _scores_as_parsed(self) -> list[Score]:
        return self._scores(as_parsed=True)

    def _scores(self, *, as_parsed: bool) -> list[Score]:
        pipeline, scores = self.recipe.pipeline(schema=self.schema), []
        for case, run in self.replies:
            replies = [
                SavedReply(each.trace.text, each.trace.finish_reason, input=case.input)
                for each in run.attempts
                if run.is_merged or not run.parts  # The reply to one part is no answer.
            ]
            accepted = first_accepted(answers(replies, pipeline))
            value = received_value(accepted.trace.value, accepted.trace.parsed) if accepted else None
            if as_parsed and not accepted:
                invalid = InvalidReply.of([each.trace for each in answers(replies, pipeline)])
                value = invalid.value if invalid else None
            scores.append(self.score_value(value, case, has_value=accepted is not None or value is not None))
        return scores

    def totals(self, measure: str) -> list[Totals]:
        """For each reply."""
        if measure == AS_PARSED:
            return [Totals.of_own_f1([score]) for score in self._scores_as_parsed]
        return [Totals.of([score]) for score in self.scores]

    def measure(self, name: str) -> float:
        return Totals.sum(self.totals(name)).measure(name)

    @property
    def tokens(self) -> float:
        return fmean(tokens_of(run) for _, run in self.replies)

    def as_trial(self, measure: str, status: TrialStatus) -> Trial:
        return Trial(
            name=self.name,
            recipe=self.recipe,
            inputs=len(self.replies),
            score=self.measure(measure) if self.replies else None,
            tokens=self.tokens if self.replies else None,
            status=status,
        )


def tokens_of(run: Run) -> float:
    return run.tokens or estimate_tokens([[*each.request.messages, each.reply.text] for each in run.attempts])


def lead(challenger: Contender, best: Contender, measure: str) -> tuple[float, float]:
    """By how much the challenger is ahead on the inputs that both have, and the standard error of that."""
    ours, theirs = (
        {case.number: totals for (case, _), totals in zip(each.replies, each.totals(measure), strict=True)}
        for each in (challenger, best)
    )
    shared = [number for number in ours if number in theirs]
    rates = [input_rates([share_of(side[number], measure) for number in shared]) for side in (ours, theirs)]
    differences = [a - b for a, b in zip(*rates, strict=True)]
    if len(differences) < 2:
        return 0.0, 1.0
    return fmean(differences), stdev(differences) / sqrt(len(differences))
