"""A recipe holds the prompt, schema and settings of one task. It is a YAML file and never runs code."""

import os
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self, Unpack, overload

from pydantic import AfterValidator, Field, field_validator, model_validator
from ruamel.yaml.error import YAMLError

from workbench.core.attachments import is_web_address
from workbench.core.config_model import Data, PlacedError, did_you_mean, read_part
from workbench.core.values import Json, Location, as_tuple, dump, shorten, walk
from workbench.core.yaml_text import read_yaml
from workbench.errors import InputError, RecipeError
from workbench.files.writing import write_atomically
from workbench.pipeline.rules.model import Rule
from workbench.pipeline.trace import Parsed
from workbench.pipeline.validation.checks import Check
from workbench.recipes.bundled import bundled_names, bundled_path
from workbench.recipes.data_files import (
    MAX_POOL_CHARACTERS,
    examples_file_named,
    naming_examples_file,
    read_recipe_yaml,
    recipe_yaml,
    refuse_oversized_recipe,
    split_off_pool,
    with_data_files_read,
    with_examples_written,
    with_labelled_written,
)
from workbench.recipes.file_format import NEWEST_FORMAT, needed_format
from workbench.recipes.sections import (
    Example,
    Fallback,
    ModelSettings,
    Prompt,
    RecipeSection,
    Repair,
    Retry,
    Review,
    Route,
    Split,
    TemplateText,
    Tool,
    to_data,
)
from workbench.recipes.yaml_update import revise_yaml
from workbench.schema.load import checked_schema
from workbench.scoring.settings import FieldSetting, ScoringPath
from workbench.text import read_text

if TYPE_CHECKING:
    from workbench.pipeline.pipeline import AddedParts, Pipeline


