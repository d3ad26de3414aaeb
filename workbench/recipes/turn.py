"""One message of a recipe's `prompt.turns`."""

from typing import Literal, Self

from pydantic import Field, field_validator, model_validator

from workbench.core.config_model import Data, Part, PlacedError
from workbench.core.values import Json
from workbench.recipes.request_fields import RequestFields, refuse_address_or_key
from workbench.recipes.sandbox import read_template

# In a turn, these variables stand for the messages that the other prompt sections build.
SYSTEM_MESSAGE, USER_MESSAGE = "system_message", "user_message"


class Turn(Part):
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
            if part.get("type") in ("image_url", "file") and not (
                "attachment" in part or isinstance(part.get(part["type"]), dict)
            ):
                raise PlacedError("Write an image or a PDF as {attachment: COLUMN}.", (index,))
        return refuse_address_or_key(content)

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
