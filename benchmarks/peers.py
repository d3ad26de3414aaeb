"""The parsers that a user would pick instead. Each takes a schema and gives a function that may raise."""

import json
import os
from functools import partial
from types import ModuleType, SimpleNamespace


def json_loads(schema):
    return json.loads


def langchain(schema):
    from langchain_core.utils.json import parse_json_markdown

    return parse_json_markdown


def json_repair(schema):
    from json_repair import loads

    return loads


def json_repair_with_schema(schema):
    return partial(json_repair(schema), schema=schema)


def repairjson(schema):
    from repairjson import loads

    return loads


def outputguard(schema):
    from outputguard import parse

    return lambda text: parse(text, schema)


def baml(schema):
    os.environ.setdefault("BAML_LOG", "off")
    from baml_py import BamlRuntime

    source, builders = (
        ["type Any = int | float | bool | string | null | Any[] | map<string, Any>"],
        ModuleType("m"),
    )
    returns = _baml_type(schema, schema, source, builders, {})
    source.append(f'function Parse() -> {returns} {{\n client "openai/none"\n prompt #"none"#\n}}')
    runtime = BamlRuntime.from_files(".", {"main.baml": "\n".join(source)}, {})
    rest = builders, builders, builders, False, runtime.create_context_manager(), None, None
    # BAML wants a key even though only its parser runs.
    return lambda text: runtime.parse_llm_response("Parse", text, *rest, {"OPENAI_API_KEY": "none"})


def _baml_type(node, root, source, builders, names):
    """The BAML type for a schema. Declarations go to `source`, and what builds their values to `builders`."""

    def of(inner):
        return _baml_type(inner, root, source, builders, names)

    if not isinstance(node, dict):
        return "Any"
    kind, members = node.get("type"), node.get("enum", [node["const"]] if "const" in node else [])
    if "$ref" in node:
        return of(root if node["$ref"] == "#" else root["$defs"][node["$ref"].rpartition("/")[2]])
    union = (
        node.get("anyOf")
        or node.get("oneOf")
        or (isinstance(kind, list) and [node | {"type": k} for k in kind])
    )
    if union:
        return "(" + " | ".join(map(of, union)) + ")"
    is_enum = members and all(isinstance(member, str) for member in members)
    if not is_enum and not node.get("properties"):
        plain = {"string": "string", "integer": "int", "number": "float", "boolean": "bool", "null": "null"}
        if kind == "object":
            return f"map<string, {of(node.get('additionalProperties'))}>"
        return f"{of(node.get('items'))}[]" if kind == "array" else plain.get(kind, "Any")
    identity = json.dumps(node)
    if identity in names:
        return names[identity]
    name = names[identity] = f"T{len(names)}"
    if is_enum:
        aliases = {f"M{index}": member for index, member in enumerate(members)}
        lines = [f'{alias} @alias(#"{member}"#)' for alias, member in aliases.items()]
        setattr(builders, name, aliases.get)
    else:
        aliases, required = (
            {f"p{index}": key for index, key in enumerate(node["properties"])},
            node.get("required", []),
        )
        lines = [
            f'{alias} ({of(node["properties"][key])}{"" if key in required else " | null"}) @alias(#"{key}"#)'
            for alias, key in aliases.items()
        ]

        def build(fields):
            return {
                aliases[a]: item for a, item in fields.items() if item is not None or aliases[a] in required
            }

        setattr(builders, name, SimpleNamespace(model_validate=build))
    source.append(f"{'enum' if is_enum else 'class'} {name} {{\n" + "\n".join(lines) + "\n}")
    return name


PEERS = {
    "json.loads": json_loads,
    "LangChain": langchain,
    "json-repair": json_repair,
    "json-repair with the schema": json_repair_with_schema,
    "repairjson": repairjson,
    "outputguard": outputguard,
    "BAML": baml,
}
