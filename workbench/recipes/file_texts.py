"""Carry the editors' text into a recipe file and back, so that comments and Pydantic source are saved.

A YAML editor's text becomes the body of its section. Pydantic source becomes a block of comments above
`schema`, which still holds the JSON Schema, so every release reads the file in the same way.
"""

import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from textwrap import dedent, indent

from workbench.core.yaml_text import unfenced
from workbench.errors import WorkbenchError
from workbench.recipes.data_files import split_off_pool
from workbench.recipes.editor_texts import PARTS, says_the_same, schema_language
from workbench.recipes.recipe import Recipe
from workbench.recipes.versions import digest
from workbench.recipes.yaml_update import sections

YAML_PLACES = tuple(place for place, (_, kind) in PARTS.items() if kind in ("yaml", "schema"))

_SOURCE_TITLE = "# The schema was made from this Pydantic source. Only the app's editor reads it.\n"
_SOURCE_MARK = "#|"
_SOURCE = re.compile(rf"^{re.escape(_SOURCE_TITLE)}((?:{re.escape(_SOURCE_MARK)}.*\n)*)", re.MULTILINE)


def texts_in(file_text: str, recipe: Recipe) -> dict[str, str]:
    """The editors' text for the recipe that `file_text` holds, by place."""
    file_text, _ = split_off_pool(_ended(unfenced(file_text)))
    texts = {}
    for place, section in sections(file_text).items():
        if place in YAML_PLACES:
            body = dedent(file_text[section].partition("\n")[2])
            if says_the_same(recipe, place, body):
                texts[place] = body
    if found := _SOURCE.search(file_text):
        source = "\n".join(line[len(_SOURCE_MARK) + 1 :] for line in found[1].splitlines())
        if says_the_same(recipe, "schema", source):  # Otherwise the schema was edited in the file since.
            texts["schema"] = source
    return texts


def with_texts(file_text: str, recipe: Recipe, texts: Mapping[str, str], folder: Path | None = None) -> str:
    """`file_text`, which holds `recipe`, with the editors' text. A text that cannot be placed is left out."""
    present = texts_in(file_text, recipe)
    for place in YAML_PLACES:
        text = texts.get(place, "").strip("\n").rstrip()
        if text and text != present.get(place, "").rstrip() and says_the_same(recipe, place, text):
            changed = _with_text(file_text, place, text)
            with suppress(WorkbenchError):  # For example, another section uses an anchor in the old text.
                if digest(Recipe.from_yaml(changed, folder=folder)) == digest(recipe):
                    file_text = changed
    return file_text


def _with_text(file_text: str, place: str, text: str) -> str:
    file_text = _ended(_SOURCE.sub("", file_text) if place == "schema" else file_text)
    *parents, key = place.split(".")
    without_pool, pool = split_off_pool(file_text)
    if pool and place == "prompt.examples":
        return file_text
    if (section := sections(without_pool).get(place)) is None:  # The editor holds only comments.
        return file_text if parents else f"{file_text}{key}:\n{indent(text, '  ')}\n"
    before, old, after = file_text[: section.start], file_text[section], file_text[section.stop :]
    if place == "schema" and schema_language(text) == "python":
        source = "".join(f"{_SOURCE_MARK} {line}".rstrip() + "\n" for line in text.splitlines())
        return before + _SOURCE_TITLE + source + old + after
    heading = old.partition("\n")[0]
    margin = heading.removesuffix(heading.lstrip(" "))
    if not re.fullmatch(r"[^:]*: *(#.*)?", heading):  # The old value starts on the key's line.
        heading = f"{margin}{key}:"
    return f"{before}{heading}\n{indent(text, margin + '  ')}\n{after}"


def _ended(text: str) -> str:
    return text.removesuffix("\n") + "\n"
