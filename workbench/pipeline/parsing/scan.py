"""One pass over a reply that finds its reasoning blocks and every value outside them.

The scan skips to the end of each value, even a broken one, so a fence, a tag or a nested value inside it
is never mistaken for a separate one.
"""

import re
from collections.abc import Callable
from dataclasses import replace
from functools import cache
from typing import NamedTuple, TypeAlias

from workbench.core.values import Span
from workbench.pipeline.parsing import lexicon as lex
from workbench.pipeline.parsing import reasoning
from workbench.pipeline.parsing.decoding import (
    MAY_BE_JSON,
    OPENS_WITH_ENTITY,
    decoded,
    read_entities,
    read_escaped,
    read_strictly,
)
from workbench.pipeline.parsing.edits import (
    Edit,
    Reading,
    ReadOptions,
    StepBudget,
    TextRepair,
    broken,
    cut_off,
)
from workbench.pipeline.parsing.reader import COMMA_DROPPED, read
from workbench.pipeline.parsing.scalars import REQUOTED, UNQUOTED

_QUICK_START = re.compile(
    r"""(?!analysis|commentary|Thinking\.|Here \w++ my )"""
    r"""[^{\[<"`◁｛［(]*+(?:```(?:json)?\n)?(?<!\w)(?=\{\s*+(?:["']|\w++: )|\[\s*+\{)"""
)
_PLAIN_TEXT = re.compile(r'[^{\[<"`◁｛［(]*+')
_OBJECT = (
    rf"[{{｛](?!(?<=[\"'`].)[\"'`][\s,.])(?=(?:{lex.BLANK}[{{,])?{lex.BLANK}"
    rf"(?:[{lex.QUOTES}}}｝]|{lex.ANY_KEY}|{lex.END}|{lex.ELLIPSIS}|\w++\Z))"
)
_LIST = (
    r"[\[［](?!\[? ?##)(?:(?<=```json\[)|(?<![A-Za-z0-9_]\[(?![{\n])))"
    rf"(?={lex.BLANK}(?:[{lex.QUOTES}{{\[(｛［\]］\d,.…+−-]|{lex.END}"
    r"|(?:true|false|null|none)\b|[^\[\]\n,，]{1,200}+[,，]))"
)
_LINE_START = rf"(?:^|(?<=[>:：])(?!(?<=\d.)\d)|(?<=```))[ \t{lex.INVISIBLE}]*+"
_LINE_END = rf"(?=[ \t\r{lex.INVISIBLE}]*+(?:\n|{lex.END}))"
_ENCODED = r'"(?=(?:\s|\\[nrt])*+[{\[][^"\\\n]{0,200}+\\["nrtu])'
_ESCAPED = r'[{\[](?=(?:[{\[]|\\[nrt]|\s{1,200}+){0,12}+\\")'
_TUPLE = rf"(?:^|(?<=>))\((?={lex.BLANK}(?:[{lex.QUOTES}({{\[]|[\w.+ -]{{1,40}}+{lex.BLANK}{lex.COMMA}))"
_SCALAR = rf"(?=[{lex.QUOTES}]|(?:{lex.NUMBER}|true|false|null|none){_LINE_END})"
_WORDS = rf"(?=\w[\w -]{{0,60}}+{_LINE_END})"

_CONTINUES = re.compile(
    rf"{lex.SPACE}*+(?:{lex.CLOSER}|{lex.COMMA}\s*+(?:{lex.CLOSER}|{lex.QUOTED_KEY}\s*+{lex.COLON}))"
)
_IN_BROKEN = re.compile(
    rf'"(?:[^"\\\n]++|\\.)*+(?:"|\\?\Z)|{lex.OPENER}|{lex.CLOSER}'
    rf"|(?P<stop>{reasoning.CLOSING}|\n```[ \t\r]*+(?:\n|\Z))",
    re.IGNORECASE,
)
_SEVERAL_VALUES = re.compile(r"[\"'],\s*+[{\[]|[}\]],\s*+[{\[]")
_PROSE_GOES_ON = r"(?=[.,;:)]?(?:\n|\Z| [\w(—–-])|[^\x00-\x7f])"
_IN_CODE = re.compile(rf"[^`\n]{{1,200}}+``?+{_PROSE_GOES_ON}")
_QUOTATION_OPEN = re.compile(r""" ["'“„]\Z|\w[,:]? ["'“„][^"'“”]{1,60}+\Z""")
_IN_QUOTES = re.compile(rf"""[^\n}}\]]{{0,60}}?[{{\[]["'”“](?!\Z|\w){_PROSE_GOES_ON}""")
_AT_LINE_END = re.compile(_LINE_END)
_MAX_STRICT_FAILURES = 20  # Each is slow: JSONDecodeError counts the lines of all the text before it.

