"""The sections of a recipe: their keys, defaults and limits."""

import re
from typing import Annotated, Any, Literal, Self, TypeAlias

from pydantic import AfterValidator, Field, StrictBool, StrictInt, field_validator, model_validator

from workbench.core.config_model import Data, Part, PlacedError, Text, checked_by
from workbench.core.messages import ANSWER_TOOL, Api, TokenParameter
from workbench.core.values import Json, Location, walk
from workbench.errors import RecipeError
from workbench.pipeline.catalogue import read_options
from workbench.recipes.data_files import MAX_POOL
from workbench.recipes.sandbox import read_template

_MAX_SHOWN = 100  # Examples in one prompt.

Mode: TypeAlias = Literal["text", "json", "strict", "tool"]
SectionName: TypeAlias = Literal["instructions", "schema", "examples", "reference", "prohibitions"]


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
            looks_like_one = isinstance(value, str) and _WHOLE_VALUE.fullmatch(value)
            if (is_named and value) or (looks_like_one and not is_prose):
                return location
    return None


def _refuse_address_or_key(data: Json) -> Json:
    """For the parts of a recipe that go into a request as they are written."""
    if (location := find_address_or_key(data)) is not None:
        message = "Addresses and keys belong in your settings or environment, never in a recipe. Remove it."
        raise PlacedError(message, location)
    return data


RequestFields: TypeAlias = Annotated[dict[str, Data], AfterValidator(_refuse_address_or_key)]


def _model_name(name: str) -> str:
    # llama.cpp and vLLM name a model by its path on the server, so a leading slash is fine.
    if not re.fullmatch(r"[\w@/][\w@.:+/ -]{0,199}", name) or re.search(r"//|\.\.|:/", name):
        raise ValueError("This must be a model's name, as ENDPOINT/NAME. Addresses belong in your settings.")
    return name


TemplateText: TypeAlias = Annotated[str, checked_by(read_template)]
ModelName: TypeAlias = Annotated[str, AfterValidator(_model_name)]
Count: TypeAlias = Annotated[StrictInt, Field(ge=1, le=1_000_000_000)]


class RecipeSection(Part):
    @model_validator(mode="before")
    @classmethod
    def _empty_is_unset(cls, data: Any) -> Any:
        """Give an empty key its default, such as `rules:` above entries that are all commented out."""
        if not isinstance(data, dict):
            return data
        optional = {name for name, field in cls.model_fields.items() if not field.is_required()}
        return {key: item for key, item in data.items() if item is not None or key not in optional}


class ModelSettings(RecipeSection):
    name: ModelName = "demo"
    # The name is that of a model on the user's own server, though it may look like ENDPOINT/NAME.
    needs_base_url: StrictBool = False
    mode: Mode = "text"
    temperature: float | None = Field(default=None, ge=0, le=2)
    max_tokens: Count | None = None
    reasoning_effort: str | None = Field(default=None, max_length=20)  # Providers differ in their levels.
    seed: StrictInt | None = None
    top_p: float | None = Field(default=None, ge=0, le=1)
    stop: Data = None
    logprobs: StrictBool = False  # Ask for each token's probability, where the endpoint gives it.
    # The rest make the body match an application's own request.
    api: Api | None = None
    stream: StrictBool = True
    token_parameter: TokenParameter | None = None
    send_schema_as: RequestFields | None = None  # The fields beside the schema, which is then not converted.
    extra_body: RequestFields = Field(default_factory=dict)

    @field_validator("stop")
    @classmethod
    def _texts(cls, stop: Json) -> Json:
        if not all(isinstance(text, str) for text in (stop if isinstance(stop, list) else [stop])):
            raise ValueError("This must be text (put it in quotes), or a list of texts.")
        return stop

    @field_validator("extra_body")
    @classmethod
    def _only_extras(cls, fields: dict[str, Json]) -> dict[str, Json]:
        if name := next((name for name in CONVERSATION_FIELDS if name in fields), None):
            raise PlacedError("This field comes from the prompt or the model's name. Set it there.", (name,))
        return fields


