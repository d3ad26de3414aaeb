"""Rewrite a CEL expression so that it is limited in time, mixes numbers, and reads large data once.

The engine has no cost limit, refuses `1 + 1.5`, and copies every value that it is given or selects.
A check that reads `root` at each of n items would copy the whole value n times. So:

- Each loop body first calls `_running()`, which is false once the budget is spent.
- `map` and `filter` build their list in Python. The engine would copy it for every item.
- `exists` and `all` may pass over their items twice, the first time skipping those that raise an error.
  In CEL one item can decide the result whatever the others do, but the engine stops at the first error.
- Arithmetic and the parts of a timestamp are worked out in Python. See `cel_functions.py`.
- With `doubles`, whole numbers become doubles, and are turned back for `%` and for an index.
- A part that reads a single variable, such as `sum(root.lines.map(l, l.price))`, is *shared*: it becomes
  a call to Python, which evaluates it once for each value of that variable.
- A search of a shared part (`x in C`, `C[x]`, `C.exists(c, c.id == x)`) becomes a look-up in an index.

The functions whose names start with `_` are in `expressions.py`, and in `Shared` below.
"""

from collections.abc import Hashable
from functools import cached_property

from workbench.core.values import Json, node_at
from workbench.pipeline.cel_functions import ARITHMETIC, TIME_PARTS, equality_key, whole
from workbench.pipeline.cel_syntax import CelNode, field_path, free_names, join

# A function that raises makes the engine log a warning. So ours return a map, without this key if they fail.
RESULT = "_result"

_SHARED_CALLS = ("size", "has", "sum", "min", "max", "unique")
_INTEGER_CALLS = ("int", "round", "sum", "size")
# For each loop, the comparison that singles out the only items that can affect its result.
_NARROWING = {"exists": "==", "exists_one": "==", "existsOne": "==", "filter": "==", "all": "!="}


class Rewritten:
    def __init__(self, tree: CelNode, *, doubles: bool, repeated: bool) -> None:
        """`repeated` says that the expression may run many times, so that sharing pays outside loops too."""
        self._doubles, self._lists = doubles, 0
        self.names: set[str] = set()  # The variables that the engine must be given.
        self.shared: list[CelNode] = []  # The calls to Python refer to these by position.
        self.source = self._write(tree, frozenset(), repeated)

    def _write(self, node: CelNode, loop_names: frozenset[str], repeated: bool) -> str:
        def write(part: CelNode) -> str:
            return self._write(part, loop_names, repeated)

        def is_shareable(part: CelNode) -> bool:
            return repeated and len(names := free_names(part)) == 1 and names.isdisjoint(loop_names)

        worth_sharing = node.kind in ("field", "index") or node.is_loop or node.text in _SHARED_CALLS
        # Outside a loop, `self` is another value each time, so there is nothing to share.
        varies = not loop_names and free_names(node) == {"self"}
        if node.parts and worth_sharing and not varies and is_shareable(node):
            return self._call("_shared", node)
        match node:
            case CelNode("binary", "in", (item, collection)) if is_shareable(collection):
                return self._call("_contains", collection, write(item))
            case CelNode("index", _, (collection, key)) if is_shareable(collection) and free_names(key):
                return self._call("_item", collection, write(key))
            case CelNode("method", loop, (collection, variable, *body)) if node.is_loop:
                if is_shareable(collection) and (sought := _sought(loop, variable.text, body[0])):
                    size = write(
                        CelNode("call", "size", (collection,))
                    )  # With no items, nothing may be read.
                    found = self._call("_matching", collection, repr(list(sought[0])), write(sought[1]))
                    items = f"({size} == 0 ? [] : {found})"
                else:
                    items = write(collection)
                inner = [self._write(part, loop_names | {variable.text}, True) for part in body]
                return self._loop(loop, items, variable.text, inner)
            case CelNode("call", "has", (CelNode("field", name, (owner,)),)):
                return f"has({write(owner)}.{name})"  # The argument must stay a field.
            case CelNode("name", name) if name not in loop_names:
                self.names.add(name)
        return self._join(node, [write(part) for part in node.parts])

    def _loop(self, loop: str, items: str, variable: str, body: list[str]) -> str:
        if loop == "exists":
            return _exists(items, variable, body[0])
        if loop == "all":
            return f"(!{_exists(items, variable, f'!({body[0]})')})"
        if loop not in ("map", "filter"):
            return f"{items}.{loop}({variable}, _running() ? ({body[0]}) : false)"
        *tests, result = [*body, variable] if loop == "filter" else body
        self._lists += 1
        step = f"_append({self._lists}, {result})"
        step = f"({tests[0]}) ? {step} : true" if tests else step
        return f"_built(_start({self._lists}), {items}.all({variable}, _running() ? ({step}) : false))"

    def _call(self, function: str, shared: CelNode, *arguments: str) -> str:
        if shared not in self.shared:
            self.shared.append(shared)
        return f"{function}({', '.join([str(self.shared.index(shared)), *arguments])}).{RESULT}"

    def _join(self, node: CelNode, parts: list[str]) -> str:
        text = node.text
        if node.kind == "binary" and text in ARITHMETIC:
            return f"_calculate('{text}', {parts[0]}, {parts[1]}).{RESULT}"
        if node.kind in ("call", "method"):
            call = _function_call(node, parts)
            gives_integer = text in _INTEGER_CALLS or text in TIME_PARTS
            return f"double({call})" if self._doubles and gives_integer else call
        return _in_doubles(node, parts) if self._doubles else join(node, parts)


