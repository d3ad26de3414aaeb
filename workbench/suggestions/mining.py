"""Find rules for rejected replies, one at a time, because fixing one mistake can reveal the next."""

import random
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import takewhile
from typing import TypeAlias, TypeVar

from workbench.core.config_model import read_part
from workbench.core.values import Json, Location, dump, json_path, shorten
from workbench.errors import RecipeError
from workbench.pipeline.records import Problem
from workbench.pipeline.rules.actions import prepare_rule
from workbench.pipeline.rules.model import Rule
from workbench.pipeline.validation.checks import prepare_check
from workbench.replaying.check import Task
from workbench.schema.index import Form, forms_below, forms_of
from workbench.suggestions.alignment import Aligner, Site
from workbench.suggestions.copy_rules import copy_mistakes
from workbench.suggestions.evidence import Witness, recurs
from workbench.suggestions.mistakes import Mistake, Spot, schema_mistakes

_Item = TypeVar("_Item")

MAX_RULES = 24
_MAX_MINED = 300  # Limit on rejected replies, and on accepted ones. The backtest is not limited.
PathKeys: TypeAlias = tuple[str, ...]  # The keys that one step of a path selects. Empty means `[*]`.
_MAX_KEYS = 6
_WRITING = ("default", "set", "copy")  # These also act where the key is absent.


@dataclass(frozen=True, slots=True)
class Mined:
    rule: Rule
    title: str
    brief: str  # Such as "rename type".


def mine(task: Task, witnesses: Sequence[Witness]) -> list[Mined]:
    """Rules for the recurring mistakes, in the order to apply them. Each changes only its own mistake."""
    miner = _Miner(task, witnesses)
    found: list[Mined] = []
    tried = set()
    while len(found) < MAX_RULES:
        for mistake in miner.mistakes():
            identity = (
                mistake.title,
                frozenset((spot.reply, spot.holder.location) for spot in mistake.spots),
            )
            if identity not in tried:
                tried.add(identity)
                if rules := miner.rules_for(mistake):
                    miner.apply(rules)
                    found += [
                        Mined(rule, mistake.title, f"{rule.action} {shorten(mistake.key, 30)}")
                        for rule in rules
                    ]
                    break
        else:
            break
    titles = Counter(each.title for each in found)
    return [
        replace(each, title=f"{each.title}, at {each.rule.path}") if titles[each.title] > 1 else each
        for each in found
    ]


