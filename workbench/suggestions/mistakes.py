"""Mistakes against the schema that a rule can fix without making anything up."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from statistics import median
from typing import Any, NamedTuple, TypeAlias

from workbench.core.values import Json, dump, same, shorten
from workbench.schema.index import Choice, Form
from workbench.suggestions.alignment import Site, could_hold
from workbench.suggestions.spelling import keys_alike, keys_clash, nearest_member, words

_UNANIMOUS = 10  # A value counts as a constant if at least this many replies give it and none differs.
_YES_OR_NO = ("true", "false", "yes", "no")


class Spot(NamedTuple):
    """One object in one reply."""

    reply: int  # Its position among the replies being searched.
    holder: Site  # The object that has, or lacks, the key.

    @property
    def form(self) -> Form:
        assert self.holder.form
        return self.holder.form

    @property
    def alternatives(self) -> frozenset[Form]:
        """Every kind of object that the schema allows here."""
        assert self.holder.slot
        return self.holder.slot.objects


@dataclass(frozen=True, slots=True, kw_only=True)
class Mistake:
    """One mistake, wherever it was made, and what a rule should do there."""

    key: str
    setting: dict[str, Any]  # The rule's keys, except `path` and `because`.
    title: str
    because: str
    spots: Sequence[Spot] = field(repr=False)
    in_list: bool = False  # The mistake is in the items of the key's list.


Recurs: TypeAlias = Callable[[Sequence[Spot]], bool]


def schema_mistakes(spots: Sequence[Spot], recurs: Recurs) -> Iterator[Mistake]:
    """Mistakes in the order to fix them. Renames come first: a misnamed key also looks missing and extra."""
    # Search the alternatives of an anyOf together: a model tends to make the same mistake in all of them.
    families: dict[frozenset[Form], list[Spot]] = defaultdict(list)
    for spot in spots:
        families[spot.alternatives].append(spot)
    for find in (_renames, _near_misses, _wrong_constants, _missing_constants, _extras):
        for family in families.values():
            yield from (mistake for mistake in find(family, recurs) if recurs(mistake.spots))


def show(value: Json) -> str:
    return shorten(dump(value), 50)


def _renames(family: list[Spot], recurs: Recurs) -> Iterator[Mistake]:
    pairs = dict.fromkeys(pair for spot in family for pair in _pairings(spot))
    for key, to in pairs:
        having = [spot for spot in family if key in spot.holder.node and spot.form.is_undeclared(key)]
        having = [spot for spot in having if to in spot.form.fields]
        instead = [spot for spot in having if to not in spot.holder.node]
        # If replies have both keys with different values, the keys mean different things.
        beside = [spot for spot in having if not same(*(spot.holder.node.get(k, spot) for k in (key, to)))]
        if len(beside) - len(instead) > len(having) / 20 or not recurs(instead):
            continue
        if sum(1 for spot in instead if (key, to) in _pairings(spot)) < len(instead) / 4:
            continue
        if not _comparable(_values(instead, key), _values(family, to)):
            continue
        evident = keys_alike(key, to) or instead[0].form.fields[to].members
        yield Mistake(
            key=key,
            setting={"action": "rename", "to": to},
            title=f"Rename {show(key)} to {show(to)}",
            because=f"The model writes {show(key)} in place of {show(to)}, with a value that fits it."
            + ("" if evident else " The names differ, so this relies on their meaning the same."),
            spots=instead,
        )


def _pairings(spot: Spot) -> list[tuple[str, str]]:
    """Pair each unknown key with the absent key that was meant: by a similar name, or by elimination."""
    options = [
        (key, to)
        for key in spot.holder.node
        if spot.form.is_undeclared(key)
        for to in _might_be(spot, key)
        if not keys_clash(key, to)
    ]
    named = _unambiguous([pair for pair in options if keys_alike(*pair)])
    taken = {key for pair in named for key in pair}
    # A yes or no fits the opposite question just as well, so only the name can say what it answers.
    return named + [
        (key, to)
        for key, to in _unambiguous([pair for pair in options if taken.isdisjoint(pair)])
        if str(spot.holder.node[key]).casefold() not in _YES_OR_NO
    ]


def _might_be(spot: Spot, key: str) -> list[str]:
    """The absent keys whose value this unknown key may hold."""
    node, form = spot.holder.node, spot.form
    return [
        to
        for to, slot in form.fields.items()
        if to not in node
        and (to in form.required or (form.forbids(key) and keys_alike(key, to)))
        and could_hold(slot, node[key])
    ]


def _unambiguous(pairs: list[tuple[str, str]]) -> list[tuple[str, str]]:
    uses = Counter(key for pair in pairs for key in pair)
    return [pair for pair in pairs if uses[pair[0]] == uses[pair[1]] == 1]


def _values(spots: Sequence[Spot], key: str) -> list[Json]:
    return [spot.holder.node[key] for spot in spots if key in spot.holder.node]


def _comparable(found: list[Json], known: list[Json]) -> bool:
    """Whether values have the key's usual size. This rules out cents for dollars, or prose for a name."""

    def sizes(values: list[Json]) -> list[float]:
        plain = [value for value in values if type(value) in (str, int, float)]
        return [len(value) if isinstance(value, str) else min(abs(value), 1e300) for value in plain]

    ours, theirs = sizes(found), sizes(known)
    return not ours or len(theirs) < 5 or min(theirs) / 3 <= median(ours) <= max(max(theirs), 1) * 3


