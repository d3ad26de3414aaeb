"""The columns of every data frame, with their types. docs/statistics.md says what each one means."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import pandas as pd

from workbench.core.values import printable

_TEXT, _COUNT, _NUMBER, _FLAG, _DATA = "str", "int64", "float64", "bool", "object"

# fmt: off
COLUMNS: dict[str, dict[str, str]] = {
    "runs": {
        "id": _TEXT, "experiment": _TEXT, "variant": _TEXT, "recipe": _TEXT, "model": _TEXT,
        "input_id": _TEXT, "outcome": _TEXT, "finished": _FLAG, "scripted": _FLAG, "requests": _COUNT,
        "tokens": _NUMBER, "cost": _NUMBER, "seconds": _NUMBER, "value": _DATA, "expected": _DATA,
        "score": _DATA,
    },
    "replies": {
        "id": _TEXT, "run": _TEXT, "attempt": _COUNT, "line": "Int64", "verdict": _TEXT, "outcome": _TEXT,
        "parsed_by": _TEXT, "fixed_by": _TEXT, "finish_reason": _TEXT, "tokens": _NUMBER,
        "model": _TEXT, "time": "datetime64[us, UTC]",
    },
    "shares": {"group": _TEXT, "verdict": _TEXT, "share": _NUMBER, "replies": _COUNT, "ids": _DATA},
    "problems": {"reply": _TEXT, "cause": _TEXT, "path": _TEXT, "message": _TEXT},
    "changes": {"reply": _TEXT, "stage": _TEXT, "kind": _TEXT},
    "wrong": {"reply": _TEXT, "path": _TEXT, "kind": _TEXT, "message": _TEXT},
    "flow": {"verdict": _TEXT, "step": _TEXT, "outcome": _TEXT, "replies": _COUNT, "ids": _DATA},
    "fixes": {"stage": _TEXT, "kind": _TEXT, "replies": _COUNT, "ids": _DATA},
    "field_causes": {"path": _TEXT, "cause": _TEXT, "replies": _COUNT, "ids": _DATA},
    "mistakes": {
        "mistake": _TEXT, "verdict": _TEXT, "example": _TEXT, "share": _NUMBER,
        "replies": _COUNT, "ids": _DATA,
    },
    "rates": {
        "variant": _TEXT, "measure": _TEXT, "rate": _NUMBER, "low": _NUMBER, "high": _NUMBER,
        "hits": _COUNT, "runs": _COUNT, "inputs": _COUNT,
    },
    "accuracy": {
        "variant": _TEXT, "runs": _COUNT, "right": _NUMBER, "precision": _NUMBER, "recall": _NUMBER,
        "f1": _NUMBER,
    },
    "differences": {
        "variant": _TEXT, "baseline": _TEXT, "measure": _TEXT, "difference": _NUMBER, "low": _NUMBER,
        "high": _NUMBER, "inputs": _COUNT, "real": _FLAG, "sentence": _TEXT,
    },
    "spending": {
        "variant": _TEXT, "runs": _COUNT, "left_out": _COUNT, "usable": _COUNT, "scripted": _FLAG,
        "calls": _NUMBER, "tokens": _NUMBER, "cost": _NUMBER, "p50": _NUMBER, "p95": _NUMBER,
        "monthly_cost": _NUMBER,
    },
    "field_values": {
        "variant": _TEXT, "path": _TEXT, "value": _TEXT, "number": _NUMBER, "count": _COUNT, "share": _NUMBER,
    },
    "field_accuracy": {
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
