"""The subset of Jinja that a recipe's templates may use.

Jinja's sandbox stops a template from running code, but not from using unlimited time or memory. So only
the constructs listed here are allowed, and each value that they produce counts against an `Allowance`.
"""

import re
from collections.abc import Callable, Iterator, Mapping
from functools import cached_property, lru_cache
from itertools import islice
from time import monotonic, thread_time
from typing import Any

from jinja2 import StrictUndefined, TemplateError, TemplateSyntaxError, Undefined, nodes, pass_context
from jinja2.runtime import Context, LoopContext
from jinja2.sandbox import SandboxedEnvironment
from jinja2.visitor import NodeTransformer

from workbench.core.cells import plain
from workbench.core.config_model import did_you_mean, json_data
from workbench.core.values import Json, dump, shorten, text_or_json
from workbench.errors import InputError, RecipeError

MAX_SECONDS = 1.0
MAX_WRITTEN = 20_000_000
_MAX_TAGS = 500
_MAX_TOKENS = 10_000

_ALLOWED = (
    *(nodes.Output, nodes.TemplateData, nodes.If, nodes.For),
    *(nodes.Name, nodes.Const, nodes.List, nodes.Tuple),
    *(nodes.Getattr, nodes.Getitem, nodes.Slice, nodes.Filter, nodes.Test, nodes.Keyword, nodes.CondExpr),
    *(nodes.Compare, nodes.Operand, nodes.And, nodes.Or, nodes.Not, nodes.Neg, nodes.Concat),
    *(nodes.Add, nodes.Sub, nodes.Mul, nodes.Div, nodes.FloorDiv, nodes.Mod),
)
_JINJA_FILTERS = (
    *("default", "length", "first", "last", "int", "float"),
    *("lower", "upper", "capitalize", "trim"),
)
_TESTS = ("defined", "undefined", "none", "string", "number", "mapping")
# `{{"score": 1}}` is JSON with its braces doubled for str.format, so it is kept as text.
_JSON_BRACES = re.compile(r"""\{\{(?=\s*(?:"[^"\n]{0,200}"|'[^'\n]{0,200}'|\w+)\s*:)""")
_LITERAL_HINT = "To keep braces as text, put them between {% raw %} and {% endraw %}."


class Allowance:
    """The processor time and number of characters that one prompt, fallback or summary may use."""

    def __init__(self) -> None:
        self._deadline = thread_time() + MAX_SECONDS
        self._not_before = monotonic() + MAX_SECONDS  # This clock is much cheaper to read.
        self._left = MAX_WRITTEN

    def spend(self, amount: int) -> None:
        self._left -= amount
        if self._left < 0 or (monotonic() > self._not_before and thread_time() > self._deadline):
            raise RecipeError(
                f"A template needs more than {MAX_SECONDS:g} s or {MAX_WRITTEN:,} characters. "
                "Use fewer loops, or a shorter input."
            )


