"""Infer a schema from the right answers of a dataset: which columns hold numbers, and which hold labels."""

import json
import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from typing import Any, NamedTuple

from rapidfuzz.distance import OSA

from workbench.core.values import Json, Location, dump, json_path, shorten
from workbench.core.words import count, fold, quoted
from workbench.core.written_values import (
    Amount,
    amount_of,
    as_json_number,
    date_readings,
    has_unclear_mark,
    is_currency_sign,
    is_money,
    normalize_text,
    read_amount,
)
from workbench.schema.infer import covering_schema
from workbench.scoring.label_notation import (
    LIST_SEPARATORS,
    date_order_of_column,
    decimal_mark_of_column,
    least_clear_number,
    split_labels,
)

_MAX_CHOICES = 1000  # OpenAI's strict mode takes no more.
_MAX_CHOICE_LENGTH = 100
_USES_OF_A_CODE = 10
_MAX_MISSPELLINGS = 10  # To name in a note.
_LABEL_NAME = re.compile(r".*(label|categor(y|ie)|class(e|ification)?|intent|topic|sentiment)s?")
_MONEY_NAME = re.compile(r"price|amount|total|cost|fee|tax|refund|balance")
_CODE_NAME = re.compile(r"version|release|code|section")
_JSON_NUMBER = re.compile(r"-?(0|[1-9][0-9]*)(\.[0-9]+)?([eE][+-]?[0-9]+)?")
_CODE = re.compile(r"^\+|\d[eE]\d")  # Such as +4420 and 12E3. Programs write an exponent with its sign.


class AnswerInText(NamedTuple):
    answer: Json  # A right answer, or a part of one.
    text: str  # Its input, normalised.


def read_label_lists(column: str, cells: Collection[str], notes: list[str]) -> dict[str, Json]:
    """Each cell as a list, in a column such as `bug, vip` whose few labels come in many combinations."""
    if any(cell.lstrip().startswith(("[", "{")) for cell in cells):
        return {}
    for separator in LIST_SEPARATORS:
        lists = {cell: split_labels(cell, separator) for cell in cells}
        first = {label for labels in lists.values() for label in labels[:1]}
        later = {label for labels in lists.values() for label in labels[1:]}
        # In "Ely, UK" and "Doe, Jo", each part keeps to its own place.
        is_mixed = len(first & later) >= 2 and len(first | later) < len(lists)
        if is_mixed and any(char.isalpha() for label in later for char in label):
            example = max(lists, key=lambda cell: len(lists[cell]))
            notes.append(f"{column} is read as lists of labels: {example!r} is {dump(lists[example])}.")
            return lists
    return {}


def read_numbers(
    column: str, cells: Collection[str], marks_of_table: Collection[str], notes: list[str]
) -> dict[str, Json]:
    """What to put in place of a column's cells, so that reading them as JSON changes no label.

    In a column of numbers that is each cell's number. In any other, a cell like 3.10 is put in quotes.
    """
    if any(cell.lstrip().startswith(("[", "{")) for cell in cells):
        return {}
    as_text = {cell: json.dumps(cell) for cell in cells if _JSON_NUMBER.fullmatch(cell.strip())}
    mark = decimal_mark_of_column(cells, marks_of_table)
    amounts = _amounts(cells, mark or ".")
    if mark is None and all(map(amount_of, cells)):
        unclear: str | None = least_clear_number(cells)
    else:
        unclear = _unclear_number(column, cells, amounts) if mark == "." else None
    if unclear:
        notes.append(
            f"{column} is kept as text, because {unclear!r} may be read in two ways. "
            "If it holds numbers, write them with no thousands mark and no zero after the decimals."
        )
        return as_text
    if not amounts:
        words = [cell for cell in cells if cell not in as_text and any(map(str.isalpha, cell))]
        if words and 4 * len(words) <= sum(1 for cell in cells if cell in as_text):
            notes.append(
                f"{column} is kept as text, because {shorten(words[0])!r} is not a number. "
                "If it holds numbers, correct or empty such cells."
            )
        return as_text
    numbers: dict[str, Json] = {cell: _as_number(amount) for cell, amount in amounts.items()}
    if None in numbers.values():  # More digits than a float has.
        return as_text
    if rewritten := [cell for cell in numbers if cell not in as_text or json.loads(cell) != numbers[cell]]:
        notes.append(f"{column} is read as numbers: {rewritten[0]!r} is {numbers[rewritten[0]]}.")
    return {cell: numbers[cell] for cell in rewritten}


