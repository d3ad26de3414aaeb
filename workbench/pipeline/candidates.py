"""Fits each value found in a reply to the schema, then picks the one answer or says why there is none."""

import re
from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from typing import NamedTuple

from workbench.core.finish import read_finish_reason
from workbench.core.values import Json, same, shorten
from workbench.core.words import fold
from workbench.pipeline import non_answers
from workbench.pipeline.catalogue import REPAIRS
from workbench.pipeline.fitting import Fit, Fitter
from workbench.pipeline.parsing import lexicon as lex
from workbench.pipeline.parsing import prose
from workbench.pipeline.parsing.decoding import decoded, finished_items
from workbench.pipeline.parsing.edits import (
    MAX_CANDIDATES,
    TOO_MANY,
    Ending,
    OverLimitError,
    Reading,
    StepBudget,
    cut_off,
    may_be_cut_off,
)
from workbench.pipeline.parsing.scan import Scan
from workbench.pipeline.records import Problem
from workbench.pipeline.shape.undeclared import unrelated
from workbench.pipeline.shape.wrappers import envelope_contents
from workbench.schema.index import Choice, Outline

_MORE_LINES = re.compile(rf"\s*+(?:,\s*+{lex.END}|,?\s*+{lex.ELLIPSIS})")
_CALL_BEGINS = re.compile(
    r"\[TOOL_CALLS\]|<[|｜]?(?:\w++:)?(?:tool[_▁]call(?:[_▁](?:begin|start))?[|｜]?>|function=|invoke )"
    r"|<\|start\|>"
)

# How a model that thinks aloud starts a sentence. An explanation after its answer does not.
_THINKING_ALOUD = re.compile(
    r"(?:^|[.?!`}\]] )(?:(?:(?:But|Oh|No),? )?wait[,.!—]|Hm++\b|Actually,|Alternatively,|Okay, (?:so|let)"
    r"|(?:(?:But|Now),? )?Let(?: me|['’]s) "
    r"(?:re-?(?:check|consider|read|think)|double.check|check|verify|think))",
    re.IGNORECASE | re.MULTILINE,
)
_RETRACTS = re.compile(
    r"\b(?:wait|actually|oops|sorry|mistake|correct(?:ed|ion|ing)|revis(?:ed|ion)|updated?"
    r"|I meant|should be)\b",
    re.IGNORECASE,
)
# A sentence that takes the value back in words. Most must also name a field, since any text may be corrected.
_TAKES_BACK = re.compile(
    r"(?:^|[.!?] )[ \t*_(>-]*+(?:(?P<whole>(?:please )?(?:disregard|ignore) (?:that|the above)|scratch that"
    r"|no,? wait\b|on second thought|(?:\w++[,:] )?I (?:meant|misread|miscounted|mistakenly)\b)"
    r"|(?:correction|edit)\**+:|(?:sorry, )?I made (?:a mistake|an error)|oops\b|my apologies, the correct"
    r"|(?:wait|actually|sorry)\b[^.\n]{0,80}?(?:should (?:be|read|have been)|I meant|is wrong|, not |\":))",
    re.IGNORECASE | re.MULTILINE,
)

_KEYS = re.compile(r"([\w-]{1,100}+(?: [\w-]{1,100}+){0,3}+)[\"'”’]?\s*+[:：=]|[\w-]++")
_BLANK = re.compile(r':\s*+(?:"(?:\.{3}|…|<[\w ]{1,40}>)"|true ?[/|] ?false)')
_UNREADABLE = ("cut_off", "syntax", "ambiguous", "limit")
_ONE_VALUE = "Reply with exactly one JSON value."

