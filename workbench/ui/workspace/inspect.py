"""The state of the Inspect page: one reply, and what it is validated against."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Literal, TypeAlias

from workbench.core.attachments import with_texts
from workbench.core.label_columns import without_labels
from workbench.core.values import dump
from workbench.core.yaml_text import read_yaml
from workbench.recipes.editor_texts import as_yaml
from workbench.recipes.recipe import Recipe
from workbench.render.diff import likeness
from workbench.replaying.samples import Sample
from workbench.ui.workspace.section import Binding, SavedRecipe, Section, memory_only

Against: TypeAlias = Literal["No schema", "Schema", "Recipe"]
WORKING, WITH_REPLY, BUNDLED = "working", "handed", "bundled:"  # Values of `recipe_choice`.

_MAX_REPLACED = 5
_SAME_REPLY = 0.6  # Text at least this similar to the reply counts as an edit of it.


class Reset(Section):
    """The settings that a new reply did not inherit from the one before it."""

    names: list[str]  # As the page lists them.
    old_values: dict[str, Any]  # By field of `InspectState`.


class InspectState(Section):
    reply: str | None = None  # None until the first visit, which loads a sample.
    finish_reason: str = "unknown"
    sample_id: str | None = None
    against: Against = "No schema"
    schema_text: str = ""
    recipe_choice: str = WORKING  # WORKING, WITH_REPLY, or BUNDLED followed by the recipe's name.
    reply_recipe: SavedRecipe | None = None  # The recipe that came with the reply.
    switches: dict[str, bool] = {}  # The repair switches that the user moved. The rest follow the recipe.
    input_text: str = ""  # The input that the reply answers, for rules and checks that read it.
    input_is_row: bool = False  # Whether that text is YAML that holds several variables.
    came_with_reply: str | None = None  # The `_validator` that was loaded together with the reply.
    reset: Reset | None = memory_only()
    is_typed: bool = True  # Whether the editors hold text of the user's, and not only what was loaded.
    replaced: list["InspectState"] = []  # Typed work that something loaded has replaced, the latest last.

    @property
    def _validator(self) -> str | None:
        return {"Schema": self.schema_text, "Recipe": self.recipe_choice}.get(self.against)

    def read_input(self) -> dict[str, Any] | None:
        """The input as a row of variables. None while its field is empty."""
        if not self.input_text.strip():
            return None
        row = read_yaml(self.input_text) if self.input_is_row else None
        return row if isinstance(row, dict) else {"input": self.input_text}

    def load(
        self,
        text: str,
        finish_reason: str | None = None,
        *,
        recipe: Recipe | None = None,
        schema: Mapping[str, Any] | None = None,
        input: Mapping[str, Any] | None = None,
    ) -> None:
        self.keep_typed_work()
        self.is_typed = False
        row = with_texts(dict(without_labels(input or {}))) or {"input": ""}
        self.input_is_row = list(row) != ["input"] or not isinstance(row["input"], str)
        self.input_text = as_yaml(row) if self.input_is_row else row["input"]
        self.reply, self.finish_reason = text, finish_reason or "unknown"
        self.sample_id, self.switches, self.reset = None, {}, None
        if recipe is not None:
            self.against, self.recipe_choice, self.reply_recipe = "Recipe", WITH_REPLY, recipe
        elif schema is not None:
            self.against, self.schema_text = "Schema", dump(schema, indent=2)
        else:
            self.against = "No schema"
        self.came_with_reply = self._validator

    def load_sample(self, sample: Sample) -> None:
        recipe = sample.load_recipe()
        if recipe.to_dict().keys() <= {"format", "name", "schema", "repair"} and recipe.name == Recipe().name:
            # The sample holds only a schema and repair switches, so restore those and choose no recipe.
            self.load(sample.text, sample.finish_reason, schema=sample.json_schema or recipe.json_schema)
            self.switches = dict.fromkeys(recipe.repair.off, False) | dict.fromkeys(recipe.repair.allow, True)
        else:
            self.load(sample.text, sample.finish_reason, recipe=recipe, input=sample.input)
        if isinstance(sample.recipe, str):
            self.recipe_choice = self.came_with_reply = BUNDLED + sample.recipe
            self.reply_recipe = None
        self.sample_id = sample.id

    def type_reply(self, text: str) -> None:
        """An edited reply keeps its settings. A different reply does not inherit them."""
        self.is_typed = self.is_typed or text != self.reply
        old, self.reply = (self.reply or "").strip(), text
        is_shortened = bool(text.strip()) and old.startswith(text.strip())
        if old and not (text.strip().startswith(old) or is_shortened or likeness(old, text) > _SAME_REPLY):
            self._reset_settings()

    def bind_text(self, field: Literal["schema_text", "input_text"]) -> Binding[str]:
        def type_text(text: str) -> None:
            self.is_typed = self.is_typed or text != getattr(self, field)
            setattr(self, field, text)

        return replace(self.bind(field), set=type_text)

    def keep_typed_work(self) -> None:
        """Call it before the editors are overwritten, so that `restore_typed_work` can bring them back."""
        if self.is_typed and (self.reply or self.schema_text or self.input_text):
            work = self.model_copy(update={"replaced": [], "switches": dict(self.switches)})
            self.replaced = [*self.replaced, work][-_MAX_REPLACED:]

    def restore_typed_work(self) -> None:
        """Work that was typed since then is kept too, behind the older entries."""
        if not self.replaced:
            return
        work, waiting = self.replaced[-1], self.replaced[:-1]
        self.replaced = []
        self.keep_typed_work()
        waiting = self.replaced + waiting
        for field, value in work:
            setattr(self, field, value)
        self.replaced = waiting

    def _reset_settings(self) -> None:
        """A schema or recipe that the user chose stays, since they may try several replies against it."""
        resets: dict[str, tuple[str, Any]] = {}
        if self.came_with_reply is not None and self._validator == self.came_with_reply:
            resets["against"] = f"the {self.against.lower()}", "No schema"
        if self.finish_reason != "unknown":
            resets["finish_reason"] = f"the finish reason ({self.finish_reason})", "unknown"
        if self.switches:
            resets["switches"] = "the repair switches", {}
        names, old_values = [name for name, _ in resets.values()], self.model_dump(include=set(resets))
        self.reset = Reset(names=names, old_values=old_values) if resets else None
        self.came_with_reply = None
        for field, (_, value) in resets.items():
            setattr(self, field, value)

    def undo_reset(self) -> None:
        for field, value in self.reset.old_values.items() if self.reset else ():
            setattr(self, field, value)
        self.reset = None
