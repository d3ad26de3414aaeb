"""Build a recipe from an application's request: pasted, logged, or recorded by the proxy.

`import_request` checks its recipe by building the request again. A field that the recipe's settings do not
reproduce goes into `extra_body`, and whatever still differs is listed for the user.
"""

import json
import os
import shlex
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from difflib import SequenceMatcher
from functools import lru_cache
from itertools import count, zip_longest
from typing import Any

from rapidfuzz.distance import Prefix

from workbench.core.attachments import Attachment, is_web_address
from workbench.core.messages import Api
from workbench.core.values import Json, Location, dump, json_path, same, shorten, value_at
from workbench.endpoints.connect import preview
from workbench.endpoints.demo import DEMO, is_demo
from workbench.endpoints.settings import known_endpoints
from workbench.errors import InputError, RecipeError, WorkbenchError
from workbench.pipeline.pipeline import Pipeline
from workbench.providers.bodies import APIS, request_api
from workbench.providers.fields import make_patch, pick, without
from workbench.providers.request import FORMAT_PLACES, Format, RequestBody
from workbench.recipes.plan import make_plan
from workbench.recipes.recipe import Recipe
from workbench.recipes.sandbox import literal
from workbench.recipes.sections import CONVERSATION_FIELDS, SYSTEM_MESSAGE, USER_MESSAGE, find_address_or_key
from workbench.running.connection import Connection
from workbench.running.records import Run

_ENDPOINT_BY_MODEL = {"claude": "anthropic", "gemini": "gemini", "deepseek-": "deepseek"}
_NOT_A_REQUEST = (
    "This is not a Chat Completions, Responses or Messages request. "
    "Each message needs a role and content, and each tool a name."
)
_MAX_EXAMPLE_INPUT = 20_000  # Characters. A longer input is returned as the row, but not kept in the recipe.
_SAME_NAME = ("temperature", "top_p", "seed", "stop", "reasoning_effort")
_HAS_A_CONVERSATION = [
    {"required": ["messages"], "properties": {"messages": {"minItems": 1}}},
    {"required": ["input"]},
]
_ANY_SERVER = "http://server.invalid/v1"  # Only to build a body. Nothing is sent there.
_MAX_ESCAPES = 200
_TURN_KEYS = ("role", "content", "tool_calls", "tool_call_id", "field")
_PLAIN_SYSTEM = {"role": "system", "content": f"{{{{ {SYSTEM_MESSAGE} }}}}"}
_PLAIN_USER = {"role": "user", "content": f"{{{{ {USER_MESSAGE} }}}}"}


@dataclass(frozen=True, slots=True)
class ImportedRequest:
    recipe: Recipe
    row: dict[str, Any]  # The request's own input: its last user message, and its images and PDFs.
    body: dict[str, Any] = field(repr=False)  # The original, which may hold a key.
    differences: tuple[str, ...]  # Between that body and the one that the recipe sends for `row`.


def import_request(
    request: str | dict[str, Any],
    api: Api | None = None,
    *,
    connection: Connection | None = None,
    stored: Recipe | None = None,
) -> ImportedRequest:
    """`request` is a body, or text that holds one, such as a curl command. No address or key is copied.

    `connection` is where the user will send it, if not to the endpoint that the request suggests.
    `stored` is the recipe that the proxy stored with this call, which says where the call went.
    """
    body, url = _read_text(request) if isinstance(request, str) else (request, "")
    by_path = (name for name, module in APIS.items() if url.endswith(module.PATH))
    try:
        asked = RequestBody(body, api or next(by_path, None) or request_api(body))
        recipe, row = _first_draft(asked, url)
        if stored:
            recipe = recipe.edit(_model_of_call(stored, asked.model))
        if extra_body := _extra_body(_body_sent(recipe, row, connection), body):
            recipe = recipe.edit({"model.extra_body": extra_body})
        return ImportedRequest(recipe, row, body, find_differences(body, recipe, row, connection))
    except (AttributeError, LookupError, TypeError):
        raise RecipeError(_NOT_A_REQUEST) from None


