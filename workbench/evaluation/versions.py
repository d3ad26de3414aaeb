"""A recipe's versions: each state of it that was run, with its scores.

Nothing is stored for this. The history keeps every run's recipe, and runs are scored when they are read.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from itertools import groupby
from typing import Any, NamedTuple

from workbench.core.label_columns import is_label_column
from workbench.core.values import Json, dump
from workbench.evaluation.labels import Labels
from workbench.evaluation.scores import score_value, scorer_for
from workbench.history.codec import to_json, to_text
from workbench.history.store import History
from workbench.recipes.prompt import example_text, row_text, variables
from workbench.recipes.recipe import Recipe
from workbench.recipes.versions import diff, digest
from workbench.running.records import USABLE
from workbench.scoring.expected import as_data, from_paths
from workbench.scoring.totals import Totals
from workbench.scoring.verdicts import Comparison, compare_totals


class LabelledInput(NamedTuple):
    """Two runs are compared only if both their input and their right answer are the same."""

    text: str
    answer: str


@dataclass(kw_only=True)
class Version:
    number: int  # From 1, in the order of the first runs. It changes if an earlier version is deleted.
    digest: str
    recipe: Recipe
    first_run: datetime
    changes: str  # From the version before it, in a few words.
    runs: int = 0  # Those that finished. Scripted runs say nothing about a recipe, and count nowhere.
    usable: int = 0
    scripted: int = 0
    errors: int = 0  # Runs that an endpoint error or a cancellation left out.
    shown_answer: int = 0  # Runs that are not scored, because their input was one of the prompt's examples.
    by_input: dict[LabelledInput, Totals] = field(default_factory=dict)
    # The scored inputs, by the name of the dataset or experiment that they came from.
    sources: dict[str, set[LabelledInput]] = field(default_factory=lambda: defaultdict(set))

    @property
    def name(self) -> str:
        return f"v{self.number}"

    def score(self, measure: str, inputs: Iterable[LabelledInput] | None = None) -> float | None:
        """On these inputs, or on all that it has. None if there is none."""
        totals = [self.by_input[each] for each in (self.by_input if inputs is None else inputs)]
        return sum(totals, Totals()).measure(measure) if totals else None


def list_versions(history: History, name: str, labels: Labels) -> list[Version]:
    """The versions of the recipe with this name, oldest first. A search's trials are not versions.

    All are scored with one `scoring` section, so that their scores can be compared: the one that `labels`
    has for this name, or else the newest version's.
    """
    if not (ids := history.version_runs(name)):
        return []
    columns, rows = history.run_rows(values=True, id=ids), history.inputs(id=ids)
    runs = [dict(zip(columns, cells, strict=True)) for cells in zip(*columns.values(), strict=True)]
    by_snapshot = _unscored_versions(history, runs)
    versions = list({each.digest: each for each in by_snapshot.values()}.values())
    scored_by = labels.recipe if labels.recipe and labels.recipe.name == name else versions[-1].recipe
    scorer = scorer_for(scored_by.scoring)
    names = sorted({variable for each in versions for variable in variables(each.recipe)})
    sources = {each.id: each.name for each in history.experiments()}
    sources |= {id: path.name for id, path in history.datasets().items()}

    for run in runs:
        if run["input_id"] not in rows:  # It was deleted between the two reads.
            continue
        version, row = by_snapshot[run["snapshot"]], rows[run["input_id"]]
        version.scripted += run["scripted"]
        version.errors += not run["finished"] and run["outcome"] != "unchecked"
        if run["scripted"] or not run["finished"]:
            continue
        version.runs += 1
        version.usable += run["outcome"] in USABLE
        answer = labels.key_for(version.recipe, run["experiment"]).answer(row, from_paths(run["expected"]))
        if answer is None:
            continue
        if _was_shown_its_answer(version.recipe, row):
            version.shown_answer += 1
        elif (totals := Totals.of([score_value(scorer, run["outcome"], run["value"], answer)])).runs:
            key = LabelledInput(_input_text(row, names), dump(as_data(answer)))
            version.by_input[key] = version.by_input[key] + totals if key in version.by_input else totals
            version.sources[sources.get(run["experiment"]) or "other runs"].add(key)
    return versions


def shared_inputs(first: Version, second: Version) -> list[LabelledInput]:
    return [each for each in first.by_input if each in second.by_input]


def compare_versions(version: Version, baseline: Version, measure: str) -> Comparison:
    """The paired comparison, on the labelled inputs that both were run on."""
    return compare_totals(version.by_input, baseline.by_input, measure, (version.name, baseline.name))


def _unscored_versions(history: History, runs: Sequence[Mapping[str, Any]]) -> dict[int, Version]:
    """By snapshot. Two releases may store one recipe as two snapshots, which are then one version."""
    by_digest: dict[str, Version] = {}
    by_snapshot: dict[int, Version] = {}
    for run in _first_runs(history, runs):
        recipe = history.recipe(run["snapshot"])
        if (key := digest(recipe)) not in by_digest:
            previous = next(reversed(by_digest.values()), None)
            changes = diff(previous.recipe, recipe) if previous else []
            by_digest[key] = Version(
                number=len(by_digest) + 1,
                digest=key,
                recipe=recipe,
                first_run=run["started"],
                changes=", ".join(each.summary for each in changes),
            )
        by_snapshot[run["snapshot"]] = by_digest[key]
    return by_snapshot


def _first_runs(history: History, runs: Sequence[Mapping[str, Any]]) -> Iterator[Mapping[str, Any]]:
    """Each snapshot's first run. Variants of one experiment start in any order, so they stay as listed."""
    firsts: dict[int, Mapping[str, Any]] = {}
    for run in runs:
        firsts.setdefault(run["snapshot"], run)
    stored = {each.id for each in history.experiments()}
    for experiment, group in groupby(firsts.values(), key=lambda run: run["experiment"]):
        together = list(group)
        if len(together) > 1 and experiment in stored:
            names = [variant.name for variant in history.experiment(experiment).variants]
            together.sort(key=lambda run: names.index(run["variant"]))
        yield from together


def _was_shown_its_answer(recipe: Recipe, row: Mapping[str, Json]) -> bool:
    """A prompt leaves out the input's own example if the row has a label, but a label can come later."""
    prompt = recipe.prompt
    if prompt.nearest_examples or "examples" in prompt.off or any(map(is_label_column, row)):
        return False
    return row_text(recipe, row) in (example_text(recipe, each) for each in prompt.examples)


def _input_text(row: Mapping[str, Json], names: Sequence[str]) -> str:
    """Only the columns that a prompt reads, so that an `id` or a note does not make it another input."""
    cells = [row[name] for name in names if name in row] or list(row.values())
    return " · ".join(cell if isinstance(cell, str) else to_text(to_json(cell)) for cell in cells)
