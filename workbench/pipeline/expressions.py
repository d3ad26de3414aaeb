"""Evaluate CEL (Common Expression Language) on JSON data, for checks and `compute` rules.

The CEL engine checks the syntax, reads literals and runs CEL's conversions and text functions. The tree is
walked here, because the engine has no cost limit, refuses `1 + 1.5`, and copies every value that it is given
or selects: a check that reads `root` at each of n items would copy the whole value n times.
"""

import math
import re
import sys
from collections.abc import Hashable, Iterable, Iterator, Mapping
from contextlib import suppress
from functools import lru_cache
from importlib.machinery import PathFinder
from importlib.util import find_spec, module_from_spec
from threading import Lock
from time import thread_time
from typing import Annotated, Any, TypeAlias

from workbench.core.config_model import checked_by
from workbench.core.grounding import InputRow
from workbench.core.values import Json, Location, node_at, printable, shorten
from workbench.errors import RecipeError
from workbench.pipeline.cel_functions import FUNCTIONS, OPERATORS, equality_key
from workbench.pipeline.cel_syntax import CelNode, field_path, free_names, nodes, parse

MAX_EXPRESSION = 1000
MAX_SECONDS = 1.0
# Added for each node visited, so that a long list is not rejected for its length.
SECONDS_PER_NODE = 0.000_25
# Each `map(s, s + s)` doubles a value, so a chain of them must be limited before it runs.
MAX_LOOP_USES = 12
MAX_NAMES = 60
_MAX_BUILT = 8_000_000  # Characters. A few passes over the largest reply.
_MIN_INDEXED = 10  # A shorter list is searched faster than it is indexed.

NO_INPUT = "it reads the input, and this reply came without one"
_ERRORS = (ArithmeticError, LookupError, RuntimeError, TypeError, ValueError)
_LOADING = Lock()

_ENGINE_FUNCTIONS = (
    *("contains", "startsWith", "endsWith", "matches"),
    *("int", "uint", "double", "string", "type", "dyn", "bytes", "timestamp", "duration"),
)
# The engine's `type(x)` gives one of these as text.
_TYPE_NAMES = frozenset(
    {"int", "uint", "double", "bool", "string", "bytes", "list", "map", "null_type", "type"}
)

Variables: TypeAlias = Mapping[str, Json]
_Groups: TypeAlias = dict[Hashable, list[Json]]


class EvaluationError(Exception):
    """An expression has no result for this value. The message says why."""


class Meter:
    """The budget and the memory of one rule or check on one value, shared by all the nodes it visits."""

    def __init__(self, row: InputRow | None = None) -> None:
        self.row = row  # The run's input, where it is known.
        self._deadline = thread_time() + MAX_SECONDS
        self._built = 0
        # The keys of both hold a value's id. Each entry keeps that value, so that the id is not used again.
        self.results: dict[tuple[int, int], tuple[Json, Json]] = {}
        self._indexes: dict[tuple[int, tuple[str, ...]], tuple[Json, _Groups | None]] = {}

    def visit_node(self) -> None:
        self.check()
        self._deadline += SECONDS_PER_NODE

    def running(self) -> bool:
        return self._built < _MAX_BUILT and thread_time() < self._deadline

    def check(self) -> None:
        if not self.running():
            raise EvaluationError("it needs too much time or memory")

    def counted(self, value: Json) -> Json:
        self._built += len(repr(value))
        return value

    def narrowed(self, items: list[Json], fields: tuple[str, ...], sought: Json) -> list[Json]:
        """The items whose field may equal `sought`: all of them, if they are few or one lacks the field."""
        if len(items) < _MIN_INDEXED:
            return items
        if (key := (id(items), fields)) not in self._indexes:
            self._indexes[key] = items, _grouped(items, fields)
        groups = self._indexes[key][1]
        return items if groups is None else groups.get(equality_key(sought), [])


def _grouped(items: list[Json], fields: tuple[str, ...]) -> _Groups | None:
    groups: _Groups = {}
    try:
        for item in items:
            groups.setdefault(equality_key(node_at(item, fields)), []).append(item)
    except (LookupError, TypeError):
        return None
    return groups


