"""Turn a rule, given as data or as a Python function, into something that the pipeline can apply."""

import logging
from collections.abc import Callable, Iterable, Iterator, Mapping
from copy import deepcopy
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeAlias

from workbench.core.config_model import read_part
from workbench.core.grounding import InputRow
from workbench.core.values import Json, Location, dump, same
from workbench.core.written_values import decimal_mark_of
from workbench.errors import RecipeError
from workbench.pipeline.records import Change, Fidelity
from workbench.pipeline.rules.actions import apply_rule
from workbench.pipeline.rules.model import Rule
from workbench.pipeline.rules.stale import stale_rules
from workbench.pipeline.validation.checks import refuse_async

Applied: TypeAlias = tuple[Json, tuple[Change, ...]]


@dataclass(frozen=True, slots=True, kw_only=True)
class PreparedRule:
    name: str
    because: str
    apply: Callable[[Json, InputRow | None], Applied]  # Never mutates the value.
    needs_input: bool = False
    reads_decimal_comma: bool = False


def prepare_rule(rule: Rule | Mapping[str, Any] | Callable[[Json], Json]) -> PreparedRule:
    if callable(rule):
        refuse_async(rule, "rule")
        name = getattr(rule, "__name__", type(rule).__name__)
        because = (rule.__doc__ or "").strip().partition("\n")[0] or f"The function {name} changed it."
        return PreparedRule(name=name, because=because, apply=partial(_apply_function, rule, name, because))
    declared = read_part(Rule, rule)
    return PreparedRule(
        name=declared.label,
        because=declared.because,
        apply=partial(apply_rule, declared),
        needs_input=declared.needs_input,
        reads_decimal_comma=declared.action in ("number", "money")
        and decimal_mark_of(declared.locale or "en") == ",",
    )


def stale_warnings(rules: Iterable[object], schema: dict[str, Any] | None) -> tuple[str, ...]:
    """A warning for each rule that contradicts the schema. Functions cannot be inspected, and are skipped."""
    declared = [read_part(Rule, rule) for rule in rules if not callable(rule)]
    return tuple(stale_rules(declared, schema).values())


def _apply_function(
    function: Callable[[Json], Json], name: str, because: str, value: Json, _: InputRow | None = None
) -> Applied:
    draft = deepcopy(value)
    try:
        returned = function(draft)
    except (AttributeError, LookupError, TypeError, ValueError):
        # Rules run before validation, so the value may have any shape. Validation will say what is wrong.
        logging.getLogger("workbench").info("The rule %s did not apply.", name, exc_info=True)
        return value, ()
    result = draft if returned is None else returned
    try:
        changes = tuple(
            Change("rules", "function", because, fidelity, before, after, location=location)
            for location, fidelity, before, after in _differences(value, result, ())
        )
    except TypeError as error:
        raise RecipeError(f"The rule {name} must return JSON data: {error}.") from None
    return (result, changes) if changes else (value, ())


def _differences(old: Json, new: Json, place: Location) -> Iterator[tuple[Location, Fidelity, str, str]]:
    if isinstance(old, dict) and isinstance(new, dict):
        for key in old | new:
            if key not in new:
                yield (*place, key), "dropped", dump(old[key]), ""
            elif key not in old:
                yield (*place, key), "supplied", "", dump(new[key])
            else:
                yield from _differences(old[key], new[key], (*place, key))
    elif isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        for index, (before, after) in enumerate(zip(old, new, strict=True)):
            yield from _differences(before, after, (*place, index))
    elif not same(old, new):
        shorter = isinstance(old, list) and isinstance(new, list) and len(new) < len(old)
        yield place, "dropped" if shorter else "supplied", dump(old), dump(new)
