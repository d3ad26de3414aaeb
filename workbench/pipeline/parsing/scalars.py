"""Reads one scalar, quoted or bare: finds where it ends, and the edits that make it JSON.

A quote ends a string when what follows continues the surrounding structure. Any other quote must look
like part of the text (one of a pair, an inch mark, an apostrophe), or the string is not readable.
"""

import json
import re
from functools import cache

from workbench.core.values import shorten
from workbench.pipeline.parsing import lexicon as lex
from workbench.pipeline.parsing.edits import (
    Edit,
    StepBudget,
    TextRepair,
    UnreadableError,
    broken,
    cut_off,
    in_order,
)
from workbench.pipeline.records import Cause, Problem

REQUOTED = TextRepair("quotes", "JSON strings take straight double quotes")
QUOTE_ADDED = TextRepair("quotes", "A quote was missing")
_QUOTE_ESCAPED = TextRepair("quotes", "A double quote needs escaping once the string is in double quotes")
_INNER_QUOTE = TextRepair("inner_quotes", "A quote inside the string was not escaped")
_CONTROL = TextRepair("control_characters", "A raw newline, tab or control character needs escaping")
_BACKSLASH_DROPPED = TextRepair("escapes", "This character needs no backslash")
_BACKSLASH_KEPT = TextRepair("escapes", "Not a JSON escape, so the backslash is part of the text")
_LITERAL_BACKSLASH = TextRepair("escapes", "In LaTeX or a Windows path, the backslash is part of the text")
_QUOTE_DOUBLED = TextRepair("quotes", "A quote was written twice")
_PYTHON_ESCAPE = TextRepair("literals", "A Python escape, in JSON's spelling")

# After a quote, a comment needs a space before it and paired quotes in it, so that the `#` in
# `"see "#general" now"` does not start one.
_REMARK = (
    rf'(?:[ \t]++{lex.LINE_COMMENT}(?:[^"\n]|"[^"\n]{{0,200}}+"){{0,500}}+|//[^"\'\n]{{0,500}}+)(?![^\n])'
)
_THEN = rf"(?:{_REMARK}|(?![ \t]*+{lex.LINE_COMMENT})){lex.BLANK}"
_CUT_KEY = rf"[{lex.QUOTES}]?[^{lex.QUOTES}\n]{{0,100}}+(?:(?<!\s)[{lex.QUOTES}])?\s*+\Z"
AFTER_MEMBER = (
    rf"(?:{_THEN}(?:{lex.CLOSER}|{lex.END}|{lex.QUOTED_KEY}\s*+{lex.COLON}"
    rf"|(?:{lex.COMMA}{lex.BLANK})++(?:{lex.ANY_KEY}|{lex.CLOSER}|{lex.END}|{lex.ELLIPSIS}|{_CUT_KEY}))"
    rf"|(?=\s){_THEN}[^\W\d][\w-]{{0,100}}+{lex.COLON}(?!//)|{lex.SIGN_OFF})"
)
_LITERAL = rf"(?:{lex.NUMBER}|true|false|null|True|False|None)(?=\s*+[,\]\n])"
AFTER_ITEM = (
    rf"(?:{_THEN}(?:{lex.CLOSER}|{lex.END}|{lex.COMMA})"
    rf"|(?={lex.SPACE}|/){_THEN}(?:[{lex.QUOTES}]|{lex.OPENER}|{_LITERAL})|{lex.SIGN_OFF})"
)
_FOLLOWS = {
    "}": AFTER_MEMBER,
    "]": AFTER_ITEM,
    ")": rf"{_THEN}\)|{AFTER_ITEM}",
    "": rf"[^\S\n]*+(?:\n|{lex.END})",
}

