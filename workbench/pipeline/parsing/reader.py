"""The tolerant reader: turns one JSON-like value into edits that make it JSON, or says why it cannot.

It never builds a value. The value is whatever the strict parser finds in the edited text.
"""

import re
from collections.abc import Sequence
from itertools import accumulate

from rapidfuzz.distance import Levenshtein

from workbench.core.values import shorten
from workbench.pipeline.parsing import lexicon as lex
from workbench.pipeline.parsing.edits import (
    MAX_DEPTH,
    TOO_DEEP,
    Edit,
    OverLimitError,
    Reading,
    ReadOptions,
    StepBudget,
    TextRepair,
    UnreadableError,
    apply,
    broken,
    cut_off,
    in_order,
)
from workbench.pipeline.parsing.scalars import (
    QUOTE_ADDED,
    REQUOTED,
    UNQUOTED,
    placeholder,
    quoted,
    read_bare,
    read_marked,
    read_string,
    read_unopened,
    repair_string,
)
from workbench.pipeline.records import Problem

_COMMENT = TextRepair("comments", "JSON has no comments")
_INVISIBLE = TextRepair("punctuation", "An invisible character or unusual space between tokens")
_MARKS = TextRepair("quotes", "A key takes one pair of quotes and no other marks")
_COLON_ADDED = TextRepair("punctuation", "A colon was missing")
_COMMA_ADDED = TextRepair("commas", "A comma was missing")
COMMA_DROPPED = TextRepair("commas", "A doubled or trailing comma")
_DROPPED_FROM_GAP = {2: _COMMENT, 3: _INVISIBLE, 4: TextRepair("quotes", "This quote opens no string")}

_OPENERS = {"{": "}", "[": "]", "(": ")", "｛": "}", "［": "]"}
_CLOSERS = {"}": "}", "]": "]", ")": ")", "｝": "}", "］": "]"}

# Fast path: most members and items are simple and take one match each. The rest are read token by token.
_WS = r"[ \t\r\n]*+"
_OTHER_QUOTES = rf"""'[^'"\\\x00-\x1f]*+'|“[^{lex.DOUBLE_QUOTES}\\\x00-\x1f]*+”"""
_PLAIN = rf"""(?:"[^"\\\x00-\x1f]*+"|({_OTHER_QUOTES})|{lex.NUMBER}|true|false|null)"""
_PLAIN_KEY = r"""(?:"[\w \-]*+"|('[\w \-]*+'|“[\w \-]*+”)|([A-Za-z_]\w*+))"""
_MEMBER_ENDS = rf"""(?={_WS}(?:\}}|[,，]{_WS}(?:\}}|["'“][\w \-]++["'”][:：]|\w++:[ ])))"""
_ITEM_ENDS = rf"""(?={_WS}[,\]])(?<!\s['"”])"""
_NUMBERS = rf"(?:{lex.NUMBER},{_WS}(?=-?[0-9][0-9.]*+,)){{0,100}}"
# Both have the same groups: comma, key in other quotes, bare key, full-width colon, value in other quotes,
# opener.
_PLAIN_MEMBER = re.compile(
    rf"{_WS}([,，])?{_WS}{_PLAIN_KEY}(?::|(：)){_WS}(?:{_PLAIN}{_MEMBER_ENDS}|([{{\[]))"
)
_PLAIN_ITEM = re.compile(rf"{_WS}(,|(?<=[}}\]])，)?{_WS}()()()(?:{_NUMBERS}{_PLAIN}{_ITEM_ENDS}|([{{\[]))")
# One or two closing brackets, and a look-ahead that shows whether a list, an object or nothing is open.
_CLOSER = rf"{_WS}(,)?{_WS}([}}\]])"
_PLAIN_CLOSERS = re.compile(
    rf'{_CLOSER}(?:{_CLOSER})?(?={_WS}(?:[,，]{_WS}(?:([{{\[])|("?[A-Za-z_]\w*+"?: ))|\Z|[A-Z`<]))'
)

