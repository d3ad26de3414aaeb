"""Evaluate CEL (Common Expression Language) on JSON data, for checks and `compute` rules.

Nested loops can run for a very long time, and the CEL engine has no cost limit. So each expression
is rewritten to call `Meter.running` before every loop iteration.
"""

import math
import re
import sys
from collections.abc import Callable
from functools import cache, lru_cache
from importlib.machinery import PathFinder
from importlib.util import find_spec, module_from_spec
from time import thread_time
from typing import Annotated, Any, TypeAlias

from workbench.core.config_model import checked_by
from workbench.core.values import Json, Location, node_at, printable, shorten
from workbench.errors import RecipeError

MAX_EXPRESSION = 1000
MAX_SECONDS = 1.0
# Each `map(s, s + s)` doubles a value, so a chain of them must be limited before it runs.
MAX_LOOP_USES = 12
MAX_NAMES = 60
_MAX_BUILT = 4_000_000

_LOOPS = {"all", "exists", "exists_one", "existsOne", "filter", "map"}
_TOKEN = re.compile(
    r"""//[^\n]*|\s+|(?i:b?r)(?:'''.*?'''|\"\"\".*?\"\"\"|'[^']*'|"[^"]*")"""
    r"""|(?i:b?)(?P<quote>'''|\"\"\"|'|")(?:\\.|.)*?(?P=quote)|\d*\.?\d+(?:[eE][-+]?\d+)?\w*|\w+|.""",
    re.DOTALL,
)
_HUGE = "integer beyond 64 bits"

_FUNCTIONS: dict[str, Callable[..., Json]] = {
    "sum": sum,
    "min": min,
    "max": max,
    "abs": abs,
    "round": lambda number, digits=0: round(number, max(-18, min(18, int(digits)))),
    "near": lambda left, right, within=1e-9: math.isclose(left, right, abs_tol=within),
    "unique": lambda items: len(set(map(repr, items))) == len(items),
    "lower": str.lower,
    "upper": str.upper,
    "trim": str.strip,
}
_BUILT_IN = {
    *("size", "contains", "startsWith", "endsWith", "matches", "int", "uint", "double", "string", "type"),
    *("dyn", "timestamp", "duration", "getFullYear", "getMonth", "getDate", "getDayOfWeek", "getHours"),
    *("getMinutes", "getSeconds"),
}


class EvaluationError(Exception):
    """An expression has no result for this value. The message says why."""


class Meter:
    """The time and memory budget of one rule or check on one value, shared by all the nodes it visits."""

    def __init__(self) -> None:
        self._deadline = thread_time() + MAX_SECONDS
        self._built = 0
        self.root: Json = None  # The whole value, converted for CEL once.

    def running(self) -> bool:
        return self._built < _MAX_BUILT and thread_time() < self._deadline

    def keep(self, value: Json) -> Json:
        self._built += len(repr(value))
        return value


