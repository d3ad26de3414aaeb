"""Whether the promise that calibration wrote into a recipe still holds."""

import inspect
import re
import textwrap
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from functools import lru_cache, partial
from hashlib import sha256
from types import CodeType
from typing import Any

from workbench.core.attachments import message_text
from workbench.core.cache_key import CacheKey, by_identity
from workbench.core.messages import Request
from workbench.core.values import dump, walk
from workbench.errors import WorkbenchError
from workbench.recipes.prompt import build_prompt
from workbench.recipes.recipe import Recipe
from workbench.recipes.sections import Review, to_data
from workbench.schema.describe import describe_schema

SIGNALS_VERSION = 1  # A recipe's weights and threshold fit only the signals as they were computed then.
# The `review.promise` of what `calibrate` sends: the user's recipe, changed to gather signals.
BEING_CALIBRATED = "None yet: it is being calibrated."

# These change how a reply arrives, and not what it says.
_DELIVERY = ("name", "needs_base_url", "logprobs", "stream")
_ADDRESS = re.compile(r" at 0x\w+")
# What a provider's reply adds to the name that was asked for: gpt-4o-2024-08-06, gpt-4-0613.
_SNAPSHOT = re.compile(r"[-@:](\d{4}-\d\d-\d\d|\d{8}|\d{3,4})$")


def made_for(recipe: Recipe) -> dict[str, str]:
    """A short hash of each part of the recipe that a promise depends on, but for the model's name."""
    review = recipe.review or Review()
    parts = {
        "prompt": to_data([recipe.prompt, recipe.routes, recipe.tools]),
        # As the model is told it, so that a class with the same fields is the same schema.
        "schema": recipe.json_schema and describe_schema(recipe.json_schema),
        "model settings": {key: item for key, item in to_data(recipe.model).items() if key not in _DELIVERY},
        "repairs, rules or retries": to_data([recipe.repair, recipe.rules, recipe.checks, recipe.retry]),
        "Python rules, checks, validators or tools": list(review.code.items()),
        "splitting": to_data(recipe.split),
        "scoring": to_data(recipe.scoring),  # It says what counts as wrong.
        "review section": to_data(review.model_copy(update={"made_for": {}, "promise": "", "code": {}})),
        "workbench's signals": SIGNALS_VERSION,
    }
    return {name: _hash(dump(part)) for name, part in parts.items()}


def code_hashes(schema: Any, **functions: Iterable[Any]) -> dict[str, str]:
    """For `review.code`, from a class and from rules, checks and tools. What a function calls is not seen."""
    functions["validators"] = _validators(getattr(schema, "__pydantic_core_schema__", None))
    return {
        f"{kind} {number}": _hash(_code_text(function))
        for kind, given in functions.items()
        for number, function in enumerate(filter(callable, given), 1)
    }


def _validators(core_schema: Any) -> Iterator[Any]:
    """The user's own, also those of nested classes."""
    for location, node in walk(core_schema):
        is_validator = location[-2:] == ("function", "function") and "serialization" not in location
        if is_validator and not str(getattr(node, "__module__", "")).startswith("pydantic"):
            yield node


def _code_text(function: Any) -> str:
    if isinstance(function, partial):
        return _code_text(function.func) + _ADDRESS.sub("", repr((function.args, function.keywords)))
    function = inspect.unwrap(function if inspect.isroutine(function) else type(function).__call__)
    if (code := getattr(function, "__code__", None)) is None:
        return str(function.__qualname__)
    if code.co_name != "<lambda>":  # A lambda's source is its whole line, which differs from call to call.
        with suppress(OSError):
            return textwrap.dedent(inspect.getsource(code))
    return _bytecode(code)


def _bytecode(code: CodeType) -> str:
    """Unlike source, it differs between versions of Python."""
    parts = [repr(code.co_code), *code.co_names]
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            parts.append(_bytecode(constant))
        else:  # The order of a set differs between processes.
            parts += sorted(map(repr, constant)) if isinstance(constant, frozenset) else [repr(constant)]
    return " ".join(parts)


def _hash(text: str) -> str:
    return "#" + sha256(text.encode(errors="surrogatepass")).hexdigest()[:8]


def why_void(recipe: Recipe) -> str | None:
    """Why the recipe's promise no longer holds. None if it does, or if the recipe made none."""
    return _why_void(by_identity(recipe)) if recipe.review and recipe.review.made_for else None


@lru_cache(maxsize=32)  # Hashing a pool of examples takes longer than deciding on an answer.
def _why_void(key: CacheKey[Recipe]) -> str | None:
    recipe, review = key.value, key.value.review or Review()
    changed = [name for name, now in made_for(recipe).items() if review.made_for.get(name) != now]
    if not is_calibrated_on(review, recipe.model.name):
        changed.append("model")
    return void_sentence(changed) if changed else None


def is_being_calibrated(recipe: Recipe) -> bool:
    return recipe.review is not None and recipe.review.promise == BEING_CALIBRATED


def has_promise(recipe: Recipe) -> bool:
    review = recipe.review
    return bool(review and review.made_for and review.threshold is not None and not why_void(recipe))


def why_void_for_call(recipe: Recipe, row: Mapping[str, Any], model: str, request: Request) -> str | None:
    """An application's own call is checked by the recipe, but need not have been made from it."""
    if recipe.review is None or not recipe.review.made_for:
        return None
    if not is_calibrated_on(recipe.review, model):
        return void_sentence(["model"])
    with suppress(WorkbenchError):
        # The last message is the call's input, with any words that the application put around it.
        sent, own = request.messages[:-1], build_prompt(recipe, row).messages[:-1]
        if list(map(message_text, sent)) == list(map(message_text, own)):
            return None
    return void_sentence(["prompt"])


def is_calibrated_on(review: Review, model: str) -> bool:
    """A log names a model without its endpoint."""
    without_endpoint = (name.partition("/")[2] for name in review.models)
    return model in review.models or model.partition("/")[2] in review.models or model in without_endpoint


def is_same_model(one: str, other: str) -> bool:
    """A name and a snapshot of it are the same model. Two snapshots are not."""
    one, other = (re.sub(r".*/|[-@:]latest$", "", name.lower()) for name in (one, other))
    return one in (other, _SNAPSHOT.sub("", other)) or other == _SNAPSHOT.sub("", one)


def void_sentence(changed: Iterable[str]) -> str:
    return (
        f"The promise is void: the {' and the '.join(changed)} changed since calibration. "
        "Every answer needs review until you calibrate again."
    )
