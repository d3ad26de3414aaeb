"""Fill in a recipe's fallback and summary templates. Neither calls a model."""

import math
from collections.abc import Mapping
from datetime import datetime

from workbench.core.attachments import with_texts
from workbench.core.values import Json, dump
from workbench.errors import RecipeError, WorkbenchError
from workbench.recipes.recipe import Recipe
from workbench.recipes.sandbox import Allowance, read_template
from workbench.schema.index import Choice, Outline

_MAX_DEPTH = 8
_MAX_ITEMS = 10
_NEUTRAL = ("unknown", "other", "none")
_BOUNDS = ("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum")
_BY_FORMAT = {
    "date": "{{ today }}",
    "date-time": "{{ today }}T00:00:00Z",
    "iso-date-time": "{{ now }}",
    "time": "00:00:00Z",
    "iso-time": "00:00:00",
    "email": "unknown@example.com",
    "uri": "https://example.com",
    "uuid": "00000000-0000-0000-0000-000000000000",
}


def fill_fallback(recipe: Recipe, row: Mapping[str, Json], now: datetime) -> Json:
    """The fallback value, not yet validated. The same row and time always give the same value."""
    if recipe.fallback is None:
        raise RecipeError(f"The recipe {recipe.name!r} has no fallback. Add `fallback.template` to it.")
    clock = {"now": now.isoformat(timespec="seconds"), "today": now.date().isoformat()}
    cells = with_texts(dict(row))
    values, allowance = {"row": cells, **cells, **clock}, Allowance()

    def fill(node: Json) -> Json:
        if isinstance(node, dict):
            return {key: fill(item) for key, item in node.items()}
        if isinstance(node, list):
            return [fill(item) for item in node]
        if isinstance(node, str) and "{" in node:
            return read_template(node).value(values, allowance)
        return node

    return fill(recipe.fallback.template)


def starting_fallback(recipe: Recipe) -> Json:
    """A template to edit: each required field, with its default or the emptiest value that it allows."""
    return _emptiest(Outline(recipe.json_schema or {"type": "object"}).root, depth=0)


def _emptiest(choice: Choice, depth: int) -> Json:
    members = sorted(choice.members or (), key=lambda member: str(member).lower() not in _NEUTRAL)
    if stated := [each for each in choice.defaults if choice.admits(each)]:
        return _literal(stated[0])
    if not choice.forms or depth > _MAX_DEPTH or (depth and choice.asks_for("null")):
        return None
    if members:
        return _literal(members[0])
    form = next((form for form in choice.forms if form.types != {"null"}), choice.forms[0])
    schema = form.schema
    if choice.asks_for("object") and "object" in form.types:
        return {
            key: _emptiest(field, depth + 1) for key, field in form.fields.items() if key in form.required
        }
    if choice.asks_for("array") and "array" in form.types:
        length = min(int(schema.get("minItems", 0)), _MAX_ITEMS)
        return [_emptiest(form.child(index), depth + 1) for index in range(length)]
    if schema.get("format") in _BY_FORMAT:
        return _BY_FORMAT[schema["format"]]
    bounds = [schema[key] for key in _BOUNDS if key in schema]
    numbers = [0, *bounds, *(math.floor(bound) + step for bound in bounds for step in (1, -1))]
    texts = ["", "unknown", "?" * min(int(schema.get("minLength", 0)), 100)]
    tried = [*texts, *numbers, sum(bounds) / 2, False, *schema.get("examples", ())]
    fitting = (each for each in tried if choice.validator and choice.validator.is_valid(each))
    return _literal(next(fitting, ""))  # Lint names a field that is left invalid, such as one with a pattern.


def _literal(value: Json) -> Json:
    """A value from the schema, written so that no part of it is read as a template."""
    if isinstance(value, dict):
        return {key: _literal(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(_literal, value))
    return "{{ " + dump(value) + " }}" if isinstance(value, str) and "{" in value else value


def summarize(recipe: Recipe, value: Json) -> str | None:
    """The summary, or None if there is no template or it fails. A failing summary must not fail the run."""
    try:
        return render_summary(recipe.summary, value) if recipe.summary else None
    except WorkbenchError:
        return None


def render_summary(template: str, value: Json) -> str:
    fields = value if isinstance(value, dict) else {}
    return read_template(template).text({"value": value, **fields}, Allowance()).strip()