def find_differences(
    body: dict[str, Any], recipe: Recipe, row: dict[str, Any], connection: Connection | None
) -> tuple[str, ...]:
    """Between `body` and the one that the recipe sends for `row`, apart from a model that the user chose."""
    sent = _body_sent(recipe, row, connection)
    if connection and connection.model:
        body, sent = without(body, "model"), without(sent, "model")
    return tuple(_differences(body, sent, ()))


def recipe_of_call(request: RequestBody, form: Format, name: str, endpoint: str | None) -> Recipe:
    """For the proxy: the call's instructions and settings, without the messages that vary between calls.

    `endpoint` is the upstream's name, if it is a known one.
    """
    model = _model_settings(request, form)
    model = ({"name": f"{endpoint}/{request.model}"} if endpoint else _at_own_server(request.model)) | model
    parts = {"schema": form.schema or None} | {f"model.{key}": value for key, value in model.items()}
    parts["prompt"] = {"instructions": literal(request.instructions), "off": ["schema"]}
    return _recipe_with(name, json.dumps(parts))


@lru_cache(maxsize=64)
def _recipe_with(name: str, parts_json: str) -> Recipe:
    recipe, parts = Recipe.from_dict({"name": name}), json.loads(parts_json)
    with suppress(WorkbenchError):
        return recipe.edit(parts)
    for place, part in parts.items():
        with suppress(WorkbenchError):  # A part that a recipe cannot hold is still in the recorded body.
            recipe = recipe.edit({place: part})
    return recipe


def _model_of_call(stored: Recipe, request_model: str) -> dict[str, Any]:
    """The edits that keep a recorded call at its own server, where an import would have to guess one."""
    name = stored.model.name
    if request_model == name:
        return {f"model.{key}": value for key, value in _at_own_server(name).items()}
    return {"model.name": name} if request_model == name.partition("/")[2] else {}


def restore_run(run: Run) -> ImportedRequest:
    """The recipe and input that send this run's request again.

    The recipe that is stored with a recorded call lacks its other messages, so the body is imported.
    """
    if run.call is None:
        return ImportedRequest(run.recipe, dict(run.input), {}, ())
    imported = import_request(dict(run.call.body), run.call.api, stored=run.recipe)
    stored = run.recipe.to_dict()
    kept: dict[str, Any] = {
        key: stored[key] for key in ("name", "repair", "rules", "checks") if key in stored
    }
    return replace(imported, recipe=imported.recipe.edit(kept))


def _read_text(text: str) -> tuple[dict[str, Any], str]:
    """The body, and the address if the text is a curl command."""
    url = ""
    if text.lstrip().startswith("curl"):
        with suppress(ValueError):
            words = shlex.split(text.replace("\\\r\n", " ").replace("\\\n", " "))
            url = next(filter(is_web_address, words), "")
            text = next((word for word in words if word.lstrip().startswith("{")), text)
    why = ""
    try:  # The pipeline's size limit is too low for an inline image.
        if isinstance(body := json.loads(text), dict) and not body.keys().isdisjoint(("messages", "input")):
            return body, url
    except json.JSONDecodeError as error:
        why = _syntax_error(error) if text.lstrip().startswith("{") else ""
    except (ValueError, RecursionError):
        why = "Its JSON is nested too deeply, or a number in it is too long. "
    # It may be a Python or JavaScript literal. A request that is cut off is not the application's.
    trace = Pipeline({"type": "object", "anyOf": _HAS_A_CONVERSATION}).repair(text, finish_reason="length")
    if not trace.ok:
        raise RecipeError(
            f"No chat request was found. {why}Paste the request's JSON body, with its `messages` or `input`."
        )
    return trace.value, url


def _syntax_error(error: json.JSONDecodeError) -> str:
    if error.msg.startswith("Unterminated") or not error.doc[error.pos :].strip():
        return f"Its JSON is cut off on line {error.lineno}. "
    cause = error.msg.removesuffix(" at")
    return f"Its JSON has an error on line {error.lineno}, column {error.colno}: {cause}. "