class _Miner:
    """Holds the replies' values with the rules found so far applied. Rejected replies come first."""

    def __init__(self, task: Task, witnesses: Sequence[Witness]) -> None:
        self._task, self._pipeline = task, task.pipeline()
        self._layout = Aligner(self._pipeline.schema or {})
        readable = [witness.trace for witness in witnesses if isinstance(witness.trace.draft, dict | list)]
        rejected, accepted = (
            sample([trace.draft for trace in readable if trace.ok is ok]) for ok in (False, True)
        )
        self._rejected = len(rejected)
        self._values = [*rejected, *accepted]
        self._spots = [self._lay_out(reply) for reply in range(len(self._values))]
        self._verdicts: dict[int, list[Sequence[Problem]] | None] = {}

    def _lay_out(self, reply: int) -> list[Spot]:
        return [Spot(reply, site) for site in self._layout.objects(self._values[reply])]

    def _recurs(self, spots: Sequence[Spot]) -> bool:
        return recurs(len({spot.reply for spot in spots if spot.reply < self._rejected}), self._rejected)

    def mistakes(self) -> Iterator[Mistake]:
        yield from schema_mistakes([spot for spots in self._spots for spot in spots], self._recurs)
        if not self._task.recipe.checks:
            return
        fitting = {reply: found for reply in range(len(self._values)) if (found := self._checked(reply))}
        spots = [spot for reply in fitting for spot in self._spots[reply]]
        for number, check in enumerate(self._task.recipe.checks):
            problems = {reply: found[number] for reply, found in fitting.items() if found[number]}
            if recurs(len(problems), self._rejected):
                yield from copy_mistakes(check, spots, problems, self._recurs)

    def _checked(self, reply: int) -> list[Sequence[Problem]] | None:
        """Each check's problems. None if the value does not fit the schema, so that no check has run."""
        if reply not in self._verdicts:
            value, checks = self._values[reply], self._task.recipe.checks
            problems = self._pipeline.validate(value).problems if reply < self._rejected else ()
            if any(problem.cause != "check" for problem in problems):
                self._verdicts[reply] = None
            else:
                self._verdicts[reply] = [
                    prepare_check(check)(value, None)[1] if problems else () for check in checks
                ]
        return self._verdicts[reply]

    def rules_for(self, mistake: Mistake) -> list[Rule]:
        """One rule if a single path reaches just this mistake; otherwise one for each kind of place."""
        forms = {spot.form for spot in mistake.spots}
        # A rename may also cover alternatives not yet seen with the mistake.
        if to := mistake.setting.get("to"):
            siblings = {form for spot in mistake.spots for form in spot.alternatives}
            forms |= {form for form in siblings if to in form.fields and form.is_undeclared(mistake.key)}
        peers = [spot for spots in self._spots for spot in spots if spot.form in forms]
        for among in (peers, mistake.spots):
            if rule := self._rule(mistake, mistake.spots, among):
                return [rule]
        for group_of in (lambda spot: spot.form, _is_root, _shape):
            groups = defaultdict(list)
            for spot in mistake.spots:
                groups[group_of(spot)].append(spot)
            if 1 < len(groups) <= 4:
                rules = [
                    self._rule(mistake, spots, [peer for peer in peers if group_of(peer) == label])
                    for label, spots in groups.items()
                ]
                if all(rules):
                    return [rule for rule in rules if rule]
        return []

    def _rule(self, mistake: Mistake, spots: Sequence[Spot], peers: Sequence[Spot]) -> Rule | None:
        for path in _paths_to(mistake, [spot.holder for spot in spots], [peer.holder for peer in peers]):
            try:
                rule = read_part(Rule, {**mistake.setting, "path": path, "because": mistake.because})
            except RecipeError:  # Keys too long or too strange for a rule to name.
                continue
            if self._fixes_only(rule, mistake, spots):
                return rule
        return None

    def _fixes_only(self, rule: Rule, mistake: Mistake, spots: Sequence[Spot]) -> bool:
        """Whether the rule changes each of these spots, and nothing that was already right."""
        wanted, allowed = (_by_reply(each) for each in (spots, mistake.spots))
        apply = prepare_rule(rule).apply
        below_holder = 2 if mistake.in_list else 1  # The key, and the position in its list.
        for reply, value in enumerate(self._values):
            changed = {(change.location or ())[:-below_holder] for change in apply(value, None)[1]}
            if not wanted[reply] <= changed:
                return False
            if stray := changed - allowed[reply]:
                if reply >= self._rejected:
                    return False
                # In a reply that fails for other reasons too, the same mistake may have gone unrecognised.
                forms = {spot.form for spot in mistake.spots}
                if any(
                    spot.holder.location in stray and spot.holder.sure and spot.form not in forms
                    for spot in self._spots[reply]
                    if not (rule.action in ("rename", "drop") and spot.form.is_undeclared(mistake.key))
                ):
                    return False
        return True

    def apply(self, rules: Sequence[Rule]) -> None:
        for apply in [prepare_rule(rule).apply for rule in rules]:
            for reply in range(self._rejected):
                self._values[reply], changes = apply(self._values[reply], None)
                if changes:
                    self._spots[reply] = self._lay_out(reply)
                    self._verdicts.pop(reply, None)


def sample(values: Sequence[_Item], limit: int = _MAX_MINED) -> list[_Item]:
    """A seeded random sample, in order. Taking every nth value would miss a mistake that comes in a cycle."""
    chosen = random.Random(0).sample(range(len(values)), min(len(values), limit))
    return [values[position] for position in sorted(chosen)]


def _by_reply(spots: Sequence[Spot]) -> dict[int, set[Location]]:
    places: dict[int, set[Location]] = defaultdict(set)
    for spot in spots:
        places[spot.reply].add(spot.holder.location)
    return places


def _is_root(spot: Spot) -> bool:
    return not spot.holder.location


def _shape(spot: Spot) -> str:
    return json_path(spot.holder.location, any_index=True)


def _paths_to(mistake: Mistake, holders: Sequence[Site], peers: Sequence[Site]) -> Iterator[str]:
    """Paths to the mistake's key, in the order to try them.

    `holders` are the objects with the mistake. `peers` are all objects of their kind, with or without it.
    """
    head, tail = _shared_steps({peer.location for peer in peers})
    if mistake.setting["action"] != "copy":  # A check may apply to only some objects of one kind.
        head = _widened(head, holders[0])
    end = json_path((mistake.key,))[1:] + ("[*]" if mistake.in_list else "")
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
