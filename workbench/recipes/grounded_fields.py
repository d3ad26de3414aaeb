"""Which fields of a recipe must be found in the input, and whether validating a reply needs that input."""

import re
from collections.abc import Collection, Iterator
from itertools import islice

from workbench.core.values import Location, json_path
from workbench.recipes.recipe import Recipe
from workbench.schema.index import Choice, Outline

_INPUT_NAME = re.compile(r"(?<![\w.])(input|row)\b")
_MAX_DEPTH = 5  # A schema may be recursive.
_MAX_PLACES = 1000


def reads_input(recipe: Recipe) -> bool:
    """Whether a rule or check may give another result when it has the reply's input."""
    expressions = [rule.expression or "" for rule in recipe.rules]
    expressions += [check.expression for check in recipe.checks]
    return (
        any(check.grounded for check in recipe.checks)
        or any(rule.needs_input for rule in recipe.rules)
        or any(map(_INPUT_NAME.search, expressions))
    )


def grounded_paths(recipe: Recipe) -> list[str]:
    return list(dict.fromkeys(check.path for check in recipe.checks if check.grounded))


def with_grounded_paths(recipe: Recipe, paths: Collection[str]) -> Recipe:
    """The recipe with a grounded check for exactly these paths. Its other checks stay as they are."""
    kept = [check for check in recipe.checks if not check.grounded or check.path in paths]
    added = [
        {"name": "in the input", "path": path, "grounded": True}
        for path in paths
        if path not in grounded_paths(recipe)
    ]
    return recipe.edit({"checks": [*kept, *added]})


def quotable_paths(recipe: Recipe) -> list[str]:
    """The schema's texts and numbers, apart from enums: the fields that could quote the input."""
    places = islice(_places(Outline(recipe.json_schema or {}).root, ()), _MAX_PLACES)
    paths = (
        json_path(location, any_index=True)
        for location, choice in places
        for form in choice.forms
        if location and form.members is None and form.types & {"string", "number", "integer"}
    )
    return list(dict.fromkeys(paths))


def _places(choice: Choice, location: Location) -> Iterator[tuple[Location, Choice]]:
    yield location, choice
    for form in choice.forms if len(location) < _MAX_DEPTH else ():
        for key, field in form.fields.items():
            yield from _places(field, (*location, key))
        if "items" in form.schema:
            yield from _places(form.child(0), (*location, 0))
