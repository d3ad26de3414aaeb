"""The search: each change challenges the best recipe so far, and the winner is tested on held-out inputs."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial
from itertools import takewhile
from math import ceil
from statistics import fmean
from typing import Any

from workbench.core.messages import EndpointError
from workbench.core.values import Json
from workbench.core.words import count, percent
from workbench.errors import WorkbenchError
from workbench.evaluation.dataset import Case
from workbench.evaluation.report import Report, scored_report
from workbench.evaluation.scoring import unlearned_cases
from workbench.evaluation.variant import VariantReport
from workbench.history.store import History
from workbench.optimization.budget import SearchBudget, Stopped
from workbench.optimization.free_changes import (
    RecipeEdit,
    edits_from_labels,
    with_all_keywords,
    with_free_changes,
)
from workbench.optimization.plan import SearchPlan
from workbench.optimization.request_changes import proposals
from workbench.optimization.result import Optimization
from workbench.optimization.split import MIN_TEST_ROWS
from workbench.optimization.trial import Contender, Trial, TrialStatus, lead
from workbench.recipes.lint import lint, require_sendable
from workbench.recipes.near_copies import with_learned
from workbench.recipes.recipe import Recipe
from workbench.recipes.versions import diff, digest
from workbench.running.connection import Connection
from workbench.running.experiment import Experiment, Variant
from workbench.running.records import Run, RunKey
from workbench.running.send import reuse_note
from workbench.scoring.results import Score
from workbench.scoring.score import Scorer
from workbench.scoring.verdicts import measure_title

_FIRST_INPUTS = 12  # A candidate gets this many inputs, then twice as many, until it has had them all.
_ALIKE = 0.01  # Scores this close count as alike, and the candidate with fewer tokens wins.
_FEWER_TOKENS = 0.95
_CLEAR_LEAD = 3.5  # In standard errors. A candidate so far ahead wins without the remaining inputs.
_RETRY_MARGIN = 1.3
_TEACHER_SHARE = 0.5  # Of the requests that the final test leaves.


class Search:
    """`trials`, `used`, `doing` and `stop` may be used from another thread while `run` works."""

    def __init__(
        self,
        plan: SearchPlan,
        history: History | None,
        say: Callable[[str], object],
        *,
        budget_type: Callable[..., SearchBudget] = SearchBudget,
    ) -> None:
        """A simulation passes another `budget_type`."""
        self.plan, self._say = plan, say
        self.trials: list[Trial] = []
        self.doing = "Running the recipe as it is."
        self._notes: list[str] = []
        self._should_stop = False
        self._budget = budget_type(plan.budget, history, fresh=plan.fresh, after_run=self._check_stop)
        self._scorer = Scorer(plan.recipe.scoring, plan.scorers, schema=plan.recipe.json_schema)
        plan.grading.budget = self._budget.requests
        self._runs: dict[tuple[str, int], Run | None] = {}  # By the recipe's digest and the row's number.
        self._tuned_on: dict[tuple[str, str, int], Contender] = {}
        self._best = self._candidate("the recipe as it is", plan.recipe)

    @property
    def used(self) -> int:
        """How much of the budget is used, counting runs that were reused."""
        return self._budget.used

    def stop(self) -> None:
        self._should_stop = True

    def run(self) -> Optimization:
        try:
            self._start()
            self._try_request_changes()
            if self.plan.teacher:
                self._try_teacher(self.plan.teacher)
            self._choose_rules_again()
            return self._final_test()
        except (Stopped, KeyboardInterrupt):
            verdict = (
                "The search was stopped. This is its best recipe so far, not yet tested on held-out inputs. "
                "Start it again with the same settings to resume: finished runs are not sent twice."
            )
            return self._result(recipe=self._winner(), verdict=verdict, stopped=True)

    def _check_stop(self) -> None:
        if self._should_stop:
            raise Stopped

    def _candidate(self, name: str, recipe: Recipe) -> Contender:
        return Contender(
            name=name, sent=recipe, recipe=recipe, score_value=self._score, schema=self.plan.schema
        )

    def _score(self, value: Json, case: Case, *, has_value: bool) -> Score:
        grading = self.plan.grading
        score = partial(self._scorer.score, value, case.expected, has_value=has_value, grader=grading.look_up)
        first = score()
        if not grading.missing:
            return first
        grading.ask_missing()
        grading.missing.clear()
        return score()

    @property
    def _held_back(self) -> int:
        """The requests that the final test needs."""
        plan, typical = self.plan, self._budget.requests_per_run
        rubrics = len([each for each in plan.recipe.scoring.values() if each.rubric])
        per_input = (
            self._requests_per_run(plan.recipe) + self._requests_per_run(self._best.sent) + 2 * rubrics
        )
        expected = len(plan.split.test) * max(per_input, 2 * typical)
        if plan.recipe.retry.attempts == 1 and typical == 1:
            return ceil(expected)
        # Retries vary from one input to the next. The margin for them leaves room for one comparison.
        return ceil(max(expected, min(expected * _RETRY_MARGIN, plan.budget - 2 * MIN_TEST_ROWS * typical)))

    def _requests_per_run(self, recipe: Recipe) -> float:
        key = digest(recipe)
        requests = [run.requests for (sent, _), run in self._runs.items() if run and sent == key]
        return max(fmean(requests), 1) if requests else 1

    @property
    def _left(self) -> int:
        """The runs that the search can still afford."""
        return int((self.plan.budget - self.used - self._held_back) / self._budget.requests_per_run)

    def _on(self, candidate: Contender, cases: Sequence[Case]) -> Contender | None:
        """The candidate with its replies to these rows. None if the budget does not allow sending them."""
        key = digest(candidate.sent)
        if unsent := [case for case in cases if (key, case.number) not in self._runs]:
            self._check_stop()
            if len(unsent) > self._left:
                return None
            self._budget.hold_back(self._held_back)
            # A trial's replies go through the class again when they are scored, so it may change meanwhile.
            variant = Variant(candidate.sent.name, candidate.sent, self.plan.schema, reuse_despite_code=True)
            runs = self._budget.send_trial(variant, [case.input for case in unsent], self.plan.connection)
            if self._budget.is_refused and self.trials:
                raise EndpointError(
                    f"The search stopped early: {self._budget.error} When that is mended, start it again "
                    "with the same settings: finished runs are not sent twice."
                )
            self._runs |= {(key, case.number): run for case, run in zip(unsent, runs, strict=True)}
        return replace(
            candidate, replies=[(case, run) for case in cases if (run := self._runs[key, case.number])]
        )

    @cached_property
    def _edits_from_labels(self) -> list[RecipeEdit]:
        return edits_from_labels(self.plan.recipe, self.plan.split)

    def _tuned(self, candidate: Contender, inputs: int) -> Contender | None:
        """Kept, because the best recipe meets every challenger on the same inputs."""
        split, key = self.plan.split, (candidate.name, digest(candidate.sent), inputs)
        if key not in self._tuned_on and (tried := self._on(candidate, split.tuning[:inputs])):
            self._tuned_on[key] = with_free_changes(tried, self._edits_from_labels, self.plan.measure)
        return self._tuned_on.get(key)

    def _record(self, candidate: Contender, status: TrialStatus) -> None:
        self.trials.append(trial := candidate.as_trial(self.plan.measure, status))
        figures = (
            f"{measure_title(self.plan.measure)} {percent(trial.score or 0, digits=0)} "
            f"on {count(trial.inputs, 'input')}, "
            f"{trial.tokens or 0:,.0f} tokens a run"
        )
        outcome = self._budget.error if status == "failed" else figures
        self._say(f"[{self.used:,}/{self.plan.budget:,}] {trial.name}: {outcome} ({status})")

    def _start(self) -> None:
        """First what costs nothing beyond the starting recipe's own replies."""
        first = min(_FIRST_INPUTS, len(self.plan.split.tuning), self._left)
        start = self._on(self._best, self.plan.split.tuning[:first])
        if start is None or not start.replies:
            raise EndpointError(
                f"The search cannot start, because no request succeeded. {self._budget.error}"
            )
        self._record(start, "start")
        self._best = self._tuned(start, first) or start
        if self._best.recipe is not start.recipe:
            self._record(replace(self._best, name="rules and optional repairs"), "kept")

    def _try_request_changes(self) -> None:
        reserved = self._left * _TEACHER_SHARE if self.plan.teacher else 0
        tried = {digest(self._best.sent)}
        for name, edits in proposals(self.plan.recipe, self.plan.split, self.plan.schema):
            if self._left <= reserved:
                break
            recipe = self._edited(edits(self._best.sent))
            if recipe and digest(recipe) not in tried:
                tried.add(digest(recipe))
                self._challenge(self._candidate(name, recipe))

    def _edited(self, edits: dict[str, Any] | None) -> Recipe | None:
        """None if the change does not suit this recipe, such as strict mode for a free-form schema."""
        if edits is None:
            return None
        try:
            recipe = self._best.sent.edit(edits)
            require_sendable(recipe, [])
        except WorkbenchError:
            return None
        return recipe if _lint_errors(recipe) <= _lint_errors(self.plan.recipe) else None

    def _challenge(self, challenger: Contender) -> None:
        """Run the challenger and the best on more and more inputs, until one of them is clearly behind."""
        self.doing = f"Trying: {challenger.name}."
        total, inputs = len(self.plan.split.tuning), _FIRST_INPUTS
        status: TrialStatus | None = None
        while status is None:
            # The last step takes all the inputs, if only a few would be left after it.
            inputs = total if inputs * 1.4 > total else inputs
            best = self._tuned(self._best, inputs)
            tried = best and self._tuned(challenger, inputs)
            if best is None or tried is None:
                if challenger.replies:
                    self._record(challenger, "out of budget")
                return
            self._best, challenger = best, tried
            status = self._verdict(challenger, is_last=inputs == total)
            inputs *= 2
        self._record(challenger, status)
        if status == "kept":
            self._best = challenger

    def _verdict(self, challenger: Contender, *, is_last: bool) -> TrialStatus | None:
        """None while more inputs are needed to tell."""
        if len(challenger.replies) < max(0.9 * len(self._best.replies), 1):
            if self._budget.is_spent:
                return "out of budget"
            return "failed"  # The endpoint refuses it, such as a mode it lacks or a prompt that is too long.
        gap, error = lead(challenger, self._best, self.plan.measure)
        is_cheaper = challenger.tokens < _FEWER_TOKENS * self._best.tokens
        needed = -_ALIKE if is_cheaper else _ALIKE
        if is_last:
            return "kept" if gap > needed else "not better"
        if gap + error < needed:
            return "dropped"
        return "kept" if gap - _CLEAR_LEAD * error > 10 * _ALIKE else None

    def _try_teacher(self, connection: Connection) -> None:
        from workbench.optimization.teacher import Teacher, rewritten

        self.doing = "Asking the teacher for better wording."
        split, best = self.plan.split, self._best
        compared_on = split.tuning[: 2 * _FIRST_INPUTS]
        reserved = 2 * (len(split.tuning) - len(compared_on))  # For the challenge that follows.

        def run_on(recipe: Recipe, cases: Sequence[Case]) -> Contender | None:
            tried = self._on(self._candidate("", recipe), cases)
            return tried and tried.with_recipe(
                recipe.edit({"rules": list(best.recipe.rules), "repair": best.recipe.repair})
            )

        teacher = Teacher(self._budget, connection)
        recipe = rewritten(
            best,
            examples=split.examples,
            tuning=compared_on,
            measure=self.plan.measure,
            run_on=run_on,
            ask=lambda prompt: teacher.ask(prompt) if self._left > 0 and not self._should_stop else "",
            can_go_on=lambda: (
                self._left > reserved + _FIRST_INPUTS and not (self._should_stop or teacher.has_failed)
            ),
            requests=max(self._left - reserved, 0),
        )
        self._check_stop()
        if recipe:
            self._challenge(self._candidate("the teacher's wording", recipe))
        else:
            self._notes.append(teacher.outcome)
            self._say(teacher.outcome)

    def _choose_rules_again(self) -> None:
        """The last challenge may have ended after a few inputs. Choose the rules on all that have replies."""
        key, tuning = digest(self._best.sent), self.plan.split.tuning
        answered = sum(1 for case in tuning if (key, case.number) in self._runs)
        best = self._tuned(self._best, answered) or self._best
        self._best = best.with_recipe(with_all_keywords(best.recipe, self.plan.recipe, self.plan.split))

    def _winner(self) -> Recipe:
        """The best recipe, knowing the rows that it learned from. The start itself if nothing was changed."""
        start, split = self.plan.recipe, self.plan.split
        if not (changes := diff(start, self._best.recipe)):
            return start
        cases = list(split.tuning)
        if any(change.place not in ("model.mode", "prompt.off") for change in changes):
            cases += split.examples
        return with_learned(self._best.recipe, [case.input for case in cases])

    def _final_test(self) -> Optimization:
        self._check_stop()
        plan, winner = self.plan, self._winner()
        test = unlearned_cases([winner], unlearned_cases([plan.recipe], plan.split.test))
        if 0 < len(test) < len(plan.split.test):
            copies = count(len(plan.split.test) - len(test), "held-out input")
            self._notes.append(f"Left out, as too like an example of the recipe: {copies}.")
            plan = replace(plan, split=replace(plan.split, test=test))
        self.doing = f"Testing on {count(len(plan.split.test), 'held-out input')}."
        self._say(self.doing)
        unchanged = self._why_unchanged()
        return self._result(**{"verdict": unchanged} | _test_on_held_out(plan, winner, self._budget))

    def _why_unchanged(self) -> str:
        statuses = {trial.status for trial in self.trials}
        if statuses & {"dropped", "not better"}:
            return "No change did better than the recipe as it is."
        if "failed" in statuses:
            return f"No other prompt could be compared, because its requests failed. {self._budget.error}"
        return "The budget ended before any other prompt was compared. Allow more requests."

    def _result(self, **found: Any) -> Optimization:
        costs = [run.cost for run in self._budget.sent if run.finished]
        notes = [*self.plan.notes, *self._notes]
        if reused := reuse_note([run.started for run in self._budget.reused]):
            notes.append(f"{reused} They are from an earlier search; --fresh or fresh=True starts again.")
        return Optimization(
            start=self.plan.recipe,
            measure=self.plan.measure,
            trials=tuple(self.trials),
            requests=self._budget.requests_sent,
            cost=None if None in costs else sum(filter(None, costs)),
            notes=notes,
            **found,
        )


