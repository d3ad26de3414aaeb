"""Fields that a check wants to agree, and which of the two is the one to believe."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from workbench.analysis.suggest.sites import Form, Site
from workbench.analysis.suggest.slips import Recurs, Slip, Spot, show
from workbench.analysis.suggest.words import words
from workbench.pipeline.checks import Check
from workbench.pipeline.values import Json, Location, dump, json_path, same

_NAME = re.compile(r"[^\W\d]\w*")
_OPERAND = r"(?:\w+\()?(?:[\w.]|\[[^\]]*\])*?(\w+)\)?"
# Two fields compared as they are. `total == net + tax` is a sum, and a copy would falsify it.
_EQUALITY = re.compile(rf"(?:^|[(,&|?:])\s*{_OPERAND}\s*[!=]=\s*{_OPERAND}\s*(?=$|[),&|?:])")
_BORNE_OUT = 5


class Pair(NamedTuple):
    spot: Spot
    anchor: Site  # The object around the target from which the source is reached.
    target: Json
    source: Json


def copy_slips(
    check: Check, spots: Sequence[Spot], problems: Mapping[int, list[Location]], recurs: Recurs
) -> Iterator[Slip]:
    """`spots` are the objects of replies that fit the schema; `problems` are where this check fails in them."""
    names = set(_NAME.findall(f"{check.path} {check.expression}"))
    own = _NAME.findall(check.path)[-1:] or ["self"]
    equated = {
        frozenset(own[0] if name == "self" else name for name in match.groups())
        for match in _EQUALITY.finditer(check.expression)
    }
    for (key, route, _), pairs in _pairs(spots, names).items():
        passing = [pair for pair in pairs if pair.spot.reply not in problems]
        differing = [pair for pair in pairs if not same(pair.target, pair.source)]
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
    problems: Mapping[int, list[Location]],
) -> str | None:
    """Why the source is the side to keep. None if it may be the wrong one: both copies satisfy the check."""
    agreed = Counter(dump(pair.source) for pair in pairs if same(pair.target, pair.source))
    targets = Counter(dump(pair.target) for pair in differing)
    sources = Counter(dump(pair.source) for pair in differing)
    if (odd := _is_odd(targets, agreed)) != _is_odd(sources, agreed):
        return "Where they differ, the source has its usual values and this field does not." if odd else None

    def place(pair: Pair) -> tuple[int, Location]:
        return pair.spot.reply, pair.anchor.location

    together: dict[tuple[int, Location], list[Json]] = defaultdict(list)
    for pair in pairs:
        together[place(pair)].append(dump(pair.target))
    disputes = [together[each] for each in dict.fromkeys(map(place, differing))]
    several = [values for values in disputes if len(values) > 1]
    outvoted = [values for values in several if len(set(values)) == 1]
    if len(outvoted) > 0.75 * len(several) and len(outvoted) >= len(disputes) / 2 and agreed:
        return None  # They agree with each other, and it is the source that stands alone.

    first = differing[0]
    below = first.spot.holder.location[len(first.anchor.location) :]
    if below and (len(route) == 1 or several):
        return "One value governs what lies under it, so the outer one is kept."
    if (*first.spot.holder.location, key) in problems[first.spot.reply]:
        return "The check names this field as the one at fault."
    if set(words(route[-1])) < set(words(key)):
        return "This field is named after the other, so the other is kept."
    return None


def _is_odd(values: Counter[str], agreed: Counter[str]) -> bool:
    """Whether one side's values, in disputes, are unlike those on which the two agree."""
    if agreed.total() < _BORNE_OUT:
        return False
    ((favourite, times),) = values.most_common(1)
    unheard_of = sum(count for value, count in values.items() if value not in agreed) / values.total()
    habit = times / values.total() - agreed[favourite] / agreed.total()
    return unheard_of > 0.8 or (habit > 0.5 and values.total() >= _BORNE_OUT)
