"""What lint reports."""

from dataclasses import KW_ONLY, dataclass
from typing import Literal, TypeAlias

from workbench.core.config_model import place
from workbench.core.values import Location

Severity: TypeAlias = Literal["error", "warning", "note"]
LEVELS: tuple[Severity, ...] = ("error", "warning", "note")


@dataclass(frozen=True, slots=True)
class Finding:
    level: Severity
    location: Location  # In the recipe. For a column of the inputs, just the column's name.
    message: str
    remedy: str
    _: KW_ONLY
    # True where every request would be wasted, or its verdict false. Other errors, such as a fallback that
    # does not fit the schema, still let the recipe run.
    blocks_sending: bool = False
    inside: Location = ()  # A more exact spot within `location`, used to find the line.
    line: int | None = None  # Set where the recipe's text is known.
    before: str | None = None  # The two sides of a diff.
    after: str | None = None

    @property
    def place(self) -> str:
        """Such as `prompt.examples[0]`."""
        return place("", self.location) or "recipe"

    def __str__(self) -> str:
        line = f"line {self.line}, " if self.line else ""
        return f"{line}{self.place}: {self.message} {self.remedy}"


def blocker(location: Location, message: str, remedy: str, inside: Location = ()) -> Finding:
    return Finding("error", location, message, remedy, blocks_sending=True, inside=inside)
