"""Describe a schema in words for the prompt, with one line for each field."""

from collections import Counter
from collections.abc import Iterator
from typing import Any
from urllib.parse import unquote

from workbench.core.values import Json, dump, value_at
from workbench.schema.compiled import LIMITS, allows_nothing, declared_types
from workbench.schema.dialects import in_latest_draft
from workbench.schema.references import resolve
from workbench.schema.strict import for_request

_LIMITS = LIMITS | {"pattern": "matching {}", "format": "in {} format", "uniqueItems": "no repeats"}
_DATE_LAYOUTS = {
    "date": "YYYY-MM-DD",
    "date-time": "YYYY-MM-DDTHH:MM:SS with Z or an offset such as +01:00",
    "time": "HH:MM:SS with Z or an offset such as +01:00",
    "iso-date-time": "YYYY-MM-DDTHH:MM:SS",
    "iso-time": "HH:MM:SS",
}
_KEYS = {"object": "these keys", "object, no other keys": "these keys and no others"}


def describe_schema(schema: dict[str, Any]) -> str:
    """A `$ref` is given by name and described once, so recursion ends and the text stays short."""
    schema = in_latest_draft(for_request(schema))
    describer = _Describer(schema)
    phrase, fields = describer.phrase(schema), list(describer.fields(schema, 0))
    # Given "in this form: object", a small model replies with the word "object".
    if fields and phrase in _KEYS:
        lines = [f"Reply with one JSON object and nothing else. It has {_KEYS[phrase]}:", *fields]
    else:
        lines = [f"Reply with JSON only, in this form: {phrase}", *fields]
    if text := _description(schema):
        lines.insert(0, f"What to reply with: {text}")
    for name, node in describer.definitions():
        lines += [f"{name}: {describer.phrase(node)}{_note(node)}", *describer.fields(node, 0)]
    return "\n".join(lines)


class _Describer:
    def __init__(self, root: dict[str, Any]) -> None:
        self._root = root
        self._names: dict[str, str] = {"#": "the same form as the whole reply"}
        self._taken = Counter[str]()
        self._pending: list[str] = []

    def definitions(self) -> Iterator[tuple[str, Json]]:
        for reference in self._pending:  # Describing one may add more.
            yield self._names[reference], resolve(self._root, reference)

    def phrase(self, node: Json) -> str:
        if not isinstance(node, dict):
            return "any value" if node else "not allowed"
        if "const" in node:
            return f"exactly {dump(node['const'])}"
        if "enum" in node:
            return f"one of {', '.join(map(dump, node['enum']))}"
        implied = ["object"] if "properties" in node else ["array"] if "items" in node else []
        kinds = [" or ".join(self._kind(kind, node) for kind in declared_types(node) or implied)]
        kinds += [self._name(node["$ref"])] if "$ref" in node else []
        kinds += map(self._noted, node.get("allOf", ()))
        kinds.append(" or ".join(dict.fromkeys(map(self._noted, _alternatives(node)))))
        limits = {key: node[key] for key in _LIMITS if node.get(key, False) is not False}
        words = [" and ".join(dict.fromkeys(filter(None, kinds))) or "any value"]
        if (layout := _DATE_LAYOUTS.get(str(node.get("format")))) is not None:
            words.append(f"a {limits.pop('format')} written as {layout}")
        if "minimum" in limits and "maximum" in limits:
            words.append(f"{limits.pop('minimum')} to {limits.pop('maximum')}")
        words += [_LIMITS[key].format(limit, s="" if limit == 1 else "s") for key, limit in limits.items()]
        if node.get("additionalProperties") is False:
            words.append("no other keys")
        return ", ".join(words)

    def fields(self, node: Json, depth: int) -> Iterator[str]:
        if not isinstance(node, dict):
            return
        indent = "  " * depth
        for key, field in node.get("properties", {}).items():
            optional = "" if key in node.get("required", ()) else " (optional)"
            yield f"{indent}- {key}{optional}: {self.phrase(field)}{_note(field)}"
            yield from self.fields(field, depth + 1)
        items = (*node.get("prefixItems", ()), node.get("items"))
        for inner in (*node.get("allOf", ()), *items, node.get("additionalProperties")):
            yield from self.fields(inner, depth)
        forms = [
            (inner, lines) for inner in _alternatives(node) if (lines := list(self.fields(inner, depth)))
        ]
        for index, (inner, lines) in enumerate(forms):
            if len(forms) > 1:
                yield f"{indent}{'or' if index else 'either'}{_aside(inner)}:"
            yield from lines

    def _kind(self, kind: str, node: dict[str, Any]) -> str:
        items = node.get("prefixItems", node.get("items"))
        if kind == "array" and isinstance(items, list):
            return f"list [{'; '.join(map(self._noted, items))}]"
        if kind == "array":
            return f"list of {self._inner(items)}" if isinstance(items, dict) else "list"
        if kind == "object" and isinstance(values := node.get("additionalProperties"), dict):
            return f"object whose values are {self._inner(values)}"
        return kind

    def _inner(self, node: Json) -> str:
        phrase = self.phrase(node)
        return (f"({phrase})" if " " in phrase else phrase) + _aside(node)

    def _noted(self, node: Json) -> str:
        """The phrase with its description, for a subschema that has no line of its own."""
        return self.phrase(node) + _aside(node)

    def _name(self, reference: str) -> str:
        if reference not in self._names:
            name = unquote(reference.rpartition("/")[2].lstrip("#"))
            self._taken[name] += 1
            self._names[reference] = f"<{name}{self._taken[name] if self._taken[name] > 1 else ''}>"
            self._pending.append(reference)
        return self._names[reference]


def _alternatives(node: dict[str, Any]) -> list[Json]:
    return [
        option for key in ("anyOf", "oneOf") for option in node.get(key, ()) if not allows_nothing(option)
    ]


def _description(node: Json) -> str:
    return " ".join((value_at(node, "description") or "").split())


def _aside(node: Json) -> str:
    return f" ({text})" if (text := _description(node)) else ""


def _note(node: Json) -> str:
    return f". {text}" if (text := _description(node)) else ""