def _function_call(node: CelNode, parts: list[str]) -> str:
    if node.text in TIME_PARTS:
        return f"_time_part('{node.text}', {', '.join(parts)}).{RESULT}"
    if node.text == "size":  # The engine's own counts a string's bytes.
        return f"_size({', '.join(parts)})"
    if node.text == "matches" and len(parts) == 2:  # The engine has it only as a method.
        return f"({parts[0]}).matches({parts[1]})"
    return join(node, parts)


def _in_doubles(node: CelNode, parts: list[str]) -> str:
    match node.kind:
        case "literal" if node.text.isdigit() and len(node.text) < 16:
            return f"{node.text}.0"
        case "index":
            return f"{parts[0]}[_whole({parts[1]})]"
        case "binary" if node.text == "%":
            return f"double(_whole({parts[0]}) % _whole({parts[1]}))"
        case "map":
            parts[::2] = [f"_whole({key})" for key in parts[::2]]
    return join(node, parts)


def _exists(items: str, variable: str, test: str) -> str:
    """`||` ignores an error on its left if its right is true, which is how `_skip` passes over an item."""
    item_passes = f"(({test}) || _skip(_skipping)) && _not_skipped()"
    return f"_passes().exists(_skipping, {items}.exists({variable}, _running() ? ({item_passes}) : true))"


def _sought(loop: str, variable: str, test: CelNode) -> tuple[tuple[str, ...], CelNode] | None:
    """For a loop whose test starts with `variable.a.b == X`: the fields `("a", "b")`, and X."""
    comparison = _NARROWING.get(loop)
    while test.kind == "brackets" or test[:2] == ("binary", "&&" if comparison == "==" else "||"):
        test = test.parts[0]
    if test[:2] != ("binary", comparison):
        return None
    for own, other in (test.parts, test.parts[::-1]):
        if (path := field_path(own)) and path[0] == variable and variable not in free_names(other):
            return path[1:], other
    return None


class Shared:
    """The result of a shared part. Each method stands in for a CEL operation, and raises as it would."""

    def __init__(self, value: Json) -> None:
        self._value = value
        self._groups: dict[tuple[str, ...], dict[Hashable, list[Json]] | None] = {}

    def whole(self) -> Json:
        return self._value

    def contains(self, item: Json) -> bool:
        return equality_key(item) in self._members

    @cached_property
    def _members(self) -> frozenset[Hashable]:
        if not isinstance(self._value, dict | list):
            raise TypeError("`in` needs a list or a map")
        return frozenset(map(equality_key, self._value))

    def item(self, key: Json) -> Json:
        key = whole(key)
        if isinstance(self._value, dict):
            return self._value[key]
        if not isinstance(self._value, list) or type(key) is not int:
            raise TypeError("an index needs a list and an integer")
        if not 0 <= key < len(self._value):
            raise IndexError(f"index out of bounds: {key}")
        return self._value[key]

    def matching(self, fields: list[str], sought: Json) -> Json:
        """The items whose field equals `sought`. All of them if one lacks the field, for CEL to report."""
        path = tuple(fields)
        if path not in self._groups:
            self._groups[path] = self._grouped(path)
        groups = self._groups[path]
        return self._value if groups is None else groups.get(equality_key(sought), [])

    def _grouped(self, path: tuple[str, ...]) -> dict[Hashable, list[Json]] | None:
        groups: dict[Hashable, list[Json]] = {}
        try:
            for item in self._value:
                groups.setdefault(equality_key(node_at(item, path)), []).append(item)
        except (LookupError, TypeError):
            return None
        return None if isinstance(self._value, str) else groups