class Expression:
    def __init__(self, source: str) -> None:
        if len(source) > MAX_EXPRESSION:
            raise RecipeError(f"An expression is over {MAX_EXPRESSION} characters long. Split it in two.")
        known = sorted({*FUNCTIONS, *_ENGINE_FUNCTIONS})
        called = [name for name in _compile(source).functions() if name[0].isalpha()]
        if unknown := [name for name in called if name not in known]:
            raise RecipeError(
                f"The expression {shorten(source)!r} calls {unknown[0]}(), which does not exist. Choose from "
                f"{', '.join(known)}."
            )
        try:
            self.tree = parse(source)
            _refuse_growth(source, self.tree)
            self._names = free_names(self.tree)
            self._shared = dict(_shared_calls(self.tree, frozenset({"self"})))
        except (SyntaxError, RecursionError):
            raise RecipeError(
                f"The expression {shorten(source)!r} is nested too deeply, or uses protobuf syntax. "
                "Simplify it."
            ) from None

    def evaluate(self, root: Json, location: Location, node: Json, scope: Json, meter: Meter) -> Json:
        """The result at one node. The fields of `scope` are variables, beside self, parent and root."""
        fields = scope if isinstance(scope, dict) else {}
        variables = {name: fields[name] for name in self._names if name in fields}
        variables |= {"self": node, "parent": holder(root, location), "root": root}
        # A field named `input` or `row` hides the run's input.
        if {"input", "row"}.intersection(self._names).difference(variables):
            if meter.row is None:
                raise EvaluationError(NO_INPUT)
            variables = {"input": meter.row.text, "row": meter.row.variables} | variables
        meter.visit_node()
        try:
            return _Walk(self._shared, meter).value(self.tree, variables)
        except KeyError as error:
            raise EvaluationError(f"there is no field {shorten(str(error))}") from None
        except TypeError:
            raise EvaluationError("a value has the wrong type for it") from None
        except _ERRORS as error:
            raise EvaluationError(shorten(" ".join(str(error).split()), 120)) from None


def _shared_calls(node: CelNode, varying: frozenset[str]) -> Iterator[tuple[int, str]]:
    """The id of each call that reads a single variable, such as `sum(root.prices)`, and that variable.

    Such a call is evaluated once for each value of the variable, however many items need it.
    """
    if node.kind in ("call", "method") and len(names := free_names(node)) == 1 and not names & varying:
        yield id(node), next(iter(names))
    for index, part in enumerate(node.parts):
        if node.is_loop and index > 0:
            yield from _shared_calls(part, varying - {"self"} | {node.parts[1].text})
        else:
            yield from _shared_calls(part, varying)


