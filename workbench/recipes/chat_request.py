"""Creates a recipe from a pasted Chat Completions, Responses or Messages request."""

from typing import Any

from workbench.core.messages import Request
from workbench.errors import RecipeError
from workbench.pipeline.pipeline import Pipeline
from workbench.providers.bodies import read_request
from workbench.recipes.recipe import Recipe
from workbench.recipes.sandbox import literal


def recipe_from_request(text: str) -> Recipe:
    """Take the messages, schema and settings. Nothing else is read, so no address or key is copied."""
    either = [{"required": ["messages"]}, {"required": ["input"]}]
    trace = Pipeline({"type": "object", "anyOf": either}).repair(text)
    if not trace.ok:
        raise RecipeError(
            f"No chat request was found. {trace.problems[0].message} "
            "Paste the request's JSON body, with its `messages`."
        )
    try:
        return Recipe.from_dict(_recipe(read_request(trace.value), trace.value.get("model") or "demo"))
    except (AttributeError, LookupError, TypeError):
        raise RecipeError(
            "The request is not in the Chat Completions or Responses form. "
            "Each message needs a role and text content, and each tool a name and parameters."
        ) from None


def _recipe(request: Request, name: str) -> dict[str, Any]:
    system, examples, asked = [], [], list[str]()
    for message in request.messages:
        content = message["content"]
        if message["role"] in ("system", "developer"):
            system.append(content)
        elif message["role"] == "user":
            asked.append(content)
        elif message["role"] == "assistant" and content:
            answer = Pipeline().repair(content)
            if asked and answer.ok:
                examples.append({"input": "\n\n".join(asked), "output": answer.value})
            else:
                # A recipe cannot hold turns that are not examples, so they are added to the instructions.
                system += [*(f"User: {turn}" for turn in asked), f"Assistant: {content}"]
            asked = []
    return {
        "name": "imported",
        "model": {
            "name": name if "/" in name or name == "demo" else f"openai/{name}",
            "mode": request.mode,
            "temperature": request.temperature,
            "max_tokens": request.max_tokens,
        },
        "prompt": {
            "instructions": literal("\n\n".join(filter(None, system))),
            "examples": examples,
            "off": ["schema"] if request.schema else [],  # The request did not describe it in words either.
        },
        "schema": request.schema,
        "inputs": [{"input": "\n\n".join(asked)}] if asked else [],
    }
