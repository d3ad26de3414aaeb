"""One value from the values of a long document's parts.

Lists are joined, and an item that two parts share counts once only if the lines that they share hold it.
Two different values for one field are a conflict.
"""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from copy import deepcopy
from functools import cached_property
from statistics import median_low
from typing import Any, Literal

from workbench.core.grounding import Source
from workbench.core.values import Json, Location, dump, json_path, same, shorten, walk
from workbench.core.written_values import normalize_text
from workbench.documents.splitting import DocumentPart
from workbench.pipeline.records import MAX_PROBLEMS, Problem
from workbench.schema.index import Choice, Outline

_MOST_SHARED = 100  # Items in the lines that two parts share.
_REMEDY = "Say in the prompt which one is meant, or name the field under split.prefer."


def merge_parts(
    parts: Sequence[DocumentPart],
    values: Sequence[Json],
    schema: dict[str, Any] | None,
    prefer: Mapping[str, Literal["first", "last"]],
) -> tuple[Json, list[Problem]]:
    """The merged value, and its conflicts. In a conflict, the value keeps what came first."""
    merger, root = _Merger(prefer), Outline(schema or {}).root
    merged = None
    for part, value in zip(parts, values, strict=True):
        merger.seam = _Seam(part)
        merged = merger.merge(merged, deepcopy(value), (), root)
    return _completed(merged, root), list(merger.conflicts.values())[:MAX_PROBLEMS]


class _Merger:
    seam: "_Seam"

    def __init__(self, prefer: Mapping[str, str]) -> None:
        self._prefer = prefer
        self._givers: dict[Location, str] = {}  # The part that first gave the value at each place.
        self.conflicts: dict[Location, Problem] = {}

    def merge(self, old: Json, new: Json, location: Location, allowed: Choice) -> Json:
        if _is_empty(new):
            return new if old is None else old
        preferred = self._prefer.get(json_path(location))
        if _is_empty(old) or preferred == "last":
            self._givers[location] = self.seam.part.name
            return new
        if preferred == "first":
            return old
        if isinstance(old, dict) and isinstance(new, dict):
            for key, item in new.items():
                old[key] = self.merge(old.get(key), item, (*location, key), _inside(allowed, key))
            return old
        if isinstance(old, list) and isinstance(new, list):
            return self._join(old, new, location, allowed)
        is_in_row = any(isinstance(step, int) for step in location)
        if _agree(old, new, may_be_cut=is_in_row):
            return max(old, new, key=len) if is_in_row and isinstance(old, str) else old
        self._add_conflict(old, new, location)
        return old

    def _join(self, old: list[Json], new: list[Json], location: Location, allowed: Choice) -> list[Json]:
        if any(form.schema.get("uniqueItems") for form in allowed.forms):
            known = set(map(_fingerprint, old))
            new = [item for item in new if _fingerprint(item) not in known]
        if any(isinstance(step, int) for step in location) and not _has_objects(old) and same(old, new):
            return old  # Such as the tags of a row that both parts gave.
        if old and len(new) > 1 and _is_heading_repeated(old[-1], new[0], new[1]):
            new = [_with_rows_before(new[1], new[0]), *new[2:]]
        shared = self.seam.shared_items(old, new)
        for position, item in enumerate(new[:shared], len(old) - shared):
            old[position] = self.merge(old[position], item, (*location, position), _inside(allowed, position))
        rest = new[shared:] if shared else self.seam.without_repeats(old, new)
        self._givers |= {(*location, len(old) + offset): self.seam.part.name for offset in range(len(rest))}
        old += rest
        return old

    def _add_conflict(self, old: Json, new: Json, location: Location) -> None:
        places = (location[:length] for length in range(len(location), -1, -1))
        giver = next(self._givers[place] for place in places if place in self._givers)
        message = (
            f"The parts give two values for {json_path(location)}: {shorten(dump(old))} ({giver}) and "
            f"{shorten(dump(new))} ({self.seam.part.name})."
        )
        problem = Problem(cause="conflict", message=message, remedy=_REMEDY, location=location)
        self.conflicts.setdefault(location, problem)


