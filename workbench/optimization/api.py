"""`optimize`: from a recipe and a dataset to a better recipe, with proof."""

from collections.abc import Mapping
from typing import Any

from workbench.endpoints.limits import Limits
from workbench.evaluation.api import ProgressOption, reporter
from workbench.history.store import History
from workbench.optimization.plan import SearchPlan, describe_search, plan_search
from workbench.optimization.result import Optimization
from workbench.optimization.search import Search
from workbench.recipes.plan import RecipeSource
from workbench.running.connection import Connection
from workbench.running.jobs import Job
from workbench.scoring.score import ScorerFunction


def optimize(
    recipe: RecipeSource,
    dataset: Any,
    *,
    model: str | None = None,
    base_url: str | None = None,
    api_key: str | None = None,
    budget: int = 600,
    measure: str = "f1",
    teacher: str | None = None,
    scorers: Mapping[str, ScorerFunction] | None = None,
    schema: Any = None,
    history: History | None = None,
    limits: Limits | None = None,
    encoding: str | None = None,
    fresh: bool = False,
    progress: ProgressOption = True,
) -> Optimization:
    """Search for a better recipe with at most `budget` requests, and test it on inputs that it never saw.

    Mistakes in the recipe, the dataset or the arguments raise a `WorkbenchError` before anything is sent.
    Ctrl-C returns the best recipe so far, and the same call then resumes from the history.
    With `fresh`, it starts again.
    """
    connection = Connection(model=model, base_url=base_url, api_key=api_key, limits=limits or Limits())
    plan = plan_search(
        recipe,
        dataset,
        connection,
        budget=budget,
        measure=measure,
        teacher=teacher,
        scorers=scorers,
        schema=schema,
        encoding=encoding,
        fresh=fresh,
    )
    say = reporter(progress)
    for sentence in (*describe_search(plan), *plan.notes):
        say(sentence)
    return Search(plan, history or History(), say).run()


class SearchJob(Job):
    """A search in the background. Once it has finished, it has a `result` or an `error`."""

    def __init__(self, plan: SearchPlan, history: History) -> None:
        super().__init__(plan.id)
        self.search = Search(plan, history, lambda _: None)
        self.result: Optimization | None = None

    def _work(self) -> None:
        self.result = self.search.run()

    def _interrupt(self) -> None:
        self.search.stop()  # The requests that are open are finished first, because they are paid for.