class Template:
    def __init__(self, source: str) -> None:
        self._source = source
        self._is_plain_text = not any(mark in source for mark in ("{{", "{%", "\r", "\0"))
        self._tree = _parse(source)
        names = list(self._tree.find_all(nodes.Name))
        own = {name.name for name in names if name.ctx == "store"}
        self.has_loop = bool(own)
        own |= {"loop"} if own else set()
        guarded = {
            node.node.name
            for node in self._tree.find_all((nodes.Filter, nodes.Test))
            if isinstance(node, nodes.Filter | nodes.Test) and isinstance(node.node, nodes.Name)
            if node.name in ("default", "defined", "undefined")
        }
        self.variables = tuple(dict.fromkeys(name.name for name in names if name.name not in own))
        self._is_one_variable = len(self.variables) == 1 and source == f"{{{{ {self.variables[0]} }}}}"
        self.required = tuple(name for name in self.variables if name not in guarded)
        # `row["Order date"]` and `row.city` read one column each. Any other use of `row` may read them all.
        looked_up = [_row_column(node) for node in self._tree.find_all((nodes.Getitem, nodes.Getattr))]
        self.row_columns = tuple(filter(None, looked_up)) if "row" in self.variables else ()
        uses_of_row = sum(1 for name in names if name.name == "row")
        self.reads_whole_row = "row" in self.variables and uses_of_row > len(self.row_columns)
        conditions = [node.test for node in self._tree.find_all(nodes.If)]
        conditions += [node.test for node in self._tree.find_all(nodes.CondExpr)]
        handlers = [node for node in self._tree.find_all(nodes.Filter) if node.name == "tojson"]
        handled = {
            name.name
            for node in (*conditions, *handlers, *self._tree.find_all(nodes.Or))
            for name in (node, *node.find_all(nodes.Name))
            if isinstance(name, nodes.Name)
        }
        # The variables that the template writes without asking whether they have a value.
        self.always_written = tuple(name for name in self.required if name not in handled)

    def text(self, values: Mapping[str, Json], allowance: Allowance) -> str:
        # Most templates are plain text or one variable, and running Jinja takes far longer than this.
        if self._is_plain_text:
            text = self._source
        elif self._is_one_variable and type(values.get(self.variables[0])) is str:
            text = values[self.variables[0]]
        else:
            return str(self._run(values, allowance))
        allowance.spend(len(text))
        return text

    def value(self, values: Mapping[str, Json], allowance: Allowance) -> Json:
        """Like `text`, but a template that is one `{{ expression }}` keeps that expression's type."""
        module = self._run(values, allowance)
        try:
            return json_data(getattr(module, "result", str(module)))
        except ValueError:  # NaN, or an `if` with no `else`.
            return str(module)

    def _run(self, values: Mapping[str, Json], allowance: Allowance) -> object:
        try:
            return self._compiled.make_module({**values, "_allowance": allowance})
        except RecipeError:
            raise
        except (TemplateError, ArithmeticError, AttributeError, LookupError, TypeError, ValueError) as error:
            raise InputError(
                f"The template {shorten(self._source)!r} cannot be filled: {shorten(str(error), 200)}. "
                "Supply the value, or give it a default with `| default(...)`."
            ) from None

    @cached_property
    def _compiled(self) -> Any:
        tree = _parse(self._source)
        match tree.body:
            case [nodes.Output(nodes=[only])] if not isinstance(only, nodes.TemplateData):
                tree.body = [
                    nodes.Assign(nodes.Name("result", "store"), only),
                    nodes.Output([nodes.Name("result", "load")]),
                ]
        try:
            return _ENVIRONMENT.from_string(
                _Charging().visit(tree).set_lineno(1).set_environment(_ENVIRONMENT)
            )
        except (TemplateError, SyntaxError, RecursionError) as error:
            raise RecipeError(f"The template cannot be compiled: {error}. Simplify it.") from None


@lru_cache(maxsize=512)
def read_template(source: str) -> Template:
    return Template(source)


def literal(text: str) -> str:
    """A template that gives exactly this text."""
    return re.sub(r"\{+[{%]", lambda braces: '{{ "' + braces[0] + '" }}', text)


def _row_column(node: nodes.Node) -> str | None:
    match node:
        case nodes.Getattr(node=nodes.Name(name="row"), attr=column):
            return column
        case nodes.Getitem(node=nodes.Name(name="row"), arg=nodes.Const(value=str(column))):
            return column
    return None


def _parse(source: str) -> nodes.Template:
    too_large = RecipeError(f"The template has over {_MAX_TAGS} tags, or is too complex. Simplify it.")
    pieces = re.split(r"(\{%-?\s*(?:end)?raw\s*-?%\})", source)  # Pieces 0, 4, 8… are outside raw blocks.
    source = "".join(p if index % 4 else _JSON_BRACES.sub('{{ "{{" }}', p) for index, p in enumerate(pieces))
    if source.count("{{") + source.count("{%") > _MAX_TAGS:
        raise too_large
    try:
        if any(islice(_ENVIRONMENT.lex(source), _MAX_TOKENS, None)):
            raise too_large
        tree = _ENVIRONMENT.parse(source)
        found = list(tree.find_all(nodes.Node))
    except TemplateSyntaxError as error:
        raise RecipeError(
            f"The template has a syntax error on its line {error.lineno}: {error.message}. {_LITERAL_HINT}"
        ) from None
    except (RecursionError, ValueError):
        raise too_large from None
    for node in found:
        if reason := _refusal(node):
            raise RecipeError(f"The template cannot be used, on its line {node.lineno}: {reason}")
    return tree


