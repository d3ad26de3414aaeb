"""The base class of everything written in a recipe file, and readable errors for mistakes in it."""

from collections.abc import Callable, Iterable
from difflib import get_close_matches
from math import isfinite
from typing import Annotated, Any, TypeAlias, TypeVar, get_args

from pydantic import AfterValidator, BaseModel, ConfigDict, ValidationError

from workbench.core.values import Json, Location, json_path, shorten
from workbench.errors import RecipeError

_SETTINGS_ONLY = {"base_url", "url", "api_base", "endpoint", "api_key", "key", "token", "headers"}
_EXPECTED = {
    "tuple_type": "a list",
    "list_type": "a list",
    "dict_type": "a mapping of keys to values",
    "model_type": "a mapping of keys to values",
    "string_type": "text (put it in quotes)",
}


class Part(BaseModel):
    """An immutable section of a recipe. Unknown keys are errors."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", allow_inf_nan=False, hide_input_in_errors=True, defer_build=True
    )


def _not_blank(text: str) -> str:
    if not text.strip():
        raise ValueError("This cannot be empty.")
    return text


def json_data(value: Any) -> Json:
    """Check that the value is JSON data, and copy it so that the caller's later edits cannot change it."""
    if isinstance(value, list | tuple):
        return [json_data(item) for item in value]
    if isinstance(value, dict) and all(isinstance(key, str) for key in value):
        return {key: json_data(item) for key, item in value.items()}
    if isinstance(value, str | int | None) or (isinstance(value, float) and isfinite(value)):
        return value
    raise ValueError(f"{shorten(repr(value))} is not JSON data. Write it as text or a finite number.")


def _number(value: Any) -> Any:
    if type(value) not in (int, float):
        raise ValueError("This must be a number.")
    return json_data(value)


def checked_by(read: Callable[[str], object]) -> AfterValidator:
    """For `Annotated`: the field keeps its text, and `read` raises if that text is not valid."""

    def check(text: str) -> str:
        read(text)
        return text

    return AfterValidator(check)


Text: TypeAlias = Annotated[str, AfterValidator(_not_blank)]
Data: TypeAlias = Annotated[Any, AfterValidator(json_data)]
Number: TypeAlias = Annotated[Any, AfterValidator(_number)]

P = TypeVar("P", bound=Part)


def read_part(kind: type[P], data: object, lines: dict[Location, int] | None = None) -> P:
    """Validate data as a `kind`. If it came from a file, `lines` gives the line number of each location."""
    try:
        return kind.model_validate(data)
    except ValidationError as error:
        # A misspelt key gives two errors, "unknown" and "missing". The first is more useful, so report it.
        first = min(error.errors(), key=lambda found: found["type"] != "extra_forbidden")
        location = tuple(part for part in first["loc"] if part != "[key]")  # Pydantic's mark for a bad key.
        message = first["msg"].removeprefix("Value error, ")
        if isinstance(cause := first.get("ctx", {}).get("error"), PlacedError):
            location += cause.location
        elif first["type"] == "extra_forbidden":
            message = _unknown_key(str(location[-1]), _keys_at(kind, location[:-1]))
        elif first["type"] == "missing":
            message = "This is required. Add it."
        elif first["type"] == "literal_error":
            message += "." + did_you_mean(str(first["input"]), first["ctx"]["expected"].split("'")[1::2])
        elif first["type"] in _EXPECTED:
            message = f"This must be {_EXPECTED[first['type']]}."
        elif first["type"] == "too_long":
            message = f"This may have at most {first['ctx']['max_length']} entries."
        message = message.replace("Input should", "This must") + ("" if message[-1] in ".?" else ".")
        raise RecipeError(f"{place(kind.__name__, location, lines)}: {message}") from None


class PlacedError(ValueError):
    """An error from a field's validator, with the location of the mistake inside that field."""

    def __init__(self, message: str, location: Location) -> None:
        super().__init__(message)
        self.location = location


def place(what: str, location: Location, lines: dict[Location, int] | None = None) -> str:
    """Describe a location for an error message, such as `Recipe, line 12, model.mode`."""
    line = f"line {number}" if (number := line_of(location, lines)) else ""
    return ", ".join(filter(None, (what, line, shorten(json_path(location).lstrip("$."), 120))))


def line_of(location: Location, lines: dict[Location, int] | None) -> int | None:
    """The line of the location, or of the nearest enclosing one that is written in the text."""
    enclosing = (location[:end] for end in range(len(location), 0, -1))
    return next((lines[each] for each in enclosing if lines and each in lines), None)


def did_you_mean(word: str, known: Iterable[str], *, cutoff: float = 0.6) -> str:
    """A "Did you mean…?" sentence with a leading space, or no text if no known name is close."""
    spellings = {name.lower(): name for name in known}
    close = get_close_matches(word[:100].lower(), spellings, n=1, cutoff=cutoff)
    return f" Did you mean {spellings[close[0]]!r}?" if close else ""


def _unknown_key(key: str, known: list[str]) -> str:
    if key.lower() in _SETTINGS_ONLY:
        return "Addresses and keys belong in your settings or environment, never in a recipe. Remove it."
    return "There is no such key." + (did_you_mean(key, known) or f" Choose from {', '.join(known)}.")


def _keys_at(kind: type[Part], location: Location) -> list[str]:
    for name in location:
        pending = [kind.model_fields[str(name)].annotation] if name in kind.model_fields else []
        while pending:
            annotation = pending.pop()
            pending += get_args(annotation)
            if isinstance(annotation, type) and issubclass(annotation, Part):
                kind = annotation
    return [field.alias or name for name, field in kind.model_fields.items()]
