"""Turns a pasted or recorded request of any supported API into a recipe that sends the same body.

The recipe is checked by building its request. A field that the recipe's settings do not reproduce goes
into `extra_body`, and whatever still differs is listed for the user.
"""

import json
import os
import shlex
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from difflib import SequenceMatcher
from itertools import zip_longest
from typing import Any

from rapidfuzz.distance import Prefix

from workbench.core.attachments import is_web_address
from workbench.core.messages import Api
from workbench.core.values import Json, Location, dump, json_path, same, shorten
from workbench.endpoints.connect import preview
from workbench.endpoints.demo import DEMO
from workbench.endpoints.settings import known_endpoints
from workbench.errors import RecipeError
from workbench.pipeline.pipeline import Pipeline
from workbench.providers.bodies import APIS, request_api
from workbench.providers.fields import make_patch, pick, without
from workbench.recipes.chat_request import as_examples, read_model_settings, read_prompt
from workbench.recipes.recipe import Recipe
from workbench.recipes.request_fields import CONVERSATION_FIELDS, find_address_or_key
from workbench.running.plan import make_plan
from workbench.running.records import Run

_ENDPOINT_BY_MODEL = {"claude": "anthropic", "gemini": "gemini", "deepseek-": "deepseek"}
_MAX_EXAMPLE_INPUT = 20_000  # Characters. A longer input is returned as the row, but not kept in the recipe.


@dataclass(frozen=True, slots=True)
class ImportedRequest:
    recipe: Recipe
    row: dict[str, Any]  # The request's own input: its last user message, and its images and PDFs.
    differences: tuple[str, ...]  # Between the original body and the one that the recipe sends for `row`.


def import_request(request: str | dict[str, Any], api: Api | None = None) -> ImportedRequest:
    """`request` is a body, or text that holds one, such as a curl command. No address or key is copied."""
    body, url = _read_text(request) if isinstance(request, str) else (request, "")
    by_path = (name for name, module in APIS.items() if url.endswith(module.PATH))
    try:
        recipe, row = _first_draft(body, api or next(by_path, None) or request_api(body), url)
        if extra_body := _extra_body(_body_sent(recipe, row), body):
            recipe = recipe.edit({"model.extra_body": extra_body})
        return ImportedRequest(recipe, row, tuple(_differences(body, _body_sent(recipe, row), ())))
    except (AttributeError, LookupError, TypeError):
        raise RecipeError(
            "This is not a Chat Completions, Responses or Messages request. "
            "Each message needs a role and content, and each tool a name."
        ) from None


def restore_run(run: Run) -> ImportedRequest:
    """The recipe and input that send this run's request again.

    The recipe that is stored with a recorded call has only what checking needs, so the body is imported.
    """
    if run.call is None:
        return ImportedRequest(run.recipe, dict(run.input), ())
    imported, stored = import_request(dict(run.call.body), run.call.api), run.recipe.to_dict()
    kept: dict[str, Any] = {
        key: stored[key] for key in ("name", "repair", "rules", "checks") if key in stored
    }
    return ImportedRequest(imported.recipe.edit(kept), imported.row, imported.differences)


def _read_text(text: str) -> tuple[dict[str, Any], str]:
    """The body, and the address if the text is a curl command."""
    url = ""
    if text.lstrip().startswith("curl"):
        with suppress(ValueError):
            words = shlex.split(text.replace("\\\r\n", " ").replace("\\\n", " "))
            url = next(filter(is_web_address, words), "")
            text = next((word for word in words if word.lstrip().startswith("{")), text)
    with suppress(ValueError, RecursionError):  # The pipeline's size limit is too low for an inline image.
        if isinstance(body := json.loads(text), dict) and not body.keys().isdisjoint(("messages", "input")):
            return body, url
    either = [{"required": ["messages"]}, {"required": ["input"]}]
    trace = Pipeline({"type": "object", "anyOf": either}).repair(text)
    if not trace.ok:
        raise RecipeError(
            f"No chat request was found. {trace.problems[0].message} "
            "Paste the request's JSON body, with its `messages` or `input`."
        )
    return trace.value, url


def _first_draft(body: dict[str, Any], api: Api, url: str) -> tuple[Recipe, dict[str, Any]]:
    chat = APIS[api].to_chat(body)
    model, schema = read_model_settings(chat)
    model["name"] = _model_name(body.get("model"), api, url)
    if api != "chat":
        model |= {"api": api, "token_parameter": None}
    prompt, row = read_prompt(chat["messages"])
    if schema is not None:
        prompt["off"] = ["schema"]  # The request did not describe it in words.
    examples = as_examples(prompt["turns"])
    if examples and all(Pipeline(schema).repair(dump(each["output"])).ok for each in examples):
        prompt |= {"examples": examples, "turns": []}
    # An image's web address is left out of the example, because a recipe never holds an address.
    example = {
        name: "" if name != "input" and is_web_address(cell) else str(cell) for name, cell in row.items()
    }
    inputs = [example] if example and len(dump(example)) <= _MAX_EXAMPLE_INPUT else []
    name = pick(model, str, "send_schema_as", "name") or "imported"
    data = {"name": name, "model": model, "prompt": prompt, "schema": schema, "inputs": inputs}
    return Recipe.from_dict(data), row


