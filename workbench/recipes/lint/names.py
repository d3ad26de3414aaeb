"""Find field names that the schema does not have: in `required`, checks, `scoring` and the summary.

An unknown name blocks sending if it is surely a typo: the schema has a similar name, or forbids other keys.
Otherwise it is a warning, because a schema may allow keys that it does not list.
"""

from collections.abc import Iterable, Iterator, Sequence
from typing import TypeAlias

from workbench.core.config_model import did_you_mean
from workbench.core.values import Location, shorten
from workbench.errors import RecipeError
from workbench.pipeline.cel_syntax import CelNode
from workbench.pipeline.expressions import read_expression
from workbench.pipeline.jsonpath import descends, read_path, sole_name
from workbench.pipeline.validation.checks import PLACEHOLDER
from workbench.recipes.lint.findings import Finding, blocker
from workbench.recipes.recipe import Recipe
from workbench.recipes.sandbox import read_template
from workbench.schema.compiled import Schema
from workbench.schema.index import Form, Outline, forms_below, forms_of
from workbench.schema.references import subschemas
from workbench.scoring.settings import PathStep, read_steps

Forms: TypeAlias = list[Form] | None  # The alternatives at a place. None where the schema does not say.

_NOT_FIELDS = {
    *("input", "row"),
    *("int", "uint", "double", "bool", "string", "bytes", "list", "map", "null_type", "type"),
}


class _UnknownField(Exception):
    def __init__(self, name: str, forms: list[Form]) -> None:
        self.name = name
        self.declared = list(
            dict.fromkeys(key for form in forms for key in form.schema.get("properties", ()))
        )
        self.hint = did_you_mean(name, self.declared)
        self.is_typo = bool(self.hint) or all(form.forbids(name) for form in forms if form.admits({}))

    def finding(self, location: Location, effect: str, *, may_block: bool = True) -> Finding:
        message = f"The schema has no field {shorten(self.name)!r} there, so {effect}."
        listed = f" It has {shorten(', '.join(self.declared), 200)}." if self.declared else ""
        remedy = (self.hint or f"Correct the name, or add the field to the schema.{listed}").strip()
        if self.is_typo and may_block:
            return blocker(location, message, remedy)
        return Finding("warning", location, message, remedy)


def unknown_fields(recipe: Recipe) -> Iterator[Finding]:
    if recipe.json_schema is None:
        return
    outline = Outline(recipe.json_schema)
    yield from _required(outline)
    for index, check in enumerate(recipe.checks):
        try:
            selected = _follow(outline, _steps(check.path))
        except _UnknownField as unknown:
            yield unknown.finding(("checks", index, "path"), "the check would never run")
            continue
        variables = _check_variables(outline, _steps(check.path), selected)
        for unknown_field in _in_expression(check.expression, variables) if check.expression else ():
            yield unknown_field.finding(("checks", index, "expression"), "the check cannot test it")
        for part in ("message", "fix"):
            for source in PLACEHOLDER.findall(getattr(check, part)):
                for unknown_field in _in_expression(source, variables):
                    yield unknown_field.finding(("checks", index, part), 'it shows as "?"', may_block=False)
    yield from _scoring(recipe, outline)
    yield from _preferred(recipe, outline)
    if recipe.summary and not recipe.prompt.examples:  # With examples, the summary is tried on those.
        for name in set(read_template(recipe.summary).required) - {"value"}:
            try:
                _inside(list(outline.root.forms), name)
            except _UnknownField as unknown:
                yield unknown.finding(("summary",), "runs have no summary", may_block=False)


def path_hint(path: str, schema: Schema | None) -> str:
    """A "Did you mean…?" for the first name in a JSONPath that the schema lacks, or no text."""
    try:
        _follow(Outline(schema or {}), _steps(path))
    except _UnknownField as unknown:
        return unknown.hint
    return ""


def _required(outline: Outline) -> Iterator[Finding]:
    # Forms have allOf and anyOf merged, so a key may be required in one part and declared in another.
    forms = forms_below([outline.root])
    for location, node in subschemas(outline.schema):
        required = node.get("required")
        for position, name in enumerate(required if isinstance(required, list) else ()):
            requiring = [form for form in forms if name in form.required]
            if "properties" in node:
                requiring = [f for f in requiring if node["properties"].keys() <= f.properties.keys()]
            if requiring and not any(form.children(name) or form.is_free_form for form in requiring):
                others = [key for form in requiring for key in form.properties if key not in form.required]
                hint = did_you_mean(name, others)
                at = ("schema", *location, "required", position)
                message = f"{shorten(name)!r} is required, but is not under `properties`."
                remedy = hint.strip() or "Describe it there, or remove it from `required`."
                is_typo = hint or all(form.schema.get("additionalProperties") is False for form in requiring)
                yield blocker(at, message, remedy) if is_typo else Finding("warning", at, message, remedy)


