"""HTML for the Playground: what stands in the place of a run that is yet to be sent, and the request."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

from workbench.core.messages import Message
from workbench.core.values import dump
from workbench.endpoints.request_body import PreparedRequest
from workbench.errors import WorkbenchError
from workbench.recipes.editor_texts import cell_text
from workbench.recipes.prompt import build_prompt
from workbench.recipes.recipe import Recipe
from workbench.recipes.sections import Example
from workbench.render.markup import (
    badge,
    code,
    escape,
    fold,
    inline,
    notice,
    quiet,
    table,
)
from workbench.running.run_view import request_view

_OUTCOMES = {
    "valid": "Valid as the model sent it.",
    "repaired": "Fixed in code, with no second request.",
    "retried": "Sent back with its errors, then valid.",
    "fallback": "No valid reply, so the fallback value is used.",
    "failed": "No valid reply, and the recipe has no fallback value.",
}
_BASE64 = re.compile(r"[A-Za-z0-9+/]{1000,}=*")  # An attachment. Copy JSON gives all of it.


def welcome(recipe: Recipe, row: Mapping[str, Any]) -> str:
    absent = "failed" if recipe.fallback else "fallback"
    tiles = "".join(
        f"<div>{badge(name)}<p>{quiet(text)}</p></div>" for name, text in _OUTCOMES.items() if name != absent
    )
    prompt, reading = None, ""
    with suppress(WorkbenchError):  # The advice above says why it cannot be built.
        prompt = build_prompt(recipe, row)
    if prompt and (messages := [message for message in prompt.messages if message["content"]]):
        hint = f"on the route {prompt.route}" if prompt.route else "it follows your edits"
        reading = fold("What the model will read", request_view(messages), aside=hint)
    return (
        '<div class="wb-stack"><h2>Press Send to try the prompt on the input</h2>'
        "<p>Each run ends in one of these ways, and you can open it to see why.</p>"
        f'<div class="pg-tiles">{tiles}</div>{reading}</div>'
    )


def request(prepared: PreparedRequest, messages: Sequence[Message]) -> str:
    parts = [notice("info", note) for note in prepared.notes]
    body = _BASE64.sub(
        lambda data: f"{data[0][:40]}… ({len(data[0]):,} characters)", dump(prepared.body, indent=2)
    )
    parts.append(fold("Exact body", code(body, is_json=True), aside=", ".join(prepared.body)))
    parts.append(request_view(messages))
    return f'<div class="wb-stack wb-tight pg-whole">{"".join(parts)}</div>'


def picked_examples(picked: Sequence[Example], pool: Sequence[Example]) -> str:
    numbers = {id(example): number for number, example in enumerate(pool, 1)}
    rows = (
        (quiet(str(numbers[id(each)])), escape(cell_text(each.input), 160), inline(dump(each.output), 160))
        for each in reversed(picked)
    )
    aside = (
        f"the {len(picked):,} of {len(pool):,} nearest to this input; the nearest is first here and sent last"
    )
    return fold("Picked examples", table(("No.", "Input", "Output"), rows), aside=aside, is_open=True)