def _near_misses(family: list[Spot], recurs: Recurs) -> Iterator[Mistake]:
    misses: dict[tuple[str, bool], dict[tuple[str, str], list[Spot]]] = defaultdict(lambda: defaultdict(list))
    for spot in family:
        for key, value in spot.holder.node.items():
            slot = spot.form.fields.get(key)
            if in_list := isinstance(value, list):
                slot = (
                    next((form.slot_for(0) for form in slot.forms if form.admits([])), None) if slot else None
                )
            if (
                not slot
                or not slot.members
                or (len(slot.members) == 1 and len(spot.alternatives) == 1 and not in_list)
            ):
                continue
            # In an anyOf, the value may also be closest to a member of another alternative.
            slots = (
                [slot] if in_list else [form.fields[key] for form in spot.alternatives if key in form.fields]
            )
            members = [member for each in slots for member in each.members or () if isinstance(member, str)]
            for given in value if in_list else [value]:
                if isinstance(given, str) and given not in members:
                    meant = nearest_member(given, members, key)
                    if meant is not None and slot.admits(meant):
                        misses[key, in_list][given, meant].append(spot)
    for (key, in_list), found in misses.items():
        spots = [spot for each in found.values() for spot in each]
        # If no single typo recurs, require three times as many typos in total.
        if any(map(recurs, found.values())) or recurs(spots[::3]):
            table = dict(sorted(found, key=lambda pair: -len(found[pair])))
            given, meant = next(iter(table.items()))
            more = f", and {len(table) - 1} more" if len(table) > 1 else ""
            yield Mistake(
                key=key,
                in_list=in_list,
                setting={"action": "map", "values": table},
                title=f"In {show(key)}, read {show(given)} as {show(meant)}{more}",
                because=f"Each is another spelling of exactly one value that {show(key)} allows.",
                spots=spots,
            )


def _wrong_constants(family: list[Spot], recurs: Recurs) -> Iterator[Mistake]:
    wrong: dict[tuple[str, str], list[Spot]] = defaultdict(list)
    for spot in family:
        for key, value in spot.holder.node.items():
            slot = spot.form.fields.get(key)
            if spot.holder.sure and slot and len(slot.members or ()) == 1 and not slot.admits(value):
                constant = (slot.members or [None])[0]
                # Never overwrite a real answer: "no" where the schema wants "yes", an object or a list.
                refuses = isinstance(constant, bool) or keys_clash(str(value), str(constant))
                if not refuses and not isinstance(value, dict | list):
                    wrong[key, dump(constant)].append(spot)
    for (key, _), spots in wrong.items():
        constant = (spots[0].form.fields[key].members or [None])[0]
        seen = ", ".join(text for text, _ in Counter(map(show, _values(spots, key))).most_common(3))
        yield Mistake(
            key=key,
            setting={"action": "set", "value": constant},
            title=f"Set {show(key)} to {show(constant)}",
            because=f"The schema allows only {show(constant)} here. This relies on what the model writes "
            f"instead ({seen}) adding nothing to the answer.",
            spots=spots,
        )