NextReading: TypeAlias = Callable[[int, int], Reading | None]

STARTS_JS_LITERAL = re.compile(r"(?:\[\s*+)?\{\s*+(?:\w++|'\w++'): ")

_MAX_LITERAL_CHARACTERS = 10_000  # The work is wasted if the value has another kind of mistake.
# The text that stays, then one of: a string, a bare key, a trailing comma.
_NEXT_IN_LITERAL = re.compile(
    r"((?:[^'A-Za-z_,]++|,(?!\s*+[}\]])|\w++(?!:))*+)(?:'([^'\x00-\x1f]*+)'|(\w++)|(?<![\[{\s,]),|\Z|(.))",
    re.DOTALL,
)

_OPENED = TextRepair("outer_braces", "The object's opening brace was missing")

# The first member starts the text, or follows a sentence, a code fence or a tag. After anything else, such
# as a comma or the end of a value, earlier members may have been lost.
_FIRST_MEMBER = re.compile(
    rf"(?:[^\"{{}}\[\]\n]{{0,300}}?[:.]\s*?\n)?\s*+(?:```\w*+\s*+|<[^<>]{{1,30}}+>\s*+)?"
    rf"(?=(?:{lex.QUOTED_KEY}|\w++\")\s*+:)"
)
_NOTHING_MORE = re.compile(rf"\s*+{lex.END}[^\"{{}}]*+\Z|{lex.SIGN_OFF}")


class Scan(NamedTuple):
    readings: list[Reading]
    reasoning: list[Span]
    reasoning_unclosed: bool


@cache
def _landmarks(scalars: str) -> re.Pattern[str]:
    tags = f"(?P<opening>{reasoning.OPENING})|(?P<closing>{reasoning.CLOSING})"
    values = f"{_OBJECT}|{_LIST}|{_ENCODED}|{_TUPLE}|{_ESCAPED}|{OPENS_WITH_ENTITY}"
    # Brackets that start no value match too (`idle`), so that the work on them counts against the budget.
    pattern = rf'(?=[<\[{{"`◁｛［(]|\A)(?:{tags}|{values}|(?P<idle>{lex.OPENER}|(?:^|(?<=>))\())'
    if scalars != "none":
        pattern += f"|{_LINE_START}(?P<scalar>){_SCALAR if scalars == 'json' else f'(?:{_SCALAR}|{_WORDS})'}"
    return re.compile(rf"{pattern}|(?P<end>\Z)", re.IGNORECASE | re.MULTILINE)


def _next_landmark(text: str, position: int, scalars: str) -> re.Match[str]:
    # The few landmarks that are words stand at the very start.
    if (
        scalars == "none"
        and (position or text[0] not in "acTH")
        and (plain := _PLAIN_TEXT.match(text, position))
    ):
        position = plain.end()  # This simple pattern passes over prose much faster.
    mark = _landmarks(scalars).search(text, position)
    assert mark, "the end of the text is a landmark"
    return mark


def scan(text: str, budget: StepBudget, options: ReadOptions, notations: NextReading | None = None) -> Scan:
    """`notations` is asked, before each value or tag, whether text in another notation begins first."""
    scanner = _Scanner(text, budget, options)
    if position := reasoning.unopened_end(text):
        scanner.blocks.append((0, position))
    elif options.scalars == "none" and (start := _quick_start(text)) is not None:
        position = scanner.read_value(start)
    mark = None
    while len(text) - position >= 8 or text[position:].strip("`\n "):
        if mark is None or mark.start() < position or mark.lastgroup == "scalar":
            mark = _next_landmark(text, position, options.scalars)
        if notations and (other := notations(position, mark.start())):
            scanner.readings.append(other)
            position = other.end
        else:
            position = scanner.visit(mark)
    return Scan(scanner.readings, scanner.blocks, scanner.reasoning_unclosed)


