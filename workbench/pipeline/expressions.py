"""Evaluate CEL (Common Expression Language) on JSON data, for checks and `compute` rules.

The engine runs a rewritten form of each expression. `cel_rewrite.py` explains why.
"""

import math
import re
import sys
from collections.abc import Callable, Mapping
from functools import cached_property, lru_cache, partial
from importlib.machinery import PathFinder
from importlib.util import find_spec, module_from_spec
from threading import Lock
from time import thread_time
from typing import Annotated, Any, TypeAlias

from workbench.core.config_model import checked_by
from workbench.core.grounding import InputRow
from workbench.core.values import Json, Location, node_at, printable, shorten
from workbench.errors import RecipeError
from workbench.pipeline.cel_functions import ARITHMETIC, FUNCTIONS, TIME_PARTS, calculate, time_part, whole
from workbench.pipeline.cel_rewrite import RESULT, Rewritten, Shared
from workbench.pipeline.cel_syntax import CelNode, free_names, nodes, parse

MAX_EXPRESSION = 1000
MAX_SECONDS = 1.0
# Added for each node visited, so that a long list is not rejected for its length.
SECONDS_PER_NODE = 0.000_25
# Each `map(s, s + s)` doubles a value, so a chain of them must be limited before it runs.
MAX_LOOP_USES = 12
MAX_NAMES = 60
_MAX_BUILT = 8_000_000  # Characters. A few passes over the largest reply.

NO_INPUT = "it reads the input, and this reply came without one"
_HUGE = "integer beyond 64 bits"
_ENGINE_ERRORS = (ArithmeticError, LookupError, RuntimeError, TypeError, ValueError)
_LOADING = Lock()

_LOOK_UPS: dict[str, Callable[..., Json]] = {
    "_shared": Shared.whole,
    "_contains": Shared.contains,
    "_item": Shared.item,
    "_matching": Shared.matching,
}
_PLAIN: dict[str, Callable[..., Json]] = FUNCTIONS | {"_size": len, "_whole": whole}
_RUN_METHODS = {
    *("_running", "_start", "_append", "_built", "_passes", "_skip", "_not_skipped"),
    *("_calculate", "_time_part"),
}
_BUILT_IN = {
    *("size", "contains", "startsWith", "endsWith", "matches", "int", "uint", "double", "string", "type"),
    *("dyn", "bytes", "timestamp", "duration", *TIME_PARTS),
}


class EvaluationError(Exception):
    """An expression has no result for this value. The message says why."""


class Meter:
    """The time and memory budget of one rule or check on one value, shared by all the nodes it visits."""

    def __init__(self, row: InputRow | None = None) -> None:
        self.row = row  # The run's input, where it is known.
        self._deadline = thread_time() + MAX_SECONDS
        self._built = 0
        self.skips_errors = False  # Whether `exists` and `all` make their extra pass, which is slower.
        # The result of each shared part, by its program and the id of the value that it read.
        self.shared: dict[tuple[_Program, int], Shared | Exception] = {}

    def visit_node(self) -> None:
        if self.running():
            self._deadline += SECONDS_PER_NODE

    def running(self) -> bool:
        return self._built < _MAX_BUILT and thread_time() < self._deadline

    def count_memory(self, value: Json) -> None:
        self._built += len(repr(value))