_CALL_NOTATIONS = ("xml-parameters", "python-call", "gemma-call")
_OPENS = (
    r"(?:\[ARGS\]|\[TOOL_CALLS\]|<tool_call>|argument_begin\|>|tool▁sep｜>|<function=[^<>]++>"
    r"|to=functions\.|call:)"
)
_BEFORE_ARGUMENTS = re.compile(rf"{_OPENS}[^{{}}\n]*+(?:\n```json)?\s*+\Z")
_NAME = r"[\w.:-]{1,100}+"
_WITHOUT_ARGUMENTS = re.compile(
    rf"{_OPENS}[^{{}}\n]{{0,120}}+\{{\s*+\}}(?!\s*+\{{)"  # A stream may put `{}` before the arguments.
    rf"""|(?:function=|invoke name=)["']?{_NAME}["']?\s*+(?:/>|>\s*+</)"""
    rf"|<tool_call>\s*+{_NAME}\s*+</tool_call>"
)
_MAY_BE_EMPTY_CALL = re.compile(r"[<{(](?:(?<=<)|\s*+[})])")
_PYTHON_WITHOUT_ARGUMENTS = re.compile(rf"(?:^|>|;)[ \t]*+{_NAME}\(\)[ \t\r]*+(?:$|<|;)", re.MULTILINE)


class Entry(NamedTuple):
    """One candidate answer. It has a `fit` only if it could be read completely."""

    reading: Reading
    fit: Fit | None = None

    @property
    def problems(self) -> tuple[Problem, ...]:
        if self.reading.problem:
            return (self.reading.problem,)
        return self.fit.problems if self.fit else ()


@lru_cache(maxsize=64)
def ending(finish_reason: str | None) -> Ending:
    reason = read_finish_reason(finish_reason)
    if reason in (None, "stop_sequence"):
        return "unknown"
    return "stopped" if reason == "stop" else "cut"


def switched_off(name: str, reading: Reading) -> Problem:
    return Problem(
        cause="syntax",
        message=f'The reply needs "{name}", which is switched off.',
        remedy="Reply with valid JSON and nothing else.",
        span=(reading.start, reading.end),
    )


def fit_all(
    text: str, readings: Sequence[Reading], fitter: Fitter, end: Ending, budget: StepBudget
) -> list[Entry]:
    """An entry for each reading, or one for a run of them that are JSON Lines."""
    if not readings:
        return []
    if len(readings) == 1:
        return [fit_one(text, readings[0], fitter, end, budget)]
    separately = _SeparateValues(text, fitter, end, budget)
    entries: list[Entry] = []
    for run in prose.runs(text, readings):
        may_be_lines = len(run) > 1 and fitter.outline.takes_list
        if may_be_lines and (lines := _as_lines(text, run, fitter, end, budget)):
            entries.append(lines)
        else:
            entries += map(separately.fit, run)
    return entries


class _SeparateValues:
    """Fits one reply's values. A repeated value reuses its fit: only its position is checked again."""

    def __init__(self, text: str, fitter: Fitter, end: Ending, budget: StepBudget) -> None:
        self._text, self._fitter, self._end, self._budget = text, fitter, end, budget
        # Both are keyed by a value's JSON text, and whether it needed repair.
        self._fits: dict[tuple[str, bool], Fit] = {}
        self._given_as_answer: set[tuple[str, bool]] = set()

    def fit(self, reading: Reading) -> Entry:
        if reading.problem:
            return fit_one(self._text, reading, self._fitter, self._end, self._budget)
        key = reading.json, bool(reading.edits)
        if key in self._given_as_answer and prose.is_mid_sentence(self._text, reading):
            return Entry(reading, self._fits[key])  # A sentence that quotes an earlier answer.
        if key not in self._fits:
            if len(self._fits) == MAX_CANDIDATES:
                raise OverLimitError(TOO_MANY)
            self._fits[key] = self._fitter.fit(reading, self._budget)
        entry = fit_one(self._text, reading, self._fitter, self._end, self._budget, fit=self._fits[key])
        if not entry.reading.problem:
            self._given_as_answer.add(key)
        return entry


def _as_lines(text: str, run: list[Reading], fitter: Fitter, end: Ending, budget: StepBudget) -> Entry | None:
    """Read consecutive values as JSON Lines. None if they are better treated as separate candidates."""
    are_objects = [text[line.start] in "{｛" for line in run]
    if any(are_objects) and not all(are_objects):
        return None
    if any(not line.problem and fitter.validator.fits_schema(line.value) for line in run):
        return None
    lines = prose.as_list(text, run)
    more_may_follow = end == "cut" or _MORE_LINES.match(text, lines.end)
    if more_may_follow and not lines.problem and not lines.unclosed:
        lines = lines._replace(
            json=lines.json.removesuffix("]"), problem=cut_off("in a run of JSON Lines", lines.end)
        )
    entry = fit_one(text, lines, fitter, end, budget)
    # If the schema is an object holding one list, a line may be that whole object, not one item.
    root = fitter.outline.root
    objects = [line.value for line in run if isinstance(line.value, dict)]
    if entry.problems and root.keys and any(map(root.resembles, objects)):
        return None
    return entry