def _quick_start(text: str) -> int | None:
    """For the usual reply, plain sentences and then an object or a list of them: where that starts."""
    if not (lead := _QUICK_START.match(text)):
        return None
    may_be_gemma_call = "<" in text and (text[lead.end() + 1] != '"' or '<|"|>' in text)
    return None if may_be_gemma_call else lead.end()


class _Scanner:
    """Collects what a scan finds. Each method returns the offset at which the scan goes on."""

    reasoning_unclosed = False
    _strict_failures = 0

    def __init__(self, text: str, budget: StepBudget, options: ReadOptions) -> None:
        self.text, self.budget, self.options = text, budget, options
        self.readings: list[Reading] = []
        self.blocks: list[Span] = []

    def visit(self, mark: re.Match[str]) -> int:
        text, start = self.text, mark.start()
        if mark.lastgroup == "end":
            return len(text)
        if mark["idle"] or (mark["opening"] and reasoning.is_call(text, mark)):
            self.budget.spend(3 + _comments_ahead(text, start))
            return mark.end()
        if mark["opening"] or mark["closing"]:
            return self._skip_reasoning(mark)
        if mark.lastgroup == "scalar":
            return self.read_value(mark.end(), scalar=True)
        if fragment_end := _quoted_fragment_end(text, start):
            self.budget.spend(4)
            return fragment_end
        return self.read_value(start)

    def _skip_reasoning(self, tag: re.Match[str]) -> int:
        if tag["closing"]:  # The opening tag was part of the prompt, so all so far was reasoning.
            self.readings, self.blocks = [], [(0, tag.end())]
        else:
            end = reasoning.block_end(self.text, tag)
            self.reasoning_unclosed = end is None
            self.blocks.append((tag.start(), end or len(self.text)))
        self.budget.spend(2)
        self.budget.lap("reasoning")
        return self.blocks[-1][1]

    def read_value(self, start: int, *, scalar: bool = False) -> int:
        """Try the readers from the fastest to the most tolerant."""
        text, budget, reading = self.text, self.budget, None
        budget.spend(4)
        if self._strict_failures < _MAX_STRICT_FAILURES and not scalar:
            if MAY_BE_JSON.match(text, start):
                if not (reading := read_strictly(text, start)):
                    self._strict_failures += 1
            elif not self.readings and STARTS_JS_LITERAL.match(text, start):
                budget.lap("extract")
                reading = read_js_literal(text, start)
                budget.lap("syntax")
        if reading is None or _CONTINUES.match(text, reading.end):
            budget.spend(_comments_ahead(text, start))
            budget.lap("extract")
            reading = (
                read_escaped(text, start, budget)
                or read_entities(text, start, budget)
                or _read_tolerantly(text, start, budget, self.options, scalar=scalar)
            )
            budget.lap("syntax")
        if reading is None:
            return start + 1
        self.readings.append(reading)
        return max(reading.end, start + 1)


def _quoted_fragment_end(text: str, start: int) -> int | None:
    """The end of inline code or quotes that hold brackets which are never closed, as in `{"rows": [`."""
    line = text[max(0, start - 200) : start].rpartition("\n")[2]
    if "```" not in line and line.replace("``", "`").count("`") % 2:
        quoted = _IN_CODE.match(text, start)
    elif _QUOTATION_OPEN.search(line):
        quoted = _IN_QUOTES.match(text, start)
    else:
        return None
    if not quoted:
        return None
    fragment = quoted[0]
    is_open = fragment.count("{") + fragment.count("[") > fragment.count("}") + fragment.count("]")
    return quoted.end() if is_open else None


def _comments_ahead(text: str, start: int) -> int:
    """The extra cost of comments: look-aheads skip them, so text in them can be read many times."""
    ahead = text[start : start + 500].replace("://", "")
    return ahead.count("/*") + ahead.count("//") + ahead.count("#")


