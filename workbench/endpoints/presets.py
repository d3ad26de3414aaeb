"""The settings that describe an endpoint, and the built-in presets for known providers."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal, TypeAlias

from workbench.core.messages import Api, TokenParameter

EXAMPLE_MODEL = "openai/gpt-6-luna"  # The one model that messages and placeholders name.

# How to ask for any JSON object: with `json_object`, with a schema that allows anything, or not at all.
JsonMode: TypeAlias = Literal["json_object", "json_schema", "none"]
# The strictest `tool_choice` that the server supports.
ToolChoice: TypeAlias = Literal["named", "required", "auto"]


@dataclass(frozen=True, slots=True, kw_only=True)
class Endpoint:
    """An address and the features that it supports. The defaults suit most OpenAI-compatible servers."""

    name: str
    base_url: str | None  # None if each user has their own address, as with Azure.
    family: str = ""  # The provider whose special cases apply; see `request_body.py`.
    key_variable: str | None = None
    needs_key: bool = False
    prices: str | None = None  # The provider's id in genai-prices.
    api: Api = "chat"
    apis: tuple[Api, ...] = ("chat", "responses", "anthropic")  # Those that a recipe may ask for instead.
    token_parameter: TokenParameter = "max_tokens"
    json_mode: JsonMode = "json_object"
    strict: bool = True
    tool_choice: ToolChoice = "named"
    refused: frozenset[str] = frozenset()  # Left out from now on. `failures._REFUSABLE` has the names.
    cache_api: Api | None = None  # The API to use instead where caching pays, if `api` has no cache.
    stream: bool = True
    stream_usage: bool = True
    deadline: float = 600.0  # Seconds for one whole reply.
    resends: int = 3
    requests_per_minute: int | None = None  # These two apply to each of its models separately.
    tokens_per_minute: int | None = None
    headers: tuple[tuple[str, str], ...] = ()  # A value may contain ${VARIABLE}; see `resolve.py`.


def _hosted(name: str, base_url: str | None, **settings: Any) -> Endpoint:
    settings = {"key_variable": f"{name.upper()}_API_KEY", "prices": name} | settings
    return Endpoint(name=name, family=name, base_url=base_url, needs_key=True, **settings)


def _local_server(name: str, port: int, **settings: Any) -> Endpoint:
    return Endpoint(name=name, family=name, base_url=f"http://localhost:{port}/v1", **settings)


_LIKE_OPENAI = {"token_parameter": "max_completion_tokens", "apis": ("chat", "responses")}
_OPENAI = _hosted("openai", "https://api.openai.com/v1", **_LIKE_OPENAI)
_ANTHROPIC = _hosted(
    "anthropic", "https://api.anthropic.com/v1", json_mode="none", apis=("chat", "anthropic")
)

PRESETS: Mapping[str, Endpoint] = {
    endpoint.name: endpoint
    for endpoint in (
        _OPENAI,
        replace(_OPENAI, name="openai-responses", api="responses"),
        replace(_ANTHROPIC, cache_api="anthropic"),
        replace(_ANTHROPIC, name="anthropic-messages", api="anthropic"),
        _hosted("azure", None, key_variable="AZURE_OPENAI_API_KEY", **_LIKE_OPENAI),
        _hosted("deepseek", "https://api.deepseek.com", strict=False, apis=("chat", "responses")),
        _hosted(
            "gemini",
            "https://generativelanguage.googleapis.com/v1beta/openai",
            prices="google",
            apis=("chat",),
        ),
        _hosted("groq", "https://api.groq.com/openai/v1", **_LIKE_OPENAI),
        _hosted("openrouter", "https://openrouter.ai/api/v1"),
        _local_server("llamacpp", 8080, tool_choice="required"),
        _local_server("lmstudio", 1234, json_mode="json_schema", tool_choice="required"),
        _local_server("ollama", 11434, tool_choice="auto"),
        _local_server("vllm", 8000),
    )
}
