"""The pipeline for each saved reply."""

import json
import os
from dataclasses import dataclass
from functools import lru_cache
from typing import TYPE_CHECKING, Any

from workbench.errors import SchemaError
from workbench.files.logs import BadRow, LoggedReply
from workbench.pipeline.pipeline import Pipeline
from workbench.pipeline.trace import Trace

if TYPE_CHECKING:
    from workbench.recipes.recipe import Recipe


@dataclass(frozen=True, slots=True)
class Judge:
    """Plain data, so that it travels to other processes, each of which compiles a schema only once."""

    schema: str | type | None  # JSON text, or a Pydantic class. None: each reply's own schema.
    recipe: str | None  # JSON text. With neither, a run's reply is judged by its own recipe.

    @staticmethod
    def of(schema: Any = None, recipe: "Recipe | str | os.PathLike[str] | None" = None) -> "Judge":
        """Raises at once if the schema or the recipe cannot be used."""
        if recipe is None:
            Pipeline(schema)
            written = None
        else:
            from workbench.recipes.recipe import Recipe

            loaded = recipe if isinstance(recipe, Recipe) else Recipe.load(os.fspath(recipe))
            loaded.pipeline(schema=schema)
            schema = loaded.json_schema if schema is None else schema
            written = json.dumps(loaded.to_dict())
        return Judge(schema if schema is None or isinstance(schema, type) else json.dumps(schema), written)

    def trace(self, reply: LoggedReply) -> Trace | BadRow:
        schema = self.schema
        if schema is None and reply.schema is not None:
            schema = _encode(reply.schema)
        pipeline = _pipeline(schema, self.recipe or (reply.recipe if self.schema is None else None))
        if isinstance(pipeline, str):
            return BadRow(reply.line, f"The row's schema cannot be used. {pipeline}")
        return pipeline.repair(reply.text, reply.finish_reason)


_encode = json.JSONEncoder(check_circular=False, default=str).encode


@lru_cache(maxsize=1024)
def _pipeline(schema: str | type | None, recipe: str | None) -> Pipeline | str:
    """The pipeline, or why there is none: a bad schema may come on a million rows."""
    loaded = json.loads(schema) if isinstance(schema, str) else schema
    try:
        if recipe is None:
            return Pipeline(loaded)
        from workbench.recipes.recipe import Recipe

        return Recipe.from_dict(json.loads(recipe)).pipeline(schema=loaded)
    except SchemaError as error:
        return str(error)
