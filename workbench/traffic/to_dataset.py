"""Turn the calls of one task into a test set: a recipe, and a dataset of the calls' inputs."""

import os
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import count as count_from
from pathlib import Path
from typing import Any, NamedTuple

from rapidfuzz.distance import Prefix

from workbench.core.attachments import Attachment
from workbench.core.messages import SavedReply
from workbench.core.values import dump
from workbench.core.words import count
from workbench.documents.formats import suffix_of
from workbench.errors import InputError, WorkbenchError
from workbench.files.writing import write_atomically
from workbench.logs.requests import system_text, user_text
from workbench.paths import user_folder
from workbench.providers.bodies import request_api
from workbench.providers.request import RequestBody
from workbench.recipes import saved
from workbench.recipes.recipe import Recipe
from workbench.recipes.sandbox import literal
from workbench.replaying.check import Task
from workbench.replaying.sources import schema_shape
from workbench.traffic.tasks import task_name
from workbench.traffic.to_recipe import import_request, read_prompt

MAX_CALLS = 1000

_MIN_TEXTS = 3  # Fewer different texts than this do not show which lines come from a template.
_CHECKING_SECTIONS = ("rules", "checks", "repair")


@dataclass(frozen=True, slots=True, kw_only=True)
class SavedTestSet:
    recipe: Recipe
    rows: list[dict[str, Any]]
    notes: list[str]  # The calls that were left out, and how the recipe's requests differ from the calls'.
    recipe_path: Path
    dataset_path: Path


class _CallAsRow(NamedTuple):
    reply: SavedReply
    row: dict[str, Any]
    turns: str  # The messages around the instructions and the input, as JSON.


def save_test_set(
    replies: Iterable[SavedReply],
    folder: str | os.PathLike[str] | None = None,
    *,
    checked_by: Recipe | None = None,
    limit: int = MAX_CALLS,
) -> SavedTestSet:
    """Write `recipes/NAME.yaml` and `datasets/NAME.jsonl` for the newest `limit` calls. Nothing is replaced.

    The recipe sends the calls' own request. `checked_by` can give it a schema, rules and checks.
    """
    calls = [reply for reply in replies if reply.attempt in (None, 1) and (reply.input or reply.request)]
    if all(reply.time for reply in calls):
        calls.sort(key=lambda reply: reply.time or 0)
    notes = [f"Only the newest {limit:,} of {len(calls):,} calls were used."] if len(calls) > limit else []
    recipe, pairs = _recipe_and_rows(calls[-limit:], checked_by, notes)
    distinct = {dump(row): _with_label(row, reply) for reply, row in pairs}
    if repeated := len(pairs) - len(distinct):
        notes.append(f"Left out {count(repeated, 'repeated input')}.")
    return _save(recipe, list(distinct.values()), notes, user_folder() if folder is None else Path(folder))


def recipe_of_calls(replies: Iterable[SavedReply], checked_by: Recipe) -> Recipe:
    """The recipe that a test set of these calls would have."""
    calls = [reply for reply in replies if reply.request]
    sent = literal(system_text(calls[-1].request or {})) if calls else None
    if checked_by.prompt.instructions != sent or checked_by.prompt.off != ("schema",):
        return checked_by  # It is the user's own, such as the one given to the proxy.
    try:
        return _recipe_and_rows(calls, checked_by, [])[0]
    except WorkbenchError:  # A request that no recipe can send.
        return checked_by


def _with_label(row: dict[str, Any], reply: SavedReply) -> dict[str, Any]:
    """Some logs record the right answer. A run's row has its `expected` columns already."""
    return row if reply.expected is None or reply.run_id else row | {"expected": reply.expected}


def _recipe_and_rows(
    replies: Sequence[SavedReply], checked_by: Recipe | None, notes: list[str]
) -> tuple[Recipe, list[tuple[SavedReply, dict[str, Any]]]]:
    shapes = [schema_shape(reply.schema) if reply.request else None for reply in replies]
    if others := sum(1 for shape in shapes if shapes[-1] and shape and shape != shapes[-1]):
        notes.append(f"Left out {count(others, 'call')} whose schema has other fields.")
        replies = [reply for reply, shape in zip(replies, shapes, strict=True) if shape in (shapes[-1], None)]
    if calls := [call for reply in replies if (call := _read_call(reply))]:
        # A recipe has one set of earlier turns, so a call with other turns would not be the same request.
        [(usual, _)] = Counter(call.turns for call in reversed(calls)).most_common(1)
        calls = [call for call in calls if call.turns == usual]
        if others := len(replies) - len(calls):
            notes.append(f"Left out {count(others, 'call')} with other earlier messages, or with no request.")
        recipe = _with_templates(_imported(calls[-1].reply, checked_by, notes), calls, notes)
        if held := len(recipe.prompt.turns) + 2 * len(recipe.prompt.examples):
            notes.append(
                f"The recipe holds {count(held, 'more message')} of the calls. Mind whom you share it with."
            )
        return recipe, [(call.reply, call.row) for call in calls]
    pairs = [(reply, dict(reply.input)) for reply in replies if reply.input]
    if not pairs:
        raise InputError(
            "These calls do not record their inputs, so there is nothing to put in a dataset. "
            "Use a log with the requests or an `input` column, or record calls with `workbench proxy`."
        )
    newest = pairs[-1][0]
    recipe = checked_by or Task.of().for_reply(newest).recipe
    if not newest.recipe and not recipe.prompt.instructions:
        name = checked_by.name if checked_by and newest.schema is None else task_name(newest)
        recipe = recipe.edit({"name": name, "schema": recipe.json_schema or newest.schema})
        notes.append("The calls do not record their prompt. Write the recipe's instructions before sending.")
    return recipe, pairs