class _Walk:
    """One evaluation of a tree. An error in the data is raised as one of `_ERRORS`."""

    def __init__(self, shared: Mapping[int, str], meter: Meter) -> None:
        self._shared, self._meter = shared, meter

    def value(self, node: CelNode, variables: Variables) -> Any:
        kind, text, parts, _ = node
        match kind:
            case "name":
                return text if text in _TYPE_NAMES and text not in variables else variables[text]
            case "literal":
                return _literal(text)
            case "field":
                return _item(self.value(parts[0], variables), text)
            case "binary":
                return self._binary(text, parts, variables)
            case "call" | "method":
                return self._call_once(node, variables)
            case "if":
                return self.value(parts[1] if self._test(parts[0], variables) else parts[2], variables)
            case "unary" if text == "!":
                return not self._test(parts[0], variables)
        values = [self.value(part, variables) for part in parts]
        match kind:
            case "unary":
                return OPERATORS["-"](0, values[0])
            case "index":
                return _item(*values)
            case "brackets":
                return values[0]
            case "map":
                return dict(zip(values[::2], values[1::2], strict=True))
        return values

    def _test(self, node: CelNode, variables: Variables) -> bool:
        if not isinstance(result := self.value(node, variables), bool):
            raise TypeError("true or false is needed")
        return result

    def _finds(self, decisive: bool, tests: Iterable[tuple[CelNode, Variables]]) -> bool:
        """Whether any test gives `decisive`. In CEL, such a test outweighs the errors of the others."""
        first_error = None
        for test, variables in tests:
            try:
                if self._test(test, variables) is decisive:
                    return True
            except _ERRORS as error:
                first_error = first_error or error
        if first_error:
            raise first_error
        return False

    def _binary(self, sign: str, sides: tuple[CelNode, ...], variables: Variables) -> Any:
        if sign == "||":
            return self._finds(True, [(side, variables) for side in sides])
        if sign == "&&":
            return not self._finds(False, [(side, variables) for side in sides])
        left, right = self.value(sides[0], variables), self.value(sides[1], variables)
        if sign != "in":
            return OPERATORS[sign](left, right)
        if isinstance(right, dict):
            return not isinstance(left, dict | list) and left in right
        return equality_key(left) in map(equality_key, self._meter.narrowed(_items(right), (), left))

    def _call_once(self, node: CelNode, variables: Variables) -> Any:
        if (name := self._shared.get(id(node))) not in variables:
            return self._call(node, variables)
        given, results = variables[str(name)], self._meter.results
        if (key := (id(node), id(given))) not in results:
            results[key] = given, self._call(node, variables)
        return results[key][1]

    def _call(self, node: CelNode, variables: Variables) -> Any:
        if node.is_loop:
            return self._loop(node, variables)
        if node.text == "has":
            (field,) = node.parts
            if not isinstance(owner := self.value(field.parts[0], variables), dict):
                raise TypeError("has() needs an object")
            return field.text in owner
        arguments = [self.value(part, variables) for part in node.parts]
        if node.text in FUNCTIONS:
            return FUNCTIONS[node.text](*arguments)
        return _engine_call(node, arguments)

    def _loop(self, loop: CelNode, variables: Variables) -> Any:
        *tests, body = loop.parts[2:]
        scopes, name = self._scopes(loop, variables), loop.parts[1].text
        match loop.text:
            case "exists":
                return self._finds(True, ((body, scope) for scope in scopes))
            case "all":
                return not self._finds(False, ((body, scope) for scope in scopes))
            case "filter":
                return [self._meter.counted(scope[name]) for scope in scopes if self._test(body, scope)]
            case "map":
                kept = (scope for scope in scopes if all(self._test(test, scope) for test in tests))
                return [self._meter.counted(self.value(body, scope)) for scope in kept]
        return [self._test(body, scope) for scope in scopes].count(True) == 1

    def _scopes(self, loop: CelNode, variables: Variables) -> Iterator[Variables]:
        """The variables for each item that can affect the loop's result."""
        items = _items(self.value(loop.parts[0], variables))
        if len(items) >= _MIN_INDEXED and (search := _search(loop)):
            fields, sought = search
            with suppress(*_ERRORS):  # The loop meets the same error, unless another test outweighs it.
                items = self._meter.narrowed(items, fields, self.value(sought, variables))
        for item in items:
            self._meter.check()
            yield {**variables, loop.parts[1].text: item}


def _search(loop: CelNode) -> tuple[tuple[str, ...], CelNode] | None:
    """For a loop in which only the items with `item.a.b == X` count: the fields `("a", "b")`, and X."""
    if loop.text == "map":
        return None
    _, variable, test = loop.parts
    comparison, joined_by = ("!=", "||") if loop.text == "all" else ("==", "&&")
    while test.kind == "brackets" or test[:2] == ("binary", joined_by):
        test = test.parts[0]
    if test[:2] != ("binary", comparison):
        return None
    for own, other in (test.parts, test.parts[::-1]):
        if (path := field_path(own)) and path[0] == variable.text and variable.text not in free_names(other):
            return path[1:], other
    return None


def _items(collection: Json) -> list[Json]:
    """What a loop goes over: a list's items, or an object's keys."""
    if not isinstance(collection, dict | list):
        raise TypeError("a list or an object is needed")
    return collection if isinstance(collection, list) else list(collection)