def _read_tolerantly(
    text: str, start: int, budget: StepBudget, options: ReadOptions, *, scalar: bool
) -> Reading | None:
    """Read broken JSON. None if the brackets or quotes turn out to be part of a sentence."""
    reading, depth = read(text, start, budget, options)
    problem = reading.problem
    if scalar and not problem and not _AT_LINE_END.match(text, reading.end):
        return None
    if text[start] == "(" and problem and not _SEVERAL_VALUES.search(text, start, reading.end + 1):
        return None
    if not problem:
        return decoded(text, reading, budget)
    if problem.cause == "cut_off" and not lex.AT_END.match(text, reading.end):
        end = _broken_end(text, reading.end, depth, budget) if depth else len(text)
        if end < len(text) and text[end - 1] in "}]":
            problem = broken("a string or key is never closed", reading.end).problem
        reading = reading._replace(end=end, problem=problem)
    elif problem.cause == "syntax" and (reading.maybe_prose or not depth):
        return None
    elif depth:
        # Step back over a line break, which the pattern for a closing fence starts with.
        resume = reading.end - 1 if text[reading.end - 1] == "\n" else reading.end
        end = _broken_end(text, resume, depth, budget)
        is_cut_off = options.cut and end == len(text) and not text.rstrip().endswith(("}", "]"))
        if is_cut_off and problem.cause != "cut_off":
            problem = cut_off("after it had already stopped being JSON", reading.end)
        reading = reading._replace(end=end, problem=problem)
    return reading


def _broken_end(text: str, position: int, depth: int, budget: StepBudget) -> int:
    """Where an unreadable value ends: at its last bracket, or the end of its fence or reasoning block."""
    for found in _IN_BROKEN.finditer(text, position):
        budget.spend()
        if found["stop"]:
            return found.start()
        if not (depth := depth + lex.nesting(found[0])):
            return found.end()
    return len(text)


def read_js_literal(text: str, start: int) -> Reading | None:
    """A shortcut for the commonest broken reply: a JavaScript literal, with bare keys and single quotes.

    It makes the same repairs as the tolerant reader, in one pass. If that gives no valid JSON, it gives up.
    """
    end = text.rfind("}" if text[start] == "{" else "]") + 1
    if (
        not start < end < start + _MAX_LITERAL_CHARACTERS
        or '"' in (source := text[start:end])
        or "\\" in source
    ):
        return None
    edits: list[Edit] = []
    pieces, position, add = [], start, edits.append
    for kept, string, key, other in _NEXT_IN_LITERAL.findall(source):
        first = position + len(kept)
        if first == end:
            pieces.append(kept)
            break
        if key:
            position, after, why = first + len(key), f'"{key}"', UNQUOTED
        elif other:
            return None
        elif text[first] == ",":
            position, after, why = first + 1, "", COMMA_DROPPED
        else:
            position, after, why = first + len(string) + 2, f'"{string}"', REQUOTED
        add((first, position, after, why))
        pieces += (kept, after)
    repaired = "".join(pieces)
    parsed = read_strictly(repaired, 0)
    if not parsed or parsed.problem or parsed.end < len(repaired):
        return None
    return Reading(start, end, edits, repaired, parsed.value)


def read_members(text: str, start: int, end: int, budget: StepBudget, options: ReadOptions) -> Reading | None:
    """Read an object that lacks its opening brace, or both outer braces: `"zone": "lawn", "minutes": 5`.

    None unless the members are all that `text[start:end]` holds, apart from a sentence on each side.
    """
    if not (first := _FIRST_MEMBER.match(text, start, end)):
        return None
    start = first.end()
    braced = "{" + text[start:end]
    inner = decoded(braced, read(braced, 0, budget, options)[0], budget)
    shift = start - 1
    if inner.problem:
        span = inner.problem.span and (inner.problem.span[0] + shift, inner.problem.span[1] + shift)
        return Reading(start, end, (), "", None, replace(inner.problem, span=span))
    if not _NOTHING_MORE.match(braced, inner.end):
        return None
    edits: list[Edit] = [(start, start, "{", _OPENED)]
    edits += [(first + shift, last + shift, after, why) for first, last, after, why in inner.edits]
    end = inner.end + shift
    return inner._replace(start=start, end=end, edits=edits)
