"""One press of Send: a recipe, an input, and N runs of them."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from statistics import fmean
from typing import Any

from workbench.core.values import Json
from workbench.endpoints.connect import preview
from workbench.endpoints.request_body import PreparedRequest
from workbench.errors import HistoryError
from workbench.history.store import History
from workbench.recipes.prompt import build_prompt
from workbench.recipes.recipe import Recipe
from workbench.running.experiment import Experiment, Variant
from workbench.running.jobs import Job, find_job, start_job
from workbench.running.plan import make_plan
from workbench.running.records import Run

NAME = "Playground"


@dataclass(frozen=True, slots=True, kw_only=True)
class Batch:
    experiment: Experiment
    runs: Mapping[int, Run]  # Those that have ended, by their number from 1.
    running: Job | None = None
    error: str | None = None

    @property
    def recipe(self) -> Recipe:
        return self.experiment.variants[0].recipe

    @property
    def row(self) -> Mapping[str, Json]:
        return self.experiment.rows[0]

    @property
    def prompt(self) -> str:
        messages = build_prompt(self.recipe, self.row).messages
        return "\n".join(f"[{message['role']}]\n{message['content']}" for message in messages)

    @property
    def tokens(self) -> float | None:
        """The mean for a run, retries included. Unknown if it is for any run that the model finished."""
        return _mean([run.tokens for run in self.runs.values() if run.finished])

    @property
    def prompt_tokens(self) -> float | None:
        """The size of the first request, as the endpoint counted it."""
        firsts = [run.attempts[0].exchanges[0] for run in self.runs.values() if run.attempts]
        return _mean([first.reply.prompt_tokens for first in firsts])


def _mean(numbers: list[int | None]) -> float | None:
    known = [number for number in numbers if number is not None]
    return fmean(known) if known and len(known) == len(numbers) else None


def send(id: str, recipe: Recipe, row: Mapping[str, Json], repeats: int, **options: Any) -> Job:
    """Start the batch of that id, unless it has been started already. `options` are `start_job`'s."""
    experiment = Experiment(id=id, name=NAME, variants=[Variant(NAME, recipe)], rows=[row], repeats=repeats)
    return find_job(id) or start_job(experiment, **options)


def find_batch(id: str | None, open_history: Callable[[], History]) -> Batch | None:
    """From memory, or after a restart from the history. None once it has been deleted there."""
    if id is None:
        return None
    if job := find_job(id):
        running = None if job.finished else job  # Read first: a run may end at any moment.
        return Batch(experiment=job.experiment, runs=_numbered(job.runs), running=running, error=job.error)
    try:
        history = open_history()
        runs = _numbered(tuple(history.get(row.id) for row in history.search(experiment=id, limit=None)))
        return Batch(experiment=history.experiment(id), runs=runs) if runs else None
    except HistoryError:
        return None


def _numbered(runs: tuple[Run, ...]) -> dict[int, Run]:
    return dict(sorted({run.key.repeat + 1: run for run in runs if run.key}.items()))


def first_request(recipe: Recipe, row: Mapping[str, Json], base_url: str | None) -> PreparedRequest:
    return preview(recipe.model.name, make_plan(recipe).first_request(row)[0], base_url=base_url)