_MEMBER_INSIDE = re.compile(
    rf"[{{}}]|[{lex.QUOTES}]\s*+{lex.COLON}\s*+(?:[{lex.QUOTES}{{\[\d-]|true|false|null|True|False|None)"
)
_PLAIN_KEY = r"""["'][\w-]{1,100}+["']\s*+:"""
_ITEM_LINE = r'"[^"\n]*+",?\n'
# Text on one line whose quotes are escaped or curly pairs, and whose brackets pair up.
_PAIR = r"""\\[^"]|\\"[^"\\\n]*+\\"|\[[\w ]*+\]|\{[\w ]*+\}|“[^"“”\n]*+”|„[^"“”\n]*+[“”]"""
_UNQUOTED_TEXT = rf"(?!,)(?:{_PAIR}|[^{lex.QUOTES}{{}}\[\]\\\n]|(?<=\w)['’](?=\w))+?(?<!\s)"
_PLAINLY_ENDS = (
    rf"(?:[,\n]\s*+{_PLAIN_KEY}|,\n *+{_ITEM_LINE}|\}}++{lex.SIGN_OFF}"
    rf"|\s*+[}}\]][\s}}\]]*+(?:{lex.END}|,[\s{{]*+{_PLAIN_KEY}))"
)
_NEVER_CLOSED = re.compile(rf"{_UNQUOTED_TEXT}(?={_PLAINLY_ENDS})")
# After a digit it may mark feet or inches, and after an s it may be an apostrophe.
_CLOSED_BY_OTHER_QUOTE = re.compile(rf"""{_UNQUOTED_TEXT}(?<!\d)(?=(?:"|(?<!s)'){_PLAINLY_ENDS})""")
_MARKED = re.compile(
    rf'\\"(?P<escaped>[^"\\\n]*+)\\?"|\*\*(?P<bold>"[^"\\\n]*+"|{lex.NUMBER}|true|false)\*\*'
)
_MARKS = TextRepair("quotes", "A value takes no backslashes or Markdown around it")
_NEVER_OPENED = re.compile(
    r'(?:(?!//|,\s*+\w++:)[^"\n{}\[\]]){1,2000}+(?<![\s\d,:])'
    r'(?="\s*+(?:\}|,\s*+(?:\}|"[\w -]{1,100}+"\s*+:)))'
)
_ITEM_NEVER_OPENED = re.compile(r'[^"\n,:{}\[\]]{1,200}+(?<![\s\d])(?="\s*+(?:\]|,\s*+"\w))')
_OPENED_TWICE = re.compile(r'""\w[^"\\\n]*+"')
_HEX = "[0-9a-fA-F]"
# As Python writes a character: \xe8, \U0001F33B.
_CODE_POINT = rf"\\x{_HEX}{{2}}|\\U00(?:0{_HEX}|10){_HEX}{{4}}"
_NEXT_MISTAKE = re.compile(
    r'(?:[^"\\\x00-\x1f]++|\\(?:["\\/bfnrt]|u[0-9a-fA-F]{4}))*+'
    rf"""(?:(")|([\x00-\x1f]++)|(\\[_'`])|({_CODE_POINT})|\\)"""
)
_ESCAPED_CONTROLS = {code: f"\\u{code:04x}" for code in range(32)} | {9: "\\t", 10: "\\n", 13: "\\r"}
# An apostrophe that starts a word is not an opening quote: the '90s, 'em, 'til.
_ELISION = re.compile(r"(?:\d\ds?|em|till?|tis|twas|cause|bout)\b", re.IGNORECASE)
_SENTENCE_GOES_ON = re.compile(r".[^\W_]|(?<=s')[,;.] [^\W\d_]")
_CODE_OR_DATE = re.compile(r"(?:\b[A-Za-z]++-?|\d[-:]\d\d?[-:]|\d:|\d{3}-|(?<![\d.])\d{3})\d++\Z")
_HALF_A_PAIR = re.compile(r'(?:[„“]|(?<!\w)\\")\w(?:[^„“”\\]|\\[^"])*+\Z')
_CLOSED_LATER = re.compile(r"[}\]][\s`]*+\Z")