class Recipe(RecipeSection):
    # Checked, then reset: the format is worked out from the content, and must not make recipes unequal.
    stated_format: Annotated[Literal[1, 2, 3], AfterValidator(lambda _: 1)] = Field(default=1, alias="format")
    name: str = Field(default="untitled", min_length=1, max_length=200)
    description: str = ""
    model: ModelSettings = Field(default_factory=ModelSettings)
    prompt: Prompt = Field(default_factory=Prompt)
    json_schema: dict[str, Data] | None = Field(default=None, alias="schema")
    repair: Repair = Field(default_factory=Repair)
    rules: tuple[Rule, ...] = Field(default=(), max_length=100)
    checks: tuple[Check, ...] = Field(default=(), max_length=50)
    retry: Retry = Field(default_factory=Retry)
    split: Split | None = None
    fallback: Fallback | None = None
    tools: tuple[Tool, ...] = Field(default=(), max_length=50)
    routes: tuple[Route, ...] = Field(default=(), max_length=50)
    summary: TemplateText | None = None
    scoring: dict[ScoringPath, FieldSetting] = Field(default_factory=dict, max_length=200)
    review: Review | None = None
    inputs: tuple[dict[str, Data], ...] = ()  # Example input rows, to try the recipe with.
    # The keys of the inputs that its rules, examples or wording came from. See `near_copies`.
    learned_from: str = Field(default="", pattern=r"^[0-9a-f\s-]*$")

    @field_validator("json_schema")
    @classmethod
    def _valid_schema(cls, schema: dict[str, Any] | None) -> dict[str, Any] | None:
        return None if schema is None else checked_schema(schema)

    @field_validator("tools", "routes")
    @classmethod
    def _named_once(cls, parts: tuple[Tool | Route, ...]) -> tuple[Tool | Route, ...]:
        names = [part.name for part in parts]
        for index, name in enumerate(names):
            if name in names[:index]:
                raise PlacedError(f"The name {shorten(name)!r} is used twice. Rename one.", (index, "name"))
        return parts

    @model_validator(mode="after")
    def _no_attached_address(self) -> Self:
        """The model's server would fetch it, so a shared recipe could make it reach any address."""
        for location, cell in walk(list(self.inputs)) if self.prompt.attachment_columns else ():
            is_attachment = len(location) > 1 and location[1] in self.prompt.attachment_columns
            if is_attachment and isinstance(cell, str) and is_web_address(cell):
                message = "A recipe cannot hold an attachment's web address. Give it as an input instead."
                raise PlacedError(message, ("inputs", *location))
        return self

    @classmethod
    def load(cls, source: str | os.PathLike[str], *, encoding: str | None = None) -> Self:
        """Read a file, or a bundled recipe by name. For a file named like a bundled one, pass `./grading`."""
        return cls.load_with_lines(source, encoding=encoding)[0]

    @classmethod
    def load_with_lines(
        cls, source: str | os.PathLike[str], *, encoding: str | None = None
    ) -> tuple[Self, dict[Location, int]]:
        """Like `load`, with the line number of each location in the file."""
        path = Path(source)
        if isinstance(source, str) and source in bundled_names():
            path, encoding = bundled_path(source), "utf-8"
        try:
            text = read_text(
                path, f"the recipe {path}", encoding=encoding, limit=MAX_POOL_CHARACTERS + 1, has_option=False
            )
            data, lines = read_recipe_yaml(text)
            return cls._read(with_data_files_read(data, path.resolve().parent), lines), lines
        except RecipeError as error:
            raise RecipeError(f"{path.name}: {error}") from None
        except InputError as error:
            raise RecipeError(str(error)) from None
        except (OSError, ValueError) as error:
            raise RecipeError(
                f"Cannot read the recipe {shorten(str(path), 200)!r}: {getattr(error, 'strerror', error)}."
                f"{did_you_mean(str(path), bundled_names())} "
                f"Give the path of a YAML file, or one of {', '.join(bundled_names())}."
            ) from None

    @classmethod
    def from_yaml(cls, text: str, *, folder: Path | None = None) -> Self:
        """`folder` is where the text was read from, if it may name a file of examples."""
        data, lines = read_recipe_yaml(text)
        return cls._read(with_data_files_read(data, folder), lines)

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> Self:
        refuse_oversized_recipe(data)
        return cls._read(data, None)

    @classmethod
    def _read(cls, data: object, lines: dict[Location, int] | None) -> Self:
        if not isinstance(data, Mapping):
            raise RecipeError(
                "A recipe is a YAML mapping with keys such as name, prompt and schema. Add them."
            )
        if isinstance(version := data.get("format"), int) and version > NEWEST_FORMAT:
            raise RecipeError(
                f"The recipe uses format {version}, but this release reads up to {NEWEST_FORMAT}. "
                "Upgrade the workbench."
            )
        if "schema" not in data and not data.keys().isdisjoint(("properties", "$schema")):
            raise RecipeError(
                "This is a JSON Schema. Use it as a schema, or put it under a recipe's `schema`."
            )
        return read_part(cls, data, lines)

    @property
    def format(self) -> int:
        """The oldest file format that can hold this recipe."""
        return needed_format(to_data(self))

    def to_dict(self) -> dict[str, Any]:
        """JSON data, with defaults left out."""
        data: dict[str, Any] = to_data(self)
        return {"format": needed_format(data), "name": self.name} | data

    def to_yaml(self) -> str:
        return recipe_yaml(self.to_dict())

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the file atomically. If it already holds a recipe, its comments, order and style are kept.

        More than 20 examples go in a data file beside it.
        """
        try:
            write_atomically(Path(path), self._yaml_over(Path(path)))
        except OSError as error:
            raise RecipeError(
                f"Cannot save the recipe to {path}: {error.strerror}. Choose another path."
            ) from None

    def _yaml_over(self, path: Path) -> str:
        if path.exists() and not path.is_file():  # Such as /dev/stdout, which has no folder of its own.
            return self.to_yaml()
        path = path.resolve()
        # What the file holds now: its text, the data as it is written there, and that recipe's data.
        text, written, old = "", None, None
        with suppress(OSError, ValueError, YAMLError):  # No file, or none that can be updated in place.
            text = read_text(path, path.name, has_option=False)
            text, _ = split_off_pool(text)  # Its examples move to a data file.
            old = self.from_yaml(text, folder=path.parent).to_dict()
            written = read_yaml(text)
        new = with_labelled_written(with_examples_written(self.to_dict(), path, written), path)
        if old is not None:
            if "review" in old:  # As it is written, with the name of its file.
                old["review"] = (written or {}).get("review")
            if name := examples_file_named(written):
                old = naming_examples_file(old, name)
            with suppress(ValueError, YAMLError):
                revised = revise_yaml(text, old, new)
                if dump(self.from_yaml(revised, folder=path.parent).to_dict()) == dump(self.to_dict()):
                    return revised
        return recipe_yaml(new)

    def edit(self, changes: Mapping[str, Any]) -> Self:
        """A validated copy. Keys are dotted paths, such as `model.temperature` or `rules.0.because`."""
        if any(dotted == "prompt" or dotted.startswith("prompt.examples.") for dotted in changes):
            return self.from_dict(self._edited_data(changes))
        # Examples that are already checked stay as they are, since a pool may hold 100,000.
        others = dict(changes)
        examples = others.pop("prompt.examples", self.prompt.examples)
        data = self.without_examples()._edited_data(others)
        data.setdefault("prompt", {})["examples"] = examples
        edited = self.from_dict(data)
        return edited._with_examples(examples) if examples is self.prompt.examples else edited

    def without_examples(self) -> Self:
        return self._with_examples(()) if self.prompt.examples else self

    def _with_examples(self, examples: tuple[Example, ...]) -> Self:
        return self.model_copy(update={"prompt": self.prompt.model_copy(update={"examples": examples})})

    def _edited_data(self, changes: Mapping[str, Any]) -> dict[str, Any]:
        data = self.to_dict()
        if changes.get("model.name", self.model.name) != self.model.name:
            data.get("model", {}).pop("needs_base_url", None)  # That was said of the other model.
        for dotted, value in changes.items():
            *parents, last = dotted.split(".")
            node: Json = data
            try:
                for key in parents:
                    if isinstance(node, dict) and node.get(key) is None:
                        node[key] = {}
                    node = node[int(key) if isinstance(node, list) else key]
                node[int(last) if isinstance(node, list) else last] = to_data(value)
            except (LookupError, TypeError, ValueError):
                raise RecipeError(
                    f"The recipe has no place {dotted!r}. Name one such as model.mode."
                ) from None
        return data

    def wherever_served(self) -> Self:
        """Without `model.needs_base_url`, for comparing what two recipes send."""
        if not self.model.needs_base_url:
            return self
        return self.model_copy(update={"model": self.model.model_copy(update={"needs_base_url": False})})

    def with_schema(self, schema: Any) -> Self:
        """A copy with this JSON Schema, or that of a Python type. With None, the recipe itself."""
        return self if schema is None else self.edit({"schema": self.pipeline(schema=schema).stored_schema})

    def request(
        self,
        input: "str | os.PathLike[str] | bytes | Mapping[str, Any]",
        *,
        model: str | None = None,
        base_url: str | None = None,
        schema: Any = None,
    ) -> dict[str, Any]:
        """The first request for this input, as the arguments of your own client. It is not a stream."""
        from workbench.recipes.plan import request_body

        return request_body(self, input, model=model, base_url=base_url, schema=schema)

    @overload
    def pipeline(self, *, schema: type[Parsed], **options: "Unpack[AddedParts]") -> "Pipeline[Parsed]": ...
    @overload
    def pipeline(self, *, schema: object = None, **options: "Unpack[AddedParts]") -> "Pipeline": ...
    def pipeline(
        self,
        *,
        schema: Any = None,
        context: Any = None,
        rules: Iterable[Rule | Mapping[str, Any] | Callable[[Json], Json]] = (),
        checks: Iterable[Check | Mapping[str, Any] | Callable[[Json], Any]] = (),
    ) -> "Pipeline":
        """The recipe's pipeline. A `schema` replaces its own; `rules` and `checks` run after its own."""
        from workbench.pipeline.pipeline import Pipeline

        return Pipeline(
            self.json_schema if schema is None else schema,
            rules=(*self.rules, *as_tuple("rules", rules)),
            checks=(*self.checks, *as_tuple("checks", checks)),
            context=context,
            off=self.repair.off,
            allow=self.repair.allow,
        )
