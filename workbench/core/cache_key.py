"""An argument for `lru_cache`, for a value that is too large to hash or compare on each use."""

from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import Generic, TypeVar

_Value = TypeVar("_Value")


@dataclass(frozen=True, slots=True)
class CacheKey(Generic[_Value]):
    key: Hashable
    value: _Value = field(compare=False)


def by_identity(value: _Value) -> CacheKey[_Value]:
    """For an object that never changes. The key holds it, so no other object can get its id."""
    return CacheKey(id(value), value)