def fit_one(
    text: str, reading: Reading, fitter: Fitter, end: Ending, budget: StepBudget, *, fit: Fit | None = None
) -> Entry:
    """Fit one reading to the schema, unless its `fit` is given, and check the text around it."""
    if fitter.options.off and (name := _needs_switched_off(reading, fitter.options.off)):
        if reading.problem and not reading.notation:
            return Entry(reading)  # Switching the repair on would not help.
        return Entry(reading._replace(problem=switched_off(name, reading)))
    problem = reading.problem or non_answers.thousands_in_list(text, reading.start, reading.end)
    if not (problem or text.isascii()):
        problem = non_answers.undecoded_tokens(text, reading.start, reading.end)
    if not problem:
        fit = fit or fitter.fit(reading, budget)
        problem = _changed_number(text, reading, fit) or _problem_with_position(
            text, reading, fit, fitter, end
        )
    if fit and not problem and reading.json.count("}") > text.count("}", reading.start, reading.end):
        problem = non_answers.misplaced_field(fit.shaped, fitter.outline)
    if not problem:
        return Entry(reading, fit)
    reading = reading._replace(problem=problem)
    if problem.cause == "cut_off" and "finished_items" in fitter.options.allow:
        return _finished_part(text, reading, fitter, budget) or Entry(reading)
    return Entry(reading)


def _finished_part(text: str, cut: Reading, fitter: Fitter, budget: StepBudget) -> Entry | None:
    if not (items := finished_items(text, cut)):
        return None
    entry = fit_one(text, decoded(text, items, budget), fitter, "stopped", budget)
    return None if entry.problems else entry


def _needs_switched_off(reading: Reading, off: frozenset[str]) -> str | None:
    if reading.notation:
        return reading.notation if reading.notation in off else None
    kinds = reading.repairs
    if "list_shape" in kinds and "shape" in off:
        return "shape"
    for kind in REPAIRS:
        if kind in kinds and kind in off:
            return kind
    needs_syntax_repair = any(kind != "json-repair" for kind in kinds)
    return "syntax" if needs_syntax_repair and "syntax" in off else None


def _changed_number(text: str, reading: Reading, fit: Fit) -> Problem | None:
    """A number such as `0x1F` that the schema wants as a string: "31" is not what the model wrote."""
    if not (reading.edits and fit.reshapings):
        return None
    as_strings = {
        change.after
        for change in fit.reshapings
        if change.kind == "scalar_types" and isinstance(change.after, str)
    }
    for start, end, after, repair in reading.edits:
        if repair.kind == "literals" and after in as_strings:
            message = f"{shorten(text[start:end])} has no quotes, but the schema wants a string."
            return Problem(
                cause="type", message=message, remedy="Put it in double quotes.", span=(start, end)
            )
    return None


def _problem_with_position(
    text: str, reading: Reading, fit: Fit, fitter: Fitter, end: Ending
) -> Problem | None:
    """Why a readable value is not the complete answer, based on the text around it."""
    if reading.end < len(text) and not fit.problems:
        is_mid_sentence = prose.is_mid_sentence(text, reading)
        if end == "cut" and (is_mid_sentence or _is_reconsidered(text, reading)):
            # It may be a draft, in reasoning whose opening tag was part of the prompt.
            return cut_off("while it was still discussing this value", len(text))
        if is_mid_sentence and isinstance(fit.value, dict) and not fitter.outline.root.resembles(fit.value):
            return non_answers.MENTIONED
        if end == "cut" and _ends_at_another_value(text, reading.end):
            return cut_off("where another value was about to begin", len(text))
        if _is_taken_back(text, reading, fitter.outline):
            message = "The text after the value takes it back, or corrects a field of it."
            return Problem(
                cause="ambiguous", message=message, remedy=_ONE_VALUE, span=(reading.end, len(text))
            )
    return None if end == "stopped" else _maybe_unfinished(reading, fit, fitter, end)


