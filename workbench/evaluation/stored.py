"""Stored runs as variants. To open quickly, a run's body is read only for an invalid reply."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any, TypeAlias

from workbench.core.words import fold
from workbench.endpoints.demo import is_demo
from workbench.errors import HistoryError, InputError
from workbench.evaluation.dataset import Case, read_id
from workbench.evaluation.results import InvalidReply, LeftOut, Result
from workbench.evaluation.scoring import garbage_collector_paused
from workbench.evaluation.variant import VariantReport
from workbench.history.labels import Labels
from workbench.history.store import Filters, History
from workbench.recipes.input_key import InputReader
from workbench.recipes.recipe import Recipe
from workbench.recipes.versions import digest, distinct_name
from workbench.running.experiment import Variant
from workbench.running.records import USABLE

StoredRun: TypeAlias = Mapping[str, Any]  # A row of `Labels.answered_rows`.

_MAX_ERRORS_READ = 20  # The reason for an error is in the run's body. Notes name only the first few.


class NoRuns(InputError):
    """No stored run that could be scored matches the filters."""


def variants_in(
    history: History, labels: Any, filters: Filters, *, as_parsed: bool = True
) -> tuple[list[VariantReport], list[str]]:
    """Each state of a recipe that was run, yet to be scored, and why any labels could not be read.

    Without `as_parsed`, invalid replies are not read, which is quicker.
    """
    has_dataset = not isinstance(labels, Labels | None)
    if not isinstance(labels, Labels):
        labels = Labels(history, dataset=labels)
    runs = stored_runs(history, labels, filters)
    if not runs:
        raise NoRuns(f"No run in {history.path} matches. Loosen the filters, or send some runs first.")
    if has_dataset and not any(run["answer_key"].is_in_given_dataset(run["input"]) for run in runs):
        raise InputError(
            "`labels` has no right answer for any of these runs. It needs the columns that the prompt reads, "
            "with the same inputs, and the answers under `expected` or `expected.FIELD`."
        )
    named: dict[str, Recipe] = {}
    runs_by_name = {}
    for (name, _), own in runs_by_variant(history, runs).items():
        recipe = labels.scored_by(own[0]["answer_key"].recipe)
        name = distinct_name(name, recipe, named)
        named[name], runs_by_name[name] = recipe, own
    unreadable = [key.error for key in dict.fromkeys(run["answer_key"] for run in runs) if key.error]
    return stored_variants(history, named, runs_by_name, as_parsed=as_parsed), unreadable


@garbage_collector_paused()
def stored_runs(history: History, labels: Labels, filters: Filters) -> list[StoredRun]:
    """Oldest first. A call through the proxy that asked for no structured output has nothing to score."""
    columns = labels.answered_rows(history, {"replaced": False, **filters})
    runs = [dict(zip(columns, cells, strict=True)) for cells in zip(*columns.values(), strict=True)]
    return [run for run in runs if run["outcome"] != "unchecked"]


def runs_by_variant(history: History, runs: Sequence[StoredRun]) -> dict[tuple[str, str], list[StoredRun]]:
    """By the variant's name and its recipe's digest, in the order in which they were first run.

    One recipe under several names is one variant, with its first name, unless an experiment compared them.
    The variants of one experiment start in any order, so they stay as it lists them.
    """
    found: dict[tuple[str, str], list[StoredRun]] = {}
    digests: dict[int, str] = {}  # Two releases may store one recipe as two snapshots.
    first_names: dict[str, str] = {}
    names_in_experiment: dict[tuple[str, str | None], set[str]] = {}
    for run in runs:
        if run["snapshot"] not in digests:
            digests[run["snapshot"]] = digest(run["answer_key"].recipe)
        state = digests[run["snapshot"]]
        first_names.setdefault(state, _name_of(run))
        names_in_experiment.setdefault((state, run["experiment"]), set()).add(_name_of(run))
    compared = {state for (state, _), names in names_in_experiment.items() if len(names) > 1}
    for run in runs:
        state = digests[run["snapshot"]]
        found.setdefault((_name_of(run) if state in compared else first_names[state], state), []).append(run)
    together: dict[object, list[tuple[str, str]]] = {}
    for variant, (first, *_) in found.items():
        together.setdefault(first["experiment"] or variant, []).append(variant)
    for experiment, variants in together.items():
        if len(variants) > 1:
            with suppress(HistoryError):  # Runs can be stored without their experiment.
                listed = [each.name for each in history.experiment(str(experiment)).variants]
                variants.sort(key=lambda variant: listed.index(variant[0]))
    return {variant: found[variant] for variants in together.values() for variant in variants}


def _name_of(run: StoredRun) -> str:
    return str(run["variant"] or run["recipe"])


@garbage_collector_paused()
def stored_variants(
    history: History,
    recipes: Mapping[str, Recipe],
    runs: Mapping[str, Sequence[StoredRun]],
    *,
    as_parsed: bool = True,
) -> list[VariantReport]:
    """Variants that are yet to be scored. Both mappings are by the variants' names."""
    every_run = [run for own in runs.values() for run in own]
    experiments = {run["experiment"] for run in every_run}
    is_one_table = len(experiments) == 1 and None not in experiments
    reader = InputReader(recipes.values())
    rows = {run["input_id"]: run["input"] for run in every_run}
    keys = {input_id: reader.key(row) for input_id, row in rows.items()}
    ids = {input_id: _id_of(row) for input_id, row in rows.items()}
    numbers = {key: number for number, key in enumerate(dict.fromkeys(keys.values()), 1)}

    def result_of(run: StoredRun) -> Result:
        key = keys[run["input_id"]]
        number = run["row"] + 1 if is_one_table else numbers[key]
        id, row = ids[run["input_id"]], run["input"]
        return Result(
            Case(number, id, row, run["answer"], key, row, is_from_queue=run["is_from_queue"]),
            run["outcome"],
            run["value"],
            repeat=run["repeat"] or 0,
            run_id=run["id"],
            reused=run["reused_from"] is not None,
            scripted=run["scripted"],
            tokens=run["tokens"],
            cost=run["cost"],
            requests=run["requests"],
            seconds=None if is_demo(run["model"]) else run["seconds"],
            started=run["started"],
            finished=run["finished"],
            cached_tokens=run["cached_tokens"],
            invalid=_invalid_reply(history, run) if as_parsed else None,
        )

    variants = []
    for name, recipe in recipes.items():
        results = list(map(result_of, runs[name]))
        finished = [result for result in results if result.finished]
        # An input that failed in one experiment and was answered in another is not missing.
        answered = set() if is_one_table else {result.case.key for result in finished}
        unfinished = [each for each in results if not each.finished and each.case.key not in answered]
        variants.append(
            VariantReport(
                name=name,
                recipe=recipe,
                results=finished,
                left_out=list(_left_out(history, unfinished)),
                unchecked=Variant(name, recipe).unchecked,
                is_stored=True,
            )
        )
    return variants


def _invalid_reply(history: History, run: StoredRun) -> InvalidReply | None:
    if run["outcome"] in USABLE or not run["finished"] or run["answer"] is None:
        return None
    return InvalidReply.of_run(history.get(run["id"]))


def _id_of(row: Mapping[str, Any]) -> str | None:
    return next((read_id(cell) for name, cell in row.items() if fold(name) == "id"), None)


def _left_out(history: History, unfinished: Sequence[Result]) -> Iterator[LeftOut]:
    for position, result in enumerate(sorted(unfinished, key=lambda each: each.case.number)):
        reason = "The run was cancelled." if result.outcome == "cancelled" else "The endpoint failed."
        if position < _MAX_ERRORS_READ and result.run_id:
            reason = history.get(result.run_id).error or reason
        yield LeftOut(result.case, reason, result)
