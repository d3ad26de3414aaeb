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
_LEVELS = (("||",), ("&&",), ("==", "!=", "<", "<=", ">", ">=", "in"), ("+", "-"), ("*", "/", "%"))
_PRECEDENCE = {operator: level for level, operators in enumerate(_LEVELS) for operator in operators}

NodeKind: TypeAlias = Literal[
    "literal", "name", "field", "index", "call", "method", "unary", "binary", "if", "brackets", "list", "map"
]


class CelNode(NamedTuple):
    kind: NodeKind
    text: str  # The literal, the name of a variable, field or function, or the operator.
    parts: tuple["CelNode", ...] = ()  # For a field, index or method, the first is what it applies to.

    @property
    def is_loop(self) -> bool:
        """Its parts are then the collection, the loop variable, and the body."""
        return self.kind == "method" and self.text in LOOPS and len(self.parts) > 2


def parse(source: str) -> CelNode:
    """Raises `SyntaxError` for the parts of CEL that JSON data has no use for, such as protobuf messages."""
    tokens = [match[0] for match in _TOKEN.finditer(source)]
    parser = _Parser([token for token in tokens if not token.isspace() and not token.startswith("//")])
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


def written(tree: CelNode) -> str:
    """The expression as CEL text."""
    return join(tree, [written(part) for part in tree.parts])


def join(node: CelNode, parts: list[str]) -> str:
    """The CEL text of a node, given that of its parts."""
    match node.kind:
        case "literal" | "name":
            return node.text
        case "field":
            return f"{parts[0]}.{node.text}"
        case "index":
            return f"{parts[0]}[{parts[1]}]"
        case "call":
            return f"{node.text}({', '.join(parts)})"
        case "method":
            return f"{parts[0]}.{node.text}({', '.join(parts[1:])})"
        case "unary":
            return f"{node.text}{parts[0]}"
        case "binary":
            return f"{parts[0]} {node.text} {parts[1]}"
        case "if":
            return f"{parts[0]} ? {parts[1]} : {parts[2]}"
        case "brackets":
            return f"({parts[0]})"
        case "list":
            return f"[{', '.join(parts)}]"
        case "map":
            pairs = zip(parts[::2], parts[1::2], strict=True)
            return "{" + ", ".join(f"{key}: {value}" for key, value in pairs) + "}"


def field_path(tree: CelNode) -> tuple[str, ...] | None:
    """`("a", "b", "c")` for `a.b.c`; None for any other kind of expression."""
    if tree.kind == "name":
        return (tree.text,)
    start = field_path(tree.parts[0]) if tree.kind == "field" else None
    return start and (*start, tree.text)


class _Parser:
    def __init__(self, tokens: list[str]) -> None:
        self._rest = ["", *reversed(tokens)]  # The next token is the last. "" marks the end.

    def _take(self, token: str) -> bool:
        found = self._rest[-1] == token
        if found:
            self._rest.pop()
        return found

    def expect(self, token: str) -> None:
        if not self._take(token):
            raise SyntaxError(self._rest[-1])

    def expression(self) -> CelNode:
        condition = self._binary(0)
        if not self._take("?"):
            return condition
        then = self.expression()
        self.expect(":")
        return CelNode("if", "", (condition, then, self.expression()))

    def _binary(self, lowest: int) -> CelNode:
        left = self._unary()
        while (level := _PRECEDENCE.get(self._rest[-1], -1)) >= lowest:
            left = CelNode("binary", self._rest.pop(), (left, self._binary(level + 1)))
        return left

    def _unary(self) -> CelNode:
        if self._rest[-1] in ("!", "-"):
            return CelNode("unary", self._rest.pop(), (self._unary(),))
        node = self._primary()
        while self._rest[-1] in (".", "["):
            if self._rest.pop() == "[":
                node = CelNode("index", "", (node, *self._until("]")))
                continue
            name = self._rest.pop()
            is_call = self._take("(")
            node = (
                CelNode("method", name, (node, *self._until(")")))
                if is_call
                else CelNode("field", name, (node,))
            )
        return node

    def _primary(self) -> CelNode:
        token = self._rest.pop()
        if token == "(":
            return CelNode("brackets", "", self._until(")"))
        if token == "[":
            return CelNode("list", "", self._until("]"))
        if token == "{":
            return CelNode("map", "", self._until("}"))  # Keys and values alternate.
        if not token.isidentifier() or token in ("true", "false", "null"):
            return CelNode("literal", token)
        return CelNode("call", token, self._until(")")) if self._take("(") else CelNode("name", token)

    def _until(self, closer: str) -> tuple[CelNode, ...]:
        parts = []
        while not self._take(closer):
            if not (self._take(",") or self._take(":")):
                parts.append(self.expression())
        return tuple(parts)
