"""The data files beside a recipe, each with one JSON object a line: its examples, and its labelled inputs.

Only a recipe's file names them. In memory and in the history, a recipe holds their content itself. Where a
large pool must stay in the recipe's own text, it has the same lines there, which are read as JSON for speed.
"""

import json
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from hashlib import sha256
from itertools import count
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from workbench.core.config_model import Part
from workbench.core.values import Json, Location, dump, shorten, value_at
from workbench.core.yaml_text import (
    MAX_CHARACTERS,
    MAX_NODES,
    read_yaml_with_lines,
    refuse_oversized,
    write_yaml,
)
from workbench.errors import RecipeError
from workbench.files.writing import write_atomically
from workbench.providers.fields import without
from workbench.text import read_text

MAX_INLINE = 20  # Examples in the recipe's own file.
MAX_POOL = 100_000
_POOL_TIMES = 100  # Examples may be this many times as large as the rest of a recipe.
MAX_POOL_CHARACTERS, MAX_POOL_NODES = _POOL_TIMES * MAX_CHARACTERS, _POOL_TIMES * MAX_NODES

_MAX_YAML_EXAMPLES = 100_000  # Characters. More are slow to read as YAML, and soon pass its limits.
_POOL_HEADING = "  examples:  # One JSON object a line."
_POOL = re.compile(rf"^{re.escape(_POOL_HEADING)}\r?\n((?:    - .*+\n?|\r?\n)++)", re.MULTILINE)


def refuse_oversized_recipe(data: Mapping[str, Any]) -> None:
    prompt = data.get("prompt") if isinstance(data, Mapping) else None
    if isinstance(prompt, dict) and "examples" in prompt:
        refuse_oversized(prompt["examples"], times=_POOL_TIMES)
        data = {**data, "prompt": prompt | {"examples": ()}}
    refuse_oversized(data)


def recipe_yaml(data: dict[str, Any]) -> str:
    """A large pool comes last, so that the other parts keep their line numbers without it."""
    prompt = dict(data.get("prompt", {}))
    lines = [f"    - {dump(example)}\n" for example in prompt.pop("examples", ())]
    if sum(map(len, lines)) <= _MAX_YAML_EXAMPLES:
        return write_yaml(data)
    text = write_yaml(without(data, "prompt"))
    text += write_yaml({"prompt": prompt}) if prompt else "prompt:\n"
    return f"{text}{_POOL_HEADING}\n{''.join(lines)}"


def split_off_pool(text: str) -> tuple[str, str]:
    """The recipe's text with no examples in place of a large pool, and the lines of that pool."""
    pool = _POOL.search(text)
    return (f"{text[: pool.start()]}  examples: []\n{text[pool.end() :]}", pool[1]) if pool else (text, "")


def read_recipe_yaml(text: str) -> tuple[Json, dict[Location, int]]:
    if len(text) > MAX_POOL_CHARACTERS:
        raise RecipeError(f"The text is over the limit of {MAX_POOL_CHARACTERS:,} characters. Shorten it.")
    rest, pool = split_off_pool(text)
    data, lines = read_yaml_with_lines(rest)
    if not pool or ("prompt", "examples") not in lines:
        return read_yaml_with_lines(text) if pool else (data, lines)
    entries = "\n".join(line.removeprefix("    - ") for line in pool.split("\n"))
    data["prompt"]["examples"] = _parse_examples(entries, "The recipe", lines["prompt", "examples"] + 1)
    refuse_oversized_recipe(data)
    return data, lines


def as_lines(examples: list[Json]) -> str:
    return "".join(f"{dump(example)}\n" for example in examples)


def examples_file_named(data: Json) -> Json:
    return value_at(data, "prompt", "examples_file")


def with_data_files_read(data: Json, folder: Path | None) -> Json:
    """A recipe's data, with the content of each data file in place of its name."""
    if (name := value_at(data, "review", "labelled_file")) is not None:
        text = _read_beside(folder, name, "labelled_file", "labelled inputs", MAX_CHARACTERS)
        read_labelled(text)
        data = data | {"review": without(data["review"], "labelled_file") | {"labelled": text}}
    if (name := examples_file_named(data)) is not None:
        if data["prompt"].get("examples"):
            raise RecipeError("The prompt has both `examples` and `examples_file`. Keep one of them.")
        examples = _read_examples(name, folder)
        data = data | {"prompt": without(data["prompt"], "examples_file") | {"examples": examples}}
        refuse_oversized_recipe(data)
    return data


