"""Send a dataset's inputs as an experiment, keeping every run in the history."""

import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from typing import Any, Protocol, runtime_checkable

from workbench.core.values import dump
from workbench.core.words import count
from workbench.errors import InputError
from workbench.evaluation.dataset import Case
from workbench.evaluation.results import LeftOut, Result
from workbench.evaluation.variant import VariantReport
from workbench.history.labels import score_value
from workbench.history.store import History
from workbench.pipeline.pipeline import Pipeline
from workbench.recipes.input_key import InputReader
from workbench.recipes.promise import is_being_calibrated
from workbench.running.connection import Connection, model_names
from workbench.running.experiment import Experiment
from workbench.running.records import USABLE, Run
from workbench.running.send import SendMode, prepare
from workbench.scoring.score import Scorer, ScorerFunction
from workbench.scoring.verdicts import power_note


class AlreadyFinished(InputError):
    """The evaluation that was to be resumed lacks no run."""


@runtime_checkable
class RunCounter(Protocol):
    """A `progress` function that is also told of each run that ends. Raising there stops the sending."""

    def count_run(self) -> None: ...


def send(
    experiment: Experiment,
    cases: Sequence[Case],
    history: History,
    connection: Connection,
    *,
    mode: SendMode,
    now: datetime | None,
    say: Callable[[str], object],
    show_bar: bool,
) -> list[VariantReport]:
    sending = prepare(experiment, connection, history, mode=mode, now=now)
    if mode == "resume" and not (sending.to_send or sending.has_new_rows):
        raise AlreadyFinished("There is nothing to resume: that evaluation was finished. Leave out --resume.")
    if sending.continues_elsewhere:
        raise InputError(
            "That evaluation was started at another address. Give the same base URL, or leave out --resume."
        )
    for warning in sending.warnings:
        say(warning)
    if sending.to_reuse:
        say(f"Reusing {sending.to_reuse:,} of {count(experiment.size, 'run')} from the history.")
    if sending.to_send and model_names(experiment.recipes):
        say(sending.estimate)
        if not is_being_calibrated(experiment.recipes[0]):
            labelled = len({case.key for case in cases if case.expected is not None})
            say(power_note(labelled, experiment.repeats, max(len(experiment.variants), 2)))

    results: dict[str, list[Result]] = {variant.name: [] for variant in experiment.variants}
    left_out: dict[str, list[LeftOut]] = {variant.name: [] for variant in experiment.variants}
    class_pipelines = {each.name: Pipeline(each.schema) for each in experiment.variants if each.schema}

    def on_run(run: Run) -> None:
        """Only a run's result is kept, since its prompts and traces may be large."""
        assert run.key
        name, case = run.key.variant, cases[run.key.row]
        if run.parsed is None and run.outcome in USABLE and name in class_pipelines:
            # A resumed run comes from the history, which keeps no instance of the class.
            run = replace(run, parsed=class_pipelines[name].repair(dump(run.value)).parsed)
        if run.finished:
            results[name].append(Result.of_run(case, run))
        else:
            left_out[name].append(LeftOut.of_run(case, run))
        bar.update()
        if isinstance(say, RunCounter):
            say.count_run()

    with _progress_bar(experiment.size, show_bar) as bar:
        sent = sending.send(on_run, keep_runs=False)
    for key in sent.unsent:
        left_out[key.variant].append(LeftOut(cases[key.row], f"It was not sent. {sent.error}"))
    return [
        VariantReport(
            name=variant.name,
            recipe=variant.recipe,
            results=results[variant.name],
            left_out=left_out[variant.name],
            unchecked=variant.unchecked,
        )
        for variant in experiment.variants
    ]


def _progress_bar(total: int, is_wanted: bool) -> Any:
    """Shown in a terminal or a notebook, but not in a CI log."""
    from tqdm import tqdm

    is_watched = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
    return tqdm(
        total=total, unit="run", disable=not (is_wanted and is_watched), leave=False, dynamic_ncols=True
    )


def wrong_last_time(
    experiment: Experiment,
    cases: Sequence[Case],
    functions: Mapping[str, ScorerFunction] | None,
    history: History,
) -> list[Case]:
    """The inputs that any variant did not get right when it last ran them, by today's right answers.

    A recipe's earlier runs are those under its name. A recipe that has none takes those of any name.
    """
    reader = InputReader(experiment.recipes)
    labelled = [case for case in cases if case.expected is not None]
    wrong, was_run = set(), False
    for variant in experiment.variants:
        scorer = Scorer(variant.recipe.scoring, functions, schema=variant.recipe.json_schema)
        last = _last_runs(history, reader, variant.recipe.name)
        if last.keys().isdisjoint(case.key for case in labelled):
            last = _last_runs(history, reader, None)
        for case in labelled:
            for outcome, value in last.get(case.key, ()):
                was_run = True
                if not score_value(scorer, outcome, value, case.expected).right:
                    wrong.add(case.key)
    if not was_run:
        raise InputError(
            "The history has no run of these inputs, so none was wrong last time. Evaluate them all first."
        )
    return [case for case in cases if case.key in wrong]


def _last_runs(history: History, reader: InputReader, name: str | None) -> dict[str, list[tuple[str, Any]]]:
    """By `input_key`: the outcomes and values in the newest experiment that ran that input."""
    columns = history.run_rows(values=True, recipe=name)
    keys = {input_id: reader.key(row) for input_id, row in history.inputs(recipe=name).items()}
    newest: dict[str, str] = {}
    found: dict[str, list[tuple[str, Any]]] = {}
    runs = zip(*(columns[column] for column in ("experiment", "input_id", "outcome", "value")), strict=True)
    for experiment, input_id, outcome, value in reversed(list(runs)):
        if experiment and newest.setdefault(keys[input_id], experiment) == experiment:
            found.setdefault(keys[input_id], []).append((outcome, value))
    return found
