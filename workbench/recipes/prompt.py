"""Build the messages of a first attempt from the recipe's prompt sections and one input row."""

import json
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import PureWindowsPath
from typing import TYPE_CHECKING, Any

from rapidfuzz.distance import Postfix, Prefix

from workbench.core.attachments import (
    PDF,
    Attachment,
    attached,
    attachment_name,
    documents_in,
    is_web_address,
    with_texts,
)
from workbench.core.cache_key import CacheKey, by_identity
from workbench.core.cells import is_missing
from workbench.core.config_model import did_you_mean
from workbench.core.grounding import input_text
from workbench.core.label_columns import is_label_column
from workbench.core.messages import Message
from workbench.core.values import Json, dump, printable, walk
from workbench.core.written_values import normalize_text
from workbench.errors import InputError
from workbench.providers.fields import without
from workbench.recipes.recipe import Recipe
from workbench.recipes.sandbox import Allowance, Template, read_template
from workbench.recipes.sections import SYSTEM_MESSAGE, USER_MESSAGE, Example, Prompt, Route, Turn
from workbench.schema.describe import describe_schema

if TYPE_CHECKING:
    from workbench.recipes.nearest import TextIndex

# These scripts attach particles to a word (매수를) or use no spaces, so keywords match inside words.
_UNSPACED = "\u0e00-\u0e7f\u1100-\u11ff\u3040-\u30ff\u3130-\u318f\u3400-\u9fff\uac00-\ud7af"
_BUILT = (SYSTEM_MESSAGE, USER_MESSAGE)
_LETTER = re.compile(f"[^\\W_{_UNSPACED}]")


@dataclass(frozen=True, slots=True, kw_only=True)
class BuiltPrompt:
    messages: tuple[Message, ...]
    route: str | None
    examples: tuple[Example, ...] = ()  # Those that this input is shown.


def build_prompt(recipe: Recipe, row: Mapping[str, Json]) -> BuiltPrompt:
    route = pick_route(recipe, row)
    prompt = sections(recipe, route)
    documents = {name: row[name] for name in document_columns(recipe, row)}
    written = {**row, **with_texts(documents, lambda file: file.prompt_text)}
    pictures = [picture for file in documents_in(documents) for picture in file.pictures]
    shown = _examples_for(recipe, prompt, row)  # Indexing a large pool must not use up the templates' time.
    values, allowance = {"row": written, **written}, Allowance()
    if missing := unfilled(prompt, row):
        hint = did_you_mean(missing[0], row) or f" It has: {', '.join(row) or 'nothing'}."
        raise InputError(
            f"The prompt uses {{{{ {missing[0]} }}}}, but the input has no such column.{hint} "
            "Add it to the input, or remove it from the prompt."
        )
    for name in (name for template in _templates(prompt) for name in template.always_written):
        if name in row and is_missing(row[name]):
            raise InputError(
                f"The prompt uses {{{{ {name} }}}}, but its value in the input is missing ({row[name]!r}). "
                'Give a value, or "" to send nothing there.'
            )

    def fill(source: str, more: Mapping[str, str] | None = None) -> str:
        return read_template(source).text({**values, **more} if more else values, allowance)

    system = [fill(prompt.instructions).strip()]
    if recipe.json_schema is not None and "schema" not in prompt.off:
        system.append(_description(json.dumps(recipe.json_schema)))
    examples: list[Message] = []
    worked: list[str] = []
    for example in shown:
        asked = example_message(prompt, example, allowance)
        if prompt.examples_as == "worked":
            worked.append(f"Complete example.\nInput: {asked}\nOutput: {dump(example.output)}")
        else:
            examples += [{"role": "user", "content": printable(asked)}]
            examples += [{"role": "assistant", "content": dump(example.output)}]
    if not prompt.nearest_examples:
        system += worked
    if prompt.reference:
        system.append(f"Quick reference:\n{fill(prompt.reference).strip()}")
    if prompt.prohibitions:
        system.append("\n".join(["Prohibitions:", *(f"- {fill(line)}" for line in prompt.prohibitions)]))
    if prompt.nearest_examples:  # These differ with the input, and a provider caches only a fixed start.
        system += worked
    joined, user = "\n\n".join(filter(None, system)), fill(prompt.user)
    messages = _arrange(
        prompt, row, system=joined, examples=examples, user=user, pictures=pictures, fill=fill
    )
    return BuiltPrompt(messages=messages, route=route.name if route else None, examples=shown)


def document_columns(recipe: Recipe, row: Mapping[str, Json]) -> list[str]:
    """The columns whose documents a template reads, and so gets as text."""
    files = recipe.prompt.attachment_columns
    columns = [name for name, cell in row.items() if name not in files and documents_in(cell)]
    if not columns or any(template.reads_whole_row for template in all_templates(recipe)):
        return columns
    read = {name for each in all_templates(recipe) for name in (*each.variables, *each.row_columns)}
    return [name for name in columns if name in read]


