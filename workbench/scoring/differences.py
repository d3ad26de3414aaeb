"""How two values for one input differ, in a few words for each field. Neither need be right."""

from collections.abc import Iterator
from typing import NamedTuple

from workbench.core.values import Json, Location, dump, json_path, shorten
from workbench.core.words import count
from workbench.scoring.results import field_name


class Difference(NamedTuple):
    field: str
    before: str
    after: str
    change: str  # Such as `vendor: Acme → Harbor`, or `lines: 3 → 4 rows`.


def differences(before: Json, after: Json, at: Location = ()) -> Iterator[Difference]:
    """A field that is null counts as absent. A list that gained or lost rows is one difference."""
    if isinstance(before, dict) and isinstance(after, dict):
        for key in dict.fromkeys([*before, *after]):
            yield from differences(before.get(key), after.get(key), (*at, key))
    elif isinstance(before, list) and isinstance(after, list):
        yield from _in_lists(before, after, at)
    elif before != after or isinstance(before, bool) != isinstance(after, bool):
        old, new = in_brief(before), in_brief(after)
        if old == new:  # Such as 7 and "7", or long texts that start alike.
            old, new = dump(before), dump(after)
        yield _difference(at, old, new)


def _in_lists(before: list[Json], after: list[Json], at: Location) -> Iterator[Difference]:
    if len(before) != len(after):
        old, new = in_brief(before), in_brief(after)
        is_counted = _has_rows(before) and _has_rows(after)
        yield _difference(at, old, new, f"{len(before):,} → {new}" if is_counted else None)
    elif dump(before) != dump(after) and sorted(map(dump, before)) == sorted(map(dump, after)):
        yield _difference(at, in_brief(before), in_brief(after), "in another order")
    else:
        for position, (old_item, new_item) in enumerate(zip(before, after, strict=True)):
            yield from differences(old_item, new_item, (*at, position))


def _difference(at: Location, old: str, new: str, change: str | None = None) -> Difference:
    field = field_name(json_path(at))
    return Difference(field, old, new, f"{field}: {change or f'{old} → {new}'}")


def in_brief(value: Json) -> str:
    """A value in a few words, such as `vendor: Acme, lines: 3 rows`."""
    if value is None:
        return "not given"
    if isinstance(value, list):
        return count(len(value), "row") if _has_rows(value) else shorten(dump(value), 80)
    if isinstance(value, dict):
        parts = [f"{key}: {in_brief(item)}" for key, item in value.items() if item is not None]
        return shorten(", ".join(parts), 200) or "no field given"
    return shorten(value, 80) if isinstance(value, str) and value.strip() else dump(value)


def _has_rows(items: list[Json]) -> bool:
    return all(isinstance(item, dict | list) for item in items)