_ESCAPE = re.compile(
    r"""\\(?:(?P<valid>[bfnrt]|u[0-9a-fA-F]{4})|(?P<harmless>["'/])|(?P<double>\\)|.?)""", re.DOTALL
)
_HEX_ESCAPE = re.compile(_CODE_POINT)
_HEX_AS_TEXT = re.compile(r"\\x(?:64|86|..-\\x)")  # The folders x64 and x86, and a range of characters.
# The bytes of a character in UTF-8, or of a quote or dash in Windows-1252.
_BYTES = re.compile(rf"(?<!\\)\\x(?:(?:[cC][2-9a-fA-F]|[dDeEfF]{_HEX})\\x[89abAB]{_HEX}|9[1-7](?!-))")
_PATH = re.compile(
    r"(?<![^\W_])[A-Za-z]:\\|\A(?:\\\\\w|\.{1,2}\\|~\\|%\w++%\\|HK[A-Z_]++\\"
    r"|[\w.-]{2,}+(?:\\[\w.-]{2,}+){2,}+\Z"
    r"|[\w .-]*+(?:\\[\w .-]++)++(?:(?<=\.\w\w)|(?<=\.\w{3})|(?<=\.\w{4}))\Z)"
)
_COMMANDS = (
    "alpha gamma delta epsilon zeta eta iota kappa lambda mu xi pi sigma upsilon phi chi psi omega Gamma "
    "Delta Theta Lambda Sigma Phi Omega sqrt sum prod int lim log ln exp sin cos cdot cdots ldots div pm "
    "le leq ge geq approx equiv infty partial left in cup cap circ quad"
)
# These begin with a letter that makes a valid escape. So does any longer word after \b, \f, \r or \t.
_LOOK_LIKE_ESCAPES = "to rm nu nabla ne neq neg not notin ni nleq ngeq nmid newline"
_LATEX = re.compile(
    rf"\\(?:[(\[]|[A-Za-z]{{2,}}+\{{|(?:{_COMMANDS.replace(' ', '|')})(?![A-Za-z]))"
    r"|\$[^$\\]{0,200}+\\[A-Za-z]{2}"
)
_COMMAND = re.compile(
    rf"\\(?:[bf][a-z]|[rt][a-z]{{2}}|[a-z]{{2,}}+\{{|(?:{_LOOK_LIKE_ESCAPES.replace(' ', '|')})(?![A-Za-z]))"
)
_FOLDER = re.compile(r"(?:(?<![.,;!?\s])|(?<=\A\.)|(?<=\.\.))\\(?![nrt](?:\\[nrt]|\s|\Z|[A-Z][a-z]))")
_BROKEN_UNICODE = re.compile(r"(?<!\\)(?:\\\\)*+\\u(?![0-9a-fA-F]{4}|[g-z][a-z]++(?![0-9]))")

UNQUOTED = TextRepair("quotes", "The quotes were missing")
_RESPELT_LITERAL = TextRepair("literals", "A Python or JavaScript literal, in JSON's spelling")
# As a literal, it is refused where the schema wants a string: there, 27" may mean inches.
_QUOTE_AFTER_NUMBER = TextRepair("literals", "A number takes no quote")
_STRAY_QUOTE = re.compile(rf'"(?=\s*+(?:\}}|,\s*+{_PLAIN_KEY}))')
_UNDEFINED = TextRepair("literals", "JSON has no undefined, so it was read as null", "reinterpreted")
_THOUSANDS = TextRepair(
    "thousands_separators", "The commas were read as thousands separators", "reinterpreted"
)

LITERALS = {
    spelling: word for word in ("true", "false", "null") for spelling in (word, word.title(), word.upper())
} | {"None": "null", "undefined": "null"}

GROUPED_NUMBER = r"-?[1-9][0-9]{0,2}(?:,[0-9]{3})++(?:\.[0-9]++)?(?![0-9])"
_GROUPED = re.compile(GROUPED_NUMBER)
_NUMBER = re.compile(lex.NUMBER)
_SCRIPT_NUMBER = re.compile(
    r"([+\-−]?)(?:(0[xX][0-9a-fA-F]{1,64})|(?=\.?[0-9])(0|[1-9][0-9]*+(?:_[0-9]{3})*+)?(?:\.([0-9]*+))?([eE][+-]?[0-9]++)?)"
)
_SIMPLE = rf"(?:{lex.NUMBER}|{'|'.join(LITERALS)})"
# A number or literal ends at a space when a key or another item follows: only the comma is missing.
_BEFORE_MEMBER = re.compile(rf"{_SIMPLE}(?=[ \t]++[^\W\d][\w-]{{0,100}}+{lex.COLON}|{lex.SPELLED_SPACE})")
_BEFORE_ITEM = re.compile(rf"{_SIMPLE}(?=[ \t]++{_SIMPLE}(?:[\s,\])]|\Z)|{lex.SPELLED_SPACE})")
_WORD_PART = (
    rf"[^\s{lex.INVISIBLE}{lex.QUOTES},，{{}}\[\]｛｝［］()`</]|(?<=\w)['’](?=\w)|\([^()\n\"]{{0,200}}+\)"
)
_WORDS = re.compile(
    rf"(?:{_WORD_PART}|(?!{lex.END})<|(?<=:)//|/(?![/*])|[ \t]++(?![ \t]|{lex.LINE_COMMENT})"
    r"|(?<=[^\W\d])/\*(?![^\n]{0,500}?\*/))++"  # As in /tmp/*.
)

