"""Convert the parts of a recipe, and the cells of an input row, to and from the text in an editor."""

import re
from collections.abc import Mapping
from contextlib import suppress
from functools import lru_cache, reduce
from json import loads
from typing import Any, Literal, TypeAlias

from workbench.core.config_model import read_part
from workbench.core.values import Json, Location, dump, value_at
from workbench.core.yaml_text import read_yaml, read_yaml_with_lines, write_yaml
from workbench.errors import SchemaError, WorkbenchError
from workbench.pipeline.pipeline import Pipeline
from workbench.recipes.file_format import MAX_FORMAT_2_EXAMPLES
from workbench.recipes.recipe import Recipe
from workbench.recipes.versions import digest
from workbench.schema.infer import covering_schema
from workbench.schema.load import read_schema

# line: one line. text: kept as typed. lines: a list with an entry on each line.
# integer: one line too, because a browser's number field rounds anything over 2**53.
Kind: TypeAlias = Literal["line", "integer", "text", "lines", "yaml", "schema"]

PARTS: dict[str, tuple[str, Kind]] = {
    "name": ("Recipe name", "line"),
    "description": ("Description", "line"),
    "model.name": ("Default model", "line"),
    "model.reasoning_effort": ("Reasoning effort", "line"),
    "model.seed": ("Seed", "integer"),
    "model.stop": ("Stop sequences", "yaml"),
    "model.send_schema_as": ("Send the schema as", "yaml"),
    "model.extra_body": ("Extra body fields", "yaml"),
    "prompt.instructions": ("Instructions", "text"),
    "schema": ("Schema", "schema"),
    "prompt.user": ("User message", "text"),
    "prompt.examples": ("Examples", "yaml"),
    "prompt.turns": ("Earlier turns", "yaml"),
    "prompt.attachments": ("Attachments", "lines"),
    "prompt.reference": ("Quick reference", "text"),
    "prompt.prohibitions": ("Prohibitions", "lines"),
    "rules": ("Rules", "yaml"),
    "checks": ("Checks", "yaml"),
    "retry.common_fixes": ("Common fixes", "lines"),
    "retry.escalate_to": ("Escalate to", "line"),
    "split": ("Split long inputs", "yaml"),
    "fallback": ("Fallback", "yaml"),
    "tools": ("Look-up tools", "yaml"),
    "routes": ("Routes", "yaml"),
    "scoring": ("Scoring", "yaml"),
    "summary": ("Summary", "text"),
    "inputs": ("Saved inputs", "yaml"),
}


def text_of(recipe: Recipe, place: str) -> str:
    kind = PARTS[place][1]
    if _is_large_pool(recipe, place):
        return (
            f"# A pool of {len(recipe.prompt.examples):,} examples. Edit them in the file beside the recipe."
        )
    if kind in ("yaml", "schema"):
        if place == "split" and recipe.split:  # With only defaults it is empty as data, but it is on.
            return as_yaml({"tokens": recipe.split.tokens} | _data_at(recipe, place))
        return as_yaml(_data_at(recipe, place) or None)
    value = reduce(getattr, place.split("."), recipe)
    if value is None:
        return ""
    return "\n".join(value) if isinstance(value, tuple) else str(value)


def _is_large_pool(recipe: Recipe, place: str) -> bool:
    return place == "prompt.examples" and len(recipe.prompt.examples) > MAX_FORMAT_2_EXAMPLES


def apply_texts(recipe: Recipe, texts: Mapping[str, str]) -> tuple[Recipe, dict[str, str]]:
    """Apply each text that can be read. Returns the new recipe, and an error message for each other text."""
    typos, data = {}, recipe.to_dict()
    for place, text in texts.items():
        try:
            value = _read(place, text)
            if value is None and text.strip() and _is_large_pool(recipe, place):
                continue  # Only the comment that stands for it.
            if dump(value) != dump(value_at(data, *place.split("."))):
                default = value_at(Recipe().model_dump(by_alias=True), *place.split("."))
                recipe = recipe.edit({place: default if value is None else value})
        except WorkbenchError as error:
            typos[place] = re.sub(r"^Recipe, (line)?", lambda found: "Line" if found[1] else "", str(error))
    return recipe, typos


def lines_in(texts: Mapping[str, str]) -> dict[Location, int]:
    """For `lint`: the line of each location of the recipe, within the editor that holds it."""
    lines: dict[Location, int] = {}
    for place, text in texts.items():
        if PARTS[place][1] in ("yaml", "schema") and schema_language(text) == "yaml":
            with suppress(WorkbenchError):
                lines |= _lines_of_yaml(place, text)
    return lines


@lru_cache(maxsize=32)
def _lines_of_yaml(place: str, text: str) -> dict[Location, int]:
    lines = read_yaml_with_lines(text)[1]
    return {(*place.split("."), *location): line for location, line in lines.items() if location}


def says_the_same(recipe: Recipe, place: str, text: str) -> bool:
    edited, typos = apply_texts(recipe, {place: text})
    return not typos and digest(edited) == digest(recipe)


@lru_cache(maxsize=128)
def _read(place: str, text: str) -> Json:
    """The validated data that the text gives for that part of the recipe, or None for the default."""
    kind, path, lines = PARTS[place][1], tuple(place.split(".")), {}
    if not text.strip():
        return None
    if kind == "yaml":
        value, own_lines = read_yaml_with_lines(text)
        lines = {(*path, *location): line for location, line in own_lines.items()}
    elif kind == "lines":
        numbered = [(number, line) for number, line in enumerate(text.split("\n"), 1) if line.strip()]
        value = [line.strip() for _, line in numbered]
        lines = {(*path, index): number for index, (number, _) in enumerate(numbered)}
    elif kind == "integer":
        value = read_yaml(text)
    elif kind == "schema":
        value = read_schema(text)
    else:
        value = text.strip() if kind == "line" else text
    if value is None:  # Only comments.
        return None
    alone = reduce(lambda inner, key: {key: inner}, reversed(path), value)
    if place == "prompt.examples":  # It may be a pool, so leave the limit on its size to `Recipe.edit`.
        alone["prompt"]["nearest_examples"] = 1
    return _data_at(read_part(Recipe, alone, lines), place)


def _data_at(recipe: Recipe, place: str) -> Json:
    return value_at(recipe.to_dict(), *place.split("."))


def as_yaml(data: Json) -> str:
    return "" if data is None else _written(dump(data))


@lru_cache(maxsize=128)
def _written(json_text: str) -> str:
    return write_yaml(loads(json_text))


def schema_language(text: str) -> Literal["python", "yaml"]:
    """The language for syntax highlighting. YAML highlighting also works for JSON."""
    return "python" if re.search(r"^class \w", text, re.MULTILINE) else "yaml"


def cell_text(cell: Json) -> str:
    return cell if isinstance(cell, str) else as_yaml(cell) or "null"


def read_cell(text: str, like: Json) -> Json:
    """Keep an input as text, unless the example value `like` is a list, an object or a number."""
    return text if isinstance(like, str) else read_yaml_with_lines(text)[0]


def schema_from_example(text: str) -> dict[str, Any]:
    """From a pasted example of the answer, which may itself need repair."""
    trace = Pipeline().repair(text, finish_reason="stop")
    if not trace.ok:
        raise SchemaError(f"The example cannot be read. {trace.problems[0].message} Paste one JSON value.")
    return covering_schema([trace.value])