def _first_draft(request: RequestBody, url: str) -> tuple[Recipe, dict[str, Any]]:
    try:
        messages = request.as_chat["messages"]
    except InputError:
        raise RecipeError(_NOT_A_REQUEST) from None
    prompt, row = read_prompt(messages)
    form = request.answer_format or Format("text")
    if form.mode == "strict" and form.schema is None:
        raise RecipeError("The request's response format has no schema. Add it, or remove the format.")
    schema = (form.schema or {"type": "object"}) if form.mode == "tool" else form.schema
    model = _model_settings(request, form)
    if url and _endpoint_at(url) is None and request.body.get("model"):
        model |= _at_own_server(request.model)
    else:
        model["name"] = _model_name(request.body.get("model"), request.api, url)
    if schema is not None:
        prompt["off"] = ["schema"]  # The request did not describe it in words.
    examples = _as_examples(prompt["turns"])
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


def _model_settings(request: RequestBody, form: Format) -> dict[str, Any]:
    """The recipe's `model` section, without its name."""
    chat = request.as_chat
    settings = {name: chat.get(name) for name in _SAME_NAME}
    settings |= {"mode": form.mode, "stream": chat.get("stream") is True, "max_tokens": request.token_limit}
    if form.mode in ("strict", "tool"):
        settings["send_schema_as"] = dict(form.details)
    if request.api != "chat":
        settings["api"] = request.api
    elif request.token_limit:
        is_newer = pick(chat, int, "max_completion_tokens")
        settings["token_parameter"] = "max_completion_tokens" if is_newer else "max_tokens"
    return settings


def _at_own_server(model: str) -> dict[str, Any]:
    """A name such as openai/gpt-oss-20b would otherwise be taken for an endpoint's, and be sent there."""
    return {"name": model, "needs_base_url": "/" in model}


def _endpoint_at(url: str) -> str | None:
    addresses = [(name, each.base_url) for name, each in known_endpoints().items()]
    addresses.append(("openai", os.environ.get("OPENAI_BASE_URL", "").rstrip("/")))
    return next((name for name, address in addresses if address and url.startswith(f"{address}/")), None)


def _model_name(model: str | None, api: Api, url: str) -> str:
    """A body does not say where it was sent, so the endpoint is the likeliest one for this model."""
    if not model or model == DEMO:
        return DEMO
    if endpoint := _endpoint_at(url):
        return f"{endpoint}/{model}"
    if api == "anthropic":
        return f"anthropic/{model}"
    if os.environ.get("OPENAI_BASE_URL"):  # The application's own OpenAI client sends every model there.
        return f"openai/{model}"
    if ":" in model and "/" not in model and not model.startswith("ft:"):  # A tag, as in qwen3:8b.
        return f"ollama/{model}"
    by_name = (name for start, name in _ENDPOINT_BY_MODEL.items() if model.startswith(start))
    return f"{'openrouter' if '/' in model else next(by_name, 'openai')}/{model}"


def _body_sent(recipe: Recipe, row: dict[str, Any], connection: Connection | None) -> dict[str, Any]:
    request = make_plan(recipe).first_request(row)[0]
    if connection and connection.model and not is_demo(connection.model):
        return preview(connection.model, request, base_url=connection.base_url).body
    name = recipe.model.name
    is_at_own_server = recipe.model.needs_base_url or ("/" not in name and not is_demo(name))
    return preview(name, request, base_url=_ANY_SERVER if is_at_own_server else None).body


def _extra_body(sent: dict[str, Any], original: dict[str, Any]) -> dict[str, Any]:
    patch = make_patch(*(without(each, *CONVERSATION_FIELDS, "tools") for each in (sent, original)))
    # A copy of the schema would undo the user's later edits to it.
    for *parents, key in FORMAT_PLACES:
        holder = value_at(patch, *parents)
        form = pick(holder, dict, key) or {}
        details = pick(form, dict, "json_schema") or form
        if details.get("schema") is None:
            continue
        if form.get("type") == "json_schema":  # This endpoint takes no schema in that place.
            del holder[key]
        else:
            del details["schema"]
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