def with_examples_written(data: dict[str, Any], path: Path, earlier: Json) -> dict[str, Any]:
    """The data for the recipe's file at `path`. Many examples are written beside it, and named in it.

    `earlier` is the data that the file holds now. Examples that the user keeps in one place stay there.
    """
    examples, name = data.get("prompt", {}).get("examples", []), examples_file_named(earlier)
    is_unchanged = False
    with suppress(RecipeError):
        is_unchanged = name is not None and dump(_read_examples(name, path.parent)) == dump(examples)
    if not is_unchanged:
        earlier_examples = value_at(earlier, "prompt", "examples") or ()
        if len(examples) <= MAX_INLINE or len(earlier_examples) > MAX_INLINE:
            return data
        name = next(each for each in _file_names(path) if _may_write(each, path, own_name=name))
        write_atomically(path.parent / name, as_lines(examples))
    return naming_examples_file(data, name)


def naming_examples_file(data: dict[str, Any], name: str) -> dict[str, Any]:
    entries = data.get("prompt", {}).items()
    prompt = dict(("examples_file", name) if key == "examples" else (key, part) for key, part in entries)
    return data | {"format": 3, "prompt": prompt}


def _read_beside(folder: Path | None, name: Json, key: str, what: str, limit: int) -> str:
    """A recipe may come from a stranger, and what it reads is sent to a model."""
    is_plain_name = isinstance(name, str) and name.endswith(".jsonl") and not {"/", "\\", "\0"} & set(name)
    try:
        if not is_plain_name or (folder and (folder / name).resolve().parent != folder.resolve()):
            raise RecipeError(f"`{key}` must be the name of a .jsonl file in the recipe's own folder.")
        if folder is None or not (folder / name).is_file():
            raise RecipeError(
                f"Its {what} are in {shorten(name)}, which is missing. Keep both files in one folder, and "
                "open the recipe from there."
            )
        text = read_text(folder / name, name, limit=limit + 1, has_option=False)
    except OSError as error:
        raise RecipeError(f"Cannot read its {what} in {shorten(name)}: {error.strerror}.") from None
    if len(text) > limit:
        raise RecipeError(f"{name} has more than {limit:,} characters. Remove some {what}.")
    return text


def _read_examples(name: Json, folder: Path | None) -> list[Json]:
    return _parse_examples(_read_beside(folder, name, "examples_file", "examples", MAX_POOL_CHARACTERS), name)


def _parse_examples(text: str, name: str, first_line: int = 1) -> list[Json]:
    examples = []
    for number, line in enumerate(text.split("\n"), first_line):
        if not line.strip():
            continue
        example = None
        with suppress(ValueError, RecursionError):
            example = json.loads(line)
        if not isinstance(example, dict) or example.keys() != {"input", "output"}:
            raise RecipeError(f'{name}, line {number}: write each example as {{"input": …, "output": …}}.')
        examples.append(example)
    return examples


def _file_names(path: Path) -> Iterator[str]:
    yield f"{path.stem}.examples.jsonl"
    yield from (f"{path.stem}.examples-{number}.jsonl" for number in count(2))


def _may_write(name: str, path: Path, own_name: Json) -> bool:
    """A file is replaced only if it is this recipe's, and no copy of the recipe still reads it."""
    target = path.parent / name
    if target.is_symlink():
        return False
    if not target.exists():
        return True
    others = (each for each in path.parent.glob("*.y*ml*") if each != path and each.is_file())
    return name == own_name and not any(name.encode() in each.read_bytes() for each in others)


_Labels = dict[str, list[str | int | float | bool | None]]  # By the field's path.


class _LabelledLine(Part):
    input: str
    right: _Labels
    wrong: _Labels | None = None  # What the model gave instead.
    second_wrong: _Labels | None = None


def read_labelled(text: str) -> list[dict[str, Any]]:
    entries = []
    for number, line in enumerate(text.split("\n"), 1):
        try:
            if line.strip():
                entries.append(_LabelledLine.model_validate(json.loads(line)).model_dump(exclude_none=True))
        except (ValidationError, ValueError, RecursionError):
            raise RecipeError(
                f"Line {number} of the labelled inputs is not as calibrate wrote it. Calibrate again."
            ) from None
    return entries


def with_labelled_written(data: dict[str, Any], path: Path) -> dict[str, Any]:
    """The data for the recipe's file at `path`. With a hash in its name, the file replaces no other."""
    if not (text := value_at(data, "review", "labelled")):
        return data
    name = f"{path.stem}.labelled-{sha256(text.encode()).hexdigest()[:8]}.jsonl"
    write_atomically(path.parent / name, text)
    return data | {"review": without(data["review"], "labelled") | {"labelled_file": name}}
