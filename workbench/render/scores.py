"""How a value differs from its right answer."""

from workbench.core.values import Json, dump
from workbench.render.markup import MAX_ROWS, escape, quiet, table, tag, visible
from workbench.scoring.results import Score, field_name

_KINDS = {
    "right": "valid",
    "wrong": "wrong",
    "missing": "wrong",
    "made_up": "wrong",
    "order": "wrong",
    "ungraded": "cancelled",
}


def kind_tag(kind: str) -> str:
    return tag(kind.replace("_", " "), _KINDS[kind])


def field_value(value: Json) -> str:
    return quiet("not given") if value is None else f"<code>{visible(dump(value), 400)}</code>"


def mismatch_table(score: Score) -> str:
    rows = [
        (
            escape(field_name(each.path)),
            kind_tag(each.kind),
            field_value(each.value),
            f"{field_value(each.expected)} {quiet(each.reason)}",
        )
        for each in score.mismatches[:MAX_ROWS]
    ]
    return table(("Field", "", "The model gave", "Right answer"), rows, len(score.mismatches))