_PLACEHOLDER = re.compile(
    rf"{lex.ELLIPSIS}.*|.*{lex.ELLIPSIS}|<[^<>]*+>|etc\.?|and (?:so on|more|others)\.?", re.DOTALL
)
_NOT_FINITE = re.compile(r"[+\-−]?(?:nan|inf|infinity|∞)", re.IGNORECASE)
_ARITHMETIC = re.compile(r"[-(]*+[\d.]++\)?(?:\s*+[+*×=^]|\s++[-/])[\d\s.+\-*/×=^()]++")
_CODE = re.compile(
    rf"\w\(|(?<!\d){lex.COLON}(?!//)|{lex.COLON}(?![\d/])|^[=;|]|^\*\*|;$|\\(?!_)"
    rf"|^(?!None of )(?:{'|'.join(LITERALS)})\b"
    r"|^(?:none|nil)$|^#\S*+\s"  # Ambiguous: `none` may be null or a word, and `#x y` a comment or a tag.
)
_IN_OTHER_QUOTES = re.compile(r"「([^「」]++)」|« ?([^«»]+?) ?»")
_SEVERAL_NUMBERS = re.compile(r"-?[\d.]++(?: ++-?[\d.]++)++")
_STOPS = re.compile(rf"{lex.SPACE}*+\Z|[ \t]*+{lex.END}")
_RUNS_ON = re.compile(rf"[{lex.QUOTES}{{\[]|(?<=\w)//\w")


@cache
def _follows(container: str) -> re.Pattern[str]:
    return re.compile(_FOLLOWS[container])


@cache
def _up_to(marks: str) -> re.Pattern[str]:
    return re.compile(rf"(?:[^{marks}\\]++|\\.)*+[{marks}]", re.DOTALL)


def read_string(
    text: str, start: int, container: str, edits: list[Edit], budget: StepBudget, *, cut: bool
) -> int:
    """Read the string that opens at `start`, and return its end. `container` is the parent's closer."""
    quote = text[start]
    if quote in "\"'" and text.startswith(quote * 3, start) and (stop := text.find(quote * 3, start + 3)) > 0:
        return repair_string(text, start, stop, edits, budget, width=3)
    # A string that opens with a straight quote may still be closed by a curly one.
    family = next((quotes for quotes in (lex.DOUBLE_QUOTES, lex.SINGLE_QUOTES) if quote in quotes), quote)
    for marks in (family,) if quote not in "\"'" else (quote,) if cut else (quote, family):
        if (stop := _closing_quote(text, start, marks, container, budget)) > 0:
            end = repair_string(text, start, stop, edits, budget)
            if text.startswith('""', stop) and stop > start + 1 and _follows(container).match(text, end + 1):
                edits.append((end, end + 1, "", _QUOTE_DOUBLED))
                return end + 1
            return end
    doubled = None if cut else _OPENED_TWICE.match(text, start)
    if doubled and _follows(container).match(text, doubled.end()):
        edits.append((start, start + 1, "", _QUOTE_DOUBLED))
        return repair_string(text, start + 1, doubled.end() - 1, edits, budget)
    unclosed = _NEVER_CLOSED.match(text, start + 1) if container and not cut else None
    # In a list, commas inside the text may have been meant to separate items.
    if unclosed and (container == "}" or "," not in unclosed[0]):
        return repair_string(text, start, unclosed.end(), edits, budget, closed=False)
    if container and not cut and (mismatched := _CLOSED_BY_OTHER_QUOTE.match(text, start + 1)):
        return repair_string(text, start, mismatched.end(), edits, budget)
    if not cut and _CLOSED_LATER.search(text, max(start + 1, len(text) - 200)):
        raise broken("its quotes do not pair up, so it is not clear where a string ends", start, len(text))
    raise UnreadableError(cut_off("inside a string", start), len(text))


