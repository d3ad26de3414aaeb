"""Tell whether two recipes are the same, and list what changed between them."""

import json
import pickle
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cache, lru_cache
from hashlib import sha256
from typing import TypeVar

from workbench.core.cache_key import CacheKey, by_identity
from workbench.core.config_model import Part
from workbench.core.values import Json, dump, shorten
from workbench.core.words import count
from workbench.core.yaml_text import write_yaml
from workbench.endpoints.demo import RECORDED_RECIPES, Recording
from workbench.recipes.bundled import bundled_path
from workbench.recipes.file_format import MAX_FORMAT_2_EXAMPLES
from workbench.recipes.recipe import Recipe
from workbench.recipes.sections import Example, to_data

_Value = TypeVar("_Value")

# The recipe sections that decide what the model is sent, with the name that messages use for each.
REQUEST_SECTIONS = {
    "prompt": "prompt",
    "schema": "schema",
    "model": "model settings",
    "retry": "retry settings",
    "tools": "tools",
    "routes": "routes",
}
# These sections are compared key by key. Any other section is compared as a whole.
KEYED_SECTIONS = ("model", "prompt", "repair", "retry")
# These say where a recipe comes from, and are no change to what it does.
_BOOKKEEPING = ("format", "learned_from", "model.needs_base_url")


def digest(recipe: Recipe | None) -> str:
    """A short id of the recipe's content. Compare digests, not recipes, to see whether two are the same.

    It is a hash of the JSON text, because Python's `==` treats true as 1 and ignores the order of a
    schema's properties, and both of those change the prompt.
    """
    return _digest(recipe) if recipe else sha256(b"null").hexdigest()[:16]


def recording_of(recipe: Recipe) -> Recording | None:
    """For a bundled example, edited or not. None for a recipe of the user's that only shares its name."""
    if recipe.name not in RECORDED_RECIPES:
        return None
    bundled = bundled_recipe(recipe.name)
    is_example = recipe.description == bundled.description or recipe.json_schema == bundled.json_schema
    return RECORDED_RECIPES[recipe.name] if is_example else None


@cache
def bundled_recipe(name: str) -> Recipe:
    return Recipe.load(bundled_path(name))


def lineage(recipe: Recipe) -> str:
    """The name under which a recipe's versions are numbered and its labels are kept."""
    return example_lineage(recipe.name) if recording_of(recipe) else recipe.name


def example_lineage(name: str) -> str:
    return f"{name} (example)"


def fingerprint(recipe: Recipe) -> bytes:
    """A cache key that is much faster than `digest`. Unlike a digest, it can differ for equal recipes."""
    return pickle.dumps(recipe.without_examples()) + _examples_hash(by_identity(recipe.prompt.examples))


@lru_cache(maxsize=32)
def _examples_hash(examples: CacheKey[tuple[Example, ...]]) -> bytes:
    return sha256(pickle.dumps([(each.input, each.output) for each in examples.value])).digest()


def cached_by_recipe(compute: Callable[[Recipe], _Value]) -> Callable[[Recipe], _Value]:
    """For work that grows with a recipe's examples, and that would be done again for every run."""

    @lru_cache(maxsize=16)
    def cached(key: CacheKey[Recipe]) -> _Value:
        return compute(key.value)

    return lambda recipe: cached(CacheKey(fingerprint(recipe), recipe))


@cached_by_recipe
def as_json(recipe: Recipe) -> str:
    return json.dumps(recipe.to_dict())


@cached_by_recipe
def _digest(recipe: Recipe) -> str:
    return sha256(dump(recipe.wherever_served().to_dict()).encode()).hexdigest()[:16]


