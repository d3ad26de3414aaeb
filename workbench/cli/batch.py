"""Send the runs of `workbench run`, and print them in input order or write them to a table."""

import logging
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from threading import Thread
from time import monotonic
from typing import Any, NamedTuple

from workbench.cli.arguments import file_or_stdin
from workbench.cli.terminal import (
    MISUSE,
    REJECTED,
    escape_controls,
    explain,
    problem_lines,
    progress_bar,
    result,
    tally,
    warn,
)
from workbench.core.messages import EndpointError, Event
from workbench.core.values import dump
from workbench.core.words import count
from workbench.endpoints.demo import DEMO, RECORDED_NOTE, plays_recording
from workbench.errors import WorkbenchError
from workbench.files.rows import read_rows
from workbench.history.store import History
from workbench.recipes.recipe import Recipe
from workbench.reviewing.decision import veto_notes
from workbench.running.connection import Connection
from workbench.running.events import PartEvent
from workbench.running.experiment import Experiment
from workbench.running.records import USABLE, Run, RunKey
from workbench.running.send import prepare
from workbench.running.storing import UnsavedRunsError
from workbench.serving.many import review_as_data, run_many, why_unusable
from workbench.serving.table_job import Progress

_SECONDS_BETWEEN_LINES = 10  # Of progress, where there is no terminal for a bar.
_RESUME = "Finished runs are in the history. Add --resume to the same command to send only the rest."


def run_batch(
    experiment: Experiment, connection: Connection, *, resume: bool, as_json: bool, now: datetime | None
) -> int:
    """Returns the exit status."""
    # The command reports fallbacks itself, so the logger's warnings would only repeat it.
    logging.getLogger("workbench").addHandler(logging.NullHandler())
    history, several = History(), experiment.size > 1
    sending = prepare(
        experiment,
        connection,
        history,
        mode="resume" if resume else "fresh",
        store_as="experiment" if several else "single runs",
        now=now,
    )
    if not resume:
        _mention_earlier(experiment, history)
    mention_demo(experiment.recipes)
    if several:
        explain(sending.estimate)
    for warning in filter(None, [*sending.warnings, experiment.duplicates_note]):
        warn(warning)

    with progress_bar(total=experiment.size, unit="run") as bar:
        printer = _Printer(sending.experiment, bar, as_json=as_json)
        try:
            if error := sending.send(printer.on_run, printer.on_event, keep_runs=False).error:
                raise error
        except UnsavedRunsError:
            printer.print_ready(past_gaps=True)
            raise
        except (KeyboardInterrupt, EndpointError):
            bar.close()
            if several and printer.has_runs:
                explain(_RESUME)
            raise

    outcomes = printer.outcomes
    if several:
        explain(f"{count(experiment.size, 'run')}: {tally(outcomes.most_common())}.")
        if outcomes["error"]:
            explain(_RESUME)
    _mention_review(printer.for_review, outcomes.total())
    return _status(outcomes)


def run_to_file(source: str, table: str, out: str, *, model: str | None, **options: Any) -> int:
    """`options` are those of `run_many`. Returns the exit status."""
    logging.getLogger("workbench").addHandler(logging.NullHandler())
    recipe = Recipe.load(source)
    if model in (None, DEMO) and not options["base_url"]:
        mention_demo([Connection(model=model).apply(recipe)])
    latest, last_line = Progress(), monotonic()

    def show(progress: Progress) -> None:
        nonlocal latest, last_line
        latest = progress
        if not bar.disable:
            bar.set_postfix_str(_summary(progress), refresh=False)
            bar.update()
        elif monotonic() - last_line > _SECONDS_BETWEEN_LINES:
            last_line = monotonic()
            explain(f"{count(progress.rows, 'row')} so far: {_summary(progress)}.")

    def note(text: object) -> None:
        with bar.external_write_mode():
            explain(str(text))

    with progress_bar(unit=" rows") as bar:
        if not bar.disable and Path(table).is_file():
            Thread(target=_set_total, args=(bar, table, options["encoding"]), daemon=True).start()
        try:
            run_many(
                recipe, file_or_stdin(table), out=out, model=model, progress=show, on_note=note, **options
            )
        except (KeyboardInterrupt, WorkbenchError):
            bar.close()
            if latest.requests:
                explain(f"{count(latest.rows, 'row')} so far: {_summary(latest)}.")
                explain(f"{out} was not written. Finished rows are kept: the same command sends the rest.")
            raise
    explain(f"Wrote {count(latest.rows, 'row')} to {out}: {_summary(latest)}.")
    if latest.outcomes["error"]:
        explain("The error column says what went wrong. The same command sends only the `error` rows again.")
    _mention_review(latest.for_review, latest.rows)
    return _status(latest.outcomes)


def _mention_review(vetoes: Counter[str], runs: int) -> None:
    if vetoes:
        explain(f"For review: {vetoes.total():,} of {count(runs, 'answer')}.")
    for note in veto_notes(vetoes):
        warn(note)


def _set_total(bar: Any, table: str, encoding: str | None) -> None:
    """Counting a long table would delay the first request, so the bar gets its end later."""
    with suppress(WorkbenchError, OSError):
        bar.total = sum(1 for _ in read_rows(table, (), encoding=encoding, on_note=lambda note: None))


def _summary(progress: Progress) -> str:
    cost = f", ${progress.cost:,.4f}" if progress.cost else ""
    return f"{tally(progress.outcomes.most_common())}; {count(progress.requests, 'request')}{cost}"


def _status(outcomes: Counter[str]) -> int:
    return MISUSE if outcomes["error"] else REJECTED if outcomes.keys() - USABLE else 0


