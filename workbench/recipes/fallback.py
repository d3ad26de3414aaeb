"""Fill in a recipe's fallback and summary templates. Neither calls a model."""

from collections.abc import Mapping
from datetime import datetime

from workbench.core.attachments import with_texts
from workbench.core.values import Json
from workbench.errors import RecipeError, WorkbenchError
from workbench.recipes.recipe import Recipe
from workbench.recipes.sandbox import Allowance, read_template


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


def summarize(recipe: Recipe, value: Json) -> str | None:
    """The summary, or None if there is no template or it fails. A failing summary must not fail the run."""
    try:
        return render_summary(recipe.summary, value) if recipe.summary else None
    except WorkbenchError:
        return None


def render_summary(template: str, value: Json) -> str:
    fields = value if isinstance(value, dict) else {}
    return read_template(template).text({"value": value, **fields}, Allowance()).strip()
