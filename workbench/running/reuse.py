"""Digests that tell whether a stored run can be used in place of sending the same request again."""

import json
from collections.abc import Mapping
from hashlib import sha256
from typing import Any

from workbench.core.messages import Request
from workbench.endpoints.demo import DEMO
from workbench.endpoints.local import LOCAL
from workbench.endpoints.resolve import find_model
from workbench.recipes.recipe import Recipe

# These parts of a recipe change neither what is sent nor how a reply is checked.
_IGNORED_KEYS = ("format", "name", "description", "inputs", "scoring")


def recipe_digest(recipe: Recipe, base_url: str | None) -> str | None:
    """Covers the recipe and its endpoint's address. None for the scripted demo, which is never reused."""
    name = recipe.model.name
    if name == DEMO:
        return None
    is_local = not base_url and name.startswith(LOCAL)
    address = None if is_local else find_model(name, base_url)[0].base_url
    return _digest(
        [address, {key: part for key, part in recipe.to_dict().items() if key not in _IGNORED_KEYS}]
    )


def request_digest(recipe: str, request: Request, row: Mapping[str, Any], repeat: int) -> str:
    """The row counts because checks and fallbacks can read it. Its right answers may change freely."""
    cells = {name: row[name] for name in sorted(row) if name.strip().casefold().split(".")[0] != "expected"}
    return _digest([recipe, request.messages, cells, repeat])


def _digest(data: Any) -> str:
    return sha256(json.dumps(data, default=str).encode()).hexdigest()[:32]
