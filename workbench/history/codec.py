"""The stored form of an experiment, and of text in the history's columns."""

import json
from collections.abc import Mapping, Sequence
from hashlib import sha256
from typing import Any

from workbench.core.stored import read_keys
from workbench.core.values import Json
from workbench.recipes.recipe import Recipe
from workbench.running.experiment import Experiment, Variant
from workbench.running.records import FORMAT, check_format

# An input row may hold a date or a Decimal, which is stored as the text that the prompt received.
_ENCODER = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), default=str)


def write_experiment(experiment: Experiment) -> dict[str, Any]:
    return {"format": FORMAT, "id": experiment.id, "name": experiment.name} | _design(
        experiment, experiment.variants
    )


def read_experiment(data: Mapping[str, Any]) -> Experiment:
    check_format(data, "experiment")
    variants = tuple(Variant(each["name"], Recipe.from_dict(each["recipe"])) for each in data["variants"])
    return Experiment(
        **read_keys(data, ("id", "name", "repeats")), variants=variants, rows=tuple(data["rows"])
    )


def design_digest(experiment: Experiment) -> bytes:
    """Equal for experiments that send the same runs. `--resume` matches stored digests: do not change it."""
    variants = [Variant(each.name, each.recipe.wherever_served()) for each in experiment.variants]
    return sha256(to_json({"id": None, "name": None} | _design(experiment, variants))).digest()


def input_id(row: Mapping[str, Any]) -> str:
    """A short id that all runs of one input share."""
    return sha256(to_json(dict(row))).hexdigest()[:12]


def to_bytes(text: str) -> bytes:
    """Text is stored as a BLOB: SQLite's TEXT refuses lone surrogates, and its functions stop at NUL."""
    return text.encode(errors="surrogatepass")


def to_text(blob: bytes) -> str:
    return blob.decode(errors="surrogatepass")


def to_json(data: Json) -> bytes:
    return to_bytes(_ENCODER.encode(data))


def _design(experiment: Experiment, variants: Sequence[Variant]) -> dict[str, Any]:
    return {
        "variants": [{"name": each.name, "recipe": each.recipe.to_dict()} for each in variants],
        "rows": [dict(row) for row in experiment.rows],
        "repeats": experiment.repeats,
    }
