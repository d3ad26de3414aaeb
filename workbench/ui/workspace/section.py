"""The base class of the workspace's parts, and the link between one of their fields and a widget."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any, Generic, TypeAlias, TypeVar

from pydantic import BaseModel, ConfigDict, Field, PlainSerializer, PlainValidator

from workbench.recipes.recipe import Recipe

_Value = TypeVar("_Value")

# Saved in the recipe's own format, so that a tab file opens in later releases as a recipe file does.
SavedRecipe: TypeAlias = Annotated[
    Recipe,
    PlainValidator(lambda recipe: recipe if isinstance(recipe, Recipe) else Recipe.from_dict(recipe)),
    PlainSerializer(Recipe.to_dict),
]


def memory_only(default: Any = None) -> Any:
    """Declare a field that is never written to disk, so a reload resets it to `default`."""
    return Field(default=default, exclude=True, repr=False)


@dataclass(frozen=True, slots=True)
class Binding(Generic[_Value]):
    """What a widget needs: a name that is unique on the page, the value to show, and how to change it."""

    name: str
    value: _Value
    set: Callable[[_Value], object]


class Section(BaseModel):
    """A part of the workspace. Every field is saved in the tab's file unless it is `memory_only`."""

    model_config = ConfigDict(arbitrary_types_allowed=True, defer_build=True)

    @property
    def binding_prefix(self) -> str:
        """The start of its bindings' names. Override it if a page shows several sections of one class."""
        return type(self).__name__

    def bind(self, field: str, default: Any = None, *, key: str | None = None) -> Binding[Any]:
        """Link a widget to `field`, or to the entry `key` of a dict field.

        The widget shows `default` while the field is None or the entry is absent.
        """
        name, value = f"{self.binding_prefix}.{field}", getattr(self, field)
        if key is None:
            return Binding(name, default if value is None else value, lambda new: setattr(self, field, new))
        return Binding(
            f"{name}.{key}", value.get(key, default), lambda new: getattr(self, field).update({key: new})
        )
