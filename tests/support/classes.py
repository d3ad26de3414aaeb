"""Types such as applications have, each with a reply that it accepts."""

from dataclasses import dataclass, field
from datetime import date, datetime, timedelta
from decimal import Decimal
from enum import Enum
from typing import Annotated, Literal, NotRequired

from pydantic import (
    AfterValidator,
    AliasChoices,
    AliasPath,
    BaseModel,
    ConfigDict,
    Field,
    HttpUrl,
    RootModel,
    TypeAdapter,
    ValidationInfo,
    field_validator,
    model_validator,
)
from typing_extensions import TypedDict


class Colour(Enum):
    RED = "red"
    OTHER = "other"

    @classmethod
    def _missing_(cls, value):
        return cls.OTHER


class Ticket(BaseModel):
    model_config = ConfigDict(str_strip_whitespace=True)
    code: str = Field(max_length=2)
    tags: list[str] = []
    colour: Colour = Colour.RED
    stars: int = Field(3, ge=1, le=5)

    @field_validator("tags", mode="before")
    @classmethod
    def split(cls, tags):
        return tags.split(",") if isinstance(tags, str) else tags

    @field_validator("code")
    @classmethod
    def known(cls, code, info: ValidationInfo):
        if code in (info.context or {}).get("closed", ["zz"]):
            raise ValueError(f"Queue {code} is closed")
        return code.upper()


class Order(BaseModel):
    model_config = ConfigDict(populate_by_name=True, extra="forbid")
    quantity: int = Field(alias="qty")
    city: str = Field("", validation_alias=AliasChoices("city", "town"), pattern=r"^\w*$")
    sizes: set[str] = set()
    wait: timedelta | None = None


class Address(BaseModel):
    city: str = Field(validation_alias=AliasPath("place", "city"))


class Booking(BaseModel):
    start: datetime
    end: date | None = None
    price: Decimal = Field(Decimal(0), max_digits=5, decimal_places=2)
    page: HttpUrl | None = None
    guests: dict[int, str] = {}

    @model_validator(mode="after")
    def in_order(self):
        assert self.end is None or self.end >= self.start.date(), "The end is before the start"
        return self


class Length(BaseModel):
    millimetres: float

    @field_validator("millimetres", mode="before")
    @classmethod
    def from_metres(cls, metres):
        return float(metres.removesuffix(" m")) * 1000  # Raises AttributeError for a number.


class Exact(BaseModel):
    model_config = ConfigDict(strict=True)
    count: int
    done: bool = False


class Cat(BaseModel):
    type: Literal["cat"]
    cat: str
    lives: int = Field(9, le=9)


class Dog(BaseModel):
    type: Literal["dog"]
    tricks: list[str]


class Tree(BaseModel):
    label: Annotated[str, AfterValidator(str.lower)]
    parts: list["Tree"] = []


@dataclass
class Point:
    x: int
    y: float = 0.0
    notes: list[str] = field(default_factory=list)


class Person(TypedDict):
    name: str
    age: NotRequired[Annotated[int, Field(ge=0)]]


CAT, DOG = {"type": "cat", "cat": "Tom", "lives": 3}, {"type": "dog", "tricks": ["sit"]}
BOOKING = {"start": "2026-03-01T09:30:00", "end": "2026-03-02", "price": 19.5, "page": "https://example.com"}
EXAMPLES = {
    "validators": (Ticket, {"code": "ab", "tags": ["x"], "colour": "red", "stars": 4}),
    "aliases": (Order, {"qty": 2, "city": "Ely", "sizes": ["s", "m"], "wait": "PT90S"}),
    "alias-path": (Address, {"place": {"city": "Ely"}}),
    "rich-types": (Booking, BOOKING | {"guests": {"1": "Kim"}}),
    "unit-conversion": (Length, {"millimetres": "2 m"}),
    "strict": (Exact, {"count": 1, "done": True}),
    "recursive": (Tree, {"label": "a", "parts": [{"label": "b", "parts": []}]}),
    "root-model": (RootModel[dict[str, list[int]]], {"a": [1, 2]}),
    "dataclass": (Point, {"x": 1, "y": 2.5, "notes": ["n"]}),
    "typed-dict": (Person, {"name": "Kim", "age": 30}),
    "list": (list[Ticket], [{"code": "ab", "tags": ["x"]}, {"code": "cd"}]),
    "tuple": (tuple[int, Point], [1, {"x": 1}]),
    "union": (Cat | Dog, CAT),
    "tagged-union": (list[Annotated[Cat | Dog, Field(discriminator="type")]], [CAT, DOG]),
    "adapter": (TypeAdapter(Person | None), {"name": "Kim"}),
}
