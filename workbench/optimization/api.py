"""`optimize`: from a recipe and a dataset to a better recipe, with proof."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from workbench.core.attachments import message_text
from workbench.core.values import dump, shorten
from workbench.core.words import count
from workbench.endpoints.demo import DEMO
from workbench.endpoints.limits import Limits
from workbench.endpoints.prices import price
from workbench.errors import InputError
from workbench.evaluation.api import Progress, RecipeSource, check_scorers, load_recipe, reporter
from workbench.evaluation.dataset import Case, Dataset, unscored_notes
from workbench.evaluation.grading import grading_for
from workbench.files.datasets import dataset_path, read_inputs
from workbench.files.records import Note
from workbench.history.store import History
from workbench.optimization.request_changes import example_pool
from workbench.optimization.result import Optimization
from workbench.optimization.search import Job, Search
from workbench.optimization.split import Split, split_rows
from workbench.providers.reply_builder import ReplyBuilder
from workbench.recipes.prompt import build_prompt, variables
from workbench.recipes.recipe import Recipe
from workbench.running.connection import Connection
from workbench.running.experiment import Experiment, Variant
from workbench.running.plan import make_plan
from workbench.running.send import prepare
from workbench.schema.index import Outline
from workbench.scoring.expected import as_data
from workbench.scoring.score import Scorer, ScorerFunction
from workbench.scoring.totals import check_measure
from workbench.scoring.verdicts import power_note

_TYPICAL_EXAMPLES = 12  # In a candidate's prompt, for the estimate of the cost.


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
    progress: Progress = True,
) -> Optimization:
    """Search for a better recipe with at most `budget` requests, and test it on inputs that it never saw.

    Mistakes in the recipe, the dataset or the arguments raise a `WorkbenchError` before anything is sent.
    Ctrl-C returns the best recipe so far, and the same call then resumes from the history.
    """
    connection = Connection(model=model, base_url=base_url, api_key=api_key, limits=limits or Limits())
    job = plan_search(
        recipe,
        dataset,
        connection,
        budget=budget,
        measure=measure,
        teacher=teacher,
        scorers=scorers,
        schema=schema,
        encoding=encoding,
    )
    say = reporter(progress)
    for sentence in (*describe_job(job), *job.notes):
        say(sentence)
    return Search(job, history or History(), say).run()


def plan_search(
    recipe: RecipeSource,
    dataset: Any,
    connection: Connection,
    *,
    budget: int,
    measure: str = "f1",
    teacher: str | None = None,
    scorers: Mapping[str, ScorerFunction] | None = None,
    schema: Any = None,
    encoding: str | None = None,
    path: str | None = None,
) -> Job:
    """Check everything that can be checked without a request. `path` is the file that given rows are from."""
    if type(budget) is not int:
        raise InputError(f"`budget` is {budget!r}. Give a whole number of requests.")
    start = make_plan(connection.apply(load_recipe(recipe)), schema=schema).recipe
    schema = None if isinstance(schema, dict) else schema
    check_scorers(scorers or {}, [start])
    notes: list[Note] = []
    rows = read_inputs(dataset, variables=variables(start), encoding=encoding, on_note=notes.append)
    path = path or dataset_path(dataset)
    cases = Dataset.of(rows, [start], dataset_path(dataset)).cases
    # An experiment finds the rows' attached files, which lie beside the dataset.
    experiment = Experiment(variants=[Variant(start.name, start, schema)], rows=rows, dataset=path)
    cases = [case._replace(input=row) for case, row in zip(cases, experiment.rows, strict=True)]
    split = split_rows(cases, start, budget)
    if start.model.name == DEMO:
        raise InputError(
            "The demo model cannot answer the new prompts that a search tries. Name a real model."
        )
    warnings = prepare(experiment, connection).warnings
    teaching = connection.for_second_model(start, teacher) if teacher else None
    if teaching:
        teaching.check([teaching.apply(start.edit({"retry.escalate_to": None}))])
    return Job(
        recipe=start,
        split=split,
        budget=budget,
        measure=check_measure(measure),
        connection=connection,
        teacher=teaching,
        grading=grading_for([start], connection, teacher, is_sending=True),
        scorer=Scorer(start.scoring, scorers, schema=start.json_schema),
        schema=schema,
        dataset=path,
        notes=[*map(str, notes), *warnings, *unscored_notes(cases), *_limits(start, cases, split, schema)],
    )


def _limits(recipe: Recipe, cases: Sequence[Case], split: Split, schema: Any) -> Iterator[str]:
    """What this dataset keeps the search from using or from seeing."""
    labelled = [case for case in cases if case.expected is not None]
    if repeated := len(labelled) - len(split.examples) - len(split.tuning) - len(split.test):
        yield f"Left out: {count(repeated, 'row')} whose input is repeated by a later row."
    mentioned = {key for case in labelled if isinstance(case.expected, dict) for key in case.expected}
    declared = (key for form in Outline(recipe.json_schema or {}).root.forms for key in form.properties)
    if unlabelled := [key for key in dict.fromkeys(declared) if key not in mentioned]:
        yield (
            f"No right answer mentions {shorten(', '.join(unlabelled), 200)}. Those fields are not scored, "
            "so the search cannot tell if it makes them worse."
        )
    if len(example_pool(recipe, [*split.examples, *split.tuning], schema)) <= len(recipe.prompt.examples):
        yield (
            "No row can serve as an example, which usually helps most. An example needs an input without "
            "attachments, and a right answer that is a whole valid value."
        )


def describe_job(job: Job) -> list[str]:
    """What the search will do and roughly what it will cost, for the user to read before it starts."""
    split, sample = job.split, job.split.tuning[:10]
    prompt = sum(
        len(dump(list(map(message_text, build_prompt(job.recipe, case.input).messages)))) for case in sample
    )
    example = sum(
        len(dump([list(map(case.input.get, variables(job.recipe))), as_data(case.expected)]))
        for case in sample
    )
    answer = sum(len(dump(as_data(case.expected))) for case in sample)
    # Four characters are about one token.
    sent, received = (
        job.budget * size // (4 * len(sample)) for size in (prompt + _TYPICAL_EXAMPLES * example, answer)
    )
    name = job.recipe.model.name.partition("/")[2] or job.recipe.model.name
    dollars = price(
        None, name, ReplyBuilder(prompt_tokens=sent // job.budget, completion_tokens=received // job.budget)
    )
    cost = (
        "The model's price is not known."
        if dollars is None
        else f"That is roughly ${dollars * job.budget:.2f}."
    )
    return [
        f"At most {count(job.budget, 'request')}, or roughly {sent + received:,} tokens. {cost}"
        + " The teacher's tokens are extra." * bool(job.teacher)
        + " Images and documents are extra." * bool(job.recipe.prompt.attachment_columns),
        f"Candidates are compared on {count(len(split.tuning), 'input')}, "
        f"and {len(split.examples):,} more serve as examples. "
        f"Another {len(split.test):,} are held out for the final test. {power_note(len(split.test))}",
    ]
