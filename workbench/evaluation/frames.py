"""A report's runs as data frames."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import cache, lru_cache, partial

import pandas as pd

from workbench.core.values import Json, dump, json_path, shorten, walk
from workbench.evaluation.variant import VariantReport
from workbench.replaying.columns import from_rows
from workbench.running.records import USABLE

_COLUMNS = "variant row id input repeat outcome field path kind right value expected reason run"


def fields_frame(variants: Sequence[VariantReport]) -> pd.DataFrame:
    """A row for each variant, run and scored field.

    An invalid reply has its values as they were parsed. None is right: those that match are of the kind
    `invalid`.
    """
    rows = []
    for variant in variants:
        for result in variant.results:
            case, score = result.case, result.score_as_parsed
            run = (variant.name, case.number, case.id, case.input.get("input"), result.repeat, result.outcome)
            for each in score.fields if score else ():
                kind = "invalid" if result.invalid_score and each.kind == "right" else each.kind
                reason = result.why_invalid or each.reason
                verdict = (kind, kind == "right", each.value, each.expected, reason)
                rows.append((*run, each.field, each.path, *verdict, result.run_id))
    # As objects, so that values keep their types: pandas would turn 3 beside None into 3.0.
    frame = pd.DataFrame(rows, columns=_COLUMNS.split(), dtype=object)
    return frame.astype({"row": "int64", "repeat": "int64", "right": "bool"})


def field_values(variants: Sequence[VariantReport]) -> pd.DataFrame:
    """How often each field took each value, in the values that the model gave. Fallbacks are not counted."""
    rows = []
    path_of, text_of = cache(partial(json_path, any_index=True)), lru_cache(None, typed=True)(_value_text)
    for variant in variants:
        fields = defaultdict[str, Counter[str]](Counter)
        numbers: dict[str, float] = {}
        for value in (result.value for result in variant.results if result.outcome in USABLE):
            for location, node in walk(value):
                if not isinstance(node, dict | list) or not node:
                    text = dump(node) if isinstance(node, dict | list) else text_of(node)
                    fields[path_of(location)][text] += 1
                    if isinstance(node, int | float) and not isinstance(node, bool) and abs(node) < 1e308:
                        numbers[text] = node
        for path, counts in fields.items():
            total = counts.total()
            rows += [
                (variant.name, path, text, numbers.get(text), n, n / total)
                for text, n in counts.most_common()
            ]
    return from_rows("field_values", rows)


def _value_text(node: Json) -> str:
    """The value as JSON text. 3.0 is written as 3, so that both count as one value."""
    whole = isinstance(node, float) and node.is_integer() and abs(node) < 1e15
    return shorten(dump(int(node) if whole else node), 1000)
