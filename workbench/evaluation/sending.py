"""Send a dataset's inputs as an experiment, keeping every run in the history."""

import sys
from collections.abc import Callable, Mapping, Sequence
from datetime import datetime
from typing import Any

from workbench.core.words import count
from workbench.errors import InputError
from workbench.evaluation.dataset import Case, input_key
from workbench.evaluation.report import Collected, LeftOut, Result
from workbench.evaluation.scores import score_value
from workbench.history.store import History
from workbench.running.connection import Connection, model_names
from workbench.running.experiment import Experiment
from workbench.running.records import Run, RunKey
from workbench.running.send import SendMode, prepare
from workbench.scoring.score import Scorer, ScorerFunction
from workbench.scoring.verdicts import power_note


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
) -> list[Collected]:
    sending = prepare(experiment, connection, history, mode=mode, now=now)
    if mode == "resume" and not sending.to_send:
        raise InputError("There is nothing to resume: that evaluation was finished. Leave out --resume.")
    for warning in filter(None, [*sending.warnings, experiment.duplicates_note]):
        say(warning)
    if sending.to_reuse:
        say(f"Reusing {sending.to_reuse:,} of {count(experiment.size, 'run')} from the history.")
    if sending.to_send and model_names(experiment.recipes):
        say(sending.estimate)
        labelled = len({case.key for case in cases if case.expected is not None})
        say(power_note(labelled, experiment.repeats, max(len(experiment.variants), 2)))

    found = {
        each.name: Collected(each.name, each.recipe, unchecked=set(each.unchecked))
        for each in experiment.variants
    }

    def on_run(run: Run) -> None:
        if run.key:
            _add(found[run.key.variant], run, run.key, cases[run.key.row])
            bar.update()

    with _progress_bar(experiment.size, show_bar) as bar:
        sent = sending.send(on_run, keep_runs=False)
    for key in sent.unsent:
        found[key.variant].left_out.append(LeftOut(cases[key.row], f"It was not sent. {sent.error}"))
    return list(found.values())


def _add(variant: Collected, run: Run, key: RunKey, case: Case) -> None:
    if not run.finished:
        variant.left_out.append(LeftOut(case, run.error or "The run was cancelled."))
        return
    variant.results.append(
        Result(
            case,
            run.outcome,
            run.value,
            repeat=key.repeat,
            run_id=run.id,
            reused=run.reused_from is not None,
            scripted=run.scripted,
            tokens=run.tokens,
            cost=run.cost,
        )
    )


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
    # The experiment's rows are in the form that the history stores, with each attached file as its digest.
    rows = zip(experiment.rows, cases, strict=True)
    labelled = [(input_key(row), case) for row, case in rows if case.expected is not None]
    wrong, was_run = set(), False
    for variant in experiment.variants:
        scorer = Scorer(variant.recipe.scoring, functions)
        last = _last_runs(history, variant.recipe.name)
        if last.keys().isdisjoint(key for key, _ in labelled):
            last = _last_runs(history, None)
        for key, case in labelled:
            for outcome, value in last.get(key, ()):
                was_run = True
                if not score_value(scorer, outcome, value, case.expected).right:
                    wrong.add(case.number)
    if not was_run:
        raise InputError(
            "The history has no run of these inputs, so none was wrong last time. Evaluate them all first."
        )
    return [case for case in cases if case.number in wrong]


def _last_runs(history: History, name: str | None) -> dict[str, list[tuple[str, Any]]]:
    """By `input_key`: the outcomes and values in the newest experiment that ran that input."""
    columns = history.run_rows(values=True, **({"recipe": name} if name else {}))  # type: ignore[arg-type]
    keys = {id: list(map(input_key, history.experiment(id).rows)) for id in set(columns["experiment"]) if id}
    newest: dict[str, str] = {}
    found: dict[str, list[tuple[str, Any]]] = {}
    runs = zip(*(columns[column] for column in ("experiment", "row", "outcome", "value")), strict=True)
    for experiment, row, outcome, value in reversed(list(runs)):
        if experiment and newest.setdefault(key := keys[experiment][row], experiment) == experiment:
            found.setdefault(key, []).append((outcome, value))
    return found
