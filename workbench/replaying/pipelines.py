"""Which schema and recipe a saved reply is checked against, and the pipeline for them."""

import json
import os
from collections.abc import Iterable
from functools import lru_cache
from typing import TYPE_CHECKING, Any, NamedTuple

from workbench.core.messages import SavedReply
from workbench.core.values import shorten
from workbench.errors import SchemaError
from workbench.files.records import BadRow
from workbench.pipeline.pipeline import Pipeline
from workbench.pipeline.trace import Trace

if TYPE_CHECKING:
    from workbench.pipeline.rules.model import Rule
    from workbench.recipes.recipe import Recipe

_to_json = json.JSONEncoder(check_circular=False, default=str).encode


class Task(NamedTuple):
    """A schema and a recipe to check replies against.

    Both are held as JSON text, so that a task can be sent to other processes and used as a cache key.
    """

    schema_source: Any  # JSON text or a Python class. None means that each reply brings its own schema.
    recipe_json: str | None
    ignore_tools: tuple[str, ...] = ()  # Calls to these tools are look-ups, and not answers.

    @staticmethod
    def of(
        schema: Any = None,
        recipe: "Recipe | str | os.PathLike[str] | None" = None,
        ignore_tools: Iterable[str] | str = (),
    ) -> "Task":
        """`schema` replaces the recipe's own. Raises at once if either cannot be used."""
        if recipe is None:
            Pipeline(schema)
            recipe_json = None
        else:
            from workbench.recipes.recipe import Recipe

            loaded = recipe if isinstance(recipe, Recipe) else Recipe.load(os.fspath(recipe))
            loaded.pipeline(schema=schema)
            schema = loaded.json_schema if schema is None else schema
            recipe_json = json.dumps(loaded.to_dict())
        tools = (ignore_tools,) if isinstance(ignore_tools, str) else tuple(ignore_tools)
        return Task(json.dumps(schema) if isinstance(schema, dict | bool) else schema, recipe_json, tools)

    @property
    def schema(self) -> Any:
        return json.loads(self.schema_source) if isinstance(self.schema_source, str) else self.schema_source

    @property
    def recipe(self) -> "Recipe":
        """A blank recipe, if the task has none."""
        return _load_recipe(self.recipe_json)

    def for_reply(self, reply: SavedReply) -> "Task":
        """A task without a schema takes the reply's own schema and, if it has no recipe, the reply's too."""
        if self.schema_source is not None:
            return self
        return Task(
            None if reply.schema is None else _to_json(reply.schema),
            self.recipe_json or reply.recipe,
            self.ignore_tools,
        )

    def pipeline(self, changed: "Recipe | None" = None) -> Pipeline:
        """With `changed`, that recipe takes the place of the task's own."""
        if changed is None and self.recipe_json is None:
            return Pipeline(self.schema)  # Loading the recipe package would slow the start of a replay.
        return (changed or self.recipe).pipeline(schema=self.schema)

    def with_rules(self, rules: "Iterable[Rule]") -> "Recipe":
        return self.recipe.edit({"rules": [*self.recipe.rules, *rules]})

    def trace(self, reply: SavedReply) -> Trace | BadRow:
        pipeline = _pipeline_or_error(self.for_reply(reply))
        if isinstance(pipeline, str):
            return BadRow(reply.line, f"The row's schema cannot be used. {pipeline}")
        trace = pipeline.with_input(reply.input).repair(reply.text, reply.finish_reason)
        if reply.tool in self.ignore_tools or (
            reply.tool and not trace.ok and _differ(reply.schema, pipeline.schema)
        ):
            return BadRow(reply.line, f"call to the tool {shorten(reply.tool or '')}", "skipped")
        return trace

    @property
    def accepts_anything(self) -> bool:
        """Whether only JSON syntax is checked. Ask the task that `for_reply` returns."""
        return _accepts_anything(self)


def no_schema_caveat(unchecked: int, total: int) -> list[str]:
    """A sentence if any reply had no schema, else nothing."""
    which = "The replies have" if unchecked == total else f"{unchecked:,} of the {total:,} replies have"
    return (
        [f"{which} no schema that constrains them, so only their JSON syntax was checked."]
        if unchecked
        else []
    )


def _differ(tool_schema: Any, schema: Any) -> bool:
    """Whether the request declares a tool that has none of the answer's fields, and so is a look-up."""
    declared, wanted = (
        each.get("properties") if isinstance(each, dict) else None for each in (tool_schema, schema)
    )
    return isinstance(declared, dict) and bool(wanted) and declared.keys().isdisjoint(wanted or ())


@lru_cache(maxsize=256)
def _load_recipe(recipe_json: str | None) -> "Recipe":
    from workbench.recipes.recipe import Recipe

    return Recipe() if recipe_json is None else Recipe.from_dict(json.loads(recipe_json))


@lru_cache(maxsize=1024)
def _accepts_anything(task: Task) -> bool:
    return not isinstance(pipeline := _pipeline_or_error(task), str) and pipeline.accepts_anything


@lru_cache(maxsize=1024)
def _pipeline_or_error(task: Task) -> Pipeline | str:
    """Errors are cached too, because the same bad schema may appear on a million rows."""
    try:
        return task.pipeline()
    except SchemaError as error:
        return str(error)