def _as_number(amount: Amount) -> int | float | None:
    """$100 and 100,00 are no integers, since the next one may have cents."""
    number = as_json_number(amount.number)
    may_have_cents = amount.unit or amount.number.as_tuple().exponent
    return float(number) if number is not None and may_have_cents and float(number) == number else number


def _amounts(cells: Collection[str], decimal_mark: str) -> dict[str, Amount]:
    """Empty, unless every cell is a number with this decimal mark, and all in one currency or in none."""
    amounts = {}
    for cell in cells:
        if (amount := read_amount(cell, decimal_mark)) is None or _CODE.search(cell):
            return {}
        amounts[cell] = amount
    units = {amount.unit for amount in amounts.values()} - {""}
    if len(units) > 1 or not all(map(is_money, units)):
        return {}
    if any(amount.number.as_tuple().exponent for amount in amounts.values()):
        return amounts
    is_like_phone = not units and any(re.search(r"\d \d", cell) for cell in cells)
    is_like_code = not all(map(is_currency_sign, units))  # KR 123 may be a flight.
    return {} if is_like_phone or is_like_code else amounts


def _unclear_number(column: str, cells: Collection[str], amounts: dict[str, Amount]) -> str | None:
    """A cell such as the version 3.10 or the German 1.200, which would lose its meaning as a number."""
    fractions = {cell: found[1] for cell in amounts if (found := re.search(r"\.(\d+)\D*$", cell))}
    padded = [cell for cell, digits in fractions.items() if len(digits) > 1 and digits.endswith("0")]
    is_money = any(amount.unit for amount in amounts.values()) or bool(_MONEY_NAME.search(fold(column)))
    if fractions and all(has_unclear_mark(cell, ".") for cell in fractions) and (padded or is_money):
        return None if any("," in cell for cell in amounts) else next(iter(padded or fractions))
    if not padded or is_money or any("," in cell for cell in amounts):
        return None
    has_fixed_decimals = len(set(map(len, fractions.values()))) == 1
    is_category = 3 * len(amounts) <= len(cells) or bool(_CODE_NAME.search(fold(column)))
    return None if has_fixed_decimals and not is_category else padded[0]


def scoring_for_texts(
    schema: dict[str, Any], answers: Sequence[Json], place: Location = ()
) -> Iterator[tuple[str, Json]]:
    """The settings that fields of free text need: 3.10 is no amount, and 03/04/2026 is only one date."""
    for key, field in schema.get("properties", {}).items():
        given = [answer.get(key) for answer in answers if isinstance(answer, dict)]
        yield from scoring_for_texts(field, given, (*place, key))
    if "items" in schema:
        items = [item for answer in answers if isinstance(answer, list) for item in answer]
        yield from scoring_for_texts(schema["items"], items, (*place, 0))
    texts = [answer for answer in answers if isinstance(answer, str)]
    if not texts or "enum" in schema or set(_types(schema)) - {"null"} != {"string"}:
        return
    amounts = {
        text: amount
        for text in texts
        if (amount := read_amount(text)) and (not amount.unit or is_currency_sign(amount.unit))
    }
    name = next((step for step in reversed(place) if isinstance(step, str)), "")
    if _unclear_number(name, [text for text in texts if text in amounts], amounts):
        yield json_path(place, any_index=True), "exact"
    # Words are left out: they show no order, and are slow to read as dates.
    elif order := date_order_of_column({text for text in texts if not re.search(r"[^\W\d]{3}", text)}):
        yield json_path(place, any_index=True), {"dates": order}


def schema_from_labels(examples: Sequence[AnswerInText], notes: list[str]) -> dict[str, Any]:
    """A field is required if every answer gives it a value. A category becomes an enum."""
    schema = covering_schema([example.answer for example in examples])
    _refine(schema, "", examples, notes)
    return schema