def _is_taken_back(text: str, reading: Reading, outline: Outline) -> bool:
    """A correction that is itself JSON is a candidate, and is weighed with the others."""
    if len(text) - reading.end < 12 or not isinstance(reading.value, dict | list):
        return False
    after = text[reading.end : reading.end + 2000]
    if "{" in after or "[" in after or not (found := _TAKES_BACK.search(after)):
        return False
    line = after[found.start() :].lstrip().partition("\n")[0]
    names = {fold(word) for word in re.findall(r"\w+", line)} - {"correction"}
    return bool(found["whole"]) or not outline.keys.isdisjoint(names)


def _is_reconsidered(text: str, reading: Reading) -> bool:
    return bool(_THINKING_ALOUD.search(text, reading.end - 1, reading.end + 2000))


def _ends_at_another_value(text: str, position: int) -> bool:
    opens_a_fence = text[-100:].rstrip().endswith("```json")
    return opens_a_fence or bool(_CALL_BEGINS.search(text, max(position, len(text) - 200)))


def _maybe_unfinished(reading: Reading, fit: Fit, fitter: Fitter, end: Ending) -> Problem | None:
    """Why the value may be incomplete, when the model is not known to have stopped by itself."""
    was_put_in_list = _was_put_in_list(fit)
    if end == "cut":
        if reading.unclosed:
            return cut_off("before its last closing bracket", reading.end)
        if _is_number(reading.value):
            return cut_off("at a number, which may have had more digits", reading.end)
        if reading.edits and _begins_another_member(reading.value, fitter.outline.root):
            return cut_off("in a word that another enum member begins with", reading.end)
        if was_put_in_list and isinstance(fit.value, list):
            return cut_off("after the first of what may be JSON Lines", reading.end)
        return None
    if not reading.unclosed:
        return None
    last_character = reading.json[-reading.added_closers - 1]
    if "]" in reading.unclosed or was_put_in_list:
        where = "inside a list"
    elif last_character.isdigit():
        where = "at a number, which may have had more digits"
    elif not _has_all_properties(fit, reading.added_closers, fitter.outline.root):
        where = "in an object that lacks some of its properties"
    else:
        return None
    return cut_off(where, reading.end) if fit.problems else may_be_cut_off(where, reading.end)


def _has_all_properties(fit: Fit, depth: int, choice: Choice) -> bool:
    """Whether each unclosed object has every declared key. Each is the last member of its parent."""
    value: Json = fit.shaped
    place: tuple[str, ...] = ()
    dropped = {change.location for change in fit.reshapings if change.kind == "null_optional"}
    if any(change.kind == "wrappers" for change in fit.reshapings):
        depth -= 1  # One of the missing brackets was the wrapper's.
    for _ in range(depth):
        if not isinstance(value, dict) or not value:
            return False
        forms = [form for form in choice.forms if "object" in form.types and form.required <= value.keys()]
        absent = {key for form in forms for key in form.properties if key not in value}
        if not forms or any((*place, key) not in dropped for key in absent):
            return False
        last = next(reversed(value))
        value, choice, place = value[last], forms[0].child(last), (*place, last)
    return True


def _begins_another_member(word: Json, choice: Choice) -> bool:
    members = [fold(member) for member in choice.members or () if isinstance(member, str)]
    return isinstance(word, str) and sum(member.startswith(fold(word)) for member in members) > 1


def _is_number(value: Json) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


class Selection(NamedTuple):
    best: Entry  # The winner, or the candidate whose problems best explain the rejection.
    problems: tuple[Problem, ...]
    reasons: dict[int, str]  # Why each valid candidate was not chosen, by its start offset.
    passed_over: Sequence[Entry] = ()  # Answers dropped because of `first_answer` or `last_answer`.


