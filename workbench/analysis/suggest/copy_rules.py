"""Fields that a check wants to agree, and which of the two is the one to believe."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from workbench.analysis.suggest.alignment import Site
from workbench.analysis.suggest.mistakes import Recurs, Slip, Spot, show
from workbench.analysis.suggest.spelling import words
from workbench.core.values import Json, Location, dump, json_path, same
from workbench.pipeline.records import Problem
from workbench.pipeline.validation.checks import Check
from workbench.schema.index import Form

_NAME = re.compile(r"[^\W\d]\w*")
_OPERAND = r"(?:\w+\()?(?:\w+(?:\[[^\]]*\])*\.)*(\w+)\)?"
# Two fields compared as they are. `total == net + tax` is a sum, and a copy would falsify it.
_EQUALITY = re.compile(rf"(?:^|[(,&|?:])\s*{_OPERAND}\s*[!=]=\s*{_OPERAND}\s*(?=$|[),&|?:])")
_BORNE_OUT = 5


class Pair(NamedTuple):
    spot: Spot
    anchor: Site  # The object around the target from which the source is reached.
    target: Json
    source: Json

    @property
    def agrees(self) -> bool:
        return same(self.target, self.source)


def copy_slips(
    check: Check, spots: Sequence[Spot], problems: Mapping[int, Sequence[Problem]], recurs: Recurs
) -> Iterator[Slip]:
    """`spots` are the objects of replies that fit the schema, `problems` this check's failures in them."""
    names = set(_NAME.findall(f"{check.path} {check.expression}"))
    own = _NAME.findall(check.path)[-1:] or ["self"]
    equated = {
        frozenset(own[0] if name == "self" else name for name in match.groups())
        for match in _EQUALITY.finditer(check.expression)
    }
    # An enclosing object's own field is tried before a cousin, which may only be another copy of it.
    for (key, route, _), pairs in sorted(_pairs(spots, names).items(), key=lambda item: len(item[0][1])):
        passing = [pair for pair in pairs if pair.spot.reply not in problems]
        differing = [pair for pair in pairs if not pair.agrees]
        if any(pair.spot.reply not in problems for pair in differing):
            continue
        # Without a plain == in the check, it takes several different values on which the two agree.
        stated = frozenset((key, route[-1])) in equated
        borne_out = len(passing) >= _BORNE_OUT and len({dump(pair.source) for pair in passing}) > 1
        if not recurs([pair.spot for pair in differing]) or not (stated or (borne_out and key == route[-1])):
            continue
        if reason := _why_source(key, route, pairs, differing, problems):
            anchors = {json_path(pair.anchor.location + route, any_index=True) for pair in pairs}
            source = anchors.pop() if len(anchors) == 1 else route[0] if len(route) == 1 else None
            if source:
                yield Slip(
                    key=key,
                    setting={"action": "copy", "source": source},
                    title=f"Copy {show(key)} from {source}",
                    because=f"The check {show(check.name)} wants {show(key)} to equal {source}. {reason}",
                    spots=[pair.spot for pair in differing],
                )


def _pairs(spots: Sequence[Spot], names: set[str]) -> dict[tuple[str, tuple[str, ...], Form], list[Pair]]:
    """Each named field, against each other one that lies in or just under an object around it."""
    found: dict[tuple[str, tuple[str, ...], Form], list[Pair]] = defaultdict(list)
    for spot in spots:
        for (key, *_), target in _fields(spot.holder.node, names, 1):
            seen = set()
            for anchor in spot.holder.lineage():
                if not anchor.form or not isinstance(anchor.node, dict):
                    continue
                below = (*spot.holder.location, key)[len(anchor.location) :]
                for route, source in _fields(anchor.node, names, 2):
                    # A copy reads the nearest source, so a farther one of the same name is out of reach.
                    reachable = route[0] != below[0] and (route, anchor.form) not in seen
                    if reachable and isinstance(source, str) == isinstance(target, str):
                        seen.add((route, anchor.form))
                        found[key, route, anchor.form].append(Pair(spot, anchor, target, source))
    return found


def _fields(node: dict[str, Json], names: set[str], depth: int) -> Iterator[tuple[tuple[str, ...], Json]]:
    for key, item in node.items():
        if isinstance(item, dict) and depth > 1:
            yield from (((key, *route), leaf) for route, leaf in _fields(item, names, depth - 1))
        elif key in names and item is not None and not isinstance(item, dict | list):
            yield (key,), item


def _why_source(
    key: str,
    route: tuple[str, ...],
    pairs: list[Pair],
    differing: list[Pair],
    problems: Mapping[int, Sequence[Problem]],
) -> str | None:
    """Why the source is the side to keep. None if it may be the wrong one: both copies satisfy the check."""
    hints = [" ".join(problem.remedy for problem in problems[pair.spot.reply]) for pair in differing]
    asked = Counter(
        (_mentions(hint, pair.source), _mentions(hint, pair.target))
        for hint, pair in zip(hints, differing, strict=True)
    )
    if asked[False, True] > 0.8 * len(differing):
        return None
    if asked[True, False] > 0.8 * len(differing):
        return "Its own fix hint asks for the source's value."

    first = differing[0]
    scopes: dict[tuple[int, Location], list[Pair]] = defaultdict(list)
    for pair in pairs:
        scopes[pair.spot.reply, pair.anchor.location].append(pair)
    disputes = [scope for scope in scopes.values() if not all(pair.agrees for pair in scope)]
    several = [scope for scope in disputes if len(scope) > 1]
    governs = first.spot.holder is not first.anchor and (len(route) == 1 or bool(several))
    if several and sum(any(pair.agrees for pair in scope) for scope in several) > len(several) / 2:
        return "Where one differs, the others under the same source agree with it."

    agreed = Counter(dump(pair.source) for pair in pairs if pair.agrees)
    targets = Counter(dump(pair.target) for pair in differing)
    target_odd, source_odd = (
        _is_odd(side, agreed) for side in (targets, Counter(dump(pair.source) for pair in differing))
    )
    if target_odd and not source_odd:
        return "Where they differ, the source has its usual values and this field does not."
    if source_odd and not target_odd and (len(targets) > 1 or not governs):
        return None
    # All that lies under the source agrees, and it is the source that stands alone.
    outvoted = [scope for scope in several if len({dump(pair.target) for pair in scope}) == 1]
    if agreed and len(outvoted) > 0.75 * len(several) and len(outvoted) >= len(disputes) / 2:
        return None
    if governs:
        return "One value governs what lies under it, so the outer one is kept."
    if any(problem.location == (*first.spot.holder.location, key) for problem in problems[first.spot.reply]):
        return "The check names this field as the one at fault."
    if set(words(route[-1])) < set(words(key)):
        return "This field is named after the other, so the other is kept."
    return None


def _mentions(text: str, value: Json) -> bool:
    spelled = value if isinstance(value, str) else dump(value)
    return bool(re.search(rf"(?<!\w){re.escape(spelled)}(?!\w)", text))


def _is_odd(values: Counter[str], agreed: Counter[str]) -> bool:
    """Whether one side's values, in disputes, are unlike those on which the two agree."""
    if agreed.total() < _BORNE_OUT:
        return False
    ((favourite, times),) = values.most_common(1)
    unheard_of = sum(count for value, count in values.items() if value not in agreed) / values.total()
    habit = times / values.total() - agreed[favourite] / agreed.total()
    return unheard_of > 0.8 or (habit > 0.5 and values.total() >= _BORNE_OUT)
