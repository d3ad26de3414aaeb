"""A call in Python's syntax with keyword arguments: `[water(zone="lawn", minutes=5)]`.

The call is parsed with `ast` and never evaluated. Every argument must be a literal.
"""

import ast
import keyword
import re

from workbench.core.values import shorten
from workbench.core.words import fold
from workbench.pipeline.notations.base import (
    NUMBER,
    Field,
    Found,
    ReplyText,
    failing,
    list_json,
    object_json,
    quote,
    unfinished,
    unreadable,
)
from workbench.pipeline.notations.gemma_call import GEMMA_STRING
from workbench.pipeline.parsing import lexicon as lex
from workbench.pipeline.parsing.scalars import literal_backslashes

_NAME = r"[A-Za-z_][\w.-]{0,100}+"
START = re.compile(
    rf"(?:(?P<list>\[)\s*+(?:{_NAME}\(\),\s*+)?|(?<![\w.-])(?:print\()?){_NAME}\(\s*+[^\W\d]\w{{0,100}}+\s*+=(?!=)"
    rf"|(?<=call:){_NAME}\(\s*+\w{{1,100}}+:"  # Gemma keeps its colons when it slips into parentheses.
)

_STRING = "|".join(
    [rf"{mark}{{3}}(?:[^{mark}\\]++|\\.|{mark}(?!{mark}{{2}}))*+{mark}{{3}}" for mark in "\"'"]
    + [rf"(?!{mark}{{3}}){mark}(?:[^{mark}\\]++|\\.)*+{mark}" for mark in "\"'"]
)
_TOKEN = re.compile(
    rf"""(?P<gemma>{GEMMA_STRING})|(?P<raw>\b[rR])?(?P<string>{_STRING})|(?P<unclosed>["'])"""
    rf"|(?P<closer>[)\]}}])|(?P<comment>\#[^\n]*+)|(?P<function>{_NAME})(?=\()|(?P<keyword>\w++)(?=\s*+=)|[\w.]++|\s++|.",
    re.DOTALL,
)
_JOINED_STRINGS = re.compile(rf"""(?>{_STRING})\s*+["']""")
_ESCAPE = re.compile(r"""\\(?:(["'\\\nbfnrt]|x[0-9a-fA-F]{2}|u[0-9a-fA-F]{4}|U[0-9a-fA-F]{8})|)""")
# A call is an answer only if it stands by itself. In the middle of a sentence it is only mentioned.
_STANDS_AFTER = re.compile(r"(?:\A|[>\]:.!=]|```\w*+)[ \t`*]*+\Z")
_STANDS_BEFORE = re.compile(rf"\]?[ \t\r`*.;,]*+(?:\n|{lex.END}|<|\#|{_NAME}\()")
_ZERO_PADDED = re.compile(r"0++[1-9][0-9]*+")
_TURN_ENDS = re.compile(rf"\s*+(?:\Z|```|{lex.END_TOKEN})")
_AROUND_A_CALL = {"[": "]", "print": ")"}
_LITERALS = {"true": "true", "false": "false", "null": "null"}
_RESERVED = "_reserved_"  # Put before an argument such as `from`, which Python does not allow as a name.


def read(source: ReplyText, opening: re.Match[str]) -> Found | None:
    text, start = source.text, opening.start()
    stands = bool(_STANDS_AFTER.search(source.line_before(start)))
    code, keywords, end = _code(source, start)
    # Other source code is left alone, unless it is all that the reply holds.
    is_whole = not text[max(0, start - 20) : start].rpartition(">")[2].strip() and start < 100
    if not (any(map(source.declares, keywords)) or (stands and (opening["list"] or is_whole))):
        return None
    if end is None:
        return unfinished(start, source, "inside a call") if stands else None
    is_followed_by_sentence = opening["list"] and text[end : end + 2].istitle()
    if not (stands and (_STANDS_BEFORE.match(text, end) or is_followed_by_sentence)):
        return failing(start, end, unreadable("it is only mentioned in a sentence", cause="no_answer"))
    return Found(start, end, lambda: _CallSource(code, source).to_json(), closed=text[end - 1] == code[-1])


