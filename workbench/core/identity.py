"""A cache key for a value that is too large to hash or compare on each use."""

from typing import Generic, TypeVar

_Value = TypeVar("_Value")


class SameObject(Generic[_Value]):
    """Equal only for the very same object, which must never change. Holding it keeps its id from reuse."""

    __slots__ = ("value",)

    def __init__(self, value: _Value) -> None:
        self.value = value

    def __hash__(self) -> int:
        return id(self.value)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, SameObject) and other.value is self.value