_STRAY_QUOTE = r'(?<=\])"(?=\s*+\})|(?<=\},)"(?=\{"\w)'  # As in `["a"]"}` and `{},"{"a": 1}`.
_GAP = re.compile(
    rf"{_WS}(?:({lex.COMMA})|({lex.LINE_COMMENT}[^\r\n]*+|/\*.*?(?:\*/|\Z))"
    rf"|((?:(?![ \t\r\n]){lex.SPACE}|{lex.SPELLED_SPACE})++)|({_STRAY_QUOTE}))?",
    re.DOTALL,
)
# In `10//2` and `10 // 2,` the slashes divide. In `10 // 2 boxes` they begin a comment.
_DIVISION = re.compile(r"(?<=\d)(?://\(?-?\d|[ \t]*+//[ \t]*+[-+*/%(). \d]*\d[) \t]*+(?:[,}\]\r\n]|\Z))")
# A whole comment that stands in for entries. "// 2 more than last week" and "// other" only describe one.
_ENTRIES = r"(?:items|entries|rows|lines|records|results|elements|objects|fields|values|data|list|ones)"
_STANDS_IN = (
    r"(?:(?:and )?(?:so on|etc)|and (?:many )?(?:more|others)|\(truncated"
    r"|(?:and |plus |\+)?\d++ (?:more|others)"
    rf"|(?:and|plus) \d++ more \w++|{_ENTRIES} (?:omitted|truncated)"
    r"|(?:(?:and|add|insert|(?:continue|repeat|same|similarly) (?:for|with)) )?(?:all )?(?:the )?(?:\d++ )?"
    rf"(?:more|remaining|rest of the|(?<=the )other) (?:\d++ )?(?:\w++ )?{_ENTRIES}"
    rf"|(?:continue|repeat) for (?:all|each|every) \w++)"
    r"(?: (?:go )?here| follow| as needed)?[.)\s*/]*+\Z"
)
_LEFT_OUT = re.compile(
    rf"[/*#\s]*+{_STANDS_IN}|[/*#\s(]*+(?:{lex.ELLIPSIS}"
    rf"|(?:\w+ ){{0,2}}(?:more|other|remaining|rest|additional|so on)\b.{{0,80}}"
    rf"(?:{lex.ELLIPSIS}|\bomitted|\btruncated)|.{{0,80}}\bfor brevity)",
    re.IGNORECASE,
)
_KEY = re.compile(
    rf'(?:({lex.STRING}|{lex.QUOTED_KEY})|({lex.BARE_KEY})"?|({lex.MARKED_KEY}))(?={lex.BLANK}{lex.COLON})'
    rf"|({lex.UNCLOSED_KEY})"
)
_KEY_WITHOUT_COLON = re.compile(lex.KEY_WITHOUT_COLON)
_CUT_KEY = re.compile(rf"(?:{lex.QUOTED_KEY}|[{lex.QUOTES}][^{lex.QUOTES}\n]*?|\w++)\s*+{lex.END}")
_ELLIPSIS = re.compile(lex.ELLIPSIS)
# Text that looks like a missing comma but does not start a new entry: `"a" 2021`, `27" wide`, `1. "a"`.
# Both patterns start at the last character before the gap.
_NO_ITEM = re.compile(
    rf"[{lex.QUOTES}][ \t]*+(?![\s/#{lex.INVISIBLE}{lex.QUOTES}{{\[(]|(?i:true|false|null|none)\b)"
    rf"|(?:\d|\.[ \t]*+)[{lex.QUOTES}]"
)
# A paragraph after an unclosed object, or a comma that may have slipped inside the closing quote.
_NO_MEMBER = re.compile(r'.[ \t\r]*+\n[ \t\r]*+\n[A-Z]|(?<=,)"')
_MEMBER_IN_COMMENT = re.compile(rf"{lex.QUOTED_KEY}{lex.COLON}[^\n]{{0,500}}{lex.CLOSER}")
_CLOSER_IN_STRING = re.compile(r'(?<!\\)"[^"{]+\}\s*+"\Z')
_SIGN_OFF = re.compile(lex.SIGN_OFF)

