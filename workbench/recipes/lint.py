"""Find likely mistakes in a recipe, without calling a model."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from time import thread_time
from typing import Literal, TypeAlias

from workbench.core.config_model import did_you_mean, place
from workbench.core.values import Json, dump
from workbench.errors import WorkbenchError
from workbench.pipeline.pipeline import Pipeline
from workbench.pipeline.rules.stale import stale_rules
from workbench.recipes.fallback import fill_fallback, render_summary
from workbench.recipes.prompt import build_prompt, sections, unfilled, variables
from workbench.recipes.recipe import Recipe
from workbench.schema.keywords import misspelt_keywords
from workbench.schema.strict import to_strict

Level: TypeAlias = Literal["error", "warning", "note"]
Row: TypeAlias = Mapping[str, Json]

_CLOCK = datetime(2026, 1, 15, 12, tzinfo=UTC)  # A fixed time, so that lint always gives the same findings.
_MAX_ROWS = 10
_MAX_SECONDS = 3


@dataclass(frozen=True, slots=True)
class Finding:
    level: Level
    place: str  # In the recipe, such as `prompt.examples[0]`.
    message: str
    remedy: str
    before: str | None = None  # The two sides of a diff.
    after: str | None = None


def lint(recipe: Recipe, row: Row | None = None) -> tuple[Finding, ...]:
    """The findings, errors first. Without a row, the recipe's own example inputs are used."""
    rows: list[Row] = [row] if row is not None else list(recipe.inputs[:_MAX_ROWS])
    rows = rows or [dict.fromkeys(("input", *variables(recipe)), "text")]
    try:
        pipeline = recipe.pipeline()
    except WorkbenchError as error:
        return (Finding("error", "schema", str(error), "Correct the schema."),)
    findings, deadline = [], thread_time() + _MAX_SECONDS
    for finding in _findings(recipe, pipeline, rows):
        findings.append(finding)
        if thread_time() > deadline:  # Each check and template has a limit, but there may be many.
            findings.append(Finding("error", "recipe", "Lint ran out of time.", "Simplify the checks."))
            break
    distinct = {(finding.place, finding.message): finding for finding in findings}
    return tuple(sorted(distinct.values(), key=lambda found: ("error", "warning", "note").index(found.level)))


def _findings(recipe: Recipe, pipeline: Pipeline, rows: list[Row]) -> Iterator[Finding]:
    yield from _schema(recipe)
    yield from _strict(recipe)
    yield from _single_braces(recipe, rows)
    for index, warning in stale_rules(recipe.rules, recipe.json_schema).items():
        remedy = f"Update or remove it. It relies on this: {recipe.rules[index].because}"
        yield Finding("warning", f"rules[{index}]", warning, remedy)
    yield from _examples(recipe, pipeline)
    for row in rows:
        yield from _prompt(recipe, row)
        yield from _fallback(recipe, pipeline, row)


def _schema(recipe: Recipe) -> Iterator[Finding]:
    if recipe.json_schema is None and recipe.model.mode in ("strict", "tool"):
        yield Finding(
            "error", "schema", f"The {recipe.model.mode} mode needs a schema.", "Add one, or change mode."
        )
    for location, message in misspelt_keywords(recipe.json_schema or {}):
        yield Finding(
            "warning", place("", ("schema", *location)), message, "Correct it, or it will be ignored."
        )


def _strict(recipe: Recipe) -> Iterator[Finding]:
    if recipe.model.mode != "strict" or recipe.json_schema is None:
        return
    strict = to_strict(recipe.json_schema)
    for blocker in strict.blockers:
        yield Finding("error", "schema", f"Strict mode cannot take this. {blocker}", "Or use the json mode.")
    if strict.notes and not strict.blockers:
        yield Finding(
            "note",
            "schema",
            f"The schema is converted for strict mode. {' '.join(strict.notes)}",
            "Nothing to do: replies are validated against the schema as you wrote it.",
            before=dump(recipe.json_schema, indent=2),
            after=dump(strict.schema, indent=2),
        )
    if strict.made_nullable and {"shape", "null_optional"}.intersection(recipe.repair.off):
        message = "Strict mode sends null for an optional field, and the repair that drops it is off."
        yield Finding("error", "repair.off", message, "Switch on shape and null_optional.")


def _examples(recipe: Recipe, pipeline: Pipeline) -> Iterator[Finding]:
    owners = {"prompt": recipe.prompt.examples}
    owners |= {f"routes[{index}]": route.examples or () for index, route in enumerate(recipe.routes)}
    for owner, examples in owners.items():
        for index, example in enumerate(examples):
            if problems := pipeline.validate(example.output).problems:
                message = f"Example {index + 1} would be rejected: {problems[0].message}"
                remedy = "Update the example, since a model copies what it is shown."
                yield Finding("error", f"{owner}.examples[{index}]", message, remedy)
            elif recipe.summary:
                try:
                    render_summary(recipe.summary, example.output)
                except WorkbenchError as error:
                    yield Finding("warning", "summary", str(error), "Until then, runs have no summary.")


def _single_braces(recipe: Recipe, rows: list[Row]) -> Iterator[Finding]:
    for section in ("instructions", "reference", "user"):
        for name in re.findall(r"(?<!\{)\{(\w+)\}(?!\})", getattr(recipe.prompt, section)):
            if name == "input" or name in rows[0]:
                message = f"{{{name}}} is sent as literal text, and is not filled in."
                yield Finding("warning", f"prompt.{section}", message, f"Write {{{{ {name} }}}}.")


def _prompt(recipe: Recipe, row: Row) -> Iterator[Finding]:
    # Check every route, not only the one that this row takes.
    for route in (None, *recipe.routes):
        prompt = sections(recipe, route)
        missing = unfilled(prompt, row)
        for name in missing:
            remedy = f"Add the column {name} to the input, or remove the variable.{did_you_mean(name, row)}"
            yield Finding("error", "prompt", f"Nothing in the input fills {{{{ {name} }}}}.", remedy)
        if missing:
            continue
        try:
            messages = build_prompt(recipe.model_copy(update={"prompt": prompt, "routes": ()}), row).messages
        except WorkbenchError as error:
            yield Finding("error", "prompt", str(error), "Correct the template or the input.")
            return
        if recipe.model.mode == "json" and not any("json" in sent["content"].lower() for sent in messages):
            message = "JSON mode is refused unless the prompt contains the word JSON."
            yield Finding("error", "model.mode", message, 'Add "Reply in JSON." to the instructions.')


def _fallback(recipe: Recipe, pipeline: Pipeline, row: Row) -> Iterator[Finding]:
    if recipe.fallback is None:
        return
    try:
        reasons = [
            problem.message for problem in pipeline.validate(fill_fallback(recipe, row, _CLOCK)).problems
        ]
    except WorkbenchError as error:
        reasons = [str(error)]
    if reasons:
        remedy = "Correct the template; otherwise a run that needs it ends as failed."
        yield Finding("error", "fallback.template", f"The fallback cannot be used: {reasons[0]}", remedy)