class Example(Part):
    input: Data  # Text, or a whole row for a user message that has several variables.
    output: Data

    @field_validator("input")
    @classmethod
    def _text_or_row(cls, given: Json) -> Json:
        if not isinstance(given, str | dict):
            raise ValueError("This must be text (put it in quotes), or a mapping of variables to values.")
        return given


# In a turn, these variables stand for the messages that the other prompt sections build.
SYSTEM_MESSAGE, USER_MESSAGE = "system_message", "user_message"


class Turn(Part):
    """One message of `prompt.turns`."""

    role: Literal["system", "developer", "user", "assistant", "tool"]
    content: Data = None  # A template, or a list of parts such as {text: TEMPLATE} and {attachment: COLUMN}.
    tool_calls: tuple[RequestFields, ...] = ()
    tool_call_id: str | None = None
    field: Literal["instructions", "input"] | None = None  # The Responses field that holds it as plain text.
    extra: RequestFields = Field(default_factory=dict)  # Any other keys of the message.

    @field_validator("content")
    @classmethod
    def _text_or_parts(cls, content: Json) -> Json:
        if not isinstance(content, str | list | None):
            raise ValueError("This must be text (put it in quotes), or a list of parts.")
        for index, part in enumerate(content if isinstance(content, list) else ()):
            keys = {"type", "text", "attachment"} & set(part) if isinstance(part, dict) else ()
            if not keys or not all(isinstance(part[key], str) for key in keys):
                raise PlacedError("Write each part as {text: TEXT} or {attachment: COLUMN}.", (index,))
            is_file = part.get("type") in ("image_url", "file")
            if is_file and "attachment" not in part and not isinstance(part.get(part["type"]), dict):
                raise PlacedError("Write an image or a PDF as {attachment: COLUMN}.", (index,))
        return _refuse_address_or_key(content)

    @model_validator(mode="after")
    def _complete(self) -> Self:
        for call in self.tool_calls:
            match call:
                case {"id": str(), "function": {"name": str(), "arguments": str()}}:
                    continue
            raise ValueError("Each tool call needs an id, and a function with a name and arguments as text.")
        if self.content is None and not self.tool_calls:
            raise ValueError("A turn needs content. Add it.")
        if self.role == "tool" and self.tool_call_id is None:
            raise ValueError("A tool's result needs the tool_call_id of its call. Add it.")
        for source in self.templates:
            read_template(source)
        return self

    @property
    def parts(self) -> list[dict[str, Json]]:
        return self.content if isinstance(self.content, list) else [{"text": self.content or ""}]

    @property
    def templates(self) -> list[str]:
        return [part["text"] for part in self.parts if "text" in part]


class Prompt(RecipeSection):
    instructions: TemplateText = ""
    examples: tuple[Example, ...] = Field(default=(), max_length=MAX_POOL)
    # If set, the examples are a pool, and each input is shown this many of those most like it.
    nearest_examples: StrictInt | None = Field(default=None, ge=1, le=_MAX_SHOWN)
    examples_as: Literal["few_shot", "worked"] = "few_shot"
    reference: TemplateText = ""
    prohibitions: tuple[TemplateText, ...] = Field(default=(), max_length=100)
    user: TemplateText = "{{ input }}"
    off: tuple[SectionName, ...] = ()
    turns: tuple[Turn, ...] = Field(default=(), max_length=1000)
    attachments: tuple[Text, ...] = ()  # Input columns with files, for the user message.

    @model_validator(mode="after")
    def _few_are_shown(self) -> Self:
        if len(self.examples) > _MAX_SHOWN and self.nearest_examples is None:
            message = (
                f"This may have at most {_MAX_SHOWN} entries. For a larger pool, set `nearest_examples`."
            )
            raise PlacedError(message, ("examples",))
        return self

    @property
    def attachment_columns(self) -> tuple[str, ...]:
        """Every input column whose values are images or PDFs, including those placed in a turn."""
        placed = (part["attachment"] for turn in self.turns for part in turn.parts if "attachment" in part)
        return tuple(dict.fromkeys((*self.attachments, *placed)))


class Repair(RecipeSection):
    off: tuple[str, ...] = ()
    allow: tuple[str, ...] = ()

    @model_validator(mode="after")
    def _known_options(self) -> Self:
        read_options(self.off, self.allow)
        return self


