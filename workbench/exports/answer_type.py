"""Python source for the type of a recipe's value: the user's own class, or one written from the schema."""

import ast
import keyword
import re
from importlib import import_module
from textwrap import dedent
from typing import NamedTuple

from workbench.core.yaml_text import unfenced
from workbench.pipeline.validation.validators import registered_class
from workbench.recipes.editor_texts import says_the_same, schema_language
from workbench.recipes.recipe import Recipe
from workbench.schema.index import Choice, Form, Outline

_SCALARS = {"string": "str", "integer": "int", "number": "float", "boolean": "bool", "null": "None"}
_TYPING = ("Any", "Literal", "NotRequired", "TypedDict")
_USUAL_IMPORTS = ("pydantic", "typing", "datetime", "decimal", "enum", "uuid")
_FUTURE_IMPORT = re.compile(r"^from __future__ import .*\n", re.MULTILINE)
_MAX_MEMBERS = 12
_MAX_DEPTH = 12


class AnswerType(NamedTuple):
    source: str  # With its imports.
    annotation: str
    is_class: bool  # Whether it can be given as `schema=`.


def answer_type(recipe: Recipe, schema_text: str = "") -> AnswerType:
    """`schema_text` is what the recipe's schema was made from, if that is known."""
    if (given := registered_class()) and given.stands_for(recipe.json_schema):
        module, _, name = given.name.partition(":")
        return AnswerType(f"from {module} import {name.partition('.')[0]}", name, is_class=True)
    if pasted := _pasted_class(recipe, schema_text):
        return pasted
    writer = _TypeWriter()
    root = Outline(recipe.json_schema or {}).root
    annotation = writer.annotation(root, recipe.name, depth=0)
    definitions = "\n\n".join(writer.definitions)
    used = [name for name in _TYPING if re.search(rf"\b{name}\b", f"{definitions} {annotation}")]
    imports = f"from typing import {', '.join(used)}" if used else ""
    return AnswerType(f"{imports}\n\n{definitions}".strip(), annotation, is_class=False)


def _pasted_class(recipe: Recipe, text: str) -> AnswerType | None:
    """The Pydantic source, with the usual imports that it was pasted without."""
    if (
        schema_language(text) != "python"
        or "BaseModel" not in text
        or not says_the_same(recipe, "schema", text)
    ):
        return None
    source = dedent(unfenced(text)).strip()
    try:
        nodes = list(ast.walk(ast.parse(source)))
    except SyntaxError:  # It is written for a newer Python.
        return None
    classes = {node.name for node in nodes if isinstance(node, ast.ClassDef)}
    if (name := (recipe.json_schema or {}).get("title")) not in classes:
        return None
    imported = {node.asname or node.name for node in nodes if isinstance(node, ast.alias)}
    missing = {node.id for node in nodes if isinstance(node, ast.Name)} - classes - imported
    lines = _FUTURE_IMPORT.findall(source)  # Nothing may stand above it.
    source = _FUTURE_IMPORT.sub("", source).strip()
    for module in _USUAL_IMPORTS:
        if names := missing.intersection(getattr(import_module(module), "__all__", ["UUID", "uuid4"])):
            lines.append(f"from {module} import {', '.join(sorted(names))}\n")
            missing -= names
    return AnswerType(f"{''.join(lines)}\n{source}".strip(), str(name), is_class=True)


class _TypeWriter:
    """Writes a TypedDict for each object, which describes the value as it is and cannot refuse any."""

    def __init__(self) -> None:
        self.definitions: list[str] = []
        self._names: dict[str, str] = {}  # By the text of the object's schema.
        self._unfinished: list[str] = []

    def annotation(self, choice: Choice, hint: str, depth: int) -> str:
        if choice.anything or not choice.forms or depth > _MAX_DEPTH:
            return "Any"
        alternatives = [each for form in choice.forms for each in self._alternatives(form, hint, depth)]
        return " | ".join(sorted(dict.fromkeys(alternatives), key=lambda each: each == "None"))

    def _alternatives(self, form: Form, hint: str, depth: int) -> list[str]:
        members = form.members or ()
        if 0 < len(members) <= _MAX_MEMBERS and all(isinstance(each, str | int | None) for each in members):
            return [f"Literal[{', '.join(map(literal, members))}]"]
        if "object" in form.types and form.properties:
            found = [self._typed_dict(form, hint, depth)]
            return [*found, "None"] if "null" in form.schema.get("type", ()) else found
        found = [name for kind, name in _SCALARS.items() if kind in form.types]
        if "float" in found and "int" in found:
            found.remove("int")  # To a type checker, an int is a float.
        if "array" in form.types:
            is_tuple = "prefixItems" in form.schema
            item = "Any" if is_tuple else self.annotation(form.child(0), f"{hint} item", depth + 1)
            found.append(f"list[{item}]")
        return [*found, "dict[str, Any]"] if "object" in form.types else found or ["Any"]

    def _typed_dict(self, form: Form, hint: str, depth: int) -> str:
        if (key := repr(form.schema)) in self._names:
            return self._names[key]
        name = self._names[key] = self._free_name(str(form.schema.get("title") or hint))
        self._unfinished.append(name)
        fields = {}
        for field, choice in form.fields.items():
            annotation = self.annotation(choice, field, depth + 1)
            if any(re.search(rf"\b{each}\b", annotation) for each in self._unfinished):
                annotation = repr(annotation)  # A class cannot be named before its definition ends.
            fields[field] = annotation if field in form.required else f"NotRequired[{annotation}]"
        self._unfinished.pop()
        if all(
            re.fullmatch(r"[A-Za-z]\w*", field, re.ASCII) and not keyword.iskeyword(field) for field in fields
        ):
            lines = "".join(f"\n    {field}: {annotation}" for field, annotation in fields.items())
            self.definitions.append(f"class {name}(TypedDict):{lines}")
        else:
            lines = "".join(f"    {literal(field)}: {annotation},\n" for field, annotation in fields.items())
            self.definitions.append(f'{name} = TypedDict("{name}", {{\n{lines}}})')
        return name

    def _free_name(self, hint: str) -> str:
        words = re.findall(r"[A-Za-z][A-Za-z0-9]*", hint)
        name = "".join(word[0].upper() + word[1:] for word in words)[:40] or "Answer"
        while keyword.iskeyword(name) or name in _TYPING or name in self._names.values():
            name += "_"
        return name


def literal(value: object) -> str:
    """Python source for JSON data. Plain text gets double quotes, as formatters write it."""
    written = repr(value)
    return f'"{written[1:-1]}"' if isinstance(value, str) and '"' not in value else written
