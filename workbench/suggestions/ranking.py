"""Backtest the rules that mining found, together and one by one, and rank them."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import groupby
from typing import Any

from workbench.core.values import Json, same, shorten
from workbench.pipeline.rules.actions import prepare_rule
from workbench.pipeline.rules.model import Rule
from workbench.recipes.recipe import Recipe
from workbench.replaying.check import Flip, Task, flips, total_of
from workbench.suggestions.evidence import Witness
from workbench.suggestions.fix import Fix
from workbench.suggestions.mining import Mined

_SAMPLES = 3


@dataclass(frozen=True, slots=True)
class Backtest:
    flips: dict[Witness, Flip]

    def of_kind(self, kind: str) -> list[Witness]:
        return [witness for witness, flip in self.flips.items() if flip.kind == kind]

    def figures(self) -> dict[str, Any]:
        """The fields of a `Fix` that a backtest fills."""
        fixed = self.of_kind("fixed")
        # A run would have ended at its first accepted reply, so only later attempts count as saved.
        earliest = {(witness.task, witness.run): witness for witness in reversed(fixed)}
        spared = [reply for witness in earliest.values() for reply in witness.retries]
        shown = [*self.of_kind("broken"), *self.of_kind("altered"), *fixed][:_SAMPLES]
        return {
            "fixes": len(fixed),
            "breaks": len(self.of_kind("broken")),
            "alters": len(self.of_kind("altered")),
            "calls_saved": len(spared),
            "tokens_saved": total_of([reply.tokens for reply in spared]),
            "samples": tuple(self.flips[witness] for witness in shown),
        }


def backtest(witnesses: Iterable[Witness], change: Callable[[Task], Recipe]) -> Backtest:
    """A what-if: the results that differ under the recipe that `change` gives for each task."""
    changed = cache(lambda task: task.pipeline(change(task)))
    found: dict[Witness, Flip] = {}
    for task, own in groupby(witnesses, lambda witness: witness.task):
        found.update(flips(own, changed(task)))
    return Backtest(found)


def rule_fixes(mined: Sequence[Mined], witnesses: Sequence[Witness]) -> tuple[list[Fix], Backtest]:
    """The fixes (the set of all rules, then each rule), and the backtest of all the rules together."""
    mined, together = _useful_rules(mined, witnesses)
    # For each reply that is fixed, the positions of the rules that act on it.
    needs = {witness: _acting(mined, witness.trace.draft) for witness in together.of_kind("fixed")}
    uses = Counter(position for positions in needs.values() for position in positions)
    ranked = _ranked(mined, uses, {witness: together.flips[witness].after.value for witness in needs})
    order = tuple(mined[position].rule for position in ranked)

    def fix_of_one_rule(position: int) -> Fix:
        found = mined[position]
        apply = prepare_rule(found.rule).apply
        touched = [witness for witness in witnesses if apply(witness.trace.draft, None)[1]]
        alone = _try([found], [witness for witness in touched if len(needs.get(witness, ())) <= 1])
        # It gets credit for what it fixes with the other rules, and blame for what it spoils by itself.
        credit = {witness: together.flips[witness] for witness in needs if position in needs[witness]}
        blame = {witness: flip for witness, flip in alone.flips.items() if witness.trace.ok}
        effect = Backtest(credit | blame)
        fix = Fix(
            kind="rule",
            title=found.title,
            because=found.rule.because,
            affects=sum(1 for witness in touched if not witness.trace.ok),
            rules=(found.rule,),
            order=order,
            fixes_alone=len(alone.of_kind("fixed")),
            **effect.figures(),
        )
        # The clearest samples are those with no other mistake.
        clearest = sorted(effect.flips, key=lambda witness: len(needs.get(witness, ())))[:_SAMPLES]
        return replace(fix, samples=tuple(effect.flips[witness] for witness in clearest))

    fixes = list(map(fix_of_one_rule, ranked))
    if len(fixes) > 1:
        fixes.insert(0, _set_fix([mined[position] for position in ranked], together))
    return fixes, together


def _useful_rules(mined: Sequence[Mined], witnesses: Sequence[Witness]) -> tuple[list[Mined], Backtest]:
    """The rules that help to fix a reply and spoil none, with their backtest.

    Dropping one rule can make another useless, so they are tried until none is dropped.
    """
    kept = list(mined)
    while True:
        together = _try(kept, witnesses)
        helping: set[int] = set()
        harming: set[int] = set()
        for witness in together.of_kind("fixed"):
            helping.update(_acting(kept, witness.trace.draft))
        for witness in (*together.of_kind("broken"), *together.of_kind("altered")):
            harming.update(_acting(kept, witness.trace.draft))
        useful = sorted(helping - harming)
        if len(useful) == len(kept):
            return kept, together
        kept = [kept[position] for position in useful]


def _try(mined: Sequence[Mined], witnesses: Sequence[Witness]) -> Backtest:
    rules = [each.rule for each in mined]
    return backtest(witnesses if rules else (), lambda task: task.with_rules(rules))


def _run(rules: Sequence[Rule], value: Json) -> tuple[Json, frozenset[int]]:
    acting = set()
    for number, rule in enumerate(rules):
        value, changes = prepare_rule(rule).apply(value, None)
        if changes:
            acting.add(number)
    return value, frozenset(acting)


def _acting(mined: Sequence[Mined], value: Json) -> frozenset[int]:
    return _run([each.rule for each in mined], value)[1]


def _ranked(mined: Sequence[Mined], uses: Counter[int], values: dict[Witness, Json]) -> list[int]:
    """Order the rules by usefulness, unless running them in that order would change a result."""
    # Renames always come first, because later rules use the new key names.
    ranked = sorted(
        range(len(mined)), key=lambda n: (0, n) if mined[n].rule.action == "rename" else (1, -uses[n])
    )
    rules = [mined[number].rule for number in ranked]
    works = all(same(_run(rules, witness.trace.draft)[0], value) for witness, value in values.items())
    return ranked if works else list(range(len(mined)))


def _set_fix(members: Sequence[Mined], tested: Backtest) -> Fix:
    briefs = ", ".join(dict.fromkeys(each.brief for each in members))
    order = tuple(each.rule for each in members)
    which = "both" if len(order) == 2 else f"all {len(order)}"
    fixed = len(tested.of_kind("fixed"))
    return Fix(
        kind="rule_set",
        title=f"Add {which} rules: {shorten(briefs, 120)}",
        because="A reply passes only when all its mistakes are fixed. Each rule states its own reason.",
        affects=fixed,
        rules=order,
        order=order,
        fixes_alone=fixed,
        **tested.figures(),
    )
