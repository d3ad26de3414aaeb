"""Turn what was typed and chosen in step 3 into a recipe. No Streamlit."""

from typing import Any

from workbench.core.yaml_text import read_yaml, write_yaml
from workbench.errors import RecipeError
from workbench.recipes.recipe import Recipe
from workbench.recipes.versions import diff
from workbench.ui.failures.reply_source import CHECKING_SECTIONS
from workbench.ui.workspace.failures import WhatIfEdit

_RULES_HINT = """\
# rules:
#  - action: rename   # or default, set, copy, map, drop, clamp, compute
#    path: $..price
#    to: unit_price
#    because: The model shortens this key.
"""


def starting_text(recipe: Recipe) -> str:
    data = recipe.to_dict()
    parts = [write_yaml({name: data[name]}) for name in ("rules", "checks", "schema") if name in data]
    return ("" if recipe.rules else _RULES_HINT) + "\n".join(parts)


def edited_recipe(edit: WhatIfEdit, current: Recipe) -> Recipe:
    """`current` with the edit. Changes that reached the recipe after the edit was started are kept too."""
    places = {change.place: change.after for change in diff(edit.base, current)}
    changes = {
        change.place: _merged(change.before, change.after, places.get(change.place, change.before))
        for change in diff(edit.base, _apply(edit))
    }
    return current.edit(changes)


def _apply(edit: WhatIfEdit) -> Recipe:
    text = starting_text(edit.base) if edit.text is None else edit.text
    typed = Recipe.from_yaml(text if read_yaml(text) else "{}")
    written = {change.section for change in diff(Recipe(), typed)}
    for change in diff(edit.base, typed):
        if change.section in written and change.section not in CHECKING_SECTIONS:
            raise RecipeError(
                f'Replay cannot test a change to "{change.section}". Remove that section here, and edit it '
                "in the Playground."
            )
    repair = {
        # A `repair` section in the text adds to what is chosen in the boxes below it.
        name: list(dict.fromkeys([*(kept if chosen is None else chosen), *in_text]))
        for name, chosen, kept, in_text in (
            ("allow", edit.allow, edit.base.repair.allow, typed.repair.allow),
            ("off", edit.off, edit.base.repair.off, typed.repair.off),
        )
    }
    changes = {"rules": typed.rules, "checks": typed.checks, "schema": typed.json_schema}
    return edit.base.edit(changes | {f"repair.{name}": names for name, names in repair.items()})


def _merged(base: Any, edited: Any, current: Any) -> Any:
    """A list gets both sides' additions and removals. For any other value, the edit wins."""
    if not isinstance(base, list):
        return edited
    kept = [item for item in edited if item in current or item not in base]
    return kept + [item for item in current if item not in base and item not in edited]