_DOUBLED = "}}"  # On the stack of expected closers: the outer half of `{{`.

_FULL_WIDTH = TextRepair("punctuation", "Full-width punctuation between tokens")
_TUPLE = TextRepair("literals", "A Python tuple is a JSON list")
_TEMPLATE = TextRepair("template_braces", "A brace was doubled, as in a prompt template")
_EXTRA = TextRepair("closers", "This closing bracket has no opening one")
_MISMATCHED = TextRepair("closers", "The closing brackets did not match the opening ones")
_INNER_BRACKET = TextRepair("closers", "A bracket was missing, as the brackets after it show")
_ADDED = TextRepair("missing_closers", "The reply ended without this closing bracket")

_BRACKETS = re.compile(rf"{lex.STRING}|[{{}}\[\]]", re.DOTALL)
_FIRST_KEY = re.compile(rf"\s*+({lex.QUOTED_KEY}){lex.COLON}")
_ITEM_START = re.compile(rf"[{lex.QUOTES}(\d-]|{lex.OPENER}|true|false|null")


def read(text: str, start: int, budget: StepBudget, options: ReadOptions) -> tuple[Reading, int]:
    """Read the value that begins at `start`. Also returns how many containers are still open if it fails."""
    reader = _Reader(text, budget, options)
    try:
        end = reader.read(start)
    except UnreadableError as error:
        budget.spend(max(error.reach - error.at, 0) // 20)  # The scan will search that text again.
        return reader.failed_reading(start, error.at, error.problem), len(reader.stack)
    if reader.problem:
        return reader.failed_reading(start, end, reader.problem), 0
    edits = reader.edits if reader.ordered else in_order(reader.edits)
    json = apply(text, edits, start, end)
    return Reading(start, end, edits, json, None, None, reader.unclosed, reader.maybe_prose), 0


class _Reader:
    def __init__(self, text: str, budget: StepBudget, options: ReadOptions) -> None:
        self.text, self.budget, self.options = text, budget, options
        self.edits: list[Edit] = []
        self.nesting = _Nesting(text, budget)
        self.stack = self.nesting.stack
        self.filled = False  # Whether the innermost container has an entry yet.
        self.problem: Problem | None = None  # The first placeholder, NaN or key without a value.
        self.valid_until = 0  # Up to here, the edited text is the beginning of valid JSON.
        self.unclosed = ""
        self.ordered = self.maybe_prose = True
        self.with_comma: set[int] = set()  # The depths of the parentheses that have held a comma.

    def failed_reading(self, start: int, end: int, problem: Problem) -> Reading:
        valid_until = max(self.valid_until, start)
        edits = [
            (first, last, after, repair)
            for first, last, after, repair in in_order(self.edits)
            if first < valid_until or (last == valid_until and repair is not _COMMA_ADDED)
        ]
        valid_part = apply(self.text, edits, start, valid_until)
        return Reading(start, end, edits, valid_part, problem=problem, maybe_prose=self.maybe_prose)

    def read(self, start: int) -> int:
        position = self._value(start, "")
        while self.stack:
            position = self._plain_entries(position)
            if not self.problem:
                self.valid_until = position
            position = self._plain_closers(position) or self._entry(position, self.stack[-1])
        return position

    def _plain_entries(self, position: int) -> int:
        text, add, stack, filled = self.text, self.edits.append, self.stack, self.filled
        match = (_PLAIN_MEMBER if stack[-1] == "}" else _PLAIN_ITEM).match
        maybe_prose = self.maybe_prose
        steps, left = 1, self.budget.left if stack[-1] != ")" else 0
        while steps < left and (plain := match(text, position)):
            comma, quoted_key, bare_key, wide_colon, string, opener = plain.groups()
            has_comma = comma is not None
            if has_comma != filled:  # One is missing, or stands before the first entry.
                break
            steps, position, filled = steps + 1, plain.end(), True
            if comma == "，":
                add((*plain.span(1), ",", _FULL_WIDTH))
            if bare_key:
                start, end = plain.span(3)
                add((start, end, f'"{bare_key}"', UNQUOTED))
            elif quoted_key:
                start, end = plain.span(2)
                add((start, end, f'"{quoted_key[1:-1]}"', REQUOTED))
            if wide_colon:
                add((*plain.span(4), ":", _FULL_WIDTH))
            if string:
                add((position - len(string), position, f'"{string[1:-1]}"', REQUOTED))
            elif opener:
                self._open(position - 1)
                match, filled = (_PLAIN_MEMBER if opener == "{" else _PLAIN_ITEM).match, False
            if maybe_prose and (opener or stack[-1] == "}" or text[position - 1] in "\"'”"):
                maybe_prose = self.maybe_prose = False
        self.filled = filled
        self.budget.spend(steps)
        return position

    def _plain_closers(self, position: int) -> int | None:
        if not (found := _PLAIN_CLOSERS.match(self.text, position)):
            return None
        comma, closer, second_comma, second, item_next, key_next = found.groups()
        wanted = [second, closer] if second else [closer]
        if item_next or (key_next and wanted[0] == "]"):
            wanted.insert(0, "]" if item_next else "}")
        elif key_next or len(self.stack) != len(wanted):
            return None
        if self.stack[-len(wanted) :] != wanted:
            return None
        for group, trailing in ((1, comma), (3, second_comma)):
            if trailing:
                self.edits.append((*found.span(group), "", COMMA_DROPPED))
        del self.stack[-2 if second else -1 :]
        self.filled = True
        return found.end()

    def _entry(self, previous: int, top: str) -> int:
        """Read what follows an opening bracket or a value: closing brackets, the end, or another entry."""
        text = self.text
        self.budget.spend()
        position, commas = self._gap(previous)
        if text[position : position + 1] in _CLOSERS:
            return self._close(position, commas)
        if lex.AT_END.match(text, position) or (not commas and _SIGN_OFF.match(text, previous)):
            if commas or not self.filled:
                raise UnreadableError(
                    cut_off("after a comma" if commas else "after an opening bracket", position)
                )
            if _MEMBER_IN_COMMENT.search(text, previous, min(position, previous + 1000)):
                raise broken("a comment hides the rest of the value", previous)
            if _CLOSER_IN_STRING.search(text, max(0, previous - 300), previous):
                raise broken("its last closing brace stands inside a string", previous)
            self.unclosed, added = self.nesting.close_all(previous)
            self.edits[:] = [edit for edit in self.edits if edit[1] <= previous] + added
            return previous
        if top == _DOUBLED:
            raise broken("its doubled braces do not pair up", position)
        if top == "}" and not self.filled and text[position] == "{" and _DOUBLED not in self.stack[-2:-1]:
            self.stack.insert(-1, _DOUBLED)
            self.edits.append((position, position + 1, "", _TEMPLATE))
            return position + 1
        if self.filled and self.nesting.lacks_closer(position):
            self.edits.append((previous, previous, self.stack.pop(), _INNER_BRACKET))
            top = self.stack[-1]
        self._separate(previous, commas)
        if top != "}":
            is_data = text[previous - 1] == '"' or len(self.stack) > 1  # Not words in brackets.
            return (is_data and self._unopened_string(position, top)) or self._value(position, top)
        if dots := _ELLIPSIS.match(text, position):
            self.problem = self.problem or placeholder(dots[0], *dots.span())
            self.filled = True
            return dots.end()
        return self._member(position)

    def _gap(self, position: int) -> tuple[int, list[int]]:
        """Skip spaces, comments and commas. Returns the offsets of the next token and of the commas."""
        commas = []
        if _DIVISION.match(self.text, position):
            raise broken("it has a calculation in place of a number", position)
        while (found := _GAP.match(self.text, position)) and found.lastindex:
            self.budget.spend()
            start, position = found.span(found.lastindex)
            if found[1]:
                commas.append(start)
            else:
                self.edits.append((start, position, "", _DROPPED_FROM_GAP[found.lastindex]))
                self.ordered = False
                if found[2] and _LEFT_OUT.match(found[2]):
                    self.problem = self.problem or placeholder(found[2], start, position)
        return found.end() if found else position, commas

    def _separate(self, previous: int, commas: list[int]) -> None:
        """Leave exactly one comma between two entries, and none before the first."""
        if self.filled and not commas:
            if (_NO_MEMBER if self.stack[-1] == "}" else _NO_ITEM).match(self.text, previous - 1):
                raise broken("it has text after a value that is not a new entry", previous)
            self.edits.append((previous, previous, ",", _COMMA_ADDED))
        elif self.filled:
            self._to_ascii(commas.pop(0), ",")
            if self.stack[-1] == ")":
                self.with_comma.add(len(self.stack))
        self.edits += [(comma, comma + 1, "", COMMA_DROPPED) for comma in commas]

    def _to_ascii(self, position: int, plain: str) -> None:
        if self.text[position] != plain:
            self.edits.append((position, position + 1, plain, _FULL_WIDTH))

    def _member(self, start: int) -> int:
        text = self.text
        key = _KEY.match(text, start)
        if not key and (lone := _KEY_WITHOUT_COLON.match(text, start)):
            self.edits.append((lone.end(), lone.end(), ":", _COLON_ADDED))
            self.maybe_prose = False
            return self._value(self._gap(lone.end())[0], "}")
        if not key:
            self.maybe_prose &= text[start] not in lex.QUOTES
            if _CUT_KEY.match(text, start):
                raise UnreadableError(cut_off("at a key", start), len(text))
            raise broken(f"a key and a colon were expected at {shorten(text[start : start + 20])!r}", start)
        self.maybe_prose = False
        in_quotes, bare, marked, _ = key.groups()
        if bare:
            self.edits.append((*key.span(), quoted(bare), QUOTE_ADDED if key[0] != bare else UNQUOTED))
        elif marked:
            self.edits.append((*key.span(), quoted(marked.lstrip("-•* ").strip(lex.KEY_MARKS)), _MARKS))
        else:
            stop = key.end() - 1 if in_quotes else key.end()
            repair_string(text, start, stop, self.edits, self.budget, closed=bool(in_quotes))
        colon, early_commas = self._gap(key.end())
        self._to_ascii(colon, ":")
        after_colon = colon + 1
        if marked and text.startswith("**", after_colon):
            self.edits.append((after_colon, after_colon + 2, "", _MARKS))
            after_colon += 2
        position, commas = self._gap(after_colon)
        if not commas and lex.AT_END.match(text, position):
            raise UnreadableError(cut_off("after a colon", position))
        if early_commas or commas or text[position] in _CLOSERS:
            message = f"The key {shorten(key[0])} has no value."
            problem = Problem(cause="missing", message=message, remedy="Give it a value.", span=key.span())
            self.problem, self.filled = self.problem or problem, True
            return after_colon
        if in_quotes and (end := self._unopened_string(position, "}")):
            return end
        return self._value(position, "}")

    def _unopened_string(self, start: int, container: str) -> int | None:
        end = (
            read_unopened(self.text, start, container, self.edits, self.budget)
            if self.text[start].isalnum()
            else None
        )
        self.filled |= end is not None
        return end

    def _value(self, start: int, container: str) -> int:
        first = self.text[start]
        if first in _OPENERS:
            return self._open(start)
        if container and self.nesting.lacks_opener(start):
            self.edits.append((start, start, "{", _INNER_BRACKET))
            self.stack.append("}")
            self.nesting.openers[len(self.stack)], self.filled = start - 1, False
            return start
        self.filled = True
        if first in lex.QUOTES or first == "`":
            self.maybe_prose = False
            return read_string(self.text, start, container, self.edits, self.budget, cut=self.options.cut)
        self.budget.spend()
        if first in "\\*" and (end := read_marked(self.text, start, self.edits)):
            return end
        end, problem = read_bare(self.text, start, container, self.edits, thousands=self.options.thousands)
        self.problem = self.problem or problem
        return end

    def _open(self, position: int) -> int:
        opener = self.text[position]
        if self.stack:
            self.maybe_prose = False
            if len(self.stack) >= MAX_DEPTH and len(self.stack) - self.stack.count(_DOUBLED) >= MAX_DEPTH:
                raise OverLimitError(TOO_DEEP)
        self.stack.append(_OPENERS[opener])
        self.nesting.openers[len(self.stack)] = position
        self.filled = False
        if opener == "(":
            self.edits.append((position, position + 1, "[", _TUPLE))
            self.with_comma.discard(len(self.stack))
        elif opener not in "{[":
            self._to_ascii(position, "{" if opener == "｛" else "[")
        return position + 1

    def _close(self, position: int, commas: list[int]) -> int:
        """Read consecutive closing brackets together: only then is it clear which are missing or extra."""
        text, edits = self.text, self.edits
        places, run = [], ""
        tuples = [at for at, top in enumerate(self.stack, 1) if top == ")"] if ")" in self.stack else []
        while (closer := _CLOSERS.get(text[position : position + 1])) and (
            closer != ")" or tuples or not run
        ):
            self.budget.spend(2)
            if closer == ")":
                self._close_tuple(position, tuples, has_comma=bool(commas), empty=not (self.filled or run))
            if commas:
                edits += [(comma, comma + 1, "", COMMA_DROPPED) for comma in commas]
            places.append(position)
            run += closer
            # Look past the gap without keeping its edits: it may lie outside the value.
            kept, problem = len(edits), self.problem
            position, commas = self._gap(position + 1)
        del edits[kept:]
        self.problem = problem
        end = places[-1] + 1
        self.budget.spend((position - end) // 20)
        if repairs := self.nesting.close(places, run, position, after_comma=bool(commas)):
            edits += repairs
            self.ordered = False
        self.filled = True
        return end

    def _close_tuple(self, position: int, tuples: list[int], *, has_comma: bool, empty: bool) -> None:
        if not tuples:
            raise broken("a closing parenthesis has no opening one", position)
        if not (tuples.pop() in self.with_comma or has_comma or empty):
            raise broken("parentheses around one value do not make a list", position)


class _Nesting:
    """Tracks the open brackets, and works out what a run of closing ones (closers) was meant to close."""

    def __init__(self, text: str, budget: StepBudget) -> None:
        self.text, self.budget = text, budget
        self.stack: list[str] = []  # The closer that each open container expects.
        self.openers: dict[int, int] = {}  # By depth, the offset of the opening bracket.
        self._nested_object = False  # An object has closed inside another.
        self._reopened = False  # A closer that matched was removed as extra.

    def close(self, places: Sequence[int], run: str, following: int, *, after_comma: bool) -> list[Edit]:
        """Apply the closers in `run`, found at `places`. The token at `following` shows what stays open."""
        stack, count = self.stack, self._count(run, following, after_comma=after_comma)
        wanted = stack[: -count - 1 : -1]
        edits: list[Edit] = [(place, place + 1, "", _EXTRA) for place in places[count:]]
        for place, given, closer in zip(places, run, wanted, strict=False):
            if closer == _DOUBLED:
                edits.append((place, place + 1, "", _TEMPLATE))
            elif _in_json(closer) != self.text[place]:
                why = _MISMATCHED if given != closer else _TUPLE if given == ")" else _FULL_WIDTH
                edits.append((place, place + 1, _in_json(closer), why))
        self._nested_object |= len(stack) > count > 0 and stack[-count] != "]" and stack[-count - 1] == "}"
        del stack[len(stack) - count :]
        return edits + _insertions(places[-1] + 1, wanted[len(places) :], _MISMATCHED)

    def lacks_opener(self, position: int) -> bool:
        """Whether a key stands where a value belongs, and the rest of the text closes one more bracket."""
        is_key = _FIRST_KEY.match(self.text, position) is not None
        return is_key and self._closed_by_rest(position) == len(self.stack) + 1

    def lacks_closer(self, position: int) -> bool:
        """Whether the entry at this offset can only belong to the parent of the innermost container."""
        if self.stack[-2:] == ["}", "]"] and _FIRST_KEY.match(self.text, position):
            return self._closed_by_rest(position) == len(self.stack) - 1
        return self.text[position] == "{" and self._begins_next_item(position + 1)

    def _begins_next_item(self, position: int) -> bool:
        """Whether a list's item is open, and its first key comes again at this offset."""
        if self.stack[-2:] != ["]", "}"] or not (key := _FIRST_KEY.match(self.text, position)):
            return False
        first = _FIRST_KEY.match(self.text, self.openers.get(len(self.stack), 0) + 1)
        return first is not None and first[1] == key[1] and self._closed_by_rest(position) == len(self.stack)

    def close_all(self, position: int) -> tuple[str, list[Edit]]:
        """The closers that are missing where the text ends, and the edits that add them."""
        if self._reopened:
            raise broken("it continues after its last closing bracket", position)
        missing = self._expected(len(self.stack)), _insertions(position, self.stack[::-1], _ADDED)
        self.stack.clear()
        return missing

    def _expected(self, count: int) -> str:
        """The closers of the innermost `count` containers, as they would be written."""
        return "".join([closer[0] for closer in self.stack[: -count - 1 : -1]])

    def _count(self, run: str, following: int, *, after_comma: bool) -> int:
        text, stack = self.text, self.stack
        matches, to_root = self._expected(len(run)) == run[: len(stack)], len(run) >= len(stack)
        if matches and not to_root:
            landing = stack[-len(run) - 1]
            if landing == "}" or (landing != _DOUBLED and not lex.AT_KEY.match(text, following)):
                return len(run)
            if run == "}" and self._begins_next_item(following):
                return 1
        elif to_root and not after_comma:
            return len(stack)
        if lex.AT_KEY.match(text, following) and (not to_root or text[following] in lex.QUOTES):
            counts = self._best_counts(run, ("}",), following)
        elif _ITEM_START.match(text, following) and not (matches and to_root):
            counts = self._best_counts(run, ("]", ")"), following)
        else:
            return self._count_at_end(run)
        # If these closers matched, the extra one could equally be the closer of an earlier nested object.
        if len(counts) != 1 or (matches and self._nested_object):
            raise broken("its brackets do not pair up, and more than one nesting is possible", following)
        self._reopened |= matches
        return counts[0]

    def _best_counts(self, run: str, landings: tuple[str, ...], following: int) -> list[int]:
        """How many containers the run may close, assuming the fewest mistakes and leaving one open."""
        costs = {
            count: Levenshtein.distance(run, self._expected(count))
            for count in range(min(len(self.stack), len(run) + 3))
            if self.stack[-count - 1] in landings
        }
        counts = [count for count, cost in costs.items() if cost == min(costs.values())]
        if len(counts) < 2:
            return counts
        # Break the tie: the rest of the text must close exactly what this run leaves open.
        closed_later = self._closed_by_rest(following)
        return [count for count in counts if len(self.stack) - count == closed_later]

    def _closed_by_rest(self, position: int) -> int:
        """How many brackets the text from this offset closes, without having opened them."""
        self.budget.spend((len(self.text) - position) // 5)
        tokens = _BRACKETS.findall(self.text, position)
        return -min(accumulate(map(lex.nesting, tokens), initial=0))

    def _count_at_end(self, run: str) -> int:
        """How many containers the last run of closers closes. The closers of the others are missing."""
        if len(run) >= len(self.stack):
            return len(self.stack)
        wanted, count = self._expected(len(self.stack)), 0
        for closer in run:
            count = wanted.find(closer, count) + 1
            if not count:
                return len(run)
        return count


def _in_json(closer: str) -> str:
    return "]" if closer == ")" else closer


def _insertions(position: int, closers: Sequence[str], why: TextRepair) -> list[Edit]:
    return [(position, position, _in_json(closer), why) for closer in closers if closer != _DOUBLED]
