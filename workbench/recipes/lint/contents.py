"""Lint the parts of a recipe against each other: mode, rules, examples and fallback against the schema."""

from collections.abc import Iterator, Mapping
from datetime import UTC, datetime

from workbench.core.values import Json, Location, dump
from workbench.endpoints.request_body import strict_rules
from workbench.errors import WorkbenchError
from workbench.pipeline.pipeline import Pipeline
from workbench.pipeline.rules.model import stale_rules
from workbench.recipes.fallback import fill_fallback, render_summary
from workbench.recipes.lint.findings import Finding, blocker
from workbench.recipes.lint.names import path_hint
from workbench.recipes.recipe import Recipe
from workbench.recipes.sections import Example
from workbench.schema.keywords import NO_CONSTRAINT, ignored_keywords, lost_from_source
from workbench.schema.strict import as_object, to_strict

_CLOCK = datetime(2026, 1, 15, 12, tzinfo=UTC)  # A fixed time, so that lint always gives the same findings.


def of_recipe(recipe: Recipe, pipeline: Pipeline) -> Iterator[Finding]:
    if recipe.json_schema is None and recipe.model.mode in ("strict", "tool"):
        message = f"The {recipe.model.mode} mode needs a schema."
        yield blocker(("model", "mode"), message, "Add one, or choose the json or text mode.")
    for location, message in ignored_keywords(recipe.json_schema or {}):
        yield Finding("warning", ("schema", *location), message, "Correct it, or it will be ignored.")
    if recipe.json_schema is not None and pipeline.accepts_anything:
        yield Finding("warning", ("schema",), *NO_CONSTRAINT)
    if lost := lost_from_source(recipe.json_schema or {}):
        yield Finding("warning", ("schema",), *lost)
    yield from _strict_mode(recipe)
    for index, warning in stale_rules(recipe.rules, recipe.json_schema).items():
        rule = recipe.rules[index]
        remedy = f"Update or remove it. It relies on this: {rule.because}"
        yield Finding("warning", ("rules", index), warning + path_hint(rule.path, recipe.json_schema), remedy)
    yield from _examples(recipe, pipeline)


def _strict_mode(recipe: Recipe) -> Iterator[Finding]:
    if recipe.model.mode != "strict" or recipe.json_schema is None:
        return
    if (rules := strict_rules(recipe.model.name, recipe.model.api)) is None:
        message = f"{recipe.model.name} has no strict mode here, so only the prompt asks for the schema."
        yield Finding("note", ("model", "mode"), message, "Replies are still validated against it.")
        return
    if recipe.model.send_schema_as is not None:  # It is sent as it was written.
        return
    dialect, model = rules
    strict = to_strict(recipe.json_schema, dialect, model=model)
    for reason in strict.blockers:
        message = f"Strict mode does not support this schema. {reason}"
        # Servers that imitate OpenAI differ in what they take, so they may still be tried.
        is_refused = dialect != "compatible"
        yield Finding("error", ("schema",), message, "Or use the json mode.", blocks_sending=is_refused)
    for message in strict.warnings:
        yield Finding("warning", ("schema",), message, "Make that field required.")
    if strict.notes and not strict.blockers:
        yield Finding(
            "note",
            ("schema",),
            f"The schema is converted for strict mode. {' '.join(strict.notes)}",
            "Nothing to do: replies are validated against the schema as you wrote it.",
            before=dump(recipe.json_schema, indent=2),
            after=dump(as_object(strict.schema), indent=2),
        )
    if strict.made_nullable and {"shape", "null_optional"}.intersection(recipe.repair.off):
        message = "Strict mode sends null for an optional field, and the repair that drops it is off."
        yield Finding("error", ("repair", "off"), message, "Switch on shape and null_optional.")


def _examples(recipe: Recipe, pipeline: Pipeline) -> Iterator[Finding]:
    owners: dict[Location, tuple[Example, ...]] = {("prompt",): recipe.prompt.examples}
    owners |= {("routes", index): route.examples or () for index, route in enumerate(recipe.routes)}
    accepted: set[str] = set()  # A large pool repeats a few outputs, and only a check can read the input.
    for owner, examples in owners.items():
        for index, example in enumerate(examples):
            if (output := repr(example.output)) in accepted:
                continue
            if problems := pipeline.with_input(example.input).validate(example.output).problems:
                yield Finding(
                    "error",
                    (*owner, "examples", index),
                    f"This example would be rejected: {problems[0].message}",
                    "Update the example, since a model copies what it is shown.",
                    inside=("output", *problems[0].location),
                )
            elif recipe.summary:
                try:
                    render_summary(recipe.summary, example.output)
                except WorkbenchError as error:
                    yield Finding("warning", ("summary",), str(error), "Until then, runs have no summary.")
            if not problems and not recipe.checks:
                accepted.add(output)


def fallback(recipe: Recipe, pipeline: Pipeline, row: Mapping[str, Json]) -> Iterator[Finding]:
    if recipe.fallback is None:
        return
    try:
        problems = pipeline.with_input(row).validate(fill_fallback(recipe, row, _CLOCK)).problems
        reasons = [(problem.message, problem.location) for problem in problems]
    except WorkbenchError as error:
        reasons = [(str(error), ())]
    for reason, inside in reasons[:1]:
        remedy = "Correct the template; otherwise a run that needs it ends as failed."
        message = f"The fallback cannot be used: {reason}"
        yield Finding("error", ("fallback", "template"), message, remedy, inside=inside)