def read_marked(text: str, start: int, edits: list[Edit]) -> int | None:
    r"""Read a value such as `\"lawn\"` or `**5**`. Returns its end, or None if it is not one."""
    if not (value := _MARKED.match(text, start)):
        return None
    edits.append((*value.span(), value["bold"] or quoted(value["escaped"]), _MARKS))
    return value.end()


def read_unopened(text: str, start: int, container: str, edits: list[Edit], budget: StepBudget) -> int | None:
    """Read a string value that lacks its opening quote. Returns its end, or None if it is not one."""
    if not (content := (_NEVER_OPENED if container == "}" else _ITEM_NEVER_OPENED).match(text, start)):
        return None
    edits.append((start, start, '"', QUOTE_ADDED))
    _repair_content(text, start, content.end(), '"', edits, budget)
    return content.end() + 1


def _closing_quote(text: str, start: int, marks: str, container: str, budget: StepBudget) -> int:
    """The index of the quote that ends the string, or -1."""
    up_to, follows = _up_to(marks), _follows(container)
    open_pairs, inner, lone, position = 0, False, False, start + 1
    while found := up_to.match(text, position):
        budget.spend(2 if text.startswith("/", found.end()) else 1)  # Looking for a comment's end is slow.
        previous, position = found.span()
        at = position - 1
        mark, before, after = text[at], text[at - 1], text[position : position + 1] or " "
        if mark in lex.SINGLE_QUOTES and _is_letter(before) and _is_letter(after):
            continue  # An apostrophe.
        leads = before.isspace() or before in "([{="
        if mark in "'’" and leads and (elision := _ELISION.match(text, position)):
            if container != "}" and text.startswith(f"{mark},", elision.end()):
                return -1  # Ambiguous: in a list, `'90s',` may end a quotation or the item.
        elif open_pairs:
            nested = mark in "“‘" or (before.isspace() and after.isalnum())
            open_pairs += 1 if nested else -1
        elif follows.match(text, position):
            if before == " " and position == len(text):
                return -1  # Ambiguous: the last quote of `"He said "` may open a quotation.
            return -1 if inner and _swallows_member(text, start + 1, at) else at
        elif text.startswith(mark * 3, at) and (docstring := text.find(mark * 3, at + 4)) > 0:
            position = docstring + 3
        elif before.isdigit() and not after.isalnum() and mark not in "“‘":
            if after == '"' and not inner and _CODE_OR_DATE.search(text, max(start, at - 30), at):
                return at  # A doubled closing quote, as in "B12"".
            # Otherwise it marks inches or feet.
        elif not after.isspace() and (leads or after not in f"{lex.QUOTES}+,;:.)]}}"):
            open_pairs = 1
        elif mark in lex.SINGLE_QUOTES and before.isalpha() and _SENTENCE_GOES_ON.match(text, position):
            pass  # As in "the kids' room".
        elif mark == '"' and _HALF_A_PAIR.search(text, max(previous, at - 500), at):
            pass  # As in `„Speichern"`.
        elif before.isspace() and not lone and text[position + 1 : position + 2].isalpha():
            lone = True  # As in 'the " sign'.
        else:
            return -1 if inner else at  # The string ends here, and the caller deals with what follows.
        inner = True
    return -1


def _is_letter(character: str) -> bool:
    # Scripts without spaces put quotation marks between letters, so they have no apostrophes.
    return character.isalnum() and character < "\u2e80"


def _swallows_member(text: str, start: int, end: int) -> bool:
    """Whether the text holds `"key": value` outside its own braces, which means a quote is missing."""
    depth = 0
    for found in _MEMBER_INSIDE.finditer(text, start, end):
        depth += lex.nesting(found[0])
        if depth < 0 or (depth == 0 and found[0] != "}"):
            return True
    return False


