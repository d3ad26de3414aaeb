"""Candidate JSONPaths for a rule: each reaches a mistake wherever it can occur."""

from collections.abc import Iterator, Sequence
from itertools import takewhile
from typing import TypeAlias

from workbench.core.values import Json, Location, dump, json_path
from workbench.schema.index import Form, forms_below, forms_of
from workbench.suggestions.alignment import Site
from workbench.suggestions.mistakes import Mistake

PathKeys: TypeAlias = tuple[str, ...]  # The keys that one step of a path selects. Empty means `[*]`.

_MAX_KEYS = 6
_WRITING = ("default", "set", "copy")  # These also act where the key is absent.


def paths_to(mistake: Mistake, holders: Sequence[Site], peers: Sequence[Site]) -> Iterator[str]:
    """Paths to the mistake's key, in the order to try them.

    `holders` are the objects with the mistake. `peers` are all objects of their kind, with or without it.
    """
    head, tail = _shared_steps({peer.location for peer in peers})
    if mistake.setting["action"] != "copy":  # A check may apply to only some objects of one kind.
        head = _widened(head, holders[0])
    end = json_path((mistake.key,))[1:] + "[*]" * mistake.in_list
    steps = head if tail is None else tail
    start = "$" if tail is None else f"${''.join(map(_selector, head))}.."

    def path(parts: Sequence[str]) -> str:
        rest = "".join(parts) + end
        return start + (rest if tail is None else rest.removeprefix("."))

    plain = [_selector(step) for step in steps]
    foreign = _foreign(mistake, peers, None if tail is None else len(head))
    filtered = sorted(_filters(mistake, holders, steps, foreign), key=lambda found: found[1])
    # If the schema allows other kinds of object on this path, add a filter even if the log has none.
    needs_filter = foreign or any(site.slot and site.slot.conditions for site in holders[0].lineage())
    action = mistake.setting["action"]
    if action == "copy" and not all(peer.form and mistake.key in peer.form.required for peer in peers):
        needs_filter = True
    if action == "copy" and needs_filter and steps and all(len(step) == 1 for step in steps):
        # A filter would reach the object's siblings too, which the check may not apply to.
        yield path([*plain, "."])
    yield from (path(parts) for is_exact, _, parts in filtered if is_exact and needs_filter)
    if plain or tail is None or action not in ("default", "set"):
        yield path(plain)
    yield from (path(parts) for is_exact, _, parts in filtered if not (is_exact and needs_filter))
    if tail is not None and head:  # A filter never tests the node that the descent starts from.
        start = f"${''.join(map(_selector, head[:-1]))}.."
        yield from (path(parts) for _, _, parts in filtered)


def _shared_steps(locations: set[Location]) -> tuple[list[PathKeys], list[PathKeys] | None]:
    """The steps that the locations share at their start and, if their depths differ, at their end."""
    shapes = {tuple(0 if isinstance(part, int) else part for part in place) for place in locations}

    def merged(shapes: Sequence[Location]) -> list[PathKeys]:
        columns = takewhile(lambda parts: len(set(map(type, parts))) == 1, zip(*shapes, strict=False))
        return [tuple(sorted({part for part in parts if isinstance(part, str)})) for parts in columns]

    head = merged(list(shapes))
    if all(len(shape) == len(head) for shape in shapes):
        return head, None
    return head, merged([shape[len(head) :][::-1] for shape in shapes])[::-1]


def _widened(steps: list[PathKeys], holder: Site) -> list[PathKeys]:
    """Also select the keys that hold the same kind of object, though no reply has used them yet."""
    sites, wider = list(holder.lineage())[::-1], []
    for step, parent, site in zip(steps, sites, sites[1:], strict=False):
        fields = parent.form.fields if parent.form and step else {}
        kind = site.slot and site.slot.objects
        keys = {*step, *(key for key, slot in fields.items() if kind and slot.objects == kind)}
        wider.append(() if len(keys) > 1 and keys == fields.keys() else tuple(sorted(keys)))
    return wider