@dataclass(frozen=True, slots=True)
class RecipeChange:
    """One difference between two recipes. `before` and `after` are JSON data, defaults included."""

    place: str  # As `Recipe.edit` takes it, such as `model.temperature` or `rules`.
    before: Json
    after: Json

    @property
    def section(self) -> str:
        return self.place.partition(".")[0]

    @property
    def summary(self) -> str:
        """Such as `temperature 0 → 0.5` or `rules edited`."""
        if self.section in ("model", "retry") and not isinstance(self.after, list | dict):
            return f"{self._name} {_shown(self.before)} → {_shown(self.after)}"
        if self.place in ("prompt.nearest_examples", "prompt.off") or self._is_calibration:
            return self.label
        return f"{self._name} edited"

    @property
    def label(self) -> str:
        """The new state alone, for naming a variant: `temperature 0.5`, `no examples`."""
        if self.place == "model.name":
            return str(self.after)
        if self._is_calibration:
            return "calibrated" if self.after and self.after.get("made_for") else "not calibrated"
        if self.place == "prompt.off":
            removed = [f"no {name}" for name in self.after if name not in self.before]
            added = [f"with {name}" for name in self.before if name not in self.after]
            return ", ".join(removed + added) or "same sections"
        if self.place == "prompt.nearest_examples":
            return f"{self.after} nearest examples" if self.after else "fixed examples"
        if self.place == "prompt.examples_as":
            return f"{self.after.replace('_', '-')} examples"
        if self.section in ("model", "retry") and not isinstance(self.after, list | dict):
            return f"{self._name} {_shown(self.after)}"
        if not self.after:
            return f"no {self._name}"
        if isinstance(self.after, list) and len(self.after) < len(self.before or ()):
            return f"{len(self.after)} of {len(self.before)} {self._name}"
        return f"other {self._name}"

    @property
    def _is_calibration(self) -> bool:
        return self.place == "review" and any(
            side and side.get("made_for") for side in (self.before, self.after)
        )

    @property
    def _name(self) -> str:
        if self.place == "model.name":
            return "model"
        return self.place.removeprefix("model.").removeprefix("prompt.").replace(".", " ").replace("_", " ")


def diff(before: Recipe, after: Recipe) -> list[RecipeChange]:
    """Every difference, in the order of the recipe's keys."""
    old, new = dict(_places(before)), dict(_places(after))
    return [
        RecipeChange(place, old[place], new[place]) for place in old if dump(old[place]) != dump(new[place])
    ]


def distinct_name(name: str, recipe: Recipe, taken: Mapping[str, Recipe]) -> str:
    """A name for a variant. If `name` is taken, what differs from that recipe is added, or else a number."""
    if name in taken and (changes := diff(taken[name], recipe)):
        name = shorten(f"{name} ({', '.join(change.label for change in changes)})")
    return f"{name} #{len(taken) + 1}" if name in taken else name


def readable_yaml(recipe: Recipe) -> str:
    """The recipe's YAML for a diff. A pool of examples is one line, and so is each list of keywords."""
    data = recipe.wherever_served().to_dict()
    del data["format"]
    if recipe.review:  # Its weights and labelled inputs would fill the page.
        data["review"] = {key: part for key, part in data["review"].items() if isinstance(part, str)}
        data["review"].pop("labelled", None)
    if recipe.learned_from:
        data["learned_from"] = count(len(recipe.learned_from.split()), "input")
    for rule in data.get("rules", ()):
        if "keywords" in rule:
            rule["keywords"] = ", ".join(rule["keywords"])
    if recipe.prompt.nearest_examples and (pool := data["prompt"].get("examples")):
        fingerprint = sha256(dump(pool).encode()).hexdigest()[:6]
        data["prompt"]["examples"] = f"a pool of {count(len(pool), 'example')} ({fingerprint})"
    return write_yaml(data)


def shown_yaml(recipe: Recipe) -> str:
    """For reading on a page: whole, unless its pool would take many seconds to write."""
    return readable_yaml(recipe) if len(recipe.prompt.examples) > MAX_FORMAT_2_EXAMPLES else recipe.to_yaml()


def _places(part: Part, prefix: str = "") -> Iterator[tuple[str, Json]]:
    for name, declared in type(part).model_fields.items():
        place = prefix + (declared.alias or name)
        if place in KEYED_SECTIONS:
            yield from _places(getattr(part, name), f"{place}.")
        elif place not in _BOOKKEEPING:
            yield place, to_data(getattr(part, name))


def _shown(setting: Json) -> str:
    return "default" if setting is None else str(setting)