def repair_string(
    text: str,
    start: int,
    stop: int,
    edits: list[Edit],
    budget: StepBudget,
    *,
    width: int = 1,
    closed: bool = True,
) -> int:
    """Add the edits for the string from the quote at `start` to the one at `stop`. Returns its end."""
    quote = text[start : start + width]
    if quote != '"':
        edits.append((start, start + width, '"', REQUOTED))
    _repair_content(text, start + width, stop, quote, edits, budget)
    if not closed:
        edits.append((stop, stop, '"', QUOTE_ADDED))
        return stop
    if text[stop : stop + width] != '"':
        edits.append((stop, stop + width, '"', REQUOTED))
    return stop + width


def _repair_content(
    text: str, start: int, stop: int, quote: str, edits: list[Edit], budget: StepBudget
) -> None:
    first = len(edits)
    _escape_content(text, start, stop, quote, edits, budget)
    if not any(repair is _BACKSLASH_KEPT for _, _, _, repair in edits[first:]):
        return
    budget.spend(text.count("\\", start, stop))
    literal = literal_backslashes(text[start:stop])
    if literal is None:
        del edits[first:]
        raise broken(
            "a string has a broken \\u escape, or backslashes with more than one reading", start, stop
        )
    if literal:
        others = [edit for edit in edits[first:] if edit[0] - start not in literal]
        # Of `\\`, both backslashes are part of the text.
        places = [start + at for at in literal]
        places += [at + 1 for at in places if text.startswith("\\\\", at)]
        edits[first:] = in_order([*others, *((at, at + 1, "\\\\", _LITERAL_BACKSLASH) for at in places)])


def _escape_content(
    text: str, position: int, stop: int, quote: str, edits: list[Edit], budget: StepBudget
) -> None:
    content = text[position:stop]
    if _BYTES.search(content):
        raise broken("a string has \\x escapes that may be bytes or characters", position, stop)
    has_python_escapes = quote == "'" or _has_hex_escapes(content)
    while found := _NEXT_MISTAKE.match(text, position, stop):
        budget.spend()
        position = found.end()
        if found[1]:
            edits.append((position - 1, position, '\\"', _INNER_QUOTE if quote == '"' else _QUOTE_ESCAPED))
        elif found[2]:
            edits.append((*found.span(2), found[2].translate(_ESCAPED_CONTROLS), _CONTROL))
        elif found[3] and found[3][1] in ("_", "'", quote):
            edits.append((*found.span(3), found[3][1], _BACKSLASH_DROPPED))
        elif found[4] and has_python_escapes:
            character = chr(int(found[4][2:], 16))
            spelled = f"\\u{ord(character):04x}" if character < "\u0100" else character
            edits.append((*found.span(4), spelled, _PYTHON_ESCAPE))
        else:
            backslash = position - len(found[3] or found[4] or "\\")
            edits.append((backslash, backslash + 1, "\\\\", _BACKSLASH_KEPT))


def _has_hex_escapes(content: str) -> bool:
    r"""Whether `\xe8` stands for a character. In a path or a regular expression, it is text."""
    others, count = _HEX_ESCAPE.subn("", content)
    if not count or any(not escape.lastgroup for escape in _ESCAPE.finditer(others)):
        return False
    return not (_PATH.search(content) or _HEX_AS_TEXT.search(content))


def literal_backslashes(content: str) -> set[int] | None:
    r"""The offsets of the backslashes that are part of the text, if the string is LaTeX or a Windows path.

    The question arises only where an invalid escape such as `\alpha` or `\Users` shows that the model did not
    escape its backslashes, so that `\t` may be the start of `\times` or of a folder's name.

    Empty for any other string. None if no reading is safe: the string has both kinds of `\n`, or a broken
    `\u` escape, which has lost a part of a character.
    """
    escapes = list(_ESCAPE.finditer(content))
    invalid = [escape for escape in escapes if not escape.lastgroup]
    if not invalid:
        return set()
    path = _PATH.search(content)
    if not path and not _LATEX.search(content):
        return None if _BROKEN_UNICODE.search(content) else set()
    if path and any(map(str.isspace, content.rpartition("\\_")[0])):
        return None  # After a space, \_ may be a folder or Markdown's escape for an underscore.
    literal, escaping = {escape.start() for escape in invalid}, False
    if any(re.match(r"\\u[0-9a-fA-F]{0,2}[0-9]", content[at : at + 5]) for at in literal):
        return None
    for escape in escapes:
        at = escape.start()
        if escape["double"] and (at == 0 if path else not content[at + 2 : at + 3].isalpha()):
            literal.add(at)  # The start of \\server\share, or LaTeX's line break.
        elif escape["valid"] and len(escape["valid"]) == 1:
            if (at >= path.start() and _FOLDER.match(content, at)) if path else _COMMAND.match(content, at):
                literal.add(at)
            else:
                escaping = True
    has_literal_escape = any(escape["valid"] and escape.start() in literal for escape in escapes)
    return None if escaping and has_literal_escape else literal