def pick_candidate(text: str, entries: Sequence[Entry], fitter: Fitter) -> Selection:
    if len(entries) == 1:
        return Selection(entries[0], entries[0].problems, {})
    fitting = [entry for entry in entries if not entry.problems]
    if not fitting:
        best = max(entries, key=lambda entry: _likelihood(text, entry, fitter))
        return Selection(best, best.problems, {})
    reasons: dict[int, str] = {}
    fitting = _keep_strongest(fitting, reasons, fitter.outline)
    allow = fitter.options.allow
    winner = fitting[-1] if "last_answer" in allow else fitting[0]
    others = [entry for entry in fitting if not _agree(entry, winner)]
    rivals = [entry for entry in entries if entry.problems and _is_rival(text, entry, winner, fitter)]
    reasons |= {entry.reading.start: "The same value again." for entry in fitting if entry is not winner}
    if not others and not rivals:
        return Selection(winner, (), reasons)
    is_first = all(rival.reading.start > winner.reading.start for rival in rivals)
    is_last = all(rival.reading.start <= winner.reading.start for rival in rivals)
    if ("first_answer" in allow and is_first) or ("last_answer" in allow and is_last):
        reasons |= {
            entry.reading.start: "It also fits, but first_answer or last_answer chose another."
            for entry in others
        }
        return Selection(winner, (), reasons, [*others, *rivals])
    reasons |= {entry.reading.start: "It fits, but it is not the only answer." for entry in fitting}
    other = (others or rivals)[0]
    if others:
        message = "Two different values both fit, and choosing one would be a guess."
    else:
        state = "is cut off" if other.problems[0].cause == "cut_off" else "cannot be used"
        message = f"One value fits, but another that {state} may be the real answer, or the rest of it."
    span = other.reading.start, other.reading.end
    return Selection(
        winner, (Problem(cause="ambiguous", message=message, remedy=_ONE_VALUE, span=span),), reasons
    )


def _keep_strongest(fitting: list[Entry], reasons: dict[int, str], outline: Outline) -> list[Entry]:
    """Pass over the weaker kinds of candidate, one kind after another, and record why in `reasons`."""
    if len(fitting) == 1:
        return fitting

    def pass_over(is_weaker: Callable[[Entry], bool], reason: str) -> None:
        stronger = [entry for entry in fitting if not is_weaker(entry)]
        if stronger:
            kept = {entry.reading.start for entry in stronger}
            reasons.update({each.reading.start: reason for each in fitting if each.reading.start not in kept})
            fitting[:] = stronger

    def pass_over_fits(is_weaker: Callable[[Fit], bool], reason: str) -> None:
        fits = {id(entry.fit): entry.fit for entry in fitting if entry.fit}  # Repeated values share one fit.
        weaker = {key for key, fit in fits.items() if is_weaker(fit)}
        pass_over(lambda entry: id(entry.fit) in weaker, reason)

    whole = next((entry for entry in fitting if not _was_listed(entry)), None)
    pass_over_fits(lambda fit: fit.supplied, "It fits only with values that rules supply.")
    pass_over_fits(lambda fit: not fit.fits_schema, "It fits only after the class converts it.")
    pass_over_fits(
        lambda fit: non_answers.shows_the_format(fit.value, outline), "It holds only placeholders."
    )
    if in_json := next((entry for entry in fitting if not entry.reading.notation), None):
        pass_over(partial(_repeats_fields, in_json), "It has only some of the fields that the JSON has.")
    if whole:
        pass_over(partial(_repeats_an_item, whole), "It repeats a part of the answer.")
    return fitting


def _value(entry: Entry) -> Json:
    return entry.fit.value if entry.fit else None


def _repeats_fields(answer: Entry, entry: Entry) -> bool:
    """Whether it is example code or a tag in the prose, with fewer fields than the answer."""
    if not entry.reading.notation:
        return False
    part, whole = _value(entry), _value(answer)
    if not (isinstance(part, dict) and isinstance(whole, dict) and part.keys() < whole.keys()):
        return False
    return entry.reading.notation == "xml-elements" or all(same(part[key], whole[key]) for key in part)


def _agree(one: Entry, other: Entry) -> bool:
    return one.fit is other.fit or same(_value(one), _value(other))


def _was_listed(entry: Entry) -> bool:
    """Whether it fits only after a `list_shape` repair of the whole value."""
    edits = entry.reading.edits
    if edits and edits[0][3].kind == "list_shape":
        return True  # JSON Lines.
    return entry.fit is not None and _was_put_in_list(entry.fit)


def _was_put_in_list(fit: Fit) -> bool:
    return any(change.kind == "list_shape" and not change.location for change in fit.reshapings)


