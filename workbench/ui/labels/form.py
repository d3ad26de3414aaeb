"""The HTML of the label editor. editor.js acts on its `data-do` buttons and `data-field` text boxes."""

from collections.abc import Iterator, Mapping, Sequence

from workbench.core.grounding import source_for
from workbench.core.values import Location, Span, json_path
from workbench.core.words import count
from workbench.render.markup import escape, quiet, tag
from workbench.render.scores import field_value, kind_tag, marked_input
from workbench.scoring.corrections import FormField
from workbench.scoring.doubt import LIKELY_WRONG, Doubt
from workbench.scoring.results import MISMATCHES, Score, field_name

_MAX_FIELDS = 300
_SUSPECT = ("wrong", "fallback")  # The colours of a wrong field and of a doubtful one.
_MOVES = (("previous", "Previous", "↑"), ("next", "Next", "↓"), ("right", "Other run", "→"))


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
    tones = [_tone(field, doubts.get(field.location)) for field in fields]
    # What needs a look comes first, so that it is never scrolled out of sight. Empty fields come last.
    order = sorted(range(len(fields)), key=lambda n: (tones[n] not in _SUSPECT, fields[n].value is None))
    lines = [_line(n, fields[n], doubts.get(fields[n].location), tones[n]) for n in order[:_MAX_FIELDS]]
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
        _button("accept", accept, "A", is_primary=score is None) if can_accept and not is_right else "",
        _button("save", "Save the corrections", "Enter", is_primary=True),
        _button("edit", "Correct", "E"),
        _button("toggle", "Edit as JSON"),
        _button("remove", "Remove the label") if score is not None else "",
        _button("undo", "Undo the last label", "Z") if can_undo else "",
        *(_button(*move) for move in _MOVES if can_move),
    ]
    left = "" if source is None else marked_input(source, _marks(source, fields, doubts, tones), images)
    return (
        f'<div class="wb-label-panes">{left}<div class="wb-stack wb-tight">{form}</div></div>'
        f'<p role="alert" class="wb-label-error wb-text"></p>'
        f'<div class="wb-line">{"".join(buttons)}</div><p>{quiet(f"Labels are saved in {file}.")}</p>'
    )


def _marks(
    source: str, fields: Sequence[FormField], doubts: Mapping[Location, Doubt], tones: Sequence[str]
) -> Iterator[tuple[Span, str, str]]:
    """Where each value is in the input. For a wrong one that is not there, where the right answer is."""
    for field, tone in zip(fields, tones, strict=True):
        is_scalar = not isinstance(field.answer, dict | list)
        if (doubt := doubts.get(field.location)) and doubt.span:
            yield doubt.span, _name(field), tone
        elif tone == "wrong" and is_scalar and (found := source_for(source).find(field.answer)):
            yield found.span, f"{_name(field)} (expected)", "cancelled"


def _line(number: int, field: FormField, doubt: Doubt | None, tone: str) -> str:
    mark, note = "", field.reason
    if field.kind == "right":
        mark = "" if field.value is None else tag("✓", "valid")
    elif field.kind:
        mark = kind_tag(field.kind)
    elif doubt and tone in _SUSPECT:
        mark, note = tag("? doubtful", tone), " ".join(doubt.reasons[:2])
    name = escape(_name(field))
    hint = "not given" if field.kind or field.value is None else "not labelled"
    box = (
        f'<textarea rows="1" data-field="{number}" aria-label="Right answer for {name}" '
        f'placeholder="{hint}" spellcheck="false">{escape(field.text, len(field.text))}</textarea>'
    )
    given = f"{field_value(field.value)} {mark}<div>{quiet(note)}</div>"
    return f'<tr class="wb-{tone}"><td>{name}</td><td>{given}</td><td>{box}</td></tr>'


def _name(field: FormField) -> str:
    return field_name(json_path(field.location))


def _tone(field: FormField, doubt: Doubt | None) -> str:
    """The outcome whose colour marks this field in the input."""
    if field.kind:
        return "wrong" if field.kind in MISMATCHES else "valid"
    return "fallback" if doubt and doubt.score >= LIKELY_WRONG else "repaired"


def _button(do: str, label: str, key: str = "", *, is_primary: bool = False) -> str:
    hint = f"<kbd>{key}</kbd>" if key else ""
    primary = " data-primary" if is_primary else ""
    return f'<button type="button" data-do="{do}"{primary}>{label}{hint}</button>'