def read_bare(
    text: str, start: int, container: str, edits: list[Edit], *, thousands: bool
) -> tuple[int, Problem | None]:
    """Returns the value's end, and a problem if it is a placeholder, NaN or a calculation."""
    if thousands and container == "}" and (grouped := _GROUPED.match(text, start)):
        edits.append((*grouped.span(), grouped[0].replace(",", ""), _THOUSANDS))
        return grouped.end(), None
    found = (_BEFORE_MEMBER if container == "}" else _BEFORE_ITEM).match(text, start) or _WORDS.match(
        text, start
    )
    if not found:
        raise broken(f"a value was expected at {shorten(text[start : start + 12])!r}", start)
    word = found[0].rstrip()
    end = start + len(word)
    if spelled := _json_spelling(word):
        if word.endswith(".") and _STOPS.match(text, end):
            raise UnreadableError(cut_off("inside a number", start), end)
        if container == "}" and word[-1].isdigit() and _STRAY_QUOTE.match(text, end):
            edits.append((start, end + 1, spelled, _QUOTE_AFTER_NUMBER))
            return end + 1, None
        if spelled != word:
            edits.append((start, end, spelled, _UNDEFINED if word == "undefined" else _RESPELT_LITERAL))
        return end, None
    if problem := _no_value(word, start, end):
        return end, problem
    if container and _STOPS.match(text, end):
        raise UnreadableError(cut_off("inside a value", start), end)
    if _CODE.search(word) or _SEVERAL_NUMBERS.fullmatch(word):
        raise broken(f"{shorten(word)!r} is not a value", start)
    if _RUNS_ON.match(text, end if container == "}" else found.end()) or (
        " " in word and text.startswith(" #", end)
    ):
        raise broken(f"it is not clear where {shorten(word)!r} ends", start)
    edits.append((start, end, quoted(word), UNQUOTED))
    return end, None


def quoted(word: str) -> str:
    if in_other_quotes := _IN_OTHER_QUOTES.fullmatch(word):
        word = in_other_quotes[1] or in_other_quotes[2]
    return json.dumps(word.replace("\\_", "_"), ensure_ascii=False)


def _json_spelling(word: str) -> str | None:
    if word in LITERALS or _NUMBER.fullmatch(word):
        return LITERALS.get(word, word)
    if not (number := _SCRIPT_NUMBER.fullmatch(word)):
        return None
    sign, hexadecimal, whole, fraction, exponent = number.groups()
    if sign == "+" and len(word) > 8 and word[1:].isdigit():
        return None  # More likely a telephone number, which must keep its plus sign.
    digits = str(int(hexadecimal, 16)) if hexadecimal else (whole or "0").replace("_", "")
    return (
        ("-" if sign in ("-", "−") else "") + digits + (f".{fraction}" if fraction else "") + (exponent or "")
    )


def _no_value(word: str, start: int, end: int) -> Problem | None:
    cause: Cause
    if _PLACEHOLDER.fullmatch(word):
        return placeholder(word, start, end)
    if _NOT_FINITE.fullmatch(word):
        cause, message = "type", f"{word} is not a number that JSON can hold."
    elif _ARITHMETIC.fullmatch(word):
        cause, message = "type", f"{shorten(word)} is a calculation, not a number."
    else:
        return None
    return Problem(cause=cause, message=message, remedy="Write one finite number.", span=(start, end))


def placeholder(word: str, start: int, end: int) -> Problem:
    return Problem(
        cause="no_answer",
        message=f"{shorten(word)!r} is a placeholder, not a value.",
        remedy="Write out every value in full.",
        span=(start, end),
    )
