"""What a request body asks for: its format, its tools and its messages. The one reader of all three APIs.

The body is another program's, recorded, logged or pasted, so any field may be missing or mistyped.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

from workbench.core.finish import TOKEN_LIMITS
from workbench.core.messages import Api, Message
from workbench.core.values import Json, value_at
from workbench.errors import InputError
from workbench.providers.bodies import APIS
from workbench.providers.fields import pick, without

# Where each API puts the format of the reply's text.
FORMAT_PLACES = (("response_format",), ("text", "format"), ("output_config", "format"), ("output_format",))


@dataclass(frozen=True, slots=True)
class Format:
    """One form of structured answer: a response format, or the arguments of a tool."""

    mode: Literal["text", "json", "strict", "tool"]
    schema: dict[str, Any] | None = None
    details: Mapping[str, Json] = field(default_factory=dict)  # The fields beside the schema.

    @property
    def name(self) -> str | None:
        return pick(self.details, str, "name")


@dataclass(frozen=True)
class RequestBody:
    body: dict[str, Any]
    api: Api = "chat"  # Only the messages depend on it.

    @property
    def model(self) -> str:
        return pick(self.body, str, "model") or "unknown"

    @property
    def token_limit(self) -> int | None:
        return next(filter(None, (pick(self.body, int, name) for name in TOKEN_LIMITS)), None)

    @cached_property
    def format(self) -> Format | None:
        """The format that the reply's text must have."""
        for place in FORMAT_PLACES:
            form = pick(self.body, dict, *place) or {}
            details = pick(form, dict, "json_schema") or without(form, "type")
            schema = pick(details, dict, "schema")
            if form.get("type") == "json_object":
                return Format("json", schema)  # llama.cpp takes a schema here.
            if form.get("type") == "json_schema" or schema is not None:
                return Format("strict", schema, without(details, "schema"))
        return None

    @cached_property
    def tools(self) -> dict[str, Format]:
        """The functions that are offered, by name."""
        forms = filter(None, map(_function, self._listed_tools()))
        return {form.name: form for form in forms if form.name}

    @property
    def offers_only_functions(self) -> bool:
        """If not, the reply may use a tool whose name or result the request does not show."""
        return bool(self.tools) and all(map(_function, self._listed_tools()))

    @property
    def forced_tool(self) -> str | None:
        """The one tool that the model must call. One that is merely offered may be a look-up."""
        if name := pick(self._tool_choice, str, "name") or pick(self._tool_choice, str, "function", "name"):
            return name
        is_the_only_one = len(self.tools) == 1 and self.offers_only_functions
        return next(iter(self.tools)) if is_the_only_one and self._requires_any_tool else None

    @property
    def must_call_a_tool(self) -> bool:
        return self._requires_any_tool or self.forced_tool is not None

    @property
    def answer_format(self) -> Format | None:
        """The form of the final answer: the response format, or else the tool that must be called."""
        return self.format or self.tools.get(self.forced_tool or "")

    @cached_property
    def as_chat(self) -> dict[str, Any]:
        """The same request for Chat Completions. Raises `InputError` if its API does not define it."""
        try:
            return dict(APIS[self.api].to_chat(self.body))
        except (LookupError, TypeError, AttributeError, RecursionError):
            raise InputError("The request is not a JSON body that this API defines.") from None

    @cached_property
    def messages(self) -> tuple[Message, ...]:
        """In the Chat Completions form. An image or a file is only named."""
        return tuple(map(_text_only, pick(self.as_chat, list, "messages") or ()))

    @property
    def row(self) -> dict[str, str]:
        """The run's input: the last user message."""
        texts = (message["content"] for message in reversed(self.messages) if message["role"] == "user")
        return {"input": next(texts, "")}

    @property
    def instructions(self) -> str:
        system = (each["content"] for each in self.messages if each["role"] in ("system", "developer"))
        return "\n\n".join(system)

    @property
    def _tool_choice(self) -> Json:
        return self.body.get("tool_choice") or self.body.get("function_call")

    @property
    def _requires_any_tool(self) -> bool:
        choice = self._tool_choice
        among_some = value_at(choice, "mode") or value_at(choice, "allowed_tools", "mode")
        return (among_some or value_at(choice, "type") or choice) in ("required", "any")

    def _listed_tools(self) -> Iterator[Json]:
        for tool in (*(pick(self.body, list, "tools") or ()), *(pick(self.body, list, "functions") or ())):
            if pick(tool, str, "type") == "namespace":
                yield from pick(tool, list, "tools") or ()
            else:
                yield tool


def _function(tool: Json) -> Format | None:
    """None for a tool that takes free text, or is one of the provider's own."""
    fields = pick(tool, dict, "function") or pick(tool, dict) or {}
    schema_key = "input_schema" if "input_schema" in fields else "parameters"
    if schema_key not in fields and pick(tool, str, "type") not in ("function", None):
        return None
    is_wrapper_type = fields.get("type") == "function"
    details = without(fields, schema_key, "type") if is_wrapper_type else without(fields, schema_key)
    return Format("tool", pick(fields, dict, schema_key), details)


def _text_only(message: Json) -> Message:
    parts = pick(message, list, "content") or ()
    texts = (pick(part, str, "text") or f"[{pick(part, str, 'type') or 'part'}]" for part in parts)
    shown = {"role": pick(message, str, "role"), "content": pick(message, str, "content") or "\n".join(texts)}
    return shown | ({"tool_calls": calls} if (calls := pick(message, list, "tool_calls")) else {})