def _refusal(node: nodes.Node) -> str | None:
    if not isinstance(node, _ALLOWED) or getattr(node, "recursive", False):
        return f"it may use variables, filters, if and for, but not {type(node).__name__}. {_LITERAL_HINT}"
    if isinstance(node, nodes.Filter) and node.name not in _FILTERS:
        hint = did_you_mean(node.name, _FILTERS) or f" Choose from {', '.join(sorted(_FILTERS))}."
        return f"there is no filter {node.name!r}.{hint}"
    if isinstance(node, nodes.Test) and node.name not in _TESTS:
        return f"there is no test {node.name!r}. Choose from {', '.join(_TESTS)}."
    if isinstance(node, nodes.Name) and node.name in ("self", "_allowance"):
        return f'the name {node.name} is reserved. Write row["{node.name}"].'
    # A list of variables could repeat one value many times, and so grow with every nested loop.
    if isinstance(node, nodes.List | nodes.Tuple) and any(n.ctx == "load" for n in node.find_all(nodes.Name)):
        return "a list may contain only constants."
    return None


class _Charging(NodeTransformer):
    """Rewrites a template so that its output, loops and filters count against the allowance."""

    def visit(self, node: nodes.Node, *args: Any, **kwargs: Any) -> Any:
        node = self.generic_visit(node)
        if isinstance(node, nodes.Output | nodes.Concat):
            node.nodes = [_through("_write", item) for item in node.nodes]
        elif isinstance(node, nodes.For):
            node.iter = _through("_iterate", node.iter)
        elif isinstance(node, nodes.Filter):
            return _through("_charge", node)
        return node


def _through(name: str, node: Any) -> nodes.Filter:
    return nodes.Filter(node, name, [], [], None, None)


def _shown(value: Json) -> str:
    if isinstance(value, str | Undefined):
        return str(value)
    data = value if isinstance(value, float) else plain(value)
    return text_or_json(data)


@pass_context
def _charge(context: Context, value: Json) -> Json:
    context["_allowance"].spend(len(value) if isinstance(value, str | list) else 1)
    return value


@pass_context
def _write(context: Context, value: Json) -> str:
    return str(_charge(context, _shown(value)))


@pass_context
def _iterate(context: Context, items: Json) -> Iterator[Json]:
    for item in items:
        context["_allowance"].spend(1)
        yield item


@pass_context
def _join(context: Context, items: Json, separator: str = "", attribute: str | None = None) -> str:
    context["_allowance"].spend(len(items) * len(separator))
    return separator.join(_write(context, item[attribute] if attribute else item) for item in items)


@pass_context
def _replace(context: Context, text: str, old: str, new: str) -> str:
    context["_allowance"].spend(text.count(old) * len(new))
    return text.replace(old, new)


class _BoundedEnvironment(SandboxedEnvironment):
    intercepted_binops = frozenset({"+", "*", "%"})

    def call_binop(self, context: Context, operator: str, left: Any, right: Any) -> Any:
        if not all(isinstance(side, int | float) and abs(side) < 1e100 for side in (left, right)):
            raise TypeError(f"{operator} takes only numbers (join text with ~, convert it with `| float`)")
        return super().call_binop(context, operator, left, right)

    def getitem(self, obj: Any, argument: Any) -> Any:
        """Look up data only, never Python attributes: `order.items` is the key "items", not a method."""
        if isinstance(obj, LoopContext) and argument in ("index", "index0", "first", "last", "length"):
            return getattr(obj, argument)
        try:
            return obj[argument]
        except (LookupError, TypeError):
            return self.undefined(hint=f"there is no field or item {argument!r}")

    def getattr(self, obj: Any, attribute: str) -> Any:
        return self.getitem(obj, attribute)


_ENVIRONMENT = _BoundedEnvironment(
    undefined=StrictUndefined,
    optimized=False,
    keep_trailing_newline=True,
    trim_blocks=True,
    # Jinja comments are switched off, because prompts often contain `{#` as ordinary text.
    comment_start_string="\0{#",
)
_FILTERS: dict[str, Callable[..., Any]] = {name: _ENVIRONMENT.filters[name] for name in _JINJA_FILTERS} | {
    "join": _join,
    "replace": _replace,
    "tojson": lambda value: dump(value if isinstance(value, Undefined) else plain(value)),
    "string": _shown,
    "truncate": lambda text, length=255: shorten(_shown(text), max(length, 1)),
    "round": lambda number, digits=0: round(number, max(-18, min(18, digits))),
    "lines": lambda text: [line.strip() for line in _shown(text).splitlines() if line.strip()],
}
_ENVIRONMENT.filters = _FILTERS | {"_charge": _charge, "_write": _write, "_iterate": _iterate}
_ENVIRONMENT.globals = {}
