"""What `workbench run` does once its arguments are read: record each run, and print them in order."""

import asyncio
import logging
from collections import Counter
from dataclasses import replace
from datetime import datetime
from typing import Any

from workbench.cli.terminal import (
    MISUSE,
    REJECTED,
    explain,
    explain_problems,
    inert,
    progress_bar,
    result_json,
    tally,
)
from workbench.core.messages import EndpointError, Event
from workbench.core.words import count
from workbench.endpoints.demo import DEMO
from workbench.endpoints.limits import Limits
from workbench.errors import InputError
from workbench.history.store import History
from workbench.running.experiment import Experiment, run_experiment
from workbench.running.records import USABLE, Run, RunKey

_RESUME = "Finished runs are in the history. Add --resume to the same command to send only the rest."


def run_batch(
    experiment: Experiment,
    *,
    resume: bool,
    as_json: bool,
    base_url: str | None,
    limits: Limits,
    now: datetime | None,
) -> int:
    """Returns the exit status."""
    logging.getLogger("workbench").addHandler(logging.NullHandler())  # Fallbacks are explained below.
    history, several = History(), experiment.size > 1
    history.check_writable()
    if resume:
        experiment = replace(experiment, id=_earlier(history, experiment))
    elif any(0 < earlier.finished < experiment.size for earlier in history.experiments(like=experiment)[:1]):
        explain("The same experiment was left unfinished. This starts it anew; --resume would go on with it.")
    stored = history.finished_runs(experiment.id)
    if experiment.variants[0].recipe.model.name == DEMO:
        explain("The demo model plays scripted replies, whatever the prompt and input. Go live with --model.")
    if several:
        fewest, most = (
            bound * (experiment.size - len(stored)) // experiment.size for bound in experiment.request_range
        )
        explain(f"{count(experiment.size - len(stored), 'run')} to send: {fewest:,} to {most:,} requests.")

    with progress_bar(total=experiment.size, initial=len(stored), unit="run") as bar:
        printer = _Printer(experiment, history, stored, bar, as_json=as_json)

        def keep(run: Run) -> None:
            # Saved with its first run, so that a command that could send nothing leaves nothing behind.
            try:
                if several and not printer.fresh:
                    history.save_experiment(experiment)
                history.add(run if several else replace(run, key=None))
            finally:
                printer.add(run)  # It is paid for, even if the disk is full.

        try:
            printer.print_ready()
            options: dict[str, Any] = {"base_url": base_url, "limits": limits, "now": now}
            asyncio.run(run_experiment(experiment, done=stored, on_run=keep, on_event=printer.see, **options))
        except (KeyboardInterrupt, EndpointError):
            bar.close()
            if several and printer.fresh:
                explain(_RESUME)
            raise

    outcomes = printer.outcomes
    if several:
        explain(f"{count(experiment.size, 'run')}: {tally(outcomes.most_common())}.")
        if outcomes["error"]:
            explain(_RESUME)
    return MISUSE if outcomes["error"] else REJECTED if outcomes.keys() - USABLE else 0


def _earlier(history: History, experiment: Experiment) -> str:
    if not (found := history.experiments(like=experiment)):
        raise InputError(
            "There is nothing to resume: the history has no experiment with this recipe, model, inputs "
            "and repeats. Leave out --resume to start one."
        )
    return found[0].id


class _Printer:
    """Runs end in any order, and are printed in that of the inputs, those of an earlier command included."""

    def __init__(
        self, experiment: Experiment, history: History, stored: dict[RunKey, str], bar: Any, *, as_json: bool
    ) -> None:
        self.outcomes = Counter[str]()
        self.fresh = 0
        self._history, self._stored, self._bar, self._as_json = history, dict(stored), bar, as_json
        self._several = experiment.size > 1
        self._unprinted = list(reversed(experiment.keys))
        self._said: set[str] = set()

    def add(self, run: Run) -> None:
        self.fresh += 1
        if run.key and run.outcome != "cancelled":
            self._stored[run.key] = run.id  # Only the id: one slow run may hold back thousands.
            self._bar.set_postfix_str("", refresh=False)
            self._bar.update()
            self.print_ready(run)

    def print_ready(self, latest: Run | None = None) -> None:
        while self._unprinted and self._unprinted[-1] in self._stored:
            key = self._unprinted.pop()
            id = self._stored.pop(key)
            with self._bar.external_write_mode():
                self._print(latest if latest and latest.id == id else self._history.get(id), key)

    def see(self, key: RunKey, event: Event) -> None:
        if event.kind not in ("waiting", "loading"):
            return
        if not self._bar.disable:
            self._bar.set_postfix_str(inert(event.text))
        elif (topic := event.text if event.kind == "waiting" else event.kind) not in self._said:
            self._said.add(topic)
            explain(event.text)

    def _print(self, run: Run, key: RunKey) -> None:
        self.outcomes[run.outcome] += 1
        if self._as_json:
            result_json(_facts(run, key))
        elif self._several:
            result_json(run.value)  # Null where there is none, so that the lines match the inputs.
        elif run.outcome in (*USABLE, "fallback"):
            result_json(run.value, indent=2)
        if not self._several:
            _explain_run(run)
        elif run.outcome not in USABLE:
            why = run.error or run.note or run.attempts[-1].trace.summary
            explain(f"Input {key.row + 1}, repeat {key.repeat + 1}: {run.outcome}. {why}")


def _facts(run: Run, key: RunKey) -> dict[str, Any]:
    last = run.attempts[-1].trace.problems if run.attempts else ()
    names = ("outcome", "value", "requests", "tokens", "cost", "seconds", "model", "scripted", "id", "input")
    return {name: getattr(run, name) for name in (*names, "route", "summary", "error", "note")} | {
        "row": key.row,
        "repeat": key.repeat,
        "replies": [attempt.reply.text for attempt in run.attempts],
        "problems": [{"cause": each.cause, "path": each.path, "message": each.message} for each in last],
    }


def _explain_run(run: Run) -> None:
    for number, attempt in enumerate(run.attempts, 1):
        explain(f"Attempt {number}: {attempt.trace.summary if attempt.trace.ok else 'Rejected.'}")
        explain_problems(attempt.trace.problems)
    notes = dict.fromkeys(note for exchange in run.exchanges for note in exchange.reply.notes)
    for line in (*notes, run.note, run.error and f"Error: {run.error}", run.summary):
        if line:
            explain(line)
    if run.outcome == "error":
        return
    spent = [count(run.requests, "request"), f"{run.seconds:.1f} s"]
    spent += [count(run.tokens, "token")] if run.tokens else []
    spent += [f"${run.cost:.4f}"] if run.cost else []
    mark = " The value is the recipe's fallback, not the model's answer." if run.outcome == "fallback" else ""
    explain(f"Outcome: {run.outcome} ({', '.join(spent)}).{mark}")