class Expression:
    def __init__(self, source: str) -> None:
        if len(source) > MAX_EXPRESSION:
            raise RecipeError(f"An expression is over {MAX_EXPRESSION} characters long. Split it in two.")
        plain = _compile(source)
        called = [name for name in plain.functions() if name[0].isalpha()]
        if unknown := [name for name in called if name not in FUNCTIONS and name not in _BUILT_IN]:
            raise RecipeError(
                f"The expression {shorten(source)!r} calls {unknown[0]}(), which does not exist. Choose from "
                f"{', '.join(sorted({*FUNCTIONS, *_BUILT_IN}))}."
            )
        try:
            self.tree = parse(source)
            _refuse_growth(source, self.tree)
            self._names = free_names(self.tree)
            self._exact = _Program(self.tree, doubles=False, repeated=True)
            self._in_doubles = _Program(self.tree, doubles=True, repeated=True)
        except (SyntaxError, RecursionError):
            raise RecipeError(
                f"The expression {shorten(source)!r} is nested too deeply, or uses protobuf syntax. "
                "Simplify it."
            ) from None

    def evaluate(self, root: Json, location: Location, node: Json, scope: Json, meter: Meter) -> Json:
        """The result at one node. The fields of `scope` are variables, beside self, parent and root."""
        fields = scope if isinstance(scope, dict) else {}
        known = {"self": node, "parent": holder(root, location), "root": root}
        used = {name: fields[name] for name in self._names if name in fields}
        used |= {name: known[name] for name in self._names if name in known}
        # A field named `input` or `row` hides the run's input.
        if wanted := {"input", "row"}.intersection(self._names).difference(used):
            if meter.row is None:
                raise EvaluationError(NO_INPUT)
            used |= {name: meter.row.text if name == "input" else meter.row.variables for name in wanted}
        meter.visit_node()
        try:
            result = self._run(used, meter) if meter.running() else None
        except _ENGINE_ERRORS as error:
            if meter.running():
                raise EvaluationError(_explain(error)) from None
        if not meter.running():
            raise EvaluationError("it needs too much time or memory")
        return result

    def _run(self, variables: Mapping[str, Json], meter: Meter) -> Json:
        try:
            try:
                return self._exact.run(variables, meter)
            except TypeError:
                # JSON has one kind of number, but CEL refuses to add 1 to 1.5.
                return self._in_doubles.run(variables, meter)
        except _ENGINE_ERRORS:
            if meter.skips_errors or not any(node.is_loop for node in nodes(self.tree)):
                raise
        meter.skips_errors = True
        meter.shared.clear()  # It may hold the error.
        return self._run(variables, meter)


class _Program:
    """An expression, or a shared part of one, rewritten and compiled."""

    def __init__(self, tree: CelNode, *, doubles: bool, repeated: bool) -> None:
        self._tree, self._number = tree, float if doubles else int
        rewritten = Rewritten(tree, doubles=doubles, repeated=repeated)
        self._names, self._compiled = rewritten.names, _compile(rewritten.source)
        self._parts = [_Program(part, doubles=doubles, repeated=False) for part in rewritten.shared]
        self._called = frozenset(self._compiled.functions())

    def run(self, variables: Mapping[str, Json], meter: Meter) -> Json:
        run = _Execution(self._parts, variables, meter)
        functions = {name: function for name, function in _PLAIN.items() if name in self._called}
        functions |= {name: getattr(run, name[1:]) for name in self._called & _RUN_METHODS}
        functions |= {name: partial(run.look_up, _LOOK_UPS[name]) for name in self._called & _LOOK_UPS.keys()}
        given = {name: _for_cel(variables[name], self._number) for name in self._names if name in variables}
        try:
            return self._compiled.execute(_engine().Context(given, functions))
        except KeyError as error:
            # A type error may have been skipped in a loop, and running in doubles may yet mend it.
            is_the_cause = error.args == (RESULT,) or isinstance(run.error, TypeError)
            raise (run.error if run.error and is_the_cause else error) from None

    @cached_property
    def _variable(self) -> str:
        (name,) = free_names(self._tree)
        return name

    def run_once(self, variables: Mapping[str, Json], meter: Meter) -> Shared:
        key = self, id(variables[self._variable])
        if key not in meter.shared:
            try:
                meter.shared[key] = Shared(self.run(variables, meter))
            except _ENGINE_ERRORS as error:
                meter.shared[key] = error
        if isinstance(result := meter.shared[key], Exception):
            raise result.with_traceback(None)
        return result