def _lint_errors(recipe: Recipe) -> int:
    return len([each for each in lint(recipe) if each.level == "error"])


def _test_on_held_out(plan: SearchPlan, best: Recipe, budget: SearchBudget) -> dict[str, Any]:
    """The starting recipe against the best, on inputs that the search never saw.

    Returns the fields of an `Optimization` that the test decides. If `best` is the start, that is sent once.
    """
    recipes = {"before": plan.recipe} if best is plan.recipe else {"before": plan.recipe, "after": best}
    experiment = Experiment(
        name=f"{plan.recipe.name}: before and after optimizing",
        variants=[Variant(name, recipe, plan.schema) for name, recipe in recipes.items()],
        rows=[case.input for case in plan.split.test],
        dataset=plan.dataset,
    )
    id, runs = budget.send_final_test(experiment, plan.connection)
    by_variant = {
        name: [
            runs.get(RunKey(experiment=id, variant=name, row=row, repeat=0))
            for row in range(len(experiment.rows))
        ]
        for name in recipes
    }
    cases = plan.split.test
    if budget.is_spent:
        # Retries took more than was held back. The order is random, so the first inputs are a fair sample,
        # while those that ended after the first gap are the ones that needed no retry.
        cases = cases[: len(list(takewhile(all, zip(*by_variant.values(), strict=True))))]
    report = _report(plan, recipes, cases, by_variant)
    return {"recipe": best, "experiment_id": id} | _judge(report, plan, len(cases), budget)