def _examples_for(recipe: Recipe, prompt: Prompt, row: Mapping[str, Json]) -> tuple[Example, ...]:
    """An input that has a right answer is being scored, so an example with the same input is left out."""
    if not prompt.examples or not (prompt.nearest_examples or any(map(is_label_column, row))):
        return prompt.examples
    names, own = variables(recipe), row_text(recipe, row)
    if prompt.nearest_examples:
        chosen = _example_index(by_identity(prompt.examples), names).examples_for(
            own, prompt.nearest_examples
        )
        return tuple(prompt.examples[position] for position in chosen)
    return tuple(each for each in prompt.examples if example_text(names, each) != own)


def similar_examples(recipe: Recipe, row: Mapping[str, Json], how_many: int) -> list[tuple[Example, float]]:
    """The recipe's examples that are most like the row, nearest first, with similarities from 0 to 1."""
    examples = recipe.prompt.examples
    index = _example_index(by_identity(examples), variables(recipe))
    found = index.neighbours(row_text(recipe, row), how_many)
    return [(examples[each.position], each.similarity) for each in found]


@lru_cache(maxsize=16)
def _example_index(examples: CacheKey[tuple[Example, ...]], names: tuple[str, ...]) -> "TextIndex":
    return _text_index(tuple(example_text(names, each) for each in examples.value))


@lru_cache(maxsize=16)
def _text_index(texts: tuple[str, ...]) -> "TextIndex":
    """Shared by recipes that were loaded apart, or whose examples differ only in their outputs."""
    from workbench.recipes.nearest import TextIndex  # NumPy is slow to import, and most recipes need none.

    return TextIndex(texts)


def row_text(recipe: Recipe, row: Mapping[str, Json]) -> str:
    """What the prompt reads of a row, normalised, to find examples by."""
    return _text_of(variables(recipe), row)


def example_text(names: tuple[str, ...], example: Example) -> str:
    """An example's input, in the same form as `row_text`. `names` are the recipe's `variables`."""
    if isinstance(example.input, dict):
        return _text_of(names, example.input)
    return normalize_text(example.input)


def _text_of(names: tuple[str, ...], row: Mapping[str, Json]) -> str:
    cells = {name: row[name] for name in names if name in row} or dict(row)
    unsearchable = [file.digest for file in documents_in(cells) if not file.is_all_text]
    return normalize_text(" ".join([input_text(cells), *unsearchable]))


@lru_cache(maxsize=64)
def _description(schema_text: str) -> str:
    return describe_schema(json.loads(schema_text))


def example_message(prompt: Prompt, example: Example, allowance: Allowance) -> str:
    """The example's input in the form of the real user message, so that the model sees them alike."""
    template = read_template(prompt.user)

    def fill(row: Mapping[str, Json]) -> str:
        return template.text({"row": dict(row), **row}, allowance)

    if isinstance(example.input, dict):
        return fill(example.input)
    text: str = example.input
    if prompt.user != "{{ input }}" and len(template.required) == 1 and not template.has_loop:
        (name,) = template.required
        with suppress(InputError):  # The variable is not meant to be text, so the example is a whole message.
            # Two different inputs show which text the template puts before and after every input.
            first, second = fill({name: "0"}), fill({name: "1"})
            before = first[: Prefix.similarity(first, second)].strip()
            after = first[len(first) - Postfix.similarity(first, second) :].strip()
            if before:
                is_whole_message = text.strip().startswith(before)
            else:
                is_whole_message = bool(after) and text.strip().endswith(after)
            if not is_whole_message:
                return fill({name: text})
    return text


def variables(recipe: Recipe) -> tuple[str, ...]:
    """The input columns that the prompt reads, on any route."""
    names = [name for template in _section_templates(recipe) for name in template.variables]
    names += [
        name for turn in _turn_templates(recipe.prompt) for name in turn.variables if name not in _BUILT
    ]
    return tuple(name for name in dict.fromkeys((*names, *recipe.prompt.attachment_columns)) if name != "row")


def all_templates(recipe: Recipe) -> list[Template]:
    """Every template that the prompt may fill, on any route."""
    return _section_templates(recipe) + _turn_templates(recipe.prompt)


def _section_templates(recipe: Recipe) -> list[Template]:
    return [each for route in (None, *recipe.routes) for each in _templates(sections(recipe, route))]


def unfilled(prompt: Prompt, row: Mapping[str, Json]) -> list[str]:
    names = [name for template in _templates(prompt) for name in template.required]
    names += [name for turn in _turn_templates(prompt) for name in turn.required if name not in _BUILT]
    if row.keys().isdisjoint((*names, *prompt.attachment_columns)):  # Else a row may go without a file.
        names += prompt.attachment_columns
    return [name for name in dict.fromkeys(names) if name not in row and name != "row"]


def sections(recipe: Recipe, route: Route | None) -> Prompt:
    """The prompt with the route's sections substituted, and the switched-off sections emptied."""
    if route is None and not recipe.prompt.off:
        return recipe.prompt
    routed = {name: text for name, text in route or () if name in Prompt.model_fields and text is not None}
    emptied = {name: Prompt.model_fields[name].default for name in recipe.prompt.off if name != "schema"}
    return recipe.prompt.model_copy(update=routed | emptied)


