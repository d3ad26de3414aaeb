"""Applies a rule, given as data or as a function. The value is not validated yet, so it may be anything."""

import logging
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from copy import copy, deepcopy
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple, TypeAlias

from workbench.core.config_model import read_part
from workbench.core.grounding import InputRow, source_for
from workbench.core.values import Json, Location, dump, node_at, same, text_or_json, walk
from workbench.core.written_values import (
    DateOrder,
    amount_of,
    as_json_number,
    currency_spellings,
    decimal_mark_of,
    normalize_text,
    read_date,
)
from workbench.errors import RecipeError
from workbench.pipeline.expressions import EvaluationError, Meter, as_json, holder, read_expression
from workbench.pipeline.jsonpath import read_path
from workbench.pipeline.records import Change, Fidelity
from workbench.pipeline.rules.model import Rule, read_pattern, stale_rules
from workbench.pipeline.validation.checks import refuse_async

Applied: TypeAlias = tuple[Json, tuple[Change, ...]]

# Rules that copy each other's results could grow a value without end. A rule over either limit is skipped.
MAX_WRITTEN = 500_000
_MAX_DEPTH = 200

_ABSENT: Json = object()
_FIDELITY: dict[str, Fidelity] = {
    **dict.fromkeys(("rename", "map", "date", "number", "money"), "reinterpreted"),
    "extract": "dropped",
}

_MAX_SECONDS = 0.2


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
    """Each place that differs, with how faithful the change is, and the old and the new value as JSON."""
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


class _ValueEdit(NamedTuple):
    location: Location
    old: Json  # For a rename, `old` and `new` are the two key names.
    new: Json


def apply_rule(rule: Rule, value: Json, row: InputRow | None = None) -> tuple[Json, tuple[Change, ...]]:
    edits, changes, written = [], [], 0
    for edit in _edits(rule, value, row):
        if same(edit.old, edit.new):
            continue
        before, after = ("" if side is _ABSENT else dump(side) for side in (edit.old, edit.new))
        written += len(after)
        if written > MAX_WRITTEN or any(len(at) > _MAX_DEPTH for at, _ in walk(edit.new, edit.location)):
            return value, ()
        edits.append(edit)
        fidelity = "dropped" if edit.new is _ABSENT else _FIDELITY.get(rule.action, "supplied")
        changes.append(
            Change("rules", rule.action, rule.because, fidelity, before, after, None, edit.location)
        )
    return _edited(value, edits, renaming=rule.action == "rename") if edits else value, tuple(changes)


def _edits(rule: Rule, value: Json, row: InputRow | None) -> Iterator[_ValueEdit]:
    targets = _targets(rule, value)
    if not targets:
        return
    texts = ((at, old) for at, old in targets if isinstance(old, str))
    match rule.action:
        case "default":
            yield from (_ValueEdit(at, old, rule.value) for at, old in targets if old is _ABSENT)
        case "set":
            yield from (_ValueEdit(at, old, rule.value) for at, old in targets)
        case "drop":
            yield from (_ValueEdit(at, old, _ABSENT) for at, old in targets)
        case "map":
            table = rule.values or {}
            for at, old in targets:
                if not isinstance(old, dict | list):
                    yield _ValueEdit(at, old, table.get(text_or_json(old), old))
        case "clamp":
            for at, old in targets:
                if type(old) in (int, float):
                    raised = old if rule.minimum is None else max(old, rule.minimum)
                    yield _ValueEdit(at, old, raised if rule.maximum is None else min(raised, rule.maximum))
        case "rename":
            # A rename never overwrites: if two keys of an object are selected, only the first is renamed.
            first = {at[:-1]: at for at, _ in reversed(targets) if isinstance(at[-1], str)}
            for parent, at in reversed(first.items()):
                if rule.to not in node_at(value, parent):
                    yield _ValueEdit(at, at[-1], rule.to)
        case "date":
            yield from (_ValueEdit(at, old, _to_date(old, rule.order, rule.locale)) for at, old in texts)
        case "number" | "money":
            yield from (_ValueEdit(at, old, _to_number(old, rule.locale, rule.currency)) for at, old in texts)
        case "extract":
            with suppress(TimeoutError):
                yield from (_ValueEdit(at, old, _extract(old, rule.pattern or "")) for at, old in texts)
        case "drop_ungrounded" if row is not None:
            ungrounded = dict(scalar for at, old in targets for scalar in row.ungrounded(old, at))
            yield from (_ValueEdit(at, old, _ABSENT) for at, old in ungrounded.items())
        case "keywords" if row is not None:
            yield from _keyword_edits(rule.keywords or (), value, targets, row)
        case "copy":
            yield from _copies(rule.source or "", value, targets)
        case "compute":
            expression, meter = read_expression(rule.expression or ""), Meter(row)
            for at, old in targets:
                with suppress(EvaluationError):
                    node = None if old is _ABSENT else old
                    yield _ValueEdit(
                        at, old, as_json(expression.evaluate(value, at, node, holder(value, at), meter))
                    )


