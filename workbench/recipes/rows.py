"""Turn what a user gives as input into rows: mappings from the prompt's variables to their values."""

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from os import PathLike
from typing import Any

from workbench.core.attachments import Attachment
from workbench.core.values import dump
from workbench.errors import InputError
from workbench.recipes.attaching import attach
from workbench.recipes.prompt import variables
from workbench.recipes.recipe import Recipe

_INPUT_NAME = re.compile(r"(?<![\w.])(input|row)\b")


def as_row(recipe: Recipe, given: str | PathLike[str] | bytes | Mapping[str, Any]) -> dict[str, Any]:
    """Text or a document fills the prompt's variable if it has exactly one, and `input` otherwise."""
    if isinstance(given, bytes):
        given = Attachment.from_bytes(given)
    if isinstance(given, str | PathLike):
        names = variables(recipe)
        return attach(recipe, {names[0] if len(names) == 1 else "input": given})
    if getattr(given, "ndim", None) == 1 and hasattr(given, "to_dict"):  # One row of a pandas data frame.
        given = given.to_dict()
    if not isinstance(given, Mapping) or not all(isinstance(name, str) for name in given):
        raise InputError(
            f"The input is a {type(given).__name__}. Give text, a Path, or a dict with text keys."
        )
    return attach(recipe, given)


def typed_rows(recipe: Recipe, text: str) -> list[dict[str, Any]]:
    """One input per line. A JSON object with one of the prompt's variables as a key is a whole row."""
    names, rows = variables(recipe), []
    for number, line in enumerate(text.split("\n"), 1):
        if not (line := line.strip()):
            continue
        row = None
        with suppress(ValueError, RecursionError):
            row = json.loads(line)
        if isinstance(row, dict) and not row.keys().isdisjoint(names):
            rows.append(row)
        elif len(names) > 1:
            shape = dump(dict.fromkeys(names, "…"))
            raise InputError(f"Line {number}: the prompt has several variables. Write each input as {shape}.")
        else:
            rows.append(as_row(recipe, line))
    return rows


def reads_input(recipe: Recipe) -> bool:
    """Whether a rule or check may give another result when it has the reply's input."""
    expressions = [rule.expression or "" for rule in recipe.rules]
    expressions += [check.expression for check in recipe.checks]
    return (
        any(check.grounded for check in recipe.checks)
        or any(rule.needs_input for rule in recipe.rules)
        or any(map(_INPUT_NAME.search, expressions))
    )