class _Seam:
    """Where a part meets the one before it."""

    def __init__(self, part: DocumentPart) -> None:
        self.part = part
        self._shared_lines = list(map(Source, part.overlap))
        self._shared_text = Source("\n".join(part.overlap))

    @cached_property
    def _own_text(self) -> Source:
        return Source(self.part.text)

    def shared_items(self, old: list[Json], new: list[Json]) -> int:
        """How many items at the start of `new` are those at the end of `old`, even if read differently."""
        for must_agree in (True, False):
            for size in range(min(len(old), len(new), _MOST_SHARED), 0, -1):
                if self._are_shared(list(zip(old[-size:], new, strict=False)), must_agree=must_agree):
                    return size
        return 0

    def _are_shared(self, pairs: list[tuple[Json, Json]], *, must_agree: bool) -> bool:
        copies = Counter[str]()
        for old, new in pairs:
            alike, differing = _compare(old, new)
            if differing and (must_agree or differing > len(alike)):
                return False
            if differing and len(pairs) == 1 and not any(map(self._is_only_shared, alike)):
                return False  # It may well be the next row, with the same date or amount.
            if inner := list(_inner_tables(old, new)):  # A section that goes on, with its own rows.
                goes_on = len(pairs) == 1 and bool(alike) and not differing
                if not goes_on and not any(self.shared_items(*lists) for lists in inner):
                    return False
                continue
            copies[key := dump(alike)] += 1
            if not alike or copies[key] > self._times_shared(alike):
                return False
        return True

    def _times_shared(self, scalars: list[Json]) -> int:
        """How often the shared lines hold an item. The median, as a 1 or a date may be on any line."""
        counts = []
        for scalar in scalars:
            if self._shared_text.find(scalar):
                counts.append(max(sum(1 for line in self._shared_lines if line.find(scalar) is not None), 1))
            elif self._own_text.find(scalar):
                counts.append(0)
        if not counts:  # The model put the whole item in its own words.
            return len(self._shared_lines)
        return median_low(counts)

    def _is_only_shared(self, scalar: Json) -> bool:
        return bool(self._shared_text.find(scalar)) and not self._own_text.find(scalar)

    def without_repeats(self, old: list[Json], new: list[Json]) -> list[Json]:
        """For a model that skipped or reordered some of the shared items, so that they do not line up."""
        last = Counter(map(_fingerprint, old[-_MOST_SHARED:]))
        kept = []
        for item in new:
            if last[key := _fingerprint(item)] and any(map(self._is_only_shared, _compare(item, item)[0])):
                last[key] -= 1
            else:
                kept.append(item)
        return kept


def _compare(old: Json, new: Json) -> tuple[list[Json], int]:
    """The scalars on which two items agree, and the number on which they differ. Inner tables are neither."""
    if _is_empty(old) or _is_empty(new) or (_has_objects(old) and _has_objects(new)):
        return [], 0
    if isinstance(old, dict) and isinstance(new, dict):
        fields = [_compare(old[key], new[key]) for key in sorted(old.keys() & new.keys())]
        return [each for alike, _ in fields for each in alike], sum(differing for _, differing in fields)
    if isinstance(old, list) and isinstance(new, list):
        if same(old, new):
            return [node for _, node in walk(old) if isinstance(node, str | int | float)], 0
        return [], 1
    if not _agree(old, new, may_be_cut=True):
        return [], 1
    return [min(old, new, key=len) if isinstance(old, str) else old], 0


def _is_heading_repeated(last: Json, first: Json, second: Json) -> bool:
    """A part starts with a section's rows and no heading, and then a new page prints that heading again."""
    alike, differing = _compare(last, second)
    has_no_heading = _compare(last, first) == ([], 0) and any(_inner_tables(first, second))
    return has_no_heading and bool(alike) and not differing


def _with_rows_before(section: Json, earlier: Json) -> Json:
    if _has_objects(section) and _has_objects(earlier):
        return earlier + section
    if isinstance(section, dict) and isinstance(earlier, dict):
        return earlier | {key: _with_rows_before(item, earlier.get(key)) for key, item in section.items()}
    return earlier if _is_empty(section) else section


def _inner_tables(old: Json, new: Json) -> Iterator[tuple[list[Json], list[Json]]]:
    if _has_objects(old) and _has_objects(new):
        yield old, new
    elif isinstance(old, dict) and isinstance(new, dict):
        for key in old.keys() & new.keys():
            yield from _inner_tables(old[key], new[key])


def _agree(old: Json, new: Json, *, may_be_cut: bool) -> bool:
    """A row's text may run over the end of a part, so that one part sees only its start or its end."""
    if not (isinstance(old, str) and isinstance(new, str)):
        return same(old, new)
    short, long = sorted((normalize_text(old), normalize_text(new)), key=len)
    return short == long or (may_be_cut and (long.startswith(f"{short} ") or long.endswith(f" {short}")))


def _has_objects(value: Json) -> bool:
    return isinstance(value, list) and any(isinstance(item, dict) for item in value)


def _is_empty(value: Json) -> bool:
    return value in (None, "", [], {})


def _fingerprint(item: Json) -> str:
    return dump(sorted(item.items()) if isinstance(item, dict) else item)


def _inside(allowed: Choice, step: str | int) -> Choice:
    kind = "array" if isinstance(step, int) else "object"
    forms = [form for form in allowed.forms if kind in form.types]
    return forms[0].child(step) if len(forms) == 1 else allowed.outline.choice(True)


def _completed(value: Json, allowed: Choice) -> Json:
    """A required field that no part gave is an empty list or null, where the schema allows that."""
    if isinstance(value, list):
        return [_completed(item, _inside(allowed, position)) for position, item in enumerate(value)]
    if not isinstance(value, dict) or len(allowed.objects) != 1:
        return value
    (form,) = allowed.objects
    whole = {key: _completed(item, form.child(key)) for key, item in value.items()}
    for key in (key for key in form.properties if key in form.required and key not in whole):
        if form.child(key).asks_for("array"):
            whole[key] = []
        elif form.child(key).asks_for("null"):
            whole[key] = None
    return whole
