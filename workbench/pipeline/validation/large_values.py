"""Find the problems of a large value one part at a time, and only as many as are asked for.

The validator builds all its errors at once, and copies the object in question into each. An object with
n wrong keys would take n² steps, and a long list of wrong items gigabytes.
"""

import json
from collections.abc import Iterator

from workbench.core.values import Json, Location
from workbench.pipeline.records import Problem
from workbench.pipeline.validation.problems import (
    extra_key,
    first_problem,
    missing_key,
    validator_problems,
    wrong_name,
)
from workbench.schema.index import Choice, Form

_MAX_PARTS, _MAX_CHARACTERS = 300, 100_000
# The keywords that this module applies itself, and those that cannot be applied without them.
_PER_PART = frozenset({
    "properties", "patternProperties", "additionalProperties", "required", "propertyNames", "items",
    "prefixItems", "additionalItems", "unevaluatedProperties", "unevaluatedItems", "$defs", "definitions",
    "$id", "$anchor", "$schema", "if", "then", "else",
})  # fmt: skip
_HARMLESS = frozenset({"type", "title", "description"})  # These need no validator once the type is right.


def is_large(value: Json) -> bool:
    if not isinstance(value, dict | list):
        return False
    text = json.dumps(value)
    return len(text) > _MAX_CHARACTERS or text.count(",") > _MAX_PARTS


def problems_by_part(value: Json, choice: Choice, location: Location = ()) -> Iterator[Problem]:
    """This can miss a problem that only several parts together cause, as with `unevaluatedItems`."""
    outline, validator = choice.outline, choice.validator
    if validator is None or validator.is_valid(value):
        return
    if not is_large(value) or not (forms := [form for form in choice.forms if form.admits(value)]):
        yield from validator_problems(validator.iter_errors(value), value, location)
        return
    form = min(forms, key=lambda form: _distance(value, form))
    own = {keyword: item for keyword, item in form.schema.items() if keyword not in _PER_PART}
    if own.keys() - _HARMLESS and (whole := outline.compile_part(own)):
        yield from first_problem(whole, value, location)
    for test, node in choice.conditions or outline.choice(form.schema).conditions:
        branch = node.get("then" if test(value) else "else", True)
        yield from problems_by_part(value, outline.choice(branch), location)
    if isinstance(value, dict):
        yield from (
            missing_key((*location, key)) for key in form.schema.get("required", ()) if key not in value
        )
    names = outline.choice(form.schema.get("propertyNames", True)).validator
    for part in value if isinstance(value, dict) else range(len(value)):
        if isinstance(part, str) and names and not names.is_valid(part):
            yield wrong_name(location, part, next(names.iter_errors(part)))
        if isinstance(part, str) and form.forbids(part):
            yield extra_key((*location, part))
        else:
            yield from problems_by_part(value[part], form.child(part), (*location, part))


def _distance(value: Json, form: Form) -> tuple[int, int]:
    """How badly the value's top level fits an alternative: its wrong tags, then its other mismatches."""
    if isinstance(value, list):
        return 0, sum(not form.child(index).admits(item) for index, item in enumerate(value))
    wrong = [slot for key, item in value.items() if not (slot := form.child(key)).admits(item)]
    return sum(len(slot.members or ()) == 1 for slot in wrong), len(wrong) + len(form.required - value.keys())