def _missing_constants(family: list[Spot], recurs: Recurs) -> Iterator[Mistake]:
    lacking: dict[tuple[Form, str], list[Spot]] = defaultdict(list)
    for spot in family:
        for key in spot.form.fields:
            if key in spot.form.required and key not in spot.holder.node and spot.holder.sure:
                lacking[spot.form, key].append(spot)
    merged: dict[tuple[str, str], tuple[Json, str, list[Spot]]] = {}
    for (form, key), spots in lacking.items():
        # The model may have given the value under another name. A default would then replace its answer.
        misnamed = [
            s for s in spots if any(form.is_undeclared(k) and key in _might_be(s, k) for k in s.holder.node)
        ]
        others = [spot for spot in family if spot.form is form and key in spot.holder.node]
        if len(misnamed) <= len(spots) / 2 and (found := _constant(key, form.fields[key], others)):
            merged.setdefault((key, dump(found[0])), (*found, []))[2].extend(spots)
    for (key, _), (value, because, spots) in merged.items():
        yield Mistake(
            key=key,
            setting={"action": "default", "value": value},
            title=f"Fill a missing {show(key)} with {show(value)}",
            because=because,
            spots=spots,
        )


def _constant(key: str, slot: Choice, others: list[Spot]) -> tuple[Json, str] | None:
    """The value that a missing key must have had, and why. None if that would be a guess."""
    if slot.members and len(slot.members) == 1 and len(slot.forms) == 1:
        return slot.members[0], f"The schema allows only {show(slot.members[0])} for {show(key)}."
    if slot.defaults and slot.admits(slot.defaults[0]):
        (default,) = slot.defaults
        is_number = isinstance(default, int | float)
        caution = " This relies on the model meaning that when it says nothing." if is_number else ""
        return default, f"The schema's default for {show(key)} is {show(default)}.{caution}"
    values, replies = _values(others, key), len({spot.reply for spot in others})
    # Identical replies agree on every field, so they are no evidence that this one is constant.
    varied = len({dump(spot.holder.node) for spot in others}) >= _UNANIMOUS / 2 or bool(
        others and others[0].holder.parent
    )
    unanimous = replies >= _UNANIMOUS and varied and all(same(value, values[0]) for value in values)
    if unanimous and slot.members is None and slot.admits(values[0]) and _is_boilerplate(key, values[0]):
        return values[0], f"All {replies:,} replies that give {show(key)} give {show(values[0])}."
    return None


def _is_boilerplate(key: str, value: Json) -> bool:
    """True for a label or an empty list. A number, boolean, null or sentence is a real answer."""
    if isinstance(value, str):
        return len(value) <= 40 and " " not in value and ("version" in words(key) or not value.isdigit())
    return value in ([], {}) or (type(value) in (int, float) and "version" in words(key))


def _extras(family: list[Spot], recurs: Recurs) -> Iterator[Mistake]:
    extra: dict[str, list[Spot]] = defaultdict(list)
    for spot in family:
        for key in spot.holder.node:
            if spot.form.forbids(key) and spot.holder.sure:
                extra[key].append(spot)
    for key, spots in extra.items():
        if sum(1 for spot in spots if _might_be(spot, key)) <= len(spots) / 2:
            yield Mistake(
                key=key,
                setting={"action": "drop"},
                title=f"Drop the extra key {show(key)}",
                because=f"The schema forbids {show(key)}. This relies on nobody needing its value.",
                spots=spots,
            )
