"""A batch: one recipe run several times on one input, which is what Send does in the Playground."""

from collections.abc import Mapping
from dataclasses import dataclass
from statistics import fmean
from typing import Any

from workbench.core.attachments import message_text
from workbench.core.values import Json
from workbench.endpoints.connect import preview
from workbench.endpoints.demo import plays_recording
from workbench.endpoints.request_body import PreparedRequest
from workbench.recipes.prompt import build_prompt
from workbench.recipes.recipe import Recipe
from workbench.running.experiment import Experiment, Variant
from workbench.running.jobs import ExperimentJob, find_job, start_job
from workbench.running.plan import make_plan
from workbench.running.records import USABLE, Run

NAME = "Playground"


@dataclass(frozen=True, slots=True, kw_only=True)
class Batch:
    experiment: Experiment
    runs: Mapping[int, Run]  # Those that have ended, by their number from 1.
    running: ExperimentJob | None = None
    error: str | None = None

    @property
    def recipe(self) -> Recipe:
        return self.experiment.variants[0].recipe

    @property
    def row(self) -> Mapping[str, Json]:
        return self.experiment.rows[0]

    @property
    def model_values(self) -> dict[str, Json]:
        """The usable values that a real model gave, by run id."""
        return {run.id: run.value for run in self.runs.values() if run.outcome in USABLE and not run.scripted}

    @property
    def prompt(self) -> str:
        messages = build_prompt(self.recipe, self.row).messages
        return "\n".join(f"[{message['role']}]\n{message_text(message)}" for message in messages)

    @property
    def tokens(self) -> float | None:
        """Mean tokens per run, retries included. None if any finished run has no token count."""
        return _mean([run.tokens for run in self.runs.values() if run.finished])

    @property
    def prompt_tokens(self) -> float | None:
        """Mean tokens in a run's first request, as the endpoint counted them."""
        firsts = [run.attempts[0].exchanges[0] for run in self.runs.values() if run.attempts]
        return _mean([first.reply.prompt_tokens for first in firsts])


def _mean(numbers: list[int | None]) -> float | None:
    known = [number for number in numbers if number is not None]
    return fmean(known) if known and len(known) == len(numbers) else None


def start_batch(
    id: str, recipe: Recipe, row: Mapping[str, Json], repeats: int, **options: Any
) -> ExperimentJob:
    """Start the batch of that id, unless it has been started already. `options` are `start_job`'s."""
    if plays_recording(recipe.model.name, recipe.name):
        repeats = 1  # One reply was recorded. Copies of it would look like runs that agree.
    experiment = Experiment(id=id, name=NAME, variants=[Variant(NAME, recipe)], rows=[row], repeats=repeats)
    return find_job(id) or start_job(experiment, **options)


def numbered_runs(runs: tuple[Run, ...]) -> dict[int, Run]:
    return dict(sorted({run.key.repeat + 1: run for run in runs if run.key}.items()))


def first_request(recipe: Recipe, row: Mapping[str, Json], base_url: str | None) -> PreparedRequest:
    return preview(recipe.model.name, make_plan(recipe).first_request(row)[0], base_url=base_url)
