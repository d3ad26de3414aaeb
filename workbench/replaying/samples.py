"""Samples: saved replies with their expected results, shipped with the project or pinned by the user."""

import hashlib
import json
import re
from collections.abc import Callable, Mapping
from functools import cache
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, SkipValidation, ValidationError, model_validator

from workbench.core.attachments import with_texts
from workbench.core.values import dump, same, shorten
from workbench.errors import InputError
from workbench.files.writing import write_atomically
from workbench.paths import shipped_samples, user_folder
from workbench.pipeline.trace import Trace
from workbench.recipes.recipe import Recipe
from workbench.recipes.rows import reads_input
from workbench.text import read_text

FORMAT = 2  # Format 2 adds `input`. A sample without one is still written as format 1.
_SHIPPED = ("gallery", "grading", "trading", "digest")
_PINNED_ID = re.compile(r"pinned-[^/\\]+")


class Sample(BaseModel):
    model_config = ConfigDict(frozen=True)

    format: int = 1
    id: str
    title: str
    kind: str = ""
    text: str
    finish_reason: str | None = None
    json_schema: dict[str, Any] | None = Field(default=None, alias="schema")
    recipe: str | dict[str, Any] | None = None  # A bundled name, or a whole recipe.
    input: SkipValidation[dict[str, Any] | None] = None  # Only where a rule or check reads it.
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

    def trace(self, recipe: Recipe) -> Trace:
        return recipe.pipeline().with_input(self.input).repair(self.text, self.finish_reason)

    def holds(self, trace: Trace) -> bool:
        """Whether the trace has the expected result."""
        if "value" in self.expect:
            return trace.ok and same(trace.value, self.expect["value"])
        return any(problem.cause == self.expect["reject"] for problem in trace.problems)


@cache
def gallery() -> tuple[Sample, ...]:
    """Every shipped sample."""
    paths = [shipped_samples() / f"{name}.jsonl" for name in _SHIPPED]
    return tuple(
        _read(line, path) for path in paths if path.exists() for line in path.read_bytes().splitlines()
    )


def pinned(on_error: Callable[[InputError], object] | None = None) -> tuple[Sample, ...]:
    """The user's own samples, oldest first.

    A damaged file raises `InputError`. With `on_error`, it is passed the error and the file is skipped.
    """
    samples = []
    try:
        for path in sorted(_folder().glob("pinned-*.json"), key=lambda path: (path.stat().st_mtime_ns, path)):
            try:
                # The file's name is the id, so that a copied file is a sample of its own.
                samples.append(_read(path.read_bytes(), path).model_copy(update={"id": path.stem}))
            except InputError as error:
                if on_error is None:
                    raise
                on_error(error)
    except OSError as error:
        raise InputError(f"Cannot read the samples in {_folder()}: {error.strerror}.") from error
    return tuple(samples)


def pin(trace: Trace, recipe: Recipe, title: str = "", *, input: Mapping[str, Any] | None = None) -> Sample:
    """Save a reply, with its current result as the expected one.

    It never replaces another sample. Saving exactly the same sample again adds nothing. `input` is the row
    that the reply answered, and is kept only if the recipe's rules or checks read it.
    """
    kept_input = with_texts(dict(input)) if input is not None and reads_input(recipe) else None
    sample = Sample(
        format=1 if kept_input is None else 2,
        input=kept_input,
        id="",
        title=title.strip() or shorten(" ".join(trace.text.split())) or "An empty reply",
        kind=trace.problems[0].cause if trace.problems else trace.fixed_by or "valid",
        text=trace.text,
        finish_reason=trace.finish_reason,
        recipe=recipe.to_dict(),
        expect={"value": trace.value} if trace.ok else {"reject": trace.problems[0].cause},
        origin="pinned",
    )
    record = {name: item for name, item in sample if name != "json_schema"}
    if kept_input is None:
        del record["input"]
    folder = _folder()
    try:
        folder.mkdir(parents=True, exist_ok=True)
        while True:  # The id is a hash of the content. If that file was edited by hand, hash again.
            record["id"] = f"pinned-{hashlib.sha256(json.dumps(record).encode()).hexdigest()[:16]}"
            path, content = folder / f"{record['id']}.json", (dump(record, indent=2) + "\n").encode()
            if not path.exists() or path.read_bytes() == content:
                break
        # One file for each sample, so that neither a crash nor a second writer can lose another sample.
        write_atomically(path, content)
    except OSError as error:
        raise InputError(
            f"Cannot save the sample in {folder}: {error.strerror}. "
            "Use --folder or WORKBENCH_HOME to choose a folder that you can write to."
        ) from error
    return sample.model_copy(update={"id": record["id"]})


def unpin(id: str) -> None:
    """Remove a saved sample. It is not an error if it is already gone."""
    if not _PINNED_ID.fullmatch(id):
        raise InputError(f"{shorten(id)!r} is not the id of a saved sample. Shipped ones cannot be removed.")
    try:
        (_folder() / f"{id}.json").unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"Cannot remove the sample from {_folder()}: {error.strerror}.") from error


def _folder() -> Path:
    return user_folder() / "samples"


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
