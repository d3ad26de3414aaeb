"""Samples: saved replies with their expected results, shipped with the project or pinned by the user."""

import hashlib
import json
import re
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, SkipValidation, ValidationError, model_validator

from workbench.core.values import dump, same, shorten
from workbench.errors import InputError
from workbench.files.text import read_text
from workbench.files.writing import write_atomically
from workbench.paths import home, shipped_samples
from workbench.pipeline.trace import Trace
from workbench.recipes.recipe import Recipe

FORMAT = 1
_SHIPPED = ("gallery", "grading", "trading", "digest")
_PINNED_ID = re.compile(r"pinned-[0-9a-f]{16}")


class Sample(BaseModel):
    model_config = ConfigDict(frozen=True)

    format: int = FORMAT
    id: str
    title: str
    kind: str = ""
    text: str
    finish_reason: str | None = None
    json_schema: dict[str, Any] | None = Field(default=None, alias="schema")
    recipe: str | dict[str, Any] | None = None  # A bundled name, or a whole recipe.
    expect: SkipValidation[dict[str, Any]]  # {"value": …} or {"reject": cause}
    origin: Literal["scripted", "recorded", "pinned"] = "scripted"

    @model_validator(mode="after")
    def _expects_one_thing(self) -> Self:
        if not isinstance(self.expect, dict) or list(self.expect) not in (["value"], ["reject"]):
            raise ValueError('expect must be {"value": …} or {"reject": cause}')
        return self

    def load_recipe(self) -> Recipe:
        """The recipe that gives the expected result. For a sample with only a schema, it holds just that."""
        if isinstance(self.recipe, str):
            return Recipe.load(self.recipe)
        return Recipe.from_dict(self.recipe or {"format": 1, "schema": self.json_schema})

    def holds(self, trace: Trace) -> bool:
        """Whether the trace has the expected result."""
        if "value" in self.expect:
            return trace.ok and same(trace.value, self.expect["value"])
        return any(problem.cause == self.expect["reject"] for problem in trace.problems)


def gallery() -> tuple[Sample, ...]:
    """Every shipped sample."""
    paths = [shipped_samples() / f"{name}.jsonl" for name in _SHIPPED]
    return tuple(
        _read(line, path) for path in paths if path.exists() for line in path.read_bytes().splitlines()
    )


def pinned() -> tuple[Sample, ...]:
    """The user's own samples, oldest first."""
    try:
        paths = sorted(_folder().glob("pinned-*.json"), key=lambda path: (path.stat().st_mtime_ns, path))
        return tuple(_read(path.read_bytes(), path) for path in paths)
    except OSError as error:
        raise InputError(f"Cannot read the samples in {_folder()}: {error.strerror}.") from error


def pin(trace: Trace, recipe: Recipe, title: str = "") -> Sample:
    """Save a reply, with its current result as the expected one.

    Saving it again under the same recipe replaces it.
    """
    identity = json.dumps([trace.text, trace.finish_reason, recipe.name, recipe.json_schema])
    sample = Sample(
        id=f"pinned-{hashlib.sha256(identity.encode()).hexdigest()[:16]}",
        title=title.strip() or shorten(" ".join(trace.text.split())) or "An empty reply",
        kind=trace.problems[0].cause if trace.problems else trace.fixed_by or "valid",
        text=trace.text,
        finish_reason=trace.finish_reason,
        recipe=recipe.to_dict(),
        expect={"value": trace.value} if trace.ok else {"reject": trace.problems[0].cause},
        origin="pinned",
    )
    record = {name: item for name, item in sample if name != "json_schema"}
    folder = _folder()
    try:
        folder.mkdir(parents=True, exist_ok=True)
        # One file for each sample, so that neither a crash nor a second writer can lose another sample.
        write_atomically(folder / f"{sample.id}.json", dump(record, indent=2) + "\n")
    except OSError as error:
        raise InputError(
            f"Cannot save the sample in {folder}: {error.strerror}. "
            "Set WORKBENCH_HOME to a folder that you can write to."
        ) from error
    return sample


def unpin(id: str) -> None:
    """Remove a pinned sample. It is not an error if it is already gone."""
    if not _PINNED_ID.fullmatch(id):
        raise InputError(f"{shorten(id)!r} is not the id of a pinned sample. Shipped ones cannot be removed.")
    try:
        (_folder() / f"{id}.json").unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"Cannot remove the sample from {_folder()}: {error.strerror}.") from error


def _folder() -> Path:
    return home() / "samples"


def _read(content: bytes, path: Path) -> Sample:
    remedy = "Fix the file, or move it out of its folder."
    try:
        record = json.loads(read_text(content, str(path), has_option=False))
    except (ValueError, RecursionError) as error:
        raise InputError(f"The sample {path} is not JSON in UTF-8 ({error}). {remedy}") from error
    if isinstance(record, dict) and isinstance(record.get("format"), int) and record["format"] > FORMAT:
        raise InputError(
            f"The sample {path} has format {record['format']!r}, but this release reads {FORMAT}. "
            "Upgrade the workbench."
        )
    try:
        return Sample.model_validate(record)
    except ValidationError as error:
        first = error.errors()[0]
        place = "".join(f"{part}: " for part in first["loc"])
        raise InputError(f"The sample {path} cannot be used ({place}{first['msg']}). {remedy}") from error
