"""Tools that the model may call: a recipe's look-up tables, and functions passed to `run`."""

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
from workbench.recipes.sections import Tool

MAX_ROUNDS = 8  # After this many rounds of tool calls in a run, the tools are no longer offered.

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
            raise InputError(f"The tool name {lookup.spec.name!r} is already in use. Rename the tool.")
        lookups[lookup.spec.name] = lookup
    return lookups


async def look_up(lookups: Mapping[str, Lookup], call: ToolCall) -> str:
    """The tool's result, or an explanation of a wrong call. An exception in a function is raised."""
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
    """The messages that add the model's tool calls and their results to the conversation."""
    calls = [
        # Several servers parse past arguments, and refuse the request if they are broken.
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

    # Validate with a wrapper that does not call the function, so that a ValidationError raised inside the
    # function is not mistaken for wrong arguments from the model.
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
        raise InputError(f"Cannot offer {name} as a tool. Remove its positional-only parameters and *args.")

    def answer(arguments: dict[str, Any]) -> Any:
        try:
            call = adapter.validate_python(arguments)
        except ValidationError as error:
            errors = (f"{'.'.join(map(str, each['loc']))}: {each['msg']}" for each in error.errors())
            return f"Wrong arguments. {'; '.join(errors)}"
        return call()

    return Lookup(
        ToolSpec(name=name, description=inspect.getdoc(function) or "", parameters=parameters), answer
    )