def _code(source: ReplyText, start: int) -> tuple[str, list[str], int | None]:
    """The call as one line that `ast` accepts, its keywords, and its end (None if it is never closed)."""
    pieces: list[str] = []
    keywords: list[str] = []
    depth = 0
    for token in _TOKEN.finditer(source.text, start):
        source.budget.spend(3 + len(token[0]) // 200)
        piece, kind = token[0], token.lastgroup
        if kind == "unclosed":
            # The rest of the reply was searched for the string's end.
            source.budget.spend((len(source.text) - token.start()) // 50)
            break
        if kind == "gemma":
            piece = repr(token["content"])
        elif kind == "string":
            piece = _one_line(token["string"], is_raw=bool(token["raw"]))
        elif kind == "function":
            piece = "dict" if piece.rpartition(".")[2][:1].isupper() else piece.replace("-", "_")
        elif kind == "keyword":
            keywords.append(piece)
            piece = _RESERVED + piece if keyword.iskeyword(piece) else piece
            if next(earlier for earlier in reversed(pieces) if earlier != " ") not in ("(", ","):
                piece = f", {piece}"
        elif _ZERO_PADDED.fullmatch(piece) and pieces[-1] not in "+-":
            piece = repr(piece)  # Python refuses it. As text, it gets its type from the schema.
        elif (piece == ")" and depth == 1 and pieces[0] == "[") or piece == "," == pieces[-1]:
            continue  # One too many.
        elif piece == ":" and depth == 1 and source.text.endswith("call:", 0, start):
            keywords.append(pieces[-1])
            piece = "="
        elif piece == "]" and depth == 2 and pieces[0] == "[":
            piece, depth = ")]", 1  # One too few.
        elif kind == "comment" or piece.isspace():
            piece = " "
        elif piece[0].isdigit() and piece.endswith(tuple(keyword.kwlist)):
            piece = f"_{piece}"  # Python warns about `1if`. As a name, it is simply not a literal.
        pieces.append(piece)
        depth += lex.nesting(token[0])
        if kind == "closer" and not depth:
            return "".join(pieces), keywords, token.end()
        is_only_outer_open = piece == ")" and depth == 1 and pieces[0] in _AROUND_A_CALL
        if is_only_outer_open and _TURN_ENDS.match(source.text, token.end()):
            return "".join(pieces) + _AROUND_A_CALL[pieces[0]], keywords, token.end()
    return "", keywords, None


def _one_line(string: str, *, is_raw: bool) -> str:
    """A string literal without raw line breaks or invalid escapes, at which Python would fail or warn."""
    width = 3 if len(string) >= 6 and string[:3] == string[0] * 3 else 1
    content = string[width:-width]
    if is_raw:
        return repr(content)
    literal = literal_backslashes(content) if "\\" in content else set()
    if literal is None:
        return "unclear_backslashes"

    def valid(escape: re.Match[str]) -> str:
        if not escape[1] or escape.start() in literal:
            return escape[0].replace("\\", "\\\\")
        return "" if escape[1] == "\n" else escape[0]

    content = _ESCAPE.sub(valid, content).replace("\n", "\\n").replace("\r", "\\r")
    return string[:width] + content + string[-width:]


class _CallSource:
    def __init__(self, code: str, source: ReplyText) -> None:
        self.code, self.source = code.encode(errors="replace"), source  # `ast` counts columns in bytes.
        self.is_text = self.code.decode() == code

    def to_json(self) -> str:
        try:
            node = ast.parse(self.code, mode="eval").body
        except (SyntaxError, ValueError, MemoryError) as error:
            raise unreadable(f"it is not valid Python ({getattr(error, 'msg', 'too complex')})") from None
        if not self.is_text:
            raise unreadable("it holds half of a character")
        if isinstance(node, ast.Call) and len(node.args) == 1 and self._written(node.func) == "print":
            node = node.args[0]
        calls = node.elts if isinstance(node, ast.List) else [node]
        values = [self._arguments(call, self.source.root) for call in calls]
        if self.source.outline.takes_list and all(map(self._is_constructor, calls)) and calls[0] is not node:
            return list_json([self._arguments(call, self.source.root.item) for call in calls])
        names = {self._written(getattr(call, "func", call)) for call in calls}
        if len(names) > 1 or len(set(values)) > 1:
            raise unreadable("it holds different calls, and choosing one would be a guess", cause="ambiguous")
        return values[0]

    def _written(self, node: ast.expr) -> str:
        return self.code[node.col_offset : node.end_col_offset].decode()

    def _is_constructor(self, node: ast.expr) -> bool:
        return isinstance(node, ast.Call) and self._written(node.func) == "dict"

    def _arguments(self, call: ast.expr, field: Field) -> str:
        if not isinstance(call, ast.Call) or call.args or not all(item.arg for item in call.keywords):
            raise unreadable("every argument needs a name")
        named = [(str(item.arg).removeprefix(_RESERVED), item.value) for item in call.keywords]
        return object_json([(name, self._value(value, field.child(name))) for name, value in named])

    def _value(self, node: ast.expr, field: Field) -> str:
        if isinstance(node, ast.List | ast.Tuple):
            if any(_JOINED_STRINGS.match(self._written(item)) for item in node.elts):
                raise unreadable("two strings in a list have no comma between them", cause="ambiguous")
            return list_json([self._value(item, field.item) for item in node.elts])
        if isinstance(node, ast.Dict):
            keys = [self._key(key, field) for key in node.keys]
            return object_json(
                [
                    (key, self._value(value, field.child(key)))
                    for key, value in zip(keys, node.values, strict=True)
                ]
            )
        if self._is_constructor(node):
            return self._arguments(node, field)
        if isinstance(node, ast.Constant) and isinstance(node.value, str | bool | None):
            return _whole_characters(quote(node.value))
        written = self._written(node)
        if NUMBER.fullmatch(written) or written in _LITERALS:
            return written
        number = node.operand if isinstance(node, ast.UnaryOp) and written[0] in "+-" else node
        is_number = isinstance(number, ast.Constant) and type(number.value) in (int, float)
        if is_number and "string" not in field.types and len(written) < 100:
            return repr(ast.literal_eval(node))  # Such as 1_000 or .5.
        raise unreadable(f"{shorten(written)} is not a literal value, and code is never run")

    def _key(self, node: ast.expr | None, field: Field) -> str:
        if isinstance(node, ast.Constant) and type(node.value) in (str, int):
            return _whole_characters(node.value) if isinstance(node.value, str) else self._written(node)
        if isinstance(node, ast.Name) and fold(node.id) in field.keys:
            return node.id
        raise unreadable("a key is not a string")


def _whole_characters(text: str) -> str:
    """Join the two halves of an emoji that was written with JSON's escapes."""
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "surrogatepass")
