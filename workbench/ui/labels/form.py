"""The HTML of a right answer's form. editor.js acts on its `data-do` buttons and `data-field` boxes."""

import json
from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby

from workbench.core.values import Json, Location, dump, json_path, shorten
from workbench.render.markup import escape, quiet
from workbench.reviewing.doubt import Doubt
from workbench.schema.compiled import Schema
from workbench.schema.index import Outline
from workbench.scoring.corrections import AnswerForm, FormField, FormRow, FormTable, name_by_row
from workbench.scoring.results import MISMATCHES, Score, field_name

_MAX_LISTED = 4  # Of the things to look at. The rest are marked in the form alone.
_ROW_NOTES = {"answer": "The model left this row out.", "value": "The model made this row up."}


class FormView:
    """`doubts` come worst first. `places` are those of `DocumentView`."""

    def __init__(
        self,
        form: AnswerForm,
        *,
        score: Score | None,
        doubts: Sequence[Doubt],
        places: Mapping[Location, tuple[int, int]],
        schema: Schema | None,
    ) -> None:
        self._form, self._places, self._outline = form, places, Outline(schema or {})
        self._is_scored = score is not None
        self._scores = {each.location: each for each in score.fields} if score else {}
        self._doubts = {doubt.location: (rank, doubt) for rank, doubt in enumerate(doubts)}
        self._findings: list[tuple[int, str]] = []  # Each with its rank. Drawing a field may add one.
        self._choices: dict[str, list[Json]] = {}  # By the path of a field with a fixed set of values.

    def html(self) -> str:
        blocks = []
        for is_table, parts in groupby(self._form.parts, key=lambda part: isinstance(part, FormTable)):
            html = "".join(
                self._table(part) if isinstance(part, FormTable) else self._line(part) for part in parts
            )
            blocks.append(html if is_table else f'<div class="wb-fields">{html}</div>')
        in_form = {field.in_value for field in self._form.fields}
        for rank, doubt in self._doubts.values():  # Those about the whole answer, or about a part of a field.
            if doubt.location not in in_form and not (doubt.location and self._is_scored):
                name = f"<b>{escape(name_by_row(doubt.location))}</b> " if doubt.location else ""
                note = escape(" ".join(doubt.reasons))
                self._findings.append((rank - 1, f'<li class="wb-fallback"><p>{name}{note}</p></li>'))
        findings = [html for _, html in sorted(self._findings, key=lambda finding: finding[0])]
        if len(findings) > _MAX_LISTED:
            findings[_MAX_LISTED:] = [f"<li><p>{quiet(f'and {len(findings) - _MAX_LISTED:,} more')}</p></li>"]
        answer = dump(self._form.whole_answer, indent=2)
        return (
            f'<ul class="wb-findings">{"".join(findings)}</ul>'
            f'<div data-view="fields">{"".join(blocks)}{"".join(self._lists_of_choices())}</div>'
            '<textarea data-view="json" data-field="json" aria-label="Right answer as JSON" '
            f'spellcheck="false">{escape(answer, len(answer))}</textarea>'
        )

    def _line(self, field: FormField) -> str:
        return f'<span class="wb-field-name">{escape(_name(field.location))}</span>{self._cell(field)}'

    def _table(self, table: FormTable) -> str:
        names = [_name(path) if path else "" for path in table.columns]
        columns = [[row.fields[number] for row in table.rows] for number in range(len(names))]
        sizes = list(map(_column_size, names, columns))
        widths = " ".join(f"minmax({least}ch, {share}fr)" for least, share in sizes)
        style = f"--widths:{widths};--least:{sum(least for least, _ in sizes)}ch"
        heads = "".join(
            f'<span role="columnheader" title="{escape(name)}"{_alignment(fields)}>{escape(name)}</span>'
            for name, fields in zip(names, columns, strict=True)
        )
        header = f'<div role="row"><span></span>{heads}</div>' if any(names) else ""
        empty = FormRow([FormField((*table.location, -1, *path), None, None) for path in table.columns], None)
        name = escape(_name(table.location))
        order = self._scores.get(table.in_value) if table.in_value is not None else None
        remark = quiet("The model gave them in another order.") if order and order.kind == "order" else ""
        return (
            f'<section data-list="{_id(table.location)}"><div class="wb-line"><b>{name}</b>'
            f'<span class="wb-quiet" data-count></span>{remark}</div>'
            f'<div class="wb-rows" role="table" aria-label="{name}" style="{style}">'
            f"{header}{''.join(self._row(number, row) for number, row in enumerate(table.rows))}</div>"
            f"<template>{self._row(-1, empty)}</template>"
            '<button type="button" data-do="add">+ Add a row</button></section>'
        )

    def _row(self, number: int, row: FormRow) -> str:
        note = _ROW_NOTES.get(row.only_in or "", "")
        cells = "".join(self._cell(field, is_compared=not note) for field in row.fields)
        state = f' class="wb-wrong" title="{note}"' if note else ""
        if note and row.fields:
            first = row.fields[0]
            self._add_finding(0, first, "wrong", shorten(first.text, 40), note)
        return (
            f'<div role="row" data-row="{number}"{state}{" data-extra" if row.only_in == "value" else ""}>'
            f'<span class="wb-row-number"></span>{cells}'
            '<button type="button" data-do="delete" tabindex="-1" aria-label="Delete or restore the row" '
            'title="Delete or restore the row (Alt+Delete)"></button></div>'
        )

    def _cell(self, field: FormField, *, is_compared: bool = True) -> str:
        at, name = field.in_value if is_compared else None, _name(field.location)
        scored = None if at is None else self._scores.get(at)
        tone, note, below, rank = "", "", "", 0
        if scored and scored.kind in MISMATCHES:
            given = "nothing" if scored.value is None else shorten(_as_text(scored.value), 200)
            tone, note = "wrong", f"The model gave {given}. {scored.reason}".strip()
            below = f"<del>{escape(given)}</del>" if scored.value is not None else "<small>not given</small>"
        elif at is not None and not scored and at in self._doubts:
            rank, doubt = self._doubts[at]
            tone, note = "fallback", " ".join(doubt.reasons[:2])
        elif at is not None and self._is_scored and not scored:
            tone, note = "cancelled", "Not scored. Change it to make it part of the label."
        attributes = f'data-field="{_id(field.location)}" aria-label="Right answer for {escape(name)}"'
        if tone in ("wrong", "fallback"):
            self._add_finding(rank, field, tone, name_by_row(field.location), note)
            attributes += f' data-rank="{rank}"'
        if place := self._places.get(field.location):
            attributes += f' data-on-page="{place[0]}" data-at="{place[1]}"'
        text = escape(field.text, len(field.text))
        if choices := self._choices_id(field.location):
            box = f'<input {attributes} list="{choices}" value="{text}" placeholder="–" autocomplete="off">'
        else:  # HTML drops the first line break in a textarea.
            box = f'<textarea rows="1" {attributes} placeholder="–" spellcheck="false">\n{text}</textarea>'
        looks = f' class="wb-{tone}" title="{escape(note)}"' if tone else ""
        return f'<div role="cell"{looks}{_alignment([field])}>{box}{below}</div>'

    def _add_finding(self, rank: int, field: FormField, tone: str, title: str, note: str) -> None:
        link = f'<button type="button" tabindex="-1" data-go="{_id(field.location)}">'
        self._findings.append(
            (rank, f'<li class="wb-{tone}">{link}<b>{escape(title)}</b> {escape(note)}</button></li>')
        )

    def _choices_id(self, location: Location) -> str:
        """The id of the list of values that a box offers. Empty if any value may be typed."""
        if (path := json_path(location, any_index=True)) not in self._choices:
            forms = [form for form in self._outline.at(location) if form.types != {"null"}]
            allowed = [
                [True, False] if form.types - {"null"} == {"boolean"} else form.members for form in forms
            ]
            is_closed = all(allowed)  # An alternative with no members takes any value.
            self._choices[path] = [each for members in allowed for each in members or ()] if is_closed else []
        return f"choices {escape(path)}" if self._choices[path] else ""

    def _lists_of_choices(self) -> Iterator[str]:
        for path, members in self._choices.items():
            options = "".join(
                f'<option value="{escape(_as_text(each))}">' for each in members if each is not None
            )
            yield options and f'<datalist id="choices {escape(path)}">{options}</datalist>'


def _column_size(name: str, fields: Sequence[FormField]) -> tuple[int, int]:
    """Its least width in characters, and its share of the rest. Only long texts wrap."""
    longest = max((len(field.text) for field in fields), default=5)
    if longest > 14:
        return 16, min(longest, 60)
    return max(longest + 3, min(len(name), 10), 6), 6


def _alignment(fields: Sequence[FormField]) -> str:
    return " data-number" if any(type(field.answer) in (int, float) for field in fields) else ""


def _as_text(value: Json) -> str:
    return value if isinstance(value, str) else dump(value)


def _id(location: Location) -> str:
    text = json.dumps(location)
    return escape(text, len(text))


def _name(location: Location) -> str:
    return field_name(json_path(location))
