"""Special cases for single providers that no endpoint setting covers."""

from collections.abc import Iterator
from typing import Any

from workbench.core.messages import Request
from workbench.core.values import Json
from workbench.endpoints.limits import estimate_tokens
from workbench.endpoints.presets import Endpoint
from workbench.schema.references import count_properties

_OLLAMA_CONTEXT = 4096
_AZURE_PROPERTIES, _AZURE_LEVELS = 100, 5


def adjust(endpoint: Endpoint, request: Request, body: dict[str, Any]) -> Iterator[str]:
    """Edit a Chat Completions body for its provider, and yield notes for the user."""
    strict = request.mode == "strict"
    match endpoint.family:
        case "openrouter":
            # Without this, OpenRouter may choose a host that ignores the format or the tools.
            body["provider"] = {"require_parameters": True}
        case "groq" if "response_format" in body:
            body.pop("stream", None)
            body.pop("stream_options", None)
        case "deepseek" if (
            "tools" in body or "temperature" in body
        ) and "thinking" not in request.extra_body:
            body["thinking"] = {"type": "disabled"}
            yield "Thinking was switched off: it makes DeepSeek ignore temperature and refuse forced tools."
        case "llamacpp" if strict:
            yield "llama.cpp skips keywords that it does not know, and never shows the model the schema."
        case "azure" if strict and _beyond_azure(request.schema):
            yield (
                f"The schema exceeds the {_AZURE_PROPERTIES} properties or {_AZURE_LEVELS} levels "
                "that Azure documents for strict mode."
            )
        case "ollama":
            if strict and body["model"].endswith("cloud"):
                yield "Ollama's cloud models do not enforce the schema."
            if estimate_tokens(request.messages) > _OLLAMA_CONTEXT:
                yield (
                    f"The prompt may be over {_OLLAMA_CONTEXT:,} tokens, and Ollama silently cuts what does "
                    "not fit its context. Check OLLAMA_CONTEXT_LENGTH."
                )


def _beyond_azure(schema: Json) -> bool:
    properties, levels = count_properties(schema)
    return properties > _AZURE_PROPERTIES or levels > _AZURE_LEVELS
