"""Decide whether two spellings mean the same word, or only look similar."""

import re
from collections.abc import Iterable
from itertools import product

from rapidfuzz.distance import OSA, Prefix

_CAMEL = re.compile(r"(?<=[a-z])(?=[A-Z])")
# Runs of letters, numbers with their sign, and the symbols that change a meaning: >= is not >, nor A- A.
_WORD = re.compile(r"[^\W\d_]+|(?:^-)?\d+(?:\.\d+)?|-$|[^\w\s.\-/]")
_ENDINGS = {"", "e", "s", "es", "d", "ed", "led", "ped", "ing", "ling", "ping", "y", "ies", "ied", "al", "ly"}
_NEGATING_WORDS = {"no", "not", "non", "never", "without"}
_NEGATING_PREFIXES = ("un", "in", "im", "ir", "il", "non", "not", "no", "dis", "de", "anti", "mis", "ab", "a")
# Within a group, one word in place of another changes what a key's value means.
_CONTRASTS = [
    set(group.split())
    for group in (
        "min max", "minimum maximum", "start end", "begin end", "first last", "from to", "in out",
        "input output", "source target", "sender recipient", "origin destination", "left right", "high low",
        "upper lower", "above below", "before after", "old new", "open close", "buy sell", "entry exit",
        "credit debit", "net gross", "profit loss", "unit total", "width height", "pros cons",
        "latitude longitude", "lat lon lng", "created updated", "enabled disabled", "include exclude",
        "success failure error", "passed failed", "positive negative", "allowed denied blocked",
        "approved rejected", "accepted rejected", "subtotal total tax discount",
    )
]  # fmt: skip
# Known abbreviations. A prefix alone proves nothing: java is not javascript, and AUS is not Austria.
_ABBREVIATIONS = {
    (short + rest, short)
    for short, rest in re.findall(
        r"(\w+)\|(\w+)",
        "mon|day tue|sday tues|day wed|nesday thu|rsday thur|sday thurs|day fri|day sat|urday sun|day "
        "jan|uary feb|ruary mar|ch apr|il jun|e jul|y aug|ust sep|tember sept|ember oct|ober nov|ember "
        "dec|ember pos|itive neg|ative neu|tral med|ium crit|ical info|rmation info|rmational err|or "
        "dev|elopment prod|uction admin|istrator misc|ellaneous min|imum max|imum asc|ending desc|ending "
        "sec|ond sec|onds min|ute min|utes int|eger str|ing bool|ean num|ber adj|ective adv|erb",
    )
}
_UNITS = {
    **{unit: unit for unit in ("cents", "bps", "kg", "lb", "km", "cm", "mm", "miles", "kb", "mb", "gb")},
    **{unit: unit for unit in ("days", "weeks", "months", "years", "usd", "eur", "celsius", "fahrenheit")},
    **dict.fromkeys(("ms", "millis", "milliseconds"), "ms"),
    **dict.fromkeys(("s", "sec", "secs", "seconds"), "s"),
    **dict.fromkeys(("mins", "minutes"), "minutes"),
    **dict.fromkeys(("h", "hrs", "hours"), "h"),
    **dict.fromkeys(("pct", "percent", "percentage"), "%"),
}


def words(text: str) -> list[str]:
    return _WORD.findall(_CAMEL.sub(" ", text).casefold())


def nearest_member(value: str, members: Iterable[str], field: str = "") -> str | None:
    """The enum member that `value` misspells, inflects, abbreviates or spells out, if there is just one.

    A synonym is never near: choosing "urgent" for "critical" would be answering for the model.
    """
    given = words(_bare(value))
    spellings = {member: words(_bare(member)) for member in members}
    # Among many labels, some are a letter apart. The one with the very same words is then meant.
    if exact := [member for member, spelling in spellings.items() if given and spelling == given]:
        return exact[0] if len(exact) == 1 else None
    # "high priority" for "high", in a field called priority.
    readings = [given, [word for word in given if word not in words(field)]]
    near = {member for member in spellings for reading in readings if _near(reading, spellings[member])}
    return near.pop() if len(near) == 1 else None


def keys_alike(left: str, right: str) -> bool:
    """Whether one key abbreviates or extends the other: qty and quantity, or type and node_type."""
    fewer, more = sorted((words(left), words(right)), key=len)
    return "".join(fewer) == "".join(more) or (
        bool(fewer) and all(any(_same_word(a, b) or _contracts(a, b) for b in more) for a in fewer)
    )


def keys_clash(left: str, right: str) -> bool:
    """Whether the names themselves say that the keys hold different things, or in different units."""
    ours, theirs = set(words(left)) - set(words(right)), set(words(right)) - set(words(left))
    units = [{_UNITS[word] for word in side if word in _UNITS} for side in (ours, theirs)]
    return (
        bool((ours | theirs) & _NEGATING_WORDS)
        or (all(units) and units[0] != units[1])
        or "cents" in ours | theirs
        or any(ours & group and theirs & group for group in _CONTRASTS)
        or any(_negates(a, b) for a, b in product(ours, theirs))
    )


def _bare(label: str) -> str:
    """Without the quotes and the sentence punctuation around it, which do not change what it names."""
    return label.strip().lstrip("\"'`“‘¿¡").rstrip("\"'`”’?!.,:;。？！")


def _near(given: list[str], member: list[str]) -> bool:
    if not given:
        return False
    if any(word[-1].isdigit() for word in given + member):
        return given == member  # 15m is not 5m, and 1month is not 1m.
    return "".join(given) == "".join(member) or (
        len(given) == len(member) and all(map(_same_word, given, member))
    )


def _same_word(given: str, known: str) -> bool:
    if given == known:
        return True
    if _negates(given, known) or not (given + known).isalpha():
        return False
    stem = Prefix.similarity(given, known)
    shortest = min(len(given), len(known))
    inflected = any({given[cut:], known[cut:]} <= _ENDINGS for cut in range(3, stem + 1))
    abbreviated = stem == len(given) >= 3 or (given, known) in _ABBREVIATIONS
    # One wrong letter, except near the start, where it often makes another word: Iceland, Ireland.
    misspelt = shortest >= 5 and stem >= 2 and OSA.distance(given, known, score_cutoff=1) <= 1
    return inflected or abbreviated or misspelt


def _contracts(left: str, right: str) -> bool:
    short, long = sorted((left, right), key=len)
    letters = iter(long)
    return len(short) >= 2 and short[0] == long[0] and all(letter in letters for letter in short)


def _negates(left: str, right: str) -> bool:
    short, long = sorted((left, right), key=len)
    return long in (*(prefix + short for prefix in _NEGATING_PREFIXES), short + "less", short + "free")
