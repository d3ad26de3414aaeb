"""Opens the envelopes that APIs put around an answer: a tool call, a JSON-RPC request, content blocks.

An envelope may be nested in others, as a call is in `{"tool_calls": [{"function": ...}]}`. It is opened
only if it holds exactly one call, or no call and exactly one text.
"""

from typing import NamedTuple

from workbench.core.values import Json, same

# Keys are compared in lower case without underscores, so that `toolUseId` and `tool_use_id` are one.
_NAMES = frozenset(
    {"name", "tool", "toolname", "function", "functionname", "action", "method", "recipientname"}
)
_ARGUMENTS = frozenset({"arguments", "parameters", "params", "args", "input", "actioninput", "toolinput"})
_BOOKKEEPING = frozenset(
    {"type", "id", "callid", "toolcallid", "tooluseid", "index", "jsonrpc", "status", "role", "phase",
     "annotations", "logprobs", "thoughtsignature", "extras", "servername", "iserror", "caller",
     "citations", "cachecontrol"}
)  # fmt: skip
_HOLD_CALLS = frozenset({"toolcalls", "toolcall", "tooluses", "tooluse", "functioncall", "function"})
_HOLD_BLOCKS = frozenset({"content", "parts"})
_KEYS = _NAMES | _ARGUMENTS | _HOLD_CALLS | _HOLD_BLOCKS | {"text", "result"}
_TEXT_TYPES = ("text", "output_text")
_THOUGHT_TYPES = ("reasoning", "thinking", "redacted_thinking", "thought", "reasoning_content")


class Contents(NamedTuple):
    calls: list[tuple[Json, Json]]  # The name and the arguments of each different call.
    texts: list[str]


def contents(value: Json) -> Contents | None:
    """The calls and texts in an envelope, without thoughts and commentary. None if it is no envelope."""
    found = Contents([], [])
    return found if _collect(value, found) else None


def _collect(value: Json, found: Contents) -> bool:
    if isinstance(value, list):
        return bool(value) and all(isinstance(item, dict) and _collect(item, found) for item in value)
    if not isinstance(value, dict) or len(value) > 8:
        return False
    kind = value.get("type")
    if kind in _THOUGHT_TYPES or (value.get("thought") is True and "text" in value):
        return True
    if value.get("phase") == "commentary" or value.keys() == {"reasoningContent"}:
        return True
    own = {}
    for key, item in value.items():
        name = key.replace("_", "").lower()
        if item is None or name in _BOOKKEEPING:
            continue
        if name not in _KEYS:
            return False
        own[name] = item
    if len(own) == 2 and (names := own.keys() & _NAMES) and (arguments := own.keys() & _ARGUMENTS):
        call = own[names.pop()], own[arguments.pop()]
        if not (isinstance(call[0], str) and isinstance(call[1], dict | list | str)):
            return False
        if call[0] == "tools/call":  # MCP: the request's parameters are themselves a call.
            return _collect(call[1], found)
        if len(found.calls) < 2 and not any(same(list(call), list(other)) for other in found.calls):
            found.calls.append(call)
        return True
    if own.keys() == {"text"} and isinstance(own["text"], str) and kind in (*_TEXT_TYPES, None):
        found.texts.append(own["text"])
        return True
    if isinstance(own.get("content"), str) and value.get("role") == "assistant":
        found.texts.extend(filter(None, [own.pop("content")]))
        if not own:
            return True
    holders = _HOLD_CALLS | _HOLD_BLOCKS | ({"result"} if "jsonrpc" in value else set())
    return bool(own) and own.keys() <= holders and all(_collect(item, found) for item in own.values())