def _item(collection: Json, key: Json) -> Json:
    if isinstance(collection, dict):
        return collection[key]
    if not isinstance(collection, list) or type(key) not in (int, float) or key != int(key):
        raise TypeError("an index needs a list and a whole number")
    if not 0 <= key < len(collection):
        raise IndexError(f"index out of bounds: {key}")
    return collection[int(key)]


@lru_cache(maxsize=1024)
def _literal(text: str) -> Any:
    return int(text) if text.isdigit() else _compile(text).execute(_engine().Context())


def _engine_call(call: CelNode, arguments: list[Any]) -> Any:
    if any(type(each) is int and not -(2**63) <= each < 2**63 for each in arguments):
        raise OverflowError(f"{call.text}() takes no integer beyond 64 bits")  # The engine would round it.
    given = {f"a{n}": printable(each) if isinstance(each, str) else each for n, each in enumerate(arguments)}
    is_method = call.kind == "method" or call.text == "matches"  # The engine has that only as a method.
    names = list(given)
    source = f"a0.{call.text}({', '.join(names[1:])})" if is_method else f"{call.text}({', '.join(names)})"
    try:
        return _compile(source).execute(_engine().Context(given))
    except RuntimeError as error:
        if str(error).startswith("Undefined"):  # It has no function of this name for these types.
            raise TypeError(call.text) from None
        raise


@lru_cache(maxsize=1024)
def read_expression(source: str) -> Expression:
    return Expression(source)


Cel: TypeAlias = Annotated[str, checked_by(read_expression)]


def holder(root: Json, location: Location) -> Json:
    """The nearest object that contains the location, or None."""
    while location and isinstance(location[-1], int):
        location = location[:-1]
    return node_at(root, location[:-1]) if location else None


def as_json(result: Json) -> Json:
    """A result as JSON data, with whole numbers as integers."""
    if isinstance(result, float) and math.isfinite(result):
        return int(result) if result.is_integer() and abs(result) < 2**53 else result
    if isinstance(result, list):
        return [as_json(item) for item in result]
    if isinstance(result, dict) and all(isinstance(key, str) for key in result):
        return {key: as_json(item) for key, item in result.items()}
    if result is None or isinstance(result, int | str):
        return result
    raise EvaluationError("its result is not JSON")


def _refuse_growth(source: str, tree: CelNode) -> None:
    declared = [node.parts[1].text for node in nodes(tree) if node.is_loop]
    used = [node.text for node in nodes(tree) if node.kind == "name"]
    if len(used) > MAX_NAMES or sum(1 for name in used if name in declared) - len(declared) > MAX_LOOP_USES:
        raise RecipeError(
            f"The expression {shorten(source)!r} is too large: it may use names {MAX_NAMES} times, and loop "
            f"variables {MAX_LOOP_USES} times. Split it, or give it a path that selects each item."
        )


@lru_cache(maxsize=256)
def _compile(source: str) -> Any:
    try:
        return _engine().compile(source)
    except ValueError as error:
        found = re.search(r"<input>:\d+:(\d+): (.*?)(?: expecting .*)?$", str(error), re.MULTILINE)
        detail = f" at column {found[1]}: {shorten(found[2], 100)}" if found else ""
        raise RecipeError(
            f"The expression {shorten(source)!r} is not valid CEL{detail}. "
            "CEL writes ==, !=, &&, || and !, as in `total == a + b && a > 0`."
        ) from None


def _engine() -> Any:
    """Load only the native module. `import cel` also loads its command line, which takes almost a second."""
    with _LOADING:  # The module panics if two threads initialise it.
        if "cel.cel" not in sys.modules:
            package = find_spec("cel")
            folders = package and package.submodule_search_locations  # None for a user's own cel.py.
            spec = PathFinder.find_spec("cel.cel", folders) if folders else None
            if not spec or not spec.loader:
                raise ModuleNotFoundError("Checks need the package common-expression-language. Install it.")
            module = module_from_spec(spec)
            spec.loader.exec_module(module)
            sys.modules["cel.cel"] = module
    return sys.modules["cel.cel"]
