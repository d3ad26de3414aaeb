"""Find `copy` rules: two fields that a check requires to be equal, and which of them is right."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from workbench.core.values import Json, Location, dump, json_path, same, text_or_json
from workbench.pipeline.records import Problem
from workbench.pipeline.validation.checks import Check
from workbench.schema.index import Form
from workbench.suggestions.alignment import Site
from workbench.suggestions.mistakes import Mistake, Recurs, Spot, show
from workbench.suggestions.spelling import words

_NAME = re.compile(r"[^\W\d]\w*")
_OPERAND = r"(?:\w+\()?(?:\w+(?:\[[^\]]*\])*\.)*(\w+)\)?"
# A plain comparison of two fields. It must not match a sum such as `total == net + tax`.
_EQUALITY = re.compile(rf"(?:^|[(,&|?:])\s*{_OPERAND}\s*[!=]=\s*{_OPERAND}\s*(?=$|[),&|?:])")
_MIN_AGREEING = 5  # Pairs that must agree before their values count as evidence.


class Pair(NamedTuple):
    """The values of two fields in one reply. A rule would copy `source` over `target`."""

    spot: Spot
    anchor: Site  # The enclosing object at which the path to the source starts.
    target: Json
    source: Json

    @property
    def agrees(self) -> bool:
        return same(self.target, self.source)


def copy_mistakes(
    check: Check, spots: Sequence[Spot], problems: Mapping[int, Sequence[Problem]], recurs: Recurs
) -> Iterator[Mistake]:
    """`spots` are the objects of replies that fit the schema, `problems` this check's failures in them."""
    names = set(_NAME.findall(f"{check.path} {check.expression}"))
    own = _NAME.findall(check.path)[-1:] or ["self"]
    equated = {
        frozenset(own[0] if name == "self" else name for name in match.groups())
        for match in _EQUALITY.finditer(check.expression)
    }
    # Try an enclosing object's own field first: a field nested beside the target may itself be a copy.
    for (key, route, _), pairs in sorted(_pairs(spots, names).items(), key=lambda item: len(item[0][1])):
        passing = [pair for pair in pairs if pair.spot.reply not in problems]
        differing = [pair for pair in pairs if not pair.agrees]
        if any(pair.spot.reply not in problems for pair in differing):
            continue
        # Unless the check has a plain ==, the two fields must be seen to agree on several different values.
        stated = frozenset((key, route[-1])) in equated
        observed = len(passing) >= _MIN_AGREEING and len({dump(pair.source) for pair in passing}) > 1
        if not recurs([pair.spot for pair in differing]) or not (stated or (observed and key == route[-1])):
            continue
        if reason := _why_source(key, route, pairs, differing, problems):
            anchors = {json_path(pair.anchor.location + route, any_index=True) for pair in pairs}
            source = anchors.pop() if len(anchors) == 1 else route[0] if len(route) == 1 else None
            if source:
                yield Mistake(
                    key=key,
                    setting={"action": "copy", "source": source},
                    title=f"Copy {show(key)} from {source}",
                    because=f"The check {show(check.name)} wants {show(key)} to equal {source}. {reason}",
                    spots=[pair.spot for pair in differing],
                )


def _pairs(spots: Sequence[Spot], names: set[str]) -> dict[tuple[str, tuple[str, ...], Form], list[Pair]]:
    """Pair each field in `names` with each other one in an enclosing object, or one level below it."""
    found: dict[tuple[str, tuple[str, ...], Form], list[Pair]] = defaultdict(list)
    for spot in spots:
        for (key, *_), target in _fields(spot.holder.node, names, 1):
            seen = set()
            for anchor in spot.holder.lineage():
                if not anchor.form or not isinstance(anchor.node, dict):
                    continue
                below = (*spot.holder.location, key)[len(anchor.location) :]
                for route, source in _fields(anchor.node, names, 2):
                    # A copy reads the nearest source, so skip farther ones of the same name.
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
    """The evidence that the source is right and the target wrong. None if it could be the reverse."""
    hints = [" ".join(problem.remedy for problem in problems[pair.spot.reply]) for pair in differing]
    asked = Counter(
        (_mentions(hint, pair.source), _mentions(hint, pair.target))
        for hint, pair in zip(hints, differing, strict=True)
    )
    if asked[False, True] > 0.8 * len(differing):
        return None
    if asked[True, False] > 0.8 * len(differing):
        return "The check's fix hint asks for the source's value."

    first = differing[0]
    scopes: dict[tuple[int, Location], list[Pair]] = defaultdict(list)
    for pair in pairs:
        scopes[pair.spot.reply, pair.anchor.location].append(pair)
    mismatches = [scope for scope in scopes.values() if not all(pair.agrees for pair in scope)]
    several = [scope for scope in mismatches if len(scope) > 1]
    is_outer = first.spot.holder is not first.anchor and (len(route) == 1 or bool(several))
    if several and sum(1 for scope in several if any(pair.agrees for pair in scope)) > len(several) / 2:
        return "Where one differs, the others under the same source agree with it."

    # If all the fields under the source agree with each other, the source is probably the wrong one.
    outvoted = [scope for scope in several if len({dump(pair.target) for pair in scope}) == 1]
    ever_agree = any(pair.agrees for pair in pairs)
    if ever_agree and len(outvoted) > 0.75 * len(several) and len(outvoted) >= len(mismatches) / 2:
        return None
    if is_outer:
        return "The outer value applies to everything nested under it, so it is kept."
    if any(problem.location == (*first.spot.holder.location, key) for problem in problems[first.spot.reply]):
        return "The check names this field as the wrong one."
    if set(words(route[-1])) < set(words(key)):
        return "This field is named after the other, so the other is kept."
    return None


def _mentions(text: str, value: Json) -> bool:
    spelled = text_or_json(value)
    return bool(re.search(rf"(?<!\w){re.escape(spelled)}(?!\w)", text))