def mention_demo(recipes: Sequence[Recipe]) -> None:
    if any(plays_recording(recipe.model.name, recipe.name) for recipe in recipes):
        explain(f"{RECORDED_NOTE} Choose a real model with --model.")
    elif any(recipe.model.name == DEMO for recipe in recipes):
        explain("The demo model plays scripted replies, whatever the prompt. Choose a real one with --model.")


def _mention_earlier(experiment: Experiment, history: History) -> None:
    earlier = history.latest_like(experiment)
    if earlier and history.is_running(earlier):
        explain("The same experiment is running in another command or app. Starting a second one.")
    elif earlier and 0 < len(history.finished_runs(earlier)) < experiment.size:
        explain("The same experiment was left unfinished. Starting a new one; --resume would continue it.")


class _Printer:
    """Prints runs in input order, whatever order they end in. A resumed command prints stored runs too."""

    def __init__(self, experiment: Experiment, bar: Any, *, as_json: bool) -> None:
        self.outcomes = Counter[str]()
        self.for_review = Counter[str]()
        self.has_runs = False
        self._bar, self._as_json = bar, as_json
        self._several = experiment.size > 1
        self._unprinted = list(reversed(experiment.keys))
        # Runs that wait for an earlier one. They cannot be read back later: storing may have failed.
        self._waiting: dict[RunKey, _Printout] = {}
        self._reported: set[str] = set()

    def on_run(self, run: Run) -> None:
        self.has_runs = True
        if run.key and run.outcome != "cancelled":
            self._waiting[run.key] = self._output(run, run.key)
            if run.recipe.review and run.needs_review:
                self.for_review[run.decision.veto] += 1
            self._bar.set_postfix_str("", refresh=False)
            self._bar.update()
            self.print_ready()

    def print_ready(self, *, past_gaps: bool = False) -> None:
        """With `past_gaps`, runs that were never sent do not hold back the new runs after them."""
        while self._unprinted:
            if (key := self._unprinted[-1]) in self._waiting:
                output = self._waiting.pop(key)
            elif past_gaps and self._waiting:
                output = _Printout("unsent", None if self._as_json else "null", [])
            else:
                return
            self._unprinted.pop()
            self.outcomes[output.outcome] += 1
            with self._bar.external_write_mode():
                if output.result is not None:
                    result(output.result)
                for line in output.explanation:
                    explain(line)

    def on_event(self, key: RunKey, event: Event) -> None:
        if isinstance(event, PartEvent) and isinstance(event.event, Event):
            event = event.event
        if event.kind not in ("waiting", "loading"):
            return
        if not self._bar.disable:
            self._bar.set_postfix_str(escape_controls(event.text))
        elif (topic := event.text if event.kind == "waiting" else event.kind) not in self._reported:
            self._reported.add(topic)
            explain(event.text)

    def _output(self, run: Run, key: RunKey) -> "_Printout":
        text: str | None
        if self._as_json:
            text = dump(_json_line(run, key))
        elif self._several:
            text = dump(run.value)  # Null if there is none, so that the lines match the inputs.
        else:
            text = dump(run.value, indent=2) if run.outcome in (*USABLE, "fallback") else None
        if not self._several:
            return _Printout(run.outcome, text, _explanation(run))
        if run.outcome in USABLE:
            return _Printout(run.outcome, text, [f"Input {key.row + 1}: {run.note}"] if run.note else [])
        why = why_unusable(run)
        return _Printout(
            run.outcome, text, [f"Input {key.row + 1}, repeat {key.repeat + 1}: {run.outcome}. {why}"]
        )


class _Printout(NamedTuple):
    outcome: str
    result: str | None
    explanation: list[str]


def _json_line(run: Run, key: RunKey) -> dict[str, Any]:
    last = run.attempts[-1].trace.problems if run.attempts else ()
    names = ("outcome", "value", "requests", "tokens", "cost", "seconds", "model", "scripted", "id", "input")
    return {
        **{name: getattr(run, name) for name in (*names, "route", "summary", "error", "note")},
        **(review_as_data(run) if run.recipe.review else {}),
        "row": key.row,
        "repeat": key.repeat,
        "replies": [attempt.reply.text for attempt in run.attempts],
        "problems": [{"cause": each.cause, "path": each.path, "message": each.message} for each in last],
    }


def _explanation(run: Run) -> list[str]:
    lines = [f"{part.input['part']}: {part.outcome}." for part in run.parts]
    for number, attempt in enumerate(run.attempts, 1):
        title = "Merged value" if run.is_merged else f"Attempt {number}"
        lines.append(f"{title}: {attempt.trace.summary if attempt.trace.ok else 'Rejected.'}")
        lines += problem_lines(attempt.trace.problems)
    notes = dict.fromkeys(note for exchange in run.exchanges for note in exchange.reply.notes)
    lines += filter(None, (*notes, run.note, run.error and f"Error: {run.error}", run.summary))
    if run.outcome == "error":
        return lines
    for doubt in run.doubts if run.recipe.review and run.needs_review else ():
        lines.append(f"Review {doubt.path}: {' '.join(doubt.reasons)}")
    spent = [count(run.requests, "request"), f"{run.seconds:.1f} s"]
    spent += [count(run.tokens, "token")] if run.tokens else []
    spent += [f"${run.cost:.4f}"] if run.cost else []
    mark = " The value is the recipe's fallback, not the model's answer." if run.outcome == "fallback" else ""
    return [*lines, f"Outcome: {run.outcome} ({', '.join(spent)}).{mark}"]
