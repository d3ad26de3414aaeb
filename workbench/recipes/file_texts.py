"""Carry the editors' text into a recipe file and back, so that comments and Pydantic source are saved.

A YAML editor's text becomes the body of its section. Pydantic source becomes a block of comments above
`schema`, which still holds the JSON Schema, so every release reads the file in the same way.
"""

import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from textwrap import dedent, indent

from workbench.errors import WorkbenchError
from workbench.recipes.editor_texts import PARTS, says_the_same, schema_language
from workbench.recipes.recipe import Recipe
from workbench.recipes.versions import digest

YAML_PLACES = tuple(place for place, (_, kind) in PARTS.items() if kind in ("yaml", "schema"))

_SOURCE_TITLE = "# The schema was made from this Pydantic source. Only the app's editor reads it.\n"
_SOURCE_MARK = "#|"
_SOURCE = re.compile(rf"^{re.escape(_SOURCE_TITLE)}((?:{re.escape(_SOURCE_MARK)}.*\n)*)", re.MULTILINE)


def texts_in(file_text: str, recipe: Recipe) -> dict[str, str]:
    """The editors' text for the recipe that `file_text` holds, by place."""
    lines, texts = _lines(file_text), {}
    for place in YAML_PLACES:
        if (section := _section(lines, place)) and says_the_same(
            recipe, place, body := _body(lines, section)
        ):
            texts[place] = body
    if found := _SOURCE.search("".join(lines)):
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
    lines = _lines(_SOURCE.sub("", file_text) if place == "schema" else file_text)
    *parents, key = place.split(".")
    if (section := _section(lines, place)) is None:  # The editor holds only comments.
        return file_text if parents else f"{''.join(lines)}{key}:\n{indent(text, '  ')}\n"
    if place == "schema" and schema_language(text) == "python":
        source = "".join(f"{_SOURCE_MARK} {line}".rstrip() + "\n" for line in text.splitlines())
        lines.insert(section.start, _SOURCE_TITLE + source)
    else:
        heading = lines[section.start]
        margin = " " * _margin(heading)
        if not re.fullmatch(r"[^:]*: *(#.*)?\n", heading):  # The old value starts on the key's line.
            heading = f"{margin}{key}:\n"
        lines[section.start : section.stop] = [heading, indent(text, margin + "  "), "\n"]
    return "".join(lines)


def _section(lines: list[str], place: str) -> range | None:
    """The numbers of the lines of that place, starting with the line of its key."""
    section, start = range(len(lines)), 0
    for key in place.split("."):
        content = [number for number in range(start, section.stop) if _has_content(lines[number])]
        margin = min((_margin(lines[number]) for number in content), default=0)
        first = next(
            (number for number in content if lines[number].startswith(f"{' ' * margin}{key}:")), None
        )
        if first is None:
            return None
        last = first
        for number in range(first + 1, section.stop):
            line = lines[number]
            if line.strip() and (_margin(line) > margin or line[margin:].startswith("- ")):
                last = number
            elif _has_content(line):
                break
        section, start = range(first, last + 1), first + 1
    return section


def _body(lines: list[str], section: range) -> str:
    return dedent("".join(lines[section.start + 1 : section.stop]))


def _lines(text: str) -> list[str]:
    return [f"{line}\n" for line in text.removesuffix("\n").split("\n")]


def _has_content(line: str) -> bool:
    return bool(line.strip()) and not line.lstrip().startswith("#")


def _margin(line: str) -> int:
    return len(line) - len(line.lstrip(" "))
