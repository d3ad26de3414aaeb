"""Checks the parts of a recipe that go into a request as written: they may hold no address or key."""

import re
from typing import Annotated, TypeAlias

from pydantic import AfterValidator

from workbench.core.config_model import Data, PlacedError
from workbench.core.values import Json, Location, walk

# The fields of a request body that the prompt and the model name fill.
CONVERSATION_FIELDS = ("model", "messages", "input", "instructions", "system")

_ADDRESS_OR_KEY = re.compile(
    r"(^|_)(url|uri|base|endpoint|headers|authorization|password|secret|credentials)$"
    r"|(^|api_?|access_|secret_|private_)key$|(^|auth\w*_|access_|api_|bearer_|session_)token$",
    re.IGNORECASE,
)
_WHOLE_VALUE = re.compile(r"(\w+://|Bearer |sk-)\S{8,}")
_SCHEMA_KEYS = frozenset({"schema", "parameters", "input_schema", "json_schema", "guided_json"})


def find_address_or_key(data: Json) -> Location | None:
    """The place of the first address or key. A JSON Schema only describes them, so it is not searched."""
    for location, value in walk(data):
        if location and _SCHEMA_KEYS.isdisjoint(location):
            is_named = _ADDRESS_OR_KEY.search(str(location[-1]).replace("-", "_"))
            is_prose = location[-1] in ("text", "description", "content", "arguments")
            if (is_named and value) or (
                isinstance(value, str) and _WHOLE_VALUE.fullmatch(value) and not is_prose
            ):
                return location
    return None


def refuse_address_or_key(data: Json) -> Json:
    if (location := find_address_or_key(data)) is not None:
        message = "Addresses and keys belong in your settings or environment, never in a recipe. Remove it."
        raise PlacedError(message, location)
    return data


RequestFields: TypeAlias = Annotated[dict[str, Data], AfterValidator(refuse_address_or_key)]
