"""What is checked, divided and estimated before a search sends its first request."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from hashlib import sha256
from typing import Any

from rapidfuzz.distance import Prefix

from workbench.core.attachments import documents_in, message_text, with_texts
from workbench.core.values import shorten
from workbench.core.words import count
from workbench.endpoints.caching import fewest_tokens
from workbench.endpoints.demo import is_demo
from workbench.endpoints.limits import estimate_tokens
from workbench.endpoints.prices import price
from workbench.errors import DocumentError, InputError
from workbench.evaluation.api import check_scorers, load_recipe
from workbench.evaluation.dataset import Case, Dataset, unscored_notes
from workbench.evaluation.grading import Grading, grading_for
from workbench.files.datasets import dataset_path, read_inputs
from workbench.files.records import Note
from workbench.history.codec import to_json
from workbench.optimization.request_changes import example_pool
from workbench.optimization.split import ROWS_PER_LABEL, DatasetSplit, split_rows
from workbench.providers.reply_builder import ReplyBuilder
from workbench.recipes.plan import RecipeSource, make_plan
from workbench.recipes.prompt import build_prompt, document_columns, variables
from workbench.recipes.recipe import Recipe
from workbench.recipes.rows import require_attached
from workbench.recipes.versions import digest
from workbench.running.connection import Connection
from workbench.running.experiment import Experiment, Variant
from workbench.running.send import prepare
from workbench.schema.index import Outline
from workbench.scoring.expected import as_data
from workbench.scoring.score import ScorerFunction
from workbench.scoring.totals import check_measure
from workbench.scoring.verdicts import power_note

_TYPICAL_EXAMPLES = 12  # In a candidate's prompt, for the estimate of the cost.


@dataclass(frozen=True, slots=True, kw_only=True)
class SearchPlan:
    """Everything that a search needs, already checked."""

    recipe: Recipe
    split: DatasetSplit
    budget: int
    measure: str
    connection: Connection
    teacher: Connection | None
    grading: Grading
    scorers: Mapping[str, ScorerFunction] | None = None
    fresh: bool = False
    schema: Any = None  # A Python class that validates the replies.
    dataset: str | None = None
    notes: Sequence[str] = ()

    @property
    def id(self) -> str:
        """Equal for searches that send the same requests, so that one resumes the other."""
        rows = [dict(case.input) for case in (*self.split.pool, *self.split.test)]
        teacher = self.teacher and self.teacher.model
        settings = [digest(self.recipe), self.budget, self.measure, self.connection.base_url, teacher]
        return sha256(to_json([settings, rows])).hexdigest()[:16]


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
    fresh: bool = False,
) -> SearchPlan:
    """Check everything that can be checked without a request. `path` is the file that given rows are from."""
    if type(budget) is not int:
        raise InputError(f"`budget` is {budget!r}. Give a whole number of requests.")
    start = make_plan(connection.apply(load_recipe(recipe)), schema=schema).recipe
    schema = None if isinstance(schema, dict) else schema
    check_scorers(scorers or {}, [start])
    notes: list[Note] = []
    rows = read_inputs(dataset, variables=variables(start), encoding=encoding, on_note=notes.append)
    path = path or dataset_path(dataset)
    cases = [case._replace(input=case.attached) for case in Dataset.of(rows, [start], path).cases]
    cases = _readable(cases, start, notes)
    experiment = Experiment(
        variants=[Variant(start.name, start, schema)], rows=[case.input for case in cases], dataset=path
    )
    split = split_rows(cases, start, budget)
    if is_demo(start.model.name):
        raise InputError(
            "The demo model cannot answer the new prompts that a search tries. Name a real model."
        )
    warnings = prepare(experiment, connection).warnings
    teaching = connection.for_second_model(start, teacher) if teacher else None
    if teaching:
        teaching.check([teaching.apply(start.edit({"retry.escalate_to": None}))])
    return SearchPlan(
        recipe=start,
        split=split,
        budget=budget,
        measure=check_measure(measure),
        connection=connection,
        teacher=teaching,
        grading=grading_for([start], connection, teacher, is_sending=True),
        scorers=scorers,
        fresh=fresh,
        schema=schema,
        dataset=path,
        notes=[*map(str, notes), *warnings, *unscored_notes(cases), *_limits(start, cases, split, schema)],
    )


def _readable(cases: Sequence[Case], recipe: Recipe, notes: list[Note]) -> list[Case]:
    kept, errors = [], []
    for case in cases:
        try:
            require_attached(recipe, case.input)
            for file in documents_in([case.input[name] for name in document_columns(recipe, case.input)]):
                _ = file.pages
        except DocumentError as error:
            errors.append(error)
        else:
            kept.append(case)
    if not kept:
        raise errors[0]
    notes += [Note(f"Left out: {error}") for error in errors]
    return kept


def _limits(recipe: Recipe, cases: Sequence[Case], split: DatasetSplit, schema: Any) -> Iterator[str]:
    """What this dataset keeps the search from using or from seeing."""
    labelled = [case for case in cases if case.expected is not None]
    if split.copies:
        yield f"Left out: {count(split.copies, 'row')} whose input is repeated in another, or is a near copy."
    if split.unused:
        yield f"Left out: {count(split.unused, 'input')} beyond those that a recipe can hold as examples."
    if len(split.test) < split.labels:
        yield (
            f"The final test has {count(len(split.test), 'input')} for {split.labels:,} labels, so it says "
            f"nothing about many of them. To test each {ROWS_PER_LABEL} times, allow "
            f"{4 * ROWS_PER_LABEL * split.labels:,} requests, on {3 * ROWS_PER_LABEL * split.labels:,} "
            "inputs or more."
        )
    mentioned = {key for case in labelled if isinstance(case.expected, dict) for key in case.expected}
    declared = (key for form in Outline(recipe.json_schema or {}).root.forms for key in form.properties)
    if unlabelled := [key for key in dict.fromkeys(declared) if key not in mentioned]:
        yield (
            f"No right answer mentions {shorten(', '.join(unlabelled), 200)}. Those fields are not scored, "
            "so the search cannot tell if it makes them worse."
        )
    without_examples = recipe.model_copy(update={"prompt": recipe.prompt.model_copy(update={"examples": ()})})
    if not example_pool(without_examples, [*split.examples, *split.tuning], schema):
        yield (
            "No row can serve as an example, which usually helps most. An example needs an input that is "
            "not split and has no attachments, and a right answer that is a whole valid value."
        )


def describe_search(plan: SearchPlan) -> list[str]:
    """What the search will do and roughly what it will cost, for the user to read before it starts."""
    split, sample = plan.split, plan.split.tuning[:10]
    names = variables(plan.recipe)
    prompts = [list(map(message_text, build_prompt(plan.recipe, case.input).messages)) for case in sample]
    answers = estimate_tokens([as_data(case.expected) for case in sample])
    examples = estimate_tokens([with_texts(list(map(case.input.get, names))) for case in sample]) + answers
    sent = plan.budget * (estimate_tokens(prompts) + _TYPICAL_EXAMPLES * examples) // len(sample)
    received = plan.budget * answers // len(sample)
    name = plan.recipe.model.name.partition("/")[2] or plan.recipe.model.name
    # Each candidate's first request writes its fixed part to the cache, and its other requests read it.
    first, *others = ("".join(texts) for texts in prompts)
    fixed = estimate_tokens(first[: min((Prefix.similarity(first, other) for other in others), default=0)])
    fixed = min(fixed + _TYPICAL_EXAMPLES * examples // len(sample), sent // plan.budget)
    if fixed < fewest_tokens(name):
        fixed = 0
    written = fixed // len(split.tuning)
    usage = ReplyBuilder(
        prompt_tokens=sent // plan.budget,
        completion_tokens=received // plan.budget,
        cached_tokens=fixed - written,
        cache_write_tokens=written,
    )
    dollars = price(None, name, usage)
    if dollars is None:
        cost = "The model's price is not known."
    elif dollars * plan.budget < 0.01:
        cost = "That is under a cent."
    else:
        cost = f"That is roughly ${dollars * plan.budget:.2f}."
    if dollars is not None and usage.cached_tokens:
        cost += f" It counts on {usage.cached_tokens * plan.budget:,} tokens being read from the cache."
    if plan.teacher:
        cost += " The teacher's tokens are extra."
    if plan.recipe.prompt.attachment_columns:
        cost += " Images and documents are extra."
    return [
        f"At most {count(plan.budget, 'request')}, or roughly {sent + received:,} tokens. {cost}",
        f"Candidates are compared on {count(len(split.tuning), 'input')}, "
        f"and {len(split.pool) - len(split.tuning):,} more can serve as examples. "
        f"Another {len(split.test):,} are held out for the final test. {power_note(len(split.test))}",
    ]
