"""The columns of every data frame, with their types. The comment above each frame says what a row is.

Shares run from 0 to 1, costs are in US dollars, and a path has [*] for any index. Where a row counts
`replies`, `ids` lists them.
"""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import pandas as pd

from workbench.core.values import printable

_TEXT, _COUNT, _NUMBER, _FLAG, _DATA = "str", "int64", "float64", "bool", "object"

# fmt: off
COLUMNS: dict[str, dict[str, str]] = {
    # A checked reply. `id` is RUN/ATTEMPT, a log row's own id, or #N. `outcome` is how its run ended, or the
    # verdict if it has no run. `tokens` counts the prompt and the completion.
    "replies": {
        "id": _TEXT, "run": _TEXT, "attempt": _COUNT, "line": "Int64", "verdict": _TEXT, "outcome": _TEXT,
        "parsed_by": _TEXT, "fixed_by": _TEXT, "finish_reason": _TEXT, "tokens": _NUMBER,
        "model": _TEXT, "time": "datetime64[us, UTC]",
    },
    # One verdict on the first replies of a `group`: a model, or a period named by its start in UTC.
    "shares": {"group": _TEXT, "verdict": _TEXT, "share": _NUMBER, "replies": _COUNT, "ids": _DATA},
    # One cause at one path in a rejected reply, with the first such problem's message.
    "problems": {"reply": _TEXT, "cause": _TEXT, "path": _TEXT, "message": _TEXT},
    # One kind of change in a repaired reply: a class of repair, or a rule's action.
    "changes": {"reply": _TEXT, "stage": _TEXT, "kind": _TEXT},
    # One kind of mismatch at one field of an accepted reply that has a right answer.
    "wrong": {"reply": _TEXT, "path": _TEXT, "kind": _TEXT, "message": _TEXT},
    # One way from a first reply, through its last fix or first problem (`step`), to an outcome or to "wrong".
    "flow": {"verdict": _TEXT, "step": _TEXT, "outcome": _TEXT, "replies": _COUNT, "ids": _DATA},
    # A kind of change. A reply that needed two is in both rows.
    "fixes": {"stage": _TEXT, "kind": _TEXT, "replies": _COUNT, "ids": _DATA},
    # A cause at a path.
    "field_causes": {"path": _TEXT, "cause": _TEXT, "replies": _COUNT, "ids": _DATA},
    # The rows of `field_causes` and `fixes`, and the wrong fields. `share` is of all replies, retries
    # included.
    "mistakes": {
        "mistake": _TEXT, "verdict": _TEXT, "example": _TEXT, "share": _NUMBER,
        "replies": _COUNT, "ids": _DATA,
    },
    # One value of one field in a variant's usable runs, as JSON text and, if it is one, as a number.
    "field_values": {
        "variant": _TEXT, "path": _TEXT, "value": _TEXT, "number": _NUMBER, "count": _COUNT, "share": _NUMBER,
    },
    # How often one variant has one field right, with the 95% interval. An empty path is the whole value.
    "accuracy": {
        "variant": _TEXT, "path": _TEXT, "rate": _NUMBER, "low": _NUMBER, "high": _NUMBER,
        "hits": _COUNT, "runs": _COUNT, "inputs": _COUNT,
    },
}
# fmt: on


def from_columns(name: str, columns: Mapping[str, Any] | pd.DataFrame) -> pd.DataFrame:
    return pd.DataFrame({column: _series(columns[column], kind) for column, kind in COLUMNS[name].items()})


def from_rows(name: str, rows: Iterable[Sequence[Any]]) -> pd.DataFrame:
    """Each row holds its values in the order of the columns."""
    columns = list(zip(*rows, strict=True)) or [()] * len(COLUMNS[name])
    return from_columns(name, dict(zip(COLUMNS[name], map(list, columns), strict=True)))


def _series(values: Any, kind: str) -> "pd.Series[Any]":
    try:
        return pd.Series(values, dtype=kind)
    except UnicodeEncodeError:  # pandas stores text with Arrow, which cannot hold lone surrogates.
        return pd.Series([value and printable(value) for value in values], dtype=kind)