def _read_call(reply: SavedReply) -> _CallAsRow | None:
    if reply.request and user_text(reply.request) is not None:
        with suppress(AttributeError, LookupError, TypeError, InputError):  # Any part may be malformed.
            prompt, row = read_prompt(
                RequestBody(reply.request, request_api(reply.request)).as_chat["messages"]
            )
            return _CallAsRow(reply, row, dump(prompt["turns"]))
    return None


def _imported(reply: SavedReply, checked_by: Recipe | None, notes: list[str]) -> Recipe:
    request = reply.request or {}
    if reply.tool and import_request(request).recipe.json_schema is None:
        choices = {
            "chat": {"type": "function", "function": {"name": reply.tool}},
            "responses": {"type": "function", "name": reply.tool},
            "anthropic": {"type": "tool", "name": reply.tool},
        }
        request = request | {"tool_choice": choices[request_api(request)]}
        notes.append(f"The recipe requires a call to {reply.tool}, which the application only offered.")
    imported = import_request(request, stored=Task.of().for_reply(reply).recipe if reply.recipe else None)
    notes += imported.differences
    changes: dict[str, Any] = {"name": task_name(reply), "inputs": []}  # Those go in the dataset only.
    if schema := (checked_by and checked_by.json_schema) or imported.recipe.json_schema or reply.schema:
        changes |= {"schema": schema, "prompt.off": ["schema"]}  # The request did not describe it in words.
    if checked_by:
        changes |= {name: part for name, part in checked_by.to_dict().items() if name in _CHECKING_SECTIONS}
    return imported.recipe.edit(changes)


def _with_templates(recipe: Recipe, calls: Sequence[_CallAsRow], notes: list[str]) -> Recipe:
    """Move the lines that all inputs share into the recipe, and varying instructions into the rows."""
    changes: dict[str, Any] = {}
    if shared := _shared_lines([call.row.get("input", "") for call in calls]):
        changes["prompt.user"] = shared.template("input")
        for call in calls:
            call.row["input"] = shared.rest(call.row["input"])
    instructions = [system_text(call.reply.request or {}).strip() for call in calls]
    if len(set(instructions)) > max(len(calls) / 2, _MIN_TEXTS - 1) and all(instructions):
        shared = _shared_lines(instructions) or _SharedLines("", "")
        changes["prompt.instructions"] = shared.template("context")
        for call, text in zip(calls, instructions, strict=True):
            call.row["context"] = shared.rest(text)
        notes.append("The instructions vary from call to call. What varies is in the column `context`.")
    elif older := sum(1 for text in instructions if text != instructions[-1]):
        notes.append(
            f"The recipe has the newest instructions. Other ones were used by {count(older, 'call')}."
        )
    return recipe.edit(changes)


class _SharedLines(NamedTuple):
    start: str
    end: str

    def template(self, variable: str) -> str:
        return f"{literal(self.start)}{{{{ {variable} }}}}{literal(self.end)}"

    def rest(self, text: str) -> str:
        return text[len(self.start) : len(text) - len(self.end)]


def _shared_lines(texts: Sequence[str]) -> _SharedLines | None:
    """The whole lines that start and end every text, if there are any and each text has more than those."""
    if len(set(texts)) < _MIN_TEXTS:
        return None
    start = _common_start(texts)
    start = start[: start.rfind("\n") + 1]
    end = _common_start([text[len(start) :][::-1] for text in texts])[::-1]
    shared = _SharedLines(start, end[end.find("\n") :] if "\n" in end else "")
    lines = shared.start + shared.end
    # Jinja would turn Windows line ends in a template into plain ones.
    return (
        shared
        if lines.strip() and "\r" not in lines and all(shared.rest(text).strip() for text in texts)
        else None
    )


def _common_start(texts: Sequence[str]) -> str:
    return texts[0][: Prefix.similarity(min(texts), max(texts))]


def _save(recipe: Recipe, rows: list[dict[str, Any]], notes: list[str], folder: Path) -> SavedTestSet:
    stem = saved.path_for(recipe).stem
    for number in count_from(1):
        name = stem if number == 1 else f"{stem}-{number}"
        recipe_path, dataset_path = folder / "recipes" / f"{name}.yaml", folder / "datasets" / f"{name}.jsonl"
        if not (recipe_path.exists() or dataset_path.exists()):
            break
    try:
        dataset_path.parent.mkdir(parents=True, exist_ok=True)
        lines = [dump({column: _stored(cell, dataset_path) for column, cell in row.items()}) for row in rows]
        write_atomically(dataset_path, "\n".join(lines) + "\n")
    except OSError as error:
        raise InputError(f"Cannot write {dataset_path}: {error.strerror}. Choose another folder.") from None
    saved.save(recipe, recipe_path)
    return SavedTestSet(
        recipe=recipe, rows=rows, notes=notes, recipe_path=recipe_path, dataset_path=dataset_path
    )


def _stored(cell: Any, dataset_path: Path) -> Any:
    """An image or a PDF is written once, next to the dataset, which names it by a relative path."""
    if not isinstance(cell, Attachment):
        return cell
    relative = f"{dataset_path.stem}-files/{cell.digest[:16]}{suffix_of(cell.media_type)}"
    (path := dataset_path.parent / relative).parent.mkdir(exist_ok=True)
    write_atomically(path, cell.read())
    return relative
