"""What an endpoint is, and the ones that are known by name."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Literal, TypeAlias

Api: TypeAlias = Literal["chat", "responses"]
TokenParameter: TypeAlias = Literal["max_tokens", "max_completion_tokens"]
# How to ask for any JSON object: with `json_object`, with a schema that allows anything, or not at all.
JsonMode: TypeAlias = Literal["json_object", "json_schema", "none"]
# The firmest `tool_choice` that is obeyed.
ToolChoice: TypeAlias = Literal["named", "required", "auto"]


@dataclass(frozen=True, slots=True, kw_only=True)
class Endpoint:
    """An address and its dialect. The defaults are what most compatible servers understand."""

    name: str
    base_url: str | None  # None where every user has their own.
    family: str = ""  # Whose behaviour it has, for `quirks`.
    key_variable: str | None = None
    needs_key: bool = False
    prices: str | None = None  # The provider's id in genai-prices.
    api: Api = "chat"
    token_parameter: TokenParameter = "max_tokens"
    json_mode: JsonMode = "json_object"
    strict: bool = True
    tool_choice: ToolChoice = "named"
    temperature: bool = True
    stream: bool = True
    stream_usage: bool = True
    deadline: float = 600.0  # Seconds for one whole reply.
    resends: int = 3


def _hosted(name: str, base_url: str | None, key_variable: str, prices: str) -> Endpoint:
    return Endpoint(
        name=name, family=name, base_url=base_url, key_variable=key_variable, needs_key=True, prices=prices
    )


def _own_machine(name: str, port: int) -> Endpoint:
    return Endpoint(name=name, family=name, base_url=f"http://localhost:{port}/v1")


_OPENAI = replace(
    _hosted("openai", "https://api.openai.com/v1", "OPENAI_API_KEY", "openai"),
    token_parameter="max_completion_tokens",
)
_GEMINI_URL = "https://generativelanguage.googleapis.com/v1beta/openai"

PRESETS: Mapping[str, Endpoint] = {
    endpoint.name: endpoint
    for endpoint in (
        _OPENAI,
        replace(_OPENAI, name="openai-responses", api="responses"),
        replace(
            _hosted("anthropic", "https://api.anthropic.com/v1", "ANTHROPIC_API_KEY", "anthropic"),
            json_mode="none",
        ),
        replace(
            _hosted("azure", None, "AZURE_OPENAI_API_KEY", "azure"), token_parameter="max_completion_tokens"
        ),
        replace(
            _hosted("deepseek", "https://api.deepseek.com", "DEEPSEEK_API_KEY", "deepseek"), strict=False
        ),
        _hosted("gemini", _GEMINI_URL, "GEMINI_API_KEY", "google"),
        replace(
            _hosted("groq", "https://api.groq.com/openai/v1", "GROQ_API_KEY", "groq"),
            token_parameter="max_completion_tokens",
        ),
        _hosted("openrouter", "https://openrouter.ai/api/v1", "OPENROUTER_API_KEY", "openrouter"),
        replace(_own_machine("llamacpp", 8080), tool_choice="required"),
        replace(_own_machine("lmstudio", 1234), json_mode="json_schema", tool_choice="required"),
        replace(_own_machine("ollama", 11434), tool_choice="auto"),
        _own_machine("vllm", 8000),
    )
}
