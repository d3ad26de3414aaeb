"""Find rules for rejected replies, one at a time, because fixing one mistake can reveal the next."""

import random
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

from workbench.core.config_model import read_part
from workbench.core.values import Location, json_path, shorten
from workbench.errors import RecipeError
from workbench.pipeline.records import Problem
from workbench.pipeline.rules.actions import prepare_rule
from workbench.pipeline.rules.model import Rule
from workbench.pipeline.validation.checks import prepare_check
from workbench.replaying.check import Task
from workbench.suggestions.alignment import Layout
from workbench.suggestions.copy_rules import copy_mistakes
from workbench.suggestions.evidence import Witness, recurs
from workbench.suggestions.mistakes import Mistake, Spot, schema_mistakes
from workbench.suggestions.paths import paths_to

_Item = TypeVar("_Item")

MAX_RULES = 24
_MAX_MINED = 300  # Limit on rejected replies, and on accepted ones. The backtest is not limited.


@dataclass(frozen=True, slots=True)
class Mined:
    rule: Rule
    title: str
    brief: str  # Such as "rename type".


def mine(task: Task, cases: Sequence[Witness]) -> list[Mined]:
    """Rules for the recurring mistakes, in the order to apply them. Each changes only its own mistake."""
    miner = _Miner(task, cases)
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

    def __init__(self, task: Task, cases: Sequence[Witness]) -> None:
        self._task, self._pipeline = task, task.pipeline()
        self._layout = Layout(self._pipeline.schema or {})
        readable = [case.trace for case in cases if isinstance(case.trace.draft, dict | list)]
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
        if to := mistake.setting.get(
            "to"
        ):  # A rename may also cover alternatives not yet seen with the mistake.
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
        for path in paths_to(mistake, [spot.holder for spot in spots], [peer.holder for peer in peers]):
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
        for reply, value in enumerate(self._values):
            changed = {(change.location or ())[: -1 - mistake.in_list] for change in apply(value, None)[1]}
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
