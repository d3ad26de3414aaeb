"""Whether a field's value can be expected to appear in the input."""

import re
from typing import Literal, TypeAlias

from workbench.core.values import Json, Location
from workbench.schema.index import Outline

# quotation: copied from the input. choice: the model's own decision, such as an enum, a boolean or a rating.
# free_text: written in the model's own words, such as a summary.
FieldKind: TypeAlias = Literal["quotation", "choice", "free_text"]

_FREE_TEXT_NAME = re.compile(
    r"\b(summary|summaries|reason|reasoning|rationale|explanation|justification|feedback|analysis|thoughts?"
    r"|translation|paraphrase|tldr|gist|reply|suggestions?)$"
)
_CHOICE_NAME = re.compile(
    r"\b(sentiment|category|intent|priority|severity|urgency|status|classification|language|tone|emotion"
    r"|verdict|decision|topics?|tags?|confidence)$|^(label|class|type|kind)$"
)
_ESTIMATE_NAME = re.compile(r"\b(score|rating|probability|rank|index)$|\bcount\b|^(num|number of)\b")
_FREE_TEXT_DESCRIPTION = re.compile(r"\b(summar(y|i[sz]e)|explain|paraphrase|translate|own words)\b", re.I)
_LABEL_WORDS = 2  # Longer text is not a label chosen from a fixed set.
_NAME_PART = re.compile(r"[A-Z]?[a-z]+|[A-Z]+")


def field_kind(location: Location, value: Json, outline: Outline | None) -> FieldKind:
    """Decided by the schema where it has an enum or a telling description, and else by the field's name."""
    if isinstance(value, bool | None):
        return "choice"
    forms = outline.at(location) if outline else []
    if any(form.members is not None and form.admits(value) for form in forms):
        return "choice"
    key = next((part for part in reversed(location) if isinstance(part, str)), "")
    name = " ".join(_NAME_PART.findall(key)).lower()
    if not isinstance(value, str):
        return "choice" if _CHOICE_NAME.search(name) or _ESTIMATE_NAME.search(name) else "quotation"
    descriptions = " ".join(str(form.schema.get("description", "")) for form in forms)
    if _FREE_TEXT_NAME.search(name) or _FREE_TEXT_DESCRIPTION.search(descriptions):
        return "free_text"
    return "choice" if _CHOICE_NAME.search(name) and len(value.split()) <= _LABEL_WORDS else "quotation"