def _selector(step: PathKeys) -> str:
    if len(step) == 1:
        return json_path(step)[1:]
    return f"[{', '.join(map(_quoted, step))}]" if 0 < len(step) <= _MAX_KEYS else "[*]"


def _quoted(value: Json) -> str:
    text = dump(value)
    return f"'{text[1:-1]}'" if isinstance(value, str) and not {"'", "\\"} & set(text) else text


def _foreign(mistake: Mistake, peers: Sequence[Site], descent: int | None) -> set[Form]:
    """Other kinds of object that a path with no filter would reach, and that the rule could damage."""
    reached = {form for peer in peers if peer.slot for form in peer.slot.forms}
    for peer in {peer.form: peer for peer in peers}.values():
        lineage = list(peer.lineage())[::-1]
        slots = [slot] if (slot := lineage[0].slot) else []
        for part in peer.location[:descent]:
            slots = [inner for slot in slots for form in slot.forms if (inner := form.slot_for(part))]
        reached.update(forms_of(slots) if descent is None else forms_below(slots))
    writes = mistake.setting["action"] in _WRITING
    others = reached - {peer.form for peer in peers}
    return {form for form in others if form.fields and (writes or mistake.key in form.fields)}


def _filters(
    mistake: Mistake, holders: Sequence[Site], steps: list[PathKeys], foreign: set[Form]
) -> Iterator[tuple[bool, int, list[str]]]:
    """For each possible filter: whether it excludes all other kinds of object, its size, and the steps."""
    steps = steps or ([()] if all(holder.parent for holder in holders) else [])
    for up in range(min(len(steps), 3)):
        # Put the filter on the nearest list: `blocks[?@.config.left].config`.
        anchor = place = len(steps) - 1 - up
        while place > 0 and len(steps[place]) == 1:
            place -= 1
        place = anchor if steps[place] else place
        subject = "@" + "".join(map(_selector, steps[place + 1 : anchor + 1]))
        sites = [list(holder.lineage())[up] for holder in holders]
        for is_exact, key, values in _tests(mistake if up == 0 else None, sites, foreign):
            field = subject + json_path((key,))[1:]
            test = " || ".join(f"{field} == {_quoted(value)}" for value in values) or field
            parts = [f"[?{test}]" if at == place else _selector(step) for at, step in enumerate(steps)]
            yield is_exact, len(values) or 1, parts


def _tests(
    mistake: Mistake | None, sites: list[Site], foreign: set[Form]
) -> Iterator[tuple[bool, str, list[Json]]]:
    """Tests that all these objects pass: a key has one of some values or, with no values, is present."""
    if not all(site.form and isinstance(site.node, dict) for site in sites):
        return
    forms = list(dict.fromkeys(site.form for site in sites if site.form))
    shared = [key for key in sites[0].node if all(key in site.node for site in sites)]
    chosen = any(site.slot and (len(site.slot.objects) > 1 or site.slot.conditions) for site in sites)
    if mistake and mistake.setting["action"] == "copy":
        yield True, mistake.key, []
    for key in shared:
        declared = mistake.setting.get("to", key) if mistake and key == mistake.key else key
        slots = [form.fields.get(declared) for form in forms]
        if all(slot and slot.members for slot in slots):
            values = list({dump(m): m for slot in slots if slot for m in slot.members or ()}.values())
            simple = len(values) <= _MAX_KEYS and not any(isinstance(value, dict | list) for value in values)
            if simple and all(site.node[key] in values for site in sites):
                rivals = [form.fields[key] for form in foreign if key in form.fields]
                apart = not any(rival.admits(value) for rival in rivals for value in values)
                yield (
                    apart and bool(foreign) if mistake else chosen and len(values) == len(forms),
                    key,
                    values,
                )
    for key in shared if mistake else ():
        if all(key in form.required for form in forms):
            yield bool(foreign) and not any(key in form.fields for form in foreign), key, []
