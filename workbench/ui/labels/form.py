"""The HTML of the label editor. editor.js acts on its `data-do` buttons and `data-field` text boxes."""

from collections.abc import Sequence

from workbench.core.values import json_path
from workbench.core.words import count
from workbench.render.markup import escape, quiet, tag
from workbench.render.scores import field_value, kind_tag, marked_input
from workbench.scoring.corrections import FormField
from workbench.scoring.doubt import LIKELY_WRONG, Doubt
from workbench.scoring.results import MISMATCHES, Score, field_name

_MAX_FIELDS = 300


def form_html(
    *,
    source: str | None,
    images: str,
    fields: Sequence[FormField],
    score: Score | None,
    found: Sequence[Doubt],
    answer_json: str,
    file: str,
    can_accept: bool,
    can_undo: bool,
    can_move: bool,
) -> str:
    doubts = {doubt.location: doubt for doubt in found}
    lines = [
        _line(number, field, doubts.get(field.location)) for number, field in enumerate(fields[:_MAX_FIELDS])
    ]
    if len(fields) > _MAX_FIELDS:
        more = f"{count(len(fields) - _MAX_FIELDS, 'more field')} not shown. Edit as JSON to reach them."
        lines.append(f'<tr><td colspan="3">{quiet(more)}</td></tr>')
    heading = "Right answer" if score else "Right answer (not saved yet)"
    form = (
        f'<div class="wb-table" data-view="fields"><table><thead><tr><th>Field</th><th>The model gave</th>'
        f"<th>{heading}</th></tr></thead><tbody>{''.join(lines)}</tbody></table></div>"
        f'<textarea data-view="json" data-field="json" aria-label="Right answer as JSON" spellcheck="false">'
        f"{escape(answer_json, len(answer_json))}</textarea>"
    )
    is_right = bool(score and score.right)
    accept = "Replace the label with this value" if score else "Accept as the right answer"
    buttons = [
        _button("accept", "Next" if is_right else accept, "A") * (can_accept and (can_move or not is_right)),
        _button("save", "Save the corrections", "Enter"),
        _button("edit", "Correct", "E"),
        _button("toggle", "Edit as JSON"),
        _button("remove", "Remove the label") * (score is not None),
        _button("undo", "Undo the last label", "Z") * can_undo,
    ]
    keys = "↑ ↓ change the input, ← → the run. " * can_move
    marks = [
        (doubt.span, _name(field), _tone(field, doubt))
        for field in fields
        if (doubt := doubts.get(field.location)) and doubt.span
    ]
    left = "" if source is None else marked_input(source, marks, images)
    return (
        f'<div class="wb-label-panes">{left}<div class="wb-stack wb-tight">{form}</div></div>'
        f'<p role="alert" class="wb-label-error wb-text"></p>'
        f'<div class="wb-line">{"".join(buttons)}</div><p>{quiet(f"{keys}Labels are saved in {file}.")}</p>'
    )


def _line(number: int, field: FormField, doubt: Doubt | None) -> str:
    mark, note = "", field.reason
    if field.kind:
        mark = kind_tag(field.kind) if field.kind != "right" else tag("✓", "valid")
    elif doubt and doubt.score >= LIKELY_WRONG:
        mark, note = tag("? doubtful", "fallback"), " ".join(doubt.reasons[:2])
    name = escape(_name(field))
    hint = "not given" if field.kind or field.value is None else "not labelled"
    is_suspect = " data-suspect" * (_tone(field, doubt) in ("wrong", "fallback"))
    box = (
        f'<textarea rows="1" data-field="{number}"{is_suspect} aria-label="Right answer for {name}" '
        f'placeholder="{hint}" spellcheck="false">{escape(field.text, len(field.text))}</textarea>'
    )
    return (
        f"<tr><td>{name}</td><td>{field_value(field.value)} {mark}<br>{quiet(note)}</td><td>{box}</td></tr>"
    )


def _name(field: FormField) -> str:
    return field_name(json_path(field.location))


def _tone(field: FormField, doubt: Doubt | None) -> str:
    """The outcome whose colour marks this field in the input."""
    if field.kind:
        return "wrong" if field.kind in MISMATCHES else "valid"
    return "fallback" if doubt and doubt.score >= LIKELY_WRONG else "repaired"


def _button(do: str, label: str, key: str = "") -> str:
    return f'<button type="button" data-do="{do}">{label}{f"<kbd>{key}</kbd>" * bool(key)}</button>'
