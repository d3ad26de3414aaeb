"""Lay a right answer out as a form beside the model's value, and apply the corrections made in it."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Literal, NamedTuple

from workbench.core.label_columns import SomeFields, is_partial
from workbench.core.values import Json, Location, dump, json_path, value_at, walk
from workbench.errors import InputError
from workbench.schema.compiled import Schema
from workbench.schema.index import Outline
from workbench.scoring.expected import as_data, as_label, filled_in, read_cell, with_label
from workbench.scoring.label_checks import LabelChecker
from workbench.scoring.results import field_name
from workbench.scoring.score import Scorer

_MAX_EMPTY_DEPTH = 3  # An object that is not given shows its fields, but a recursive schema has no end.


class FormField(NamedTuple):
    location: Location  # In the form's content.
    in_value: Location | None  # None if the value lacks its row.
    answer: Json

    @property
    def text(self) -> str:
        if self.answer is None:
            return ""
        return self.answer if isinstance(self.answer, str) else dump(self.answer)


class FormRow(NamedTuple):
    fields: list[FormField]
    only_in: Literal["value", "answer"] | None  # A row that only the value has starts as deleted.


class FormTable(NamedTuple):
    location: Location
    in_value: Location | None
    columns: list[Location]  # Within a row.
    rows: list[FormRow]


class AnswerForm:
    """`answer` is None for an input with no label. Then the form starts from `value`."""

    def __init__(self, value: Json, answer: Json, schema: Schema | None, scorer: Scorer) -> None:
        accepted = as_label(value, schema)
        self._value, self._schema, self._scorer = accepted, schema, scorer
        self._outline, self._tables = Outline(schema or {}), dict[Location, FormTable]()
        self._saved = self._start = answer
        if answer is None:
            self._start = SomeFields() if accepted is None else accepted
        self.whole_answer = filled_in(self._start, accepted)
        # The whole answer, to which `_table` adds the rows that only the value has.
        self._content = None if self.whole_answer == {} and value is None else _copy(self.whole_answer)
        self.parts = list(self._parts())

    @property
    def fields(self) -> Iterator[FormField]:
        for part in self.parts:
            if isinstance(part, FormField):
                yield part
            else:
                yield from (field for row in part.rows for field in row.fields)

    def corrected(self, texts: Mapping[Location, str], rows: Mapping[Location, Sequence[int]]) -> Json:
        """The answer with what was typed. Empty text means "not given", and an emptied row goes.

        `rows` has the positions that a changed table now holds, in order. New rows count on from its last.
        """
        content = _copy(self._content)
        for at in sorted(rows, key=len):
            items = self._items(at)
            new_rows = [None] * (max(rows[at], default=0) + 1 - len(items))
            content = _put(content, at, [*_copy(items), *new_rows])
        for at, text in texts.items():
            content = _put(content, at, _read(text.strip(), at, self._outline))
        changed = {self._labelled_part(at) for at in (*texts, *rows)}
        for at in sorted(self._tables, key=len, reverse=True):  # Inner lists first, while positions hold.
            if isinstance(items := value_at(content, *at), list):
                as_shown = [n for n, row in enumerate(self._tables[at].rows) if row.only_in != "value"]
                was_empty = {n for n, item in enumerate(self._items(at)) if _is_empty(item)}
                items[:] = [
                    items[n] for n in rows.get(at, as_shown) if n in was_empty or not _is_empty(items[n])
                ]
        if is_partial(self._start):
            answer = self._start
            for at in changed:
                answer = with_label(answer, at, value_at(content, *at))
            if self._saved is None:  # A first label is whole, so an empty box means "not given".
                answer = as_label(as_data(answer), self._schema)
            return check_answer(answer, self._schema, saved=self._saved)
        for parent in {at[:-1] for at in changed if len(at) > 1}:
            if _is_empty(value_at(content, *parent)):  # Clearing all of an object's fields removes it.
                content = _put(content, parent, None)
        return check_answer(content, self._schema, saved=self._saved)

    def _labelled_part(self, at: Location) -> Location:
        """A change in a table labels all of it."""
        return next((at[:depth] for depth in range(len(at)) if at[:depth] in self._tables), at)

    def _items(self, at: Location) -> list[Json]:
        items = value_at(self._content, *at)
        return items if isinstance(items, list) else []

    def _parts(self) -> Iterator[FormField | FormTable]:
        for at, is_list in self._leaves((), [self._content, self._value]):
            if is_list:
                yield from self._table(at, at)
            else:
                yield FormField(at, at, value_at(self._content, *at))

    def _table(self, at: Location, in_value: Location | None) -> Iterator[FormTable]:
        """The list's table, then one for each list of objects in its rows."""
        given = None if in_value is None else value_at(self._value, *in_value)
        given, wanted = given if isinstance(given, list) else [], self._items(at)
        pairs = _in_row_order(self._scorer.pair_items(at, given, wanted))
        items = [_copy(given[own or 0]) if partner is None else wanted[partner] for own, partner in pairs]
        if items:
            self._content = _put(self._content, at, items)
        leaves = self._leaves((*at, 0), items)
        inner = [path for path, is_list in leaves if is_list and self._holds_objects(at, path, items)]
        columns = [path for path, _ in leaves if path not in inner]
        table = self._tables[at] = FormTable(at, in_value, columns, [])
        sources = [None if own is None else _inside(in_value, (own,)) for own, _ in pairs]
        for number, (item, source, (own, partner)) in enumerate(zip(items, sources, pairs, strict=True)):
            fields = [
                FormField((*at, number, *path), _inside(source, path), value_at(item, *path))
                for path in columns
            ]
            only_in: Literal["value", "answer"] = "value" if partner is None else "answer"
            table.rows.append(FormRow(fields, only_in if None in (own, partner) else None))
        yield table
        for number, source in enumerate(sources):
            for path in inner:
                yield from self._table((*at, number, *path), _inside(source, path))

    def _holds_objects(self, at: Location, path: Location, items: Sequence[Json]) -> bool:
        is_declared = any(form.properties for form in self._outline.at((*at, 0, *path, 0)))
        return is_declared or any(isinstance(value_at(item, *path, 0), dict) for item in items)

    def _leaves(
        self, at: Location, nodes: Sequence[Json], path: Location = ()
    ) -> list[tuple[Location, bool]]:
        """The paths to the scalars and lists in `nodes` and in the schema, and whether each is a list."""
        nodes = [node for node in nodes if node is not None]
        forms = [form for form in self._outline.at((*at, *path)) if form.types != {"null"}]
        only_form = forms[0] if len(forms) == 1 else None
        keys: dict[str, object] = {}
        if all(isinstance(node, dict) for node in nodes):
            if only_form and (nodes or len(path) < _MAX_EMPTY_DEPTH):
                keys |= {**only_form.schema.get("properties", {}), **only_form.properties}  # As declared.
            for node in nodes:
                keys |= node
        if not keys:
            is_declared_list = only_form is not None and only_form.types - {"null"} == {"array"}
            return [(path, all(isinstance(node, list) for node in nodes) if nodes else is_declared_list)]
        return [
            leaf for key in keys for leaf in self._leaves(at, [node.get(key) for node in nodes], (*path, key))
        ]