def _repeats_an_item(answer: Entry, entry: Entry) -> bool:
    items = _value(answer)
    return _was_listed(entry) and isinstance(items, list) and entry.reading.value in items


def _is_rival(text: str, entry: Entry, winner: Entry, fitter: Fitter) -> bool:
    """Whether a rejected candidate could still be the real answer, or a part of it."""
    cause, reading = entry.problems[0].cause, entry.reading
    is_template = cause == "no_answer" and entry.problems[0] != unrelated(())
    if not is_template and is_call(text, reading) and is_call(text, winner.reading):
        return True  # Two different calls, even if only one of them fits the schema.
    if reading.notation not in ("", "yaml") and reading.problem and cause in _UNREADABLE:
        return True
    opener, winners_opener = text[reading.start], text[winner.reading.start]
    if cause == "cut_off" and reading.start > winner.reading.start:
        return not reading.maybe_prose or opener in ("{", winners_opener)
    if reading.start < winner.reading.start and _BLANK.search(text, reading.start, reading.end):
        return False  # An example of the format, shown before the answer.
    if _amends(text, reading, winner, fitter.outline):
        return True
    # Otherwise a readable but invalid candidate matters only if the winner is doubtful: it may be an item
    # missing from the winner's list, or the real answer beside an unrelated object.
    value = _value(winner)
    is_weak = _was_listed(winner) or (isinstance(value, dict) and not fitter.outline.root.resembles(value))
    if not (reading.problem and cause in _UNREADABLE) and not is_weak:
        return False
    if fitter.outline.keys:
        return _known_keys(text, entry, fitter) > 0
    return opener == winners_opener or winners_opener not in "{["


def _amends(text: str, later: Reading, winner: Entry, outline: Outline) -> bool:
    """Whether it changes or adds a declared field, right after the winner or after words that retract it."""
    answer = winner.reading.value
    if later.start < winner.reading.end or not (isinstance(later.value, dict) and isinstance(answer, dict)):
        return False
    is_new = any(key not in answer or not same(item, answer[key]) for key, item in later.value.items())
    if not is_new or outline.keys.isdisjoint(map(fold, later.value)):
        return False
    between = text[winner.reading.end : min(later.start, winner.reading.end + 2000)]
    is_the_rest = not between.strip(" ,\r\n") and outline.keys.issuperset(map(fold, later.value))
    return is_the_rest or bool(_RETRACTS.search(between))


def _known_keys(text: str, entry: Entry, fitter: Fitter) -> int:
    start, end = entry.reading.start, entry.reading.end
    keys = _KEYS.findall(text, start, min(end, start + 20_000))
    return len({fold(key) for key in keys if key} & fitter.outline.keys)


def _likelihood(text: str, entry: Entry, fitter: Fitter) -> tuple[bool, bool, int, int]:
    """A sort key: candidates that were more likely meant as the answer sort later."""
    cause, size = entry.problems[0].cause, entry.reading.end - entry.reading.start
    return (
        cause == "cut_off" and not entry.reading.maybe_prose,
        cause != "no_answer",
        _known_keys(text, entry, fitter),
        size,
    )


def is_call(text: str, reading: Reading) -> bool:
    if reading.notation:
        return reading.notation in _CALL_NOTATIONS
    if (envelope := envelope_contents(reading.value)) and envelope.calls:
        return True
    return bool(_BEFORE_ARGUMENTS.search(text, max(0, reading.start - 120), reading.start))


def mark_beside_an_empty_call(text: str, found: Scan, readings: Sequence[Reading]) -> list[Reading]:
    """Give a problem to a lone call if the reply has another without arguments, which is no candidate."""
    if len(readings) != 1 or not _MAY_BE_EMPTY_CALL.search(text):
        return list(readings)
    if (only := readings[0]).problem or not is_call(text, only):
        return [only]
    pattern = _PYTHON_WITHOUT_ARGUMENTS if only.notation == "python-call" else _WITHOUT_ARGUMENTS
    before = prose.outside((0, only.start + 1), found.reasoning)
    after = prose.outside((only.end, len(text)), found.reasoning)
    has_other = any(pattern.search(text, *span) for span in (*before, *after))
    return [only._replace(problem=non_answers.DIFFERENT_CALLS) if has_other else only]