class Expression:
    def __init__(self, source: str) -> None:
        if len(source) > MAX_EXPRESSION:
            raise RecipeError(f"An expression is over {MAX_EXPRESSION} characters long. Split it in two.")
        plain = _compile(source)
        called = [name for name in plain.functions() if name[0].isalpha()]
        if unknown := [name for name in called if name not in _FUNCTIONS and name not in _BUILT_IN]:
            raise RecipeError(
                f"The expression {shorten(source)!r} calls {unknown[0]}(), which does not exist. Choose from "
                f"{', '.join(sorted({*_FUNCTIONS, *_BUILT_IN}))}."
            )
        tokens = [match[0] for match in _TOKEN.finditer(source) if not match[0].startswith("//")]
        tokens = [token for token in tokens if not token.isspace()]
        self._names: list[str] = plain.variables()
        self._functions = {name: _FUNCTIONS[name] for name in called if name in _FUNCTIONS}
        _refuse_growth(source, tokens, self._names)
        self._exact = _compile(_metered(tokens))
        self._in_doubles = _compile(_metered(_as_doubles(tokens)))

    def evaluate(self, root: Json, location: Location, node: Json, scope: Json, meter: Meter) -> Json:
        """The result at one node. The fields of `scope` are variables, beside self, parent and root."""
        fields = scope if isinstance(scope, dict) else {}
        known = {"self": node, "parent": holder(root, location), "root": root}
        used = {n: known[n] if n in known else fields[n] for n in self._names if n in known or n in fields}
        try:
            try:
                result = self._run(self._exact, used, meter, int) if meter.running() else None
            except TypeError:
                # JSON has one kind of number, but CEL refuses to add 1 to 1.5.
                result = self._run(self._in_doubles, used, meter, float)
        except (ArithmeticError, LookupError, RuntimeError, TypeError, ValueError) as error:
            if meter.running():
                raise EvaluationError(_explain(error)) from None
        if not meter.running():
            raise EvaluationError("it needs too much time or memory")
        return result

    def _run(self, program: Any, used: dict[str, Json], meter: Meter, number: type) -> Json:
        if "root" in used and number is int:
            meter.root = meter.root or _for_cel(used["root"], int)
        context = {
            name: meter.root if name == "root" and number is int else _for_cel(item, number)
            for name, item in used.items()
        }
        # The engine's own size() counts a string's bytes; CEL defines it as code points.
        helpers = {"_running": meter.running, "_keep": meter.keep, "_size": lambda item: number(len(item))}
        return program.execute(_engine().Context(context, self._functions | helpers))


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


def _refuse_growth(source: str, tokens: list[str], names: list[str]) -> None:
    declared = [name for loop, name in zip(tokens, tokens[2:], strict=False) if loop in _LOOPS]
    used = [n for before, n in zip(["", *tokens], tokens, strict=False) if n in names and before != "."]
    if len(used) > MAX_NAMES or sum(name in declared for name in used) - len(declared) > MAX_LOOP_USES:
        raise RecipeError(
            f"The expression {shorten(source)!r} is too large: it may use names {MAX_NAMES} times, and loop "
            f"variables {MAX_LOOP_USES} times. Split it, or give it a path that selects each item."
        )


def _metered(tokens: list[str]) -> str:
    """Turn `a.all(x, TEST)` into `a.all(x, _running() ? (TEST) : false)`, and count what `map` builds."""
    parts: list[str] = []
    brackets: list[tuple[str, bool]] = []  # Per open bracket: the function name, and whether it is metered.
    for before, token, after in zip(["", *tokens], tokens, [*tokens[1:], ""], strict=False):
        if token in ("(", "[", "{"):
            brackets.append((before if token == "(" else "", False))
        elif token in (")", "]", "}"):
            token = ") : false)" if brackets.pop()[1] else token
        elif token == "," and brackets[-1][0] in _LOOPS:
            loop, guarded = brackets.pop()
            brackets.append((loop, True))
            token = f"{') : false' if guarded else ''}, _running() ? {'_keep' if loop == 'map' else ''}("
        elif token == "size" and after == "(":
            token = "_size"
        # Tokens are joined without spaces, since `==` is two tokens. Only `in` needs them.
        parts.append(f" {token} " if token == "in" else token)
    return "".join(parts)


def _as_doubles(tokens: list[str]) -> list[str]:
    return [
        f"{token}.0" if token.isdigit() and len(token) < 16 and (before, after) != ("[", "]") else token
        for before, token, after in zip(["", *tokens], tokens, [*tokens[1:], ""], strict=False)
    ]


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


@cache
def _engine() -> Any:
    """Load only the native module. `import cel` also loads its command line, which takes almost a second."""
    if "cel.cel" not in sys.modules:
        package = find_spec("cel")
        spec = package and PathFinder.find_spec("cel.cel", package.submodule_search_locations)
        if not spec or not spec.loader:
            raise ModuleNotFoundError("Checks need the package common-expression-language. Install it.")
        module = module_from_spec(spec)
        spec.loader.exec_module(module)
        sys.modules["cel.cel"] = module
    return sys.modules["cel.cel"]
