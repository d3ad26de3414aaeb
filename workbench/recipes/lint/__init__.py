"""Find likely mistakes in a recipe and its inputs before a request is paid for.

`lint` lists them, and `require_sendable` stops a run. The checks are in `contents` (examples, fallback,
mode), `names` (fields that the schema lacks) and `inputs` (the prompt's variables, and right answers).
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from time import thread_time
from typing import Any

from workbench.core.cache_key import CacheKey
from workbench.core.cells import InputCells
from workbench.core.config_model import line_of
from workbench.core.values import Location
from workbench.core.words import first_lines
from workbench.errors import InputError, RecipeError, WorkbenchError
from workbench.recipes.lint import contents, inputs, names
from workbench.recipes.lint.findings import LEVELS, Finding, blocker
from workbench.recipes.promise import why_void
from workbench.recipes.recipe import Recipe
from workbench.recipes.versions import fingerprint

__all__ = ["Finding", "lint", "list_findings", "require_sendable"]

_MAX_ROWS = 10
_MAX_SECONDS = 3
_MAX_LISTED = 5


def lint(
    recipe: Recipe,
    row: InputCells | None = None,
    *,
    lines: dict[Location, int] | None = None,
    schema: Any = None,
) -> tuple[Finding, ...]:
    """The findings, errors first. Without a row, the recipe's own example inputs are used.

    `lines` gives the line of each location in the recipe's text, as `read_yaml_with_lines` returns it.
    `schema` replaces the recipe's own.
    """
    recipe = recipe.with_schema(schema)
    rows: list[InputCells] = [row] if row is not None else list(recipe.inputs[:_MAX_ROWS])
    found = list(_about_recipe(recipe, schema))
    if void := why_void(recipe):
        found.append(Finding("warning", ("review",), void, "To keep the promise, undo the change."))
    if not any(finding.location == ("schema",) and finding.blocks_sending for finding in found):
        found += _in_time(_about_rows(recipe, rows or [inputs.stand_in_row(recipe)], schema))
    return tuple(
        replace(finding, line=line_of(finding.location + finding.inside, lines))
        for finding in _ordered(found)
    )


def require_sendable(
    recipes: Recipe | Sequence[Recipe], rows: Sequence[InputCells], schema: Any = None
) -> tuple[Finding, ...]:
    """Raise if sending these inputs would waste the requests. Otherwise return what to warn about.

    Pass all the variants of an experiment together: a right answer need only suit one of their schemas.
    `schema` replaces the recipes' own.
    """
    variants = [each.with_schema(schema) for each in ([recipes] if isinstance(recipes, Recipe) else recipes)]
    found: list[Finding] = []
    for recipe in variants:
        own = _ordered([*_about_recipe(recipe), *inputs.unsent_or_misspelt(recipe, rows)])
        if blocking := [finding for finding in own if finding.blocks_sending]:
            raise RecipeError(_refusal(f"the recipe {recipe.name!r}", blocking))
        found += own
    labels = list(inputs.labels(variants, rows))
    if blocking := [finding for finding in labels if finding.blocks_sending]:
        raise InputError(_refusal("the right answers", blocking))
    return tuple(finding for finding in _ordered(found + labels) if finding.level != "note")


def list_findings(findings: Sequence[Finding]) -> str:
    """An indented line for each of the first few, to follow a sentence in an error message."""
    return "".join(f"\n  {line}" for line in first_lines(list(map(str, findings)), _MAX_LISTED))


def _refusal(what: str, findings: Sequence[Finding]) -> str:
    return f"Nothing was sent, because of a mistake in {what}:{list_findings(findings)}"


def _about_recipe(recipe: Recipe, schema: Any = None) -> tuple[Finding, ...]:
    """The findings that do not depend on an input."""
    if schema is None:  # A class's validators are not part of the fingerprint.
        return _cached_findings(CacheKey(fingerprint(recipe), recipe))
    return _recipe_findings(recipe, schema)


@lru_cache(maxsize=64)  # `run` lints on every call.
def _cached_findings(key: CacheKey[Recipe]) -> tuple[Finding, ...]:
    return _recipe_findings(key.value, None)


def _recipe_findings(recipe: Recipe, schema: Any) -> tuple[Finding, ...]:
    try:
        pipeline = recipe.pipeline(schema=schema)
    except WorkbenchError as error:
        return (blocker(("schema",), str(error), "Correct the schema."),)
    return (*names.unknown_fields(recipe), *_in_time(contents.of_recipe(recipe, pipeline)))


def _about_rows(recipe: Recipe, rows: list[InputCells], schema: Any) -> Iterator[Finding]:
    yield from inputs.unsent_or_misspelt(recipe, rows)
    yield from inputs.labels([recipe], rows)
    pipeline = recipe.pipeline(schema=schema)
    for row in rows:
        yield from inputs.unfillable(recipe, row)
        yield from contents.fallback(recipe, pipeline, row)


def _in_time(findings: Iterator[Finding]) -> Iterator[Finding]:
    """Each check and template has its own time limit, but a recipe may have many of them."""
    deadline = thread_time() + _MAX_SECONDS
    for finding in findings:
        yield finding
        if thread_time() > deadline:
            yield Finding("error", (), "Lint ran out of time.", "Simplify the checks and templates.")
            return


def _ordered(findings: Iterable[Finding]) -> list[Finding]:
    distinct: dict[tuple[Location, str], Finding] = {}
    for finding in findings:
        distinct.setdefault((finding.location, finding.message), finding)
    return sorted(distinct.values(), key=lambda found: (LEVELS.index(found.level), not found.blocks_sending))
