"""Find rules that contradict the schema. Such a rule raises no error, and may write wrong values."""

import math
from collections.abc import Sequence

from jsonpath_rfc9535.selectors import FilterSelector

from workbench.core.values import dump, same, shorten
from workbench.pipeline.jsonpath import descends, read_path, select_in_schema, sole_name
from workbench.pipeline.rules.model import Rule
from workbench.schema.compiled import Schema
from workbench.schema.index import Choice, Form, Outline, forms_below, forms_of


def stale_rules(rules: Sequence[Rule], schema: Schema | None) -> dict[int, str]:
    """A warning for each rule that contradicts the schema, by the rule's position."""
    outline = Outline(schema or {})
    return {
        index: f'The rule "{rule.label}" may be stale: {reason}.'
        for index, rule in enumerate(rules)
        if schema is not None and (reason := _contradiction(rule, outline, rules[index + 1 :]))
    }


def _contradiction(rule: Rule, outline: Outline, later: Sequence[Rule]) -> str | None:
    """How the rule contradicts the schema, or None. Free-form parts of a schema contradict nothing."""
    segments = read_path(rule.path).segments
    key = sole_name(segments[-1])
    renamed = {sole_name(read_path(r.path).segments[-1]) for r in later if r.action in ("rename", "drop")}
    if renamed.intersection(map(sole_name, segments)) - {None} or rule.to in renamed - {None}:
        return None  # A later rule renames or drops this key, so the schema need not have it.
    places = select_in_schema(segments[:-1], outline)
    if places is None:
        return None
    parents = forms_below(places) if descends(segments[-1]) else forms_of(places)
    if not parents:
        return "the schema has no such place"
    targets = [child for form in parents for child in form.children(key)]
    free_form = any(form.is_free_form for form in parents)
    # A filter may skip exactly the places where the rule would be wrong.
    filtered = any(isinstance(s, FilterSelector) for segment in segments for s in segment.selectors)
    if rule.action == "drop":
        required = any(key in form.required for form in parents)
        return f"the schema requires {key}" if required and not filtered else None
    if rule.action == "rename":
        if not filtered and any(
            {key, rule.to} <= form.schema.get("properties", {}).keys() for form in parents
        ):
            return f"the schema has a field {key} of its own there"
        known = free_form or any(form.children(rule.to) for form in parents)
        return None if known else f"the schema has no field {rule.to} there"
    if not forms_of(targets):
        return None if free_form else f"the schema has no {f'field {key}' if key else 'such place'}"
    return _against_targets(rule, outline, targets, filtered)


def _against_targets(rule: Rule, outline: Outline, targets: list[Choice], filtered: bool) -> str | None:
    forms = forms_of(targets)
    written = [rule.value] if rule.action in ("default", "set") else list((rule.values or {}).values())
    written += rule.keywords or ()
    if written and (validator := outline.compile_part({"anyOf": [form.schema for form in forms]})):
        for value in written:
            if not validator.is_valid(value):
                return f"the schema does not accept {shorten(dump(value))} there"
    listed = [member for form in forms for member in form.members or ()]
    if rule.action == "default" and not filtered:
        defaults = [default for target in targets for default in target.defaults]
        if defaults and not any(same(default, rule.value) for default in defaults):
            return f"the schema's default is {shorten(dump(defaults[0]))}"
    elif rule.action == "set" and not filtered:
        if others := [member for member in listed if not same(member, rule.value)]:
            return f"the schema also allows {shorten(dump(others[0]))}, which it would overwrite"
    elif rule.action == "map" and not filtered:
        if valid := [old for old, new in (rule.values or {}).items() if old in listed and old != new]:
            return f"the schema allows {shorten(dump(valid[0]))}, which it would replace"
    elif rule.action == "clamp":
        return _against_bounds(rule, forms)
    elif rule.action == "copy" and rule.source:
        source = read_path(rule.source if rule.source[0] == "$" else f"$..[{dump(rule.source)}]")
        if select_in_schema(source.segments, outline) == []:
            return f"the schema has no {rule.source} to copy from"
    return None


def _against_bounds(rule: Rule, forms: list[Form]) -> str | None:
    numeric = [form.schema for form in forms if "integer" in form.types]
    if not numeric:
        return "the schema has no number there"
    for name, widest, unbounded in (("minimum", min, -math.inf), ("maximum", max, math.inf)):
        bound = widest(node.get(name, unbounded) for node in numeric)
        if bound != unbounded and getattr(rule, name) not in (None, bound):
            return f"the schema's {name} is {bound}"
    return None
