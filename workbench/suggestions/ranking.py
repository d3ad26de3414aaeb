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

    def cases(self, kind: str) -> list[Witness]:
        return [case for case, flip in self.flips.items() if flip.kind == kind]

    def figures(self) -> dict[str, Any]:
        """The fields of a `Fix` that a backtest fills."""
        fixed = self.cases("fixed")
        # A run would have ended at its first accepted reply, so only later attempts count as saved.
        earliest = {(case.task, case.run): case for case in reversed(fixed)}
        spared = [reply for case in earliest.values() for reply in case.retries]
        shown = [*self.cases("broken"), *self.cases("altered"), *fixed][:_SAMPLES]
        return {
            "fixes": len(fixed),
            "breaks": len(self.cases("broken")),
            "alters": len(self.cases("altered")),
            "calls_saved": len(spared),
            "tokens_saved": total_of([reply.tokens for reply in spared]),
            "samples": tuple(self.flips[case] for case in shown),
        }


def backtest(cases: Iterable[Witness], change: Callable[[Task], Recipe]) -> Backtest:
    """A what-if: the results that differ under the recipe that `change` gives for each task."""
    changed = cache(lambda task: task.pipeline(change(task)))
    found: dict[Witness, Flip] = {}
    for task, own in groupby(cases, lambda case: case.task):
        found.update(flips(own, changed(task)))
    return Backtest(found)


def rule_fixes(mined: Sequence[Mined], cases: Sequence[Witness]) -> tuple[list[Fix], Backtest]:
    """The fixes (the set of all rules, then each rule), and the backtest of all the rules together."""
    mined = list(mined)
    while True:
        whole = _try(mined, cases)
        needs = {case: _acting(mined, case.trace.draft) for case in whole.flips}
        harmful = {n for kind in ("broken", "altered") for case in whole.cases(kind) for n in needs[case]}
        useful = {n for case in whole.cases("fixed") for n in needs[case]} - harmful
        if len(useful) == len(mined):
            break
        mined = [each for number, each in enumerate(mined) if number in useful]
    needs = {case: needs[case] for case in whole.cases("fixed")}
    uses = Counter(number for need in needs.values() for number in need)
    ranked = _ranked(mined, uses, {case: whole.flips[case].after.value for case in needs})
    order = tuple(mined[number].rule for number in ranked)

    rules = []
    for number in ranked:
        each, apply = mined[number], prepare_rule(mined[number].rule).apply
        touched = [case for case in cases if apply(case.trace.draft, None)[1]]
        alone = _try([each], [case for case in touched if len(needs.get(case, ())) <= 1])
        harm = {case: flip for case, flip in alone.flips.items() if case.trace.ok}
        helped = Backtest({case: whole.flips[case] for case in needs if number in needs[case]} | harm)
        # The clearest samples are those with no other mistake.
        samples = sorted(helped.flips, key=lambda case: len(needs.get(case, ())))[:3]
        fix = Fix(
            kind="rule",
            title=each.title,
            because=each.rule.because,
            affects=sum(1 for case in touched if not case.trace.ok),
            rules=(each.rule,),
            order=order,
            fixes_alone=len(alone.cases("fixed")),
            **helped.figures(),
        )
        rules.append(replace(fix, samples=tuple(helped.flips[case] for case in samples)))

    if len(rules) > 1:
        return [_set_fix([mined[number] for number in ranked], whole), *rules], whole
    return rules, whole


def _try(mined: Sequence[Mined], cases: Sequence[Witness]) -> Backtest:
    rules = [each.rule for each in mined]
    return backtest(cases if rules else (), lambda task: task.with_rules(rules))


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
    works = all(same(_run(rules, case.trace.draft)[0], value) for case, value in values.items())
    return ranked if works else list(range(len(mined)))


def _set_fix(members: Sequence[Mined], tested: Backtest) -> Fix:
    briefs = ", ".join(dict.fromkeys(each.brief for each in members))
    order = tuple(each.rule for each in members)
    which = "both" if len(order) == 2 else f"all {len(order)}"
    fixed = len(tested.cases("fixed"))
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
