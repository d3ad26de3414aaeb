"""The search: each change challenges the best recipe so far, and the winner is tested on held-out inputs."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from math import ceil
from typing import Any

from workbench.core.messages import EndpointError
from workbench.core.values import Json
from workbench.core.words import count
from workbench.errors import WorkbenchError
from workbench.evaluation.dataset import Case
from workbench.evaluation.grading import Grading
from workbench.history.store import History
from workbench.optimization.free_changes import Edit, edits_from_labels, with_all_keywords, with_free_changes
from workbench.optimization.request_changes import proposals
from workbench.optimization.result import Optimization
from workbench.optimization.sender import Sender, Stopped
from workbench.optimization.split import Split
from workbench.optimization.trial import Candidate, Status, Trial, lead
from workbench.recipes.lint import lint, require_sendable
from workbench.recipes.recipe import Recipe
from workbench.recipes.versions import digest
from workbench.running.connection import Connection
from workbench.running.experiment import Experiment, Variant
from workbench.running.records import USABLE, Run
from workbench.scoring.results import Score
from workbench.scoring.score import Scorer
from workbench.scoring.totals import Totals
from workbench.scoring.verdicts import compare_totals, measure_title

_FIRST_INPUTS = 12  # A candidate gets this many inputs, then twice as many, until it has had them all.
_ALIKE = 0.01  # Scores this close count as alike, and the candidate with fewer tokens wins.
_FEWER_TOKENS = 0.95
_CLEAR_LEAD = 3.5  # In standard errors. A candidate so far ahead wins without the remaining inputs.
_TEACHER_SHARE = 0.5  # Of the requests that the final test leaves.


@dataclass(frozen=True, slots=True, kw_only=True)
class Job:
    """Everything that a search needs, already checked."""

    recipe: Recipe
    split: Split
    budget: int
    measure: str
    connection: Connection
    teacher: Connection | None
    grading: Grading
    scorer: Scorer
    schema: Any = None  # A Python class that validates the replies.
    dataset: str | None = None
    notes: Sequence[str] = ()


class Search:
    """`trials`, `used`, `doing` and `stop` may be used from another thread while `run` works."""

    def __init__(
        self,
        job: Job,
        history: History,
        say: Callable[[str], object],
        *,
        sender: Callable[..., Sender] = Sender,
    ) -> None:
        """A simulation passes another `sender`."""
        self.job, self._say = job, say
        self.trials: list[Trial] = []
        self.doing = "Running the recipe as it is."
        self._notes: list[str] = []
        self._should_stop = False
        self._sender = sender(job.connection, history, job.budget, schema=job.schema, on_run=self._check_stop)
        self._runs: dict[tuple[str, int], Run | None] = {}  # By the recipe's digest and the row's number.
        self._tuned_on: dict[tuple[str, str, int], Candidate] = {}
        self._best = self._candidate("the recipe as it is", job.recipe)

    @property
    def used(self) -> int:
        """How much of the budget is used, counting runs that were reused."""
        return self._sender.used

    def stop(self) -> None:
        self._should_stop = True

    def run(self) -> Optimization:
        try:
            self._start()
            self._try_request_changes()
            if self.job.teacher:
                self._try_teacher(self.job.teacher)
            self._choose_rules_again()
            return self._final_test()
        except (Stopped, KeyboardInterrupt):
            verdict = (
                "The search was stopped. This is its best recipe so far, not yet tested on held-out inputs. "
                "Start it again with the same settings to resume: finished runs are not sent twice."
            )
            return self._result(self._best.recipe, verdict=verdict, stopped=True)

    def _check_stop(self) -> None:
        if self._should_stop:
            raise Stopped

    def _candidate(self, name: str, recipe: Recipe) -> Candidate:
        return Candidate(
            name=name, sent=recipe, recipe=recipe, score_value=self._score, schema=self.job.schema
        )

    def _score(self, value: Json, has_value: bool, case: Case) -> Score:
        grading = self.job.grading
        score = partial(
            self.job.scorer.score, value, case.expected, has_value=has_value, grader=grading.look_up
        )
        first = score()
        if not grading.missing:
            return first
        grading.ask_missing(self._sender.budget)
        grading.missing.clear()
        return score()

    @property
    def _left(self) -> int:
        """The runs that the search can still afford, after what the final test needs."""
        runs = (self.job.budget - self.used) / self._sender.requests_per_run
        # Retries vary from one input to the next, so the test keeps a margin where they have been seen.
        margin = 1.25 if self._sender.requests_per_run > 1 else 1
        return int(runs - ceil(2 * len(self.job.split.test) * margin))

    def _on(self, candidate: Candidate, cases: Sequence[Case]) -> Candidate | None:
        """The candidate with its replies to these rows. None if the budget does not allow sending them."""
        key = digest(candidate.sent)
        if unsent := [case for case in cases if (key, case.number) not in self._runs]:
            self._check_stop()
            if len(unsent) > self._left:
                return None
            runs = self._sender.send(candidate.sent, [case.input for case in unsent])
            self._runs |= {(key, case.number): run for case, run in zip(unsent, runs, strict=True)}
        return replace(
            candidate, replies=[(case, run) for case in cases if (run := self._runs[key, case.number])]
        )

    @cached_property
    def _edits_from_labels(self) -> list[Edit]:
        return edits_from_labels(self.job.recipe, self.job.split)

    def _tuned(self, candidate: Candidate, inputs: int) -> Candidate | None:
        """Kept, because the best recipe meets every challenger on the same inputs."""
        split, key = self.job.split, (candidate.name, digest(candidate.sent), inputs)
        if key not in self._tuned_on and (tried := self._on(candidate, split.tuning[:inputs])):
            self._tuned_on[key] = with_free_changes(tried, self._edits_from_labels, self.job.measure)
        return self._tuned_on.get(key)

    def _record(self, candidate: Candidate, status: Status) -> None:
        self.trials.append(trial := candidate.as_trial(self.job.measure, status))
        figures = (
            f"{measure_title(self.job.measure)} {trial.score or 0:.0%} on {count(trial.inputs, 'input')}, "
            f"{trial.tokens or 0:,.0f} tokens a run"
        )
        outcome = self._sender.error if status == "failed" else figures
        self._say(f"[{self.used:,}/{self.job.budget:,}] {trial.name}: {outcome} ({status})")

    def _start(self) -> None:
        """First what costs nothing beyond the starting recipe's own replies."""
        first = min(_FIRST_INPUTS, len(self.job.split.tuning), self._left)
        start = self._on(self._best, self.job.split.tuning[:first])
        if start is None or not start.replies:
            raise EndpointError(
                f"The search cannot start, because no request succeeded. {self._sender.error}"
            )
        self._record(start, "start")
        self._best = self._tuned(start, first) or start
        if self._best.recipe is not start.recipe:
            self._record(replace(self._best, name="rules and optional repairs"), "kept")

    def _try_request_changes(self) -> None:
        reserved = self._left * _TEACHER_SHARE if self.job.teacher else 0
        tried = {digest(self._best.sent)}
        for name, edits in proposals(self.job.recipe, self.job.split, self.job.schema):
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
        errors = [sum(each.level == "error" for each in lint(side)) for side in (self.job.recipe, recipe)]
        return recipe if errors[1] <= errors[0] else None

    def _challenge(self, challenger: Candidate) -> None:
        """Run the challenger and the best on more and more inputs, until one of them is clearly behind."""
        self.doing = f"Trying: {challenger.name}."
        total, inputs = len(self.job.split.tuning), _FIRST_INPUTS
        status: Status | None = None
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

    def _verdict(self, challenger: Candidate, *, is_last: bool) -> Status | None:
        """None while more inputs are needed to tell."""
        if len(challenger.replies) < max(0.9 * len(self._best.replies), 1):
            return "failed"  # The endpoint refuses it, such as a mode it lacks or a prompt that is too long.
        gap, error = lead(challenger, self._best, self.job.measure)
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
        split, best = self.job.split, self._best
        compared_on = split.tuning[: 2 * _FIRST_INPUTS]
        reserved = 2 * (len(split.tuning) - len(compared_on))  # For the challenge that follows.

        def run_on(recipe: Recipe, cases: Sequence[Case]) -> Candidate | None:
            tried = self._on(self._candidate("", recipe), cases)
            return tried and tried.with_recipe(
                recipe.edit({"rules": list(best.recipe.rules), "repair": best.recipe.repair})
            )

        teacher = Teacher(self._sender, connection)
        recipe = rewritten(
            best,
            examples=split.examples,
            tuning=compared_on,
            measure=self.job.measure,
            run_on=run_on,
            ask=lambda prompt: teacher.ask(prompt) if self._left > 0 else "",
            can_go_on=lambda: self._left > reserved + _FIRST_INPUTS and not self._should_stop,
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
        key, tuning = digest(self._best.sent), self.job.split.tuning
        answered = sum((key, case.number) in self._runs for case in tuning)
        best = self._tuned(self._best, answered) or self._best
        self._best = best.with_recipe(with_all_keywords(best.recipe, self.job.recipe, self.job.split))

    def _final_test(self) -> Optimization:
        self._check_stop()
        job, test = self.job, self.job.split.test
        recipes = {"before": job.recipe, "after": self._best.recipe}
        if is_unchanged := digest(job.recipe) == digest(self._best.recipe):
            del recipes["after"]
        self.doing = f"Testing on {count(len(test), 'held-out input')}."
        self._say(self.doing)
        experiment = Experiment(
            name=f"{job.recipe.name}: before and after optimizing",
            variants=[Variant(name, recipe, job.schema) for name, recipe in recipes.items()],
            rows=[case.input for case in test],
            dataset=job.dataset,
        )
        runs = self._sender.send_experiment(experiment, self._sender.connection, is_listed=True)
        pairs = [
            (case, old, new)
            for case, old, new in zip(test, runs["before"], runs.get("after", runs["before"]), strict=True)
            if old and new
        ]
        before, after = (
            {
                case.number: Totals.of([self._score(sides[side].value, sides[side].outcome in USABLE, case)])
                for case, *sides in pairs
            }
            for side in (0, 1)
        )
        comparison = compare_totals(after, before, job.measure, ("after", "before"))
        if not comparison.inputs:
            verdict = f"No held-out input could be scored, so nothing is proven. {self._sender.error or ''}"
            return self._result(self._best.recipe, verdict=verdict.strip())
        scored = [number for number in before if before[number].runs and after[number].runs]
        old, new = (
            sum(map(side.__getitem__, scored), Totals()).measure(job.measure) for side in (before, after)
        )
        left_out = len(test) - comparison.inputs
        improved = comparison.interval.low > 0 and not left_out
        recipe, verdict = self._best.recipe, comparison.sentence
        if is_unchanged:
            verdict = self._why_unchanged()
        elif new < old:
            verdict = (
                f"The search's best recipe did worse on the held-out inputs ({new:.1%}), so yours is kept."
            )
            recipe, new = job.recipe, old
        elif left_out:
            remedy = (
                "Retries used up the budget. Allow more requests, or fewer attempts for each input."
                if self.used >= job.budget
                else f"{self._sender.error or job.grading.failure} Run it again to send only those."
            )
            verdict = (
                f"Not proven: {left_out:,} of the {len(test):,} held-out inputs were not scored. {remedy}"
            )
        return self._result(
            recipe,
            verdict=verdict,
            improved=improved,
            before=old,
            after=new,
            interval=comparison.interval if recipe is not job.recipe else None,
            held_out=comparison.inputs,
            experiment_id=experiment.id,
        )

    def _why_unchanged(self) -> str:
        statuses = {trial.status for trial in self.trials}
        if statuses & {"dropped", "not better"}:
            return "No change did better than the recipe as it is."
        if "failed" in statuses:
            return f"No other prompt could be compared, because its requests failed. {self._sender.error}"
        return "The budget ended before any other prompt was compared. Allow more requests."

    def _result(self, recipe: Recipe, **found: Any) -> Optimization:
        costs = [run.cost for run in self._sender.runs if run.reused_from is None and run.finished]
        reused = sum(run.reused_from is not None for run in self._sender.runs)
        return Optimization(
            recipe=recipe,
            start=self.job.recipe,
            measure=self.job.measure,
            trials=tuple(self.trials),
            requests=self._sender.sent,
            cost=None if None in costs else sum(filter(None, costs)),
            notes=[
                *self.job.notes,
                *self._notes,
                *([f"Reused {count(reused, 'run')} from the history."] if reused else []),
            ],
            **found,
        )