def _targets(rule: Rule, value: Json) -> list[tuple[Location, Json]]:
    """The places that the path selects and, for a rule that writes a key, those where the key is missing."""
    path = read_path(rule.path)
    if not path.tail or rule.action not in ("default", "set", "copy", "compute", "keywords"):
        return path.select(value)
    key = path.tail[-1]
    holders = path.select(value, up=1)
    return [((*at, key), node.get(key, _ABSENT)) for at, node in holders if isinstance(node, dict)]


def _keyword_edits(
    keywords: Sequence[str], value: Json, targets: list[tuple[Location, Json]], row: InputRow
) -> Iterator[_ValueEdit]:
    """Write the one keyword that the input has, and take it out of another field that the model put it in."""
    source = source_for(row.text)
    places = {span: keyword for keyword in reversed(keywords) for span in source.find_words(keyword)}
    found, covered = [], 0
    for start, end in sorted(places, key=lambda span: (span[0], -span[1])):
        if end > covered:  # Otherwise it is part of a longer keyword.
            found.append(places[start, end])
            covered = end
    if len(set(found)) != 1 or len(targets) != 1:
        return  # Choosing between keywords, or between places for one, would be a guess.
    (at, old), keyword = targets[0], found[0]

    def is_keyword(node: Json) -> bool:
        return isinstance(node, str) and normalize_text(node) == normalize_text(keyword)

    if not is_keyword(old):
        yield _ValueEdit(at, old, keyword)
    if len(found) == 1:  # Words that the input has twice may belong to two fields.
        siblings = node_at(value, at[:-1]).items()
        yield from (
            _ValueEdit((*at[:-1], key), node, _ABSENT)
            for key, node in siblings
            if key != at[-1] and is_keyword(node)
        )


def _copies(source: str, value: Json, targets: list[tuple[Location, Json]]) -> Iterator[_ValueEdit]:
    """Read the source from the nearest object around each target, never from another item of a list."""
    path = read_path(source) if source.startswith("$") else None
    keys = path.tail if path else (source,)
    anchors = {at for at, _ in path.select(value, up=len(keys))} if path else None
    for at, old in targets:
        for end in reversed(range(len(at))):
            origin = (*at[:end], *keys)
            if (anchors is None or at[:end] in anchors) and at[: len(origin)] != origin:
                with suppress(LookupError, TypeError):
                    yield _ValueEdit(at, old, node_at(value, origin))
                    break


def _edited(value: Json, edits: list[_ValueEdit], *, renaming: bool) -> Json:
    """A new value that shares every untouched part with the old one."""
    result = copy(value)
    copied: set[Location] = set()
    # Deepest first, then from the end of each list, so that no edit shifts the location of a later one.
    edits.sort(key=lambda edit: (len(edit.location), end if isinstance(end := edit.location[-1], int) else 0))
    for location, old, new in reversed(edits):
        parent = result
        for depth, part in enumerate(location[:-1], 1):
            if location[:depth] not in copied:
                copied.add(location[:depth])
                parent[part] = copy(parent[part])
            parent = parent[part]
        if renaming:
            items = [(new if key == old else key, item) for key, item in parent.items()]
            parent.clear()
            parent.update(items)
        elif new is _ABSENT:
            del parent[location[-1]]
        else:
            parent[location[-1]] = deepcopy(new)
    return result


# Where a text holds no value, or more than one, these return it unchanged for validation to report.
def _to_date(text: str, order: DateOrder | None, locale: str | None) -> str:
    day = read_date(text, order, locale or "en")
    return day.isoformat() if day else text


def _to_number(text: str, locale: str | None, currency: str | None) -> Json:
    """Any unit but the currency's own would be lost, so text with one is left as it is."""
    amount = amount_of(text, locale)
    units = currency_spellings(currency, locale or "en") if currency else frozenset()
    if amount is None or (amount.unit and amount.unit not in units):
        return text
    return text if (number := as_json_number(amount.number)) is None else number


def _extract(text: str, pattern: str) -> str:
    """Raises TimeoutError if the pattern backtracks for too long."""
    compiled = read_pattern(pattern)
    found = {match[compiled.groups] for match in compiled.finditer(text, timeout=_MAX_SECONDS)}
    found -= {None, ""}
    return found.pop() if len(found) == 1 else text
