"""Parse CEL into a tree. The engine has already checked the syntax, but does not expose its own tree."""

import re
from collections.abc import Iterator
from typing import Literal, NamedTuple, TypeAlias

LOOPS = frozenset({"all", "exists", "exists_one", "existsOne", "filter", "map"})

_TOKEN = re.compile(
    r"""//[^\n]*|\s+|(?i:b?r)(?:'''.*?'''|\"\"\".*?\"\"\"|'[^']*'|"[^"]*")"""
    r"""|(?i:b?)(?P<quote>'''|\"\"\"|'|")(?:\\.|.)*?(?P=quote)|\d*\.?\d+(?:[eE][-+]?\d+)?\w*|\w+"""
    r"""|[=!<>]=|&&|\|\||.""",
    re.DOTALL,
)
_IGNORED = re.compile(r"\s|//")
_LEVELS = (("||",), ("&&",), ("==", "!=", "<", "<=", ">", ">=", "in"), ("+", "-"), ("*", "/", "%"))
_PRECEDENCE = {operator: level for level, operators in enumerate(_LEVELS) for operator in operators}

NodeKind: TypeAlias = Literal[
    "literal", "name", "field", "index", "call", "method", "unary", "binary", "if", "brackets", "list", "map"
]
_BRACKETS: dict[str, tuple[NodeKind, str]] = {"(": ("brackets", ")"), "[": ("list", "]"), "{": ("map", "}")}


class CelNode(NamedTuple):
    kind: NodeKind
    text: str  # The literal, the name of a variable, field or function, or the operator.
    parts: tuple["CelNode", ...] = ()  # For a field, index or method, the first is what it applies to.
    source: str = ""  # The node as CEL text, as its author wrote it.

    @property
    def is_loop(self) -> bool:
        """Its parts are then the collection, the loop variable, and the body."""
        return self.kind == "method" and self.text in LOOPS and len(self.parts) > 2


def parse(source: str) -> CelNode:
    """Raises `SyntaxError` for the parts of CEL that JSON data has no use for, such as protobuf messages."""
    parser = _Parser(source)
    tree = parser.expression()
    parser.expect("")
    return tree


def nodes(tree: CelNode) -> Iterator[CelNode]:
    yield tree
    for part in tree.parts:
        yield from nodes(part)


def free_names(tree: CelNode) -> frozenset[str]:
    """The variables that it uses, except those that its own loops declare."""
    if tree.kind == "name":
        return frozenset({tree.text})
    if tree.is_loop:
        collection, variable, *body = tree.parts
        return free_names(collection) | (frozenset().union(*map(free_names, body)) - {variable.text})
    return frozenset().union(*map(free_names, tree.parts))


def field_path(tree: CelNode) -> tuple[str, ...] | None:
    """`("a", "b", "c")` for `a.b.c`; None for any other kind of expression."""
    if tree.kind == "name":
        return (tree.text,)
    start = field_path(tree.parts[0]) if tree.kind == "field" else None
    return start and (*start, tree.text)


class _Parser:
    def __init__(self, source: str) -> None:
        self._source = source
        self._tokens = [token for token in _TOKEN.finditer(source) if not _IGNORED.match(token[0])]
        self._position = 0

    def _peek(self) -> str:
        return self._tokens[self._position][0] if self._position < len(self._tokens) else ""

    def _pop(self) -> str:
        token = self._peek()
        self._position += 1
        return token

    def _take(self, token: str) -> bool:
        found = self._peek() == token
        if found:
            self._pop()
        return found

    def expect(self, token: str) -> None:
        if not self._take(token):
            raise SyntaxError(self._peek())

    def _node(self, first: int, kind: NodeKind, text: str, *parts: CelNode) -> CelNode:
        """A node of the tokens from the one at `first` to the last one taken."""
        if self._position > len(self._tokens):
            raise SyntaxError(text)
        start, end = self._tokens[first].start(), self._tokens[self._position - 1].end()
        return CelNode(kind, text, parts, self._source[start:end])

    def expression(self) -> CelNode:
        first, condition = self._position, self._binary(0)
        if not self._take("?"):
            return condition
        then = self.expression()
        self.expect(":")
        return self._node(first, "if", "", condition, then, self.expression())

    def _binary(self, lowest: int) -> CelNode:
        first, left = self._position, self._unary()
        while (level := _PRECEDENCE.get(self._peek(), -1)) >= lowest:
            left = self._node(first, "binary", self._pop(), left, self._binary(level + 1))
        return left

    def _unary(self) -> CelNode:
        first = self._position
        if self._peek() in ("!", "-"):
            return self._node(first, "unary", self._pop(), self._unary())
        node = self._primary()
        while self._peek() in (".", "["):
            if self._pop() == "[":
                node = self._node(first, "index", "", node, *self._until("]"))
            elif (name := self._pop()) and self._take("("):
                node = self._node(first, "method", name, node, *self._until(")"))
            else:
                node = self._node(first, "field", name, node)
        return node

    def _primary(self) -> CelNode:
        first, token = self._position, self._pop()
        if token in _BRACKETS:
            kind, closer = _BRACKETS[token]
            return self._node(first, kind, "", *self._until(closer))
        if not token.isidentifier() or token in ("true", "false", "null"):
            return self._node(first, "literal", token)
        if self._take("("):
            return self._node(first, "call", token, *self._until(")"))
        return self._node(first, "name", token)

    def _until(self, closer: str) -> list[CelNode]:
        """The parts up to the closing bracket. In a map, keys and values alternate."""
        parts = []
        while not self._take(closer):
            if not (self._take(",") or self._take(":")):
                parts.append(self.expression())
        return parts
