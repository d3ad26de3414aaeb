"""Look-up tools: a recipe's tables and the library's callables, behind one interface."""

import functools
import inspect
import json
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, cast

from pydantic import PydanticUserError, TypeAdapter, ValidationError
from pydantic_core import to_jsonable_python

from workbench.core.messages import ANSWER_TOOL, Message, Reply, ToolCall, ToolSpec
from workbench.core.values import dump, shorten
from workbench.errors import InputError
from workbench.recipes.recipe import Tool

MAX_ROUNDS = 8  # Round trips that one run may spend on look-ups. After them the tools are withdrawn.

_LISTED_KEYS = 50
_TOOL_NAME = re.compile(r"[A-Za-z0-9_-]{1,64}")


@dataclass(frozen=True, slots=True)
class Lookup:
    spec: ToolSpec
    answer: Callable[[dict[str, Any]], Any]  # May return an awaitable.


def prepare_lookups(tables: Iterable[Tool], functions: Iterable[Callable[..., Any]]) -> dict[str, Lookup]:
    lookups: dict[str, Lookup] = {}
    for lookup in (*map(_from_table, tables), *map(_from_function, functions)):
        if lookup.spec.name in (*lookups, ANSWER_TOOL):
            raise InputError(f"The tool name {lookup.spec.name!r} is taken. Give each tool its own name.")
        lookups[lookup.spec.name] = lookup
    return lookups


async def look_up(lookups: Mapping[str, Lookup], call: ToolCall) -> str:
    """The result for the model. Its own mistakes are explained to it; a function's exceptions are raised."""
    if call.name not in lookups:
        return f"There is no tool {dump(shorten(call.name))}. The tools are: {', '.join(lookups)}."
    arguments = _arguments(call)
    if arguments is None:
        return "The arguments must be one JSON object."
    result = lookups[call.name].answer(arguments)
    if inspect.isawaitable(result):
        result = await result
    return result if isinstance(result, str) else dump(to_jsonable_python(result, fallback=str))


def lookup_messages(reply: Reply, results: Iterable[str]) -> list[Message]:
    """The model's calls and their results, as the next request carries them."""
    calls = [
        # Several servers parse past arguments, and refuse the whole request over broken ones.
        {
            "id": call.id,
            "type": "function",
            "function": {"name": call.name, "arguments": call.arguments if _arguments(call) else "{}"},
        }
        for call in reply.lookups
    ]
    answers = [
        {"role": "tool", "tool_call_id": call.id, "content": result}
        for call, result in zip(reply.lookups, results, strict=True)
    ]
    return [{"role": "assistant", "content": reply.text or None, "tool_calls": calls}, *answers]


def _arguments(call: ToolCall) -> dict[str, Any] | None:
    try:
        arguments = json.loads(call.arguments or "{}")
    except (ValueError, RecursionError):
        return None
    return arguments if isinstance(arguments, dict) else None


def _from_table(tool: Tool) -> Lookup:
    def answer(arguments: dict[str, Any]) -> Any:
        key = arguments.get("key")
        if not isinstance(key, str):
            return 'Give one string argument, "key".'
        if key in tool.table:
            return tool.table[key]
        alike = [name for name in tool.table if name.casefold() == key.strip().casefold()]
        if len(alike) == 1:
            return tool.table[alike[0]]
        keys = ", ".join(list(tool.table)[:_LISTED_KEYS]) + (" …" if len(tool.table) > _LISTED_KEYS else "")
        return f"There is no entry {dump(shorten(key))}. The keys are: {keys}"

    parameters = {
        "type": "object",
        "properties": {"key": {"type": "string"}},
        "required": ["key"],
        "additionalProperties": False,
    }
    return Lookup(ToolSpec(name=tool.name, description=tool.description, parameters=parameters), answer)


def _from_function(function: Callable[..., Any]) -> Lookup:
    name = getattr(function, "__name__", "")
    if not callable(function) or not _TOOL_NAME.fullmatch(name):
        raise InputError(f"Cannot offer {function!r} as a tool. Give a function with a plain ASCII name.")

    # Validating through a stand-in keeps the model's bad arguments apart from the function's own errors.
    @functools.wraps(function)
    def bind(*args: Any, **kwargs: Any) -> Any:
        return functools.partial(function, *args, **kwargs)

    try:
        adapter = TypeAdapter[Callable[[], Any]](cast(Any, bind))
        parameters = adapter.json_schema()
    except (PydanticUserError, NameError) as error:
        raise InputError(
            f"Cannot offer {name} as a tool. Annotate its parameters with JSON types."
        ) from error
    if parameters.get("type") != "object":
        raise InputError(f"Cannot offer {name} as a tool. Every parameter must be one that can be named.")

    def answer(arguments: dict[str, Any]) -> Any:
        try:
            call = adapter.validate_python(arguments)
        except ValidationError as error:
            faults = (f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}" for fault in error.errors())
            return f"Wrong arguments. {'; '.join(faults)}"
        return call()

    return Lookup(
        ToolSpec(name=name, description=inspect.getdoc(function) or "", parameters=parameters), answer
    )
