"""Name a new recipe. Labels and versions go by name, so it must not take that of an earlier one."""

from collections.abc import Sequence

from workbench.history.labels import unused_name
from workbench.recipes.recipe import Recipe
from workbench.recipes.tables import task_name
from workbench.ui import histories
from workbench.ui.components.session import workspace
from workbench.ui.workspace.tab_files import earlier_tabs


def name_after(files: Sequence[str]) -> str:
    """The name that the files share but for their numbers, as in invoice-07.pdf, or else the first one's."""
    stems = [task_name(name) for name in files]
    shared, *others = {stem.strip("0123456789_-") for stem in stems}
    return shared if len(shared) > 2 and not others else stems[0]


def named_anew(recipe: Recipe) -> Recipe:
    """A new recipe, under a name that no other has, in the user's folder, the history or any tab."""
    tabs = [workspace(), *(each.workspace for each in earlier_tabs(workspace()))]
    drafts = [tab.draft for tab in tabs] + [each.draft for tab in tabs for each in tab.unsaved]
    in_use = [draft.recipe.name for draft in drafts]
    return recipe.edit({"name": unused_name(recipe.name, histories.history(), in_use)})