class _Execution:
    """One run of a program. The program calls these methods by their names, with `_` in front."""

    def __init__(self, parts: list[_Program], variables: Mapping[str, Json], meter: Meter) -> None:
        self._parts, self._variables, self._meter = parts, variables, meter
        self._lists: dict[int, list[Json]] = {}  # What each `map` or `filter` has built so far.
        self._skipped = False
        self.error: Exception | None = None  # Why a method last returned no result.

    def running(self) -> bool:
        return self._meter.running()

    def start(self, number: int) -> int:
        self._lists[number] = []
        return number

    def append(self, number: int, item: Json) -> bool:
        self._lists[number].append(item)
        self._meter.count_memory(item)
        return True

    def built(self, number: int, _loop: bool) -> list[Json]:
        return self._lists.pop(number)

    def passes(self) -> list[bool]:
        """For each pass over a loop's items, whether it skips errors. The last one reports them."""
        return [True, False] if self._meter.skips_errors else [False]

    def skip(self, skipping: bool) -> bool:
        self._skipped = skipping
        return skipping

    def not_skipped(self) -> bool:
        skipped, self._skipped = self._skipped, False
        return not skipped

    def calculate(self, sign: str, left: Json, right: Json) -> dict[str, Json]:
        if isinstance(left, float) and isinstance(right, float):
            return {RESULT: calculate(sign, left, right)}
        operands = {"left": left, "right": right}
        return self._attempt(lambda: _operation(sign).execute(_engine().Context(operands)))

    def time_part(self, *arguments: Any) -> dict[str, Json]:
        return self._attempt(lambda: time_part(*arguments))

    def look_up(self, method: Callable[..., Json], position: int, *arguments: Json) -> dict[str, Json]:
        part = self._parts[position]
        return self._attempt(lambda: method(part.run_once(self._variables, self._meter), *arguments))

    def _attempt(self, function: Callable[[], Json]) -> dict[str, Json]:
        try:
            return {RESULT: function()}
        except _ENGINE_ERRORS as error:
            self.error = error
            return {}


@lru_cache(maxsize=len(ARITHMETIC))
def _operation(sign: str) -> Any:
    return _compile(f"left {sign} right")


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
    if isinstance(result, dict) and _HUGE in result:
        return int(result[_HUGE], 16)
    if isinstance(result, dict) and all(isinstance(key, str) for key in result):
        return {key: as_json(item) for key, item in result.items()}
    if result is None or isinstance(result, int | str):
        return result
    raise EvaluationError("its result is not JSON")


def _for_cel(value: Json, number: type) -> Json:
    if isinstance(value, str):
        return value if value.isascii() else printable(value)
    if isinstance(value, dict):
        return {_for_cel(key, number): _for_cel(item, number) for key, item in value.items()}
    if isinstance(value, list):
        return [_for_cel(item, number) for item in value]
    if type(value) is not int:
        return value
    if abs(value) <= 2**53:
        return number(value)
    # The engine would round a larger integer. As a map it can still be compared, and arithmetic on it fails.
    return value if -(2**63) <= value < 2**63 else {_HUGE: hex(value)}


def _explain(error: Exception) -> str:
    if isinstance(error, KeyError):
        return f"there is no field {shorten(str(error))}"
    if isinstance(error, TypeError):
        return "a value has the wrong type for it, or is an integer beyond 64 bits"
    if found := re.match(r"Undefined variable or function: ('.*?')", str(error)):
        return f"there is no field {found[1]}"
    return shorten(" ".join(str(error).split()), 120)


def _refuse_growth(source: str, tree: CelNode) -> None:
    declared = [node.parts[1].text for node in nodes(tree) if node.is_loop]
    used = [node.text for node in nodes(tree) if node.kind == "name"]
    if len(used) > MAX_NAMES or sum(1 for name in used if name in declared) - len(declared) > MAX_LOOP_USES:
        raise RecipeError(
            f"The expression {shorten(source)!r} is too large: it may use names {MAX_NAMES} times, and loop "
            f"variables {MAX_LOOP_USES} times. Split it, or give it a path that selects each item."
        )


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
