"""A recipe's versions: each state of it that was run, as the variants of one report.

Nothing is stored for this. The history keeps every run's recipe, and runs are scored when they are read.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime

from workbench.evaluation.report import scored_report
from workbench.evaluation.stored import StoredRun, runs_by_variant, stored_runs, stored_variants
from workbench.evaluation.variant import VariantReport
from workbench.history.labels import Labels
from workbench.history.store import History
from workbench.recipes.promise import is_being_calibrated
from workbench.recipes.recipe import Recipe
from workbench.recipes.versions import diff

_POSSIBLE_PARENTS = 8  # Comparing each version with all before it would take quadratic time.


@dataclass(frozen=True, kw_only=True)
class Version:
    digest: str
    recipe: Recipe  # As it was run, but under its present name.
    first_run: datetime
    changes: str  # From the version before it, or the one that it names, in a few words.
    figures: VariantReport
    scripted: int  # Runs that say nothing about a recipe, and are in no figure.
    sources: Mapping[str, int]  # How many scored inputs came from each dataset or experiment, by its name.

    @property
    def name(self) -> str:
        """From `v1`, in the order of the first runs. It changes if an earlier version is deleted."""
        return self.figures.name


def list_versions(history: History, name: str, labels: Labels) -> list[Version]:
    """The versions of the recipe with this `lineage`, oldest first. A search's trials are not versions.

    All are scored with one `scoring` section, so that their scores can be compared: the one that `labels`
    has for this name, or else the newest version's.
    """
    ids, labels = history.version_runs(name), labels.since_rename(name)
    runs = stored_runs(history, labels, {"id": ids}) if ids else []
    if not (by_digest := runs_by_version(history, runs)):
        return []
    recipes: list[Recipe] = [own[0]["answer_key"].recipe for own in by_digest.values()]
    scoring = labels.scored_by(recipes[-1]).scoring
    names = [f"v{number}" for number in range(1, len(recipes) + 1)]
    rescored = [recipe.model_copy(update={"scoring": scoring}) for recipe in recipes]
    real_runs = [[run for run in own if not run["scripted"]] for own in by_digest.values()]
    variants = stored_variants(
        history, dict(zip(names, rescored, strict=True)), dict(zip(names, real_runs, strict=True))
    )
    sources = {each.id: each.name for each in history.experiments()}
    sources |= {id: path.name for id, path in history.datasets().items()}
    source_of_run = {run["id"]: sources.get(run["experiment"]) or "other runs" for run in runs}

    versions: list[Version] = []
    for (digest, own), recipe, figures in zip(
        by_digest.items(), recipes, scored_report(variants).variants, strict=True
    ):
        versions.append(
            Version(
                digest=digest,
                recipe=recipe,
                first_run=min(run["started"] for run in own),
                changes=_changes(recipe, versions),
                figures=figures,
                scripted=len([run for run in own if run["scripted"]]),
                sources=_inputs_by_source(figures, source_of_run),
            )
        )
    return versions


def _changes(recipe: Recipe, earlier: Sequence[Version]) -> str:
    """Compared models and undone edits are versions too, so the parent is the one that differs least."""
    if not earlier:
        return ""
    parent = min(reversed(earlier[-_POSSIBLE_PARENTS:]), key=lambda each: len(diff(each.recipe, recipe)))
    summary = ", ".join(each.summary for each in diff(parent.recipe, recipe))
    return summary if parent is earlier[-1] else f"from {parent.name}: {summary}"


def runs_by_version(history: History, runs: Sequence[StoredRun]) -> dict[str, list[StoredRun]]:
    """By digest, oldest first. What a calibration sends is no version that the user made."""
    found: dict[str, list[StoredRun]] = defaultdict(list)
    for (_, digest), own in runs_by_variant(history, runs).items():
        if not is_being_calibrated(own[0]["answer_key"].recipe):
            found[digest] += own
    return found


def _inputs_by_source(figures: VariantReport, source_of_run: Mapping[str | None, str]) -> dict[str, int]:
    keys: dict[str, set[str]] = defaultdict(set)
    for result in figures.results:
        if result.case.key in figures.by_input:
            keys[source_of_run[result.run_id]].add(result.case.key)
    return {source: len(own) for source, own in keys.items()}