def _report(
    plan: SearchPlan,
    recipes: Mapping[str, Recipe],
    cases: Sequence[Case],
    runs: Mapping[str, Sequence[Run | None]],
) -> Report:
    variants = [
        VariantReport.of_runs(name, recipe, zip(cases, runs[name], strict=False))
        for name, recipe in recipes.items()
    ]
    return scored_report(variants, scorers=plan.scorers, grading=plan.grading, measure=plan.measure)


def _judge(report: Report, plan: SearchPlan, tested: int, budget: SearchBudget) -> dict[str, Any]:
    before, after = report.variants[0], report.variants[-1]
    why_unscored = budget.error or plan.grading.failure
    if not (shared := report.shared_inputs(after, before)):
        return {"verdict": f"No held-out input could be scored, so nothing is proven. {why_unscored}"}
    old, new = (side.measure(plan.measure, shared) or 0.0 for side in (before, after))
    figures: dict[str, Any] = {"before": old, "after": new, "held_out": len(shared)}
    if after is before:
        return figures
    if new < old:
        verdict = (
            f"The search's best recipe did worse on the held-out inputs ({percent(new)}), so yours is kept."
        )
        return figures | {"recipe": plan.recipe, "after": old, "verdict": verdict}
    comparison = report.comparisons["after"]
    figures["interval"] = comparison.interval
    if unscored := {each.case.key for side in (before, after) for each in side.left_out}:
        verdict = (
            f"Not proven: {len(unscored):,} of the {tested:,} held-out inputs were not scored. "
            f"{why_unscored} Once that is mended, run it again."
        )
        return figures | {"verdict": verdict}
    verdict = comparison.sentence
    if unsent := len(plan.split.test) - tested:
        verdict += f" Retries left no requests for {count(unsent, 'more held-out input')}."
    return figures | {"improved": comparison.interval.low > 0, "verdict": verdict}
