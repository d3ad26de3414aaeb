"""Arranges a request's messages: the system message, examples, earlier turns and the user's message."""

from collections.abc import Callable, Iterator, Mapping
from pathlib import PureWindowsPath
from typing import Any

from workbench.core.attachments import PDF, Attachment, attachment_name, is_web_address
from workbench.core.messages import Message
from workbench.core.values import Json, printable
from workbench.providers.fields import without
from workbench.recipes.recipe import Prompt
from workbench.recipes.sandbox import read_template
from workbench.recipes.turn import SYSTEM_MESSAGE, USER_MESSAGE, Turn


def arrange(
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
    if not any(_mentions(turn, SYSTEM_MESSAGE) for turn in prompt.turns) and system:
        turns.insert(0, {"role": "system", "content": printable(system)})
    first_after_system = next((i for i, turn in enumerate(turns) if not _is_system(turn)), len(turns))
    turns[first_after_system:first_after_system] = examples
    is_placed = any(_mentions(turn, USER_MESSAGE) for turn in prompt.turns)
    if not is_placed and (prompt.user or not prompt.turns):
        turns.append({"role": "user", "content": printable(user)})
    files = [part for column in prompt.attachments for part in _parts({"attachment": column}, row)]
    if files := files + list(map(_picture_part, pictures)):
        last = max((index for index, turn in enumerate(turns) if turn["role"] == "user"), default=-1)
        content = turns[last]["content"] or []
        text = [{"type": "text", "text": content}] if isinstance(content, str) else content
        turns[last] = {**turns[last], "content": [*files, *text]}
    return tuple(turns)


def attached(cell: Json) -> list[Json]:
    """The files in one cell of an input row: one, a list of them, or none if it is empty."""
    return [each for each in (cell if isinstance(cell, list | tuple) else [cell]) if each not in (None, "")]


def _mentions(turn: Turn, variable: str) -> bool:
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
