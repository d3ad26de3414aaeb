"""The state of the Inspect page: one reply, and what it is validated against."""

from collections.abc import Mapping
from typing import Any, Literal, Self, TypeAlias

from workbench.analysis.samples import Sample
from workbench.core.values import dump
from workbench.recipes.recipe import Recipe
from workbench.render.align import likeness
from workbench.ui.workspace.section import SavedRecipe, Section, drafts_under

Against: TypeAlias = Literal["No schema", "Schema", "Recipe"]
WORKING, WITH_REPLY, BUNDLED = "working", "handed", "bundled:"  # Values of `recipe_choice`.

_SAME_REPLY = 0.6  # Text at least this similar to a sample counts as an edit of it.


class InspectState(Section):
    reply: str | None = None  # None until the first visit, which loads a sample.
    finish_reason: str = "unknown"
    sample_id: str | None = None
    against: Against = "No schema"
    schema_text: str = ""
    recipe_choice: str = WORKING  # WORKING, WITH_REPLY, or BUNDLED followed by the recipe's name.
    reply_recipe: SavedRecipe | None = None  # The recipe that came with the reply.
    switches: dict[str, bool] = {}  # The repair switches that the user moved. The rest follow the recipe.

    def load(
        self,
        text: str,
        finish_reason: str | None = None,
        *,
        recipe: Recipe | None = None,
        schema: Mapping[str, Any] | None = None,
    ) -> None:
        self.reply, self.finish_reason = text, finish_reason or "unknown"
        self.sample_id, self.switches = None, {}
        if recipe is not None:
            self.against, self.recipe_choice, self.reply_recipe = "Recipe", WITH_REPLY, recipe
        elif schema is not None:
            self.against, self.schema_text = "Schema", dump(schema, indent=2)
        else:
            self.against = "No schema"

    def load_sample(self, sample: Sample) -> None:
        recipe = sample.load_recipe() if sample.recipe else None
        self.load(sample.text, sample.finish_reason, recipe=recipe, schema=sample.json_schema)
        self.sample_id = sample.id
        if isinstance(sample.recipe, str):
            self.recipe_choice, self.reply_recipe = BUNDLED + sample.recipe, None

    def leave_sample(self, sample: Sample | None) -> None:
        """An edited sample keeps its schema and finish reason. A different reply does not inherit them."""
        self.sample_id = None
        if sample is None or likeness(sample.text, self.reply or "") > _SAME_REPLY:
            return
        if self.finish_reason == sample.finish_reason:
            self.finish_reason = "unknown"
        if self.against == "Schema" and self.schema_text == dump(sample.json_schema, indent=2):
            self.against = "No schema"

    @classmethod
    def from_format_1(cls, drafts: dict[str, Any]) -> Self:
        names = {"reply": "reply", "finish_reason": "finish", "sample_id": "sample", "against": "judge"}
        names |= {"schema_text": "schema", "recipe_choice": "recipe", "reply_recipe": "handed"}
        return cls.from_drafts(drafts, "inspect.", names, switches=drafts_under(drafts, "inspect.switch."))