def _scoring(recipe: Recipe, outline: Outline) -> Iterator[Finding]:
    for path, comparison in recipe.scoring.items():
        try:
            forms = _follow(outline, read_steps(path))
        except _UnknownField as unknown:
            yield unknown.finding(("scoring", path), "this setting has no effect")
            continue
        if comparison.unordered and forms is not None and not any("array" in form.types for form in forms):
            remedy = "Give the path of the list itself, such as $.items and not $.items[*]."
            yield blocker(
                ("scoring", path), "`unordered` is for a list, and the schema has none there.", remedy
            )


def _preferred(recipe: Recipe, outline: Outline) -> Iterator[Finding]:
    for path in recipe.split.prefer if recipe.split else ():
        at = ("split", "prefer", path)
        try:
            steps = read_steps(path)
            _follow(outline, steps)
            names_one_field = all(step.key is not None and not step.any_depth for step in steps)
        except _UnknownField as unknown:
            yield unknown.finding(at, "this setting has no effect")
            continue
        except RecipeError:
            names_one_field = False
        if not names_one_field:
            remedy = "Name one field outside any list, such as $.totals.balance."
            yield Finding("warning", at, "This setting has no effect.", remedy)


def check_scorer_path(
    path: str, schemas: Iterable[Schema | None], effect: str = "the function would never be called"
) -> Finding | None:
    """A finding if none of the schemas has a field at the path of a scorer function or a threshold."""
    findings = []
    for schema in schemas:
        try:
            _follow(Outline(schema or {}), read_steps(path))
            return None
        except _UnknownField as unknown:
            findings.append(unknown.finding(("scorers", path), effect))
    return findings[0]


def _steps(path: str) -> list[PathStep]:
    return [PathStep(sole_name(segment), descends(segment)) for segment in read_path(path).segments]


def _follow(outline: Outline, steps: Sequence[PathStep]) -> Forms:
    forms: Forms = list(outline.root.forms)
    for step in steps:
        if step.any_depth and forms:
            forms = [*forms, *forms_below(child for form in forms for child in form.children())]
        forms = _inside(forms, step.key)
    return forms


def _inside(forms: Forms, key: str | None) -> Forms:
    """The alternatives under a key, or with None, under every key and index."""
    if not forms or any(form.is_free_form for form in forms):
        return None
    found = forms_of(child for form in forms for child in form.children(key))
    if not found and key is not None and not any(key in form.required for form in forms):
        raise _UnknownField(key, forms)
    return found or None


def _check_variables(outline: Outline, steps: list[PathStep], selected: Forms) -> dict[str, Forms]:
    """What a check's variables refer to. Under "" is the object whose fields are variables too."""
    parent: Forms = None
    if not any(step.any_depth for step in steps):
        above = (_follow(outline, steps[:end]) for end in reversed(range(len(steps))))
        parent = next((forms for forms in above if not forms or any(f.admits({}) for f in forms)), None)
    objects = [form for form in selected or () if form.admits({})]
    may_be_other = any(form.types - {"object", "null"} for form in selected or ())
    scope = (parent and [*objects, *parent]) if may_be_other else objects
    return {"": scope or None, "self": selected, "parent": parent, "root": list(outline.root.forms)}


def _in_expression(source: str, variables: dict[str, Forms]) -> list[_UnknownField]:
    unknown = []

    def forms_at(node: CelNode, known: dict[str, Forms]) -> Forms:
        """Follow the expression through the schema, and collect each field that is not there."""
        if node.is_loop:
            collection, variable, *body = node.parts
            owner = forms_at(collection, known)
            is_list = owner and not any(form.admits({}) for form in owner)
            for part in body:
                forms_at(part, known | {variable.text: _inside(owner, None) if is_list else None})
            return owner if node.text == "filter" else None
        inner = [forms_at(part, known) for part in node.parts]
        try:
            match node.kind:
                case "name" if node.text in known or node.text in _NOT_FIELDS:
                    return known.get(node.text)
                case "name":
                    return _inside(known[""], node.text)
                case "field" | "index":
                    return _inside(inner[0], node.text or None)
        except _UnknownField as error:
            unknown.append(error)
        return None

    forms_at(read_expression(source).tree, variables)
    return unknown