def _model_name(model: str | None, api: Api, url: str) -> str:
    """A body does not say where it was sent, so the endpoint is the likeliest one for this model."""
    if not model or model == DEMO:
        return DEMO
    at_url = (name for name, each in known_endpoints().items() if url.startswith(f"{each.base_url}/"))
    if endpoint := next(at_url, None):
        return f"{endpoint}/{model}"
    if api == "anthropic":
        return f"anthropic/{model}"
    if os.environ.get("OPENAI_BASE_URL"):  # The application's own OpenAI client sends every model there.
        return f"openai/{model}"
    by_name = (name for start, name in _ENDPOINT_BY_MODEL.items() if model.startswith(start))
    return f"{'openrouter' if '/' in model else next(by_name, 'openai')}/{model}"


def _body_sent(recipe: Recipe, row: dict[str, Any]) -> dict[str, Any]:
    return preview(recipe.model.name, make_plan(recipe).first_request(row)[0]).body


def _extra_body(sent: dict[str, Any], original: dict[str, Any]) -> dict[str, Any]:
    patch = make_patch(*(without(each, *CONVERSATION_FIELDS, "tools") for each in (sent, original)))
    # A patch inside the schema would undo the user's later edits to it.
    for place in (("response_format", "json_schema"), ("text", "format"), ("output_config", "format")):
        if pick(sent, dict, *place) and (inner := pick(patch, dict, *place)):
            inner.pop("schema", None)
    own = [_tool_name(tool) for tool in sent.get("tools", ())]
    others = [tool for tool in original.get("tools") or () if _tool_name(tool) not in own]
    patch = {key: value for key, value in patch.items() if find_address_or_key({key: value}) is None}
    if others or original.get("tools") == []:
        patch["tools"] = [tool for tool in others if find_address_or_key(tool) is None]
    return patch


def _tool_name(tool: Json) -> str | None:
    return pick(tool, str, "function", "name") or pick(tool, str, "name")


def _differences(original: Json, sent: Json, at: Location) -> Iterator[str]:
    """Values that are left out are never quoted, because one may be a key."""
    if same(original, sent):
        return
    if isinstance(original, dict) and isinstance(sent, dict):
        for key in original | sent:
            if key not in sent:
                yield _left_out((*at, key), original[key])
            elif key not in original:
                yield f"{_place((*at, key))} is added: {_quoted(sent[key])}."
            else:
                yield from _differences(original[key], sent[key], (*at, key))
    elif isinstance(original, list) and isinstance(sent, list):
        yield from _list_differences(original, sent, at)
    else:
        are_texts = isinstance(original, str) and isinstance(sent, str)
        if are_texts and (start := Prefix.similarity(original, sent) - 20) > 0:  # Quote where they differ.
            original, sent = f"…{original[start:]}", f"…{sent[start:]}"
        yield f"{_place(at)} is sent as {_quoted(sent)}, not {_quoted(original)}."


def _list_differences(original: list[Json], sent: list[Json], at: Location) -> Iterator[str]:
    before, after = ([json.dumps(item, sort_keys=True) for item in items] for items in (original, sent))
    if sorted(before) == sorted(after):
        yield f"The entries of {_place(at)} are sent in another order."
        return
    for _, start, end, sent_start, sent_end in SequenceMatcher(None, before, after, False).get_opcodes():
        for old, new in zip_longest(range(start, end), range(sent_start, sent_end)):
            if new is None:
                yield _left_out((*at, old), original[old])
            elif old is None:
                yield f"{_place((*at, new))} is added: {_quoted(sent[new])}."
            else:
                yield from _differences(original[old], sent[new], (*at, old))


def _left_out(location: Location, value: Json) -> str:
    if value is None:
        return f"{_place(location)} is null, and is left out."
    if find_address_or_key({str(location[-1]): value}) is not None:
        return f"{_place(location)} is left out, because a recipe cannot hold an address or key."
    kind = pick(value, str, "type")
    return f"{_place(location)}{f' ({shorten(kind)})' if kind else ''} is left out."


def _place(location: Location) -> str:
    return shorten(json_path(location).removeprefix("$").removeprefix("."), 120)


def _quoted(value: Json) -> str:
    return shorten(dump(value), 80)