def read_prompt(messages: list[Json]) -> tuple[dict[str, Any], dict[str, Any]]:
    """The recipe's `prompt` section, and the input row: the last user message's text, and any files."""
    prompt: dict[str, Any] = {}
    row: dict[str, Any] = {}
    last_user = max((index for index, each in enumerate(messages) if each["role"] == "user"), default=None)
    turns = []
    for index, message in enumerate(messages):
        text = _main_text(message)
        template = _template(text)
        if text.strip() and index == 0 and message["role"] in ("system", "developer"):
            # The instructions are trimmed when they are sent, so the turn keeps the space around them.
            before, instructions, after = text.partition(text.strip())
            prompt["instructions"] = _template(instructions)
            template = f"{_template(before)}{_PLAIN_SYSTEM['content']}{_template(after)}"
        elif text and index == last_user:
            row["input"], template = text, _PLAIN_USER["content"]
        turns.append(_turn(message, text, template, row))
    if "input" not in row:
        prompt["user"] = ""  # So that no user message is added after the turns.
    start = 1 if turns[0] == _PLAIN_SYSTEM else 0
    end = -1 if turns[-1] == _PLAIN_USER else None
    return prompt | {"turns": turns[start:end]}, row


def _as_examples(turns: list[Json]) -> list[dict[str, Any]]:
    """The turns as few-shot examples, if all of them are inputs and JSON answers that would be sent alike."""
    if len(turns) % 2:
        return []
    examples = []
    for asked, answered in zip(turns[::2], turns[1::2], strict=True):
        try:
            output = json.loads(answered["content"])
        except (ValueError, TypeError, RecursionError):
            return []
        text = asked["content"]
        is_plain = isinstance(text, str) and "{{" not in text and asked == {"role": "user", "content": text}
        if not is_plain or answered != {"role": "assistant", "content": dump(output)}:
            return []
        examples.append({"input": text, "output": output})
    return examples


def _template(text: str) -> str:
    """Jinja turns Windows line ends into plain ones. They are kept, unless that needs too many tags."""
    template = literal(text)
    return template.replace("\r", '{{ "\\r" }}') if text.count("\r") <= _MAX_ESCAPES else template


def _main_text(message: Json) -> str:
    """The message's text. If it has several text parts, the longest is taken to be the one that matters."""
    content = message.get("content") or ""
    texts = [content] if isinstance(content, str) else [pick(part, str, "text") or "" for part in content]
    return max(texts, key=len)


def _turn(message: Json, main_text: str, template: str, row: dict[str, Any]) -> dict[str, Any]:
    """The message with `template` in place of its main text. Its files are moved into `row`."""
    turn = {key: message[key] for key in _TURN_KEYS if message.get(key) is not None}
    if "tool_calls" not in turn:
        turn.setdefault("content", "")
    if extra := {key: value for key, value in without(message, *_TURN_KEYS).items() if _is_safe(key, value)}:
        turn["extra"] = extra
    if isinstance(content := turn.get("content"), str):
        turn["content"] = template
    elif content is not None:
        turn["content"] = parts = []
        for part in content:
            if "text" in part:
                part = part | {"text": template if part["text"] is main_text else _template(part["text"])}
            elif part["type"] in ("image_url", "file"):
                part = _attachment_part(part, row)
            if _is_safe("content", part):
                parts.append(part)
    return turn


def _attachment_part(part: dict[str, Any], row: dict[str, Any]) -> dict[str, Any]:
    kind, details = part["type"], part[part["type"]]
    details = {"url": details} if isinstance(details, str) else details
    if not (source := details.get("url") or details.get("file_data")):
        return part  # A file that was uploaded to the provider earlier, and is named by its id.
    stem = "image" if kind == "image_url" else "document"
    column = next(name for n in count(1) if (name := stem if n == 1 else f"{stem}_{n}") not in row)
    placed = without(part, "type", kind) | {"attachment": column}
    if is_web_address(source):
        row[column] = source
        placed |= {"type": "file"} if kind == "file" else {}
    else:
        row[column] = Attachment.from_data_url(source, details.get("filename"))
    return placed | ({"detail": details["detail"]} if "detail" in details else {})


def _is_safe(key: str, value: Json) -> bool:
    return find_address_or_key({key: value}) is None