def pick_route(recipe: Recipe, row: Mapping[str, Json]) -> Route | None:
    """The route with the most keywords in the input. In a tie, the first one listed wins."""
    if not recipe.routes:
        return None
    # Search only the columns that the prompt uses, so that an `expected` column cannot choose the route.
    files = recipe.prompt.attachment_columns
    read = [with_texts(row[name]) for name in variables(recipe) if name in row and name not in files]
    text = normalize_text(" \0 ".join(node for _, node in walk(read) if isinstance(node, str)))
    hits = [
        sum(1 for word in route.keywords if _mentions(text, normalize_text(word))) for route in recipe.routes
    ]
    return recipe.routes[hits.index(max(hits))] if any(hits) else None


def _mentions(text: str, keyword: str) -> bool:
    before = f"(?<!{_LETTER.pattern})" if _LETTER.match(keyword[0]) else ""
    after = f"(?!{_LETTER.pattern})" if _LETTER.match(keyword[-1]) else ""
    return keyword in text and re.search(before + re.escape(keyword) + after, text) is not None


def _templates(prompt: Prompt) -> list[Template]:
    sources = (prompt.user, prompt.instructions, prompt.reference, *prompt.prohibitions)
    return list(map(read_template, sources))


def _turn_templates(prompt: Prompt) -> list[Template]:
    return [read_template(source) for turn in prompt.turns for source in turn.templates]


def _arrange(
    prompt: Prompt,
    row: Mapping[str, Json],
    *,
    system: str,
    examples: list[Message],
    user: str,
    pictures: list[Attachment],
    fill: Callable[[str, Mapping[str, str]], str],
) -> tuple[Message, ...]:
    """The system message comes first and the user's last, unless a turn gives them another place."""
    built = {SYSTEM_MESSAGE: system, USER_MESSAGE: user}
    turns = [_message(turn, row, lambda text: printable(fill(text, built))) for turn in prompt.turns]
    if not any(_has_variable(turn, SYSTEM_MESSAGE) for turn in prompt.turns) and system:
        turns.insert(0, {"role": "system", "content": printable(system)})
    first_after_system = next((i for i, turn in enumerate(turns) if not _is_system(turn)), len(turns))
    turns[first_after_system:first_after_system] = examples
    is_placed = any(_has_variable(turn, USER_MESSAGE) for turn in prompt.turns)
    if not is_placed and (prompt.user or not prompt.turns):
        turns.append({"role": "user", "content": printable(user)})
    files = [part for column in prompt.attachments for part in _parts({"attachment": column}, row)]
    if files := files + list(map(_picture_part, pictures)):
        last = max((index for index, turn in enumerate(turns) if turn["role"] == "user"), default=-1)
        content = turns[last]["content"] or []
        text = [{"type": "text", "text": content}] if isinstance(content, str) else content
        turns[last] = {**turns[last], "content": [*files, *text]}
    return tuple(turns)


def _has_variable(turn: Turn, variable: str) -> bool:
    return any(variable in read_template(text).variables for text in turn.templates)


def _is_system(message: Message) -> bool:
    return message["role"] in ("system", "developer")


def _message(turn: Turn, row: Mapping[str, Json], fill: Callable[[str], str]) -> Message:
    content: Json = turn.content
    if isinstance(turn.content, list):
        filled = (part | {"text": fill(part["text"])} if "text" in part else part for part in turn.content)
        content = [each for part in filled for each in _parts(part, row)]
    elif turn.content is not None:
        content = fill(turn.content)
    optional = {"tool_calls": list(turn.tool_calls), "tool_call_id": turn.tool_call_id, "field": turn.field}
    return {**turn.extra, "role": turn.role, "content": content} | {k: v for k, v in optional.items() if v}


def _picture_part(picture: Attachment) -> Json:
    return {"type": "image_url", "image_url": {"url": picture}}


def _parts(part: dict[str, Any], row: Mapping[str, Json]) -> Iterator[Json]:
    """The Chat Completions parts for one part of a turn."""
    if "attachment" not in part:
        yield {"type": "text", **part}
        return
    others = without(part, "attachment", "type", "detail")
    details = {"detail": part["detail"]} if "detail" in part else {}
    for file in attached(row.get(part["attachment"])):
        if isinstance(file, Attachment) and not file.is_sendable:
            yield {"type": "text", "text": printable(file.prompt_text), **others}
            yield from map(_picture_part, file.pictures)
            continue
        name = attachment_name(str(file))
        is_pdf = file.media_type == PDF if isinstance(file, Attachment) else name.lower().endswith(".pdf")
        if is_pdf or part.get("type") == "file":
            named = {} if is_web_address(name) else {"filename": PureWindowsPath(name).name}
            yield {"type": "file", "file": {**named, "file_data": file, **details}, **others}
        else:
            yield {"type": "image_url", "image_url": {"url": file, **details}, **others}
