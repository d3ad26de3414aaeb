"""RFC 9535 JSONPath for rules and checks, limited so that a path in a shared recipe cannot run for long."""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache

from jsonpath_rfc9535 import JSONPathEnvironment, JSONPathError, JSONPathNode
from jsonpath_rfc9535.filter_expressions import FilterQuery, RootFilterQuery
from jsonpath_rfc9535.function_extensions import ExpressionType, FilterFunction
from jsonpath_rfc9535.segments import JSONPathRecursiveDescentSegment, JSONPathSegment
from jsonpath_rfc9535.selectors import FilterSelector, NameSelector
from pydantic_core import SchemaError, SchemaValidator, core_schema

from workbench.core.values import Json, Location, shorten
from workbench.errors import RecipeError
from workbench.schema.index import Choice, Outline, forms_below, forms_of

MAX_PATH = 400
MAX_DESCENTS = 2

_PATTERN_PART = re.compile(r"(?P<escape>\\.)|\[(?P<members>(?:\\.|[^\]\\])*+)\]|\.", re.DOTALL)
_TEXT_OR_NAME = re.compile(
    r"""'(?:\\.|[^'\\])*+'|"(?:\\.|[^"\\])*+"|(?P<dots>\.\.?)(?P<name>[\w\x80-\U0010ffff]+)"""
)


class Path:
    def __init__(self, text: str) -> None:
        self.segments = _parse(text)
        # The plain names that the path ends with: ("config", "side") for `$.blocks[*].config.side`.
        self.tail: tuple[str, ...] = ()
        for segment in reversed(self.segments):
            if descends(segment) or (name := sole_name(segment)) is None:
                break
            self.tail = (name, *self.tail)

    def select(self, value: Json, *, up: int = 0) -> list[tuple[Location, Json]]:
        """Each selected node once, leaving out the path's last `up` segments."""
        nodes = [JSONPathNode(value=value, location=(), parent=None, root=value)]
        for segment in self.segments[: len(self.segments) - up]:
            # Drop repeated nodes, or every `[0,0]` in a path would double the work.
            nodes = list({node.location: node for node in segment.resolve(nodes)}.values())
        return [(node.location, node.value) for node in nodes]


@lru_cache(maxsize=1024)
def read_path(text: str) -> Path:
    return Path(text)


def select_in_schema(segments: Sequence[JSONPathSegment], outline: Outline) -> list[Choice] | None:
    """The places in a schema that a path can select; None if the path enters a free-form part."""
    places = [outline.root]
    for segment in segments:
        forms = forms_below(places) if descends(segment) else forms_of(places)
        names = [each.name if isinstance(each, NameSelector) else None for each in segment.selectors]
        places = [child for form in forms for name in names for child in form.children(name) if child.forms]
        if not places and any(form.is_free_form for form in forms):
            return None
    return places


def descends(segment: JSONPathSegment) -> bool:
    """Whether the segment starts with `..`."""
    return isinstance(segment, JSONPathRecursiveDescentSegment)


def sole_name(segment: JSONPathSegment) -> str | None:
    first, *others = segment.selectors
    return first.name if isinstance(first, NameSelector) and not others else None


def _parse(text: str) -> tuple[JSONPathSegment, ...]:
    quoted = repr(shorten(text))
    if len(text) > MAX_PATH:
        raise RecipeError(f"The path {quoted} is over {MAX_PATH} characters long. Shorten it.")
    if not text.startswith("$"):
        raise RecipeError(f"The path {quoted} must start with $, as in $.total or $.lines[*].price.")
    try:
        segments = _ENVIRONMENT.compile(_TEXT_OR_NAME.sub(_bracketed, text)).segments
    except (JSONPathError, RecursionError, OverflowError, ValueError) as error:
        raise RecipeError(
            f"The path {quoted} is not RFC 9535 JSONPath: {error}. Write $.a.b, $.a[*], $..b, "
            "$.a[?@.kind == 'x'], or $['my key'] for a key that is not a plain word."
        ) from None
    inner = list(_inner_queries(segments))
    inner_segments = [segment for query in inner for segment in query.query.segments]
    if (
        sum(map(descends, (*segments, *inner_segments))) > MAX_DESCENTS
        or any(len(segment.selectors) > 1 for segment in inner_segments)
        or any(isinstance(query, RootFilterQuery) and not query.query.singular_query() for query in inner)
    ):
        raise RecipeError(
            f"The path {quoted} could take too long. Use `..` at most {MAX_DESCENTS} times, and inside a "
            "filter use no unions such as [0,1], and only $ paths that select a single value."
        )
    return segments


def _bracketed(found: re.Match[str]) -> str:
    """The library fails on most Chinese, Japanese and Korean names after a dot, which the standard allows."""
    if not found["name"] or found["name"].isascii():
        return found[0]
    return f"{'..' if found['dots'] == '..' else ''}['{found['name']}']"


def _inner_queries(segments: Sequence[JSONPathSegment]) -> Iterator[FilterQuery]:
    pending: list[object] = [
        selector.expression
        for segment in segments
        for selector in segment.selectors
        if isinstance(selector, FilterSelector)
    ]
    while pending:
        expression = pending.pop()
        if isinstance(expression, FilterQuery):
            yield expression
            yield from _inner_queries(expression.query.segments)
        pending += getattr(expression, "args", ())
        pending += [getattr(expression, n) for n in ("expression", "left", "right") if hasattr(expression, n)]


def _in_rust_syntax(part: re.Match[str]) -> str:
    """In I-Regexp (RFC 9485), `.` matches neither line break, and `&&` and `~~` are no operators."""
    if part["escape"]:
        return part[0]
    if part[0] == ".":
        return r"[^\r\n]"
    return "[" + re.sub(r"(\\.)|[&~]", lambda found: found[1] or f"\\{found[0]}", part["members"]) + "]"


@lru_cache(maxsize=64)
def _matcher(pattern: str) -> SchemaValidator | None:
    pattern = _PATTERN_PART.sub(_in_rust_syntax, pattern)
    try:
        return SchemaValidator(core_schema.str_schema(pattern=pattern, strict=True))
    except (SchemaError, UnicodeError):
        return None  # By the RFC, a pattern that is not valid matches nothing.


class _LinearMatch(FilterFunction):
    """`match` and `search` on Rust's regex engine. The library's own can backtrack exponentially."""

    arg_types = [ExpressionType.VALUE, ExpressionType.VALUE]  # noqa: RUF012
    return_type = ExpressionType.LOGICAL

    def __init__(self, form: str) -> None:
        self._form = form

    def __call__(self, text: object, pattern: object) -> bool:
        matcher = _matcher(self._form.format(pattern)) if isinstance(pattern, str) else None
        return matcher is not None and matcher.isinstance_python(text)


class _PathEnvironment(JSONPathEnvironment):
    max_recursion_depth = 500  # Above the depth of any value that the pipeline lets through.

    def setup_function_extensions(self) -> None:
        super().setup_function_extensions()
        self.function_extensions |= {"match": _LinearMatch("^(?:{})$"), "search": _LinearMatch("{}")}


_ENVIRONMENT = _PathEnvironment()