def _refine(schema: dict[str, Any], name: str, examples: Sequence[AnswerInText], notes: list[str]) -> None:
    objects = [example for example in examples if isinstance(example.answer, dict)]
    for key, field in schema.get("properties", {}).items():
        given = [AnswerInText(answer[key], text) for answer, text in objects if answer.get(key) is not None]
        if len(given) < len(objects):
            schema["required"] = [each for each in schema["required"] if each != key]
            field["type"] = list(dict.fromkeys([*_types(field), "null"]))
        _refine(field, key, given, notes)
    if misspelt := _misspellings(Counter(key for answer, _ in objects for key in answer)):
        notes.append(
            f"Rare fields look like misspellings: {'; '.join(misspelt[:_MAX_MISSPELLINGS])}. "
            "If they are, correct the answers and start again."
        )
    if schema.get("required") == []:
        del schema["required"]
    if "items" in schema:
        lists = [example for example in examples if isinstance(example.answer, list)]
        items = [AnswerInText(item, text) for answer, text in lists for item in answer]
        _refine(schema["items"], name, items, notes)
        if "enum" in schema["items"] and all(len(set(answer)) == len(answer) for answer, _ in lists):
            schema["uniqueItems"] = True  # A set of labels, in any order.
    if set(_types(schema)) - {"null"} != {"string"}:
        return
    texts = [example for example in examples if isinstance(example.answer, str)]
    labels = _label_counts([example.answer for example in texts])
    if not _is_category(name, labels, texts):
        return
    if len(labels) > _MAX_CHOICES:
        notes.append(
            f"{name} has {len(labels):,} labels. Over {_MAX_CHOICES:,}, the schema lists none of them."
        )
        return
    schema["enum"] = sorted(labels)
    if "null" in _types(schema):
        schema["enum"].append(None)
    if merged := sorted({_tidy(example.answer) for example in texts} - labels.keys()):
        notes.append(
            f"Labels of {name} that differ from a commoner one only in case count as that one: "
            f"{quoted(merged)}. If they mean something else, add them to the schema's enum."
        )
    if misspelt := _misspellings(labels):
        notes.append(
            f"Rare labels of {name} look like misspellings: {'; '.join(misspelt[:_MAX_MISSPELLINGS])}. "
            "They are kept. If they are mistakes, correct the table and start again."
        )


def _types(schema: dict[str, Any]) -> list[str]:
    return schema["type"] if isinstance(schema["type"], list) else [schema["type"]]


def _tidy(label: str) -> str:
    return " ".join(unicodedata.normalize("NFC", label).split())


def _label_counts(answers: list[str]) -> Counter[str]:
    """How often each label is used. `High` counts for a commoner `high`, but `mW` is not `MW`."""
    spellings: dict[str, Counter[str]] = {}
    for answer in answers:
        label = _tidy(answer)
        is_symbol = len(label) <= 3 and label not in (label.lower(), label.upper(), label.capitalize())
        spellings.setdefault(label if is_symbol else label.casefold(), Counter())[label] += 1
    return Counter({each.most_common(1)[0][0]: each.total() for each in spellings.values()})


def _is_category(name: str, labels: Counter[str], examples: Sequence[AnswerInText]) -> bool:
    """Short values, with two of three signs: the field's name, few new values, and none copied."""
    if len(labels) < 2 or max(map(len, labels)) > _MAX_CHOICE_LENGTH:
        return False
    is_named = bool(_LABEL_NAME.fullmatch(fold(name)))
    words = sum(uses for label, uses in labels.items() if any(map(str.isalpha, label)))
    # Dates and postcodes recur too, so codes are labels only where each of them is very common.
    are_common = min(labels.values()) >= _USES_OF_A_CODE and not any(map(date_readings, labels))
    if 2 * words <= len(examples) and not is_named and not are_common:
        return False
    # The share of values seen only once estimates how often the next input would need a new one.
    seen_once = sum(1 for uses in labels.values() if uses == 1)
    is_complete = 10 * seen_once <= len(examples) and 2 * len(labels) <= len(examples)
    is_quoted = 2 * sum(1 for answer, text in examples if _is_in_text(answer, text)) > len(examples)
    return (is_complete or not is_quoted) if is_named else (is_complete and not is_quoted)


def _is_in_text(label: str, text: str) -> bool:
    """A label such as `S` or `no` is part of some word in almost any text."""
    label = normalize_text(label)
    if len(label) <= 3 and label.isascii():
        return bool(re.search(rf"(?<![a-z]){re.escape(label)}(?![a-z])", text))
    return label in text


def _misspellings(labels: Counter[str]) -> list[str]:
    """Each label that is a slip of the hand away from one that is at least three times as common."""
    found = []
    commonest_first = [(label, fold(normalize_text(label)), uses) for label, uses in labels.most_common()]
    for rare, rare_key, rare_uses in commonest_first:
        slips = min(len(rare_key) // 4, 2)
        for common, common_key, common_uses in commonest_first:
            if common_uses < 3 * rare_uses:
                break
            has_same_digits = re.findall(r"\d+", rare) == re.findall(r"\d+", common)
            if OSA.distance(rare_key, common_key, score_cutoff=slips) <= slips and has_same_digits:
                found.append(f"{shorten(rare)!r} ({count(rare_uses, 'row')}) for {shorten(common)!r}")
                break
    return found
