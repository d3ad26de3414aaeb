"""A recipe from a pasted Chat Completions or Responses request."""

from typing import Any

from workbench.core.values import Json
from workbench.errors import RecipeError
from workbench.pipeline.pipeline import Pipeline
from workbench.recipes.recipe import Recipe
from workbench.recipes.sandbox import literal


def recipe_from_request(text: str) -> Recipe:
    """Take the messages, schema and settings. Nothing else is read, so no address or key comes along."""
    either = [{"required": ["messages"]}, {"required": ["input"]}]
    trace = Pipeline({"type": "object", "anyOf": either}).repair(text)
    if not trace.ok:
        raise RecipeError(
            f"No chat request was found. {trace.problems[0].message} "
            "Paste the request's JSON body, with its `messages`."
        )
    try:
        return Recipe.from_dict(_recipe(trace.value))
    except (AttributeError, LookupError, TypeError):
        raise RecipeError(
            "The request is not in the Chat Completions or Responses form. "
            "Each message needs a role and text content, and each tool a name and parameters."
        ) from None


def _recipe(request: dict[str, Any]) -> dict[str, Any]:
    listed: Json = request.get("messages", request.get("input"))
    messages = [{"role": "user", "content": listed}] if isinstance(listed, str) else listed
    system = [_text(request.get("instructions") or request.get("system"))]
    examples, asked = [], list[str]()
    for message in messages:
        content = _text(message.get("content"))
        if message["role"] in ("system", "developer"):
            system.append(content)
        elif message["role"] == "user":
            asked.append(content)
        elif message["role"] == "assistant" and content:
            answer = Pipeline().repair(content)
            if asked and answer.ok:
                examples.append({"input": "\n\n".join(asked), "output": answer.value})
            else:
                # A recipe has no place for small talk, so the exchange is kept as part of the instructions.
                system += [*(f"User: {turn}" for turn in asked), f"Assistant: {content}"]
            asked = []
    mode, schema = _output(request)
    name = request.get("model") or "demo"
    limits = (request.get(key) for key in ("max_completion_tokens", "max_output_tokens", "max_tokens"))
    return {
        "name": "imported",
        "model": {
            "name": name if "/" in name or name == "demo" else f"openai/{name}",
            "mode": mode,
            "temperature": request.get("temperature"),
            "max_tokens": next(filter(None, limits), None),
        },
        "prompt": {
            "instructions": literal("\n\n".join(filter(None, system))),
            "examples": examples,
            "off": ["schema"] if schema else [],  # The request did not describe it in words either.
        },
        "schema": schema,
        "inputs": [{"input": "\n\n".join(asked)}] if asked else [],
    }


def _text(content: Json) -> str:
    if not isinstance(content, list):
        return "".join([content or ""])
    if any("text" not in part for part in content):
        raise RecipeError("The request holds an image, audio or a file, and a recipe only text. Remove it.")
    return "\n".join(part["text"] for part in content)


def _output(request: dict[str, Any]) -> tuple[str, Json]:
    form = request.get("response_format") or (request.get("text") or {}).get("format") or {}
    if form.get("type") == "json_schema":
        return "strict", form.get("json_schema", form)["schema"]
    if form.get("type") == "json_object":
        return "json", form.get("schema")
    tools = [tool.get("function", tool) for tool in request.get("tools") or ()]
    if isinstance(choice := request.get("tool_choice"), dict):
        tools = [tool for tool in tools if tool.get("name") == choice.get("function", choice).get("name")]
    if len(tools) == 1:
        return "tool", tools[0].get("parameters") or tools[0].get("input_schema")
    return "text", None