def _inside(location: Location | None, path: Location) -> Location | None:
    return None if location is None else (*location, *path)


def _in_row_order(pairs: Iterable[tuple[int | None, int | None]]) -> list[tuple[int | None, int | None]]:
    """The answer's order. A row that only the value has stays below the one that it follows there."""
    below, last = defaultdict(list), -1
    for own, partner in pairs:
        last = last if partner is None else partner
        below[last].append((own, partner))
    return [pair for position in sorted(below) for pair in below[position]]


def _put(node: Json, location: Location, new: Json) -> Json:
    """Changes `node` in place where it can, and returns it."""
    if not location:
        return new
    key = location[0]
    if isinstance(key, str) and not isinstance(node, dict):
        node = {}
    node[key] = _put(value_at(node, key), location[1:], new)
    return node


def check_answer(answer: Json, schema: Schema | None, *, saved: Json = None) -> Json:
    """Raise if no reply could match the answer, because the schema does not allow it.

    What the `saved` label already had, such as a field that the schema has since lost, is no obstacle.
    """
    checker = LabelChecker([schema])
    earlier = set(checker.errors(saved))
    for error in checker.errors(answer):
        if error not in earlier:
            raise InputError(f"Not saved. {name_by_row(error.location)}: {error.message}")
    outline = Outline(schema or {})
    for location, label in walk(answer):
        if label is None and location and _must_be_given(outline, location):
            raise InputError(
                f"Not saved. {name_by_row(location)}: the schema requires a value here. Type it."
            )
    return answer


def name_by_row(location: Location) -> str:
    """Rows are numbered as the form shows them, from 1."""
    words = [f"row {part + 1}" if isinstance(part, int) else part for part in location]
    return " · ".join(words) or field_name(json_path(location))


def _must_be_given(outline: Outline, location: Location) -> bool:
    """An empty list counts as not given, so a required list may be labelled null."""
    parents = [form for form in outline.at(location[:-1]) if "object" in form.types]
    if not parents or not all(location[-1] in form.required for form in parents):
        return False
    return not any(form.admits(None) or form.types & {"array", "object"} for form in outline.at(location))


def _read(text: str, location: Location, outline: Outline) -> Json:
    """Text is read as JSON, unless the schema wants text there. Quotes always make it text."""
    forms = outline.at(location)
    wants_text = bool(forms) and all(set(form.types) <= {"string", "null"} for form in forms)
    return read_cell(text, wants_text=wants_text) if text else None


def _copy(node: Json) -> Json:
    """Unlike `deepcopy`, it also separates two items that are the same object."""
    if isinstance(node, dict):
        return type(node)({key: _copy(item) for key, item in node.items()})
    return list(map(_copy, node)) if isinstance(node, list) else node


def _is_empty(item: Json) -> bool:
    return all(isinstance(node, dict | list | None) for _, node in walk(item))
