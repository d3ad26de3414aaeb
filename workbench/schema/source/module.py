"""The pasted module: its classes and constants, and helpers for reading Python's syntax tree."""

import ast
import re
import textwrap
from collections.abc import Iterable

from workbench.core.config_model import did_you_mean, json_data
from workbench.core.values import Json, shorten
from workbench.errors import SchemaError

_MAX_STEPS = 20_000


class Module:
    def __init__(self, source: str) -> None:
        body = ast.parse(_without_type_syntax(textwrap.dedent(source))).body
        self.classes = {node.name: node for node in body if isinstance(node, ast.ClassDef)}
        self.aliases = {name: value for name, value in map(assignment, body) if name and value}
        self.not_checked: dict[str, None] = {}  # In order, each once.
        self._steps = 0

    def step(self) -> None:
        self._steps += 1
        if self._steps > _MAX_STEPS:  # Each line of aliases or base classes can double the work.
            raise RecursionError

    def leave_out(self, node: ast.expr | ast.stmt, what: str) -> None:
        """Record something that affects validation and that a JSON Schema cannot express."""
        self.not_checked[f"{what} (line {node.lineno})"] = None

    def follow(self, node: ast.expr) -> ast.expr:
        """The expression that a variable stands for. Any other expression is returned as it is."""
        while isinstance(node, ast.Name) and node.id in self.aliases and node.id not in self.classes:
            self.step()
            node = self.aliases[node.id]
        return node

    def lineage(self, node: ast.ClassDef) -> list[str]:
        """The names of the class and its bases, the most distant first."""
        self.step()
        bases = [base_name(base) for base in reversed(node.bases)]
        above = [n for b in bases for n in (self.lineage(self.classes[b]) if b in self.classes else [b])]
        return [*above, node.name]

    def members(self, enum: ast.ClassDef) -> dict[str, Json]:
        lower = "StrEnum" in self.lineage(enum)
        pairs = [(name, value) for name, value in map(assignment, enum.body) if value and name[:1] != "_"]
        return {
            name: (name.lower() if lower else number) if called(value) == "auto" else self.constant(value)
            for number, (name, value) in enumerate(pairs, 1)
        }

    def constant(self, node: ast.expr) -> Json:
        self.step()
        node = self.follow(node)
        try:
            if isinstance(node, ast.Attribute):
                return self.members(self.classes[name_of(node.value)])[node.attr]
            return json_data(ast.literal_eval(node))
        except (KeyError, TypeError, ValueError):
            raise error_at(node, f"{text_of(node)} would have to be run. Write its value instead") from None

    def keywords(self, node: ast.expr | None) -> dict[str, ast.expr]:
        """The keyword arguments of a call, or the entries of a dict, including those behind `**`."""
        node = node and self.follow(node)
        if isinstance(node, ast.Dict):
            pairs = [
                (name_of(key) if key else None, value)
                for key, value in zip(node.keys, node.values, strict=True)
            ]
        elif isinstance(node, ast.Call):
            pairs = [(word.arg, word.value) for word in node.keywords]
        else:
            return {}
        found: dict[str, ast.expr] = {}
        for key, value in pairs:
            self.step()
            if key is None and not (inner := self.keywords(value)):
                raise error_at(value, f"**{text_of(value)} would have to be run. Write its values instead")
            found |= inner if key is None else {key: value}
        return found


def _without_type_syntax(source: str) -> str:
    """Respell Python 3.12's `type X = …` and `class X[T](…)`, which 3.11 cannot parse, line for line."""
    source = re.sub(r"(?m)^type +(\w+ *=)", r"\1", source)

    def with_generic(match: re.Match[str]) -> str:
        names = ", ".join(re.findall(r"(?:^|,)\s*(\w+)", match[2]))
        return f"class {match[1]}(Generic[{names}]{', ' if match[3] == '(' else '):'}"

    return re.sub(r"(?m)^class +(\w+)\[([\w ,:.=|]+)\] *([(:])", with_generic, source)


def assignment(statement: ast.stmt) -> tuple[str, ast.expr | None]:
    match statement:
        case ast.Assign(targets=[ast.Name(id=name)]) | ast.AnnAssign(target=ast.Name(id=name)):
            return name, statement.value
    return "", None


def name_of(node: ast.AST) -> str:
    match node:
        case ast.Name(id=name) | ast.Attribute(attr=name) | ast.Constant(value=str(name)):
            return name
    return ""


def base_name(node: ast.expr) -> str:
    """`Page` for `Page`, `Page[int]` and `Page(…)`."""
    if isinstance(node, ast.Subscript | ast.Call):
        return base_name(node.value if isinstance(node, ast.Subscript) else node.func)
    return name_of(node)


def called(node: ast.expr) -> str:
    return name_of(node.func) if isinstance(node, ast.Call) else ""


def arguments(node: ast.expr) -> list[ast.expr]:
    """What stands in the square brackets of a type."""
    if not isinstance(node, ast.Subscript):
        return []
    return node.slice.elts if isinstance(node.slice, ast.Tuple) else [node.slice]


def is_ellipsis(node: ast.expr) -> bool:
    return isinstance(node, ast.Constant) and node.value is ...


def text_of(node: ast.expr) -> str:
    return shorten(ast.unparse(node))


def refuse_misspelt(node: ast.expr, name: str, known: Iterable[str], what: str) -> None:
    """Refuse a name that is not known but is close to a known one. Python would ignore it silently."""
    known = list(known)
    if name not in known and (hint := did_you_mean(name, known, cutoff=0.8)):
        raise error_at(node, f"{name} is not {what}.{hint}")


def error_at(node: ast.expr | ast.stmt, message: str) -> SchemaError:
    return SchemaError(f"Schema, line {node.lineno}: {message}{'' if message[-1] in '.?' else '.'}")