class Retry(RecipeSection):
    attempts: StrictInt = Field(default=2, ge=1, le=10)  # Includes the first attempt.
    mode: Literal["full", "fields"] = "full"
    common_fixes: tuple[str, ...] = ()
    escalate_to: ModelName | None = None
    request_budget: Count | None = None
    token_budget: Count | None = None


class Split(RecipeSection):
    """A longer input is sent in parts, whose values are merged."""

    tokens: StrictInt = Field(default=4000, ge=50, le=10_000_000)  # Of the input, in one part.
    pages: Count | None = None
    overlap: StrictInt = Field(default=3, ge=0, le=50)  # Lines that a part repeats from the one before.
    # For fields on which the parts are expected to differ, such as a running balance.
    prefer: dict[Annotated[str, Field(pattern=r"^\$")], Literal["first", "last"]] = Field(
        default_factory=dict
    )


class Fallback(RecipeSection):
    template: Data
    when_down: StrictBool = False

    @field_validator("template")
    @classmethod
    def _readable(cls, template: Json) -> Json:
        for location, node in walk(template):
            if isinstance(node, str) and "{" in node:
                try:
                    read_template(node)
                except RecipeError as error:
                    raise PlacedError(str(error), location) from None
        return template


class Tool(Part):
    """A function that the model can call: it passes a key, and gets that entry of the table."""

    name: str
    description: str
    table: dict[str, Data]

    @field_validator("name")
    @classmethod
    def _callable_name(cls, name: str) -> str:
        if not re.fullmatch(r"[A-Za-z0-9_-]{1,64}", name) or name == ANSWER_TOOL:
            raise ValueError("Use up to 64 letters, digits, _ and -. The name submit_answer is reserved.")
        return name


class Route(Part):
    """Prompt sections that replace the recipe's own when the input contains one of the keywords."""

    name: Text
    keywords: tuple[Text, ...] = Field(min_length=1, max_length=200)
    instructions: TemplateText | None = None
    examples: tuple[Example, ...] | None = Field(default=None, max_length=100)
    reference: TemplateText | None = None
    prohibitions: tuple[TemplateText, ...] | None = Field(default=None, max_length=100)


class Risk(Part):
    """How likely a field is to be wrong: its log odds are the sum of its signals, each times its weight."""

    weights: dict[str, float]
    error_rates: dict[str, Annotated[float, Field(gt=0, lt=1)]]  # Of each field and label, smoothed.
    most_attempts: Count = 1  # Calibration did not see what later attempts give.
    served_by: tuple[str, ...] = ()  # The models that the endpoint or the log said answered.


class Review(RecipeSection):
    """Which answers need a person. The user may set the first two keys, and `calibrate` writes the rest."""

    second_model: ModelName | None = None
    # in_doubt: its answer replaces one that would need review. always: it only shows whether the two agree.
    ask: Literal["in_doubt", "always"] = "in_doubt"
    promise: str = ""
    per: Literal["answer", "field"] = "answer"
    max_error: float = Field(default=0.05, gt=0, lt=1)
    threshold: float | None = Field(default=None, ge=0, lt=1)  # The highest risk that is accepted, if any is.
    most_fields: Count | None = None  # Per field: the most that one answer had accepted.
    unscored: tuple[str, ...] = ()  # The fields that no label covered.
    # For a field of a list that was labelled by position: the paths at which every input had a label.
    labelled_items: dict[str, tuple[str, ...]] = Field(default_factory=dict)
    risk: Risk | None = None
    second_risk: Risk | None = None
    models: tuple[str, ...] = ()  # The model's name, in the recipe and in a log of its replies.
    code: dict[str, str] = Field(default_factory=dict)  # A hash of each Python function that a run uses.
    made_for: dict[str, str] = Field(default_factory=dict)
    labelled: str = ""  # Inputs with their labels, as JSON Lines. A file keeps them in `labelled_file`.


def to_data(value: Any) -> Json:
    """Any part of a recipe as JSON data, with defaults left out."""
    if isinstance(value, Part):
        value = value.model_dump(by_alias=True, exclude_defaults=True)
    if isinstance(value, dict):
        return {key: to_data(item) for key, item in value.items()}
    return [to_data(item) for item in value] if isinstance(value, list | tuple) else value
